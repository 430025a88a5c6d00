"""Matrix products over the observed cells, for the factor-analytic (low-rank) covariance.

A sum over a row's exact cells is the sum over all columns less that over its gaps, which are fewer.
Arrays are padded with zeros to whole long vectors.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.simd.compiling import kernel, part
from gapmeans.simd.lanes import (
    LONG,
    flat,
    load_long,
    lowest_bit,
    only,
    spread_long,
    store,
    total,
    where,
)
from gapmeans.simd.products import add_outer, combine

WORD = 64
"""So many terms at a time stay in the nearest cache, and a word has a bit for each."""
_BITS = 2.0 ** np.arange(LONG)


class Scratch(NamedTuple):
    """Working space, all 0 at first."""

    lines: NDArray
    """For a few rows."""
    marks: NDArray
    """One more line."""
    gaps: NDArray
    """Words × results: which terms each result lacks."""


@part
def _copy(row: NDArray, line: NDArray) -> None:
    whole = len(row) // LONG * LONG
    for j in range(0, whole, LONG):
        store(line, j, load_long(row, j))
    for j in range(whole, len(row)):
        flat(line)[j] = flat(row)[j]


@part
def _cleared(line: NDArray, j: int) -> tuple[Any, Any]:
    """Put 0 in some cells' gaps. Give the cells, and which are exact."""
    cells = load_long(line, j)
    store(line, j, only(cells == cells, cells))
    return only(cells == cells, cells), cells == cells


@part
def _take_away(gaps: NDArray, terms: NDArray, exact: NDArray) -> None:
    for w in range(len(gaps)):
        for h in range(0, terms.shape[1], LONG):
            for k in range(len(exact)):
                word, left = flat(gaps[w])[k], load_long(exact, (k, h))
                while word:
                    left -= load_long(terms, (w * WORD + lowest_bit(word), h))
                    word &= word - 1
                store(exact, (k, h), left)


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
            _copy(x[first + r], lines[r])
            added = spread_long(0.0)
            for j in range(0, len(precisions), LONG):
                cells, seen = _cleared(lines[r], j)
                added += cells * cells * load_long(precisions, j)
                bits = np.int64(total(where(seen, 0.0, load_long(_BITS, 0))))
                work.gaps[j // WORD, first + r] |= bits << j % WORD
            squares[first + r] = total(added)
        combine(lines, slopes, projected[first : first + len(lines)])
    _take_away(work.gaps, terms, exact)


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
            _copy(x[first + r], lines[r])
        for j in range(0, len(squares), LONG):
            added, bits = load_long(squares, j), spread_long(0.0)
            for r in range(len(lines)):
                cells, seen = _cleared(lines[r], j)
                added += cells * cells * weights[first + r]
                bits += where(seen, 0.0, _BITS[r])
            store(squares, j, added)
            store(work.marks, j, bits)
        words, marks = flat(work.gaps[first // WORD]), flat(work.marks)
        for j in range(len(exact)):
            words[j] |= np.int64(marks[j]) << first % WORD
        add_outer(lines, slopes[first : first + len(lines)], projected, False)
    _take_away(work.gaps, terms, exact)
