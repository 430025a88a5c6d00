"""Plain partial-distance c-means on a large table, by patterns of gaps.

Expanding the square costs a few digits, and tables of patterns cost time to set up, so small tables
and the final scoring take the direct route.
"""

from functools import lru_cache, partial
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.engine.blocks.iterate import Fit, Swept
from gapmeans.engine.blocks.rows import Rows
from gapmeans.engine.cmeans.rules import Choices, Params, Run, sharing
from gapmeans.engine.cmeans.tiles import Tiles, tiled
from gapmeans.kernels.cmeans import patterns as kernel
from gapmeans.kernels.cmeans.memberships import Sharing
from gapmeans.kernels.cmeans.sweep import Steps, Sums
from gapmeans.kernels.lanes import TILE, aligned, padded, register

_LEAST_ROWS, _MOST_COLUMNS = 30_000, 1024
_ROUGH = 1e-4
"""A centre's move, in deviations, that is some ten times the rounding of float32 sums."""


class Patterned(NamedTuple):
    """Tiles with 0 in their gaps, and patterns as tiles × fours of rows × groups of columns."""

    tiles: Tiles
    patterns: NDArray


def suits(choices: Choices, n_rows: int, p: int) -> bool:
    """Whether this route serves a fit."""
    plain = (choices.distance, choices.missing, choices.membership)
    large = n_rows >= _LEAST_ROWS and p <= _MOST_COLUMNS
    return large and plain == ("euclidean", "partial", "probabilistic")


def _group(p: int) -> int:
    """How many columns share a pattern: as many as keep the tables in the nearest cache."""
    return min(p, 8 if p <= 16 else 5)


def prepare(rows: Rows, labelled: bool) -> Patterned:
    """Tile a block, and number its patterns across all groups."""
    block, size = tiled(rows, labelled), _group(rows.x.shape[1])
    cells, seen = block.cells, block.cells == block.cells
    np.copyto(cells, 0.0, where=~seen)
    groups = -(-cells.shape[1] // size)
    patterns = np.empty((len(cells), groups, cells.shape[2]), np.uint16)
    patterns[:] = np.arange(groups)[:, None] << size
    for bit in range(size):
        own = seen[:, bit::size]
        patterns[:, : own.shape[1]] |= own.astype(np.uint16) << bit
    words = patterns.astype("<u2", copy=False).view("<i8")
    return Patterned(block, np.ascontiguousarray(words.transpose(0, 2, 1)))


@lru_cache(maxsize=16)
def _scratch(_thread: int, c: int, p: int, height: int, dtype: np.dtype) -> kernel.Scratch:
    own, step, lines = partial(aligned, dtype=dtype), register(dtype), aligned(2, height)
    um, turned = own(-(-c // step) * step, height), own(height, step)
    um[:], turned[:], lines[1] = 0.0, 0.0, 1.0
    return kernel.Scratch(own(p, height), um, turned, own(p, step), *own(3, c, height), *lines)


def _summarize(
    factors: NDArray, squares: NDArray, rule: Sharing, exact: bool, block: Patterned, _: Any
) -> tuple[Sums, None]:
    """The totals hold the sums by column as `sums`, and the tallies by pattern as `mass`."""
    (cells, labels, weights, *_), (c, p) = block.tiles, factors.shape
    dtype = np.dtype(np.float64) if exact else cells.dtype
    work, step = _scratch(get_ident(), c, p, cells.shape[2], dtype), register(dtype)
    bands = -(-c // step)
    table, tallies = aligned(2, bands, len(squares), step, dtype=dtype)
    table[:], tallies[:] = squares.reshape(len(squares), -1, step)[:, :bands].swapaxes(0, 1), 0.0
    laid, sums = (labels, weights, factors.astype(dtype), table), np.zeros((bands, p, step))
    cost = kernel.visit(cells, block.patterns, *laid, rule, work, sums, tallies)
    by_column, mass, nothing = _unbanded(sums, c), _unbanded(tallies, c), np.zeros(1)
    return Sums(by_column, mass, nothing, nothing, nothing, np.array([cost])), None


def _unbanded(bands: NDArray, c: int) -> NDArray:
    return bands.swapaxes(0, 1).reshape(bands.shape[1], -1)[:, :c].astype(np.float64)


class PatternRun(Run):
    """A `Run` over `Patterned` blocks. Those of float32 are worked in float32 until the centres
    have nearly settled: its rounding would keep them moving."""

    _shift, _rough = np.inf, 0.0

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
        (c, p), size = params.centres.shape, _group(params.centres.shape[1])
        groups = -(-p // size)
        observed = (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(np.float64)
        v = padded(params.centres, size).T.reshape(groups, size, c)
        squares = padded((observed @ (v * v)).reshape(-1, c), TILE)
        factors = np.ascontiguousarray(-2 * params.centres)
        exact = self._shift < self._rough or not steps.means
        summarize = partial(_summarize, factors, squares, sharing(self.choices), exact)
        found = self.tiles.sweep(summarize, None)[0]
        mass = observed.T @ found.mass.reshape(groups, -1, c)
        return found._replace(sums=found.sums.T, mass=mass.reshape(-1, c)[:p].T)
