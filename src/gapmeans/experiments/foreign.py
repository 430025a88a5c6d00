"""Anyone's method in a comparison: an estimator with scikit-learn's `fit_predict`."""

import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from gapmeans.errors import InputError
from gapmeans.experiments import baselines

_REFUSAL = re.compile(r"\bnans?\b|missing value", re.IGNORECASE)


def imported(name: str) -> Any:
    """What "module:name" stands for. The module may lie in the working folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{name!r} could not be imported as MODULE:NAME: {error}.") from None


def name_of(estimator: Any) -> str:
    """Its class's name, or those of a pipeline's steps."""
    if isinstance(estimator, Pipeline):
        return "+".join(name_of(step) for _, step in estimator.steps if hasattr(step, "fit"))
    return (estimator if isinstance(estimator, type) else type(estimator)).__name__


def copy_of(given: Any) -> Any:
    """An unfitted copy of an estimator, or a new one of a class."""
    if not hasattr(given, "fit_predict"):
        raise InputError(
            f"{name_of(given)} is no clusterer: it has no fit_predict. A method is a name, a "
            "scikit-learn clusterer, or a pipeline that ends with one."
        )
    try:
        return given() if isinstance(given, type) else clone(given, safe=False)
    except TypeError as error:
        raise InputError(f"{name_of(given)} could not be set up: {error}") from None


def settings_of(estimator: Any) -> dict[str, Any]:
    """Its parameters and its steps', if it has any."""
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def names_of(estimator: Any) -> dict[str, str]:
    """Its parameter for each setting. A last step's need no prefix, and its count is n_clusters."""
    if not isinstance(estimator, Pipeline):
        own = {key: key for key in settings_of(estimator)}
        return ({"n_clusters": "n_components"} if "n_components" in own else {}) | own
    name, last = estimator.steps[-1]
    short = {key: f"{name}__{own}" for key, own in names_of(last).items()}
    return short | {key: key for key in settings_of(estimator)}


def _labels(estimator: Any, features: NDArray) -> NDArray:
    """Any negative label is −1: HDBSCAN has three."""
    labels = np.asarray(estimator.fit_predict(np.copy(features)))
    if labels.shape != (len(features),):
        raise InputError(f"fit_predict gave shape {labels.shape}, not a label for each row.")
    return np.maximum(labels, -1) if labels.dtype.kind in "if" else labels


def _labels_despite_gaps(estimator: Any, features: NDArray) -> NDArray | None:
    """None if it refuses the gaps, or clusters no row that has one."""
    incomplete = np.isnan(features).any(axis=1)
    try:
        labels = _labels(estimator, features)
    except ValueError as error:
        if incomplete.any() and _REFUSAL.search(str(error)):
            return None
        raise
    return None if incomplete.any() and (labels[incomplete] == -1).all() else labels


def _fills(fitted: Any, features: NDArray) -> NDArray | None:
    """Those of its own `impute`, or of the imputer that a pipeline begins with."""
    if hasattr(fitted, "impute"):
        filled = np.asarray(fitted.impute(np.copy(features)), float)
    elif isinstance(fitted, Pipeline) and name_of(fitted[0]).endswith("Imputer"):
        filled = np.asarray(fitted[0].transform(np.copy(features)), float)
    else:
        return None
    return filled if filled.shape == features.shape else None


def _seeded(estimator: Any, seed: int) -> Any:
    copy = clone(estimator, safe=False)
    for key, value in settings_of(copy).items():
        if key.rpartition("__")[2] == "random_state" and value is None:
            copy.set_params(**{key: seed})
    return copy


def fit(estimator: Any, table: Any, seed: int, scale: bool) -> tuple[NDArray, NDArray | None, bool]:
    """Its labels, any fills of the numeric columns, and whether the gaps were filled for it."""
    coded, fitted = baselines.Coded(table, scale), _seeded(estimator, seed)
    labels = _labels_despite_gaps(fitted, coded.features)
    if labels is None:
        return _labels(_seeded(estimator, seed), coded.filled("knn")), None, True
    fills = _fills(fitted, coded.features)
    return labels, None if fills is None else coded.numbers(fills), False
