"""Where a column's long tail begins, if a model cannot follow it.

Claims and rainfall are mostly 0, and sometimes large. A distribution fitted to such a column would
call most of the large values outliers, though the column is full of them. They are left to its
fences.
"""

import numpy as np
from numpy.typing import NDArray

from gapmeans.transforms.fences import middles

_USUAL_SHARE, _LEAST_ROWS = 0.005, 2
"""Up to this share of a column's cells, or so many, are outliers in the ordinary way."""
_OFTEN = 0.1
"""A tail reaches inwards for as long as this share of its cells are blamed."""


def _start(cells: NDArray, blamed: NDArray) -> float:
    """The value above which a column's cells are often blamed, or ∞."""
    values, places, counts = np.unique(-cells, return_inverse=True, return_counts=True)
    faults = np.bincount(places, blamed, len(values)).cumsum()
    outer = np.flatnonzero(2 * counts.cumsum() < len(cells))
    if not len(outer):
        return np.inf
    last = (faults - _OFTEN * counts.cumsum())[outer].argmax()
    many = faults[last] > max(_USUAL_SHARE * len(cells), _LEAST_ROWS, _OFTEN * counts[last])
    return float(-values[last + 1]) if many else np.inf


def starts(x: NDArray, blamed: NDArray, skewed: NDArray) -> NDArray | None:
    """2 × columns: where each lower and upper tail starts; None if there is no tail.

    Only a `skewed` side can have one: far cells beside a symmetric bulk are faults, however many.
    A row that is blamed for such a fault, or for a wild cell, which x lacks, shows no tail.
    """
    found, is_high = np.full(skewed.shape, np.inf), x > middles(x)[0]
    on_long_side = np.where(is_high, skewed[1], skewed[0]) & (x == x)
    x = np.where((blamed & ~on_long_side).any(axis=1, keepdims=True), np.nan, x)
    for side, j in np.argwhere(skewed):
        seen = x[:, j] == x[:, j]
        found[side, j] = _start(x[seen, j] * (2 * side - 1), blamed[seen, j])
    return found * [[-1], [1]] if np.isfinite(found).any() else None
