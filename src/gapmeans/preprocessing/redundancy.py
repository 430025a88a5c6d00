"""Finding the columns that restate others, from a sample of the cells.

Well separated clusters make columns predict each other too. So a relation must hold as exactly as
the cells are written, in all rows but a few.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows
from gapmeans.data.kinds import Category, Number, Ordinal
from gapmeans.data.rounding import roundest
from gapmeans.data.schema import Schema
from gapmeans.preprocessing.formulas import SLIPS, formulas
from gapmeans.transforms import fences
from gapmeans.transforms.coding import Coding
from gapmeans.transforms.restatements import Indicators, Lookup, Restatement

_BY_CHANCE = 1e-3
"""That any of a table's independent columns should pass."""
_MOST_LEVELS, _MOST_PAIRS = 3000, 50_000
"""Of all the discrete columns together, and of such a column and a measurement."""
_QUANTILES = (np.arange(20) + 0.5) / 20
_NEAR, _DENSE = 0.25, 0.01
"""A band cuts through the rows if this share lie within so many deviations of an edge. Otherwise
it may name clusters."""


def _information(counts: NDArray) -> float:
    """What it takes to write down cells with these counts of their levels, in nats."""
    counts = counts[counts > 0]
    return float(counts @ np.log(counts.sum() / counts))


def _edge(last: float, following: float, is_band: bool) -> float:
    """The top of a run. People end their bands at round numbers."""
    edge = roundest(last, following) if is_band else (last + following) / 2
    return edge if edge < following else last + (following - last) * 0.99


def _lookup(cells: NDArray, columns: NDArray, is_band: bool, bar: float) -> Lookup | None:
    """The second column as a function of the first, if that saves more than `bar`."""
    known = cells[cells[:, columns[1]] == cells[:, columns[1]]][:, columns]
    source, own = known[known[:, 0] == known[:, 0]].T
    (values, places), (levels, codes) = (np.unique(x, return_inverse=True) for x in (source, own))
    if 2 * len(source) < len(known) or len(levels) < 2:
        return None
    table = np.zeros((len(values), len(levels)))
    np.add.at(table, (places, codes), 1)
    best, totals = table.argmax(axis=1), table.sum(axis=0)
    if is_band:  # A slip makes a run of its own.
        runs = np.cumsum(np.diff(best, prepend=-1) != 0)
        long = np.bincount(runs, table.sum(axis=1))[runs] > np.minimum(totals[best] / 2, 2)
        values, best = values[long], best[long]
    turns = np.flatnonzero(np.diff(best))
    if not len(turns) or (is_band and len(turns) > 2 * len(levels) - 2):
        return None
    cost = len(turns) * np.log(len(values)) if is_band else len(values) * np.log(len(levels))
    if _information(totals) - cost < bar:
        return None
    edges = np.array([_edge(values[turn], values[turn + 1], is_band) for turn in turns])
    runs = best[np.r_[turns, -1]]
    right = runs[np.searchsorted(edges, source)] == codes
    if (~right).sum() > SLIPS * (len(own) - totals.max()):
        return None
    parts = [source[right & (codes == level)] for level in np.unique(runs)]
    if is_band:
        deviation = np.sqrt(sum(len(part) * part.var() for part in parts) / len(source))
        reach = max(_NEAR * deviation, np.diff(values).min())
        if (np.abs(source[:, None] - edges) <= reach).any(axis=1).mean() < _DENSE:
            return None
    quantiles = np.array([_described(part, is_band) for part in parts])
    return Lookup(columns, edges, levels[runs], quantiles, is_band)


def _described(source: NDArray, is_band: bool) -> NDArray:
    """A line of `Lookup.quantiles`."""
    quantiles = np.quantile(source, _QUANTILES, method="nearest")
    values, counts = np.unique(source, return_counts=True)
    return np.r_[quantiles[len(quantiles) // 2] if is_band else values[counts.argmax()], quantiles]


def _recodes(cells: NDArray) -> list[tuple[int, int]]:
    """The pairs of discrete columns in which the first seems to determine the second."""
    blocks = [column[:, None] == np.unique(column[column == column]) for column in cells.T]
    sizes = np.array([block.shape[1] for block in blocks])
    if len(sizes) < 2 or sizes.sum() > _MOST_LEVELS:
        return []
    marks, firsts = np.hstack(blocks).astype(np.float32), sizes.cumsum() - sizes
    table = marks.T @ marks
    totals = np.add.reduceat(table, firsts, axis=0)
    both, commonest = (f.reduceat(totals, firsts, axis=1) for f in (np.add, np.maximum))
    right = np.add.reduceat(np.maximum.reduceat(table, firsts, axis=1), firsts, axis=0)
    close = (both - right <= SLIPS * (both - commonest)) & (both > commonest)
    return sorted(
        ((i, j) for i, j in np.argwhere(close).tolist() if i != j), key=lambda p: -sizes[p[0]]
    )


def _bands(numbers: NDArray, discrete: NDArray, bar: float) -> Iterator[tuple[int, int]]:
    """The pairs in which a discrete column that holds `bar` seldom changes along a measurement."""
    counts = [np.unique(column[column == column], return_counts=True)[1] for column in discrete.T]
    telling = np.flatnonzero([_information(own) >= bar for own in counts])
    if not 0 < numbers.shape[1] * len(telling) <= _MOST_PAIRS:
        return
    most = [2 * len(counts[j]) + 4 * SLIPS * (counts[j].sum() - counts[j].max()) for j in telling]
    levels = discrete[:, telling]
    for i, column in enumerate(numbers.T):
        steps = np.diff(levels[column.argsort()[: (column == column).sum()]], axis=0)
        yield from product([i], telling[(np.abs(steps) > 0).sum(axis=0) <= most].tolist())


def _lookups(cells: NDArray, numbers: NDArray, discrete: NDArray) -> list[Lookup]:
    """The finest column of a set stays, and of equals the first."""
    bar, found = np.log(cells.shape[1] ** 2 / _BY_CHANCE), list[Lookup]()
    bands = _bands(cells[:, numbers], cells[:, discrete], bar)
    pairs = [(numbers[i], discrete[j]) for i, j in bands]
    pairs += [(discrete[i], discrete[j]) for i, j in _recodes(cells[:, discrete])]
    sources, restating = set[int](), set[int]()
    for source, own in pairs:
        if source in restating or own in restating | sources:
            continue
        if lookup := _lookup(cells, np.array([source, own]), bool(source in numbers), bar):
            found.append(lookup)
            sources.add(source)
            restating.add(own)
    return found


def _indicators(cells: NDArray, binary: NDArray, is_text: NDArray) -> Iterator[Indicators]:
    """Sets of columns that are never on together. A rare one counts only beside the others."""
    own, bar = cells[:, binary], np.log(max(len(binary), 1) ** 2 / _BY_CHANCE)
    seen = own == own
    codes = 1 - (is_text[binary] & (2 * (own == 1).sum(axis=0) > seen.sum(axis=0)))
    on, left = own == codes, np.ones(len(binary), bool)
    shares = on.sum(axis=0) / seen.sum(axis=0)
    together = on.T.astype(np.float32) @ on
    apart = together <= SLIPS * np.minimum.outer(*[together.diagonal()] * 2)
    for first in np.flatnonzero(apart.any(axis=1)).tolist():
        members, evidence = [first], 0.0
        for j in np.flatnonzero(apart[first] & left & left[first]).tolist():
            expected = (on[:, members].any(axis=1) & seen[:, j]).sum() * shares[j]
            if j > first and apart[j, members].all() and (j == members[-1] + 1 or expected > bar):
                members, evidence = [*members, j], evidence + expected
        if evidence < bar:
            continue
        whole = on[seen[:, members].all(axis=1)][:, members]
        may_be_none = (~whole.any(axis=1)).sum() > SLIPS * len(whole)
        # With one level left out, only their layout tells them from answers that exclude others.
        if not may_be_none or (np.ptp(binary[members]) < len(members) and codes[members].all()):
            left[members] = False
            levels = [*[1 - shares[members].sum()] * int(may_be_none), *shares[members]]
            held = np.maximum(levels, 1 / len(own))
            yield Indicators(binary[members], codes[members], held / held.sum())


def _with_own_heaps(coding: Coding, cells: NDArray, numbers: NDArray) -> Iterator[int]:
    """The columns with a heap that no earlier one has too, as a ratio has its numerator's zeros."""
    for (j, _), heap in coding.heaps.items():
        column = coding.inner.numeric[j]
        earlier = cells[cells[:, column] == heap.value][:, numbers[numbers < column]]
        least = np.fmin.reduce(earlier, initial=np.inf)
        if not (least == np.fmax.reduce(earlier, initial=-np.inf)).any():
            yield column


def find(coding: Coding, sample: Rows) -> tuple[Restatement, ...]:
    """In the order in which their gaps are to be filled."""
    cells, kinds = coding.cells(sample).astype(np.float64), coding.kinds
    x = cells[:, (places := [j for j, kind in enumerate(kinds) if isinstance(kind, Number)])]
    low, high = fences.fences(x, *fences.middles(x))
    cells[:, places] = np.where((x < low) | (x > high), np.nan, x)
    varies = np.fmax.reduce(cells, initial=-np.inf) > np.fmin.reduce(cells, initial=np.inf)
    numbers, ordinal, categories = (
        np.flatnonzero(varies & [isinstance(kind, sort) for kind in kinds])
        for sort in (Number, Ordinal, Category)
    )
    lookups = _lookups(cells, numbers, np.union1d(ordinal, categories))

    def without(columns: NDArray, *taken: NDArray) -> NDArray:
        return np.setdiff1d(columns, np.concatenate([[], *taken])).astype(np.int64)

    binary = categories[[kinds[j].name == "binary" for j in categories]]
    is_text = np.array([own is not None for own in coding.schema.categories])
    sets = [*_indicators(cells, without(binary, *(own.columns for own in lookups)), is_text)]
    taken = [own.restating for own in lookups] + [own.columns for own in sets]
    parts = [without(columns, *taken) for columns in (binary, ordinal, numbers)]
    # A heap would leave a ridge in the columns that stay, so its own column is to be among them.
    heaped = np.isin(parts[2], [*_with_own_heaps(coding, cells, np.union1d(ordinal, numbers))])
    parts[2] = parts[2][np.argsort(~heaped, kind="stable")]
    return (*formulas(cells, *parts), *lookups, *sets)


def described(own: Restatement, schema: Schema) -> str:
    """A sentence without its stop."""
    *others, last = map(schema.label, own.columns.tolist())
    named = ", ".join(others[:5]) + f" and {len(others) - 5} more" * (len(others) > 5)
    if isinstance(own, Indicators):
        return f"Columns {named} and {last} are the indicators of one category"
    if isinstance(own, Lookup):
        return f"Column {last} is a {'band' if own.is_band else 'recode'} of {named}"
    return f"Column {last} follows from {named} by a formula"
