"""Adding a tile's rows to the sums of the M step."""

from typing import NamedTuple

from numpy.typing import NDArray

from gapmeans.mixture.kernels.conditioning import Components, Scratch, stretch, table_of
from gapmeans.mixture.kernels.tile import Block, Tile, packed
from gapmeans.simd.compiling import part
from gapmeans.simd.lanes import (
    QUAD,
    TILE,
    flat,
    full_like,
    full_width,
    load_full,
    load_quad,
    load_tile,
    maximum,
    store,
    tile_like,
    total,
)
from gapmeans.simd.products import add_outer, combine

WEIGHTLESS = 1e-12
"""A row is not added to a cluster in which it has less than this share of its weight."""


class Sums(NamedTuple):
    """A pass's sums about the present centres, padded like the components. Empty: not wanted."""

    mass: NDArray
    """Σ u."""
    tau_mass: NDArray
    """Σ uτ."""
    first: NDArray
    second: NDArray
    """Lower triangles, or single lines. One alone is for all clusters; sums are then about 0."""
    counts: NDArray
    """Σ u: gaps, and then the categories, × clusters."""
    scalars: NDArray
    """The log-likelihood and the background's mass."""


@part
def _completed(
    centre: NDArray, fills: NDArray, weights: NDArray, kept: NDArray, tile: Tile, work: Scratch
) -> None:
    """Put some rows' completed residuals into `work.lines`, and beside them their weighted ones."""
    columns, values, counts, n = flat(tile.columns), flat(fills), flat(tile.rows[2]), len(kept)
    e, weighted, lanes, middle = work.lines[0], work.lines[1], flat(kept), flat(centre)
    for h in range(0, len(centre), full_width(e)):
        own = load_full(centre, (h,))
        for k in range(n):
            store(e, (k, h), load_full(tile.lines, (lanes[k], h)) - own)
    for k in range(n):
        line = flat(e[k])
        for at in range(lanes[k], counts[lanes[k]] * TILE, TILE):
            line[columns[at]] = values[at] - middle[columns[at]]
    for h in range(0, len(centre), full_width(e)):
        for k in range(n):
            store(weighted, (k, h), load_full(e, (k, h)) * flat(weights)[lanes[k]])


@part
def _add_scatter(
    table: NDArray,
    u: NDArray,
    kept: NDArray,
    diagonal: bool,
    tile: Tile,
    work: Scratch,
    second: NDArray,
) -> None:
    """second += Σ uτ·eeᵀ, and on the gaps u·Λ_MM⁻¹: the scatter that their fills leave out."""
    e, weighted = work.lines[0, : len(kept)], work.lines[1, : len(kept)]
    if diagonal:
        for h in range(0, e.shape[1], full_width(e)):
            added = full_like(e, 0.0)
            for n in range(len(e)):
                added += load_full(e, (n, h)) * load_full(weighted, (n, h))
            store(second, (0, h), load_full(second, (0, h)) + added)
    else:
        add_outer(e, weighted, second, True)
    pairs, cells, sums = flat(tile.pairs), flat(table), flat(second)
    for k in range(len(kept)):
        r = flat(kept)[k]
        share, m = second.dtype.type(flat(u)[r]), flat(tile.rows[2])[r]
        for at in range(r, TILE * (m if diagonal else packed(m, 0, False)), TILE):
            sums[pairs[at]] -= share * cells[at]


@part
def add_rows(
    components: Components, i: int, kept: NDArray, tile: Tile, work: Scratch, out: Sums
) -> None:
    """Add the `kept` lanes to cluster i, by `work.u` and by `work.weights`, which is uτ."""
    _completed(components.centres[i], work.fills[i], work.weights[i], kept, tile, work)
    for h in range(0, out.first.shape[1], full_width(work.lines)):
        added = full_like(work.lines, 0.0)
        for n in range(len(kept)):
            added += load_full(work.lines, (1, n, h))
        store(out.first, (i, h), load_full(out.first, (i, h)) + added)
    table = work.tables[table_of(work, i)]
    _add_scatter(table, work.u[i], kept, components.diagonal, tile, work, out.second[i])


@part
def _add_pooled(m: int, tile: Tile, work: Scratch, out: Sums) -> None:
    """Sums about 0, with all the clusters' scatter at once: that of each row's mean completion,
    and that of its completions about their mean."""
    c, whole, fills = len(work.fills), tile_like(work.weights, 0.0), work.column
    combine(work.weights, tile.lines, work.firsts)
    for i in range(c):
        columns, first, values = flat(tile.columns), flat(work.firsts[i]), flat(fills)
        for a in range(m):
            store(fills, a, load_tile(work.weights, i) * load_tile(work.fills, (i, a)))
        for at in range(m * TILE):
            first[columns[at]] += values[at]
        for h in range(0, out.first.shape[1], full_width(fills)):
            store(out.first, (i, h), load_full(out.first, (i, h)) + load_full(work.firsts, (i, h)))
        whole += load_tile(work.weights, i)
    for a in range(m):
        added = tile_like(fills, 0.0)
        for i in range(c):
            added += load_tile(work.weights, i) * load_tile(work.fills, (i, a))
        store(fills, a, added / maximum(whole, 1e-30))
        for i in range(c):
            store(work.fills, (i, a), load_tile(work.fills, (i, a)) - load_tile(fills, a))
        for b in range(a + 1):
            at, entry = packed(a, b, False), tile_like(work.u, 0.0)
            for i in range(c):
                apart = load_tile(work.fills, (i, a)) * load_tile(work.fills, (i, b))
                entry += load_tile(work.u, i) * load_tile(work.tables[table_of(work, i)], at)
                entry -= load_tile(work.weights, i) * apart
            store(work.tables, (0, at), entry)
    store(work.weights, 0, whole)
    store(work.u, 0, tile_like(work.u, 1.0))
    for r in range(TILE):
        work.kept[r] = r
    _completed(work.lines[2, 0], fills, work.weights[0], work.kept, tile, work)
    _add_scatter(work.tables[0], work.u[0], work.kept, False, tile, work, out.second[0])


@part
def add_tile(
    block: Block, components: Components, tile: Tile, m: int, work: Scratch, out: Sums
) -> None:
    """Add all rows, by their weighted memberships `work.u`. `work.by_row[1]` has the weights."""
    c, pooled = len(components.centres), len(out.second) < len(components.centres)
    for r in range(TILE if block.levels.shape[1] else 0):
        for i in range(c):
            work.by_cluster[i] = work.u[i, r]
        for level in block.levels[tile.rows[0, r]]:
            for i in range(0, c, QUAD):
                added = load_quad(out.counts, (level + 1, i)) + load_quad(work.by_cluster, i)
                store(out.counts, (level + 1, i), added)
    for i in range(c):
        weights, n = load_tile(work.u, i) / stretch(components, tile, work, i), 0
        store(work.weights, i, weights)
        out.mass[i] += total(load_tile(work.u, i))
        out.tau_mass[i] += total(weights)
        for r in range(TILE if len(tile.x) and not pooled else 0):
            work.kept[n] = r
            n += work.u[i, r] > work.by_row[1, r] * WEIGHTLESS
        if n:
            add_rows(components, i, work.kept[:n], tile, work, out)
    if pooled:
        _add_pooled(m, tile, work, out)
