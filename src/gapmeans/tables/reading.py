"""Read a table: for the first time, or by the rules of an earlier one."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Message, Option
from gapmeans.tables.aside import read_aside
from gapmeans.tables.columns import categories, number_rules, roles, tick_boxes, value_labels
from gapmeans.tables.columns.decisions import Columns, Names, nothing_to_use
from gapmeans.tables.columns.number_reader import NumberReader
from gapmeans.tables.columns.rules import (
    ColumnRule,
    Typed,
    as_cells,
    read_categories,
    type_columns,
    with_limit,
)
from gapmeans.tables.empty_rows import with_empty_rows
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions, as_names, find_column
from gapmeans.tables.pivot.description import Pivot
from gapmeans.tables.pivot.learning import learn_pivot, remark_on_single
from gapmeans.tables.pivot.lines import Lines
from gapmeans.tables.pivot.naming import wide_names, wide_options
from gapmeans.tables.pivot.noticing import notice_long
from gapmeans.tables.pivot.widening import widen, widen_like
from gapmeans.tables.sources.load import load_grid
from gapmeans.tables.table import Table
from gapmeans.tables.text import find_columns, listing, match_columns, match_pattern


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
    pivot: Names = None,
) -> Table:
    """Read a path, a data frame or a 2-D array, and decide what each column is.

    `use` names the only columns to use, and keeps them even if they look like identifiers.
    `ignore` names columns to leave out. `labels` names the column of known classes, and `id`
    the one that names rows. `weights` names the column of row weights, and `describe` and
    `covariates` columns that are typed but not clustered.
    With `profiles` each row is a curve: categories are left out, and a constant column is kept.
    `pivot` names the column of a long table that has the visit, the time or the analyte, or one of
    each; the table then has a row for each `id`.
    """
    options = options or ReadOptions()
    grid = load_grid(source, options)
    weights = grid.weights if weights is None else weights
    learnt, gone = None, dict[str, str]()
    if as_names(pivot):
        aside = {"labels": labels, "weights": weights, "ignore": ignore}
        grid, learnt, gone = _pivoted(grid, options, id, pivot, [use, describe, covariates], aside)
        options = wide_options(options, learnt, gone)
        use, ignore, describe, covariates = (
            wide_names(given, learnt, gone) for given in (use, ignore, describe, covariates)
        )
    reader = NumberReader(grid, options)
    named = {"describe": describe, "covariates": covariates}
    columns = Columns(
        reader,
        options,
        use,
        split=True,
        ignore=ignore,
        id=id,
        weights=weights,
        **named,
        labels=labels,
    )
    values, bounded = [], set(columns.typed.low.columns)
    for name, column in columns.values.items():
        source = columns.rules[name].column
        if profiles and columns.rules[name].kind == "category" and source not in columns.used:
            columns.left_out[source] = "holds categories, which are no part of a profile"
        elif column.count() and (profiles or name in bounded or column.min() != column.max()):
            values.append(column)
        else:
            columns.left_out[name] = roles.CONSTANT if column.count() else roles.EMPTY
    left_out = {n: columns.left_out[n] for n in grid.cells.columns if n in columns.left_out}
    kept = {column.name: columns.rules[column.name].column for column in values}
    columns.put_in_order(list(kept))
    columns.remark(list(kept))
    found = read_aside(reader, options, weights, **named)
    if not learnt:
        _notice_long(columns, id, kept.values())
    grid.refuse_doubts()
    if not values:
        raise InputError(nothing_to_use(left_out, grid.elsewhere))
    if learnt and not use:
        remark_on_single(learnt, kept.values(), grid)
    rules = [columns.rules[name] for name in kept]
    found |= {"labels": columns.labels, "excluded": frozenset(columns.excluded), "sources": kept}
    typed = replace(columns.typed, values=pl.DataFrame([columns.values[name] for name in kept]))
    return _table(grid, typed, rules, left_out=left_out | gone, pivot=learnt, **found)


def _pivoted(
    grid: Grid, options: ReadOptions, id: Any, pivot: Names, wanted: list[Names], aside: dict
) -> tuple[Grid, Pivot, dict[str, str]]:
    """Return the wide grid, its pivot, and the reason for each long column that is not in it."""
    names = grid.cells.columns
    keys = find_columns(as_names(pivot), names, Option("pivot"))
    subject = find_column(id, names, Option("id"))
    if subject is None or subject in keys:
        raise InputError(
            Option("pivot"), " needs ", Option("id"), ", another column that names the subject."
        )
    if keys[2:]:
        raise InputError(
            Option("pivot"), f" takes a time, an analyte or one of each, not {listing(keys)}."
        )

    def named(given: Any) -> list[str]:
        entries = [part.strip() for entry in as_names(given) for part in (entry, *entry.split(","))]
        matching = (name for entry in entries for name in match_pattern(entry, names))
        return [*match_columns(entries, names).values(), *matching]

    lines = Lines(grid, subject, options)
    parts = {name: Option(option) for option, given in aside.items() for name in named(given)}
    found = learn_pivot(lines, keys, [name for given in wanted for name in named(given)], parts)
    return widen(lines, found.pivot, found.slots), found.pivot, found.left_out


def _notice_long(columns: Columns, id: Any, clustered: Collection[str]) -> None:
    """Any column that names things may name the subjects, unless `id` says which does."""
    grid = columns.grid
    ids = [
        name for name, why in columns.left_out.items() if why in (roles.IDENTIFIER, roles.TOO_MANY)
    ]
    given = find_column(id, grid.cells.columns, Option("id"))
    first = [name for name in grid.cells.columns[:1] if columns.left_out.get(name) != roles.DATE]
    ids = [given] if given else [*ids, *first]
    if not (grid.from_array or grid.transposed):
        notice_long(grid, columns.options, list(dict.fromkeys(ids)), clustered, columns.used)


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
    pivot: Pivot | None = None,
) -> Table:
    """Read a table into the columns of `rules`, in their order and under their names.

    Absent columns and unseen categories become gaps, with a notice. The table's own layout and
    notation are decided afresh, and the rules that come back hold that notation. `labels` names
    a column of known classes, which need not be there; `classes` are those of the earlier table.
    `weights`, `describe` and `covariates` are as in `read_table`. `pivot` is the earlier table's.
    """
    options = options or ReadOptions()
    if pivot:
        source = widen_like(load_grid(source, options), pivot, options)
        options, pivot = wide_options(options, pivot), pivot if source.lines else None
        if pivot:
            describe, covariates = (wide_names(own, pivot, ()) for own in (describe, covariates))
    grid, found_at = _load(source, list(dict.fromkeys(rule.column for rule in rules)), options)
    sources = {rule.name: found_at[rule.column] for rule in rules if rule.column in found_at}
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
    usual = {source: rule.notation for source, rule in by_source.items() if rule.kind == "number"}
    reader = NumberReader(grid, options, usual)
    columns = {name: reader.columns[source] for name, source in sources.items()}
    readings, updated = {}, {rule.name: rule for rule in rules}
    for rule in (rule for rule in rules if rule.name in sources):
        words = (*rule.gap_words, *gap_words[sources[rule.name]], *gap_words[rule.name])
        if rule.kind == "category":
            updated[rule.name] = rule.model_copy(update={"gap_words": words})
            if not rule.choice:
                categories.remark_on_later(columns[rule.name], updated[rule.name], grid)
            continue
        reading = readings[rule.name] = reader.read(sources[rule.name], words)
        updated[rule.name] = number_rules.number_rule(rule, reading, words)
        if rule.name in coded:
            updated[rule.name] = value_labels.with_non_answers(updated[rule.name], coded[rule.name])
        before, now = rule.notation.unit, reading.notation.unit
        if now and before != now:
            grid.change(f"Column {rule.name!r} is now in {now}; it was in {before or 'no unit'}.")
    for name, source in found_at.items():
        if by_source[source].choice:
            boxes = [rule.choice for rule in rules if rule.choice and rule.column == name]
            answers = as_cells(reader.columns[source]).cast(pl.String).drop_nulls().unique()
            tick_boxes.remark_on_later(answers, boxes, grid)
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
    found["pivot"] = pivot
    return _table(grid, typed, list(updated.values()), **found)


def _load(source: Any, wanted: list[str], options: ReadOptions) -> tuple[Grid, dict[str, str]]:
    """Load the cells, and find the wanted columns. Their names settle which row is the header."""
    grid = load_grid(source, options)
    sources = match_columns(wanted, grid.cells.columns)
    if (
        not (sources or grid.transposed or grid.index)
        and grid.from_text
        and options.header_row is None
    ):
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
