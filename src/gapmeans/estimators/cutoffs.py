"""Outlier cutoffs of a weighted fit, measured on an unweighted sample.

A weight says how many people a row stands for, not how usual it is among the rows. A fit that a few
heavy rows have drawn to themselves would find all the others far away.
"""

from numpy.typing import NDArray

from gapmeans.blocks import outliers
from gapmeans.blocks.rows import Rows, coverage
from gapmeans.cmeans.model import CMeans
from gapmeans.mixture import predictive, surprise
from gapmeans.mixture.em import Params
from gapmeans.mixture.model import Mixture, only, remoteness
from gapmeans.transforms.scaling import Scaler


def _mistaken(taken: NDArray, odd: NDArray) -> bool:
    """Whether most of the rows that a background, or a cluster of noise, has `taken` are usual."""
    return bool(2 * odd[taken].sum() < taken.sum())


def _of_cmeans(rows: Rows, model: CMeans, scaler: Scaler) -> CMeans:
    found, params = model.score(rows, scaler, False), model.params
    far = found.distances, found.memberships, coverage(scaler.indicators(rows).x)
    cutoffs, taken = outliers.cutoffs(*far), found.outlier_scores > 0.5
    if params.noise is not None and _mistaken(taken, outliers.ratios(*far, cutoffs) > 1):
        params = params._replace(noise=float(cutoffs.max()))
    return model._replace(params=params, cutoffs=cutoffs)


def _checked(rows: Rows, params: Params, odd: NDArray) -> Params:
    taken = predictive.posterior(rows, params)[1].background > 0.5
    return params._replace(background=0.0) if _mistaken(taken, odd) else params


def _of_mixture(rows: Rows, model: Mixture) -> Mixture:
    entered, seen = model.enter(rows), model.filling.transform.apply(rows)
    (u, report), whole = predictive.of_clusters(entered, model.params), model.filling.models[0]
    cutoffs = outliers.cutoffs(*(far := remoteness(entered, u, report.q)))
    limit = surprise.limit(seen, whole, model.surprise_rows)
    odd = surprise.Surprise(whole, limit, model.surprise_rows).excess(seen) >= 1
    odd |= outliers.ratios(*far, cutoffs) > 1
    others = only(~model.relevant, model.transform.apply(rows))
    return model._replace(
        params=_checked(entered, model.params, odd),
        rest=model.rest and _checked(others, model.rest, odd),
        cutoffs=cutoffs,
        surprise=limit,
    )


def measured_on(rows: Rows, model: Mixture | CMeans, scaler: Scaler) -> Mixture | CMeans:
    """The model with the limits that suit these scaled rows."""
    rows = rows.take(rows.observed() > 0)
    if isinstance(model, CMeans):
        return _of_cmeans(rows, model, scaler)
    return _of_mixture(rows, model)
