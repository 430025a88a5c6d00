"""Trials on real tables with known classes, with cells hidden at random."""

import time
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
from gapmeans.metrics import adjusted_rand_index, error_rate
from parts import peers
from parts.fills import Hidden
from parts.trial import Score, Trial, mixture

FOLDERS = "pool", "more", "labelled", "mixed", "shapes"
MOST_ROWS, HIDDEN, OWN_GAPS, LABELLED = 1500, 0.2, 0.02, 0.1
FILLED_SETS, ITERATIVE_COLUMNS = ("labelled", "mixed"), 200
"""On wider tables IterativeImputer takes many minutes and gigabytes, and is left out."""
PEERS = {
    "count": ("kmeans", "gmm", "spectral", "umap-kmeans", "genie"),
    "auto": ("kmeans", "umap-hdbscan", "hdbscan"),
    "fills": ("forest", "knn", "iterative", "mean"),
    "labels": ("logistic", "extra-trees"),
}
ROBUST, OUTLIER_TABLES = ("mixture", "noise-fcm", "ocs-pcm"), ("iris", "wine")


def sample(table: datasets.Table, seed: int) -> tuple[pd.DataFrame, NDArray]:
    """Shuffled rows, without constant columns, and their classes as codes."""
    rows = np.random.default_rng(seed).permutation(len(table[0]))[:MOST_ROWS]
    frame = table[0].iloc[rows].reset_index(drop=True)
    return frame.loc[:, frame.nunique() > 1], pd.factorize(table[1].iloc[rows], sort=True)[0]


def drawn(
    group: str, table: datasets.Table, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame, NDArray]:
    """A sample, the same with cells hidden unless it has gaps or is of shapes, and its classes."""
    whole, truth = sample(table, seed)
    if group == "shapes" or whole.isna().mean(axis=None) > OWN_GAPS:
        return whole, whole, truth
    return whole, gm.mask_at_random(whole, HIDDEN, [seed, 20]), truth


def some_labels(truth: NDArray) -> NDArray:
    """Label a tenth of each class, and at least one row. The rows are in random order already."""
    y = np.full(len(truth), -1)
    for code in np.unique(truth):
        rows = np.flatnonzero(truth == code)
        y[rows[: max(1, share_of(len(rows), LABELLED))]] = code
    return y


def of_mixture(
    frame: pd.DataFrame, truth: NDArray, hidden: Hidden, parts: list[str], seed: int
) -> Iterator[Score]:
    """The default model's scores."""
    fitted = cache(lambda: mixture(seed, int(truth.max()) + 1).fit(frame))
    if "count" in parts:
        yield "count", "mixture", "ari", adjusted_rand_index(truth, fitted().labels_)
    if "auto" in parts:
        start = time.perf_counter()
        labels = (found := mixture(seed).fit(frame)).labels_
        yield "auto", "mixture", "seconds", round(time.perf_counter() - start, 1)
        yield "auto", "mixture", "ari", adjusted_rand_index(truth, labels)
        yield "auto", "mixture", "clusters", found.n_clusters_
    if "fills" in parts:
        fills = fitted().assess(frame, fill=True)
        errors = hidden.scores(fills["x"], fills["codes"])
        for score in (*errors, *hidden.coverage(fills["low"], fills["high"])):
            yield "fills", "mixture", *score
    if "labels" in parts:
        y = some_labels(truth)
        labels = mixture(seed, supervision="clamp").fit(frame, y).labels_
        yield "labels", "mixture", "error", error_rate(truth, labels, y < 0, match=False) / 100


def of_peers(
    frame: pd.DataFrame, truth: NDArray, hidden: Hidden, parts: list[str], seed: int
) -> Iterator[Score]:
    """The pipelines' scores. All but the imputers get z-scores and indicators, filled by KNN."""
    features, y = baselines.fill(frame, "knn").features, some_labels(truth)
    embedded = cache(partial(peers.umap, features, seed))
    for part, name in ((asked, peer) for asked in parts for peer in PEERS[asked]):
        if part == "labels":
            labels = peers.classify(features, y, name, seed)
            yield part, name, "error", error_rate(truth, labels, y < 0, match=False) / 100
        elif part != "fills":
            embeds, _, model = name.rpartition("-")
            count = "auto" if part == "auto" else int(truth.max()) + 1
            labels = peers.group(embedded() if embeds else features, model, count, seed)
            yield part, name, "ari", adjusted_rand_index(truth, labels)
        elif name == "forest" and frame.shape[1] <= ITERATIVE_COLUMNS:
            yield from ((part, name, *score) for score in hidden.scores(*peers.forest_fill(frame)))
        elif name in ("knn", "mean") or frame.shape[1] <= ITERATIVE_COLUMNS:
            numbers = baselines.fill(frame, name).numbers
            yield from ((part, name, *score) for score in hidden.scores(numbers))


def _hidden(
    group: str, table: datasets.Table, seed: int, parts: list[str], with_peers: bool
) -> Iterator[Score]:
    whole, frame, truth = drawn(group, table, seed)
    skipped = {"fills": group not in FILLED_SETS or whole is frame, "labels": group == "shapes"}
    if not (parts := [part for part in parts if not skipped.get(part)]):
        return
    given = frame, truth, Hidden(whole, frame), parts, seed
    yield from of_mixture(*given)
    if with_peers:
        yield from of_peers(*given)


def hidden(sets: dict[str, datasets.Tables], parts: list[str], seed: int) -> Iterator[Trial]:
    """The parts of `PEERS`, which share their fits."""
    for group, tables in sets.items():
        for name, table in tables.items():
            yield Trial(group, name, seed, HIDDEN, partial(_hidden, group, table, seed, parts))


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


def _shape_gaps(table: datasets.Table, seed: int, with_peers: bool) -> Iterator[Score]:
    whole, truth = sample(table, seed)
    for state, frame in (("whole", whole), ("hidden", gm.mask_at_random(whole, 0.1, seed))):
        for asked, count in (("given", int(truth.max()) + 1), ("auto", "auto")):
            ari = adjusted_rand_index(truth, mixture(seed, count).fit_predict(frame))
            yield "shape-gaps", "mixture", f"{state}, {asked}", ari


def shape_gaps(tables: datasets.Tables, seed: int) -> Iterator[Trial]:
    """The tables of three columns, before and after a tenth of their cells is hidden."""
    for name, table in tables.items():
        if table[0].shape[1] == 3:
            yield Trial("three columns", name, seed, 0.1, partial(_shape_gaps, table, seed))
