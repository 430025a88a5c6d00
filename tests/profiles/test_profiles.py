"""Profiles: noise has no clusters, and is told from the rows that have a shape."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from sklearn.metrics import adjusted_rand_score

import gapmeans as gm
from gapmeans.profiles.shapes import Directions, Shapes, fit, radial

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
BOTH = pytest.mark.parametrize("method", [gm.FuzzyCMeans, gm.FuzzyMixture])
TIME = np.linspace(0, 2 * np.pi, 12)
SHAPES = 3 * np.array([np.sin(TIME), -np.sin(TIME), np.cos(2 * TIME), 0 * TIME])


def with_gaps(x, rng, share=0.1):
    return np.where(rng.random(x.shape) < share, np.nan, x)


def among_noise(seed, n=400):
    """Three shapes of unequal shares, and then noise, at any level and size."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, n, p=[0.25, 0.15, 0.1, 0.5])
    whole = (SHAPES[truth] + rng.normal(size=(n, 12))) * rng.uniform(1, 4, (n, 1))
    whole += rng.normal(0, 10, (n, 1))
    return whole, with_gaps(whole, rng), truth


@pytest.mark.parametrize("freedom", [2, 5, 30])
@pytest.mark.parametrize("along", [-4.0, 0.7, 9.0])
def test_the_radial_integral_agrees_with_quadrature(along, freedom):
    def moment(along, power):
        return quad(lambda r: r**power * np.exp(along * r - r * r / 2), 0, 30, epsabs=0)[0]

    found, mean = radial(along, np.array(freedom))
    exact = np.log(moment(along, freedom - 1) / moment(0, freedom - 1))
    assert found - radial(0.0, np.array(freedom))[0] == pytest.approx(exact, abs=0.005)
    assert mean == pytest.approx(moment(along, freedom) / moment(along, freedom - 1), rel=0.02)


def test_shapes_and_shares_are_recovered_through_gaps():
    start = Shapes(SHAPES[:3] / 3, np.full(4, 0.25))
    found = fit(Directions.of(among_noise(0, 4000)[1]), start)[0]
    assert_allclose(found.centres, SHAPES[:3] - SHAPES[:3].mean(axis=1, keepdims=True), atol=0.3)
    assert_allclose(found.shares, [0.25, 0.15, 0.1, 0.5], atol=0.02)


@BOTH
@pytest.mark.parametrize("kind", ["independent", "random walk", "one trend"])
def test_noise_has_no_clusters(method, kind):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(400, 5))
    x = {"independent": x, "random walk": x.cumsum(axis=1), "one trend": x + np.arange(5)}[kind]
    assert method(scale="rows", random_state=0).fit(with_gaps(x, rng)).n_clusters_ == 1


@BOTH
def test_clusters_are_counted_among_noise_which_is_marked(method):
    _, x, truth = among_noise(2)
    model = method(scale="rows", random_state=0).fit(x)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(truth[truth < 3], model.labels_[truth < 3]) > 0.97
    assert np.mean((model.outlier_scores_ > 0.5) == (truth == 3)) > 0.96
    assert_allclose(model.assess(x[:9])["outlier_scores"], model.outlier_scores_[:9])


def test_a_pattern_of_gaps_is_no_cluster():
    rng = np.random.default_rng(3)
    x = np.outer(rng.choice([-3, 3], 800), [2, 1, -1, -2]) + rng.normal(size=(800, 4))
    assert gm.FuzzyCMeans(scale="rows", random_state=0).fit(with_gaps(x, rng)).n_clusters_ == 2


def test_noise_is_filled_flat_with_honest_intervals_and_draws():
    whole, x, truth = among_noise(4, 800)
    model = gm.FuzzyMixture(3, scale="rows", tune_fills=False, random_state=0).fit(x)
    found, gaps = model.assess(x, fill=True), (x != x) & (truth == 3)[:, None]
    level, size = np.nanmean(x, axis=1, keepdims=True), np.nanstd(x, axis=1, keepdims=True)
    assert np.abs((found["x"] - level) / size)[gaps].mean() < 0.05
    assert 0.85 < ((found["low"] < whole) & (whole < found["high"]))[gaps].mean() < 0.95
    drawn = model.sample_imputations(x, 1)[0]
    spreads = [((cells - level) / size)[gaps].std() for cells in (drawn, whole)]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.15)


def test_more_clusters_than_shapes_are_sought_among_the_noise():
    model = gm.FuzzyCMeans(8, scale="rows", random_state=0).fit(among_noise(5)[1])
    assert not (model.outlier_scores_ > 0.5).any()


def test_a_saved_model_knows_noise_in_new_rows(tmp_path):
    result = gm.cluster(among_noise(6, 200)[1], 3, scale="rows", n_init=1)
    _, x, truth = among_noise(7)
    status = gm.load(result.model.save(tmp_path / "model.json")).apply(x).rows["status"].to_numpy()
    assert_array_equal(status == "outlier", result.model.assess(x)["outlier_scores"] > 0.5)
    assert (status[truth == 3] == "clear").mean() < 0.05
    assert (status[truth < 3] == "clear").mean() > 0.9


def test_noise_counts_in_no_cluster_of_the_report():
    _, x, truth = among_noise(2, 200)
    result = gm.cluster(x, 3, scale="rows", n_init=1)
    assert_allclose(result.clusters["size"], np.bincount(truth)[:3], atol=5)
    headline = result.summary().splitlines()[0]
    assert "3 clear, stable clusters" in headline and headline.endswith("% noise")
    means = result.profile["mean"].to_numpy().reshape(3, -1)
    assert (means.std(axis=1) > 0.8).all()  # With the noise they would be half as high.


def test_pure_noise_has_no_counts_to_report():
    result = gm.cluster(np.random.default_rng(0).normal(size=(100, 5)), scale="rows")
    assert "no counts were compared" in result.methods()
    assert result.counts.select("count", "fit").rows() == [(1, "final")]
