"""The maximum of a stated mixture's likelihood, from many unlike starts.

Starts come in rounds, until the best maximum has been reached several times, and there has been a
round for each different one. With ten starts to a round, the maxima not yet found then draw about
one start in a hundred (Boender and Rinnooy Kan 1987).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import sampling
from gapmeans.blocks.iterate import Fit, progress
from gapmeans.blocks.local import LocalBlocks, remembered
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.task import Task
from gapmeans.mixture import ellipsoids, em, soundness
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.em import Params, Setting
from gapmeans.mixture.selection import rules, structures
from gapmeans.mixture.selection.explorer import Explorer

_ROUGHLY, _SETTLING, _SETTLED = (40, 1e-5), (300, 1e-6), (5000, 1e-9)
"""The most sweeps, and the tolerance on an average row's log-likelihood."""
_RANDOM = 3
"""Random starts for each that comes from k-means, where there are no numbers."""


class Starts(NamedTuple):
    """How many were tried, and how many reached the best maximum."""

    tried: int
    replicated: int


def all_rows(task: Task) -> Rows:
    """Those that are not empty, with their weights; or a large sample of very many."""
    if task.n_rows > rules.ALL_ROWS:
        return sampling.share_of(task.blocks, rules.ALL_ROWS / task.n_rows, task.seed)
    rows = Rows.join(task.blocks.gather(_same))
    return rows.take(rows.observed() > 0)


def _same(rows: Rows) -> Rows:
    return rows


def _patterns(rows: Rows) -> Rows:
    """Equal rows of categories as one, with their weight; rows with numbers as doubles."""
    if rows.x.shape[1]:
        return rows._replace(x=rows.x.astype(np.float64))
    cells = np.column_stack([rows.codes, rows.y])
    whole = cells.view(np.dtype((np.void, cells.strides[0])))[:, 0]
    _, firsts, places = np.unique(whole, return_index=True, return_inverse=True)
    return rows.take(firsts)._replace(weights=np.bincount(places, rows.weights).astype(np.float64))


class Climber:
    """EM on some rows from any start, under one structure and setting."""

    def __init__(self, rows: Rows, shape: Structure, setting: Setting) -> None:
        self.rows, self.shape, self.setting = _patterns(rows), shape, setting
        self._blocks = LocalBlocks([ellipsoids.prepare(setting.sizes, self.rows)])
        self.n_rows = float(self.rows.total(np.ones(len(self.rows.x))))

    def climb(self, params: Params, sweeps: int, tol: float) -> Fit:
        """Accelerated EM."""
        return em.fit(self._blocks, params, self.shape, self.setting, sweeps, tol, accelerated=True)

    def rank(self, fit: Fit) -> tuple[bool, float]:
        """The likeliest first, but degenerate fits after all others."""
        flaw = soundness.degeneracy(fit.params, self.shape, self.n_rows, rules.LEAST_VARIANCE)
        return flaw is not None, fit.objective

    def at_random(self, single: Params, count: int, rng: np.random.Generator) -> Params:
        """Copies of a `single` cluster, centred on random rows and with random probabilities."""
        params = em.select(single, np.zeros(count, np.intp))
        picked = self.rows.x[rng.choice(len(self.rows.x), count, len(self.rows.x) < count)]
        return params._replace(
            shares=np.full(count, 1 / count),
            centres=np.where(picked == picked, picked, params.centres),
            probabilities=em.normalised(
                rng.exponential(size=params.probabilities.shape), params.sizes
            ),
        )


class Search:
    """Starts for one count. `sample` explores under the usual shrinkage, and `like` is any start,
    for its degrees of freedom and its background."""

    def __init__(self, task: Task, sample: Explorer, climber: Climber, like: Params) -> None:
        self.task, self.sample, self.climber, self.like = task, sample, climber, like
        self.count = len(like.shares)

    def _of_partition(self, u: NDArray) -> Params:
        shape = self.sample.shape(self.climber.shape.name, u.shape[1])
        params = self.sample.start(u, shape, self.like.dof)
        return params._replace(background=self.like.background)

    @remembered
    def single(self) -> Params:
        """One cluster."""
        return self._of_partition(np.ones((self.sample.n, 1)))

    def _start(self, number: int) -> Params:
        rng, sample = self.task.rng(17, number), self.sample
        turn, place = divmod(number, 2 if sample.p else _RANDOM + 1)
        if place:
            return self.climber.at_random(self.single, self.count, rng)
        if not turn:
            return self.like
        ways = structures.kinds(sample, self.count)
        u = ways[turn % len(ways)](rng)
        return self._of_partition(
            structures.aligned(u, sample.rows.y) if self.task.n_classes else u
        )

    def _climbed(self, effort: tuple[int, float], number: int) -> Fit:
        return self.climber.climb(self._start(number), *effort)

    def likeliest(self) -> tuple[Fit, Starts | None]:
        """The best fit that is not degenerate, if there is one.

        With shrinkage there is no maximum to report, and one round comes near it.
        """
        task, climber, fits = self.task, self.climber, list[Fit]()
        if self.count == 1:
            return climber.climb(self.like, *_SETTLED), Starts(1, 1)
        if task.tol >= rules.ROUGH or climber.setting.shrinkage:
            fits = self.sample.each(partial(self._climbed, _ROUGHLY), range(task.n_init))
            best = min(fits, key=climber.rank)
            return best if task.tol >= rules.ROUGH else climber.climb(best.params, *_SETTLING), None
        for rounds in range(1, rules.MOST_ROUNDS + 1):
            progress.debug("Fitting %d clusters: %d starts so far", self.count, len(fits))
            numbers = range(len(fits), rounds * task.n_init)
            new = self.sample.each(partial(self._climbed, _SETTLING), numbers)
            flawed, lead = min(map(climber.rank, fits + new))
            fits += self.sample.each(
                partial(self._finished, (flawed, lead + rules.CONTENDING)), new
            )
            ranks = np.array([*map(climber.rank, fits)])
            best = min(fits, key=climber.rank)
            objectives = np.sort(ranks[ranks[:, 0] == ranks[:, 0].min(), 1])
            replicated = int((objectives < best.objective + rules.SAME_MAXIMUM).sum())
            maxima = 1 + (np.diff(objectives) > 10 * rules.SAME_MAXIMUM).sum()
            if replicated >= rules.REPLICATED and rounds >= maxima:
                break
        return best, Starts(len(fits), replicated)

    def _finished(self, bar: tuple[bool, float], fit: Fit) -> Fit:
        return self.climber.climb(fit.params, *_SETTLED) if self.climber.rank(fit) < bar else fit
