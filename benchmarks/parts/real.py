"""Trials on real tables with known classes, with cells hidden at random."""

from collections.abc import Iterator
from functools import cache, partial

import datasets
import numpy as np
import pandas as pd
from contamination import contaminate
from numpy.typing import NDArray

import gapmeans as gm
from gapmeans.experiments import baselines
from gapmeans.experiments.masking import share_of
from gapmeans.experiments.trials import HiddenCells
from gapmeans.metrics import adjusted_rand_index, error_rate
from parts import peers
from parts.trial import Score, Trial, mixture

MOST_ROWS, RATES, LABELLED = 1500, (0.1, 0.3), 0.1
ITERATIVE, ITERATIVE_COLUMNS = ("iterative", "iterative-kmeans", "iterative-full", "forest"), 200
"""On wider tables IterativeImputer takes many minutes and gigabytes, and is left out."""
PEERS = {
    "count": ("knn-kmeans", "knn-gmm", "iterative-kmeans", "iterative-full", "mean-kmeans"),
    "auto": ("knn-kmeans",),
    "fills": ("forest", "knn", "iterative", "mean"),
    "labels": ("knn-logistic",),
}
ROBUST, OUTLIER_TABLES = ("mixture", "noise-fcm", "ocs-pcm"), ("iris", "wine")


def sample(table: datasets.Table, seed: int) -> tuple[pd.DataFrame, NDArray]:
    """Shuffled rows, without constant columns, and their classes as codes."""
    rows = np.random.default_rng(seed).permutation(len(table[0]))[:MOST_ROWS]
    frame = table[0].iloc[rows].reset_index(drop=True)
    return frame.loc[:, frame.nunique() > 1], pd.factorize(table[1].iloc[rows], sort=True)[0]


def some_labels(truth: NDArray) -> NDArray:
    """Label a tenth of each class, and at least one row. The rows are in random order already."""
    y = np.full(len(truth), -1)
    for code in np.unique(truth):
        rows = np.flatnonzero(truth == code)
        y[rows[: max(1, share_of(len(rows), LABELLED))]] = code
    return y


def of_mixture(
    frame: pd.DataFrame, truth: NDArray, hidden: HiddenCells, parts: list[str], seed: int
) -> Iterator[Score]:
    """The default model's scores."""
    fitted = cache(lambda: mixture(seed, int(truth.max()) + 1).fit(frame))
    if "count" in parts:
        yield "count", "mixture", "ari", adjusted_rand_index(truth, fitted().labels_)
    if "auto" in parts:
        labels = (found := mixture(seed).fit(frame)).labels_
        yield "auto", "mixture", "ari", adjusted_rand_index(truth, labels)
        yield "auto", "mixture", "clusters", found.n_clusters_
    if "fills" in parts and len(hidden):
        fills = fitted().assess(frame, fill=True)
        yield "fills", "mixture", "rmse", hidden.rmse(fills["x"])
        yield "fills", "mixture", "coverage", hidden.coverage(fills["low"], fills["high"])
    if "labels" in parts:
        y = some_labels(truth)
        labels = mixture(seed, supervision="clamp").fit(frame, y).labels_
        yield "labels", "mixture", "error", error_rate(truth, labels, y < 0, match=False) / 100


def of_peers(
    frame: pd.DataFrame, truth: NDArray, hidden: HiddenCells, parts: list[str], seed: int
) -> Iterator[Score]:
    """The pipelines' scores. Each imputer runs once."""
    filled = cache(partial(baselines.fill, frame))
    for part, name in ((asked, peer) for asked in parts for peer in PEERS[asked]):
        if name in ITERATIVE and frame.shape[1] > ITERATIVE_COLUMNS:
            continue
        if part == "fills":
            if len(hidden):
                numbers = peers.forest_fill(frame) if name == "forest" else filled(name).numbers
                yield part, name, "rmse", hidden.rmse(numbers)
            continue
        if name == "iterative-full":
            labels = peers.full_gmm(filled("iterative").features, truth.max() + 1, seed)
            yield part, name, "ari", adjusted_rand_index(truth, labels)
            continue
        imputer, model = baselines.BASELINES[name]
        features = filled(imputer).features
        if part == "labels":
            labels = baselines.classify(features, y := some_labels(truth))
            yield part, name, "error", error_rate(truth, labels, y < 0, match=False) / 100
            continue
        labels = baselines.group(features, model, part if part == "auto" else truth.max() + 1, seed)
        yield part, name, "ari", adjusted_rand_index(truth, labels)
        if part == "auto":
            yield part, name, "clusters", len(np.unique(labels))


def _hidden(
    table: datasets.Table, seed: int, rate: float, parts: list[str], with_peers: bool
) -> Iterator[Score]:
    whole, truth = sample(table, seed)
    frame = gm.mask_at_random(whole, rate, [seed, round(100 * rate)])
    given = frame, truth, HiddenCells(whole, frame), parts, seed
    yield from of_mixture(*given)
    if with_peers:
        yield from of_peers(*given)


def hidden(sets: dict[str, datasets.Tables], parts: list[str], seed: int) -> Iterator[Trial]:
    """The parts of `PEERS`, which share their fits."""
    for group, tables in sets.items():
        for name, table in tables.items():
            for rate in (0.0,) if table[0].isna().any(axis=None) else RATES:
                yield Trial(group, name, seed, rate, partial(_hidden, table, seed, rate, parts))


def _outliers(table: datasets.Table, seed: int, with_peers: bool) -> Iterator[Score]:
    X, classes = table[0].to_numpy(float), pd.factorize(table[1])[0]
    for method in ROBUST:
        model = gm.method(method, n_clusters=int(classes.max()) + 1, random_state=seed, n_jobs=1)
        for measure, share in (("clean_ari", 0.0), ("ari", 0.1)):
            rows, truth = contaminate(X, classes, 0.1, share, seed)
            ari = adjusted_rand_index(truth, model.fit(rows).labels_, truth >= 0)
            yield "outliers", method, measure, ari
        flagged = model.outlier_scores_ > 0.5
        yield "outliers", method, "outliers_flagged", flagged[truth < 0].mean()
        yield "outliers", method, "clean_flagged", flagged[truth >= 0].mean()


def outliers(tables: datasets.Tables, seed: int) -> Iterator[Trial]:
    """The robust methods' ARI on the clean rows, and the shares of rows that they flag."""
    for name in (name for name in OUTLIER_TABLES if name in tables):
        yield Trial("labelled", name, seed, 0.1, partial(_outliers, tables[name], seed))
