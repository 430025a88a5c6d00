"""The columns of a fit: later tables as its numbers and codes, and back with their gaps filled."""

from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray

from gapmeans.engine.blocks.rows import Rows, by_column, no_bounds, unlabelled
from gapmeans.engine.columns.bounded import unwrapped
from gapmeans.engine.columns.cells import Cells, Names, column_labels, is_gap, limits_of
from gapmeans.engine.columns.filling import filled_series
from gapmeans.errors import InputError


@dataclass(frozen=True)
class Schema:
    """The columns that an estimator was fitted on."""

    names: Names | None
    categories: tuple[tuple[str | bool | int | float, ...] | None, ...]
    """For each column its categories in order, or None if it holds numbers."""
    ordered: tuple[int, ...] = ()
    """The places of the categories whose order means something."""
    lowest: tuple[float | None, ...] = field(default=(), compare=False)
    """Each numeric column's lowest value or upper limit, below which a cell such as "ND" lies.
    None for the other columns; empty if it is not known."""

    @classmethod
    def learn(cls, table: Any) -> "tuple[Schema, Rows]":
        """Find the columns of a table, and encode it."""
        read = Cells(unwrapped(table), limits_of(table))
        found = tuple(column.categories() for column in read.columns) or (None,) * read.width
        ordered = tuple(j for j, column in enumerate(read.columns) if column.order)
        if read.matrix is None:
            pairs = zip(read.columns, found, strict=True)
            lowest = tuple(None if values else column.lowest() for column, values in pairs)
        else:
            least = by_column(np.fmin, read.matrix, np.inf).tolist()
            lowest = tuple(value if np.isfinite(value) else None for value in least)
        schema = cls(column_labels(unwrapped(table)), found, ordered, lowest)
        return schema, schema.rows(read)

    @property
    def numeric(self) -> list[int]:
        """The places of the numeric columns."""
        return [j for j, values in enumerate(self.categories) if values is None]

    @property
    def categorical(self) -> dict[int, tuple]:
        """The categories of the other columns, by place."""
        return {j: values for j, values in enumerate(self.categories) if values is not None}

    @property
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
        if (order := self.places(column_labels(table))) is None:
            return table
        if hasattr(table, "iloc"):
            return table.iloc[:, order]
        return nw.from_native(table, eager_only=True)[:, order].to_native()

    def read(self, table: Any, owner: str) -> Cells:
        """These columns of a later table. Named ones may come in any order."""
        limits, table = limits_of(table), unwrapped(table)
        if limits is not None and (order := self.places(column_labels(table))):
            limits = limits[:, order]
        read = Cells(self.arrange(table), limits)
        if read.width != len(self.categories):
            raise InputError(
                f"X has {read.width} features, but {owner} is expecting {len(self.categories)} "
                "features as input."
            )
        return read

    def encode(self, table: Any, owner: str, start: int = 0) -> Rows:
        """Read and encode new rows, which errors number from `start`."""
        return self.rows(self.read(table, owner), start)

    def rows(self, read: Cells, start: int = 0) -> Rows:
        """Numbers and codes. An unseen category is a gap."""
        if read.matrix is not None and not self.categorical:
            return self._with_bounds(Rows.of(read.matrix), read, start)
        numbers = [read.column(j).as_numbers() for j in self.numeric]
        codes = [read.column(j).as_codes(values) for j, values in self.categorical.items()]
        n = len((numbers or codes)[0])
        rows = Rows(
            np.array(numbers).T if numbers else np.empty((n, 0)),
            np.array(codes).T if codes else np.empty((n, 0), np.int32),
            unlabelled(n),
        )
        return self._with_bounds(rows, read, start)

    def _with_bounds(self, rows: Rows, read: Cells, start: int) -> Rows:
        numeric = self.numeric if read.columns else []
        worded = {i: j for i, j in enumerate(numeric) if read.columns[j].numbers is None}
        if read.limits is None and not worded:
            return rows
        bounds = no_bounds(rows.x.shape) if read.limits is None else read.limits[:, self.numeric]
        for i, j in worded.items():
            ends = read.columns[j].as_intervals(
                self.label(j), self.lowest[j] if self.lowest else None, start
            )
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
        """A copy of `table`, of the same kind, whose gaps hold the values in `x` and `codes`."""
        table = unwrapped(table)
        if not self.categorical and not is_into_dataframe(table):
            return x
        fills: dict[int, NDArray] = dict(zip(self.numeric, x.T, strict=True))
        for (j, values), column in zip(self.categorical.items(), codes.T, strict=True):
            fills[j] = np.array([*values, None], object)[column]
        if not is_into_dataframe(table):
            cells = np.array(table, object)
            for j, column in fills.items():
                numeric = self.categories[j] is None
                gaps = [is_gap(cell) or (numeric and type(cell) is str) for cell in cells[:, j]]
                cells[:, j] = np.where(gaps, column, cells[:, j])
            return cells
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
