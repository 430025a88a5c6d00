"""A saved model with names, in a service, a pipeline and a stream."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import gapmeans as gm
from gapmeans.jobs.records import already_typed

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
RNG, KIND = np.random.default_rng(0), np.repeat([0, 1, 2], [70, 50, 30])
TABLE = pl.DataFrame(
    {
        "a": RNG.normal(8 * KIND + 20).round(2),
        "visits": RNG.poisson(np.take([3, 30, 12], KIND)),
        "plan": np.array(["Basic", "Gold", "Plus"])[(KIND + (RNG.random(150) < 0.2)) % 3],
        "member": RNG.random(150) < 0.3 * KIND + 0.1,
    }
).with_columns(pl.when(pl.int_range(150) % 11 != 3).then("a"))
ROWS, NAMES = TABLE.to_dicts(), ["few", "new", "7"]


@pytest.fixture(scope="module", params=["mixture", "pds-fcm"])
def path(request, tmp_path_factory):
    result = gm.cluster(TABLE, 3, method=request.param, n_init=2, missing_values="-999")
    return result.model.renamed(NAMES).save(tmp_path_factory.mktemp("model") / "model.json")


@pytest.fixture
def model(path):
    return gm.load(path)


def test_names_are_in_every_table_and_sentence():
    table = TABLE.with_columns(age=RNG.normal(40 + KIND, 5), score=RNG.normal(KIND))
    options = {"describe": "score", "covariates": "age", "n_init": 2, "tune_fills": False}
    result = gm.cluster(table, 3, names="low, middle,high", **options)
    for name in ("rows", "clusters", "profile", "outcomes", "classification", "rules"):
        assert set(getattr(result, name)["cluster"]) == {"low", "middle", "high"}, name
    assert (
        set(result.covariates["cluster"]) == set(result.contrasts["cluster"]) == {"middle", "high"}
    )
    assert (
        "membership_middle" in result.rows.columns and "low,middle,high" in result.findings.command
    )
    assert "\nhigh: 3" in result.summary() and "Cluster 0" not in result.summary()


def test_classes_can_be_renamed():
    table = TABLE.with_columns(kind=np.array(["p", "q", "r"])[KIND])
    model = gm.cluster(table, labels="kind", method="pds-fcm").model
    result = model.renamed({"p": "q", 1: "p"}).apply(table)
    assert result.rows["cluster"].to_list() == np.array(["q", "p", "r"])[KIND].tolist()
    assert result.findings.given_labels.values.equals(result.rows["cluster"])
    assert model.cluster_names == ["p", "q", "r"]


@pytest.mark.parametrize(
    ("names", "said"),
    [
        ("a,b", "there are 3, and it has 2"),
        ("a,b,A", "'A' twice"),
        ("a,,b", "place 2"),
        (["a", "b", "c\n;"], "place 3"),
        ({5: "a"}, "the clusters are 'few'"),
        (3, "takes a list"),
    ],
)
def test_bad_names_are_refused(model, names, said):
    with pytest.raises(gm.InputError, match=said):
        model.renamed(names)


def test_dicts_give_what_a_frame_gives(model):
    expected = model.predict_proba(TABLE)
    for given in (ROWS, TABLE.to_dict(as_series=False)):
        assert np.array_equal(model.predict_proba(given), expected)
        assert np.array_equal(model.apply(given).rows["cluster"], model.predict_names(TABLE))
    assert np.allclose(np.vstack([model.predict_proba(row) for row in ROWS[::7]]), expected[::7])
    assert model.predict(ROWS[-1]).tolist() == [2] and model.predict_names(ROWS[-1]).tolist() == [
        "7"
    ]
    empty = dict.fromkeys(TABLE.columns)
    assert model.predict(empty).tolist() == [-1] and model.predict_names(empty).tolist() == [None]
    assert model.score(ROWS) == model.score(TABLE)


CELLS = {
    "a": [21.5, 30, np.float32(28.1), np.int8(9), None, np.nan, pd.NA, -999, "21.5", "<20", 1e6],
    "plan": ["Gold", "gold", " Gold", "unseen", "NA", "", None, np.nan, 3],
    "member": [True, np.False_, "true", "TRUE", 1, None],
}


def test_the_quick_path_gives_the_readers_answers(model):
    rows = [ROWS[0] | {name: cell} for name, cells in CELLS.items() for cell in cells]
    quick = [row for row in rows if already_typed(row, model.manifest.columns) is not None]
    assert 10 < len(quick) < len(rows)
    for row in rows:
        table = model.read(row, False)
        assert np.array_equal(model.transform(row), model.estimator.transform(table.dataset))
        assert not (table.changes and any(row is own for own in quick))


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (ROWS[0] | {"a": "many"}, "'a': 'many' is not a number"),
        (ROWS[0] | {"a": np.inf}, "is infinite"),
        ({"a": 20}, "lacks 3 of the model's 4 columns"),
        ({}, "no rows"),
        ([ROWS[0], 5], "Item 1"),
        ({"a": [1, 2], "plan": ["Gold"]}, "differ in length"),
    ],
)
def test_bad_dicts_are_refused(model, given, said):
    with pytest.raises(gm.InputError, match=said):
        model.predict(given)


def test_dicts_are_filled_as_dicts(model):
    row = {"note": [1], "A": None, "visits": "31", "member": None}
    filled = model.impute(row)
    assert filled["A"] == pytest.approx(28, abs=1.5) and filled["plan"] == "Gold"
    assert (filled["note"], filled["visits"], row["A"]) == ([1], "31", None)
    assert pl.DataFrame(model.impute(ROWS)).equals(model.impute(TABLE))


def test_an_estimator_takes_dicts_too():
    fitted = gm.FuzzyCMeans(3, n_init=2, random_state=0).fit(ROWS)
    assert np.array_equal(fitted.predict(TABLE), fitted.predict(ROWS))
    row = {"visits": 30, "plan": "Gold", "other": "x"}
    assert fitted.predict(row).tolist() == [1]
    assert fitted.impute(row).items() >= row.items() and 25 < fitted.impute(row)["a"] < 31


def test_a_pipeline_leaves_it_as_it_is(model):
    frame, before = TABLE.to_pandas(), model.to_json()
    pipeline = make_pipeline(model, LogisticRegression())
    assert cross_val_score(pipeline, frame, KIND, cv=2, error_score="raise").mean() > 0.9
    assert pickle.loads(pickle.dumps(pipeline.fit(frame, KIND))).predict(ROWS[-1]) == [2]
    last = clone(make_pipeline("passthrough", model))
    assert np.array_equal(last.fit_predict(frame[:70]), model.predict(frame[:70]))
    framed = clone(last).set_output(transform="pandas").fit_transform(frame[5:])
    assert [*framed] == [f"distance_{name}" for name in NAMES] and framed.index[0] == 5
    clone(last).set_params(model__n_clusters=2)
    assert last[-1].to_json() == model.to_json() == before and "Model" in last._repr_html_()


SCORING = """
import sys, numba, polars, scipy.special, sklearn.base
before = set(sys.modules)
import gapmeans as gm
model = gm.load(sys.argv[1])
model.predict({0!r}), model.predict_proba([{0!r}] * 3), model.impute({{"a": "21", "visits": 3}})
print(*{{name.partition(".")[0] for name in set(sys.modules) - before}})
"""
UNWANTED = (
    "matplotlib PIL jinja2 fastexcel openpyxl xlsxwriter pyreadstat pyarrow charset_normalizer"
)


@pytest.mark.parametrize("path", ["mixture"], indirect=True)
def test_scoring_loads_no_plotting_or_file_format_library(path):
    loaded = subprocess.check_output(
        [sys.executable, "-c", SCORING.format(ROWS[0]), path], text=True
    )
    assert "gapmeans" in loaded.split() and not set(loaded.split()) & set(UNWANTED.split())


@pytest.mark.parametrize("path", ["mixture"], indirect=True)
def test_a_stream_keeps_the_names(run, path, model):
    TABLE.write_csv("log.csv"), TABLE.write_ndjson("log.jsonl")
    expected = model.predict_names(TABLE).tolist()
    learnt = run("stream", "log.csv", "--model", path, "--learn", "--grow", "--state", "s.json")
    lines = pl.read_csv(learnt.out.encode(), infer_schema=False)
    assert (lines["cluster"] == pl.Series(expected)).mean() > 0.95
    assert {"membership_new", "membership_new_1"} < set(lines.columns)
    assert gm.load("s.json").cluster_names[:3] == NAMES
    each = "--names", "x, y", "--names", "new", "--names", "7"
    renamed = run("stream", "log.jsonl", "--model", path, *each).out.splitlines()
    assert [json.loads(line)["cluster"].replace("x, y", "few") for line in renamed] == expected
    fresh = "stream", "log.csv", "--method", "online-pds", "-k", 3, "--state", "fresh.json"
    assert "membership_q" in run(*fresh, "--names", "p,q,r").out
    assert gm.load("fresh.json").cluster_names == ["p", "q", "r"]
    assert "contradicts" in run(*fresh, "--names", "p,q,s").err and Path("fresh.json").exists()
