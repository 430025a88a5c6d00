"""Products with a table that has gaps, for the low-rank form.

A sum over a row's exact cells is the sum over all columns less that over its gaps, which are fewer.
Arrays are padded with zeros to whole long vectors.
"""

from typing import NamedTuple

from numpy.typing import NDArray

from gapmeans.kernels.compiling import kernel, part
from gapmeans.kernels.lanes import LONG, flat, load_long, spread_long, store, total
from gapmeans.kernels.products import add_outer, combine


class Scratch(NamedTuple):
    """Working space for a few rows."""

    lines: NDArray
    gaps: NDArray


@part
def _take(row: NDArray, line: NDArray, places: NDArray) -> int:
    """Copy a row with 0 in its gaps; list those, and return their count."""
    cells, copy, gaps, m = flat(row), flat(line), flat(places), 0
    for j in range(len(row)):
        gaps[m], copy[j] = j, cells[j]
        m += cells[j] != cells[j]
    for a in range(m):
        copy[gaps[a]] = 0.0
    return m


@kernel
def by_row(
    x: NDArray,
    terms: NDArray,
    slopes: NDArray,
    precisions: NDArray,
    work: Scratch,
    out: tuple[NDArray, NDArray, NDArray],
) -> None:
    """Take each row's gaps' terms from its first result; give Σ x·slopes and Σ x²·precisions."""
    exact, projected, squares = out
    for first in range(0, len(x), len(work.lines)):
        lines = work.lines[: len(x) - first]
        for r in range(len(lines)):
            m, added = _take(x[first + r], lines[r], work.gaps), spread_long(0.0)
            for j in range(0, len(precisions), LONG):
                cells = load_long(lines, (r, j))
                added += cells * cells * load_long(precisions, j)
            squares[first + r] = total(added)
            for h in range(0, terms.shape[1], LONG):
                added = load_long(exact, (first + r, h))
                for a in range(m):
                    added -= load_long(terms, (flat(work.gaps)[a], h))
                store(exact, (first + r, h), added)
        combine(lines, slopes, projected[first : first + len(lines)])


@kernel
def by_column(
    x: NDArray,
    terms: NDArray,
    slopes: NDArray,
    weights: NDArray,
    work: Scratch,
    out: tuple[NDArray, NDArray, NDArray],
) -> None:
    """The same sums, down each column, of what is given for each row."""
    exact, projected, squares = out
    for first in range(0, len(x), len(work.lines)):
        lines = work.lines[: len(x) - first]
        for r in range(len(lines)):
            m = _take(x[first + r], lines[r], work.gaps)
            for j in range(0, len(squares), LONG):
                cells = load_long(lines, (r, j))
                store(squares, j, load_long(squares, j) + cells * cells * weights[first + r])
            for h in range(0, terms.shape[1], LONG):
                own = load_long(terms, (first + r, h))
                for a in range(m):
                    at = flat(work.gaps)[a], h
                    store(exact, at, load_long(exact, at) - own)
        add_outer(lines, slopes[first : first + len(lines)], projected, False)
