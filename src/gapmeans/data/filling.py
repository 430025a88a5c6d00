"""Put values into a pandas, Arrow or polars column, which keeps its type and its other cells."""

from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_pandas_like_series, is_pyarrow_chunked_array
from numpy.typing import NDArray

_REFUSALS = (TypeError, ValueError, OverflowError, NotImplementedError)
"""How pandas and Arrow say that a type cannot hold a value."""


def with_values(column: Any, rows: NDArray, values: NDArray) -> Any:
    """A copy of a column with `values` in these rows: floats, or categories as objects.

    Numbers are rounded to what the column holds, and a category that it lacks is added. Its type
    changes only if it cannot hold the values at all, as Int8 cannot hold 300.
    """
    kind = column.type if is_pyarrow_chunked_array(column) else column.dtype
    scale, cells = getattr(getattr(kind, "pyarrow_dtype", kind), "scale", None), values.tolist()
    if values.dtype != object and nw.from_native(column, series_only=True).dtype.is_integer():
        cells = list(map(round, cells))
    elif values.dtype != object and scale is not None:
        cells = [Decimal(f"{cell:.{scale}f}") for cell in cells]
    if is_pandas_like_series(column):
        return _in_pandas(column, rows, cells)
    return (_in_arrow if is_pyarrow_chunked_array(column) else _in_polars)(column, rows, cells)


def _order(length: int, rows: NDArray) -> NDArray:
    """The places to take from a column that has the new values at its end."""
    order = np.arange(length)
    order[rows] = length + np.arange(len(rows))
    return order


def _merged(own: list, rows: NDArray, cells: list) -> list:
    both = own + cells
    return [both[i] for i in _order(len(own), rows)]


def _in_pandas(column: Any, rows: NDArray, cells: list) -> Any:
    library, kind = nw.get_native_namespace(column), column.dtype
    if isinstance(kind, library.ArrowDtype):
        filled = _in_arrow(column.array.__arrow_array__(), rows, cells)
        return library.Series(
            library.arrays.ArrowExtensionArray(filled), column.index, name=column.name
        )
    if isinstance(kind, library.CategoricalDtype):
        known = set(kind.categories)
        if lacking := [cell for cell in dict.fromkeys(cells) if cell not in known]:
            categories = kind.categories
            for cell in lacking:  # Unlike add_categories, this keeps the categories' own type.
                categories = categories.insert(len(categories), cell)
            column = column.cat.set_categories(categories)
    filled = column.copy()
    try:
        filled.iloc[rows] = library.array(cells, filled.dtype)
    except _REFUSALS:
        filled = column.astype(object)
        filled.iloc[rows] = cells
        return filled.infer_objects()
    return filled


def _in_arrow(column: Any, rows: NDArray, cells: list) -> Any:
    library, kind = get_pyarrow(), column.type
    try:
        if not library.types.is_string_view(kind):  # Arrow takes no rows from those.
            added = library.array(cells, getattr(kind, "value_type", kind))
            added = added.dictionary_encode() if library.types.is_dictionary(kind) else added
            longer = library.chunked_array([*column.chunks, added.cast(kind)])
            return longer.take(_order(len(column), rows))
    except _REFUSALS:
        kind = None
    merged = _merged(column.to_pylist(), rows, cells)
    return library.chunked_array([library.array(merged, kind, from_pandas=True)])


def _in_polars(column: Any, rows: NDArray, cells: list) -> Any:
    library, kind = nw.get_native_namespace(column), column.dtype
    if kind == library.Object:
        return library.Series(column.name, _merged(column.to_list(), rows, cells), kind)
    added = library.Series(column.name, cells, strict=False)
    if kind == library.Enum:
        kind = library.Enum(dict.fromkeys([*kind.categories, *added.cast(library.String)]).keys())
    if kind in (library.Enum, library.Categorical):
        added = added.cast(library.String)
    # Text is not forced into another type: 007 is not 7, and NA is no number.
    holds = kind != library.Null and (added.dtype == library.String) == (
        kind in (library.String, library.Enum, library.Categorical)
    )
    if holds and not (cast := added.cast(kind, strict=False)).has_nulls():
        column, added = column.cast(kind), cast
    longer = library.concat([column.to_frame(), added.to_frame()], how="vertical_relaxed")
    return longer.to_series().gather(_order(len(column), rows))


def filled_series(series: nw.Series, values: NDArray) -> nw.Series:
    """A column with its gaps filled."""
    name, series = series.name, series.alias("cells")  # polars takes "^a$" for a pattern.
    gaps = series.is_null()
    if values.dtype != object and any(type(cell) is str for cell in _words(series)):
        series, gaps = gaps.cast(nw.Float64), gaps | ~gaps  # Text such as "<0.5" becomes numbers.
    elif series.dtype.is_float():
        gaps = gaps | series.is_nan().fill_null(False)
    rows = np.flatnonzero(gaps.to_numpy().astype(bool) & np.not_equal(values, np.array(None)))
    if not len(rows):
        return series.alias(name)
    filled = with_values(series.to_native(), rows, values[rows])
    return nw.from_native(filled, series_only=True).alias(name)


def _words(series: nw.Series) -> list:
    return [] if series.dtype.is_numeric() else series.to_list()
