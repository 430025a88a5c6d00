"""Plain partial-distance c-means on a large table, by patterns of gaps.

Expanding the square costs a few digits, and tables of patterns cost time to set up, so small tables
and the final scoring take the direct route.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.engine.blocks.rows import Rows
from gapmeans.engine.cmeans.rules import Choices, Params, Run, sharing
from gapmeans.engine.cmeans.tiles import Tiles, joined, tiled
from gapmeans.kernels.cmeans import patterns as kernel
from gapmeans.kernels.cmeans.memberships import Sharing
from gapmeans.kernels.cmeans.sweep import Steps, Sums
from gapmeans.kernels.lanes import QUAD, aligned

_LEAST_ROWS, _MOST_COLUMNS = 30_000, 1024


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
    return min(p, 8 if p <= 16 else 4)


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


def _summarize(
    factors: NDArray, squares: NDArray, rule: Sharing, block: Patterned, _: Any
) -> tuple[Sums, None]:
    """The totals hold the two halves as `sums`, and the tallies by pattern as `mass`."""
    (cells, labels, weights, *_), (c, p), padded = block.tiles, factors.shape, len(squares) * QUAD
    planes, tallies = aligned(5, padded, cells.shape[2]), aligned(*squares.shape)
    planes[:2], planes[4, 1], tallies[:] = 0.0, 1.0, 0.0
    work = kernel.Scratch(planes[0], planes[1], planes[2, :c], planes[3, :c], *planes[4, :2])
    halves = np.zeros((2, padded, (p + 1) // 2))
    cost = kernel.visit(
        cells, block.patterns, labels, weights, factors, squares, rule, work, halves, tallies
    )
    unused = np.zeros(1)
    return Sums(halves, tallies, unused, unused, unused, np.array([cost])), None


class PatternRun(Run):
    """A `Run` over `Patterned` blocks."""

    def _pass(self, params: Params, steps: Steps, choices: Choices | None = None) -> Sums:
        (c, p), size = params.centres.shape, _group(params.centres.shape[1])
        fours, groups = -(-c // QUAD), -(-p // size)
        observed = (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(np.float64)
        v = np.zeros((fours * QUAD, groups * size))
        v[:c, :p] = params.centres
        squares = aligned(fours, groups << size, QUAD)
        by_group = (v * v).reshape(fours, QUAD, groups, size).transpose(0, 2, 3, 1)
        squares[:] = (observed @ by_group).reshape(squares.shape)
        factors = np.ascontiguousarray(-2 * v[:c, :p])
        found = self.tiles.sweep(
            partial(_summarize, factors, squares, sharing(self.choices)), None
        )[0]
        mass = (observed.T @ found.mass.reshape(fours, groups, -1, QUAD)).transpose(0, 3, 1, 2)
        sums = joined(found.sums[0], found.sums[1], p)[:c]
        return found._replace(sums=sums, mass=mass.reshape(v.shape)[:c, :p])
