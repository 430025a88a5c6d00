"""Trials on real tables whose columns are changed, or whose gaps are not random."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import conditions
import datasets
import numpy as np
import pandas as pd
import simulated
from numpy.typing import NDArray

from gapmeans.experiments import baselines
from gapmeans.experiments.trials import HiddenCells
from gapmeans.metrics import adjusted_rand_index
from parts import peers
from parts.real import sample
from parts.trial import Score, Trial, mixture

RATES = 0.1, 0.3
NOT_LOW = {"random": simulated.hidden, "following a column": conditions.following}


def _condition(
    table: datasets.Table, condition: str, seed: int, parts: list[str], with_peers: bool
) -> Iterator[Score]:
    frame, truth = sample(table, seed)
    whole, x, limits = conditions.changed(frame, condition, seed)
    ours, theirs, count = x, x, int(truth.max()) + 1
    if condition == "written <limit":
        ours, theirs = conditions.written(x, limits), np.where(x == x, x, limits)
    fitted = mixture(seed, count).fit(ours)
    if "censoring" in parts and condition in conditions.LOW:
        fills, hidden = fitted.assess(ours, fill=True), HiddenCells(whole, x)
        yield "censoring", "mixture", "coverage", hidden.coverage(fills["low"], fills["high"])
        yield "censoring", "mixture", "rmse", hidden.rmse(fills["x"])
        if with_peers:
            yield "censoring", "knn", "rmse", hidden.rmse(baselines.fill(theirs, "knn").numbers)
    if "conditions" in parts:
        ari = partial(adjusted_rand_index, truth)
        yield "conditions", "mixture", "given", ari(fitted.labels_)
        yield "conditions", "mixture", "auto", ari(mixture(seed).fit_predict(ours))
        for measure, asked in (("given", count), ("auto", "auto")) if with_peers else ():
            yield "conditions", "knn-kmeans", measure, ari(peers.knn_kmeans(theirs, asked, seed))


def _usable(tables: datasets.Tables) -> list[str]:
    return [name for name in conditions.TABLES if name in tables]


def changed(tables: datasets.Tables, parts: list[str], seed: int) -> Iterator[Trial]:
    """The parts "conditions" and "censoring", which share their fits."""
    asked = conditions.CHANGES if "conditions" in parts else conditions.LOW
    for condition, name in product(asked, _usable(tables)):
        rate = conditions.CENSORED if condition in conditions.LOW else conditions.HIDDEN
        scores = partial(_condition, tables[name], condition, seed, parts)
        yield Trial(condition, name, seed, rate, scores)


def _false_low(
    table: datasets.Table, gaps: str, rate: float, seed: int, with_peers: bool
) -> Iterator[Score]:
    frame, truth = sample(table, seed)
    rng = np.random.default_rng([seed, round(100 * rate)])
    x, count = NOT_LOW[gaps](conditions.numbers(frame), rate, rng), int(truth.max()) + 1
    auto, random = (mixture(seed, count, gaps=asked).fit(x) for asked in ("auto", "random"))
    ari = partial(adjusted_rand_index, truth)
    yield "false-low", "mixture", "called_low", auto.gaps_ == "low"
    yield "false-low", "mixture", "ari", ari(auto.labels_)
    yield "false-low", "mixture", "cost", ari(random.labels_) - ari(auto.labels_)


def false_low(tables: datasets.Tables, seed: int) -> Iterator[Trial]:
    """Whether gaps that are not low are called so, and the ARI lost against gaps="random"."""
    for gaps, name, rate in product(NOT_LOW, _usable(tables), RATES):
        yield Trial(gaps, name, seed, rate, partial(_false_low, tables[name], gaps, rate, seed))


def _fold_change(frame: pd.DataFrame, scale: str, seed: int, with_peers: bool) -> Iterator[Score]:
    x = frame.to_numpy(float)
    control, bait = (frame.columns.str.startswith(names) for names in ("Ctrl", ("Ubi4", "Ubi6")))
    bound = np.isnan(x[:, control]).all(axis=1) & ~np.isnan(x[:, bait]).any(axis=1)

    def change(filled: NDArray) -> float:
        return np.median((filled[:, bait].mean(axis=1) - filled[:, control].mean(axis=1))[bound])

    yield "ubiquitin", "mixture", "change", change(mixture(seed, scale=scale).fit(x).impute(x))
    yield "ubiquitin", "mixture", "proteins", bound.sum()
    if with_peers:
        yield "ubiquitin", "knn", "change", change(baselines.fill(x, "knn").numbers)
        yield "ubiquitin", "down-shifted", "change", change(peers.shifted_fill(x, seed))


def ubiquitin(path: Path, seed: int) -> Iterator[Trial]:
    """The filled fold change of the proteins that no control has, and every long chain does."""
    frame = pd.read_csv(path, index_col=0)
    for scale in ("standard", "rows"):
        scores = partial(_fold_change, frame, scale, seed)
        yield Trial(f"scale {scale}", "ubiquitin", seed, 0.0, scores)
