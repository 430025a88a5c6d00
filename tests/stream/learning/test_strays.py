"""Regimes that get no cluster, such as a machine that is switched off."""

import numpy as np
import pytest
from streams import farthest, regimes, shuffled

import gapmeans as gm

BATCH = {"online-mixture": "mixture", "online-pds": "pds-fcm"}
CHANGES = {
    "zeros": lambda x: 0 * x,
    "scaled": lambda x: x * [10, 1, 1, 1],
    "idling": lambda x: x.min(axis=0) - 6 + np.random.default_rng(0).normal(size=x.shape),
}


def feed(change, start, end, n):
    x, centres, _ = regimes(shuffled(n, 3, 0), 4, 0, apart=8, gaps=0)
    x += 40
    x[start:end] = CHANGES[change](x[start:end])
    return x, centres + 40


def kinds(found):
    return [event.kind for event in found.events]


@pytest.mark.parametrize(
    ("change", "start", "forget"),
    [("zeros", 900, 1), ("zeros", 600, 0.99), ("scaled", 900, 1), ("idling", 900, 1)],
)
@pytest.mark.parametrize("name", BATCH)
def test_trained_clusters_keep_their_numbers_and_places(name, change, start, forget):
    x, centres = feed(change, start, 2000, 2300)
    fitted = gm.method(BATCH[name], n_clusters=3, random_state=0).fit(x[:600])
    model = gm.method(name, forget=forget, random_state=0).go_on_from(fitted, 600)
    first = model.process(x[600:1000], fill=False)
    model = type(model).from_state(model.get_state())
    odd, later = model.process(x[1000:2000], fill=False), model.process(x[2000:], fill=False)
    assert kinds(first) + kinds(odd) + kinds(later) == ["strays"]
    assert (odd.outlier_scores > 0.5).mean() > 0.99 > 0.02 > (later.outlier_scores > 0.5).mean()
    assert (later.labels == fitted.predict(x[2000:])).all()
    assert farthest(model.cluster_centers_, centres, 1) < 0.7


@pytest.mark.parametrize("name", BATCH)
def test_with_grow_a_machine_that_is_off_gets_a_cluster_and_is_no_outlier(name):
    x = feed("zeros", 900, 1300, 1300)[0]
    fitted = gm.method(BATCH[name], n_clusters=3, random_state=0).fit(x[:600])
    found = gm.method(name, grow=True, random_state=0).go_on_from(fitted, 600).process(x[600:])
    assert (found.labels[-200:] == 3).all() and (found.outlier_scores[-200:] < 0.5).all()


@pytest.mark.parametrize("change", ["zeros", "idling"])
@pytest.mark.parametrize("name", BATCH)
def test_a_streams_own_clusters_outlast_a_regime_that_is_a_lesser_part(name, change):
    x, centres = feed(change, 1000, 1600, 1800)
    model = gm.method(name, n_clusters=3, random_state=0)
    found = model.process(x, fill=False)
    assert kinds(found) == ["strays"]
    assert (found.outlier_scores[1000:1600] > 0.5).mean() > 0.99
    assert farthest(model.cluster_centers_, centres, 1) < 0.5


@pytest.mark.parametrize("name", BATCH)
def test_a_cluster_that_widens_for_most_of_the_feed_says_so(name):
    found = gm.method(name, n_clusters=3, random_state=0).process(
        feed("idling", 800, 2400, 2400)[0]
    )
    widening = found.events[kinds(found).index("widening")]
    assert (found.labels[-100:] == widening.cluster).all()
    assert (found.outlier_scores[800 : widening.row] > 0.5).mean() > 0.99
    assert (found.outlier_scores[-100:] < 0.5).all()


@pytest.mark.parametrize("lead", [30, 200])
def test_a_value_that_was_stuck_before_a_regime_began_stays_a_fault(lead):
    truth = np.r_[shuffled(900 + lead, 2, 0), np.full(600, 2)]
    x = regimes(truth, 5, 0, apart=10, gaps=0)[0] + 50
    x[900 : 1200 + lead, 0] = x[:, 0].min() - 5
    found = gm.OnlineFuzzyMixture(2, grow=True, random_state=0).process(x, fill=False)
    assert kinds(found) == ["birth"]
    assert (found.outlier_scores[900 : 1200 + lead] > 0.5).all()
    assert (found.outlier_scores[1200 + lead :] > 0.5).mean() < 0.02


def test_rows_below_a_limit_are_no_strays():
    x, centres, _ = regimes(shuffled(1200, 2, 0), 2, 0, apart=30, gaps=0)
    limit = centres[:, 0].mean()
    below = (x < limit) & [True, False]
    rows = gm.Bounded(np.where(below, np.nan, x), high=np.where(below, limit, np.nan))
    fitted = gm.FuzzyMixture(2, random_state=0).fit(rows)
    assert not gm.OnlineFuzzyMixture(random_state=0).go_on_from(fitted, 1200).process(rows).events
