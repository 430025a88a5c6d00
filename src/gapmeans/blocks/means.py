"""Means over the observed cells."""

import numpy as np
from numpy.typing import NDArray


def ratio(sums: NDArray, mass: NDArray, previous: NDArray | float = 0.0) -> NDArray:
    """sums/mass; a zero divisor keeps the previous value."""
    return np.divide(sums, mass, out=np.full(sums.shape, previous), where=mass > 0)


def column_means(x: NDArray) -> NDArray:
    """The mean of each column's observed cells; 0 if it has none."""
    return ratio(np.nansum(x, axis=0), (x == x).sum(axis=0))


def group_means(x: NDArray, members: NDArray, previous: NDArray) -> NDArray:
    """The same for each group of rows that `members` marks, with `previous` in place of 0."""
    members = members.astype(np.float64)
    return ratio(members @ np.nan_to_num(x), members @ (x == x), previous)
