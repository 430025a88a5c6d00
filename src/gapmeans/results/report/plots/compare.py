"""Plots of the tidy table that `gapmeans compare` writes."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, FixedLocator, FuncFormatter, ScalarFormatter

from gapmeans.results.report.palette import cluster_colour
from gapmeans.results.report.plots.canvas import LINE, canvas, key_entry, number_axes
from gapmeans.results.report.plots.text import MUTED, SMALL, corner, cut_all, shifted, write

_METRICS = {
    "ari": "Adjusted Rand index (higher is better)",
    "nmi": "Normalised mutual information (higher is better)",
    "error_rate": "Error rate in % (lower is better)",
    "fill_rmse": "Fill error, RMSE (lower is better)",
    "seconds": "Seconds a fit (lower is better)",
}
_MARKERS = "osD^vPX"
_NOTE = "Means over the trials, with bars of one standard error."


def _summary(frame: pl.DataFrame, metric: str) -> pl.DataFrame:
    if metric not in _METRICS:
        raise ValueError(f"metric must be one of {', '.join(_METRICS)}, not {metric!r}.")
    if absent := [c for c in ("method", "missing", "labelled", metric) if c not in frame.columns]:
        raise ValueError(f"The comparison table lacks these columns: {', '.join(absent)}.")
    value = pl.col(metric).cast(pl.Float64)
    summary = (
        frame.filter(value.is_finite())
        .group_by("method", "labelled", "missing", maintain_order=True)
        .agg(mean=value.mean(), error=(value.std() / pl.len().sqrt()).fill_null(0))
    )
    if summary.is_empty():
        raise ValueError(f"The comparison table holds no values of {metric}.")
    return summary


def _key(summary: pl.DataFrame) -> list[tuple[str, str, str]]:
    methods = summary["method"].unique(maintain_order=True)
    return [
        (cluster_colour(i), _MARKERS[i % len(_MARKERS)], name) for i, name in enumerate(methods)
    ]


def _title(share: float) -> str:
    return f"{share * 100:g}% of rows labelled" if share else "No labels"


def _draw(
    ax: Axes, summary: pl.DataFrame, share: float, metric: str, key: Sequence[tuple[str, str, str]]
) -> None:
    number_axes(ax, "Cells hidden", _METRICS[metric])
    part = summary.filter(pl.col("labelled") == share).sort("missing")
    step = min(3.0, 18 / len(key))
    for i, (colour, marker, method) in enumerate(key):
        x, y, error = part.filter(pl.col("method") == method)["missing", "mean", "error"]
        if not len(x):
            continue
        drawn = ax.errorbar(
            x, y, error, color=colour, marker=marker, ms=4.5, lw=1.4, elinewidth=0.9
        )
        # Each method sits a few points to the side, so that equal scores do not hide each other.
        for artist in drawn.get_children():
            artist.set_transform(shifted(ax, ax.transData, step * (i - (len(key) - 1) / 2), 0))
    ax.xaxis.set_major_locator(FixedLocator(part["missing"].unique().sort().to_list(), nbins=8))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{rate * 100:.3g}%"))
    ax.yaxis.set_major_locator(AutoLocator())
    ax.yaxis.set_major_formatter(ScalarFormatter(useOffset=False))


def comparison(
    frame: pl.DataFrame,
    ax: Axes | None = None,
    *,
    metric: str = "ari",
    labelled: float | None = None,
) -> Axes:
    """A line for each method: the mean of `metric` by missing rate, with standard errors.

    `labelled` picks the labelled share, by default the smallest; `comparison_figure` shows all.

    Parameters
    ----------
    frame : data frame
        The `trials` of `gapmeans.compare`.
    ax : Axes, optional
        By default, those of a new pyplot figure.
    metric : {"ari", "nmi", "error_rate", "fill_rmse", "seconds"}
    labelled : float, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> found = gm.compare("examples/penguins_raw.csv", "Species", methods="pds-fcm", trials=2)
    >>> gm.plot.comparison(found.trials).figure.savefig("ari.png")
    """
    summary = _summary(frame, metric)
    shares = sorted(set(summary["labelled"]))
    matches = [share for share in shares if labelled is None or np.isclose(share, labelled)]
    if not matches:
        raise ValueError(f"labelled must be one of {shares}, not {labelled}.")
    key, title = _key(summary), _title(matches[0])
    ax = canvas(ax, title, height=220, left=44, right=14, top=20, bottom=34, key=key, notes=[_NOTE])
    _draw(ax, summary, matches[0], metric, key)
    return ax


def comparison_figure(frame: pl.DataFrame, *, metric: str = "ari") -> Figure:
    """A figure with one `comparison` panel for each labelled share, all on one scale.

    It is made without pyplot, so it needs no display: call its `savefig`.

    Parameters
    ----------
    frame : data frame
        The `trials` of `gapmeans.compare`.
    metric : {"ari", "nmi", "error_rate", "fill_rmse", "seconds"}

    Returns
    -------
    Figure

    Examples
    --------
    >>> found = gm.compare("examples/penguins_raw.csv", "Species", methods="pds-fcm", trials=2)
    >>> gm.plot.comparison_figure(found.trials, metric="fill_rmse").savefig("fills.png")
    """
    summary = _summary(frame, metric)
    shares, key = sorted(set(summary["labelled"])), _key(summary)
    across = 2 if len(shares) == 4 else min(len(shares), 3)
    down = -(-len(shares) // across)
    names, name_width = cut_all([name for _, _, name in key], 170)
    wide = 330 * across + name_width + 50
    high = max(290 * down + 20, (LINE + 3) * len(key) + 70)
    figure = Figure((wide / 72, high / 72), dpi=150)
    figure.set_layout_engine("none")
    for k, share in enumerate(shares):
        left, bottom = 330 * (k % across) + 50, high - 290 * (k // across) - 250
        ax = figure.add_axes((left / wide, bottom / high, 275 / wide, 200 / high))
        canvas(ax, _title(share), height=200, top=20)
        _draw(ax, summary, share, metric, key)
    limits = [limit for ax in figure.axes for limit in ax.get_ylim()]
    for ax in figure.axes:
        ax.set_ylim(min(limits), max(limits))
    ax = figure.axes[across - 1]
    for i, ((colour, marker, _), name) in enumerate(zip(key, names, strict=True)):
        key_entry(ax, 20, -(LINE + 3) * i - 5, colour, marker, name, corner(ax, 1, 1))
    write(ax, 50 / wide, 14 / high, _NOTE, size=SMALL, color=MUTED, transform=figure.transFigure)
    return figure
