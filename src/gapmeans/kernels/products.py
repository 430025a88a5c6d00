"""Matrix products in whole registers, eight lines at a time, in the arrays' own precision."""

from typing import Any

from numpy.typing import NDArray

from gapmeans.kernels.compiling import part
from gapmeans.kernels.lanes import flat, full_like, full_width, load_full, store

LINES = 8
"""Enough sums at once to keep the multipliers busy, and few enough for the registers."""


@part
def combine(factors: NDArray, rows: NDArray, out: NDArray) -> None:
    """out = factors @ rows. Past the last line, the last is simply worked again."""
    last = len(out) - 1
    for i in range(0, len(out), LINES):
        i1, i2, i3, i4 = min(i + 1, last), min(i + 2, last), min(i + 3, last), min(i + 4, last)
        i5, i6, i7 = min(i + 5, last), min(i + 6, last), min(i + 7, last)
        f0, f1, f2, f3 = flat(factors[i]), flat(factors[i1]), flat(factors[i2]), flat(factors[i3])
        f4, f5, f6, f7 = flat(factors[i4]), flat(factors[i5]), flat(factors[i6]), flat(factors[i7])
        for r in range(0, rows.shape[1], full_width(rows)):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = full_like(rows, 0.0)
            for j in range(len(rows)):
                v = load_full(rows, (j, r))
                s0, s1, s2, s3 = s0 + v * f0[j], s1 + v * f1[j], s2 + v * f2[j], s3 + v * f3[j]
                s4, s5, s6, s7 = s4 + v * f4[j], s5 + v * f5[j], s6 + v * f6[j], s7 + v * f7[j]
            store(out, (i, r), s0)
            store(out, (i1, r), s1)
            store(out, (i2, r), s2)
            store(out, (i3, r), s3)
            store(out, (i4, r), s4)
            store(out, (i5, r), s5)
            store(out, (i6, r), s6)
            store(out, (i7, r), s7)


@part
def _add_four(out: NDArray, j: int, h: int, s0: Any, s1: Any, s2: Any, s3: Any) -> None:
    store(out, (j, h), load_full(out, (j, h)) + s0)
    store(out, (j + 1, h), load_full(out, (j + 1, h)) + s1)
    store(out, (j + 2, h), load_full(out, (j + 2, h)) + s2)
    store(out, (j + 3, h), load_full(out, (j + 3, h)) + s3)


@part
def add_outer(left: NDArray, right: NDArray, out: NDArray, lower: bool) -> None:
    """out += leftᵀ @ right, whose lines come in whole eights. If `lower`, entries above the
    diagonal come to mean nothing."""
    for j in range(0, len(out), LINES):
        for h in range(0, j + LINES if lower else out.shape[1], full_width(right)):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = full_like(right, 0.0)
            for r in range(len(right)):
                v, f = load_full(right, (r, h)), flat(left[r])
                s0, s1, s2, s3 = (
                    s0 + v * f[j],
                    s1 + v * f[j + 1],
                    s2 + v * f[j + 2],
                    s3 + v * f[j + 3],
                )
                s4, s5 = s4 + v * f[j + 4], s5 + v * f[j + 5]
                s6, s7 = s6 + v * f[j + 6], s7 + v * f[j + 7]
            _add_four(out, j, h, s0, s1, s2, s3)
            _add_four(out, j + 4, h, s4, s5, s6, s7)
