"""Speed and memory beside the peers, all in one run.

Run `python benchmarks/speed.py [PART ...]` on an idle machine. We get 20% gaps; the peers that take
none get the complete data. Contenders take turns, and a figure is the median ratio over the rounds.
Each peer has its better number of threads. With --data there is one more part, `tables`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from parts import everyday
from simulated import factor_table
from sklearn.cluster import KMeans
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from timing import Fitter, by_turns, machine, per_sweep, show, show_ratio

import gapmeans as gm

SHAPES = {
    (1_000_000, 4, 3): (35, 15, 0.8),
    (1_000_000, 16, 8): (28, 12, 1.0),
    (200_000, 64, 32): (13, 10, 1.2),
}
"""The least speed-up over scikit-fuzzy and tribble-clustering, and the most time against KMeans."""
VARIANTS = {
    "ocs-fcm": 2,
    "nps-fcm": 2,
    "ocs-wfcm": 3,
    "nps-wfcm": 3,
    "ocs-wkfcm": 6,
    "nps-wkfcm": 6,
}
PENGUINS = Path(__file__).parents[1] / "examples" / "penguins_raw.csv"


def with_gaps(x: NDArray) -> NDArray:
    return np.where(np.random.default_rng(1).random(x.shape) < 0.2, np.nan, x)


def overlapping(n: int, p: int, c: int) -> NDArray:
    """Clusters so close that no peer converges, and stops, within the sweeps that are timed."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, p)) + rng.normal(size=(c, p))[rng.integers(c, size=n)] / p**0.5


def ellipsoids(n: int, p: int = 16, c: int = 8) -> tuple[NDArray, NDArray]:
    """Gaussian clusters, each with its own random covariance."""
    rng = np.random.default_rng(0)
    truth, x = rng.integers(c, size=n), rng.normal(size=(n, p))
    for i in range(c):
        x[truth == i] = x[truth == i] @ rng.normal(size=(p, p)) / p**0.5 + 1.15 * rng.normal(size=p)
    return x, truth


def ours(name: str, x: NDArray, start: NDArray, m: float, sweeps: int) -> int:
    settings = {"m": m, "beta": 2, "sigma": 1, "init": start, "max_iter": sweeps, "tol": 0}
    return gm.method(name, random_state=0, **settings).fit(x).n_iter_


def sweeps(rounds: int) -> None:
    import skfuzzy
    from tribbleclustering.cfcm import fuzzy_c_means

    def fuzzy(x: NDArray, c: int, most: int) -> int:
        return int(skfuzzy.cmeans(x.T, c, 2.0, 0.0, most, seed=0)[5])

    def tribble(x: NDArray, c: int, most: int) -> int:
        return int(fuzzy_c_means(x, c, 2.0, max_iter=most, initial_guess=x[:c].copy())[2])

    def kmeans(x: NDArray, c: int, most: int) -> int:
        return int(KMeans(c, init=x[:c], n_init=1, max_iter=most, tol=0).fit(x).n_iter_)

    for (n, p, c), (over_fuzzy, over_tribble, against_kmeans) in SHAPES.items():
        x = overlapping(n, p, c)
        fitters: dict[str, tuple[Fitter, int]] = {
            "ours": (partial(ours, "pds-fcm", with_gaps(x), x[:c], 2.0), 100),
            "KMeans": (partial(kmeans, x, c), 100),
            "scikit-fuzzy": (partial(fuzzy, x, c), 20),
            "tribble-clustering": (partial(tribble, x, c), 20),
        }
        took, shape = per_sweep(fitters, rounds, [*fitters][1:]), f"{n:,} × {p}, {c} clusters"
        for peer, target in (("scikit-fuzzy", over_fuzzy), ("tribble-clustering", over_tribble)):
            show_ratio(f"{shape}: speed-up over {peer}", took[peer], took["ours"], "≥", target)
        what = f"{shape}: time against KMeans"
        show_ratio(what, took["ours"], took["KMeans"], "≤", against_kmeans)


def variants(rounds: int) -> None:
    whole = overlapping(1_000_000, 16, 8)
    x, start = with_gaps(whole), whole[:8]
    m = gm.FuzzyCMeans(8, n_init=1, max_iter=1, random_state=0).fit(x).m_
    fitters: dict[str, tuple[Fitter, int]] = {
        "pds-fcm": (partial(ours, "pds-fcm", x, start, 2.0), 100),
        f"automatic m = {m:.3g}": (partial(ours, "pds-fcm", x, start, m), 100),
    }
    fitters |= {name: (partial(ours, name, x, start, 2.0), 50) for name in VARIANTS}
    took = per_sweep(fitters, rounds)
    for name in list(fitters)[1:]:
        what = f"{name}: time against pds-fcm"
        show_ratio(what, took[name], took["pds-fcm"], "≤", VARIANTS.get(name, 1.5))


def learn_one(rounds: int) -> None:
    """Rows of 16 columns from 8 clusters, as dicts."""
    from river.cluster import KMeans as RiverKMeans
    from stream import wide_rows

    def feed(model: Callable[[], Any], rows: list[dict]) -> None:
        learn = model().learn_one
        for row in rows:
            learn(row)

    keys = [f"x{j}" for j in range(16)]
    rows = [dict(zip(keys, row, strict=True)) for row in wide_rows(500_000, 1, 0).tolist()]
    fresh = partial(gm.OnlineFuzzyMixture, 8, random_state=0)
    running = fresh()
    feed(lambda: running, rows[:30_000])
    for what, model, own in (
        ("its first 30,000 rows", fresh, rows[:30_000]),
        ("30,000 later rows", lambda: running, rows[30_000:60_000]),
        ("its first 500,000 rows", fresh, rows),
    ):
        models = {"ours": model, "river": partial(RiverKMeans, 8, seed=0)}
        took = by_turns({name: partial(feed, make, own) for name, make in models.items()}, rounds)
        what = f"The online mixture's learn_one, {what}: speed-up over river's KMeans"
        show_ratio(what, took["river"], took["ours"], "≥", 1)


def float32(rounds: int) -> None:
    def mixture(x: NDArray, c: int, most: int) -> int:
        settings = {"structure": "full", "n_init": 1, "tune_fills": False, "random_state": 0}
        return gm.FuzzyMixture(c, max_iter=most, tol=0, **settings).fit(x).n_iter_

    def cmeans(x: NDArray, c: int, most: int) -> int:
        return ours("pds-fcm", x, np.nan_to_num(x[:c]), 2.0, most)

    for name, fit, (n, p, c), extra in (
        ("pds-fcm", cmeans, (1_000_000, 16, 8), 200),
        ("pds-fcm", cmeans, (200_000, 64, 32), 200),
        ("mixture", mixture, (200_000, 16, 8), 100),
        ("mixture", mixture, (50_000, 64, 8), 50),
    ):
        x = with_gaps(overlapping(n, p, c) if fit is cmeans else ellipsoids(n, p, c)[0])
        kinds = ("float64", "float32")
        took = per_sweep({kind: (partial(fit, x.astype(kind), c), extra) for kind in kinds}, rounds)
        what = f"{name}, {n:,} × {p}, {c} clusters: a float32 sweep's speed-up"
        show_ratio(what, took["float64"], took["float32"], "≥", 1.5)


def _against_imputing(
    what: str, job: Callable[[], NDArray], x: NDArray, truth: NDArray, target: float, rounds: int
) -> None:
    """`job` gives labels."""
    peer, labels = GaussianMixture(truth.max() + 1, random_state=0), {"ours": job()}

    def impute_first() -> None:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            labels["peer"] = peer.fit_predict(IterativeImputer().fit_transform(x))

    took = by_turns({"ours": job, "peer": impute_first}, rounds, ["peer"])
    what += ": speed-up over IterativeImputer + GaussianMixture"
    show_ratio(what, took["peer"], took["ours"], "≥", target)
    own, other = (adjusted_rand_score(truth, found) for found in labels.values())
    show("Its ARI, against the peer's", own, "≥", round(other, 3))


def mixture(rounds: int) -> None:
    whole, truth = ellipsoids(200_000)
    job = partial(gm.FuzzyMixture(8, random_state=0).fit_predict, x := with_gaps(whole))
    _against_imputing("200,000 × 16 mixture", job, x, truth, 30, rounds)


def whole_job(rounds: int) -> None:
    """From a CSV file to the report, with the count found and the checks made."""
    whole, truth = factor_table(5000, 100, 6, np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame(x := with_gaps(whole), nan_to_null=True).write_csv(f"{folder}/table.csv")

        def job() -> NDArray:
            return gm.cluster(f"{folder}/table.csv", out=f"{folder}/out").findings.labels

        _against_imputing("5,000 × 100, the whole job", job, x, truth, 10, rounds)


def censored(rounds: int) -> None:
    whole = ellipsoids(200_000)[0]
    limits = np.quantile(whole, 0.2, axis=0)
    tables = gm.Bounded(np.where(whole < limits, np.nan, whole), high=limits), with_gaps(whole)
    fit = gm.FuzzyMixture(8, random_state=0).fit
    took = by_turns({i: partial(fit, x) for i, x in enumerate(tables)}, rounds)
    what = "200,000 × 16 mixture: time with 20% of the cells censored, against blank at random"
    show_ratio(what, took[0], took[1], "≤", 3)


def _peak(job: Callable[[], object]) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _tenfold(
    name: str, count: int | str, what: str, tables: list[NDArray], target: float, rounds: int
) -> None:
    fit = gm.method(name, n_clusters=count, random_state=0).fit
    jobs = {i: partial(fit, x) for i, x in enumerate(tables)}
    fit(tables[0])  # Imports and compiling are no part of the memory.
    small, large = map(_peak, jobs.values())
    took, detail = by_turns(jobs, rounds), f"{large / 1e6:.0f} and {small / 1e6:.0f} MB"
    show_ratio(f"{name}: time for ten times the {what}", took[1], took[0], "≤", target)
    show(f"{name}: memory for ten times the {what}", large / small, "≤", target, detail)


def rings(rounds: int) -> None:
    for n in (150, 1500, 50_000):
        tables = [make_circles(k, noise=0.05, factor=0.4, random_state=0)[0] for k in (n, 10 * n)]
        _tenfold("mixture", "auto", f"{n:,} rows of two rings", tables, 10, rounds)


def growth(rounds: int) -> None:
    long = with_gaps(ellipsoids(2_000_000)[0])
    wide = [factor_table(2000, p, 6, np.random.default_rng(0))[0] for p in (200, 2000)]
    for name in ("pds-fcm", "mixture"):
        _tenfold(name, 8, "rows", [long[:200_000], long], 11, rounds)
        _tenfold(name, 6, "columns", [*map(with_gaps, wide)], 15, rounds)
    x, model = long[:1_000_000], gm.FuzzyCMeans(8, random_state=0)
    extra = _peak(partial(model.fit, x)) - model.memberships_.nbytes
    what = "pds-fcm: peak memory beyond input and memberships, in inputs"
    show(what, extra / x.nbytes, "≤", 1.25)


def start_up(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = os.environ | {"NUMBA_CACHE_DIR": folder}

        def run(*arguments: object) -> Callable[[], object]:
            command = [sys.executable, *map(str, arguments)]
            return partial(subprocess.run, command, env=settings, capture_output=True, check=True)

        fit = run("-m", "gapmeans", "fit", PENGUINS, "-k", 3, "--ignore", "Species", "-o", folder)
        first = by_turns({"fit": fit}, 1)["fit"]
        jobs = {
            "unit": run("-c", "import sklearn.cluster"),
            "help": run("-m", "gapmeans", "--help"),
        }
        took = by_turns(jobs | {"fit": fit}, rounds)
    for what, seconds, target in (
        ("gapmeans --help", took["help"], 0.33),
        ("The penguins command", took["fit"], 3),
        ("The penguins command, compiling", first, 20),
    ):
        what += ": time against importing sklearn.cluster"
        show_ratio(what, seconds, took["unit"], "≤", target)


_PARTS = (
    sweeps,
    variants,
    learn_one,
    float32,
    mixture,
    whole_job,
    everyday.options,
    everyday.command,
    censored,
    growth,
    rings,
    start_up,
)
PARTS = {part.__name__: part for part in _PARTS}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--data", type=Path, metavar="DIR", help="as for accuracy.py")
    options = parser.parse_args()
    if options.data:
        PARTS["tables"] = lambda rounds: everyday.tables(options.data)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    print(machine(), end="\n\n")
    print("| Measure | Median | Range | Target | | Times |\n|---|---|---|---|---|---|")
    for name in options.parts or PARTS:
        PARTS[name](options.rounds)
