"""A seeded sample that depends on row numbers alone, however the table is cut into blocks.

Rows are drawn in proportion to their weights, so the sample has none and no search needs to know of
them. A small table with whole weights gives the very rows that repeating would. Other weights
are no counts: a copy of a row would pass for new evidence, or for a tight cluster. So no row then
comes twice, and the sample is no larger than the rows' effective number, (Σw)²/Σw².
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.local import Blocks
from gapmeans.blocks.rows import Rows

_LEAST_PER_CLASS, _MEASURED_VALUES = 200, 10


def lottery(numbers: NDArray, seed: int) -> NDArray:
    """A number in [0, 1) for each row number, by the SplitMix64 hash."""
    z = (numbers.astype(np.uint64) + np.uint64(seed + 1 << 32 & 2**64 - 1)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return (z >> np.uint64(11)) / 2.0**53


def _draw(rates: NDArray, most: float, seed: int, rows: Rows) -> Rows:
    """Each row as often as its class's rate times its weight, rounded by lot, up to `most`."""
    due = rates[rows.y + 1] * (1.0 if rows.weights is None else rows.weights)
    copies = np.ceil(np.minimum(due, most) - lottery(rows.start + np.arange(len(rows.x)), seed))
    picked = np.flatnonzero(copies)
    drawn = rows._replace(weights=None).take(picked.repeat(copies[picked].astype(np.intp)))
    return drawn.take(drawn.observed() > 0)


def _census(n_classes: int, rows: Rows) -> NDArray:
    """Σw, Σw² and Σ(w mod 1) of the empty rows, the unlabelled others, and those of each class."""
    groups, weights = (rows.y + 2) * (rows.observed() > 0), rows.weights
    if weights is None:
        return np.outer([1, 1, 0], np.bincount(groups, minlength=n_classes + 2))
    terms = weights, weights * weights, weights % 1
    return np.array([np.bincount(groups, each, n_classes + 2) for each in terms])


def draw(blocks: Blocks, size: int, n_classes: int, seed: int) -> tuple[Rows, int, int]:
    """About `size` rows that are not empty, every class among them; how many there are, and
    how many are empty, by weight."""
    census, squares, fractions = np.sum(blocks.gather(partial(_census, n_classes)), axis=0)
    counts, squares = census[1:], squares[1:]
    rates = np.maximum(size / max(counts.sum(), 1), _LEAST_PER_CLASS / np.maximum(counts, 1))
    if fractions.any():
        rates, most = np.minimum(rates, counts / np.where(squares > 0, squares, 1)), 1.0
    else:
        rates, most = np.minimum(rates, 1.0), np.inf
    sample = Rows.join(blocks.gather(partial(_draw, rates, most, seed)))
    return sample, round(float(counts.sum())), round(float(census[0]))


def _unweighted(rows: Rows) -> Rows:
    return rows._replace(weights=None)


def _has_fractions(rows: Rows) -> bool:
    return rows.weights is not None and bool((rows.weights % 1).any())


def evenly(blocks: Blocks, size: int, n_classes: int, seed: int) -> Rows | None:
    """The sample that `draw` would give without weights; None if they are counts of rows."""
    if not any(blocks.gather(_has_fractions)):
        return None
    return draw(blocks.map(_unweighted), size, n_classes, seed)[0]


def share_of(blocks: Blocks, rate: float, seed: int) -> Rows:
    """About this share of some unlabelled rows."""
    return Rows.join(blocks.gather(partial(_draw, np.array([rate]), np.inf, seed)))


def thin(rows: Rows, size: int, rng: np.random.Generator) -> Rows:
    """At most `size` of the rows, in their order."""
    if len(rows.x) <= size:
        return rows
    return rows.take(np.sort(rng.choice(len(rows.x), size, replace=False)))


def without_copies(rows: Rows) -> Rows:
    """Where nine in ten rows of measurements come at least m times, an m-th of each row's copies.

    Copies would pass for tight clusters. Rows of few values agree by chance, and are left alone.
    """
    measured = (np.diff(np.sort(rows.x, axis=0), axis=0) > 0).sum(axis=0) >= _MEASURED_VALUES
    if measured.sum() < 2:
        return rows
    cells = np.column_stack([np.nan_to_num(rows.x, nan=np.inf) + 0.0, rows.codes, rows.y])
    whole = np.ascontiguousarray(cells).view(np.dtype((np.void, cells[0].nbytes)))[:, 0]
    _, firsts, counts = np.unique(whole, return_index=True, return_counts=True)
    if (least := np.quantile(counts, 0.1, method="lower")) < 2:
        return rows
    values = [len(np.unique(column)) for column in rows.x[firsts][:, measured].T]
    if np.log(values).sum() < 1.5 * np.log(len(firsts)):
        return rows
    copies = np.maximum(counts // least, 1)
    return rows.take(np.sort(firsts.repeat(copies)))


def distinct(rows: Rows, most: int) -> Rows:
    """The first `most` rows that differ from one another and are not empty."""
    found: dict[bytes, int] = {}
    for k in np.flatnonzero(rows.observed() > 0).tolist():
        cells = (
            np.nan_to_num(rows.take(slice(k, k + 1)).at_limits().x, nan=np.inf) + 0.0
        )  # One NaN, and one zero.
        found.setdefault(cells.tobytes() + rows.codes[k].tobytes(), k)
        if len(found) == most:
            break
    return rows.take(np.fromiter(found.values(), np.intp))
