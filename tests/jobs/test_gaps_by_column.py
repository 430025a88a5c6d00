"""Why cells are missing is judged, and can be stated, column by column."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from invented import fills_against, reported, three_groups, words

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
OTHERS = {
    "age": lambda rng, n: rng.normal(50, 12, n).round(),
    "income": lambda rng, n: rng.lognormal(10, 0.4, n).round(2),
}


def analytes(seed, other):
    """Five analytes that lack their lowest quarter, and a column with gaps at random."""
    rng, group = np.random.default_rng(seed), np.arange(400) % 3
    logs = rng.normal(0, 0.6, (3, 5))[group] + rng.normal(0, 0.4, (400, 1))
    table = pd.DataFrame(np.exp(logs + rng.normal(0, 0.4, (400, 5))).round(2)).add_prefix("c")
    values = OTHERS[other](rng, 400)
    gappy = np.where(rng.random(400) < 0.1, np.nan, values)
    return table.mask(table < table.quantile(0.25)).assign(**{other: gappy}), values


@pytest.mark.parametrize(("seed", "other"), [(0, "age"), (1, "age"), (2, "income")])
def test_random_gaps_beside_low_ones_are_not_filled_low(seed, other):
    table, values = analytes(seed, other)
    result = gm.cluster(table)
    assert result.model.low_gap_columns_ == [0, 1, 2, 3, 4]
    fill, _, coverage = fills_against(result, other, values)
    assert abs(fill - values.mean()) < 0.3 * values.std() and coverage > 0.75


@pytest.mark.parametrize(("seed", "share"), [(0, 0.25), (5, 0.15)])
def test_low_gaps_are_found_in_every_column_that_has_them(seed, share):
    whole = three_groups(600, seed)[0]
    result = gm.cluster(whole.mask(whole < whole.quantile(share)))
    assert result.model.low_gap_columns_ == [0, 1, 2, 3]
    for column in whole:
        fill, true, coverage = fills_against(result, column, whole[column])
        assert abs(fill - true) < 0.5 and coverage > 0.75


@pytest.mark.parametrize(("seed", "spread", "share"), [(0, 1.0, 0.3), (3, 0.7, 0.4)])
def test_a_lone_skewed_column_gets_intervals_that_allow_for_low_gaps(seed, spread, share):
    table, _, rng = three_groups(seed=seed)
    values = rng.lognormal(0, spread, 300).round(2)
    result = gm.cluster(table.assign(e=np.where(values < np.quantile(values, share), None, values)))
    assert fills_against(result, "e", values)[2] > 0.8
    assert result.model.doubtful_gap_columns_ == [4]
    assert "cannot tell whether the gaps in e are low or at random" in words(result)
    lines = result.profile.query("column == 'e'")
    assert ((lines["low"] < values.mean()) & (values.mean() < lines["high"])).all()


def test_a_column_that_merely_begins_abruptly_keeps_intervals_that_cover():
    table, _, rng = three_groups(600, 1)
    values = (5 + rng.exponential(2, 600)).round(2)
    result = gm.cluster(table.assign(e=np.where(rng.random(600) < 0.25, np.nan, values)))
    assert fills_against(result, "e", values)[2] > 0.8


def test_a_cause_can_be_stated_for_some_columns(run):
    table, _, rng = three_groups()
    table = table.assign(lead=rng.normal(9, 1, 300), zinc=rng.normal(9, 1, 300)).round(2)
    table = table.mask(rng.random(table.shape) < 0.1)
    table.to_csv("t.csv", index=False)
    assert run("fit", "t.csv", "-k", 3, "--gaps", "le*=low", "-o", "out").code == 0
    means = pl.read_csv("out/fills.csv").group_by("column").agg(pl.col("value").mean())
    stated = gm.cluster(table, 3, gaps={"lead": "low"})
    assert stated.model.low_gap_columns_ == gm.load("out/model.json").low_gap_columns_ == [4]
    assert dict(means.rows())["zinc"] == pytest.approx(9, abs=0.2)
    assert gm.cluster(table, 3).model.low_gap_columns_ == []

    assert "zync" in run("fit", "t.csv", "--gaps", "zync=low").err
    assert run("fit", "t.csv", "--gaps", "zinc=high").code == 2


def test_a_stated_cause_overrules_the_evidence():
    table, _ = analytes(0, "age")
    assert gm.cluster(table, 3, gaps={"c1": "random"}).model.low_gap_columns_ == [0, 2, 3, 4]


def awkward(name):
    table, group, rng = three_groups(120)
    table = table.mask(rng.random(table.shape) < 0.1)
    rate = np.where(rng.random(120) < 0.1, None, np.array(["low", "medium", "high"])[group])
    limited = np.where(table["a"].isna(), None, reported(table["a"], 20))
    return {
        "ordered text": table.assign(rate=rate),
        "limits and ordered text": table.assign(a=limited, rate=rate),
        "one number and a category": table[["a"]].assign(c=np.array(["red", "tan", "blue"])[group]),
        "one number": table[["a"]],
    }[name]


@pytest.mark.parametrize(
    "name", ["ordered text", "limits and ordered text", "one number and a category", "one number"]
)
def test_low_gaps_go_with_any_kind_of_column(name, run):
    awkward(name).to_csv("t.csv", index=False)
    assert run("fit", "t.csv", "--gaps", "low", "-o", "out").code == 0
    assert pl.read_csv("out/fills.csv")["value"].null_count() == 0


@pytest.mark.parametrize("name", ["low_gaps_crash_b.csv", "low_gaps_crash_c.csv"])
def test_low_gaps_go_with_these_files(name, run):
    assert run("fit", FAULTS / name, "--gaps", "low", "-o", "out").code == 0
    assert pl.read_csv("out/rows.csv").height == pl.read_csv(FAULTS / name).height


def test_grades_whose_lowest_are_missing_give_a_result():
    table, _, rng = three_groups(600)
    levels = [f"grade {letter}" for letter in "ABCDEFGHIJKLMNOP"]
    codes = np.clip(((table["a"] - 16) * 1.1 + rng.normal(0, 0.7, 600)).round().astype(int), 0, 15)
    grade = pd.Categorical.from_codes(np.where(codes < 4, -1, codes), levels, ordered=True)
    result = gm.cluster(table.mask(table < table.quantile(0.25)).assign(grade=grade))
    assert "3 clear, stable clusters" in result.summary()
    assert set(result.filled["grade"].dropna()) <= set(levels)


def test_a_low_gap_can_be_the_reason_for_an_outlier():
    proteins = Path(__file__).parents[2] / "examples" / "proteins.csv"
    options = {"use": "LFQ*", "missing_values": "LFQ*=0", "scale": "rows", "method": "mixture"}
    reasons = gm.cluster(proteins, **options).rows["outlier_reason"]
    assert reasons.str.contains("is missing, and so taken to be low").any()
