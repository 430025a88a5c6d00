"""Columns that do not tell the clusters apart do not steer them, and are still filled."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import hide, some_labels
from sklearn.metrics import adjusted_rand_score as ari

import gapmeans as gm


def table(noise, n=360):
    """Four columns with three clusters, two that share an unrelated factor, and noise."""
    rng, truth = np.random.default_rng(0), np.arange(n) % 3
    signal = np.array([[0, 0, 0, 0], [6, 3, 0, 2], [0, 3, 4, -2]])[truth] + rng.normal(size=(n, 4))
    pair = rng.normal(size=(n, 1)) + 0.3 * rng.normal(size=(n, 2))
    return np.hstack([signal, pair, rng.normal(size=(n, noise))]), truth


def fit(x, count=3, y=None, **settings):
    return gm.FuzzyMixture(count, random_state=0, **{"tune_fills": False} | settings).fit(x, y)


@pytest.mark.parametrize("supervision", [None, "clamp"])
def test_noise_columns_get_no_importance_and_move_nothing(supervision):
    whole, truth = table(40)
    x = hide(whole, 0.1)
    model = fit(x, "auto", some_labels(truth, 0.2), supervision=supervision)
    importances = model.feature_importances_
    assert model.n_clusters_ == 3 and ari(truth, model.labels_) > 0.9
    assert np.flatnonzero(importances).tolist() == [0, 1, 2, 3]
    assert importances.sum() == pytest.approx(1) and importances[0] > importances[3]
    x[:, 4:] = x[::-1, 4:]
    assert_allclose(model.predict_proba(x), model.predict_proba(hide(whole, 0.1)), atol=1e-12)


def test_an_irrelevant_column_is_filled_from_those_that_it_goes_with():
    whole, _ = table(4)
    x = hide(whole, 0.1)
    model, gaps = fit(x, tune_fills=True), np.isnan(x[:, 4]) & ~np.isnan(x[:, 5])
    assert not model.feature_importances_[4:].any()
    assert np.std((model.impute(x) - whole)[gaps, 4]) < 0.55  # At best 0.42; 1.04 by the mean.


def test_columns_matter_that_tell_the_clusters_apart_only_together():
    rng, truth = np.random.default_rng(0), np.arange(300) % 2
    size = rng.normal(size=(300, 1)) * 15 + rng.normal(size=(300, 2)) + np.outer(truth, [4, -4])
    model = fit(np.hstack([size, rng.normal(size=(300, 6))]), 2)
    assert np.flatnonzero(model.feature_importances_).tolist() == [0, 1]
    assert ari(truth, model.labels_) > 0.95


def test_dask_finds_the_same_columns():
    x = hide(table(6)[0], 0.1)
    local, lazy = fit(x, n_init=2), fit(da.from_array(x, (130, 12)), n_init=2)
    assert not lazy.feature_importances_[4:].any()
    assert_allclose(lazy.feature_importances_, local.feature_importances_, atol=1e-8)


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
def test_importances_keep_the_places_of_the_columns_and_are_reported():
    (x, truth), rng = table(0), np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "coin": rng.choice(["heads", "tails"], len(x)),
            "constant": 1.0,
            "noise": x[:, 4],
            "sort": np.array(list("abc"))[np.where(rng.random(len(x)) < 0.2, 0, truth)],
            "width": x[:, 0],
            "depth": x[:, 2],
        }
    )
    matter = [False, False, False, True, True, True]
    assert (fit(frame, n_init=2).feature_importances_ > 0).tolist() == matter
    relevance = gm.cluster(frame, 3, n_init=2).columns["relevance"]
    assert (relevance > 0).to_list() == matter
