"""The number of clusters for c-means."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from gapmeans import metrics
from gapmeans.blocks import sampling
from gapmeans.blocks.rows import with_indicators
from gapmeans.blocks.task import Task
from gapmeans.data.suitability import too_few_distinct
from gapmeans.mixture.selection import clusterability, counts
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.score import Contest

_SILHOUETTE_ROWS = 1000


def by_silhouette(
    task: Task, trial: Callable[[Task, int], NDArray], asked: Sequence[int]
) -> counts.CountSearch:
    """The count with the best fuzzy silhouette; `trial` gives the sample's memberships.

    Among counts that are `asked` for, one is chosen whether or not there are clusters.
    """
    whole = Explorer.of(task, 2)
    rows = with_indicators(whole.rows, task.sizes)
    quick = task._replace(sample=rows, n_init=min(task.n_init, 3))
    some = task.rng(8).permutation(whole.n)[:_SILHOUETTE_ROWS]
    scores: dict[int, float] = {}
    partitions: dict[int, NDArray] = {}

    def try_counts(tried: Iterable[int]) -> None:
        for count in tried:
            partitions[count] = u = trial(quick, count)
            score = metrics.fuzzy_silhouette(rows.x[some], u[some])
            scores[count] = float(np.nan_to_num(score, nan=-1.0))

    def best() -> int:
        return max(scores, key=scores.__getitem__)

    if asked:
        if (most := len(sampling.distinct(rows, asked[-1]).x)) < asked[-1]:
            raise too_few_distinct(most, task.n_rows, asked[-1])
        try_counts(count for count in asked if count > 1)
        return counts.conclude(scores, best(), True)
    counts.tried_upwards(whole, try_counts, best)
    starts = [partitions[k] for k in dict.fromkeys([best(), 2, 3]) if k in partitions]
    return counts.conclude(scores, best(), clusterability.has_clusters(task, whole, starts))


def by_score(task: Task) -> counts.CountSearch:
    """The mixture's count. On the sphere of profiles, silhouettes hardly differ between counts."""
    return Contest(task, Explorer.of(task, 2)).ellipsoids
