"""The statistics by which counts of clusters are compared."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy.special import entr

from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.mixture.selection.counts import Trial
from gapmeans.results.inference.members import Members

_SCHEMA = {
    "count": pl.Int64,
    "chosen": pl.Boolean,
    "fit": pl.String,
    "rows": pl.Int64,
    "log_likelihood": pl.Float64,
    "parameters": pl.Int64,
    "aic": pl.Float64,
    "bic": pl.Float64,
    "icl": pl.Float64,
    "relative_entropy": pl.Float64,
    "smallest_cluster": pl.Float64,
    "score": pl.Float64,
}
_SCORED_ROWS = 20_000


def _criteria(count: int, trial: Trial, n_rows: float) -> dict[str, float]:
    """Lower is better in AIC, BIC and ICL. A relative entropy of 1 leaves no row in doubt."""
    bic = trial.n_parameters * math.log(n_rows) - 2 * trial.log_likelihood
    crispness = 1 - trial.entropy / n_rows / math.log(count) if count > 1 else math.nan
    return {
        "rows": round(n_rows),
        "log_likelihood": trial.log_likelihood,
        "parameters": trial.n_parameters,
        "aic": 2 * trial.n_parameters - 2 * trial.log_likelihood,
        "bic": bic,
        "icl": bic + 2 * trial.entropy,
        "relative_entropy": crispness,
        "smallest_cluster": trial.smallest,
    }


def statistics(members: Members) -> dict[str, float]:
    """A mixture's criteria on this table, or on a sample of it, in the table's own units."""
    fitted, rows = members.estimator, np.flatnonzero(members.weights > 0)
    if not isinstance(fitted, FuzzyMixture) or not len(rows):
        return {}
    table = members.table
    if len(rows) > _SCORED_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _SCORED_ROWS, replace=False))
    weights, u = members.weights[rows], members.shares[rows]
    trial = Trial(
        float(weights @ fitted.score_samples(table.take(rows).dataset)),
        fitted.model_.n_parameters(),
        float(weights @ entr(u).sum(axis=1)),
        float((weights @ u).min() / weights.sum()),
    )
    return _criteria(fitted.n_clusters_, trial, weights.sum())


def counts(members: Members, own: dict[str, float]) -> pl.DataFrame:
    """A line for each count's trial fit; or else one, with the model's `own` statistics."""
    f, search = members.findings, members.estimator.count_search
    found: dict[int, Mapping[str, float | None]]
    found = {f.n_clusters: own or {"smallest_cluster": f.shares.min()}}
    fit = "final"
    if search and search.scores and not f.applied:
        fit = "trial"
        found = {count: {"score": score} for count, score in search.scores.items()} | {
            count: _criteria(count, trial, search.n_rows) | {"score": search.scores.get(count)}
            for count, trial in (search.trials or {}).items()
        }
    every = [
        {"count": count, "chosen": count == f.n_clusters, "fit": fit, **found.get(count, {})}
        for count in sorted({*found, f.n_clusters})
    ]
    return pl.DataFrame(every, _SCHEMA).fill_nan(None)
