"""Ordinary rows are no outliers, whatever their columns and weights; wild ones are unlikely."""

import numpy as np
import polars as pl
import pytest

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")


def groups(n, seed=0):
    rng, group = np.random.default_rng(seed), np.arange(n) % 3
    x = 20 + 5 * np.eye(4)[group] + rng.normal(size=(n, 4))
    return pl.DataFrame(x, [*"abcd"]), group, rng


def outliers(result):
    return (result.rows["status"] == "outlier").to_numpy()


@pytest.mark.parametrize("method", ["mixture", "pds-fcm", "noise-fcm"])
@pytest.mark.parametrize("heavy", [[100], [300], [9999], [2000, 500, 500]], ids=str)
def test_a_few_large_weights_make_no_outliers_and_hide_none(method, heavy):
    table = groups(300)[0].with_columns(w=np.r_[heavy, np.ones(300 - len(heavy))])
    table[-1, "b"] = 400.0
    found = outliers(gm.cluster(table, method=method, weights="w"))
    assert found[-1] and found.mean() < 0.03


@pytest.mark.parametrize(("n", "levels"), [(9000, 600), (1200, 150)])
def test_only_a_category_that_is_out_of_place_is_flagged_among_many(n, levels, tmp_path):
    table, group, rng = groups(n + 1500)
    towns = np.array([f"town {chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(levels)])
    table = table.with_columns(town=rng.choice(towns, len(group)), line=np.array([*"xyz"])[group])
    result = gm.cluster(table[:n], 3, n_init=1)
    model = gm.load(result.model.save(tmp_path / "model.json"))
    assert outliers(result).mean() < 0.015 and outliers(model.apply(table[n:])).mean() < 0.015
    far = pl.DataFrame({"a": 26.0, "b": 19.0, "c": 19.0, "d": 20.0, "town": towns[0], "line": "y"})
    assert model.apply(far).rows["outlier_reason"].to_list() == ["line is y (expected x)"]


@pytest.mark.parametrize("method", ["mixture", "pds-fcm"])
@pytest.mark.parametrize(("share", "sign"), [(0.05, 1), (0.1, -1), (1.0, 1)])
def test_the_real_values_of_a_long_tail_are_no_outliers(method, share, sign, tmp_path):
    table, _, rng = groups(3000)
    paid = sign * (rng.random(3000) < share) * rng.lognormal(6, 1, 3000)
    table = table.with_columns(paid=paid)
    result = gm.cluster(table[:1500], 3, method=method, n_init=1)
    table[-1, "paid"], table[-2, "paid"], table[-2, "d"] = sign * 1e9, sign * 3000.0, 29.0
    later = gm.load(result.model.save(tmp_path / "model.json")).apply(table[1500:])
    assert outliers(result).mean() < 0.015 and outliers(later).mean() < 0.015
    assert outliers(later)[-2:].all()


def test_many_far_cells_beside_a_symmetric_column_stay_outliers():
    table, _, rng = groups(900)
    table = table.with_columns(pl.col("d") + np.r_[rng.uniform(6, 9, 18), np.zeros(882)])
    assert outliers(gm.cluster(table, 3, n_init=1))[:18].all()


@pytest.mark.parametrize("column", ["a", "d", "tick"])
def test_a_wild_cell_is_the_less_likely_the_further_it_lies(column):
    table, _, rng = groups(300)
    table = table.with_columns(tick=1.0 * rng.integers(2, size=300))
    wild = table[[0] * 4].with_columns(pl.Series(column, [400, -4000, 1e9, 1e300], pl.Float64))
    mixture, cmeans = gm.FuzzyMixture(3).fit(table), gm.FuzzyCMeans(3).fit(table)
    scores = mixture.score_samples(wild)
    assert np.isfinite(scores).all() and (np.diff(scores) < 0).all()
    assert scores[0] < mixture.score_samples(table).min()
    costs = [-cmeans.score(rows) for rows in (table, *wild.iter_slices(1))]
    assert np.isfinite(costs).all() and (np.diff(costs) > 0).all()
    both = pl.concat([table, wild])
    total, parameters = mixture.score_samples(both).sum(), mixture.model_.n_parameters()
    assert mixture.score(both) == pytest.approx(total / 304)
    assert mixture.aic(both) == pytest.approx(2 * parameters - 2 * total)
    assert mixture.bic(both) == pytest.approx(np.log(304) * parameters - 2 * total)


def test_a_wild_limit_is_unlikely_too():
    table = groups(300)[0]
    mixture = gm.FuzzyMixture(3).fit(table)
    scores = mixture.score_samples(table[[0] * 3].with_columns(a=np.array([">400", "<-900", "25"])))
    assert scores[1] < scores[0] < mixture.score_samples(table).min() < scores[2]
