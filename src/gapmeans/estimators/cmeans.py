"""`FuzzyCMeans`: every batch c-means method, as a combination of a few choices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import outliers
from gapmeans.blocks.iterate import Fit
from gapmeans.blocks.rows import Rows, coverage, with_indicators
from gapmeans.blocks.scores import Columns
from gapmeans.blocks.task import Task
from gapmeans.cmeans import fuzzifier, weighting
from gapmeans.cmeans.model import CMeans
from gapmeans.cmeans.rules import Choices, Params
from gapmeans.cmeans.search import Free, Search, evaluate
from gapmeans.data.sources import Source
from gapmeans.errors import InputError
from gapmeans.estimators import counting
from gapmeans.estimators.base import BY_ROW
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.settings import check_choice, check_number, several_counts
from gapmeans.messages import Message, Option
from gapmeans.transforms.coding import as_rows

_DISTANCES = ("euclidean", "weighted", "kernel", "weighted-kernel", "gustafson-kessel")
_MANY_ROWS, _FEW_ROUNDS = 50_000, 12
"""In a large table, settling the last few rows' fills would cost more than the whole fit."""


class FuzzyCMeans(BatchClusterer):
    """Fuzzy c-means for tables with gaps.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" takes the count with the best fuzzy silhouette, or 1 if there are no clear clusters.
        Profiles are counted as by the mixture. With labels it is the number of classes.
    m : float or "auto"
        The fuzzifier, above 1. "auto" takes a value, at most 2, at which no centres merge.
    distance : {"euclidean", "weighted", "kernel", "weighted-kernel", "gustafson-kessel"}
    missing : {"partial", "optimal", "nearest", "drop"}
        Partial distances, optimal completion, nearest prototype, or complete rows only.
    membership : {"probabilistic", "possibilistic", "noise"}
    supervision : {None, "clamp", "penalty"}
        Whether labelled rows are held to their class or drawn towards it. None ignores `y`.
    scale : {"standard", "minmax", "rows", None}
        With "rows", profiles that look like noise are left out of the fit, and score as outliers.
    init : "seeded", "interpolate" or array
        Gap-aware k-means++ with restarts; that with first fills interpolated over the row number;
        or centres in original units, whose order the clusters keep.
    beta : float or "auto"
        The exponent on the feature weights, above 1. The lower it is, the more a cluster rests on
        its tightest columns. "auto" takes 8, 4 or 2, by how well the clusters describe all columns.
    sigma : float, "auto" or None
        The kernel's width, in scaled units. For "weighted-kernel", "auto" is about three times the
        cells' typical distance from their centres, and None is 1. For "kernel", both are
        √(total variance)/c, or more if that kernel would see no row.
    alpha : float
        The weight of the "penalty".
    safeguards : bool
        False gives the bare published rules, and keeps wild cells and constant columns. An "auto"
        `beta` is then 2, and `sigma` as with None.
    kinds : dict or None
        Overrides the kind found for a column, by its name or, in an array, its place: "number",
        "count", "ordinal", "binary" or "category". The last two enter as indicators, and every
        fill is a value that the kind can hold. It has no effect without safeguards.
    gaps : {"auto", "random", "low"}, or a mapping of columns to those
        With "low", cells are missing because they are low, and a mixture fills them, and bounded
        cells, before the fit. "auto" looks for signs of that only with `scale="rows"`. Where no
        mixture fills it, a bounded cell such as "<0.5" is put at its limit.
    n_init, max_iter, tol, random_state, n_jobs
        As in scikit-learn. A fit stops when no centre moves by `tol` standard deviations; 0 runs
        `max_iter` sweeps. `n_jobs=None` uses all cores.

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
    m_ : float
        The fuzzifier in use.
    beta_, sigma_ : float
        Those in use, with a weighted distance and with a kernel.
    feature_weights_ : array, clusters × columns
        With a weighted distance.
    typicalities_ : array, rows × clusters
        With possibilistic memberships.
    objective_ : float
        In scaled units.
    objective_history_ : array, sweeps
        That after each sweep over all rows. They begin at the best start, so give centres as `init`
        to see a whole descent. It is not saved with the model.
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

    Notes
    -----
    `fit` takes `sample_weight`, which multiplies each row's part in the centres and the objective.

    References
    ----------
    Bezdek (1981), Pattern Recognition with Fuzzy Objective Function Algorithms.
    Hathaway and Bezdek (2001), Fuzzy c-means clustering of incomplete data, IEEE Transactions on
    Systems, Man, and Cybernetics B 31, 735–744. `gapmeans methods` has each variant's source.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X = gm.mask_at_random(load_iris().data, 0.1, random_state=0)
    >>> model = gm.FuzzyCMeans(3, missing="optimal", random_state=0).fit(X)
    >>> model.cluster_centers_.shape, model.impute(X).shape
    ((3, 4), (150, 4))
    """

    kind = "c-means"
    model_: CMeans
    m_: float
    beta_: float
    sigma_: float

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = "auto",
        *,
        m: float | str = "auto",
        distance: str = "euclidean",
        missing: str = "partial",
        membership: str = "probabilistic",
        supervision: str | None = None,
        scale: str | None = "standard",
        init: Any = "seeded",
        beta: float | str = "auto",
        sigma: float | str | None = "auto",
        alpha: float = 0.5,
        safeguards: bool = True,
        kinds: Mapping[Any, str] | None = None,
        gaps: str | Mapping[Any, str] = "auto",
        n_init: int = 10,
        max_iter: int = 300,
        tol: float = 1e-6,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.distance = distance
        self.missing = missing
        self.membership = membership
        self.supervision = supervision
        self.scale = scale
        self.init = init
        self.beta = beta
        self.sigma = sigma
        self.alpha = alpha
        self.safeguards = safeguards
        self.kinds = kinds
        self.gaps = gaps
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def count_score_name(self) -> str:
        """See `Clusterer`."""
        by_gain = self.scale == "rows" and not several_counts(self.n_clusters)
        return "support" if by_gain else "fuzzy silhouette"

    def _check_own_settings(self) -> None:
        check_number("m", self.m, 1, also=("auto",))
        check_choice("distance", self.distance, _DISTANCES)
        check_choice("missing", self.missing, ("partial", "optimal", "nearest", "drop"))
        check_choice("membership", self.membership, ("probabilistic", "possibilistic", "noise"))
        check_choice("safeguards", self.safeguards, (True, False))
        check_number("beta", self.beta, 1, also=("auto",))
        check_number("sigma", self.sigma, 0, also=("auto", None))
        check_number("alpha", self.alpha, 0, inclusive=True)
        if named := isinstance(self.init, str):
            check_choice("init", self.init, ("seeded", "interpolate"))
        robust, penalty = self.membership != "probabilistic", self.supervision == "penalty"
        fills = self.missing in ("optimal", "nearest")
        clashes = {
            ("membership", "distance"): robust and self.distance != "euclidean",
            ("membership", "supervision"): robust and penalty,
            ("supervision", "m"): penalty and self.m not in ("auto", 2),
            ("distance", "missing"): self.distance == "gustafson-kessel"
            and self.missing != "partial",
            ("init", "missing"): named and self.init == "interpolate" and not fills,
        }
        for pair in (pair for pair, clash in clashes.items() if clash):
            first, second = (f"{name}={getattr(self, name)!r}" for name in pair)
            raise InputError(f"{first} has no meaning with {second}. Change one of them.")

    def _settled(self, fills: bool) -> dict[str, Any]:
        return self._constants() | {"init": "seeded" if self._keeps_order() else self.init}

    def _constants(self) -> dict[str, float]:
        """Those of m, β and σ that the method has, as they are in use."""
        own = self.model_.choices
        has = {"m": True, "beta": own.weighted, "sigma": own.has_kernel}
        return {name: getattr(own, name) for name in has if has[name]}

    def _guarded(self) -> bool:
        return self.safeguards

    def _keeps_order(self) -> bool:
        return not isinstance(self.init, str)

    def _count(self, n_classes: int) -> int | None:
        if self.n_clusters == "auto" and self._keeps_order():
            return max(len(self.init), n_classes)
        return super()._count(n_classes)

    def _start(self, count: int) -> NDArray | str:
        if isinstance(self.init, str):
            return self.init
        schema, centres = self.schema_, np.asarray(self.init, np.float64)
        if centres.shape != (count, len(schema.categories)):
            wanted = (count, len(schema.categories))
            raise InputError(f"init has shape {centres.shape}; clusters × columns is {wanted}.")
        inner = self._chain.coding.encode(as_rows(schema, centres)).at_limits()
        x, codes = self.scaler_.transform_centres(inner.x), inner.codes[:, self.scaler_.sizes > 0]
        known = (codes >= 0) & (codes < self.scaler_.sizes[self.scaler_.sizes > 0])
        if not (np.isfinite(x).all() and known.all()):
            raise InputError("init must hold finite numbers, and a category as its place in order.")
        return self.scaler_.indicators(Rows.of(x)._replace(codes=codes.astype(np.int32))).x

    def _search(self, task: Task, count: int) -> Search:
        """The search for `count` clusters, from first choices that are as printed or as stated."""
        supervision = self.supervision if task.n_classes else None
        lower_m = self.m == "auto" and supervision != "penalty"
        m = 2.0 if self.m == "auto" else float(self.m)
        if lower_m and self.scale == "rows":
            m = fuzzifier.for_profiles(task.n_rows, len(task.variance))
        elif lower_m:
            m = fuzzifier.below_collapse(task.sample.x)
        beta = 2.0 if self.beta == "auto" else float(self.beta)
        one_kernel = self.distance == "kernel"
        if self.sigma is None or self.sigma == "auto":
            sigma = float(np.sqrt(task.variance.sum())) / count if one_kernel else 1.0
        else:
            sigma = float(self.sigma)
        kind = (self.distance, self.missing, self.membership, supervision)
        choices = Choices(m, *kind, beta, sigma, self.alpha, self.safeguards)
        if task.n_rows > _MANY_ROWS:
            choices = replace(choices, rounds=_FEW_ROUNDS)
        widens = self.sigma == "auto" or (one_kernel and self.sigma is None)
        free = Free(lower_m, self.beta == "auto", widens and choices.has_kernel and self.safeguards)
        return Search(task, choices, free, count, self._start(count))

    def _trial(self, task: Task, count: int) -> NDArray:
        search = self._search(task, count)
        choices, centres = search.settle(search.choices)
        return evaluate(task.sample, Choices(choices.m), Params(centres))["u"]

    def _fit(self, task: Task, count: int | None) -> Fit:
        if isinstance(self.init, str) and self.init == "interpolate" and task.lazy:
            raise InputError("init='interpolate' needs whole columns in memory. Use 'seeded'.")
        mixed, expand = task.sample, partial(with_indicators, sizes=task.sizes)
        task = task._replace(blocks=task.blocks.map(expand), sample=expand(task.sample))
        if count is None:
            asked, plain = several_counts(self.n_clusters), task._replace(sample=mixed)
            if self.scale == "rows" and not asked:
                count_search = counting.by_score(task)
            else:
                count_search = counting.by_silhouette(plain, self._trial, asked)
            self._found(count_search)
            count = count_search.n_clusters
        search = self._search(task, count)
        fit, choices, self._completed = search.fit()
        self.objective_history_ = np.array(fit.history)
        found = evaluate(task.sample, choices, fit.params)
        cover = coverage(task.sample.x)
        cutoffs = outliers.cutoffs(found["d"], found["u"], cover)
        if fit.converged and search.merged(choices, fit.params):
            mend = "Try fewer clusters, or " + ("" if self.safeguards else "safeguards and ")
            self._notice(Message(f"Some centres have merged. {mend}", Option("m", "auto"), "."))
        if choices.ridge == weighting.STIFF:
            self._notice("The feature weights are held nearly equal: free, they slice one column.")
        return fit._replace(params=CMeans(choices, fit.params, cutoffs))

    def _publish(self) -> None:
        scaler, weights = self.scaler_, self.model_.params.weights
        for name, value in self._constants().items():
            setattr(self, f"{name}_", value)
        numbers, indicators = np.hsplit(self.model_.params.centres, [scaler.used.sum()])
        self._set_centers(numbers, indicators * np.sqrt(2))
        if weights is not None:
            # A category column gets the weights of its indicators; a column left out gets none.
            places = np.concatenate(
                [
                    np.array(self._chain.coding.inner.numeric, np.intp)[scaler.used],
                    np.repeat(
                        np.array(list(self._chain.coding.inner.categorical), np.intp), scaler.sizes
                    ),
                ]
            )
            self.feature_weights_ = np.zeros(self.cluster_centers_.shape)
            np.add.at(self.feature_weights_.T, places, weights.T)

    def _fit_source(self, X: Any, y: Any, weights: Any) -> None:
        super()._fit_source(X, y, weights)
        del self._completed

    def _training_results(self, source: Source) -> dict[str, Any]:
        completed = self._completed
        if completed is None:
            return super()._training_results(source)

        # As published, a row's last fills decide its cluster, and they remember the interpolation.
        def assess(rows: Rows) -> Columns:
            z, codes = self.scaler_.split(completed[rows.start : rows.start + len(rows.x)])
            gaps = (rows.x != rows.x) & (rows.observed() > 0)[:, None]
            restored = self.scaler_.restore(z, rows.x), self.scaler_.restore_codes(codes)
            x = np.where(gaps, self._chain.coding.decode(*restored, rows)[0], rows.x)
            return self.scorer.only(tuple(BY_ROW), rows._replace(x=x))

        return source.collect(assess)
