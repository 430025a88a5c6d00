"""The probability of each answer in each cluster, as latent class analysis shows it."""

import numpy as np
from matplotlib.axes import Axes

from gapmeans.results.report import describe, estimates
from gapmeans.results.report.palette import RULE, cluster_colour
from gapmeans.results.report.plots.canvas import Plottable, canvas, findings_of, name_rows, shown
from gapmeans.results.report.plots.text import MUTED, SMALL, cut, cut_all, shifted, width, write

_MOST_LINES = 30


def items(result: Plottable, ax: Axes | None = None) -> Axes:
    """Each level's probability by cluster, in binary, ordinal and category columns.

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
    >>> result = gm.cluster("examples/survey.csv", 3, use="q_*")
    >>> gm.plot.items(result).figure.savefig("items.png")
    """
    f = findings_of(result)
    if f.profile is None or not (every := estimates.profile(f, items=True)):
        raise ValueError("No column of this result is binary, ordinal or categorical.")
    columns = list(dict.fromkeys(line.column for line in every))
    if every[_MOST_LINES:]:  # Whole columns only.
        columns = columns[: max(columns.index(every[_MOST_LINES].column), 1)]
    lines = [line for line in every if line.column in columns]
    lines.sort(key=lambda line: f.values.get_column_index(line.column))
    ends = [f": {cut(line.level or '', 80)}" for line in lines]
    pairs = zip(lines, ends, strict=True)
    names, left = cut_all([cut(line.column, 175 - width(end)) + end for line, end in pairs], 180)
    clusters, total = estimates.clusters(f), f.profile.drop_nulls("level")["column"].n_unique()
    notes = ["Bars are 95% intervals."]
    notes += shown(len(columns), total, "most telling of {} such columns")
    notes += shown(len(clusters), int(np.count_nonzero(f.sizes)), "largest of {} clusters")
    ax = canvas(
        ax,
        "Item probabilities by cluster",
        height=len(lines) * (22 if len(lines) < 15 else 15),
        left=left + 12,
        right=10,
        top=18,
        key=[(cluster_colour(f.number(i)), "o", describe.title(f, i)) for i in clusters],
        notes=notes,
    )
    name_rows(ax, names)
    ax.set_xlim(-0.03, 1.03)
    above = shifted(ax, ax.get_xaxis_transform(), 0, 8)
    for mark in (0, 0.5, 1):
        write(ax, mark, 1, f"{mark:g}", ha="center", size=SMALL, color=MUTED, transform=above)
    ax.vlines(np.linspace(0, 1, 5), 0, len(lines), RULE, lw=0.6, zorder=0)
    # A line joins the ordered levels of one column, or a run of columns that have one level each.
    firsts = np.array([line.is_first for line in lines])
    alone = firsts & np.r_[firsts[1:], True]
    breaks = np.flatnonzero(firsts[1:] & ~(alone[1:] & alone[:-1])) + 1
    ax.hlines(breaks, 0, 1, RULE, lw=0.6, zorder=0)
    unordered = np.array([f.treatment.kinds.get(line.column) != "ordinal" for line in lines])
    breaks = np.union1d(breaks, np.flatnonzero(unordered & ~firsts))
    for place, i in enumerate(clusters):
        own, colour = [line.estimates[place] for line in lines], cluster_colour(f.number(i))
        x, low, high = np.array([[e["probability"], e["low"], e["high"]] for e in own], float).T
        y = np.arange(len(lines)) + 0.5 + 0.5 * ((place + 0.5) / len(clusters) - 0.5)
        bars = np.c_[low, high, x * np.nan].ravel(), y.repeat(3)
        ax.plot(*bars, color=colour, lw=2, alpha=0.3, solid_capstyle="butt")
        ax.plot(*np.insert([x, y], breaks, np.nan, axis=1), "o-", color=colour, lw=0.9, ms=4, mew=0)
    return ax
