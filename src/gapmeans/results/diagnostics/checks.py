"""Put a fit to the test: its stability, its fills, its use of labels, and its validity indices.

Each check works on a seeded sample, so its cost does not grow with the table. Where there are too
few rows to refit, a check gives no figure; it never fails.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from operator import call
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtri

from gapmeans.blocks.iterate import progress
from gapmeans.blocks.local import in_threads, serial_blas, thread_count
from gapmeans.blocks.scores import LEVEL
from gapmeans.errors import InputError, quietly
from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.criteria import Criteria
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.metrics import validity
from gapmeans.results.diagnostics import trait
from gapmeans.results.diagnostics.alternative import Alternative, related
from gapmeans.results.diagnostics.assessment import (
    complete,
    count_missing,
    decoded,
    given_labels,
    too_sparse,
)
from gapmeans.results.diagnostics.findings import RERUNS, UNORDERED, FillError
from gapmeans.results.diagnostics.reruns import Rerun, Reruns, for_labels
from gapmeans.results.diagnostics.subjects import pick
from gapmeans.results.diagnostics.treatment import treatment
from gapmeans.tables import Table
from gapmeans.transforms.coding import as_rows

_FILL_ROWS, _INDEX_ROWS = 3000, 4000
_LABELLED_ROWS, _UNLABELLED_ROWS, _FOLDS = 1000, 2000, 5
_ROWS_PER_CLUSTER, _MOST_CELLS = 10, 1_000_000
_STARTS = 3
_NEARLY = 0.25
"""A count with this share of the best one's support is nearly as good."""
_RIVAL_CELLS = 100_000
"""Past this many cells, other counts are fitted in full only if they are asked for."""
_HIDDEN_SHARE, _LEAST_HIDDEN = 0.1, 3
_INTERVAL_WIDTH = 2 * ndtri((1 + LEVEL) / 2)
"""In standard deviations."""
_Job = tuple[Any, ...]
"""A method of `Checks`, and its arguments."""


class Checks:
    """The checks of one fit, each made when it is first asked for."""

    def __init__(
        self,
        estimator: Clusterer,
        table: Table,
        members: NDArray,
        max_missing: float | None,
        seed: int,
        is_whole: bool = True,
    ) -> None:
        """`members` has each row's cluster, or −1. `is_whole` says that the table is no sample of a
        larger one."""
        self.estimator, self.members, self.seed, self.is_whole = estimator, members, seed, is_whole
        self.table = replace(table, cells=pl.DataFrame())  # Text is dear to sample, and not needed.
        gaps, width = count_missing(table), table.values.width
        self.rows = np.flatnonzero(~too_sparse(gaps, width, max_missing) & (gaps < width))
        """The places of the rows that the estimator learnt from."""
        self._results: dict[_Job, Any] = {}

    def _sample(self, rows: NDArray, most: int) -> NDArray:
        most = min(most, max(_MOST_CELLS // self.table.values.width, 200))
        most = max(most, _ROWS_PER_CLUSTER * self.estimator.n_clusters_)
        return pick(rows, self.table.subjects, most, np.random.default_rng(self.seed))

    def _x(self, rows: NDArray) -> Any:
        return self.table.take(rows).dataset

    def _refit(
        self, table: Table, y: Any, fills: bool = False, **settings: Any
    ) -> Clusterer | None:
        """A fresh fit that keeps the first one's choices, or None if these rows allow none.

        Columns that were chosen are chosen again, since others might lead to other clusters.
        """
        if not isinstance(self.estimator, BatchClusterer):
            return None
        with quietly():
            try:
                fresh = self.estimator.settled(fills=fills)
                if getattr(fresh, "select_columns", False):
                    settings["select_columns"] = self.estimator.get_params()["select_columns"]
                fresh.set_params(n_init=min(fresh.n_init, _STARTS), **settings)
                return fresh.fit_to_check(self.estimator, table.dataset, y, table.weights)
            except (InputError, np.linalg.LinAlgError):
                return None

    def _made(self, jobs: Sequence[_Job], beside: Sequence[Callable] = ()) -> list[Any]:
        """The results of some refits. They run side by side, since one keeps few threads busy."""
        waiting = [job for job in jobs if job not in self._results]
        calls = [partial(method, self, *given) for method, *given in waiting]
        with serial_blas():
            found = in_threads(call, [*calls, *beside], thread_count(self.estimator.n_jobs))
        self._results.update(zip(waiting, found, strict=False))
        return [self._results[job] for job in jobs]

    def make_all(self, *beside: Callable) -> None:
        """Make the refits at once, and other work beside them, so that no thread stands idle."""
        others = [(Checks._fill_errors,), (Checks._alternative,), *self._rival_jobs]
        self._made(self._rerun_jobs[: RERUNS // 2] + others, beside)

    @property
    def _rival_jobs(self) -> list[_Job]:
        fitted, search = self.estimator, self.estimator.count_search
        if not (isinstance(fitted, FuzzyMixture) and search and self.is_whole):
            return []
        if len(self.rows) * self.table.values.width > _RIVAL_CELLS or fitted.components_ > 1:
            return []
        count = fitted.n_clusters_
        near = 1, count - 1, count + 1, search.runner_up
        others = sorted(search.scores.keys() - fitted.criteria_.keys(), reverse=True)
        return [(Checks._rival, own) for own in others if own in near]

    def _rival(self, count: int) -> dict[int, Criteria]:
        progress.debug("Fitting %d clusters in full", count)
        fitted, table = self.estimator, self.table.take(self.rows)
        assert isinstance(fitted, FuzzyMixture)
        rival = fitted.settled().set_params(n_clusters=count, tune_fills=False, n_jobs=1)
        with quietly(), suppress(InputError):
            return rival.fit_to_check(fitted, table.dataset, None, table.weights).criteria_
        return {}

    @property
    def rivals(self) -> dict[int, Criteria]:
        """The criteria of a mixture's own settings at the counts that its search preferred it to:
        one cluster, one fewer, one more, and the runner-up."""
        return {count: own for each in self._made(self._rival_jobs) for count, own in each.items()}

    @property
    def alternative(self) -> Alternative | None:
        """What a fit of the runner-up gives, if that count has nearly as much support."""
        return self._made([(Checks._alternative,)])[0]

    def _alternative(self) -> Alternative | None:
        fitted, search = self.estimator, self.estimator.count_search
        if not (isinstance(fitted, FuzzyMixture) and search and search.runner_up):
            return None
        if fitted.count_score_name != "support" or search.n_clusters == 1:
            return None
        if search.scores[count := search.runner_up] < _NEARLY * search.scores[search.n_clusters]:
            return None
        progress.debug("Fitting the runner-up")
        table = self.table.take(self._sample(self.rows, _FILL_ROWS))
        other = for_labels(fitted).set_params(n_clusters=count)
        with quietly(), suppress(InputError):
            labels = other.fit_to_check(fitted, table.dataset, None, table.weights).labels_
            return related(fitted.predict(table.dataset), labels, count)
        return None

    @cached_property
    def _again(self) -> Reruns:
        assert isinstance(self.estimator, BatchClusterer)
        return Reruns(self.estimator, self.table, self.rows, self.members, self.seed)

    @property
    def _rerun_jobs(self) -> list[_Job]:
        can_differ = isinstance(self.estimator, BatchClusterer) and self.estimator.n_clusters_ > 1
        return [(Checks._rerun, number) for number in range(RERUNS * can_differ)]

    def _rerun(self, number: int) -> Rerun | None:
        return self._again.one(number)

    @property
    def _reruns(self) -> list[Rerun]:
        """The second half is spared where the first has left nothing to call firm or stable."""
        jobs = self._rerun_jobs
        first = [own for own in self._made(jobs[: RERUNS // 2]) if own]
        if jobs and self._again.bear_out(first):
            return [own for own in self._made(jobs) if own]
        return first

    @property
    def fill_errors(self) -> dict[str, FillError]:
        """Each column's error on known cells that were hidden from a fresh fit."""
        return self._made([(Checks._fill_errors,)])[0]

    @property
    def stability(self) -> NDArray | None:
        """Each cluster's mean Jaccard overlap with its best match in a rerun; NaN with no rows."""
        overlaps = [own.overlaps for own in self._reruns]
        return np.mean(overlaps, axis=0) if overlaps else None

    @property
    def rerun_counts(self) -> list[int]:
        """The count of each rerun."""
        return [own.n_clusters for own in self._reruns]

    @cached_property
    def are_grades(self) -> bool:
        """Whether the clusters are slices of one trait behind the categories."""
        fitted, table = self.estimator, self.table
        if not isinstance(fitted, FuzzyMixture) or fitted.n_clusters_ == 1 or fitted.classes:
            return False
        return trait.explains(fitted, table.take(self._sample(self.rows, _FILL_ROWS)))

    def _to_hide(self, table: Table) -> NDArray:
        """Known cells at random; but where gaps are low, the lowest, which are most like them."""
        schema, rng = self.estimator.schema_, np.random.default_rng(self.seed)
        truth = schema.encode(table.values, "the model")
        inlying = (truth.x == truth.x) & ~self.estimator.preprocessing.wild_cells(truth.x)
        known = schema.matrix(inlying, truth.codes >= 0)
        draws = np.where(known, rng.random(known.shape), -1.0)
        hidden = known & (draws < _HIDDEN_SHARE)
        hidden[np.arange(len(known)), draws.argmax(axis=1)] = False  # Every row keeps a cell.
        ranks = schema.matrix(truth.x, truth.codes)
        for j in map(table.values.get_column_index, treatment(self.estimator).low_gaps):
            order = np.argsort(np.where(known[:, j], ranks[:, j], np.inf))
            hidden[order, j] = np.arange(len(order)) < _HIDDEN_SHARE * known[:, j].sum()
        return self.estimator.preprocessing.coding.with_restating(hidden) & known

    def _expected_errors(self, table: Table) -> dict[str, float]:
        """By its own intervals, the model's error in each column's low gaps.

        Even the lowest known cells are easier to fill than those that lie below them.
        """
        if not (names := treatment(self.estimator).low_gaps):
            return {}
        found = self.estimator.assess(table.dataset, fill=True)
        widths = decoded(self.estimator, (found["high"] - found["low"]) / _INTERVAL_WIDTH)
        parts = {name: widths[name].to_numpy() for name in names if name in widths.columns}
        parts = {name: own[own > 0] for name, own in parts.items()}  # A known cell has no width.
        return {name: _rms(own) for name, own in parts.items() if len(own)}

    def _fill_errors(self) -> dict[str, FillError]:
        progress.debug("Testing the fills")
        table, schema = self.table.take(self._sample(self.rows, _FILL_ROWS)), self.estimator.schema_
        masked = table.without(hidden := self._to_hide(table))
        hidden[count_missing(masked) == table.values.width] = False  # An empty row gets no fills.
        if not hidden.any():
            return {}
        refit = self._refit(masked, given_labels(table), fills=True, n_jobs=1)
        if refit is None:
            return {}
        typical = dict(zip(schema.numeric, refit.preprocessing.ranges()[1], strict=True))
        errors, completed, least = {}, complete(refit, masked), self._expected_errors(table)
        for j, (column, fills) in enumerate(zip(table.values, completed, strict=True)):
            where = hidden[:, j]
            if where.sum() < _LEAST_HIDDEN or not masked.values.to_series(j).count():
                continue
            true, filled = column.filter(where).to_numpy(), fills.filter(where).to_numpy()
            if j in typical and self.estimator.kinds_[j] not in UNORDERED:
                own = max(_rms(filled - true), least.get(column.name, 0.0))
                errors[column.name] = FillError(own, _rms(typical[j] - true))
            else:
                commonest = masked.values.to_series(j).drop_nulls().mode().min()
                wrong = (float(np.mean(guess != true)) for guess in (filled, commonest))
                errors[column.name] = FillError(*wrong)
        return errors

    @cached_property
    def label_accuracy(self) -> tuple[float | None, float | None]:
        """Cross-validated accuracy on labelled rows: with the unlabelled rows, and without."""
        if (labels := self.table.labels) is None or len(self.estimator.classes) < 2:
            return None, None
        has_label = labels.is_not_null().to_numpy()[self.rows]
        known = self._sample(self.rows[has_label], _LABELLED_ROWS)
        others = self._sample(self.rows[~has_label], _UNLABELLED_ROWS)
        truth = labels.gather(known).to_numpy()
        if len(known) <= len(set(truth)):
            return None, None
        subjects = known if self.table.subjects is None else self.table.subjects[known]
        folds = _folds(truth, subjects, np.random.default_rng(self.seed))
        if not np.ptp(folds):
            return None, None
        everything, right = self.table.take(np.concatenate([known, others])), []
        for fold in np.unique(folds):
            progress.debug("Testing the labels: fold %d of %d", fold + 1, _FOLDS)
            held = folds == fold
            y = np.concatenate([np.where(held, None, truth), np.full(len(others), None)])  # type: ignore[call-overload]
            rest = truth[~held]
            fits = (
                self._refit(everything, y),
                self._refit(self.table.take(known[~held]), rest, n_clusters=len(set(rest))),
            )
            right.append([_n_right(fit, self._x(known[held]), truth[held]) for fit in fits])
        helped, alone = (None if np.isnan(n) else float(n) / len(known) for n in np.sum(right, 0))
        return helped, alone

    def indices(self, filled: pl.DataFrame, memberships: NDArray) -> dict[str, float]:
        """The validity indices, on the filled rows as the model scales them."""
        model, rows = self.estimator, self._sample(self.rows, _INDEX_ROWS)
        if model.n_clusters_ == 1:
            return {}
        scaler, schema, m = model.scaler_, model.schema_, model.fuzzifier
        x = scaler.indicators(
            model.preprocessing.scaled(schema.encode(filled[rows], "the model"))
        ).x
        numbers = scaler.transform_centres(
            model.preprocessing.coding.encode(as_rows(schema, model.cluster_centers_)).at_limits().x
        )
        # A centre's place among the categories is the mean of its rows' indicators.
        weights = memberships[rows].T ** m + 1e-300
        shares = (
            weights @ np.nan_to_num(x[:, numbers.shape[1] :]) / weights.sum(axis=1, keepdims=True)
        )
        try:
            return validity(x, memberships[rows], np.hstack([numbers, shares]), m, _INDEX_ROWS)
        except InputError:
            return {}


def _folds(classes: NDArray, subjects: NDArray, rng: np.random.Generator) -> NDArray:
    """Dealing the subjects out class by class puts every class in as many folds as it can reach."""
    _, firsts, places = np.unique(subjects, return_index=True, return_inverse=True)
    shuffled, folds = rng.permutation(len(firsts)), np.empty(len(firsts), int)
    in_order = shuffled[np.argsort(classes[firsts][shuffled], kind="stable")]
    folds[in_order] = np.arange(len(firsts)) % _FOLDS
    return folds[places]


def _rms(errors: NDArray) -> float:
    return float(np.hypot.reduce(np.abs(errors)) / np.sqrt(len(errors)))


def _n_right(fit: Clusterer | None, x: Any, truth: NDArray) -> float:
    if fit is None:
        return np.nan
    best = fit.predict_proba(x)[:, : len(fit.classes)].argmax(axis=1)
    return float((np.array(fit.classes, object)[best] == truth).sum())
