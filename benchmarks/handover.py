"""Rules, the same clusters next time, and the scoring of one dict.

python benchmarks/handover.py rules halves cohorts --data DIR/labelled
python benchmarks/handover.py time

rules    Fit 70% of each table of at most five classes, and run rules.sql on the other rows.
halves   Fit one half of those tables, and the other half `like` it.
cohorts  Simulate a second cohort in which a cluster is removed, or added, or nothing changes.
time     One dict against a scikit-learn pipeline.
"""

import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import datasets
import duckdb
import harness
import numpy as np
import pandas as pd
import timing
from harness import Line
from numpy.typing import NDArray
from parts.real import sample
from sklearn.impute import SimpleImputer
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gapmeans as gm

PARTS = "rules", "halves", "cohorts", "time"
MOST_CLASSES, FITTED, SEEDS, COHORTS, STABLE = 5, 0.7, 3, 40, 0.75
CUSTOMERS = Path(__file__).parents[1] / "examples" / "customers.csv"


def in_databases(frame: pd.DataFrame, expression: str) -> tuple[NDArray, NDArray]:
    """The answers of SQLite and of DuckDB."""
    query = f"SELECT {expression} FROM frame"
    with closing(sqlite3.connect(":memory:")) as lite, duckdb.connect() as duck:
        frame.to_sql("frame", lite, index=False)
        duck.register("frame", frame)
        first, second = (np.ravel(base.execute(query).fetchall()) for base in (lite, duck))
    return first, second


def rules(name: str, table: datasets.Table, seed: int) -> list[Line]:
    """Neither the model nor the rules have seen the rows that they are compared on."""
    frame, truth = sample(table, seed)
    count, cut = int(truth.max()) + 1, int(FITTED * len(frame))
    names = [f'it\'s "{i}"' for i in range(count)]
    result = gm.cluster(frame[:cut], count, names=names, n_jobs=1)
    lite, duck = in_databases(frame, result.rules_sql)
    expected = result.model.predict_names(frame[cut:], force=True)
    sizes = result.rules.groupby("cluster")["rows"].sum().to_dict()
    line = {
        "table": name,
        "rules": len(result.rules),
        "stated": result.rules["fidelity"][0],
        "held out": np.mean((lite[cut:] == expected)[pd.notna(expected)]),
        "same in SQL": (lite == duck).all()
        and pd.Series(lite[:cut]).value_counts().to_dict() == sizes,
    }
    return [line]


def halves(name: str, table: datasets.Table, seed: int) -> list[Line]:
    """Judged on the first half's rows, which the matching has not seen."""
    frame, truth = sample(table, seed)
    first, second = frame[: len(frame) // 2], frame[len(frame) // 2 :]
    earlier = gm.cluster(first, int(truth.max()) + 1, n_jobs=1)
    later = gm.cluster(second, like=earlier.model, n_jobs=1)
    then, now = (own.model.predict(first, force=True) for own in (earlier, later))
    verdicts, lines = dict(later.agreement[["earlier", "verdict"]].dropna().to_numpy()), []
    for i in np.flatnonzero(earlier.clusters["stability"] >= STABLE):
        overlaps = {
            j: np.sum((then == i) & (now == j)) / np.sum((then == i) | (now == j))
            for j in later.model.cluster_numbers
        }
        twin = max(overlaps, key=overlaps.__getitem__)
        line = {"stable": 1, "has a twin": overlaps[twin] > 0.5}
        line |= {"twin numbered alike": overlaps[twin] > 0.5 and twin == i}
        line |= {"nearest numbered alike": twin == i, "came back": verdicts[i] == "came back"}
        lines.append({"table": name} | {what: int(own) for what, own in line.items()})
    alarms = later.agreement["verdict"].isin(["new", "gone"]).any()
    return [*lines, {"table": name, "fits": 1, "with a new or gone": int(alarms)}]


def cohorts(change: str, count: str, seed: int) -> list[Line]:
    """Three to five clusters in 4 to 10 columns, 5 deviations apart at the least, with 10% gaps."""
    rng = np.random.default_rng(seed)
    k, width, odd = rng.integers(3, 6), rng.integers(4, 11), 0
    centres, shares = rng.normal(size=(k, width)), rng.uniform(1, 2.5, k)
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    centres *= 5 / apart[apart > 0].min()

    def drawn(lacks_one: bool) -> tuple[NDArray, NDArray]:
        chances = shares * ((np.arange(k) != odd) | (not lacks_one))
        truth = rng.choice(k, 600, p=chances / chances.sum())
        x = centres[truth] + rng.normal(size=(600, width))
        return gm.mask_at_random(x, 0.1, seed), truth

    (first, before), (second, after) = drawn(change == "added"), drawn(change == "removed")
    earlier = gm.cluster(first, len(set(before)), n_jobs=1).model
    later = gm.cluster(second, None if count == "earlier" else count, like=earlier, n_jobs=1)
    gone = later.agreement.filter(verdict="gone")["earlier"].to_list()
    new = later.agreement.filter(verdict="new")["cluster"].to_list()

    def commonest(model: gm.Model, x: NDArray, truth: NDArray) -> list[int]:
        return [int(np.bincount(model.predict(x[truth == odd], force=True)).argmax())]

    if change == "removed":
        right, wrong = gone == commonest(earlier, first, before), bool(new)
    elif change == "added":
        # With the earlier count, the new cluster may be reported without a place of its own.
        right, wrong = new in ([None], commonest(later.model, second, after)), bool(gone)
    else:
        right, wrong = set(later.agreement["verdict"]) == {"came back"}, bool(new or gone)
    return [{"change": change, "count": count, "reported": right, "false alarm": wrong}]


def times() -> None:
    """Print the ratios."""
    print(
        timing.machine(), "\n\n| What | Ratio | Range | Target | | Seconds |\n" + "| --- " * 6 + "|"
    )
    customers = pd.read_csv(CUSTOMERS).drop(columns="customer_id")
    tables = {"customers": customers, "wdbc": datasets.load()["wdbc"][0]}
    for name, frame in tables.items():
        with tempfile.TemporaryDirectory() as folder:
            gm.cluster(frame, 4, out=folder)
            model, numbers = gm.load(folder), frame.select_dtypes("number")
            steps = SimpleImputer(), StandardScaler(), GaussianMixture(4, random_state=0)
            pipeline, row = make_pipeline(*steps).fit(numbers), frame[:1].to_dict("records")[0]
            row[numbers.columns[1]], one = None, numbers[:1]
            jobs = {"dict": partial(model.predict, row), "peer": partial(pipeline.predict, one)}
            seconds = {key: own[50:] for key, own in timing.by_turns(jobs, 500).items()}
            ratios = [np.median(part) for part in np.split(seconds["dict"] / seconds["peer"], 9)]
            detail = " and ".join(f"{np.median(own):.3g}" for own in seconds.values())
            timing.show(f"One dict, {name}", np.array(ratios), "≤", 3, detail)


def main() -> None:
    """Run the parts that were asked for."""
    options = harness.parser(__doc__, PARTS).parse_args()
    parts = harness.chosen(options.parts, PARTS)
    tables = datasets.folder(options.data) if options.data else datasets.load()
    few = [name for name, table in tables.items() if table[1].nunique() <= MOST_CLASSES]
    names = harness.chosen(options.tables, few)
    tasks = [(name, tables[name], seed) for name in names for seed in range(SEEDS)]
    if "rules" in parts:
        found = harness.run(rules, tasks, options.jobs).groupby("table").mean()
        found.loc["mean"] = found.mean()
        harness.show("Rules", found.reset_index())
    if "halves" in parts:
        found = harness.run(halves, tasks, options.jobs).groupby("table").sum().astype(int)
        found.loc["all"] = found.sum()
        harness.show("Stable clusters of one half, in the other", found.reset_index())
    if "cohorts" in parts:
        changes, counts = ("removed", "added", "none"), ("auto", "earlier")
        trials = [(a, b, seed) for a in changes for b in counts for seed in range(COHORTS)]
        found = harness.run(cohorts, trials, options.jobs).groupby(["change", "count"]).sum()
        harness.show(f"Of {COHORTS} second cohorts", found.reset_index())
    if "time" in parts:
        times()


if __name__ == "__main__":
    main()
