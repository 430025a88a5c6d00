"""Ellipsoids, or clusters of another shape? One score compares the candidates.

They are the mixture's partition, and the cuts of a spanning tree at each count. Each is measured on
the graph of neighbours, without labels, and its score is a weighted sum of the measures. The
weights are in `weights.json`; `benchmarks/score.py` fits them.
"""

import json
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.mixture import ellipsoids
from gapmeans.mixture.selection import rules
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.graph import Graph

_MOST_ROWS, _MOST_COUNT = 1500, 20


class Candidate(NamedTuple):
    """A partition of the rows of a `Survey`, and its measures by name."""

    n_clusters: int
    is_tree: bool
    labels: NDArray
    measures: dict[str, float]

    @property
    def score(self) -> float:
        """Higher is better."""
        return sum(weight * self.measures[name] for name, weight in _weights().items())


@cache
def _weights() -> dict[str, float]:
    return json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))["weights"]


def _half_whitened(x: NDArray) -> NDArray:
    """Halfway to a sphere, or neighbours would lie across thin clusters that are side by side."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(x.T)))
    evened = x @ axes / (variances.clip(0) + 1e-3 * variances.mean() + 1e-12) ** 0.25
    return evened * np.sqrt(variances.sum() / (evened.var(axis=0).sum() + 1e-12))


def _points(sample: Explorer, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Some of the rows' places, and those rows as points.

    A fill may lie between two clusters, and would join them. So where most rows are complete, the
    others are left out. Noise as wide as a column's rounding keeps ties from forming islands.
    """
    rows, setting, sketch = sample.rows, sample.setting, sample.sketch
    places = np.flatnonzero(rows.known().all(axis=1) & (rows.codes >= 0).all(axis=1))
    places = places if 2 * len(places) > sample.n else np.arange(sample.n)
    places = np.sort(rng.permutation(places)[:_MOST_ROWS])
    x = sketch.completed[places]
    rounding = np.sqrt((sketch.setting.floor - ellipsoids.LEAST_FLOOR).clip(0))
    parts = [_half_whitened(x + rounding * rng.normal(size=x.shape))] if sample.p else []
    runs = np.split(setting.frequencies, setting.sizes.cumsum())[:-1]
    for codes, shares in zip(rows.codes[places].T, runs, strict=True):
        parts.append(np.vstack([np.eye(len(shares)), shares])[codes] / np.sqrt(2))
    points = np.hstack(parts)
    return places, points + 1e-6 * rng.normal(size=points.shape)


class Survey:
    """The graph of a sample, and the candidates on it."""

    def __init__(self, sample: Explorer, rng: np.random.Generator) -> None:
        self.places, self.points = _points(sample, rng)
        self._graph, self._width = Graph(self.points), sample.width

    def _candidate(self, count: int, labels: NDArray, is_tree: bool, doubted: bool) -> Candidate:
        graph = self._graph
        first, second = labels[graph.edges].T
        flows = np.bincount(first * count + second, minlength=count**2).reshape(count, -1) / 2
        inner, volumes = 2 * flows.diagonal(), (flows + flows.T).sum(axis=1)
        crossing = graph.stretches[np.not_equal(*labels[graph.tree].T)]
        measures = {
            "normalised cut": np.log(np.mean((volumes - inner + 1) / (volumes + 1))),
            "modularity": inner.sum() / volumes.sum() - volumes @ volumes / volumes.sum() ** 2,
            "gap": np.log(crossing + 0.05).mean() if len(crossing) else np.log(0.05),
            "count": np.log(count),
            "tree": is_tree,
            "tree × columns": is_tree * np.log(self._width),
            "tree × no clusters": is_tree and doubted,
        }
        return Candidate(count, is_tree, labels, {k: float(value) for k, value in measures.items()})

    def of_mixture(self, u: NDArray) -> Candidate:
        """That of some memberships of the whole sample."""
        return self._candidate(u.shape[1], u[self.places].argmax(axis=1), False, False)

    def of_tree(self, count: int | None, doubted: bool = False) -> list[Candidate]:
        """At one count or at all. They are `doubted` if the mixture's test found no clusters."""
        most = count or min(_MOST_COUNT, len(self.points) // rules.LEAST_ROWS)
        cuts = self._graph.cuts(most).items()
        return [self._candidate(k, own, True, doubted) for k, own in cuts if count in (None, k)]


def best(candidates: Iterable[Candidate]) -> Candidate:
    """By the score."""
    return max(candidates, key=lambda candidate: candidate.score)


def are_alike(first: NDArray, second: NDArray) -> bool:
    """Whether two sets of labels give all but a few rows the same clusters, under any numbers."""
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1)
    shared = min(table.max(axis=0).sum(), table.max(axis=1).sum())
    return bool(shared >= rules.SAME_ROWS * len(first))
