"""The fewest rules that reproduce a run's clusters, and how far they do on rows held out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.results.diagnostics.findings import Findings, unnamed
from gapmeans.results.diagnostics.subjects import pick
from gapmeans.results.handover.tree import Grower, Rule, answers, places
from gapmeans.tables import Table

_FAITHFUL, _FAITHFUL_IN_EACH = 0.9, 0.7
"""The fidelity that rules need overall, and in every cluster, to stand in for the model."""
_MOST_RULES, _MOST_FOR_MANY_CLUSTERS = 12, 48
_NEARLY_AS_GOOD = 0.01
_FOLDS, _MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 5, 5000, 100_000, 300


def _matrix(table: Table) -> NDArray:
    """A bounded cell counts as its limit. A box that was not offered is unticked, as in SQL."""
    x, unasked = np.empty(table.values.shape, order="F"), table.unasked()
    for j, (rule, column) in enumerate(zip(table.rules, table.at_limits().values, strict=True)):
        if rule.kind == "category":
            column = unnamed(column).cast(pl.Enum(rule.categories)).to_physical()
        x[:, j] = column.to_numpy()
        if rule.blank and rule.name in unasked:
            x[unasked[rule.name], j] = rule.categories.index(rule.blank)
    return x


def _fidelities(found: NDArray, y: NDArray, weights: NDArray, count: int) -> NDArray:
    """Each cluster's share of rows that are found in it, and then that of all; NaN for no rows."""
    right, total = (np.bincount(y, own, count) for own in (weights * (found == y), weights))
    with np.errstate(invalid="ignore"):
        return np.append(right, right.sum()) / np.append(total, total.sum())


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Rules in the columns of a table, cluster by cluster, the widest first."""

    rules: list[Rule]
    fidelities: NDArray
    """For each cluster and then overall, the share of held-out rows that get the model's answer."""
    table: Table
    targets: NDArray
    """Each row's cluster by the model, or −1."""

    @classmethod
    def of(cls, f: Findings, table: Table) -> "RuleSet":
        """Learn from a sample of the rows. Cross-validation, by subjects, sets their number."""
        targets, rng = np.where(f.members < 0, -1, f.unguided_labels), np.random.default_rng(0)
        weights = np.ones(len(targets)) if f.row_weights is None else f.row_weights
        most = min(_MOST_ROWS, max(_MOST_CELLS // len(f.columns), _LEAST_ROWS))
        rows = pick(np.flatnonzero((targets >= 0) & (weights > 0)), f.subjects, most, rng)
        unknown = np.full(f.n_clusters + 1, np.nan)
        if not len(rows):
            return cls([Rule((), 0)], unknown, table, targets)
        x, y, weights = _matrix(table.take(rows)), targets[rows], weights[rows]
        levels = [len(rule.categories) for rule in table.rules]
        ordered = {j for j, rule in enumerate(table.rules) if rule.treat_as == "ordinal"}
        most = min(max(2 * f.n_clusters, _MOST_RULES), _MOST_FOR_MANY_CLUSTERS)

        def learnt(some: NDArray | slice) -> list[list[Rule]]:
            return Grower(x[some], y[some], weights[some], levels, ordered).by_size(most)

        _, subjects = np.unique(
            rows if f.subjects is None else f.subjects[rows], return_inverse=True
        )
        folds = rng.permutation(subjects.max() + 1)[subjects] % _FOLDS
        if not folds.any():
            return cls(learnt(slice(None))[-1], unknown, table, targets)
        found = np.empty((most, len(y)), np.intp)
        for held in (folds == fold for fold in np.unique(folds)):
            found[:, held] = [answers(rules, x[held]) for rules in learnt(~held)]
        each = np.array([_fidelities(own, y, weights, f.n_clusters) for own in found])
        scores = (np.nanmean(each[:, :-1], axis=1) + each[:, -1]) / 2
        size = int(np.argmax(scores >= scores.max() - _NEARLY_AS_GOOD))
        rules = learnt(slice(None))[size]
        masses = np.bincount(places(rules, x), weights, len(rules))
        order = np.lexsort([-masses, np.array([rule.cluster for rule in rules])])
        return cls([rules[i] for i in order], each[size], table, targets)

    @property
    def failed(self) -> NDArray:
        """Which clusters have no rule, or too few of their rows in their rules."""
        has_rule = np.isin(np.arange(len(self.fidelities) - 1), [r.cluster for r in self.rules])
        return ~(has_rule & (self.fidelities[:-1] >= _FAITHFUL_IN_EACH))

    @property
    def is_faithful(self) -> bool:
        """Whether they may stand in for the model."""
        return bool(self.fidelities[-1] >= _FAITHFUL and not self.failed.any())

    @cached_property
    def places(self) -> NDArray:
        """Which rule each of the table's rows meets."""
        return places(self.rules, _matrix(self.table))

    def figures(self) -> pl.DataFrame:
        """A line for each rule, with its cluster by its place."""
        clusters, count = np.array([rule.cluster for rule in self.rules]), len(self.rules)
        weights = (self.targets >= 0) * (1.0 if self.table.weights is None else self.table.weights)
        right = np.bincount(self.places, weights * (clusters[self.places] == self.targets), count)
        with np.errstate(invalid="ignore"):
            precision = right / np.bincount(self.places, weights, count)
        lines = {
            "rule": np.arange(count) + 1,
            "cluster": clusters,
            "rows": np.bincount(self.places, minlength=count),
            "precision": precision,
            "cluster_fidelity": self.fidelities[clusters],
            "fidelity": np.full(count, self.fidelities[-1]),
            "faithful": np.full(count, self.is_faithful),
        }
        return pl.DataFrame(lines, nan_to_null=True)
