"""Each cluster's mean, spread and quartiles in each column, or the probability of each level.

A mixture's rows count in every cluster by their memberships, so that the figures estimate the
class itself, not the rows that were put in it. The variances are sandwich estimates.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csc_array

from gapmeans.diagnostics.findings import Findings
from gapmeans.diagnostics.reference import as_numbers, by_row, ordinary, sampled_rows
from gapmeans.inference.members import Members, inflation, intervals, lines
from gapmeans.inference.variables import Variables

_QUARTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}
_QUARTILE_CELLS, _LEAST_ROWS, _NEGLIGIBLE = 1_000_000, 500, 1e-4
_BATCH = 2000


def _counted(f: Findings) -> NDArray:
    """The numbers that count: all but the far cells of rows that are outliers."""
    x = by_row(as_numbers(f.described)) if f.profiles else as_numbers(f.described)
    if len(odd := np.flatnonzero((f.status == "outlier").to_numpy())):
        x[odd] = np.where(ordinary(x[odd], x[sampled_rows(f.values)]), x[odd], np.nan)
    return x


def _quartiles(variables: Variables, mass: csc_array) -> NDArray:
    """3 × clusters × variables, from at most a sample of each cluster's rows."""
    count, width = mass.shape[1], variables.numbers.shape[1]
    found = np.full((len(_QUARTILES), count, len(variables.owners)), np.nan)
    most, rng = (
        max(_QUARTILE_CELLS // count // max(width, 1), _LEAST_ROWS),
        np.random.default_rng(0),
    )
    for i, (start, end) in enumerate(zip(mass.indptr, mass.indptr[1:], strict=False)):
        rows, weights = mass.indices[start:end], mass.data[start:end]
        if len(rows) > most:
            rows, weights = rng.choice(rows, most, p=weights / weights.sum()), np.ones(most)
        if not len(rows):
            continue
        x, seen = variables.numbers[rows].T, variables.seen[rows].T[variables.owners[:width]]
        order, columns = np.argsort(x, axis=1), np.arange(width)
        below = np.take_along_axis(seen * weights, order, axis=1).cumsum(axis=1)
        for q, level in enumerate(_QUARTILES.values()):
            # Where a level falls between two cells, as the median of four does, take their mean.
            ends = ((below >= (level + e) * below[:, -1:]).argmax(axis=1) for e in (-1e-9, 1e-9))
            found[q, i, :width] = sum(x[columns, order[columns, at]] for at in ends) / 2
    return found


def _inflation(members: Members, variables: Variables, means: NDArray) -> NDArray:
    factors = np.ones(means.shape)
    if members.influence:
        rows, influence = members.influence
        u, weights, every = members.shares[rows], members.weights[rows], np.arange(means.shape[1])
        for which in np.array_split(every, len(every) // _BATCH + 1):
            x, seen = variables.cells(rows, which)
            for i, own in enumerate(np.eye(len(means))):
                residuals = seen * np.nan_to_num(x - means[i, which])
                plain = (weights * u[:, i])[:, None] * residuals
                factors[i, which] = inflation(plain, influence.on(residuals, u, own))
    return factors


def profile(members: Members) -> pl.DataFrame:
    """A line for each cluster and number column, and for each level of the other columns."""
    f = members.findings
    kinds = {} if f.profiles else f.treatment.kinds
    variables = Variables.of(f.described, _counted(f), members.table.rules, kinds)
    mass, is_level = members.shares * members.weights[:, None], variables.is_level
    (total, first, second), squared = variables.sums(mass), variables.sums(mass * mass)
    exact = f.values.select(pl.all().is_not_null()).to_numpy()
    observed = (members.assigned.T @ exact)[:, variables.owners]
    known = (members.assigned.T @ variables.seen)[:, variables.owners] > 0
    with np.errstate(invalid="ignore", divide="ignore"):
        means, sizes = np.where(known, first / total, np.nan), total**2 / squared[0]
        spreads = np.maximum(second / total - means**2, 0) * sizes / (sizes - 1)
        variances = np.maximum(squared[2] - 2 * means * squared[1] + means**2 * squared[0], 0)
        variances *= _inflation(members, variables, means) / total**2
        doubt = intervals(means, variances, sizes, is_level)
    origins, units = variables.origins, variables.units
    notable = csc_array(mass * (members.shares > _NEGLIGIBLE))
    quartiles = np.where(known, origins + units * _quartiles(variables, notable), np.nan)
    figures = {
        "observed": observed.astype(np.int64),
        "mean": np.where(is_level, np.nan, origins + units * means),
        "deviation": np.where(is_level | (sizes < 1.5), np.nan, units * np.sqrt(spreads)),
        "probability": np.where(is_level, means, np.nan),
        "standard_error": units * doubt["standard_error"],
        "low": origins + units * doubt["low"],
        "high": origins + units * doubt["high"],
        **dict(zip(_QUARTILES, quartiles, strict=True)),
    }
    order = np.argsort(variables.owners, kind="stable")
    return lines(variables.names[order], {name: part[:, order] for name, part in figures.items()})
