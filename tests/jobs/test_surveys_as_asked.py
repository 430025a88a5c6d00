"""Skipped questions, several answers in a cell and scales, through a whole run."""

import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
BRANDS = np.array(["Ash", "Birch_1", "Cedar's", "Elm"])


def survey(n=240, seed=0):
    """Only owners are asked how far they drive, which brands they had, and whether they race."""
    rng = np.random.default_rng(seed)
    kind, owns = np.arange(n) % 2, rng.random(n) < 0.6
    ticks = rng.random((n, 4)) < np.array([[0.9, 0.8, 0.1, 0.2], [0.1, 0.1, 0.9, 0.8]])[kind]
    asked = {
        "miles": (50 + 30 * kind + rng.normal(0, 5, n)).round(1),
        "brands": ["; ".join(rng.permutation(BRANDS[own])) or None for own in ticks],
        "races": ["x" if ticked else None for ticked in rng.random(n) < 0.4],
    }
    always = {
        "age": (30 + 25 * kind + rng.normal(0, 4, n)).round(1),
        "owns": np.where(owns, "y", "n"),
    }
    table = pl.DataFrame(always | asked)
    return table.with_columns(pl.when(pl.col("owns") == "y").then(pl.col(*asked)))


@pytest.fixture(scope="module")
def fitted():
    table = survey()
    gaps = {"miles": np.flatnonzero(table["owns"] == "y")[:6], "owns": [200, 201, 202, 203]}
    table = table.with_columns(table[n].clone().scatter(rows, None) for n, rows in gaps.items())
    return table, gm.cluster(table, 2, draws=2)


def test_non_smokers_get_no_cigarettes(run):
    done = run("fit", FAULTS / "skip_logic.csv", "-k", 2, "--draws", 2, "-o", "out")
    assert "'cigarettes_a_day' as not asked where 'smokes' is 'no'" in done.err
    assert "--gaps cigarettes_a_day=random" in done.err and "0% of cells missing" in done.out
    for name in ("filled", "draws"):
        table = pl.read_csv(f"out/{name}.csv")
        assert (table["cigarettes_a_day"].is_null() == (table["smokes"] == "no")).all()
    assert pl.read_csv("out/fills.csv").is_empty()
    assert pl.read_csv("out/rows.csv")["n_missing"].max() == 0


@pytest.mark.parametrize("gaps", [{"cigarettes_a_day": "random"}, "low"])
def test_blanks_that_are_said_to_be_gaps_are_filled(gaps):
    result = gm.cluster(FAULTS / "skip_logic.csv", 2, gaps=gaps)
    assert result.fills.height == 117 and not result.filled["cigarettes_a_day"].has_nulls()


def test_only_those_who_were_asked_get_a_fill(fitted):
    table, result = fitted
    for completed in (result.filled, result.draws):
        assert not completed["owns"].has_nulls()
        assert not completed.filter(owns="y")["miles"].has_nulls()
        assert not any(completed.filter(owns="n")["miles", "brands", "races"].count().row(0))
    known = table["owns"].is_not_null()
    assert result.rows.filter(known)["n_missing"].sum() == 6
    assert sorted(result.profile.filter(column="miles")["mean"]) == pytest.approx([50, 80], abs=1.5)


def test_a_skip_is_evidence_only_once(fitted):
    _, result = fitted
    values, rows = result.findings.values, result.rows
    assert set(values.filter(owns="n").drop("age", "owns").count().row(0)) == {0}
    assert result.model.estimator.gaps["miles"] == "random"
    assert (rows["cluster"] == rows["cluster"][0]).to_list() == [True, False] * 120


def test_impute_leaves_no_gap(fitted):
    table, result = fitted
    completed = result.model.impute(table)
    assert not completed["miles"].has_nulls() and completed["races"].equals(table["races"])
    given = result.findings.values
    assert not any(result.model.estimator.impute(given).null_count().row(0))


def test_a_saved_model_and_its_stream_know_the_skips(fitted, run):
    fitted[1].model.save("model.json")
    (later := survey(60, seed=1)).write_csv("later.csv")
    result = gm.load("model.json").apply("later.csv")
    assert result.filled["miles"].equals(later["miles"])
    assert any("as not asked" in notice for notice in result.notices)
    done = run("stream", "later.csv", "--model", "model.json")
    streamed = pl.read_csv(io.StringIO(done.out))
    assert streamed["filled_miles"].to_list() == later["miles"].to_list()
    assert streamed["filled_brands: Elm"].equals(result.findings.values["brands: Elm"])
    assert streamed["membership_0"].to_numpy() == pytest.approx(
        result.rows["membership_0"], abs=1e-4
    )


@pytest.mark.parametrize("damage", [{"gate": "nothing"}, {"gate": "age"}, {"column": "nothing"}])
def test_a_damaged_skip_is_refused(fitted, tmp_path, damage):
    fields = json.loads(fitted[1].model.to_json())
    fields["skips"][0] |= damage
    (path := tmp_path / "model.json").write_text(json.dumps(fields))
    with pytest.raises(gm.InputError, match="skips does not match"):
        gm.load(path)


def test_tick_boxes_are_listed_and_their_rules_hold_for_those_who_were_not_asked():
    table = survey().select("owns", "miles", "brands")
    result = gm.cluster(table, 2)
    assert set(result.columns.filter("used")["column"]) > {f"brands: {own}" for own in BRANDS}
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (owns, miles, brands)")
        database.executemany("INSERT INTO t VALUES (?, ?, ?)", table.rows())
        found = np.ravel(database.execute(f"SELECT {result.rules_sql} FROM t").fetchall())
    assert np.mean(found == result.rows["cluster"].to_numpy()) > 0.95


def test_an_order_makes_a_scale_cluster_as_its_english_twin_does(run):
    levels = "trifft nicht zu<trifft eher nicht zu<teils-teils<trifft eher zu<trifft zu"
    done = run("fit", FAULTS / "scale_german.csv", "--order", f"item*={levels}", "-o", "out")
    assert "No clear clusters" in done.out
    assert set(pl.read_csv("out/columns.csv").filter("used")["kind"]) == {"ordinal"}
    ours = gm.cluster(FAULTS / "scale_german.csv", 2, order={"item*": levels.split("<")})
    assert f"--order 'item*={levels}'" in ours.findings.command
    twin = gm.cluster(FAULTS / "scale_english_control.csv", 2)
    assert ours.rows["cluster"].equals(twin.rows["cluster"])
