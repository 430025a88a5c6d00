"""Quick fits of the mixture at successive counts, and what their likelihoods say of each."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import Fit, progress
from gapmeans.blocks.local import remembered
from gapmeans.blocks.task import Task
from gapmeans.mixture.selection import rules
from gapmeans.mixture.selection.explorer import Explorer, merged

_BY_CHANCE = 0.3
"""About what a needless cluster adds to the log-likelihood, in units of the BIC's charge."""
MOST_FURTHER = float(np.log(10))


def _independent_rows(whole: Explorer, u: NDArray) -> float:
    """How many independent rows the sample is worth: a copy adds nothing, and in a slowly varying
    log a row adds little to the last."""
    x = whole.rows.x[:, whole.setting.floor < 2e-3]  # Few values make rows agree by chance.
    varied = (x == x).sum(axis=1) > 1
    n = len({row.tobytes() for row in np.nan_to_num(x[varied]) + 0.0}) + int((~varied).sum())
    if not whole.p or whole.n < 30:
        return n
    x = whole.draft.completed
    residuals = x - u @ (u.T @ x / np.maximum(u.sum(axis=0), 1e-9)[:, None])
    axes = np.linalg.svd(residuals, full_matrices=False)[0]
    lag = float(np.clip(np.median((axes[1:] * axes[:-1]).sum(axis=0)), 0.0, 0.98))
    return max(n * (1 - lag) / (1 + lag), 20.0) if lag > rules.SLOW and whole.p > 1 else n


def _likeliest(fits: Iterable[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.objective)


class Ladder:
    """A fit for each count, with one covariance for all clusters and with one for each."""

    def __init__(self, task: Task, whole: Explorer) -> None:
        self.task, self.whole, self.draft = task, whole, (draft := whole.draft)
        # Among many columns, strong common factors would hide the clusters from half a whitening.
        whitened = whole.whitened[:1] if whole.sketch is whole else whole.whitened[1:]
        self._seeders = [whole.seeder, *whitened]
        self._fit = partial(draft.fit, shape=draft.shape("shared"), dof=draft.single.params.dof)
        self.shared: dict[int, Fit] = {}
        self.free: dict[int, Fit] = {}

    def extend(self, counts: Iterable[int]) -> None:
        """Fit each new count from k-means, and from the next larger with some clusters merged."""
        whole, draft, fits = self.whole, self.draft, self.shared
        new = [count for count in dict.fromkeys(counts) if count not in fits]

        def attempt(count: int) -> Fit:
            progress.debug("Trying %d clusters", count)
            rng = partial(self.task.rng, 7, count)
            return _likeliest(self._fit(whole.kmeans(s, count, rng())) for s in self._seeders)

        def unconstrained(count: int) -> Fit:
            if not draft.p:
                return fits[count]
            return draft.resume(fits[count].params, draft.shape("full"), rules.SWEEPS // 2)

        fits.update(zip(new, draft.each(attempt, new), strict=True))
        for larger, count in pairwise(self.counts[::-1]):
            if count in new:
                start = merged(self.partition(larger), count)
                fits[count] = _likeliest([fits[count], self._fit(start)])
        self.free.update(zip(new, draft.each(unconstrained, new), strict=True))

    @property
    def counts(self) -> list[int]:
        """Those that have been fitted, in order."""
        return sorted(self.shared)

    def partition(self, count: int, free: bool = False) -> NDArray:
        """The memberships of one fit."""
        return self.draft.partition((self.free if free else self.shared)[count].params)

    @remembered
    def worth(self) -> float:
        """How many independent rows the sample is worth."""
        return _independent_rows(self.whole, self.partition(max(self.shared)))

    def _told(self, count: int) -> float:
        """What a count's clusters tell of a row's categories."""
        shares, chances = self.shared[count].params.shares, self.shared[count].params.probabilities
        return float(shares @ (chances * np.log(chances / (shares @ chances))).sum(axis=1))

    def _added(self) -> tuple[NDArray, NDArray]:
        """What each count adds to a row's log-likelihood: shared, and free less Akaike's charge."""
        objectives = [[own[k].objective for k in self.counts] for own in (self.shared, self.free)]
        shared, free = (self.draft.single.objective - np.array(objectives)) / self.whole.n
        entries = self.draft.p * (self.draft.p + 1) / 2
        return shared, free - (np.array(self.counts) - 1) * entries / self.worth

    def _steps(self, added: NDArray) -> NDArray:
        """What each further cluster adds, over the BIC's charge for it."""
        each = np.diff(np.maximum.accumulate(added), prepend=0) / np.diff(self.counts, prepend=1)
        return each / self.draft.charge(self.worth)

    def measures(self) -> dict[str, NDArray]:
        """By name, a figure for each count. docs/methods.md defines them."""
        (shared, free), counts = self._added(), self.counts
        fitted = (shared + np.maximum(shared, free)) / 2
        gains = fitted - (np.array(counts) - 1) * self.draft.charge(self.worth)
        told = np.array([*map(self._told, counts)]) * self.whole.p / self.whole.width
        sound = np.minimum(fitted, fitted[gains.argmax()])  # More is overfitting.
        return {
            "gain": (gains / max(gains.max(), 1e-9)).clip(0),
            "peak": (gains == gains.max()) & (np.array(counts) < counts[-1]),
            "pays": self._steps(fitted).clip(max=1 + _BY_CHANCE),
            "categories": (told / np.maximum(sound, 1e-9)).clip(0, 1),
        }

    def further(self, count: int) -> float:
        """The log of the most that a larger count's free ellipsoid adds, over its charge. It is low
        where `count` ellipsoids describe the rows."""
        steps = self._steps(self._added()[1])
        later = steps[min(self.counts.index(count) + 1, len(steps) - 1) :]
        return min(float(np.log(max(later.max(), 0.0) + _BY_CHANCE)), MOST_FURTHER)
