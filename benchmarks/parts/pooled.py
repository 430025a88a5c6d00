"""Regressions on the draws of a table of two classes, pooled by Rubin's rules."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from harness import Line
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import stats

import gapmeans as gm

EFFECT, ROWS, DRAWS = 0.5, 400, 10


def _levels(rng: Generator, names: str) -> tuple[NDArray, NDArray]:
    """Each level adds the effect to the one before."""
    codes = rng.integers(len(names), size=ROWS)
    return np.array([*names], object)[codes], codes


class Design(NamedTuple):
    """y = EFFECT·x + 0.3·a + noise. `incomplete` lacks 40%, more often where `cause` is high."""

    predictor: Callable[[Generator], tuple[NDArray, NDArray]]
    incomplete: str
    cause: str
    options: dict[str, Any] | None = None


DESIGNS = {
    "incomplete number": Design(lambda rng: (x := rng.normal(size=ROWS), x), "x", "y"),
    "binary on incomplete outcome": Design(lambda rng: _levels(rng, "ny"), "y", "a"),
    "three levels on incomplete outcome": Design(lambda rng: _levels(rng, "pqr"), "y", "a"),
    "incomplete binary": Design(lambda rng: _levels(rng, "ny"), "x", "y"),
    "the same, with the outcome described": Design(
        lambda rng: _levels(rng, "ny"), "x", "y", {"describe": "y"}
    ),
}


def lines(name: str, seed: int) -> list[Line]:
    """For each term of x, its pooled effect per step, whether its 95% interval covers the truth,
    and the same from `filled`."""
    design, rng = DESIGNS[name], np.random.default_rng(seed)
    a, b = rng.normal(size=(2, ROWS)) + 4 * (rng.random(ROWS) < 0.4)
    x, steps = design.predictor(rng)
    y = EFFECT * steps + 0.3 * a + rng.normal(size=ROWS)
    table = pd.DataFrame({"x": x, "y": y, "a": a, "b": b})
    is_high = table[design.cause] > table[design.cause].median()
    table.loc[rng.random(ROWS) < np.where(is_high, 0.55, 0.25), design.incomplete] = np.nan
    result = gm.cluster(table, k=2, draws=DRAWS, seed=seed, **design.options or {})
    fits = [smf.ols("y ~ x + a", one).fit() for _, one in result.draws.groupby("draw")]
    single, found = smf.ols("y ~ x + a", result.filled).fit(), []
    for step, term in enumerate(single.params.filter(regex="^x").index, 1):
        effects, errors = np.array([[fit.params[term], fit.bse[term]] for fit in fits]).T / step
        within, between = (errors**2).mean(), (1 + 1 / DRAWS) * effects.var(ddof=1)
        freedom = (DRAWS - 1) * (1 + within / between) ** 2
        margin = stats.t.ppf(0.975, freedom) * np.sqrt(within + between)
        low, high = single.conf_int().loc[term] / step
        found.append(
            {"design": name, "term": term, "effect": effects.mean()}
            | {"covered": abs(effects.mean() - EFFECT) < margin}
            | {"filled": single.params[term] / step, "filled covered": low < EFFECT < high}
        )
    return found
