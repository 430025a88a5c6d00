"""Fitting the classifiers that vote beside the mixture: one to the labels, one to neighbours."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from gapmeans.blocks.starts import Seeder
from gapmeans.blocks.task import Task
from gapmeans.mixture.blend import Blend, Voter, as_points
from gapmeans.mixture.selection import graph, rules
from gapmeans.mixture.selection.explorer import Explorer

_PASSED_ON, _ROUNDS = 0.8, 30
"""Of what a row hears from its neighbours."""
_MOST_PROTOTYPES = 8
_SOFTNESS = 0.02, 0.05, 0.1, 0.2, 0.5, 1.0
"""Temperatures to choose from, as shares of the mean squared distance to the nearest prototype."""


def _logistic(points: NDArray, y: NDArray) -> Voter:
    from sklearn.linear_model import LogisticRegression  # Slow to import, and seldom needed.

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of classes with one row, and of a last digit unsettled.
        fitted = LogisticRegression(max_iter=200).fit(points[y >= 0], y[y >= 0])
    lines = np.column_stack([fitted.coef_, fitted.intercept_])
    lines = np.vstack([0 * lines, lines]) if len(lines) == 1 else lines
    return Voter(lines[:, :-1].copy(), lines[:, -1].copy(), fitted.classes_.astype(np.int64))


def _spread(points: NDArray, y: NDArray, count: int) -> NDArray:
    """Label spreading (Zhou et al. 2004). A row that no label reaches has only zeros."""
    from sklearn.neighbors import kneighbors_graph

    links = csr_array(kneighbors_graph(points, min(graph.NEIGHBOURS, len(y) - 1)))
    links = links + links.T
    scale = diags_array(links.sum(axis=1) ** -0.5)
    links, heard = scale @ links @ scale, (given := 1.0 * (y[:, None] == np.arange(count)))
    for _ in range(_ROUNDS):
        heard = _PASSED_ON * (links @ heard) + given
    return heard / np.maximum(heard.sum(axis=1, keepdims=True), 1e-300)


def _prototypes(task: Task, points: NDArray, y: NDArray) -> Voter:
    """A few k-means centres for each class of the spread labels, as sure as those labels are."""
    spread = _spread(points, y, task.n_classes)
    reached = spread.any(axis=1)
    points, spread, labels = (
        points[reached],
        spread[reached],
        np.where(y < 0, spread.argmax(1), y)[reached],
    )
    found = []
    for label in np.unique(labels).tolist():
        seeder = Seeder(points[labels == label])
        count = np.clip(len(seeder.x) // (2 * rules.LEAST_ROWS), 1, _MOST_PROTOTYPES)
        centres, parts, _ = seeder.kmeans(seeder.seed(count, task.rng(23, label)))
        sizes = np.bincount(parts, minlength=count)  # The mean of a row or two would give it away.
        found += [(own, label) for own in centres[sizes >= min(rules.LEAST_ROWS, sizes.max())]]
    centres, classes = map(np.array, zip(*found, strict=True))
    unit = Seeder(points).costs(centres).min(axis=0).mean() + 1e-9 * points.var() + 1e-12
    voters = [
        Voter(2 * centres / (own * unit), -(centres**2).sum(axis=1) / (own * unit), classes)
        for own in _SOFTNESS
    ]
    return min(voters, key=lambda own: ((own.vote(points, task.n_classes) - spread) ** 2).sum())


def fitted(task: Task, sample: Explorer) -> Blend | None:
    """Both voters, unless the sample's labels are of one class."""
    y, population = sample.rows.y, sample.one.params
    if len(np.unique(y[y >= 0])) < 2:
        return None
    points = as_points(sample.rows, population)
    return Blend(population, (_logistic(points, y), _prototypes(task, points, y)))
