"""Soft clustering of tables with gaps.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

_HOMES = {
    "Bounded": "data.bounded",
    "ClusterImputer": "estimators.imputer",
    "FuzzyCMeans": "estimators.cmeans",
    "FuzzyMixture": "estimators.mixture",
    "InputError": "errors",
    "Model": "jobs.interface",
    "Notice": "errors",
    "OnlineFuzzyCMeans": "stream.estimators.cmeans",
    "OnlineFuzzyMixture": "stream.estimators.mixture",
    "Result": "jobs.interface",
    "cluster": "clustering",
    "compare": "experiments.experiment",
    "load": "loading",
    "mask_at_random": "experiments.masking",
    "method": "estimators.methods",
}
_MODULES = {"metrics": "metrics", "plot": "results.report.plot"}
__all__ = sorted(_HOMES | _MODULES)

if TYPE_CHECKING:
    from gapmeans import metrics as metrics
    from gapmeans.clustering import cluster as cluster
    from gapmeans.data.bounded import Bounded as Bounded
    from gapmeans.errors import InputError as InputError
    from gapmeans.errors import Notice as Notice
    from gapmeans.estimators.cmeans import FuzzyCMeans as FuzzyCMeans
    from gapmeans.estimators.imputer import ClusterImputer as ClusterImputer
    from gapmeans.estimators.methods import method as method
    from gapmeans.estimators.mixture import FuzzyMixture as FuzzyMixture
    from gapmeans.experiments.experiment import compare as compare
    from gapmeans.experiments.masking import mask_at_random as mask_at_random
    from gapmeans.jobs.interface import Model as Model
    from gapmeans.jobs.interface import Result as Result
    from gapmeans.loading import load as load
    from gapmeans.results.report import plot as plot
    from gapmeans.stream.estimators.cmeans import OnlineFuzzyCMeans as OnlineFuzzyCMeans
    from gapmeans.stream.estimators.mixture import OnlineFuzzyMixture as OnlineFuzzyMixture


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
