"""Plain partial-distance c-means on a large table, by patterns of gaps.

Expanding the square costs a few digits, and tables of patterns cost time to set up, so small tables
and the final scoring take the direct route.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import Fit, Swept
from gapmeans.blocks.local import Blocks, per_thread
from gapmeans.blocks.rows import Rows
from gapmeans.cmeans.kernels.memberships import Sharing
from gapmeans.cmeans.kernels.patterns import (
    GROUP,
    PATTERNS,
    Band,
    Patterned,
    Scratch,
    Tables,
    Totals,
    visit,
)
from gapmeans.cmeans.kernels.sweep import Steps, Sums
from gapmeans.cmeans.rules import Baseline, Choices, Params, Run, sharing
from gapmeans.cmeans.tiles import tiled
from gapmeans.simd.lanes import aligned, padded, register
from gapmeans.simd.sheets import LINES, WIDEST

_LEAST_ROWS, _LEAST_TERMS, _MOST_COLUMNS = 1000, 2_000_000, 2048
_ROUGH = 1e-4
"""A centre's move, in deviations, that is some ten times the rounding of float32 sums."""
_OBSERVED = (np.arange(PATTERNS)[:, None] >> np.arange(GROUP) & 1).astype(np.float64)
"""Patterns × a group's columns."""


def pay(n_rows: int, p: int, c: int) -> bool:
    """Whether a sweep is long enough to pay for its tables, and a block for its tallies."""
    return n_rows >= _LEAST_ROWS and n_rows * p * c >= _LEAST_TERMS and p <= _MOST_COLUMNS


def prepare(rows: Rows, labelled: bool) -> Patterned:
    """Tile a block, and note its patterns."""
    block = tiled(rows, labelled)
    cells, seen = block.cells, block.cells == block.cells
    np.copyto(cells, 0.0, where=~seen)
    patterns = seen[:, ::GROUP].astype(np.uint8)
    for bit in range(1, GROUP):
        own = seen[:, bit::GROUP].view(np.uint8)
        patterns[:, : own.shape[1]] += own * np.uint8(2**bit)
    pairs = patterns[..., ::2] + patterns[..., 1::2] * np.uint8(PATTERNS)
    lengths = np.einsum("tjr,tjr->tr", cells, cells, dtype=np.float64)
    words = np.ascontiguousarray(pairs).view("<i8")
    return Patterned(cells, words, lengths, block.labels, block.weights)


def _band(c: int, dtype: np.dtype) -> Band:
    """The widest that adds no register of padding."""
    lanes = register(dtype)
    if 2 * c <= lanes:
        return Band((0,) * (lanes // 2), (0, 0))
    return Band((0,) * lanes * math.gcd(-(-c // lanes), WIDEST), (0,))


def _tables(centres: NDArray, band: Band, dtype: np.dtype) -> Tables:
    size, k = map(len, band)
    v = padded(padded(centres, GROUP).T, size)
    v = v.reshape(len(v), -1, size).swapaxes(0, 1)
    by_pattern = _OBSERVED @ np.square(v).reshape(len(v), -1, 1, GROUP, size)
    factors = aligned(*v.shape, k, dtype=dtype)
    squares = aligned(*by_pattern.shape[:2], k, PATTERNS, size, k, dtype=dtype)
    factors[:], squares[:] = -2 * v[..., None], by_pattern[..., None] * np.eye(k)[:, None, None]
    return Tables(factors, squares)


@per_thread
def _scratch(bands: int, size: int, height: int, dtype: np.dtype) -> Scratch:
    own = partial(aligned, dtype=dtype)
    planes, lines = own(4, bands * size, height), own(2, height)
    planes[:], lines[:] = 0.0, 1.0
    return Scratch(planes, own(height, size), lines)


def _summarize(
    c: int, tables: Tables, rule: Sharing, band: Band, block: Patterned, _: Any
) -> tuple[Totals, None]:
    (bands, p, size, k), dtype = tables.factors.shape, tables.factors.dtype
    sums = aligned(bands, -(-p // LINES) * LINES, size, k, dtype=dtype)
    tallies = aligned(bands, p // GROUP, k, PATTERNS, size, dtype=dtype)
    sums[:] = tallies[:] = 0.0
    out = Totals(sums, tallies, np.zeros(1))
    block = block._replace(weights=block.weights.astype(dtype, copy=False))
    visit(block, c, tables, rule, band, _scratch(bands, size, block.cells.shape[2], dtype), out)
    return Totals(*(found.astype(np.float64, copy=False) for found in out)), None


def _unbanded(found: NDArray, c: int, p: int) -> NDArray:
    """Clusters × columns, from an array that begins with the bands and ends with their clusters."""
    return np.moveaxis(found, -1, 1).reshape(len(found) * found.shape[-1], -1)[:c, :p]


def _precision(block: Patterned) -> np.dtype:
    return block.cells.dtype


class PatternRun(Run):
    """A `Run` over `Patterned` blocks. Those of float32 are worked in float32 until the centres
    have nearly settled: its rounding would keep them moving."""

    def __init__(self, tiles: Blocks, choices: Choices, baseline: Baseline) -> None:
        super().__init__(tiles, choices, baseline)
        self._shift, self._rough = np.inf, 0.0
        self._dtype = np.result_type(*set(tiles.gather(_precision)))

    def finish(self, params: Params, max_iter: int, tol: float, announce: bool = False) -> Fit:
        """See `Run`."""
        self._rough = _ROUGH if tol else 0.0
        return super().finish(params, max_iter, tol, announce)

    def sweep(self, params: Params) -> Swept:
        """See `Run`."""
        swept = super().sweep(params)
        self._shift = min(self._shift, swept.shift)
        return swept

    def _pass(self, params: Params, steps: Steps, choices: Choices | None = None) -> Sums:
        exact = self._shift < self._rough or not steps.means
        (c, p), dtype = params.centres.shape, np.dtype(np.float64) if exact else self._dtype
        band = _band(c, dtype)
        laid = c, _tables(params.centres, band, dtype), sharing(self.choices), band
        found = self.tiles.sweep(partial(_summarize, *laid), None)[0]
        sums, mass = found.sums.sum(axis=3), _OBSERVED.T @ found.tallies.sum(axis=2)
        sums, mass, nothing = _unbanded(sums, c, p), _unbanded(mass, c, p), np.zeros(1)
        return Sums(sums, mass, nothing, nothing, nothing, found.objective)
