"""The score that chooses the clusters: a weighted sum of what can be measured without labels.

It has two rounds. "count" compares the mixtures of each count. "kind" compares the best of them
with the cuts of a spanning tree, which can have any shape. The weights are in `weights.json`, and
`benchmarks/score.py` fits them.
"""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from gapmeans.blocks.local import remembered
from gapmeans.blocks.task import Task
from gapmeans.mixture.selection import counts, rules
from gapmeans.mixture.selection.clusterability import has_clusters, is_crisp, is_nested
from gapmeans.mixture.selection.explorer import Explorer, entropy
from gapmeans.mixture.selection.ladder import MOST_FURTHER, Ladder
from gapmeans.mixture.selection.survey import Survey


@cache
def _weights() -> dict[str, dict[str, float]]:
    return json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))["weights"]


class Candidate(NamedTuple):
    """A partition of the rows of a `Survey`, and its measures by name."""

    n_clusters: int
    labels: NDArray
    round: str
    measures: dict[str, float]

    @property
    def is_tree(self) -> bool:
        """Whether it is a cut of the tree."""
        return bool(self.measures.get("tree"))

    @property
    def score(self) -> float:
        """Higher is better."""
        weights = _weights()[self.round]
        return float(sum(weights[name] * value for name, value in self.measures.items()))


def best(candidates: Iterable[Candidate]) -> Candidate:
    """By the score."""
    return max(candidates, key=lambda candidate: candidate.score)


def _concluded(candidates: Sequence[Candidate], are_clear: bool) -> counts.CountSearch:
    """The counts' scores are given as shares of 1, by their softmax."""
    shares = softmax([own.score for own in candidates]).tolist()
    support = {own.n_clusters: share for own, share in zip(candidates, shares, strict=True)}
    support = {1: float(not are_clear)} | support
    return counts.conclude(support, best(candidates).n_clusters, are_clear)


class Contest:
    """The candidates on one sample, each made when it is first needed."""

    def __init__(self, task: Task, sample: Explorer) -> None:
        self.task, self.sample = task, sample
        self._on_graph: dict[int, tuple[NDArray, dict[str, float]]] = {}

    @remembered
    def survey(self) -> Survey:
        """Of the sample's neighbours."""
        return Survey(self.sample, self.task.rng(19))

    @remembered
    def ladder(self) -> Ladder:
        """The mixtures of the counts that were tried."""
        return Ladder(self.task, self.sample)

    def mixtures(self) -> list[Candidate]:
        """The first round, at the counts tried so far."""
        measures, found = self.ladder.measures(), []
        for i, count in enumerate(self.ladder.counts):
            if count not in self._on_graph:
                u = self.ladder.partition(count, True)
                own = self.survey.measures(count, labels := u[self.survey.places].argmax(axis=1))
                own |= {"count ÷ columns": own["count"] / self.sample.width, "entropy": entropy(u)}
                self._on_graph[count] = labels, own
            labels, own = self._on_graph[count]
            own = own | {name: float(values[i]) for name, values in measures.items()}
            found.append(Candidate(count, labels, "count", own))
        return found

    def _try(self, asked: range) -> None:
        """The lower half and the last; the rest only if the BIC has not peaked well below them."""
        ladder, lower = self.ladder, asked[: max(len(asked) // 2, rules.FIRST_COUNTS // 2 - 1)]
        ladder.extend([*lower, asked[-1]])
        peaks = np.array(ladder.counts)[ladder.measures()["peak"]]
        if not (peaks < lower[-1]).any():
            self.ladder.extend(asked)

    def _best_count(self) -> int:
        return best(self.mixtures()).n_clusters

    @remembered
    def ellipsoids(self) -> counts.CountSearch:
        """The winner of the first round, or one cluster if the rows are one population."""
        task, sample = self.task, self.sample
        counts.tried_upwards(sample, self._try, self._best_count)
        candidates, ladder = self.mixtures(), self.ladder
        tried = dict.fromkeys([self._best_count(), 2, 3])
        starts = [ladder.partition(count) for count in tried if count in ladder.shared]
        if sample.n < 2 * (rules.LEAST_ROWS - 1):
            return _concluded(candidates, False)
        if has_clusters(task, sample, starts) or is_crisp(sample, starts):
            return _concluded(candidates, True)
        if is_nested(task, sample):
            return _concluded(candidates[:1], True)
        return _concluded(candidates, False)

    def _kinds(
        self, u: NDArray, asked: range, further: float, doubted: bool = False
    ) -> list[Candidate]:
        """The second round: a mixture's memberships, and then the tree's cuts at some counts."""
        survey, count = self.survey, u.shape[1]
        own, cuts = u[survey.places].argmax(axis=1), survey.graph.cuts(asked.stop)
        of_tree = {
            "tree": 1.0,
            "tree × gap": survey.graph.gap(cuts[asked.start]),
            "tree × columns": np.log(self.sample.width),
            "tree × further": further,
            "tree × overlap": np.log(entropy(u) / np.log(count) + 0.02),
            "tree × no clusters": float(doubted),
        }
        found = [Candidate(count, own, "kind", survey.measures(count, own))]
        for k in asked:
            rise = survey.normalised_cut(cuts[k + 1]) - survey.normalised_cut(cuts[k])
            measures = survey.measures(k, cuts[k]) | of_tree | {"tree × next cut": rise}
            found.append(Candidate(k, cuts[k], "kind", measures))
        return found

    def kinds(self) -> list[Candidate]:
        """The second round, where the count is open."""
        doubted, first = self.ellipsoids.n_clusters == 1, best(self.mixtures())
        most = min(max(self.ladder.counts), len(first.labels) // rules.LEAST_ROWS)
        u, further = (
            self.ladder.partition(first.n_clusters, True),
            self.ladder.further(first.n_clusters),
        )
        return self._kinds(u, range(2, most + 1), further, doubted)

    def count(self, components: int | None) -> tuple[counts.CountSearch, bool]:
        """The search, and whether a cut of the tree won it. With `components`, one does."""
        sample = self.sample
        if components == 1 or not (components or sample.p) or sample.n < 4 * rules.LEAST_ROWS:
            return self.ellipsoids, False
        cuts = (candidates := self.kinds())[1:]
        if cuts and (components or best(candidates).is_tree):
            return _concluded(cuts, True), True
        return self.ellipsoids, False

    def kinds_at(self, u: NDArray, hopeless: bool = False) -> list[Candidate]:
        """The second round at the count of a mixture's memberships.

        What further ellipsoids add is not measured if the cut would lose anyway, unless `hopeless`.
        """
        count = u.shape[1]
        cut = range(count, count + 1)
        if not (best(at_best := self._kinds(u, cut, MOST_FURTHER)).is_tree or hopeless):
            return at_best
        self.ladder.extend([count, count + 1, count + 2, 2 * count + 4])
        return self._kinds(u, cut, self.ladder.further(count))
