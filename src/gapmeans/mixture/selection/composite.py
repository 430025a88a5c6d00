"""Clusters of several ellipsoids each, fitted to a partition (Hastie and Tibshirani 1996)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.starts import Seeder
from gapmeans.blocks.task import Task
from gapmeans.mixture import predictive
from gapmeans.mixture.em import Params
from gapmeans.mixture.selection import rules
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.survey import Survey

_SIZES = 2, 4, 8, 16
_CLOSE = 0.005
"""The share of the rows that more ellipsoids must place better, to be worth having."""
_HELD = 1e100


def _parts(task: Task, survey: Survey, labels: NDArray, size: int) -> Iterator[tuple[int, NDArray]]:
    """Each ellipsoid's cluster and rows: `size` for a cluster, or as many as it has rows for."""
    for cluster in np.unique(labels).tolist():
        own = np.flatnonzero(labels == cluster)
        seeder, count = (
            Seeder(survey.points[own]),
            min(size, -(-len(own) // (2 * rules.LEAST_ROWS))),
        )
        parts = seeder.kmeans(seeder.seed(count, task.rng(20, cluster)))[1]
        for part in np.unique(parts):
            yield cluster, survey.places[own[parts == part]]


def fitted(
    task: Task, sample: Explorer, survey: Survey, labels: NDArray, name: str, dof: float, size: int
) -> Params:
    """EM, with the surveyed rows held to the clusters of their `labels`."""
    clusters, members = zip(*_parts(task, survey, labels, size), strict=True)
    u, y = np.zeros((sample.n, len(clusters))), np.array(sample.rows.y)
    for part, rows in enumerate(members):
        u[rows, part] = 1.0
    y[survey.places] = labels
    setting = sample.setting._replace(label_penalty=_HELD)
    held, shape = Explorer(sample.rows._replace(y=y), setting, 1), sample.shape(name, len(clusters))
    return held.resume(
        sample.start(u, shape, dof)._replace(clusters=np.array(clusters)), shape
    ).params


def size_for(
    task: Task, sample: Explorer, survey: Survey, labels: NDArray, name: str, dof: float
) -> int:
    """How many ellipsoids a cluster needs, for the mixture to give the partition by itself."""
    rows, errors = sample.rows.take(survey.places), {}
    for size in _SIZES:
        u = predictive.of_clusters(rows, fitted(task, sample, survey, labels, name, dof, size))[0]
        errors[size] = np.mean(u.argmax(axis=1) != labels)
        if errors[size] < _CLOSE:
            break
    return next(size for size, own in errors.items() if own < min(errors.values()) + _CLOSE)
