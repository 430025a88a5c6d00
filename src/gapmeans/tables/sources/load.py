"""Load the cells of a file, a data frame or an array."""

import os
from dataclasses import replace
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gapmeans.errors import InputError, nearest
from gapmeans.tables import limits
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.remarks import advice
from gapmeans.tables.sources import frames, statistical
from gapmeans.tables.sources.delimited import read_delimited
from gapmeans.tables.sources.excel import read_workbook
from gapmeans.tables.sources.formats import COMPRESSED, find_format, unpack
from gapmeans.tables.sources.layout import frame_grid
from gapmeans.tables.sources.transpose import transposed
from gapmeans.tables.text import column_names, listing


def load_grid(source: Any, options: ReadOptions) -> Grid:
    """Return the cells of any source. A file's format is told from its content."""
    if isinstance(source, Grid):
        return source
    grid = _load(source, options)
    return transposed(grid, options) if options.transpose else grid


def _load(source: Any, options: ReadOptions) -> Grid:
    if isinstance(source, str | os.PathLike):
        return _load_file(Path(source).expanduser(), options)
    import narwhals as nw

    for holds, convert in (
        (nw.dependencies.is_polars_dataframe, frames.from_polars),
        (nw.dependencies.is_pandas_like_dataframe, frames.from_pandas),
        (nw.dependencies.is_pyarrow_table, frames.from_arrow),
    ):
        if holds(source):
            limits.check_shape(*source.shape)
            grid = frame_grid(*convert(source), options)
            if convert is not frames.from_polars:  # All their categoricals arrive as Enums.
                for name in frames.unordered(source, grid.cells):
                    grid.kinds.pop(name, None)
            return grid
    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return _load(frame.collect().to_native(), options)
    if isinstance(frame, nw.DataFrame):
        return _load(frame.to_polars(), options)
    return replace(frame_grid(_from_array(source), (), options), from_array=True)


def _load_file(path: Path, options: ReadOptions) -> Grid:
    try:
        # Text is held as bytes and again as cells, and the other formats only grow when unpacked.
        limits.check_memory(2 * path.stat().st_size)
        data = path.read_bytes()
    except FileNotFoundError:
        hint = nearest(path.name, (other.name for other in path.parent.glob("*")))
        raise InputError(f"There is no file {str(path)!r}.{hint}") from None
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    if (kind := find_format(data, bool(options.encoding))) in COMPRESSED:
        data = unpack(data, kind)
        kind = find_format(data, bool(options.encoding))
    if kind in COMPRESSED:
        raise InputError("The file is compressed twice. Unpack it first.")
    if kind == "Parquet":
        return _read_parquet(data, options)
    if kind in statistical.READERS:
        return statistical.read_statistical(data, kind, path, options)
    return (read_workbook if kind == "workbook" else read_delimited)(data, options)


def _read_parquet(data: bytes, options: ReadOptions) -> Grid:
    try:
        scan = pl.scan_parquet(data)
        limits.check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame, metadata = scan.collect(), pl.read_parquet_metadata(BytesIO(data))
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"The Parquet file is damaged ({error}). Export it again.") from None
    ordered = [
        name for name in frames.ordered_in(metadata) if frame.schema.get(name) == pl.Categorical
    ]
    if ordered and find_spec("pyarrow"):
        import pyarrow.parquet

        # polars drops the order of a file's dictionary.
        levels = pyarrow.parquet.read_table(BytesIO(data), columns=ordered)
        frame = frame.with_columns(frames.from_arrow(levels)[0].get_columns())
    grid = frame_grid(*frames.from_parquet(frame, metadata, 0, frame.height), options)
    if lost := [name for name in ordered if frame.schema[name] != pl.Enum]:
        grid.hint(
            f"The order of the categories in {listing(lost)} can be read only with pyarrow.",
            advice("Install it, or give", "order"),
        )
    return grid


def _from_array(source: Any) -> pl.DataFrame:
    array = np.array(source, dtype=object) if isinstance(source, list) else np.asarray(source)
    if array.ndim != 2 or array.dtype.kind not in "biufUO":
        raise InputError(
            "Give a file's path, a data frame, or a 2-D array of real numbers or text. "
            f"This {type(source).__name__} has shape {array.shape} and type {array.dtype}."
        )
    limits.check_shape(*array.shape)
    if np.ma.is_masked(source):
        array = np.where(np.ma.getmaskarray(source), np.array(None), array)
    columns = [
        frames.from_objects(column.tolist())
        if array.dtype == object
        else pl.Series(column.copy(), nan_to_null=True)
        for column in array.T
    ]
    return pl.DataFrame(dict(zip(column_names([""] * len(columns)), columns, strict=True)))
