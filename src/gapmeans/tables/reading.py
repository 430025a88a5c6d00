"""Read a table: for the first time, or by the rules of an earlier one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Message, Option
from gapmeans.tables.aside import read_aside
from gapmeans.tables.columns import categories, number_rules, roles, value_labels
from gapmeans.tables.columns.decisions import Columns, Names, nothing_to_use
from gapmeans.tables.columns.number_reader import NumberReader
from gapmeans.tables.columns.rules import (
    ColumnRule,
    Typed,
    read_categories,
    type_columns,
    with_limit,
)
from gapmeans.tables.empty_rows import with_empty_rows
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions, as_names
from gapmeans.tables.sources.load import load_grid
from gapmeans.tables.table import Table
from gapmeans.tables.text import listing, match_columns


def read_table(
    source: Any,
    options: ReadOptions | None = None,
    *,
    use: Names = None,
    ignore: Names = None,
    labels: str | None = None,
    id: str | int | None = None,
    weights: str | int | None = None,
    describe: Names = None,
    covariates: Names = None,
    profiles: bool = False,
) -> Table:
    """Read a path, a data frame or a 2-D array, and decide what each column is.

    `use` names the only columns to use, and keeps them even if they look like identifiers.
    `ignore` names columns to leave out. `labels` names the column of known classes, and `id`
    the one that names rows. `weights` names the column of row weights, and `describe` and
    `covariates` columns that are typed but not clustered.
    With `profiles` each row is a curve: categories are left out, and a constant column is kept.
    """
    options = options or ReadOptions()
    grid = load_grid(source, options)
    reader = NumberReader(grid, options)
    named = {"describe": describe, "covariates": covariates}
    columns = Columns(
        reader, options, use, ignore=ignore, id=id, weights=weights, **named, labels=labels
    )
    values, bounded = [], set(columns.typed.low.columns)
    for name, column in columns.values.items():
        if profiles and columns.rules[name].kind == "category" and name not in columns.used:
            columns.left_out[name] = "holds categories, which are no part of a profile"
        elif column.count() and (profiles or name in bounded or column.min() != column.max()):
            values.append(column)
        else:
            columns.left_out[name] = roles.CONSTANT if column.count() else roles.EMPTY
    left_out = {n: columns.left_out[n] for n in grid.cells.columns if n in columns.left_out}
    kept = {column.name: column.name for column in values}
    columns.put_in_order(list(kept))
    columns.remark(list(kept))
    found = read_aside(reader, options, weights, **named)
    grid.refuse_doubts()
    if not values:
        raise InputError(nothing_to_use(left_out))
    rules = [columns.rules[name] for name in kept]
    found |= {"labels": columns.labels, "excluded": frozenset(columns.excluded), "sources": kept}
    typed = replace(columns.typed, values=pl.DataFrame(values))
    return _table(grid, typed, rules, left_out=left_out, **found)


def read_like(
    source: Any,
    rules: Sequence[ColumnRule],
    options: ReadOptions | None = None,
    *,
    labels: str | None = None,
    classes: Sequence[str] = (),
    weights: str | int | None = None,
    describe: Names = None,
    covariates: Names = None,
) -> Table:
    """Read a table into the columns of `rules`, in their order and under their names.

    Absent columns and unseen categories become gaps, with a notice. The table's own layout and
    notation are decided afresh, and the rules that come back hold that notation. `labels` names
    a column of known classes, which need not be there; `classes` are those of the earlier table.
    `weights`, `describe` and `covariates` are as in `read_table`.
    """
    options = options or ReadOptions()
    grid, sources = _load(source, [rule.name for rule in rules], options)
    names = grid.cells.columns
    gap_words = options.gap_words([*dict.fromkeys([*names, *(rule.name for rule in rules)])])
    gap_words = grid.with_spellings(gap_words)
    classed = [
        ColumnRule(name=name, kind="category", gap_words=gap_words[name], categories=tuple(classes))
        for name in match_columns(as_names(labels), names).values()
    ]
    by_source = {sources[rule.name]: rule for rule in rules if rule.name in sources}
    _show_codes(grid, by_source | {rule.name: rule for rule in classed})
    coded = {name: grid.coded[source] for name, source in sources.items() if source in grid.coded}
    reader = NumberReader(grid, options, any(rule.notation.flags for rule in rules))
    columns = {name: reader.columns[source] for name, source in sources.items()}
    readings, updated = {}, {rule.name: rule for rule in rules}
    for rule in (rule for rule in rules if rule.name in sources):
        words = (*rule.gap_words, *gap_words[sources[rule.name]], *gap_words[rule.name])
        if rule.kind == "category":
            updated[rule.name] = rule.model_copy(update={"gap_words": words})
            categories.remark_on_later(columns[rule.name], updated[rule.name], grid)
            continue
        reading = readings[rule.name] = reader.read(sources[rule.name], words, rule.notation)
        updated[rule.name] = number_rules.number_rule(rule, reading, words)
        if rule.name in coded:
            updated[rule.name] = value_labels.with_non_answers(updated[rule.name], coded[rule.name])
        before, now = rule.notation.unit, reading.notation.unit
        if now and before != now:
            grid.change(f"Column {rule.name!r} is now in {now}; it was in {before or 'no unit'}.")
    reader.check({name: with_limit(found, updated[name]) for name, found in readings.items()})
    found = read_aside(reader, options, weights, describe=describe, covariates=covariates)
    grid.refuse_doubts()
    number_rules.remark_on(readings, updated, coded, (), grid)
    if absent := [rule.name for rule in rules if rule.name not in sources]:
        grid.change(f"Absent from this table, and read as gaps: {listing(absent)}.")
    known, taken = None, set(sources.values())
    for rule in classed:
        known = read_categories(reader.columns[rule.name], rule, keep_unseen=True)[0]
        taken.add(rule.name)
    left_out = {name: "is not in the model" for name in names if name not in taken}
    asides = {option: own.rules for option, own in found["aside"].items()}
    for option, own in (asides | {"weights": [found.get("weights_rule")]}).items():
        for name in (rule.name for rule in own if rule):
            if name in sources.values():
                raise InputError(Option(option), f" names {name!r}, which the model clusters on.")
            left_out[name] = Message("is named by ", Option(option))
    typed = type_columns(columns, readings, updated.values(), grid.cells.height)
    found |= {"labels": known, "left_out": left_out, "absent": absent, "sources": sources}
    return _table(grid, typed, list(updated.values()), **found)


def _load(source: Any, wanted: list[str], options: ReadOptions) -> tuple[Grid, dict[str, str]]:
    """Load the cells, and find the wanted columns. Their names settle which row is the header."""
    grid = load_grid(source, options)
    sources = match_columns(wanted, grid.cells.columns)
    if not (sources or grid.transposed) and grid.from_text and options.header_row is None:
        first = [cell.strip() for cell in grid.cells.row(0) if cell]
        if 2 * len(match_columns(wanted, list(dict.fromkeys(first)))) > len(wanted):
            return _load(source, wanted, replace(options, header_row=int(grid.row_numbers[0])))
    names = grid.cells.columns
    if not sources and len(names) == len(wanted) and names[0] == "column_1":
        sources = dict(zip(wanted, names, strict=True))
        grid.change("The columns have no names, so they were taken in the model's order.")
    return grid, sources


def _show_codes(grid: Grid, rules: dict[str, ColumnRule]) -> None:
    """Show each column of codes as its rule, which goes by the column's own name, knows it."""
    if names := [name for name in grid.coded if name in rules]:
        cells = grid.cells.to_dict()
        grid.cells = grid.cells.with_columns(
            value_labels.as_in_rule(cells[name], grid.coded[name], rules[name], grid)
            for name in names
        )


def _table(grid: Grid, typed: Typed, rules: Sequence[ColumnRule], **found: Any) -> Table:
    table = Table.of(
        typed,
        rules,
        grid.row_numbers,
        cells=grid.cells,
        notices=list(dict.fromkeys(grid.notices + grid.changes)),
        hints=grid.hints,
        changes=grid.changes,
        from_text=grid.from_text,
        index=grid.index,
        transposed=grid.transposed,
        **found,
    )
    return with_empty_rows(table, grid.empty_rows)
