"""What the row loop of any online method does: read a row, pool it, and watch for change."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.simd.compiling import kernel, part
from gapmeans.simd.lanes import QUAD, largest, load_quad, maximum, only, spread_quad, store, total

# The places in a stream's tally.
ROWS = 0  # Rows so far.
KEPT = 1  # Those of them that were not empty.
DUE = 2  # The value of KEPT at the next review.
DRAW = 3  # The state of the generator that samples the pool.
SURPRISE = 4  # Page's cumulative sum of surprising rows.
NOVELTY = 5  # Rows since the last review with a value that the model has no column for.
OBJECTIVE = 6
TALLY = 7

RECENT = 256
"""The pool begins with this many latest rows; the rest is a sample of the older ones."""
ALARM = 10.0
"""SURPRISE or NOVELTY at which a review is called."""
NINES = np.array([sign * (10.0**digits - 1) for digits in range(3, 10) for sign in (1, -1)])
"""What a faulty sensor sends in place of a value."""
_MODULUS = 2147483647
_LANES = np.arange(QUAD, dtype=np.float64)


class ColumnMap(NamedTuple):
    """From a row of the table to the model's columns."""

    low: NDArray
    high: NDArray
    fenced: NDArray
    """By table column: the known range, and whether a cell outside it is wild or only new."""
    source: NDArray
    level: NDArray
    """By model column: its table column, and the category it indicates or else −1."""
    offset: NDArray
    spread: NDArray


@part
def pool_row(row: NDArray, forget: float, pool: NDArray, tally: NDArray) -> None:
    """Put a row among the latest. The one it displaces goes to a reservoir sample.

    With forgetting, the sample goes back about as far as the centres do, or its own length.
    """
    kept = np.int64(tally[KEPT])
    slot, older, room = kept % RECENT, kept - RECENT, len(pool) - RECENT
    place = older
    if older >= room:
        tally[DRAW] = np.int64(tally[DRAW]) * 48271 % _MODULUS
        span = min(older + 1.0, max(1.0 / (1.0 - forget), room))
        place = np.int64(tally[DRAW] / _MODULUS * span)
    if 0 <= place < room:
        for j in range(len(row)):
            pool[RECENT + place, j] = pool[slot, j]
    for j in range(len(row)):
        pool[slot, j] = row[j]
    tally[KEPT] += 1.0


@part
def scale(row: NDArray, columns: ColumnMap, flat: NDArray) -> float:
    """Scale a row, and count its inlying cells."""
    count = 0.0
    for e in range(len(columns.source)):
        j, level = np.uintp(columns.source[e]), columns.level[e]
        known = (row[j] >= columns.low[j]) & (row[j] <= columns.high[j])
        cell = row[j] if level < 0 else np.float64(row[j] == level)
        flat[0, e], flat[1, e] = (
            (cell - columns.offset[e]) / columns.spread[e] if known else 0.0,
            known,
        )
        count += known
    return count


@part
def _read_plainly(row: NDArray, columns: ColumnMap, flat: NDArray) -> float:
    """`scale` by vectors, where every column is a number in use. −1 if a cell is wild."""
    count = excess = spread_quad(0.0)
    for first in range(0, len(row), QUAD):
        j = min(first, len(row) - QUAD)  # The last vector may go over some cells again.
        cell, counted = load_quad(row, j), load_quad(_LANES, 0) >= first - j
        beyond = maximum(load_quad(columns.low, j) - cell, cell - load_quad(columns.high, j))
        scaled = (cell - load_quad(columns.offset, j)) / load_quad(columns.spread, j)
        known = only(cell == cell, 1.0)
        store(flat, (0, j), only(cell == cell, scaled))
        store(flat, (1, j), known)
        count, excess = count + only(counted, known), maximum(beyond, excess)
    return -1.0 if largest(excess) > 0.0 else total(count)


@part
def _fenced(row: NDArray, columns: ColumnMap, out: NDArray) -> NDArray:
    """The row with its wild cells moved to their fences."""
    for j in range(len(row)):
        wild = columns.fenced[j] and row[j] == row[j]
        out[j] = min(max(row[j], columns.low[j]), columns.high[j]) if wild else row[j]
    return out


@part
def _is_code(cell: float, constant: float) -> bool:
    """Whether a cell is a run of nines, far from the one value that its column has had."""
    found = False
    for code in NINES:
        found |= cell == code
    return found and abs(cell - constant) > abs(constant)


@part
def read(
    row: NDArray, columns: ColumnMap, guarded: bool, spare: NDArray, flat: NDArray
) -> tuple[float, bool, bool, bool]:
    """Scale a row into `flat`, and count its inlying cells. Tell also whether it has any cell, a
    wild one, and one that the model has no column for."""
    plain = QUAD <= flat.shape[1] == len(row) and columns.level[len(row) - 1] < 0
    count = _read_plainly(row, columns, flat) if plain else -1.0
    present, wild, new = count > 0.0, False, False
    if count < 0.0:
        for j in range(len(row)):
            outside = (row[j] < columns.low[j]) | (row[j] > columns.high[j])
            present |= row[j] == row[j]
            wild |= outside & columns.fenced[j]
            new |= outside & (not columns.fenced[j])
            if outside and guarded and columns.low[j] == columns.high[j]:
                wild |= _is_code(row[j], columns.low[j])
        count = scale(row, columns, flat)
        if count == 0.0 and wild:
            count = scale(_fenced(row, columns, spare), columns, flat)
    return count, present, wild, new


@part
def review_is_due(tally: NDArray) -> bool:
    """Whether enough rows have come, or enough surprising or novel ones."""
    return tally[KEPT] >= tally[DUE] or max(tally[SURPRISE], tally[NOVELTY]) >= ALARM


@kernel
def remember(rows: NDArray, forget: float, pool: NDArray, tally: NDArray) -> None:
    """Put rows in the pool without learning them."""
    for k in range(len(rows)):
        pool_row(rows[k], forget, pool, tally)
