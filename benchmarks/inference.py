"""Check the standard models and the estimates for a paper, against peers and against the truth.

    python benchmarks/inference.py --published DIR --jobs 2

`DIR` has poLCA's examples as CSV files: values, carcinoma, cheating, gss82 and election. The part
`published` skips those that it lacks.
"""

import argparse
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import harness
import numpy as np
import pandas as pd
from harness import Line
from parts import crossed, pooled, standard
from parts.standard import matched, stepmix

import gapmeans as gm
from gapmeans.results.inference.estimates import Estimates
from gapmeans.results.report import estimates, methods, svg

OUTCOME_MEANS = np.array([0.0, 0.5, 1.5])
BATCHES = 100


class Design(NamedTuple):
    """Three classes, and the mean of each column in each."""

    means: np.ndarray
    rows: int
    correlation: float | None = None
    """Between any two columns within a class; None for yes/no items."""
    weighted: bool = False


_CORNERS = np.array([[0, 0, 0, 0], [1, 0, 1, -0.5], [0, 1, -0.5, 1.0]])
_ITEMS = np.array([[1] * 8, [1] * 4 + [0] * 4, [0] * 8])
DESIGNS = {
    "numbers, apart": Design(4 * _CORNERS, 400, 0.3),
    "numbers, overlapping": Design(2 * _CORNERS, 800, 0.3),
    "yes/no items": Design(0.2 + 0.6 * _ITEMS, 800),
    "yes/no items, weighted": Design(0.2 + 0.6 * _ITEMS, 1200, weighted=True),
}


def simulate(design: Design, seed: int, gaps: float = 0.1) -> pd.DataFrame:
    """A table with the columns x0, x1, … and an outcome. If weighted, x0 sways who is asked."""
    rng, (n, width) = np.random.default_rng(seed), (design.rows, design.means.shape[1])
    classes = rng.choice(3, 2 * n, p=[0.45, 0.3, 0.25])
    if design.correlation is None:
        x = 1.0 * (rng.random((2 * n, width)) < design.means[classes])
    else:
        covariance = design.correlation + (1 - design.correlation) * np.eye(width)
        x = design.means[classes] + rng.multivariate_normal(np.zeros(width), covariance, 2 * n)
    chances = np.where((x[:, 0] > 0) & design.weighted, 0.4, 1.0)
    table = pd.DataFrame(np.where(rng.random(x.shape) < gaps, np.nan, x)).add_prefix("x")
    table["outcome"] = OUTCOME_MEANS[classes] + rng.normal(size=2 * n)
    if design.weighted:
        table["w"] = 1 / chances
    return table[rng.random(2 * n) < chances].head(n).reset_index(drop=True)


def profile_of(result: gm.Result, figure: str = "estimate") -> np.ndarray:
    """Clusters × columns: of each mean, or of the probability of a 1."""
    lines = result.profile[result.profile["level"].fillna("1") == "1"]
    lines = lines.assign(estimate=lines["mean"].fillna(lines["probability"]))
    return lines[figure].to_numpy(float).reshape(result.model.n_clusters_, -1)


def _against_stepmix(seed: int) -> list[Line]:
    table = simulate(DESIGNS["yes/no items"], seed)
    result = gm.cluster(table, k=3, describe="outcome")
    three_step = {"structural": "gaussian_diag", "n_steps": 3, "correction": "BCH"}
    model = stepmix(3, "binary_nan", assignment="modal", **three_step)
    theirs = model.fit(table.drop(columns="outcome"), table[["outcome"]]).get_parameters()
    items, means = theirs["measurement"]["pis"], theirs["structural"]["means"][:, 0]
    order, spread = matched(profile_of(result), items), table["outcome"].std()
    line = {"item probabilities": np.abs(profile_of(result)[order] - items).max()}
    for name in ("mean", "uncorrected"):
        own = result.outcomes[name].to_numpy()[order]
        line[f"outcome: {name}, in deviations"] = np.abs(own - means).max() / spread
    return [line]


def against_stepmix(options: argparse.Namespace) -> None:
    found = harness.run(_against_stepmix, [(seed,) for seed in range(10)], options.jobs)
    table = found.agg(["median", "max"]).T.reset_index(names="largest difference in a table")
    harness.show("Against StepMix, on 10 simulated surveys (target: 0.05)", table)


def _covered(name: str, seed: int) -> list[Line]:
    design = DESIGNS[name]
    weights = "w" if design.weighted else None
    table = simulate(design, seed)
    table["unrelated"] = np.random.default_rng([seed, 1]).normal(size=len(table))
    result = gm.cluster(table, k=3, describe="outcome,unrelated", weights=weights)
    order = matched(profile_of(result), design.means)
    low, high = (profile_of(result, end)[order] for end in ("low", "high"))
    outcomes = result.outcomes.query("column == 'outcome'").iloc[order]
    inside = (outcomes["low"] <= OUTCOME_MEANS) & (outcomes["high"] >= OUTCOME_MEANS)
    line = {
        "design": name,
        "relative entropy": result.counts["relative_entropy"].iloc[0],
        "profile means": ((low <= design.means) & (design.means <= high)).mean(),
        "outcome means": inside.mean(),
        "false alarms at 0.05": result.outcomes.query("column == 'unrelated'")["p_value"].max()
        < 0.05,
    }
    return [line]


def coverage(options: argparse.Namespace) -> None:
    names = list(DESIGNS) if options.design is None else [options.design]
    tasks = [(name, seed) for name in names for seed in range(options.simulations)]
    found = harness.run(_covered, tasks, options.jobs).groupby("design", sort=False).mean()
    title = f"Coverage of 95% intervals in {options.simulations} simulations (target: 0.92 to 0.98)"
    harness.show(title, found.reset_index())


def designs(options: argparse.Namespace) -> None:
    kinds = crossed.KINDS if options.kind is None else [options.kind]
    cells = product(kinds, crossed.DESIGNS, range(options.simulations))
    tasks = [(kind, design, seed, seed < BATCHES) for kind, design, seed in cells]
    found = harness.run(crossed.trial, tasks, options.jobs)
    table = found.groupby(["kind", "design"], sort=False).mean().reset_index()
    title = (
        f"In {options.simulations} simulations (targets: 95% intervals cover 0.9, and those of "
        "fills 0.8; true nulls are rejected at most 0.08 of the time; drift in at most 0.01)"
    )
    harness.show(title, table)
    if options.kind is None:
        harness.save(table, options.out, "inference-designs")


def pooling(options: argparse.Namespace) -> None:
    tasks = list(product(pooled.DESIGNS, range(options.simulations)))
    found = harness.run(pooled.lines, tasks, options.jobs)
    title = f"True effects of {pooled.EFFECT}, in {options.simulations} simulations "
    title += "(targets: within 5%; covered 0.92 to 0.98)"
    harness.show(title, found.groupby(["design", "term"], sort=False).mean().reset_index())


def _least(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def _times(name: str, path: Path) -> Line:
    """The whole job, and the part of it that makes, draws and writes the estimates."""
    job = lambda: gm.cluster(path, describe="outcome", out=path.with_suffix(""))  # noqa: E731
    result = job()
    members, findings = result._run.estimates._members, result.findings

    def added() -> None:
        fresh = Estimates(type(members)(members.findings, members.table, members.estimator))
        for table in (
            fresh.counts,
            fresh.profile,
            fresh.outcomes,
            fresh.contrasts,
            fresh.residuals,
        ):
            table.write_csv()
        for line in estimates.profile(findings):
            line.cells()
        methods.paragraph(findings)
        if estimates.profile(findings, items=True):
            svg.draw(findings, {"items": gm.plot.items})

    whole, part = _least(job), _least(added)
    return {"table": name, "job, s": whole, "estimates, s": part, "added": part / (whole - part)}


def timing(options: argparse.Namespace) -> None:
    numbers, items = DESIGNS["numbers, overlapping"], DESIGNS["yes/no items"]
    tables = {
        "800 × 4 numbers": numbers,
        "800 × 8 items": items,
        "200,000 × 16 numbers": numbers._replace(means=np.tile(_CORNERS, 4), rows=200_000),
        "200,000 × 16 items": items._replace(means=np.tile(items.means, 2), rows=200_000),
        "500 × 400 numbers": numbers._replace(means=np.tile(_CORNERS, 100) / 3, rows=500),
    }
    lines = []
    with TemporaryDirectory() as folder:
        for number, (name, design) in enumerate(tables.items()):
            path = Path(folder) / f"{number}.csv"
            simulate(design, 0).to_csv(path, index=False, float_format="%.5g")
            lines.append(_times(name, path))
    harness.show("Time that the estimates add (target: 0.2)", pd.DataFrame(lines), 2)


PARTS = {
    "published": standard.published,
    "gaussian": standard.gaussian,
    "covariates": standard.covariates,
    "bootstrap": standard.bootstrap,
    "scan": standard.scan,
    "stepmix": against_stepmix,
    "coverage": coverage,
    "designs": designs,
    "pooling": pooling,
    "timing": timing,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--published", type=Path, metavar="DIR", action="append", default=[])
    parser.add_argument("--design", choices=DESIGNS, help="for coverage, only this one")
    parser.add_argument("--kind", choices=crossed.KINDS, help="for designs, only this one")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", default=Path(__file__).parent / "results"
    )
    parser.add_argument("--simulations", type=harness.positive, default=200)
    parser.add_argument("--jobs", type=harness.positive, default=1, help="processes")
    options = parser.parse_args()
    try:
        parts = harness.chosen(options.parts, PARTS)
    except ValueError as error:
        parser.error(str(error))
    for name in parts:
        PARTS[name](options)


if __name__ == "__main__":
    main()
