"""A row's weight is the number of times that it is in the table."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, hide, some_labels
from sklearn.metrics import adjusted_rand_score

import gapmeans as gm
from gapmeans.cmeans import patterns
from gapmeans.estimators.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

WHOLE, TRUTH = blobs(120, 4, 3, spread=3.0)
X, Y = hide(WHOLE, 0.15), some_labels(TRUTH, 0.3)
W = np.random.default_rng(1).integers(0, 3, 120) * (TRUTH + 1)
BATCH = [name for name, row in METHODS.items() if not row.online]
both = pytest.mark.parametrize("name", ["mixture", "ocs-fcm"])


def method(name, **settings):
    quick = {"n_clusters": 3, "n_init": 2, "max_iter": 12, "tol": 0, "random_state": 0}
    return gm.method(name, **quick | settings)


def assert_same(weighted, repeated, x):
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-7)
    assert_allclose(weighted.objective_, repeated.objective_, rtol=1e-7)
    found, expected = weighted.assess(x, fill=True), repeated.assess(x, fill=True)
    for name in expected:
        assert_allclose(found[name], expected[name], atol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in BATCH),
        *((name, {"published": True}) for name in ("ocs-wkfcm", "ocs-pcm", "gustafson-kessel")),
        ("fcm", {"scale": "rows"}),
        ("fcm", {"scale": "minmax", "n_clusters": "auto"}),
        ("mixture", {"structure": "low-rank"}),
    ],
    ids=str,
)
def test_a_whole_weight_repeats_the_row(name, settings):
    weighted = method(name, **settings).fit(X, Y, W)
    repeated = method(name, **settings).fit(X.repeat(W, axis=0), Y.repeat(W))
    assert_same(weighted, repeated, X)
    assert_array_equal(weighted.labels_.repeat(W), repeated.labels_)
    assert_allclose(weighted.score(X, None, W), repeated.score(X.repeat(W, axis=0)))


@both
def test_so_it_does_where_gaps_are_low(name):
    x = np.vstack([X[1:], np.full(4, np.nan)])  # An empty row then says something too.
    weights = np.append(W[1:], 5)
    weighted = method(name, gaps="low").fit(x, sample_weight=weights)
    repeated = method(name, gaps="low").fit(x.repeat(weights, axis=0))
    # The search for each column's curve magnifies rounding.
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-3)


def test_so_it_does_in_a_table_too_large_to_be_its_own_sample(monkeypatch):
    monkeypatch.setattr(patterns, "pay", lambda n_rows, *_: n_rows > 30_000)
    settings = {"m": 2, "init": WHOLE[:3]}
    weighted = method("pds-fcm", **settings).fit(X, sample_weight=150 * W)
    repeated = method("pds-fcm", **settings).fit(X.repeat(150 * W, axis=0))
    assert 150 * W.sum() > 30_000
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-9)
    assert_allclose(weighted.objective_, repeated.objective_)


@pytest.mark.parametrize("name", ["mixture", "ssfcm-id"])
def test_a_row_of_weight_zero_leaves_no_trace(name):
    frame = pd.DataFrame(X).assign(
        kind=np.array(["b", "c", "d"])[TRUTH], flag=(WHOLE[:, 0] > 0) * 1.0
    )
    kept, y = W > 0, Y + (Y >= 0)
    frame.loc[~kept, [0, "kind", "flag"]], y[~kept] = [1e3, "a", 0.3], 0
    settings = {"supervision": "clamp"} | ({} if name == "mixture" else {"init": "interpolate"})
    weighted = method(name, **settings).fit(frame, y, kept)
    without = method(name, **settings).fit(frame[kept], y[kept])
    assert_same(weighted, without, frame)
    assert (weighted.classes, weighted.kinds_) == ([1, 2, 3], without.kinds_)
    assert_array_equal(weighted.labels_[kept], without.labels_)
    assert_allclose(weighted.memberships_[~kept], without.predict_proba(frame[~kept]))


@both
@pytest.mark.parametrize("form", ["array", "lazy array", "series"])
def test_dask_gives_the_same_fit(name, form):
    weights = W * np.random.default_rng(2).uniform(0.2, 1, len(W))
    table, lazy = da.from_array(X, chunks=((50, 0, 70), 4)), weights
    if form == "lazy array":
        lazy = da.from_array(weights, chunks=35)
    elif form == "series":
        frame = dd.from_pandas(pd.DataFrame(X).assign(w=weights), npartitions=3)
        table, lazy = frame.drop(columns="w"), frame["w"]
    found = method(name, max_iter=3).fit(table, sample_weight=lazy)
    expected = method(name, max_iter=3).fit(X, sample_weight=weights)
    assert_allclose(found.memberships_.compute(), expected.memberships_, atol=1e-8)


@both
def test_weights_that_add_up_to_one_still_count_for_their_rows(name):
    assert_same(method(name).fit(X, sample_weight=np.full(120, 1 / 120)), method(name).fit(X), X)


def test_a_class_of_light_rows_keeps_its_cluster():
    weights = np.where(Y == 2, 1e-3, 1.0)
    labels = method("ssfcm1").fit_predict(X, Y, weights)
    assert (labels == TRUTH).mean() > 0.9


@both
@pytest.mark.parametrize("rest", [1.0, 0.5])
def test_one_row_may_outweigh_all_others(name, rest):
    fit = method(name, n_clusters="auto").fit(WHOLE, sample_weight=[1e6] + [rest] * 119)
    assert_allclose(fit.cluster_centers_[0], WHOLE[0], atol=0.01)


def test_the_imputer_passes_weights_on():
    filled = gm.ClusterImputer(method("fcm")).fit_transform(X, sample_weight=W)
    assert_allclose(filled, method("fcm").fit(X.repeat(W, axis=0)).impute(X))
    with pytest.raises(gm.InputError, match="takes no weights"):
        gm.ClusterImputer(gm.OnlineFuzzyCMeans(3)).fit(X, sample_weight=W)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("population", [1, 1e4])
def test_survey_weights_leave_the_count_alone(count, population):
    x, truth = blobs(600, 4, count, spread=4.0)
    weights = np.random.default_rng(3).lognormal(0, 1.2, 600)
    weights *= population * weights.sum() / (weights @ weights)
    fit = gm.FuzzyMixture(n_init=2, tune_fills=False, random_state=0).fit(x, None, weights)
    assert fit.n_clusters_ == count
    assert adjusted_rand_score(truth, fit.labels_) > 0.9


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.where(np.arange(120) == 70, -2, 1), "Row 70 has a weight of -2"),
        (np.where(np.arange(120) == 70, np.inf, 1), "Row 70 has a weight of inf"),
        (np.where(np.arange(120) == 70, np.nan, 1), "Row 70 has no number"),
        (np.array([1] * 70 + [None, "heavy"] * 25), "Row 70 has no number"),
        (np.ones(119), "119.* but X has 120"),
        (np.zeros(120), "weight of zero"),
    ],
)
def test_bad_weights_are_refused(weights, message, lazy):
    table = da.from_array(X, chunks=40) if lazy else X
    weights = da.from_array(weights, chunks=60) if lazy else weights
    with pytest.raises(gm.InputError, match=message):
        method("fcm").fit(table, sample_weight=weights)
