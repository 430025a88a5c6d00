"""The partial-distance sweep of a large table, with half the multiplications.

P_ik·n_k/p = Σ x² − 2 Σ x·v + Σ o·v². The last term, and the divisors Σ_k u^m·o of the centres,
depend on a row only through its pattern of gaps. So they are looked up and tallied by pattern, four
columns at a time. That needs no multiplier, and goes on inside the loops of the two products, as
does the fetching of the next tile.
"""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from gapmeans.cmeans.kernels.memberships import Sharing, assign, weigh
from gapmeans.simd.compiling import kernel, part
from gapmeans.simd.lanes import flat, maximum, prefetch
from gapmeans.simd.sheets import (
    LINES,
    add_multiples,
    add_sheet,
    blank,
    dealt,
    load_sheet,
    spaced,
    spaced_like,
    store_sheet,
    turned,
    turned_back,
    zeros,
)

GROUP, PATTERNS, WORD = 4, 16, 16
"""The columns that share a pattern; their patterns; the rows whose patterns fill 64 bits."""


class Patterned(NamedTuple):
    """A block, tile by tile."""

    cells: NDArray
    """0 in the gaps."""
    patterns: NDArray
    """Groups × words."""
    lengths: NDArray
    """Σ x²."""
    labels: NDArray
    weights: NDArray
    """Either may be empty."""


class Band(NamedTuple):
    """What a vector holds: some clusters and, if they are few, each of them for two rows.

    Only the tuples' lengths count.
    """

    clusters: tuple[int, ...]
    rows: tuple[int, ...]


class Tables(NamedTuple):
    """The centres, by bands."""

    factors: NDArray
    """−2v, as bands × columns × a vector."""
    squares: NDArray
    """Σ o·v², as bands × groups × a band's rows × patterns × a vector, with 0 for its other row."""


class Scratch(NamedTuple):
    """Working space for a tile, in the precision to use."""

    planes: NDArray
    """Four of clusters × rows, padded with zeros to whole bands."""
    by_row: NDArray
    """Rows × a band's clusters."""
    lines: NDArray
    """Two of rows. The last is all 1."""


class Totals(NamedTuple):
    """What a pass adds up."""

    sums: NDArray
    """Σ u^m·x, as bands × columns in whole eights × a vector."""
    tallies: NDArray
    """Σ u^m, as bands × groups × a band's rows × patterns × its clusters."""
    objective: NDArray


@part
def _entries(word: int, step: int, width: int) -> Any:
    """Where to look up eight patterns, which lie `step` bits apart."""
    a, b, c, d = word & 15, word >> step & 15, word >> 2 * step & 15, word >> 3 * step & 15
    word >>= 4 * step
    e, f, g, h = word & 15, word >> step & 15, word >> 2 * step & 15, word >> 3 * step & 15
    return a * width, b * width, c * width, d * width, e * width, f * width, g * width, h * width


@part
def _measure(
    block: Patterned, t: int, tables: Tables, band: Band, i: int, work: Scratch, ahead: Any
) -> None:
    """The distances to band i. `ahead` has the next tile's first cell to fetch, and the step."""
    x, patterns = block.cells[t], block.patterns[t]
    (p, height), size, k, (fetch, pace) = x.shape, len(band.clusters), len(band.rows), ahead
    factors, squares, d = tables.factors[i], tables.squares[i], work.planes[0, i * size :]
    one, width = zeros(d, band.clusters, band.rows) + 1.0, size * k
    for r in range(0, height, LINES * k):
        sums = add_multiples(block.lengths[t], r, spaced(k), band.rows, one, blank(one))
        for g in range(len(patterns)):
            for b in range(k):
                word = flat(patterns[g])[r // WORD] >> GROUP * (r % WORD + b)
                table = (g * k + b) * PATTERNS * width
                sums += load_sheet(squares, table, _entries(word, GROUP * k, width), sums)
            for j in range(g * GROUP, min((g + 1) * GROUP, p)):
                prefetch(x, (p, fetch))
                factor, fetch = load_sheet(factors, j * width, (0,), one), fetch + pace
                sums = add_multiples(x, j * height + r, spaced(k), band.rows, factor, sums)
        lines = spaced_like(band.clusters, height, size)
        store_sheet(d, r, lines, turned(maximum(sums, 0.0), band.rows))


@part
def _tally(tallies: NDArray, g: int, size: int, word: int, rows: Any) -> None:
    table = g * len(rows) * PATTERNS
    add_sheet(tallies, (table + (word & 15)) * size, (0,), rows[0])
    if len(rows) > 1:
        add_sheet(tallies, (table + PATTERNS + (word >> GROUP & 15)) * size, (0,), rows[-1])


@part
def _add_up(
    block: Patterned, t: int, out: Totals, band: Band, i: int, work: Scratch, ahead: Any
) -> None:
    """The sums and tallies of band i, two groups of columns at a time.

    A read may wait until earlier writes know their places, so patterns are read a word at a time.
    """
    x, patterns = block.cells[t], block.patterns[t]
    (p, height), size, k, (fetch, pace) = x.shape, len(band.clusters), len(band.rows), ahead
    sums, tallies, um = out.sums[i], out.tallies[i], work.planes[1, i * size :]
    zero, width = zeros(um, band.clusters, band.rows), size * k
    for r in range(0, height, LINES * k):
        own = load_sheet(um, r, spaced_like(band.clusters, height, size), blank(zero))
        store_sheet(work.by_row, r * size, spaced(width), turned_back(own, band.rows))
    for g in range(0, len(patterns), 2):
        j, added, both = g * GROUP, blank(zero), g + 1 < len(patterns)
        lines, firsts, seconds = spaced(height, p - 1 - j), patterns[g], patterns[g + both]
        for word in range(len(firsts)):
            first, second = flat(firsts)[word], flat(seconds)[word]
            for r in range(WORD * word, WORD * (word + 1), k):
                prefetch(x, (p, fetch))
                weights, fetch = load_sheet(work.by_row, r * size, (0,), zero), fetch + pace
                rows = dealt(weights, band.rows)
                _tally(tallies, g, size, first, rows)
                if both:
                    _tally(tallies, g + 1, size, second, rows)
                added = add_multiples(x, j * height + r, lines, band.rows, weights, added)
                first, second = first >> GROUP * k, second >> GROUP * k
        add_sheet(sums, j * width, spaced(width), added)


@kernel
def visit(
    block: Patterned, c: int, tables: Tables, rule: Sharing, band: Band, work: Scratch, out: Totals
) -> None:
    """Add a block to `out`, for c clusters."""
    d, um, u, spare = work.planes[0, :c], work.planes[1, :c], work.planes[2, :c], work.planes[3, :c]
    noise_share, ones, bands = work.lines[0], work.lines[1], len(out.sums)
    share, pace = block.cells[0].size // (2 * bands), -(-LINES * len(band.rows) // (2 * bands))
    for t in range(len(block.cells)):
        for i in range(bands):
            _measure(block, t, tables, band, i, work, (i * share, pace))
        label = block.labels[min(t, len(block.labels) - 1)]
        cover = block.weights[t] if len(block.weights) > 0 else ones
        out.objective[0] += assign(d, label, cover, rule, ones, u, um, spare, noise_share)
        if len(block.weights) > 0:
            weigh(cover, um)
        for i in range(bands):
            _add_up(block, t, out, band, i, work, ((bands + i) * share, pace))
