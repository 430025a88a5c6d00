"""How an estimator was fitted and takes its columns, as plain data for the report."""

from dataclasses import replace

from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.estimators.mixture_settings import is_open
from gapmeans.mixture.covariances import LowRank
from gapmeans.results.diagnostics.findings import Fitting, Treatment
from gapmeans.tables import Table


def fitting(
    estimator: Clusterer, table: Table, seed: int, max_missing: float | None, n_draws: int
) -> Fitting:
    """How an estimator was fitted to a table."""
    given = estimator.get_params()
    found = Fitting(
        seed=seed,
        converged=estimator.converged_,
        online=estimator.online,
        scale=given.get("scale"),
        fuzzifier=estimator.fuzzifier,
        beta=getattr(estimator, "beta_", None),
        sigma=getattr(estimator, "sigma_", None),
        max_missing=max_missing,
        n_draws=n_draws,
    )
    if not isinstance(estimator, FuzzyMixture):
        return found
    chain, scales = estimator.preprocessing, estimator.model_.params.scales
    x = chain.coding.encode(chain.schema.encode(table.dataset, "the model")).x
    wild = chain.scaler.wild_cells(x)
    return replace(
        found,
        settings=estimator.settled().get_params() | {"bootstrap": estimator.bootstrap},
        chosen=[name for name, value in given.items() if is_open(value)],
        factors=scales.loadings.shape[1] if isinstance(scales, LowRank) else 0,
        wild_cells=int(wild.sum()),
        unfitted_rows=int(chain.scaler.too_wild(wild, x).sum()) if wild.any() else 0,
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
        origins={str(name): at for name, at in getattr(estimator, "log_columns_", {}).items()},
        heaps={names[j]: values for j, values in estimator.heaps_.items()},
        restated={
            names[j]: [names[i] for i in others]
            for j, others in getattr(estimator, "restated_", {}).items()
        },
        low_gaps=[names[j] for j in estimator.low_gap_columns_],
        doubtful_gaps=[names[j] for j in estimator.doubtful_gap_columns_],
        curves={names[j]: curve for j, curve in estimator.gap_curves().items()},
    )
