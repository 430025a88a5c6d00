"""The partial-distance sweep of a large table, with half the multiplications.

P_ik·n_k/p = Σ x² − 2 Σ x·v + Σ o·v². The last term, and the divisors Σ_k u^m·o of the centres,
depend on a row only through its pattern of gaps. So they are looked up and tallied by pattern, a
few columns at a time, with a vector running across clusters.
"""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from gapmeans.kernels.cmeans.memberships import Sharing, assign, weigh
from gapmeans.kernels.compiling import kernel, part
from gapmeans.kernels.lanes import (
    LONG,
    QUAD,
    flat,
    full_like,
    full_width,
    load_four,
    load_full,
    load_long,
    load_quad,
    maximum,
    prefetch,
    spread_long,
    store,
    transposed,
)
from gapmeans.kernels.products import combine


class Scratch(NamedTuple):
    """Working space for a tile, in the precision to use. A *band* of clusters fills a register."""

    x: NDArray
    um: NDArray
    """Clusters × rows, padded with zeros to whole bands."""
    turned: NDArray
    """Rows × a band."""
    sums: NDArray
    """Columns × a band."""
    d: NDArray
    u: NDArray
    spare: NDArray
    noise_share: NDArray
    ones: NDArray


@part
def _transpose(source: NDArray, height: int, width: int, target: NDArray) -> None:
    for i in range(0, height, QUAD):
        for j in range(0, width, QUAD):
            a, b = load_four(source, (i, j)), load_four(source, (i + 1, j))
            c, d = load_four(source, (i + 2, j)), load_four(source, (i + 3, j))
            a, b, c, d = transposed(a, b, c, d)
            store(target, (j, i), a)
            store(target, (j + 1, i), b)
            store(target, (j + 2, i), c)
            store(target, (j + 3, i), d)


@part
def _four_keys(word: int) -> tuple[int, int, int, int]:
    """The patterns of four rows in one group of columns, which share a word."""
    return word & 0xFFFF, word >> 16 & 0xFFFF, word >> 32 & 0xFFFF, word >> 48


@part
def _look_up(patterns: NDArray, squares: NDArray, out: NDArray) -> None:
    """out_ki = Σ o·v², from `squares`, which has a band for each pattern."""
    for r in range(0, len(out), QUAD):
        s0 = s1 = s2 = s3 = full_like(out, 0.0)
        words = flat(patterns[r >> 2])
        for g in range(patterns.shape[1]):
            k0, k1, k2, k3 = _four_keys(words[g])
            s0, s1 = s0 + load_full(squares, k0), s1 + load_full(squares, k1)
            s2, s3 = s2 + load_full(squares, k2), s3 + load_full(squares, k3)
        store(out, r, s0)
        store(out, r + 1, s1)
        store(out, r + 2, s2)
        store(out, r + 3, s3)


@part
def _take(tile: NDArray, x: NDArray, lengths: NDArray) -> None:
    """Copy a tile into the working precision; `lengths` gets Σ x²."""
    for r in range(0, x.shape[1], LONG):
        length = spread_long(0.0)
        for j in range(len(x)):
            cells = load_long(tile, (j, r))
            length += cells * cells
            store(x, (j, r), cells)
        store(lengths, r, length)


@part
def _add_squares(lengths: NDArray, others: NDArray, d: NDArray) -> None:
    for i in range(len(d)):
        for r in range(0, d.shape[1], full_width(d)):
            squares = load_full(lengths, r) + load_full(others, (i, r))
            store(d, (i, r), maximum(load_full(d, (i, r)) + squares, 0.0))


@part
def _four_rows(um: NDArray, r: int) -> Any:
    first, second = load_full(um, r), load_full(um, r + 1)
    return first, second, load_full(um, r + 2), load_full(um, r + 3)


@part
def _add_at(tallies: NDArray, word: int, rows: Any) -> None:
    k0, k1, k2, k3 = _four_keys(word)
    store(tallies, k0, load_full(tallies, k0) + rows[0])
    store(tallies, k1, load_full(tallies, k1) + rows[1])
    store(tallies, k2, load_full(tallies, k2) + rows[2])
    store(tallies, k3, load_full(tallies, k3) + rows[3])


@part
def _tally(um: NDArray, patterns: NDArray, tallies: NDArray, ahead: NDArray) -> None:
    """Add each row's weights to the tallies of its patterns, while the lines `ahead` are fetched.

    A read may wait until earlier writes know their places, so eight patterns are read at once.
    """
    for r in range(0, len(um), 2 * QUAD):
        for j in range(len(ahead)):
            prefetch(ahead, (j, r))
        upper, lower = _four_rows(um, r), _four_rows(um, r + QUAD)
        firsts, seconds = flat(patterns[r >> 2]), flat(patterns[(r >> 2) + 1])
        for g in range(patterns.shape[1]):
            first, second = firsts[g], seconds[g]
            _add_at(tallies, first, upper)
            _add_at(tallies, second, lower)


@part
def _multiply(factors: NDArray, rows: NDArray, out: NDArray) -> None:
    """out = factors @ rows. With few lines, odd and even terms keep the multipliers busy."""
    last = len(out) - 1
    if last >= QUAD or len(rows) % 2:
        combine(factors, rows, out)
        return
    i1, i2, i3 = min(1, last), min(2, last), last
    f0, f1, f2, f3 = flat(factors[0]), flat(factors[i1]), flat(factors[i2]), flat(factors[i3])
    for r in range(0, rows.shape[1], full_width(rows)):
        s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = full_like(rows, 0.0)
        for j in range(0, len(rows), 2):
            v, w, k = load_full(rows, (j, r)), load_full(rows, (j + 1, r)), j + 1
            s0, s1, s2, s3 = s0 + v * f0[j], s1 + v * f1[j], s2 + v * f2[j], s3 + v * f3[j]
            t0, t1, t2, t3 = t0 + w * f0[k], t1 + w * f1[k], t2 + w * f2[k], t3 + w * f3[k]
        for i, line in ((0, s0 + t0), (i1, s1 + t1), (i2, s2 + t2), (i3, s3 + t3)):
            store(out, (i, r), line)


@part
def _add(added: NDArray, sums: NDArray) -> None:
    for j in range(len(sums)):
        for i in range(0, sums.shape[1], QUAD):
            store(sums, (j, i), load_quad(sums, (j, i)) + load_quad(added, (j, i)))


@kernel
def visit(
    tiles: NDArray,
    patterns: NDArray,
    labels: NDArray,
    weights: NDArray,
    factors: NDArray,
    squares: NDArray,
    rule: Sharing,
    work: Scratch,
    sums: NDArray,
    tallies: NDArray,
) -> float:
    """Return the objective of tiles whose gaps are 0; `factors` is −2v.

    `sums` gets Σ_k u^m·x, as bands × columns × a band. `weights` may be empty.
    """
    c, height, step, objective = len(factors), tiles.shape[2], full_width(work.x), 0.0
    x, d, um, ones = work.x, work.d, work.um[:c], work.ones
    for t in range(len(tiles)):
        ahead = tiles[min(t + 1, len(tiles) - 1)]
        label, share = labels[min(t, len(labels) - 1)], -(-len(x) // len(squares))
        _take(tiles[t], x, work.spare[0])
        _multiply(factors, x, d)
        for band in range(len(squares)):
            _look_up(patterns[t], squares[band], work.turned)
            _transpose(work.turned, height, min(step, c - band * step), work.um[band * step :])
        _add_squares(work.spare[0], work.um, d)
        cover = weights[t] if len(weights) > 0 else ones
        objective += assign(d, label, cover, rule, ones, work.u, um, work.spare, work.noise_share)
        if len(weights) > 0:
            weigh(cover, um)
        for band in range(len(squares)):
            _transpose(work.um[band * step :], min(step, c - band * step), height, work.turned)
            _tally(
                work.turned, patterns[t], tallies[band], ahead[band * share : (band + 1) * share]
            )
            _multiply(x, work.turned, work.sums)
            _add(work.sums, sums[band])
    return objective
