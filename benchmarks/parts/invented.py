"""Trials on simulated tables."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import simulated
from numpy.typing import NDArray

from gapmeans.experiments import baselines
from gapmeans.metrics import adjusted_rand_index, error_rate
from parts import peers
from parts.trial import Score, Trial, mixture

DRAWS = 4
"""Tables of each kind, for each seed."""
MIXTURES = {
    "narrow": (1000, 4, 3, 3.0),
    "150 × 30": (150, 30, 3, 4.0),
    "500 × 400": (500, 400, 3, 6.0),
    "1% of the cells": (1000, 200, 3, 12.0),
    "noise columns": (600, 6, 3, 3.5),
}
"""Rows, columns, clusters, and their distance."""


def _latent(number: int, seed: int, with_peers: bool) -> Iterator[Score]:
    x, truth = simulated.latent_classes(number)
    found = {"mixture": mixture(seed).fit(x).memberships_}
    if with_peers:
        found["stepmix"] = peers.stepmix(x, [1, 2, 3, 4, 5, 6], seed)
    for method, memberships in found.items():
        yield "latent", method, "ari", adjusted_rand_index(truth, memberships.argmax(axis=1))
        yield "latent", method, "right_count", memberships.shape[1] == truth.max() + 1


def latent(seed: int) -> Iterator[Trial]:
    """Twelve tables of 0/1 items, with the count not given."""
    for number in range(12 * seed, 12 * seed + 12):
        yield Trial("latent classes", f"#{number}", seed, 0.15, partial(_latent, number, seed))


def _structureless(kind: str, number: int, seed: int, with_peers: bool) -> Iterator[Score]:
    x, scale = simulated.structureless(kind, number), "rows" if kind == "profiles" else "standard"
    yield "structureless", "mixture", "none", mixture(seed, scale=scale).fit(x).n_clusters_ == 1
    if with_peers:
        if scale == "rows":
            x = (x - np.nanmean(x, axis=1, keepdims=True)) / np.nanstd(x, axis=1, keepdims=True)
        count = peers.knn_gmm(x, [1, 2, 3, 4], "full", seed).shape[1]
        yield "structureless", "knn-gmm", "none", count == 1


def structureless(seed: int) -> Iterator[Trial]:
    """Whether tables with no clusters are said to have none."""
    for kind, number in product(simulated.STRUCTURELESS, range(DRAWS * seed, DRAWS * (seed + 1))):
        yield Trial(kind, f"#{number}", seed, 0.1, partial(_structureless, kind, number, seed))


def _calibration(kind: str, number: int, seed: int, with_peers: bool) -> Iterator[Score]:
    rng, (n, p, count, apart) = np.random.default_rng([3, number]), MIXTURES[kind]
    whole, truth = simulated.mixture(n, p, count, apart, rng)
    if kind == "noise columns":
        whole = np.hstack([whole, rng.normal(size=(n, 100))])
    x, scored = simulated.hidden(whole, 0.1, rng), np.ones(n, bool)
    if kind == "1% of the cells":  # Half the rows keep two cells, and they alone are scored.
        scored = np.arange(n) < n // 2
        kept = rng.random((n, p)).argsort(axis=1) < p // 100
        x[scored] = np.where(kept, whole, np.nan)[scored]
    found = {"mixture": mixture(seed, count).fit(x).memberships_}
    if with_peers:
        found["knn-gmm"] = peers.knn_gmm(x, [count], "tied", seed)
    for method, memberships in found.items():
        right = 1 - error_rate(truth, memberships.argmax(axis=1), scored) / 100
        yield "calibration", method, "top_membership", memberships[scored].max(axis=1).mean()
        yield "calibration", method, "right", right


def calibration(seed: int) -> Iterator[Trial]:
    """The mean top membership, beside the share of rows that are placed rightly."""
    for kind, number in product(MIXTURES, range(DRAWS * seed, DRAWS * (seed + 1))):
        yield Trial(kind, f"#{number}", seed, 0.1, partial(_calibration, kind, number, seed))


def _wide(seed: int, with_peers: bool) -> Iterator[Score]:
    rng = np.random.default_rng([4, seed])
    whole, truth = simulated.factor_table(2000, 1000, 6, rng)
    gaps = np.isnan(x := simulated.hidden(whole, 0.2, rng))
    fills = mixture(seed, 6).fit(x).assess(x, fill=True)
    covered = (fills["low"] <= whole) & (whole <= fills["high"])
    yield "wide", "mixture", "ari", adjusted_rand_index(truth, fills["labels"])
    yield "wide", "mixture", "coverage", covered[gaps].mean()
    found = {"mixture": fills["x"]}
    if with_peers:
        found["knn"] = baselines.fill(x, "knn").numbers
    for method, filled in found.items():
        yield "wide", method, "rmse", np.sqrt(np.mean((filled - whole)[gaps] ** 2))


def wide(seed: int) -> Iterator[Trial]:
    """Fills of a table of five shared factors, where the noise alone gives an RMSE of 1."""
    yield Trial("factors", "2,000 × 1,000", seed, 0.2, partial(_wide, seed))


def _overlap(group: NDArray, labels: NDArray) -> float:
    """The Jaccard index of a group of rows and the cluster that has most of them."""
    cluster = labels == np.bincount(labels[group]).argmax()
    return (cluster & group).sum() / (cluster | group).sum()


def _rare(seed: int, with_peers: bool) -> Iterator[Score]:
    rng = np.random.default_rng([5, seed])
    whole = simulated.mixture(200_000, 8, 3, 6.0, rng)[0]
    group = rng.permutation(len(whole)) < 200
    whole[group] = whole.mean(axis=0) + rng.choice([-5, 5], 8) + rng.normal(size=(200, 8))
    x = simulated.hidden(whole, 0.1, rng)
    for measure, count in (("given", 4), ("auto", "auto")):
        yield "rare", "mixture", measure, _overlap(group, mixture(seed, count).fit_predict(x))
    if with_peers:
        labels = baselines.group(baselines.fill(x, "mean").features, "kmeans", 4, seed)
        yield "rare", "mean-kmeans", "given", _overlap(group, labels)


def rare(seed: int) -> Iterator[Trial]:
    """A small cluster, 14 deviations from the middle of three large ones."""
    yield Trial("rare cluster", "200 in 200,000", seed, 0.1, partial(_rare, seed))


PARTS = {part.__name__: part for part in (latent, structureless, calibration, wide, rare)}
