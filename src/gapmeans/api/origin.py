"""Where a table came from, and how to hand results back in the same kind of frame."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_into_dataframe, is_pandas_like_dataframe, is_pyarrow_table

from gapmeans.errors import InputError
from gapmeans.estimators.sources import require_dask
from gapmeans.tables import Table, fill_cells, numeric_cells


def path_of(source: Any) -> Path | None:
    """The file behind a source, as a path that outlasts a change of working folder."""
    return Path(source).expanduser().absolute() if isinstance(source, str | os.PathLike) else None


def takes_dask(source: Any, scheduler: str | None) -> bool:
    """Whether the source is a folder, which only Dask works through."""
    if (path := path_of(source)) and source != "" and path.is_dir():
        require_dask("A folder of Parquet files")
        return True
    if scheduler is not None:
        raise InputError(
            "--scheduler is for a folder of Parquet files, and the input is not a folder. "
            "Give a folder, or leave it out."
        )
    return False


class Origin:
    """A table's source. Results are polars frames, unless it was a pandas or an Arrow table."""

    def __init__(self, source: Any, table: Table) -> None:
        self.table, self.path = table, path_of(source)
        self.is_array = self.path is None and not is_into_dataframe(source)
        self.name = self.path.name if self.path else "an array" if self.is_array else "a data frame"
        self._arrow = is_pyarrow_table(source)
        pandas = is_pandas_like_dataframe(source)
        self._pandas: Any = source.iloc[table.row_numbers - 1] if pandas else None

    def cells(self, fills: pl.DataFrame | None = None) -> pl.DataFrame:
        """The table for use in Python, where a file's numbers are wanted as numbers."""
        if self.path:
            return numeric_cells(self.table, fills)
        return self.table.cells if fills is None else fill_cells(self.table, fills)

    def frame(self, frame: pl.DataFrame) -> Any:
        """A table of results in the source's kind."""
        if self._pandas is None:
            return frame.to_arrow() if self._arrow else frame
        return self._library().DataFrame({column.name: self._values(column) for column in frame})

    def frame_by_row(self, frame: pl.DataFrame, changed: Collection[str] = ()) -> Any:
        """The same for a table that starts with the source's columns.

        With pandas they keep their index and labels and, unless `changed`, their very values.
        """
        if (source := self._pandas) is None:
            return self.frame(frame)
        library, parts, own = self._library(), [], self.table.cells.columns
        for j, column in enumerate(frame):
            if j >= len(own):
                parts.append(library.Series(self._values(column), name=column.name))
                continue
            part = source.iloc[:, j].reset_index(drop=True)
            if column.name in changed:
                part = library.Series(self._values(column, part.dtype), name=part.name)
            parts.append(part if column.name == own[j] else part.rename(column.name))
        return library.concat(parts, axis=1).set_axis(source.index)

    def _library(self) -> Any:
        return nw.get_native_namespace(self._pandas)

    def _values(self, column: pl.Series, before: Any = None) -> Any:
        """A column for pandas, without going through Arrow."""
        library = self._library()
        if isinstance(before, library.CategoricalDtype):
            known = {str(category): category for category in before.categories}
            cells = [known.get(cell, cell) for cell in column]
            categories = dict.fromkeys(c for c in (*before.categories, *cells) if c is not None)
            return library.Categorical(cells, list(categories), before.ordered)
        if column.dtype.is_integer() and column.has_nulls():
            return library.array(column.to_list(), dtype="Int64")
        return np.array(column.to_numpy())
