"""Bivariate residuals: how far each pair of columns is more related than the mixture allows.

For two category columns it is Pearson's χ² of their table against the expected one, over its
degrees of freedom. A number enters by its standardised residual in each cluster: with another, the
χ² is that of their correlation beyond the model's, and with a category that of its mean by level.
Each pair counts the rows that have both cells, and each row counts in a cluster by its membership.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.mixture import predictive
from gapmeans.mixture.covariances import LowRank, matrices
from gapmeans.mixture.em import Params
from gapmeans.mixture.model import Mixture, only
from gapmeans.results.inference.members import Members

_MOST_ROWS, _MOST_ENTRIES = 10_000, 160
"""A number has one entry, and a category one for each level. The most relevant columns count."""
_SCHEMA = {"column": pl.String, "other": pl.String, "df": pl.Int64, "residual": pl.Float64}


def _scales(params: Params, columns: NDArray) -> NDArray:
    """The scale matrices of some of the numbers, by cluster."""
    scales = params.scales
    if isinstance(scales, LowRank):
        whole = matrices(
            scales._replace(loadings=scales.loadings[columns], noise=scales.noise[columns])
        )
    elif scales[0].ndim == 2:
        whole = matrices(type(scales)(scales[0][:, columns]))
    else:
        whole = scales[0][:, columns[:, None], columns]
    return np.broadcast_to(whole, (len(params.shares), len(columns), len(columns)))


def _parts(model: Mixture) -> list[tuple[Params, NDArray]]:
    """Each distribution, with the mask of the columns that it covers."""
    return [
        (model.params, model.relevant),
        *([(model.rest, ~model.relevant)] if model.rest else []),
    ]


def _standardised(
    model: Mixture, rows: Rows, numbers: NDArray
) -> Iterator[tuple[NDArray, NDArray]]:
    """For each component, some numbers' residuals, weighted as its t distribution weights the rows;
    and the correlations that it gives them."""
    parts, p = _parts(model), rows.x.shape[1]
    distances = [predictive.posterior(only(mask, rows), own)[1].q for own, mask in parts]
    for i in range(len(model.params.shares)):
        z, correlations = np.zeros((len(rows.x), len(numbers))), np.zeros((len(numbers),) * 2)
        for (own, mask), q in zip(parts, distances, strict=True):
            here, cluster = np.flatnonzero(mask[numbers]), min(i, len(own.shares) - 1)
            within = np.cumsum(mask)[numbers[here]] - 1
            scale = _scales(own, within)[cluster]
            deviations = np.sqrt(scale.diagonal())
            tau = (own.dof + (rows.x == rows.x) @ (1.0 * mask[:p])) / (own.dof + q[:, cluster])
            errors = np.nan_to_num(rows.x[:, numbers[here]] - own.centres[cluster, within])
            z[:, here] = errors / deviations * np.sqrt(tau)[:, None]
            correlations[np.ix_(here, here)] = scale / np.outer(deviations, deviations)
        yield z, correlations


def _moments(model: Mixture, rows: Rows, mass: NDArray, kept: NDArray) -> tuple[NDArray, NDArray]:
    """Entries × entries: the observed products less the expected ones, and their variances."""
    sizes, p = model.filling.models[0].sizes, rows.x.shape[1]
    numbers, others = kept[kept < p], kept[kept >= p] - p
    levels = np.concatenate([np.empty(0, int), *(np.arange(sizes[j]) for j in others)])
    owners, width = np.repeat(others, sizes[others]), len(numbers)
    each = model._replace(params=model.params._replace(clusters=None))
    probabilities = each.centres()[1][:, (np.cumsum(sizes) - sizes)[owners] + levels]
    # The exact cells of a column with limits are a selection, and would seem related to the others.
    exact = (rows.x == rows.x) & ~rows.bounded().any(axis=0)
    seen = np.hstack([exact[:, numbers], rows.codes[:, owners] >= 0]) * 1.0
    excess, variance = np.zeros((2, seen.shape[1], seen.shape[1]))
    for i, (z, correlations) in enumerate(_standardised(model, rows, numbers)):
        values, weights = np.hstack([z, rows.codes[:, owners] == levels]) * seen, mass[:, [i]]
        means, squares = (np.r_[np.full(width, one), probabilities[i]] for one in (0.0, 1.0))
        expected, spread = np.outer(means, means), np.outer(squares, squares)
        expected[:width, :width] = correlations
        spread[:width, :width] += correlations**2
        both = seen.T @ (weights * seen)
        excess += values.T @ (weights * values) - both * expected
        variance += both * spread
    return excess, variance


def residuals(members: Members, fitted: FuzzyMixture) -> pl.DataFrame:
    """A line for each pair of columns, the largest residual first."""
    model, chain = fitted.model_, fitted.preprocessing
    entries = np.r_[np.ones(len(model.filling.stretch), int), model.filling.models[0].sizes]
    order = np.argsort(-model.importances, kind="stable")
    order = order[entries[order] <= _MOST_ENTRIES // 2]
    kept = np.sort(order[entries[order].cumsum() <= _MOST_ENTRIES])
    if len(kept) < 2 or not len(sample := members.sample(_MOST_ROWS)):
        return pl.DataFrame(schema=_SCHEMA)
    plain = fitted.schema_.encode(members.table.take(sample).dataset, "the model")
    rows, u = model.transform.apply(chain.scaled(plain)), members.shares[sample]
    if model.params.clusters is not None:
        u = predictive.posterior(only(model.relevant, rows), model.params)[0]
    excess, variance = _moments(model, rows, u * members.weights[sample, None], kept)
    terms = np.divide(excess**2, variance, out=np.zeros(excess.shape), where=variance > 1e-9)
    firsts, freedom = np.cumsum(entries[kept]) - entries[kept], np.maximum(entries[kept] - 1, 1)
    chi2, told = (np.add.reduceat(np.add.reduceat(a, firsts), firsts, 1) for a in (terms, variance))
    places, names = np.array(chain.used_places())[kept], pl.Series(members.findings.columns)
    first, second = np.nonzero((places[:, None] < places) & (told > 0))
    df = freedom[first] * freedom[second]
    columns = names[places[first]], names[places[second]], df, chi2[first, second] / df
    table = pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), _SCHEMA)
    return table.sort("residual", descending=True, maintain_order=True)
