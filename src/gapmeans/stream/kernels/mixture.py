"""The row loop of the online mixture: one pass answers a row, pools it and adds it to the sums.

Rows are measured as in the batch pass, but added one at a time, so that the sums do not depend on
where a batch ends. A row is added only to the few clusters in which it has any weight.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.mixture.kernels.conditioning import Components, Scratch, stretch
from gapmeans.mixture.kernels.sums import WEIGHTLESS, Sums, add_rows
from gapmeans.mixture.kernels.sweep import Prior, posterior, score
from gapmeans.mixture.kernels.tile import Block, Tile, count_gaps
from gapmeans.simd.compiling import kernel, part
from gapmeans.simd.lanes import TILE, load_tile, store, where
from gapmeans.stream.kernels import rows as tallied
from gapmeans.stream.kernels.rows import ColumnMap, pool_row, read, review_is_due

WILD, STUCK, NOVEL, EMPTY = 1, 2, 4, 8
"""A row's marks. The third is for a value that the model has no column for."""


class Watching(NamedTuple):
    """What the loop needs beside the mixture."""

    cutoffs: NDArray
    alarms: NDArray
    allowance: float
    forget: float
    due: float
    """The count of pooled rows at which to stop for the next step."""
    pool: NDArray
    tally: NDArray


class Answers(NamedTuple):
    """One entry a row."""

    labels: NDArray
    memberships: NDArray
    scores: NDArray


@kernel
def enter(table: NDArray, columns: ColumnMap, flat: NDArray, x: NDArray, marks: NDArray) -> None:
    """Scale and mark rows whose columns are all numbers in use. `flat` has three lines."""
    for k in range(len(table)):
        _, present, wild, _ = read(table[k], columns, False, flat[2], flat)
        marks[k] = WILD * wild + EMPTY * (not present)
        for j in range(x.shape[1]):
            x[k, j] = flat[0, j] if flat[1, j] else np.nan


@part
def _weigh(
    block: Block,
    first: int,
    gap: int,
    components: Components,
    prior: Prior,
    tile: Tile,
    work: Scratch,
) -> int:
    """Score the tile from row `first` and gap `gap` on, and return the next tile's first gap.

    `work.u` gets the memberships among the clusters; `by_row`, the density and the background's.
    """
    c, last = len(components.centres), len(block.x) - 1
    for r in range(TILE):
        tile.rows[0, r], tile.rows[1, r] = min(first + r, last), gap
        gap += count_gaps(block.x[first + r]) if first + r < last and len(block.sites) else 0
    score(block, components, prior, tile, work, 2)
    posterior(work.u[:c], work.by_row)
    store(work.by_row, 1, where(load_tile(tile.exact, 0) > 0.0, load_tile(work.u, c), -1e300))
    posterior(work.by_row, work.u[c:])
    store(work.by_row, 0, load_tile(work.u, c))
    for i in range(c):
        weights = load_tile(work.u, i) * (1.0 - load_tile(work.by_row, 1))
        store(work.weights, i, weights / stretch(components, tile, work, i))
    return gap


@part
def _add(
    levels: NDArray, r: int, components: Components, tile: Tile, work: Scratch, out: Sums
) -> None:
    lost, work.kept[0] = work.by_row[1, r], r
    out.scalars[0] += work.by_row[0, r]
    out.scalars[1] += lost
    for i in range(len(components.centres)):
        work.u[i, r] *= 1.0 - lost
        if work.u[i, r] > WEIGHTLESS:
            out.mass[i] += work.u[i, r]
            out.tau_mass[i] += work.weights[i, r]
            add_rows(components, i, work.kept[:1], tile, work, out)
            for level in levels:
                if level >= 0:
                    out.counts[i, level] += work.u[i, r]


@kernel
def run(
    table: NDArray,
    marks: NDArray,
    block: Block,
    components: Components,
    prior: Prior,
    tile: Tile,
    work: Scratch,
    watch: Watching,
    out: Sums,
    found: Answers,
) -> int:
    """Answer and learn rows until a step or a review is due, and return their number."""
    (n, p), c, tally, gap = block.x.shape, len(watch.cutoffs), watch.tally, 0
    for k in range(n):
        r = k % TILE
        if r == 0:
            gap = _weigh(block, k, gap, components, prior, tile, work)
        u, label, empty = work.u, 0, marks[k] & EMPTY
        for i in range(c):
            label = i if u[i, r] > u[label, r] else label
            found.memberships[k, i] = 1.0 / c if empty else u[i, r]
        remoteness = work.q[label, r] / np.sqrt(max(tile.exact[r] / max(p, 1), 1e-9))
        oddness = max(work.by_row[1, r], remoteness / (remoteness + watch.cutoffs[label]))
        oddness = 1.0 if marks[k] & WILD else 0.0 if empty else oddness
        found.labels[k] = -1 if empty else label
        found.scores[k] = 1.0 if marks[k] & STUCK else oddness
        if oddness <= 0.5 and not empty:
            _add(block.levels[k], r, components, tile, work, out)

        tally[tallied.ROWS] += 1.0
        present = False
        for cell in table[k]:
            present |= cell == cell
        if present:
            surprising = oddness > watch.alarms[label] and not marks[k] & STUCK
            page = tally[tallied.SURPRISE] + surprising - watch.allowance
            tally[tallied.SURPRISE] = max(page, 0.0)
            tally[tallied.NOVELTY] += (marks[k] & NOVEL) > 0
            pool_row(table[k], watch.forget, watch.pool, tally)
            if tally[tallied.KEPT] >= watch.due or review_is_due(tally):
                return k + 1
    return n
