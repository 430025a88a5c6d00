"""Tell a column in other units from one that has merely moved."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from gapmeans.estimators.base import Clusterer
from gapmeans.results.diagnostics.design import Design
from gapmeans.results.diagnostics.numbers import as_numbers, sampled_rows
from gapmeans.results.diagnostics.reference import (
    RANKS,
    ColumnMoments,
    Reference,
    inlying,
    magnitudes,
    moments_of,
    ordered_sizes,
)
from gapmeans.tables import Table

_LEAST_FACTOR = math.log(1.5)
_LEAST_CELLS, _MANY_CELLS = 3, 20
_OUTSIDE_SHARE = 0.2
_CHANCE = 0.001


def rescaled(
    estimator: Clusterer, table: Table, references: Mapping[str, Reference], known: float
) -> dict[str, float]:
    """The factor of each column that looks like the model's own, times a factor.

    The factor must explain the column's level and its spread alike, and the cells must be out of
    place as they stand. So drift passes, as do a few wild cells and the rows of a single cluster.
    `known` is the share of the training rows that the references were made of.
    """
    table = table.take(sampled_rows(table.values))
    x, names = inlying(estimator, table.values), table.values.columns
    levels, design = magnitudes(x), Design.of(table)
    factors = {
        j: levels[j] / references[name].magnitude
        for j, name in enumerate(names)
        if name in references and references[name].magnitude and levels[j]
    }
    # Profiles are indifferent to a factor that all the columns share.
    shared = np.median(list(factors.values())) if estimator.scaler_.profiles and factors else 1.0
    found, labels = {}, None
    for j, factor in factors.items():
        before, seen = references[names[j]], np.abs(x[:, j]) > 0
        cells, factor = x[seen, j] / shared, factor / shared
        if abs(math.log(factor)) < _LEAST_FACTOR:
            continue
        now, beyond = moments_of(x[:, j] / shared, design), _beyond(x[:, j], before)
        if not (
            now and _is_no_slice(beyond) and _explains(factor, cells, now, before, len(factors))
        ):
            continue
        if _out_of_range(cells, factor, before):
            found[names[j]] = factor
        elif _chance(beyond * known) < _CHANCE:
            labels = estimator.predict(table.dataset) if labels is None else labels
            if _out_of_level(cells, factor, labels[seen], before):
                found[names[j]] = factor
    return found


def may_be_rescaled(table: Table, references: Mapping[str, Reference]) -> bool:
    """Whether a few rows, which may be too few for `rescaled`, have a column of another size."""
    x = as_numbers(table.values)
    for name, cells, level in zip(table.values.columns, x.T, magnitudes(x), strict=True):
        if (before := references.get(name)) and before.magnitude and level:
            outside = _outside(cells[cells == cells], before) > _OUTSIDE_SHARE
            if outside and abs(math.log(level / before.magnitude)) >= _LEAST_FACTOR:
                return True
    return False


def _beyond(cells: NDArray, before: Reference) -> NDArray:
    """How many cells are smaller than each of the training table's `smallest`, and larger than
    each of its `largest`."""
    sizes = ordered_sizes(cells)
    larger = len(sizes) - np.searchsorted(sizes, before.largest, "right")
    return np.stack([np.searchsorted(sizes, before.smallest), larger])


def _is_no_slice(beyond: NDArray) -> bool:
    """The training table has under r cells beyond its r-th, as has any selection of its rows."""
    return bool((beyond >= RANKS[: beyond.shape[1]]).any())


def _chance(beyond: NDArray) -> float:
    """That another table like the training one would have so many cells in a tail to select from.

    The count beyond the r-th is then negative binomial.
    """
    chances = betainc(beyond, RANKS[: beyond.shape[1]], 0.5)
    return float(chances.min(where=beyond > 0, initial=1.0))


def _explains(
    factor: float, cells: NDArray, now: ColumnMoments, before: Reference, tests: int
) -> bool:
    """Whether the level has changed beyond chance, and the spread has changed with it."""
    n, counted, level = len(cells), now.count or 0, math.log(factor)
    if n < _LEAST_CELLS or not (before.deviation and now.deviation and np.ptp(cells)):
        return False
    # The error of a median's logarithm, and more of those errors the more columns are tested.
    # No unit changes the scatter of the logarithms, or the share of cells that are 0.
    scatter = max(np.log(abs(cells)).std(), min(before.deviation / before.magnitude, 1.0))
    grown = counted / (before.count or counted)
    error = 1.25 * scatter * math.sqrt(before.design_effects[0] * (1 + grown) / n)
    if abs(level) < (3 + math.sqrt(2 * math.log(tests))) * error:
        return False
    width = math.log(now.deviation / before.deviation)
    doubt = math.sqrt((max(before.kurtosis, 3) - 1) / (counted - 1))
    return abs(width - level) < min(_LEAST_FACTOR + doubt, abs(width))


def _outside(cells: NDArray, before: Reference) -> float:
    return float(np.mean((cells < before.least) | (cells > before.most)))


def _out_of_range(cells: NDArray, factor: float, before: Reference) -> bool:
    """Whether the factor brings many cells back into the training table's range."""
    return _outside(cells, before) > max(_OUTSIDE_SHARE, _outside(cells / factor, before))


def _out_of_level(cells: NDArray, factor: float, labels: NDArray, before: Reference) -> bool:
    """Whether it brings them to their own clusters' level."""
    expected = np.array([*before.cluster_magnitudes, 0.0])[labels]
    if (comparable := expected > 0).sum() < _MANY_CELLS:
        return False
    apart = math.log(np.median(abs(cells[comparable]) / expected[comparable]))
    return abs(apart) > _LEAST_FACTOR and abs(apart - math.log(factor)) < abs(apart)
