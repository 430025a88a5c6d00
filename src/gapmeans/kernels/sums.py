"""A tile's sums for the centres and the feature weights, and its fills."""

from numpy.typing import NDArray

from gapmeans.kernels.compiling import part
from gapmeans.kernels.elementary import exp2
from gapmeans.kernels.lanes import WIDE, load, load_quad, spread, spread_quad, store, total, where


@part
def add_means(pull: NDArray, x: NDArray, use: NDArray, sums: NDArray, mass: NDArray) -> None:
    """sums_ij += Σ_k pull_ik x_kj; mass_ij += Σ_k pull_ik use_kj."""
    last = len(pull) - 1
    for j in range(len(x)):
        for i in range(0, len(pull), 4):
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            s0 = s1 = s2 = s3 = m0 = m1 = m2 = m3 = spread_quad(0.0)
            for r in range(0, x.shape[1], 4):
                cell, used = load_quad(x, (j, r)), load_quad(use, (j, r))
                a0, a1 = load_quad(pull, (i, r)), load_quad(pull, (i1, r))
                a2, a3 = load_quad(pull, (i2, r)), load_quad(pull, (i3, r))
                s0, s1, s2, s3 = s0 + a0 * cell, s1 + a1 * cell, s2 + a2 * cell, s3 + a3 * cell
                m0, m1, m2, m3 = m0 + a0 * used, m1 + a1 * used, m2 + a2 * used, m3 + a3 * used
            sums[i, j] += total(s0)
            sums[i + 1, j] += total(s1)
            sums[i + 2, j] += total(s2)
            sums[i + 3, j] += total(s3)
            mass[i, j] += total(m0)
            mass[i + 1, j] += total(m1)
            mass[i + 2, j] += total(m2)
            mass[i + 3, j] += total(m3)


@part
def add_kernel_means(
    pull: NDArray, x: NDArray, use: NDArray, v: NDArray, decay: float, sums: NDArray, mass: NDArray
) -> None:
    """As `add_means`, each cell weighted by its own kernel 2^(decay·(x − v)²) as well."""
    for j in range(len(x)):
        for i in range(len(pull)):
            added = weight = spread(0.0)
            for r in range(0, x.shape[1], WIDE):
                cell = load(x, (j, r))
                residual = cell - v[i, j]
                drawn = exp2(residual * residual * decay) * load(pull, (i, r))
                added += drawn * cell
                weight += drawn * load(use, (j, r))
            sums[i, j] += total(added)
            mass[i, j] += total(weight)


@part
def add_spreads(
    pull: NDArray, x: NDArray, use: NDArray, v: NDArray, sums: NDArray, mass: NDArray
) -> None:
    """sums_ij += Σ_k pull_ik use_kj (x_kj − v_ij)²; mass_ij += Σ_k pull_ik use_kj."""
    for j in range(len(x)):
        for i in range(0, len(pull), 2):
            i1 = min(i + 1, len(pull) - 1)
            s0 = s1 = m0 = m1 = spread(0.0)
            for r in range(0, x.shape[1], WIDE):
                cell, used = load(x, (j, r)), load(use, (j, r))
                e0, a0 = cell - v[i, j], load(pull, (i, r)) * used
                s0, m0 = s0 + a0 * e0 * e0, m0 + a0
                e1, a1 = cell - v[i1, j], load(pull, (i1, r)) * used
                s1, m1 = s1 + a1 * e1 * e1, m1 + a1
            sums[i, j] += total(s0)
            sums[i + 1, j] += total(s1)
            mass[i, j] += total(m0)
            mass[i + 1, j] += total(m1)


@part
def add_terms(pull: NDArray, terms: NDArray, use: NDArray, sums: NDArray, mass: NDArray) -> None:
    """As `add_spreads`, with the kernel's e_ikj in place of the squared residual."""
    for i in range(len(pull)):
        for j in range(len(use)):
            added = weight = spread(0.0)
            for r in range(0, use.shape[1], WIDE):
                drawn = load(pull, (i, r)) * load(use, (j, r))
                added += drawn * load(terms, (i, j, r))
                weight += drawn
            sums[i, j] += total(added)
            mass[i, j] += total(weight)


@part
def add_totals(pull: NDArray, totals: NDArray) -> None:
    """totals_i += Σ_k pull_ik."""
    for i in range(len(pull)):
        added = spread(0.0)
        for r in range(0, pull.shape[1], WIDE):
            added += load(pull, (i, r))
        totals[i] += total(added)


@part
def fill(pull: NDArray, v: NDArray, seen: NDArray, x: NDArray) -> None:
    """In the gaps, x_kj = Σ_i pull_ik v_ij / Σ_i pull_ik; a zero divisor keeps the old value."""
    last = len(x) - 1
    for r in range(0, x.shape[1], WIDE):
        mass = spread(0.0)
        for i in range(len(v)):
            mass += load(pull, (i, r))
        norm, open_ = 1.0 / mass, where(mass > 1e-300, 1.0, 0.0)
        for j in range(0, len(x), 4):
            j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
            s0 = s1 = s2 = s3 = spread(0.0)
            for i in range(len(v)):
                a = load(pull, (i, r))
                s0, s1 = s0 + a * v[i, j], s1 + a * v[i, j1]
                s2, s3 = s2 + a * v[i, j2], s3 + a * v[i, j3]
            store(x, (j, r), where(load(seen, (j, r)) < open_, s0 * norm, load(x, (j, r))))
            store(x, (j1, r), where(load(seen, (j1, r)) < open_, s1 * norm, load(x, (j1, r))))
            store(x, (j2, r), where(load(seen, (j2, r)) < open_, s2 * norm, load(x, (j2, r))))
            store(x, (j3, r), where(load(seen, (j3, r)) < open_, s3 * norm, load(x, (j3, r))))


@part
def fill_weighted(
    pull: NDArray, v: NDArray, w: NDArray, decay: float, seen: NDArray, x: NDArray
) -> None:
    """As `fill`, with pull_ik·w_ij, times the cell's kernel if `decay` is below 0."""
    for j in range(len(x)):
        for r in range(0, x.shape[1], WIDE):
            cell = load(x, (j, r))
            added = mass = spread(0.0)
            for i in range(len(v)):
                drawn = load(pull, (i, r)) * w[i, j]
                if decay < 0.0:
                    residual = cell - v[i, j]
                    drawn *= exp2(residual * residual * decay)
                added, mass = added + drawn * v[i, j], mass + drawn
            open_ = where(mass > 0.0, 1.0, 0.0)
            store(x, (j, r), where(load(seen, (j, r)) < open_, added / mass, cell))
