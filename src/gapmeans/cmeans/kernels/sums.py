"""A tile's sums for the centres and the feature weights, and its fills."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapmeans.simd.compiling import part
from gapmeans.simd.elementary import exp2
from gapmeans.simd.lanes import (
    LONG,
    WIDE,
    fold,
    full_like,
    full_width,
    load,
    load_full,
    load_long,
    only,
    prefetch,
    spread,
    spread_long,
    spread_quad,
    store,
    total,
    where,
)


@part
def fetch_line(lines: NDArray, j: int) -> None:
    """Start to read one line of a tile from memory."""
    for r in range(0, lines.shape[1], WIDE):
        prefetch(lines, (j, r))


@part
def _fetch(ahead: tuple[NDArray, NDArray], j: int) -> None:
    """One column of the next tile and of its fills."""
    fetch_line(ahead[0], j)
    fetch_line(ahead[1], j)


@part
def _add_four(sums: NDArray, i: int, j: int, parts: Any) -> None:
    sums[i, j] += total(parts[0])
    sums[i + 1, j] += total(parts[1])
    sums[i + 2, j] += total(parts[2])
    sums[i + 3, j] += total(parts[3])


@part
def add_products(
    um: NDArray, first: NDArray, second: NDArray, firsts: NDArray, seconds: NDArray, ahead: Any
) -> None:
    """firsts_ij += Σ_k um_ik first_jk, and likewise for the seconds."""
    last = len(um) - 1
    for j in range(len(first)):
        _fetch(ahead, j)
        for i in range(0, len(um), 4):
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = full_like(um, 0.0)
            for r in range(0, first.shape[1], full_width(um)):
                one, two = load_full(first, (j, r)), load_full(second, (j, r))
                a0, a1 = load_full(um, (i, r)), load_full(um, (i1, r))
                a2, a3 = load_full(um, (i2, r)), load_full(um, (i3, r))
                s0, s1, s2, s3 = s0 + a0 * one, s1 + a1 * one, s2 + a2 * one, s3 + a3 * one
                t0, t1, t2, t3 = t0 + a0 * two, t1 + a1 * two, t2 + a2 * two, t3 + a3 * two
            _add_four(firsts, i, j, (s0, s1, s2, s3))
            _add_four(seconds, i, j, (t0, t1, t2, t3))


@part
def add_halves(um: NDArray, x: NDArray, firsts: NDArray, lasts: NDArray, ahead: NDArray) -> None:
    """Σ_k um_ik x_jk alone, for the first and the last half of the columns, which may overlap."""
    half = (len(x) + 1) // 2
    rest = len(x) - half
    add_products(um, x[:half], x[rest:], firsts, lasts, (ahead[:half], ahead[rest:]))


@part
def add_kernel_means(
    um: NDArray,
    x: NDArray,
    use: NDArray,
    v: NDArray,
    decay: float,
    sums: NDArray,
    mass: NDArray,
    ahead: Any,
) -> None:
    """sums_ij += Σ_k um_ik K x_kj; mass_ij += Σ_k um_ik K use_kj; K = 2^(decay·(x − v)²)."""
    for j in range(len(x)):
        _fetch(ahead, j)
        for i in range(len(um)):
            added = weight = spread_quad(0.0)
            for r in range(0, x.shape[1], LONG):
                residual = load_long(x, (j, r)) - v[i, j]
                drawn = exp2(residual * residual * decay) * load_long(um, (i, r))
                added = fold(added, drawn, load_long(x, (j, r)))
                weight = fold(weight, drawn, load_long(use, (j, r)))
            sums[i, j] += total(added)
            mass[i, j] += total(weight)


@part
def add_term_means(
    um: NDArray, terms: NDArray, x: NDArray, use: NDArray, sums: NDArray, mass: NDArray, ahead: Any
) -> None:
    """As `add_kernel_means`, with K = 1 − e from the terms that the distances have left."""
    for j in range(len(x)):
        _fetch(ahead, j)
        for i in range(len(um)):
            added = weight = spread(0.0)
            for r in range(0, x.shape[1], WIDE):
                drawn = load(um, (i, r)) * (1.0 - load(terms, (i, j, r)))
                added += drawn * load(x, (j, r))
                weight += drawn * load(use, (j, r))
            sums[i, j] += total(added)
            mass[i, j] += total(weight)


@part
def add_spreads(
    um: NDArray, x: NDArray, use: NDArray, v: NDArray, sums: NDArray, mass: NDArray, ahead: Any
) -> None:
    """sums_ij += Σ_k um_ik use_kj (x_kj − v_ij)²; mass_ij += Σ_k um_ik use_kj."""
    last = len(um) - 1
    for j in range(len(x)):
        _fetch(ahead, j)
        for i in range(0, len(um), 4):
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            v0, v1, v2, v3 = v[i, j], v[i1, j], v[i2, j], v[i3, j]
            s0 = s1 = s2 = s3 = m0 = m1 = m2 = m3 = full_like(um, 0.0)
            for r in range(0, x.shape[1], full_width(um)):
                cell, used = load_full(x, (j, r)), load_full(use, (j, r))
                e, a = cell - v0, load_full(um, (i, r)) * used
                s0, m0 = s0 + a * (e * e), m0 + a
                e, a = cell - v1, load_full(um, (i1, r)) * used
                s1, m1 = s1 + a * (e * e), m1 + a
                e, a = cell - v2, load_full(um, (i2, r)) * used
                s2, m2 = s2 + a * (e * e), m2 + a
                e, a = cell - v3, load_full(um, (i3, r)) * used
                s3, m3 = s3 + a * (e * e), m3 + a
            _add_four(sums, i, j, (s0, s1, s2, s3))
            _add_four(mass, i, j, (m0, m1, m2, m3))


@part
def add_terms(
    um: NDArray, terms: NDArray, use: NDArray, x: NDArray, out: Any, means: bool, ahead: Any
) -> None:
    """As `add_spreads`, with the kernel's e_ikj in place of the squared residual.

    With `means` it also does the work of `add_term_means`, for the same cells.
    """
    for j in range(len(use)):
        _fetch(ahead, j)
        for i in range(len(um)):
            spreads = weight = added = spread(0.0)
            for r in range(0, use.shape[1], WIDE):
                drawn = load(um, (i, r)) * load(use, (j, r))
                lost = drawn * load(terms, (i, j, r))
                spreads, weight = spreads + lost, weight + drawn
                added += (drawn - lost) * load(x, (j, r))
            lost_in_all, mass = total(spreads), total(weight)
            out.spreads[i, j] += lost_in_all
            out.spread_mass[i, j] += mass
            if means:
                out.sums[i, j] += total(added)
                out.mass[i, j] += mass - lost_in_all


@part
def add_totals(um: NDArray, totals: NDArray) -> None:
    """totals_i += Σ_k um_ik."""
    for i in range(len(um)):
        added = spread(0.0)
        for r in range(0, um.shape[1], WIDE):
            added += load(um, (i, r))
        totals[i] += total(added)


@part
def fill(um: NDArray, v: NDArray, seen: NDArray, x: NDArray) -> None:
    """In the gaps, x_kj = Σ_i um_ik v_ij / Σ_i um_ik; a zero divisor keeps the old value."""
    last = len(x) - 1
    for r in range(0, x.shape[1], WIDE):
        mass = spread(0.0)
        for i in range(len(v)):
            mass += load(um, (i, r))
        norm, open_ = 1.0 / mass, where(mass > 1e-300, 1.0, 0.0)
        for j in range(0, len(x), 4):
            j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
            s0 = s1 = s2 = s3 = spread(0.0)
            for i in range(len(v)):
                a = load(um, (i, r))
                s0, s1 = s0 + a * v[i, j], s1 + a * v[i, j1]
                s2, s3 = s2 + a * v[i, j2], s3 + a * v[i, j3]
            store(x, (j, r), where(load(seen, (j, r)) < open_, s0 * norm, load(x, (j, r))))
            store(x, (j1, r), where(load(seen, (j1, r)) < open_, s1 * norm, load(x, (j1, r))))
            store(x, (j2, r), where(load(seen, (j2, r)) < open_, s2 * norm, load(x, (j2, r))))
            store(x, (j3, r), where(load(seen, (j3, r)) < open_, s3 * norm, load(x, (j3, r))))


@part
def fill_weighted(um: NDArray, v: NDArray, w: NDArray, seen: NDArray, x: NDArray) -> None:
    """As `fill`, with um_ik·w_ij."""
    for j in range(len(x)):
        for r in range(0, x.shape[1], LONG):
            added = mass = spread_long(0.0)
            for i in range(len(v)):
                drawn = load_long(um, (i, r))
                added, mass = added + drawn * (w[i, j] * v[i, j]), mass + drawn * w[i, j]
            open_ = load_long(seen, (j, r)) < only(mass > 0.0, 1.0)
            store(x, (j, r), where(open_, added / mass, load_long(x, (j, r))))


@part
def _pack(um: NDArray, x: NDArray, j: int, work: Any) -> int:
    """Kernels are dear, so a column's gaps are put side by side: their um, and then their fills."""
    c, places, packed, gaps = len(um), work.places, work.packed, np.uintp(0)
    for r in range(x.shape[1]):
        places[gaps] = r
        gaps += np.uintp(work.seen[j, r] == 0.0)
    count = int(np.intp(gaps))
    for i in range(c):
        store(packed, (i, max(count - 1, 0) // WIDE * WIDE), spread(0.0))
    for a in range(count):
        place = places[a]
        packed[c, a] = x[j, place]
        for i in range(c):
            packed[i, a] = um[i, place]
    return count


@part
def _refill(shape: Any, j: int, gaps: int, work: Any, x: NDArray) -> None:
    v, w, packed, c = shape.centres, shape.weights, work.packed, len(shape.centres)
    for a in range(0, gaps, WIDE):
        cell, added, mass = load(packed, (c, a)), spread(0.0), spread(0.0)
        for i in range(c):
            residual = cell - v[i, j]
            drawn = exp2(residual * residual * shape.decay) * (load(packed, (i, a)) * w[i, j])
            added, mass = added + drawn * v[i, j], mass + drawn
        store(packed, (c, a), where(mass > 0.0, added / mass, cell))
    for a in range(gaps):
        x[j, work.places[a]] = packed[c, a]


@part
def fill_kernel(um: NDArray, shape: Any, work: Any, x: NDArray) -> None:
    """As `fill`, with um_ik·w_ij·K."""
    for j in range(len(x)):
        _refill(shape, j, _pack(um, x, j, work), work, x)


@part
def add_gap_means(
    um: NDArray, shape: Any, work: Any, x: NDArray, refill: bool, out: Any, ahead: Any
) -> None:
    """As `add_kernel_means`, for the filled cells alone; with `refill`, after `fill_kernel`."""
    v, packed, c = shape.centres, work.packed, len(um)
    for j in range(len(x)):
        _fetch(ahead, j)
        gaps = _pack(um, x, j, work)
        if refill:
            _refill(shape, j, gaps, work, x)
        for i in range(c):
            added = weight = spread(0.0)
            for a in range(0, gaps, WIDE):
                cell = load(packed, (c, a))
                residual = cell - v[i, j]
                drawn = exp2(residual * residual * shape.decay) * load(packed, (i, a))
                added, weight = added + drawn * cell, weight + drawn
            out.sums[i, j] += total(added)
            out.mass[i, j] += total(weight)
