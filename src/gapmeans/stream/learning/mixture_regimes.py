"""Change detection for the mixture: a new group of rows, and a component that is redundant."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows, with_indicators
from gapmeans.mixture import ellipsoids, em, predictive
from gapmeans.mixture.covariances import Diagonal, Structure
from gapmeans.mixture.em import Params, Setting
from gapmeans.stream.learning.regimes import LEAST_ROWS, SPIKES, WORTH, Claims, Survey
from gapmeans.stream.learning.stepwise import Running, dense

APART = 4.5
"""In units of the t distributions' scale. The halves of a flat cloud are about 4 apart."""
_ANCHOR_ROWS = 1.0
"""In a fit to the pool, what a cluster has learnt counts for this much, so an idle one stays."""
_WIDE = 3.0
"""A group this many times as wide as the largest cluster is taken for spikes, if it is small."""
_SWEEPS = 6


def places(params: Params) -> NDArray:
    """The centres with their categories' chances beside them, as c-means would have them."""
    return np.hstack([params.centres, params.probabilities / np.sqrt(2)])


def separations(running: Running, cluster: int) -> NDArray:
    """How far each cluster lies from one, in units of their mean scale; infinite for itself.

    Categories add their Bhattacharyya distance, in the same units. What chance alone would put
    between two means is taken off, and what it would add to a cloud's longest axis.
    """
    params, mass = running.params, np.maximum(running.sums.mass, 1.0)
    line, scales = params.centres - params.centres[cluster], params.scales[0]
    mean = (scales + scales[cluster]) / 2
    diagonal = isinstance(params.scales, Diagonal)
    along = line / mean if diagonal else np.linalg.solve(mean, line[:, :, None])[:, :, 0]
    squares = (line * along).sum(axis=1) - line.shape[1] * (1 / mass + 1 / mass[cluster])
    squares /= (1 + np.sqrt(line.shape[1] / (mass + mass[cluster]))) ** 2
    roots = np.sqrt(params.probabilities * params.probabilities[cluster])
    for end, size in zip(np.cumsum(params.sizes), params.sizes, strict=True):
        squares -= 8 * np.log(roots[:, end - size : end].sum(axis=1))
    squares[cluster] = np.inf
    return np.sqrt(np.maximum(squares, 0.0))


class Move(NamedTuple):
    """A take-over or a birth."""

    cluster: int
    fitted: Running


class Trials:
    """Trial fits to one sample of rows, as the mixture sees them."""

    def __init__(
        self, rows: Rows, shape: Structure, setting: Setting, rng: np.random.Generator
    ) -> None:
        self.rows, self.shape, self.setting = rows, shape, setting
        self.block = ellipsoids.prepare(setting.sizes, rows)
        self.survey = Survey(with_indicators(rows.at_limits(), setting.sizes).x, rng)
        free = rows.x.shape[1] + (setting.sizes - 1).sum() + 1
        self.charge = float(free * np.log(len(rows.x) + 1) / 2)
        """The BIC's charge for a cluster's place and share."""

    def memberships(self, params: Params) -> NDArray:
        """Of each row."""
        return predictive.posterior(self.rows, params)[0]

    def labels(self, params: Params) -> NDArray:
        """Each row's likeliest cluster."""
        return self.memberships(params).argmax(axis=1)

    def likelihood(self, running: Running) -> float:
        """The log-likelihood of the rows."""
        return float(predictive.posterior(self.rows, running.params)[1].density.sum())

    def from_partition(self, u: NDArray, like: Params) -> Running:
        """The clusters that row weights describe."""
        params = em.from_weights(self.block, u, self.shape, self.setting, like.dof)
        sums = ellipsoids.summarize(self.block, em.lay_out(params), u)
        return Running(params, sums).updated(self.shape, self.setting)

    def settled(self, start: Running, sweeps: int = _SWEEPS) -> Running:
        """EM on the rows."""
        anchor, fitted = start.faded(0.0, _ANCHOR_ROWS), start
        for _ in range(sweeps):
            prior = Running(fitted.params, anchor.about(fitted.params.centres))
            fitted = prior.plus(self.block).updated(self.shape, self.setting)
        return fitted

    def _with_cluster(self, running: Running, group: NDArray) -> Running:
        """One more cluster, which starts from a group of rows that the others give up."""
        count = len(running.params.shares)
        u = np.eye(count + 1)[np.where(group, count, self.labels(running.params))]
        parted = self.from_partition(u, running.params)
        idle = u.sum(axis=0) < 3
        both = parted.joined(running.faded(0.0, _ANCHOR_ROWS))
        start = both.select(np.arange(count + 1) + idle * (count + 1))
        return self.settled(start.updated(self.shape, self.setting))

    def _is_group(self, running: Running, cluster: int) -> bool:
        """Whether a cluster has rows enough. Spikes can make one too, but only a wide one."""
        params, mass = running.params, running.sums.mass[cluster] - _ANCHOR_ROWS
        if not LEAST_ROWS <= mass < SPIKES * len(self.rows.x):
            return bool(mass >= LEAST_ROWS)
        rows, scales = self.rows.take(self.labels(params) == cluster), params.scales[0].copy()
        scales[cluster] = scales[running.sums.mass.argmax()]
        report = predictive.posterior(rows, params._replace(scales=type(dense(params))(scales)))[1]
        cells = np.maximum((rows.x == rows.x).sum(axis=1), 1)
        return bool(2 * (report.q[:, cluster] < _WIDE**2 * cells).sum() > len(cells))

    def _stands_alone(self, running: Running, cluster: int) -> bool:
        """Whether a cluster lies apart from all others, and its rows' observed cells show it."""
        u, report = predictive.posterior(self.rows, running.params)
        q = report.q[u.argmax(axis=1) == cluster]
        lead = np.delete(q, cluster, axis=1).min(axis=1) - q[:, cluster]
        shown = len(self.setting.sizes) or 2 * (lead > APART**2).sum() > len(lead)
        return bool(shown and separations(running, cluster).min() > APART)

    def _spare(self, grown: Running, learnt: Running, lapsed: NDArray, free: NDArray) -> int | None:
        """A `free` cluster that is lapsed and has no rows, or else the smaller of the two nearest
        if they share one cloud, or else one whose rows are no group.

        The two must share it as `learnt` too, since a far row that is repeated blurs all clusters.
        """
        count, mass = len(free), np.where(free, grown.sums.mass[: len(free)], np.inf)
        if (idle := lapsed & (mass < LEAST_ROWS)).any():
            return int(np.where(idle, mass, np.inf).argmin())
        apart = np.full((count, count), np.inf)
        for i in np.flatnonzero(free).tolist():
            apart[i] = np.maximum(separations(grown, i)[:count], separations(learnt, i))
        a, b = map(int, np.unravel_index(apart.argmin(), apart.shape))
        if apart[a, b] < APART:
            return a if mass[a] < mass[b] else b
        idle = ~lapsed & (mass < _ANCHOR_ROWS + 1)  # It keeps its number for when they return.
        loose = (i for i in np.flatnonzero(free & ~idle).tolist() if not self._is_group(grown, i))
        return next(loose, None)

    def move(self, running: Running, odd: NDArray, claims: Claims, learnt: Running) -> Move | None:
        """A take-over or a birth, if the sample calls for one.

        The groups tried are the `odd` rows, and those that one more centre would serve best. One
        must pay for its parameters, and is a regime if it also lies apart from every cluster. A
        cluster that pays for its own is given up only for a clear gain, and never for a birth.
        """
        count, before = len(claims.lapsed), self.likelihood(running)
        if not (claims.grow or claims.for_regime.any()):
            return None
        for group in (odd, *self.survey.groups(places(running.params))):
            if group.sum() < LEAST_ROWS:
                continue
            grown = self._with_cluster(running, group)
            reached = self.likelihood(grown)
            if reached - before < self.charge or not self._is_group(grown, count):
                continue
            distinct = self._stands_alone(grown, count)
            free = claims.for_regime if distinct else claims.for_part
            spare = self._spare(grown, learnt, claims.lapsed, free)
            if spare is not None:
                order = np.where(np.arange(count) == spare, count, np.arange(count))
                taken = self.settled(grown.select(order).updated(self.shape, self.setting))
                loss = reached - self.likelihood(taken)
                if not distinct:  # It must beat what mere refitting would gain.
                    gain = reached - self.likelihood(self.settled(running))
                    worth = gain > WORTH * (loss + self.charge)
                else:
                    worth = loss < WORTH * self.charge or (
                        not claims.grow and reached - before > WORTH * loss
                    )
                if worth:
                    return Move(spare, taken)
            if distinct and claims.grow:
                return Move(count, grown)
        return None
