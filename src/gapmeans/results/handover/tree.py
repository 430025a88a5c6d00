"""Decision trees with round thresholds, as lists of rules.

Rows are a matrix in which a category is its level's number, and a gap is NaN.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.data.rounding import roundest

_GROWN = 3
"""A tree is grown to so many times the most rules, and then pruned."""
_SLACK, _SLACK_A_ROW = 2.0, 0.04
"""How much log-likelihood a split may lose for the sake of a round threshold."""
_MOST_ORDERS = 8


class Condition(NamedTuple):
    """What a rule asks of one column: a number from `low` and under `high`, or one of `levels`."""

    column: int
    gaps: bool
    """Whether a gap passes."""
    low: float = -math.inf
    high: float = math.inf
    levels: frozenset[int] | None = None

    def holds(self, x: NDArray) -> NDArray:
        """For each row."""
        cells = x[:, self.column]
        inside = (cells >= self.low) & (cells < self.high)
        inside = inside if self.levels is None else np.isin(cells, list(self.levels))
        return inside | (np.isnan(cells) & self.gaps)

    def narrowed(self, other: "Condition") -> "Condition":
        """What passes both."""
        levels = None if self.levels is None else self.levels & (other.levels or frozenset())
        ends = max(self.low, other.low), min(self.high, other.high)
        return Condition(self.column, self.gaps and other.gaps, *ends, levels)


class Rule(NamedTuple):
    """A leaf. Each row meets all the conditions of exactly one of a tree's."""

    conditions: tuple[Condition, ...]
    cluster: int


def places(rules: Sequence[Rule], x: NDArray) -> NDArray:
    """Which rule each row meets."""
    found = np.zeros(len(x), np.intp)
    for place, rule in enumerate(rules[1:], 1):
        found[np.all([condition.holds(x) for condition in rule.conditions], axis=0)] = place
    return found


def answers(rules: Sequence[Rule], x: NDArray) -> NDArray:
    """Each row's cluster."""
    return np.array([rule.cluster for rule in rules])[places(rules, x)]


def cut_between(low: float, high: float) -> float:
    """A round number in the middle half of a range, and above its lower end."""
    quarter = high / 4 - low / 4
    value = roundest(low + quarter, high - quarter)
    return value if value > low else high


def _threshold(cells: NDArray, y: NDArray, weights: NDArray, is_below: NDArray) -> float:
    """A round number that parts some rows nearly as well as a split into two sides does."""
    masses = [np.bincount(y, weights * side, y.max() + 1) + 0.5 for side in (is_below, ~is_below)]
    below, above = (np.log(own / own.sum()) for own in masses)
    values, places = np.unique(cells, return_inverse=True)
    # The gain of a cut after each value but the last. It peaks at the split, or close to it.
    gains = np.bincount(places, weights * (below - above)[y]).cumsum()[:-1]
    split = places[is_below].max()
    poor = np.flatnonzero(gains < gains[split] - _SLACK - _SLACK_A_ROW * weights.sum())
    first, last = poor[poor < split].max(initial=-1) + 1, poor[poor > split].min(initial=len(gains))
    value = cut_between(values[first], values[last])
    return float(math.ceil(value)) if (values == np.floor(values)).all() else value


class _Feature(NamedTuple):
    column: int
    ranks: NDArray | None = None
    """For a category: each level's place in some order, or NaN if no row has it."""


class Grower:
    """scikit-learn splits the ranks of the cells, which lose no digits in its single precision."""

    def __init__(
        self,
        x: NDArray,
        y: NDArray,
        weights: NDArray,
        levels: Sequence[int],
        ordered: Collection[int],
    ) -> None:
        """`levels` counts those of each column, or is 0; `ordered` ones are split in order."""
        self.x, self.y, self.weights = x, y, weights / weights.mean()
        self.features = [
            _Feature(j, ranks)
            for j, size in enumerate(levels)
            for ranks in (self._orders(j, size, j in ordered) if size else [None])
        ]
        self.ranks = np.column_stack([self._ranks(feature) for feature in self.features])

    def _orders(self, column: int, size: int, is_ordered: bool) -> list[NDArray]:
        """Unordered levels go by each large cluster's share in them, so a split may take any."""
        seen = ~np.isnan(cells := self.x[:, column])
        masses = np.zeros((size, self.y.max() + 1))
        np.add.at(masses, (cells[seen].astype(np.intp), self.y[seen]), self.weights[seen])
        totals = np.where(masses.any(axis=1), masses.sum(axis=1), np.nan)
        if is_ordered or size < 3:
            return [np.where(totals > 0, np.arange(size), np.nan)]
        largest = np.argsort(-masses.sum(axis=0), kind="stable")[:_MOST_ORDERS]
        return [_dense_ranks(masses[:, i] / totals) for i in largest]

    def _ranks(self, feature: _Feature) -> NDArray:
        cells = self.x[:, feature.column]
        if feature.ranks is None:
            return _dense_ranks(cells)
        return np.append(feature.ranks, np.nan)[np.nan_to_num(cells, nan=-1).astype(np.intp)]

    def by_size(self, most: int) -> list[list[Rule]]:
        """For each limit on their number, from 1 to `most`, the rules that fit these rows best."""
        from sklearn.tree import DecisionTreeClassifier  # Scoring has no need of it.

        grown = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=_GROWN * most, random_state=0
        )
        self._tree = grown.fit(self.ranks, self.y, self.weights).tree_
        best = self._pruned(0, np.arange(len(self.y)), {}, most)
        return [min(best[:size], key=lambda own: own[0])[1] for size in range(1, most + 1)]

    def _pruned(
        self, node: int, rows: NDArray, path: dict[int, Condition], most: int
    ) -> list[tuple[float, list[Rule]]]:
        """By their number, the best rules below a node, and the weight that they misplace."""
        masses = np.bincount(self.y[rows], self.weights[rows])
        wrong = masses.sum() - masses.max()
        best = [(wrong, [Rule(tuple(path.values()), int(masses.argmax()))])]
        if not (wrong and most > 1 and (sides := self._split(node, rows))):
            return best
        below = []
        for child, side in sides.items():
            own = path | {side.column: side.narrowed(path.get(side.column, side))}
            below.append(self._pruned(child, rows[side.holds(self.x)[rows]], own, most - 1))
        best += [(math.inf, [])] * (min(sum(map(len, below)), most) - 1)
        for i, (left, first) in enumerate(below[0]):
            for size, (right, second) in enumerate(below[1][: most - i - 1], i + 1):
                # A split must gain more than rounding can.
                if left + right < min(best[size][0], wrong * (1 - 1e-9)):
                    best[size] = left + right, first + second
        return best

    def _split(self, node: int, rows: NDArray) -> dict[int, Condition]:
        """A node's children, and the way to each; none if these rows would all go one way."""
        tree = self._tree
        if (left := tree.children_left[node]) < 0:
            return {}
        (j, ranks), cut = self.features[tree.feature[node]], tree.threshold[node]
        gaps, own = bool(tree.missing_go_to_left[node]), self.ranks[rows, tree.feature[node]]
        if ranks is not None:
            first = np.where(np.isnan(ranks), gaps, ranks <= cut)
            low, high = (frozenset(np.flatnonzero(side).tolist()) for side in (first, ~first))
            ways = Condition(j, gaps, levels=low), Condition(j, not gaps, levels=high)
        else:
            seen, is_below = rows[own == own], own[own == own] <= cut
            value = math.inf if is_below.any() else -math.inf
            if is_below.any() and not is_below.all():
                value = _threshold(self.x[seen, j], self.y[seen], self.weights[seen], is_below)
            ways = Condition(j, gaps, high=value), Condition(j, not gaps, low=value)
        if ways[0].holds(self.x)[rows].sum() in (0, len(rows)):
            return {}
        return {left: ways[0], tree.children_right[node]: ways[1]}


def _dense_ranks(cells: NDArray) -> NDArray:
    return np.where(np.isnan(cells), np.nan, np.unique(cells, return_inverse=True)[1])
