"""β and σ are chosen from the table, and the weights rest on one column only if it is the split."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import cmeans as oracle
from samples import IRIS, hide
from sklearn.metrics import adjusted_rand_score

import gapmeans as gm

NAMES = ["ocs-wfcm", "nps-wfcm", "ocs-wkfcm", "nps-wkfcm"]
pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")


def spheres(centres, n=600):
    rng = np.random.default_rng(0)
    truth = rng.integers(len(centres), size=n)
    return centres[truth] + rng.normal(size=(n, centres.shape[1])), truth


def fit(name, x, count, **settings):
    return gm.method(name, n_clusters=count, n_init=3, random_state=0, **settings).fit(x)


def explained(x, labels):
    """Each column's share of variance between the clusters, the largest first."""
    within = sum(np.nanvar(x[labels == i], axis=0) * np.mean(labels == i) for i in set(labels))
    return np.sort(1 - within / np.nanvar(x, axis=0))[::-1]


@pytest.mark.parametrize("name", NAMES)
def test_overlapping_clusters_are_found_as_well_as_without_weights(name):
    x, truth = spheres(0.8 * np.random.default_rng(1).normal(size=(3, 8)))
    x = hide(x, 0.2)
    own, plain = (adjusted_rand_score(truth, fit(n, x, 3).labels_) for n in (name, "ocs-fcm"))
    assert own > plain - 0.04 > 0.2


@pytest.mark.parametrize("name", NAMES)
def test_faint_clusters_do_not_become_slices_of_a_column(name):
    x = hide(spheres(np.outer([-0.2, 0.2], np.ones(6)))[0], 0.1)
    model = fit(name, x, 2, beta=2)
    first, *others = explained(x, model.labels_)
    assert first < sum(others)
    assert any("held nearly equal" in notice for notice in model.notices_)


@pytest.mark.parametrize("name", NAMES)
def test_a_column_that_is_the_split_gets_the_weight(name):
    x, truth = spheres(np.outer([0, 7, 14], np.arange(12) == 4))
    model = fit(name, x, 3)
    assert adjusted_rand_score(truth, model.labels_) > 0.98
    assert model.feature_weights_.argmax(axis=1).tolist() == [4, 4, 4]
    assert not model.notices_


def test_sigma_is_three_of_the_clusters_deviations_in_any_unit():
    x = spheres(10.0 * np.eye(3, 20))[0]
    widths = [fit("ocs-wkfcm", unit * x, 3, scale=None).sigma_ / unit for unit in (1, 1000)]
    assert widths == pytest.approx([2.985] * 2, rel=0.05)


def test_the_choices_are_saved_settled_and_reported(tmp_path):
    x = hide(IRIS, 0.1)
    result = gm.cluster(x, n_clusters=3, method="ocs-wkfcm", out=tmp_path)
    model, loaded = result.model.estimator, gm.load(tmp_path / "model.json").estimator
    assert (loaded.beta_, loaded.sigma_) == (model.beta_, model.sigma_)
    assert (model.settled().beta, model.settled().sigma) == (model.beta_, model.sigma_)
    assert_array_equal(model.settled().fit(x).labels_, model.labels_)
    report = (tmp_path / "report.html").read_text("utf-8")
    assert f"β = {model.beta_:g}" in report and f"σ = {model.sigma_:.3g}" in report


@pytest.mark.parametrize("settings", [{"published": True}, {"safeguards": False}])
def test_without_safeguards_they_are_as_printed(settings):
    model = fit("ocs-wkfcm", IRIS, 3, **settings)
    assert (model.beta_, model.sigma_) == (2, 1)


@pytest.mark.parametrize("name", ["ocs-wkfcm", "nps-wkfcm"])
def test_a_kernel_that_sees_hardly_any_cell_keeps_its_digits(name):
    x = hide(np.random.default_rng(0).normal(size=(60, 3)), 0.2)
    x[:, 0] += 12 * (np.arange(60) % 2)
    start, given = np.array([[6.0, 0, 0], [6.1, 1, 1]]), {"m": 2, "beta": 2, "sigma": 0.5}
    expected = oracle.fit(name, x, start, sweeps=4, safeguards=True, **given)
    model = fit(name, x, 2, init=start, scale=None, max_iter=4, tol=0, **given)
    assert_allclose(model.cluster_centers_, expected.centres, atol=1e-8)
