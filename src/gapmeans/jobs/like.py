"""`like`: number and name a fresh fit's clusters as an earlier model does."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.errors import InputError, quietly
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.jobs.fitted import FittedModel
from gapmeans.messages import Message, Option
from gapmeans.results.diagnostics.assessment import centres
from gapmeans.results.diagnostics.numbers import as_numbers, sampled_rows
from gapmeans.results.diagnostics.subjects import pick
from gapmeans.results.handover.agreement import Earlier, Matching, own_distances
from gapmeans.results.handover.naming import Naming
from gapmeans.tables import Table
from gapmeans.tables.text import listing

_PROBED_ROWS = 2000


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


def _matching(estimator: BatchClusterer, ours: Table, earlier: Earlier) -> Matching:
    """By the rows that have a cluster in both, and are no outliers now."""
    now = estimator.assess(ours.dataset)
    weights = np.ones(len(earlier.labels)) if ours.weights is None else ours.weights
    kept = (now["labels"] >= 0) & (earlier.labels >= 0) & (weights > 0)
    if not (kept := kept & (now["outlier_scores"] <= 0.5)).any():
        raise InputError(Option("like"), " names a model that can score none of these rows.")
    x = estimator.scaler_.profiled(as_numbers(ours.at_limits().values))[kept]
    own = now["labels"][kept], weights[kept], as_numbers(centres(estimator))
    return Matching(earlier.take(kept), *own, x, ours.values.columns)


def _without_room(estimator: BatchClusterer, ours: Table, earlier: Earlier) -> pl.DataFrame | None:
    """The line of a new cluster that a quick fit of one more finds."""
    rows = pick(np.arange(len(earlier.labels)), None, _PROBED_ROWS, np.random.default_rng(0))
    ours, count = ours.take(rows), estimator.n_clusters_ + 1
    probe = estimator.settled(fills=False).set_params(n_clusters=count)
    if getattr(probe, "select_columns", False):  # The new cluster may differ in another column.
        probe.set_params(select_columns=estimator.get_params()["select_columns"])
    with quietly(), suppress(InputError):
        probe.fit(ours.dataset, None, ours.weights)
        lines = _matching(probe, ours, earlier.take(rows)).table(np.arange(count))
        if (new := lines.filter(pl.col("share") > 0, verdict="new")).height == 1:
            return new.with_columns(cluster=pl.lit(None, pl.Int64))
    return None


def match(
    estimator: BatchClusterer, ours: Table, model: FittedModel, theirs: Table, has_its_count: bool
) -> Agreement:
    """Put an estimator's clusters in a model's order, by the same rows as each of them reads."""
    notices = [*(c for c in theirs.changes if c not in ours.changes), *_other_columns(theirs, ours)]
    rows = sampled_rows(ours.values)
    theirs, ours = theirs.take(rows), ours.take(rows)
    then, reaches = model.estimator.assess(theirs.dataset), model.manifest.cluster_reaches
    earlier = Earlier(
        then["labels"],
        own_distances(model.estimator, theirs.dataset, then["labels"]),
        then["outlier_scores"] > 0.5,
        _shares(model),
        _centres(model, theirs, ours, estimator.scaler_.profiles),
        None if reaches is None else np.array(reaches),
    )
    matching = _matching(estimator, ours, earlier)
    order, naming = matching.naming(model.naming)
    table = matching.table(order)
    estimator.reorder(order)
    is_unexplained = (
        earlier.take(earlier.labels >= 0).has_strangers().any() and "new" not in table["verdict"]
    )
    if has_its_count and is_unexplained:
        line = _without_room(estimator, ours, earlier)
        if line is not None:
            table, more = table.vstack(line), Option("k", estimator.n_clusters_ + 1)
            said = "Some rows form a new cluster, for which the earlier count has no room. Give "
            notices.append(Message(said, more, "."))
    if has_its_count and "gone" in table["verdict"] and "split" in table["verdict"]:
        said = "A cluster is gone, so the earlier count may be what splits another. Try "
        notices.append(Message(said, Option("k", "auto"), "."))
    table = table.with_columns(earlier=model.naming.keys.gather(table["earlier"]))
    return Agreement(naming, table, notices, model.path)
