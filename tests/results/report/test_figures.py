"""Fills, descriptions and headlines say what the table holds."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gapmeans as gm

FAULTS = Path(__file__).parents[2] / "fixtures" / "faults"


def figures(description, column):
    found = re.search(rf"{column} \(([\d.,]+) against ([\d.,]+) overall", description)
    return [float(text.replace(",", "")) for text in found.groups()]


@pytest.mark.parametrize("method", ["mixture", "ssfcm1", "ssfcm-id", "gustafson-kessel"])
def test_fills_follow_the_labels(method):
    rng, kind = np.random.default_rng(0), np.arange(200) % 2
    x = 10.0 * kind + rng.normal(0, 0.5, 200)
    x[:20] = np.nan
    table = pl.DataFrame(
        {"x": x, "noise": rng.normal(size=200), "kind": np.array(["p", "q"])[kind]}
    )
    result = gm.cluster(table, labels="kind", method=method)
    for filled in (result.filled, result.model.apply(table).filled, result.model.impute(table)):
        assert filled["x"][:20].to_numpy() == pytest.approx(10 * kind[:20], abs=1)
    if method == "mixture":
        assert (result.fills["high"] - result.fills["low"]).max() < 4
        assert result.findings.fill_ratios["x"] < 0.3


def test_fills_of_categories_and_of_skewed_columns_follow_the_labels():
    rng, kind = np.random.default_rng(1), np.repeat([0, 1, 2], [200, 80, 20])
    level, gap = np.array([1.0, 8.0, 64.0])[kind], np.arange(300) % 10 == 0
    shade = np.array(["red", "green", "blue"])[kind]
    table = pl.DataFrame(
        {
            "dose": np.where(gap, np.nan, level * rng.lognormal(0, 0.2, 300)),
            "shade": pl.Series(shade).scatter(np.flatnonzero(gap), None),
            "noise": rng.normal(size=300),
        }
    )
    result = gm.cluster(table, labels=kind)
    assert result.columns.filter(column="dose")["transform"].item() == "log"
    assert result.filled["dose"].to_numpy()[gap] == pytest.approx(level[gap], rel=0.3)
    assert result.filled["shade"].to_list() == shade.tolist()


def people(seed, older=0.0, plan="basic"):
    rng, group = np.random.default_rng(seed), np.arange(300) % 2
    return pl.DataFrame(
        {
            "age": 30 + 25 * group + older + rng.normal(0, 6, 300),
            "visits": 20 + 30 * group + rng.normal(0, 2, 300),
            "plan": np.where(group, "full", np.where(rng.random(300) < 0.9, plan, "trial")),
        }
    )


def test_an_applied_model_describes_this_table():
    later = people(1, older=15, plan="trial")
    result = gm.cluster(people(0), 2).model.apply(later)
    for cluster, text in result.clusters.select("cluster", "description").rows():
        own = later.filter(result.rows["cluster"] == cluster)
        assert text.startswith("In this table: ")
        assert figures(text, "age") == pytest.approx([own["age"].mean(), later["age"].mean()], 0.01)
        assert f" {own['plan'].mode()[0]} (" in text


@pytest.mark.parametrize("sigma", [0.5, 1.0])
def test_a_skewed_column_is_compared_like_with_like(sigma):
    rng, group = np.random.default_rng(0), np.arange(400) % 2
    table = pl.DataFrame(
        {"bili": rng.lognormal(2.0 * group, sigma), "x": 8 * group + rng.normal(size=400)}
    )
    clusters = gm.cluster(table, 2).clusters
    own, overall = np.array([figures(text, "bili") for text in clusters["description"]]).T
    assert own @ clusters["share"].to_numpy() == pytest.approx(overall[0], rel=0.02)
    assert sorted(own) == pytest.approx([table["bili"][i::2].mean() for i in (0, 1)], rel=0.1)


@pytest.mark.parametrize("k", [4, 5])
def test_the_headline_counts_the_clusters_that_have_rows(k):
    result = gm.cluster(FAULTS / "all_labelled_k5.csv", k, labels="kind")
    assert re.match(r"all_labelled_k5.csv: 2 ", result.summary())
    assert "form 2 clusters" in result.summary()


def test_arbitrary_clusters_are_never_called_clear():
    result = gm.cluster(np.random.default_rng(0).random((200, 2)), 7, m=1.1)
    assert result.clusters["stability"].min() < 0.75
    for text in (result.summary(), repr(result)):
        assert "clear" not in text.splitlines()[0]


def test_a_column_never_seen_in_a_cluster_is_unknown(tmp_path):
    table = pl.read_csv(FAULTS / "column_unseen_in_cluster.csv")
    result = gm.cluster(table, 3, out=tmp_path)
    (blind,) = result.clusters.filter(pl.col("d").is_null()).rows(named=True)
    assert "Unknown, as never observed here: d." in blind["description"]
    assert " d (" not in blind["description"]
    assert "never observed in this cluster" in (tmp_path / "report.html").read_text("utf-8")
    for fills in (result.fills, gm.load(tmp_path).apply(table).fills):
        assert fills["low"].max() < table["d"].min() and fills["high"].min() > table["d"].max()


@pytest.mark.parametrize("method", ["mixture", "pds-fcm"])
def test_a_question_that_one_group_was_never_asked_is_unknown(method):
    rng, group = np.random.default_rng(0), np.repeat([0, 1], [5000, 3000])
    table = pl.DataFrame(rng.normal(size=(8000, 3)) + 12 * group[:, None], schema=list("abc"))
    answer = pl.Series(rng.choice(["yes", "no"], 8000)).scatter(np.flatnonzero(group), None)
    once = table["c"].clone().scatter(np.arange(5000, 8000), None).scatter(7999, 1.0)
    clusters = gm.cluster(table.with_columns(answer=answer, c=once), 2, method=method).clusters
    assert clusters["answer"].is_null().to_list() == [False, True]
    assert clusters["c"].null_count() == 0
