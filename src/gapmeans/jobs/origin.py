"""Where a table came from, and how to hand results back in the same kind of frame."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_into_dataframe, is_pandas_like_dataframe, is_pyarrow_table
from numpy.typing import NDArray

from gapmeans.data.filling import with_values
from gapmeans.tables import Table
from gapmeans.tables.sources.frames import as_text, categories_of
from gapmeans.tables.writing.cells import as_native


class _Pandas(Protocol):
    @property
    def iloc(self) -> Any: ...


class _Arrow(Protocol):
    @property
    def num_rows(self) -> int: ...


Frame = TypeVar("Frame")
OwnFrame = TypeVar("OwnFrame", bound=_Pandas | _Arrow)
"""An input whose results are frames of its own kind."""
GivesPolars = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | np.ndarray | list[Any] | dict
"""Any other."""


def path_of(source: Any) -> Path | None:
    """The file behind a source, as a path that outlasts a change of working folder."""
    return Path(source).expanduser().absolute() if isinstance(source, str | os.PathLike) else None


def is_array(source: Any) -> bool:
    """Whether a source is neither a path nor a data frame."""
    return path_of(source) is None and not is_into_dataframe(source)


class Origin:
    """A table's source. Results are polars frames, unless it was a pandas or an Arrow table."""

    def __init__(self, source: Any, table: Table) -> None:
        is_reshaped = table.transposed or table.pivot is not None
        self.table, rows = table, [] if is_reshaped else table.row_numbers - 1
        self.is_text = path_of(source) is not None and set(table.cells.dtypes) == {pl.String}
        self._pandas: Any = source.iloc[rows] if is_pandas_like_dataframe(source) else None
        self._arrow: Any = source if is_pyarrow_table(source) else None
        if is_reshaped:  # The source's rows and columns are not the table's.
            self._arrow = None if self._arrow is None else table.cells.to_arrow()
            if self._pandas is not None:
                cells = self.frame(table.cells)
                self._pandas = cells if table.pivot else cells.set_index(list(table.index))
        elif self._arrow is not None and len(rows) < len(source):
            self._arrow = source.take(rows)

    @property
    def is_foreign(self) -> bool:
        """Whether results are other than polars frames."""
        return self._pandas is not None or self._arrow is not None

    def stacked(self, frames: Iterable[Any]) -> Any:
        """Foreign frames of the same columns, one below the other."""
        if self._pandas is not None:
            return self._library().concat(frames)
        library = nw.get_native_namespace(self._arrow)
        return library.concat_tables(list(frames), promote_options="permissive")

    def frame(self, frame: pl.DataFrame) -> Any:
        """A table of results in the source's kind."""
        if self._pandas is None:
            return frame if self._arrow is None else frame.to_arrow()
        return self._library().DataFrame({column.name: self._values(column) for column in frame})

    def frame_by_row(
        self, frame: pl.DataFrame, changed: Mapping[str, pl.Series] | None = None
    ) -> Any:
        """The same for a table that starts with the source's columns.

        Those are the source's very own, but for the cells that `changed` marks in any of them.
        """
        if not self.is_foreign:
            return frame
        names, columns = self.table.cells.columns, frame.get_columns()
        if self._pandas is not None:
            own = [column.reset_index(drop=True) for _, column in self._pandas.items()]
            names, columns = names[-len(own) :], columns[len(names) - len(own) :]  # No index.
        else:
            own = self._arrow.columns
        for j, name in enumerate(names):
            if changed and name in changed and len(rows := changed[name].arg_true().to_numpy()):
                own[j] = with_values(own[j], rows, _as_own(columns[j].gather(rows), own[j]))
        added = columns[len(own) :]
        if self._pandas is None:
            return self._as_arrow(own, names, columns, added)
        library = self._library()
        parts = [
            part if column.name == name else part.rename(column.name)
            for part, name, column in zip(own, names, columns, strict=False)
        ]
        parts += [library.Series(self._values(column), name=column.name) for column in added]
        joined = library.concat(parts, axis=1).set_axis(self._pandas.index)
        return joined if added else joined.set_axis(self._pandas.columns, axis=1)

    def _as_arrow(
        self, own: list, names: list[str], columns: list[pl.Series], added: list[pl.Series]
    ) -> Any:
        given = zip(self._arrow.column_names, names, columns, strict=False)
        labels = [label if column.name == name else column.name for label, name, column in given]
        return type(self._arrow).from_arrays(
            [*own, *(column.to_arrow() for column in added)],
            [*labels, *(column.name for column in added)],
            metadata=self._arrow.schema.metadata,
        )

    def _library(self) -> Any:
        return nw.get_native_namespace(self._pandas)

    def _values(self, column: pl.Series) -> Any:
        """A column for pandas, without going through Arrow."""
        if column.dtype.is_integer() and column.has_nulls():
            return self._library().array(column.to_list(), dtype="Int64")
        return np.array(column.to_numpy())


def _as_own(fills: pl.Series, column: Any) -> NDArray:
    """Fills as a pandas or Arrow column holds them. Its categories were read as text."""
    if fills.dtype != pl.Enum:
        return fills.to_numpy() if fills.dtype.is_float() else np.array(fills.to_list(), object)
    cells, categories = categories_of(column)
    known = dict(zip(as_text(categories), cells, strict=True))
    text = fills.cast(pl.String)
    others = as_native(text, categories.dtype)
    return np.array([known.get(*pair) for pair in zip(text, others, strict=True)], object)
