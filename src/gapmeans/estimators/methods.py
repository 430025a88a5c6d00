"""The table of named methods. Each is one of the estimators with some choices made."""

from typing import TYPE_CHECKING, Any, NamedTuple

import gapmeans
from gapmeans.errors import InputError, nearest

if TYPE_CHECKING:
    from gapmeans.estimators.base import Clusterer


class Method(NamedTuple):
    """A row of the table."""

    estimator: str
    settings: dict[str, Any]
    summary: str
    source: str
    as_published: dict[str, Any] | None = None
    """Further settings that `published=True` brings."""

    @property
    def online(self) -> bool:
        """Whether it learns a row at a time."""
        return self.estimator in ("OnlineFuzzyMixture", "OnlineFuzzyCMeans")

    @property
    def is_mixture(self) -> bool:
        """Whether it is a model of chances."""
        return self.estimator.endswith("Mixture")


_BEZDEK, _HATHAWAY = "Bezdek 1981", "Hathaway and Bezdek 2001"
_YANG, _SSFCM, _ONLINE = "Yang et al. 2023", "doi:10.3233/JIFS-189744", "Bodyanskiy et al. 2019"
_TEXTBOOK = {
    "criterion": "bic",
    "components": 1,
    "structure": "shared-diagonal",
    "dof": float("inf"),
    "shrinkage": 0,
    "temperature": 1,
    "robust": False,
    "log_columns": False,
    "select_columns": False,
    "heaps": False,
    "keep_restated": True,
    "ordinal_as": "category",
    "unlabelled_weight": 1,
    "blend": False,
    "gaps": "random",
    "tune_fills": False,
    "max_iter": 2000,
    "tol": 1e-8,
}


def _cmeans(summary: str, source: str, **settings: Any) -> Method:
    return Method("FuzzyCMeans", settings, summary, source)


def _weighted(summary: str, distance: str, missing: str) -> Method:
    row = _cmeans(summary, _YANG, distance=distance, missing=missing)
    return row._replace(as_published={"beta": 2.0, "sigma": None})


def _online(summary: str, **settings: Any) -> Method:
    return Method("OnlineFuzzyCMeans", settings, summary, _ONLINE)


METHODS = {
    "mixture": Method(
        "FuzzyMixture", {}, "Heavy-tailed clusters that learn their shape (default)", "gapmeans"
    ),
    "latent-class": Method(
        "FuzzyMixture",
        _TEXTBOOK,
        "Latent classes or profiles, by plain maximum likelihood",
        "Lazarsfeld and Henry 1968",
    ),
    "fcm": _cmeans("Fuzzy c-means; gaps by partial distances", _BEZDEK),
    "wds-fcm": _cmeans("Fitted on the complete rows only", _HATHAWAY, missing="drop"),
    "pds-fcm": _cmeans("Distances over the observed cells; the fastest", _HATHAWAY),
    "ocs-fcm": _cmeans("Gaps filled by a blend of the centres", _HATHAWAY, missing="optimal"),
    "nps-fcm": _cmeans("Gaps filled from the nearest centre", _HATHAWAY, missing="nearest"),
    "ocs-wfcm": _weighted("ocs-fcm with feature weights", "weighted", "optimal"),
    "nps-wfcm": _weighted("nps-fcm with feature weights", "weighted", "nearest"),
    "ocs-wkfcm": _weighted("ocs-wfcm with a kernel on each feature", "weighted-kernel", "optimal"),
    "nps-wkfcm": _weighted("nps-wfcm with a kernel on each feature", "weighted-kernel", "nearest"),
    "ssfcm1": _cmeans("Labelled rows held to their class", _SSFCM, supervision="clamp"),
    "ssfcm2": _cmeans("Labelled rows drawn towards their class", _SSFCM, supervision="penalty"),
    "sskfcm": _cmeans("ssfcm1 with a kernel", _SSFCM, supervision="clamp", distance="kernel"),
    "ssfcm-id": _cmeans(
        "ssfcm1 with gaps filled as in ocs-fcm", _SSFCM, supervision="clamp", missing="optimal"
    )._replace(as_published={"init": "interpolate"}),
    "ocs-pcm": _cmeans(
        "Possibilistic: a typicality beside each membership",
        _ONLINE,
        membership="possibilistic",
        missing="optimal",
    ),
    "noise-fcm": _cmeans(
        "A noise cluster takes the outliers", "Davé 1991", membership="noise", missing="optimal"
    ),
    "gustafson-kessel": _cmeans(
        "An ellipsoid for each cluster", "Gustafson and Kessel 1979", distance="gustafson-kessel"
    ),
    "online-mixture": Method(
        "OnlineFuzzyMixture",
        {},
        "Streams: the mixture, a row at a time (their default)",
        "gapmeans",
    ),
    "online-pds": _online("Streams: partial distances"),
    "online-ocs": _online("Streams: gaps filled by an inner loop", missing="optimal"),
    "online-pcm": _online("Streams: possibilistic", missing="optimal", membership="possibilistic"),
}

_PUBLISHED = {"m": 2.0, "scale": None, "safeguards": False}


def method(name: str, *, published: bool = False, **settings: Any) -> "Clusterer":
    """Set up a method by name.

    Parameters
    ----------
    name : str
        One of those that `gapmeans methods` lists, each with its source.
    published : bool
        True means m=2, no scaling and no safeguards, unless given otherwise: the method as its
        paper has it, errata mended.
    **settings
        For its estimator.

    Returns
    -------
    FuzzyMixture, FuzzyCMeans, OnlineFuzzyMixture or OnlineFuzzyCMeans
        Unfitted.

    Examples
    --------
    >>> gm.method("ocs-wkfcm", n_clusters=3)
    FuzzyCMeans(distance='weighted-kernel', missing='optimal', n_clusters=3)
    """
    if name not in METHODS:
        hint = nearest(str(name), METHODS)
        raise InputError(f"There is no method {name!r}.{hint} `gapmeans methods` lists them.")
    row = METHODS[name]
    if published and row.is_mixture:
        raise InputError("The mixture has no published form. Choose a method from a paper.")
    estimator = getattr(gapmeans, row.estimator)()  # The package imports it only now.
    known = estimator.get_params()
    for key in (key for key in settings if key not in known):
        raise InputError(f"{name} has no setting {key!r}.{nearest(key, known)}")
    paper = _PUBLISHED | (row.as_published or {}) if published else {}
    return estimator.set_params(**(row.settings | paper | settings))
