"""The table in which counts of clusters are compared."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy.special import entr

from gapmeans.estimators.criteria import Criteria
from gapmeans.estimators.mixture import FuzzyMixture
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
    "sabic": pl.Float64,
    "g2": pl.Float64,
    "df": pl.Int64,
    "starts": pl.Int64,
    "replicated": pl.Int64,
    "blrt_p": pl.Float64,
    "problem": pl.String,
}
_SCORED_ROWS = 20_000


def criteria(members: Members) -> dict[int, Criteria]:
    """A mixture's, by count: those of its fit; or after `apply`, on a sample of the table."""
    fitted, rows = members.estimator, np.flatnonzero(members.weights > 0)
    if not isinstance(fitted, FuzzyMixture) or not len(rows):
        return {}
    if not members.findings.applied:
        return fitted.criteria_
    if len(rows) > _SCORED_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _SCORED_ROWS, replace=False))
    weights, u = members.weights[rows], members.shares[rows]
    own = Criteria(
        fitted.n_clusters_,
        float(weights.sum()),
        float(weights @ fitted.score_samples(members.table.take(rows).dataset)),
        fitted.n_parameters_,
        float(weights @ entr(u).sum(axis=1)),
        float((weights @ u).min() / weights.sum()),
    )
    return {fitted.n_clusters_: own}


def counts(members: Members, fitted: Mapping[int, Criteria]) -> pl.DataFrame:
    """A line for each count that was tried. Only one that was `fitted` in full has criteria."""
    f, search = members.findings, members.estimator.count_search
    scores = search.scores if search and not f.applied else {}
    lines: dict[int, dict[str, Any]] = {count: {"fit": "trial"} for count in scores}
    lines[f.n_clusters] = {"smallest_cluster": f.shares.min()}
    lines |= {count: own.line() | {"fit": "full"} for count, own in fitted.items()}
    lines[f.n_clusters]["fit"] = "final"
    every = [
        lines[count] | {"count": count, "chosen": count == f.n_clusters, "score": scores.get(count)}
        for count in sorted(lines)
    ]
    return pl.DataFrame(every, _SCHEMA).fill_nan(None)
