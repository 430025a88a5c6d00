"""Rows that come as dicts, as they do in a service."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gapmeans.errors import InputError


def _is_column(cells: Any) -> bool:
    return isinstance(cells, list | tuple) or bool(np.shape(cells))


def _is_dict(table: Any) -> bool:
    """One of SciPy's sparse matrices passes for a dict too."""
    return isinstance(table, Mapping) and not hasattr(table, "shape")


def is_row(table: Any) -> bool:
    """Whether this is a dict of cells, and not one of columns."""
    return _is_dict(table) and not (table and all(map(_is_column, table.values())))


def rows_of(table: Any) -> list[Mapping] | None:
    """The rows of a dict, a list of dicts or a dict of columns; None for any other table."""
    if is_row(table):
        return [table]
    if _is_dict(table):
        if len({len(cells) for cells in table.values()}) > 1:
            raise InputError("The columns of this dict differ in length. Use None for a gap.")
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    if not (isinstance(table, list | tuple) and table and isinstance(table[0], Mapping)):
        return None
    for place, row in enumerate(table):
        if not isinstance(row, Mapping):
            raise InputError(f"Item {place} of the list is {type(row).__name__}, not a dict.")
    return list(table)


def columns_of(rows: list[Mapping], keys: Iterable[Any] | None = None) -> dict[Any, list]:
    """The cells under some keys, or under all. An absent key is a gap."""
    keys = dict.fromkeys(key for row in rows for key in row) if keys is None else keys
    return {key: [row.get(key) for row in rows] for key in keys}


def shaped_like(table: Any, rows: list[Any]) -> Any:
    """Rows in the form of a table that `rows_of` takes."""
    if is_row(table):
        return rows[0]
    return columns_of(rows) if isinstance(table, Mapping) else rows
