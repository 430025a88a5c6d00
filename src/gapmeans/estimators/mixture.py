"""`FuzzyMixture`: the default model."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from gapmeans.blocks.iterate import Fit
from gapmeans.blocks.local import serial_blas, thread_count
from gapmeans.blocks.task import Task
from gapmeans.data.sources import guided, open_source
from gapmeans.estimators.batch import BatchClusterer, draw_seed
from gapmeans.estimators.settings import check_choice, check_count, check_number
from gapmeans.mixture import refit, surprise
from gapmeans.mixture.model import Mixture
from gapmeans.mixture.selection.explorer import STRUCTURES
from gapmeans.mixture.selection.gaps import among
from gapmeans.mixture.selection.rules import ROUGH
from gapmeans.mixture.selection.search import Request, select_and_fit
from gapmeans.preprocessing import imputations
from gapmeans.preprocessing.learning import among_numbers

_LABEL_PENALTIES = {None: 0.0, "clamp": 1e100, "penalty": float(np.log(20))}
"""What a labelled row's log density loses in any cluster but its label's."""


class FuzzyMixture(BatchClusterer):
    """Heavy-tailed clusters that learn their own shape, with gaps marginalised.

    Each cluster has a Student-t distribution for the numeric columns and a multinomial for each
    category column. A row's memberships come from its exact and bounded cells, in the columns that
    tell the clusters apart. A flat background takes the rows that fit no cluster.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" finds the count, and gives 1 if there are no clear clusters. With labels it is the
        number of classes; ask for more to discover new ones.
    structure : {"auto", "spherical", "diagonal", "low-rank", "shared", "shrunk", "full"}
        The clusters' covariances. "auto" takes the one that best predicts held-out rows, or labels.
        Past 160 relevant numeric columns, the last three are "low-rank" too.
    dof : float or "auto"
        The t distributions' degrees of freedom, above 2. They are raised to 2·columns·clusters/rows
        if that is more, since the likelihood would have no maximum.
    temperature : float or "auto"
        What log densities are divided by in the memberships. 1 gives the posterior, and "auto"
        calibrates it by cross-validation.
    log_columns : "auto" or False
        Whether a skewed column may get a log scale.
    select_columns : "auto" or False
        Whether columns that do not tell the clusters apart are kept out of them.
    supervision : {None, "clamp", "penalty"}
        Whether labelled rows are held to their class or drawn towards it. None ignores `y`.
    scale : {"standard", "minmax", "rows", None}
        The model is indifferent to units, so only "rows" makes a difference.
    tune_fills : bool
        False fills gaps from the clusters' own distributions alone: quicker, and less accurate.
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
    labels_ : array, rows
        Each training row's cluster, largest first; −1 if it has no cell.
    memberships_ : array, rows × clusters
    outlier_scores_ : array, rows
        From 0 to 1. Above ½, a row has a wild cell or is far from every cluster.
    cluster_centers_ : array, clusters × columns
        In original units. A category is given by its place in `categories_`.
    n_clusters_ : int
    weights_ : array, clusters
        The mixing proportions.
    structure_ : str
        That of the covariances.
    feature_importances_ : array, columns
        Each column's share in telling the clusters apart; 0 if it is irrelevant.
    transforms_ : list of {"none", "log", "reflected log"}
    heaps_ : dict
        By a column's place, its floor or ceiling values that are taken as censored.
    objective_ : float
        The negated log-likelihood of the scaled rows.
    classes_ : array
        With labels: cluster i is `classes_[i]`.
    count_scores_, runner_up_ : dict, int
        With "auto": the score of each count tried, and the second best count.
    kinds_ : list of str
        How each column is modelled.
    gaps_ : {"random", "low"}
    low_gap_columns_, doubtful_gap_columns_ : list of int
        The places of the columns whose gaps are taken to be low, and of those in doubt.
    unseen_ : array of bool, clusters × columns, or None
        Where no row of a cluster had a value, so that its centre is a guess.
    n_iter_, converged_ : int, bool
    notices_ : list of str
        What the fit decided on the user's behalf.

    References
    ----------
    Peel and McLachlan (2000), Robust mixture modelling using the t distribution, Statistics and
    Computing 10, 339–348. Ghahramani and Jordan (1994), Supervised learning from incomplete data
    via an EM approach, NIPS 6.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X = gm.mask_at_random(load_iris().data, 0.1, random_state=0)
    >>> model = gm.FuzzyMixture(3, random_state=0).fit(X)
    >>> model.memberships_.shape
    (150, 3)
    >>> gm.metrics.adjusted_rand_index(load_iris().target, model.labels_) > 0.8
    True
    """

    kind, probabilistic, count_score_name = "mixture", True, "information gain"
    model_: Mixture

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        structure: str = "auto",
        dof: float | str = "auto",
        temperature: float | str = "auto",
        log_columns: bool | str = "auto",
        select_columns: bool | str = "auto",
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
        self.dof = dof
        self.temperature = temperature
        self.log_columns = log_columns
        self.select_columns = select_columns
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
        check_number("dof", self.dof, 2, also=("auto",))
        check_number("temperature", self.temperature, 1, inclusive=True, also=("auto",))
        check_choice("log_columns", self.log_columns, ("auto", False))
        check_choice("select_columns", self.select_columns, ("auto", False))
        check_choice("tune_fills", self.tune_fills, (True, False))

    def _settled(self, fills: bool) -> dict[str, Any]:
        """Scales and relevance are learnt again if they played any part."""
        model = self.model_
        chosen = {
            "structure": self.structure_,
            "dof": model.params.dof,
            "temperature": model.temperature,
            "log_columns": "auto" if len(model.transform.log_scale.columns) else False,
            "select_columns": "auto" if model.rest else False,
        }
        return chosen if fills else chosen | {"tol": max(self.tol, ROUGH), "tune_fills": False}

    def _scale(self) -> str:
        return "rows" if self.scale == "rows" else "standard"

    @property
    def _label_penalty(self) -> float:
        return _LABEL_PENALTIES[self.supervision]

    def _request(self, count: int | None) -> Request:
        chain = self._chain
        stated = among_numbers(self._stated_gaps(chain.schema), chain.coding)
        return Request(
            n_clusters=count,
            structure=self.structure,
            dof=None if self.dof == "auto" else float(self.dof),
            temperature=None if self.temperature == "auto" else float(self.temperature),
            log_columns=bool(self.log_columns),
            select_columns=bool(self.select_columns),
            gaps=among(chain.scaler.used, stated) if chain.keeps_bounds else "random",
            label_penalty=self._label_penalty,
            tune_fills=self.tune_fills,
        )

    def _fit(self, task: Task, count: int | None) -> Fit:
        fit, count_search = select_and_fit(task, self._request(count))
        if count_search:
            self._found(count_search.shifted(self._chain.log_slopes(task.sample).mean()))
        filling, n = fit.params.filling, float(len(task.sample.x))
        limit = surprise.limit(filling.transform.apply(task.sample), filling.models[0], n)
        return fit._replace(params=fit.params._replace(surprise=limit, surprise_rows=n))

    def _publish(self) -> None:
        model, places = self.model_, self._chain.used_places()
        self.weights_, self.structure_ = model.params.shares, model.structure
        self._set_centers(*model.centres())
        self.feature_importances_ = np.zeros(self.n_features_in_)
        self.feature_importances_[places] = model.importances
        logged = model.transform.log_scale
        for j, sign in zip(logged.columns, logged.sign, strict=True):
            self.transforms_[places[j]] = "log" if sign > 0 else "reflected log"

    def score_samples(self, X: Any) -> Any:
        """Each row's log density in the table's own units; with `scale="rows"`, its profile's.

        A bounded cell counts by its probability, and gaps are marginalised. A wild cell counts as
        if it lay on its fence, with the density falling on from there as a Cauchy distribution's
        does.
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

    def reweighted(self, X: Any, sample_weight: Any, y: NDArray | None = None) -> Self:
        """A copy that fills and draws from the clusters' distributions as refitted to weighted
        rows.

        The count, kinds and scales stand. With weights drawn from an exponential distribution this
        is the Bayesian bootstrap, which gives draws the uncertainty of the parameters themselves.
        `y` is as in `assess`.
        """
        check_is_fitted(self)
        name, threads = type(self).__name__, thread_count(self.n_jobs)
        source = open_source(X, self.schema_, name, threads, weights=sample_weight)
        copy, chain, effort = self.light(), self._chain, (self.max_iter, self.tol)
        with serial_blas():
            blocks = source.blocks.map(guided(chain.scaled, X, y))
            copy.model_ = refit.with_filler_refitted(
                self.model_, blocks, self._label_penalty, *effort
            )
            copy._chain = chain.refitted(source.blocks, *effort)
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
        label_penalty = 0.0 if y is None else self._label_penalty
        draw = partial(imputations.draw, self._chain, self.model_.filling, seed)
        each = (partial(draw, number, label_penalty) for number in range(n))
        return [source.complete(guided(one, X, y)) for one in each]
