"""The parametric bootstrap of the likelihood ratio of a count against one fewer (McLachlan 1987).

The ratio of the real table is found by the very starts that those of the drawn tables get. A harder
search would raise it alone, and the test would reject too often.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from gapmeans.blocks import sampling
from gapmeans.blocks.iterate import progress
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.task import Task
from gapmeans.mixture import em, predictive
from gapmeans.mixture.em import Params
from gapmeans.mixture.selection import maxima
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.maxima import Climber
from gapmeans.mixture.specification import Specification

_SHORT, _LONG = (15, 1e-6), (1000, 1e-7)
"""Every start gets a short run, and the best a long one: the most sweeps, and the tolerance."""


def _censored(x: NDArray, like: Rows, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Drawn numbers and their bounds, under the limits and the curves of low gaps in real rows.

    An exact cell does not show its limit, and takes that of a bounded cell of its column.
    """
    assert like.bounds is not None
    bounds, sites = np.zeros(like.bounds.shape), like.bounds
    bounds[..., :2] = -np.inf, np.inf
    for side, end in ((-1, 1), (1, 0)):
        limited = np.isfinite(sites[..., end]) & np.isinf(sites[..., 1 - end])
        for j in np.flatnonzero(limited.any(axis=0)):
            own = sites[rng.choice(np.flatnonzero(limited[:, j]), len(x)), j]
            own[limited[:, j]] = sites[limited[:, j], j]
            blur, floor = own[:, 2:].T if own.shape[1] > 2 else (0.0, 0.0)
            beyond = ndtr((x[:, j] - own[:, end]) * side / np.maximum(blur, 1e-12))
            hidden = (rng.random(len(x)) < floor + (1 - floor) * beyond) & (x[:, j] == x[:, j])
            x[hidden, j], bounds[hidden, j] = np.nan, own[hidden]
    return x, bounds


def drawn_like(rows: Rows, params: Params, rng: np.random.Generator) -> Rows:
    """A table from the mixture, with the gaps and the limits of these rows."""
    blank = Rows(np.full(rows.x.shape, np.nan), np.full_like(rows.codes, -1), rows.y)
    drawn = predictive.draw(blank, params, rng)
    x, bounds = np.where(rows.known(), drawn.x, np.nan), None
    if rows.bounds is not None:
        x, bounds = _censored(x, rows, rng)
    return drawn._replace(x=x, codes=np.where(rows.codes < 0, -1, drawn.codes), bounds=bounds)


def _ratio(
    climber: Climber, null: Params, single: Params, starts: int, rng: np.random.Generator
) -> float:
    """Twice what one more cluster adds. Half its starts split a cluster of the smaller fit."""
    fewer, count = climber.climb(null, *_LONG), len(null.shares)

    def start(number: int) -> Params:
        fresh = climber.at_random(single, count + 1, rng)
        if number % 2:
            return fresh
        split = em.select(fewer.params, np.r_[:count, number // 2 % count])
        apart = np.r_[np.zeros(count), 0.5][:, None]
        return split._replace(
            shares=split.shares / split.shares.sum(),
            centres=split.centres + apart * (fresh.centres - split.centres),
            probabilities=split.probabilities + apart * (fresh.probabilities - split.probabilities),
        )

    best = min((climber.climb(start(i), *_SHORT) for i in range(starts)), key=climber.rank)
    flawed, objective = climber.rank(climber.climb(best.params, *_LONG))
    return 0.0 if flawed else max(2 * (fewer.objective - objective), 0.0)


def p_value(task: Task, stated: Specification, sample: Explorer, fitted: Params, n: int) -> float:
    """Of the fitted count against one fewer, from `n` drawn tables."""
    task, count = stated.task(task), len(fitted.shares)
    rows = sampling.share_of(task.blocks, 1.0, task.seed)
    model = stated.structure, stated.setting
    larger = em.select(fitted, np.argsort(-fitted.shares)[:-1])
    larger = larger._replace(shares=larger.shares / larger.shares.sum())
    search = maxima.Search(task, sample, Climber(rows, *model), larger)
    null = search.likeliest()[0].params

    def ratio(number: int) -> float:
        progress.debug(
            "Testing %d clusters against %d: table %d of %d", count, count - 1, number, n
        )
        rng = task.rng(18, count, number)
        table = drawn_like(rows, null, rng) if number else rows
        return _ratio(Climber(table, *model), null, search.single, task.n_init, rng)

    ratios = np.array(sample.each(ratio, range(n + 1)))
    return float((ratios >= ratios[0]).mean())
