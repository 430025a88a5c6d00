"""Blocks laid out for the c-means kernel, and the call that takes one pass over a block."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.local import per_thread
from gapmeans.blocks.rows import Rows
from gapmeans.cmeans.kernels.memberships import Sharing
from gapmeans.cmeans.kernels.sweep import DROP, Geometry, Kept, Scratch, Steps, Sums, visit
from gapmeans.simd.lanes import LONG, aligned

State = dict[str, NDArray]
"""The fields of `Kept` that outlive a pass."""


class Tiles(NamedTuple):
    """A block as tiles × columns × rows. Rows of NaN pad the last tile."""

    cells: NDArray
    labels: NDArray
    weights: NDArray
    n_rows: int
    start: int


def tile(x: NDArray, pad: float = np.nan, height: int | None = None) -> NDArray:
    """Lay rows × columns out as tiles."""
    n, p = x.shape
    # Not a power of two, or a tile's columns would compete for the same cache sets.
    height = height or min(3 * LONG if p <= 256 else LONG, max(-(-n // LONG), 1) * LONG)
    whole, rest = divmod(n, height)
    shape = (whole + (rest > 0), p, height)
    cells = aligned(*shape, dtype=np.float32 if x.dtype == np.float32 else np.float64)
    cells[:whole] = x[: n - rest].reshape(whole, height, p).transpose(0, 2, 1)
    if rest:
        cells[-1, :, :rest], cells[-1, :, rest:] = x[n - rest :].T, pad
    return cells


def untile(cells: NDArray, n_rows: int) -> NDArray:
    """The inverse of `tile`."""
    return cells.transpose(0, 2, 1).reshape(-1, cells.shape[1])[:n_rows]


def picked(block: Tiles, at: tuple[NDArray, NDArray]) -> Tiles:
    """The rows at some (tile, place), in tiles of their own."""
    height = block.cells.shape[2]
    labels, weights = (
        tile(line[at][:, None], pad, height)[:, 0] if line.size else line
        for line, pad in ((block.labels, -1), (block.weights, 0.0))
    )
    return Tiles(tile(block.cells[at[0], :, at[1]], height=height), labels, weights, len(at[0]), 0)


def tiled(rows: Rows, labelled: bool) -> Tiles:
    """Tile the numeric cells, any weights, and the labels if they count."""
    cells = tile(rows.x)
    labels = tile(rows.y[:, None], -1, cells.shape[2])[:, 0] if labelled else np.empty((1, 0))
    weights = np.empty((0, 0))
    if rows.weights is not None:
        weights = tile(rows.weights[:, None], 0.0, cells.shape[2])[:, 0]
    return Tiles(cells, labels, weights, len(rows.x), rows.start)


@per_thread
def _scratch(c: int, p: int, height: int, kernel: bool) -> tuple[Kept, Scratch]:
    planes, lines, pairs = aligned(3, p, height), aligned(4, height), aligned(6, c, height)
    planes[1] = 1.0
    terms = aligned(c, p, height) if kernel else np.empty((0, 0, 0))
    packing = np.empty(height + 1, np.uintp), aligned(c + 1, height)
    packing[1][:] = 0.0
    work = Scratch(planes[0], planes[1], lines[0], lines[1], pairs[0], pairs[1], terms, *packing)
    return Kept(planes[2:], *pairs[2:, None], *lines[2:, None]), work


def _joined(firsts: NDArray, lasts: NDArray, p: int) -> NDArray:
    """The sums of all columns, from those of the two halves."""
    half = (p + 1) // 2
    return np.hstack([firsts[:, :half], lasts[:, p % 2 : half]])


def take_pass(
    block: Tiles, steps: Steps, shape: Geometry, rule: Sharing, state: State, keep: tuple[str, ...]
) -> Sums:
    """Run the kernel. The arrays named in `keep` are read from `state` and left there."""
    (count, p, height), c = block.cells.shape, len(shape.centres)
    kept, work = _scratch(c, p, height, shape.decay < 0)
    if keep:
        for name in (name for name in keep if name not in state):
            state[name] = aligned(count, *getattr(kept, name).shape[1:])
        kept = kept._replace(**{name: state[name] for name in keep})
    sums, mass, spreads, spread_mass = np.zeros((4, -(-c // 4) * 4, p))
    out = Sums(sums, mass, spreads, spread_mass, np.zeros(c), np.zeros(1))
    visit(block.cells, block.labels, block.weights, steps, shape, rule, kept, work, out)
    if steps.means and steps.gaps > DROP and not shape.decay:
        sums, mass = _joined(sums, mass, p), out.um[:, None]
    return Sums(sums[:c], mass[:c], spreads[:c], spread_mass[:c], out.um, out.objective)
