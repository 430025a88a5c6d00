"""Move the cells of a long table into a row for each subject."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Message, Option
from gapmeans.tables import limits
from gapmeans.tables.coded import Coded
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.pivot.axes import Places, place
from gapmeans.tables.pivot.description import Axis, Pivot, Results
from gapmeans.tables.pivot.lines import Lines, first_in
from gapmeans.tables.pivot.results import with_limits
from gapmeans.tables.remarks import advice
from gapmeans.tables.text import fold, listing, match_columns, quoted, rows_phrase

_SHOWN = 3


class Slots(NamedTuple):
    """The lines' places on each axis, the combinations that occur, and each line's; -1 for none."""

    places: list[Places]
    keys: list[tuple[int, ...]]
    of_lines: np.ndarray


def place_lines(lines: Lines, axes: Sequence[Axis], names: Sequence[str]) -> Slots:
    """Place the lines by their columns `names`, one for each axis."""
    places = [place(lines, axis, name) for axis, name in zip(axes, names, strict=True)]
    shape, placed = [len(axis.levels) for axis in axes], lines.subject >= 0
    for name, own in zip(names, places, strict=True):
        undated = placed & (own.levels < 0)
        undated[lines.observed(name) if undated.any() else []] = False
        if rows := lines.grid.row_numbers[undated].tolist():
            lines.grid.change(f"Left out the lines with no {name!r}: {rows_phrase(rows)}.")
        placed &= own.levels >= 0
    flat = np.ravel_multi_index([own.levels[placed] for own in places], shape)
    used = np.sort(pl.Series(flat).unique().to_numpy())
    of_lines = np.full(len(placed), -1)
    of_lines[placed] = np.searchsorted(used, flat)
    keys = list(zip(*(part.tolist() for part in np.unravel_index(used, shape)), strict=True))
    return Slots(places, keys, of_lines)


def widen_like(grid: Grid, pivot: Pivot, options: ReadOptions) -> Grid:
    """Pivot a later table as an earlier one was. One that is already wide stays as it is."""
    keys = [pivot.id, *(axis.column for axis in pivot.axes)]
    sources = dict.fromkeys(column.source for column in pivot.columns)
    others = [*pivot.single, *sources, *(pivot.results.qualifiers if pivot.results else ())]
    found = match_columns([*keys, *others], grid.cells.columns)
    if lacking := [name for name in keys if name not in found]:
        if match_columns([column.name for column in pivot.columns], grid.cells.columns):
            return grid
        raise InputError(
            f"The model was fitted to a long table, and this one lacks {listing(lacking)}, by "
            f"which that was pivoted. Its columns are {listing(grid.cells.columns, 12)}."
        )
    spelt = {column: name for name, column in found.items()}
    grid = replace(
        grid,
        cells=grid.cells.rename(spelt),
        kinds={spelt.get(name, name): kind for name, kind in grid.kinds.items()},
        coded={spelt.get(name, name): coded for name, coded in grid.coded.items()},
    )
    lines = Lines(grid, pivot.id, options)
    slots = place_lines(lines, pivot.axes, keys[1:])
    if pivot.results:
        known = {column.levels[0]: column.unit for column in pivot.columns if column.unit}
        check_units(lines, pivot.results, pivot.axes[0], slots.places[0].levels, known)
    # Further columns about the subjects may be wanted as weights, labels or outcomes.
    taken = {*keys, *others, *(column.name for column in pivot.columns)}
    further = [name for name in lines.cells if name not in taken]
    further = [n for n in further if lines.is_constant(n, lines.subject, len(lines.subjects))]
    for name in (name for name in pivot.single if name in lines.cells):
        if not lines.is_constant(name, lines.subject, len(lines.subjects)):
            grid.change(f"Column {name!r} now differs within a subject. Read its first value.")
    grid.notices.append(
        f"Pivoted {len(lines.subject):,} lines into {len(lines.subjects):,} rows, as at the fit."
    )
    return widen(lines, pivot.model_copy(update={"single": (*pivot.single, *further)}), slots)


def widen(lines: Lines, pivot: Pivot, slots: Slots) -> Grid:
    """Return the wide grid. A subject's row number is that of its first line."""
    grid, n_subjects = lines.grid, len(lines.subjects)
    _refuse_nameless(lines)
    limits.check_shape(n_subjects, len(pivot.single) + len(pivot.columns))
    if pivot.results and pivot.results.value in lines.cells:
        lines.rewrite(with_limits(lines, pivot.results))
    picked = {pivot.id: (pivot.id, lines.first_lines)}
    for name in (name for name in pivot.single if name in lines.cells):
        firsts = first_in(lines.subject, lines.observed(name), n_subjects)
        picked[name] = name, np.where(firsts < 0, lines.first_lines, firsts)
    slot_of = {key: slot for slot, key in enumerate(slots.keys)}
    sources = dict.fromkeys(c.source for c in pivot.columns if c.source in lines.cells)
    chosen = {source: _choose(lines, source, pivot, slots) for source in sources}
    grid.refuse_doubts()
    if spare := max((n_spare for _, n_spare in chosen.values()), default=0):
        grid.change(
            "Where a subject has several lines in one window, read the nearest to the window's "
            f"time. That leaves {spare:,} of the lines unread."
        )
    nowhere = np.full(n_subjects, -1)
    made = [column for column in pivot.columns if column.source in sources]
    for column in made:
        slot = slot_of.get(column.levels)
        picked[column.name] = (
            column.source,
            nowhere if slot is None else chosen[column.source][0][slot],
        )

    def gathered(column: pl.Series, name: str) -> pl.Series:
        rows = picked[name][1]
        return column.gather(pl.Series(rows).scatter(np.flatnonzero(rows < 0), None)).alias(name)

    row_numbers = grid.row_numbers[lines.first_lines]
    return replace(
        grid,
        cells=pl.DataFrame([gathered(lines.cells[own], name) for name, (own, _) in picked.items()]),
        row_numbers=row_numbers,
        empty_rows=row_numbers[:0],
        index=(pivot.id,),
        kinds={name: grid.kinds[own] for name, (own, _) in picked.items() if own in grid.kinds},
        coded={
            name: Coded(gathered(grid.coded[own].stored, name), grid.coded[own].labels)
            for name, (own, _) in picked.items()
            if own in grid.coded
        },
        lines={column.name: grid.row_numbers[picked[column.name][1]] for column in made},
    )


def _refuse_nameless(lines: Lines) -> None:
    grid = lines.grid
    nameless = (i for i in np.flatnonzero(lines.subject < 0).tolist() if not grid.has_only_gaps(i))
    if rows := [int(grid.row_numbers[i]) for i in islice(nameless, 100)]:
        raise InputError(
            f"A line with no {lines.id!r} belongs to no subject: {rows_phrase(rows)}.",
            advice("Name the subject on every line, or give", "skip_rows", tuple(rows)),
        )


def _choose(lines: Lines, source: str, pivot: Pivot, slots: Slots) -> tuple[np.ndarray, int]:
    """Return the line for each slot and subject, -1 for none; and how many lines are spare."""
    rows, shape = lines.observed(source), (len(slots.keys), len(lines.subjects))
    rows = rows[slots.of_lines[rows] >= 0]
    cell = slots.of_lines * shape[1] + lines.subject
    chosen = first_in(cell, rows, shape[0] * shape[1])
    if not len(seconds := rows[chosen[cell[rows]] != rows]):
        return chosen.reshape(shape), 0
    rows = rows[np.isin(cell[rows], cell[seconds])]
    times = distances = np.zeros(len(rows))
    for axis, own in zip(pivot.axes, slots.places, strict=True):
        if own.times is not None:
            times = own.times[rows]
            distances = np.abs(times - np.array(axis.times)[own.levels[rows]])
    order = np.lexsort((times, distances, cell[rows]))
    rows, times = rows[order], times[order]
    leads = np.r_[True, np.diff(cell[rows]) != 0]
    chosen[cell[rows[leads]]] = rows[leads]
    twins = np.flatnonzero(~leads[1:] & (np.diff(times) == 0))
    if len(clashes := twins[lines.differing(source, rows[twins], rows[twins + 1])]):
        lines.grid.doubt(_two_results(lines, source, pivot, rows[clashes], rows[clashes + 1]))
    return chosen.reshape(shape), int(np.count_nonzero(~leads)) - len(twins)


def _two_results(
    lines: Lines, source: str, pivot: Pivot, firsts: np.ndarray, seconds: np.ndarray
) -> Message:
    def cell(name: str, index: int) -> str:
        return quoted(str(lines.cells[name][index]).strip())

    order, numbers = np.argsort(firsts)[:_SHOWN], lines.grid.row_numbers
    cases = [
        f"{pivot.id} {cell(pivot.id, a)} at "
        + " and ".join(f"{axis.column} {cell(axis.column, a)}" for axis in pivot.axes)
        + f" has {cell(source, a)} in row {numbers[a]} and {cell(source, b)} in row {numbers[b]}"
        for a, b in zip(firsts[order].tolist(), seconds[order].tolist(), strict=True)
    ]
    more = f"; and {len(firsts) - _SHOWN:,} more" if len(firsts) > _SHOWN else ""
    return Message(
        f"Column {source!r} has two results where there is room for one: {'; '.join(cases)}{more}.",
        advice("Keep one of each, as with", "skip_rows", tuple(numbers[seconds[order]].tolist())),
        " If another column tells them apart, add it to ",
        Option("pivot"),
        "." if not pivot.axes[1:] else " in place of one.",
    )


def check_units(
    lines: Lines, results: Results, axis: Axis, levels: np.ndarray, known: Mapping[int, str]
) -> dict[int, str]:
    """Return each analyte's unit. A second one, here or in the `known` ones, is a doubt."""
    if results.unit not in lines.cells or results.value not in lines.cells:
        return {}
    names, codes = lines.codes(results.unit or "")
    rows = np.intersect1d(lines.observed(results.value), lines.observed(results.unit or ""), True)
    rows = rows[levels[rows] >= 0]
    firsts = first_in(levels * len(names) + codes, rows, len(axis.levels) * len(names))
    seen = {level: {_unit_key(unit): f"{quoted(unit)} at the fit"} for level, unit in known.items()}
    units: dict[int, str] = {}
    for index in np.sort(firsts[firsts >= 0]).tolist():
        level, unit = int(levels[index]), names[int(codes[index])]
        units.setdefault(level, unit)
        where = f"{quoted(unit)} in row {lines.grid.row_numbers[index]}"
        seen.setdefault(level, {}).setdefault(_unit_key(unit), where)
    for level, found in seen.items():
        if len(found) > 1:
            lines.grid.doubt(
                f"{quoted(axis.levels[level])} comes in more than one unit: "
                f"{', '.join(found.values())}. Convert its results to one."
            )
    return units


def _unit_key(unit: str) -> str:
    """What µg/L and ug/l have in common."""
    return fold(unit).replace("μ", "u").replace(" ", "")
