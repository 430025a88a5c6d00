"""What every fitted clusterer offers: labels, memberships, distances and fills for new rows."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import compress
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin
from sklearn.base import TransformerMixin as Transformer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gapmeans.engine import reasons
from gapmeans.engine.blocks.local import thread_count
from gapmeans.engine.blocks.rows import Rows, count_by_row, no_bounds
from gapmeans.engine.blocks.scores import LEVEL, Columns, Scores
from gapmeans.engine.cmeans.model import CMeans
from gapmeans.engine.columns import tails
from gapmeans.engine.columns.coding import Coding
from gapmeans.engine.columns.encoding import Schema
from gapmeans.engine.columns.scaling import Scaler, likeliest
from gapmeans.engine.columns.weights import checked_weights
from gapmeans.engine.columns.wild import long_sides, on_fences
from gapmeans.engine.mixture.completer import Completer
from gapmeans.engine.mixture.model import Mixture
from gapmeans.engine.mixture.search.counts import Verdict
from gapmeans.engine.profiles.shapes import Shapes
from gapmeans.errors import InputError
from gapmeans.estimators.sources import Table, guided, open_source

_FAR = 1e30


class State(NamedTuple):
    """All that it takes to score rows as a fitted estimator does."""

    kind: str
    settings: dict[str, Any]
    coding: Coding
    scaler: Scaler
    classes: list[Any]
    unseen: NDArray | None
    objective: float
    n_iter: int
    converged: bool
    model: Mixture | CMeans
    completer: Completer | None
    shapes: Shapes | None
    tails: NDArray | None


class Clusterer(ClassNamePrefixFeaturesOutMixin, Transformer, ClusterMixin, BaseEstimator):
    """The interface that other packages use. A subclass supplies `fit`, `_score` and `to_state`."""

    online: ClassVar[bool] = True
    """It learns a row at a time, takes no labels, and cannot be refitted to a resample."""
    probabilistic: ClassVar[bool] = False
    """Its memberships are posterior probabilities."""

    _verdict: Verdict | None = None
    _coding: Coding | None = None
    _completer: Completer | None = None
    _shapes: Shapes | None = None
    """What tells profiles of noise from the rest, if the fit had both."""
    _tails: NDArray | None = None
    """2 × numeric columns: where the tails start in which no cell makes its row an outlier."""
    gaps_: str = "random"
    low_gap_columns_: list[int]
    notices_: list[str]
    objective_: float
    n_iter_: int
    converged_: bool
    n_jobs: int | None
    model_: Mixture | CMeans
    schema_: Schema
    scaler_: Scaler
    """Of the columns as the model sees them: see `coding`."""
    n_clusters_: int
    cluster_centers_: NDArray
    unseen_: NDArray | None = None
    """Clusters × columns: where no training row of the cluster had a cell, so that the centre is
    a mere guess. None if there is no such place."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    @property
    def classes(self) -> list[Any]:
        """The classes of the labels, if there were any."""
        return list(getattr(self, "classes_", ()))

    @property
    def fuzzifier(self) -> float:
        """The m of c-means, and otherwise the customary 2."""
        return float(getattr(self, "m_", 2.0))

    @property
    def count_score_name(self) -> str:
        """What the counts were compared by."""
        return ""

    @property
    def count_search(self) -> Verdict | None:
        """How the count was found, if it was."""
        return self._verdict

    @property
    def has_noise(self) -> bool:
        """Whether profiles of noise were left out of the fit. Its outliers are then no members."""
        return self._shapes is not None

    @property
    def coding(self) -> Coding:
        """The kind of each column."""
        return self._coding or Coding.plain(self.schema_)

    def ranges(self) -> tuple[NDArray, NDArray, NDArray]:
        """The least, the typical and the greatest believed value of each numeric column."""
        scaler, coding = self.scaler_, self.coding
        first = np.minimum(scaler.modes, 0)
        last = np.where(scaler.modes < 0, -1, coding.inner.sizes - 1)
        pairs = (scaler.least, first), (scaler.typical, scaler.modes), (scaler.most, last)
        least, typical, most = (coding.numeric(*pair) for pair in pairs)
        return least, typical, most

    def _fences(self) -> NDArray:
        """Of the numeric columns; NaN for one that the model takes as a category."""
        scaler, unknown = self.scaler_, np.full(len(self.scaler_.sizes), -1)
        return np.array([self.coding.numeric(f, unknown) for f in (scaler.low, scaler.high)])

    def wild_cells(self, x: NDArray) -> NDArray:
        """Which cells of the numeric columns lie beyond the fences."""
        low, high = self._fences()
        return (x < low) | (x > high)

    def _learn_tails(self, rows: Rows) -> None:
        """Find the long tails that the model cannot follow, in a sample in original units."""
        x = np.where(self._faulty(rows), np.nan, rows.at_limits().x)
        if self.scaler_.profiles or not (skewed := long_sides(x)).any():
            return
        blamed = reasons.marked(self._explain(None, rows)["columns"], len(self.coding.kinds))
        self._tails = tails.starts(x, blamed[:, self.schema_.numeric] & (rows.x == rows.x), skewed)

    def _in_tails(self, rows: Rows) -> NDArray:
        """Which numeric cells lie in a long tail, and within the fences."""
        if self._tails is None:
            return np.zeros(rows.x.shape, bool)
        return ((rows.x < self._tails[0]) | (rows.x > self._tails[1])) & ~self._faulty(rows)

    def scaled(self, rows: Rows) -> Rows:
        """Rows in the table's own units, as the model sees them."""
        return self.scaler_.transform(self._entering(self.coding.encode(rows)))

    def _entering(self, rows: Rows) -> Rows:
        """Coded rows, without any bounds that the model cannot take."""
        if self._completer:
            return self._completer.complete(rows)
        return rows if self.probabilistic and not self.scaler_.profiles else rows.at_limits()

    def to_state(self) -> State:
        """What a model file keeps."""
        raise NotImplementedError

    def _state(self, kind: str, settings: dict[str, Any], model: Mixture | CMeans) -> State:
        del settings["n_jobs"]  # It belongs to the machine, not to the model.
        if not isinstance(settings["random_state"], int | np.integer):
            settings["random_state"] = None
        if not isinstance(settings.get("init", ""), str):
            settings["init"] = np.asarray(settings["init"], np.float64)
        for name in ("kinds", "gaps"):
            if isinstance(settings.get(name), Mapping):
                settings[name] = {str(column): word for column, word in settings[name].items()}
        plain = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in settings.items()}
        ending = float(self.objective_), int(self.n_iter_), bool(self.converged_)
        return State(
            kind,
            plain,
            self.coding,
            self.scaler_,
            self.classes,
            self.unseen_,
            *ending,
            model,
            self._completer,
            self._shapes,
            self._tails,
        )

    def _score(self, rows: Rows, fill: bool = False, intervals: bool = False) -> Scores:
        """Score scaled rows, in scaled units."""
        raise NotImplementedError

    def _adopt(self, coding: Coding, scaler: Scaler) -> None:
        """Take on the columns of a fit."""
        self._coding, self.schema_, self.scaler_ = coding, (schema := coding.schema), scaler
        self.kinds_ = [kind.name for kind in coding.kinds]
        self.n_features_in_ = len(schema.categories)
        self.__dict__.pop("feature_names_in_", None)
        if (names := schema.feature_names) is not None:
            self.feature_names_in_ = names

    def _set_centers(self, x: NDArray, odds: NDArray) -> None:
        """Publish scaled centres in original units; a category is its place in `categories_`."""
        self.n_clusters_, self.categories_ = len(x), list(self.schema_.categories)
        scaler, sizes = self.scaler_, self.scaler_.sizes[self.scaler_.sizes > 0]
        codes = scaler.restore_codes(likeliest(odds, sizes))
        last = codes.astype(np.float64)
        last[:, scaler.sizes > 0] = odds[:, np.cumsum(sizes) - 1]
        self.cluster_centers_ = self.coding.centres(scaler.restore(x), codes, last)

    def _screened(self, rows: Rows) -> tuple[Rows, Rows, Rows, NDArray, NDArray]:
        """Rows as coded, as entering and as scaled; which have a wild cell; and which are empty."""
        scaler, coded = self.scaler_, self.coding.encode(rows)
        entering = self._entering(coded)
        scaled, wild = scaler.transform(entering), count_by_row(scaler.wild_cells(coded.x)) > 0
        if coded is not rows:  # A number that is none of its column's levels is wild too.
            wild |= coded.observed() < rows.observed()
        empty = scaled.observed() == 0
        if (lost := empty & wild).any():  # With only wild cells to go by, go by their side.
            fenced = coded.take(lost)._replace(x=np.clip(coded.x[lost], scaler.low, scaler.high))
            scaled.x[lost] = scaler.transform(fenced).x
            empty[lost] = scaled.take(lost).observed() == 0
        return coded, entering, scaled, np.asarray(wild), empty

    def _assess(self, rows: Rows, fill: bool = False, intervals: bool = False) -> Columns:
        """Everything about a block of rows in original units."""
        (coded, entering, scaled, wild, empty), dtype = self._screened(rows), rows.x.dtype
        # An empty row is as far off as a typical one, unless its gaps say that it is low.
        blank = empty & (self.gaps_ == "random" or not self.probabilistic or bool(self._completer))
        scaled.x[blank] = 0.0
        scores = self._score(scaled, fill, intervals)
        if self._shapes:
            scores = self._shapes.allow_for_noise(scores, entering.x, self.scaler_)
        scores.memberships[empty] = 1 / self.n_clusters_
        out = {
            "labels": np.where(empty, -1, scores.memberships.argmax(axis=1)),
            "memberships": scores.memberships.astype(dtype, copy=False),
            "distances": np.sqrt(scores.distances).astype(dtype, copy=False),
            "outlier_scores": np.where(wild, 1, ~empty * scores.outlier_scores).astype(dtype),
            "fitness": np.where(empty, 0.0, scores.fitness),
        }
        if (long := self._in_tails(rows)).any():
            some = np.flatnonzero(count_by_row(long))
            others = self._assess(self._hidden(rows.take(some), long[some]))
            out["outlier_scores"][some] = others["outlier_scores"]
        if scores.typicalities is not None:
            out["typicalities"] = (scores.typicalities * ~(empty | wild)[:, None]).astype(dtype)
        return out | self._fills(rows, coded, entering, scores, blank, intervals) if fill else out

    def _fills(
        self,
        rows: Rows,
        coded: Rows,
        entering: Rows,
        scores: Scores,
        empty: NDArray,
        intervals: bool,
    ) -> Columns:
        """The model's fills and intervals as values that the table's columns can hold."""
        assert scores.x is not None and scores.codes is not None
        scaler, coding = self.scaler_, self.coding

        def held(x: NDArray) -> NDArray:
            x = scaler.plausible(x)
            return x if coded.bounds is None else np.clip(x, *np.moveaxis(coded.bounds, 2, 0))

        def restored(z: NDArray, otherwise: NDArray) -> NDArray:
            x = scaler.restore(z, entering.x)
            x[empty], x[:, ~scaler.used] = otherwise, otherwise[~scaler.used]
            return held(np.where(entering.x == entering.x, entering.x, x))

        x = coding.hold(restored(scores.x, np.nan_to_num(scaler.typical)), coded.bounds)
        codes = np.where(empty[:, None], scaler.modes, scaler.restore_codes(scores.codes))
        numbers, categories = coding.decode(x, codes)
        found, ends = {"x": numbers}, []
        if self._completer and intervals:  # The model itself has seen no gap.
            ends = [held(end.astype(np.float64)) for end in self._completer.ends(coded)]
        elif scores.low is not None and scores.high is not None:
            unknown = np.full(len(scaler.used), np.nan)
            ends = [restored(scores.low, unknown), restored(scores.high, unknown)]
        if ends:
            if self.unseen_ is not None:  # A row may be in a cluster that never showed a column.
                blind = scores.memberships @ self.unseen_[:, coding.inner.numeric] > 1 - LEVEL
                blind &= (coded.x != coded.x) & ~empty[:, None]
                low = np.isin(coding.inner.numeric, self.low_gap_columns_)
                scaler.widen(ends[0], ends[1], blind, blind & ~low)
                ends = [held(end) for end in ends]
            coding.hold_intervals(*ends)
            sure = np.ones(codes.shape, bool)
            sure[:, scaler.sizes > 0] = scores.certainty is not None and scores.certainty >= LEVEL
            codes[empty] = -1
            found["low"] = coding.decode_intervals(np.minimum(ends[0], x), codes, sure, 0)
            found["high"] = coding.decode_intervals(np.maximum(ends[1], x), codes, sure, 1)
        gaps = rows.x != rows.x
        found = {k: np.where(gaps, v, rows.x).astype(rows.x.dtype) for k, v in found.items()}
        return found | {"codes": np.where(rows.codes < 0, categories, rows.codes)}

    def _faulty(self, rows: Rows) -> NDArray:
        """Which numeric cells are known to be at fault, whatever the rest of their rows."""
        levels = self.coding.decode(*self.coding.encode(rows)[:2])[0]
        coded = np.isin(self.schema_.numeric, list(self.coding.inner.categorical))
        return self.wild_cells(rows.x) | (coded & (rows.x == rows.x) & (levels != levels))

    def _explain(self, flagged: NDArray | None, rows: Rows) -> Columns:
        """See `explain`."""
        if flagged is None:
            flagged = self._assess(rows)["outlier_scores"] > 0.5
        else:
            flagged = flagged[rows.start : rows.start + len(rows.x)]
        schema, long = self.schema_, self._in_tails(rows)
        faulty = np.zeros((len(rows.x), len(schema.categories)), bool)
        faulty[:, schema.numeric] = self._faulty(rows) & flagged[:, None]

        def judge(rows: Rows, flagged: NDArray, known: NDArray) -> reasons.Verdicts:
            entering = self._entering(self.coding.encode(rows))
            return reasons.judge(self.model_, self.scaler_, entering, flagged, known)

        judged = self._hidden(rows, long) if long.any() else rows
        found = judge(judged, flagged, count_by_row(faulty) > 0)
        if len(some := np.flatnonzero(long.any(axis=1))):  # Such cells still count in the score.
            none = np.zeros(len(some), bool)
            found.deviations[some] = judge(rows.take(some), none, none).deviations
        columns = np.array([*self._used_places(), -1])[found.cells]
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

    def _hidden(self, rows: Rows, numbers: NDArray) -> Rows:
        """The rows with gaps that say nothing in some numeric cells."""
        bounds = no_bounds(rows.x.shape) if rows.bounds is None else rows.bounds.copy()
        # A limit that says nothing keeps a hidden cell from counting as low.
        takes_bounds = self._completer or (self.probabilistic and not self.scaler_.profiles)
        bounds[numbers] = -_FAR if self.gaps_ == "low" and takes_bounds else -np.inf, np.inf
        return rows._replace(x=np.where(numbers, np.nan, rows.x), bounds=bounds)

    def _expected(self, rows: Rows, columns: NDArray) -> NDArray:
        """The fills of some cells of each row, were they gaps."""
        schema, hidden = self.schema_, reasons.marked(columns, len(self.coding.kinds))
        codes = np.where(hidden[:, list(schema.categorical)], -1, rows.codes)
        rows = self._hidden(rows._replace(codes=codes), hidden[:, schema.numeric])
        found = self._assess(rows, fill=True)
        fills = np.take_along_axis(schema.matrix(found["x"], found["codes"]), columns, axis=1)
        return np.where(columns < 0, np.nan, fills)

    def _used_places(self) -> list[int]:
        """The places of the columns that the model uses: its numbers, and then its categories."""
        schema, scaler = self.coding.inner, self.scaler_
        return [*compress(schema.numeric, scaler.used), *compress(schema.categorical, scaler.sizes)]

    def _charge_wild_cells(self, rows: Rows, fitness: NDArray) -> None:
        """Mend, in place, a fitness for which wild cells were gaps.

        Numbers that the model takes as a category have their range for fences.
        """
        fences = self._fences()
        fences = np.where(fences == fences, fences, self.ranges()[::2])
        moved, gains = on_fences(rows, *fences)
        if (some := gains > 0).any():
            fitness[some] = self._assess(moved.take(some))["fitness"] - gains[some]

    def _only(self, names: tuple[str, ...], rows: Rows) -> Columns:
        found = self._assess(rows, fill="x" in names, intervals="low" in names)
        if "fitness" in names:
            self._charge_wild_cells(rows, found["fitness"])
        return {name: found[name] for name in names if name in found}

    def light(self) -> Self:
        """A copy without the training rows' results: quick to send, and safe from a later fit."""
        light = object.__new__(type(self))
        light.__dict__.update({k: v for k, v in vars(self).items() if k not in BY_ROW.values()})
        return light

    def _asking(self, *names: str) -> Callable[[Rows], Columns]:
        return partial(self.light()._only, names)

    def _open(self, X: Any) -> Table:
        check_is_fitted(self)
        return open_source(X, self.schema_, type(self).__name__, thread_count(self.n_jobs))

    def assess(self, X: Any, fill: bool = False, y: NDArray | None = None) -> dict[str, Any]:
        """Several results in one pass, by name, each with one entry a row.

        Always `labels`, `memberships` and `outlier_scores`, and `typicalities` if the model has
        them. With `fill`: the numeric columns as `x`, the ends of their 90% intervals as `low` and
        `high` if the model gives them, and the other columns as `codes` into `categories_`.
        `y` holds rows to their clusters, as labels did in the fit; −1 leaves a row free.
        """
        ask = self._asking(*BY_ROW, *(("x", "codes", "low", "high") if fill else ()))
        return self._open(X).collect(guided(ask, X, y))

    def explain(self, X: Any, flagged: NDArray | None = None) -> dict[str, Any]:
        """How odd each row is, and why, by name.

        `scores` has no ceiling, is at least 1 just for `outliers`, and is NaN for an empty row. For
        those, `columns` has the places of up to three cells at fault, worst first and then −1, and
        `expected` has their fills. `flagged` stands in for `outlier_scores` above ½.
        """
        return self._open(X).collect(partial(self.light()._explain, flagged))

    def _one(self, X: Any, name: str) -> Any:
        return self._open(X).collect(self._asking(name))[name]

    def predict(self, X: Any) -> Any:
        """Each row's cluster; −1 for a row with nothing observed."""
        return self._one(X, "labels")

    def predict_proba(self, X: Any) -> Any:
        """Memberships, rows × clusters; each row sums to 1."""
        return self._one(X, "memberships")

    def transform(self, X: Any) -> Any:
        """Distances to the centres, in the model's own metric."""
        return self._one(X, "distances")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the rows, or for c-means their negated mean cost.

        A wild cell lowers either, by more the further it lies beyond its fence.
        """
        fitness = self._one(X, "fitness")
        if sample_weight is None:
            return float(fitness.mean())
        fitness = np.asarray(fitness)
        if not (weights := checked_weights(sample_weight, len(fitness))).any():
            raise InputError("Every row has a weight of zero, so there is nothing to score.")
        return float(np.average(fitness, weights=weights))

    def impute(self, X: Any) -> Any:
        """A copy of X, of the same kind, with every gap filled.

        An empty row gets the overall typical values, and a column that was never observed gets 0.
        """
        return self._open(X).complete(self._asking("x", "codes"))

    def fit_predict(self, X: Any, y: Any = None) -> Any:
        """Fit, with `y` if there is supervision, and return `labels_`."""
        return self.fit(X, y).labels_


BY_ROW = {name: name + "_" for name in ("labels", "memberships", "outlier_scores", "typicalities")}
"""The fitted attributes that have an entry for each training row."""
