"""How an estimator was fitted and takes its columns, as plain data for the report."""

from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.results.diagnostics.findings import Fitting, Treatment


def fitting(estimator: Clusterer, seed: int, max_missing: float | None, n_draws: int) -> Fitting:
    """How an estimator was fitted."""
    mixture = estimator if isinstance(estimator, FuzzyMixture) else None
    return Fitting(
        seed=seed,
        converged=estimator.converged_,
        online=estimator.online,
        scale=estimator.get_params().get("scale"),
        fuzzifier=estimator.fuzzifier,
        structure=mixture.structure_ if mixture else None,
        dof=mixture.model_.params.dof if mixture else None,
        max_missing=max_missing,
        n_draws=n_draws,
    )


def treatment(estimator: Clusterer) -> Treatment:
    """How a fitted estimator takes its columns."""
    names = [str(name) for name in estimator.schema_.names or ()]
    kinds = dict(zip(names, estimator.kinds_, strict=True))
    if not isinstance(estimator, BatchClusterer):
        return Treatment(kinds)
    pairs = zip(names, estimator.transforms_, strict=True)
    return Treatment(
        kinds,
        transforms={name: how for name, how in pairs if how != "none"},
        heaps={names[j]: values for j, values in estimator.heaps_.items()},
        low_gaps=[names[j] for j in estimator.low_gap_columns_],
        doubtful_gaps=[names[j] for j in estimator.doubtful_gap_columns_],
        curves={names[j]: curve for j, curve in estimator.gap_curves().items()},
    )
