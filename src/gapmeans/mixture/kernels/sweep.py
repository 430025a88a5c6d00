"""The E step of a mixture of Student-t and multinomial distributions, over a block of rows."""

from typing import NamedTuple

from numpy.typing import NDArray

from gapmeans.mixture.kernels.bounds import effect_at, site_at, without
from gapmeans.mixture.kernels.conditioning import (
    Components,
    Scratch,
    heed_sites,
    measure,
    stretch,
    table_of,
)
from gapmeans.mixture.kernels.course import Course, begin, maximise
from gapmeans.mixture.kernels.sums import Sums, add_tile
from gapmeans.mixture.kernels.tile import Block, Tile, count_gaps, load, packed
from gapmeans.simd.compiling import kernel, part
from gapmeans.simd.elementary import LOG2_E, exp2, log
from gapmeans.simd.lanes import (
    QUAD,
    TILE,
    largest,
    load_quad,
    load_tile,
    maximum,
    minimum,
    only,
    spread_quad,
    store,
    tile_like,
    total,
    where,
)

WINDOW = 1024
"""So many rows at a time are sorted by their counts of gaps, so that a tile has little padding."""


class Prior(NamedTuple):
    """What is known of a row's component before its cells are seen."""

    log_shares: NDArray
    """Of the components, and then of the background."""
    clusters: NDArray
    """The cluster that each of those belongs to, as labels number them. The background's is −1."""
    label_penalty: float
    """What a labelled row's log density loses in the components of any other cluster."""
    unlabelled_weight: float


class Report(NamedTuple):
    """Results by row, and by gap in row order; `u` is left as log densities. Empty: not wanted."""

    u: NDArray
    q: NDArray
    density: NDArray
    background: NDArray
    means: NDArray
    scales: NDArray


@part
def _add_other_densities(block: Block, components: Components, tile: Tile, work: Scratch) -> None:
    """Of each row's categories, and any that the block has ready made."""
    c, line = len(components.centres), work.by_cluster
    for r in range(TILE):
        k = tile.rows[0, r]
        if block.levels.shape[1]:
            for i in range(0, c + 1, QUAD):
                added = spread_quad(0.0)
                for level in block.levels[k]:
                    added += load_quad(components.log_probabilities, (level + 1, i))
                store(line, i, added)
            for i in range(c + 1):
                work.u[i, r] += line[i]
        for i in range(c + 1 if len(block.densities) else 0):
            work.u[i, r] += block.densities[k, i]


@part
def _add_prior(block: Block, prior: Prior, tile: Tile, work: Scratch) -> None:
    for i in range(len(prior.log_shares)):
        store(work.u, i, load_tile(work.u, i) + prior.log_shares[i])
    for r in range(TILE if prior.label_penalty else 0):
        label = block.y[tile.rows[0, r]]
        for i in range(len(prior.clusters) if label >= 0 else 0):
            work.u[i, r] -= 0.0 if prior.clusters[i] == label else prior.label_penalty


@part
def score(
    block: Block, components: Components, prior: Prior, tile: Tile, work: Scratch, rounds: int
) -> int:
    """Load a tile, find its joint log densities, and return its most gaps.

    `rounds` is for its sites.
    """
    m = load(block, components.diagonal, tile)
    measure(components, tile, m, work)
    background = load_tile(tile.exact, 0) * components.background_cell
    if len(block.sites) > 0:
        heed_sites(components, tile, m, work, rounds)
        for a in range(m):  # The background takes a site as at most one deviation wide.
            low, high, _, _ = site_at(tile.sites, a)
            mass = log(minimum(high - low, 1.0)) + components.background_cell
            background += only(maximum(low, 0.0 - high) > -1e300, mass)
    store(work.u, len(components.centres), background)
    _add_other_densities(block, components, tile, work)
    _add_prior(block, prior, tile, work)
    return m


@part
def posterior(u: NDArray, log_totals: NDArray) -> None:
    """Turn log densities into memberships, and put the logs of their totals in the first line."""
    peak, mass = load_tile(u, 0), tile_like(u, 0.0)
    for i in range(1, len(u)):
        peak = maximum(load_tile(u, i), peak)
    for i in range(len(u)):
        density = exp2((load_tile(u, i) - peak) * LOG2_E)
        store(u, i, density)
        mass += density
    norm = 1.0 / mass
    for i in range(len(u)):
        store(u, i, load_tile(u, i) * norm)
    store(log_totals, 0, peak + log(mass))


@part
def _report_gaps(
    sited: bool, components: Components, tile: Tile, m: int, work: Scratch, report: Report
) -> None:
    """The distribution of each gap. That of a bounded cell is yet to be cut to its bounds."""
    for i in range(len(components.centres)):
        for a in range(m):
            store(work.by_row, 0, load_tile(work.fills, (i, a)))
            store(
                work.by_row,
                1,
                0.0 - load_tile(work.tables[table_of(work, i)], packed(a, a, components.diagonal)),
            )
            if sited:
                low, high, _, floor = site_at(tile.sites, a)
                mean, scale = load_tile(work.by_row, 0), load_tile(work.by_row, 1)
                hard = only(floor == 0.0, only(maximum(low, 0.0 - high) > -1e300, 1.0))
                if largest(hard) > 0.0:
                    factor = stretch(components, tile, work, i)
                    free, variance = without(effect_at(work.effects[i], a), mean, scale * factor)
                    store(work.by_row, 0, where(hard > 0.0, free, mean))
                    store(work.by_row, 1, where(hard > 0.0, variance / factor, scale))
            for r in range(TILE):
                if a < tile.rows[2, r]:
                    gap = tile.rows[1, r] + a
                    report.means[gap, i], report.scales[gap, i] = (
                        work.by_row[0, r],
                        work.by_row[1, r],
                    )


@part
def _visit_tile(
    block: Block,
    given: NDArray,
    components: Components,
    prior: Prior,
    tile: Tile,
    real: int,
    work: Scratch,
    out: Sums,
    report: Report,
) -> None:
    """Of the tile's rows, the last is repeated after the first `real`."""
    c, rows = len(components.centres), tile.rows[0]
    m = score(block, components, prior, tile, work, 1 + (len(report.means) + len(out.mass) > 0))
    for r in range(real if len(report.u) > 0 else 0):
        if tile.exact[r] == 0.0 and len(block.densities) == 0:
            work.u[c, r] = -1e300
        for i in range(c):
            report.u[rows[r], i], report.q[rows[r], i] = work.u[i, r], work.q[i, r]
    if len(report.means) > 0:
        _report_gaps(len(block.sites) > 0, components, tile, m, work, report)
    posterior(work.u, work.by_row)
    for r in range(TILE):
        k = rows[r]
        if len(report.u) > 0 and r < real:
            report.density[k], report.background[k] = work.by_row[0, r], work.u[c, r]
        weight = block.weights[k] * (1.0 if block.y[k] >= 0 else prior.unlabelled_weight)
        work.by_row[1, r] = weight if r < real else 0.0
        for i in range(c if len(given) > 0 else 0):
            work.u[i, r] = given[k, i]
    if len(out.mass) > 0:
        weights = load_tile(work.by_row, 1)
        for i in range(c + 1):
            store(work.u, i, load_tile(work.u, i) * weights)
        out.scalars[0] += total(weights * load_tile(work.by_row, 0))
        out.scalars[1] += total(load_tile(work.u, c))
        add_tile(block, components, tile, m, work, out)


@part
def _sort(x: NDArray, first_gap: int, window: NDArray) -> int:
    """Fill `window` with the rows' order by gaps, their counts and their first gaps' numbers."""
    order, counts, firsts, places = window[0], window[1], window[2], window[3]
    for m in range(WINDOW):
        places[m] = 0
    for k in range(len(x)):
        m = count_gaps(x[k])
        counts[k], firsts[k], first_gap = min(m, WINDOW - 2), first_gap, first_gap + m
        places[counts[k] + 1] += 1
    for m in range(1, WINDOW):
        places[m] += places[m - 1]
    for k in range(len(x)):
        order[places[counts[k]]] = k
        places[counts[k]] += 1
    return first_gap


@kernel
def visit(
    block: Block,
    given: NDArray,
    components: Components,
    prior: Prior,
    tile: Tile,
    work: Scratch,
    out: Sums,
    report: Report,
    course: Course,
) -> int:
    """Score the rows and add up their sums, by the posterior unless memberships are `given`.

    On a `course`, go on until it settles. Returns how many sweeps that took, 0 if it did not
    settle, and −1 if a scale matrix had no inverse.
    """
    for sweep in range(max(len(course.objectives), 1)):
        if sweep and not begin(course, components, prior.log_shares, out):
            return -1
        gap = 0
        for start in range(0, len(block.x), WINDOW):
            n = min(WINDOW, len(block.x) - start)
            gap = _sort(block.x[start : start + n], gap, work.window)
            for first in range(0, n, TILE):
                for r in range(TILE):
                    k = work.window[0, min(first + r, n - 1)]
                    tile.rows[0, r], tile.rows[1, r] = start + k, work.window[2, k]
                real = min(TILE, n - first)
                _visit_tile(block, given, components, prior, tile, real, work, out, report)
        if len(course.objectives) and maximise(course, sweep, components, out):
            return sweep + 1
    return 0
