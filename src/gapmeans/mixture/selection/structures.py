"""Multiple starts, and the choice of covariance structure by held-out likelihood."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import starts
from gapmeans.blocks.iterate import Fit, progress
from gapmeans.blocks.local import remembered
from gapmeans.blocks.task import Task
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.selection import multimodality, rules
from gapmeans.mixture.selection.explorer import STRUCTURES, Explorer, merged
from gapmeans.mixture.selection.survey import are_alike

_SIMPLE = STRUCTURES[:2]


class Choice(NamedTuple):
    """What was chosen for a count of clusters, and the memberships of its trial fit."""

    structure: str
    dof: float
    unlabelled_weight: float
    partition: NDArray


def kinds(whole: Explorer, count: int) -> list[Callable[[np.random.Generator], NDArray]]:
    """Ways to partition the rows. Each finds clusters that the others miss."""

    def overfitted(rng: np.random.Generator) -> NDArray:
        """Too many clusters, then merged: this keeps small clusters and leaves large ones whole."""
        more = min(count + count // 2 + 1, max(whole.n // 4, count))
        blind = whole.draft.without_labels()
        fit = blind.fit(whole.kmeans(whole.seeder, more, rng), blind.shape("shared"))
        return merged(blind.partition(fit.params), count)

    seeders = whole.seeder, *whole.whitened
    return [*(partial(whole.kmeans, seeder, count) for seeder in seeders), overfitted]


def aligned(u: NDArray, y: NDArray) -> NDArray:
    """Renumber a partition so that it agrees with the labels, and put the labelled rows right."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

    given = np.eye(u.shape[1])[y[y >= 0]]
    u = u[:, linear_sum_assignment(given.T @ u[y >= 0], maximize=True)[1]]
    u[y >= 0] = given
    return u


def _around_classes(task: Task, whole: Explorer, count: int) -> list[NDArray]:
    """Partitions that keep the classes' centres, and seed the further clusters far from them."""
    fixed = starts.class_centres(whole.points, task.n_classes)
    seeds = [whole.seeder.seed(count, task.rng(11, i), fixed) for i in range(3)]
    nearest = [whole.seeder.costs(centres).argmin(axis=0) for centres in seeds]
    return [np.eye(count)[np.where(whole.rows.y >= 0, whole.rows.y, labels)] for labels in nearest]


class _Trial(NamedTuple):
    """A fit, and the memberships that it gives."""

    fit: Fit
    partition: NDArray

    @classmethod
    def of(cls, explorer: Explorer, shape: Structure, start: NDArray, **effort: Any) -> "_Trial":
        fit = explorer.fit(start, shape, **effort)
        return cls(fit, explorer.partition(fit.params))

    @property
    def labels(self) -> NDArray:
        return self.partition.argmax(axis=1)

    def rank(self) -> tuple[int, float]:
        """By likelihood, but fits that spend a cluster on a few stray rows, or none, come last."""
        n, count = self.partition.shape
        least = min(rules.LEAST_ROWS, n / count / rules.LEAST_ROWS)
        return -int((np.bincount(self.labels) >= least).sum()), self.fit.objective


def _starts(task: Task, whole: Explorer, count: int) -> tuple[NDArray, list[_Trial]]:
    """The partition of k-means, and the best two to which starts lead under a shared covariance.

    Unconstrained at once, each cluster would mould itself to its start.
    """
    draft, ways, seeds = whole.draft, kinds(whole, count), {}
    tried = partial(_Trial.of, draft, draft.shape("shared"))

    if count == 1:
        return (one := np.ones((whole.n, 1))), [tried(one, sweeps=1)]

    def attempt(i: int) -> _Trial:
        u = ways[i % len(ways)](task.rng(5, i))
        seeds[i] = aligned(u, whole.rows.y) if task.n_classes else u
        return tried(seeds[i])

    trials = [*map(tried, _around_classes(task, whole, count))] if task.n_classes else []
    for first in range(0, task.n_init, len(ways)):
        trials += draft.each(attempt, range(first, min(first + len(ways), task.n_init)))
        best, *others = trials = sorted(trials, key=_Trial.rank)
        unlike = [own for own in others if not are_alike(own.labels, best.labels)]
        if len(unlike) < len(others):  # The best has been reached twice.
            break
    return seeds[0], [best, *unlike[:1]]


class Partitions:
    """A partition to start each structure from, found when it is first asked for."""

    def __init__(self, task: Task, whole: Explorer, count: int) -> None:
        self.task, self.whole, self.count = task, whole, count
        self._found: dict[str, _Trial] = {}
        progress.debug("Trying starts for %d clusters", count)
        self._seed, self._shared = _starts(task, whole, count)

    @remembered
    def _may_nest(self) -> bool:
        """Whether the rows thin out at some distance from their centre."""
        return not self.task.n_classes and multimodality.depth(self.whole.remoteness) > rules.DEEP

    @property
    def lead(self) -> NDArray:
        """A good partition that needs no choice of structure."""
        return self.of("diagonal" if self._may_nest else "shared")

    def of(self, name: str) -> NDArray:
        """The partition for a structure."""
        return self.trial(name).partition

    def trial(self, name: str) -> _Trial:
        """The fit that gave that partition."""
        simple = name in (*_SIMPLE, "shared-diagonal")
        free = name in ("shrunk", "full")
        if self.count == 1 or not self.whole.p or not (simple or free):
            return self._shared[0]
        name = "full" if free else name
        if name not in self._found:
            self._found[name] = self._free() if free else self._simple(name)
        return self._found[name]

    def _simple(self, name: str) -> _Trial:
        """From plain k-means, the best shared fit, and shells if the rows thin out between any."""
        whole, count = self.whole.lean, self.count
        tried = partial(_Trial.of, whole, whole.shape(name, count))
        trials = [tried(self._seed), tried(self._shared[0].partition)]
        if name == "diagonal" and self._may_nest:
            # A heavy tail would pass for the outer cluster.
            shells = np.eye(count)[whole.remoteness.argsort().argsort() * count // whole.n]
            trials.append(tried(shells, dof=rules.DOFS[-1]))
        return min(trials, key=_Trial.rank)

    def _free(self) -> _Trial:
        """From k-means and the best shared fits."""
        draft = self.whole.draft
        tried = partial(_Trial.of, draft, draft.shape(_freest(self.whole), self.count))
        seeds = [*(own.partition for own in self._shared), self._seed]
        return min(map(tried, seeds), key=_Trial.rank)


def _likeliest_structure(found: Partitions) -> str:
    """By the likelihood of held-out rows."""
    whole, names = found.whole.lean, _worth_trying(found.whole)
    if len(names) == 1:
        return names[0]

    def merit(name: str) -> tuple[int, float]:
        shape = whole.shape(name, found.count)
        fit, start = found.trial(name)
        trial = _Trial.of(whole, shape, start, dof=fit.params.dof, sweeps=rules.BRIEF)
        held_out = trial.fit._replace(objective=-whole.held_out(trial.fit.params, shape))
        return trial._replace(fit=held_out).rank()

    merits = whole.each(merit, names[::-1])[::-1]  # The dearest goes first.
    return names[merits.index(min(merits))]


def choose(found: Partitions, structure: str, dof: float | None) -> Choice:
    """The structure and the degrees of freedom, unless they are stated."""
    progress.debug("Choosing the clusters' structure")
    name = _likeliest_structure(found) if structure == "auto" else structure
    if dof:
        return Choice(name, dof, 1.0, found.of(name))
    whole = found.whole.lean
    params = whole.likeliest(found.of(name), whole.shape(name, found.count)).params
    return Choice(name, params.dof, 1.0, whole.partition(params))


def _freest(whole: Explorer) -> str:
    return "shrunk" if whole.is_much_bounded else "full"


def _worth_trying(whole: Explorer) -> tuple[str, ...]:
    if not whole.p:
        return ("diagonal",)
    common = "shared" if whole.p <= rules.SKETCH_COLUMNS else "low-rank"
    return (*_SIMPLE, common) if whole.wide else (*_SIMPLE, common, _freest(whole))


def rough(
    task: Task,
    whole: Explorer,
    count: int,
    dof: float = rules.DOFS[0],
    start: NDArray | None = None,
) -> Fit:
    """A quick fit of the draft, from k-means or from an earlier partition."""
    draft, ways = whole.draft, kinds(whole, count)[:-1]
    seeds = [way(task.rng(14)) for way in ways] if start is None else [start]
    seeds = [aligned(u, whole.rows.y) if task.n_classes else u for u in seeds]
    fits = [draft.fit(u, draft.shape("shared"), dof, rules.SWEEPS // 2) for u in seeds]
    return min(fits, key=lambda fit: fit.objective)
