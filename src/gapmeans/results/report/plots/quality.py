"""Plots of how far the result can be trusted: gaps, fill errors and the choice of count."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from gapmeans.results.report.describe import number, percent
from gapmeans.results.report.palette import ACCENT, GREY, WARNING
from gapmeans.results.report.plots.canvas import (
    Plottable,
    canvas,
    findings_of,
    name_rows,
    number_axes,
    shown,
)
from gapmeans.results.report.plots.text import MUTED, SMALL, cut, cut_all, shifted, width, write


def gaps(result: Plottable, ax: Axes | None = None) -> Axes:
    """The share of gaps in each column and, where it was measured, the error of its fills.

    Parameters
    ----------
    result : Result
    ax : Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> result = gm.cluster("examples/wells.csv", id="well", ignore="depth_m")
    >>> gm.plot.gaps(result).figure.savefig("gaps.png")
    """
    f = findings_of(result)
    columns = np.argsort(-f.gap_shares, kind="stable")[:15]
    shares, tested = f.gap_shares[columns], f.fill_ratios
    ratios = {r: tested[f.columns[j]] for r, j in enumerate(columns) if f.columns[j] in tested}
    names, left = cut_all([f.columns[j] for j in columns], 140)
    notes = shown(len(columns), len(f.columns), "with most gaps of {} columns")
    if ratios:
        notes.append("At the dashed line, fills are no better than the column’s mean or mode.")
    ax = canvas(ax, "Gaps by column", height=19 * len(names), left=left + 12, top=20, notes=notes)
    name_rows(ax, names)
    ax.set_xlim(0, 1)
    after, above = shifted(ax, ax.transData, 4, 0), shifted(ax, ax.get_xaxis_transform(), 0, 10)
    scale = (0.22 if ratios else 0.84) / max(shares.max(), 0.05)
    write(ax, 0, 1, "Missing", transform=above)
    ax.barh(np.arange(len(shares)) + 0.5, shares * scale, 0.6, color=GREY, lw=0)
    for r, share in enumerate(shares):
        write(ax, share * scale, r + 0.5, percent(share), size=SMALL, transform=after)
    if ratios:
        start, scale = 0.44, 0.38 / min(max(*ratios.values(), 1.0), 2.0)
        write(ax, start, 1, "Relative fill error", transform=above)
        for r, ratio in ratios.items():
            ax.barh(
                r + 0.5,
                min(ratio, 2) * scale,
                0.6,
                start,
                color=ACCENT if ratio < 1 else WARNING,
                lw=0,
            )
            write(ax, 1, r + 0.5, f"{min(ratio, 99):.2f}", size=SMALL, ha="right")
        ax.axvline(start + scale, color=MUTED, lw=0.8, dashes=(3, 3))
    return ax


def scores(result: Plottable, ax: Axes | None = None) -> Axes:
    """The score of each cluster count tried, with the choice and the runner-up marked.

    Parameters
    ----------
    result : Result
    ax : Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> result = gm.cluster("examples/wells.csv", id="well", ignore="depth_m")
    >>> gm.plot.scores(result).figure.savefig("scores.png")
    """
    f = findings_of(result)
    search = f.count_scores
    tried = {k: v for k, v in sorted(search.scores.items()) if math.isfinite(v)} if search else {}
    if search is None or not tried:
        raise ValueError("No cluster counts were compared in this run; leave the count on 'auto'.")
    is_bic = search.name == "BIC"  # Its scores are negated.
    tried = {count: -score if is_bic else score for count, score in tried.items()}
    low, high = min(tried.values()), max(tried.values())
    spread = high - low or abs(high) or 1.0
    left = max(width(number(value, spread), SMALL) for value in (low, high)) + 18
    marks = [
        (count, colour, marker, f"{word}: {count}")
        for count, colour, marker, word in (
            (f.n_clusters, ACCENT, "o", "chosen"),
            (search.runner_up, WARNING, "D", "runner-up"),
        )
        if count is not None and count in tried
    ]
    ax = canvas(
        ax,
        "Scores by cluster count",
        height=160,
        left=left,
        top=22,
        bottom=34,
        key=[mark[1:] for mark in marks],
        notes=[] if f.has_clusters else ["No count was convincingly better than one group."],
    )
    better = "lower" if is_bic else "higher"
    number_axes(ax, "Number of clusters", f"{cut(search.name, 240, SMALL)} ({better} is better)")
    ax.plot(list(tried), list(tried.values()), "o-", color=GREY, lw=1.4, ms=4 * (len(tried) < 50))
    for count, colour, marker, _ in marks:
        ax.plot([count], [tried[count]], marker, color=colour, ms=9 if marker == "o" else 7)
    ax.set(xlim=(min(tried) - 0.5, max(tried) + 0.5), ylim=(low - spread / 9, high + spread / 9))
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.yaxis.set_major_locator(MaxNLocator(4))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, spread)))
    return ax


def _tick(value: float, spread: float) -> str:
    text = number(value, spread)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
