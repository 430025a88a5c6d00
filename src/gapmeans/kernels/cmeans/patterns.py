"""The partial-distance sweep of a large table, with half the multiplications.

P_ik·n_k/p = Σ x² − 2 Σ x·v + Σ o·v². The last term, and the divisors Σ_k u^m·o of the centres,
depend on a row only through its pattern of gaps. So they are looked up and tallied by pattern, a
few columns at a time, with a vector running across four clusters.
"""

from typing import NamedTuple

from numpy.typing import NDArray

from gapmeans.kernels.cmeans import sums
from gapmeans.kernels.cmeans.memberships import Sharing, assign, weigh
from gapmeans.kernels.compiling import kernel, part
from gapmeans.kernels.lanes import (
    LONG,
    QUAD,
    load_long,
    load_quad,
    maximum,
    spread_long,
    spread_quad,
    store,
    transposed,
)
from gapmeans.kernels.products import combine


class Scratch(NamedTuple):
    """Working space for one tile. `d` and `um` are padded with zeros to whole fours."""

    d: NDArray
    um: NDArray
    u: NDArray
    spare: NDArray
    noise_share: NDArray
    ones: NDArray


@part
def _four_keys(word: int) -> tuple[int, int, int, int]:
    """The patterns of four rows in one group of columns, which share a word."""
    return word & 0xFFFF, word >> 16 & 0xFFFF, word >> 32 & 0xFFFF, word >> 48


@part
def _add_squares(
    x: NDArray, patterns: NDArray, squares: NDArray, owns: NDArray, d: NDArray
) -> None:
    """d_ik += Σ x² + Σ o·v², the latter from `squares` (fours of clusters × patterns × 4)."""
    for r in range(0, x.shape[1], LONG):
        lengths = spread_long(0.0)
        for j in range(len(x)):
            lengths += load_long(x, (j, r)) * load_long(x, (j, r))
        store(owns, r, lengths)
    for four in range(len(squares)):
        table, i = squares[four], four * QUAD
        for r in range(0, x.shape[1], QUAD):
            own, keys = load_quad(owns, r), patterns[r >> 2]
            s0 = s1 = s2 = s3 = spread_quad(0.0)
            for g in range(len(keys)):
                k0, k1, k2, k3 = _four_keys(keys[g])
                s0, s1 = s0 + load_quad(table, k0), s1 + load_quad(table, k1)
                s2, s3 = s2 + load_quad(table, k2), s3 + load_quad(table, k3)
            s0, s1, s2, s3 = transposed(s0, s1, s2, s3)
            store(d, (i, r), maximum(load_quad(d, (i, r)) + (own + s0), 0.0))
            store(d, (i + 1, r), maximum(load_quad(d, (i + 1, r)) + (own + s1), 0.0))
            store(d, (i + 2, r), maximum(load_quad(d, (i + 2, r)) + (own + s2), 0.0))
            store(d, (i + 3, r), maximum(load_quad(d, (i + 3, r)) + (own + s3), 0.0))


@part
def _tally(um: NDArray, patterns: NDArray, tallies: NDArray) -> None:
    """Add each row's weights to the tallies of its patterns."""
    for four in range(len(tallies)):
        table, i = tallies[four], four * QUAD
        for r in range(0, um.shape[1], QUAD):
            a0, a1, a2, a3 = transposed(
                load_quad(um, (i, r)),
                load_quad(um, (i + 1, r)),
                load_quad(um, (i + 2, r)),
                load_quad(um, (i + 3, r)),
            )
            keys = patterns[r >> 2]
            for g in range(len(keys)):
                k0, k1, k2, k3 = _four_keys(keys[g])
                store(table, k0, load_quad(table, k0) + a0)
                store(table, k1, load_quad(table, k1) + a1)
                store(table, k2, load_quad(table, k2) + a2)
                store(table, k3, load_quad(table, k3) + a3)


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
    halves: NDArray,
    tallies: NDArray,
) -> float:
    """Return the objective of tiles whose gaps are 0; `factors` is −2v.

    `halves` gets Σ_k u^m·x for the first and the last half of the columns. `weights` may be empty.
    """
    c, objective = len(factors), 0.0
    d, um, ones = work.d[:c], work.um[:c], work.ones
    for t in range(len(tiles)):
        x, ahead = tiles[t], tiles[min(t + 1, len(tiles) - 1)]
        label = labels[min(t, len(labels) - 1)]
        combine(factors, x, d)
        _add_squares(x, patterns[t], squares, work.noise_share, work.d)
        cover = weights[t] if len(weights) > 0 else ones
        objective += assign(d, label, cover, rule, ones, work.u, um, work.spare, work.noise_share)
        if len(weights) > 0:
            weigh(cover, um)
        sums.add_halves(um, x, halves[0], halves[1], ahead)
        _tally(work.um, patterns[t], tallies)
    return objective
