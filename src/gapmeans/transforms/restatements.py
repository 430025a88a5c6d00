"""Columns that others determine: a recode, a band, a formula, or the indicators of one category.

A model leaves such a column out, since it would explain the dependence by clusters. Its cells
still tell of gaps in the others, and its own gaps are filled from them.

All work in place, on rows × columns in a table's own units, with a category as its code.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_DEVIATE = 2.0
"""The error of rounding stays within so many of its standard deviations."""


class Completion(NamedTuple):
    """Cells without gaps, which are to be made consistent."""

    cells: NDArray
    free: NDArray
    """Which may change."""
    hold: Callable[[int, NDArray], NDArray]
    """The nearest values that a column can hold."""
    rng: np.random.Generator | None = None
    """Given if the cells are draws, and not best guesses."""


class Formula(NamedTuple):
    """Σ slope·g(x) + intercept = 0 to within rounding, where g is x itself or ln|x|."""

    columns: NDArray
    """The sources, and last the column that restates them."""
    logged: NDArray
    slopes: NDArray
    intercept: float
    variances: NDArray
    """Of each term."""
    least: NDArray
    """0 for a column that is never negative, and otherwise −∞."""
    error: float
    """The standard deviation of the sum."""
    odd: NDArray
    """The logged columns whose signs multiply to `sign`."""
    sign: float

    @property
    def restating(self) -> NDArray:
        """The columns that a model leaves out."""
        return self.columns[-1:]

    def _terms(self, cells: NDArray) -> NDArray:
        x = cells[:, self.columns].astype(np.float64)
        x[:, self.logged] = np.log(np.maximum(np.abs(x[:, self.logged]), 1e-300))
        return x * self.slopes

    def _value(self, i: int, term: NDArray, cells: NDArray) -> NDArray:
        """That which gives a column its term. Its sign is due to the other cells, or is its own."""
        g, signs = term / self.slopes[i], np.where(cells[:, self.columns] < 0, -1.0, 1.0)
        if not self.logged[i]:
            return np.maximum(g, self.least[i])
        due = self.sign * signs[:, self.odd].prod(axis=1) if self.odd[i] else 1.0
        return np.exp(g.clip(-80, 80)) * due * signs[:, i]

    def deduce(self, cells: NDArray, bounds: Callable[[], NDArray]) -> None:
        """Solve for a row's only gap."""
        terms = self._terms(cells)
        gaps, rest = terms != terms, np.nansum(terms, axis=1) + self.intercept
        solvable = (gaps.sum(axis=1) == 1) & ~(cells[:, self.columns[self.logged]] == 0).any(axis=1)
        either_sign = self.logged & (self.least < 0) & ~self.odd
        for i, j in enumerate(self.columns):
            rows = gaps[:, i] & solvable & ~either_sign[i]
            cells[rows, j] = self._value(i, -rest[rows], cells[rows])

    def reconcile(self, done: Completion) -> None:
        """The last column follows the others. Where it cannot, they share what is amiss."""
        cells, free, last = done.cells, done.free[:, self.columns], len(self.columns) - 1
        room = np.cumsum((free * self.variances)[:, last - 1 :: -1], axis=1)[:, ::-1]
        for i in (last, *range(last)):
            terms, j = self._terms(cells), self.columns[i]
            amiss = terms.sum(axis=1) + self.intercept
            rows = free[:, i] & ((i == last) | (np.abs(amiss) > _DEVIATE * self.error))
            share = 1.0 if i == last else self.variances[i] / room[rows, i]
            mended = self._value(i, terms[rows, i] - share * amiss[rows], cells[rows])
            cells[rows, j] = done.hold(j, mended)

    def span(self, low: NDArray, high: NDArray, gaps: NDArray, free: NDArray) -> None:
        """Intervals: the last column's from the others', and a deduced cell's from the rounding.

        A product has none if one of its factors may have either sign.
        """
        unsure = (low[:, self.columns] * high[:, self.columns] < 0) & self.logged
        ends, last = np.sort([self._terms(low), self._terms(high)], axis=0), len(self.columns) - 1
        margin = np.array([[1], [-1]]) * _DEVIATE * self.error
        for i, j in enumerate(self.columns):
            rows = gaps[:, j] & ((i == last) | ~free[:, j]) & ~np.delete(unsure, i, 1).any(axis=1)
            others = np.delete(ends[:, rows], i, axis=2).sum(axis=2) + self.intercept
            solved = np.sort(self._value(i, margin - others, low[rows]), axis=0)
            low[rows, j], high[rows, j] = np.where(solved == solved, solved, low[rows, j])


class Lookup(NamedTuple):
    """A column of few levels, each of which covers some runs of its source's values."""

    columns: NDArray
    """The source, and the column that restates it."""
    edges: NDArray
    """Between the runs."""
    levels: NDArray
    """Of each run."""
    quantiles: NDArray
    """For each different level in order, the source's likeliest value and then even quantiles."""
    is_band: bool
    """Whether the source is a measurement."""

    @property
    def restating(self) -> NDArray:
        """See `Formula`."""
        return self.columns[1:]

    def _level(self, source: NDArray) -> NDArray:
        return np.where(source == source, self.levels[np.searchsorted(self.edges, source)], np.nan)

    def deduce(self, cells: NDArray, bounds: Callable[[], NDArray]) -> None:
        """A band bounds a missing measurement, and a level with one source value gives that."""
        (source, own), ends = self.columns, np.r_[-np.inf, self.edges, np.inf]
        missing = cells[:, source] != cells[:, source]
        for level, values in zip(np.unique(self.levels), self.quantiles, strict=True):
            rows, (run, *others) = (
                missing & (cells[:, own] == level),
                np.flatnonzero(self.levels == level),
            )
            if others or not rows.any():
                continue
            if self.is_band:
                limits = bounds()[:, source]
                limits[rows & np.isinf(limits).all(axis=1)] = ends[run : run + 2]
            elif values.min() == values.max():
                cells[rows, source] = values[0]

    def reconcile(self, done: Completion) -> None:
        """A source that contradicts a known level moves into it; an unknown level follows."""
        (source, own), cells, free = self.columns, done.cells, done.free
        astray = free[:, source] & ~free[:, own] & (self._level(cells[:, source]) != cells[:, own])
        for level, values in zip(np.unique(self.levels), self.quantiles, strict=True):
            rows = np.flatnonzero(astray & (cells[:, own] == level))
            cells[rows, source] = done.rng.choice(values[1:], len(rows)) if done.rng else values[0]
            free[rows, source] = False
        cells[free[:, own], own] = self._level(cells[free[:, own], source])

    def span(self, low: NDArray, high: NDArray, gaps: NDArray, free: NDArray) -> None:
        """An unknown level may be that of any run within the source's interval."""
        (source, own), runs = self.columns, np.arange(len(self.levels))
        rows = gaps[:, own]
        first, last = (np.searchsorted(self.edges, end[rows, source, None]) for end in (low, high))
        levels = np.where((first <= runs) & (runs <= last), self.levels, np.nan)
        low[rows, own], high[rows, own] = np.fmin.reduce(levels, 1), np.fmax.reduce(levels, 1)


class Indicators(NamedTuple):
    """Columns of two values, of which at most one is on. A model sees the last as the category
    that says which."""

    columns: NDArray
    on: NDArray
    """Each one's code."""
    shares: NDArray
    """Of the category's levels: perhaps none on, and then each column."""

    @property
    def restating(self) -> NDArray:
        """See `Formula`."""
        return self.columns[:-1]

    def _possible(self, cells: NDArray, unknown: NDArray) -> NDArray:
        """Rows × levels."""
        on = (cells[:, self.columns] == self.on) & ~unknown
        possible = np.where(on.any(axis=1, keepdims=True), on, unknown)
        return np.column_stack([~on.any(axis=1), possible])[:, -len(self.shares) :]

    def merged(self, cells: NDArray) -> NDArray:
        """The category, where the cells leave only one."""
        possible = self._possible(cells, np.isnan(cells[:, self.columns]))
        return np.where(possible.sum(axis=1) == 1, possible.argmax(axis=1), np.nan)

    def codes(self, chances: NDArray) -> NDArray:
        """Each column's expected code, from the chances of the category's levels."""
        chances = chances[:, -len(self.columns) :]
        return np.where(self.on, chances, 1 - chances)

    def span(self, low: NDArray, high: NDArray, known: NDArray) -> None:
        """A column's interval has both codes, unless the known cells leave it only one."""
        possible = self._possible(known, np.isnan(known[:, self.columns]))
        may_be_on = possible[:, -len(self.columns) :]
        must_be_on = may_be_on & (possible.sum(axis=1, keepdims=True) == 1)
        ends = np.sort([self.codes(1.0 * may_be_on), self.codes(1.0 * must_be_on)], axis=0)
        low[:, self.columns], high[:, self.columns] = ends

    def split(self, done: Completion, category: NDArray) -> None:
        """Fill the columns from the category, or from the levels that their known cells allow."""
        free, cells = done.free[:, self.columns], done.cells
        possible = self._possible(cells, free)
        merit = np.log(self.shares) + (done.rng.gumbel(size=possible.shape) if done.rng else 0.0)
        merit = np.where(np.arange(len(self.shares)) == category[:, None], np.inf, merit)
        chosen = np.eye(len(self.shares))[np.where(possible, merit, -np.inf).argmax(axis=1)]
        cells[:, self.columns] = np.where(free, self.codes(chosen), cells[:, self.columns])


Restatement = Formula | Lookup | Indicators
