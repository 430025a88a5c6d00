"""Change detection for c-means: a new group of rows (a regime), and a centre that is redundant.

Both come down to whether two groups of rows are one cloud or two, which is judged along the line
between their means, so that neither the number of columns nor their units matter.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.means import column_means, ratio
from gapmeans.blocks.starts import Seeder

LEAST_ROWS = 10
"""Fewer rows than this are not a regime."""
SPIKES = 0.05
"""A group with less than this share of the rows may be mere spikes."""
_APART = 3.6
"""In standard deviations. The halves of a normal cloud are 2.65 apart, those of a flat one 3.46."""
_DIP = 3.0
"""In standard errors of a difference of counts."""
WORTH = 2.0
"""A move must gain this many times what it loses, so that moving back never pays."""
_TRIES, _NEIGHBOURS = 24, 3


class Claims(NamedTuple):
    """What may be done to find a cluster for a group of rows. The masks run over the clusters."""

    lapsed: NDArray
    """It has no claim to its number once the sample has none of its rows."""
    for_regime: NDArray
    """If it is redundant, it may go to a group that lies apart from all clusters."""
    for_part: NDArray
    """If it is redundant, it may go to a part of a cloud that it would serve much better."""
    grow: bool


class Contrast(NamedTuple):
    """How two groups of rows differ."""

    apart: float
    """The distance between their means, in standard deviations along that line."""
    clearly_apart: float
    """The same, with the steps of coded columns counted as spread."""
    dip: float
    """How many standard errors fewer rows lie between the means than round either."""

    @property
    def distinct(self) -> bool:
        """Whether they are two clouds. A long tail lies apart too, but is no second mode."""
        return self.clearly_apart > _APART and self.dip > _DIP


def resolution(x: NDArray) -> NDArray:
    """The least difference between two values of each column, or 0."""
    rises = np.diff(np.sort(x, axis=0), axis=0)
    least = np.where(rises > 0, rises, np.inf).min(axis=0, initial=np.inf)
    return np.where(least < np.inf, least, 0.0)


def contrast(first: NDArray, second: NDArray, steps: NDArray) -> Contrast:
    """Compare two groups on the line from 0 at the first's mean to 1 at the second's.

    Columns weigh by their inverse variance within the groups. Each row is placed on the line that
    the others give, or wide tables would always seem split. A row counts only if its observed
    cells hold most of the difference. `steps` is each column's resolution.
    """
    groups = first, second
    means = [column_means(group) for group in groups]
    counts = [(group == group).sum(axis=0) for group in groups]
    residuals = [group - mean for group, mean in zip(groups, means, strict=True)]
    within = column_means(np.vstack(residuals) ** 2)
    line = np.where(np.minimum(*counts) > 1, means[1] - means[0], 0.0)
    # The added terms keep one coded or tied column from taking all the weight.
    weights = ratio(np.ones(len(line)), within + (steps / 2) ** 2 + line**2 / 100)
    if not (length := weights @ line**2) > 0:
        return Contrast(0.0, 0.0, 0.0)
    places = []
    for side, (residual, count) in enumerate(zip(residuals, counts, strict=True)):
        seen = (residual == residual) & (line != 0)
        residual = np.where(seen, residual, 0.0)
        shift = residual / np.maximum(count - 1, 1)
        own = seen * (line - shift if side else line + shift)
        told = (seen * line**2) @ weights >= 0.7 * length
        along = ratio(((residual + shift) * own) @ weights, own**2 @ weights)
        places.append(side + along[told])
    if min(map(len, places)) < 3 or (end := places[1].mean()) <= (start := places[0].mean()):
        return Contrast(0.0, 0.0, 0.0)
    variance = (places[0].var() + places[1].var()) / 2 + 1e-12
    coarseness = ((weights * line * steps / 2 / length) ** 2).sum()
    spots = (np.concatenate(places) - start) / (end - start)
    near = (np.abs(spots - np.array([[0], [1], [1 / 3], [1 / 2], [2 / 3]])) < 1 / 6).sum(axis=1)
    peak, dip = near[:2].min(), near[2:].min()
    return Contrast(
        (end - start) / np.sqrt(variance),
        (end - start) / np.sqrt(variance + coarseness),
        (peak - dip) / np.sqrt(max(peak + dip, 1)),
    )


class Survey:
    """Looks for moves in one sample of scaled rows."""

    def __init__(self, x: NDArray, rng: np.random.Generator) -> None:
        self.x, self.rng, self.seeder = x, rng, Seeder(x)
        self.steps = resolution(x)

    def labels(self, centres: NDArray) -> NDArray:
        """Each row's nearest centre."""
        return self.seeder.costs(centres).argmin(axis=0)

    def _means(self, members: NDArray, previous: NDArray) -> NDArray:
        members = members.astype(np.float64)
        return ratio(members @ self.seeder.x, members @ self.seeder.seen, previous)

    def _candidates(self, centres: NDArray, costs: NDArray) -> NDArray:
        """The places where one more centre would save most: in all, and for each row it takes."""
        least = costs.min(axis=0)
        if not least.any():
            return centres[:0]
        picks = self.rng.choice(len(least), _TRIES, p=least / least.sum())
        nearest = centres[costs[:, picks].argmin(axis=0)]
        # Short of the row itself, since in many columns a row is far even from its own kind.
        tried = nearest + 0.75 * np.nan_to_num(self.x[picks] - nearest)
        for _ in range(3):
            tried = self._means(self.seeder.costs(tried) < least, tried)
        savings = np.maximum(least - self.seeder.costs(tried), 0.0)
        sizes = (savings > 0).sum(axis=1)
        gains = savings.sum(axis=1) * (sizes >= LEAST_ROWS)
        best = dict.fromkeys([gains.argmax(), (gains / np.maximum(sizes, 1)).argmax()])
        return tried[[i for i in best if gains[i] > 0]]

    def _contrast(self, labels: NDArray, first: int, second: int) -> Contrast:
        return contrast(self.x[labels == first], self.x[labels == second], self.steps)

    def stands_alone(self, centres: NDArray, labels: NDArray, cluster: int) -> bool:
        """Whether a cluster's rows are distinct from those of its nearest neighbours."""
        order = np.argsort(((centres - centres[cluster]) ** 2).sum(axis=1), kind="stable")
        sizes = np.bincount(labels, minlength=len(centres))
        near = order[(sizes[order] >= LEAST_ROWS) & (order != cluster)][:_NEIGHBOURS]
        return all(self._contrast(labels, i, cluster).distinct for i in near)

    def _spare(
        self, centres: NDArray, labels: NDArray, sizes: NDArray, lapsed: NDArray, free: NDArray
    ) -> tuple[int, float] | None:
        """The `free` centre that is least needed, and the cost of doing without it.

        That is a lapsed one with no rows, or the smaller of two that share one cloud. Their cost
        is Ward's: n_a·n_b/(n_a + n_b)·‖v_a − v_b‖², over the observed cells.
        """
        if (idle := free & lapsed & (sizes < 3)).any():
            return int(idle.argmax()), 0.0
        first, second = np.triu_indices(len(sizes), 1)
        both = (np.minimum(sizes[first], sizes[second]) >= 3) & (free[first] | free[second])
        first, second = first[both], second[both]
        apart = (centres[first] - centres[second]) ** 2 @ self.seeder.seen.mean(axis=0)
        losses = apart / (1 / sizes[first] + 1 / sizes[second])
        for pair in np.argsort(losses, kind="stable")[: 2 * _NEIGHBOURS]:
            a, b = int(first[pair]), int(second[pair])
            if self._contrast(labels, a, b).apart < _APART:
                return min((i for i in (b, a) if free[i]), key=lambda i: sizes[i]), float(
                    losses[pair]
                )
        return None

    def distinct(self, centres: NDArray, first: int, second: int) -> bool:
        """Whether the rows of two centres are two clouds."""
        return self._contrast(self.labels(centres), first, second).distinct

    def groups(self, centres: NDArray) -> NDArray:
        """The rows that one more centre would take, at each of its best places."""
        costs = self.seeder.costs(centres)
        return self.seeder.costs(self._candidates(centres, costs)) < costs.min(axis=0)

    def move(self, centres: NDArray, claims: Claims) -> tuple[int, NDArray] | None:
        """A take-over or a birth, if the sample calls for one: the cluster, and all the centres.

        A group that is distinct from its neighbours gets a spare centre, or else a new one. Any
        other group gets a spare one only if that clearly lowers the sum of squares.
        """
        count, costs = len(centres), self.seeder.costs(centres)
        members = costs.argmin(axis=0) == np.arange(count)[:, None]
        before = self.seeder.costs(self._means(members, centres)).min(axis=0).sum()
        for candidate in self._candidates(centres, costs):
            grown, labels, after = self.seeder.kmeans(np.vstack([centres, candidate]), rounds=5)
            sizes = np.bincount(labels, minlength=count + 1)
            if sizes[count] < LEAST_ROWS:
                continue
            distinct = self.stands_alone(grown, labels, count)
            large = sizes[count] >= SPIKES * len(labels)
            if not (distinct or (large and before - after > before / count / LEAST_ROWS)):
                continue
            # A centre whose own rows have gone to the candidate may as well follow them.
            emptied = members.sum(axis=1) > 2 * sizes[:count]
            free = claims.for_regime if distinct else claims.for_part
            if spare := self._spare(grown, labels, sizes[:count], claims.lapsed | emptied, free):
                cluster, loss = spare
                if distinct or before - after > WORTH * loss:
                    grown[cluster] = grown[count]
                    return cluster, self.seeder.kmeans(grown[:count], rounds=2)[0]
            if distinct and claims.grow:
                return count, grown
        return None
