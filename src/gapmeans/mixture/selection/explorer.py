"""Quick trial fits of the mixture on a sample: the tools that every search shares."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from gapmeans.blocks import sampling, starts
from gapmeans.blocks.iterate import Fit
from gapmeans.blocks.local import Blocks, LocalBlocks, in_threads, remembered, split
from gapmeans.blocks.rows import Rows, with_indicators
from gapmeans.blocks.task import Task
from gapmeans.mixture import ellipsoids, em, predictive
from gapmeans.mixture.covariances import Diagonal, Full, LowRank, Scales, Structure
from gapmeans.mixture.em import Params, Setting
from gapmeans.mixture.selection import rules

T = TypeVar("T")

STRUCTURES = ("spherical", "diagonal", "low-rank", "shared", "shrunk", "full", "shared-diagonal")
_SHORT_SWEEP = 5000
"""In cells."""
_WIDE_COST = 4
"""A low-rank pass is dear enough to share between threads from a smaller size."""


class Explorer:
    """Fits to one set of scaled rows. A partition is a rows × clusters array of weights."""

    def __init__(
        self, rows: Rows, setting: Setting, threads: int, guesses: NDArray | None = None
    ) -> None:
        """`guesses` has values that fits start from in some bounded cells, and NaN elsewhere."""
        self.rows, self.setting, self.threads, self.guesses = rows, setting, threads, guesses
        self.n, self.p = rows.x.shape
        self.width = self.p + len(setting.sizes)
        self.block = ellipsoids.prepare(setting.sizes, rows)
        self.wide = self.p > ellipsoids.MOST_CORRELATED

    @classmethod
    def of(cls, task: Task, count: int | None, label_penalty: float = 0.0) -> "Explorer":
        """An explorer of the task's sample, whole or cut down to what `count` clusters need."""
        rows, p = task.sample, task.sample.x.shape[1]
        if count and not task.n_classes:  # With labels, the sample was drawn to hold every class.
            rows = sampling.thin(rows, max(rules.ROWS, rules.ROWS_PER_CLUSTER * count), task.rng(4))
            if len(sampling.distinct(rows, count).x) < count:
                rows = task.sample
        levels = ellipsoids.prepare(task.sizes, task.sample).levels
        tallies = np.bincount(levels[levels >= 0], minlength=task.sizes.sum()) + 0.5
        floor = ellipsoids.floors(task.sample.x) * task.variance[:p]
        setting = Setting(floor, em.normalised(tallies, task.sizes), task.sizes, label_penalty)
        return cls(rows, setting, task.threads)

    def with_numbers(self, x: NDArray, floor: NDArray, bounds: NDArray | None = None) -> "Explorer":
        """The same rows, with other numeric columns."""
        rows = self.rows._replace(x=x.astype(self.rows.x.dtype), bounds=bounds)
        return Explorer(rows, self.setting._replace(floor=floor), self.threads)

    def with_columns(self, kept: NDArray) -> "Explorer":
        """Some of the columns, by a mask over the numeric ones and then the others."""
        if kept.all():
            return self
        numbers, others, setting = kept[: self.p], kept[self.p :], self.setting
        frequencies = setting.frequencies[np.repeat(others, setting.sizes)]
        setting = setting._replace(
            floor=setting.floor[numbers], frequencies=frequencies, sizes=setting.sizes[others]
        )
        guesses = None if self.guesses is None else self.guesses[:, numbers]
        return Explorer(self.rows.columns(numbers, others), setting, self.threads, guesses)

    def guessed(self, rows: Rows) -> Rows:
        """The same rows, or a completion of them, with the guesses in place."""
        if self.guesses is None:
            return rows
        x = np.where(self.guesses == self.guesses, self.guesses, rows.x)
        return rows._replace(x=x.astype(rows.x.dtype))

    def without_labels(self) -> "Explorer":
        """The same rows, with no regard for their labels."""
        if not self.setting.label_penalty:
            return self
        return Explorer(self.rows, self.setting._replace(label_penalty=0.0), self.threads)

    def regularised(self, shrinkage: float) -> "Explorer":
        """The same rows, with the floors and every prior multiplied by a factor."""
        floor = np.maximum(self.setting.floor * shrinkage, rules.LEAST_VARIANCE)
        setting = self.setting._replace(floor=floor, shrinkage=shrinkage)
        return Explorer(self.rows, setting, self.threads, self.guesses)

    def shape(self, name: str, count: int = 1, rows: float | None = None) -> Structure:
        """A structure by name, with its usual regularisation; `rows` is the rows' total weight."""
        size = (rows or self.n) / count
        pooling = {"diagonal": rules.POOLING, "shrunk": size + self.p, "full": self.p + 2}
        form: type[Scales | LowRank] = LowRank if self.wide or name == "low-rank" else Full
        if name.endswith(("spherical", "diagonal")) or (form is LowRank and self.p < 2):
            form = Diagonal
        factor = self.setting.shrinkage
        pooled = pooling[name] * factor if name in pooling else np.inf
        return Structure(name, form, pooled, self.p / 10 * factor)

    def each(self, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """Map in threads, unless the sweeps are so short that threads only get in the way."""
        return in_threads(
            function, items, self.threads if self.n * self.width > _SHORT_SWEEP else 1
        )

    def fit(
        self, u: NDArray, shape: Structure, dof: float = rules.DOFS[0], sweeps: int = rules.SWEEPS
    ) -> Fit:
        """EM from a partition."""
        return self.resume(self.start(u, shape, dof), shape, sweeps)

    def start(self, u: NDArray, shape: Structure, dof: float) -> Params:
        """The mixture of a partition.

        The degrees of freedom are kept above p·count/n, below which the likelihood has no maximum:
        it would shrink each cluster onto one row (Kent and Tyler 1991).
        """
        dof = max(dof, 2 * self.p * u.shape[1] / self.n)
        block = self.block
        if self.guesses is not None:
            block = ellipsoids.prepare(self.setting.sizes, self.guessed(self.rows))
        return em.from_weights(block, u, shape, self.setting, dof)

    def resume(
        self,
        params: Params,
        shape: Structure,
        sweeps: int = rules.SWEEPS,
        tol: float = 2e-3,
        accelerated: bool = False,
    ) -> Fit:
        """EM from parameters, which may have another structure.

        With more parameters than rows, `tol` is of the log-likelihood for each parameter.
        """
        tol *= max(params.n_parameters() / self.n, 1.0)
        return em.fit(
            self.blocks, params, shape, self.setting, sweeps, tol, accelerated=accelerated
        )

    @remembered
    def blocks(self) -> Blocks:
        """The rows, ready for the kernel."""
        if len(parts := split(self.rows, _WIDE_COST if self.wide else 1)) == 1:
            return LocalBlocks([self.block])
        prepared = [ellipsoids.prepare(self.setting.sizes, part) for part in parts]
        return LocalBlocks(prepared, self.threads)

    def partition(self, params: Params) -> NDArray:
        """The memberships that a mixture gives the rows, less the background's part."""
        report = em.measure(self.block, params, self.setting.label_penalty)
        return predictive.memberships(report) * np.maximum(1 - report.background, 1e-9)[:, None]

    def likeliest(self, u: NDArray, shape: Structure) -> Fit:
        """EM from a partition, with the degrees of freedom that suit best."""
        best = self.fit(u, shape)
        for dof in [dof for dof in rules.DOFS if self.p and dof > best.params.dof]:
            lighter = self.resume(best.params._replace(dof=dof), shape)
            if lighter.objective >= best.objective:
                break
            best = lighter
        return best

    @remembered
    def single(self) -> Fit:
        """One cluster, with a full covariance."""
        return self.without_labels().likeliest(np.ones((self.n, 1)), self.shape("shared"))

    def centre_parameters(self) -> int:
        """What one more cluster needs, besides a covariance."""
        return int(self.p + (self.setting.sizes - 1).sum() + 1)

    def charge(self, n_rows: float) -> float:
        """The BIC's for one more cluster, on each of so many rows."""
        return float(self.centre_parameters() * np.log1p(n_rows) / 2 / n_rows)

    def evidence(self, fit: Fit) -> float:
        """What a fit's clusters add to the log-likelihood of one cluster, for each parameter."""
        parameters = self.centre_parameters() * (len(fit.params.shares) - 1)
        return float(self.single.objective - fit.objective) / parameters

    @remembered
    def remoteness(self) -> NDArray:
        """The log of each row's mean squared distance from the centre of the table."""
        one = self.sketch.single.params if self.sketch is self else self.one.params
        q = em.measure(self.block, one).q[:, 0]
        return np.log((q + 1) / ((self.rows.x == self.rows.x).sum(axis=1) + 1))

    def split(self, count: int) -> "Iterator[tuple[NDArray, Explorer, Explorer]]":
        """For each of some folds: which rows it holds out, the other rows, and those."""
        fold = sampling.lottery(np.arange(self.n), 0).argsort() % count

        def part(which: NDArray) -> Explorer:
            return Explorer(self.rows.take(which), self.setting, self.threads)

        return ((fold == f, part(fold != f), part(fold == f)) for f in range(min(count, self.n)))

    @remembered
    def folds(self) -> "list[tuple[NDArray, Explorer, Explorer]]":
        """The `split` on which structures are compared."""
        return list(self.split(rules.FOLDS))

    def held_out(self, params: Params, shape: Structure) -> float:
        """The log-likelihood of each fold, after a few sweeps on the others."""
        total = 0.0
        for _, kept, hidden in self.folds:
            refitted = kept.resume(params, shape, 2, 0.0).params
            total += em.expect(LocalBlocks([hidden.block]), refitted, self.setting, True).scalars[0]
        return total

    @remembered
    def one(self) -> Fit:
        """One cluster that does not overfit, however many the columns."""
        shape = self.shape("shared")._replace(loosening=self.p * min(self.p / self.n, 1.0))
        shape = self.shape("low-rank") if self.p > rules.MANY_COLUMNS else shape
        return self.without_labels().fit(np.ones((self.n, 1)), shape, sweeps=3 if self.wide else 8)

    @remembered
    def completed(self) -> NDArray:
        """The numeric columns, their gaps filled as if there were one cluster."""
        if self.block.most_gaps:
            return predictive.completed(self.rows, self.one.params)
        return self.rows.x.astype(np.float64)

    @remembered
    def plain(self) -> "Explorer":
        """With the bounded cells completed, since they are dear, and the other gaps left."""
        if self.rows.bounds is None:
            return self
        return self.with_numbers(
            np.where(self.rows.known(), self.completed, np.nan), self.setting.floor
        )

    @remembered
    def axes(self) -> tuple[NDArray, NDArray, NDArray]:
        """The completed rows on their leading principal axes; each axis's variance and floor."""
        centred = self.completed - self.completed.mean(axis=0)
        most = min(rules.SKETCH_COLUMNS, max(self.n // 8, 4))
        most = min(self.p if self.p <= rules.SKETCH_COLUMNS else most, self.n)
        short = centred if self.p <= self.n else centred.T
        last = short.shape[1] - 1
        rough = short.astype(np.float32) if self.wide else short
        squares, axes = eigh(rough.T @ rough, subset_by_index=(last + 1 - most, last))
        axes = axes[:, ::-1] if short is centred else np.linalg.qr(short @ axes[:, ::-1])[0]
        floor = self.setting.floor @ axes**2
        return centred @ axes, np.maximum(squares[::-1], 0.0) / self.n + floor, floor

    @remembered
    def sketch(self) -> "Explorer":
        """A cheap stand-in for a table of many columns: its leading principal components."""
        return (
            self
            if self.p <= rules.SKETCH_COLUMNS
            else self.with_numbers(self.axes[0], self.axes[2])
        )

    @property
    def lean(self) -> "Explorer":
        """That on which structures are tried: `plain` if the table is wide."""
        return self.plain if self.wide else self

    @property
    def draft(self) -> "Explorer":
        """The cheapest stand-in, on which starts and counts are ranked."""
        return self.sketch if self.is_much_bounded else self.sketch.plain

    @remembered
    def is_much_bounded(self) -> bool:
        """Whether too many cells are bounded for their completions to stand in for them."""
        return bool(self.p and self.rows.bounded().mean() > rules.MUCH_BOUNDED)

    @remembered
    def seeder(self) -> starts.Seeder:
        """k-means on the rows as they are; those of many columns go by their sketch."""
        return starts.Seeder(self.points.x)

    @remembered
    def points(self) -> Rows:
        """What `seeder` sees."""
        return with_indicators(self.sketch.plain.rows, self.setting.sizes)

    @remembered
    def whitened(self) -> list[starts.Seeder]:
        """k-means with the principal axes evened out: halfway, and wholly.

        It sees clusters that lie side by side along a long axis, which plain k-means cuts across.
        """
        if self.p < 2:
            return []
        points, variances, _ = self.axes
        if len(variances) < self.p:  # The last axes of many columns are noise, and must not grow.
            points = points * (1 - variances[-1] / variances)
        return [starts.Seeder(points / variances**power) for power in (0.25, 0.5)]

    def kmeans(self, seeder: starts.Seeder, count: int, rng: np.random.Generator) -> NDArray:
        """A k-means partition."""
        centres, labels, _ = seeder.kmeans(seeder.seed(count, rng), rounds=rules.SWEEPS // 2)
        if count > rules.FIRST_COUNTS:
            labels = seeder.costs(seeder.relocate(centres, rng)).argmin(axis=0)
        return np.eye(count)[labels]


def merged(u: NDArray, count: int) -> NDArray:
    """Join the two clusters that overlap most, until `count` are left."""
    u = u.copy()
    roots = np.sqrt(u)
    overlap = roots.T @ roots
    while u.shape[1] > count:
        sizes = np.sqrt(overlap.diagonal()) + 1e-9
        a, b = np.unravel_index(
            np.triu(overlap / sizes / sizes[:, None] + 1, 1).argmax(), overlap.shape
        )
        u[:, a] += u[:, b]
        roots[:, a] = np.sqrt(u[:, a])
        overlap[a] = overlap[:, a] = roots[:, a] @ roots
        u, roots = np.delete(u, b, axis=1), np.delete(roots, b, axis=1)
        overlap = np.delete(np.delete(overlap, b, axis=0), b, axis=1)
    return u


def entropy(u: NDArray) -> float:
    """The mean entropy of rows of probabilities."""
    return float(-(u * np.log(u + 1e-300)).sum() / len(u))
