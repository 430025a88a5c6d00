"""Blocks laid out for the c-means kernel, and the call that takes one pass over a block."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.engine.blocks import Rows
from gapmeans.kernels.cmeans import Geometry, Kept, Scratch, Steps, Totals, aligned, visit
from gapmeans.kernels.memberships import Sharing

State = dict[str, NDArray]
"""The fields of `Kept` that outlive a pass."""


class Tiles(NamedTuple):
    """A block as tiles × columns × rows. Rows of NaN pad the last tile."""

    cells: NDArray
    labels: NDArray
    n_rows: int
    start: int


def tile(x: NDArray, pad: float = np.nan, height: int | None = None) -> NDArray:
    """Lay rows × columns out as tiles."""
    n, p = x.shape
    # An odd number of cache lines, so that a tile's columns do not compete for the same sets.
    height = height or min(120 if p <= 256 else 24, max(-(-n // 8) * 8, 8))
    whole, rest = divmod(n, height)
    shape = (whole + (rest > 0), p, height)
    cells = np.empty(shape, np.float32) if x.dtype == np.float32 else aligned(*shape)
    cells[:whole] = x[: n - rest].reshape(whole, height, p).transpose(0, 2, 1)
    if rest:
        cells[-1, :, :rest], cells[-1, :, rest:] = x[n - rest :].T, pad
    return cells


def untile(cells: NDArray, n_rows: int) -> NDArray:
    """The inverse of `tile`."""
    return cells.transpose(0, 2, 1).reshape(-1, cells.shape[1])[:n_rows]


def tiled(rows: Rows, labelled: bool) -> Tiles:
    """Tile the numeric cells, and the labels if they count."""
    cells = tile(rows.x)
    labels = tile(rows.y[:, None], -1, cells.shape[2])[:, 0] if labelled else np.empty((1, 0))
    return Tiles(cells, labels, len(rows.x), rows.start)


def take_pass(
    block: Tiles, steps: Steps, shape: Geometry, rule: Sharing, state: State, keep: tuple[str, ...]
) -> Totals:
    """Run the kernel. The arrays named in `keep` are read from `state` and left there."""
    count, p, height = block.cells.shape
    c = len(shape.centres)
    arrays = {}
    for name in Kept._fields:
        extent = {"x": (p, height), "stray": (height,)}.get(name, (c, height))
        if name in keep and name not in state:
            state[name] = aligned(count, *extent)
        arrays[name] = state[name] if name in keep else aligned(1, *extent)
    planes, lines, pairs = aligned(2, p, height), aligned(2, height), aligned(2, c, height)
    planes[1] = 1.0
    terms = aligned(c, p, height) if shape.decay < 0 else np.empty((0, 0, 0))
    work = Scratch(planes[0], planes[1], lines[0], lines[1], pairs[0], pairs[1], terms)
    padded = -(-c // 4) * 4
    out = Totals(np.zeros((padded, p)), np.zeros((padded, p)), np.zeros(c), np.zeros(1))
    visit(block.cells, block.labels, steps, shape, rule, Kept(**arrays), work, out)
    return Totals(out.sums[:c], out.mass[:c], out.pull, out.objective)
