"""Clusters of several ellipsoids: found unasked, and as usable as any."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import blobs, hide
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import gapmeans as gm
from gapmeans.mixture.selection.graph import Graph

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
QUICK = {"random_state": 0, "n_init": 2, "tune_fills": False}


def moons(n=500, seed=0):
    return make_moons(n, noise=0.06, random_state=seed)


def rings(n=700, seed=0):
    return make_circles(n, noise=0.04, factor=0.6, random_state=seed)


def genie(points, count):
    """Gagolewski, Bartoszuk and Cena's algorithm, on all pairs."""
    apart, labels = cdist(points, points), np.arange(len(points))
    while len(names := np.unique(labels)) > count:
        sizes = np.array([(labels == name).sum() for name in names])
        gini = np.abs(sizes[:, None] - sizes).sum() / 2 / (len(names) - 1) / len(points)
        free = np.isin(labels, names[sizes == sizes.min()]) | (gini <= 0.3)
        allowed = free[:, None] & (labels[:, None] != labels)
        first, second = np.unravel_index(np.where(allowed, apart, np.inf).argmin(), apart.shape)
        labels[labels == labels[first]] = labels[second]
    return labels


@pytest.mark.parametrize("seed", range(3))
def test_the_cuts_are_genies(seed):
    points = blobs(80, 2, 3, 9.0, seed=seed)[0]
    for count, labels in Graph(points).cuts(6).items():
        assert adjusted_rand_score(genie(points, count), labels) == 1


@pytest.mark.parametrize("make", [moons, rings])
@pytest.mark.parametrize("count", [2, "auto"])
def test_shapes_are_found_unasked_and_carry_over_to_new_rows(make, count):
    (x, truth), (later, classes) = make(), make(seed=1)
    fitted = gm.FuzzyMixture(count, **QUICK).fit(x)
    assert fitted.components_ > 1 and fitted.memberships_.shape == (len(x), 2)
    assert adjusted_rand_score(truth, fitted.labels_) > 0.97
    assert adjusted_rand_score(classes, fitted.predict(later)) > 0.95
    assert_allclose(clone(fitted.settled()).fit(x).memberships_, fitted.memberships_, atol=1e-9)


def test_ellipsoids_stay_ellipsoids_and_can_be_asked_for():
    assert gm.FuzzyMixture(**QUICK).fit(blobs(400, 2, 3, 8.0)[0]).components_ == 1
    assert gm.FuzzyMixture(2, components=1, **QUICK).fit(moons()[0]).components_ == 1
    assert gm.FuzzyMixture(2, components=3, **QUICK).fit(blobs(400, 2, 2)[0]).components_ == 3


def test_the_attributes_are_of_whole_clusters():
    x = moons()[0]
    fitted = gm.FuzzyMixture(2, dof=np.inf, **QUICK).fit(x)
    assert_allclose(fitted.weights_, 0.5, atol=0.02)
    for i in range(2):
        assert_allclose(fitted.cluster_centers_[i], x[fitted.labels_ == i].mean(axis=0), atol=0.03)
        assert_allclose(fitted.covariances_[i], np.cov(x[fitted.labels_ == i].T), atol=0.03)


def test_gaps_are_filled_on_the_shape():
    x, truth = moons(700)
    whole = np.column_stack([x, np.sin(2 * x[:, 0])])
    gappy = hide(whole, 0.1)
    fitted = gm.FuzzyMixture(2, random_state=0).fit(gappy)
    assert fitted.components_ > 1 and adjusted_rand_score(truth, fitted.labels_) > 0.8
    errors = (fitted.impute(gappy) - whole)[np.isnan(gappy[:, 2]) & ~np.isnan(gappy[:, 0]), 2]
    assert errors.std() < whole[:, 2].std() / 4


def test_a_few_labels_name_the_shapes():
    x, truth = rings()
    y = np.where(np.arange(len(x)) < 12, truth, -1)
    assert (gm.FuzzyMixture(supervision="clamp", **QUICK).fit(x, y).labels_ == truth).mean() > 0.98


def test_the_whole_job_tells_the_truth_of_a_ring(tmp_path):
    table = pd.DataFrame(rings()[0], columns=["east", "north"])
    result = gm.cluster(table, out=tmp_path, draws=1, n_init=2)
    assert "its mean may lie outside it" in " ".join(result.summary().split())
    assert all("around the overall average" in t.lower() for t in result.clusters["description"])
    assert result.clusters["description"].nunique() == 2 and "Genie" in result.methods()
    model = gm.load(tmp_path / "model.json")
    assert_allclose(model.predict_proba(table), result.model.memberships_)
    assert model.apply(table[:1] * 0).rows["status"][0] == "outlier"
    with pytest.raises(gm.InputError, match="components=1"):
        gm.OnlineFuzzyMixture(2).go_on_from(model.estimator, 700)

    saved = json.loads((tmp_path / "model.json").read_text())
    saved["estimator"]["model"]["params"]["clusters"]["data"][0] = 5
    (tmp_path / "model.json").write_text(json.dumps(saved))
    with pytest.raises(gm.InputError, match="clusters"):
        gm.load(tmp_path / "model.json")


def test_dask_gives_the_same_shapes():
    import dask.array as da

    x = moons(6000)[0]
    here = gm.FuzzyMixture(2, **QUICK).fit(x)
    lazy = gm.FuzzyMixture(2, **QUICK).fit(da.from_array(x, chunks=(1700, 2)))
    assert here.components_ > 1 and (lazy.labels_.compute() == here.labels_).all()
    assert lazy.log_likelihood_ == pytest.approx(here.log_likelihood_)
