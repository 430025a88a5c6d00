"""A graph of nearest neighbours, and cuts of its spanning tree, which follow any shape."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import KDTree

from gapmeans.blocks.local import remembered
from gapmeans.simd.compiling import kernel

NEIGHBOURS = 10
_MOST_GINI = 0.3
"""Genie's own default."""


@kernel
def _merge_evenly(edges: NDArray, most_gini: float, work: NDArray, out: NDArray) -> None:
    """Genie's merges along a spanning tree, whose `edges` come shortest first.

    While the Gini index of the clusters' sizes is above its limit, a smallest cluster goes first.
    `out[k]` gets the partition into k clusters. `work` has three lines with a place for each row.
    """
    (labels, sizes, used), n, apart = (work[0], work[1], work[2]), work.shape[1], 0
    for row in range(n):
        labels[row], sizes[row], used[row] = row, 1, 0
    for count in range(n - 1, 0, -1):
        least, at = n, 0
        if apart > most_gini * count * n:
            for size in sizes:
                least = min(least, size) if size else least
        while used[at] or min(sizes[labels[edges[at, 0]]], sizes[labels[edges[at, 1]]]) > least:
            at += 1
        kept, gone, used[at] = labels[edges[at, 0]], labels[edges[at, 1]], 1
        first, second = sizes[kept], sizes[gone]
        sizes[kept] = sizes[gone] = 0
        apart -= abs(first - second)
        for size in sizes:
            apart += (size > 0) * (
                abs(size - first - second) - abs(size - first) - abs(size - second)
            )
        sizes[kept] = first + second
        for row in range(n):
            labels[row] = kept if labels[row] == gone else labels[row]
        for row in range(n if count < len(out) else 0):
            out[count, row] = labels[row]


class Graph:
    """Each of some different points, joined to its nearest neighbours."""

    def __init__(self, points: NDArray) -> None:
        self.points, n = points, len(points)
        lengths, ends = (a[:, 1:] for a in KDTree(points).query(points, min(NEIGHBOURS + 1, n)))
        self.edges = np.column_stack([np.arange(n).repeat(ends.shape[1]), ends.ravel()])
        self._lengths = csr_array((lengths.ravel(), tuple(self.edges.T)), (n, n))

    @remembered
    def _tree(self) -> NDArray:
        """The edges of a minimum spanning tree, shortest first.

        Parts that no neighbours join get their shortest links to the rest.
        """
        lengths = self._lengths
        while (parts := connected_components(lengths, directed=False))[0] > 1:
            links = []
            for part in np.argsort(np.bincount(parts[1]))[:-1]:
                inside, outside = np.flatnonzero(parts[1] == part), np.flatnonzero(parts[1] != part)
                apart, nearest = KDTree(self.points[inside]).query(self.points[outside])
                at = apart.argmin()
                links.append((apart[at], inside[nearest[at]], outside[at]))
            apart, *ends = map(np.array, zip(*links, strict=True))
            lengths = lengths + csr_array((apart, tuple(ends)), lengths.shape)
        tree = minimum_spanning_tree(lengths).tocoo()
        return np.column_stack([tree.row, tree.col])[np.argsort(tree.data)].astype(np.int64)

    def gap(self, labels: NDArray) -> float:
        """The log of the tree's shortest edge between two clusters, over its mean edge."""
        lengths = np.linalg.norm(np.subtract(*self.points[self._tree.T]), axis=1)
        return float(np.log(lengths[np.not_equal(*labels[self._tree.T])].min() / lengths.mean()))

    def cuts(self, most: int) -> dict[int, NDArray]:
        """For each count from 2, the labels of Genie's partition (Gagolewski, Bartoszuk and Cena
        2016): single linkage that keeps the clusters' sizes fairly even."""
        n = len(self.points)
        found = np.zeros((min(most, n - 1) + 1, n), np.int64)
        _merge_evenly(self._tree, _MOST_GINI, np.empty((3, n), np.int64), found)
        return {k: np.unique(found[k], return_inverse=True)[1] for k in range(2, len(found))}
