"""Sixteen rows side by side, one to a lane, with lists of where their gaps lie.

Lane r of "gap a" is row r's a-th gap, whatever its column. A row with fewer gaps than the most is
padded in a way that changes no bit of its results.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.kernels.compiling import part
from gapmeans.kernels.lanes import TILE, flat, store, tile_like


class Block(NamedTuple):
    """Rows as the kernel takes them."""

    x: NDArray
    levels: NDArray
    """The categories, numbered across all columns; −1 is a gap."""
    y: NDArray
    weights: NDArray
    """0 for a row with nothing observed."""
    sites: NDArray
    """For each numeric gap in row order, what `bounds` knows of it. Empty if nothing of any."""
    most_gaps: int
    densities: NDArray
    """Log densities to add in each cluster and, last, the background. Usually empty."""


class Tile(NamedTuple):
    """The arrays of numbers end in the lanes, but for `lines`."""

    rows: NDArray
    """3 × lanes: each row's number, that of its first gap in the block, and its count of gaps."""
    x: NDArray
    """0 in the gaps."""
    seen: NDArray
    lines: NDArray
    """`x`, row by row, padded with zeros to whole registers."""
    exact: NDArray
    """Each row's count of exact cells."""
    gaps: NDArray
    """For each gap, row by row: its column, and its place in an array of gaps × lanes."""
    pairs: NDArray
    """For each pair of a row's gaps: its place in a matrix, and in a packed table × lanes."""
    starts: NDArray
    """2 × (lanes + 1): where each row's gaps and pairs begin in their lists."""
    sites: NDArray
    """Gaps × 4 × lanes."""


@part
def packed(a: int, b: int, diagonal: bool) -> int:
    """Where entry (a, b ≤ a) lies in a table of the lower triangle, or of the diagonal alone."""
    return a if diagonal else (a * (a + 1) >> 1) + b


@part
def count_gaps(row: NDArray) -> int:
    """Of one row."""
    m = 0
    for j in range(len(row)):
        m += row[j] != row[j]
    return m


@part
def load(block: Block, diagonal: bool, tile: Tile) -> int:
    """Lay out the rows whose numbers `tile.rows` has, and return their most gaps."""
    p, stride, most, n_gaps, n_pairs = block.x.shape[1], tile.lines.shape[1], 0, 0, 0
    x, seen, gaps, pairs = flat(tile.x), flat(tile.seen), flat(tile.gaps), flat(tile.pairs)
    for r in range(TILE):
        row, line, first = flat(block.x[tile.rows[0, r]]), flat(tile.lines[r]), n_gaps
        for j in range(p):
            cell = row[j]
            gaps[2 * n_gaps] = j
            n_gaps += cell != cell
            x[j * TILE + r] = line[j] = cell if cell == cell else 0.0
        m = n_gaps - first
        for a in range(m):
            column = np.intp(gaps[2 * (first + a)])
            gaps[2 * (first + a) + 1] = a * TILE + r
            for b in range(a if diagonal else 0, a + 1):
                pairs[2 * n_pairs] = (0 if diagonal else column * stride) + gaps[2 * (first + b)]
                pairs[2 * n_pairs + 1] = packed(a, b, diagonal) * TILE + r
                n_pairs += 1
        tile.rows[2, r], tile.exact[r], most = m, p - m, max(most, m)
        tile.starts[0, r + 1], tile.starts[1, r + 1] = n_gaps, n_pairs
    if diagonal:
        for j in range(p):
            store(tile.seen, j, tile_like(tile.seen, 1.0))
        for gap in range(n_gaps):
            seen[gaps[2 * gap] * TILE + gaps[2 * gap + 1] % TILE] = 0.0
    if len(block.sites) > 0:
        for r in range(TILE):
            for a in range(most):
                for part_ in range(4):
                    nothing = -np.inf if part_ == 0 else np.inf if part_ == 1 else 0.0
                    real = a < tile.rows[2, r]
                    tile.sites[a, part_, r] = (
                        block.sites[tile.rows[1, r] + a, part_] if real else nothing
                    )
    return most
