"""Columns go by their names, and text is taken as it is."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import blobs, hide

import gapmeans as gm

WHOLE, TRUTH = blobs(90, 3, 3)
X = hide(WHOLE, 0.1)
NAMES = [["a", "b", "c"], [0, 1, 2], [30, 10, 20], ["a", 1, 2.5]]
ESTIMATORS = [gm.FuzzyMixture, gm.FuzzyCMeans, gm.OnlineFuzzyCMeans]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("names", NAMES, ids=str)
def test_reordered_columns_get_the_same_answers(names, estimator):
    table = pd.DataFrame(X, columns=names)
    model, turned = estimator(3, random_state=0).fit(table), table.iloc[:, [2, 0, 1]]
    np.testing.assert_allclose(model.predict_proba(turned), model.predict_proba(table))
    pd.testing.assert_frame_equal(model.impute(turned), model.impute(table).iloc[:, [2, 0, 1]])
    with pytest.raises(gm.InputError, match="lack"):
        model.predict(table.rename(columns={names[0]: 99}))


def test_a_dask_frame_with_numbered_columns_is_matched_by_name():
    table = pd.DataFrame(X, columns=[30, 10, 20])
    model = gm.FuzzyCMeans(3, random_state=0).fit(dd.from_pandas(table, 2))
    filled = model.impute(dd.from_pandas(table[[10, 20, 30]], 3)).compute()
    pd.testing.assert_frame_equal(filled, model.impute(table)[[10, 20, 30]])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_frame_without_names_is_taken_in_order(estimator):
    named, numbered = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(X)
    for first, later in ((named, numbered), (numbered, named)):
        model = estimator(3, random_state=0).fit(first)
        if hasattr(model, "partial_fit"):
            model.partial_fit(later)
        np.testing.assert_array_equal(model.predict(later), model.predict(first))
        assert hasattr(model, "feature_names_in_") == (first is named)


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize(
    ("names", "shown"),
    [(NAMES[0], NAMES[0]), (NAMES[1], ["x0", "x1", "x2"]), (NAMES[2], ["30", "10", "20"])],
)
def test_the_imputer_puts_values_under_their_own_names(names, shown, output):
    table = pd.DataFrame(X, columns=names)
    imputer = gm.ClusterImputer(gm.FuzzyCMeans(3, random_state=0)).set_output(transform=output)
    later = table.iloc[:, [2, 0, 1]].assign(extra=pd.Timestamp("2024"))
    filled = imputer.fit(table).transform(later)
    assert list(filled.columns) == shown
    np.testing.assert_array_equal(filled.to_numpy()[X == X], X[X == X])


CONTAINERS = [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array]
WORDS = [("AA", "Aa", "aa"), ("", "N/A", "NA"), ("NaN", "None", "null")]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("words", WORDS)
def test_every_string_among_labels_is_a_class(words, container):
    y = container([words[t] for t in TRUTH])
    model = gm.FuzzyCMeans(supervision="clamp", random_state=0).fit(X, y)
    assert tuple(model.classes_) == words
    np.testing.assert_array_equal(model.labels_, TRUTH)
    assert gm.metrics.adjusted_rand_index(y, TRUTH) == 1


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("words", WORDS)
def test_every_string_in_a_column_is_a_category(words, library):
    table = library({"x": WHOLE[:, 0], "word": [words[t] for t in TRUTH]})
    model = gm.FuzzyMixture(3, random_state=0).fit(table)
    assert model.categories_[1] == words
    assert model.impute(table).equals(table)


@pytest.mark.parametrize("container", [lambda y: pd.Series(y, dtype="Int64"), pl.Series])
def test_long_whole_labels_stay_apart_beside_unlabelled_rows(container):
    y = container([None if i % 2 else 2**53 + int(t) for i, t in enumerate(TRUTH)])
    model = gm.FuzzyCMeans(supervision="clamp", random_state=0).fit(X, y)
    assert model.classes_.tolist() == [2**53, 2**53 + 1, 2**53 + 2]
