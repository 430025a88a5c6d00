"""What online estimators share: the calls, and fitted attributes that are worked out when asked
for, so that a row pays for none."""

# The base class declares these as plain attributes.
# mypy: disable-error-code="override"

from collections.abc import Iterable, Mapping
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from gapmeans.blocks import sampling
from gapmeans.blocks.rows import Rows
from gapmeans.data.schema import Schema
from gapmeans.data.sources import UserSource
from gapmeans.data.suitability import check_scale, too_few_distinct
from gapmeans.errors import InputError, announce
from gapmeans.estimators.base import BY_ROW, Clusterer
from gapmeans.estimators.batch import draw_seed
from gapmeans.estimators.scorer import Scorer
from gapmeans.estimators.settings import (
    check_choice,
    check_common,
    check_count,
    check_number,
)
from gapmeans.messages import Option
from gapmeans.stream.learning.intake import Intake, as_rows, widened
from gapmeans.stream.learning.state import AnyFit, AnySettings, Arrivals, Event, StreamState
from gapmeans.stream.learning.stream import Stream, fresh_state

_WARM_UP_PER_CLUSTER = 20
S = TypeVar("S", bound=Stream)
F = TypeVar("F", bound=AnyFit)


class WarmingUp(NotFittedError, InputError):
    """A stream was asked for its model before it had one."""


def check_distinct(settings: AnySettings, table: NDArray) -> None:
    """Refuse a finished table that has too few different rows."""
    needed = max(settings.n_clusters, 2)
    if (found := len(sampling.distinct(Rows.of(table), needed).x)) < needed:
        raise too_few_distinct(found, len(table), settings.n_clusters)


def common_settings(own: dict[str, Any]) -> dict[str, Any]:
    """An online estimator's parameters, with those that all have checked and settled."""
    check_count("n_clusters", own["n_clusters"])
    check_common({"scale": None} | own)
    check_choice("grow", own["grow"], (True, False))
    check_count("warm_up", own["warm_up"], ("auto",))
    check_number("forget", own["forget"], 0)
    count = int(own["n_clusters"])
    warm_up = _WARM_UP_PER_CLUSTER * count if own["warm_up"] == "auto" else int(own["warm_up"])
    if own["forget"] > 1:
        given = Option("forget", own["forget"])
        raise InputError(given, " must be at most 1, which forgets nothing.")
    if warm_up < count:
        given = Option("warm_up", warm_up, is_setting=True)
        raise InputError(given, f" is too few rows for {count} clusters.")
    settled = {"n_clusters": count, "warm_up": warm_up, "forget": float(own["forget"])}
    settled |= {"n_init": int(own["n_init"]), "random_state": draw_seed(own["random_state"])}
    return {name: value for name, value in own.items() if name != "n_jobs"} | settled


def _take_columns(stream: Stream, intake: Intake) -> None:
    if intake is not stream.intake:
        check_scale(stream.settings.scale, intake.schema)
        stream.adopt(intake)


class OnlineClusterer(Clusterer, Generic[S, F]):
    """A `Clusterer` whose model is that of a running stream.

    A subclass supplies `check_settings`, `go_on_from`, `to_state` and `cluster_centers_`.
    """

    _stream_type: type[S]
    _stream: S | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._stream and self._stream.model)

    def _started(self) -> S:
        if not self._stream:
            raise WarmingUp(
                f"This {type(self).__name__} is not fitted yet: it is still warming up, and has "
                "had no rows. Call fit, partial_fit or learn_one."
            )
        return self._stream

    def _running(self) -> tuple[S, F]:
        stream = self._started()
        if not stream.model:
            raise WarmingUp(
                f"The model is still warming up: it has {len(stream.waiting)} of "
                f"{stream.settings.warm_up} rows. Give it more, or call flush()."
            )
        return stream, stream.model

    @property
    def scorer(self) -> Scorer:
        """See `Clusterer`."""
        stream, model = self._running()
        return stream.scorer(model)

    def _open(self, X: Any) -> UserSource:
        self._running()
        return super()._open(X)

    def light(self) -> Self:
        light = super().light()
        light._stream = self._started().snapshot()
        return light

    def check_settings(self) -> AnySettings:
        """The parameters, checked, with the seed and the length of the warm-up settled."""
        raise NotImplementedError

    def go_on_from(self, fitted: Clusterer, n_rows: int) -> Self:
        """Start afresh, with no warm-up, from a fit whose clusters count for `n_rows` rows."""
        raise NotImplementedError

    def _current(self) -> S:
        return self._stream or self._stream_type(fresh_state(self.check_settings()))

    def _warn(self, events: Iterable[Event]) -> None:
        announce([event.text for event in events if event.kind == "column"], depth=2)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh, take one pass over the rows, and end the warm-up if it has not ended."""
        stream = self._stream_type(fresh_state(self.check_settings()))
        intake, table, limits = stream.intake.batch(X, type(self).__name__)
        _take_columns(stream, intake)
        check_distinct(stream.settings, table)
        stream.learn(table, limits, False)
        if not stream.model:
            stream.flush(False)
        self._stream = stream
        self._publish(self.assess(X))
        self._warn(stream.joined([], False).events)
        return self

    def _publish(self, results: Mapping[str, Any]) -> None:
        for name, attribute in BY_ROW.items():
            self.__dict__.pop(attribute, None)
            if results.get(name) is not None:
                setattr(self, attribute, results[name])

    def _learn(self, X: Any, fill: bool) -> tuple[int, Arrivals]:
        stream = self._current()
        intake, table, limits = stream.intake.batch(X, type(self).__name__)
        _take_columns(stream, intake)
        self._stream, stream.runs = stream, []
        return len(table), stream.joined(stream.learn(table, limits, fill), fill)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn the rows of an array or a data frame, however few."""
        n_rows, found = self._learn(X, False)
        columns = {name: getattr(found, name) for name in BY_ROW if self.__sklearn_is_fitted__()}
        self._publish({k: v[-n_rows:] for k, v in columns.items() if v is not None})
        self._warn(found.events)
        return self

    def process(self, X: Any, fill: bool = True) -> Arrivals:
        """Learn rows, and return what the model made of each as it arrived.

        That is its label, memberships, outlier score, any typicalities and, with `fill`, its cells
        filled; the events among the rows come too.

        Rows of the warm-up are answered, by the first model, in the call that ends it.
        """
        found = self._learn(X, fill)[1]
        self._warn(found.events)
        return found

    def flush(self, fill: bool = True) -> Arrivals:
        """End the warm-up now, as at the end of the input, and answer the rows held back."""
        stream = self._current()
        stream.runs = []
        if warming := len(stream.waiting) and not stream.model:
            check_distinct(stream.settings, stream.waiting)
        found = stream.joined(stream.flush(fill) if warming else [], fill)
        self._warn(found.events)
        return found

    def explain_arrivals(self) -> dict[str, NDArray]:
        """`explain` for the rows that the last `process` or `flush` filled, as the model stood
        when they came, or under c-means shortly before. Empty if there were none."""
        stream = self._started()
        parts = [
            stream.scorer(fit).explain(scores > 0.5, rows) for fit, rows, scores in stream.runs
        ]
        names = parts[0] if parts else ()
        return {name: np.concatenate([part[name] for part in parts]) for name in names}

    def learn_one(self, x: Mapping) -> None:
        """Learn one row, given as a dict. An absent key or None is a gap.

        A new key becomes a column. Batches are far quicker.
        """
        stream = self._current()
        intake, cells, limits = stream.intake.record(x)
        _take_columns(stream, intake)
        self._stream = stream
        if limits is None:
            stream.learn_row(cells)
        else:
            stream.learn(np.array([cells]), limits, False)
        if stream.news:
            self._warn(stream.joined([], False).events)

    def _answer_one(self, x: Mapping) -> tuple[int, NDArray]:
        stream, model = self._running()
        _, cells, limits = stream.intake.record(x, learn=False)
        found = stream.scorer(model).assess(as_rows(model.schema, np.array([cells]), limits))
        return int(found["labels"][0]), found["memberships"][0]

    def predict_one(self, x: Mapping) -> int:
        """The cluster of one row, given as a dict; −1 if nothing in it is observed."""
        return self._answer_one(x)[0]

    def predict_proba_one(self, x: Mapping) -> dict[int, float]:
        """The memberships of one row, by cluster."""
        return dict(enumerate(self._answer_one(x)[1].tolist()))

    def get_state(self) -> StreamState:
        """A copy of all that the stream knows, from which `from_state` goes on exactly."""
        return self._current().state()

    @classmethod
    def from_state(cls, state: StreamState, n_jobs: int | None = None) -> Self:
        """The estimator that gave `state`. Its `random_state` is the seed that it drew."""
        estimator = cls(**state.settings._asdict(), n_jobs=n_jobs)
        estimator._stream = cls._stream_type(state)
        return estimator

    @property
    def n_rows_seen_(self) -> int:
        """How many rows have arrived, those of the warm-up and empty ones included."""
        return self._started().n_rows

    @property
    def n_features_in_(self) -> int:
        """How many columns have been met."""
        return len(self._started().intake.observed)

    @property
    def feature_names_in_(self) -> NDArray:
        """Their names, if they have any."""
        if (names := self._started().intake.schema.feature_names) is None:
            raise AttributeError("The stream's columns have no names.")
        return names

    @property
    def categories_(self) -> list:
        """Each column's categories in the order of their first appearance; None for numbers."""
        return list(self._started().intake.schema.categories)

    @property
    def kinds_(self) -> list[str]:
        """How each column is modelled."""
        return [kind.name for kind in self.schema_.kinds]

    @property
    def events_(self) -> list[Event]:
        """The latest hundred decisions about regimes and columns."""
        return list(self._started().events)

    @property
    def notices_(self) -> list[str]:
        """The same, in words."""
        return [event.text for event in self.events_]

    @property
    def schema_(self) -> Schema:
        """The columns and categories that the model knows."""
        return self._running()[1].schema

    @property
    def n_clusters_(self) -> int:
        """How many clusters there are by now."""
        return len(self._running()[1].homes)

    def _in_all_columns(self, centres: NDArray) -> NDArray:
        """Centres with NaN in the columns that came after the last review."""
        return widened(centres, self.n_features_in_)

    @property
    def n_iter_(self) -> int:
        """A stream takes one pass."""
        self._running()
        return 1

    @property
    def converged_(self) -> bool:
        """A stream has no stopping rule that it could fail to meet."""
        self._running()
        return True
