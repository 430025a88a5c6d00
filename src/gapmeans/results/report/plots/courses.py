"""Each cluster's course over the visits of a long table."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from gapmeans.errors import nearest
from gapmeans.results.diagnostics.findings import Course, Findings
from gapmeans.results.report import describe, estimates
from gapmeans.results.report.palette import cluster_colour
from gapmeans.results.report.plots.canvas import (
    WIDTH,
    Plottable,
    canvas,
    findings_of,
    number_axes,
    shown,
)
from gapmeans.results.report.plots.text import MUTED, SMALL, cut, shifted, width, write

_MOST_SUBJECTS, _FEW = 90, 10
_LEFT, _RIGHT = 44, 22


def by_relevance(f: Findings) -> list[Course]:
    """The courses, with those that tell the clusters apart first and the outcomes last."""

    def relevance(course: Course) -> float:
        return sum(f.relevance.get(name, 0) if name in f.columns else -1 for name in course.columns)

    return sorted(f.courses, key=relevance, reverse=True)


def _mean(lines: pl.DataFrame) -> NDArray:
    """From the lines of one column and cluster. A column of two numbers has only their shares."""
    ends = "low", "high", "observed"
    if (own := lines.filter(pl.col("level").is_null())).height:
        return np.array(own["mean", *ends].row(0), float)
    if lines.height != 2:
        return np.full(4, np.nan)
    figures = np.array(lines["probability", *ends].row(1), float)
    first, second = map(float, lines["level"])
    return np.r_[first + (second - first) * figures[:3], figures[3]]


def _figures(f: Findings, course: Course, cluster: int) -> NDArray:
    """The mean, the ends of its interval and the number of results, each at every visit."""
    found: dict[str, NDArray] = {}
    for table in (table for table in (f.profile, f.outcomes) if table is not None):
        own = table.filter(pl.col("column").is_in(course.columns), cluster=cluster)
        found |= {name: _mean(lines) for (name,), lines in own.group_by("column")}
    return np.array([found.get(name, [np.nan] * 4) for name in course.columns]).T


def _subjects(ax: Axes, f: Findings, course: Course, clusters: list[int]) -> NDArray:
    """Draw some of each cluster's subjects through the visits that they made; give their cells."""
    if f.profiles or any(f.treatment.kinds.get(n, "binary") == "binary" for n in course.columns):
        return np.empty(0)
    drawn = []
    for i in clusters:
        rows = np.flatnonzero(f.members == i)
        rows = rows[:: -(-len(rows) * len(clusters) // _MOST_SUBJECTS) or 1]
        cells = f.values[rows, list(course.columns)].to_numpy()
        # One line, broken after each subject, is far cheaper than a line each.
        y = np.pad(cells, ((0, 0), (0, 1)), constant_values=np.nan)
        x = np.broadcast_to([*course.times, np.nan], y.shape)
        kept = np.isnan(x) | ~np.isnan(y)
        ax.plot(x[kept], y[kept], color=cluster_colour(f.number(i)), lw=0.5, alpha=0.22)
        drawn.append(cells[~np.isnan(cells)])
    return np.concatenate([np.empty(0), *drawn])


def _name_visits(ax: Axes, course: Course) -> None:
    """As many as there is room for."""
    below, taken = shifted(ax, ax.get_xaxis_transform(), 0, -10), -np.inf
    (start, end), room = ax.get_xlim(), WIDTH - _LEFT - _RIGHT
    for time, visit in zip(course.times, course.visits, strict=True):
        name, at = cut(visit, 64, SMALL), room * (time - start) / (end - start)
        if at - (half := width(name, SMALL) / 2 + 2) >= taken:
            write(ax, time, 0, name, ha="center", size=SMALL, color=MUTED, transform=below)
            taken = at + half


def trajectories(result: Plottable, ax: Axes | None = None, *, measure: str | None = None) -> Axes:
    """Each cluster's mean at each visit of a pivoted table, with its 95% interval.

    Parameters
    ----------
    result : Result
    ax : Axes, optional
        By default, those of a new pyplot figure.
    measure : str, optional
        By default, the one that best tells the clusters apart.

    Returns
    -------
    Axes

    Examples
    --------
    >>> result = gm.cluster("examples/visits.csv", 3, id="patient", pivot="week", use="pain")
    >>> gm.plot.trajectories(result).figure.savefig("pain.png")
    """
    f = findings_of(result)
    courses = {course.measure: course for course in by_relevance(f)}
    if not courses:
        raise ValueError("No number was measured at several visits. Fit a long table with `pivot`.")
    if measure is not None and measure not in courses:
        raise ValueError(f"No measure is called {measure!r}.{nearest(measure, list(courses))}")
    course, clusters = courses[measure or next(iter(courses))], estimates.clusters(f)
    figures = [_figures(f, course, i) for i in clusters]
    notes = [f"Hollow points rest on under {_FEW} results."] * any(
        ((own[3] < _FEW) & ~np.isnan(own[0])).any() for own in figures
    )
    notes += shown(len(clusters), int(np.count_nonzero(f.sizes)), "largest of {} clusters")
    ax = canvas(
        ax,
        "Course over time",
        height=170,
        left=_LEFT,
        right=_RIGHT,
        top=20,
        bottom=32,
        key=[(cluster_colour(f.number(i)), "o", describe.title(f, i)) for i in clusters],
        notes=notes,
    )
    cells, x = _subjects(ax, f, course, clusters), np.array(course.times)
    heights = [np.quantile(cells, [0.01, 0.99])] if len(cells) else []
    for i, (mean, low, high, count) in zip(clusters, figures, strict=True):
        colour, few = cluster_colour(f.number(i)), count < _FEW
        ax.fill_between(x, low, high, color=colour, alpha=0.25, lw=0, zorder=3)
        ax.plot(x, mean, "o-", color=colour, lw=2, ms=4.5, zorder=4)
        ax.plot(x[few], mean[few], "o", color="white", ms=3, mew=0, zorder=5)
        heights += [mean, low[~few], high[~few]]
    # The wide interval of a visit that few made must not flatten the rest.
    known = (every := np.concatenate([np.empty(0), *heights]))[np.isfinite(every)]
    if len(known) and (span := np.ptp(known)):
        ax.set_ylim(known.min() - 0.05 * span, known.max() + 0.05 * span)
    ax.set_xlim(x[0] - 0.03 * np.ptp(x), x[-1] + 0.03 * np.ptp(x))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter("{x:.6g}")
    unit = "standardised by row" if f.profiles else course.unit
    up = cut(course.measure, 180, SMALL) + (f", {cut(unit, 120, SMALL)}" if unit else "")
    number_axes(ax, cut(course.across, 250, SMALL), up)
    _name_visits(ax, course)
    return ax
