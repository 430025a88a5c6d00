"""A whole c-means fit: starts, restarts and the choice of m on a sample, then all rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import starts
from gapmeans.blocks.iterate import Fit, progress
from gapmeans.blocks.local import Blocks, LocalBlocks, in_threads
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.task import Task
from gapmeans.cmeans import accelerated, fuzzifier, gustafson_kessel, patterns, rules, weighting
from gapmeans.cmeans.rules import Baseline, Choices, Params, partial_distances
from gapmeans.cmeans.tiles import State, tiled
from gapmeans.cmeans.weighting import Merits
from gapmeans.errors import InputError
from gapmeans.mixture import ellipsoids

_TRIAL_SWEEPS, _TRIAL_TOL = 100, 1e-3
_REHEARSAL = 10
"""Sweeps on the sample that give a large fit its first feature weights, before its fills settle.
With many more, the sample's clusters may narrow to single columns where the table's would not."""
_NOISE_FACTOR = 9.0
_TIED = 0.125
"""The floor of a column that is half one value, or has four equally common ones."""
_NARROWEST_KERNEL = 8.0
"""With a typical d/σ² above this, the kernel sees no row at all."""


def evaluate(rows: Rows, choices: Choices, params: Params, fill: bool = False) -> State:
    """Score rows under any distance."""
    family = rules if params.covariances is None else gustafson_kessel
    return family.evaluate(rows, choices, params, fill)


def _plain(choices: Choices) -> Choices:
    """Partial distances alone, with the same m and use of labels."""
    return Choices(choices.m, supervision=choices.supervision, alpha=choices.alpha)


def _saturation(sigma: float, rows: Rows) -> NDArray:
    return -rows.total(np.nan_to_num(np.expm1(-np.square(rows.x / sigma, dtype=np.float64))))


def _complete_rows(rows: Rows) -> float:
    return float(rows.total((rows.x == rows.x).all(axis=1)))


class Free(NamedTuple):
    """Which of its choices a search may change."""

    m: bool = False
    beta: bool = False
    sigma: bool = False


class Search:
    """Finds the start, m, β and σ for `count` clusters. The task's rows hold numbers only."""

    def __init__(
        self, task: Task, choices: Choices, free: Free, count: int, init: NDArray | str
    ) -> None:
        self.task, self.choices, self.free, self.count, self.init = task, choices, free, count, init
        self.x = task.sample.x
        self._robust = choices.membership == "noise" or (
            choices.membership == "possibilistic" and choices.safeguards
        )
        self._hard = bool(task.n_classes) and choices.safeguards and isinstance(init, str)
        self._interpolates = isinstance(init, str) and init == "interpolate"
        self._accelerate = (
            accelerated.suits(choices, task.n_rows, task.tol) and not self._interpolates
        )
        on_sample = partial(self._runner, LocalBlocks.of(task.sample), len(self.x))
        self._own_run = on_sample(choices)
        self._plain_run = self._own_run if choices.plain else on_sample(_plain(choices))
        self._given = None if isinstance(init, str) else init
        self._fixed = starts.class_centres(task.sample, task.n_classes, not choices.safeguards)
        if self._given is None and task.n_classes == count:
            self._given = self._fixed
        if self._given is None:
            self._seeder = starts.Seeder(self.x)
            self._seeds = self._each(
                lambda i: self._seeder.seed(count, task.rng(1, i), self._fixed)
            )
        if free.sigma:
            self.choices = replace(choices, sigma=self._width())
        self.trial = self._baseline()

    @cached_property
    def _floors(self) -> NDArray:
        return ellipsoids.floors(self.x)

    def _width(self) -> float:
        """σ, by the size of rough clusters. A row's kernel keeps its own if that is wide enough."""
        centres = self._seeder.kmeans(self._seeds[0])[0] if self._given is None else self._given
        if self.choices.weighted:
            return weighting.width(self.x, centres)
        typical, sigma = rules.typical_distances(self.x, centres)[1], self.choices.sigma
        return float(np.sqrt(typical)) if typical > _NARROWEST_KERNEL * sigma**2 else sigma

    def _baseline(self) -> Baseline:
        task, choices = self.task, self.choices
        baseline = Baseline(len(self.x), task.variance, task.variance, task.counts)
        if choices.distance == "gustafson-kessel" and choices.safeguards:
            return baseline._replace(floor=self._floors)
        if choices.distance == "weighted-kernel":
            added = np.sum(task.blocks.gather(partial(_saturation, choices.sigma)), axis=0)
            baseline = baseline._replace(dispersion=added / task.counts)
        if choices.weighted:
            return baseline._replace(floor=np.where(self._floors > _TIED, self._floors, 0.0))
        return baseline

    def _each(self, attempt: Callable, items: list | None = None) -> list:
        heavy = self.x.size * self.count > 2e5  # Threads only get in each other's way otherwise.
        return in_threads(
            attempt, items or range(self.task.n_init), self.task.threads if heavy else 1
        )

    def _runner(self, blocks: Blocks, n_rows: int, choices: Choices) -> Callable:
        """Lay rows out for a method. The result makes a run from choices and a baseline."""
        labelled = choices.supervision is not None
        if choices.distance == "gustafson-kessel":
            return partial(gustafson_kessel.Run, blocks.map(gustafson_kessel.prepare).keep())
        if choices.plain and patterns.pay(n_rows, self.x.shape[1], self.count):
            prepare = partial(patterns.prepare, labelled=labelled)
            return partial(patterns.PatternRun, blocks.map(prepare).keep())
        accelerate = self._accelerate and (choices.fills or choices.weighted)
        tiles = blocks.map(partial(tiled, labelled=labelled)).keep()
        return partial(accelerated.AcceleratedRun if accelerate else rules.Run, tiles)

    def _params(self, centres: NDArray) -> Params:
        if not self._robust:
            return Params(centres)
        each, overall = rules.typical_distances(self.x, centres)
        if self.choices.membership == "noise":
            return Params(centres, noise=_NOISE_FACTOR * overall)
        return Params(centres, bandwidths=each)

    def _try(self, choices: Choices, centres: NDArray, sweeps: int = _TRIAL_SWEEPS) -> Fit:
        run = (self._plain_run if choices.plain else self._own_run)(choices, self.trial)
        params = Params(centres) if choices.plain else self._params(centres)
        return run.finish(run.begin(params, self._hard), sweeps, _TRIAL_TOL)

    def _trimmed(self, attempt: int) -> NDArray:
        seeds = self._seeder.seed(self.count, self.task.rng(2, attempt), self._fixed, starts.TRIM)
        return self._seeder.kmeans(seeds, starts.TRIM)[0]

    def _plain_ends(self, choices: Choices) -> list[NDArray]:
        """The distinct centres that partial distances reach from the seeds, the best first."""
        settle = partial(self._try, _plain(choices))
        fits = self._each(settle, self._seeds)
        if not self.task.n_classes:
            best = min(fits, key=lambda fit: fit.objective).params.centres
            fits.append(settle(self._seeder.relocate(best, self.task.rng(3))))
        fits.sort(key=lambda fit: fit.objective)
        places = {f"{fit.objective:.3e}": fit.params.centres for fit in reversed(fits)}
        return list(reversed(places.values()))

    def _lowest(self, choices: Choices, found: list[NDArray]) -> NDArray:
        """The centres from which the method reaches its lowest objective on the sample."""
        if self._robust:
            # k-means++ puts seeds on outliers; trimming may lose a small cluster. So try both.
            found += [] if self.task.n_classes else self._each(self._trimmed)
            least = np.array([partial_distances(self.x, centres).min(axis=1) for centres in found])
            cap = _NOISE_FACTOR * np.median(least, axis=1).min() or np.inf
            return found[np.minimum(least, cap).sum(axis=1).argmin()]
        if choices.membership == "possibilistic":
            return self._try(replace(choices, membership="probabilistic"), found[0]).params.centres
        if replace(_plain(choices), safeguards=choices.safeguards) == choices or len(found) == 1:
            return found[0]
        trials = self._each(partial(self._try, choices), found)
        return found[int(np.argmin([trial.objective for trial in trials]))]

    @cached_property
    def _one_column_start(self) -> list[NDArray]:
        if self.task.n_classes or self._given is not None:
            return []
        return weighting.one_column_start(self.x, self.count, self._floors, self.task.rng(4, 1))

    def _merits(self, choices: Choices, params: Params) -> Merits:
        labels = evaluate(self.task.sample, choices, params)["u"].argmax(axis=1)
        return weighting.merits(self.x, labels, self._floors * self.task.variance)

    def _tried_merits(self, trial: tuple[Choices, NDArray]) -> Merits:
        return self._merits(trial[0], self._try(*trial).params)

    def _likeliest(self, choices: Choices, found: list[NDArray]) -> tuple[Choices, NDArray]:
        """The β and the start whose weighted fit is likeliest."""
        betas = weighting.BETAS if self.free.beta else [choices.beta]
        trials = [(replace(choices, beta=beta), centres) for beta in betas for centres in found]
        if len(trials) == 1:
            return trials[0]
        return trials[weighting.likeliest(self._each(self._tried_merits, trials), len(found))]

    def _unsliced(self, choices: Choices, params: Params) -> tuple[Choices, NDArray] | None:
        """Choices and a start that keep the weights nearly equal, if a fit's have drifted onto a
        column that holds no split. That can take longer than a trial does."""
        drifts = choices.weighted and choices.safeguards and choices.ridge < weighting.STIFF
        if not drifts or self.task.n_classes or not (end := self._merits(choices, params)).sliced:
            return None
        start = self._plain_ends(choices)[0] if self._given is None else self._given
        stiff = replace(choices, ridge=weighting.STIFF), start
        is_true = weighting.is_true_split(end, self._tried_merits(stiff), self.count, len(self.x))
        return None if is_true else stiff

    def _start(self, choices: Choices) -> tuple[Choices, NDArray]:
        """The centres to start from, and the choices with any β that was chosen with them."""
        found = self._plain_ends(choices) if self._given is None else [self._given]
        if choices.weighted and choices.safeguards:
            return self._likeliest(choices, found + self._one_column_start)
        return choices, self._lowest(choices, found) if self._given is None else self._given

    def merged(self, choices: Choices, params: Params) -> bool:
        """Whether some centres have run together."""
        found = evaluate(self.task.sample, choices, params)
        least = found["d"].min(axis=1)
        near = least <= (_NOISE_FACTOR * np.median(least) if self._robust else np.inf)
        return fuzzifier.merged(self.x[near], params.centres, found["u"].argmax(axis=1)[near])

    def settle(self, choices: Choices) -> tuple[Choices, NDArray]:
        """The start, with its β and, if m is free, the first m on the way down that merges none."""
        progress.debug("Trying starts for %d clusters", self.count)
        choices, start = self._start(choices)
        while self.free.m and choices.m > fuzzifier.HARDEST:
            if not self.merged(choices, self._try(choices, start).params):
                break
            choices, start = self._start(replace(choices, m=fuzzifier.harder(choices.m)))
        return choices, start

    def fit(self) -> tuple[Fit, Choices, NDArray | None]:
        """Fit all rows. Give also the settled choices and, after an interpolated start, the rows
        as the fit left them; NaN for those that had no part in it."""
        task, choices = self.task, self.choices
        if choices.missing == "drop":
            complete = round(sum(task.blocks.gather(_complete_rows)))
            if complete < self.count:
                raise InputError(
                    f"wds-fcm (missing='drop') uses complete rows only, and {complete} are too few "
                    f"for {self.count} clusters. Use pds-fcm (missing='partial')."
                )
        filled = rows = None
        if self._interpolates:
            filled = starts.interpolate(rows := Rows.join(task.blocks.gather(lambda rows: rows)))
        choices, start = self.settle(choices)
        runner = self._runner(task.blocks, task.n_rows, choices)
        while True:
            run = runner(choices, self.trial._replace(n_rows=task.n_rows))
            if self._accelerate and choices.weighted and isinstance(self.init, str):
                params = self._try(choices, start, _REHEARSAL).params
            else:
                params = self._params(start)
            fit = run.finish(
                run.begin(params, self._hard, filled), task.max_iter, task.tol, announce=True
            )
            # Centres can drift together too slowly for the trial to see.
            again = self.free.m and fit.converged and choices.m > fuzzifier.HARDEST
            if again and self.merged(choices, fit.params):
                choices, start = self.settle(replace(choices, m=fuzzifier.harder(choices.m)))
            elif task.tol and (stiff := self._unsliced(choices, fit.params)):
                choices, start = stiff
            else:
                break
        if rows is None:
            return fit, choices, None
        return fit, choices, np.where(rows.observed()[:, None] > 0, run.completed(), np.nan)
