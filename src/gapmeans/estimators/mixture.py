"""`FuzzyMixture`: the default model."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from gapmeans.engine.blocks.iterate import Fit
from gapmeans.engine.blocks.local import serial_blas, thread_count
from gapmeans.engine.blocks.rows import Rows
from gapmeans.engine.blocks.scores import Columns, Scores
from gapmeans.engine.blocks.task import Task
from gapmeans.engine.mixture import refit, surprise
from gapmeans.engine.mixture.model import Mixture
from gapmeans.engine.mixture.search.explorer import STRUCTURES
from gapmeans.engine.mixture.search.gaps import among
from gapmeans.engine.mixture.search.learn import Wishes, learn
from gapmeans.engine.mixture.search.rules import ROUGH
from gapmeans.estimators.batch import BatchClusterer, draw_seed
from gapmeans.estimators.settings import check_choice, check_count
from gapmeans.estimators.sources import guided, open_source

_TRUST = {None: 0.0, "clamp": 1e100, "penalty": float(np.log(20))}
"""What a labelled row's log density loses in any cluster but its label's."""


class FuzzyMixture(BatchClusterer):
    """Heavy-tailed clusters that learn their own shape, with gaps marginalised.

    Each cluster has a Student-t law for the numeric columns and a multinomial for each category
    column. A row's memberships come from its exact and bounded cells, in the columns that tell the
    clusters apart. A flat background takes the rows that fit no cluster.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" finds the count, and gives 1 if there are no clear clusters. With labels it is the
        number of classes; ask for more to discover new ones.
    structure : {"auto", "spherical", "diagonal", "low-rank", "shared", "shrunk", "full"}
        The clusters' covariances. "auto" takes the one that best predicts held-out rows, or labels.
        Past 160 relevant numeric columns, the last three are "low-rank" too.
    supervision : {None, "clamp", "penalty"}
        Whether labelled rows are held to their class or drawn towards it. None ignores `y`.
    scale : {"standard", "minmax", "rows", None}
        The model is indifferent to units, so only "rows" makes a difference.
    tune_fills : bool
        False fills gaps from the clusters' own laws alone: quicker, and less accurate.
    kinds : mapping, optional
        For a column's name or place: "number", "binary", "ordinal", "count" or "category". The
        kinds of the others are found from their cells.
    gaps : {"auto", "random", "low"}, or a mapping of columns to those
        Why cells are missing. "auto", which holds for a column that is not named, tests whether
        they are missing because they are low.
    n_init, max_iter, tol, random_state, n_jobs
        As in scikit-learn. A fit stops when the log-likelihood of an average row moves by less
        than `tol`; 0 runs `max_iter` sweeps. `n_jobs=None` uses all cores.

    Attributes
    ----------
    labels_, memberships_, outlier_scores_, cluster_centers_, weights_, n_clusters_, structure_,
    n_iter_, converged_, objective_ (the negated log-likelihood of the scaled rows), notices_,
    unseen_; by column, kinds_, transforms_ and feature_importances_; gaps_, low_gap_columns_,
    doubtful_gap_columns_ and heaps_; and where they apply classes_, count_scores_ and runner_up_.
    """

    kind, probabilistic, count_score_name = "mixture", True, "information gain"
    model_: Mixture
    _wishes = Wishes()
    """Has those choices of an earlier fit that are not settings."""

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        structure: str = "auto",
        supervision: str | None = None,
        scale: str | None = "standard",
        tune_fills: bool = True,
        kinds: Mapping[Any, str] | None = None,
        gaps: str | Mapping[Any, str] = "auto",
        n_init: int = 10,
        max_iter: int = 200,
        tol: float = 1e-3,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.structure = structure
        self.supervision = supervision
        self.scale = scale
        self.tune_fills = tune_fills
        self.kinds = kinds
        self.gaps = gaps
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_own_settings(self) -> None:
        check_choice("structure", self.structure, ("auto", *STRUCTURES))
        check_choice("tune_fills", self.tune_fills, (True, False))

    def _settled(self, fills: bool) -> dict[str, Any]:
        rough = {} if fills else {"tol": max(self.tol, ROUGH), "tune_fills": False}
        return {"structure": self.structure_} | rough

    def settled(self, fills: bool = True) -> Self:
        """See `BatchClusterer`. Scales and relevance are learnt again if they played any part."""
        copy, model = super().settled(fills), self.model_
        copy._wishes = Wishes(
            relevance=model.rest is not None,
            scales=len(model.lens.warp.columns) > 0,
            temperature=model.temperature,
            tail=model.params.tail,
        )
        return copy

    def _blank(self) -> Self:
        blank = super()._blank()
        if "_wishes" in vars(self):
            blank._wishes = self._wishes
        return blank

    def _scale(self) -> str:
        return "rows" if self.scale == "rows" else "standard"

    def _fit(self, task: Task, count: int | None) -> Fit:
        stated = among(self.scaler_.used, self._stated_gaps(self.coding))
        gaps = "random" if self.scale == "rows" else stated
        wishes = Wishes(
            self.structure, gaps, _TRUST[self.supervision], self.tune_fills, *self._wishes[4:]
        )
        fit, verdict = learn(task, count, wishes)
        if verdict:
            self._found(verdict.shifted(self._log_slopes(task.sample).mean()))
        filling, n = fit.params.filling, float(len(task.sample.x))
        limit = surprise.limit(filling.lens.apply(task.sample), filling.models[0], n)
        return fit._replace(params=fit.params._replace(surprise=limit, surprise_rows=n))

    def _publish(self) -> None:
        self.weights_, self.structure_ = self.model_.params.shares, self.model_.structure
        self._set_centers(*self.model_.centres())
        self.feature_importances_ = np.zeros(self.n_features_in_)
        self.feature_importances_[self._used_places()] = self.model_.importances

    def _score(self, rows: Rows, fill: bool = False, intervals: bool = False) -> Scores:
        scores = self.model_.score(rows, _TRUST[self.supervision], fill, intervals)
        return scores._replace(fitness=scores.fitness + self._log_slopes(rows))

    def _log_slopes(self, rows: Rows) -> NDArray:
        """What takes each scaled row's log density to the table's own units."""
        return (rows.x == rows.x) @ -np.log(self.scaler_.spread[self.scaler_.used])

    def score_samples(self, X: Any) -> Any:
        """Each row's log density in the table's own units; with `scale="rows"`, its profile's.

        A bounded cell counts by its probability, and gaps are marginalised. A wild cell counts as
        if it lay on its fence, with the density falling on from there as a Cauchy law's does.
        """
        return self._one(X, "fitness")

    def _deviance(self, X: Any) -> tuple[float, int]:
        """Minus twice the log-likelihood, and the number of rows that have any cell."""
        found = self._open(X).collect(self._asking("fitness", "labels"))
        return -2 * float(found["fitness"].sum()), int((found["labels"] >= 0).sum())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion on X. Lower is better."""
        deviance, n_rows = self._deviance(X)
        return deviance + self.model_.n_parameters() * math.log(max(n_rows, 1))

    def aic(self, X: Any) -> float:
        """Akaike's information criterion on X. Lower is better."""
        return self._deviance(X)[0] + 2 * self.model_.n_parameters()

    def _draw(self, seed: int, number: int, trust: float, rows: Rows) -> Columns:
        scaler, coding, completer = self.scaler_, self.coding, self._completer
        coded, rng = coding.encode(rows), np.random.default_rng([seed, number, rows.start])
        entering = completer.draw(coded, number, rng) if completer else self._entering(coded)
        drawn = self.model_.filling.draw(scaler.transform(entering), number, rng, trust)
        z = self._shapes.redraw(drawn.x, entering.x, scaler, rng) if self._shapes else drawn.x
        x = np.where(entering.x == entering.x, entering.x, scaler.restore(z, entering.x))
        x = np.nan_to_num(scaler.plausible(x))
        x = x if coded.bounds is None else np.clip(x, *np.moveaxis(coded.bounds, 2, 0))
        x, codes = coding.decode(coding.hold(x, coded.bounds), scaler.restore_codes(drawn.codes))
        return {
            "x": np.where(rows.x != rows.x, x, rows.x).astype(rows.x.dtype),
            "codes": np.where(rows.codes < 0, codes, rows.codes),
        }

    def reweighted(self, X: Any, sample_weight: Any, y: NDArray | None = None) -> Self:
        """A copy that fills and draws from the clusters' laws as refitted to weighted rows.

        The count, kinds and scales stand. With weights drawn from an exponential law this is the
        Bayesian bootstrap, which gives draws the uncertainty of the parameters themselves.
        `y` is as in `assess`.
        """
        check_is_fitted(self)
        name, threads = type(self).__name__, thread_count(self.n_jobs)
        source = open_source(X, self.schema_, name, threads, weights=sample_weight)
        copy = self.light()
        with serial_blas():
            blocks = source.blocks.map(guided(self.light().scaled, X, y))
            effort = _TRUST[self.supervision], self.max_iter, self.tol
            copy.model_ = refit.with_filler_refitted(self.model_, blocks, *effort)
            if completer := self._completer:
                blocks = source.blocks.map(self.coding.encode).map(completer.scaler.transform)
                mixture = refit.with_filler_refitted(completer.mixture, blocks, 0.0, *effort[1:])
                copy._completer = completer._replace(mixture=mixture)
        return copy

    def sample_imputations(
        self, X: Any, n: int = 5, random_state: Any = None, y: NDArray | None = None
    ) -> list[Any]:
        """`n` copies of X whose gaps are drawn at random from the model, for multiple imputation.

        A row's gaps are drawn jointly. Without `random_state`, the estimator's own is used.
        `y` is as in `assess`.
        """
        check_count("n", n)
        source = self._open(X)
        seed = draw_seed(self.random_state if random_state is None else random_state)
        trust = 0.0 if y is None else _TRUST[self.supervision]
        each = (partial(self.light()._draw, seed, number, trust) for number in range(n))
        return [source.complete(guided(draw, X, y)) for draw in each]
