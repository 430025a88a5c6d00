"""Whether restated columns invent clusters, and whether the verdict predicts a rerun."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import datasets
import numpy as np
import pandas as pd
import simulated

import gapmeans as gm
from gapmeans.metrics import adjusted_rand_index
from gapmeans.results.report.summary import verdict
from parts.real import HIDDEN, drawn
from parts.trial import Score, Trial, mixture

RERUNS, RERUN_SHARE = 2, 0.9


def _band(a: pd.Series, *_: pd.Series) -> pd.Series:
    return pd.cut(a, [-np.inf, *a.quantile([0.3, 0.7]).unique(), np.inf]).astype("string")


def _ratio(a: pd.Series, b: pd.Series) -> pd.Series:
    return a / b.where(b != 0) ** 2


def _indicators(c: pd.Series) -> pd.DataFrame:
    return pd.get_dummies(c, prefix="is", dtype=float).mask(c.isna())


OF_NUMBERS: dict[str, Callable[[pd.Series, pd.Series], pd.Series]] = {
    "other units": lambda a, _: 1.8 * a + 32,
    "a band": _band,
    "a total": lambda a, b: a + b,
    "a ratio": _ratio,
}
OF_CATEGORY: dict[str, Callable[[pd.Series], pd.Series | pd.DataFrame]] = {
    "a recode": lambda c: "level " + c.astype("string"),
    "indicators": _indicators,
}


def restatements(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The table with each kind of column that it allows, made of its two most varied numbers or of
    its category of most levels, and with gaps where those have them."""
    varied = frame.nunique().sort_values(ascending=False, kind="stable")
    numbers = [frame[name] for name in varied.index if frame[name].dtype.kind in "fi"][:2]
    others = [frame[name] for name in varied.index if frame[name].dtype.kind not in "fi"][:1]
    for kinds, sources, needed in ((OF_NUMBERS, numbers, 2), (OF_CATEGORY, others, 1)):
        for kind, make in kinds.items() if len(sources) == needed else ():
            added = pd.DataFrame(make(*sources)).add_prefix("restated ")
            yield kind, pd.concat([frame, added], axis=1)


def _of_labelled(table: datasets.Table, seed: int, with_peers: bool) -> Iterator[Score]:
    _, frame, truth = drawn("labelled", table, seed)
    plain = mixture(seed, tune_fills=False).fit(frame)
    for kind, wider in restatements(frame):
        found = mixture(seed, tune_fills=False).fit(wider)
        before, after = (adjusted_rand_index(truth, own.labels_) for own in (plain, found))
        yield "restated", "mixture", f"{kind}: changed", found.n_clusters_ != plain.n_clusters_
        yield "restated", "mixture", f"{kind}: cost", before - after


def _of_structureless(kind: str, number: int, seed: int, with_peers: bool) -> Iterator[Score]:
    frame = pd.DataFrame(simulated.structureless(kind, number)).add_prefix("x")
    frame["site"] = np.random.default_rng(number).choice(["north", "south", "west"], len(frame))
    for added, wider in restatements(frame):
        count = mixture(seed, tune_fills=False).fit(wider).n_clusters_
        yield "restated", "mixture", f"{added}: none", count == 1


def restated(tables: datasets.Tables, seed: int) -> Iterator[Trial]:
    """Labelled and structureless tables, with each kind of restated column in turn."""
    for name, table in tables.items():
        yield Trial("labelled", name, seed, HIDDEN, partial(_of_labelled, table, seed))
    kinds = [kind for kind in simulated.STRUCTURELESS if kind != "profiles"]
    for kind, number in product(kinds, (2 * seed, 2 * seed + 1)):
        scores = partial(_of_structureless, kind, number, seed)
        yield Trial("structureless", f"{kind} #{number}", seed, 0.1, scores)


def _reruns(group: str, table: datasets.Table, seed: int, with_peers: bool) -> Iterator[Score]:
    frame = drawn(group, table, seed)[1]
    job = partial(gm.cluster, as_typed=[*frame], n_jobs=1)
    result = job(frame, seed=seed)
    said, first = verdict(result.findings), result.findings.labels
    same, alike = [], []
    for other in range(RERUNS):
        rows = np.random.default_rng([seed, other]).random(len(frame)) < RERUN_SHARE
        again = job(frame[rows], seed=1000 + RERUNS * seed + other)
        same.append(again.model.n_clusters_ == result.model.n_clusters_)
        alike.append(adjusted_rand_index(first[rows], again.model.estimator.labels_) >= 0.8)
    firm = "firm" if "count is firm" in said.text else "not firm"
    clear = "clear and stable" if "clear, stable" in said.headline else "the rest"
    if result.model.n_clusters_ > 1:
        yield "reruns", "mixture", f"{firm}: same count", float(np.mean(same))
        yield "reruns", "mixture", f"{clear}: alike", float(np.mean(alike))


def reruns(sets: dict[str, datasets.Tables], seed: int) -> Iterator[Trial]:
    """The whole job, and then two fits with other seeds on 90% of the rows."""
    for name, table in sets.get("pool", {}).items():
        yield Trial("pool", name, seed, HIDDEN, partial(_reruns, "pool", table, seed))
