"""The columns of a fit, each with its spec, and tables encoded and completed by them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows, no_bounds, unlabelled
from gapmeans.data.bounded import unwrapped
from gapmeans.data.dataset import Dataset, Names, arranged, column_labels, is_gap
from gapmeans.data.filling import filled_series
from gapmeans.data.kinds import Categories, ColumnSpec, Kind
from gapmeans.data.records import columns_of, rows_of, shaped_like
from gapmeans.errors import InputError


@dataclass(frozen=True)
class Schema:
    """The columns that an estimator was fitted on."""

    columns: tuple[ColumnSpec, ...] = ()

    @classmethod
    def of(cls, names: Names | None, categories: Iterable[Categories | None]) -> "Schema":
        """Plain numbers, where there are no categories, and plain categories."""
        pairs = zip(names or repeat(None), categories, strict=False)
        return cls(tuple(ColumnSpec.plain(name, own) for name, own in pairs))

    @classmethod
    def learn(cls, table: Any) -> "tuple[Schema, Rows]":
        """Find the columns of a table, and encode it."""
        dataset = Dataset.of(table)
        schema = cls(dataset.specs())
        return schema, schema.rows(dataset)

    def with_kinds(self, kinds: Iterable[Kind]) -> "Schema":
        """The same columns, modelled in these ways."""
        pairs = zip(self.columns, kinds, strict=True)
        return Schema(tuple(replace(column, kind=kind) for column, kind in pairs))

    @cached_property
    def names(self) -> Names | None:
        """None if the columns have only their places."""
        return tuple(column.name for column in self.columns if column.name is not None) or None

    @cached_property
    def categories(self) -> tuple[Categories | None, ...]:
        """Those of each column."""
        return tuple(column.categories for column in self.columns)

    @cached_property
    def kinds(self) -> tuple[Kind, ...]:
        """That of each column."""
        return tuple(column.kind for column in self.columns)

    @cached_property
    def numeric(self) -> list[int]:
        """The places of the numeric columns."""
        return [j for j, values in enumerate(self.categories) if values is None]

    @cached_property
    def categorical(self) -> dict[int, tuple]:
        """The categories of the other columns, by place."""
        return {j: values for j, values in enumerate(self.categories) if values is not None}

    @cached_property
    def sizes(self) -> NDArray:
        """The number of categories in each category column."""
        return np.array([len(values) for values in self.categorical.values()], np.intp)

    def label(self, place: int) -> str:
        """A column as messages name it."""
        return repr(self.names[place]) if self.names else str(place)

    @property
    def feature_names(self) -> NDArray | None:
        """The names as scikit-learn wants them, which is only if all are text."""
        if self.names and all(isinstance(name, str) for name in self.names):
            return np.array(self.names, object)
        return None

    def places(self, names: Names | None) -> list[int] | None:
        """Where these columns are among others; None if they are to be taken in order.

        pandas numbers from 0 the columns that have no names. Those are not sought among text.
        """
        if not names or not self.names or names == self.names:
            return None
        found = {name: j for j, name in enumerate(names)}
        if not (absent := [name for name in self.names if name not in found]):
            return [found[name] for name in self.names]
        unnamed = any(own == tuple(range(len(own))) for own in (names, self.names))
        if unnamed and len(absent) == len(self.names):
            return None
        raise InputError(f"The fit had columns that these rows lack: {absent}.")

    def arrange(self, table: Any) -> Any:
        """A table with only these columns, in this order."""
        return arranged(table, self.places(column_labels(table)))

    def read(self, table: Any, owner: str) -> Dataset:
        """These columns of a later table. Named ones may come in any order."""
        rows, names = rows_of(table), self.names or ()
        if rows and any(name in row for row in rows for name in names):
            table = Dataset.of_columns(columns_of(rows, names))
        read = Dataset.of(table, self.places)
        if read.width != len(self.categories):
            raise InputError(
                f"X has {read.width} features, but {owner} is expecting {len(self.categories)} "
                "features as input."
            )
        return read

    def encode(self, table: Any, owner: str, start: int = 0) -> Rows:
        """Read and encode new rows, which errors number from `start`."""
        return self.rows(self.read(table, owner), start)

    def rows(self, read: Dataset, start: int = 0) -> Rows:
        """Numbers and codes. An unseen category is a gap."""
        if isinstance(read.cells, np.ndarray) and not self.categorical:
            return self._with_bounds(Rows.of(read.cells), read, start)
        numbers = [read.column(j).as_numbers() for j in self.numeric]
        codes = [read.column(j).as_codes(values) for j, values in self.categorical.items()]
        n = len((numbers or codes)[0])
        rows = Rows(
            np.array(numbers).T if numbers else np.empty((n, 0)),
            np.array(codes).T if codes else np.empty((n, 0), np.int32),
            unlabelled(n),
        )
        return self._with_bounds(rows, read, start)

    def _with_bounds(self, rows: Rows, read: Dataset, start: int) -> Rows:
        numeric = self.numeric if isinstance(read.cells, list) else []
        worded = {i: j for i, j in enumerate(numeric) if read.column(j).numbers is None}
        if read.limits is None and not worded:
            return rows
        bounds = no_bounds(rows.x.shape) if read.limits is None else read.limits[:, self.numeric]
        for i, j in worded.items():
            ends = read.column(j).as_intervals(self.label(j), self.columns[j].lowest, start)
            bounds[:, i] = np.where(ends == ends, ends, bounds[:, i])
        bounds[rows.x == rows.x] = -np.inf, np.inf
        for k, i in np.argwhere(bounds[..., 0] > bounds[..., 1])[:1]:
            raise InputError(
                f"Row {start + k}, column {self.label(self.numeric[i])} has a lower limit of "
                f"{bounds[k, i, 0]:g} above its upper limit of {bounds[k, i, 1]:g}. Correct one."
            )
        point = bounds[..., 0] == bounds[..., 1]
        x = np.where(point, bounds[..., 0], rows.x).astype(rows.x.dtype)
        bounds[point] = -np.inf, np.inf
        return rows._replace(x=x, bounds=bounds)

    def check_finite(self, rows: Rows) -> Rows:
        """Refuse an infinite cell by row and column."""
        if (infinite := np.isinf(rows.x)).any():
            k, j = np.argwhere(infinite)[0]
            raise InputError(
                f"Row {rows.start + k}, column {self.label(self.numeric[j])} is infinite "
                f"({rows.x[k, j]}). Replace it with a number, or with NaN for a gap."
            )
        return rows

    def matrix(self, x: NDArray, codes: NDArray) -> NDArray:
        """Numbers and category codes together, in the columns' own order."""
        if not self.categorical:
            return x
        joined = np.empty((len(x), len(self.categories)), x.dtype)
        joined[:, self.numeric], joined[:, list(self.categorical)] = x, codes
        return joined

    def complete(self, table: Any, x: NDArray, codes: NDArray) -> Any:
        """A copy of `table`, of the same kind, whose gaps hold the values in `x` and `codes`.

        A `Dataset` is no user's table, and gives them back as rows.
        """
        if isinstance(table := unwrapped(table), Dataset):
            return Rows(x, codes, unlabelled(len(x)))
        rows = rows_of(table)
        if not (self.categorical or rows or is_into_dataframe(table)):
            return x
        fills: dict[int, NDArray] = dict(zip(self.numeric, x.T, strict=True))
        for (j, values), column in zip(self.categorical.items(), codes.T, strict=True):
            fills[j] = np.array([*values, None], object)[column]
        if rows:
            own = columns_of(rows, self.names)
            cells = self._filled(np.array([*own.values()], object).T, fills)
            pairs = zip(rows, cells.tolist(), strict=True)
            filled = [{**row, **dict(zip(own, new, strict=True))} for row, new in pairs]
            return shaped_like(table, filled)
        if not is_into_dataframe(table):
            return self._filled(np.array(table, object), fills)
        frame = nw.from_native(table, eager_only=True)
        columns, places = list(frame.iter_columns()), self.places(column_labels(table))
        for j, column in fills.items():
            place = places[j] if places else j
            columns[place] = filled_series(columns[place], column)
        if not frame.implementation.is_pandas_like():
            return frame.select(*columns).to_native()
        # Side by side, since setting thousands of columns one at a time is slow.
        joined = nw.get_native_namespace(frame).concat(
            [series.to_native() for series in columns], axis=1
        )
        return joined.set_axis(table.columns, axis=1)

    def _filled(self, cells: NDArray, fills: dict[int, NDArray]) -> NDArray:
        """An array of objects, filled in place."""
        for j, column in fills.items():
            numeric = self.categories[j] is None
            gaps = [is_gap(cell) or (numeric and type(cell) is str) for cell in cells[:, j]]
            cells[:, j] = np.where(gaps, column, cells[:, j])
        return cells
