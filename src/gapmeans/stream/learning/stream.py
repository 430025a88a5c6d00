"""A running stream: it holds rows through the warm-up, then alternates row loop and review.

Reviews fall at moments that the rows alone decide, so the cuts between batches change nothing.
They make the decisions that need many rows, on a pool of the last 256 rows and a random 512 of the
older ones. One is due when the stream has doubled (see `_SETTLED_ROWS`), and when unusually many
rows fall outside their cluster's 95% range. It learns the scales, fences and outlier cutoffs again,
and looks for regimes. While the pool still holds every row, it also refits the clusters in batch.
"""

import copy
import logging
from collections import deque
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.local import serial_blas
from gapmeans.blocks.rows import Rows, count_by_row, no_bounds
from gapmeans.data.schema import Schema
from gapmeans.estimators.scorer import Scorer
from gapmeans.stream.kernels.rows import (
    ALARM,
    DRAW,
    DUE,
    KEPT,
    NOVELTY,
    RECENT,
    ROWS,
    SURPRISE,
    TALLY,
    remember,
)
from gapmeans.stream.learning import decisions, strays
from gapmeans.stream.learning.intake import Intake, as_rows, widened
from gapmeans.stream.learning.regimes import LEAST_ROWS, SPIKES
from gapmeans.stream.learning.state import AnyFit, AnySettings, Arrivals, Event, StreamState

_OLDER_ROWS, _MOST_EVENTS = 512, 100
_FIRST_PAUSE, _LAST_PAUSE = 16, 256
"""After an alarm, the pause between reviews doubles from the first to the last."""
_SETTLED_ROWS = 4096
"""Without alarms, a review comes when the stream has doubled; from here on, grown eightfold."""
_CHUNK = 4096

S = TypeVar("S", bound=AnySettings)
F = TypeVar("F", bound=AnyFit)
_log = logging.getLogger("gapmeans.stream")


def fresh_state(settings: AnySettings) -> StreamState:
    """A stream before its first row."""
    met, tally = (Schema(), np.zeros(0, bool)), np.zeros(TALLY)
    tally[DRAW] = 1 + settings.random_state % 2**30
    pool = np.empty((RECENT + max(_OLDER_ROWS, settings.warm_up), 0))
    return StreamState(settings, *met, pool[:0], pool, tally, 0, None, ())


def resumed_state(settings: AnySettings, model: AnyFit) -> StreamState:
    """A stream that has a model before its first row."""
    state, width = fresh_state(settings), len(model.schema.categories)
    state.tally[DUE] = RECENT
    pool, observed = widened(state.pool, width), np.ones(width, bool)
    return state._replace(schema=model.schema, observed=observed, pool=pool, model=model)


class Stream(Generic[S, F]):
    """A `StreamState` at work. A subclass has `scorer`, `_install`, `_begin`, `_review`, `_run`."""

    _waiting: NDArray
    _n_waiting: int

    def __init__(self, state: StreamState) -> None:
        self.settings, self.pause = cast(S, state.settings), state.pause
        self.pool, self.tally = np.array(state.pool, order="C"), np.array(state.tally, np.float64)
        self.intake = Intake(state.schema, np.array(state.observed, bool))
        self.events = deque(state.events, _MOST_EVENTS)
        self.news: list[Event] = []
        """The events since the owner last cleared this list."""
        self.runs: list[tuple[F, Rows, NDArray]] = []
        """Each run of rows that has been filled since then, its model and its outlier scores."""
        self._deferred: list[list[float]] = []
        """Single rows that wait to share a pass, since a pass costs far more than a row."""
        self._release()
        self._hold(
            np.reshape(state.waiting, (len(state.waiting), self.pool.shape[1])), state.limits
        )
        self.model: F | None = None
        if state.model:
            self._install(cast(F, state.model))

    def scorer(self, model: F) -> Scorer:
        """What scores rows as this model does, whatever is learnt later."""
        raise NotImplementedError

    def _install(self, model: F) -> None:
        """Go on with this model, on rows as wide as the pool."""
        raise NotImplementedError

    def _begin(self, rows: NDArray, row: int) -> tuple[F, list[Event]]:
        """Fit the warm-up's rows, of which the first has this number."""
        raise NotImplementedError

    def _review(self, pool: NDArray, whole: bool, routine: bool) -> tuple[F, list[Event]]:
        """Review the pool, which may be the `whole` stream. No alarm called a `routine` review."""
        raise NotImplementedError

    def _run(self, rows: NDArray, limits: NDArray | None, learn: bool, fill: bool) -> Arrivals:
        """Answer rows. With `learn`, pool and learn them, and stop by the time a review is due."""
        raise NotImplementedError

    def _faulty(self, model: F, rows: NDArray) -> NDArray:
        """Which rows the review that gave this model has set aside. Trained fences are left to the
        rules for `strays`."""
        if model.earlier_rows:
            return np.zeros(len(rows), bool)
        return count_by_row(model.scaler.wild_cells(as_rows(model.schema, rows).x)) > 0

    def _entering(self, rows: NDArray) -> NDArray:
        """The rows as the pool takes them."""
        return rows

    def _met_bounds(self, limits: NDArray, start: int) -> None:
        """Take note of the limits of some rows, of which the first has this number."""

    def _standing(self) -> F:
        """A model that is the same for all the rows of the next `_run`."""
        return self._fitted()

    def _answered(self, rows: NDArray, limits: NDArray | None, learn: bool, fill: bool) -> Arrivals:
        model = self._standing()
        part = self._run(rows, limits, learn, fill)
        if fill:
            n = len(part.labels)
            own = as_rows(model.schema, rows[:n], None if limits is None else limits[:n])
            self.runs.append((model, own, part.outlier_scores))
        return part

    def _fitted(self) -> F:
        assert self.model
        return self.model

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.state(),)

    def state(self) -> StreamState:
        """A copy of everything, which later rows leave alone."""
        return copy.deepcopy(self._state())

    def _state(self) -> StreamState:
        self._catch_up()
        schema, observed, events = self.intake.schema, self.intake.observed, tuple(self.events)
        rows = self.waiting, self.pool, self.tally
        state = StreamState(self.settings, schema, observed, *rows, self.pause, self.model, events)
        return state._replace(limits=self.limits)

    def snapshot(self, model: F | None = None) -> Self:
        """A copy for scoring only: it has this model or the present one, and none of the rows."""
        none = self.pool[:0]
        state = self._state()._replace(pool=none, waiting=none, limits=None)
        return type(self)(state._replace(model=model or self.model))

    @property
    def n_rows(self) -> int:
        """How many rows have arrived."""
        return int(self.tally[ROWS]) + (len(self._deferred) if self.model else self._n_waiting)

    @property
    def waiting(self) -> NDArray:
        """The rows that are yet to be learnt."""
        return self._waiting[: self._n_waiting]

    @property
    def limits(self) -> NDArray | None:
        """The intervals of their cells, if any is bounded."""
        if not self._bounded:
            return None
        limits = no_bounds(self.waiting.shape)
        for row, own in self._bounded.items():
            limits[row, : len(own)] = own
        return limits

    def _hold(self, rows: NDArray, limits: NDArray | None) -> None:
        start, end = self._n_waiting, self._n_waiting + len(rows)
        if end > len(self._waiting):
            self._waiting = np.vstack([self.waiting, np.empty((end, self.pool.shape[1]))])
        self._waiting[start:end], self._n_waiting = rows, end
        if limits is not None:
            bounded = np.flatnonzero(np.isfinite(limits).any(axis=(1, 2))).tolist()
            self._bounded |= {start + row: limits[row].copy() for row in bounded}

    def _release(self) -> None:
        self._waiting, self._n_waiting = self.pool[:0].copy(), 0
        self._bounded: dict[int, NDArray] = {}

    def adopt(self, intake: Intake) -> None:
        """Take on more columns or categories."""
        self._catch_up()
        self.intake, width = intake, len(intake.observed)
        if width > self.pool.shape[1]:
            self.pool, self._waiting = widened(self.pool, width), widened(self.waiting, width)
            if self.model:
                self._install(self.model)

    def _announce(self, events: list[Event]) -> None:
        self.events += events
        self.news += events
        for event in events:
            _log.info(event.text)

    def _decided(self, model: F, events: list[Event]) -> None:
        self._install(model)
        self._announce(events)
        kept = int(self.tally[KEPT])
        self.tally[DUE] = kept + (self.pause or kept * (1 if kept < _SETTLED_ROWS else 7))
        self.tally[SURPRISE] = self.tally[NOVELTY] = 0.0

    def _review_if_due(self) -> None:
        tally = self.tally
        alarmed = tally[SURPRISE] >= ALARM
        if self.model and (alarmed or tally[KEPT] >= tally[DUE] or tally[NOVELTY] >= ALARM):
            pool, whole = self.pool[: int(tally[KEPT])], tally[KEPT] <= len(self.pool)
            with serial_blas():
                model, events = self._reviewed(
                    pool, whole, not self.pause and tally[KEPT] >= tally[DUE]
                )
            self.pause = 2 * self.pause if self.pause < _LAST_PAUSE else 0
            if alarmed or events:
                self.pause = self.pause or _FIRST_PAUSE
            if model.allowance > 0.5:  # Few alarms could sound.
                self.pause = self.pause or _LAST_PAUSE
            self._decided(model, events)

    def _judged(self, model: F, rows: NDArray) -> Arrivals:
        return self.snapshot(model)._run(rows, model.intervals(rows), False, False)

    def _reviewed(self, pool: NDArray, whole: bool, routine: bool) -> tuple[F, list[Event]]:
        """`_review`, by the rules for `strays`."""
        model, events = self._review(pool, whole, routine)
        if not self.settings.safeguards or any(event.is_move for event in events):
            return model, events
        old, row = self._fitted(), self.n_rows
        judged = self._judged(old, pool)
        odd = judged.outlier_scores > 0.5
        lost = odd & ~self._faulty(model, pool)
        if lost.sum() < LEAST_ROWS:
            return model, events
        if not old.earlier_rows:
            is_regime = lost.mean() >= SPIKES and strays.apart(pool, judged, lost)
            if not is_regime or strays.have_displaced(judged, lost, whole):
                taken = lost & (self._judged(model, pool).outlier_scores <= 0.5)
                wider = strays.apart(pool, judged, taken)
                return model, events + [strays.taken_in(row, cluster) for cluster in wider]
        model, events = old, []
        if lost.mean() < 0.5:
            model, events = self._review(pool[~lost], whole, routine)
        if lost.mean() >= SPIKES and not (self.events and self.events[-1].kind == "strays"):
            events.append(strays.kept_out(row))
        return cast(F, model._replace(allowance=decisions.allowance(odd[:RECENT].mean()))), events

    def learn_row(self, cells: list[float]) -> None:
        """Learn one row, and answer nothing."""
        self.learn(np.array([cells]), None, False)

    def _catch_up(self) -> None:
        if self._deferred:
            rows, self._deferred = self._deferred, []
            self.learn(np.array(rows), None, False)

    def learn(self, rows: NDArray, limits: NDArray | None, fill: bool) -> list[Arrivals]:
        """Learn rows. The answers begin with any rows of the warm-up that this ends."""
        self._catch_up()
        parts: list[Arrivals] = []
        done = 0
        while done < len(rows):
            room = _CHUNK if self.model else self.settings.warm_up - self._n_waiting
            first = rows[done : done + room]
            own = None if limits is None else limits[done : done + room]
            if self.model:
                parts.append(self._answered(first, own, True, fill))
                done += (n := len(parts[-1].labels))
                if own is not None:
                    self._met_bounds(own[:n], parts[-1].start)
                self._review_if_due()
                continue
            if own is not None:
                self._met_bounds(own, self.n_rows)
            self._hold(first, own)
            done += len(first)
            if self._n_waiting == self.settings.warm_up:
                parts += self.flush(fill)
        return parts

    def flush(self, fill: bool) -> list[Arrivals]:
        """End the warm-up and answer its rows. If all are empty, it begins again."""
        waiting, own, start = self.waiting, self.settings, int(self.tally[ROWS])
        present = waiting[(waiting == waiting).any(axis=1)]
        if len(present):
            with serial_blas():
                model, events = self._begin(present, start)
            self.model = model
            remember(self._entering(present), own.forget, self.pool, self.tally)
            self._decided(model, events)
            part = self._answered(waiting, self.limits, False, fill)
        else:
            n, even = len(waiting), np.full((len(waiting), own.n_clusters), 1 / own.n_clusters)
            typical = 0 * even if own.typicalities else None
            filled = waiting.copy() if fill else None
            part = Arrivals(start, np.full(n, -1), even, np.zeros(n), typical, filled, ())
        self.tally[ROWS] = start + len(waiting)
        self._release()
        return [part]

    def joined(self, parts: list[Arrivals], fill: bool) -> Arrivals:
        """The answers of one call as one record, with the news, which this clears."""
        self._catch_up()
        count = len(self.model.homes) if self.model else self.settings.n_clusters
        n, start = sum(len(part.labels) for part in parts), int(self.tally[ROWS])
        typical = np.zeros((n, count)) if self.settings.typicalities else None
        filled = np.empty((n, self.pool.shape[1])) if fill else None
        arrays = np.empty(n, np.int64), np.zeros((n, count)), np.empty(n), typical, filled
        for part in parts:
            at = part.start - (start - n)
            piece: Any
            for whole, piece in zip(arrays, part[1:6], strict=True):
                if whole is not None:
                    whole[at : at + len(piece)][tuple(map(slice, piece.shape))] = piece
        news, self.news = tuple(self.news), []
        return Arrivals(start - n, *arrays, news)
