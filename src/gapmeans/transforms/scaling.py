"""Standardisation of columns, or of rows, and its inverse."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.local import Blocks
from gapmeans.blocks.rows import Rows, by_column, folded, with_indicators
from gapmeans.transforms import fences

_WILD_ROW = 0.2
"""A row with this share of wild cells is not learnt from at all."""


def _row_moments(x: NDArray) -> tuple[NDArray, NDArray]:
    counts = (x == x).sum(axis=1, keepdims=True)
    mean = np.nansum(x, axis=1, keepdims=True, dtype=np.float64) / np.maximum(counts, 1)
    squares = np.nansum((x - mean) ** 2, axis=1, keepdims=True)
    spread = np.sqrt(squares / np.maximum(counts - 1, 1))
    return mean, np.where(spread > 1e-12 * np.abs(mean), spread, 0.0)


def as_profiles(x: NDArray) -> NDArray:
    """Each row standardised by its own observed cells. A constant row becomes zeros."""
    mean, spread = _row_moments(x)
    return (x - mean) / np.where(spread > 0, spread, np.inf)


@dataclass(frozen=True)
class Scaler:
    """How each column enters a fit. The arrays run over all numeric, or all category, columns."""

    used: NDArray
    offset: NDArray
    spread: NDArray
    """A used column enters as (x − offset)/spread."""
    low: NDArray
    high: NDArray
    """Cells outside these fences are wild, and enter as gaps."""
    least: NDArray
    most: NDArray
    """The range of the inlying cells, in original units."""
    typical: NDArray
    """Their mean in original units; NaN if there were none."""
    sizes: NDArray
    """The number of categories in each category column, or 0 if it is left out."""
    modes: NDArray
    profiles: bool = False
    """Each row is standardised first."""

    def wild_cells(self, x: NDArray) -> NDArray:
        """Which cells lie beyond the fences."""
        parts = [(own < low) | (own > high) for own, low, high in folded(x, self.low, self.high)]
        return np.concatenate(parts, axis=None).reshape(x.shape)

    def too_wild(self, wild: NDArray, x: NDArray) -> NDArray:
        """Which rows have so many `wild` cells that none of their numbers is learnt from."""
        cells = ((x == x) & self.used).sum(axis=1)
        return (wild & self.used).sum(axis=1) >= np.maximum(_WILD_ROW * cells, 1)

    def _inlying(self, x: NDArray, fitting: bool) -> NDArray:
        """A copy of x as doubles, without its wild cells."""
        x = x.astype(np.float64, order="C")
        if (beyond := self.wild_cells(x)).any():
            if fitting:
                beyond[self.too_wild(beyond, x)] = True
            x[beyond] = np.nan
        return x

    def profiled(self, x: NDArray) -> NDArray:
        """Each row standardised by its own observed cells, if that is the scale."""
        return as_profiles(x) if self.profiles else x

    def _standard(self, x: NDArray) -> NDArray:
        for part, offset, spread in folded(x, self.offset, self.spread):
            part -= offset
            part /= spread
        return x if self.used.all() else x[:, self.used]

    def transform(self, rows: Rows, fitting: bool = False) -> Rows:
        """The used columns, scaled."""
        x, bounds = self._standard(self.profiled(self._inlying(rows.x, fitting))), rows.bounds
        if bounds is not None:
            wild = (bounds[..., 1] < self.low) | (bounds[..., 0] > self.high)
            bounds = ((bounds - self.offset[:, None]) / self.spread[:, None])[:, self.used]
            bounds[wild[:, self.used]] = -np.inf, np.inf
        x, codes = x.astype(rows.x.dtype, copy=False), rows.codes[:, self.sizes > 0]
        return rows._replace(x=x, codes=codes, bounds=bounds)

    def transform_centres(self, x: NDArray) -> NDArray:
        """Scale centres that are given in original units, or as profiles."""
        return self._standard(np.array(x, np.float64))

    def restore(self, z: NDArray, like: NDArray | None = None) -> NDArray:
        """Original units, for all numeric columns. Profiles take the level of the rows `like`."""
        x = np.repeat(self.typical[None], len(z), axis=0)
        x[:, self.used] = z * self.spread[self.used] + self.offset[self.used]
        if self.profiles and like is not None:
            mean, spread = _row_moments(like)
            x = x * spread + mean
        return x

    def restore_codes(self, codes: NDArray) -> NDArray:
        """Codes for all category columns."""
        restored = np.repeat(self.modes[None], len(codes), axis=0)
        restored[:, self.sizes > 0] = codes
        return restored

    def widen(self, low: NDArray, high: NDArray, down: NDArray, up: NDArray) -> None:
        """Stretch some cells' intervals, in place, towards twice their columns' ranges."""
        margin = (self.most - self.least) / 2
        least, most = self.plausible(np.stack([self.least - margin, self.most + margin]))
        np.minimum(low, least, out=low, where=down)
        np.maximum(high, most, out=high, where=up)

    def plausible(self, x: NDArray) -> NDArray:
        """Keep values to the sign of a column that has only one."""
        return np.clip(
            x, np.where(self.least >= 0, 0, -np.inf), np.where(self.most <= 0, 0, np.inf)
        )

    def indicators(self, rows: Rows) -> Rows:
        """Put scaled rows' categories beside their numbers, as 0/1 columns divided by √2."""
        return with_indicators(rows, self.sizes[self.sizes > 0])

    def split(self, x: NDArray) -> tuple[NDArray, NDArray]:
        """The inverse of `indicators`: numbers, and the likeliest category of each column."""
        p = int(self.used.sum())
        return x[:, :p], likeliest(x[:, p:], self.sizes[self.sizes > 0])


def likeliest(probabilities: NDArray, sizes: NDArray) -> NDArray:
    """The place of the largest entry within each run of columns."""
    codes = np.empty((len(probabilities), len(sizes)), np.int32)
    for j, (end, size) in enumerate(zip(np.cumsum(sizes), sizes, strict=True)):
        codes[:, j] = probabilities[:, end - size : end].argmax(axis=1)
    return codes


class _Survey(NamedTuple):
    cells: NDArray
    mean: NDArray
    squares: NDArray
    level: NDArray
    least: NDArray
    most: NDArray
    tallies: NDArray


def _survey(draft: Scaler, rows: Rows) -> _Survey:
    x = draft._inlying(rows.at_limits().x, fitting=True)
    least, most = by_column(np.fmin, x, np.inf), by_column(np.fmax, x, -np.inf)
    gaps = x != x
    count = rows.total(~gaps)
    level = rows.total(np.where(gaps, 0.0, x)) if draft.profiles else np.zeros(x.shape[1])
    z = draft._standard(draft.profiled(x))
    z = np.fmax(z, 0.0) + np.fmin(z, 0.0, out=z)  # 0 in the gaps, with no branch to mispredict.
    tallies = [
        np.bincount(codes + 1, rows.weights, size + 1)[1:]
        for codes, size in zip(rows.codes.T, draft.sizes, strict=True)
    ]
    squares = rows.total(z * z)
    return _Survey(
        count, rows.total(z), squares, level, least, most, np.concatenate([[], *tallies])
    )


def fit_scaler(
    blocks: Blocks,
    sample: Rows,
    sizes: NDArray,
    scale: str | None,
    guarded: bool,
    fenced: bool = True,
    ignored: tuple[NDArray, NDArray] | None = None,
) -> tuple[Scaler, NDArray, NDArray]:
    """Learn a scaler; also return each entering column's variance and count of observed cells.

    Fences come from the sample, means and spreads from all rows. Every scale
    centres the columns, which no method notices and which keeps far origins from costing digits.
    Masks may mark numeric and other columns that are to be `ignored`.
    """
    sample = sample.at_limits()
    p, profiles = sample.x.shape[1], scale == "rows"
    middle, usual = fences.middles(sample.x)
    unit = np.where(usual > 0, usual, np.where(middle != 0, np.abs(middle), 1.0))
    wide, blank = np.full(p, np.inf), np.full(p, np.nan)
    draft = Scaler(np.ones(p, bool), middle, unit, -wide, wide, blank, blank, blank, sizes, sizes)
    if profiles:
        draft = replace(draft, offset=np.zeros(p), spread=np.ones(p), profiles=True)
    elif guarded and fenced:
        low, high = fences.fences(sample.x, middle, usual)
        draft = replace(draft, low=low, high=high)

    parts = _Survey(*map(np.array, zip(*blocks.gather(partial(_survey, draft)), strict=True)))
    count, least, most = parts.cells.sum(axis=0), parts.least.min(axis=0), parts.most.max(axis=0)
    divisor = np.where(count > 0, count, 1)
    mean = parts.mean.sum(axis=0) / divisor
    variance = np.maximum(parts.squares.sum(axis=0) / divisor - mean**2, 0.0)
    offset, deviation = draft.offset + mean * draft.spread, np.sqrt(variance) * draft.spread
    varies = (most > least) & (deviation > 0)
    numbers, others = ignored or (np.zeros(p, bool), np.zeros(len(sizes), bool))
    used = (varies if guarded and not profiles else count > 0) & ~numbers
    spread = {"standard": deviation, "minmax": most - least}.get(scale or "", np.ones(p))
    spread = np.where(varies, spread, 1.0)
    typical = parts.level.sum(axis=0) / divisor if profiles else offset
    typical = np.where(count == 0, np.nan, np.where(most > least, typical, least))

    tallies = np.split(parts.tallies.sum(axis=0), np.cumsum(sizes)[:-1]) if len(sizes) else []
    enters = np.array([(tally > 0).sum() > 1 for tally in tallies], bool) & ~others
    kept = list(compress(tallies, enters))
    scaler = replace(
        draft,
        used=used,
        offset=offset,
        spread=spread,
        least=least,
        most=most,
        typical=typical,
        sizes=(sizes * enters).astype(np.intp),
        modes=np.array([t.argmax() if t.any() else -1 for t in tallies], np.int32),
    )
    variances = [
        (deviation / spread)[used] ** 2,
        *(t / t.sum() * (1 - t / t.sum()) / 2 for t in kept),
    ]
    counts = [count[used], *(np.full(len(t), t.sum()) for t in kept)]
    return scaler, np.concatenate(variances), np.concatenate(counts)
