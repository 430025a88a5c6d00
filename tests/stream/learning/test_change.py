"""Streams with spikes, regimes and drift."""

import logging

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score as ari
from streams import farthest, in_runs, regimes, shuffled

import gapmeans as gm

CMEANS = ["online-pds", "online-ocs", "online-pcm"]
METHODS = [*CMEANS, "online-mixture"]


def online(name="online-pds", **settings):
    return gm.method(name, **({"n_clusters": 3, "random_state": 0} | settings))


def kinds(model):
    return [event.kind for event in model.events_]


@pytest.mark.parametrize("p", [4, 12])
@pytest.mark.parametrize("name", CMEANS)
def test_one_pass_ends_near_the_batch_centres(name, p):
    x, _, _ = regimes(shuffled(2000, 3, p), p, p, apart=10, gaps=0.2)
    model = online(name).fit(x)
    kind = {"missing": model.missing, "membership": model.membership}
    batch = gm.FuzzyCMeans(3, n_init=2, random_state=0, **kind).fit(x)
    distance = farthest(model.cluster_centers_, batch.cluster_centers_, np.nanstd(x, axis=0))
    assert distance < 0.05
    assert not model.events_


@pytest.mark.parametrize("p", [3, 8, 16])
@pytest.mark.parametrize("name", METHODS)
def test_regimes_in_runs_with_dropouts_and_spikes(name, p):
    truth = in_runs()
    x, centres, units = regimes(truth, p, p, apart=9, spikes=0.01, uneven=True)
    model = online(name)
    found = model.process(x)
    assert ari(truth[1800:], found.labels[1800:]) >= 0.9
    assert farthest(model.cluster_centers_, centres, units) < 1
    assert (found.outlier_scores[(x == 9999).any(axis=1)] > 0.5).all()
    assert found.events == tuple(model.events_)


@pytest.mark.parametrize(("p", "apart"), [(2, 12), (6, 300), (16, 6)])
@pytest.mark.parametrize("name", METHODS)
def test_later_regimes_take_over_redundant_centres(name, p, apart, caplog):
    truth = np.r_[np.zeros(1000, int), shuffled(1500, 3, p)]
    x, _, _ = regimes(truth, p, p, apart, gaps=0.05, spikes=0.01)
    with caplog.at_level(logging.INFO, "gapmeans"):
        model = online(name).fit(x)
    assert ari(truth, model.labels_) > 0.9
    assert set(kinds(model)) == {"take-over"}
    assert all(event.row > 1000 for event in model.events_)
    assert [text for text in caplog.messages if "regime" in text] == model.notices_


@pytest.mark.parametrize("spike", [9999.0, -200.0])
@pytest.mark.parametrize("name", ["online-pds", "online-mixture"])
def test_repeated_spikes_move_nothing_and_found_nothing(name, spike):
    x, centres, units = regimes(shuffled(3000, 3, 0), 4, 0, apart=8)
    x[::25, 1] = x[1500:1530, 1] = spike
    model = online(name, grow=True).fit(x)
    assert not model.events_
    assert farthest(model.cluster_centers_, centres, units) < 0.3
    before = model.cluster_centers_
    assert_array_equal(
        model.partial_fit(np.tile([0, spike, 0, 0], (5, 1))).cluster_centers_, before
    )


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
def test_spikes_in_a_constant_column_and_among_large_values():
    truth = shuffled(3000, 3, 0)
    x = np.c_[regimes(truth, 4, 0, apart=10)[0], np.zeros(3000)]
    x[:, 0] = 6000 + 200 * x[:, 0]
    x[::30, 0] = x[7::50, 4] = 9999
    model = online(grow=True).fit(x)
    assert model.n_clusters_ == 3
    assert (model.cluster_centers_[:, 4] == 0).all()
    assert ari(truth, model.labels_) > 0.9


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
@pytest.mark.parametrize(
    ("level", "late", "wild"),
    [(0, -999, True), (5, 9999, True), (1013, -999, True), (1013, 999, False), (0, 1500, False)],
)
def test_only_a_far_run_of_nines_is_wild_in_a_constant_column(level, late, wild):
    x, centres, _ = regimes(shuffled(300, 3, 0), 4, 0, apart=10)
    model = online().fit(np.c_[x, np.full(300, level)])
    before = model.cluster_centers_
    found = model.process([[*centres[0], late]])
    assert (found.outlier_scores[0] == 1) == wild
    assert np.array_equal(model.cluster_centers_, before) == wild
    assert found.labels[0] == model.predict([[*centres[0], level]])[0]


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
def test_a_constant_column_that_starts_to_vary_through_999_is_taken_in():
    x = np.c_[regimes(shuffled(900, 3, 0), 4, 0, apart=10)[0], np.zeros(900)]
    x[300:, 4] = np.random.default_rng(0).integers(990, 1010, 600)
    found = (model := online()).process(x)
    assert "column 4 now varies" in " ".join(model.notices_)
    assert np.median(found.outlier_scores[500:][x[500:, 4] == 999]) < 0.5


@pytest.mark.parametrize("name", ["online-pds", "online-mixture"])
def test_a_regime_with_a_column_stuck_at_zero_is_no_fault(name):
    truth = np.r_[shuffled(600, 2, 0), np.full(300, 2)]
    x = regimes(truth, 4, 0, apart=8)[0] + 500
    x[truth == 2, 0] = 0.0
    assert ari(truth, online(name, n_clusters=2, grow=True).fit(x).labels_) > 0.95


@pytest.mark.parametrize("name", ["online-pds", "online-mixture"])
def test_needed_centres_keep_their_numbers_when_a_regime_has_none(name):
    truth = np.r_[shuffled(900, 3, 0), np.full(100, 3)]
    x, _, _ = regimes(truth, 5, 0, apart=12)
    model = online(name).partial_fit(x[:900])
    before = model.predict(x[:900])
    assert (model.partial_fit(x[900:]).predict(x[:900]) == before).mean() > 0.99
    assert kinds(model) == ["strays"]


@pytest.mark.parametrize("name", METHODS)
def test_forgetting_follows_drift(name):
    x, centres, units = regimes(shuffled(4000, 3, 0), 4, 0, apart=12)
    x += np.linspace(0, 3, len(x))[:, None]
    following, still = online(name, forget=0.99).fit(x), online(name).fit(x)
    assert farthest(following.cluster_centers_, centres + 3, units) < 0.8
    assert farthest(still.cluster_centers_, centres + 3, units) > 1.2
    assert not following.events_


@pytest.mark.parametrize("name", ["online-pds", "online-mixture"])
def test_an_idle_cluster_keeps_its_place_under_forgetting(name):
    truth = np.r_[shuffled(600, 3, 0), shuffled(3000, 2, 0), shuffled(60, 3, 1)]
    x, _, _ = regimes(truth, 4, 0, apart=30)
    model = online(name, forget=0.99)
    assert ari(truth, model.process(x).labels) > 0.97
    assert not model.events_


def test_new_regimes_are_born():
    found = 0
    for seed in range(20):
        truth = np.r_[shuffled(600, 3, seed), shuffled(700, 4, seed)]
        x, centres, units = regimes(truth, 2 + seed % 15, seed, 7, spikes=0.01, uneven=seed > 9)
        model = online(METHODS[seed % 4], grow=True).fit(x)
        placed = farthest(model.cluster_centers_, centres, units) < 2
        found += placed and kinds(model) == ["birth"] and model.events_[0].cluster == 3
    assert found >= 19


@pytest.mark.parametrize("seed", [4, 5])
def test_a_centre_that_chased_the_new_regime_gets_its_own_back(seed):
    truth = np.r_[shuffled(900, 3, seed), np.full(300, 3), shuffled(300, 4, seed)]
    x, _, _ = regimes(truth, 2 + 2 * seed, seed, spikes=0.01)
    model = online("online-ocs", grow=True, forget=0.99, random_state=seed).partial_fit(x[:900])
    before = model.predict(x[:900])
    assert (model.partial_fit(x[900:]).predict(x[:900]) == before).mean() > 0.95
    assert kinds(model) == ["birth"]


def test_steady_streams_have_no_births():
    births = 0
    for seed in range(50):
        x, _, _ = regimes(
            shuffled(1000, 3, seed), 2 + seed % 15, seed, spikes=0.01, uneven=seed > 24
        )
        births += online(METHODS[seed % 4], grow=True, n_init=2).fit(x).n_clusters_ - 3
    assert births <= 1


@pytest.mark.parametrize("distribution", ["lognormal", "exponential", "uniform", "poisson"])
@pytest.mark.parametrize("name", ["online-pds", "online-mixture"])
def test_tails_and_steps_are_not_regimes(name, distribution):
    x = getattr(np.random.default_rng(0), distribution)(size=(4000, 2))
    assert online(name, n_clusters=2, grow=True).fit(x).n_clusters_ == 2


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("name", METHODS)
def test_numbers_stand_once_every_regime_has_a_cluster(name, seed):
    truth = in_runs(4500, 450, 4)
    x = regimes(truth, 4 * seed, seed, 10, gaps=0.2, spikes=0.02, uneven=True)[0]
    found = online(name, n_clusters=4).process(x, fill=False)
    assert max(event.row for event in found.events) < 1800
    assert ari(truth[1800:], found.labels[1800:]) > 0.95


@pytest.mark.parametrize("name", METHODS)
def test_with_grow_a_regime_is_never_robbed_of_its_number(name):
    """A process that wanders, and now and then jumps."""
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(3000, 3)) * np.where(rng.random((3000, 1)) < 0.004, 8, 0.1)
    model = online(name, n_clusters=2, grow=True).fit(steps.cumsum(0) + rng.normal(size=(3000, 3)))
    given = [event.cluster for event in model.events_]
    assert len(given) > 2
    assert len(set(given)) == len(given)
