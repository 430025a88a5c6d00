"""The base of all estimators: labels, memberships, distances and imputations for new rows."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin
from sklearn.base import TransformerMixin as Transformer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gapmeans.blocks.local import thread_count
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.scores import Columns
from gapmeans.cmeans.model import CMeans
from gapmeans.data.schema import Schema
from gapmeans.data.sources import UserSource, guided, open_source
from gapmeans.data.weights import checked_weights
from gapmeans.errors import InputError
from gapmeans.estimators.scorer import Scorer
from gapmeans.mixture.model import Mixture
from gapmeans.mixture.selection.counts import CountSearch
from gapmeans.preprocessing.chain import Preprocessing
from gapmeans.transforms.scaling import Scaler


class State(NamedTuple):
    """What a model file keeps of an estimator."""

    kind: str
    settings: dict[str, Any]
    preprocessing: Preprocessing
    model: Mixture | CMeans
    classes: list[Any]
    unseen: NDArray | None
    tails: NDArray | None
    objective: float
    n_iter: int
    converged: bool
    log_likelihood: float


def _plain(setting: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(setting, Mapping):
        return {str(column): _plain(value) for column, value in setting.items()}
    if isinstance(setting, Collection) and not isinstance(setting, str):
        return [*map(_plain, setting)]
    if setting == np.inf:
        return "inf"
    return setting.item() if isinstance(setting, np.generic) else setting


class Clusterer(ClassNamePrefixFeaturesOutMixin, Transformer, ClusterMixin, BaseEstimator):
    """The interface that other packages use. A subclass has `fit`, `scorer` and `to_state`."""

    online: ClassVar[bool] = True
    """It learns a row at a time, takes no labels, and cannot be refitted to a resample."""
    probabilistic: ClassVar[bool] = False
    """Its memberships are posterior probabilities."""

    _count_search: CountSearch | None = None
    gaps_: str = "random"
    notices_: list[str]
    objective_: float
    n_iter_: int
    converged_: bool
    n_jobs: int | None
    model_: Mixture | CMeans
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
    def count_search(self) -> CountSearch | None:
        """How the count was found, if it was."""
        return self._count_search

    @property
    def scorer(self) -> Scorer:
        """The fitted model with its preprocessing."""
        raise NotImplementedError

    @property
    def preprocessing(self) -> Preprocessing:
        """The transforms between the table's columns and the model's."""
        return self.scorer.chain

    @property
    def schema_(self) -> Schema:
        """The columns of the fit."""
        return self.preprocessing.schema

    @property
    def scaler_(self) -> Scaler:
        """The scales of the columns as the model sees them."""
        return self.preprocessing.scaler

    def to_state(self) -> State:
        """What a model file keeps."""
        raise NotImplementedError

    def _state(self, kind: str, settings: dict[str, Any]) -> State:
        del settings["n_jobs"]  # It belongs to the machine, not to the model.
        if not isinstance(settings["random_state"], int | np.integer):
            settings["random_state"] = None
        if not isinstance(settings.get("init", ""), str):
            settings["init"] = np.asarray(settings["init"], np.float64)
        plain = {name: _plain(value) for name, value in settings.items()}
        ending = float(self.objective_), int(self.n_iter_), bool(self.converged_)
        own, likelihood = self.scorer, float(getattr(self, "log_likelihood_", np.nan))
        return State(
            kind,
            plain,
            own.chain,
            own.model,
            self.classes,
            own.unseen,
            own.tails,
            *ending,
            likelihood,
        )

    def light(self) -> Self:
        """A copy without the training rows' results: quick to send, and safe from a later fit."""
        light = object.__new__(type(self))
        light.__dict__.update({k: v for k, v in vars(self).items() if k not in BY_ROW.values()})
        return light

    def _asking(self, *names: str) -> Callable[[Rows], Columns]:
        return partial(self.scorer.only, names)

    def _open(self, X: Any) -> UserSource:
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
        return self._open(X).collect(partial(self.scorer.explain, flagged))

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
