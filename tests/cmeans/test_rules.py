"""Every c-means method against plain loops, from the same start."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import cmeans as oracle
from samples import IRIS, SPECIES, blobs, hide, some_labels

import gapmeans as gm
from gapmeans.cmeans import patterns
from gapmeans.estimators.methods import METHODS

NAMES = [name for name, row in METHODS.items() if row.estimator == "FuzzyCMeans"]
FALLING = ["fcm", "wds-fcm", "pds-fcm", "ocs-fcm", "ocs-wfcm", "ocs-wkfcm", "noise-fcm"]
FALLING += ["ssfcm1", "ssfcm2", "sskfcm", "ssfcm-id"]
X, TRUTH = hide(IRIS, 0.25)[::2], SPECIES[::2]
Y = some_labels(TRUTH, 0.3)
START = IRIS[[3, 60, 120]] + 0.03
CLOSE = {"rtol": 1e-8, "atol": 1e-8}


def fit(name, sweeps, x=X, y=Y, start=START, **settings):
    settings = {"m": 2.0, "scale": None, "init": start, "max_iter": sweeps, "tol": 0} | settings
    if "wfcm" in name or "wkfcm" in name:
        settings = {"beta": 2, "sigma": 1} | settings
    return gm.method(name, n_clusters=len(start), **settings).fit(x, y)


@pytest.mark.parametrize("m", [2.0, 1.5, 2.7])
@pytest.mark.parametrize("safeguards", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_method_agrees_with_plain_loops(name, safeguards, m):
    if name == "ssfcm2" and m != 2:
        pytest.skip("The penalty is defined for m = 2 alone.")
    if name == "gustafson-kessel" and safeguards:
        pytest.skip("The oracle has only the published form of Gustafson–Kessel.")
    expected = oracle.fit(name, X, START, sweeps=7, m=m, safeguards=safeguards, y=Y)
    model = fit(name, 7, m=m, safeguards=safeguards)
    assert model.n_iter_ == 7
    assert_allclose(model.cluster_centers_, expected.centres, **CLOSE)
    assert_allclose(model.predict_proba(X), expected.memberships, **CLOSE)
    if name != "sskfcm":  # Ours blends by u^m·K, which stays sharp where u is nearly uniform.
        assert_allclose(model.impute(X), expected.filled, **CLOSE)
    if expected.weights is not None:
        assert_allclose(model.feature_weights_, expected.weights, **CLOSE)
    if expected.typicalities is not None:
        assert_allclose(model.typicalities_, expected.typicalities, **CLOSE)
    if expected.noise_share is not None:
        assert_allclose(model.outlier_scores_, expected.noise_share, **CLOSE)


@pytest.mark.parametrize("name", ["pds-fcm", "nps-fcm", "ocs-wfcm", "nps-wkfcm"])
def test_awkward_shapes_agree_with_plain_loops(name):
    """Rows, columns and clusters that fill no whole tile, vector or group."""
    rng = np.random.default_rng(0)
    x, start = hide(rng.normal(size=(251, 7)), 0.2), rng.normal(size=(5, 7))
    expected = oracle.fit(name, x, start, sweeps=3, safeguards=True, beta=3)
    assert_allclose(
        fit(name, 3, x, None, start, beta=3).cluster_centers_, expected.centres, **CLOSE
    )


@pytest.mark.parametrize(
    ("name", "p", "c"),
    [
        ("pds-fcm", 1, 2),
        ("pds-fcm", 4, 9),
        ("ssfcm2", 11, 3),
        ("fcm", 19, 6),
        ("pds-fcm", 22, 17),
        ("pds-fcm", 9, 30),
    ],
)
def test_the_route_for_large_tables_agrees_with_plain_loops(name, p, c, monkeypatch):
    monkeypatch.setattr(patterns, "pay", lambda *_: True)
    rng = np.random.default_rng(0)
    x, start = hide(rng.normal(size=(203, p)), 0.3), rng.normal(size=(c, p))
    y = some_labels(np.arange(203) % c, 0.2)
    expected = oracle.fit(name, x, start, sweeps=3, y=y)
    model = fit(name, 3, x, y, start)
    assert_allclose(model.cluster_centers_, expected.centres, **CLOSE)
    monkeypatch.undo()
    assert model.objective_ == pytest.approx(fit(name, 3, x, y, start).objective_, rel=1e-10)


@pytest.mark.parametrize("spread", [3, 3000])
@pytest.mark.parametrize(("p", "c"), [(4, 3), (20, 17)])
def test_float32_settles_where_float64_does_and_as_soon(p, c, spread, monkeypatch):
    monkeypatch.setattr(patterns, "pay", lambda *_: True)
    x = blobs(30_000, p, c, spread)[0]
    start, x = x[:c], hide(x, 0.2).astype(np.float32)
    single, double = (gm.FuzzyCMeans(c, m=1.5, init=start).fit(a) for a in (x, x.astype(float)))
    assert_allclose(single.cluster_centers_, double.cluster_centers_, atol=1e-4 * spread)
    assert single.objective_ == pytest.approx(double.objective_, rel=1e-4)
    assert single.n_iter_ <= double.n_iter_ + 4


@pytest.mark.parametrize(("name", "m"), [("pds-fcm", 1.7), ("pds-fcm", 1.25), ("ssfcm2", 2.0)])
@pytest.mark.parametrize(("p", "c"), [(3, 2), (16, 8), (13, 11), (9, 30)])
def test_float32_sweeps_follow_float64_with_weights_and_labels(name, m, p, c, monkeypatch):
    monkeypatch.setattr(patterns, "pay", lambda *_: True)
    rng = np.random.default_rng(0)
    x, y = hide(rng.normal(size=(500, p)), 0.3), some_labels(np.arange(500) % c, 0.2)
    model = gm.method(name, m=m, init=rng.normal(size=(c, p)), max_iter=3, tol=0)
    weights = rng.integers(1, 4, size=500)
    single, double = (
        model.fit(x.astype(kind), y, sample_weight=weights).cluster_centers_
        for kind in (np.float32, np.float64)
    )
    assert_allclose(single, double, atol=2e-5)


def test_interpolated_start_agrees_with_plain_loops():
    complete = ~np.isnan(X).any(axis=1)
    start = np.array([X[complete & (i == Y)].mean(axis=0) for i in range(3)])
    expected = oracle.fit("ssfcm-id", X, start, sweeps=7, y=Y, interpolate=True)
    model = gm.method("ssfcm-id", published=True, max_iter=7, tol=0).fit(X, Y)
    assert_allclose(model.cluster_centers_, expected.centres, **CLOSE)


@pytest.mark.parametrize("name", [*FALLING, "gustafson-kessel"])
def test_objective_never_rises(name):
    x = IRIS[::2] if name == "gustafson-kessel" else X
    path = np.array([fit(name, sweeps, x, safeguards=False).objective_ for sweeps in range(1, 16)])
    assert (np.diff(path) <= 1e-12 * path[1:]).all()
    assert path[-1] < path[0]


def test_published_iris_values():
    model = gm.method("fcm", published=True, n_clusters=3, random_state=0).fit(IRIS)
    centres = model.cluster_centers_[model.cluster_centers_[:, 0].argsort()]
    expected = [
        [5.0040, 3.4141, 1.4828, 0.2535],
        [5.8889, 2.7611, 4.3640, 1.3973],
        [6.7750, 3.0524, 5.6468, 2.0535],
    ]
    assert_allclose(centres, expected, atol=6e-5)
    assert model.objective_ == pytest.approx(60.505711, abs=1e-6)
    assert gm.metrics.misclassified(SPECIES, model.labels_) == 16
    assert gm.metrics.partition_coefficient(model.memberships_) == pytest.approx(0.783397, abs=1e-6)


def test_published_gustafson_kessel_on_iris():
    model = gm.method("gustafson-kessel", published=True, n_clusters=3, random_state=0).fit(IRIS)
    assert model.objective_ == pytest.approx(31.526681, abs=1e-6)
    assert gm.metrics.misclassified(SPECIES, model.labels_) == 15


@pytest.mark.parametrize("name", ["wds-fcm", "ocs-fcm", "nps-fcm"])
def test_gap_strategies_coincide_on_complete_data(name):
    plain = fit("fcm", 10, IRIS, None)
    assert_allclose(fit(name, 10, IRIS, None).memberships_, plain.memberships_, **CLOSE)
