"""The one form in which estimators take a table, and arrays and frames read into it."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, time, timedelta
from functools import cached_property
from itertools import repeat
from typing import Any
from uuid import UUID

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_like_dataframe
from numpy.typing import NDArray

from gapmeans.blocks.rows import by_column, no_bounds
from gapmeans.data.bounded import Bounded, unwrapped
from gapmeans.data.kinds import ColumnSpec
from gapmeans.data.limit_text import are_measurements, ends_of
from gapmeans.data.records import columns_of, rows_of
from gapmeans.errors import InputError

Names = tuple[str | int | float, ...]
_UNUSABLE = (
    date,
    time,
    timedelta,
    np.datetime64,
    np.timedelta64,
    complex,
    bytes,
    list,
    tuple,
    np.ndarray,
    UUID,
)


def is_gap(cell: Any) -> bool:
    """None, NaN, and the missing values of pandas."""
    return cell is None or type(cell).__name__ in ("NAType", "NaTType") or bool(cell != cell)


def _plain(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.generic) else cell


def _unusable(what: str) -> InputError:
    return InputError(
        f"{what}, which are neither numbers nor categories. "
        "Drop it, or use gapmeans.cluster, which leaves such columns out."
    )


def no_number(name: str, value: Any) -> InputError:
    """The error for text in a column of numbers."""
    return InputError(f"Column {name} held numbers before, but now has {value!r}.")


def in_order(values: Any) -> tuple:
    """Sort values that may mix numbers and text."""
    return tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))


def _levels(series: nw.Series) -> list:
    """The categories of an ordered categorical, and none of any other."""
    own = series.to_native()
    if hasattr(own, "iloc"):
        return list(own.dtype.categories) if getattr(own.dtype, "ordered", False) else []
    if isinstance(series.dtype, nw.Enum):
        return list(series.dtype.categories)
    return series.cat.get_categories().to_list() if nw.is_ordered_categorical(series) else []


class Column:
    """One column as floats or, if it holds categories, as its values as they first come, and
    their index."""

    def __init__(self, numbers: NDArray | None, values: list | None = None, index: Any = None):
        self.numbers, self.values, self.index = numbers, values or [], index
        self.order: tuple = ()
        """The categories of an ordered categorical."""
        self.declared = False
        """Whether its type or its reader says that it holds categories, whatever they look like."""

    @classmethod
    def of_cells(cls, cells: Any, categorical: bool = False, name: str = "y") -> "Column":
        for kind in () if categorical else set(map(type, cells)):
            if issubclass(kind, _UNUSABLE) and kind.__name__ != "NaTType":
                raise _unusable(f"{name} holds values of type {kind.__name__}")
        cells = [None if is_gap(cell) else _plain(cell) for cell in cells]
        if not categorical and not any(isinstance(cell, str | bool) for cell in cells):
            return cls(np.array([np.nan if cell is None else float(cell) for cell in cells]))
        values = list(dict.fromkeys(cell for cell in cells if cell is not None))
        places = {value: i for i, value in enumerate(values)}
        return cls(None, values, np.array([places.get(cell, -1) for cell in cells], np.int32))

    @classmethod
    def of_series(cls, series: nw.Series) -> "Column":
        kind, name = series.dtype, f"Column {series.name!r}"
        series = series.alias("cells")  # polars takes "^a$" for a pattern.
        if kind.is_numeric():
            if kind == nw.Float32 or kind == nw.Float64:
                return cls(series.to_numpy())
            return cls(series.cast(nw.Float64).to_numpy())
        if kind.is_temporal() or kind.is_nested() or kind == nw.Binary:
            raise _unusable(f"{name} holds values of type {kind}")
        typed = kind == nw.String and not series.implementation.is_pandas_like()
        if series.implementation.is_polars() and kind == nw.Categorical:
            column = cls.of_series(series.cast(nw.String))
            column.declared = True
            return column
        if typed and series.implementation.is_polars() and series.count():
            values = series.drop_nulls().unique(maintain_order=True).to_list()
            index = series.replace_strict(values, range(len(values)), return_dtype=nw.Int32)
            return cls(None, values, index.fill_null(-1).to_numpy())
        own = series.to_native()
        stored = str(getattr(own, "dtype", None) or own.type).lower()
        if stored.startswith(("period", "interval", "extension")):
            raise _unusable(f"{name} holds values of type {stored}")
        categorical = kind in (nw.Categorical, nw.Enum) or typed
        column = cls.of_cells(series.to_list(), categorical, name)
        if kind in (nw.Categorical, nw.Enum):
            column.order, column.declared = tuple(map(_plain, _levels(series))), True
        return column

    def categories(self) -> tuple | None:
        """What a schema holds of it."""
        if self.numbers is not None or (not self.declared and are_measurements(self.values)):
            return None
        return self.order or in_order(self.values)

    def spec(self, name: str | int | float | None) -> ColumnSpec:
        """As plain numbers or categories."""
        categories = self.categories()
        lowest = None if categories else self.lowest()
        return ColumnSpec.plain(name, categories, lowest, bool(self.order))

    @cached_property
    def ends(self) -> NDArray:
        """The two ends of each value, and then of a gap. Both are NaN if it cannot be read."""
        unknown = np.nan, np.nan
        return np.array([*(ends_of(value) or unknown for value in self.values), unknown])

    def lowest(self) -> float | None:
        """The lowest number or upper limit, if there is any."""
        tops = self.ends[:, 1] if self.numbers is None else self.numbers
        return least if np.isfinite(least := float(np.fmin.reduce(tops, initial=np.inf))) else None

    def as_intervals(self, name: str, lowest: float | None, start: int) -> NDArray:
        """Each cell's two ends. "ND" lies below `lowest`. The rows are numbered from `start`."""
        ends = self.ends.copy()
        if lowest is not None:
            ends[np.isinf(ends[:, 0]) & np.isnan(ends[:, 1]), 1] = lowest
        for k in np.flatnonzero(np.isnan(ends[self.index, 1]) & (self.index >= 0))[:1]:
            raise InputError(
                f"Row {start + k}, column {name} has {self.values[self.index[k]]!r} among numbers. "
                "Write a number, a limit such as '<0.5', or None for a gap. If the column holds "
                "categories, give it a categorical type at the fit."
            )
        return ends[self.index]

    def as_numbers(self) -> NDArray:
        """Its exact numbers."""
        if self.numbers is not None:
            return self.numbers
        low, high = self.ends[self.index].T
        return np.where(low == high, low, np.nan)

    def categorical(self) -> "Column":
        return self if self.numbers is None else Column.of_cells(self.numbers, categorical=True)

    def as_codes(self, categories: tuple) -> NDArray:
        column, places = self.categorical(), {value: i for i, value in enumerate(categories)}
        return np.array([*(places.get(v, -1) for v in column.values), -1], np.int32)[column.index]


def _read(table: Any) -> NDArray | list[Column]:
    """A matrix if the table is nothing but plain numbers, which needs no copy; else its columns."""
    if type(table) is np.ndarray and table.dtype == np.float64 and table.ndim == 2 and table.size:
        return table  # A stream's small batches would feel the general checks.
    if is_into_dataframe(table):
        plain = is_pandas_like_dataframe(table) and all(
            isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in table.dtypes
        )
        frame = nw.from_native(table, eager_only=True) if not plain else None
        if (
            frame is not None
            and min(frame.shape) > 0
            and set(frame.schema.values()) != {nw.Float64()}
        ):
            return [Column.of_series(series) for series in frame.iter_columns()]
        # Polars would lock the frame itself, and deadlock with a thread that is pickling it.
        table = (table if frame is None else frame.clone()).to_numpy()
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(np.float64), np.nan)
    elif isinstance(table, list | tuple) and np.asarray(table).dtype.kind == "U":
        table = np.array(table, object)  # Else NumPy would turn the numbers into text too.
    from sklearn.utils import check_array  # Slow to import, and a file's reader has no need of it.

    array = check_array(table, dtype=None, ensure_all_finite=False)
    if array.dtype.kind in "mMSV":
        raise _unusable(f"Every column holds values of type {array.dtype}")
    if array.dtype.kind in "OUT":
        return [Column.of_cells(cells, name=f"Column {j}") for j, cells in enumerate(array.T)]
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Columns of numbers or of categories, with the limits of any censored cells."""

    names: Names | None
    cells: NDArray | list[Column]
    """A matrix if all are plain numbers."""
    limits: NDArray | None = None
    """Rows × columns × 2."""

    @classmethod
    def of(
        cls, table: Any, places: Callable[[Names | None], list[int] | None] = lambda names: None
    ) -> "Dataset":
        """Read a table. `places` may pick from its columns, given their names."""
        if rows := rows_of(table):
            table = cls.of_columns(columns_of(rows))
        if isinstance(table, Dataset):
            order = places(table.names)
            return table if order is None else table._select(order)
        limits, table = limits_of(table), unwrapped(table)
        if (order := places(column_labels(table))) is not None:
            table, limits = arranged(table, order), None if limits is None else limits[:, order]
        return cls(column_labels(table), _read(table), limits)

    @classmethod
    def of_columns(cls, columns: dict[Any, list]) -> "Dataset":
        """From a list of cells under each name."""
        if not columns:
            raise InputError("The rows have no keys. Give each column's name, and its cell.")
        read = [Column.of_cells(cells, name=f"Column {name!r}") for name, cells in columns.items()]
        return cls(tuple(columns), read)

    def _select(self, order: list[int]) -> "Dataset":
        names = self.names and tuple(self.names[j] for j in order)
        limits = None if self.limits is None else self.limits[:, order]
        return Dataset(names, [self.column(j) for j in order], limits)

    def __len__(self) -> int:
        first = self.column(0)
        return len(first.index if first.numbers is None else first.numbers)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.cells) if isinstance(self.cells, list) else self.cells.shape[1]

    def column(self, place: int) -> Column:
        """One of its columns."""
        return self.cells[place] if isinstance(self.cells, list) else Column(self.cells[:, place])

    def specs(self) -> tuple[ColumnSpec, ...]:
        """Its columns, as plain numbers and categories."""
        names = self.names or (None,) * self.width
        if isinstance(self.cells, list):
            return tuple(map(Column.spec, self.cells, names))
        least = by_column(np.fmin, self.cells, np.inf).tolist()
        lowest = (value if math.isfinite(value) else None for value in least)
        return tuple(map(ColumnSpec.plain, names, repeat(None), lowest))


def arranged(table: Any, order: list[int] | None) -> Any:
    """Some of a frame's columns, by their places; all if there is no order."""
    if order is None:
        return table
    if hasattr(table, "iloc"):
        return table.iloc[:, order]
    return nw.from_native(table, eager_only=True)[:, order].to_native()


def column_labels(table: Any) -> Names | None:
    """The names of a data frame's columns. One that is neither text nor a number goes as text."""
    if hasattr(table, "iloc"):  # pandas and Dask
        given = getattr(table, "columns", ())
    elif is_into_dataframe(table):
        given = nw.from_native(table).columns
    else:
        return None
    names = tuple(n if isinstance(n, str | int | float) else str(n) for n in map(_plain, given))
    if len(set(names)) < len(names):
        twice = next(name for name, count in Counter(names).items() if count > 1)
        raise InputError(f"More than one column is called {twice!r}. Rename one of them.")
    return names


def limits_of(table: Any) -> NDArray | None:
    """Rows × columns × 2: the limits that came with a table."""
    if not isinstance(table, Bounded):
        return None
    shape, names = np.shape(table.X), column_labels(table.X)
    bounds = no_bounds(shape)
    for end, (side, given) in enumerate((("low", table.low), ("high", table.high))):
        own = column_labels(given) if names else None
        if given is None or own == ():
            continue
        if absent := set(own or ()) - set(names or ()):
            raise InputError(f"`{side}` has columns that X lacks: {sorted(map(str, absent))}.")
        places = [(names or ()).index(name) for name in own] if own else slice(None)
        try:
            if is_into_dataframe(given):
                given = nw.from_native(given).select(nw.all().cast(nw.Float64)).to_numpy()
            limits = np.asarray(given, np.float64)
            bounds[:, places, end] = np.where(limits == limits, limits, (2 * end - 1) * np.inf)
        except ValueError as error:
            raise InputError(f"`{side}` must hold numbers, in the shape of X: {error}.") from None
    return bounds
