"""`gapmeans.cluster` and its result."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fixtures.tables import MEASURES, NAMES, PENGUINS, flowers, memberships, some_names
from samples import IRIS, SPECIES, hide, some_labels

import gapmeans as gm
from gapmeans.results.report.page import render
from gapmeans.tables import limits


def test_pandas_keeps_its_index_labels_and_types():
    frame = flowers().to_pandas().astype({"bed": "category"}).rename(columns={"sepal width": 7})
    frame["day"] = pd.date_range("2024-01-01", periods=150, tz="UTC")
    frame.index = [f"plant {i // 2}" for i in range(150)]
    before = frame.copy()
    result = gm.cluster(frame, k=3)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result.rows[frame.columns], before, check_column_type=False)
    pd.testing.assert_frame_equal(result.filled.mask(before.isna()), before)
    assert not result.filled.isna().any(axis=None)
    assert len(result.fills) == before.isna().sum(axis=None)
    assert list(result.clusters["size"]) == sorted(np.bincount(result.rows["cluster"]))[::-1]


def test_results_are_frames_of_the_kind_given():
    assert isinstance(gm.cluster(flowers().to_arrow(), 3).rows, pa.Table)
    result = gm.cluster(hide(IRIS, 0.1), n_clusters=3)
    assert result.filled.shape == IRIS.shape and np.isfinite(result.filled.to_numpy()).all()
    assert result.model.impute(hide(IRIS, 0.1)) == pytest.approx(result.filled.to_numpy())
    assert gm.cluster(PENGUINS, 3).filled["Body Mass (g)"].dtype == pl.Float64


def test_fills_name_their_cells_and_lie_in_their_intervals():
    table = flowers().drop("bed")
    result = gm.cluster(table, 3)
    assert result.fills.height == sum(table.null_count().row(0))
    for row, column, value, low, high in result.fills.iter_rows():
        assert table[row - 1, column] is None
        assert low <= result.filled[row - 1, column] == value <= high


def test_an_empty_row_has_no_cluster_and_no_fills():
    result = gm.cluster(pl.concat([flowers().clear(1), flowers()]), 3)
    first = result.rows.row(0, named=True)
    assert (first.pop("status"), first.pop("n_missing")) == ("empty", 5)
    assert set(first.values()) == set(result.filled.row(0)) == {None}
    assert result.fills["row"].min() > 1


def test_input_columns_with_the_names_of_outputs_are_kept():
    table = flowers().rename(
        {"bed": "status", "sepal width": "size", "petal width": "status_input"}
    )
    result = gm.cluster(table, 3)
    assert result.rows["status_input_input"].to_list() == table["status"].to_list()
    assert "clear" in result.rows["status"]
    assert result.clusters["size"].sum() == 150 and result.clusters["size_input"].max() < 5


def test_columns_come_as_lists_or_as_text_with_commas():
    table = flowers().rename({"sepal width": "width, cm"})
    for use in ("Petal Length, bed", ["petal length", "bed"]):
        assert list(gm.cluster(table, 2, use=use).model.feature_names_in_) == [
            "petal length",
            "bed",
        ]
    assert "width, cm" not in gm.cluster(table, 2, ignore="width, cm").model.feature_names_in_


def test_labels_name_the_clusters_and_a_wrong_one_is_disputed():
    kinds = some_names().scatter(3, "virginica")
    result = gm.cluster(flowers(0).with_columns(kinds), labels="kind")
    assert result.rows.row(3, named=True).items() >= {
        ("cluster", "virginica"),
        ("runner_up", "setosa"),
        ("status", "disputed"),
    }
    assert (result.rows["cluster"].to_numpy() == NAMES).mean() > 0.9
    assert "labelled virginica, but looks like setosa" in render(result.findings)
    given = result.findings.given_labels
    assert 0.8 < given.accuracy < 1 and 0.8 < given.baseline_accuracy < 1


@pytest.mark.parametrize("method", ["mixture", "ssfcm1", "ssfcm2"])
def test_rows_agree_with_the_estimator_under_labels(method):
    result = gm.cluster(hide(IRIS, 0.1), labels=some_labels(SPECIES, 0.3), method=method)
    assert result.rows["cluster"].to_list() == result.model.labels_.tolist()
    assert memberships(result) == pytest.approx(result.model.memberships_)


def test_extra_clusters_get_names_of_their_own():
    labels = [None] * 148 + ["New_1", "-1"]
    result = gm.cluster(flowers().with_columns(kind=pl.Series(labels)), 3, labels="kind")
    assert result.clusters["cluster"].to_list() == ["-1", "New_1", "new_2"]
    assert result.findings.given_labels.accuracy is None


def test_profiles_keep_a_constant_baseline_and_set_sparse_rows_aside():
    rng = np.random.default_rng(0)
    shapes = np.array([[0, 1, 1, 1, 1, 1.2], [0, -1, -1, -1, -1, -0.8]])[np.arange(60) % 2]
    x = (shapes + rng.normal(size=(60, 6)) * 0.1 * (shapes != 0)) * rng.uniform(1, 50, (60, 1))
    x[0, 2:] = np.nan
    table = pl.DataFrame(x).with_columns(group=pl.Series(["up", "down"] * 30))
    result = gm.cluster(table, 2, scale="rows", max_missing=0.5)
    assert result.findings.method == "pds-fcm" and list(result.findings.left_out) == ["group"]
    assert gm.metrics.misclassified(np.arange(60) % 2, result.rows["cluster"]) == 0
    assert result.rows["status"][0] == "sparse" and len(result.model.labels_) == 59
    assert np.abs(result.findings.centres.to_numpy()).max() < 2.5


@pytest.mark.parametrize("method", ["mixture", "pds-fcm", "wds-fcm"])
def test_the_checks_never_fail_a_tiny_fit(method, tmp_path):
    result = gm.cluster([[0, 0], [0, 0], [1, 1]], 2, method=method, out=tmp_path)
    assert result.rows["cluster"].to_list() == [0, 0, 1]
    assert (tmp_path / "report.html").exists()


def test_the_checks_wait_until_they_are_wanted(monkeypatch):
    monkeypatch.setattr(gm.FuzzyMixture, "settled", lambda *a, **k: pytest.fail("refitted"))
    result = gm.cluster(flowers(), 3)
    assert result.rows.height == result.filled.height == 150
    assert "Cluster 2" in repr(result) and "Cluster 2" in result._repr_html_()


def test_a_result_pickles():
    result = gm.cluster(flowers(), 3, m=2)
    assert pickle.loads(pickle.dumps(result)).rows.equals(result.rows)
    assert result.model.m_ == 2


def test_a_job_too_large_for_the_memory_is_refused_before_the_fit(monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 200_000)
    monkeypatch.setattr(gm.FuzzyMixture, "fit", lambda *a: pytest.fail("fitted"))
    with pytest.raises(gm.InputError, match="fewer clusters"):
        gm.cluster(flowers(), 100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ssfcm1"}, "`labels`"),
        ({"method": "online-pds", "labels": "bed"}, "takes no labels"),
        ({"method": "mixture", "m": 2}, "no fuzzifier"),
        ({"method": "pds-fmc"}, "Did you mean 'pds-fcm'"),
        ({"ingore": "bed"}, "Did you mean 'ignore'"),
        ({"k": 2, "n_clusters": 3}, "one option"),
        ({"labels": [None] * 150}, "No row has a label"),
        ({"labels": "bed,petal width"}, "one column"),
        ({"max_missing": 50}, "share from 0 to 1"),
        ({"seed": -1}, "`seed`"),
        ({"xlsx": True}, "`out`"),
        ({"use": MEASURES[0] + "x"}, "Did you mean 'sepal length'"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(gm.InputError, match=message):
        gm.cluster(flowers(), **options)


def test_numbers_with_a_typed_unit_are_clustered():
    table = flowers().with_columns(height=pl.Series([f"{i / 4} mm" for i in range(150)]))
    with pytest.warns(gm.Notice, match="12 mm"):
        assert "height" in gm.cluster(table, 3).model.feature_names_in_


def test_a_result_outlasts_changes_to_its_frame():
    frame = flowers().drop("bed").to_pandas()
    before, result = frame.copy(), gm.cluster(frame, 3, n_init=1)
    frame.iloc[:, 0] = 0.0
    assert result.rows.iloc[:, 0].equals(before.iloc[:, 0])
    assert {"rows", "filled", "fills", "clusters"} <= set(dir(result))
