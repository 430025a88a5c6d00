"""Fit the weights of the score that chooses the count and the kind of cluster.

    python benchmarks/score.py --data DIR --jobs 2

`DIR` is as for accuracy.py. Where a set has an index beside it, such as `pool.csv`, its columns
`name` and `family` say which tables belong together. Simulated mixtures, latent classes, shapes and
tables without clusters join the real ones. The weights of each round maximise the ARI of a
candidate that is drawn by the softmax of the scores. They go into the package's `weights.json`,
with the mean ARI of the best-scoring candidate in five folds, each of which holds out whole
families, and with what each measure adds to that.

The second round starts from the first one's winners under the weights in the package, so
after a change of the measures, run this twice.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import harness
import numpy as np
import pandas as pd
import simulated
from harness import Line
from parts import real
from scipy.optimize import minimize

from gapmeans.blocks.rows import Rows
from gapmeans.data.sources import open_source
from gapmeans.metrics import adjusted_rand_index
from gapmeans.mixture.selection import gaps, relevance, score, search
from gapmeans.mixture.selection.request import Request
from gapmeans.mixture.selection.subset import Subset
from gapmeans.preprocessing.learning import Needs, prepare

FOLDS, RIDGES = 5, {"count": 0.1, "kind": 0.03}
SIMPLICITY = 0.05
"""The ARI that a cut of the tree must gain, to be worth several ellipsoids."""
RIGHT = 0.1
"""What the true count, or kind, is worth beyond its ARI in a table drawn from a mixture."""
CLOSE = 0.03
"""In ARI."""
OVERLAPPING = "simulated overlaps"
"""Their clusters cannot be found, so they are only fitted with the count given."""
PLACE = ["set", "family", "table", "given"]
Case = tuple[str, str, str, Any, np.ndarray]
"""A set, a family, a name, the table and its classes."""


def _real(root: Path) -> Iterator[Case]:
    for group in real.FOLDERS:
        index = root / f"{group}.csv"
        families = pd.read_csv(index, index_col="name")["family"] if index.exists() else {}
        for name, table in datasets.folder(root / group).items():
            for seed in range(1, 2 if group == "shapes" else 3):  # accuracy.py scores seed 0.
                _, frame, truth = real.drawn(group, table, seed)
                yield group, families.get(name, name), f"{name} {seed}", frame, truth


def _invented() -> Iterator[Case]:
    """None is among those that accuracy.py scores."""
    for number in range(30):
        rng, name = np.random.default_rng([9, number]), f"mixture {number}"
        size = (200, 500, 1200)[number % 3], rng.choice([2, 3, 5, 8, 16]), rng.integers(2, 9)
        x, truth = simulated.mixture(*size, rng.uniform(4, 9), rng, rng.integers(3))
        yield "simulated mixtures", name, name, simulated.hidden(x, 0.1, rng), truth
    for number in range(60):
        name = f"few columns {number}"
        yield "simulated mixtures", name, name, *simulated.few_columns(number)
    for number in range(40):
        rng, name = np.random.default_rng([10, number]), f"overlap {number}"
        size = (300, 600, 1200)[number % 3], rng.choice([2, 2, 3]), rng.choice([2, 2, 3])
        yield OVERLAPPING, name, name, *simulated.mixture(*size, rng.uniform(1.5, 3), rng)
    for number in range(12):
        name = f"many clusters {number}"
        yield "simulated mixtures", name, name, *simulated.many_clusters(number)
    for number in range(36):
        name = f"categories {number}"
        yield "simulated with categories", name, name, *simulated.with_categories(number)
    for number in range(100, 130):
        name = f"classes {number}"
        yield "simulated classes", name, name, *simulated.latent_classes(number)
    for kind in simulated.SHAPES:
        for number in range(6):
            yield "simulated shapes", kind, f"{kind} {number}", *simulated.shapes(kind, number)
    for kind in ("Gaussian", "skewed", "flat", "counts", "ratings", "top-coded"):
        for width in range(1, 5):
            rng = np.random.default_rng([8, width])
            x = simulated.STRUCTURELESS[kind]((300, 1200)[width % 2], width, rng)
            yield "no clusters", kind, f"{kind} {width}", x, np.zeros(len(x), int)


def _lines(group: str, family: str, name: str, table: Any, truth: np.ndarray) -> list[Line]:
    """The candidates of a default fit, without the count and with it."""
    lines, true_count = [], int(truth.max()) + 1
    for count in (None, true_count)[: 1 + (true_count > 1)]:
        if count and name.endswith(" 2") and group in real.FOLDERS:
            continue
        if not count and group == OVERLAPPING:
            continue
        source, request = open_source(table, None, "score", 1), Request(count, components=None)
        needs = Needs(count, "standard", True, True, {}, "auto", keep_restated=())
        task = prepare(source, needs, (10, 200, 1e-3, 1), 0, lambda _: None).task
        fitted = Rows.join(task.blocks.gather(lambda rows: rows)).observed() > 0
        _, task, whole = search.transformed(task, request, gaps.of_task(task, "auto").low)
        kept = search.view(task, whole, count, relevance.links(whole.rows, task.sizes))
        subset = Subset(task, whole, kept, request._replace(n_clusters=count or 2))
        contest, has_numbers, is_one = subset.contest, subset.part.p > 0, False
        if whole.n != fitted.sum():
            continue
        if count:
            candidates = contest.kinds_at(subset.choice.partition, True) if has_numbers else []
        else:
            is_one = contest.ellipsoids.n_clusters == 1
            candidates = contest.kinds() if has_numbers else []
            if group != "no clusters":
                candidates += contest.mixtures()
        classes = truth[fitted][contest.survey.places]
        for own in candidates:
            is_blank = is_one and own.round == "kind" and not own.is_tree
            ari = adjusted_rand_index(classes, own.labels * (not is_blank))
            is_right = group.startswith("simulated") and own.n_clusters == true_count
            cost = SIMPLICITY + RIGHT * (group in ("simulated mixtures", OVERLAPPING))
            worth = RIGHT * is_right if own.round == "count" else -cost * own.is_tree
            place = dict(zip(PLACE, (group, family, name, bool(count)), strict=True))
            measures = {f"={measure}": value for measure, value in own.measures.items()}
            lines.append(place | {"round": own.round, "ari": ari, "worth": ari + worth} | measures)
    return lines


def fit(lines: pd.DataFrame, ridge: float) -> pd.Series:
    """The weights, for the columns of measures."""
    measures = lines.filter(regex="^=")
    groups = lines.groupby(PLACE, sort=False).ngroup().to_numpy()
    units = (measures - measures.groupby(groups).transform("mean")).std() + 1e-9
    x, gains = (measures / units).to_numpy(), lines["worth"].to_numpy()
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))

    def softmax(scores: np.ndarray) -> np.ndarray:
        chances = np.exp(scores - np.maximum.reduceat(scores, firsts)[groups])
        return chances / np.bincount(groups, chances)[groups]

    def cross_entropy(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances, best = softmax(x @ weights), softmax(gains / CLOSE)
        own = ridge * weights @ weights - best @ np.log(chances + 1e-300)
        return own, 2 * ridge * weights - x.T @ (best - chances)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances = softmax(x @ weights)
        means = np.bincount(groups, chances * gains)
        slopes = x.T @ (chances * (gains - means[groups]))
        return ridge * weights @ weights - means.sum(), 2 * ridge * weights - slopes

    # The loss has many minima, so it starts from that of a convex one.
    start = minimize(cross_entropy, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x
    return minimize(loss, start, jac=True, method="L-BFGS-B").x / units


def held_out(lines: pd.DataFrame, ridge: float) -> pd.DataFrame:
    """By set, the mean ARI of the choice by weights from other families, of the choice by weights
    from all, and of the best candidate."""
    families = lines.drop_duplicates("family").sort_values(["set", "family"])["family"]
    folds = lines["family"].map({name: i % FOLDS for i, name in enumerate(families)})
    measures = lines.filter(regex="^=")
    scores = {
        "held out": pd.concat(
            measures[folds == fold] @ fit(lines[folds != fold], ridge) for fold in range(FOLDS)
        ),
        "fitted": measures @ fit(lines, ridge),
        "hindsight": lines["ari"],
    }
    chosen = {
        name: lines.loc[lines.assign(score=own).groupby(PLACE)["score"].idxmax()]
        for name, own in scores.items()
    }
    return pd.DataFrame(
        {k: own.groupby(["set", "given"])["ari"].mean() for k, own in chosen.items()}
    )


def earned(lines: pd.DataFrame, ridge: float) -> pd.Series:
    """What each measure adds to the held-out ARI, on average over the sets."""
    whole = held_out(lines, ridge)["held out"].mean()
    names = lines.filter(regex="^=").columns
    without = [held_out(lines.drop(columns=name), ridge)["held out"].mean() for name in names]
    return whole - pd.Series(without, names.str[1:])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, metavar="DIR", required=True)
    parser.add_argument("--jobs", type=harness.positive, default=1, help="processes")
    options = parser.parse_args()
    lines = harness.run(_lines, [*_real(options.data), *_invented()], options.jobs)
    saved: dict[str, dict[str, Any]] = {"weights": {}, "earned": {}, "figures": {}}
    for name, ridge in RIDGES.items():
        own = lines[lines["round"] == name].dropna(axis=1, how="all").fillna(0.0)
        figures = held_out(own, ridge).round(3).reset_index()
        harness.show(f"ARI of the candidates: {name}", figures)
        saved["earned"][name] = earned(own, ridge).round(3).to_dict()
        saved["weights"][name] = {k[1:]: round(w, 2) for k, w in fit(own, ridge).items()}
        saved["figures"][name] = figures.to_csv(index=False).splitlines()
    text = json.dumps(saved, indent=1, ensure_ascii=False) + "\n"
    Path(score.__file__).with_name("weights.json").write_text(text, "utf-8")


if __name__ == "__main__":
    main()
