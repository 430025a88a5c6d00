"""The rows that estimates are made from, and what each counts for in each cluster."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.results.diagnostics.findings import Findings
from gapmeans.results.diagnostics.subjects import by_subject, pick
from gapmeans.results.inference.uncertainty import Influence
from gapmeans.tables import Table

_INFLUENCE_ROWS, _INFLUENCE_CELLS = 2000, 400_000
_CRISP = 1e-3
"""With less doubt than this in every cluster, the parameters' error moves no mean."""


def indicators(codes: NDArray, count: int) -> csr_array:
    """A row for each code, with a 1 in its place; −1 has none."""
    rows = np.flatnonzero(codes >= 0)
    return csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), count))


@dataclass(frozen=True, eq=False)
class Members:
    """A run's rows. Those without a cluster count for nothing."""

    findings: Findings
    table: Table
    estimator: Clusterer

    @cached_property
    def weights(self) -> NDArray:
        """Each row's weight."""
        given = self.findings.row_weights
        return (self.findings.members >= 0) * (1.0 if given is None else given)

    @cached_property
    def assigned(self) -> csr_array:
        """Rows × clusters: 1 where the row is put."""
        return indicators(self.findings.members, self.findings.n_clusters)

    @cached_property
    def shares(self) -> Any:
        """The memberships if they are probabilities, and otherwise `assigned`."""
        soft = self.estimator.probabilistic
        return np.asarray(self.findings.memberships, np.float64) if soft else self.assigned

    def subjects(self, rows: NDArray) -> NDArray | None:
        """Of some rows, if any rows share one."""
        return None if self.table.subjects is None else self.table.subjects[rows]

    def sample(self, most: int) -> NDArray:
        """About so many of the rows that count, by whole subjects."""
        rows, rng = np.flatnonzero(self.weights > 0), np.random.default_rng(0)
        return pick(rows, self.table.subjects, most, rng)

    @cached_property
    def influence(self) -> tuple[NDArray, Influence] | None:
        """Some rows, and their effect on the parameters; None if those count as known."""
        f, fitted = self.findings, self.estimator
        if f.applied or not isinstance(fitted, FuzzyMixture) or fitted.components_ > 1:
            return None
        most = min(_INFLUENCE_ROWS, max(_INFLUENCE_CELLS // len(f.columns) // f.n_clusters, 200))
        u = self.shares[rows := self.sample(most)]
        if ((u * (1 - u)).sum(axis=0) <= _CRISP * u.sum(axis=0)).all() or len(rows) < 2 * len(u.T):
            return None
        scaled = fitted.preprocessing.scaled(
            fitted.schema_.encode(self.table.take(rows).dataset, "the model")
        )
        return rows, Influence(fitted.model_, scaled, u, self.weights[rows])


def inflation(plain: NDArray, carried: NDArray, subjects: NDArray | None) -> NDArray:
    """The factor on each sum's variance, given the rows' direct and indirect effects on it."""
    before, after = ((by_subject(e, subjects) ** 2).sum(axis=0) for e in (plain, plain + carried))
    return np.divide(after, before, out=np.ones(before.shape), where=before > 0)


def lines(names: pl.DataFrame, figures: dict[str, NDArray]) -> pl.DataFrame:
    """Figures, each clusters × names, as a line for each cluster and name. NaN becomes null."""
    count = len(next(iter(figures.values())))
    cluster = pl.Series("cluster", np.arange(count).repeat(names.height))
    columns = (pl.Series(name, part.ravel(), nan_to_null=True) for name, part in figures.items())
    return pl.DataFrame([cluster, *names[np.tile(np.arange(names.height), count)], *columns])
