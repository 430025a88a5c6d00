"""The standard models against published fits, scikit-learn and StepMix; and their tests."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from harness import Line
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from sklearn import datasets
from sklearn.mixture import GaussianMixture
from stepmix import StepMix
from stepmix.bootstrap import blrt
from threadpoolctl import threadpool_limits

import gapmeans as gm

PUBLISHED = {
    ("values", 2): -504.468,
    ("carcinoma", 3): -293.705,
    ("cheating", 2): -440.027,
    ("gss82", 2): -2783.268,
    ("gss82", 3): -2754.545,
    ("gss82", 4): -2746.621,
    ("election", 3): -16714.66,
}
"""From poLCA's manual and help pages (Linzer and Lewis 2011)."""
CARCINOMA_G2 = 15.262
SEEDS = 20
STRUCTURES = {"full": "full", "shared": "tied", "diagonal": "diag"}
SLOPES = np.array([[0.0, 0.0, 0.0], [-0.3, 0.8, -0.5], [0.2, -0.6, 0.9]])
"""For each class: the intercept, and the coefficients of a number and of a yes/no covariate."""
QUIET = {"verbose": 0, "progress_bar": 0, "random_state": 0}


def stepmix(count: int, measurement: str, **settings: object) -> StepMix:
    return StepMix(count, measurement=measurement, **(QUIET | {"n_init": 10} | settings))


def matched(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The row of `found` that answers to each row of `truth`."""
    return linear_sum_assignment(((truth[:, None] - found) ** 2).sum(axis=2))[1]


def _published_table(folders: list[Path], name: str) -> pd.DataFrame | None:
    paths = [path for folder in folders if (path := folder / f"{name}.csv").exists()]
    if not paths:
        return None
    table = pd.read_csv(paths[0])
    return (
        table.iloc[:, :12].dropna()
        if name == "election"
        else table.drop(columns="GPA", errors="ignore")
    )


def _published(name: str, count: int, table: pd.DataFrame, seed: int) -> list[Line]:
    plain = gm.method("latent-class", n_clusters=count, random_state=seed).fit(table)
    default = gm.FuzzyMixture(count, random_state=seed, tune_fills=False).fit(table)
    own, published = plain.criteria_[count].line(), PUBLISHED[name, count]
    return [
        {
            "table": f"{name}, {count}",
            "off": abs(plain.log_likelihood_ - published),
            "g2": own["g2"],
            "starts": own["starts"],
            "default": published - default.log_likelihood_,
        }
    ]


def published(options: argparse.Namespace) -> None:
    tables = {key: _published_table(options.published, key[0]) for key in PUBLISHED}
    tasks = [(*key, t, seed) for key, t in tables.items() if t is not None for seed in range(SEEDS)]
    if not tasks:
        return
    found = harness.run(_published, tasks, options.jobs).groupby("table", sort=False)
    table = found.agg(
        **{
            "most off": ("off", "max"),
            "least G²": ("g2", "min"),
            "most G²": ("g2", "max"),
            "mean starts": ("starts", "mean"),
            "default: most below": ("default", "max"),
            "default: seeds within 3": ("default", lambda below: (below <= 3).sum()),
        }
    )
    targets = f"0.01 off; carcinoma's G² {CARCINOMA_G2}; the default within 3 from 19"
    harness.show(
        f"Published log-likelihoods, from {SEEDS} seeds (targets: {targets})", table.reset_index()
    )


def _numeric_tables() -> Iterator[tuple[str, np.ndarray]]:
    yield "iris", datasets.load_iris().data
    yield "wine", datasets.load_wine().data
    yield "breast cancer", datasets.load_breast_cancer().data[:, :10]
    yield "diabetes", datasets.load_diabetes(scaled=False).data[:, [0, 2, 3, 4, 6, 8, 9]]


def _gaussian(name: str, x: np.ndarray, structure: str, count: int, gaps: float) -> list[Line]:
    x = gm.mask_at_random(x, gaps, random_state=0) if gaps else x
    ours = gm.method("latent-class", n_clusters=count, structure=structure, random_state=0).fit(x)
    if gaps:
        peer = stepmix(count, "gaussian_diag_nan").fit(x)
        parameters, flat = peer.n_parameters, False
    else:
        close = {"n_init": 10, "tol": 1e-8, "max_iter": 2000, "reg_covar": 1e-10, "random_state": 0}
        peer = GaussianMixture(count, covariance_type=STRUCTURES[structure], **close).fit(x)
        parameters = peer._n_parameters()
        flat = structure == "full" and peer.weights_.min() * len(x) < x.shape[1] + 1
    lead = ours.log_likelihood_ - peer.score(x) * len(x)
    return [
        {
            "peer": "StepMix, 15% gaps" if gaps else f"GaussianMixture, {structure}",
            "fits": 1,
            "same": abs(lead) <= 0.01,
            "higher": lead > 0.01,
            "the peer's is degenerate": lead < -0.01 and flat,
            "lower": lead < -0.01 and not flat,
            "degenerate": ours.criteria_[count].problem is not None,
            "other parameters": ours.n_parameters_ != parameters,
        }
    ]


def gaussian(options: argparse.Namespace) -> None:
    kinds = [*((structure, 0.0) for structure in STRUCTURES), ("diagonal", 0.15)]
    tasks = [
        (name, x, structure, count, gaps)
        for name, x in _numeric_tables()
        for structure, gaps in kinds
        for count in range(1, 5)
    ]
    found = harness.run(_gaussian, tasks, options.jobs).groupby("peer", sort=False).sum()
    title = "Log-likelihoods of 1 to 4 Gaussian clusters (target: none lower or degenerate)"
    harness.show(title, found.reset_index(), 0)


def survey(
    seed: int, n: int = 800, width: int = 8, count: int = 3, design: str = "plain"
) -> pd.DataFrame:
    """Yes/no items with 10% gaps, whose class follows the covariates `age` and `urban`.

    With "weights", rows with a first answer of 1 are asked less often. With "subjects", each
    answers twice.
    """
    rng, size = np.random.default_rng(seed), 2 * n
    x = np.column_stack([np.ones(size), rng.normal(size=size), rng.random(size) < 0.4])
    shares = softmax(x @ SLOPES[:count].T, axis=1)
    classes = (shares.cumsum(axis=1) < rng.random((size, 1))).sum(axis=1)
    who = np.arange(size) // (2 if design == "subjects" else 1)
    items = 1.0 * (rng.random((size, width)) < item_chances(width)[classes[who]])
    asked = np.where((items[:, 0] > 0) & (design == "weights"), 0.4, 1.0)
    table = pd.DataFrame(np.where(rng.random(items.shape) < 0.1, np.nan, items)).add_prefix("x")
    table = table.assign(age=x[who, 1], urban=x[who, 2], weight=1 / asked, who=who)
    return table[rng.random(size) < asked].head(n).reset_index(drop=True)


def item_chances(width: int) -> np.ndarray:
    """Of a 1, by class."""
    return 0.2 + 0.6 * (np.arange(width) < np.array([[width], [width // 2], [0]]))


def _regressed(table: pd.DataFrame, design: str = "plain") -> tuple[gm.Result, np.ndarray]:
    own = {"weights": {"weights": "weight"}, "subjects": {"id": "who"}}.get(design, {})
    result = gm.cluster(table, 3, method="latent-class", use="x*", covariates="age,urban", **own)
    return result, result.model.cluster_centers_


def _against_first(slopes: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Coefficients by class, for the clusters that `order` gives the classes."""
    ours = slopes[order.argsort()]
    return (ours - ours[0])[1:].ravel()


def _three_steps(seed: int) -> list[Line]:
    table = survey(seed)
    result, centres = _regressed(table)
    newton = {"method": "newton-raphson", "lr": 1, "max_iter": 5}
    steps = {"n_steps": 3, "correction": "ML", "assignment": "modal", "structural_params": newton}
    peer = stepmix(3, "binary_nan", structural="covariate", **steps)
    theirs = peer.fit(table.filter(like="x"), table[["age", "urban"]]).get_parameters()
    order = matched(centres, theirs["measurement"]["pis"])
    slopes = _against_first(theirs["structural"]["beta"], order)
    return [{"largest difference": np.abs(result.covariates["coefficient"] - slopes).max()}]


def _covered(design: str, seed: int) -> list[Line]:
    result, centres = _regressed(
        survey(seed, 1200 if design == "weights" else 800, design=design), design
    )
    truth = np.exp(_against_first(SLOPES, matched(centres, item_chances(8))))
    lines = result.covariates
    inside = (lines["low"] <= truth) & (truth <= lines["high"])
    return [{"design": design, **inside.groupby(lines["term"], sort=False).mean()}]


def covariates(options: argparse.Namespace) -> None:
    found = harness.run(_three_steps, [(seed,) for seed in range(10)], options.jobs)
    title = "Coefficients against StepMix's three-step ML, on 10 surveys (target: 0.03)"
    harness.show(title, found.agg(["median", "max"]).reset_index(names=""), 4)
    tasks = [
        (d, seed) for d in ("plain", "weights", "subjects") for seed in range(options.simulations)
    ]
    found = harness.run(_covered, tasks, options.jobs).groupby("design", sort=False).mean()
    title = f"Coverage of odds ratios in {options.simulations} simulations (target: 0.92 to 0.98)"
    harness.show(title, found.reset_index())


def _tested(name: str, seed: int) -> list[Line]:
    count = 1 if name == "one normal cluster, censored" else 2
    if count == 1:
        x = np.random.default_rng(seed).normal(size=(200, 3))
        table = gm.Bounded(np.where(x < -0.8, np.nan, x), high=np.full(3, -0.8))
    else:
        table = survey(seed, 400, 6, count).filter(like="x")
    settings = {"n_clusters": count + 1, "bootstrap": 19, "n_init": 4, "random_state": seed}
    fitted = gm.method("latent-class", **settings).fit(table)
    return [{"truth": name, "rejected at 0.05": fitted.criteria_[count + 1].blrt_p <= 0.05}]


def bootstrap(options: argparse.Namespace) -> None:
    names = "two classes of items", "one normal cluster, censored"
    tasks = [(name, seed) for name in names for seed in range(options.simulations)]
    found = harness.run(_tested, tasks, options.jobs).groupby("truth", sort=False).mean()
    title = (
        f"The bootstrap test of one cluster too many, {options.simulations} times (target: 0.08)"
    )
    harness.show(title, found.reset_index())


def _timed(work: object) -> tuple[float, object]:
    start = time.perf_counter()
    found = work()
    return time.perf_counter() - start, found


def _peer_timed(work: object) -> tuple[float, object]:
    """On one thread, which is its best on tables of this size."""
    with threadpool_limits(1):
        return _timed(work)


def scan(options: argparse.Namespace) -> None:
    x = survey(0, 2000, 20).filter(like="x")
    gm.method("latent-class", n_clusters=2, bootstrap=1).fit(x[:100])
    ours, fitted = _timed(
        lambda: gm.method("latent-class", n_clusters=range(1, 7), random_state=0).fit(x)
    )
    lines = []
    for count, own in fitted.criteria_.items():
        peer = stepmix(count, "binary_nan", n_init=own.starts)
        seconds, _ = _peer_timed(lambda peer=peer: peer.fit(x))
        lead = own.log_likelihood - peer.score(x) * len(x)
        lines.append(
            {"count": count, "starts": own.starts, "StepMix, s": seconds, "our lead": lead}
        )
    theirs = sum(line["StepMix, s"] for line in lines)
    title = f"1 to 6 classes on 2,000 × 20: {ours:.2f} s, {theirs / ours:.0f} times as fast"
    harness.show(f"{title} (target: 20)", pd.DataFrame(lines))
    tables, settings = 10, {"n_clusters": 4, "random_state": 0}
    alone = _timed(lambda: gm.method("latent-class", **settings).fit(x))[0]
    ours = _timed(lambda: gm.method("latent-class", bootstrap=tables, **settings).fit(x))[0] - alone
    models = stepmix(3, "binary_nan"), stepmix(4, "binary_nan")
    theirs = _peer_timed(lambda: blrt(*models, x.to_numpy(), n_repetitions=tables, random_state=0))[
        0
    ]
    print(
        f"The bootstrap test of 4 classes against 3, with {tables} tables and 10 starts: "
        f"{ours:.2f} s, {theirs / ours:.0f} times as fast (target: 20).\n"
    )
