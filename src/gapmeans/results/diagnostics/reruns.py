"""Whether a fit comes back when it is run again, with another seed and without some of the rows.

A rerun makes every choice afresh that the user left open, so it can come out otherwise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from gapmeans.blocks.iterate import progress
from gapmeans.errors import InputError, quietly
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.mixture.selection.rules import ROUGH
from gapmeans.results.diagnostics.assessment import given_labels
from gapmeans.results.diagnostics.findings import RERUN_SHARE, RERUNS, STABLE
from gapmeans.results.diagnostics.subjects import pick
from gapmeans.tables import Table

_ROWS, _ROWS_PER_CLUSTER = 2500, 50
"""A rerun then has as many rows as the search had, and enough of a rare cluster to find it."""


class Rerun(NamedTuple):
    """Its count, and each of the first fit's clusters' best Jaccard overlap with one of its own."""

    n_clusters: int
    overlaps: NDArray


def best_overlaps(first: NDArray, second: NDArray, count: int) -> NDArray:
    """For each of the `count` clusters of `first`, its best Jaccard overlap in `second`."""
    both, others = (first >= 0) & (second >= 0), max(second.max(), 0) + 1
    shared = np.bincount(first[both] * others + second[both], minlength=count * others)
    shared = shared.reshape(count, others)
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    overlaps = (shared / np.maximum(either, 1)).max(axis=1)
    return np.where(shared.any(axis=1), overlaps, np.nan)


def for_labels(fitted: BatchClusterer) -> BatchClusterer:
    """An unfitted copy on one thread, without the work that moves no row to another cluster."""
    fresh = clone(fitted).set_params(n_jobs=1)
    if isinstance(fitted, FuzzyMixture):
        fresh.set_params(tune_fills=False, bootstrap=0, temperature=1, blend=fitted.blend_)
    return fresh


class Reruns:
    """Of one fit, on a sample of the `rows` that it learnt from. `labels` are of all the table."""

    def __init__(
        self, fitted: BatchClusterer, table: Table, rows: NDArray, labels: NDArray, seed: int
    ) -> None:
        self.fitted, self.seed, rng = fitted, seed, np.random.default_rng(seed)
        sample = pick(rows, table.subjects, _ROWS, rng)
        for cluster in range(fitted.n_clusters_):
            if (labels[sample] == cluster).sum() < _ROWS_PER_CLUSTER:
                more = pick(rows[labels[rows] == cluster], table.subjects, _ROWS_PER_CLUSTER, rng)
                sample = np.union1d(sample, more)
        self.table, self.labels = table.take(sample), labels[sample]

    def one(self, number: int) -> Rerun | None:
        """None if its rows allow no fit."""
        progress.debug("Running again: %d of %d", number + 1, RERUNS)
        rng, n = np.random.default_rng([self.seed, number]), len(self.labels)
        some = self.table.take(pick(np.arange(n), self.table.subjects, round(RERUN_SHARE * n), rng))
        fresh = for_labels(self.fitted).set_params(random_state=int(rng.integers(2**31)))
        if isinstance(fresh, FuzzyMixture):
            fresh.set_params(tol=max(fresh.tol, ROUGH))
        try:
            with quietly():
                fresh.fit_to_check(self.fitted, some.dataset, given_labels(some), some.weights)
                labels = fresh.predict(self.table.dataset)
        except (InputError, np.linalg.LinAlgError):
            return None
        return Rerun(fresh.n_clusters_, best_overlaps(self.labels, labels, self.fitted.n_clusters_))

    def bear_out(self, reruns: list[Rerun]) -> bool:
        """Whether, by these, a count that was open is firm, or every cluster is stable."""
        counts, search = {own.n_clusters for own in reruns}, self.fitted.count_search
        if not reruns or (search and counts == {search.n_clusters}):
            return True
        return not (np.mean([own.overlaps for own in reruns], axis=0) < STABLE).any()
