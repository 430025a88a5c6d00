"""Multiple starts, and the choice of covariance structure by held-out likelihood."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import starts
from gapmeans.blocks.iterate import Fit, progress
from gapmeans.blocks.task import Task
from gapmeans.mixture import em
from gapmeans.mixture.selection import multimodality, rules
from gapmeans.mixture.selection.explorer import STRUCTURES, Explorer, merged

_SIMPLE = STRUCTURES[:2]


class Choice(NamedTuple):
    """What was chosen for a count of clusters, and the memberships of its trial fit."""

    structure: str
    dof: float
    unlabelled_weight: float
    partition: NDArray


def kinds(
    whole: Explorer, count: int, tries: int = rules.TRIES
) -> list[Callable[[np.random.Generator], NDArray]]:
    """Ways to partition the rows. Each finds clusters that the others miss."""
    sketch = whole.sketch

    def overfitted(rng: np.random.Generator) -> NDArray:
        """Too many clusters, then merged: this keeps small clusters and leaves large ones whole."""
        more = min(count + count // 2 + 1, count + 8, max(whole.n // 4, count))
        blind = sketch.without_labels()
        fit = blind.fit(whole.kmeans(whole.seeder, more, rng), sketch.shape("shared"))
        return merged(blind.partition(fit.params), count)

    plain = partial(whole.kmeans, whole.seeder, count, tries=tries)
    evened = [partial(whole.kmeans, seeder, count, tries=tries) for seeder in whole.whitened]
    return [plain, *evened, overfitted, partial(plain, trim=starts.TRIM)]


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


def _rank(explorer: Explorer, fit: Fit) -> tuple[int, float]:
    """Fits that spend a cluster on a few stray rows, or none, come last; the rest go by
    likelihood."""
    sizes = np.bincount(explorer.partition(fit.params).argmax(axis=1))
    least = min(rules.LEAST_ROWS, explorer.n / len(fit.params.shares) / rules.LEAST_ROWS)
    return -int((sizes >= least).sum()), fit.objective


def _distinct(explorer: Explorer, fits: list[Fit], most: int) -> list[NDArray]:
    """The partitions of the best fits, less those that only repeat a better one."""
    kept: list[NDArray] = []
    for fit in sorted(fits, key=partial(_rank, explorer)):
        u = explorer.partition(fit.params)
        hard = np.eye(u.shape[1])[u.argmax(axis=1)]
        alike = [(hard.T @ (v == v.max(axis=1, keepdims=True))).max(axis=0).sum() for v in kept]
        if max(alike, default=0) < rules.SAME_ROWS * len(u) and len(kept) < most:
            kept.append(u)
    return kept


def _agreement(u: NDArray, v: NDArray) -> float:
    """The adjusted Rand index of two partitions."""
    count = u.shape[1]
    table = np.bincount(u.argmax(axis=1) * count + v.argmax(axis=1), minlength=count**2)
    table = table.reshape(count, count).astype(np.float64)
    both, own, other = ((n * (n - 1)).sum() for n in (table, table.sum(axis=0), table.sum(axis=1)))
    chance = own * other / max(len(u) * (len(u) - 1), 1)
    return float((both - chance) / max((own + other) / 2 - chance, 1e-9))


def _starts(task: Task, whole: Explorer, count: int) -> tuple[list[NDArray], list[Fit]]:
    """Unlike partitions, and where each leads under a shared covariance.

    Unconstrained at once, each cluster would mould itself to its start.
    """
    sketch, ways = whole.sketch, kinds(whole, count)
    tries = task.n_init if count <= 30 else min(task.n_init, len(ways))
    seeds: list[NDArray] = []
    tied: list[Fit] = []

    def attempt(i: int) -> tuple[NDArray, Fit]:
        u = ways[i % len(ways)](task.rng(5, i))
        u = aligned(u, whole.rows.y) if task.n_classes else u
        return u, sketch.fit(u, sketch.shape("shared"))

    for first in range(0, tries, len(ways)):
        for u, fit in sketch.each(attempt, range(first, min(first + len(ways), tries))):
            seeds, tied = [*seeds, u], [*tied, fit]
        best = sorted(fit.objective for fit in tied)[: rules.AGREEING]
        if len(best) == rules.AGREEING and best[-1] - best[0] < 2e-3 * whole.n:
            break
    return seeds, tied


class Partitions:
    """A partition to start each structure from, found when it is first asked for."""

    def __init__(self, task: Task, whole: Explorer, count: int) -> None:
        self.task, self.whole, self.count, sketch = task, whole, count, whole.sketch
        self._found: dict[str, NDArray] = {}
        if count == 1:
            self.leads = [np.ones((whole.n, 1))]
            return
        progress.debug("Trying starts for %d clusters", count)
        (self._seed, *_), tied = _starts(task, whole, count)
        others = _around_classes(task, whole, count) if task.n_classes else []
        tied += [sketch.fit(u, sketch.shape("shared")) for u in others]
        self.leads = _distinct(sketch, tied, max(task.n_init // 2, 1))

    def of(self, name: str) -> NDArray:
        """The partition for a structure."""
        simple = name in (*_SIMPLE, "shared-diagonal")
        free = name in ("shrunk", "full")
        if self.count == 1 or not self.whole.p or not (simple or free):
            return self.leads[0]
        name = "full" if free else name
        if name not in self._found:
            self._found[name] = self._free() if free else self._simple(name)
        return self._found[name]

    def _simple(self, name: str) -> NDArray:
        """From plain k-means, the best shared fit, and shells if the rows thin out between any."""
        whole, count = self.whole, self.count
        shape = whole.shape(name, count)
        fits = [whole.fit(u, shape) for u in (self._seed, self.leads[0])]
        may_nest = name == "diagonal" and not self.task.n_classes
        if may_nest and multimodality.depth(whole.remoteness) > rules.DEEP:
            # A heavy tail would pass for the outer cluster.
            shells = np.eye(count)[whole.remoteness.argsort().argsort() * count // whole.n]
            fits.append(whole.fit(shells, shape, rules.DOFS[-1]))
        return whole.partition(min(fits, key=partial(_rank, whole)).params)

    def _free(self) -> NDArray:
        """Free covariances have many fits of nearly equal likelihood, and the likeliest often
        follows a quirk of shape. So a fit is also credited with how far the simple ones agree."""
        whole, sketch = self.whole, self.whole.sketch

        def merit(fit: Fit) -> tuple[int, float]:
            u = sketch.partition(fit.params)
            agreed = np.mean([_agreement(u, self.of(name)) for name in _SIMPLE])
            return _rank(sketch, fit)[0], float(fit.objective / whole.n - rules.CONSENSUS * agreed)

        free = partial(sketch.fit, shape=sketch.shape(_freest(whole), self.count), sweeps=40)
        return sketch.partition(min(sketch.each(free, [*self.leads, self._seed]), key=merit).params)


def _contenders(whole: Explorer, u: NDArray) -> list[str]:
    """The structures that, in a short fit to one fold, lead or could catch up at their pace."""
    names = _worth_trying(whole)
    if len(names) == 1:
        return list(names)
    held, kept, hidden = whole.folds[0]

    def densities(name: str) -> list[NDArray]:
        first = kept.fit(u[~held], shape := whole.shape(name, u.shape[1]), sweeps=2)
        second = kept.resume(first.params, shape, 1)
        return [em.measure(hidden.block, fit.params).density for fit in (first, second)]

    before, found = np.swapaxes(whole.each(densities, names), 0, 1)
    behind = found[found.mean(axis=1).argmax()] - found
    surely = behind.mean(axis=1) - 3 * behind.std(axis=1) / np.sqrt(hidden.n)
    to_come = rules.SWEEPS * np.maximum((found - before).mean(axis=1), 0.0)
    return list(compress(names, surely - to_come < 2 * rules.CONSENSUS))


def choose(found: Partitions, structure: str, dof: float | None) -> Choice:
    """The best mixture of each structure; of those, the best on held-out rows and by consensus."""
    whole, count = found.whole, found.count
    progress.debug("Choosing the clusters' structure")
    names = _contenders(whole, found.leads[0]) if structure == "auto" else [structure]
    trials = [(found.of(name), whole.shape(name, count)) for name in names]
    fitted = partial(whole.fit, dof=dof) if dof else whole.likeliest
    fits, best = whole.each(lambda trial: fitted(*trial), trials), 0
    if len(trials) > 1:
        voters = [found.of(name) for name in (*_SIMPLE, "full")]

        def merit(i: int) -> tuple[int, float]:
            params = fits[i].params
            agreed = np.mean([_agreement(whole.partition(params), u) for u in voters])
            held_out = whole.held_out(params, trials[i][1]) / whole.n
            return _rank(whole, fits[i])[0], -float(held_out + 2 * rules.CONSENSUS * agreed)

        merits = whole.each(merit, range(len(trials)))
        best = merits.index(min(merits))
    params = fits[best].params
    return Choice(names[best], params.dof, 1.0, whole.partition(params))


def _freest(whole: Explorer) -> str:
    return "shrunk" if whole.rows.bounded().mean() > rules.MUCH_BOUNDED else "full"


def _worth_trying(whole: Explorer) -> tuple[str, ...]:
    if not whole.p:
        return ("diagonal",)
    if whole.wide:
        return STRUCTURES[:3]
    simple = _SIMPLE if whole.sketch is whole else STRUCTURES[:3]
    return (*simple, "shared", _freest(whole))


def rough(task: Task, whole: Explorer, count: int, start: NDArray | None) -> NDArray:
    """A quick partition, from k-means or from an earlier one."""
    sketch = whole.sketch
    seeds = [start] if start is not None else [k(task.rng(14)) for k in kinds(whole, count)[:2]]
    seeds = [aligned(u, whole.rows.y) if task.n_classes else u for u in seeds]
    fits = [sketch.fit(u, sketch.shape("shared"), sweeps=12) for u in seeds]
    return sketch.partition(min(fits, key=lambda fit: fit.objective).params)
