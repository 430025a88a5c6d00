"""The frame of a batch fit: encode, sample, scale, fit, order the clusters, score the rows."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from gapmeans.engine import limits
from gapmeans.engine.blocks import sampling
from gapmeans.engine.blocks.iterate import Fit, progress
from gapmeans.engine.blocks.local import serial_blas, thread_count
from gapmeans.engine.blocks.rows import Rows
from gapmeans.engine.blocks.task import Task
from gapmeans.engine.columns.coding import Coding, learn_coding
from gapmeans.engine.columns.encoding import Schema
from gapmeans.engine.columns.kinds import Name, Number
from gapmeans.engine.columns.scaled_task import scaled_task
from gapmeans.engine.mixture.completer import learn_completer
from gapmeans.engine.mixture.model import Mixture
from gapmeans.engine.mixture.search.counts import Verdict
from gapmeans.engine.mixture.search.gaps import Stated
from gapmeans.engine.mixture.search.rare import with_rare_groups
from gapmeans.engine.profiles import search as profiles
from gapmeans.errors import InputError, announce, nearest
from gapmeans.estimators.base import BY_ROW, Clusterer, State
from gapmeans.estimators.settings import (
    MOST_CLUSTERS,
    check_choice,
    check_common,
    check_count,
    check_number,
    check_scale,
    too_few_distinct,
)
from gapmeans.estimators.sources import Source, WeightedSource, is_lazy, open_source
from gapmeans.messages import Message, Option

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 4096, 40
_RESCORED_ROWS = 2**14
"""Up to this many rows are scored again once renumbered, so that `predict` agrees to the bit."""


def draw_seed(random_state: Any) -> int:
    """A seed for a fit. None takes fresh entropy, and leaves NumPy's global generator alone."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


def _keys(schema: Schema) -> Sequence:
    """What `kinds` and `gaps` call the columns."""
    return schema.names or range(len(schema.categories))


def _by_place(setting: str, given: Mapping[Any, str], schema: Schema) -> dict[int, str]:
    """A setting that maps columns to words."""
    places = {str(name): j for j, name in enumerate(_keys(schema))}
    for name in (name for name in given if str(name) not in places):
        hint = nearest(str(name), places)
        raise InputError(f"`{setting}` names {name!r}, which is not a column.{hint}")
    return {places[str(name)]: word for name, word in given.items()}


def _listed(schema: Schema, places: list[int]) -> str:
    return ", ".join(map(schema.label, places[:6])) + " and others" * (len(places) > 6)


class BatchClusterer(Clusterer):
    """A subclass supplies `_check_own_settings`, `_fit`, `_publish` and `_score`."""

    online = False
    kind: ClassVar[str]

    n_clusters: int | str
    supervision: str | None
    scale: str | None
    kinds: Mapping[Any, str] | None
    gaps: str | Mapping[Any, str]
    n_init: int
    max_iter: int
    tol: float
    random_state: Any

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

    def _publish_columns(self) -> None:
        """Say how each column is modelled."""
        scaler, mixture = self._completer or (self.scaler_, self.model_)
        numeric = self.coding.inner.numeric
        places = np.array(numeric, np.intp)[scaler.used]
        self.transforms_, self.low_gap_columns_ = ["none"] * self.n_features_in_, []
        self.doubtful_gap_columns_ = []
        if isinstance(mixture, Mixture):
            self.low_gap_columns_ = places[mixture.lens.low_gaps.columns].tolist()
            self.doubtful_gap_columns_ = places[mixture.filling.doubts.columns].tolist()
        if mixture is self.model_ and isinstance(mixture, Mixture):
            for j, sign in zip(mixture.lens.warp.columns, mixture.lens.warp.sign, strict=True):
                self.transforms_[places[j]] = "log" if sign > 0 else "reflected log"
        self.heaps_: dict[int, list[float]] = {}
        for (j, _), heap in self.coding.heaps.items():
            self.heaps_.setdefault(numeric[j], []).append(heap.value)
        self.gaps_ = "low" if self.low_gap_columns_ or self._says_low() else "random"

    def gap_curves(self) -> dict[int, tuple[float, float, float]]:
        """By place, ρ, ζ and ε of each column whose gaps are or may be low, in its own units."""
        scaler, mixture = self._completer or (self.scaler_, self.model_)
        if not isinstance(mixture, Mixture):
            return {}
        used, found = np.flatnonzero(scaler.used), {}
        for curves in (mixture.lens.low_gaps, mixture.filling.doubts):
            for j, cut, blur, floor in zip(used[curves.columns], *curves[1:], strict=True):
                offset, spread = scaler.offset[j], scaler.spread[j]
                found[self.coding.inner.numeric[j]] = offset + spread * cut, spread * blur, floor
        return found

    def _says_low(self) -> bool:
        """Whether the settings say that any column's gaps are low."""
        return "low" in (self.gaps.values() if isinstance(self.gaps, Mapping) else [self.gaps])

    def _stated_gaps(self, coding: Coding) -> Stated:
        """The `gaps` setting, by place among the model's numeric columns."""
        if isinstance(self.gaps, str):
            return self.gaps
        stated = _by_place("gaps", self.gaps, coding.schema)
        return {i: stated[j] for i, j in enumerate(coding.inner.numeric) if j in stated}

    def _announce_gaps(self) -> None:
        """Name the columns whose gaps were found to be low, and any that cannot be as was said."""
        schema, stated = self.schema_, {}
        if isinstance(self.gaps, Mapping):
            stated = _by_place("gaps", self.gaps, schema)
        low = [j for j in self.low_gap_columns_ if self.gaps != "low" and j not in stated]
        if found := [j for j in low if j not in self.doubtful_gap_columns_]:
            said = f"Values of {_listed(schema, found)} seem to be missing because they are low, "
            advice = "and are modelled so. If not, give "
            self._notice(Message(said, advice, Option("gaps", "random"), "."))
        if unordered := [j for j in self.coding.inner.categorical if stated.get(j) == "low"]:
            names = _listed(schema, unordered)
            self._notice(f"No category of {names} is low, so those gaps are taken as random.")

    def _found(self, verdict: Verdict) -> None:
        self._verdict = verdict
        self.count_scores_, self.runner_up_ = verdict.scores, verdict.runner_up

    def to_state(self) -> State:
        """See `Clusterer`."""
        return self._state(self.kind, self.get_params(), self.model_)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The estimator that gave `state`, without the results for its training rows."""
        fitted = cls(**state.settings)
        fitted._adopt(state.coding, state.scaler)
        fitted.objective_, fitted.n_iter_ = state.objective, state.n_iter
        fitted.converged_, fitted.unseen_, fitted.notices_ = state.converged, state.unseen, []
        if state.classes:
            fitted.classes_ = np.array(state.classes, object)
        fitted.model_, fitted._completer = state.model, state.completer
        fitted._shapes, fitted._tails = state.shapes, state.tails
        fitted._publish()
        fitted._publish_columns()
        return fitted

    def _settled(self, fills: bool) -> dict[str, Any]:
        """The settings that the fit chose for itself."""
        raise NotImplementedError

    def settled(self, fills: bool = True) -> Self:
        """An unfitted copy that keeps this fit's choices, for quick refits on resampled rows.

        It starts afresh. With `fills=False` it spends no time on the quality of its fills.
        """
        kinds = {
            # Whole numbers stay so only if they are asked to be a count.
            name: "count" if isinstance(kind, Number) and kind.whole else kind.name
            for name, kind in zip(_keys(self.schema_), self.coding.kinds, strict=True)
            if kind != Number()
        }
        low, keys = set(self.low_gap_columns_), _keys(self.schema_)
        gaps = {name: "low" if j in low else "random" for j, name in enumerate(keys)}
        chosen = {
            "n_clusters": self.n_clusters_,
            "n_init": min(self.n_init, 3),
            "kinds": {**kinds, **(self.kinds or {})},
            "gaps": gaps if low else "random",
        }
        return type(self)(**(self.get_params(deep=False) | chosen | self._settled(fills)))

    def _keeps_order(self) -> bool:
        """Whether the user has numbered the clusters, by giving their starts."""
        return False

    def check_settings(self) -> None:
        """Refuse settings that have no meaning."""
        check_count("n_clusters", self.n_clusters, ("auto",))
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
        if int(self.n_clusters) < n_classes:
            raise InputError(
                f"The labels have {n_classes} classes, so n_clusters={self.n_clusters} is too few."
            )
        return int(self.n_clusters)

    def _learn_coding(self, source: Source, sample: Rows) -> Coding:
        schema = source.schema
        check_scale(self.scale, schema)
        if not self._guarded():
            return Coding.plain(schema)
        asked = _by_place("kinds", self.kinds or {}, schema)
        coding = learn_coding(schema, source.blocks, sample, asked)
        if self.scale == "rows":
            return coding.all_numeric().without_heaps(but_detached=self.gaps != "random")
        if self._scale() is None:  # Two values then lie as far apart as they are.
            coding = coding.all_numeric()
        return coding if self.probabilistic else coding.without_heaps()

    def _task(
        self, source: Source, asked: int | None, threads: int
    ) -> tuple[Task, int, Rows, Rows | None]:
        """The scaled table, and the most clusters that a search may find in it; and in the table's
        own units its sample, and any that was drawn `evenly`."""
        n_classes, seed, count = len(source.classes), draw_seed(self.random_state), asked or 1
        size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * count)
        sample, n_rows, n_empty = sampling.draw(source.blocks, size, n_classes, seed)
        if not n_rows:
            raise too_few_distinct(0, n_rows, count)
        weighted = isinstance(source, WeightedSource)
        even = sampling.evenly(source.blocks, size, n_classes, seed) if weighted else None
        coding, unknown, drawn = self._learn_coding(source, even or sample), np.empty(0), sample
        effort = self.n_init, self.max_iter, self.tol, threads, seed
        blocks, sample = source.blocks.map(coding.encode), coding.encode(sample)
        task = Task(
            blocks, sample, n_rows, coding.inner.sizes, unknown, unknown, n_classes, *effort
        )
        task = task._replace(n_empty=n_empty)
        if self.scale == "rows" or not self.probabilistic:
            task = self._exact(task, coding)
        else:
            task = with_rare_groups(task)
        most = MOST_CLUSTERS
        if self.scale == "rows" and not n_classes and (self._guarded() or not asked):
            most, shapes = profiles.survey(task, asked)
            self._shapes = shapes if self._guarded() else None
        if self._shapes:
            task, scaler = profiles.without_noise(task, self._shapes)
            self._notice(
                f"About {1 - task.n_rows / n_rows:.0%} of the profiles look like noise. They are "
                "left out of the fit, and are marked as outliers beside their nearest cluster."
            )
        else:
            fenced = even and coding.encode(even)
            task, scaler = scaled_task(task, self._scale(), self._guarded(), coding.heaps, fenced)
        if not task.variance.any():
            raise too_few_distinct(1, n_rows, count)
        self._adopt(coding, scaler)
        schema = coding.inner
        used = schema.matrix(scaler.used[None], scaler.sizes[None] > 0)[0]
        seen = schema.matrix(scaler.typical[None] == scaler.typical, scaler.modes[None] >= 0)[0]
        for j in np.flatnonzero(~used).tolist():
            reason = "is constant" if seen[j] else "has no values"
            self._notice(f"Column {schema.label(j)} {reason}, and is left out.")
        return self._with_distinct_rows(task, max(count, 2)), most, drawn, even

    def _fit_at_most(self, task: Task, count: int | None, most: int) -> Fit:
        if count is None and most == 1:
            self._found(Verdict(1, {}, None))
            return self._fit(task, 1)
        fit = self._fit(task, count)
        if self._verdict and self._verdict.n_clusters > most:
            self._found(verdict := profiles.at_most(self._verdict, most))
            return self._fit(task, verdict.n_clusters)
        return fit

    def _exact(self, task: Task, coding: Coding) -> Task:
        """Rows without bounds, for a model that cannot take them."""
        if self._says_low() or (self.scale == "rows" and self._guarded()):
            self._completer = learn_completer(task, coding.heaps, self._stated_gaps(coding))
        if task.sample.bounded().any():
            how = "filled by a mixture first" if self._completer else "put at its limit"
            self._notice(f"This method cannot use a bound, so each bounded cell is {how}.")
        exact = self._completer.complete if self._completer else Rows.at_limits
        blocks = task.blocks.map(exact)
        return task._replace(
            blocks=blocks.keep() if self._completer else blocks, sample=exact(task.sample)
        )

    def _with_distinct_rows(self, task: Task, count: int) -> Task:
        """A sample with as many different rows as there are clusters."""
        blocks, sample, n_rows = task[:3]
        if len(sampling.distinct(sample, count).x) < count:
            rare = Rows.join(blocks.gather(partial(sampling.distinct, most=count)))
            rare = sampling.distinct(rare, count)
            if len(rare.x) < count:
                raise too_few_distinct(len(rare.x), n_rows, count)
            sample = Rows.join([sample, rare])
        return task._replace(sample=sample)

    def _blank(self) -> Self:
        return type(self)(**self.get_params(deep=False))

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
        fresh = self._blank()
        with serial_blas():
            fresh._fit_source(X, y if self.supervision else None, sample_weight)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self.__dict__.update(vars(fresh))
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """As `fit`, and return `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def _fit_source(self, X: Any, y: Any, weights: Any) -> None:
        threads = thread_count(self.n_jobs)
        self.notices_, self._verdict = [], None
        source: Source = open_source(X, None, type(self).__name__, threads, y, weights)
        if weights is not None:
            source = WeightedSource(source)
            weights = source.weights
        n_classes = len(source.classes)
        count = self._count(n_classes)
        if n_classes:
            self.classes_ = source.classes
        progress.debug("Scaling the columns")
        task, most, drawn, even = self._task(source, count, threads)
        fit = self._fit_at_most(task, count, most)
        self.model_, self.objective_, self.n_iter_, self.converged_ = fit
        self._publish()
        self._publish_columns()
        if even and not self._shapes:
            self.model_ = limits.measured_on(self.scaled(even), self.model_, self.scaler_)
        if self._guarded():
            self._learn_tails(even or drawn)
        self._announce_gaps()

        progress.debug("Scoring the rows")
        for name, values in self._largest_first(source, weights).items():
            setattr(self, BY_ROW[name], values)
        self.unseen_ = self._find_unseen(task)

    def _seen(self, rows: Rows) -> NDArray:
        """Clusters × used columns, numbers first: whether any of these scaled rows has a value.

        A cell on a heap has one, and a cell beyond a limit has none.
        """
        rows = rows.take(rows.observed() > 0)
        heaped = np.isin(np.flatnonzero(self.scaler_.used), [j for j, _ in self.coding.heaps])
        cells = np.hstack([(rows.x == rows.x) | (rows.known() & heaped), rows.codes >= 0])
        labels = self._score(rows).memberships.argmax(axis=1) if len(cells) else np.empty(0)
        return np.array([cells[labels == i].any(axis=0) for i in range(self.n_clusters_)])

    def _find_unseen(self, task: Task) -> NDArray | None:
        """All rows are looked at only if the sample leaves a doubt."""
        seen = self._seen(task.sample)
        if not seen.all():
            seen = np.any(task.blocks.gather(self.light()._seen), axis=0)
        if seen.all():
            return None
        unseen = np.zeros(self.cluster_centers_.shape, bool)
        unseen[:, self._used_places()] = ~seen
        return unseen

    def _largest_first(self, source: Source, weights: Any) -> dict[str, Any]:
        """Number the clusters that have no class by size, and give the training rows' results."""
        results, n_classes = self._training_results(source), len(source.classes)
        if self._keeps_order() or self.n_clusters_ <= n_classes + 1:
            return results
        labels = results["labels"]
        sizes = np.array(np.bincount(labels + 1, weights, minlength=self.n_clusters_ + 1))[1:]
        order = np.arange(self.n_clusters_)
        order[n_classes:] = n_classes + np.argsort(-sizes[n_classes:], kind="stable")
        self.model_ = self.model_.reordered(order)
        self._publish()
        if is_lazy(labels) or len(labels) <= _RESCORED_ROWS:
            return self._training_results(source)
        for at in range(0, len(labels), _RESCORED_ROWS):
            part = slice(at, at + _RESCORED_ROWS)
            labels[part] = np.append(order.argsort(), -1)[labels[part]]
            for values in (values for values in results.values() if values.ndim == 2):
                values[part] = values[part, order]
        return results

    def _training_results(self, source: Source) -> dict[str, Any]:
        return source.collect(self._asking(*BY_ROW))
