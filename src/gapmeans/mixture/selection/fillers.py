"""The ensemble of mixtures that imputes missing cells.

The clustering is regularised so that it finds groups, which is not what predicts a cell best. So
fills average over the clusters' own distributions and three finer mixtures, which can follow a
curved cluster. Each has half the components of the last, and starts from its own random completion.
Many columns that a few factors explain get a single low-rank distribution in their place.
"""

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import progress
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.scores import LEVEL
from gapmeans.blocks.task import Support, Task
from gapmeans.mixture import predictive, relations
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.em import Params, select
from gapmeans.mixture.fills import NUDGE
from gapmeans.mixture.model import Filling
from gapmeans.mixture.selection.explorer import Explorer

_MOST_PARTS, _ROWS_PER_PART, _MOST_NUMBERS = 16, 25, 60_000
_LEAST_ROWS = 3
_SWEEPS = 8
_PILE = 0.05
"""The share of a column's cells that makes a pile on its limit."""
_HIDDEN, _PRIOR_CELLS, _MOST_CELLS = 0.1, 60, 250_000


def _without_spurious(params: Params, n_rows: int) -> Params:
    """Drop components that hold a row or two: they predict nothing, and would give those away."""
    kept = params.shares * n_rows >= min(_LEAST_ROWS, params.shares.max() * n_rows)
    params = select(params, np.flatnonzero(kept))
    return params._replace(shares=params.shares / params.shares.sum())


def support(task: Task) -> Support:
    """Where many cells lie on a column's limit, as a count's zeros do, all beyond counts as that.

    Cutting the distributions there instead would push the fills away from the commonest value.
    """
    (limits, heaps), x = task.support, task.sample.x
    piled = np.isclose(x, limits[:, None], atol=1e-6).sum(axis=1) > _PILE * (x == x).sum(axis=0)
    piled &= np.isnan(heaps)
    return Support(limits + piled * [[NUDGE], [-NUDGE]], np.where(piled, limits, heaps))


def _stretch(rows: Rows, truth: NDArray, models: list[Params]) -> NDArray:
    """For each column, the factor on the intervals at which they cover its hidden cells."""
    some = slice(None, None, -(-truth.size // _MOST_CELLS) or 1)
    rows, truth = rows.take(some), truth[some]
    gaps = predictive.blend([predictive.conditional(rows, model)[0] for model in models])
    mean, (low, high) = predictive.expected(gaps), predictive.interval(gaps, LEVEL)
    missing = rows.x != rows.x
    error = truth[missing] - mean
    needed = np.abs(error) / np.maximum(np.where(error < 0, mean - low, high - mean), 1e-12)
    needed, columns = needed[error == error], np.nonzero(missing)[1][error == error]

    def towards(prior: float, found: NDArray) -> float:
        own = np.clip(np.quantile(found, LEVEL), 0.2, 3.0) if len(found) else prior
        return float((len(found) * own + _PRIOR_CELLS * prior) / (len(found) + _PRIOR_CELLS))

    overall = towards(1.0, needed)
    return np.array([towards(overall, needed[columns == j]) for j in range(truth.shape[1])])


def refine(
    task: Task, every: Explorer, plain: Filling, shape: Structure, factored: bool
) -> Filling:
    """Add the relations of any categories, and finer mixtures, to the clusters' own."""
    progress.debug("Learning to fill gaps")
    (own,), rows, related = plain.models, every.rows, None
    if len(every.setting.sizes):
        related = relations.fitted(rows, every.one.params, own, shape, every.setting, task.rng(24))
    if not related:
        models, stretch = _with_finer(task, every, own, shape, factored)
        return plain._replace(models=models, stretch=stretch)
    shifts = related.shifts_of(rows.codes, related.chances(rows))
    guesses = None if every.guesses is None else every.guesses - shifts
    left = Explorer(relations.less(rows, shifts), every.setting, every.threads, guesses)
    models, stretch = _with_finer(task, left, related.models[0], shape, factored)
    return plain._replace(stretch=stretch, relations=related._replace(models=models))


def _with_finer(
    task: Task, every: Explorer, first: Params, own_shape: Structure, factored: bool
) -> tuple[tuple[Params, ...], NDArray]:
    """Add finer mixtures to the `first`, and find each column's factor on its intervals.

    Floors and the models' disagreement make the intervals too wide on some tables. So a tenth of
    the cells is hidden until the intervals have been measured on them.
    """
    x, setting = every.rows.x, every.setting
    hidden = task.rng(12).random(x.shape) < _HIDDEN
    hidden[np.arange(len(x)), (x == x).argmax(axis=1) if x.shape[1] else slice(0)] = False
    masked = every.with_numbers(np.where(hidden, np.nan, x), setting.floor, every.rows.bounds)
    again = masked.resume(first, own_shape, 2).params
    again = select(again, np.argsort(again.shares))  # So that draws do not hang on the numbering.
    shape = every.shape("low-rank" if factored else "full")
    most = min(_MOST_PARTS, every.n // _ROWS_PER_PART, _MOST_NUMBERS // max(every.p**2, 1))
    most = max(most, min(2, every.n))

    def fitted(count: int) -> tuple[Params, Params]:
        if factored:
            blind = masked.fit(np.ones((every.n, 1)), shape, first.dof, _SWEEPS).params
            return blind, every.resume(blind, shape, 3).params
        # A component that lies wholly beyond a limit stays near its start, so that must be likely.
        rng = task.rng(10, count)
        drawn = Explorer(
            every.guessed(predictive.draw(masked.rows, again, rng)), setting, every.threads
        )
        start = drawn.fit(drawn.kmeans(drawn.seeder, count, rng), shape, first.dof, 1)
        blind = masked.resume(start.params, shape, _SWEEPS).params
        return blind, _without_spurious(every.resume(blind, shape, 3).params, every.n)

    counts = sorted({-(-most // share) for share in (1, 2, 4)}, reverse=True)
    if factored:  # Here it is the clusters' many means that overfit.
        counts = [1] if len(first.shares) > 1 else []
    finer = every.each(fitted, counts)
    blind, final = [pair[0] for pair in finer], [pair[1] for pair in finer]
    return (first, *final), _stretch(masked.rows, x, [again, *blind])
