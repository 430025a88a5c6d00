"""The peers that `gapmeans.compare` does not have."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import HDBSCAN, SpectralClustering
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.mixture import GaussianMixture

from gapmeans.data.schema import Schema
from gapmeans.experiments import baselines
from gapmeans.transforms.scaling import likeliest


def forest_fill(table: Any) -> tuple[NDArray, NDArray]:
    """The numbers and the categories, filled as missForest does: 3 rounds of 30 extra trees."""
    schema, rows = Schema.learn(table)
    mean, deviation = np.nanmean(rows.x, axis=0), np.nanstd(rows.x, axis=0) + 1e-12
    indicators = (
        np.vstack([np.eye(size), np.full(size, np.nan)])[codes]
        for codes, size in zip(rows.codes.T, schema.sizes, strict=True)
    )
    trees = ExtraTreesRegressor(30, random_state=0)
    imputer = IterativeImputer(
        trees, max_iter=3, random_state=0, skip_complete=True, keep_empty_features=True
    )
    filled = imputer.fit_transform(np.hstack([(rows.x - mean) / deviation, *indicators]))
    z, chances = np.hsplit(filled, [rows.x.shape[1]])
    return mean + z * deviation, likeliest(chances, schema.sizes)


def shifted_fill(x: NDArray, seed: int) -> NDArray:
    """The custom in proteomics: draws 1.8 deviations below a column's mean, and 0.3 wide."""
    draws = np.random.default_rng(seed).normal(-1.8, 0.3, x.shape)
    return np.where(x == x, x, np.nanmean(x, axis=0) + np.nanstd(x, axis=0) * draws)


def knn_kmeans(x: NDArray, count: int | str, seed: int) -> NDArray:
    """KNNImputer and KMeans, with the silhouette for a count of "auto"."""
    return baselines.group(baselines.fill(x, "knn").features, "kmeans", count, seed)


def umap(features: NDArray, seed: int) -> NDArray:
    """An embedding in five dimensions, by 15 neighbours."""
    from umap import UMAP

    return UMAP(15, 5, random_state=seed).fit_transform(features)


def group(features: NDArray, model: str, count: int | str, seed: int) -> NDArray:
    """A peer's labels. HDBSCAN's noise is a cluster of its own."""
    if model == "genie":
        from genieclust import Genie

        return Genie(count).fit_predict(features)
    if model == "spectral":
        graph = {"affinity": "nearest_neighbors", "n_neighbors": 10}
        return SpectralClustering(count, **graph, random_state=seed).fit_predict(features)
    if model == "hdbscan":
        least = max(len(features) // 50, 5)
        return HDBSCAN(least, copy=True).fit_predict(features).clip(-1) + 1
    return baselines.group(features, model, count, seed)


def classify(features: NDArray, y: NDArray, model: str, seed: int) -> NDArray:
    """Each row's class, learnt from the labelled rows."""
    if model == "logistic":
        return baselines.classify(features, y)
    trees = ExtraTreesClassifier(random_state=seed)
    return trees.fit(features[y >= 0], y[y >= 0]).predict(features)


def knn_gmm(x: NDArray, counts: list[int], covariance: str, seed: int) -> NDArray:
    """The memberships of KNNImputer and GaussianMixture, at the count with the best BIC."""
    features = baselines.fill(x, "knn").features
    fits = (
        GaussianMixture(count, covariance_type=covariance, n_init=3, random_state=seed).fit(
            features
        )
        for count in counts
    )
    return min(fits, key=lambda fit: fit.bic(features)).predict_proba(features)


def stepmix(x: NDArray, counts: list[int], seed: int) -> NDArray:
    """The memberships of StepMix's latent classes of 0/1 items, at the count with the best BIC."""
    from stepmix import StepMix

    settings = {"n_init": 3, "random_state": seed, "verbose": 0, "progress_bar": 0}
    fits = (StepMix(count, measurement="binary_nan", **settings).fit(x) for count in counts)
    return min(fits, key=lambda fit: fit.bic(x)).predict_proba(x)
