"""Figures estimate the population where limits, dropout or rare values would bias plain ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from invented import fills_against, reported, three_groups

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")


def covers(lines, truth):
    """A blank end is no bound."""
    return ~(lines["low"] > truth) & ~(lines["high"] < truth)


@pytest.mark.parametrize(("seed", "spread", "share"), [(0, 1.0, 0.97), (4, 0.6, 0.95)])
def test_fills_below_a_high_limit_are_as_unsure_as_they_should_be(seed, spread, share):
    table, _, rng = three_groups(1000, seed)
    values = rng.lognormal(0, spread, 1000).round(3)
    limit = round(np.quantile(values, share), 2)
    result = gm.cluster(table.assign(e=reported(values, limit)))
    fill, true, coverage = fills_against(result, "e", values)
    assert coverage > 0.8 and abs(fill - true) < (limit - true) / 2
    assert result.columns["transform"].iloc[-1] == "log"


@pytest.mark.parametrize(("limit", "hidden"), [(0.5, -3), (2.0, 0)])
def test_a_cluster_with_only_limits_has_a_bound_and_no_mean(limit, hidden):
    table, group, rng = three_groups()
    values = np.where(group == 0, rng.lognormal(2, 0.3, 300), rng.lognormal(hidden, 0.1, 300))
    result = gm.cluster(table.assign(e=reported(values.round(3), limit)))
    lines = result.profile.query("column == 'e' and observed == 0")
    assert len(lines) == 2 and lines[["mean", "standard_error", "median"]].isna().all(axis=None)
    assert lines["low"].tolist() == [0, 0]
    assert lines["high"].tolist() == pytest.approx([limit, limit], rel=0.02)
    assert result.clusters["e"][lines["cluster"]].isna().all()


@pytest.mark.parametrize("share", [0.5, 0.8])
@pytest.mark.parametrize("table_name", ["profile", "outcomes"])
def test_means_of_censored_columns_cover_the_truth(share, table_name):
    hits = []
    for seed in range(5):
        table, _, rng = three_groups(600, seed)
        values = rng.lognormal(0, 1, 600).round(3)
        table["e"] = reported(values, round(np.quantile(values, share), 2))
        described = {"describe": "e"} if table_name == "outcomes" else {}
        result = gm.cluster(table, 3, n_init=2, tune_fills=False, **described)
        lines = getattr(result, table_name).query("column == 'e'")
        hits += covers(lines, np.exp(0.5)).tolist()
        assert (lines["high"] - lines["low"]).median() < 2
    assert sum(hits) >= 13


def trajectories(seed, sign):
    """Three courses over six visits. Those whose last score was extreme tend to leave."""
    rng, visits = np.random.default_rng(seed), np.arange(6)
    course = rng.choice(3, 1200, p=[0.5, 0.3, 0.2])
    start, slope = np.array([[20, 45, 20], [0, -4, 5]])[:, course, None]
    own_start, own_slope = rng.normal(0, [[[4]], [[0.8]]], (2, 1200, 1))
    whole = start + own_start + (slope + own_slope) * visits + rng.normal(0, 2.5, (1200, 6))
    leaves = rng.random((1200, 4)) < 0.03 + 0.8 / (1 + np.exp((42 - whole[:, 1:5]) / 4))
    gone = np.c_[np.zeros((1200, 2), bool), leaves.cumsum(axis=1) > 0]
    return pd.DataFrame(sign * np.where(gone, np.nan, whole)).add_prefix("v"), sign * whole, course


@pytest.mark.parametrize(("seed", "sign"), [(0, 1), (7, -1)])
def test_a_mean_allows_for_dropout_that_follows_the_last_visit(seed, sign):
    table, whole, course = trajectories(seed, sign)
    result = gm.cluster(table, 3)
    cluster = result.rows["cluster"][course == 2].mode().item()
    line = result.profile.set_index(["cluster", "column"]).loc[cluster, "v5"]
    truth = whole[course == 2, 5].mean()
    assert line["low"] < truth < line["high"] and abs(line["mean"] - truth) < 1
    assert abs(table["v5"][course == 2].mean() - truth) > 1.5


@pytest.mark.parametrize(("usual", "share"), [(0, 0.05), (100, 0.08)])
def test_the_rare_values_of_a_column_count_in_its_mean(usual, share):
    table, _, rng = three_groups(3000)
    table["cost"] = usual + (rng.random(3000) < share) * rng.lognormal(6, 1, 3000)
    result = gm.cluster(table, 3)
    plain = table["cost"].groupby(result.rows["cluster"]).mean()
    means = result.profile.query("column == 'cost'")["mean"]
    assert means.tolist() == pytest.approx(plain.tolist(), rel=0.01)


def test_an_empty_row_leaves_a_censored_outcome_as_it_was(tmp_path):
    table = pd.read_csv(Path(__file__).parents[3] / "examples" / "wells.csv", dtype=str)
    spaced = pd.concat([table[:50], pd.DataFrame(index=[0]), table[50:]])
    outcomes = []
    for own in (table, spaced):
        own.to_csv(tmp_path / "wells.csv", index=False)
        result = gm.cluster(tmp_path / "wells.csv", 2, id="well", describe="arsenic")
        outcomes.append(result.outcomes["mean"].to_numpy())
    assert result.rows["status"][50] == "empty"
    np.testing.assert_allclose(*outcomes, rtol=0.01)
