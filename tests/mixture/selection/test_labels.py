"""Partial labels."""

import numpy as np
import pandas as pd
import pytest
from samples import IRIS, SPECIES, blobs, hide, some_labels
from sklearn.metrics import adjusted_rand_score as ari

import gapmeans as gm

X, Y = hide(IRIS, 0.15), some_labels(SPECIES, 0.25)
MODELS = {name: {"name": name} for name in ("ssfcm1", "ssfcm2", "sskfcm", "ssfcm-id")} | {
    "weighted": {"name": "ocs-wfcm", "supervision": "clamp"},
    "nearest kernel": {"name": "nps-wkfcm", "supervision": "penalty"},
    "ellipsoids": {"name": "gustafson-kessel", "supervision": "clamp"},
    "mixture": {"name": "mixture", "supervision": "clamp"},
    "soft mixture": {"name": "mixture", "supervision": "penalty"},
}
every = pytest.mark.parametrize("kind", MODELS)


def make(kind, **settings):
    return gm.method(**MODELS[kind], random_state=0, **settings)


@every
def test_text_labels_name_the_clusters(kind):
    names = np.array(["setosa", "versicolor", "virginica", None], object)
    model = make(kind)
    labels = model.fit_predict(X, pd.Series(names[Y]))
    assert model.classes_.tolist() == names[:3].tolist()
    assert (labels == SPECIES).mean() > 0.8
    assert np.array_equal(labels, make(kind).fit_predict(X, np.where(Y < 0, np.nan, Y)))
    assert np.array_equal(labels[Y < 0], model.predict(X)[Y < 0])
    if model.supervision == "clamp":
        assert np.array_equal(model.memberships_[Y >= 0], np.eye(3)[Y[Y >= 0]])


@every
def test_all_rows_labelled_and_a_class_with_no_complete_row(kind):
    x = X.copy()
    x[np.arange(50), np.arange(50) % 4] = np.nan
    x[np.isnan(x).all(axis=1), 0] = 5.0
    assert (make(kind).fit(x, SPECIES).predict(x) == SPECIES).mean() > 0.8


@every
def test_more_clusters_than_classes_finds_the_new_ones(kind):
    x, truth = blobs(400, 5, 4)
    y = np.where(truth < 2, some_labels(truth, 0.1), -1)
    labels = make(kind, n_clusters=4).fit_predict(hide(x, 0.05), y)
    assert ari(truth, labels) > 0.95
    assert (labels[truth < 2] == truth[truth < 2]).mean() > 0.97


def test_labels_are_ignored_without_supervision():
    model = gm.FuzzyCMeans(3, random_state=0)
    assert np.array_equal(model.fit(X, Y).memberships_, model.fit(X).memberships_)
    assert not hasattr(model, "classes_")


def test_too_few_clusters_or_labels_are_refused():
    with pytest.raises(gm.InputError, match="3 classes"):
        make("ssfcm1", n_clusters=2).fit(X, Y)
    with pytest.raises(gm.InputError, match="150 rows"):
        make("mixture").fit(X, Y[:10])


def test_interpolation_leaks_the_order_of_sorted_rows():
    errors = np.zeros(2)
    for seed in range(5):
        x, y = hide(IRIS, 0.35, seed), some_labels(SPECIES, 0.3, seed)
        for i, order in enumerate([np.arange(150), np.random.default_rng(seed).permutation(150)]):
            labels = gm.method("ssfcm-id", published=True).fit_predict(x[order], y[order])
            errors[i] += (labels != SPECIES[order]).sum()
    assert errors[1] > 1.4 * errors[0]
