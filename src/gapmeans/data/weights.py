"""Row weights: their checks, and the table that is left without the rows of weight 0."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import norm

from gapmeans.blocks.local import Blocks
from gapmeans.blocks.rows import Rows
from gapmeans.data.dataset import is_gap
from gapmeans.data.schema import Schema
from gapmeans.errors import InputError

_HEAVIEST = 1e30


def _number(cell: Any) -> float:
    try:
        return np.nan if is_gap(cell) else float(cell)
    except (TypeError, ValueError):
        return np.nan


def checked_weights(given: Any, n_rows: int, start: int = 0) -> NDArray:
    """A weight for each of the rows from number `start` on, as doubles."""
    cells = np.asarray(given)
    if cells.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {cells.shape}, but X has {n_rows} rows.")
    plain = cells.dtype.kind in "fiub"
    weights = np.array(cells if plain else [_number(cell) for cell in cells], np.float64)
    if isinstance(given, np.ma.MaskedArray):
        weights[given.mask] = np.nan
    for k in np.flatnonzero(~((weights >= 0) & (weights <= _HEAVIEST)))[:1]:
        has = f"a weight of {weights[k]:g}" if weights[k] == weights[k] else "no number as a weight"
        raise InputError(
            f"Row {start + k} has {has}. Give it one from 0, which leaves it out, to {_HEAVIEST:g}."
        )
    return weights


class Weighing(NamedTuple):
    """What the weights of a whole table imply."""

    factor: float
    """Lifts weights that add up to less than their effective number of rows, (Σw)²/Σw² (Kish
    1965). Whole numbers never do."""
    places: list[NDArray]
    """The new number of each class, and then of each column's categories; −1 for one that only
    rows of weight 0 have. Each array ends with a −1, for the gaps."""

    def renumbered(self, rows: Rows) -> Rows:
        """The rows as they are scored: with the new numbers, and no weights."""
        codes = rows.codes.copy()
        for column, places in zip(codes.T, self.places[1:], strict=True):
            column[:] = places[column]
        return rows._replace(codes=codes, y=self.places[0][rows.y], weights=None)

    def entering(self, rows: Rows) -> Rows:
        """The rows as they are fitted. One of weight 0 is emptied, so no row moves."""
        assert rows.weights is not None
        rows = self.renumbered(rows)._replace(weights=(weights := rows.weights * self.factor))
        if weights.all():
            return rows
        out, bounds = weights == 0, rows.bounds
        rows.codes[out], rows.y[out] = -1, -1
        if bounds is not None:
            bounds = np.where(out[:, None, None], [-np.inf, np.inf], bounds)
        return rows._replace(x=np.where(out[:, None], np.nan, rows.x), bounds=bounds)


def _survey(sizes: list[int], rows: Rows) -> tuple[float, float, NDArray]:
    """Σw and √Σw²; and which classes and categories the rows of some weight have."""
    assert rows.weights is not None
    columns = zip([rows.y, *rows.codes.T], sizes, strict=True)
    tallies = [np.bincount(codes + 1, rows.weights, size + 1)[1:] for codes, size in columns]
    return rows.weights.sum(), norm(rows.weights), np.concatenate(tallies) > 0


def learn_weighing(
    blocks: Blocks, schema: Schema, classes: NDArray
) -> tuple[Weighing, Schema, NDArray]:
    """The weighing of some blocks, with the columns and the classes that it leaves."""
    sizes = [len(classes), *schema.sizes]
    totals, lengths, present = zip(*blocks.gather(partial(_survey, sizes)), strict=True)
    if not (length := np.hypot.reduce(lengths)):
        raise InputError("Every row has a weight of zero, so there is nothing to cluster.")
    kept = np.split(np.any(present, axis=0), np.cumsum(sizes)[:-1])
    columns = list(schema.columns)
    for (j, values), own in zip(schema.categorical.items(), kept[1:], strict=True):
        own |= columns[j].ordered  # Its levels are declared, whether rows have them or not.
        columns[j] = replace(columns[j], categories=tuple(compress(values, own)))
    places = [np.append(np.where(own, own.cumsum() - 1, -1), -1).astype(np.int32) for own in kept]
    weighing = Weighing(max(sum(totals) / length / length, 1.0), places)
    return weighing, Schema(tuple(columns)), classes[kept[0]]


def weight_sums(weights: NDArray) -> NDArray:
    """The greatest weight; and in units of it, the sum of the weights and of their squares."""
    shares = weights / ((most := weights.max(initial=0.0)) or 1.0)
    return np.array([most, shares.sum(), (shares**2).sum()])


def kish_factor(parts: Sequence[NDArray]) -> float:
    """What makes survey weights sum to Kish's effective number of rows, (Σw)² / Σw².

    `parts` has the `weight_sums` of each part of the rows.
    """
    units, sums, squares = np.transpose(parts)
    if not (most := units.max()):
        return 1.0
    return float(sums @ (units / most) / (squares @ (units / most) ** 2) / most)
