"""The online mixture beside plain loops and the batch fit, and with a faulty sensor."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from plain_steps import gap_from_plain_loops
from samples import hide
from sklearn.metrics import adjusted_rand_score as ari
from streams import correlated, farthest, regimes, shuffled

import gapmeans as gm


def online(n_clusters=3, **settings):
    return gm.OnlineFuzzyMixture(n_clusters, random_state=0, **settings)


@pytest.mark.parametrize("forget", [1, 0.99])
@pytest.mark.parametrize("structure", ["full", "shared", "diagonal", "spherical"])
def test_steps_agree_with_plain_loops(structure, forget):
    assert gap_from_plain_loops(structure, forget) < 1e-7


def test_one_pass_is_as_good_as_the_batch_fit():
    whole, truth = correlated(6000, 1)
    x = hide(whole, 0.2)
    fits = online().fit(x), gm.FuzzyMixture(3, random_state=0).fit(x)
    ours, theirs = (np.sqrt(np.mean((fit.impute(x) - whole)[x != x] ** 2)) for fit in fits)
    assert ours < 1.1 * theirs
    assert ari(truth, fits[0].labels_) > ari(truth, fits[1].labels_) - 0.02


@pytest.mark.parametrize("value", [0.0, 9.0])
def test_a_dead_sensor_stays_flagged_and_moves_nothing(value):
    x = correlated(2400, 0)[0]
    x[:, 0] += 20 - 20 * value / 9
    model = online(grow=True).partial_fit(x[:1500])
    before, faulty = model.cluster_centers_, x[1500:].copy()
    faulty[:600, 0] = value
    found = model.process(faulty)
    assert (found.outlier_scores[:600] > 0.5).mean() > 0.95
    assert (found.outlier_scores[600:] > 0.5).mean() < 0.02
    assert not found.events
    assert np.abs(model.cluster_centers_ - before).max() < 0.4


def test_bounded_cells_are_learnt_as_such_however_they_are_cut():
    x, centres, _ = regimes(shuffled(4000, 2, 0), 3, 0, apart=10, gaps=0)
    limit = centres[:, 0].min() + 0.5
    below = (x < limit) & (np.arange(3) == 0)

    def rows(part):
        return gm.Bounded(
            np.where(below, np.nan, x)[part], high=np.where(below, limit, np.nan)[part]
        )

    whole, cut = online(2), online(2)
    found = whole.process(rows(slice(None)))
    assert (found.filled[below] < limit).all()
    assert farthest(whole.cluster_centers_, centres, 1) < 0.25  # At the limit it would be 0.7.
    for start, end in ((0, 17), (17, 1001), (1001, 4000)):
        cut = type(cut).from_state(cut.partial_fit(rows(slice(start, end))).get_state())
    assert_array_equal(cut.cluster_centers_, whole.cluster_centers_)


@pytest.mark.parametrize("sign", [1, -1])
def test_fills_in_a_skewed_column_keep_its_sign_and_make_no_pile_on_zero(sign):
    rng = np.random.default_rng(0)
    whole = np.exp(rng.normal(size=(600, 1)) + rng.normal(0, 0.5, (600, 3)))
    x, below = hide(whole, 0.15), (whole < 0.4) & [True, False, False]
    limits = {"high" if sign > 0 else "low": np.where(below, 0.4 * sign, np.nan)}
    rows = gm.Bounded(np.where(below, np.nan, sign * x), **limits)
    filled = sign * online(2).process(rows).filled
    assert filled.min() > 0 and filled[below].max() < 0.4
    assert abs((filled - whole)[below].mean()) < 0.08


@pytest.mark.parametrize(("sigma", "share"), [(2.0, 0.4), (1.0, 0.85), (1.5, 0.0)])
def test_a_skewed_column_is_filled_about_as_well_as_by_the_batch_fit(sigma, share):
    rng = np.random.default_rng(0)
    group, (load, *noise) = rng.integers(2, size=1000), rng.normal(size=(4, 1000))
    skewed = np.exp(sigma * (0.8 * load + 0.6 * noise[0] + 0.5 * group))
    whole = np.c_[skewed, load + 0.5 * noise[1], 8 * group + noise[2]]
    x, limit = hide(whole, 0.1), np.quantile(skewed, share)
    below = (x < limit) & [True, False, False]
    rows = gm.Bounded(np.where(below, np.nan, x), high=np.where(below, limit, np.nan))
    fills = (
        online(2).process(rows).filled,
        gm.FuzzyMixture(2, random_state=0).fit(rows).impute(rows),
    )
    unknown = (below | np.isnan(x))[:, 0]
    ours, theirs = (np.abs(np.log(own[:, 0] / skewed))[unknown].mean() for own in fills)
    assert ours < 1.3 * theirs


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
def test_a_log_scale_stays_with_its_column_when_another_enters_before_it():
    rng = np.random.default_rng(0)
    load = rng.normal(size=(2000, 1))
    x = np.c_[rng.normal(size=2000) * (np.arange(2000) > 1000), np.exp(1.5 * load), load]
    x[:, 2] += 0.3 * rng.normal(size=2000)
    model = online(1).partial_fit(x[:900])
    model = type(model).from_state(model.get_state()).partial_fit(x[900:])
    assert "column 0 now varies" in model.notices_[-1]
    filled = model.impute([[0, np.nan, -1], [0, np.nan, 1]])[:, 1]
    assert np.log(filled) == pytest.approx([-1.3, 1.45], abs=0.3)


def test_fills_come_near_zero_where_a_column_is_mostly_zero():
    rng = np.random.default_rng(0)
    wet = rng.random(600) < 0.3
    rain = np.where(wet | (rng.random(600) < 0.1), rng.exponential(1 + 4 * wet), 0)
    x = hide(np.column_stack([rain, 8 * wet[:, None] + rng.normal(size=(600, 2))]), 0.2)
    dry = np.isnan(x[:, 0]) & ~wet
    assert online(2).fit(x).impute(x)[dry, 0].mean() < 2 * rain[~wet].mean()


@pytest.mark.parametrize(
    ("batch", "name"),
    [("mixture", "online-mixture"), ("fcm", "online-pds"), ("ocs-pcm", "online-pcm")],
)
def test_a_stream_goes_on_from_a_batch_fit(batch, name):
    truth = np.r_[shuffled(600, 3, 0), np.zeros(1500, int), np.full(300, 3), shuffled(400, 4, 0)]
    x = regimes(truth, 4, 0, apart=12)[0]
    fitted = gm.method(batch, n_clusters=3, random_state=0).fit(x[:600])
    model = gm.method(name, grow=True, random_state=0).go_on_from(fitted, 600)
    found, known = model.process(x[600:]), truth[600:] < 3
    assert [event.kind for event in found.events] == ["birth"]
    assert (found.labels == fitted.predict(x[600:]))[known].mean() > 0.98
    assert (found.labels[-400:] == 3)[~known[-400:]].mean() > 0.95


def test_only_a_like_fit_can_be_gone_on_from():
    x = correlated(200, 0)[0]
    with pytest.raises(gm.InputError, match="only from a mixture"):
        online().go_on_from(gm.FuzzyCMeans(3).fit(x), 200)
    with pytest.raises(gm.InputError, match="only from plain"):
        gm.OnlineFuzzyCMeans().go_on_from(gm.method("ocs-wkfcm", n_clusters=3).fit(x), 200)


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
@pytest.mark.parametrize("name", ["online-mixture", "online-pds"])
def test_limits_in_text_are_numbers_from_the_first_row_on(name):
    x = correlated(150, 0, p=2)[0].round(2) + 10
    x[0, 0] = 0
    cells = np.array([["<9" if a < 9 else a, b] for a, b in x], object)
    below = (x < 9) & [True, False]
    bounded = gm.Bounded(np.where(below, np.nan, x), high=np.where(below, 9, np.nan))
    given, whole, cut, single = (gm.method(name, n_clusters=2, random_state=0) for _ in range(4))
    given.partial_fit(bounded), whole.partial_fit(cells)
    cut.partial_fit(cells[:1]).partial_fit(cells[1:])
    for row in cells:
        single.learn_one(dict(enumerate(row)))
    for model in (whole, cut, single):
        assert_array_equal(model.cluster_centers_, given.cluster_centers_)
        assert sum("at its limit" in said for said in model.notices_) == (name == "online-pds")
