"""What is tuned on a sample after the fit: the temperature, outlier cutoffs and imputation
model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import outliers
from gapmeans.blocks.task import Task
from gapmeans.mixture import predictive
from gapmeans.mixture.covariances import Diagonal, LowRank, Structure
from gapmeans.mixture.em import Params
from gapmeans.mixture.model import Filling, Mixture, only, remoteness
from gapmeans.mixture.selection import calibration, fillers, relevance, rules
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.specification import Specification
from gapmeans.transforms.missingness import MissingnessModel


class Samples(NamedTuple):
    """What selection leaves of its work on the sample."""

    every: Explorer
    """The transformed sample in all columns."""
    part: Explorer
    """Enough of it for the count, in the relevant columns."""
    doubts: MissingnessModel
    reach: NDArray | None
    """These two are as in `Filling`."""


def tuned(
    task: Task,
    specification: Specification,
    params: Params,
    samples: Samples,
    temperature: float | None,
    tune_fills: bool,
    robust: bool,
) -> Mixture:
    """The whole model of a fit. Its temperature is calibrated unless one is given."""
    (transform, kept, structure, setting), (every, part, doubts, reach) = specification, samples
    rows = only(kept, every.rows)
    u, report = predictive.of_clusters(rows, params)
    parts = u if params.clusters is None else predictive.posterior(rows, params)[0]
    importances = np.zeros(len(kept))
    importances[kept] = relevance.importances(rows, setting.sizes, parts)
    plain = Filling(transform, (params,), np.ones(every.p), fillers.support(task), doubts, reach)
    return Mixture(
        structure="low-rank" if structure.form is LowRank else structure.name,
        transform=transform,
        importances=importances,
        params=params,
        rest=None
        if kept.all()
        else _common_distribution(every.with_columns(~kept), params, robust),
        temperature=temperature or calibration.temperature(part, params, structure, task.n_rows),
        cutoffs=outliers.cutoffs(*remoteness(rows, u, report.q)),
        filling=_filling(task, every, plain, parts, structure, kept.all(), tune_fills),
    )


def _common_distribution(others: Explorer, like: Params, robust: bool) -> Params:
    """One cluster, of the columns that do not tell the clusters apart."""
    name = "diagonal" if others.p < 2 else "low-rank" if others.p > rules.MANY_COLUMNS else "shared"
    start = others.start(np.ones((others.n, 1)), shape := others.shape(name), like.dof)
    return others.resume(start._replace(background=start.background * robust), shape, 8).params


def _filling(
    task: Task,
    every: Explorer,
    plain: Filling,
    u: NDArray,
    structure: Structure,
    covers_all: bool | np.bool_,
    tune: bool,
) -> Filling:
    """From the `plain` one, which has just the fit's own mixture."""
    (params,), shape, many = plain.models, structure, every.p > rules.MANY_COLUMNS
    # Fills gain from correlations that the clusters do without.
    if not covers_all or (tune and structure.form is Diagonal):
        shape = every.shape("low-rank" if many else "shrunk", u.shape[1])
        own = every.fit(u, shape, params.dof, sweeps=3).params._replace(clusters=params.clusters)
        plain = plain._replace(models=(own,))
    factored = every.wide or (structure.form is LowRank and many)
    return fillers.refine(task, every, plain, shape, factored) if tune else plain
