"""Kinds of column crossed with the ways in which tables are collected, against the truth.

Three classes differ in four correlated normal columns, a to d, and in a fifth, e, of the kind at
hand. Six described columns are unrelated to the classes: three of that kind, and three of levels.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import Line
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

import gapmeans as gm

ROWS, BATCH, VISITS = 600, 300, 6
SHARES, CORRELATION, WITHIN_SUBJECT = [0.4, 0.33, 0.27], 0.4, 0.6
CENTRES = np.array([[0, 4, 0, 2, 0], [4, 0, 0, -2, 0.4], [0, 0, 4, 0, 0.8]])
"""Of a, b, c, d, and the normal variable behind e."""
OUTCOMES, LEVELS = ["y1", "y2", "y3"], ["town1", "town2", "town3"]
SCALES = [*"abcde", *OUTCOMES]


class Kind(NamedTuple):
    """A column as a function of a normal variable, and the share that is written `<limit`."""

    values: Callable[[NDArray], NDArray]
    censored: float = 0.0
    has_floor: bool = False


KINDS = {
    "normal": Kind(lambda z: 20 + 2 * z),
    "skewed": Kind(np.exp),
    "mostly zero": Kind(lambda z: (z > 1.5) * 400 * np.exp(2 * (z - 1.5)), has_floor=True),
    "censored 30%": Kind(np.exp, 0.3, True),
    "censored 80%": Kind(np.exp, 0.8, True),
    "censored 97%": Kind(np.exp, 0.97, True),
}
DESIGNS = ("random gaps", "dropout", "low gaps", "weights", "subjects")


def _normals(n: int, rng: np.random.Generator) -> NDArray:
    """The five clustered variables share a factor. The described ones do not."""
    z = rng.normal(size=(n, len(SCALES + LEVELS)))
    z[:, :5] = np.sqrt(1 - CORRELATION) * z[:, :5] + np.sqrt(CORRELATION) * rng.normal(size=(n, 1))
    return z


def _whole(kind: Kind, classes: NDArray, z: NDArray) -> pd.DataFrame:
    x, others = np.split(z.copy(), [len(SCALES)], axis=1)
    x[:, :5] += CENTRES[classes]
    table = pd.DataFrame(np.column_stack([10 + x[:, :4], kind.values(x[:, 4:])]), columns=SCALES)
    levels = np.array(["north", "south", "west"])[np.digitize(others, [0.0, 1.2])]
    return table.round(4).join(pd.DataFrame(levels, columns=LEVELS))


@cache
def _population(name: str) -> tuple[NDArray, pd.Series, pd.Series]:
    """The classes' means, and each column's detection limit and lowest fifth."""
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 1_000_000, p=SHARES)
    table = _whole(KINDS[name], classes, _normals(len(classes), rng))[SCALES]
    limits = table.quantile(KINDS[name].censored).round(2)
    return table.groupby(classes).mean().to_numpy(), limits, table.quantile(0.2)


def collect(
    name: str, design: str, n: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A whole table, and the same as it is handed over.

    A column with a floor or a limit reports its low values, so low gaps then strike only b.
    """
    kind, (_, limits, fifths), asked = KINDS[name], _population(name), 3 * n
    classes, z = rng.choice(3, asked, p=SHARES), _normals(asked, rng)
    subjects = np.arange(asked) // VISITS
    if design == "subjects":
        classes = classes[subjects]
        z = np.sqrt(WITHIN_SUBJECT) * z[subjects]
        z += np.sqrt(1 - WITHIN_SUBJECT) * _normals(asked, rng)
    # Rows that are high in e or in any described column are asked less often.
    chances = np.where((z[:, 4:] > 1.3).any(axis=1) & (design == "weights"), 0.35, 1.0)
    rows = np.flatnonzero(rng.random(asked) < chances)[:n]
    whole, z = _whole(kind, classes[rows], z[rows]), z[rows]

    gaps = pd.DataFrame(rng.random((n, len(SCALES))) < 0.1, columns=SCALES)
    if design == "dropout":
        leaves = 0.03 + 0.7 / (1 + np.exp(-1.5 * (whole["c"] - 13.5)))
        gaps[["a", "b", "c"]], gaps["d"] = False, rng.random(n) < leaves
        gaps["e"] = gaps["d"] | (rng.random(n) < 0.05)
    if design == "low gaps":
        low = ["b"] if kind.has_floor else ["b", "e"]
        gaps[low] = whole[low] < fifths[low]
    table = whole.copy()
    for column in ["e", *OUTCOMES] if kind.censored else ():
        limit = limits[column]
        table[column] = np.where(whole[column] < limit, f"<{limit}", whole[column].astype(str))
    table[SCALES] = table[SCALES].mask(gaps)
    extra = {"weights": {"w": 1 / chances[rows]}, "subjects": {"patient": subjects[rows]}}
    return whole, table.assign(**extra.get(design, {}))


def _covers(lines: pd.DataFrame, truth: NDArray) -> NDArray:
    """A blank end is no bound. A cluster that has neither is not counted."""
    low, high = lines["low"].to_numpy(float), lines["high"].to_numpy(float)
    return np.where(np.isnan(low) & np.isnan(high), np.nan, ~(low > truth) & ~(high < truth))


def trial(name: str, design: str, seed: int, with_batch: bool) -> list[Line]:
    """One fit with default settings and the count given, and perhaps one like batch."""
    rng = np.random.default_rng([seed, list(KINDS).index(name), DESIGNS.index(design)])
    whole, table = collect(name, design, ROWS, rng)
    options = {"weights": {"weights": "w"}, "subjects": {"id": "patient"}}.get(design, {})
    result = gm.cluster(table, 3, describe=OUTCOMES + LEVELS, seed=seed, n_jobs=1, **options)
    truth, centres = _population(name)[0], result.model.cluster_centers_[:, :4]
    clusters, classes = linear_sum_assignment(((centres[:, None] - truth[:, :4]) ** 2).sum(axis=2))

    def covered(lines: pd.DataFrame, columns: str | list[str]) -> float:
        means = lines[lines["level"].isna()].set_index(["column", "cluster"]).sort_index()
        each = [
            _covers(means.loc[column].loc[clusters], truth[classes, SCALES.index(column)])
            for column in columns
        ]
        return np.nanmean(each)

    fills = result.fills
    true = whole[SCALES].to_numpy()[fills["row"] - 1, fills["column"].map(SCALES.index)]
    inside, in_e = _covers(fills, true), fills["column"] == "e"
    p_values = result.outcomes.groupby("column")["p_value"].first()
    line = {
        "kind": name,
        "design": design,
        "means of e": covered(result.profile, "e"),
        "other means": covered(result.profile, "abcd"),
        "outcome means": covered(result.outcomes, OUTCOMES),
        "fills of e": np.nanmean(inside[in_e]),
        "other fills": np.nanmean(inside[~in_e]),
        "test of a mean": (p_values[OUTCOMES] < 0.05).mean(),
        "test of levels": (p_values[LEVELS] < 0.05).mean(),
    }
    if with_batch:
        batch = collect(name, design, BATCH, rng)[1]
        line["drift"] = float(result.model.apply(batch, **options).drift["drifted"].any())
    return [line]
