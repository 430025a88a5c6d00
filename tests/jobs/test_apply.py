"""Next month's file, with a saved model."""

import numpy as np
import polars as pl
import pytest
from fixtures.tables import MEASURES, flowers, memberships, some_names

import gapmeans as gm
from gapmeans.estimators.methods import METHODS

TABLE = flowers()
BATCH = [name for name, row in METHODS.items() if not row.online]


@pytest.fixture(scope="module", params=["mixture", "pds-fcm"])
def fitted(request, tmp_path_factory):
    result = gm.cluster(TABLE, 3, method=request.param)
    return result, gm.load(result.model.save(tmp_path_factory.mktemp("model") / "model.json"))


@pytest.mark.parametrize(
    ("method", "published"),
    [(name, False) for name in BATCH] + [(n, True) for n in BATCH if not METHODS[n].is_mixture],
)
def test_a_saved_model_repeats_its_fit(method, published, tmp_path):
    labels = "kind" if method.startswith("ss") else None
    table = TABLE.with_columns(some_names()) if labels else TABLE
    result = gm.cluster(table, 3, method=method, labels=labels, published=published, n_init=1)
    model = gm.load(result.model.save(tmp_path / "model.json"))
    again = model.apply(table)
    assert model.to_json() == result.model.to_json()
    assert np.array_equal(model.cluster_centers_, result.model.cluster_centers_)
    assert memberships(again) == pytest.approx(memberships(result), abs=1e-12)
    assert again.rows["status"].equals(result.rows["status"])
    assert again.filled[:, :4].to_numpy() == pytest.approx(result.filled[:, :4].to_numpy())


def test_columns_reordered_extra_or_in_another_case(fitted):
    result, model = fitted
    later = TABLE.select(reversed(TABLE.columns)).rename(str.upper).with_columns(extra=1)
    again = model.apply(later)
    assert np.array_equal(memberships(again), memberships(result))
    assert again.filled.columns == later.columns
    assert set(again.fills["column"]) == set(later.columns) - {"extra"}
    assert np.array_equal(model.predict(later), result.rows["cluster"])


def test_an_absent_column_and_an_unseen_category_are_gaps_with_a_notice(fitted):
    model = fitted[1]
    later = model.apply(TABLE.drop("sepal width").with_columns(bed=pl.lit("z")))
    blank = model.apply(TABLE.with_columns(pl.lit(None).alias(c) for c in ("sepal width", "bed")))
    assert later.rows["cluster"].equals(blank.rows["cluster"])
    assert "'sepal width'" in " ".join(later.notices) and "'z'" in " ".join(later.notices)


@pytest.mark.parametrize("cluster", range(3))
def test_the_rows_of_one_cluster_are_scored_as_usual(fitted, cluster):
    result, model = fitted
    own = result.rows["cluster"] == cluster
    again = model.apply(TABLE.filter(own))
    assert memberships(again) == pytest.approx(memberships(result)[own])
    assert again.clusters["description"][cluster] != "No rows of this table."


def test_a_cluster_of_another_magnitude_is_not_taken_for_other_units():
    rng = np.random.default_rng(0)
    x = np.repeat([[1, 5], [1000, 50]], [40, 160], axis=0) * rng.lognormal(0, 0.1, (200, 2))
    assert gm.cluster(x, 2).model.apply(x[:40]).rows["cluster"].to_list() == [1] * 40


@pytest.mark.parametrize("factor", [17, 1 / 17])
@pytest.mark.parametrize("column", MEASURES)
def test_a_column_in_other_units_is_refused(fitted, column, factor):
    later = TABLE.with_columns(pl.col(column) * factor)
    with pytest.raises(gm.InputError, match=rf"'{column}' seems to be in other units.*force=True"):
        fitted[1].apply(later)
    assert any(column in notice for notice in fitted[1].apply(later, force=True).notices)


@pytest.mark.parametrize("factor", [17, 1 / 17])
def test_other_units_are_found_in_columns_centred_on_zero(factor):
    x = np.random.default_rng(0).normal(size=(300, 3))
    with pytest.raises(gm.InputError, match="'column_2' seems"):
        gm.cluster(x[:200], 2).model.apply(x[200:] * [1, factor, 1])


def test_a_few_wild_cells_are_outliers_and_no_reason_to_refuse(fitted):
    later = TABLE[:20].with_columns(TABLE["petal length"][:20].scatter([2, 5], 1e6))
    assert fitted[1].apply(later).rows["status"].gather([2, 5]).to_list() == ["outlier"] * 2


def test_a_table_without_most_columns_is_refused(fitted):
    later = TABLE.select("petal length", "bed")
    with pytest.raises(gm.InputError, match=r"'sepal length'.*force=True"):
        fitted[1].apply(later)
    assert fitted[1].apply(later, force=True).rows.height == 150
    with pytest.raises(gm.InputError, match="none of the model's columns"):
        fitted[1].apply(pl.DataFrame({"other": [1.5, 2.5]}), force=True)


def test_later_labels_are_optional_and_may_be_new():
    model = gm.cluster(TABLE.with_columns(some_names()), labels="kind").model
    assert model.apply(TABLE[:2]).rows["cluster"].to_list() == ["setosa"] * 2
    later = model.apply(TABLE[:2].with_columns(Kind=pl.Series(["VIRGINICA", "rose"])))
    assert later.rows["cluster"].to_list() == ["virginica", "setosa"]
    assert "'rose'" in later.notices[-1]
