"""The visits, times or analytes of a long table, and the place of each line among them."""

import re
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from gapmeans.errors import InputError
from gapmeans.messages import Option
from gapmeans.tables import limits
from gapmeans.tables.columns import roles
from gapmeans.tables.columns.categories import sort_spellings
from gapmeans.tables.columns.order import in_given_order
from gapmeans.tables.columns.rules import ColumnRule, match_categories
from gapmeans.tables.pivot.description import Axis
from gapmeans.tables.pivot.lines import Lines
from gapmeans.tables.text import (
    category_key,
    find_columns,
    listing,
    name_words,
    quoted,
)

VISIT_NAME = re.compile(
    r"(?:\b|_)(?:a?visit|wave|time(?:point|stamp)?|date|year|quarter|month|week|day|hour|minute|age"
    r"|session|round|period|phase|occasion|follow ?up|event|cycle|trial)s?\b|^t$"
)
_MOST_WINDOWS = 12
_SPARSE = 1.5
"""Times are uneven if there are more than this many for each visit that a keen subject makes."""
_QUANTILES = 2000


class Places(NamedTuple):
    """Each line's level on an axis, -1 for none; and on an axis of times, its own time."""

    levels: np.ndarray
    times: np.ndarray | None = None


def learn_axis(lines: Lines, name: str) -> Axis:
    """Return the axis that a column makes."""
    options, columns = lines.options, list(lines.cells)
    as_names = name in find_columns(options.categorical, columns, Option("categorical"), False)
    if not as_names and roles.reason_from_name(name) != roles.IDENTIFIER:
        if (days := lines.days(name)) is not None:
            if _are_even(lines, days):
                return _of_times(lines, name, days, "calendar")
            return _of_times(lines, name, _since_first(lines, days), "subject")
        if (times := _numbers(lines, name)) is not None:
            return _of_times(lines, name, times)
    return _of_names(lines, name)


def check_width(name: str, n_levels: int, n_columns: int) -> None:
    """Refuse a pivot that would make too many columns."""
    if n_columns > limits.MAX_COLUMNS:
        raise InputError(
            f"Column {name!r} has {n_levels:,} different values, so ",
            Option("pivot", name),
            f" would make {n_columns:,} columns, and the limit is {limits.MAX_COLUMNS:,}. "
            "Name the column of visits, times or analytes.",
        )


def _numbers(lines: Lines, name: str) -> np.ndarray | None:
    """The times in a column, unless a word such as "baseline" stands among a few of them.

    A word that only one line has names no visit, and will be refused as a faulty time.
    """
    if (times := lines.numbers(name)) is None:
        return None
    observed = lines.observed(name)
    words = lines.cells[name].gather(observed[np.isnan(times[observed])]).alias("cell")
    are_visits = len(words) and words.is_duplicated().all() and _are_even(lines, times)
    return None if are_visits else times


def _since_first(lines: Lines, days: np.ndarray) -> np.ndarray:
    starts = np.full(len(lines.subjects) + 1, np.inf)
    np.fmin.at(starts, lines.subject, days)
    return days - starts[lines.subject]


def _visits_made(lines: Lines, places: np.ndarray, count: int) -> int:
    """How many different times a keen subject has: one in twenty has more."""
    known = (places >= 0) & (lines.subject >= 0)
    pairs = np.sort(lines.subject[known].astype(np.int64) * count + places[known])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return int(np.quantile(np.bincount(pairs // count), 0.95, method="higher"))


def _distinct(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = np.unique(times[~np.isnan(times)])
    return values, np.where(np.isnan(times), -1, np.searchsorted(values, times))


def _are_even(lines: Lines, times: np.ndarray) -> bool:
    values, places = _distinct(times)
    return len(values) <= _SPARSE * _visits_made(lines, places, len(values))


def _of_times(
    lines: Lines, name: str, times: np.ndarray, days: Literal["calendar", "subject"] | None = None
) -> Axis:
    values, places = _distinct(times)
    visits = _visits_made(lines, places, len(values))
    gathered = len(values) > _SPARSE * visits and visits > 1
    if gathered:
        values, inner = _windows(times[places >= 0], min(visits, _MOST_WINDOWS))
    else:
        check_width(name, len(values), len(values))
        inner = (values[1:] + values[:-1]) / 2
    # A later line a little beyond the ends still counts, as one between two times does.
    steps = np.diff(values) if len(values) > 1 else np.ones(1)
    first = min(values[0] - steps[0] / 2, np.nanmin(times))
    last = max(values[-1] + steps[-1] / 2, np.nanmax(times))
    if gathered:
        near = np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]]) / 4
        levels = [f"{_round(*pair):.15g}" for pair in zip(values, near, strict=True)]
    elif days == "calendar":
        moments = np.round(values * 86_400).astype("datetime64[s]")
        levels = np.datetime_as_string(moments, "auto").tolist()
    else:
        levels = [f"{value + 0:.15g}" for value in values]
    return Axis(
        column=name,
        kind="time",
        levels=tuple(levels),
        times=tuple(values.tolist()),
        edges=(float(first), *inner.tolist(), float(last)),
        gathered=gathered,
        days=days,
    )


def _windows(times: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean time of each window, and the round times that part them.

    k-means finds the visits of a schedule that was loosely kept, and else cuts the span evenly.
    """
    from sklearn.cluster import KMeans

    points = np.sort(times)[np.linspace(0, len(times) - 1, min(len(times), _QUANTILES)).astype(int)]
    # A few stray times must not take a window for themselves.
    points = points.clip(*np.quantile(points, [0.005, 0.995]))
    model = KMeans(min(count, len(np.unique(points))), n_init=10, random_state=0)
    centres = np.sort(model.fit(points[:, None]).cluster_centers_.ravel())
    inner = np.array([_round((a + b) / 2, (b - a) / 10) for a, b in pairwise(centres)])
    windows = np.searchsorted(inner, times, side="right")
    sums, sizes = (np.bincount(windows, own, len(centres)) for own in (times, None))
    return np.divide(sums, sizes, out=centres, where=sizes > 0), inner


def _round(number: float, within: float) -> float:
    """The number with the fewest decimals that lies so near."""
    options = (round(float(number), digits) + 0 for digits in range(16))
    return next((near for near in options if abs(near - number) <= within), float(number))


def _of_names(lines: Lines, name: str) -> Axis:
    names = lines.codes(name).names
    check_width(name, len(names), len(names))
    first_seen: dict[str, int] = {}
    for cell in names:
        first_seen.setdefault(category_key(cell), len(first_seen))
    counts = sort_spellings(lines.cells[name], (), lines.grid.from_text).counts
    levels = sorted(counts, key=lambda level: first_seen.get(category_key(level), 0))
    stems = {re.sub(r"\d+", "", level) for level in levels if re.search(r"\d", level)}
    is_visit = bool(VISIT_NAME.search(name_words(name)))
    given = [own for names, own in lines.options.orders() if _lists(names, name, lines)]
    if given:
        rule = ColumnRule(name=name, kind="category", categories=tuple(levels))
        order = in_given_order(rule, given[-1], lines.grid).categories
        levels, is_visit = [level for level in order if level in counts], True
    elif not is_visit or len(stems) == 1:
        # V2 goes before V10, and "Baseline" before both.
        levels.sort(key=lambda level: _natural(level, is_visit))
    return Axis(column=name, kind="visit" if is_visit else "analyte", levels=tuple(levels))


def _lists(given: str, name: str, lines: Lines) -> bool:
    return name in find_columns([given], list(lines.cells), Option("order"), patterns=False)


def _natural(level: str, is_visit: bool) -> tuple:
    parts = re.split(r"(\d+)", level.casefold())
    if is_visit:
        return tuple(map(int, parts[1::2]))
    return tuple(int(part) if i % 2 else part for i, part in enumerate(parts))


def place(lines: Lines, axis: Axis, name: str) -> Places:
    """Place the lines on an axis, by their column `name`, and say which have no place."""
    grid = lines.grid
    if axis.kind != "time":
        names, codes = lines.codes(name)
        rule = ColumnRule(name=name, kind="category", categories=axis.levels)
        found, at = match_categories(names, rule), {v: i for i, v in enumerate(axis.levels)}
        if unseen := [cell for cell, level in found.items() if level is None]:
            grid.change(f"Left out the lines of {listing(unseen)}, which the model never saw.")
        return Places(np.array([*(at.get(found.get(c) or "", -1) for c in names), -1])[codes])
    times = lines.days(name) if axis.days else lines.numbers(name)
    times = np.full(len(lines.subject), np.nan) if times is None else times
    observed = lines.observed(name)
    if len(bad := observed[np.isnan(times[observed])]):
        what, index = "date" if axis.days else "number", int(bad[0])
        grid.doubt(
            grid.row(index),
            f", column {name!r}: {quoted(lines.cells[name][index])} is not a {what}. Correct it",
            grid.or_skip(index),
            ".",
        )
    times = _since_first(lines, times) if axis.days == "subject" else times
    inside = (times >= axis.edges[0]) & (times <= axis.edges[-1])
    levels = np.where(inside, np.searchsorted(axis.edges[1:-1], times, side="right"), -1)
    if beyond := np.count_nonzero(~inside & ~np.isnan(times)):
        grid.change(
            f"Left out {beyond:,} of the lines, whose {name!r} lies beyond the model's times, "
            f"{axis.levels[0]} to {axis.levels[-1]}."
        )
    moved = np.count_nonzero(inside & (times != np.array(axis.times)[levels]))
    if moved and not axis.gathered:
        grid.change(f"Read {moved:,} of the lines at the model's nearest {name!r}.")
    return Places(levels, times)
