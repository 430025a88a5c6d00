"""The frame of a batch fit: preprocess, fit, order the clusters, score the rows."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self, cast, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from gapmeans.blocks.iterate import Fit, progress
from gapmeans.blocks.local import serial_blas, thread_count
from gapmeans.blocks.task import Task
from gapmeans.data.kinds import Name, Number
from gapmeans.data.schema import Schema
from gapmeans.data.sources import Source, WeightedSource, is_lazy, open_source
from gapmeans.errors import InputError, announce
from gapmeans.estimators import cutoffs
from gapmeans.estimators.base import BY_ROW, Clusterer, State
from gapmeans.estimators.scorer import Scorer
from gapmeans.estimators.settings import (
    MOST_CLUSTERS,
    by_place,
    check_choice,
    check_common,
    check_count,
    check_counts,
    check_number,
    column_keys,
    several_counts,
)
from gapmeans.messages import Message, Option
from gapmeans.mixture.selection import counts
from gapmeans.mixture.selection.counts import CountSearch
from gapmeans.mixture.selection.gaps import Stated
from gapmeans.preprocessing.chain import Curves, Preprocessing
from gapmeans.preprocessing.learning import Needs, prepare, says_low

_RESCORED_ROWS = 2**14
"""Up to this many rows are scored again once renumbered, so that `predict` agrees to the bit."""


def draw_seed(random_state: Any) -> int:
    """A seed for a fit. None takes fresh entropy, and leaves NumPy's global generator alone."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


def _listed(schema: Schema, places: list[int]) -> str:
    return ", ".join(map(schema.label, places[:6])) + " and others" * (len(places) > 6)


def _reorder_results(results: dict[str, NDArray], order: NDArray) -> None:
    """In place, and a part at a time, since they may be large."""
    for at in range(0, len(labels := results["labels"]), _RESCORED_ROWS):
        part = slice(at, at + _RESCORED_ROWS)
        labels[part] = np.append(order.argsort(), -1)[labels[part]]
        for values in (values for values in results.values() if values.ndim == 2):
            values[part] = values[part, order]


class BatchClusterer(Clusterer):
    """A subclass supplies `_check_own_settings`, `_fit` and `_publish`."""

    online = False
    kind: ClassVar[str]

    n_clusters: int | str | Sequence[int]
    supervision: str | None
    scale: str | None
    kinds: Mapping[Any, str] | None
    gaps: str | Mapping[Any, str]
    n_init: int
    max_iter: int
    tol: float
    random_state: Any

    _chain: Preprocessing
    _tails: NDArray | None = None
    _checked: "BatchClusterer | None" = None
    """The fit that this one only serves to check."""

    def __getstate__(self) -> dict[str, Any]:
        """Lazy results stay behind, as they would bring their source's graph along."""
        return {name: v for name, v in super().__getstate__().items() if not is_lazy(v)}

    def _check_own_settings(self) -> None:
        """Refuse settings that have no meaning."""

    def _scale(self) -> str | None:
        return self.scale

    def _guarded(self) -> bool:
        """Whether wild cells and constant columns are left out."""
        return True

    def _fit(self, task: Task, count: int | None) -> Fit:
        """Learn a model, the result's `params`. `count` is None if it is to be found."""
        raise NotImplementedError

    def _publish(self) -> None:
        """Derive the public attributes from `model_`."""
        raise NotImplementedError

    @property
    def _label_penalty(self) -> float:
        return 0.0

    @property
    def preprocessing(self) -> Preprocessing:
        """See `Clusterer`."""
        return self._chain

    @property
    def scorer(self) -> Scorer:
        """See `Clusterer`."""
        gaps = self.gaps_ == "low", self.low_gap_columns_
        return Scorer(
            self._chain, self.model_, self._label_penalty, *gaps, self.unseen_, self._tails
        )

    def _publish_columns(self) -> None:
        """Say how each column is modelled."""
        coding, schema = self._chain.coding, self.schema_
        self.n_features_in_, self.categories_ = len(schema.columns), list(schema.categories)
        if (names := schema.feature_names) is not None:
            self.feature_names_in_ = names
        self.kinds_ = [kind.name for kind in schema.kinds]
        self.transforms_ = ["none"] * self.n_features_in_
        self.heaps_: dict[int, list[float]] = {}
        for (j, _), heap in coding.heaps.items():
            self.heaps_.setdefault(coding.inner.numeric[j], []).append(heap.value)
        low, doubtful = self._chain.gap_curves(self.model_)
        self.low_gap_columns_, self.doubtful_gap_columns_ = list(low), list(doubtful)
        self.gaps_ = "low" if low or says_low(self.gaps) else "random"

    def _set_centers(self, x: NDArray, probabilities: NDArray) -> None:
        self.n_clusters_, self.cluster_centers_ = len(x), self._chain.centres(x, probabilities)

    def gap_curves(self) -> Curves:
        """Of each column whose gaps are or may be low."""
        low, doubtful = self._chain.gap_curves(self.model_)
        return low | doubtful

    def _stated_gaps(self, schema: Schema) -> Stated:
        return self.gaps if isinstance(self.gaps, str) else by_place("gaps", self.gaps, schema)

    def _announce_gaps(self) -> None:
        """Name the columns whose gaps were found to be low, and any that cannot be as was said."""
        schema, stated = self.schema_, {}
        if isinstance(self.gaps, Mapping):
            stated = by_place("gaps", self.gaps, schema)
        low = [j for j in self.low_gap_columns_ if self.gaps != "low" and j not in stated]
        if found := [j for j in low if j not in self.doubtful_gap_columns_]:
            said = f"Values of {_listed(schema, found)} seem to be missing because they are low, "
            advice = "and are modelled so. If not, give "
            self._notice(Message(said, advice, Option("gaps", "random"), "."))
        if unordered := [j for j in self._chain.coding.inner.categorical if stated.get(j) == "low"]:
            names = _listed(schema, unordered)
            self._notice(f"No category of {names} is low, so those gaps are taken as random.")

    def _found(self, count_search: CountSearch) -> None:
        self._count_search = count_search
        self.count_scores_, self.runner_up_ = count_search.scores, count_search.runner_up

    def to_state(self) -> State:
        """See `Clusterer`."""
        return self._state(self.kind, self.get_params())

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The estimator that gave `state`, without the results for its training rows."""
        fitted = cls(**state.settings)
        fitted._chain, fitted.model_, fitted._tails = state.preprocessing, state.model, state.tails
        fitted.objective_, fitted.n_iter_ = state.objective, state.n_iter
        fitted.converged_, fitted.unseen_, fitted.notices_ = state.converged, state.unseen, []
        if state.classes:
            fitted.classes_ = np.array(state.classes, object)
        fitted._publish_columns()
        fitted._publish()
        return fitted

    def _settled(self, fills: bool) -> dict[str, Any]:
        """The settings that the fit chose for itself."""
        raise NotImplementedError

    def settled(self, fills: bool = True) -> Self:
        """An unfitted copy that has this fit's choices as its settings.

        With the same `random_state` it fits the same model to the same table, and makes no search.
        With `fills=False` it is for quick refits that need only labels, and stops early.
        """
        kinds = {
            # Whole numbers stay so only if they are asked to be a count.
            name: "count" if isinstance(kind, Number) and kind.whole else kind.name
            for name, kind in zip(column_keys(self.schema_), self.schema_.kinds, strict=True)
            if kind != Number()
        }
        low, keys = set(self.low_gap_columns_), column_keys(self.schema_)
        gaps = {name: "low" if j in low else "random" for j, name in enumerate(keys)}
        chosen = {
            "n_clusters": self.n_clusters_,
            "kinds": {**kinds, **(self.kinds or {})},
            "gaps": gaps if low else "random",
        }
        return type(self)(**(self.get_params(deep=False) | chosen | self._settled(fills)))

    def _keeps_order(self) -> bool:
        """Whether the user has numbered the clusters, by giving their starts."""
        return False

    def check_settings(self) -> None:
        """Refuse settings that have no meaning."""
        check_counts(self.n_clusters)
        check_choice("supervision", self.supervision, (None, "clamp", "penalty"))
        for why in self.gaps.values() if isinstance(self.gaps, Mapping) else [self.gaps]:
            check_choice("gaps", why, ("auto", "random", "low"))
        if not isinstance(self.kinds or {}, Mapping):
            raise InputError(f"kinds={self.kinds!r} must map columns to their kinds.")
        for kind in (self.kinds or {}).values():
            check_choice("kinds", kind, get_args(Name))
        check_common(self.get_params(deep=False))
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol, 0, inclusive=True)
        self._check_own_settings()

    def _notice(self, text: str) -> None:
        self.notices_.append(text)
        announce([text])

    def _count(self, n_classes: int) -> int | None:
        if n_classes > MOST_CLUSTERS:
            raise InputError(f"The labels have {n_classes} classes; the limit is {MOST_CLUSTERS}.")
        if self.n_clusters == "auto":
            return n_classes or None
        several = several_counts(self.n_clusters)
        count = int(cast(int, several[0] if len(several) else self.n_clusters))
        if count < n_classes:
            raise InputError(
                f"The labels have {n_classes} classes, so n_clusters={count} is too few."
            )
        return None if len(several) > 1 else count

    def _needs(self, schema: Schema, count: int | None) -> Needs:
        stated = by_place("kinds", self.kinds or {}, schema), self._stated_gaps(schema)
        return Needs(count, self._scale(), self._guarded(), self.probabilistic, *stated)

    def _fit_at_most(self, task: Task, count: int | None, most: int | None) -> Fit:
        most = None if several_counts(self.n_clusters) else most
        if count is None and most == 1:
            self._found(CountSearch(1, {}, None))
            return self._fit(task, 1)
        fit = self._fit(task, count)
        if most and self._count_search and self._count_search.n_clusters > most:
            self._found(capped := counts.at_most(self._count_search, most))
            return self._fit(task, capped.n_clusters)
        return fit

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of an array, a data frame, or their Dask forms.

        `y` counts only with `supervision`; −1, None and NaN in it mean unlabelled.

        `sample_weight` says how many rows each stands for: 3 is the row three times, and 0 leaves
        it out of the fit, though it is still labelled. Survey weights would so pass for a whole
        population's evidence: multiply them by Σw/Σw² first, so that they add up to the effective
        number of rows. Weights that add up to less are raised to it here.
        """
        self.check_settings()
        # Work on a copy, so that a fit that fails leaves the last one whole.
        with serial_blas():
            fresh = self._fitted_copy(X, y if self.supervision else None, sample_weight)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self.__dict__.update(vars(fresh) | self.get_params(deep=False))
        return self

    def _fitted_copy(self, X: Any, y: Any, weights: Any, **settings: Any) -> Self:
        fresh = type(self)(**(self.get_params(deep=False) | settings))
        fresh._checked = self._checked
        fresh._fit_source(X, y, weights)
        return fresh

    def fit_to_check(self, first: "BatchClusterer", X: Any, y: Any, sample_weight: Any) -> Self:
        """As `fit`, to rows that the `first` has learnt from. It measures no limits for outliers,
        and repeats no test of the columns that found nothing in them."""
        self._checked = first
        return self.fit(X, y, sample_weight)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """As `fit`, and return `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def _fit_source(self, X: Any, y: Any, weights: Any) -> None:
        threads = thread_count(self.n_jobs)
        self.notices_, self._count_search, self._tails = [], None, None
        source: Source = open_source(X, None, type(self).__name__, threads, y, weights)
        if weights is not None:
            source = WeightedSource(source)
            weights = source.weights
        n_classes = len(source.classes)
        count = self._count(n_classes)
        if n_classes:
            self.classes_ = source.classes
        progress.debug("Scaling the columns")
        needs, effort = self._needs(source.schema, count), (self.n_init, self.max_iter, self.tol)
        prepared = prepare(
            source, needs, (*effort, threads), draw_seed(self.random_state), self._notice
        )
        self._chain, task, most, sample, even = prepared
        fit = self._fit_at_most(task, count, most)
        self.model_, self.objective_, self.n_iter_, self.converged_ = fit
        self._publish_columns()
        self._publish()
        if even:
            self.model_ = cutoffs.measured_on(self._chain.scaled(even), self.model_, self.scaler_)
        if self._guarded() and not self._checked:
            self._tails = self.scorer.long_tails(even or sample)
        self._announce_gaps()

        progress.debug("Scoring the rows")
        for name, values in self._largest_first(source, weights).items():
            if name in BY_ROW:
                setattr(self, BY_ROW[name], values)
        self.unseen_ = self._find_unseen(task)

    def _find_unseen(self, task: Task) -> NDArray | None:
        """All rows are looked at only if the sample leaves a doubt."""
        seen = self.scorer.seen(task.sample)
        if not seen.all():
            seen = np.any(task.blocks.gather(self.scorer.seen), axis=0)
        if seen.all():
            return None
        unseen = np.zeros(self.cluster_centers_.shape, bool)
        unseen[:, self._chain.used_places()] = ~seen
        return unseen

    def _largest_first(self, source: Source, weights: Any) -> dict[str, Any]:
        """Number the clusters that have no class by size, and give the training rows' results."""
        results, n_classes = self._training_results(source), len(source.classes)
        labels, stays = results["labels"], self._keeps_order() or self.n_clusters_ <= n_classes + 1
        sizes = self._sizes(results, weights, stays)
        if stays:
            return results
        order = np.arange(self.n_clusters_)
        order[n_classes:] = n_classes + np.argsort(-sizes[n_classes:], kind="stable")
        self.reorder(order)
        if is_lazy(labels) or len(labels) <= _RESCORED_ROWS:
            return self._training_results(source)
        _reorder_results(results, order)
        return results

    def reorder(self, order: NDArray) -> None:
        """Make cluster i the present `order[i]`. Any classes must keep their places."""
        self.model_ = self.model_.reordered(order)
        self.unseen_ = None if self.unseen_ is None else self.unseen_[order]
        self._publish()
        if hasattr(self, "labels_"):
            own = {name: getattr(self, at) for name, at in BY_ROW.items() if hasattr(self, at)}
            _reorder_results(own, order)

    def _sizes(self, results: dict[str, Any], weights: Any, unwanted: bool) -> NDArray:
        """The weight of each cluster's rows. Under Dask, that takes a pass."""
        if unwanted:
            return np.empty(0)
        return np.array(
            np.bincount(results["labels"] + 1, weights, minlength=self.n_clusters_ + 1)
        )[1:]

    def _training_results(self, source: Source) -> dict[str, Any]:
        return source.collect(self._asking(*BY_ROW))
