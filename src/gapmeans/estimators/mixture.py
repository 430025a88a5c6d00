"""`FuzzyMixture`: the default model."""

from functools import partial
from typing import Any

import numpy as np

from gapmeans.engine import counts, mixture_labels, mixture_scores, mixture_search, outliers
from gapmeans.engine.blocks import Rows
from gapmeans.engine.explorer import STRUCTURES, Explorer
from gapmeans.engine.iterate import Fit
from gapmeans.engine.mixture import Params
from gapmeans.engine.scores import Scores
from gapmeans.engine.task import Task
from gapmeans.estimators.batch import BatchClusterer, draw_seed
from gapmeans.estimators.scaling import likeliest
from gapmeans.estimators.settings import check_choice, check_count
from gapmeans.estimators.sources import Columns

_TRUST = {None: 0.0, "clamp": 1e100, "penalty": float(np.log(20))}
"""What a labelled row's log density loses in any cluster but its label's."""


class FuzzyMixture(BatchClusterer):
    """Heavy-tailed clusters that learn their own shape, with gaps marginalised."""

    _takes_logs = True
    count_score_name = "information gain"

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        structure: str = "auto",
        supervision: str | None = None,
        scale: str | None = "standard",
        tune_fills: bool = True,
        n_init: int = 10,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.structure = structure
        self.supervision = supervision
        self.scale = scale
        self.tune_fills = tune_fills
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_own_settings(self) -> None:
        check_choice("structure", self.structure, ("auto", *STRUCTURES))
        check_choice("tune_fills", self.tune_fills, (True, False))

    def _settled(self, fills: bool) -> dict[str, Any]:
        return {"structure": self.structure_, "tune_fills": fills and self.tune_fills}

    def _fit(self, task: Task, count: int | None) -> Fit:
        whole, hint = Explorer.of(task, count or 1, _TRUST[self.supervision]), None
        if count is None:
            (count, self.count_scores_, self.runner_up_), hint = counts.by_information(task, whole)
        if task.n_classes:
            choice = mixture_labels.choose(task, whole, count, self.structure)
        else:
            choice = mixture_search.choose(task, whole, count, self.structure, hint)
        fit = mixture_search.finish(task, choice)
        self.params_: Params = fit.params
        self.structure_ = choice.shape.name
        self.fillers_: tuple[Params, ...] = ()
        u, report = mixture_scores.posterior(task.sample, fit.params)
        self.cutoffs_ = outliers.cutoffs(*self._remoteness(task.sample, u, report.q))
        self._publish()
        return fit

    @staticmethod
    def _remoteness(rows: Rows, u: Any, q: Any) -> tuple[Any, Any, Any]:
        cover = (rows.x == rows.x).sum(axis=1) / max(rows.x.shape[1], 1)
        return q / np.maximum(cover, 1e-9)[:, None], u, cover

    def _publish(self) -> None:
        """Derive the public attributes from `params_`."""
        self.weights_ = self.params_.shares
        self._set_centers(self.params_.centres, likeliest(self.params_.odds, self.params_.sizes))

    def _reorder(self, order: Any) -> None:
        fields = ("shares", "centres", "scales", "odds")
        self.params_ = self.params_._replace(**{f: getattr(self.params_, f)[order] for f in fields})
        self.cutoffs_ = self.cutoffs_[order]
        self._publish()

    def _score(self, rows: Rows, fill: bool = False, intervals: bool = False) -> Scores:
        params, scaler = self.params_, self.scaler_
        u, report = mixture_scores.posterior(rows, params, _TRUST[self.supervision])
        distances, _, cover = self._remoteness(rows, u, report.q)
        strays = np.maximum(report.stray, outliers.scores(distances, u, cover, self.cutoffs_))
        for codes, first in zip(rows.codes.T, np.cumsum(params.sizes) - params.sizes, strict=True):
            distances -= 2 * (codes >= 0)[:, None] * np.log(params.odds.T[first + codes.clip(0)])
        scores = Scores(u, distances, strays, report.density)
        if not fill:
            return scores
        models = self.fillers_ or (params,)
        laws, odds = zip(*(mixture_scores.conditional(rows, m) for m in models), strict=True)
        gaps, missing = mixture_scores.blend(list(laws)), rows.x != rows.x
        slopes = np.where(scaler.origin == scaler.origin, scaler.spread, 0.0)[scaler.used]

        def placed(values: Any) -> Any:
            x = rows.x.astype(np.float64)
            x[missing] = values
            return x

        x = placed(mixture_scores.expected(gaps, slopes[np.nonzero(missing)[1]]))
        scores = scores._replace(x=x, codes=likeliest(np.sum(odds, axis=0), params.sizes))
        if not intervals:
            return scores
        low, high = (placed(mixture_scores.quantile(gaps, level)) for level in (0.05, 0.95))
        return scores._replace(low=np.minimum(low, x), high=np.maximum(high, x))

    def _draw(self, seed: int, number: int, rows: Rows) -> Columns:
        models, scaler = self.fillers_ or (self.params_,), self.scaler_
        rng = np.random.default_rng([seed, number, rows.start])
        drawn = mixture_scores.draw(scaler.transform(rows), models[number % len(models)], rng)
        x = np.nan_to_num(scaler.plausible(scaler.restore(drawn.x, rows.x)))
        return {
            "x": np.where(rows.x != rows.x, x, rows.x).astype(rows.x.dtype),
            "codes": np.where(rows.codes < 0, scaler.restore_codes(drawn.codes), rows.codes),
        }

    def sample_imputations(self, X: Any, n: int = 5, random_state: Any = None) -> list[Any]:
        """`n` copies of X whose gaps are drawn at random from the model, for multiple imputation.

        A row's gaps are drawn jointly. Without `random_state`, the estimator's own is used.
        """
        check_count("n", n)
        source = self._open(X)
        seed = draw_seed(self.random_state if random_state is None else random_state)
        return [source.complete(partial(self._light()._draw, seed, i)) for i in range(n)]
