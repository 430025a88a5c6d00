"""The estimates of one run, each made when it is first asked for."""

from functools import cached_property

import polars as pl

from gapmeans.results.inference import counts, outcomes, profile
from gapmeans.results.inference.members import Members


class Estimates:
    """In each table, `cluster` is the cluster's number."""

    def __init__(self, members: Members) -> None:
        self._members = members

    @cached_property
    def statistics(self) -> dict[str, float]:
        """The fitted mixture's own criteria, named as in `counts`."""
        return counts.statistics(self._members)

    @cached_property
    def counts(self) -> pl.DataFrame:
        """The counts of clusters, compared."""
        return counts.counts(self._members, self.statistics)

    @cached_property
    def profile(self) -> pl.DataFrame:
        """Each cluster in each used column."""
        return profile.profile(self._members)

    @cached_property
    def outcomes(self) -> pl.DataFrame | None:
        """Each cluster in each described column, if there are any."""
        described = self._members.table.described
        return outcomes.outcomes(self._members, described) if described else None
