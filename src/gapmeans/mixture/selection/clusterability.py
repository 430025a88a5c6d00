"""Whether the rows are more than one population.

A mixture also fits a flat or a skewed population better than one cluster does, so likelihood alone
cannot tell.
"""

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.task import Task
from gapmeans.mixture.selection import multimodality, rules
from gapmeans.mixture.selection.explorer import Explorer, entropy


def _is_evident(ranked: Explorer, start: NDArray) -> bool:
    """Whether clusters add more than they do to noise."""
    return ranked.evidence(ranked.likeliest(start, ranked.shape("shared"))) > rules.EVIDENT


def is_crisp(sketch: Explorer, start: NDArray) -> bool:
    """Whether clusters add that much even with each row given to just one, as slices of one
    population do not (Biernacki, Celeux and Govaert 2000). Ranks would hide those of few rows.

    It takes skew for a cluster, so it is for columns whose scales have been learnt.
    """
    fit = sketch.likeliest(start, sketch.shape("shared"))
    doubt = sketch.n * entropy(sketch.partition(fit.params))
    is_evident = sketch.evidence(fit._replace(objective=fit.objective + doubt)) > rules.EVIDENT
    return is_evident and bool(fit.params.shares.max() < 1 - rules.TAIL)


def _ranked(task: Task, whole: Explorer) -> Explorer:
    return whole.with_numbers(*multimodality.normal_scores(whole.rows, task.rng(6)))


def has_clusters(task: Task, whole: Explorer, starts: list[NDArray]) -> bool:
    """Whether clusters are still evident after every column has been given a Gaussian shape, or a
    column is multimodal. `starts` are good partitions, the best one first."""
    ranked, rng = _ranked(task, whole).sketch, task.rng(6)
    if any(_is_evident(ranked, start) for start in starts):
        return True
    columns = (multimodality.untied(x[x == x].astype(np.float64), rng) for x in whole.rows.x.T)
    return any(multimodality.depth(column) > rules.DEEP for column in columns)


def is_nested(task: Task, whole: Explorer) -> bool:
    """Whether one cluster lies within another: the rows thin out at some distance from the centre.

    Ties and rows of few cells would leave such a dip too.
    """
    told = (whole.rows.x == whole.rows.x).sum(axis=1) >= rules.LEAST_CELLS
    if not told.any():
        return False
    return multimodality.depth(_ranked(task, whole).remoteness[told]) > rules.DEEP
