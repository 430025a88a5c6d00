"""Fills and draws keep the relations among categories, and between them and the numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")


def trial(n=2000, seed=0):
    """Two clusters in `a` and `b`, and an outcome that shifts with a treatment and an arm."""
    rng = np.random.default_rng(seed)
    cluster, treated, arm = (
        rng.integers(2, size=n),
        rng.integers(2, size=n),
        rng.integers(3, size=n),
    )
    a, b = rng.normal(size=(2, n)) + np.outer([5, -5], cluster)
    y = 0.5 * treated + 0.8 * (arm == 2) + 0.3 * a + rng.normal(size=n)
    arms = np.array(["x", "y", "z"])[arm]
    return pd.DataFrame({"a": a, "b": b, "treated": treated, "arm": arms, "y": y}), rng


def effects(table):
    terms = np.column_stack([table["treated"], table["arm"] == "z", table["a"]])
    return LinearRegression().fit(terms, table["y"]).coef_[:2]


def pooled(result):
    return np.mean([effects(own) for _, own in result.draws.groupby("draw")], axis=0)


@pytest.mark.parametrize("options", [{}, {"describe": "treated"}, {"covariates": "treated,arm"}])
def test_draws_of_an_outcome_keep_its_effects(options):
    table, rng = trial()
    gappy = table.assign(y=table["y"].mask(rng.random(len(table)) < 0.4))
    result = gm.cluster(gappy, draws=8, **options)
    assert result.model.n_clusters_ == 2
    assert pooled(result) == pytest.approx(effects(gappy.dropna()), abs=0.05)


def test_draws_of_a_predictor_keep_its_effect():
    table, rng = trial(seed=1)
    gappy = table.assign(treated=table["treated"].mask(rng.random(len(table)) < 0.4))
    assert pooled(gm.cluster(gappy, 2, draws=8)) == pytest.approx(effects(table), abs=0.07)


def test_fills_shift_with_a_category_as_a_regression_does():
    table, _ = trial(seed=2)
    fitted = gm.FuzzyMixture(2, random_state=0).fit(table)
    both = [fitted.impute(table.assign(treated=own, y=np.nan))["y"] for own in (0, 1)]
    assert np.mean(both[1] - both[0]) == pytest.approx(effects(table)[0], abs=0.05)


def test_a_category_is_filled_from_another_as_a_logistic_regression_does():
    rng = np.random.default_rng(3)
    x, first = rng.normal(size=(1500, 2)), rng.integers(2, size=1500)
    second = rng.random(1500) < expit(3 * first - 1.5 + x[:, 0])
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "first": first, "second": 1.0 * second})
    fills = gm.FuzzyMixture(1).fit(table).impute(table.assign(second=np.nan))["second"]
    peer = LogisticRegression().fit(terms := table.iloc[:, :3], second).predict(terms)
    assert np.mean(fills == peer) > 0.9
