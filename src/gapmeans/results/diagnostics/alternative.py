"""How the clusters of another count relate to those that were chosen."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_NESTED = 0.9
"""The share of the rows that splits and joins must account for."""


class Alternative(NamedTuple):
    """With neither splits nor joins, it groups the rows in another way."""

    n_clusters: int
    splits: list[int]
    """The chosen clusters that it divides."""
    joins: list[list[int]]
    """The groups of them that it takes for one."""


def related(chosen: NDArray, other: NDArray, count: int) -> Alternative:
    """From two sets of labels of the same rows. The second has `count` clusters."""
    both = (chosen >= 0) & (other >= 0)
    table = np.zeros((chosen.max() + 1, count))
    np.add.at(table, (chosen[both], other[both]), 1)
    # Two clusters are kin if one has more of the other's rows than any has.
    kin = np.eye(count, dtype=bool)[table.argmax(axis=1)]
    kin = (kin | np.eye(len(table), dtype=bool)[table.argmax(axis=0)].T) & (table > 0)
    if table[kin].sum() < _NESTED * table.sum():
        return Alternative(count, [], [])
    joins = [np.flatnonzero(column).tolist() for column in kin.T if column.sum() > 1]
    return Alternative(count, np.flatnonzero(kin.sum(axis=1) > 1).tolist(), joins)
