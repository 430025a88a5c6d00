"""Yang, Chen and Wu's claims: feature weights withstand noise columns, and kernels noisy cells.

Every method has its default settings and the true count. Rows are drawn and cells hidden as in
accuracy.py. The rules for β and σ were tuned on labelled and the simulated tables.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import datasets
import harness
import numpy as np
import pandas as pd
from harness import Line
from numpy.typing import NDArray
from parts import real

import gapmeans as gm

PLAIN = "ocs-fcm"
KERNEL_FORMS = {"ocs-wfcm": "ocs-wkfcm", "nps-wfcm": "nps-wkfcm"}
WEIGHTED = (*KERNEL_FORMS, *KERNEL_FORMS.values())
FOLDERS = ("pool", "more", "labelled")
AS_IS, NOISE, TAILS = "as it is", "noise columns", "heavy tails"
NOISE_COLUMNS, NOISY_SHARE = 10, 0.05
MOST_COLUMNS = 40
"""Wider tables are run only as they are: ten more columns would be little change to them."""


def _simulated(n: int, centres: NDArray, seed: int) -> datasets.Table:
    rng = np.random.default_rng(seed)
    truth = rng.integers(len(centres), size=n)
    return pd.DataFrame(centres[truth] + rng.normal(size=(n, centres.shape[1]))), pd.Series(truth)


def _overlapping(p: int, c: int, radius: float) -> datasets.Table:
    """Unit spheres whose centres lie about `radius` from the middle, in random directions."""
    centres = np.random.default_rng([p, c]).normal(size=(c, p))
    centres -= centres.mean(axis=0)
    return _simulated(1000, centres * radius / np.sqrt((centres**2).sum(axis=1).mean()), p)


def _one_column(p: int, c: int) -> datasets.Table:
    return _simulated(1000, 6.0 * np.outer(np.arange(c), np.arange(p) == 0), p)


def sets(data: Path | None, names: str | None) -> dict[str, datasets.Tables]:
    """The numeric tables of each set, or those that are named."""
    found = {"labelled": datasets.load()}
    if data:
        found = {group: datasets.folder(data / group) for group in FOLDERS}
    shapes = list(product((4, 8, 24), (2, 3, 6)))
    found["overlapping"] = {
        f"{p}x{c}-radius-{radius}": _overlapping(p, c, radius)
        for (p, c), radius in product(shapes, (1.5, 2.5))
    }
    found["one column"] = {f"{p}x{c}": _one_column(p, c) for p, c in shapes}
    asked = harness.chosen(names, [*(name for own in found.values() for name in own), "wisconsin"])
    return {
        group: {
            name: table
            for name, table in own.items()
            if name in asked and table[0].select_dtypes(exclude="number").empty
        }
        for group, own in found.items()
    }


def _changed(frame: pd.DataFrame, seed: int) -> Iterator[tuple[str, NDArray]]:
    x, rng = frame.to_numpy(float), np.random.default_rng([seed, 27])
    yield AS_IS, x
    if x.shape[1] <= MOST_COLUMNS:
        yield NOISE, np.hstack([x, rng.normal(size=(len(x), NOISE_COLUMNS))])
        noise = 3 * np.nanstd(x, axis=0) * rng.standard_t(2, x.shape)
        yield TAILS, x + noise * (rng.random(x.shape) < NOISY_SHARE)


def _trial(group: str, name: str, table: datasets.Table, seed: int) -> list[Line]:
    whole, truth = real.sample(table, seed)
    has_gaps, lines = whole.isna().mean(axis=None) > real.OWN_GAPS, []
    for condition, x in _changed(whole, seed):
        masked = x if has_gaps else gm.mask_at_random(x, real.HIDDEN, [seed, 20])
        place = {"set": group, "table": name, "columns": whole.shape[1], "condition": condition}
        for method in (PLAIN, *WEIGHTED):
            model = gm.method(method, n_clusters=truth.max() + 1, random_state=seed, n_jobs=1)
            ari = gm.metrics.adjusted_rand_index(truth, model.fit_predict(masked))
            chosen = {own: getattr(model, f"{own}_", None) for own in ("beta", "sigma")}
            lines.append(place | {"seed": seed, "method": method, "ari": ari} | chosen)
    return lines


def measure(sets: dict[str, datasets.Tables], seeds: int, jobs: int) -> pd.DataFrame:
    """A line for each table, condition, seed and method."""
    tables = [(group, *named) for group, own in sets.items() for named in own.items()]
    return harness.run(_trial, [(*table, seed) for seed in range(seeds) for table in tables], jobs)


def _claims(ari: pd.DataFrame) -> Iterator[Line]:
    """Each difference's mean over the tables, its standard error, and the least it should be."""
    pairs = [(AS_IS, method, PLAIN, 0.0) for method in WEIGHTED]
    pairs += [(NOISE, method, PLAIN, 0.05) for method in WEIGHTED]
    pairs += [(TAILS, kernel, method, 0.0) for method, kernel in KERNEL_FORMS.items()]
    for condition, method, other, least in pairs:
        own = ari[ari.index.get_level_values("condition") == condition]
        lead = own[method] - own[other]
        yield {
            "Condition": condition,
            "Difference": f"{method} − {other}",
            "Tables": len(lead),
            "Mean": lead.mean(),
            "Standard error": lead.sem(),
            "Target": f"≥ {least:g}",
            "": "met" if lead.mean() >= least else "MISSED",
        }


def report(results: pd.DataFrame) -> None:
    """Print the mean ARI of each set, and the claims on the real tables."""
    results = results.assign(wide=results["columns"] > MOST_COLUMNS)
    ari = results.pivot_table("ari", ["condition", "set", "wide", "table"], "method")
    groups = ari[[PLAIN, *WEIGHTED]].groupby(level=["condition", "set", "wide"])
    means = groups.mean().assign(tables=groups.size())
    harness.show(f"Mean ARI; wide is over {MOST_COLUMNS} columns", means.reset_index())
    if len(real_ones := ari[ari.index.get_level_values("set").isin(FOLDERS)]):
        harness.show("The claims, on all real tables", pd.DataFrame(_claims(real_ones)))
