"""Matrix products in whole registers, eight lines at a time, in the arrays' own precision."""

from numpy.typing import NDArray

from gapmeans.simd.compiling import part
from gapmeans.simd.lanes import full_like, full_width, load_full
from gapmeans.simd.sheets import LINES, add_multiples, add_sheet, blank, spaced, store_sheet


@part
def combine(factors: NDArray, rows: NDArray, out: NDArray) -> None:
    """out = factors @ rows. Past the last line, the last is simply worked again."""
    pitch, width = factors.shape[1], out.shape[1]
    for i in range(0, len(out), LINES):
        lines = spaced(pitch, len(out) - 1 - i)
        for r in range(0, rows.shape[1], full_width(rows)):
            sums = blank(full_like(rows, 0.0))
            for j in range(len(rows)):
                own = load_full(rows, (j, r))
                sums = add_multiples(factors, i * pitch + j, lines, (0,), own, sums)
            store_sheet(out, i * width + r, spaced(width, len(out) - 1 - i), sums)


@part
def add_outer(left: NDArray, right: NDArray, out: NDArray, lower: bool) -> None:
    """out += leftᵀ @ right, whose lines come in whole eights. If `lower`, entries above the
    diagonal come to mean nothing."""
    pitch, width = left.shape[1], out.shape[1]
    for j in range(0, len(out), LINES):
        for h in range(0, j + LINES if lower else width, full_width(right)):
            sums = blank(full_like(right, 0.0))
            for r in range(len(right)):
                own = load_full(right, (r, h))
                sums = add_multiples(left, r * pitch + j, spaced(1), (0,), own, sums)
            add_sheet(out, j * width + h, spaced(width), sums)
