"""The plot of a fit's objective, sweep by sweep."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from gapmeans.results.report.palette import cluster_colour
from gapmeans.results.report.plots.canvas import canvas, number_axes
from gapmeans.results.report.plots.text import SMALL, width

_MOST_MARKED = 50
"""Sweeps beyond which their markers would run together."""


def _history(fit: Any) -> NDArray:
    estimator = fit.model.estimator if hasattr(fit, "model") else getattr(fit, "estimator", fit)
    if not hasattr(estimator, "objective_history_"):
        raise ValueError(
            f"This {type(estimator).__name__} has no objective_history_. Only a batch method has "
            "one, once it is fitted, and a model file does not keep it."
        )
    return estimator.objective_history_


def objective(fits: Any, ax: Axes | None = None) -> Axes:
    """The objective of a batch fit at each sweep.

    Parameters
    ----------
    fits : estimator, Result, or a mapping of names to those
        Several share one scale, which suits fits of one objective, such as from different starts.
    ax : Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X = gm.mask_at_random(load_iris().data, 0.1, random_state=0)
    >>> fit = gm.method("ocs-wkfcm", n_clusters=3, random_state=0).fit(X)
    >>> gm.plot.objective(fit).figure.savefig("objective.png")
    """
    named = fits if isinstance(fits, Mapping) else {"": fits}
    if not named:
        raise ValueError("There are no fits to plot.")
    histories = [_history(fit) for fit in named.values()]
    low, high = min(map(np.min, histories)), max(map(np.max, histories))
    spread = max(high - low, 1e-4 * abs(high)) or 1.0  # Rounding errors are not worth a scale.
    limits = (low + high) / 2 - 0.6 * spread, (low + high) / 2 + 0.6 * spread
    ticks = [y for y in MaxNLocator(4).tick_values(*limits) if limits[0] <= y <= limits[1]]
    names = [f"{tick:z,.8g}" for tick in ticks]
    left = max(width(name, SMALL) for name in names) + 12
    key = [(cluster_colour(i), "o", str(name)) for i, name in enumerate(named) if name != ""]
    title = "Objective by sweep"
    ax = canvas(ax, title, height=160, left=left, right=10, top=22, bottom=34, key=key)
    number_axes(ax, "Sweep", "Objective (lower is better)")
    size = 3.5 * (max(map(len, histories)) <= _MOST_MARKED)
    for i, history in enumerate(histories):
        sweeps = np.arange(1, len(history) + 1)
        ax.plot(sweeps, history, "o-", color=cluster_colour(i), lw=1.4, ms=size)
    ax.set_yticks(ticks, names)
    ax.set_ylim(limits)
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return ax
