"""Sixteen rows side by side, one to a lane, with the places of their gaps.

Lane r of "gap a" is row r's a-th gap, whatever its column. A row with fewer gaps than the most is
padded in a way that changes no bit of its results.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.simd.compiling import part
from gapmeans.simd.lanes import TILE, flat, gather, load_tile, store, tile_like, where

_LANES = np.arange(TILE, dtype=np.float32)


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
    columns: NDArray
    """Gaps, and one more, × lanes: each gap's column. As padding, any column will do."""
    cells: NDArray
    """Gaps × lanes: each gap's place in an array like `x`."""
    pairs: NDArray
    """Packed pairs of gaps × lanes: their place in a matrix, or in its diagonal alone."""
    sites: NDArray
    """Gaps × 4 × lanes."""


@part
def packed(a: int, b: int, diagonal: bool) -> int:
    """Where entry (a, b ≤ a) lies in a table of the lower triangle, or of the diagonal alone."""
    return a if diagonal else (a * (a + 1) >> 1) + b


@part
def at_gap(array: NDArray, places: NDArray, a: int, tile: Tile, padding: float) -> Any:
    """The array's cells at a line of places, in the rows that have a gap a."""
    return where(len(tile.x) - load_tile(tile.exact, 0) > a, gather(array, places), padding)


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
    p, most, x, columns = block.x.shape[1], 0, flat(tile.x), flat(tile.columns)
    for r in range(TILE):
        row, line, at = flat(block.x[tile.rows[0, r]]), flat(tile.lines[r]), r
        for j in range(p):
            cell, columns[at] = row[j], j
            at += TILE * (cell != cell)
            x[j * TILE + r] = line[j] = cell if cell == cell else 0.0
        m = at // TILE
        tile.rows[2, r], tile.exact[r], most = m, p - m, max(most, m)
    for a in range(most):
        own = load_tile(tile.columns, a)
        store(tile.cells, a, own * TILE + load_tile(_LANES, 0))
        for b in range(a if diagonal else 0, a + 1):
            places = own if diagonal else own * tile.lines.shape[1] + load_tile(tile.columns, b)
            store(tile.pairs, packed(a, b, diagonal), places)
    if diagonal:
        for j in range(p):
            store(tile.seen, j, tile_like(tile.seen, 1.0))
        for r in range(TILE):
            for a in range(tile.rows[2, r]):
                tile.seen[columns[a * TILE + r], r] = 0.0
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
