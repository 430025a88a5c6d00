"""`like`: number and name a fresh fit's clusters as an earlier model does."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.errors import InputError
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.jobs.fitted import FittedModel
from gapmeans.messages import Option
from gapmeans.results.diagnostics.assessment import centres
from gapmeans.results.diagnostics.numbers import as_numbers, sampled_rows
from gapmeans.results.handover.agreement import Earlier, Matching
from gapmeans.results.handover.naming import Naming
from gapmeans.tables import Table
from gapmeans.tables.text import listing


class Agreement(NamedTuple):
    """How a fit's clusters compare with an earlier model's."""

    naming: Naming
    table: pl.DataFrame
    """With the fit's own clusters by their places, and the earlier ones as they were called."""
    notices: list[str]
    path: Path | None
    """The earlier model's file, which no result may replace."""


def _shares(model: FittedModel) -> NDArray:
    then, places = model.manifest.baseline, range(model.estimator.n_clusters_)
    return np.array([then.clusters.share(str(i)).value if then else np.nan for i in places])


def _centres(model: FittedModel, theirs: Table, ours: Table, profiles: bool) -> NDArray:
    """An earlier model's, in the columns of the new fit. A profile's are in other units."""
    found = np.full((model.estimator.n_clusters_, ours.values.width), np.nan)
    own = dict(zip(theirs.values.columns, as_numbers(centres(model.estimator)).T, strict=True))
    by_source = {source: own[name] for name, source in theirs.sources.items()}
    for j, name in enumerate(ours.values.columns):
        if ours.sources[name] in by_source and model.estimator.scaler_.profiles == profiles:
            found[:, j] = by_source[ours.sources[name]]
    return found


def _other_columns(theirs: Table, ours: Table) -> list[str]:
    then, now = theirs.sources.values(), ours.sources.values()
    differences = {
        "Clustered now, but not in the earlier model": [n for n in now if n not in then],
        "Clustered in the earlier model, but not now": [n for n in then if n not in now],
    }
    return [f"{words}: {listing(names)}." for words, names in differences.items() if names]


def match(estimator: BatchClusterer, ours: Table, model: FittedModel, theirs: Table) -> Agreement:
    """Put an estimator's clusters in a model's order, by the same rows as each of them reads."""
    notices = [*(c for c in theirs.changes if c not in ours.changes), *_other_columns(theirs, ours)]
    rows = sampled_rows(ours.values)
    theirs, ours = theirs.take(rows), ours.take(rows)
    now, then = estimator.assess(ours.dataset), model.estimator.assess(theirs.dataset)
    weights = np.ones(len(rows)) if ours.weights is None else ours.weights
    is_odd = now["outlier_scores"] > 0.5
    kept = (now["labels"] >= 0) & (then["labels"] >= 0) & (weights > 0) & ~is_odd
    if not kept.any():
        raise InputError(Option("like"), " names a model that can score none of these rows.")
    distances = np.asarray(model.estimator.transform(theirs.dataset))
    earlier = Earlier(
        then["labels"][kept],
        distances[kept, then["labels"][kept]],
        then["outlier_scores"][kept] > 0.5,
        _shares(model),
        _centres(model, theirs, ours, estimator.scaler_.profiles),
    )
    x = estimator.scaler_.profiled(as_numbers(ours.at_limits().values))[kept]
    own = now["labels"][kept], weights[kept], as_numbers(centres(estimator))
    matching = Matching(earlier, *own, x, ours.values.columns)
    order, naming = matching.naming(model.naming)
    estimator.reorder(order)
    table = matching.table(order)
    earlier_keys = model.naming.keys.gather(table["earlier"])
    return Agreement(naming, table.with_columns(earlier=earlier_keys), notices, model.path)
