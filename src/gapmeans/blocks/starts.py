"""First centres, found on a sample of scaled rows whose columns have mean 0."""

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.kernels import add_by_label, nearest
from gapmeans.blocks.means import column_means, ratio
from gapmeans.blocks.rows import Rows
from gapmeans.simd.lanes import WIDE

TRIM = 0.15
"""The share of rows that a trimmed start ignores."""


class Seeder:
    """Greedy k-means++ and k-means on partial distances, by matrix products."""

    def __init__(self, x: NDArray) -> None:
        (n, p), seen = x.shape, x == x
        # Cells and then their masks, padded with zeros to whole vectors both ways.
        self._stacked = np.zeros((-(-n // WIDE) * WIDE, -(-2 * p // WIDE) * WIDE))
        self.x, self.seen = self._stacked[:n, :p], self._stacked[:n, p : 2 * p]
        np.copyto(self.x, x, where=seen)
        self.seen[:], self.cover, self._whole = seen, seen.mean(axis=1), seen.all()
        self._columns = np.ascontiguousarray(self._stacked[:, : p + 1 if self._whole else 2 * p].T)
        self._squared = self._columns[:p] ** 2
        self._squares = self._squared.sum(axis=0)

    def _products(self, centres: NDArray) -> NDArray:
        """The costs less each row's own squares."""
        squares = centres * centres
        squares = squares.sum(axis=1, keepdims=True) if self._whole else squares
        return np.concatenate([-2 * centres, squares], axis=1) @ self._columns

    def costs(self, centres: NDArray) -> NDArray:
        """Squared distances over each row's observed cells, centres × rows."""
        found = self._products(centres) + self._squares
        return np.maximum(found, 0.0, out=found)[:, : len(self.x)]

    def remoteness(self, costs: NDArray) -> NDArray:
        """Each row's cost as if all its cells were seen; 0 if it has none in these columns."""
        return ratio(costs, self.cover, 0.0)

    def _complete(self, picks: NDArray) -> NDArray:
        """The picked rows, each gap taken from the few nearest rows that have that column."""
        x, seen = self.x[picks], self.seen[picks]
        if seen.all():
            return x
        n, p = self.x.shape
        apart = (self._products(x) + seen @ self._squared)[:, :n]
        # One typical squared difference is added, so that sharing few cells is not being near.
        apart += 2 * self._squares.sum() / (self.cover.sum() * p)
        apart /= np.maximum(seen @ self._columns[p:, :n], 1e-9)
        count = min(8, len(self.x))
        near = np.argpartition(apart, count - 1, axis=1)[:, :count]
        means = self.x[near].sum(axis=1) / np.maximum(self.seen[near].sum(axis=1), 1)
        return np.where(seen > 0, x, means)

    def seed(
        self, count: int, rng: np.random.Generator, fixed: NDArray | None = None, trim: float = 0.0
    ) -> NDArray:
        """Add seeds to `fixed` until there are `count`; each is the best of a few drawn rows.

        With `trim`, the farthest rows count for no more than the rest, so none becomes a seed.
        """
        n = len(self.x)
        if fixed is None or not len(fixed):
            fixed = self._complete(rng.choice(n, 1, p=self.cover / self.cover.sum()))
        centres, least = list(fixed), self.costs(fixed).min(axis=0)
        while len(centres) < count:
            if trim:
                least = np.minimum(least, np.quantile(least, 1 - trim) or np.inf)
            cumulative = np.cumsum(least if least.any() else self.cover)
            draws = rng.random(3 + int(np.log(count))) * cumulative[-1]
            tried = self._complete(np.minimum(np.searchsorted(cumulative, draws), n - 1))
            costs = np.minimum(self.costs(tried), least)
            best = costs.sum(axis=1).argmin()
            centres.append(tried[best])
            least = costs[best]
        return np.array(centres)

    def kmeans(
        self, centres: NDArray, trim: float = 0.0, rounds: int = 30
    ) -> tuple[NDArray, NDArray, float]:
        """Lloyd's steps, each blind to the farthest `trim` of rows: centres, labels and cost."""
        (n, p), found = self.x.shape, np.empty((2, len(self._squares)))
        (labels, least), before = found[:, :n], None
        kept = np.ones(n, bool)
        for _ in range(rounds):
            nearest(self._products(centres), self._squares, found[0], found[1])
            if trim:
                far = self.remoteness(least)
                kept = far <= np.partition(far, last := int((n - 1) * (1 - trim)))[last]
            sums = np.zeros((len(centres), self._stacked.shape[1]))
            add_by_label(self._stacked, np.where(kept, labels, -1.0) if trim else labels, sums)
            centres = ratio(sums[:, :p], sums[:, p : 2 * p], centres)
            if before == (before := labels.tobytes()):
                break
        return centres, labels.astype(np.intp), float(least @ kept)

    def relocate(self, centres: NDArray, rng: np.random.Generator) -> NDArray:
        """Move the least needed centre to a fresh seed, for as long as that lowers the cost.

        With many clusters, every seeding leaves two centres in one and none in another.
        """
        centres, _, cost = self.kmeans(centres)
        for _ in range(len(centres) if len(centres) > 3 else 0):
            costs = self.costs(centres)
            first, second = np.partition(costs, 1, axis=0)[:2]
            need = np.bincount(costs.argmin(axis=0), second - first, len(centres))
            rest = np.delete(centres, need.argmin(), axis=0)
            moved, _, lower = self.kmeans(self.seed(len(centres), rng, rest))
            if lower > cost * (1 - 1e-3):
                break
            centres, cost = moved, lower
        return centres


def class_centres(rows: Rows, n_classes: int, complete_only: bool = False) -> NDArray:
    """Each class's mean over its observed cells, or over its complete rows where it has some."""
    centres = np.zeros((n_classes, rows.x.shape[1]))
    for i in range(n_classes):
        x = rows.x[rows.y == i].astype(np.float64)
        complete = (x == x).all(axis=1)
        centres[i] = column_means(x[complete] if complete_only and complete.any() else x)
    return centres


def interpolate(rows: Rows) -> NDArray:
    """Fill each column linearly over the row number; the ends copy the nearest value.

    A row is one step whatever its weight, unless that is 0.
    """
    x, filled = rows.x, np.zeros(rows.x.shape)
    numbers = np.arange(len(x)) if rows.weights is None else np.cumsum(rows.weights > 0)
    for j, column in enumerate(x.T):
        if (seen := column == column).any():
            filled[:, j] = np.interp(numbers, numbers[seen], column[seen])
    return filled
