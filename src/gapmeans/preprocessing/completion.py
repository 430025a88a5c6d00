"""Imputation of censored cells by a mixture, ahead of a model that cannot allow for censoring.

A profile is a row standardised by its own cells, which goes wrong if its lowest are missing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import sampling
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.task import Task
from gapmeans.mixture.model import Mixture
from gapmeans.mixture.selection.gaps import Stated, among, of_task
from gapmeans.mixture.selection.request import Request
from gapmeans.mixture.selection.search import select_and_fit
from gapmeans.transforms.scaled_task import Heaps, scaled_task
from gapmeans.transforms.scaling import Scaler

_CLUSTERS, _ROWS_PER_CLUSTER = 4, 50
"""A single cluster would take the skew that clusters cause for a tail, and fill far down it."""


class Completer(NamedTuple):
    """A mixture of the columns as they are, with its scaler."""

    scaler: Scaler
    mixture: Mixture

    def complete(self, rows: Rows) -> Rows:
        """The rows with every numeric cell exact. An empty row stays empty."""
        return self._with(rows, self.mixture.filling.fill(self.scaler.transform(rows), False)["x"])

    def ends(self, rows: Rows) -> tuple[NDArray, NDArray]:
        """The ends of its fills' intervals."""
        found = self.mixture.filling.fill(self.scaler.transform(rows), True)
        return self._with(rows, found["low"]).x, self._with(rows, found["high"]).x

    def draw(self, rows: Rows, number: int, rng: np.random.Generator) -> Rows:
        """As `complete`, at random."""
        drawn = self.mixture.filling.draw(self.scaler.transform(rows), number, rng)
        return self._with(rows, drawn.x)

    def _with(self, rows: Rows, filled: NDArray) -> Rows:
        known = (rows.x == rows.x) | (rows.observed() == 0)[:, None]
        x = np.where(known, rows.x, self.scaler.restore(filled)).astype(rows.x.dtype)
        return rows._replace(x=x, bounds=None)


def learn_completer(task: Task, heaps: Heaps, gaps: Stated) -> Completer | None:
    """The completer of a task in the table's own units, if its cells are bounded or may be low."""
    task, scaler = scaled_task(task, "standard", True, heaps)
    if not scaler.used.any():
        return None
    found = of_task(task, among(scaler.used, gaps))
    if not (task.sample.bounded().any() or len(found.low.columns) + len(found.doubts.columns)):
        return None
    most = min(_CLUSTERS, max(len(task.sample.x) // _ROWS_PER_CLUSTER, 1))
    count = len(sampling.distinct(task.sample, most).x)
    quick = task._replace(n_classes=0, n_init=1, max_iter=30, tol=1e-3)
    fit, _ = select_and_fit(quick, Request(count, structure="shrunk", select_columns=False), found)
    return Completer(scaler, fit.params)
