"""Whether a fit comes back when it is run again, with another seed and without some of the rows.

A rerun makes every choice afresh that the user left open, so it can come out otherwise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import progress
from gapmeans.errors import InputError, quietly
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.results.diagnostics.assessment import given_labels
from gapmeans.results.diagnostics.findings import RERUN_SHARE, RERUNS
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
        settings = self.fitted.get_params(deep=False)
        settings |= {"random_state": int(rng.integers(2**31)), "n_jobs": 1}
        if isinstance(self.fitted, FuzzyMixture):  # These move no row to another cluster.
            settings |= {"tune_fills": False, "bootstrap": 0, "temperature": 1}
            settings["blend"] = self.fitted.blend_
        fresh = type(self.fitted)(**settings)
        try:
            with quietly():
                fresh.fit(some.dataset, given_labels(some), some.weights)
                labels = fresh.predict(self.table.dataset)
        except (InputError, np.linalg.LinAlgError):
            return None
        return Rerun(fresh.n_clusters_, best_overlaps(self.labels, labels, self.fitted.n_clusters_))
