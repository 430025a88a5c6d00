"""The clusters and the outliers along a table's time column."""

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gapmeans.results.report import describe
from gapmeans.results.report.palette import RULE, cluster_colour
from gapmeans.results.report.plots.canvas import Plottable, canvas, findings_of, name_rows, shown
from gapmeans.results.report.plots.text import INK, MUTED, SMALL, corner, cut, width, write

_MOST_SPANS, _ROWS_PER_SPAN, _MOST_CLUSTERS = 150, 4, 12
_LANE, _TALLEST, _LOWEST = 24, 0.85, 0.08


def timeline(result: Plottable, ax: Axes | None = None) -> Axes:
    """A lane for each cluster and one for the outliers, with their shares of the rows over time.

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
    >>> result = gm.cluster("examples/penguins_raw.csv", 3, ignore="Species")
    >>> gm.plot.timeline(result).figure.savefig("timeline.png")
    """
    f = findings_of(result)
    if f.timeline is None:
        raise ValueError("The table has no column of dates or times.")
    known = np.isfinite(f.timeline.moments) & (f.labels >= 0)
    moments, outlier = f.timeline.moments[known], (f.status == "outlier").to_numpy()[known]
    clusters = f.largest(_MOST_CLUSTERS)
    lanes = [(f.labels[known] == i) & ~outlier for i in clusters] + [outlier]
    names = [cut(describe.title(f, i), 110) for i in clusters] + ["Outliers"]
    notes = ["A bar’s height is the share of the rows at that time."]
    notes += shown(len(clusters), f.n_clusters, "largest of {} clusters")
    left, height = max(map(width, names)) + 12, _LANE * len(lanes)
    ax = canvas(ax, "Over time", height=height, left=left, right=18, bottom=34, notes=notes)
    name_rows(ax, names)
    ax.hlines(np.arange(len(lanes)) + 1, 0, 1, RULE, lw=0.6, transform=ax.get_yaxis_transform())
    spans = min(_MOST_SPANS, max(len(moments) // _ROWS_PER_SPAN, 20), len(np.unique(moments)) * 2)
    totals, edges = np.histogram(moments, max(spans, 1))
    colours = [*(cluster_colour(f.number(i)) for i in clusters), INK]
    for i, (rows, colour) in enumerate(zip(lanes, colours, strict=True)):
        shares = np.histogram(moments[rows], edges)[0] / np.maximum(totals, 1)
        bars = np.where(shares > 0, np.maximum(shares * _TALLEST, _LOWEST), 0.0)
        ax.stairs(i + 1 - bars, edges, baseline=i + 1, fill=True, color=colour, lw=0)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(len(lanes), 0))
    across = cut(f.timeline.name, 150, SMALL)
    if f.timeline.dated:
        locator = dates.AutoDateLocator(minticks=3, maxticks=6, tz="UTC")
        formatter = dates.ConciseDateFormatter(locator, tz="UTC", show_offset=False)
        formatter.formats[2] = formatter.zero_formats[2] = formatter.zero_formats[3] = "%d %b"
        ax.xaxis.set(major_locator=locator, major_formatter=formatter)
        first, last = (
            np.datetime64(int(day // 1), "D").astype("datetime64[M]") for day in edges[[0, -1]]
        )
        across += f", {first}" + f" to {last}" * bool(last > first)
    else:
        ax.xaxis.set(major_locator=MaxNLocator(4))
        ax.xaxis.set_major_formatter("{x:.12g}")
    ax.tick_params(axis="x", length=3, color=RULE, labelsize=SMALL, labelcolor=MUTED)
    write(ax, 0, -26, across, ha="center", size=SMALL, color=MUTED, transform=corner(ax, 0.5, 0))
    return ax
