"""A model's results for some rows: memberships, distances, outlier scores and imputations."""

from typing import NamedTuple

from numpy.typing import NDArray

LEVEL = 0.9
"""The share of true values that an interval is to cover."""


class Scores(NamedTuple):
    """One entry a row. Parts that were not asked for, or that the model lacks, are None."""

    memberships: NDArray
    distances: NDArray
    """Squared, in the model's own metric."""
    outlier_scores: NDArray
    """Between 0 and 1; a row above ½ belongs to no cluster."""
    fitness: NDArray
    """The row's log density, or its part of the objective, negated."""
    typicalities: NDArray | None = None
    x: NDArray | None = None
    """The numeric cells with their gaps filled."""
    codes: NDArray | None = None
    """The category cells with their gaps filled."""
    certainty: NDArray | None = None
    """The probability of each of those categories."""
    low: NDArray | None = None
    high: NDArray | None = None
    """The ends of each fill's 90% interval."""


Columns = dict[str, NDArray]
"""Named results with one entry a row."""
