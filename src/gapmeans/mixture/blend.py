"""Classifiers that vote beside a mixture whose clusters are labelled classes.

They and the mixture err on different rows, so their mean errs less than any of them. They take a
row as a point, with its gaps filled as if there were one cluster, and hold no training row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from gapmeans.blocks.rows import Rows
from gapmeans.mixture import predictive
from gapmeans.mixture.em import Params


class Voter(NamedTuple):
    """A softmax over some linear scores, each of which speaks for one class."""

    slopes: NDArray
    """Scores × a point's coordinates."""
    intercepts: NDArray
    classes: NDArray

    def vote(self, points: NDArray, count: int) -> NDArray:
        """Each point's probability of each of `count` classes."""
        scores = np.einsum("kj,ij->ki", points, self.slopes) + self.intercepts
        return np.einsum("ki,ic->kc", softmax(scores, axis=1), np.eye(count)[self.classes])


def as_points(rows: Rows, population: Params) -> NDArray:
    """The completed numbers; then each category's indicators, or its probabilities in a gap."""
    chances = np.split(population.probabilities[0], population.sizes.cumsum())[:-1]
    indicators = [
        np.vstack([np.eye(len(own)), own])[codes]
        for codes, own in zip(rows.codes.T, chances, strict=True)
    ]
    return np.hstack([predictive.completed(rows, population), *indicators])


class Blend(NamedTuple):
    """The voters, and the single cluster that fills gaps for them."""

    population: Params
    voters: tuple[Voter, ...]

    def with_mixture(self, rows: Rows, u: NDArray) -> NDArray:
        """The mean of all votes. The voters take fills for facts, so they count by the share of
        the row's cells that are known."""
        points, known = as_points(rows, self.population), np.hstack([rows.known(), rows.codes >= 0])
        weight = known.mean(axis=1, keepdims=True)
        votes = sum(voter.vote(points, u.shape[1]) for voter in self.voters)
        return (u + weight * votes) / (1 + weight * len(self.voters))

    def reordered(self, order: NDArray) -> "Blend":
        """The new class i is the old `order[i]`."""
        voters = (voter._replace(classes=order.argsort()[voter.classes]) for voter in self.voters)
        return self._replace(voters=tuple(voters))
