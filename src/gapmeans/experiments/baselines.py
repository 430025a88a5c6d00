"""What is usually done with gaps: fill them with scikit-learn, then cluster or classify."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

from gapmeans.data.schema import Schema
from gapmeans.errors import InputError
from gapmeans.messages import Option

_IMPUTERS: dict[str, Callable[..., Any]] = {
    "mean": SimpleImputer,
    "knn": KNNImputer,
    "iterative": partial(IterativeImputer, random_state=0, skip_complete=True),
}
_CLUSTERERS: dict[str, Callable[..., Any]] = {
    "kmeans": partial(KMeans, n_init=10),
    "gmm": partial(GaussianMixture, covariance_type="tied", n_init=3),
}
CLASSIFIER = "logistic"
BASELINES = {
    f"{imputer}-{model}": (imputer, model)
    for model in (*_CLUSTERERS, CLASSIFIER)
    for imputer in _IMPUTERS
}
_MOST_CLUSTERS, _SILHOUETTE_ROWS = 12, 4000


class Filled(NamedTuple):
    """A table without its gaps."""

    features: NDArray
    """z-scores, then a 0/1 column for each category."""
    numbers: NDArray
    """The numeric columns, in original units."""


class Coded:
    """A table as scikit-learn takes it. Its `features` are the numbers, scaled by their observed
    cells, and then a 0/1 column for each category; a gap is NaN."""

    def __init__(self, table: Any, scale: bool = True) -> None:
        schema, rows = Schema.learn(table)
        self._scaler, self._width = StandardScaler(with_mean=scale, with_std=scale), rows.x.shape[1]
        parts = [self._scaler.fit_transform(rows.x) if self._width else rows.x]
        for codes, size in zip(rows.codes.T, schema.sizes, strict=True):
            parts.append(np.vstack([np.eye(size), np.full(size, np.nan)])[codes])
        self.features = np.hstack(parts)

    def filled(self, imputer: str) -> NDArray:
        """The features, filled by "mean", "knn" or "iterative"."""
        return _IMPUTERS[imputer](keep_empty_features=True).fit_transform(self.features)

    def numbers(self, features: NDArray) -> NDArray:
        """The numeric columns of such features, in original units."""
        own = features[:, : self._width]
        return self._scaler.inverse_transform(own) if self._width else own


def fill(table: Any, imputer: str) -> Filled:
    """Scale a table by its observed cells, and fill it by "mean", "knn" or "iterative"."""
    features = (coded := Coded(table)).filled(imputer)
    return Filled(features, coded.numbers(features))


def group(features: NDArray, model: str, count: Any, seed: int) -> NDArray:
    """Cluster by "kmeans" or "gmm". A count of "auto" takes the best silhouette from 2 to 12."""
    if count != "auto":
        return _CLUSTERERS[model](count, random_state=seed).fit_predict(features)
    counts = range(2, min(_MOST_CLUSTERS + 1, len(features)))
    score = partial(silhouette_score, features, sample_size=_SILHOUETTE_ROWS, random_state=seed)
    return max((group(features, model, count, seed) for count in counts), key=score)


def classify(features: NDArray, y: NDArray) -> NDArray:
    """Each row's class, by logistic regression on the rows whose `y` is not −1."""
    if not (known := y >= 0).any():
        raise InputError("It needs labelled rows. Give their share with ", Option("labelled"), ".")
    return LogisticRegression(max_iter=1000).fit(features[known], y[known]).predict(features)
