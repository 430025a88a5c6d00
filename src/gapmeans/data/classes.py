"""The labels that supervise a fit, as classes and codes."""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_series
from numpy.typing import NDArray

from gapmeans.data.dataset import Column, in_order
from gapmeans.errors import InputError


def encode_classes(y: Any, n_rows: int) -> tuple[NDArray, NDArray]:
    """The classes in `y`, and each row's place among them; −1, None and NaN are unlabelled."""
    if isinstance(y, list | tuple):
        y = np.array(y, object)
    elif is_into_series(y):  # NumPy would turn whole numbers with gaps into floats.
        series = nw.from_native(y, series_only=True)
        if series.null_count() and not series.dtype.is_float():
            y = np.array(series.to_list(), object)
    cells = np.asarray(y)
    if cells.size != n_rows or len(cells) != n_rows:
        raise InputError(f"y has shape {cells.shape}, but X has {n_rows} rows.")
    cells = cells.ravel()
    if cells.dtype.kind in "fiu":
        known = (cells == cells) & (cells.astype(np.float64) != -1)
        classes = np.unique(cells[known])
        return classes, np.where(known, np.searchsorted(classes, cells), -1).astype(np.int32)
    column = Column.of_cells(cells, categorical=True)
    # In an array of text, NumPy has already turned −1 and NaN into text.
    blanks = ("-1", "nan") if cells.dtype.kind == "U" else (-1,)
    names = in_order(value for value in column.values if value not in blanks)
    kind = object if any(isinstance(name, str) for name in names) else None
    return np.array(names, kind), column.as_codes(names)
