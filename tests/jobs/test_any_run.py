"""Whatever the table and the options, a run ends in a result or in an `InputError`."""

import numpy as np
import pandas as pd
import pytest

import gapmeans as gm
from gapmeans.estimators.methods import METHODS

pytestmark = [
    pytest.mark.filterwarnings("ignore::gapmeans.Notice"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
SCALE = np.array(["never", "rarely", "sometimes", "often", "always"])


def _written(values, limit, sign):
    beyond = values < limit if sign == "<" else values > limit
    return np.where(beyond, f"{sign}{limit:.3g}", values.round(4).astype(str)).astype(object)


def _graded(z):
    levels = [f"grade {letter}" for letter in "ABCDEFGHIJKLMNOP"]
    return pd.Categorical.from_codes((2 * z + 6).clip(0, 15).astype(int), levels, ordered=True)


KINDS = {
    "normal": lambda z, rng: (z * 10.0 ** rng.integers(-3, 6)).round(6),
    "skewed": lambda z, rng: np.exp(z).round(4),
    "negative": lambda z, rng: -np.exp(z).round(4),
    "count": lambda z, rng: rng.poisson(np.exp(z / 2)).astype(float),
    "zeros": lambda z, rng: (z > np.quantile(z, rng.choice([0.5, 0.95]))) * np.exp(z).round(3),
    "rating": lambda z, rng: (z + 3).round().clip(1, 5),
    "flag": lambda z, rng: 1.0 * (z > np.median(z)),
    "below": lambda z, rng: _written(np.exp(z), np.exp(np.quantile(z, rng.random())), "<"),
    "above": lambda z, rng: _written(z, np.quantile(z, rng.random()), ">"),
    "limits": lambda z, rng: np.where(
        z < 0, [f"<{v:.2f}" for v in np.exp(z) + rng.random(len(z))], np.exp(z).round(3).astype(str)
    ).astype(object),
    "bands": lambda z, rng: np.where(
        rng.random(len(z)) < 0.4,
        [f"{v:.0f} to {v + 2:.0f}" for v in z + 9],
        (z + 10).round(2).astype(str),
    ).astype(object),
    "answers": lambda z, rng: SCALE[(z + 2).round().clip(0, 4).astype(int)].astype(object),
    "grades": lambda z, rng: _graded(z),
    "towns": lambda z, rng: np.char.add("town ", rng.choice(list("abcdefgh"), len(z))).astype(
        object
    ),
    "constant": lambda z, rng: np.full(len(z), 2.5),
    "spiked": lambda z, rng: np.where(rng.random(len(z)) < 0.03, 1e7 * rng.random(), z).round(4),
}


def random_column(classes, rng):
    """One of the kinds, with gaps that are random, low, in one class or everywhere."""
    kind = rng.choice(list(KINDS))
    z = rng.normal(0, rng.choice([0, 1, 3]), 3)[classes] + rng.normal(size=len(classes))
    gaps = [
        np.zeros(len(z), bool),
        rng.random(len(z)) < rng.choice([0.1, 0.5, 0.95]),
        z < np.quantile(z, rng.choice([0.2, 0.7])),
        classes == 0,
        np.ones(len(z), bool),
    ][rng.choice(5, p=[0.3, 0.3, 0.27, 0.1, 0.03])]
    return kind, pd.Series(KINDS[kind](z, rng)).mask(gaps)


def random_run(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([2, 5, 12, 40, 150, 300], p=[0.03, 0.07, 0.1, 0.3, 0.3, 0.2]))
    classes, options = rng.integers(3, size=n), {"seed": seed, "n_init": 1}

    def columns(prefix, most):
        made = [random_column(classes, rng) for _ in range(rng.integers(1, most + 1))]
        return {f"{prefix}{j} {kind}": cells for j, (kind, cells) in enumerate(made)}

    def perhaps(chance, name, value):
        if taken := rng.random() < chance:
            options[name] = value
        return taken

    table, described = columns("x", 6), columns("y", 2)
    why = str(rng.choice(["low", "low", "random"]))
    perhaps(0.4, "gaps", why if rng.random() < 0.6 else {str(rng.choice(list(table))): why})
    perhaps(0.6, "k", int(rng.integers(1, 5)))
    if not perhaps(0.3, "method", str(rng.choice(list(METHODS)))):
        perhaps(0.25, "draws", 2)
        perhaps(0.2, "structure", str(rng.choice(["spherical", "diagonal", "low-rank", "full"])))
    perhaps(0.1, "scale", str(rng.choice(["rows", "none", "minmax"])))
    perhaps(0.1, "max_missing", 0.5)
    if perhaps(0.5, "describe", list(described)):
        table |= described
    if perhaps(0.25, "weights", "w"):
        table["w"] = rng.lognormal(0, rng.choice([0.5, 3]), n) * (rng.random(n) < 0.9)
    if perhaps(0.25, "id", "subject"):
        table["subject"] = rng.integers(rng.choice([1, 3, n]), size=n)
    if perhaps(0.15, "labels", "class"):
        table["class"] = np.where(rng.random(n) < 0.4, np.array(["a", "b", "c"])[classes], None)
    return pd.DataFrame(table), options


def check(seed, folder):
    """Whether the run gave a result, all of which could then be written, loaded and used again."""
    table, options = random_run(seed)
    try:
        result = gm.cluster(table, **options)
    except gm.InputError:
        return False
    result.save(folder)
    assert result.summary() and len(result.rows) == len(table)
    for lines in (result.profile, result.outcomes):
        if lines is not None:
            estimates = lines["mean"].fillna(lines["probability"])
            slack = 1e-9 * estimates.abs()
            assert not (
                (lines["low"] > estimates + slack) | (lines["high"] < estimates - slack)
            ).any()
    again = {name: options[name] for name in ("id", "weights", "describe") if name in options}
    assert gm.load(folder).apply(table, **again).summary()
    return True


@pytest.mark.parametrize("first", range(0, 40, 10))
def test_a_run_ends_in_a_result_or_an_input_error(first, tmp_path):
    finished = [check(seed, tmp_path / str(seed)) for seed in range(first, first + 10)]
    assert sum(finished) >= 4
