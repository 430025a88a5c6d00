"""The columns that are read but never clustered: row weights, outcomes and covariates."""

from typing import Any

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Message, Option
from gapmeans.tables.columns import number_rules
from gapmeans.tables.columns.decisions import Columns, Names
from gapmeans.tables.columns.number_reader import NumberReader
from gapmeans.tables.columns.rules import ColumnRule
from gapmeans.tables.options import ReadOptions, as_names, find_column
from gapmeans.tables.table import Table
from gapmeans.tables.text import find_columns, listing, quoted


def read_aside(
    reader: NumberReader, options: ReadOptions, weights: str | int | None, **named: Names
) -> dict[str, Any]:
    """Return those fields of a `Table`. Doubts are added to the reader's grid."""
    names = list(reader.columns)
    found: dict[str, Any] = {}
    if weighing := find_column(weights, names, Option("weights")):
        found["weights"], found["weights_rule"] = _read_weights(reader, weighing, options)
    found["aside"] = {
        option: _read_columns(reader, options, own, Option(option))
        for option, given in named.items()
        if (own := find_columns(as_names(given), names, Option(option)))
    }
    return found


def _read_columns(
    reader: NumberReader, options: ReadOptions, names: list[str], option: Option
) -> Table:
    columns = Columns(reader, options, names)
    if lacking := [name for name in names if name not in columns.rules]:
        raise InputError(
            option, f" names {lacking[0]!r}, which ", columns.left_out[lacking[0]], "."
        )
    columns.put_in_order(names)
    columns.remark(names)
    values = pl.DataFrame([columns.values[name] for name in names])
    rules = (columns.rules[name] for name in names)
    return Table.of(columns.typed, rules, reader.grid.row_numbers, values=values)


def _read_weights(
    reader: NumberReader, name: str, options: ReadOptions
) -> tuple[np.ndarray, ColumnRule]:
    words = options.gap_words(list(reader.columns), strict=False)[name]
    reading, grid = reader.read(name, words), reader.grid
    weights = reading.numbers.copy()
    weights[[i for i in np.flatnonzero(np.isnan(weights)).tolist() if grid.has_only_gaps(i)]] = 0
    declared = np.isin(weights, list(number_rules.declared_codes(words)))
    if len(bad := np.flatnonzero(~(weights >= 0) | declared)):
        index = int(bad[0])
        cell = reading.cells[index]
        fault = "is negative" if weights[index] < 0 else "is not a finite number"
        if cell is None or declared[index]:
            fault = "is missing"
        more = f" The same goes for rows {listing(grid.row_numbers[bad[1:]].tolist())}."
        grid.doubt(
            grid.row(index),
            f", column {name!r}: the weight {'' if cell is None else quoted(cell) + ' '}{fault}.",
            Message(" Give a number of 0 or more", grid.or_skip(index), "."),
            more if len(bad) > 1 else "",
        )
    elif not weights.any():
        grid.doubt(f"Every weight in column {name!r} is 0.")
    else:
        reader.check_cells(reading)
    return weights, number_rules.number_rule(ColumnRule(name=name, kind="number"), reading, words)
