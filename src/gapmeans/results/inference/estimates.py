"""The estimates of one run, each made when it is first asked for."""

from functools import cached_property

import polars as pl

from gapmeans.estimators.criteria import Criteria
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.results.diagnostics.checks import Checks
from gapmeans.results.inference import (
    classification,
    counts,
    covariates,
    outcomes,
    profile,
    residuals,
)
from gapmeans.results.inference.members import Members


class Estimates:
    """In each table, clusters go by their numbers. It is None if the run has no such table."""

    def __init__(self, members: Members, checks: Checks | None = None) -> None:
        self._members, self._checks = members, checks

    @cached_property
    def _criteria(self) -> dict[int, Criteria]:
        return counts.criteria(self._members)

    @property
    def statistics(self) -> dict:
        """The fitted mixture's own criteria, named as in `counts`."""
        own = self._criteria.get(self._members.findings.n_clusters)
        return own.line() if own else {}

    @cached_property
    def counts(self) -> pl.DataFrame:
        """The counts of clusters, compared."""
        rivals = self._checks.rivals if self._checks else {}
        return counts.counts(self._members, rivals | self._criteria)

    @cached_property
    def profile(self) -> pl.DataFrame:
        """Each cluster in each used column."""
        return profile.profile(self._members)

    @cached_property
    def classification(self) -> pl.DataFrame | None:
        """A mixture's assigned clusters against its true ones."""
        is_mixture = isinstance(self._members.estimator, FuzzyMixture)
        return classification.classification(self._members) if is_mixture else None

    @cached_property
    def residuals(self) -> pl.DataFrame | None:
        """Each pair of a mixture's columns."""
        fitted = self._members.estimator
        return (
            residuals.residuals(self._members, fitted) if isinstance(fitted, FuzzyMixture) else None
        )

    @cached_property
    def _described(self) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
        described = self._members.table.aside.get("describe")
        return outcomes.outcomes(self._members, described) if described else (None, None)

    @property
    def outcomes(self) -> pl.DataFrame | None:
        """Each cluster in each described column."""
        return self._described[0]

    @property
    def contrasts(self) -> pl.DataFrame | None:
        """Each pair of clusters in each described column."""
        return self._described[1]

    @cached_property
    def regression(self) -> covariates.Regression | None:
        """Of the clusters on the covariates."""
        table = self._members.table.aside.get("covariates")
        return covariates.regression(self._members, table) if table else None
