"""The methods of a comparison: set up from their names, and run on a draw."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray
from sklearn.base import clone

from gapmeans.errors import InputError, nearest, quietly
from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.methods import METHODS, method
from gapmeans.estimators.settings import check_count
from gapmeans.experiments import baselines
from gapmeans.experiments.baselines import BASELINES
from gapmeans.experiments.trials import Draw, HiddenCells
from gapmeans.messages import Option


class Contender(NamedTuple):
    """A method with its unfitted estimator, or a baseline, which has none."""

    name: str
    count: Any
    estimator: Clusterer | None = None

    @property
    def takes_labels(self) -> bool:
        """Whether it is shown the labelled rows. The others never see a class."""
        if self.estimator is None:
            return BASELINES[self.name][1] == baselines.CLASSIFIER
        return bool(self.estimator.get_params().get("supervision"))

    def run(self, draw: Draw, x: Any, hidden: HiddenCells) -> dict[str, Any]:
        """Its scores on a draw or, under "problem", why it could not run.

        A method is given `x`, the drawn table with its bounds; a baseline gets their limits.
        """
        guided, start = self.takes_labels and bool((draw.y >= 0).any()), time.perf_counter()
        try:
            with quietly():
                labels, fills = self._fit(draw, x, guided)
        except ValueError as error:  # scikit-learn's refusals as well as our own
            problem = error.message if isinstance(error, InputError) else str(error)
            return {"uses_labels": guided, "problem": problem}
        return {
            "uses_labels": guided,
            "seconds": time.perf_counter() - start,
            "fill_rmse": hidden.rmse(fills) if len(hidden) else None,
            **draw.agreement(labels, named=guided),
        }

    def _fit(self, draw: Draw, x: Any, guided: bool) -> tuple[NDArray, NDArray]:
        if self.estimator is not None:
            fitted = clone(self.estimator).set_params(random_state=draw.seed)
            if self.takes_labels and not guided:
                fitted.set_params(supervision=None)
            fitted.fit(draw.table if fitted.online else x, draw.y if guided else None)
            return fitted.labels_, fitted.assess(x, fill=True)["x"]
        imputer, model = BASELINES[self.name]
        features, numbers = baselines.fill(draw.table, imputer)
        if self.takes_labels:
            return baselines.classify(features, draw.y), numbers
        return baselines.group(features, model, self.count, draw.seed), numbers


def set_up(names: Sequence[str], published: bool, settings: Mapping[str, Any]) -> list[Contender]:
    """Each setting goes to the methods that have it. One that is wrong is refused here."""
    count, contenders, known = settings["n_clusters"], [], {"n_clusters"}
    check_count("n_clusters", count, ("auto",))
    if "random_state" in settings:
        raise InputError(
            "Each trial has its own random_state. Change them all with ", Option("seed"), "."
        )
    for name in names:
        if name in BASELINES:
            contenders.append(Contender(name, count))
            continue
        if name not in METHODS:
            raise InputError(
                f"There is no method {name!r}.{nearest(name, [*METHODS, *BASELINES])} "
                f"`gapmeans methods` lists them, and the baselines are {', '.join(BASELINES)}."
            )
        if METHODS[name].estimator == "FuzzyMixture":
            estimator = method(name, supervision="clamp")
        else:
            estimator = method(name, published=published)
        known.update(own := estimator.get_params())
        estimator.set_params(**{key: value for key, value in settings.items() if key in own})
        try:
            estimator.check_settings()
        except InputError as error:
            raise InputError(f"For {name}: ", error.message) from None
        contenders.append(Contender(name, count, estimator))
    for key in (key for key in settings if key not in known):
        raise InputError(f"None of these methods has a setting {key!r}.{nearest(key, known)}")
    return contenders
