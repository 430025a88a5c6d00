"""A fitted model with its preprocessing: all that it takes to score rows in their own units."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows, count_by_row
from gapmeans.blocks.scores import Columns, Scores
from gapmeans.cmeans.model import CMeans
from gapmeans.estimators import reasons
from gapmeans.mixture.model import Mixture
from gapmeans.preprocessing import imputations
from gapmeans.preprocessing.chain import Preprocessing
from gapmeans.transforms import tails
from gapmeans.transforms.fences import long_sides, on_fences


@dataclass(frozen=True, eq=False)
class Scorer:
    """It holds no training row, so it is quick to send, and safe from a later fit."""

    chain: Preprocessing
    model: Mixture | CMeans
    label_penalty: float = 0.0
    low_gaps: bool = False
    """Whether any column's gaps are taken to be low."""
    low_columns: list[int] = field(default_factory=list)
    unseen: NDArray | None = None
    """Clusters × columns: where no training row had a cell."""
    tails: NDArray | None = None
    """2 × numeric columns: where the tails start in which no cell makes its row an outlier."""
    stuck: NDArray | None = None
    """For each numeric column, a value that a faulty sensor repeats, or NaN."""

    def _score(self, scaled: Rows, fill: bool = False, intervals: bool = False) -> Scores:
        if isinstance(self.model, CMeans):
            return self.model.score(scaled, self.chain.scaler, fill)
        scores = self.model.score(scaled, self.label_penalty, fill, intervals)
        return scores._replace(fitness=scores.fitness + self.chain.log_slopes(scaled))

    def assess(self, rows: Rows, fill: bool = False, intervals: bool = False) -> Columns:
        """Everything about a block of rows."""
        stages, dtype = self.chain.stages(rows), rows.x.dtype
        wild, empty = stages.wild, stages.empty
        # An empty row is as far off as a typical one, unless its gaps say that it is low.
        blank = empty & (not (self.low_gaps and self.chain.keeps_bounds))
        stages.scaled.x[blank] = 0.0
        scores = self.chain.with_noise(self._score(stages.scaled, fill, intervals), stages)
        scores.memberships[empty] = 1 / scores.memberships.shape[1]
        out = {
            "labels": np.where(empty, -1, scores.memberships.argmax(axis=1)),
            "memberships": scores.memberships.astype(dtype, copy=False),
            "distances": np.sqrt(scores.distances).astype(dtype, copy=False),
            "outlier_scores": np.where(wild, 1, ~empty * scores.outlier_scores).astype(dtype),
            "fitness": np.where(empty, 0.0, scores.fitness),
        }
        if (long := self._in_tails(rows)).any():
            some = np.flatnonzero(count_by_row(long))
            others = self.assess(self._hidden(rows.take(some), long[some]))
            out["outlier_scores"][some] = others["outlier_scores"]
        if scores.typicalities is not None:
            out["typicalities"] = (scores.typicalities * ~(empty | wild)[:, None]).astype(dtype)
        if fill:
            given = self.chain, rows, stages._replace(empty=blank), scores
            out |= imputations.fills(*given, self.unseen, self.low_columns, intervals)
        return out

    def only(self, names: tuple[str, ...], rows: Rows) -> Columns:
        """Some of the results of `assess`."""
        found = self.assess(rows, fill="x" in names, intervals="low" in names)
        if "fitness" in names:
            self._charge_wild_cells(rows, found["fitness"])
        return {name: found[name] for name in names if name in found}

    def _charge_wild_cells(self, rows: Rows, fitness: NDArray) -> None:
        """Mend, in place, a fitness for which wild cells were gaps.

        Numbers that the model takes as a category have their range for fences.
        """
        fences = self.chain.fences()
        moved, gains = on_fences(
            rows, *np.where(fences == fences, fences, self.chain.ranges()[::2])
        )
        if (some := gains > 0).any():
            fitness[some] = self.assess(moved.take(some))["fitness"] - gains[some]

    def explain(self, flagged: NDArray | None, rows: Rows) -> Columns:
        """See `Clusterer.explain`. `flagged` runs over the whole table."""
        if flagged is None:
            flagged = self.assess(rows)["outlier_scores"] > 0.5
        else:
            flagged = flagged[rows.start : rows.start + len(rows.x)]
        chain, long = self.chain, self._in_tails(rows)
        faulty = np.zeros((len(rows.x), len(chain.schema.columns)), bool)
        faulty[:, chain.schema.numeric] = self._faulty(rows) & flagged[:, None]

        def judge(rows: Rows, flagged: NDArray, known: NDArray) -> reasons.Oddness:
            completed = chain.completed(chain.coding.encode(rows))
            return reasons.judge(self.model, chain.scaler, completed, flagged, known)

        judged = self._hidden(rows, long) if long.any() else rows
        found = judge(judged, flagged, count_by_row(faulty) > 0)
        if len(some := np.flatnonzero(long.any(axis=1))):  # Such cells still count in the score.
            none = np.zeros(len(some), bool)
            found.deviations[some] = judge(rows.take(some), none, none).deviations
        columns = np.array([*chain.used_places(), -1])[found.cells]
        expected = np.full(columns.shape, np.nan)
        if len(odd := np.flatnonzero(found.outliers)):
            columns[odd] = reasons.with_faulty(columns[odd], faulty[odd])
            expected[odd] = self._expected(rows.take(odd), columns[odd])
        return {
            "scores": np.where(found.outliers | (rows.observed() > 0), found.scores, np.nan),
            "outliers": found.outliers,
            "columns": columns,
            "expected": expected,
        }

    def _faulty(self, rows: Rows) -> NDArray:
        """Which numeric cells are known to be at fault, whatever the rest of their rows."""
        faulty = self.chain.faulty(rows)
        return faulty if self.stuck is None else faulty | (rows.x == self.stuck)

    def _hidden(self, rows: Rows, cells: NDArray) -> Rows:
        return self.chain.hidden(rows, cells, self.low_gaps)

    def _expected(self, rows: Rows, columns: NDArray) -> NDArray:
        """The fills of some cells of each row, were they gaps."""
        schema = self.chain.schema
        hidden = reasons.marked(columns, len(schema.columns))
        codes = np.where(hidden[:, list(schema.categorical)], -1, rows.codes)
        rows = self._hidden(rows._replace(codes=codes), hidden[:, schema.numeric])
        found = self.assess(rows, fill=True)
        fills = np.take_along_axis(schema.matrix(found["x"], found["codes"]), columns, axis=1)
        return np.where(columns < 0, np.nan, fills)

    def _in_tails(self, rows: Rows) -> NDArray:
        """Which numeric cells lie in a long tail, and within the fences."""
        if self.tails is None:
            return np.zeros(rows.x.shape, bool)
        return ((rows.x < self.tails[0]) | (rows.x > self.tails[1])) & ~self._faulty(rows)

    def long_tails(self, rows: Rows) -> NDArray | None:
        """The `tails` that the model cannot follow, by a sample of its training rows."""
        schema, x = self.chain.schema, np.where(self._faulty(rows), np.nan, rows.at_limits().x)
        if self.chain.scaler.profiles or not (skewed := long_sides(x)).any():
            return None
        blamed = reasons.marked(self.explain(None, rows)["columns"], len(schema.columns))
        return tails.starts(x, blamed[:, schema.numeric] & (rows.x == rows.x), skewed)

    def seen(self, scaled: Rows) -> NDArray:
        """Clusters × used columns, numbers first: whether any of these rows has a value there.

        A cell on a heap has one, and a cell beyond a limit has none.
        """
        rows, chain = scaled.take(scaled.observed() > 0), self.chain
        heaped = np.isin(np.flatnonzero(chain.scaler.used), [j for j, _ in chain.coding.heaps])
        cells = np.hstack([(rows.x == rows.x) | (rows.known() & heaped), rows.codes >= 0])
        labels = self._score(rows).memberships.argmax(axis=1) if len(cells) else np.empty(0)
        return np.array([cells[labels == i].any(axis=0) for i in range(len(self.model.cutoffs))])
