"""Distances from the rows of one tile to every centre.

A tile holds a few dozen rows transposed, as columns × rows, so that a vector runs across rows.
`x` is 0 wherever `use` is 0, which makes x − use·v the residual of a used cell and 0 otherwise.
Four centres share each load; past the last centre, the last is simply worked again.
"""

from numpy.typing import NDArray

from gapmeans.simd.compiling import part
from gapmeans.simd.elementary import saturation
from gapmeans.simd.lanes import LONG, WIDE, load, load_long, only, spread, spread_long, store, where


@part
def unpack(tile: NDArray, x: NDArray, seen: NDArray, count: NDArray, keep_fills: bool) -> None:
    """Split a tile into values, a 0/1 mask of its observed cells and their count in each row."""
    for r in range(0, tile.shape[1], WIDE):
        cells = spread(0.0)
        for j in range(len(tile)):
            cell = load(tile, (j, r))
            observed = only(cell == cell, 1.0)
            store(seen, (j, r), observed)
            cells += observed
            if not keep_fills:
                store(x, (j, r), only(cell == cell, cell))
        store(count, r, cells)


@part
def squared(x: NDArray, use: NDArray, v: NDArray, out: NDArray) -> None:
    """out_ik = Σ_j use_kj (x_kj − v_ij)²."""
    last = len(v) - 1
    for r in range(0, x.shape[1], WIDE):
        for i in range(0, len(v), 4):
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            s0 = s1 = s2 = s3 = spread(0.0)
            for j in range(len(x)):
                cell, used = load(x, (j, r)), load(use, (j, r))
                e0, e1 = cell - used * v[i, j], cell - used * v[i1, j]
                e2, e3 = cell - used * v[i2, j], cell - used * v[i3, j]
                s0, s1, s2, s3 = s0 + e0 * e0, s1 + e1 * e1, s2 + e2 * e2, s3 + e3 * e3
            store(out, (i, r), s0)
            store(out, (i1, r), s1)
            store(out, (i2, r), s2)
            store(out, (i3, r), s3)


@part
def weighted(x: NDArray, use: NDArray, v: NDArray, w: NDArray, out: NDArray) -> None:
    """out_ik = Σ_j use_kj w_ij (x_kj − v_ij)²."""
    last = len(v) - 1
    for r in range(0, x.shape[1], WIDE):
        for i in range(0, len(v), 4):
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            s0 = s1 = s2 = s3 = spread(0.0)
            for j in range(len(x)):
                cell, used = load(x, (j, r)), load(use, (j, r))
                e0, e1 = cell - used * v[i, j], cell - used * v[i1, j]
                s0, s1 = s0 + e0 * e0 * w[i, j], s1 + e1 * e1 * w[i1, j]
                e2, e3 = cell - used * v[i2, j], cell - used * v[i3, j]
                s2, s3 = s2 + e2 * e2 * w[i2, j], s3 + e3 * e3 * w[i3, j]
            store(out, (i, r), s0)
            store(out, (i1, r), s1)
            store(out, (i2, r), s2)
            store(out, (i3, r), s3)


@part
def weighted_kernel(
    x: NDArray, use: NDArray, v: NDArray, w: NDArray, decay: float, terms: NDArray, out: NDArray
) -> None:
    """out_ik = Σ_j w_ij e_ikj, with e = use·(1 − 2^(decay·(x − v)²)) left in `terms`."""
    for i in range(len(v)):
        for r in range(0, x.shape[1], LONG):
            store(out, (i, r), spread_long(0.0))
        for j in range(len(x)):
            for r in range(0, x.shape[1], LONG):
                residual = load_long(x, (j, r)) - load_long(use, (j, r)) * v[i, j]
                term = saturation(residual * residual * decay)
                store(terms, (i, j, r), term)
                store(out, (i, r), load_long(out, (i, r)) + term * w[i, j])


@part
def scale_up(count: NDArray, width: int, d: NDArray) -> None:
    """Turn sums over the observed cells into partial distances: d·p/n_k."""
    for r in range(0, d.shape[1], WIDE):
        observed = load(count, r)
        factor = width / observed
        for i in range(len(d)):
            store(d, (i, r), only(observed > 0.0, load(d, (i, r)) * factor))


@part
def average(covered: NDArray, plain: NDArray, factor: NDArray, d: NDArray) -> None:
    """d_ik ← factor_i·d_ik/covered_ik, or the plain distance where no weight is covered."""
    for i in range(len(d)):
        for r in range(0, d.shape[1], WIDE):
            weight = load(covered, (i, r))
            mean = where(weight > 0.0, load(d, (i, r)) / weight, load(plain, (i, r)))
            store(d, (i, r), mean * factor[i])
