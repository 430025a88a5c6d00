"""A stream's columns: their rules from its first rows, and later rows typed by those rules."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.jobs.options import FitOptions
from gapmeans.messages import Message, Option
from gapmeans.stream.feed.records import Fault, Record
from gapmeans.stream.learning.intake import MOST_CATEGORIES
from gapmeans.tables.columns import roles
from gapmeans.tables.columns.decisions import Columns, nothing_to_use
from gapmeans.tables.columns.number_reader import NumberReader
from gapmeans.tables.columns.roles import EMPTY
from gapmeans.tables.columns.rules import ColumnRule, apply_rules, match_categories, read_categories
from gapmeans.tables.formulas import unescape
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.table import Table
from gapmeans.tables.text import find_columns, listing, quoted, tidy


class TooFewRows(InputError):
    """The rows so far are not enough to start from, though more might be."""


class Batch(NamedTuple):
    """The rows that could be typed, and the rules with any categories that they brought."""

    records: list[Record]
    table: Table
    faults: list[Fault]

    def take(self, rows: Sequence[int]) -> "Batch":
        """Some of the rows."""
        return Batch([self.records[i] for i in rows], self.table.take(rows), self.faults)


def _text(cell: Any) -> str | None:
    if isinstance(cell, str) or cell is None:
        return cell or None
    return repr(cell) if type(cell) in (int, float) else json.dumps(cell)


def text_frame(records: Sequence[Record], names: Sequence[str]) -> pl.DataFrame:
    """Some columns of the records, as text."""
    columns = {name: [_text(record.cells.get(name)) for record in records] for name in names}
    return pl.DataFrame(columns, dict.fromkeys(names, pl.String)).select(unescape(pl.all()))


def _nested(records: Sequence[Record]) -> set[str]:
    return {k for record in records for k, v in record.cells.items() if type(v) in (list, dict)}


def first_cells(
    records: Sequence[Record], options: ReadOptions, bounds: bool, blank: Sequence[str] = ()
) -> Grid:
    """The cells of a stream's first rows, without those that are no number in a column of numbers.

    A limit counts as one with `bounds`. A column among `blank` is left out if it is empty.
    """
    names, nested = dict.fromkeys(k for record in records for k in record.cells), _nested(records)
    text = text_frame(records, [name for name in names if name and name not in nested])
    cells = {c.name: c for c in text if c.name not in blank or c.count()}
    numbers = np.array([record.line.number for record in records])
    reader = NumberReader(Grid(pl.DataFrame(cells), numbers, from_text=True), options)
    words = options.gap_words(list(cells))
    categorical = find_columns(options.categorical, list(cells), Option("categorical"))
    for name in cells.keys() - categorical:
        if (reading := reader.read(name, words[name])).is_numeric():
            limits = reading.bounds.rows[: 0 if bounds else None]
            bad = np.sort(np.r_[reading.unreadable, reading.infinite, limits])
            cells[name] = cells[name].clone().scatter(bad, None)
    return Grid(pl.DataFrame(cells), numbers, from_text=True)


def with_shared_mark(rules: tuple[ColumnRule, ...], unshown: set[str]) -> tuple[ColumnRule, ...]:
    """If any column has a decimal comma, so have those that are yet to show their mark."""
    if all(rule.notation.decimal != "," for rule in rules):
        return rules
    return tuple(
        with_notation(rule, decimal=",") if rule.name in unshown else rule for rule in rules
    )


def with_notation(rule: ColumnRule, **changes: str) -> ColumnRule:
    """A rule with some of its notation changed."""
    return rule.model_copy(update={"notation": rule.notation.model_copy(update=changes)})


def find_rules(
    records: Sequence[Record], blank: Sequence[str], chosen: FitOptions, bounds: bool
) -> tuple[tuple[ColumnRule, ...], list[str]]:
    """Type the columns as a whole table's are, and return rules and notices.

    A bad cell is passed over. A column that is constant or empty so far is kept, since it may
    not stay so, unless it is empty and among `blank`, those that the header does not name.
    """
    if len(records) < 2:
        raise TooFewRows(f"The input has {'only one row' if records else 'no rows'} of data.")
    options = chosen.reading
    grid = first_cells(records, options, bounds, blank)
    columns = Columns(NumberReader(grid, options), options, chosen.use, ignore=chosen.ignore)
    nested = sorted(_nested(records))
    left_out = columns.left_out | dict.fromkeys(nested, "holds lists or objects")
    empty = [name for name in columns.rules if not columns.values[name].count()]
    if len(empty) == len(columns.rules):
        message = nothing_to_use(left_out | dict.fromkeys(empty, EMPTY))
        raise TooFewRows(message) if empty else InputError(message)
    left_out |= {name: EMPTY for name in empty if roles.reason_from_name(name)}
    rules = {name: rule for name, rule in columns.rules.items() if name not in left_out}
    columns.remark(list(rules))
    grid.refuse_doubts()
    numbers = rules.keys() & columns.numbers.keys()
    unshown = {name for name in numbers if columns.values[name].drop_nulls().n_unique() < 2}
    notices = [Message(f"Left out {name!r}, which ", why, ".") for name, why in left_out.items()]
    used = f"Clustering on {listing(list(rules), 20)}."
    return with_shared_mark(tuple(rules.values()), unshown), [
        *grid.notices,
        *grid.changes,
        *notices,
        used,
    ]


def _widened(rule: ColumnRule, column: pl.Series) -> ColumnRule:
    """The rule with the column's new categories, each as it is first spelt."""
    for cell in column.drop_nulls().unique(maintain_order=True):
        if len(rule.categories) >= MOST_CATEGORIES:
            break
        if match_categories([cell], rule) == {cell: None}:
            rule = rule.model_copy(update={"categories": (*rule.categories, tidy(cell))})
    return rule


def type_records(
    records: list[Record], rules: tuple[ColumnRule, ...], bounds: bool, widen: bool
) -> Batch:
    """Type rows. A bad cell is a gap, but a row whose numbers are all bad is no row.

    A limit is a bad cell without `bounds`, and a new category a gap without `widen`.
    """
    cells = text_frame(records, list(dict.fromkeys(rule.column for rule in rules)))
    typed, faults = apply_rules(cells, rules), []
    numbers = [rule.name for rule in rules if rule.kind == "number"]
    faulty = sorted({i for rows in typed.unreadable.values() for i in rows})
    read = [*typed.values[numbers], *(typed.low.get_columns() + typed.high.get_columns()) * bounds]
    junk = {i for i in faulty if all(column[i] is None for column in read)}
    for name, rows in typed.unreadable.items():
        for i in (i for i in rows if i not in junk):
            text = f"{quoted(cells[i, name])} is not a finite number in this column's notation"
            faults.append(Fault(records[i].line, text, name))
    for low, high in () if bounds else zip(typed.low, typed.high, strict=True):
        for i in (i for i in low.fill_null(high).is_not_null().arg_true() if i not in junk):
            text = f"{quoted(cells[i, low.name])} is a limit, which only the mixture can use"
            faults.append(Fault(records[i].line, text, low.name))
    faults += [Fault(records[i].line, "none of its numbers can be read") for i in junk]
    keep = [i for i in range(len(records)) if i not in junk]
    table = Table(typed.values, typed.values, rules, np.array([r.line.number for r in records]))
    table = replace(table, low=typed.low, high=typed.high) if bounds else table
    batch = Batch(records, table, faults).take(keep)
    if not (widen and typed.unseen):
        return batch
    cells = cells[keep]
    rules = tuple(_widened(r, cells[r.column]) if r.name in typed.unseen else r for r in rules)
    values = apply_rules(cells, rules).values
    return batch._replace(table=replace(batch.table, values=values, rules=rules))


def with_labels(batch: Batch, column: str, classes: Sequence[str]) -> Table:
    """The batch's table, with the known classes that this column holds."""
    rule = ColumnRule(name=column, kind="category", categories=tuple(classes))
    labels = read_categories(text_frame(batch.records, [column]).to_series(), rule)[0]
    return replace(batch.table, labels=labels)
