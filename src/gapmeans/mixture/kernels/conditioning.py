"""Multivariate t densities of incomplete rows, and the conditional moments of their gaps.

Let e be a row's residual with any values in its gaps M, here those of cells at 0, and g = Λe. The
squared distance of its exact cells is eᵀg − g_Mᵀ Λ_MM⁻¹ g_M. The gaps' conditional means lie
−Λ_MM⁻¹ g_M from those values, and their conditional scale is Λ_MM⁻¹.
"""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from gapmeans.mixture.kernels.bounds import narrow
from gapmeans.mixture.kernels.tile import Tile, at_gap, packed
from gapmeans.simd.compiling import part
from gapmeans.simd.elementary import log
from gapmeans.simd.lanes import TILE, load_tile, maximum, only, store, tile_like
from gapmeans.simd.products import combine

NORMAL = 1e10
"""The degrees of freedom that stand for infinity. The density is then exactly the normal one."""


class Components(NamedTuple):
    """The components' densities. Numeric columns are padded with zeros to whole registers."""

    centres: NDArray
    precisions: NDArray
    """Λ: clusters × columns × columns. A diagonal one has one line, and a shared one is alone."""
    products: NDArray
    """Λ times each centre, if the clusters share it; else empty."""
    diagonal: bool
    offsets: NDArray
    """−½ log det Σ."""
    normalisers: NDArray
    """The log of a t density's constant, by the number of observed cells."""
    dof: float
    log_probabilities: NDArray
    """Categories × clusters and then the background, padded to whole fours. A line of zeros comes
    first, for gaps, since a test for one would often be mispredicted."""
    background_cell: float
    """The background's log density for each numeric cell."""


class Scratch(NamedTuple):
    """Working space for one tile, and what a pass has found of it so far."""

    e: NDArray
    g: NDArray
    column: NDArray
    lines: NDArray
    """Three arrays like the tile's. The last stays 0."""
    firsts: NDArray
    fills: NDArray
    """Clusters × gaps × lanes: the conditional means."""
    tables: NDArray
    """Clusters × pairs of gaps × lanes: −Λ_MM⁻¹. Clusters that share it have the first alone."""
    effects: NDArray
    q: NDArray
    u: NDArray
    """Log densities in the clusters and then the background; later, memberships."""
    weights: NDArray
    by_row: NDArray
    """Two lines of lanes."""
    by_cluster: NDArray
    kept: NDArray
    window: NDArray


@part
def _invert(
    precision: NDArray, tile: Tile, m: int, diagonal: bool, table: NDArray, column: NDArray
) -> Any:
    """Put −Λ_MM⁻¹ into `table`, by sweeping, and return log det Λ_MM."""
    for a in range(m):
        for b in range(a if diagonal else 0, a + 1):
            at = packed(a, b, diagonal)
            store(table, at, at_gap(precision, tile.pairs[at], a, tile, a == b))
    log_det, product = tile_like(tile.exact, 0.0), tile_like(tile.exact, 1.0)
    for k in range(m):
        pivot = load_tile(table, packed(k, k, diagonal))
        inverse = 1.0 / pivot
        product *= pivot
        if k & 7 == 7 or k == m - 1:  # Often enough that the product stays in range.
            log_det, product = log_det + log(product), tile_like(tile.exact, 1.0)
        size, at = 0 if diagonal else m, packed(k, 0, False)
        for a in range(size):
            store(column, a, load_tile(table, at))
            at += 1 if a < k else a + 1
        first = 0
        for a in range(size):
            factor = load_tile(column, a) * inverse
            if a == k:
                for b in range(a):
                    store(table, first + b, load_tile(column, b) * inverse)
            else:
                for b in range(a + 1):
                    entry = load_tile(table, first + b) - factor * load_tile(column, b)
                    store(table, first + b, entry)
                if a > k:
                    store(table, first + k, factor)
            first += a + 1
        store(table, packed(k, k, diagonal), 0.0 - inverse)
    return log_det


@part
def _independent(centre: NDArray, precision: NDArray, tile: Tile, fills: NDArray) -> Any:
    q = tile_like(tile.x, 0.0)
    for j in range(len(tile.x)):
        e = load_tile(tile.x, j) - load_tile(tile.seen, j) * centre[j]
        q += e * precision[0, j] * e
    for a in range(len(fills)):
        store(fills, a, at_gap(centre, tile.columns[a], a, tile, 0.0))
    return q


@part
def _correlated(
    components: Components, i: int, tile: Tile, table: NDArray, fills: NDArray, work: Scratch
) -> Any:
    """With a shared Λ, `work.e` holds Λx, which serves every cluster."""
    centre, q = components.centres[i], tile_like(tile.x, 0.0)
    if len(components.products) > 0:
        for j in range(len(tile.x)):
            g = load_tile(work.e, j) - components.products[i, j]
            q += (load_tile(tile.x, j) - centre[j]) * g
            store(work.g, j, g)
    else:
        for j in range(len(tile.x)):
            store(work.e, j, load_tile(tile.x, j) - centre[j])
        combine(components.precisions[i], work.e, work.g)
        q1 = q2 = q3 = q  # Sums that take turns need not wait for each other.
        for j in range(len(tile.x)):
            q, q1, q2, q3 = q1, q2, q3, q + load_tile(work.e, j) * load_tile(work.g, j)
        q += q1 + q2 + q3
    for a in range(len(fills)):
        store(work.column, a, at_gap(work.g, tile.cells[a], a, tile, 0.0))
    for a in range(len(fills)):
        fill, at = tile_like(fills, 0.0), packed(a, 0, False)
        for b in range(len(fills)):
            fill += load_tile(table, at) * load_tile(work.column, b)
            at += 1 if b < a else b + 1
        store(fills, a, fill)
        q += fill * load_tile(work.column, a)
    return q


@part
def stretch(components: Components, tile: Tile, work: Scratch, i: int) -> Any:
    """1/τ, where the weight τ is (ν + n_k)/(ν + q)."""
    return (load_tile(work.q, i) + components.dof) / (load_tile(tile.exact, 0) + components.dof)


@part
def table_of(work: Scratch, i: int) -> int:
    """Which of the tables is a cluster's."""
    return min(i, len(work.tables) - 1)


@part
def measure(components: Components, tile: Tile, m: int, work: Scratch) -> None:
    """Give each cluster its `q`, `u`, `fills` and table, by the exact cells. m counts the gaps."""
    shared, log_det = len(components.products) > 0, tile_like(tile.exact, 0.0)
    for r in range(TILE):
        work.by_row[0, r] = components.normalisers[len(tile.x) - tile.rows[2, r]]
    if shared:
        combine(components.precisions[0], tile.x, work.e)
    for i in range(len(components.centres)):
        table, fills = work.tables[table_of(work, i)], work.fills[i, :m]
        if i == 0 or not shared:
            log_det = _invert(
                components.precisions[i], tile, m, components.diagonal, table, work.column
            )
        elif i < len(work.tables):
            for a in range(packed(m, 0, False)):
                store(table, a, load_tile(work.tables, (0, a)))
        if components.diagonal:
            q = _independent(components.centres[i], components.precisions[i], tile, fills)
        else:
            q = _correlated(components, i, tile, table, fills, work)
        store(work.q, i, only(load_tile(tile.exact, 0) > 0.0, maximum(q, 0.0)))
        drop = load_tile(work.q, i)
        if components.dof < NORMAL:
            freedom = load_tile(tile.exact, 0) + components.dof
            drop = log(drop * (1.0 / components.dof) + 1.0) * freedom
        drop = log_det + drop
        store(work.u, i, load_tile(work.by_row, 0) + components.offsets[i] - drop * 0.5)


@part
def heed_sites(components: Components, tile: Tile, m: int, work: Scratch, rounds: int) -> None:
    """Narrow the gaps' distributions by their sites. Only the first round bears on the
    densities."""
    for i in range(len(components.centres)):
        for turn in range(1 if components.diagonal else rounds):
            laid = components.diagonal, work.fills[i], work.tables[i], work.column, work.effects[i]
            gained = narrow(tile.sites[:m], stretch(components, tile, work, i), *laid, turn > 0)
            store(work.u, i, load_tile(work.u, i) + gained)
