"""One pass of any c-means method over a block of tiles."""

from typing import NamedTuple

from numpy.typing import NDArray

from gapmeans.cmeans.kernels import distances, sums
from gapmeans.cmeans.kernels.memberships import Sharing, assign, choose_nearest, weigh
from gapmeans.simd.compiling import kernel, part
from gapmeans.simd.lanes import WIDE, largest, load, maximum, spread, store, where
from gapmeans.simd.products import combine

# What a pass does about gaps.
SKIP = 0  # Leave them out: partial distances.
DROP = 1  # Leave their rows out.
KEEP = 2  # Use the fills of the previous pass.
BLEND = 3  # Blend the centres by the previous pass's row weights.
OPTIMISE = 4  # As BLEND, with the feature weights and kernels too.
NEAREST = 5  # Copy the nearest centre.

_SETTLED = 1e-11


class Steps(NamedTuple):
    """Which steps a pass takes, in this order."""

    gaps: int = SKIP
    assign: bool = True
    settle: int = 0
    """Alternate memberships and fills until they stop moving, for at most so many rounds."""
    blend_after: bool = False
    """Fill the gaps by the new row weights."""
    means: bool = False
    spreads: bool = False
    observed_spreads: bool = False
    """Filled cells stay out of the spreads."""
    afresh: bool = False
    """No fills were kept, so a gap with a zero divisor gets 0."""
    track: bool = False
    """Record how far each completed row's weights `um` move."""
    observed_means: bool = False
    """With a kernel's observed spreads, take those cells' part of the means too."""
    gap_means: bool = False
    """Take the filled cells' part of a kernel's means, with no new memberships."""


class Geometry(NamedTuple):
    """The centres and the distance to them."""

    centres: NDArray
    weights: NDArray
    """w^β, clusters × columns; without rows for the Euclidean distance."""
    weight_totals: NDArray
    units: NDArray
    """A 1 for each cluster."""
    decay: float
    """Below 0: one kernel a cell, K = 2^(decay·residual²)."""
    bandwidths: NDArray


class Kept(NamedTuple):
    """Results by tile. An array with one entry is scratch space that every tile reuses."""

    x: NDArray
    um: NDArray
    u: NDArray
    d: NDArray
    typical: NDArray
    noise_share: NDArray
    moved: NDArray


class Scratch(NamedTuple):
    """Working space for one tile."""

    seen: NDArray
    ones: NDArray
    counts: NDArray
    cover: NDArray
    first: NDArray
    second: NDArray
    terms: NDArray
    places: NDArray
    packed: NDArray


class Sums(NamedTuple):
    """What a pass adds up. Arrays of clusters × columns have rows padded to a multiple of four."""

    sums: NDArray
    mass: NDArray
    """For the means. With completed rows and no kernel, these are the halves of `add_halves`."""
    spreads: NDArray
    spread_mass: NDArray
    um: NDArray
    objective: NDArray


@part
def _measure(x: NDArray, use: NDArray, shape: Geometry, terms: NDArray, d: NDArray) -> None:
    if len(shape.weights) == 0:
        distances.squared(x, use, shape.centres, d)
    elif shape.decay < 0.0:
        distances.weighted_kernel(x, use, shape.centres, shape.weights, shape.decay, terms, d)
    else:
        distances.weighted(x, use, shape.centres, shape.weights, d)


@part
def _measure_partly(
    x: NDArray, shape: Geometry, factor: NDArray, work: Scratch, d: NDArray
) -> None:
    """Partial distances. Weighted ones are the mean over the observed weight, times `factor`."""
    _measure(x, work.seen, shape, work.terms, d)
    plain = d
    if len(shape.weights) > 0:
        plain = work.second
        combine(shape.weights, work.seen, work.first)
        unweighted = False
        for i in range(len(d)):
            for j in range(len(x)):
                unweighted |= shape.weights[i, j] == 0.0
        if unweighted:
            distances.squared(x, work.seen, shape.centres, plain)
    distances.scale_up(work.counts, len(x), plain)
    if len(shape.weights) > 0:
        distances.average(work.first, plain, factor, d)


@part
def _optimise(um: NDArray, shape: Geometry, work: Scratch, x: NDArray) -> None:
    v, w, seen = shape.centres, shape.weights, work.seen
    if len(shape.weights) == 0:
        sums.fill(um, v, seen, x)
    elif shape.decay < 0.0:
        sums.fill_kernel(um, shape, work, x)
    else:
        sums.fill_weighted(um, v, w, seen, x)


@part
def _set_cover(count: NDArray, width: int, gaps: int, cover: NDArray) -> None:
    """A row's weight in the objective: n_k/p under partial distances, and 0 if it is left out."""
    least = width if gaps == DROP else 1
    for r in range(0, len(count), WIDE):
        observed = load(count, r)
        weight = observed * (1.0 / width) if gaps == SKIP else spread(1.0)
        store(cover, r, where(observed >= least, weight, 0.0))


@part
def _moved(now: NDArray, before: NDArray) -> float:
    """The largest change since `before`, which is brought up to date."""
    change = spread(0.0)
    for i in range(len(now)):
        for r in range(0, now.shape[1], WIDE):
            new, old = load(now, (i, r)), load(before, (i, r))
            change = maximum(maximum(new - old, old - new), change)
            store(before, (i, r), new)
    return largest(change)


@part
def _copy(source: NDArray, target: NDArray) -> None:
    for i in range(len(source)):
        for r in range(0, source.shape[1], WIDE):
            store(target, (i, r), load(source, (i, r)))


@part
def _track(now: NDArray, before: NDArray, moved: NDArray) -> None:
    """Each row's largest change."""
    for r in range(0, now.shape[1], WIDE):
        change = spread(0.0)
        for i in range(len(now)):
            new, old = load(now, (i, r)), load(before, (i, r))
            change = maximum(maximum(new - old, old - new), change)
        store(moved, r, change)


@kernel
def visit(
    tiles: NDArray,
    labels: NDArray,
    weights: NDArray,
    steps: Steps,
    shape: Geometry,
    rule: Sharing,
    kept: Kept,
    work: Scratch,
    out: Sums,
) -> None:
    """Take `steps` on each tile (columns × rows, NaN for a gap), adding to `out`.

    `weights` is tiles × rows, or empty. They go into `um`, and cancel in a row's own fills.
    """
    v, seen, gaps = shape.centres, work.seen, steps.gaps
    partly = gaps <= DROP
    use = seen if partly else work.ones
    stored = gaps == KEEP or (gaps == OPTIMISE and len(shape.weights) > 0 and not steps.afresh)
    for t in range(len(tiles)):
        x, um = kept.x[min(t, len(kept.x) - 1)], kept.um[min(t, len(kept.um) - 1)]
        u, d = kept.u[min(t, len(kept.u) - 1)], kept.d[min(t, len(kept.d) - 1)]
        typical, noise_share = (
            kept.typical[min(t, len(kept.typical) - 1)],
            kept.noise_share[min(t, len(kept.noise_share) - 1)],
        )
        label = labels[min(t, len(labels) - 1)]

        distances.unpack(tiles[t], x, seen, work.counts, stored)
        _set_cover(work.counts, len(x), gaps, work.cover)
        if len(weights) > 0:
            for r in range(0, len(work.cover), WIDE):
                store(work.cover, r, load(work.cover, r) * load(weights, (t, r)))
        if gaps == BLEND:
            sums.fill(um, v, seen, x)
        elif gaps == OPTIMISE and not steps.gap_means:
            _optimise(um, shape, work, x)
        elif gaps == NEAREST:
            _measure_partly(x, shape, shape.units, work, d)
            choose_nearest(d, label, work.first)
            sums.fill(work.first, v, seen, x)

        for i in range(len(um)):
            sums.fetch_line(kept.um[min(t + 1, len(kept.um) - 1)], i)
        if steps.track:
            _copy(um, work.second)
        objective = 0.0
        for round_ in range(max(steps.settle, 1) if steps.assign else 0):
            if partly:
                _measure_partly(x, shape, shape.weight_totals, work, d)
            else:
                _measure(x, use, shape, work.terms, d)
            objective = assign(
                d, label, work.cover, rule, shape.bandwidths, u, um, typical, noise_share
            )
            if len(weights) > 0:
                weigh(weights[t], um)
            if not steps.settle:
                break
            _optimise(um, shape, work, x)
            if _moved(u, work.first) < _SETTLED and round_ > 0:
                break
        if steps.track:
            _track(um, work.second, kept.moved[min(t, len(kept.moved) - 1)])
        if steps.blend_after:
            sums.fill(um, v, seen, x)
        out.objective[0] += objective

        ahead = tiles[min(t + 1, len(tiles) - 1)], kept.x[min(t + 1, len(kept.x) - 1)]
        if steps.gap_means:
            sums.add_gap_means(um, shape, work, x, gaps == OPTIMISE, out, ahead)
        elif steps.means and shape.decay < 0.0 and steps.assign:
            sums.add_term_means(um, work.terms, x, use, out.sums, out.mass, ahead)
        elif steps.means and shape.decay < 0.0:
            sums.add_kernel_means(um, x, use, v, shape.decay, out.sums, out.mass, ahead)
        elif steps.means and not partly:  # Completed rows have one divisor for all columns.
            sums.add_halves(um, x, out.sums, out.mass, ahead[0])
        elif steps.means:
            sums.add_products(um, x, use, out.sums, out.mass, ahead)
        if steps.spreads:
            counted = seen if steps.observed_spreads else use
            if shape.decay < 0.0:
                sums.add_terms(um, work.terms, counted, x, out, steps.observed_means, ahead)
            else:
                sums.add_spreads(um, x, counted, v, out.spreads, out.spread_mass, ahead)
        sums.add_totals(um, out.um)
