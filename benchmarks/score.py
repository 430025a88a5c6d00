"""Fit the weights of the score that chooses between ellipsoids and other shapes.

    python benchmarks/score.py --data DIR --jobs 2

`DIR` is as for accuracy.py. Where a set has an index beside it, such as `pool.csv`, its columns
`name` and `family` say which tables belong together. Simulated mixtures, shapes and tables without
clusters join the real ones. The weights maximise the ARI of a candidate that is drawn by the
softmax of the scores. They go into the package's `weights.json`, with the mean ARI of the
best-scoring candidate in five folds, each of which holds out whole families.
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
from gapmeans.mixture.selection import gaps, relevance, search, shapes
from gapmeans.mixture.selection.request import Request
from gapmeans.mixture.selection.subset import Subset
from gapmeans.preprocessing.learning import Needs, prepare

FOLDS, RIDGE = 5, 0.03
SIMPLICITY = 0.02
"""The ARI that a cut of the tree must gain, to be worth several ellipsoids."""
PLACE = ["set", "family", "table", "count"]
Case = tuple[str, str, str, Any, np.ndarray]
"""A set, a family, a name, the table and its classes."""


def _real(root: Path) -> Iterator[Case]:
    for group in real.FOLDERS:
        index = root / f"{group}.csv"
        families = pd.read_csv(index, index_col="name")["family"] if index.exists() else {}
        for name, table in datasets.folder(root / group).items():
            _, frame, truth = real.drawn(group, table, 0)
            yield group, families.get(name, name), name, frame, truth


def _invented() -> Iterator[Case]:
    """None is among those that accuracy.py scores."""
    for number in range(30):
        rng, name = np.random.default_rng([9, number]), f"mixture {number}"
        size = (200, 500, 1200)[number % 3], rng.choice([2, 3, 5, 8, 16]), rng.integers(2, 9)
        x, truth = simulated.mixture(*size, rng.uniform(4, 9), rng, rng.integers(3))
        yield "simulated mixtures", name, name, simulated.hidden(x, 0.1, rng), truth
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
    lines = []
    for count in (None, int(truth.max()) + 1)[: 1 + (truth.max() > 0)]:
        source, request = open_source(table, None, "score", 1), Request(count, components=None)
        needs = Needs(count, "standard", True, True, {}, "auto")
        task = prepare(source, needs, (10, 200, 1e-3, 1), 0, lambda _: None).task
        fitted = Rows.join(task.blocks.gather(lambda rows: rows)).observed() > 0
        _, task, whole = search.transformed(task, request, gaps.of_task(task, "auto").low)
        kept = search.view(task, whole, count, relevance.links(whole.rows, task.sizes))
        subset, found = Subset(task, whole, kept, request._replace(n_clusters=count or 2)), None
        if not subset.part.p or whole.n != fitted.sum():
            continue
        if count:
            candidates = subset.candidates
        else:
            found, candidates = search.count_candidates(task, subset.part)
        classes = truth[fitted][subset.survey.places]
        for own in candidates:
            is_none = found and found.n_clusters == 1 and not own.is_tree
            ari = adjusted_rand_index(classes, own.labels * (not is_none))
            place = group, family, name, "given" if count else "not given"
            lines.append(
                dict(
                    zip(PLACE, place, strict=True),
                    ari=ari,
                    **{f"={k}": v for k, v in own.measures.items()},
                )
            )
    return lines


def fit(lines: pd.DataFrame) -> pd.Series:
    """The weights, for the columns of measures."""
    measures, groups = (
        lines.filter(regex="^="),
        lines.groupby(PLACE, sort=False).ngroup().to_numpy(),
    )
    units = (measures - measures.groupby(groups).transform("mean")).std() + 1e-9
    x, gains = (
        (measures / units).to_numpy(),
        (lines["ari"] - SIMPLICITY * lines["=tree"]).to_numpy(),
    )
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = x @ weights
        chances = np.exp(scores - np.maximum.reduceat(scores, firsts)[groups])
        chances /= np.bincount(groups, chances)[groups]
        means = np.bincount(groups, chances * gains)
        slopes = x.T @ (chances * (gains - means[groups]))
        return RIDGE * weights @ weights - means.sum(), 2 * RIDGE * weights - slopes

    return minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x / units


def held_out(lines: pd.DataFrame) -> pd.DataFrame:
    """By set, the mean ARI of the ellipsoids, and of the choice by weights from other families."""
    families = lines.drop_duplicates("family").sort_values(["set", "family"])["family"]
    folds = lines["family"].map({name: i % FOLDS for i, name in enumerate(families)})
    scores = pd.concat(
        lines[folds == fold].filter(regex="^=") @ fit(lines[folds != fold]) for fold in range(FOLDS)
    )
    chosen = lines.loc[lines.assign(score=scores).groupby(PLACE)["score"].idxmax()]
    found = {"ellipsoids": lines[lines["=tree"] == 0], "chosen": chosen}
    return pd.DataFrame(
        {k: own.groupby(["set", "count"])["ari"].mean() for k, own in found.items()}
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, metavar="DIR", required=True)
    parser.add_argument("--jobs", type=harness.positive, default=1, help="processes")
    options = parser.parse_args()
    lines = harness.run(_lines, [*_real(options.data), *_invented()], options.jobs)
    figures = held_out(lines).round(3).reset_index()
    harness.show("ARI of the candidates, in held-out families", figures)
    weights = {name[1:]: round(weight, 2) for name, weight in fit(lines).items()}
    saved = {"weights": weights, "held out": figures.to_dict("records")}
    text = json.dumps(saved, indent=1, ensure_ascii=False) + "\n"
    Path(shapes.__file__).with_name("weights.json").write_text(text, "utf-8")


if __name__ == "__main__":
    main()
