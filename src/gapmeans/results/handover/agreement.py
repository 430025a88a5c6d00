"""Match a fit's clusters with an earlier model's, by the rows to which both give a cluster."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from gapmeans.data.dataset import Dataset
from gapmeans.estimators.base import Clusterer
from gapmeans.results.diagnostics.numbers import sampled_rows
from gapmeans.results.handover.naming import Naming, spare_name
from gapmeans.tables import Table

_CAME_BACK, _MATCH = 0.75, 0.2
"""Jaccard overlaps: the customary one of a stable cluster, and the least that makes a match."""
_MOVED = 0.5
"""Deviations within a cluster, beyond three standard errors."""
_GONE = 0.25
"""The part of its earlier share that a cluster needs, for its rows to be still there."""
_REACH, _FURTHER = 0.95, 0.9
"""Quantiles of the distances from a cluster: of its training rows, and of some of these."""
_COLUMNS = {
    "cluster": pl.Int64,
    "earlier": pl.Int64,
    "verdict": pl.String,
    "overlap": pl.Float64,
    "share": pl.Float64,
    "earlier_share": pl.Float64,
    "unfamiliar": pl.Float64,
    "shift": pl.Float64,
    "column": pl.String,
}


def own_distances(estimator: Clusterer, dataset: Dataset, labels: NDArray) -> NDArray:
    """Of each row, from its cluster."""
    return np.asarray(estimator.transform(dataset))[np.arange(len(labels)), labels]


def reaches(estimator: Clusterer, table: Table, labels: NDArray) -> tuple[float, ...]:
    """For each cluster, the distance within which nearly all its training rows lie."""
    rows = sampled_rows(table.values)
    distances = own_distances(estimator, table.take(rows).dataset, labels := labels[rows])
    groups = (distances[labels == i] for i in range(estimator.n_clusters_))
    found = [np.quantile(own, _REACH) if len(own) else 0.0 for own in groups]
    return tuple(np.nan_to_num(found).tolist())


class Earlier(NamedTuple):
    """An earlier model, and what it makes of some rows."""

    labels: NDArray
    distances: NDArray
    outliers: NDArray
    shares: NDArray
    """Each cluster's, of the model's own training rows; NaN if unknown."""
    centres: NDArray
    """Clusters × the new fit's columns; NaN where they cannot be compared."""
    reaches: NDArray | None
    """Those of `reaches`, if the model knows them."""

    def take(self, rows: NDArray) -> "Earlier":
        """Of some of the rows."""
        return Earlier(self.labels[rows], self.distances[rows], self.outliers[rows], *self[3:])

    def has_strangers(self) -> NDArray:
        """Which clusters have surely over twice the share of rows past their reach as before."""
        if self.reaches is None:
            return np.ones(len(self.shares), bool)
        # A distance leaves out the columns that the model found irrelevant. An outlier does not.
        is_past = (self.distances > self.reaches[self.labels]) | self.outliers
        past, rows = (np.bincount(self.labels, own, len(self.shares)) for own in (is_past, None))
        expected = 2 * (1 - _REACH) * rows
        return past > expected + 2 * np.sqrt(expected)


@dataclass(frozen=True, eq=False)
class Matching:
    """Of rows that have a cluster in both. Clusters go by their places."""

    earlier: Earlier
    labels: NDArray
    weights: NDArray
    centres: NDArray
    x: NDArray
    """The rows' numbers, in the units of the centres."""
    columns: list[str]

    @cached_property
    def _masses(self) -> NDArray:
        """New clusters × earlier ones."""
        masses = np.zeros((len(self.centres), len(self.earlier.centres)))
        np.add.at(masses, (self.labels, self.earlier.labels), self.weights)
        return masses

    @cached_property
    def _unfamiliar(self) -> NDArray:
        """The share of each cluster's rows that are outliers to the earlier model."""
        odd = np.bincount(self.labels, self.weights * self.earlier.outliers, len(self.centres))
        return odd / np.maximum(self._masses.sum(axis=1), 1e-300)

    @cached_property
    def _sources(self) -> NDArray:
        """For each cluster, the earlier one that takes most of its rows."""
        return self._masses.argmax(axis=1)

    def _lies_outside(self, cluster: int) -> bool:
        """The earlier model must put every row somewhere. These rows do not belong there if they
        are its outliers, or are strangers that lie further out than another cluster's rows."""
        source, earlier = self._sources[cluster], self.earlier
        if self._unfamiliar[cluster] > 0.5 or not self._masses[cluster].any():
            return True

        def distances(j: int) -> NDArray:
            return earlier.distances[(self.labels == j) & (earlier.labels == source)]

        others = np.flatnonzero(self._masses[:, source] >= _MATCH * self._masses[:, source].max())
        inner = min(np.quantile(distances(j), _FURTHER) for j in others.tolist())
        is_further = np.quantile(distances(cluster), 1 / 3) > inner
        return bool(is_further and earlier.has_strangers()[source])

    @cached_property
    def _inside(self) -> NDArray:
        """`_masses`, without the clusters that lie outside every earlier one."""
        outside = np.array([*map(self._lies_outside, range(len(self.centres)))])
        return self._masses * ~outside[:, None]

    @cached_property
    def _overlaps(self) -> NDArray:
        both = self._inside
        return both / np.maximum(both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both, 1e-300)

    @cached_property
    def matches(self) -> dict[int, int]:
        """The earlier cluster of each one that has a match. No two have the same."""
        enough = np.where(self._overlaps >= _MATCH, self._overlaps, 0.0)
        pairs = zip(*linear_sum_assignment(enough, maximize=True), strict=True)
        return {int(j): int(i) for j, i in pairs if enough[j, i]}

    @cached_property
    def _parts(self) -> dict[int, int]:
        """The same for those without a match, of which most rows come from one earlier cluster."""
        is_part = self._inside.max(axis=1) > self._masses.sum(axis=1) / 2
        return {
            j: int(i) for j, i in enumerate(self._sources) if is_part[j] and j not in self.matches
        }

    @cached_property
    def _absorbed(self) -> dict[int, int]:
        """The new cluster of each earlier one that has none of its own, but still has rows."""
        now = self._inside.sum(axis=0) / self._masses.sum()
        present = now > _GONE * np.nan_to_num(self.earlier.shares, nan=1 / len(now))
        found = {*self.matches.values(), *self._parts.values()}
        places = (i for i in np.flatnonzero(present).tolist() if i not in found)
        return {i: int(self._inside[:, i].argmax()) for i in places}

    def naming(self, earlier: Naming) -> tuple[NDArray, Naming]:
        """An order of the clusters, and what they are called in it. No number is reused."""
        spare, called, numbers = count(earlier.numbers[-1] + 1), list(earlier.texts), []
        names = []
        for j in range(len(self.centres)):
            if (i := self.matches.get(j)) is None:
                stem, first = (called[self._parts[j]], 2) if j in self._parts else ("new", 1)
                called.append(spare_name(stem, called, first))
            numbers.append(next(spare) if i is None else earlier.numbers[i])
            names.append(called[-1 if i is None else i])
        order = np.argsort(numbers)
        return order, Naming(
            tuple(sorted(numbers)), earlier.names and tuple(names[j] for j in order)
        )

    @cached_property
    def _spreads(self) -> tuple[NDArray, NDArray]:
        """Clusters × columns: the deviation within each, or within all if more; and its cells."""
        squares, cells = np.zeros((2, *self.centres.shape))
        errors = (self.x - self.centres[self.labels]) ** 2
        np.add.at(squares, self.labels, np.nan_to_num(errors))
        np.add.at(cells, self.labels, errors == errors)
        with np.errstate(invalid="ignore"):
            return np.sqrt(np.fmax(squares / cells, squares.sum(axis=0) / cells.sum(axis=0))), cells

    def _shift(self, j: int, i: int) -> tuple[dict[str, Any], bool]:
        """The column in which a centre has moved most, and whether that is much."""
        spread, cells = (part[j] for part in self._spreads)
        with np.errstate(invalid="ignore", divide="ignore"):
            shifts = (self.centres[j] - self.earlier.centres[i]) / spread
            sure = np.where(np.isfinite(shifts), abs(shifts) - 3 * np.sqrt(2 / cells), -np.inf)
        if sure[most := int(sure.argmax())] == -np.inf:
            return {}, False
        return {"shift": shifts[most], "column": self.columns[most]}, sure[most] > _MOVED

    def _line(self, j: int | None, i: int | None) -> dict[str, Any]:
        line: dict[str, Any] = {"earlier": i, "verdict": "gone" if j is None else "new"}
        if i is not None:
            line["earlier_share"] = self.earlier.shares[i]
        if j is not None:
            line["share"] = self._masses[j].sum() / self._masses.sum()
            line["unfamiliar"] = self._unfamiliar[j]
        if i is None or j is None:
            return line
        shift, has_moved = self._shift(j, i)
        verdict = "moved" if has_moved or self._overlaps[j, i] < _CAME_BACK else "came back"
        verdict = "merged" if j in self._absorbed.values() else verdict
        verdict = "split" if i in self._parts.values() else verdict
        return line | shift | {"verdict": verdict, "overlap": self._overlaps[j, i]}

    def table(self, order: NDArray) -> pl.DataFrame:
        """A line for each cluster, by its place in `order`; then the earlier ones that are left."""
        kin, places = self.matches | self._parts, order.argsort().tolist()
        pairs: list[tuple[int | None, int | None]] = [(j, kin.get(j)) for j in order.tolist()]
        left = (i for i in range(len(self.earlier.centres)) if i not in kin.values())
        pairs += [(self._absorbed.get(i), i) for i in left]
        lines = [{"cluster": None if j is None else places[j]} | self._line(j, i) for j, i in pairs]
        return pl.DataFrame(lines, _COLUMNS).fill_nan(None)
