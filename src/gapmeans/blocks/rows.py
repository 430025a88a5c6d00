"""Rows of a table, as they travel from the reader to the kernels."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_LINE = 1024
"""So many cells in a line hide what NumPy spends on starting it."""


class Rows(NamedTuple):
    """Consecutive rows of a table, or a sample of them. A cell is exact, bounded or absent."""

    x: NDArray
    """The numeric cells; NaN where one is not exact."""
    codes: NDArray
    """The category cells as int32; −1 is a gap."""
    y: NDArray
    """Each row's class as int32; −1 is unlabelled."""
    start: int = 0
    """The number of the first row in the whole table."""
    bounds: NDArray | None = None
    """Rows × numeric columns × 2: the interval of each bounded cell, and otherwise (−∞, ∞).

    A missingness model adds two more entries to each cell, for gaps that are low.
    """
    weights: NDArray | None = None
    """How many rows each counts for."""

    @classmethod
    def of(cls, x: NDArray, y: NDArray | None = None) -> "Rows":
        """Rows of numbers only."""
        return cls(x, np.empty((len(x), 0), np.int32), unlabelled(len(x)) if y is None else y)

    @classmethod
    def join(cls, parts: Iterable["Rows"]) -> "Rows":
        """Stack blocks into one."""
        x, codes, y, _, bounds, weights = zip(*parts, strict=True)
        rows = cls(np.concatenate(x), np.concatenate(codes), np.concatenate(y))
        if any(part is not None for part in bounds):
            whole = [no_bounds(a.shape) if b is None else b for a, b in zip(x, bounds, strict=True)]
            rows = rows._replace(bounds=np.concatenate(whole))
        return rows if weights[0] is None else rows._replace(weights=np.concatenate(weights))

    def take(self, which: NDArray | slice) -> "Rows":
        """Some of the rows."""
        bounds, weights = (None if a is None else a[which] for a in (self.bounds, self.weights))
        return Rows(self.x[which], self.codes[which], self.y[which], 0, bounds, weights)

    def columns(self, numbers: NDArray, categories: NDArray) -> "Rows":
        """Some of the columns, by a mask of each sort."""
        if numbers.all():
            return self._replace(codes=self.codes[:, categories])
        bounds = None if self.bounds is None else self.bounds[:, numbers]
        return self._replace(x=self.x[:, numbers], codes=self.codes[:, categories], bounds=bounds)

    def bounded(self) -> NDArray:
        """Which numeric cells are bounded."""
        if self.bounds is None:
            return np.zeros(self.x.shape, bool)
        return (self.bounds[..., 0] > -np.inf) | (self.bounds[..., 1] < np.inf)

    def known(self) -> NDArray:
        """Which numeric cells are exact or bounded."""
        exact = self.x == self.x
        return exact if self.bounds is None else exact | self.bounded()

    def observed(self) -> NDArray:
        """How many cells each row has."""
        return count_by_row(self.known()) + count_by_row(self.codes >= 0)

    def total(self, cells: NDArray) -> NDArray:
        """The sum over the rows of an array with an entry for each, by their weights."""
        return (np.ones(len(cells)) if self.weights is None else self.weights) @ cells

    def at_limits(self) -> "Rows":
        """The rows with each bounded cell put at its limit, or midway between its two."""
        if self.bounds is None:
            return self
        x, cells = self.x.copy(), self.bounded()
        ends = self.bounds[cells][:, :2]
        x[cells] = np.where(np.isfinite(ends), ends, ends[:, ::-1]).mean(axis=1)
        return self._replace(x=x, bounds=None)


def count_by_row(marks: NDArray) -> NDArray:
    """How many of each row's entries are true. `sum` would take several times as long."""
    return np.einsum(
        "kj->k", marks.view(np.uint8), dtype=np.uint8 if marks.shape[1] < 256 else np.uint32
    ).astype(np.intp)


def coverage(x: NDArray) -> NDArray:
    """The share of each row's cells that are not gaps."""
    return count_by_row(x == x) / x.shape[1]


def folded(x: NDArray, *columns: NDArray) -> Iterator[tuple[NDArray, ...]]:
    """Views that cover x, each with these values by column to match. NumPy works slowly along short
    rows, so where it can be, a view's line is many rows end to end."""
    fold = _LINE // max(x.shape[1], 1) if x.flags.c_contiguous else 0
    whole = len(x) - len(x) % fold if 1 < fold < len(x) else 0
    if whole:
        yield x[:whole].reshape(whole // fold, -1), *(np.tile(own, fold) for own in columns)
    yield x[whole:], *columns


def by_column(function: np.ufunc, x: NDArray, initial: float) -> NDArray:
    """Reduce each column, in doubles."""
    parts = [function.reduce(part, dtype=np.float64, initial=initial) for (part,) in folded(x)]
    return function.reduce(np.concatenate(parts).reshape(-1, x.shape[1])) if x.size else parts[0]


def unlabelled(n_rows: int) -> NDArray:
    """Labels that say nothing, and take no memory."""
    return np.broadcast_to(np.int32(-1), (n_rows,))


def no_bounds(shape: tuple[int, ...]) -> NDArray:
    """Bounds that say nothing, for numeric cells of this shape."""
    return np.tile([-np.inf, np.inf], (*shape, 1))


def with_indicators(rows: Rows, sizes: NDArray) -> Rows:
    """Rows of exact numbers only; two rows that differ in one category are then 1 apart."""
    rows = rows.at_limits()
    parts = [rows.x]
    for codes, size in zip(rows.codes.T, sizes, strict=True):
        table = np.vstack([np.eye(size) / np.sqrt(2), np.full(size, np.nan)])
        parts.append(table.astype(rows.x.dtype)[codes])
    return rows._replace(x=np.hstack(parts) if len(sizes) else rows.x, codes=rows.codes[:, :0])
