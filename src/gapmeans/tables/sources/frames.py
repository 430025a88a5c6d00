"""Turn pandas, Arrow and Parquet columns into polars, and find those that are pandas' index."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from gapmeans.tables.text import column_names

EXACT_WHOLE = 2**53
"""A float holds every whole number up to this."""
_SCALARS = (np.number, np.bool, np.str_)
_UNNAMED = (None, "__null_dask_index__")

Indexed = tuple[pl.DataFrame, tuple[str, ...]]
"""Cells under distinct names, and the names of those that are an index."""


def from_pandas(frame: Any) -> Indexed:
    """Return a pandas frame, with its index in front."""
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    index = [(level.name, _from_pandas(level.to_series())) for level in levels]
    return _with_index([(name, _from_pandas(column)) for name, column in frame.items()], index)


def from_arrow(table: Any) -> Indexed:
    """Return an Arrow table. If it came from pandas, its index stays where it is."""
    names = column_names(table.column_names)
    stored = _index_fields((table.schema.metadata or {}).get(b"pandas"))
    own = zip(names, table.column_names, strict=True)
    index = tuple(name for name, field in own if field in stored)
    columns = zip(names, map(_from_arrow, table.columns), strict=True)
    return pl.DataFrame(dict(columns)), index


def from_polars(frame: pl.DataFrame) -> Indexed:
    return _with_index([(column.name, _plain(column)) for column in frame], [])


def from_parquet(
    frame: pl.DataFrame, metadata: Mapping[str, str], offset: int, n_rows: int
) -> Indexed:
    """Return rows from `offset` of a Parquet file that has `n_rows`, with any index in front."""
    columns = {column.name: _plain(column) for column in frame}
    fields = _index_fields(metadata.get("pandas"))
    for unnamed in ("__index_level_0__", "__null_dask_index__"):
        fields.setdefault(unnamed, None)  # A copy of a file may have lost its metadata.
    index = []
    for field, name in fields.items():
        if isinstance(field, range):
            # A part of a partitioned frame has the range of the whole, which names no row of it.
            if len(field) == n_rows:
                counted = field[offset : offset + frame.height]
                index.append((name, pl.Series(counted, dtype=pl.Int64)))
        elif field in columns:
            index.append((name, columns.pop(field)))
    return _with_index(list(columns.items()), index)


def ordered_in(metadata: Mapping[str, str]) -> list[str]:
    """Name the columns of a Parquet file that pandas wrote as ordered categoricals."""
    try:
        columns = json.loads(metadata.get("pandas", ""))["columns"]
        return [own["field_name"] for own in columns if (own["metadata"] or {}).get("ordered")]
    except (ValueError, KeyError, TypeError, AttributeError):
        return []


def _index_fields(metadata: str | bytes | None) -> dict[str | range, Any]:
    """Return the name of each level of the index, by its column or by the range that it counts."""
    try:
        said = json.loads(metadata or "")
        names = {column.get("field_name"): column["name"] for column in said["columns"]}
        return dict(
            (level, names.get(level))
            if isinstance(level, str)
            else (range(level["start"], level["stop"], level["step"]), level["name"])
            for level in said["index_columns"]
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}


def _with_index(
    columns: Sequence[tuple[Any, pl.Series]], index: Sequence[tuple[Any, pl.Series]]
) -> Indexed:
    """Name the columns. An index of unnamed whole numbers only counts rows, and is dropped."""
    if len(index) == 1 and index[0][0] in _UNNAMED and index[0][1].dtype.is_integer():
        index = []
    given = [name for name, _ in columns]
    given += ["index" if name in _UNNAMED else name for name, _ in index]
    names = column_names(given)
    named = [part.alias(name) for name, (_, part) in zip(names, [*columns, *index], strict=True)]
    width = len(columns)
    return pl.DataFrame(named[width:] + named[:width]), tuple(names[width:])


def _plain(column: pl.Series) -> pl.Series:
    """Return objects and extension types in one of polars' own types."""
    kind = column.dtype
    if kind == pl.Object:
        return from_objects(column.to_list())
    if not isinstance(kind, pl.BaseExtension):
        return column
    stored = column.ext.storage()
    if kind.ext_name() == "pandas.period":  # A count of months, say, which is no measurement.
        unit = json.loads(kind.ext_metadata() or "{}").get("freq")
        return stored.to_frame("ordinal").with_columns(freq=pl.lit(unit)).to_struct()
    return stored.cast(pl.Boolean) if kind.ext_name() == "arrow.bool8" else stored


def _from_arrow(column: Any) -> pl.Series:
    if hasattr(column.type, "index_type"):
        return _categories(categories_of(column)[1], pl.Series(column.combine_chunks().indices))
    if str(column.type).startswith("decimal256"):
        return from_objects(column.to_pylist())  # polars has no decimals so wide.
    return _plain(pl.Series(column))


def _from_pandas(column: Any) -> pl.Series:
    """Convert through NumPy or Python values, so that only an Arrow column needs pyarrow."""
    kind = column.dtype
    if hasattr(kind, "pyarrow_dtype"):
        return _from_arrow(column.array.__arrow_array__())
    if kind == "category":
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return _categories(categories_of(column)[1], codes)
    gaps = column.isna().to_numpy(bool)
    if kind.kind in "fiub":
        stored = np.dtype(getattr(kind, "numpy_dtype", getattr(kind, "subtype", kind)))
        numbers = column.to_numpy(stored, na_value=0) if gaps.any() else column.to_numpy(stored)
        return pl.Series(numbers).scatter(np.flatnonzero(gaps), None)
    if kind.kind in "mM":
        zone = getattr(kind, "tz", None)
        times = column.dt.tz_convert(None) if zone else column
        moments = pl.Series((times.dt.as_unit("ms") if times.dt.unit == "s" else times).to_numpy())
        if zone is None:
            return moments
        # polars takes a zone by its name. A fixed offset has none, and goes as the same instant.
        return moments.dt.convert_time_zone(getattr(zone, "key", getattr(zone, "zone", "UTC")))
    return from_objects([None if gap else cell for cell, gap in zip(column, gaps, strict=True)])


def _categories(categories: pl.Series, codes: pl.Series) -> pl.Series:
    """Return a categorical as text, with all of its categories in their order, used or not."""
    text = as_text(categories)
    return text.gather(codes).cast(pl.Enum(text.drop_nulls().unique(maintain_order=True)))


def categories_of(column: Any) -> tuple[list[Any], pl.Series]:
    """Return the categories of a pandas or Arrow categorical, as they are and as they are read."""
    if hasattr(getattr(column, "dtype", None), "categories"):
        return column.dtype.categories.tolist(), _from_pandas(column.dtype.categories.to_series())
    chunks = column.array.__arrow_array__() if hasattr(column, "array") else column
    categories = chunks.combine_chunks().dictionary
    return categories.to_pylist(), _from_arrow(categories)


def unordered(source: Any, cells: pl.DataFrame) -> list[str]:
    """Name the columns of a pandas or Arrow table that are not ordered categoricals."""
    types = source.schema.types if hasattr(source, "column_names") else list(source.dtypes)
    own = zip(cells.columns[cells.width - len(types) :], types, strict=True)
    return [n for n, t in own if not getattr(getattr(t, "pyarrow_dtype", t), "ordered", False)]


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        return _as_text(column.to_list()).alias(column.name)
    return column.cast(pl.String)


def from_objects(values: Sequence[Any]) -> pl.Series:
    """Keep values that are all of one type, and write a mixture as text."""
    values = [value.item() if isinstance(value, _SCALARS) else value for value in values]
    values = [None if isinstance(value, float) and value != value else value for value in values]
    types = {type(value) for value in values if value is not None}
    if types == {int, float} and all(abs(v) <= EXACT_WHOLE for v in values if type(v) is int):
        return pl.Series(values, dtype=pl.Float64)
    if len(types) <= 1:
        with suppress(
            TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError
        ):
            if (series := pl.Series(values)).dtype != pl.Object:
                return series
    return _as_text(values)


def _as_text(values: Sequence[Any]) -> pl.Series:
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
