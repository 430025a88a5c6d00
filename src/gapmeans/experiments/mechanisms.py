"""Gaps that depend on the table: on other cells (MAR), or on the hidden value itself (MNAR).

Each cell gets a time from 0 to 1, and `masking` hides the earliest.
"""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from gapmeans.errors import InputError
from gapmeans.messages import Option

_CORRELATION = 0.8
"""Of a cell's time with what decides it, both as normal scores."""


def _normal_scores(column: pl.Series) -> NDArray:
    """By rank, and 0 for a gap. Categories are in the order of their names."""
    ranks = (column if column.dtype.is_numeric() else column.cast(pl.String)).rank()
    return ndtri((ranks / (column.count() + 1)).fill_null(0.5).to_numpy())


def _following(scores: NDArray, shape: tuple[int, int], rng: np.random.Generator) -> NDArray:
    return ndtr(_CORRELATION * scores + np.sqrt(1 - _CORRELATION**2) * rng.normal(size=shape))


def _related(table: pl.DataFrame, rng: np.random.Generator) -> NDArray:
    """One column stays whole, and the rows where it is low lose most cells."""
    varied = [j for j, column in enumerate(table) if column.drop_nulls().n_unique() > 1]
    kept = rng.choice([j for j in varied if table.dtypes[j].is_numeric()] or varied or [0])
    times = _following(_normal_scores(table.to_series(kept))[:, None], table.shape, rng)
    times[:, kept] = 2  # The last cell of a row is never hidden.
    return times


def _low(table: pl.DataFrame, rng: np.random.Generator) -> NDArray:
    """Each numeric column loses mostly its low values. Categories go at random."""
    if not any(kind.is_numeric() for kind in table.dtypes):
        said = " needs a column of numbers. Use random or related."
        raise InputError(Option("mechanism", "low"), said)
    scores = [
        _normal_scores(column) if column.dtype.is_numeric() else rng.normal(size=table.height)
        for column in table
    ]
    return _following(np.column_stack(scores), table.shape, rng)


def _random(table: pl.DataFrame, rng: np.random.Generator) -> NDArray:
    return rng.random(table.shape)


MECHANISMS: dict[str, Callable[[pl.DataFrame, np.random.Generator], NDArray]] = {
    "random": _random,
    "related": _related,
    "low": _low,
}
