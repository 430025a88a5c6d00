"""The methods of a comparison: set up from names, estimators and settings, and run on a draw."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray
from sklearn.base import clone

from gapmeans.errors import InputError, nearest, quietly
from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.methods import METHODS, method
from gapmeans.estimators.settings import check_count
from gapmeans.experiments import baselines, foreign, grids
from gapmeans.experiments.baselines import BASELINES
from gapmeans.experiments.trials import Draw, HiddenCells
from gapmeans.messages import Option

_NEEDS = {
    "beta": ("distance", "weighted"),
    "sigma": ("distance", "kernel"),
    "alpha": ("supervision", "penalty"),
}
"""Settings of c-means that do nothing unless another has this word in it."""


class Contender(NamedTuple):
    """A method with all its settings fixed."""

    name: str
    method: Any
    """An unfitted estimator, ours or another's, or the name of a baseline."""
    count: Any
    scale: bool = True
    """Whether another's estimator gets z-scores."""

    @property
    def takes_labels(self) -> bool:
        """Whether it is shown the labelled rows. The others never see a class."""
        if isinstance(self.method, str):
            return BASELINES[self.method][1] == baselines.CLASSIFIER
        ours = isinstance(self.method, Clusterer)
        return ours and bool(self.method.get_params().get("supervision"))

    def run(self, draw: Draw, x: Any, hidden: HiddenCells) -> dict[str, Any]:
        """Its scores on a draw or, under "problem", why it could not run.

        Our methods are given `x`, the drawn table with its bounds; others get their limits.
        """
        guided, start = self.takes_labels and bool((draw.y >= 0).any()), time.perf_counter()
        try:
            with quietly():
                labels, fills, helped = self._fit(draw, x, guided)
        except ValueError as error:  # scikit-learn's refusals as well as our own
            problem = error.message if isinstance(error, InputError) else str(error)
            return {"uses_labels": guided, "problem": problem}
        return {
            "uses_labels": guided,
            "helped": helped,
            "seconds": time.perf_counter() - start,
            "fill_rmse": hidden.rmse(fills) if len(hidden) and fills is not None else None,
            **draw.agreement(labels, named=guided),
        }

    def _fit(self, draw: Draw, x: Any, guided: bool) -> tuple[NDArray, NDArray | None, bool]:
        """The labels, any fills, and whether the gaps had to be filled for it."""
        if isinstance(self.method, Clusterer):
            fitted = clone(self.method)
            if fitted.random_state is None:
                fitted.set_params(random_state=draw.seed)
            if self.takes_labels and not guided:
                fitted.set_params(supervision=None)
            fitted.fit(draw.table if fitted.online else x, draw.y if guided else None)
            return fitted.labels_, fitted.assess(x, fill=True)["x"], False
        if not isinstance(self.method, str):
            return foreign.fit(self.method, draw.table, draw.seed, self.scale)
        imputer, model = BASELINES[self.method]
        features, numbers = baselines.fill(draw.table, imputer)
        if self.takes_labels:
            return baselines.classify(features, draw.y), numbers, False
        return baselines.group(features, model, self.count, draw.seed), numbers, False


def named(methods: Iterable[Any]) -> dict[str, Any]:
    """Each method under its own name. Estimators of one class are told apart by a number."""
    found: dict[str, Any] = {}
    for own in methods:
        if isinstance(own, str):
            found[own.strip().lower()] = own
            continue
        names = (foreign.name_of(own) + f" ({n})" * (n > 1) for n in range(1, len(found) + 2))
        found[next(name for name in names if name not in found)] = own
    return found


def _method(given: Any, published: bool) -> Any:
    """The estimator that an entry of `methods` stands for, or a baseline's name."""
    if not isinstance(given, str):
        return foreign.copy_of(given)
    if (name := given.strip().lower()) in BASELINES:
        return name
    if name not in METHODS:
        raise InputError(
            f"There is no method {name!r}.{nearest(name, [*METHODS, *BASELINES])} "
            f"`gapmeans methods` lists them, and the baselines are {', '.join(BASELINES)}."
        )
    if METHODS[name].estimator == "FuzzyMixture":
        return method(name, supervision="clamp")
    return method(name, published=published)


def _takes(own: Any) -> set[str]:
    """The names of the settings that reach it."""
    if isinstance(own, str):
        return {"n_clusters"}
    return {*foreign.names_of(own), *([] if isinstance(own, Clusterer) else ["scale"])}


def _idle(own: Any, settings: Mapping[str, Any]) -> set[str]:
    """The settings that one of our methods has and makes no use of."""
    now = own.get_params() | dict(settings) if isinstance(own, Clusterer) else {}
    return {key for key, (by, word) in _NEEDS.items() if by in now and word not in str(now[by])}


def _contender(name: str, own: Any, settings: Mapping[str, Any]) -> Contender:
    if "n_clusters" in settings and isinstance(own, str | Clusterer):
        check_count("n_clusters", settings["n_clusters"], ("auto",))
    if isinstance(own, str):
        return Contender(name, own, settings["n_clusters"])
    own, names = foreign.copy_of(own), foreign.names_of(own)
    if stated := {names[key]: value for key, value in settings.items() if key in names}:
        own.set_params(**stated)
    try:
        if isinstance(own, Clusterer):
            own.check_settings()
    except InputError as error:
        raise InputError(f"For {name}: ", error.message) from None
    count = foreign.settings_of(own).get(names.get("n_clusters", ""))
    return Contender(name, own, count, settings.get("scale", "standard") not in (None, "none"))


def _variants(name: str, own: Any, settings: Mapping[str, Any]) -> Iterator[Contender]:
    """One for each point of the grid, less those that differ in an idle setting alone."""
    taken = {key: value for key, value in settings.items() if key in _takes(own)}
    for point, _ in grids.points(taken):
        _contender(name, own, point)  # A wrong value is refused even where it is idle.
    used = {key: value for key, value in taken.items() if key not in _idle(own, taken)}
    return (_contender(name + words, own, point) for point, words in grids.points(used))


def set_up(
    methods: Mapping[str, Any], n_classes: int, published: bool, settings: Mapping[str, Any]
) -> list[Contender]:
    """Each setting goes to the methods that have it. One that is wrong is refused here.

    A method that is given by its name or its class has a cluster for each class, unless told.
    """
    if "random_state" in settings:
        raise InputError(
            "Each trial has its own random_state. Change them all with ", Option("seed"), "."
        )
    contenders: list[Contender] = []
    known = {"n_clusters"}
    for name, given in methods.items():
        known |= _takes(own := _method(given, published))
        count = {"n_clusters": n_classes} if isinstance(given, str | type) else {}
        contenders += _variants(name, own, {**count, **settings})
    for key in (key for key in settings if key not in known):
        raise InputError(f"None of these methods has a setting {key!r}.{nearest(key, known)}")
    return contenders
