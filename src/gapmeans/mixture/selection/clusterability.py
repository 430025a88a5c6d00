"""Whether the rows are more than one population.

A mixture also fits a flat or a skewed population better than one cluster does, so likelihood alone
cannot tell.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.means import column_means
from gapmeans.blocks.rows import with_indicators
from gapmeans.blocks.task import Task
from gapmeans.mixture import relations
from gapmeans.mixture.selection import multimodality, rules
from gapmeans.mixture.selection.explorer import Explorer, entropy


def _shifting(whole: Explorer) -> NDArray:
    """The centred indicators of the levels with which the numbers evidently shift; 0 for a gap."""
    levels = with_indicators(whole.rows, whole.setting.sizes).x[:, whole.p :]
    levels = np.nan_to_num(levels - column_means(levels))
    points, variances, _ = whole.axes
    gains = (levels.T @ points) ** 2 @ (1 / variances) / 2
    return levels[:, gains > rules.EVIDENT * len(variances) * (levels**2).sum(axis=0)]


def _views(whole: Explorer) -> Iterator[Explorer]:
    """Where clusters must show. In one population too, numbers may shift with a category (Olkin and
    Tate 1961), so that is no evidence. The shifts are taken out, or else the categories."""
    if not 0 < whole.p < whole.width or not (levels := _shifting(whole)).size:
        yield whole
        return
    gram, slopes = levels.T @ levels + np.eye(levels.shape[1]), []
    for column in whole.rows.at_limits().x.T:
        lacking = levels[column != column]
        pull = np.nan_to_num(column - np.nanmean(column)) @ levels
        slopes.append(np.linalg.solve(gram - lacking.T @ lacking, pull))
    left = relations.less(whole.rows, levels @ np.transpose(slopes))
    yield whole.with_numbers(left.x, whole.setting.floor, left.bounds)
    yield whole.with_columns(np.arange(whole.width) < whole.p)


def _is_evident(ranked: Explorer, start: NDArray) -> bool:
    """Whether clusters add more than they do to noise."""
    return ranked.evidence(ranked.likeliest(start, ranked.shape("shared"))) > rules.EVIDENT


def _is_crisp(sketch: Explorer, start: NDArray) -> bool:
    fit = sketch.likeliest(start, sketch.shape("shared"))
    doubt = sketch.n * entropy(sketch.partition(fit.params))
    is_evident = sketch.evidence(fit._replace(objective=fit.objective + doubt)) > rules.EVIDENT
    return is_evident and bool(fit.params.shares.max() < 1 - rules.TAIL)


def is_crisp(whole: Explorer, starts: list[NDArray]) -> bool:
    """Whether clusters are evident even with each row given to just one, as slices of one
    population are not (Biernacki, Celeux and Govaert 2000). Ranks would hide those of few rows.

    It takes skew for a cluster, so it is for columns whose scales have been learnt.
    """
    return any(_is_crisp(view.sketch, start) for view in _views(whole) for start in starts)


def _ranked(task: Task, whole: Explorer) -> Explorer:
    return whole.with_numbers(*multimodality.normal_scores(whole.rows, task.rng(6)))


def has_clusters(task: Task, whole: Explorer, starts: list[NDArray]) -> bool:
    """Whether clusters are still evident after every column has been given a Gaussian shape, or a
    column is multimodal. `starts` are good partitions, the best one first."""
    views, rng = _views(_ranked(task, whole)), task.rng(6)
    if any(_is_evident(view.sketch, start) for view in views for start in starts):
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
