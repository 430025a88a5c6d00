"""Running c-means, whose centres move at every row."""

from copy import deepcopy

import numpy as np
from numpy.typing import NDArray

from gapmeans.cmeans.model import CMeans
from gapmeans.cmeans.rules import Params
from gapmeans.errors import InputError
from gapmeans.estimators.scorer import Scorer
from gapmeans.preprocessing.chain import Preprocessing
from gapmeans.stream.kernels.cmeans import Clusters
from gapmeans.stream.kernels.rows import OBJECTIVE, ROWS
from gapmeans.stream.learning import cmeans, cmeans_review
from gapmeans.stream.learning.intake import Intake, as_rows, widened
from gapmeans.stream.learning.scaling import column_map
from gapmeans.stream.learning.state import Arrivals, Event, Settings, StreamFit
from gapmeans.stream.learning.stream import Stream
from gapmeans.transforms.coding import Coding

_SHORTEST_RUN, _LONGEST_RUN = 16, 4096
_AT_LIMITS = "This method cannot use a bound, so each bounded cell is put at its limit."


class CMeansStream(Stream[Settings, StreamFit]):
    """A bounded cell counts as its limit."""

    def adopt(self, intake: Intake) -> None:
        """See `Stream`. Given centres must have the same columns."""
        own, width = self.settings, len(intake.observed)
        if not (self.pool.shape[1] or isinstance(own.init, str)) and own.init.shape[1] != width:
            wanted = own.n_clusters, width
            raise InputError(f"init has shape {own.init.shape}; clusters × columns is {wanted}.")
        super().adopt(intake)

    def scorer(self, model: StreamFit) -> Scorer:
        """See `Stream`."""
        clusters, own = model.clusters, self.settings
        bandwidths = clusters.bandwidths.copy() if own.typicalities else None
        params = Params(clusters.centres.copy(), bandwidths=bandwidths)
        chain = Preprocessing(Coding(model.schema), model.scaler, takes_bounds=False)
        return Scorer(
            chain, CMeans(cmeans.choices_of(own, model.m), params, clusters.cutoffs.copy())
        )

    def _install(self, model: StreamFit) -> None:
        """Give the row loop a copy of the clusters, which it changes in place."""
        arrays = (np.array(array, np.float64, order="C") for array in model.clusters)
        self.model = model._replace(clusters=Clusters(*arrays))
        columns = column_map(model.schema, model.scaler, self.pool.shape[1])
        memory = 1 / max(1 - self.settings.forget, 1e-9)
        self._run_length = int(np.clip(memory / 4, _SHORTEST_RUN, _LONGEST_RUN))
        self._loop = cmeans.RowLoop(self.model, self.settings, columns, self.pool, self.tally)

    def _begin(self, rows: NDArray, row: int) -> tuple[StreamFit, list[Event]]:
        model, events, cost = cmeans_review.begin(self.intake.schema, rows, self.settings, row)
        self.tally[OBJECTIVE] = cost
        return model, events

    def _review(self, pool: NDArray, whole: bool, routine: bool) -> tuple[StreamFit, list[Event]]:
        met, own = self.intake.schema, self.settings
        whole &= not self._fitted().claimed.all()  # As those of a batch fit are, with no rows here.
        model, events = cmeans_review.review(self._fitted(), met, pool, whole, own, self.n_rows)
        return cmeans.aged(model, own) if routine else model, events

    def _entering(self, rows: NDArray) -> NDArray:
        """As profiles, if that is the scale."""
        return self._fitted().scaler.profiled(rows)

    def learn_row(self, cells: list[float]) -> None:
        """See `Stream`."""
        if self.model is None or self.model.scaler.profiles:
            super().learn_row(cells)
        else:
            self._loop.learn_row(cells)
            self._post()
            self._review_if_due()

    def answer_row(self, cells: list[float]) -> tuple[int, NDArray]:
        """One row's label and memberships, with nothing learnt."""
        labels, u, *_ = self._loop.take(self._entering(np.array([cells])), False, False)
        return int(labels[0]), u[0]

    def _run(self, rows: NDArray, limits: NDArray | None, learn: bool, fill: bool) -> Arrivals:
        start = int(self.tally[ROWS])
        if learn:
            rows = rows[: self._run_length - start % self._run_length]
        labels, u, scores, t, completed = self._loop.take(self._entering(rows), learn, fill)
        filled = self._filled(rows[: len(labels)], completed, labels) if fill else None
        if learn:
            self._post()
        return Arrivals(start, labels, u, scores, t, filled, ())

    def _met_bounds(self, limits: NDArray, start: int) -> None:
        rows = np.flatnonzero(np.isfinite(limits).any(axis=(1, 2)))
        if len(rows) and all(event.text != _AT_LIMITS for event in self.events):
            self._announce([Event(start + int(rows[0]), "column", -1, _AT_LIMITS)])

    def _post(self) -> None:
        if not self.tally[ROWS] % self._run_length:
            model = self._fitted()
            self.model = model._replace(posted=deepcopy(model.clusters))

    def _standing(self) -> StreamFit:
        model = self._fitted()
        return model._replace(clusters=model.posted)

    def _filled(self, rows: NDArray, completed: NDArray, labels: NDArray) -> NDArray:
        """The rows with their gaps taken from the row loop's completed cells."""
        assert self.model
        schema, scaler = self.model.schema, self.model.scaler
        z, codes = scaler.split(completed)
        x = scaler.plausible(scaler.restore(z, as_rows(schema, rows).x))
        codes = scaler.restore_codes(codes)
        x[labels < 0], codes[labels < 0] = scaler.typical, scaler.modes
        fills = widened(schema.matrix(x, np.where(codes < 0, np.nan, codes)), rows.shape[1])
        return np.where(rows == rows, rows, fills)
