"""Speed on the jobs that users run: real tables, the options, and a large file of mixed kinds."""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import harness
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture
from timing import by_turns, show, show_ratio

import gapmeans as gm
from gapmeans.experiments import baselines
from parts import real

EXAMPLES = Path(__file__).parents[2] / "examples"
LEAST_SCAN = 0.25
"""In seconds. The scan of one table counts as at least this."""


def scan(frame: pd.DataFrame) -> None:
    """What is run today: KNNImputer, and GaussianMixture for 1 to 12 clusters with the BIC."""
    x = baselines.fill(frame, "knn").features
    for count in range(1, 13):
        GaussianMixture(count, covariance_type="tied", random_state=0).fit(x).bic(x)


def whole_job(source: Any, **options: Any) -> gm.Result:
    """With its checks, its tables and its report."""
    with tempfile.TemporaryDirectory() as folder:
        return gm.cluster(source, out=folder, **options)


def _jobs(frame: pd.DataFrame, truth: NDArray) -> dict[str, Callable[[], object]]:
    mixture = partial(gm.FuzzyMixture, random_state=0)
    return {
        "scan": partial(scan, frame),
        "fit": partial(mixture().fit, frame),
        "given": partial(mixture(int(truth.max()) + 1).fit, frame),
        "labels": partial(mixture(supervision="clamp").fit, frame, real.some_labels(truth)),
        "job": partial(whole_job, frame, as_typed=[*frame]),
    }


def tables(data: Path) -> None:
    """Once through the tables of `pool` and `more`, as accuracy.py draws them."""
    drawn = {
        name: real.drawn(group, table, 0)[1:]
        for group in ("pool", "more")
        for name, table in datasets.folder(data / group).items()
    }
    with warnings.catch_warnings(action="ignore"):
        by_width = sorted(drawn.values(), key=lambda table: table[0].shape[1])
        for table in (by_width[0], by_width[-1]):  # Imports and compiling are timed elsewhere.
            by_turns(_jobs(*table), 1)
        found = {name: by_turns(_jobs(*table), 1, ["scan"]) for name, table in drawn.items()}
    took = pd.DataFrame(found).T.map(np.median)
    harness.save(took.reset_index(names="table"), harness.RESULTS, "speed-tables")
    for what, own, other, target in (
        ("The fit, count not given, against the scan", "fit", "scan", 1),
        ("The whole job, against the scan", "job", "scan", 3),
        ("With the count given, against without", "given", "fit", 1),
        ("With 10% labels, against without", "labels", "fit", 1),
    ):
        show_ratio(f"{what}: summed", took[own].sum(), took[other].sum(), "≤", target)
        show(f"{what}: the median table", (took[own] / took[other]).median(), "≤", target)
    ratios = took["fit"] / took["scan"].clip(LEAST_SCAN)
    show("The fit, against the scan: the worst table", ratios.max(), "≤", 4, ratios.idxmax())


def options(rounds: int) -> None:
    """Each option, beside the same job without it."""
    customers, visits = EXAMPLES / "customers.csv", EXAMPLES / "visits.csv"
    plain = partial(whole_job, customers, id="customer_id", ignore="satisfaction")
    long = partial(whole_job, visits, id="patient", pivot="week")
    with warnings.catch_warnings(action="ignore"):
        earlier, pivoted = plain(), long()
        wide = pivoted.rows.select("patient", *pivoted.findings.values.columns)
        applied = iter([earlier.model.apply(customers) for _ in range(rounds)])
        jobs = {
            "plain": plain,
            "--covariates": partial(plain, ignore=(), covariates="satisfaction"),
            "--like": partial(plain, like=earlier.model),
            "20 draws": partial(plain, draws=20),
            "rules": lambda: next(applied).rules_sql,
            "wide": partial(whole_job, wide, id="patient"),
            "--pivot": long,
        }
        took = by_turns(jobs, rounds)
    pairs = {name: (took[name], took["plain"]) for name in ("--covariates", "--like", "20 draws")}
    pairs["--pivot"] = took["--pivot"], took["wide"]
    pairs["the rules"] = took["plain"], took["plain"] - took["rules"]
    for name, pair in pairs.items():
        show_ratio(f"The whole job with {name}, against without", *pair, "≤", 2)


def _mixed_table(n: int) -> pd.DataFrame:
    """Customers drawn again with some noise, with a tenth of their cells hidden, and free text."""
    rng, few = np.random.default_rng(0), pd.read_csv(EXAMPLES / "customers.csv")
    frame = few.drop(columns="customer_id").sample(n, replace=True, random_state=0)
    frame["average_basket"] = (frame["average_basket"] * rng.lognormal(0, 0.05, n)).round(2)
    frame["region"] = rng.choice(["north", "south", "east", "west"], n)
    frame = gm.mask_at_random(frame.reset_index(drop=True), 0.1, 0)
    return frame.assign(note=[f"Called about order {k}" for k in rng.integers(10**7, size=n)])


def command(rounds: int) -> None:
    """`gapmeans fit` on 20,000 and 200,000 rows of mixed kinds."""
    peaks = {}

    def fit(path: Path) -> None:
        words = [sys.executable, "-m", "gapmeans", "fit", path, "-o", path.with_suffix("")]
        child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"The fit of {path.name} failed.")
        peaks[path] = usage.ru_maxrss

    with tempfile.TemporaryDirectory() as folder:
        small, large = paths = [Path(folder, f"{n}.csv") for n in (20_000, 200_000)]
        for path in paths:
            _mixed_table(int(path.stem)).to_csv(path, index=False)
        fit(small)
        took = by_turns({path: partial(fit, path) for path in paths}, rounds)
    what = "The command on a mixed table, at ten times 20,000 rows"
    show_ratio(f"{what}: time", took[large], took[small], "≤", 10)
    show(f"{what}: peak memory", peaks[large] / peaks[small], "≤", 10)
