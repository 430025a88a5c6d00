"""A sample as a graph of neighbours: and the measures of a partition on it."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import ks_2samp

from gapmeans.mixture.selection import rules
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.graph import Graph


def _half_whitened(x: NDArray) -> NDArray:
    """Halfway to a sphere, or neighbours would lie across thin clusters that are side by side."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(x.T)))
    evened = x @ axes / (variances.clip(0) + 1e-3 * variances.mean() + 1e-12) ** 0.25
    return evened * np.sqrt(variances.sum() / (evened.var(axis=0).sum() + 1e-12))


def _surveyed(sample: Explorer) -> NDArray:
    """The places of the complete rows, if they are most and the others are like them; or of all.

    A fill may lie between two clusters, and would join them.
    """
    rows = sample.rows
    complete = rows.known().all(axis=1) & (rows.codes >= 0).all(axis=1)
    if not sample.n / 2 < complete.sum() < sample.n:
        return np.arange(sample.n)
    for column in rows.x.T:
        parts = [column[which & (column == column)] for which in (complete, ~complete)]
        if (
            min(map(len, parts)) > 1
            and ks_2samp(*parts, method="asymp")[1] < rules.BY_CHANCE / sample.p
        ):
            return np.arange(sample.n)
    return np.flatnonzero(complete)


def _points(sample: Explorer, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Some of the rows' places, and those rows as points. A little noise sets copies apart."""
    rows, setting = sample.rows, sample.setting
    places = np.sort(rng.permutation(_surveyed(sample))[: rules.ROWS])
    parts = [_half_whitened(sample.sketch.completed[places])] if sample.p else []
    runs = np.split(setting.frequencies, setting.sizes.cumsum())[:-1]
    for codes, shares in zip(rows.codes[places].T, runs, strict=True):
        parts.append(np.vstack([np.eye(len(shares)), shares])[codes] / np.sqrt(2))
    points = np.hstack(parts)
    return places, points + 1e-6 * rng.normal(size=points.shape)


class Survey:
    """Of the rows at some `places` of a sample. Labels are of those rows."""

    def __init__(self, sample: Explorer, rng: np.random.Generator) -> None:
        self.places, self.points = _points(sample, rng)
        self.graph = Graph(self.points)

    def _edges(self, labels: NDArray) -> tuple[NDArray, NDArray]:
        """Each cluster's inner edges, and its volume: those, and half of the ones that leave it."""
        first, second = labels[self.graph.edges].T
        inner = np.bincount(first[first == second], minlength=labels.max() + 1)
        return inner, np.bincount(np.r_[first, second], minlength=len(inner)) / 2

    def measures(self, count: int, labels: NDArray) -> dict[str, float]:
        """Those that any partition has."""
        inner, volumes = self._edges(labels)
        modularity = inner.sum() / volumes.sum() - volumes @ volumes / volumes.sum() ** 2
        return {"count": np.log(count), "modularity": modularity}

    def normalised_cut(self, labels: NDArray) -> float:
        """The log of the clusters' mean share of edges that leave them."""
        inner, volumes = self._edges(labels)
        return float(np.log(np.mean((volumes - inner + 1) / (volumes + 1))))


def are_alike(first: NDArray, second: NDArray) -> bool:
    """Whether two sets of labels give all but a few rows the same clusters, under any numbers."""
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1)
    shared = min(table.max(axis=0).sum(), table.max(axis=1).sum())
    return bool(shared >= rules.SAME_ROWS * len(first))
