"""`FuzzyMixture`: the default model."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr
from sklearn.utils.validation import check_is_fitted

from gapmeans.blocks.iterate import Fit
from gapmeans.blocks.local import serial_blas, thread_count
from gapmeans.blocks.task import Task
from gapmeans.data.schema import Schema
from gapmeans.data.sources import Source, guided, open_source
from gapmeans.errors import InputError, announce, quietly
from gapmeans.estimators import comparing, criteria, mixture_settings
from gapmeans.estimators.base import BY_ROW, State
from gapmeans.estimators.batch import BatchClusterer, draw_seed
from gapmeans.estimators.criteria import Criteria
from gapmeans.estimators.mixture_settings import is_open
from gapmeans.estimators.settings import (
    check_choice,
    check_columns,
    check_count,
    check_number,
    column_keys,
    places_of,
    several_counts,
)
from gapmeans.messages import Message, Option
from gapmeans.mixture import refit, surprise
from gapmeans.mixture.em import Params
from gapmeans.mixture.kernels.conditioning import NORMAL
from gapmeans.mixture.model import Mixture
from gapmeans.mixture.selection.explorer import STRUCTURES
from gapmeans.mixture.selection.gaps import among
from gapmeans.mixture.selection.request import Request
from gapmeans.mixture.selection.rules import ROUGH
from gapmeans.mixture.selection.search import Selection, select_and_fit
from gapmeans.preprocessing import imputations
from gapmeans.preprocessing.learning import Needs, among_numbers

_LABEL_PENALTIES = {None: 0.0, "clamp": 1e100, "penalty": float(np.log(20))}
"""What a labelled row's log density loses in any cluster but its label's."""


def _stated(setting: float | str) -> float | None:
    return None if is_open(setting) else float(setting)


def _listed(setting: Any) -> Collection[Any]:
    return () if setting is False else setting


class FuzzyMixture(BatchClusterer):
    """Heavy-tailed clusters that learn their own shape, with gaps marginalised.

    Each cluster has a Student-t distribution for the numeric columns and a multinomial for each
    category column. A row's memberships come from its exact and bounded cells, in the columns that
    tell the clusters apart. A flat background takes the rows that fit no cluster.

    Parameters
    ----------
    n_clusters : int, range, list or "auto"
        "auto" finds the count, and gives 1 if there are no clear clusters. With labels it is the
        number of classes; ask for more to discover new ones. Of a range, each count is fitted in
        full, and the one with the lowest BIC is kept.
    criterion : {"auto", "bic"}
        What `n_clusters="auto"` goes by: a score of quick trial fits, or the BIC of full ones.
    bootstrap : int
        Where counts are fitted in full, test each against one fewer on so many drawn tables.
    components : int or "auto"
        How many ellipsoids each cluster has, or fewer if it is small. "auto" takes several if the
        rows form other shapes, such as rings; but not among counts that are compared by the BIC.
    structure : str
        The clusters' covariances: "spherical", "shared-diagonal", "diagonal", "low-rank", "shared",
        "shrunk" or "full". "auto" takes the one that best predicts held-out rows, or labels. Past
        160 relevant numeric columns, the last three are "low-rank" too.
    dof : float or "auto"
        The t distributions' degrees of freedom, above 2; `inf` is Gaussian. They are raised to
        2·columns·clusters/rows if that is more, since the likelihood would have no maximum.
    shrinkage : float or "auto"
        A factor on every prior and on the least variances; "auto" is 1. With 0 the fit is the
        maximum of the likelihood, from as many starts as that takes.
    temperature : float or "auto"
        What log densities are divided by in the memberships. 1 gives the posterior, and "auto"
        calibrates it by cross-validation.
    robust : bool
        False has no background and no wild cells: every row is fitted.
    log_columns : "auto", False, a list of columns, or a mapping of columns to origins
        Those that enter as the logarithm of their distance from an origin. In a list, a positive
        column's origin is 0, and another's lies one step below its least value.
    select_columns : "auto", False or a list of columns
        Those in which the clusters differ. The others have one distribution for all.
    heaps : "auto", False or a list of columns
        Those whose lowest or highest value stands for any beyond it.
    keep_restated : bool or a list of columns
        Those that count even if others determine them, as a recode, a band, a formula or an
        indicator. Otherwise such a column is left out, and filled to agree with the others.
    ordinal_as : {"number", "category"}
        How ordinal columns enter: as scores, or with a probability for each level.
    unlabelled_weight : float or "auto"
        With labels, what a row without one counts for. "auto" cross-validates it.
    blend : bool or "auto"
        Where the clusters are the labels' classes, whether an unlabelled row's memberships are the
        mean of the mixture's, a logistic regression's and its neighbours'. "auto" does so unless a
        `temperature` is stated.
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
        than `tol`; 0 runs `max_iter` sweeps. `n_jobs=None` uses all cores. Without shrinkage,
        starts come in up to ten rounds of `n_init`.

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
    components_ : int
        The most ellipsoids in a cluster. With several, its centre may lie outside it.
    structure_ : str
        That of the covariances.
    covariances_ : array, clusters × columns × columns
        In the table's units, or those of a column's logarithm. NaN for a category or a constant.
    dof_, shrinkage_, temperature_, unlabelled_weight_ : float
    blend_ : bool
    log_columns_ : dict
        By column, the origin of its logarithm.
    log_likelihood_, n_parameters_ : float, int
        Of the training rows, in the table's units; and how many parameters are free.
    criteria_ : dict
        For each count that was fitted in full, a record of its `log_likelihood`, `bic`, `starts`,
        how many of those `replicated` the best, `blrt_p`, and any `problem`.
    feature_importances_ : array, columns
        Each column's share in telling the clusters apart; 0 if it is irrelevant.
    transforms_ : list of {"none", "log", "reflected log"}
    restated_ : dict
        By the place of each column that was left out for restating others, their places.
    heaps_ : dict
        By a column's place, its floor or ceiling values that are taken as censored.
    objective_ : float
        The negated log-likelihood of the scaled rows.
    objective_history_ : array, sweeps
        That at each sweep over all rows, which begin at the best start. Priors can make it rise a
        little. It is not saved with the model.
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

    kind, probabilistic = "mixture", True
    model_: Mixture
    criteria_: dict[int, Criteria]

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = "auto",
        *,
        criterion: str = "auto",
        bootstrap: int = 0,
        components: int | str = "auto",
        structure: str = "auto",
        dof: float | str = "auto",
        shrinkage: float | str = "auto",
        temperature: float | str = "auto",
        robust: bool = True,
        log_columns: bool | str | Collection[Any] = "auto",
        select_columns: bool | str | Collection[Any] = "auto",
        heaps: bool | str | Collection[Any] = "auto",
        keep_restated: bool | Collection[Any] = False,
        ordinal_as: str = "number",
        unlabelled_weight: float | str = "auto",
        blend: bool | str = "auto",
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
        self.criterion = criterion
        self.bootstrap = bootstrap
        self.components = components
        self.structure = structure
        self.dof = dof
        self.shrinkage = shrinkage
        self.temperature = temperature
        self.robust = robust
        self.log_columns = log_columns
        self.select_columns = select_columns
        self.heaps = heaps
        self.keep_restated = keep_restated
        self.ordinal_as = ordinal_as
        self.unlabelled_weight = unlabelled_weight
        self.blend = blend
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
        check_choice("criterion", self.criterion, ("auto", "bic"))
        check_count("components", self.components, ("auto",))
        check_choice("structure", self.structure, ("auto", *STRUCTURES))
        check_choice("blend", self.blend, ("auto", True, False))
        check_choice("ordinal_as", self.ordinal_as, ("number", "category"))
        check_number("dof", self.dof, 2, also=("auto", "inf", math.inf))
        check_number("shrinkage", self.shrinkage, 0, inclusive=True, also=("auto",))
        check_number("temperature", self.temperature, 1, inclusive=True, also=("auto",))
        check_number("unlabelled_weight", self.unlabelled_weight, 0, also=("auto",))
        for name in ("robust", "tune_fills"):
            check_choice(name, getattr(self, name), (True, False))
        for name in ("log_columns", "select_columns", "heaps"):
            check_columns(name, getattr(self, name))
        if isinstance(self.keep_restated, str) or not isinstance(self.keep_restated, Collection):
            check_choice("keep_restated", self.keep_restated, (True, False))
        for origin in self.log_columns.values() if isinstance(self.log_columns, Mapping) else ():
            check_number("log_columns", origin, -math.inf)
        if self.bootstrap != 0:
            check_count("bootstrap", self.bootstrap)
            if self.supervision or not (self._compares or isinstance(self.n_clusters, Integral)):
                said = " tests counts that are fitted in full, without labels. Give "
                raise InputError(Option("bootstrap"), said, Option("n_clusters", "2-6"), ".")

    @property
    def _compares(self) -> bool:
        """Whether counts are fitted in full, and compared by the BIC."""
        by_bic = is_open(self.n_clusters) and self.criterion == "bic" and not self.supervision
        return by_bic or bool(several_counts(self.n_clusters))

    @property
    def count_score_name(self) -> str:
        """See `Clusterer`."""
        return "BIC" if self._compares else "support"

    def _settled(self, fills: bool) -> dict[str, Any]:
        keys = column_keys(self.schema_)
        chosen = {
            "criterion": "bic",
            "bootstrap": 0,
            "components": self.components_,
            "structure": self.structure_,
            "dof": self.dof_,
            "shrinkage": self.shrinkage_,
            "temperature": self.temperature_,
            "log_columns": self.log_columns_ or False,
            "select_columns": mixture_settings.stated_selection(self.model_, self._chain),
            "heaps": [keys[j] for j in self.heaps_] or False,
            "unlabelled_weight": getattr(self, "unlabelled_weight_", self.unlabelled_weight),
            "blend": self.blend_,
        }
        if not is_open(self.log_columns):
            del chosen["log_columns"]
        return chosen if fills else chosen | {"tol": max(self.tol, ROUGH), "tune_fills": False}

    def _scale(self) -> str:
        return "rows" if self.scale == "rows" else "standard"

    @property
    def _label_penalty(self) -> float:
        return _LABEL_PENALTIES[self.supervision]

    def _needs(self, schema: Schema, count: int | None) -> Needs:
        heaps = None if is_open(self.heaps) else places_of("heaps", _listed(self.heaps), schema)
        needs, ordered = super()._needs(schema, count), self.ordinal_as == "number"
        kept: Collection[int] | None = range(len(schema.columns))
        if self._checked and not self._checked.preprocessing.coding.restatements:
            kept = None
        elif self.keep_restated is not True:
            kept = places_of("keep_restated", _listed(self.keep_restated), schema)
        return needs._replace(fenced=self.robust, heaps=heaps, ordered=ordered, keep_restated=kept)

    def _components(self) -> int | None:
        if is_open(self.components):
            return 1 if self.scale == "rows" or self.bootstrap else None
        return int(self.components)

    def _request(self, task: Task, count: int | None) -> Request:
        chain, scaler = self._chain, self.scaler_
        stated = among_numbers(self._stated_gaps(chain.schema), chain.coding)
        may_be_low = chain.keeps_bounds and (not self._checked or self._checked.gap_curves())
        plain = not (isinstance(self.log_columns, str | Mapping) or scaler.profiles)
        return Request(
            n_clusters=count,
            components=self._components(),
            structure=self.structure,
            dof=None if is_open(self.dof) else min(float(self.dof), NORMAL),
            shrinkage=self._shrinkage,
            temperature=_stated(self.temperature),
            robust=self.robust,
            log_columns=mixture_settings.origins(self.log_columns, chain, task),
            extremes=scaler.transform_centres(np.stack([scaler.least, scaler.most]))
            if plain
            else None,
            select_columns=mixture_settings.selected(self.select_columns, chain),
            gaps=among(scaler.used, stated) if may_be_low else "random",
            label_penalty=self._label_penalty,
            unlabelled_weight=_stated(self.unlabelled_weight),
            blend=is_open(self.temperature) if is_open(self.blend) else bool(self.blend),
            tune_fills=self.tune_fills,
        )

    def _fitted_copy(self, X: Any, y: Any, weights: Any, **settings: Any) -> Self:
        if not self._compares:
            return super()._fitted_copy(X, y, weights, **settings)
        fitted_copy, seed = super()._fitted_copy, self.random_state
        each = {
            "random_state": seed if isinstance(seed, Integral) else draw_seed(seed),
            "components": self._components() or 1,
        }

        def fit(count: int) -> tuple[Self, Criteria]:
            with quietly():
                fitted = fitted_copy(X, y, weights, n_clusters=count, **each)
            return fitted, fitted.criteria_[count]

        best: Self
        best, criteria, search = comparing.by_bic(fit, several_counts(self.n_clusters))
        best.criteria_ = criteria
        best._found(search)
        announce(best.notices_)
        return best

    def _fit(self, task: Task, count: int | None) -> Fit:
        fit, chosen = select_and_fit(task, self._request(task, count))
        self.objective_history_ = np.array(fit.history)
        if chosen.count_search:
            self._found(chosen.count_search)
        self.unlabelled_weight_ = chosen.start.unlabelled_weight
        self._remarks = self._remarks_on(task, chosen, fit.params.params)
        if self._checked:
            return fit
        filling, n = fit.params.filling, float(len(task.sample.x))
        limit = surprise.limit(filling.transform.apply(task.sample), filling.models[0], n)
        return fit._replace(params=fit.params._replace(surprise=limit, surprise_rows=n))

    def _remarks_on(self, task: Task, chosen: Selection, params: Params) -> dict[str, Any]:
        found, count = criteria.remarks(task, chosen, params, self.bootstrap), params.n_clusters
        if problem := found["problem"]:
            self._notice(f"The fit of {count} clusters is {problem}. Try fewer clusters.")
        elif (starts := chosen.start.starts) and starts.replicated == 1 < starts.tried:
            said = f"Only one of {starts.tried} starts reached the best fit, so there may "
            more = Option("n_init", 5 * self.n_init, is_setting=True)
            self._notice(Message(said, "be a better one. Try ", more, ", or fewer clusters."))
        return found

    def _training_results(self, source: Source) -> dict[str, Any]:
        return source.collect(self._asking(*BY_ROW, "fitness"))

    def _sizes(self, results: dict[str, Any], weights: Any, unwanted: bool) -> NDArray:
        """The criteria come from the same pass."""
        labels, u, count = results["labels"], results["memberships"], self.n_clusters_
        weights = (labels >= 0) * (1.0 if weights is None else weights)
        sums = [
            np.bincount(labels + 1, weights, minlength=count + 1)[1:],
            weights @ u,
            (weights * results["fitness"]).sum(keepdims=True),
            (weights @ entr(u)).sum(keepdims=True),
        ]
        sizes, masses, (likelihood, entropy) = np.split(
            np.array(np.concatenate(sums)), [count, 2 * count]
        )
        self.log_likelihood_, rows = float(likelihood), float(sizes.sum())
        own = self.log_likelihood_, self.n_parameters_, float(entropy), float(masses.min() / rows)
        self.criteria_ = {count: Criteria(count, rows, *own, **self._remarks)}
        return sizes

    @property
    def _shrinkage(self) -> float:
        return 1.0 if is_open(self.shrinkage) else float(self.shrinkage)

    @property
    def covariances_(self) -> NDArray:
        """Clusters × columns × columns. It is made when it is asked for, as it may be large."""
        check_is_fitted(self)
        return mixture_settings.covariances(self.model_, self._chain)

    def _publish(self) -> None:
        model, places = self.model_, self._chain.used_places()
        shares, clusters, self.structure_ = (
            model.params.shares,
            model.params.clusters,
            model.structure,
        )
        self.weights_ = shares if clusters is None else np.bincount(clusters, shares)
        self.components_ = 1 if clusters is None else max(int(np.bincount(clusters).max()), 2)
        self.dof_ = float(model.params.dof) if model.params.dof < NORMAL else math.inf
        self.temperature_, self.shrinkage_ = float(model.temperature), self._shrinkage
        self.blend_ = model.blend is not None
        self.restated_ = {
            j: [other for other in own.columns.tolist() if other != j]
            for own in self._chain.coding.restatements
            for j in own.restating.tolist()
        }
        self.log_columns_ = mixture_settings.stated_origins(model, self._chain)
        # The plain logarithm has no parameter.
        self.n_parameters_ = model.n_parameters() - [*self.log_columns_.values()].count(0.0)
        self._set_centers(*model.centres())
        self.feature_importances_ = np.zeros(self.n_features_in_)
        self.feature_importances_[places] = model.importances
        logged = model.transform.log_scale
        for j, sign in zip(logged.columns, logged.sign, strict=True):
            self.transforms_[places[j]] = "log" if sign > 0 else "reflected log"

    @classmethod
    def from_state(cls, state: State) -> Self:
        """See `BatchClusterer`."""
        fitted = super().from_state(state)
        fitted.log_likelihood_, fitted.criteria_ = state.log_likelihood, {}
        return fitted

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
        return deviance + self.n_parameters_ * math.log(max(n_rows, 1))

    def aic(self, X: Any) -> float:
        """Akaike's information criterion on X. Lower is better."""
        return self._deviance(X)[0] + 2 * self.n_parameters_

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
