"""The choice of a log transform for each column, by its likelihood within the clusters.

A column's overall skew misleads, since clusters cause skew too.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from gapmeans.blocks import sampling
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.task import Task
from gapmeans.data.kinds import MOST_LEVELS
from gapmeans.mixture.selection import multimodality, rules, structures
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.transforms.logarithm import LogScale
from gapmeans.transforms.missingness import MissingnessModel, Transform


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
            self.z[self.exact[:, j], j] = multimodality.untied(self.z[self.exact[:, j], j], rng)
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

    def best(self, u: NDArray) -> LogScale:
        """The likeliest scales, given the memberships. A logarithm must pay for itself."""
        if not len(tried := self._skewed(u)):
            return LogScale.none()
        z, exact = self.z[:, tried], self.exact[:, tried]
        censored = [(side, cells[:, tried]) for side, cells in self.censored]
        log_scales, places, ones = [LogScale.none()], np.arange(len(tried)), np.ones(len(tried))
        medians = np.nanmedian(np.where(exact, z, np.nan), axis=0)
        for sign in (1.0, -1.0):
            least, most = np.nanmin(z * sign, axis=0), np.nanmax(z * sign, axis=0)
            span = medians * sign - least
            for shift in rules.SHIFTS:
                origin = least - np.maximum(span, 1e-6) * shift
                log_scales.append(
                    LogScale(places, sign * ones, origin, least, most, 0 * ones, ones)
                )
        scores = np.array(
            [_likelihood(z, exact, censored, log_scale, u) for log_scale in log_scales]
        )
        cells = exact.sum(axis=0)
        scores[1:] -= np.log(cells) / 2 + rules.BENDING * cells
        chosen = scores.argmax(axis=0)
        places = np.flatnonzero(chosen)
        table = np.array([log_scale[1:5] for log_scale in log_scales[1:]])
        signs, origin, least, most = table[chosen[places] - 1, :, places].T
        logs = np.log(z[:, places] * signs - origin)
        moments = np.nanmean(logs, axis=0), np.nanstd(logs, axis=0)
        return LogScale(
            self.columns[tried[places]], *map(np.array, (signs, origin, least, most, *moments))
        )


def _likelihood(
    z: NDArray, exact: NDArray, censored: list[tuple[int, NDArray]], log_scale: LogScale, u: NDArray
) -> NDArray:
    """Of each column, under a normal distribution in each cluster, fitted by EM where it is
    censored."""
    y = np.where(z == z, log_scale.forward(z, np.arange(z.shape[1])), 0.0)
    count, first, second = (u.T @ (exact * y**power) for power in range(3))
    jacobian = np.where(exact, log_scale.log_slopes(z), 0.0).sum(axis=0)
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


def _sample(task: Task, low: MissingnessModel) -> Rows:
    rows = task.with_empty_rows() if len(low.columns) else task.sample
    return rows if task.n_classes else sampling.thin(rows, rules.ROWS, task.rng(4))


def from_origins(
    task: Task, low: MissingnessModel, origins: Mapping[int, float], extremes: NDArray | None
) -> LogScale:
    """The logarithms of some columns' distances from their origins.

    They hold over the sample's range, or out to the `extremes` of all rows.
    """
    if not origins:
        return LogScale.none()
    columns = np.array(sorted(origins), np.int64)
    x = low.as_bounds(_sample(task, low)).at_limits().x[:, columns].astype(np.float64)
    origin = np.array([origins[j] for j in columns.tolist()])
    sign = np.where(np.nanmedian(x, axis=0) > origin, 1.0, -1.0)
    apart = (x - origin) * sign
    ends = apart if extremes is None else np.vstack([apart, (extremes[:, columns] - origin) * sign])
    least, most = np.nanmin(ends, axis=0), np.nanmax(ends, axis=0)
    # Among other rows than those that it came from, some cells may lie beyond an origin.
    least = np.where(least > 0, least, rules.SHIFTS[0] * np.nanmedian(apart, axis=0) + 1e-9)
    most = np.maximum(most, least * (1 + 1e-6))
    logs = np.log(np.clip(apart, least, most))
    moments = np.nanmean(logs, axis=0), np.maximum(np.nanstd(logs, axis=0), 1e-9)
    origin *= sign
    return LogScale(columns, sign, origin, origin + least, origin + most, *moments)


def learn_transform(
    task: Task, low: MissingnessModel, count: int | None, label_penalty: float, plain: Explorer
) -> Transform:
    """Scales and clusters by turns, once from the columns as they are and once from the scales
    that suit the table as a whole. The likelier outcome stands. `plain` explores the task as it is.
    """
    rows = _sample(task, low)
    candidates, n = Candidates(low.as_bounds(rows), task.rng(13)), len(rows.x)
    overall = candidates.best(np.ones((n, 1)))
    count = count or min(rules.ROUGH_COUNT, n // rules.ROWS_PER_CLUSTER)
    if (count := min(count, max(n // 2, task.n_classes))) < 2 or not len(candidates.columns):
        return Transform(overall, low)

    made = {} if len(low.columns) or plain.n != n else {b"": plain}

    def explorer(log_scale: LogScale) -> Explorer:
        if (key := log_scale.columns.tobytes() + log_scale.origin.tobytes()) not in made:
            seen = task._replace(sample=Transform(log_scale, low).apply(rows))
            made[key] = Explorer.of(seen, None, label_penalty)
        return made[key]

    def settled(log_scale: LogScale) -> tuple[LogScale, NDArray]:
        u: Any = None
        for _ in range(2):
            whole = explorer(log_scale)
            u = whole.draft.partition(structures.rough(task, whole, count, start=u).params)
            if not len((log_scale := candidates.best(u)).columns):
                break
        return log_scale, u

    def likelihood(found: tuple[LogScale, NDArray]) -> float:
        (log_scale, u), whole = found, explorer(found[0])
        fit = whole.fit(u, whole.shape("shrunk", count), sweeps=rules.BRIEF)
        charge = len(log_scale.columns) * np.log(n) / 2
        return float(Transform(log_scale, low).log_slopes(rows).sum() - fit.objective - charge)

    found = plain.each(settled, [LogScale.none(), overall][: 1 + bool(len(overall.columns))])
    is_open = explorer(found[0][0]) is not explorer(found[-1][0])
    return Transform(found[np.argmax(plain.each(likelihood, found)) if is_open else 0][0], low)
