"""Columns as the quantities whose means are estimated: numbers, and an indicator for each level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from gapmeans.results.diagnostics.findings import unnamed
from gapmeans.results.inference.censoring import Censored
from gapmeans.results.inference.members import indicators
from gapmeans.tables import ColumnRule, limits

_SAMPLE_ROWS, _FEW_LEVELS = 10_000, 6


def _coded(column: pl.Series, x: NDArray, rule: ColumnRule) -> tuple[list[str], NDArray]:
    """A column's levels in order, and each cell's place among them; −1 for a gap."""
    if rule.kind == "category":
        places = {level: i for i, level in enumerate(rule.categories)}
        codes = unnamed(column).replace_strict(places, default=-1, return_dtype=pl.Int64)
        return list(places), codes.to_numpy()
    values = np.unique(x[x == x])
    return [f"{v:z.15g}" for v in values], np.where(x == x, np.searchsorted(values, x), -1)


def _others(x: NDArray) -> NDArray:
    x = np.sort(x[:: len(x) // _SAMPLE_ROWS + 1], axis=0)
    counts = (x == x).sum(axis=0)
    apart = np.nan_to_num(x - x[counts // 2, np.arange(x.shape[1])])
    n_others = np.count_nonzero(apart, axis=0)
    return np.where(2 * n_others < counts, apart.sum(axis=0) / np.maximum(n_others, 1), 0.0)


@dataclass(frozen=True, eq=False)
class Variables:
    """The numbers come first, and then the levels."""

    names: pl.DataFrame
    """Each one's `column` and `level`, which is null for a number."""
    owners: NDArray
    """The place of each one's column."""
    seen: NDArray
    """Rows × columns."""
    numbers: NDArray
    """Rows × numbers, less `origins` and over `units`, so that squares keep their digits."""
    origins: NDArray
    units: NDArray
    lowest: NDArray
    """0 for a variable that is never negative, and otherwise −∞."""
    others: NDArray
    """For a number that is mostly one value, how far above it the others lie on average; else 0."""
    levels: csr_array
    is_share: NDArray
    """Which hold only 0 and 1, and so are neither moved nor scaled."""

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        x: NDArray,
        rules: Sequence[ColumnRule],
        kinds: Mapping[str, str],
        censored: Mapping[int, Censored],
    ) -> "Variables":
        """`x` has the frame's numbers, with NaN for those that are not to count.

        An ordinal column of numbers has both a mean and levels. A censored cell is at its limit.
        """
        exact, x = x, x.copy() if censored else x
        for j, own in censored.items():
            x[:, j] = own.x
        seen, numeric, blocks = x == x, [], [csr_array((len(x), 0))]
        owners: list[int] = []
        words: list[str] = []
        for j, (column, rule) in enumerate(zip(frame, rules, strict=True)):
            kind = kinds.get(rule.name, rule.kind)
            is_number = rule.kind == "number" and kind not in ("binary", "category")
            if rule.kind == "category" or kind not in ("number", "count"):
                levels, codes = _coded(column, exact[:, j], rule)
                if 0 < len(levels) <= limits.MAX_CATEGORIES:
                    blocks.append(indicators(codes, len(levels)))
                    seen[:, j] |= codes >= 0
                    owners += [j] * len(levels)
                    words += levels
                else:
                    is_number = True
            if is_number:
                numeric.append(j)
        known = seen[:, numeric]
        numbers = np.where(known, x[:, numeric], 0.0)
        origins = numbers.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        is_censored = np.isin(numeric, list(censored))
        is_share = ((numbers == 0) | (numbers == 1)).all(axis=0) & ~is_censored
        lowest = np.where((numbers < 0).any(axis=0), -np.inf, 0.0)
        origins[is_share] = 0.0
        numbers -= known * origins
        units = np.where(is_share, 1.0, np.abs(numbers).max(axis=0, initial=0.0))
        units[units == 0] = 1.0
        numbers /= units
        others = np.where(is_censored, 0.0, _others(np.where(known, numbers, np.nan)))
        places = np.array(numeric + owners, np.intp)
        names = {
            "column": pl.Series(frame.columns, dtype=pl.String).gather(places),
            "level": pl.Series([None] * len(numeric) + words, dtype=pl.String),
        }
        rest = np.zeros(len(words))
        origins, units, lowest = np.r_[origins, rest], np.r_[units, rest + 1], np.r_[lowest, rest]
        is_share, joined = np.r_[is_share, rest == 0], hstack(blocks, "csr")
        scaled = numbers, origins, units, lowest, others
        return cls(pl.DataFrame(names), places, seen, *scaled, joined, is_share)

    @property
    def is_level(self) -> NDArray:
        """Which are indicators."""
        return np.arange(len(self.owners)) >= self.numbers.shape[1]

    def held(self, figures: NDArray, which: int | np.integer | slice) -> NDArray:
        """Figures of some variables, with 0 for any that falls to it where no cell is negative."""
        lowest = self.lowest[which]
        return np.where(figures < lowest + 1e-12 * np.abs(self.origins[which]), lowest, figures)

    def scores(self, kinds: Mapping[str, str]) -> tuple[NDArray, NDArray]:
        """The places of the columns that have an order; and to predict them by, rows × columns with
        NaN for gaps: their numbers or ranks, and then indicators for the others of few levels."""
        width, names = self.numbers.shape[1], self.names["column"]
        places, ranks, indicators = self.owners[:width].tolist(), [], []
        runs = np.unique(self.owners[width:], return_index=True, return_counts=True)
        for j, first, size in np.transpose(runs).tolist():
            if j in places:
                continue
            levels, seen = self.levels[:, first : first + size], self.seen[:, [j]]
            if kinds.get(names[width + first]) == "ordinal":
                places.append(j)
                ranks.append(np.where(seen, levels @ np.arange(size)[:, None], np.nan))
            elif size <= _FEW_LEVELS:
                indicators.append(np.where(seen, levels[:, 1:].toarray(), np.nan))
        numbers = np.where(self.seen[:, self.owners[:width]], self.numbers, np.nan)
        return np.array(places, np.intp), np.hstack([numbers, *ranks, *indicators])

    def cells(self, rows: Any, which: NDArray) -> tuple[NDArray, NDArray]:
        """Some rows of some variables, in rising order, with 0 for a gap; and which are seen."""
        width = self.numbers.shape[1]
        numbers = self.numbers[:, which[which < width]][rows]
        levels = self.levels[rows][:, which[which >= width] - width].toarray()
        return np.hstack([numbers, levels]), self.seen[rows][:, self.owners[which]]
