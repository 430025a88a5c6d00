"""Decide, once, how a long table is to be pivoted."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gapmeans.errors import InputError
from gapmeans.messages import Message, Option
from gapmeans.tables import limits
from gapmeans.tables.columns.decisions import Columns
from gapmeans.tables.columns.number_reader import NumberReader
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.pivot.axes import check_width, learn_axis
from gapmeans.tables.pivot.description import Axis, Pivot, Results, WideColumn
from gapmeans.tables.pivot.lines import Lines, first_in
from gapmeans.tables.pivot.results import find_results
from gapmeans.tables.pivot.widening import Slots, check_units, place_lines
from gapmeans.tables.text import column_names, listing, quoted
from gapmeans.tables.totals import check_totals, is_labelled

_SAMPLE = 5000


class Learnt(NamedTuple):
    """A pivot, its own table's lines in their places, and why any column is in no wide one."""

    pivot: Pivot
    slots: Slots
    left_out: dict[str, str]


def learn_pivot(
    lines: Lines, keys: Sequence[str], wanted: Collection[str], roles: Mapping[str, Option]
) -> Learnt:
    """Pivot by the columns `keys`.

    The columns in `wanted` are measures whatever they look like. `roles` has the option that sets
    a column aside: as ignored, or as a subject's one label or weight.
    """
    if not len(lines.subjects):
        raise InputError(Option("id", lines.id), " names a column with no values.")
    _refuse_totals(lines)
    axes = tuple(
        sorted((learn_axis(lines, key) for key in keys), key=lambda a: a.kind != "analyte")
    )
    for axis in axes:
        if len(axis.levels) < 2:
            raise InputError(Option("pivot", axis.column), " names a column that does not vary.")
    slots = place_lines(lines, axes, [axis.column for axis in axes])
    if len(lines.subjects) == np.count_nonzero(lines.subject >= 0):
        raise InputError(
            f"No two lines share their {lines.id!r}, so there is nothing to pivot. Give ",
            Option("id"),
            " the column that names the subject.",
        )
    others = [name for name in lines.cells if name != lines.id and name not in keys]
    single = [n for n in others if lines.is_constant(n, lines.subject, len(lines.subjects))]
    left_out = _of_no_use(lines, [name for name in others if name not in {*single, *wanted}])
    for name in (name for name in others if name in roles and name not in single):
        if roles[name].name != "ignore":
            raise InputError(
                roles[name], f" names {name!r}, which differs between the lines of one subject."
            )
        left_out[name] = Message("is named by ", roles[name])
    results = None
    if axes[0].kind == "analyte":
        # Units, limits and flags of non-detects may well be constant within a subject.
        varying = [name for name in others if name not in {*left_out, *single}]
        results = find_results(lines, varying, [name for name in others if name not in roles])
        for name in results.qualifiers if results else ():
            left_out[name] = f"qualifies {results and results.value!r}"
    single = [name for name in single if name not in left_out]
    measures = [name for name in others if name not in left_out and name not in single]
    for name in (name for name in measures if name not in wanted):
        if results is None or name != results.value:
            left_out |= _restating(lines, name, axes, slots)
    measures = [name for name in measures if name not in left_out]
    if not measures:
        raise InputError(
            Option("pivot", keys[0]),
            f" leaves nothing to spread: no measurement differs between the lines of one "
            f"{lines.id!r}.",
        )
    taken = [lines.id, *single]
    columns = _wide_columns(lines, axes, slots, measures, results, taken)
    pivot = Pivot(id=lines.id, axes=axes, single=tuple(single), columns=columns, results=results)
    _remark_on(pivot, lines)
    return Learnt(pivot, slots, left_out)


def _refuse_totals(lines: Lines) -> None:
    """A line of totals would pass for a subject."""
    if is_labelled(lines.grid):
        numbers = {name: own for name in lines.cells if (own := lines.numbers(name)) is not None}
        check_totals(lines.grid, numbers)
        lines.grid.refuse_doubts()


def _of_no_use(lines: Lines, names: list[str]) -> dict[str, str]:
    """Find the dates, identifiers and free text among some columns, by the first lines."""
    if not names:
        return {}
    grid = lines.grid
    cells = grid.cells[:_SAMPLE].select(lines.cells[name][:_SAMPLE] for name in names)
    sample = Grid(
        cells, grid.row_numbers[:_SAMPLE], grid.sep, grid.from_text, unusable=grid.unusable
    )
    options = ReadOptions(decimal=lines.options.decimal, missing_values=())
    return Columns(NumberReader(sample, options), options, None).left_out


def _restating(lines: Lines, name: str, axes: Sequence[Axis], slots: Slots) -> dict[str, str]:
    """The reason, if a column tells no more than an axis does: a visit's number, or an age."""
    for axis, (levels, times) in zip(axes, slots.places, strict=True):
        if lines.is_constant(name, levels, len(axis.levels)) or (
            times is not None and _keeps_time(lines, name, times)
        ):
            return {name: f"goes with {axis.column!r}"}
    return {}


def _keeps_time(lines: Lines, name: str, times: np.ndarray) -> bool:
    """Whether a column advances with the time at one rate in every subject, or counts visits."""
    if (numbers := lines.numbers(name)) is None:
        return False
    rows = np.flatnonzero((lines.subject >= 0) & (lines.subject < _SAMPLE // 10))
    rows = rows[np.isfinite(numbers[rows] + times[rows])]
    rows = rows[np.lexsort((times[rows], lines.subject[rows]))]
    follows = (np.diff(lines.subject[rows]) == 0) & (np.diff(times[rows]) > 0)
    steps, elapsed = np.diff(numbers[rows])[follows], np.diff(times[rows])[follows]
    if len(steps) < 10 or not steps.any():
        return False
    unexplained = steps - elapsed * (steps @ elapsed) / (elapsed @ elapsed)
    return bool((steps == 1).all() or unexplained @ unexplained < 1e-4 * (steps @ steps))


def _wide_columns(
    lines: Lines,
    axes: Sequence[Axis],
    slots: Slots,
    measures: Sequence[str],
    results: Results | None,
    taken: Sequence[str],
) -> tuple[WideColumn, ...]:
    """A column for each measure at each place where some line has it."""
    count, longest = len(slots.keys), max(axes, key=lambda axis: len(axis.levels))
    check_width(longest.column, len(longest.levels), len(taken) + len(measures) * count)
    limits.check_memory(len(lines.subjects) * len(measures) * count * limits.BYTES_PER_CELL)
    units = check_units(lines, results, axes[0], slots.places[0].levels, {}) if results else {}
    when = axes[-1] if axes[-1].kind != "analyte" else None
    columns = []
    for source in measures:
        is_result = results is not None and source == results.value
        rows = np.arange(len(slots.of_lines)) if is_result else lines.observed(source)
        held = first_in(slots.of_lines, rows[slots.of_lines[rows] >= 0], count) >= 0
        for key in (key for key, is_held in zip(slots.keys, held, strict=True) if is_held):
            words = [axis.levels[level] for axis, level in zip(axes, key, strict=True)]
            if axes[0].kind != "analyte" or not (is_result or len(measures) == 1):
                words.insert(0, source)
            columns.append(
                WideColumn(
                    name="_".join(words),
                    source=source,
                    levels=key,
                    measure="_".join(words[:-1] if when else words),
                    visit=words[-1] if when else None,
                    time=when.times[key[-1]] if when and when.times else None,
                    unit=units.get(key[0]) if is_result else None,
                )
            )
    names = column_names([*taken, *(column.name for column in columns)])[len(taken) :]
    pairs = zip(columns, names, strict=True)
    return tuple(
        own if own.name == name else own.model_copy(update={"name": name}) for own, name in pairs
    )


def _remark_on(pivot: Pivot, lines: Lines) -> None:
    grid = lines.grid
    sources = list(dict.fromkeys(column.source for column in pivot.columns))
    by = " and ".join(repr(axis.column) for axis in pivot.axes)
    kept = f" These are constant within a subject, and stay single: {listing(pivot.single, 12)}."
    grid.change(
        f"Pivoted {len(lines.subject):,} lines by {by} into {len(lines.subjects):,} rows, one for "
        f"each {pivot.id!r}. {listing(sources, 12)} became {len(pivot.columns):,} columns, such as "
        f"{quoted(pivot.columns[0].name)}.",
        kept if pivot.single else "",
    )
    for axis in pivot.axes:
        if axis.days == "subject":
            grid.change(f"Counted {axis.column!r} in days from each subject's first date.")
        if axis.gathered:
            grid.change(
                f"Gathered the uneven times in {axis.column!r} into {len(axis.levels)} windows, "
                f"called {', '.join(axis.levels)} after their mean times, and parted at "
                f"{', '.join(f'{edge:.15g}' for edge in axis.edges[1:-1])}. For other windows, "
                "pivot by a column of rounded times."
            )
    if (results := pivot.results) and results.flags:
        grid.change(f"Read {results.value!r} as a limit where {listing(results.flags)} says so.")


def remark_on_single(pivot: Pivot, clustered: Collection[str], grid: Grid) -> None:
    """Those who cluster trajectories seldom want a subject's age or sex to shape the clusters."""
    if pivot.trajectories() and (single := [name for name in pivot.single if name in clustered]):
        grid.hint(
            "The clusters also rest on columns that do not change over time. To cluster the "
            "courses alone, and compare those columns between the clusters, give ",
            Option("describe", ",".join(single)),
            ".",
        )
