"""A running mixture. Its parameters stand still between steps."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows
from gapmeans.estimators.scorer import Scorer
from gapmeans.mixture import ellipsoids
from gapmeans.mixture.ellipsoids import Block, Moments
from gapmeans.preprocessing.chain import Preprocessing
from gapmeans.stream.kernels.mixture import EMPTY, NOVEL, STUCK, WILD
from gapmeans.stream.kernels.rows import ALARM, DUE, KEPT, NOVELTY, RECENT, ROWS, SURPRISE
from gapmeans.stream.learning import mixture_review
from gapmeans.stream.learning.intake import as_rows, as_table, widened
from gapmeans.stream.learning.mixture_loop import Loop, no_sums, trimmed
from gapmeans.stream.learning.scaling import column_map
from gapmeans.stream.learning.state import Arrivals, Event, MixtureFit, MixtureSettings
from gapmeans.stream.learning.stepwise import kept_share
from gapmeans.stream.learning.stream import Stream


class MixtureStream(Stream[MixtureSettings, MixtureFit]):
    """Rows but outliers add to the sums of the next step."""

    _loop: Loop | None = None
    _room: float

    def scorer(self, model: MixtureFit) -> Scorer:
        """See `Stream`."""
        chain = Preprocessing(model.coding, model.scaler, takes_bounds=True)
        low_gaps, stuck = (
            len(model.transform.low_gaps.columns) > 0,
            model.stuck[model.schema.numeric],
        )
        return Scorer(chain, model.mixture, low_gaps=low_gaps, stuck=stuck)

    def _install(self, model: MixtureFit) -> None:
        width, pending = self.pool.shape[1], model.pending
        pending = pending and Moments(*(np.array(part, order="C") for part in pending[:6]))
        stuck, limits = widened(model.stuck[None], width)[0], widened(model.limits.T, width).T
        self.model = model._replace(stuck=stuck, limits=limits, pending=pending)
        self._loop, self._plain = None, False
        if not model.earlier_rows:
            self._columns = column_map(model.schema, model.scaler, width)
            usual = self._columns.fenced.all() and np.isnan(model.stuck).all()
            self._plain = bool(usual and not len(model.logged))

    def _begin(self, rows: NDArray, row: int) -> tuple[MixtureFit, list[Event]]:
        limits = self.limits
        if limits is not None:
            limits = limits[(self.waiting == self.waiting).any(axis=1)]
        model, events = mixture_review.begin(self.intake.schema, rows, limits, self.settings, row)
        self._install(model._replace(learnt=len(rows)))
        if limits is not None:
            self._met_bounds(limits, row)
        return self._fitted(), events

    def _met_bounds(self, limits: NDArray, start: int) -> None:
        if self.model:
            latest = self.model.limits.copy()
            one_sided = np.isfinite(limits) & np.isinf(limits[..., ::-1])
            for j, side in np.argwhere(one_sided.any(axis=0)).tolist():
                latest[j, side] = limits[one_sided[:, j, side], j, side][-1]
            self.model = self.model._replace(limits=latest)

    def _review(self, pool: NDArray, whole: bool, routine: bool) -> tuple[MixtureFit, list[Event]]:
        self._step()
        model, own = self._fitted(), self.settings
        own_start = routine and not model.earlier_rows
        # Overlapping clusters need a full pool to be found, so searches go on after it has filled.
        searches = own_start and whole, own_start and self.tally[KEPT] <= 4 * len(self.pool)
        return mixture_review.review(model, self.intake.schema, pool, *searches, own, self.n_rows)

    def _faulty(self, model: MixtureFit, rows: NDArray) -> NDArray:
        return super()._faulty(model, rows) | (rows == model.stuck).any(axis=1)

    def _step(self) -> None:
        """Learn the rows that have come since the last step."""
        model, kept = self._fitted(), int(self.tally[KEPT])
        if kept == model.learnt:
            self.model, self._loop = model._replace(pending=None), None
            return
        before, after = (model.earlier_rows + n for n in (model.learnt, kept))
        running = model.running.faded(kept_share(before, after, self.settings.forget))
        if model.pending:
            running = running.added(trimmed(model.pending, running.params.centres.shape[1]))
        running = running.updated(model.shape, model.setting)
        self.model, self._loop = model._replace(running=running, learnt=kept, pending=None), None

    def _looping(self) -> Loop:
        if not self._loop:
            model = self._fitted()
            self.model = model._replace(pending=model.pending or no_sums(model.running.sums))
            self._loop = Loop(self.model, self.settings.forget, self.pool, self.tally)
        return self._loop

    def learn_row(self, cells: list[float]) -> None:
        """Learn one row, and answer nothing. It is put off if it cannot change the model."""
        if not self.model:
            super().learn_row(cells)
            return
        if not self._deferred:
            self._room = self._rows_to_a_change()
        self._deferred.append(cells)
        if len(self._deferred) >= self._room:
            self._catch_up()

    def _rows_to_a_change(self) -> float:
        """The fewest rows after which a step or a review can be due. Each adds at most 1."""
        tally = self.tally.tolist()
        due = min(self._looping().due, tally[DUE])
        return min(due - tally[KEPT], int(ALARM - max(tally[SURPRISE], tally[NOVELTY])))

    def _run(self, rows: NDArray, limits: NDArray | None, learn: bool, fill: bool) -> Arrivals:
        model, start, filled = self._fitted(), int(self.tally[ROWS]), None
        if not learn:
            found = self.scorer(model).assess(as_rows(model.schema, rows, limits), fill)
            answers = found["labels"], found["memberships"], found["outlier_scores"]
            filled = self._filled(rows, limits, found) if fill else None
            return Arrivals(start, *answers, None, filled, ())
        loop = self._looping()
        n = max(int(loop.due - self.tally[KEPT]), 1)
        rows, limits = rows[:n], None if limits is None else limits[:n]
        if self._plain and limits is None:
            inlying, entered = rows, loop.enter(rows, self._columns)
        else:
            inlying, entered = self._entered(rows, limits)
        taken = loop.take(rows, *entered)
        if fill:
            n = len(taken.labels)
            limits = None if limits is None else limits[:n]
            found = self.scorer(model).assess(as_rows(model.schema, inlying[:n], limits), True)
            filled = self._filled(rows[:n], limits, found)
        if self.tally[KEPT] >= loop.due:
            self._step()
        return Arrivals(start, *taken, None, filled, ())

    def _entered(
        self, rows: NDArray, limits: NDArray | None
    ) -> tuple[NDArray, tuple[Block, NDArray]]:
        """The rows without stuck cells, unless they have no others; and their block and marks."""
        model, stuck = self._fitted(), self._stuck(rows)
        others = ((rows == rows) & ~stuck).any(axis=1, keepdims=True)
        inlying = np.where(stuck & others, np.nan, rows)
        *_, scaled, wild, empty = self.scorer(model).chain.stages(
            as_rows(model.schema, inlying, limits)
        )
        block = ellipsoids.prepare(model.running.params.sizes, model.transform.apply(scaled))
        marks = WILD * wild + EMPTY * empty + STUCK * stuck.any(axis=1) + NOVEL * self._novel(rows)
        return inlying, (block, marks)

    def _filled(
        self, rows: NDArray, limits: NDArray | None, found: Mapping[str, NDArray]
    ) -> NDArray:
        """The rows with the fills that a scorer has found."""
        model, fills = self._fitted(), Rows(found["x"], found["codes"], found["labels"])
        filled = widened(as_table(model.schema, fills), rows.shape[1])
        unknown = np.array(model.coding.inner.numeric, np.intp)[np.isnan(model.scaler.typical)]
        filled[:, unknown] = np.nan
        exact = rows == rows if limits is None else (rows == rows) & np.isinf(limits).all(axis=2)
        return np.where(exact, rows, filled)

    def _stuck(self, rows: NDArray) -> NDArray:
        """The cells that have their column's stuck value, unless the row before had another."""
        values = self._fitted().stuck
        if np.isnan(values).all():
            return np.zeros((len(rows), 1), bool)
        stuck, present = rows == values, (rows == rows).any(axis=1)
        before = np.vstack([self.pool[(int(self.tally[KEPT]) - 1) % RECENT], rows[present]])[:-1]
        stuck[present] &= (before == values) | (before != before)
        return stuck

    def _novel(self, rows: NDArray) -> NDArray:
        """Which rows have a value that the model has no column for, and could take in."""
        if self._fitted().earlier_rows:
            return np.zeros(len(rows), bool)
        free = ~self._columns.fenced
        cells = rows[:, free]
        return ((cells < self._columns.low[free]) | (cells > self._columns.high[free])).any(axis=1)
