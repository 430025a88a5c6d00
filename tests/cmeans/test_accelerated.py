"""The route for large tables with fills or feature weights, against the published sweeps."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import hide, some_labels
from sklearn.metrics import adjusted_rand_score

import gapmeans as gm
from gapmeans.blocks import local
from gapmeans.cmeans import accelerated, tiles

NAMES = ["ocs-fcm", "nps-fcm", "ocs-wfcm", "nps-wfcm", "ocs-wkfcm", "nps-wkfcm"]


def table(n, apart):
    rng = np.random.default_rng(0)
    truth, centres = rng.integers(4, size=n), apart * rng.normal(size=(4, 9))
    return centres[truth] + rng.normal(size=(n, 9)), truth, centres


WHOLE, TRUTH, CENTRES = table(3001, 2.5)
X = hide(WHOLE, 0.2)


@pytest.fixture
def both(monkeypatch):
    """Fit by the published sweeps, and then by the hastened ones."""

    def fit(name, x, y=None, weights=None, **settings):
        for least in (np.inf, 0):
            monkeypatch.setattr(accelerated, "_LEAST_ROWS", least)
            model = gm.method(name, n_clusters=4, m=1.25, random_state=0, **settings)
            yield model.fit(x, y, sample_weight=weights)

    return fit


@pytest.mark.parametrize("missing", ["optimal", "nearest", "partial", "drop"])
@pytest.mark.parametrize("distance", ["weighted", "weighted-kernel"])
def test_the_fixed_point_is_the_published_one(both, distance, missing):
    """With the clusters far apart and one gap in a row at most, each row has one completion."""
    x = table(3001, 8.0)[0]
    x[np.arange(1500), np.arange(1500) % 9] = np.nan
    plain, quick = both("fcm", x, distance=distance, missing=missing, tol=1e-10)
    assert_allclose(quick.cluster_centers_, plain.cluster_centers_, atol=1e-7)
    assert_allclose(quick.feature_weights_, plain.feature_weights_, atol=1e-7)
    assert quick.objective_ == pytest.approx(plain.objective_, rel=1e-8)


@pytest.mark.parametrize("name", [*NAMES, "ssfcm-id", "ocs-pcm", "noise-fcm"])
def test_weighted_and_labelled_rows_reach_as_good_a_fit(both, name):
    weights = np.random.default_rng(1).integers(4, size=len(X))
    plain, quick = both(name, X, some_labels(TRUTH, 0.1), weights)
    assert quick.converged_
    assert quick.objective_ <= plain.objective_ * 1.001
    truth = [adjusted_rand_score(TRUTH, model.labels_) for model in (plain, quick)]
    assert truth[1] > truth[0] - 0.01


@pytest.mark.parametrize("name", ["ocs-fcm", "ocs-wkfcm"])
def test_slow_fills_do_not_hold_up_the_fit(both, name):
    plain, quick = both(name, hide(table(30_000, 1.2)[0], 0.25))
    assert quick.converged_
    assert quick.n_iter_ <= plain.n_iter_ / 2


@pytest.mark.parametrize("settings", [{"tol": 0, "max_iter": 5}, {"safeguards": False}])
def test_the_published_path_can_be_had_at_any_size(both, settings):
    plain, same = both("ocs-wfcm", X, init=CENTRES, **settings)
    assert_array_equal(same.cluster_centers_, plain.cluster_centers_)


@pytest.mark.parametrize("name", ["ocs-fcm", "ocs-wkfcm", "nps-wfcm"])
def test_threads_partitions_and_precision_change_nothing(name, monkeypatch):
    monkeypatch.setattr(accelerated, "_LEAST_ROWS", 0)
    monkeypatch.setattr(local, "_BLOCK_CELLS", 2**13)

    def centres(x, n_jobs=1):
        return gm.method(name, n_clusters=4, random_state=0, n_jobs=n_jobs).fit(x).cluster_centers_

    expected = centres(X)
    assert_array_equal(centres(X, 3), expected)
    assert_allclose(centres(da.from_array(X, chunks=(1100, -1))), expected, atol=1e-8)
    assert_allclose(centres(X.astype(np.float32)), expected, atol=1e-3)


@pytest.mark.parametrize("missing", ["optimal", "nearest", "partial", "drop"])
@pytest.mark.parametrize("distance", ["euclidean", "weighted", "weighted-kernel"])
def test_what_lay_in_fresh_memory_changes_nothing(both, distance, missing, monkeypatch):
    def centres():
        fits = both("fcm", X[:500], distance=distance, missing=missing, max_iter=5, n_init=1)
        return [model.cluster_centers_ for model in fits]

    clean = centres()
    monkeypatch.setattr(tiles, "_scratch", tiles._scratch.__wrapped__)
    monkeypatch.setattr(tiles, "aligned", lambda *shape, dtype=float: np.full(shape, np.nan, dtype))
    assert_allclose(centres(), clean, rtol=1e-12)
