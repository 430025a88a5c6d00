"""Batches and dicts in, as rows of floats, while the columns and categories are still appearing."""

import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows, no_bounds, unlabelled
from gapmeans.data.dataset import Column, Dataset, is_gap, no_number
from gapmeans.data.limit_text import ends_of
from gapmeans.data.schema import Schema
from gapmeans.errors import InputError

MOST_CATEGORIES = 100
"""In one column. Later ones are gaps, so that a column of identifiers cannot fill the memory."""
MOST_NEW_KEYS = 1000
"""A stream with this many columns takes no more."""


def as_rows(schema: Schema, table: NDArray, limits: NDArray | None = None) -> Rows:
    """Split rows of floats into numbers and codes. What `schema` does not know is a gap.

    `limits` has the interval of each cell, and a bounded one is then not exact.
    """
    codes = table[:, list(schema.categorical)]
    codes = np.where(codes < schema.sizes, codes, -1).astype(np.int32)
    plain = len(schema.numeric) == table.shape[1]
    rows = Rows(table if plain else table[:, schema.numeric], codes, unlabelled(len(table)))
    if limits is None:
        return rows
    rows = rows._replace(bounds=limits[:, schema.numeric])
    return rows._replace(x=np.where(rows.bounded(), np.nan, rows.x))


def widened(rows: NDArray, width: int) -> NDArray:
    """A copy of some rows, with gaps in the columns that they lack."""
    return np.hstack([rows, np.full((len(rows), width - rows.shape[1]), np.nan)])


def as_table(schema: Schema, rows: Rows) -> NDArray:
    """The inverse of `as_rows`, laid out for the row loop."""
    codes = np.where(rows.codes < 0, np.nan, rows.codes)
    table = schema.matrix(rows.x.astype(np.float64, copy=False), codes)
    return np.require(table, requirements=["C", "A", "W"])


def _is_limit(cell: Any) -> bool:
    return bool((ends := ends_of(cell)) and ends[0] < ends[1])


def _holds_categories(column: Column) -> bool:
    """A column that begins with one limit, such as "<2", holds numbers that are yet to come."""
    values = column.categories()
    return bool(values and (column.declared or len(values) > 1 or not _is_limit(values[0])))


class Intake:
    """The columns met so far. Reading gives a new `Intake` if they change, and changes nothing.

    A column's first value settles its type. Categories are numbered as they first appear, so the
    cuts between batches leave no trace.
    """

    def __init__(self, schema: Schema, observed: NDArray) -> None:
        self.schema, self.observed = schema, observed
        keys = schema.names or range(len(observed))
        self.places: dict[Any, int] = {key: j for j, key in enumerate(keys)}
        self._numbers = {
            key: j for key, j in self.places.items() if observed[j] and schema.categories[j] is None
        }

    def batch(self, table: Any, owner: str) -> "tuple[Intake, NDArray, NDArray | None]":
        """Read an array or a frame. Named columns may come in any order; others are ignored.

        A bounded cell is put at its limit, and then every cell's interval is given too.
        """
        schema, observed = self.schema, self.observed
        read = schema.read(table, owner) if len(observed) else Dataset.of(table)
        if not len(observed):
            schema, observed = (
                Schema.of(read.names, [None] * read.width),
                np.zeros(read.width, bool),
            )
        categories = list(schema.categories)
        for j, known in enumerate(categories if schema.categorical or not observed.all() else ()):
            if known is not None or (not observed[j] and _holds_categories(read.column(j))):
                met = dict.fromkeys([*(known or ()), *read.column(j).categorical().values])
                categories[j] = tuple(met)[: max(MOST_CATEGORIES, len(known or ()))]
        if tuple(categories) != schema.categories:
            schema = Schema.of(schema.names, categories)
        rows, limits = schema.check_finite(schema.rows(read)), None
        cells = as_table(schema, rows.at_limits())
        if rows.bounds is not None and rows.bounded().any():
            limits = no_bounds(cells.shape)
            limits[:, schema.numeric] = rows.bounds
        if schema is self.schema and observed.all():
            return self, cells, limits
        return Intake(schema, observed | (cells == cells).any(axis=0)), cells, limits

    def _limits(self, record: Mapping) -> NDArray | None:
        """The interval of each cell of a dict that has been read, if any is bounded."""
        limits = None
        for key, value in record.items():
            if isinstance(value, str) and key in self._numbers and _is_limit(value):
                limits = no_bounds((1, len(self.observed))) if limits is None else limits
                limits[0, self.places[key]] = ends_of(value)
        return limits

    def record(
        self, record: Mapping, learn: bool = True
    ) -> "tuple[Intake, list[float], NDArray | None]":
        """Read a dict. Without `learn`, new keys and categories are passed over.

        Bounded cells are given as by `batch`.
        """
        if type(record) is not dict and not isinstance(record, Mapping):
            raise InputError(f"A row must be a dict of cells, not {type(record).__name__}.")
        intake, numbers, row = self, self._numbers, [math.nan] * len(self.observed)
        worded = False
        for key, value in record.items():
            if type(value) is float and value - value == 0.0 and key in numbers:
                row[numbers[key]] = value
            elif value is not None or key not in numbers:
                intake = intake._cell(key, value, row, learn)
                worded = worded or isinstance(value, str)
        return intake, row, intake._limits(record) if worded else None

    def _cell(self, key: Any, value: Any, row: list[float], learn: bool) -> "Intake":
        if key not in self.places:
            if not learn:
                return self
            wider = self._with_column(key)
            row += [math.nan] * (len(wider.observed) - len(row))
            return wider._cell(key, value, row, learn)
        j, value = self.places[key], value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str | int | float | Real | Decimal):
            if np.ndim(value) == 0 and is_gap(value):
                return self
            raise InputError(f"Column {key!r} has {value!r}, which is no number or category.")
        if value != value:
            return self
        values = before = self.schema.categories[j]
        if not self.observed[j] and isinstance(value, str | bool) and not _is_limit(value):
            values = ()
        if values is None:
            if isinstance(value, str):
                if not (ends := ends_of(value)) or not ends[0] <= ends[1]:
                    raise no_number(self.schema.label(j), value)
                value = sum(ends) / 2 if math.isfinite(sum(ends)) else min(ends, key=abs)
            if abs(value) > 1.7e308:
                raise InputError(
                    f"Column {key!r} is infinite ({value}). "
                    "Replace it with a number, or with None for a gap."
                )
            row[j] = float(value)
        else:
            if learn and value not in values and len(values) < MOST_CATEGORIES:
                values = (*values, value)
            row[j] = float(values.index(value)) if value in values else math.nan
        if not learn or (self.observed[j] and values is before):
            return self
        categories, observed = list(self.schema.categories), self.observed.copy()
        categories[j], observed[j] = values, True
        return Intake(Schema.of(self.schema.names, categories), observed)

    def _with_column(self, key: Any) -> "Intake":
        names, width = self.schema.names, len(self.observed)
        if names == tuple(range(width)):  # As pandas numbers columns that have no names.
            names = None
        if isinstance(key, str) and (names or not width):
            names, more = (*(names or ()), key), 1
        elif isinstance(key, int | np.integer) and key >= 0 and not names:
            more = int(key) + 1 - width
        else:
            kind = "text" if names else "column numbers from 0" if width else "text or numbers"
            raise InputError(f"The key {key!r} does not fit: this stream's keys are {kind}.")
        if width + more > MOST_NEW_KEYS:
            raise InputError(
                f"The key {key!r} would take the stream past {MOST_NEW_KEYS} columns. "
                "Give a wider table as arrays or frames."
            )
        schema = Schema.of(names, self.schema.categories + (None,) * more)
        return Intake(schema, np.append(self.observed, np.zeros(more, bool)))
