"""A table's number columns as an array."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.transforms import fences

_MOST_ROWS, _MOST_CELLS = 10_000, 400_000


def as_numbers(frame: pl.DataFrame) -> NDArray:
    """The frame as an array, with NaN for gaps and for whole category columns."""
    out = np.full(frame.shape, np.nan, order="F")
    for j, column in enumerate(frame):
        if column.dtype == pl.Float64:
            out[:, j] = column.to_numpy()
    out[np.isinf(out)] = np.nan
    return out


def by_row(x: NDArray) -> NDArray:
    """Each row standardised by its own cells."""
    count = np.maximum((~np.isnan(x)).sum(axis=1, keepdims=True), 1)
    x = x - np.nansum(x, axis=1, keepdims=True) / count
    spread = np.sqrt(np.nansum(x**2, axis=1, keepdims=True) / count)
    return x / np.where(spread > 0, spread, 1)


def sampled_rows(values: pl.DataFrame) -> NDArray:
    """The places of enough rows to summarise a table by."""
    most = min(_MOST_ROWS, max(_MOST_CELLS // values.width, 500))
    if values.height <= most:
        return np.arange(values.height)
    return np.random.default_rng(0).choice(values.height, most, replace=False)


def wild_among(x: NDArray, rows: NDArray) -> NDArray:
    """Which cells lie beyond the fences that some of these rows give."""
    if not len(sample := x[rows]):
        return np.zeros(x.shape, bool)
    low, high = fences.fences(sample, *fences.middles(sample))
    return (x < low) | (x > high)
