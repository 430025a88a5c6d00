"""The mixture: its choices and its fills."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import IRIS, SPECIES, blobs, hide
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.mixture import GaussianMixture

import gapmeans as gm


def fit(x, count="auto", **settings):
    return gm.FuzzyMixture(count, random_state=0, **settings).fit(x)


def test_clusters_side_by_side_on_a_long_axis():
    rng, truth = np.random.default_rng(0), np.arange(300) % 2
    size = rng.normal(size=(300, 1)) * 20
    x = size + rng.normal(size=(300, 5)) + np.outer(truth, [4, -4, 4, -4, 0])
    assert ari(truth, fit(hide(x, 0.1), 2).labels_) > 0.9


def test_a_wide_table_with_a_batch_effect(tmp_path):
    rng, (x, truth) = np.random.default_rng(0), blobs(240, 400, 4, spread=0.4)
    x = hide(x + 0.7 * rng.normal(size=(240, 3)) @ rng.normal(size=(3, 400)), 0.2)
    result = gm.cluster(x[:200])
    model = gm.load(result.model.save(tmp_path / "model.json"))
    assert (model.structure_, model.n_clusters_) == ("low-rank", 4)
    assert ari(truth, model.predict(x)) > 0.95
    assert set(model.apply(x[200:]).rows["status"]) == {"clear"}
    means = [np.nanmean(x[:200][result.model.labels_ == i], axis=0) for i in range(4)]
    assert np.abs(model.cluster_centers_ - means).mean() < 0.1


def test_each_column_may_have_its_own_unit():
    x = hide(IRIS, 0.1)
    expected = fit(x, 3)
    assert ari(SPECIES, expected.labels_) > 0.8
    other = fit(x * [1e-4, 1, 50, 1e6] + [0, -3, 1e3, 0], 3, scale=None)
    assert_allclose(other.memberships_, expected.memberships_, atol=1e-6)


def test_awkward_columns_do_not_capture_the_clusters():
    rng, (x, truth) = np.random.default_rng(0), blobs(400, 4, 3, spread=4)
    awkward = [
        np.exp(1.5 * rng.normal(size=400)),
        rng.integers(2, size=400),
        rng.integers(1, 6, size=400),
        rng.exponential(size=400) * (rng.random(400) < 0.3),
        x[:, 0],
        2 * x[:, 1],
    ]
    assert ari(truth, fit(hide(np.column_stack([x, *awkward]), 0.1), 3).labels_) > 0.9


def test_nothing_but_categories():
    rng, truth = np.random.default_rng(0), np.arange(300) % 3
    codes = np.where(rng.random((300, 8)) < 0.85, truth[:, None], rng.integers(4, size=(300, 8)))
    whole = pd.DataFrame(np.array(list("abcd"))[codes])
    frame = whole.mask(rng.random(whole.shape) < 0.15)
    model = fit(frame)
    assert model.n_clusters_ == 3
    assert ari(truth, model.labels_) > 0.95
    assert (model.impute(frame) == whole).to_numpy()[frame.isna()].mean() > 0.8


@pytest.mark.parametrize("name", ["mixture", "pds-fcm"])
@pytest.mark.parametrize(("n", "p", "c"), [(30, 4, 3), (400, 6, 2), (200, 500, 4), (600, 8, 15)])
def test_the_count_is_found(name, n, p, c):
    x, truth = blobs(n, p, c, spread=8 if p < 100 else 0.7)
    model = gm.method(name, random_state=0).fit(hide(x, 0.1))
    assert model.n_clusters_ == c == max(model.count_scores_, key=model.count_scores_.get)
    assert model.runner_up_ in set(model.count_scores_) - {c}
    assert ari(truth, model.labels_) > 0.95


def test_a_far_cluster_does_not_hide_two_near_ones():
    rng, truth = np.random.default_rng(0), np.arange(600) % 3
    x = rng.normal(size=(600, 3)) + np.array([[0, 0, 0], [7, 0, 0], [90, 90, 90]])[truth]
    assert fit(x).n_clusters_ == 3


@pytest.mark.parametrize("name", ["mixture", "pds-fcm"])
@pytest.mark.parametrize("p", [2, 6])
@pytest.mark.parametrize("shape", ["gaussian", "lognormal", "exponential", "box"])
def test_one_blob_has_no_clear_clusters(name, p, shape):
    rng = np.random.default_rng(p)
    x = rng.normal(size=(500, p)) + rng.normal(size=(500, 1))
    others = {"exponential": rng.exponential(size=x.shape), "box": rng.random(x.shape)}
    x = {"gaussian": x, "lognormal": np.exp(0.7 * x), **others}[shape]
    assert gm.method(name, random_state=0).fit(hide(x, 0.1)).n_clusters_ == 1


def correlated():
    rng, (x, _) = np.random.default_rng(0), blobs(1500, 5, 3, spread=4)
    return x + 3 * rng.normal(size=(1500, 1))


def test_fills_use_the_row_and_their_intervals_cover():
    whole = correlated()
    x = hide(whole, 0.2)
    found, gaps = fit(x, 3).assess(x, fill=True), x != x
    assert np.sqrt(((found["x"] - whole)[gaps] ** 2).mean()) < 0.4 * whole.std(axis=0).mean()
    assert 0.86 < ((found["low"] <= whole) & (whole <= found["high"]))[gaps].mean() < 0.94
    assert np.array_equal(found["x"][~gaps], x[~gaps])


def test_a_column_that_is_never_negative_gets_no_negative_fill():
    x = hide(np.maximum(correlated(), 0), 0.2)
    model = fit(x, 3)
    assert model.assess(x, fill=True)["low"].min() == 0
    assert min(draw.min() for draw in model.sample_imputations(x, 3)) == 0


def test_draws_vary_as_the_true_cells_do():
    whole = correlated()
    x = whole.copy()
    x[:500, :2] = np.nan
    model = fit(x, 3)
    draws = np.array(model.sample_imputations(x, 12))
    assert (draws[:, 500:] == x[500:]).all()
    assert np.array_equal(draws[0], model.sample_imputations(x, 1)[0])
    fills = model.impute(x)[:500, :2]
    drawn, true = (draws[:, :500, :2] - fills).reshape(-1, 2), whole[:500, :2] - fills
    assert_allclose(np.cov(drawn.T), np.cov(true.T), rtol=0.3, atol=0.2)


def test_copies_of_the_wines_add_no_clusters():
    assert fit(np.tile(load_wine().data, (5, 1))).n_clusters_ == 3


def test_overlapping_groups_get_their_count():
    rng, truth = np.random.default_rng(0), np.arange(1500) % 3
    x = rng.normal(size=(1500, 5)) + 2.2 * np.eye(5)[truth]
    assert fit(hide(x, 0.1)).n_clusters_ == 3


@pytest.mark.parametrize("p", [2, 3, 9])
def test_ties_do_not_pass_for_one_cluster_within_another(p):
    rng = np.random.default_rng(p)
    x = 3 + 0.8 * (rng.normal(size=(300, 1)) + rng.normal(size=(300, p)))
    assert fit(x.round().clip(1, 5)).n_clusters_ == 1


def test_the_criteria_are_in_the_tables_own_units():
    x = (np.random.default_rng(0).normal(size=(600, 3)) + np.arange(600)[:, None] % 2 * 5) * [
        1,
        9,
        3,
    ]
    model = fit(x, 2, structure="shared")
    peer = GaussianMixture(2, covariance_type="tied", random_state=0).fit(x)
    assert_allclose(model.score_samples(x).mean(), peer.score(x), atol=0.05)
    tails_and_background = 2 * (np.log(600) - 2)
    assert_allclose(model.bic(x) - model.aic(x), peer.bic(x) - peer.aic(x) + tails_and_background)


@pytest.mark.parametrize("seed", range(3))
def test_far_more_columns_than_rows_shrink_no_cluster_onto_one_row(seed):
    x, truth = blobs(12, 2000, 2, 0.7, seed)
    model = gm.FuzzyMixture(2, random_state=0).fit(hide(x, 0.05))
    assert gm.metrics.adjusted_rand_index(truth, model.labels_) == 1
