"""rules.csv and rules.sql, against two databases and a plain reading of the words."""

import re
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
NAMES = ["O'Neil's", 'the "rich"', "007", "'); DROP TABLE t; --*/"]
QUICK = {"n_init": 2, "tune_fills": False}
SPEND, PLAN = 'spend "net"', "plan's"


def customers(n, seed):
    """Each of the three columns is needed to tell some two of the four kinds apart."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(4, size=n)
    plans = np.array([["it's", "basic"], ["it's", "basic"], ["gold", "a;b"], ["gold", "a;b"]])
    table = pl.DataFrame(
        {
            SPEND: rng.normal(np.take([300, 900, 300, 300], kind), 60).round(2),
            PLAN: plans[kind, rng.integers(2, size=n)],
            "member": kind == 3,
        }
    )
    gaps = (np.flatnonzero(rng.random(n) < 0.08) for _ in table)
    return pl.DataFrame([own.scatter(next(gaps), None) for own in table.clone()]), kind


def in_databases(table, expression):
    query = f"SELECT {expression} FROM t"
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in table.columns)
    with closing(sqlite3.connect(":memory:")) as lite, duckdb.connect() as duck:
        lite.execute(f"CREATE TABLE t ({names})")
        lite.executemany(f"INSERT INTO t VALUES ({', '.join('?' * table.width)})", table.rows())
        duck.register("t", table.to_arrow())
        first, second = ([cell for (cell,) in b.execute(query).fetchall()] for b in (lite, duck))
    assert first == second
    return first


def meets(row, words):
    name, said = words.split(" is ", 1)
    if (cell := row[name]) is None:
        return "missing" in said
    said = said.removesuffix(" (or missing)")
    if isinstance(cell, str | bool):
        return str(cell).lower() in re.split(", | or ", said)
    low, high = (re.search(rf"{word} (\S+)", said) for word in ("at least", "under"))
    inside = (not low or cell >= float(low[1])) and (not high or cell < float(high[1]))
    return inside and said != "missing"


def by_the_words(table, rules):
    lines, found = rules.select("cluster", "condition").rows(), []
    for row in table.rows(named=True):
        (cluster,) = [c for c, words in lines if all(meets(row, w) for w in words.split(" and "))]
        found.append(cluster)
    return found


@pytest.fixture(scope="module")
def model():
    table, kind = customers(400, 0)
    return gm.cluster(table, labels=kind, names=NAMES, blend=False, **QUICK).model


def test_the_sql_gives_the_rules_answers_and_the_stated_fidelity(model):
    result, (later, _) = model.apply(customers(400, 0)[0]), customers(2000, 1)
    rules, found = result.rules, in_databases(later, result.rules_sql)
    assert found == by_the_words(later, rules) and set(found) == set(NAMES)
    assert rules.height <= 12 and rules["rows"].sum() == 400 and rules["faithful"].all()
    expected = model.predict_names(later)
    assert np.mean(found == expected) == pytest.approx(rules["fidelity"][0], abs=0.04)
    for name, stated in rules.select("cluster", "cluster_fidelity").unique().rows():
        assert np.mean(np.array(found)[expected == name] == name) == pytest.approx(stated, abs=0.1)


def test_the_sql_reads_the_input_as_the_model_does():
    clean = customers(400, 0)[0]
    plan = pl.when(pl.int_range(400) % 7 == 0).then(pl.col(PLAN).str.to_uppercase() + " ")
    messy = clean.with_columns(
        pl.col(SPEND).fill_null(9999), plan.otherwise(PLAN).fill_null("N/A").alias(PLAN)
    )
    result = gm.cluster(messy, 3, missing_values=["9999", "N/A"], method="pds-fcm", n_init=2)
    assert "NULLIF" in result.rules_sql and re.search("'[A-Z]+ '", result.rules_sql)
    assert in_databases(messy, result.rules_sql) == by_the_words(clean, result.rules)
    unseen, gaps = (clean.with_columns(pl.lit(c, pl.String).alias(PLAN)) for c in ("new", None))
    assert in_databases(unseen, result.rules_sql) == in_databases(gaps, result.rules_sql)


def test_the_sql_finds_an_option_in_combinations_that_it_never_saw():
    rng = np.random.default_rng(0)
    options = np.array(["50% o'ff", "car", "car pool", "bus", "van"])
    ticks = rng.random((300, 5)) < 0.5
    cells = ["; ".join(options[own]) or None for own in ticks]
    table = pl.DataFrame({"modes": [*cells[:-9], *["refused"] * 9]})
    kind = 2 * ticks[:, 0] + ticks[:, 1]
    result = gm.cluster(table, labels=kind, method="pds-fcm", missing_values="refused", n_init=1)
    found = in_databases(table, result.rules_sql)
    assert found[:-9] == result.rows["cluster"].cast(str).to_list()[:-9]
    later = pl.DataFrame(
        {"modes": ["van;car; 50% o'ff", "car pool; 50 or o'ff", "tram; car", None]}
    )
    assert in_databases(later, result.rules_sql) == ["3", "0", "1", "0"]


@pytest.mark.parametrize(
    ("cell", "is_text"), [("1200", False), ("", False), ("1,200.5", True), ("NA", True)]
)
def test_text_in_a_number_column_is_pointed_out(model, cell, is_text):
    table = customers(100, 0)[0].cast({SPEND: pl.String})
    table[0, SPEND] = cell
    result = model.apply(table)
    assert ("Store them as plain numbers" in result.rules_sql) == is_text
    assert result.findings.rules.as_text == [SPEND] * is_text


def test_the_report_tells_the_way_for_gaps_only_where_there_are_any(model):
    result = model.apply(customers(400, 0)[0].drop_nulls(SPEND))
    told = [words for rule in result.findings.rules.conditions for words in rule]
    assert {words.split(" is ")[0] for words in told if "missing" in words} == {PLAN, "member"}
    later = customers(300, 1)[0]
    assert in_databases(later, result.rules_sql) == by_the_words(later, result.rules)


def test_rules_that_are_not_faithful_say_so():
    x = np.random.default_rng(0).normal(size=(200, 30))
    result = gm.cluster(x, 3, method="pds-fcm", n_init=1, max_iter=10)
    rules = result.rules
    assert not rules["faithful"].any()
    assert rules["fidelity"][0] < 0.75 and rules["fidelity"][0] < rules["precision"].mean()
    said = "No short set of rules is faithful"
    assert said in result.rules_sql and said in result.summary()


def test_rows_of_one_subject_are_held_out_together():
    x = np.random.default_rng(0).normal(size=(30, 20)).repeat(8, axis=0)
    table = pl.DataFrame(x).with_columns(person=np.arange(240) // 8)
    model = gm.cluster(table, 2, ignore="person", method="pds-fcm", n_init=1, max_iter=10).model
    copies, honest = (model.apply(table, id=id).rules["fidelity"][0] for id in (None, "person"))
    assert copies > 0.95 and honest < 0.85


@pytest.mark.parametrize("n", [1, 3])
def test_a_few_rows_give_no_rules_to_trust(model, n):
    few = customers(n, 2)[0]
    result = model.apply(few)
    assert not result.rules["faithful"].any()
    assert set(in_databases(few, result.rules_sql)) <= set(NAMES)
