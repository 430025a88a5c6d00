"""Dicts on their way to the reader, and the one that has nothing for it to read."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from gapmeans.data.dataset import Column, Dataset, is_gap
from gapmeans.data.records import columns_of, rows_of, shaped_like
from gapmeans.tables import ColumnRule, Table
from gapmeans.tables.columns.rules import match_categories
from gapmeans.tables.sources.frames import from_objects
from gapmeans.tables.text import column_names
from gapmeans.tables.writing.cells import fill_cells, fill_places


def as_frame(source: Any) -> Any:
    """Dicts as a frame, and any other source as it is."""
    if (rows := rows_of(source)) is None:
        return source
    columns = columns_of(rows)
    cells = (from_objects([None if _is_null(c) else c for c in own]) for own in columns.values())
    return pl.DataFrame(dict(zip(column_names(columns), cells, strict=True)))


def filled_dicts(source: Any, table: Table, fills: pl.DataFrame) -> Any:
    """Copies of the dicts that were read as this table, with fills for gaps and absent keys."""
    rows = [dict(row) for row in rows_of(source) or ()]
    keys = dict(zip(table.cells.columns, columns_of([*rows]), strict=True))
    own, filled = fill_cells(table, fills).to_dict(), fills.to_dict()
    numbers = {rule.name for rule in table.rules if rule.kind == "number"}
    for name, gaps in fill_places(table, fills).items():
        cells = filled[name] if name in numbers else own[table.sources[name]]
        for place in np.flatnonzero(gaps).tolist():
            rows[place][keys[table.sources[name]]] = cells[place]
    for name in table.absent:
        for row, fill in zip(rows, filled[name], strict=True):
            row[name] = fill
    return shaped_like(source, rows)


def _is_null(cell: Any) -> bool:
    return not isinstance(cell, np.ndarray) and is_gap(cell)


def already_typed(source: Any, rules: Sequence[ColumnRule]) -> Dataset | None:
    """A single dict in which every cell is what the reader would make of it; else None.

    The reader works on whole columns, and would cost one row ten times what scoring it does.
    """
    if len(rows := rows_of(source) or []) != 1:
        return None
    columns = [column for rule in rules if (column := _typed_cell(rows[0], rule))]
    return Dataset(tuple(r.name for r in rules), columns) if len(columns) == len(rules) else None


def _typed_cell(row: Mapping, rule: ColumnRule) -> Column | None:
    if rule.name not in row:
        return None
    if _is_null(cell := row[rule.name]):
        return None if rule.blank else Column(np.array([np.nan]))
    if rule.kind == "number":
        is_number = type(cell) is int or isinstance(cell, float | np.integer)
        is_plain = is_number and abs(cell) < 1e300 and cell not in rule.gap_codes
        return Column(np.array([cell], np.float64)) if is_plain else None
    if not isinstance(cell, str | int):
        return None
    text = str(cell).lower() if isinstance(cell, bool) else str(cell)
    is_known = match_categories([text], rule).get(text) == text
    return Column(None, [text], np.zeros(1, np.int32)) if is_known else None
