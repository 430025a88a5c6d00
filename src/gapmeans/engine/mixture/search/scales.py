"""Learning each column's scale, by the likelihood of its cells within the clusters.

A column's overall skew misleads, since clusters cause skew too.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from gapmeans.engine.blocks import sampling
from gapmeans.engine.blocks.rows import Rows
from gapmeans.engine.blocks.task import Task
from gapmeans.engine.columns.kinds import MOST_LEVELS
from gapmeans.engine.columns.warp import Warp
from gapmeans.engine.mixture.lens import Lens, LowGaps
from gapmeans.engine.mixture.search import rules, structures, valleys
from gapmeans.engine.mixture.search.explorer import Explorer


class Candidates:
    """The scales that a sample's columns could have. The first is each column's own."""

    def __init__(self, rows: Rows, rng: np.random.Generator) -> None:
        """A bounded cell counts as censored at its limit, on the side where it is open."""
        at_limits, exact = rows.at_limits().x.astype(np.float64), rows.x == rows.x
        distinct = (np.diff(np.sort(rows.x, axis=0), axis=0) > 0).sum(axis=0) + 1
        self.columns = np.flatnonzero(distinct > MOST_LEVELS)
        self.z, self.exact = at_limits[:, self.columns], exact[:, self.columns]
        for j in np.flatnonzero(distinct[self.columns] < self.exact.sum(axis=0)):
            # A density could rise without bound on a value that repeats.
            self.z[self.exact[:, j], j] = valleys.untied(self.z[self.exact[:, j], j], rng)
        self.censored: list[tuple[int, NDArray]] = []
        if rows.bounds is not None:
            has = np.isfinite(rows.bounds[:, self.columns, :2])
            self.exact = self.exact | has.all(axis=2)
            self.censored = [(-1, has[..., 1] & ~self.exact), (1, has[..., 0] & ~self.exact)]

    def _skewed(self, u: NDArray) -> NDArray:
        """The places of the columns that are censored, or skewed within the clusters."""
        z = np.where(self.exact, self.z, 0.0)
        count, first, second, third = (u.T @ a for a in (self.exact, z, z * z, z * z * z))
        mean = first / np.maximum(count, 1e-9)
        spread = np.maximum(second / np.maximum(count, 1e-9) - mean**2, 1e-9)
        third = (third - 3 * mean * second + 2 * mean**3 * count) / spread**1.5
        censored = sum(cells.any(axis=0) for _, cells in self.censored)
        return np.flatnonzero(
            (abs(third.sum(axis=0)) > rules.SKEWED * count.sum(axis=0)) + censored
        )

    def best(self, u: NDArray) -> Warp:
        """The likeliest scales, given the memberships. A logarithm must pay for itself."""
        if not len(tried := self._skewed(u)):
            return Warp.none()
        z, exact = self.z[:, tried], self.exact[:, tried]
        censored = [(side, cells[:, tried]) for side, cells in self.censored]
        warps, places, ones = [Warp.none()], np.arange(len(tried)), np.ones(len(tried))
        medians = np.nanmedian(np.where(exact, z, np.nan), axis=0)
        for sign in (1.0, -1.0):
            least, most = np.nanmin(z * sign, axis=0), np.nanmax(z * sign, axis=0)
            span = medians * sign - least
            for shift in rules.SHIFTS:
                origin = least - np.maximum(span, 1e-6) * shift
                warps.append(Warp(places, sign * ones, origin, least, most, 0 * ones, ones))
        scores = np.array([_likelihood(z, exact, censored, warp, u) for warp in warps])
        cells = exact.sum(axis=0)
        scores[1:] -= np.log(cells) / 2 + rules.BENDING * cells
        chosen = scores.argmax(axis=0)
        places = np.flatnonzero(chosen)
        table = np.array([warp[1:5] for warp in warps[1:]])
        signs, origin, least, most = table[chosen[places] - 1, :, places].T
        logs = np.log(z[:, places] * signs - origin)
        moments = np.nanmean(logs, axis=0), np.nanstd(logs, axis=0)
        return Warp(
            self.columns[tried[places]], *map(np.array, (signs, origin, least, most, *moments))
        )


def _likelihood(
    z: NDArray, exact: NDArray, censored: list[tuple[int, NDArray]], warp: Warp, u: NDArray
) -> NDArray:
    """Of each column, under a normal law in each cluster, fitted by EM where it is censored."""
    y = np.where(z == z, warp.forward(z, np.arange(z.shape[1])), 0.0)
    count, first, second = (u.T @ (exact * y**power) for power in range(3))
    jacobian = np.where(exact, warp.log_slopes(z), 0.0).sum(axis=0)
    groups = [
        (side, u.T @ cells, (y * cells).sum(axis=0) / np.maximum(cells.sum(axis=0), 1))
        for side, cells in censored
        if cells.any()
    ]
    total = count + sum(mass for _, mass, _ in groups) + 1e-9
    added = np.array([(m * at, m * at**2) for _, m, at in groups]).sum(axis=0) + np.zeros((2, 1, 1))
    for _ in range(12 if groups else 1):
        mean = (first + added[0]) / total
        scatter = np.maximum(second + added[1] - total * mean**2, 0.0)
        pooled = scatter.sum(axis=0) / total.sum(axis=0) + 1e-12
        variance = (scatter + rules.POOLING * pooled) / (total + rules.POOLING)
        added, tails, deviation = np.zeros((2, *mean.shape)), 0.0, np.sqrt(variance)
        for side, mass, limit in groups:
            t = (mean - limit) / deviation * side
            log_mass = log_ndtr(t)
            ratio = np.exp(-t * t / 2 - log_mass) / np.sqrt(2 * np.pi)
            beyond = mean + side * deviation * ratio
            added += mass * np.array([beyond, beyond**2 + variance * (1 - ratio * (t + ratio))])
            tails += mass * log_mass
    squares = (second - 2 * mean * first + count * mean**2) / variance
    return (tails - (squares + count * np.log(variance)) / 2).sum(axis=0) + jacobian


def learn_lens(task: Task, low: LowGaps, count: int | None, trust: float, plain: Explorer) -> Lens:
    """Scales and clusters by turns, once from the columns as they are and once from the scales
    that suit the table as a whole. The likelier outcome stands. `plain` explores the task as it is.
    """
    rows = task.with_empty_rows() if len(low.columns) else task.sample
    rows = rows if task.n_classes else sampling.thin(rows, rules.ROWS, task.rng(4))
    candidates, n = Candidates(low.as_bounds(rows), task.rng(13)), len(rows.x)
    overall = candidates.best(np.ones((n, 1)))
    rough_count = min(
        count or min(rules.ROUGH_COUNT, n // rules.ROUGH_SIZE), max(n // 2, task.n_classes)
    )
    if rough_count < 2 or not len(candidates.columns):
        return Lens(overall, low)

    def explorer(warp: Warp) -> Explorer:
        if not len(warp.columns) + len(low.columns) and plain.n == n:
            return plain
        return Explorer.of(task._replace(sample=Lens(warp, low).apply(rows)), None, trust)

    def settled(warp: Warp) -> tuple[Warp, NDArray]:
        u = structures.rough(task, explorer(warp), rough_count, None)
        if len((warp := candidates.best(u)).columns):
            warp = candidates.best(u := structures.rough(task, explorer(warp), rough_count, u))
        return warp, u

    def likelihood(found: tuple[Warp, NDArray]) -> float:
        (warp, u), whole = found, explorer(found[0])
        fit = whole.fit(u, whole.shape("shrunk", rough_count), sweeps=5)
        charge = len(warp.columns) * np.log(n) / 2
        return float(Lens(warp, low).log_slopes(rows).sum() - fit.objective - charge)

    first = settled(Warp.none())
    best = max(first, settled(overall), key=likelihood) if len(overall.columns) else first
    return Lens(best[0], low)
