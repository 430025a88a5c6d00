"""The online estimator's surface: batches, dicts, columns that appear late, and its state."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from samples import IRIS, SPECIES, blobs, hide
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.utils.estimator_checks import check_estimator
from streams import in_runs, regimes, shuffled

import gapmeans as gm

METHODS = ["online-pds", "online-ocs", "online-pcm", "online-mixture"]
BOTH = pytest.mark.parametrize("name", ["online-pds", "online-mixture"])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::gapmeans.Notice")


def online(n_clusters=3, name="online-pds", **settings):
    return gm.method(name, n_clusters=n_clusters, random_state=0, **settings)


def plain(model):
    """The whole state as nested containers that NumPy can compare."""
    state = model.get_state()
    fitted = state.model and state.model._replace(scaler=vars(state.model.scaler))
    return state._replace(model=fitted)


def changing_frame():
    truth = in_runs(1200, count=4)
    frame = pd.DataFrame(regimes(truth, 4, 1, apart=9, spikes=0.01)[0], columns=list("abcd"))
    frame["mode"] = np.array(["run", "idle", "clean", "idle"], object)[truth]
    frame.loc[::7, "mode"] = None
    frame["late"] = pd.Series(np.where(frame.index > 700, "yes", None), dtype=object)
    frame.loc[1000:, "late"] = "no"
    frame.loc[[5, 400]] = np.nan
    return frame


@BOTH
def test_scikit_learn_checks(name):
    check_estimator(online(3, name, n_init=2))


@pytest.mark.parametrize("name", METHODS)
def test_batches_and_restarts_change_nothing(name):
    frame, settings = changing_frame(), {"grow": True, "forget": 0.999}
    whole, cut = online(3, name, **settings), online(3, name, **settings)
    expected, parts = whole.process(frame), []
    cuts = [0, 1, 2, 31, 61, 299, 320, 321, 650, 702, 930, 1200]
    for k, (start, end) in enumerate(pairwise(cuts)):
        parts.append(cut.process(frame[start:end]))
        cut = type(cut).from_state(cut.get_state()) if k % 2 else pickle.loads(pickle.dumps(cut))
    assert_equal(plain(cut), plain(whole))
    assert {event.kind for event in expected.events} >= {"take-over", "column"}
    assert whole.n_clusters_ == 4
    assert sum((part.events for part in parts), ()) == expected.events
    for part in parts:
        rows = slice(part.start, part.start + len(part.labels))
        assert_array_equal(part.memberships, expected.memberships[rows, : len(part.memberships.T)])
    for field in ("labels", "outlier_scores", "filled"):
        joined = np.concatenate([getattr(part, field) for part in parts])
        assert_array_equal(joined, getattr(expected, field))
    assert expected.labels[5] == expected.labels[400] == -1


@BOTH
def test_dicts_frames_and_fit_give_one_model(name):
    frame, by_dict = changing_frame(), online(3, name)
    for k, row in enumerate(frame.to_dict("records")):
        by_dict.learn_one({key: v for key, v in row.items() if k == 0 or not pd.isna(v)})
    assert_equal(plain(by_dict), plain(online(3, name).fit(frame)))
    columns = {key: [None if pd.isna(v) else v for v in frame[key]] for key in frame}
    assert_equal(plain(by_dict), plain(online(3, name).partial_fit(pl.DataFrame(columns))))
    assert by_dict.categories_[4] == ("run", "idle", "clean")


def test_rows_that_are_put_off_are_never_missed():
    """After each row, the mixture is where it would be had the row been a batch."""
    x = regimes(np.r_[shuffled(150, 2, 0), shuffled(150, 3, 0)], 3, 1, apart=9)[0]
    single, batched = (online(2, "online-mixture", grow=True) for _ in range(2))
    for k, row in enumerate(x):
        if k % 50 == 49:
            assert single.process(row[None]).start == k
        else:
            single.learn_one(dict(enumerate(row.tolist())))
        batched.partial_fit(row[None])
        assert (single.n_rows_seen_, single.events_) == (k + 1, batched.events_)
        if k > 40:
            assert_array_equal(single.cluster_centers_, batched.cluster_centers_)
    assert single.n_clusters_ == 3
    assert_equal(plain(single), plain(batched))


@pytest.mark.parametrize("name", METHODS)
def test_one_row_is_scored_as_in_a_table(name):
    x = hide(blobs(200, 3, 3)[0], 0.3)
    model = online(3, name).fit(pd.DataFrame(x, columns=list("abc")))
    x[0, 0] = 1e6
    before = plain(model)
    for row, u in zip(x[:20], model.predict_proba(x[:20]), strict=True):
        record = {key: cell for key, cell in zip("abc", row, strict=True) if cell == cell}
        assert_allclose(list(model.predict_proba_one(record).values()), u, atol=1e-9)
        assert model.predict_one(record | {"unknown": 1.0}) == u.argmax()
    assert model.predict_one({"a": None}) == -1
    assert model.predict_proba_one({}) == pytest.approx(dict.fromkeys(range(3), 1 / 3))
    assert_equal(plain(model), before)


@BOTH
def test_warm_up_is_explained_and_can_be_ended(name):
    model = online(3, name)
    with pytest.raises(NotFittedError, match="warming up"):
        model.predict_one({0: 1.0})
    assert len(model.process(IRIS[:1]).labels) == 0
    with pytest.raises(gm.InputError, match="warming up: it has 1 of 60"):
        model.predict(IRIS)
    with pytest.raises(gm.InputError, match="1 sample"):
        model.flush()
    found = model.partial_fit(IRIS[5::5]).flush()
    assert_array_equal(found.labels, model.predict(IRIS[::5]))
    assert_array_equal(found.filled, IRIS[::5])
    assert model.process(IRIS[:2]).start == 30
    assert len(model.flush().labels) == 0


@pytest.mark.parametrize("settings", [{}, {"safeguards": False}, {"name": "online-mixture"}])
@pytest.mark.parametrize("at_first", [None, 0.0])
def test_a_column_that_wakes_late_is_taken_in(at_first, settings):
    truth = shuffled(900, 2, 0)
    x, model = regimes(truth, 2, 0, apart=9, gaps=0)[0], online(2, **settings)
    for k, (a, b) in enumerate(x):
        late = {"c": 5.0 + 20 * truth[k] + a / 9} if k >= 300 else {"c": at_first}
        model.learn_one({"a": a, "b": b} | (late if late["c"] is not None else {}))
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    low, high = np.sort(model.cluster_centers_[:, 2])
    assert high - low > 8


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("idle", [np.nan, 0.0])
def test_a_stream_may_begin_with_nothing_to_learn(idle, name):
    x, truth = blobs(900, 3, 3, spread=20)
    model = online(4 if idle == 0 else 3, name)
    found = model.process(np.vstack([np.full((150, 3), idle), x]))
    assert len(found.labels) == model.n_rows_seen_ == 1050
    assert np.isfinite(found.memberships).all()
    assert ari(truth[450:], found.labels[600:]) > 0.95


@BOTH
def test_memory_is_bounded(name):
    x, model = blobs(2000, 3, 3)[0], online(3, name)
    sizes = []
    for k in range(6):
        names = [f"{k}-{n}" for n in range(len(x))]
        model.process(pd.DataFrame(x, columns=list("abc")).assign(name=names))
        sizes.append(len(pickle.dumps(model)))
    assert sizes[-1] < 1.05 * sizes[0] + 4096 * 4 * 8 * (name == "online-mixture")  # One step.
    assert len(model.categories_[3]) == 100


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"new": 1.0, "a": np.inf}, "'a' is infinite"),
        ({"a": "high"}, "'a' held numbers"),
        ({"a": [1, 2]}, "no number or category"),
        ({3: 1.0}, "keys are text"),
        ([1.0, 2.0], "must be a dict"),
        (pd.DataFrame({"a": [1.0, np.inf], "b": 0.0}), "Row 1, column 'a' is infinite"),
        (pd.DataFrame({"a": ["x"], "b": 0.0}), "column 'a' has 'x' among numbers"),
        (pd.DataFrame({"a": [1.0]}), "lack"),
        (np.zeros((2, 3)), "3 features"),
    ],
)
@BOTH
def test_bad_input_leaves_the_model_as_it_was(name, row, message):
    model = online(3, name).fit(pd.DataFrame(IRIS[:, :2], columns=["a", "b"]))
    before = plain(model)
    with pytest.raises(gm.InputError, match=message):
        (model.learn_one if isinstance(row, dict | list) else model.partial_fit)(row)
    assert_equal(plain(model), before)


@pytest.mark.parametrize(
    "settings",
    [
        {"m": 1},
        {"forget": 0},
        {"forget": 1.5},
        {"missing": "drop"},
        {"accelerated": True},
        {"inner_steps": 0},
        {"warm_up": 2},
        {"init": np.zeros((3, 2))},
        {"init": [[np.nan] * 4] * 3},
        {"n_clusters": 150},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(gm.InputError, match=next(iter(settings))):
        online(**settings).fit(IRIS)


@pytest.mark.parametrize("name", METHODS)
def test_units_and_idle_columns_do_not_matter(name):
    expected = online(3, name).fit(IRIS).labels_
    assert ari(SPECIES, expected) > 0.55
    padded = np.c_[IRIS, np.ones(150), np.full(150, np.nan)]
    for x in (IRIS * 1e-150, IRIS * 1e150, IRIS + 1e9, IRIS.astype("f4"), padded):
        assert ari(expected, online(3, name).fit(x).labels_) == 1
    with pytest.warns(gm.Notice, match="so far, and is left out"):
        assert len(online().fit(padded).notices_) >= 2


@pytest.mark.parametrize("row", [10, 100])
@pytest.mark.parametrize("cell", [-999, 1e6])
@BOTH
def test_one_wild_cell(name, cell, row):
    order = np.random.default_rng(0).permutation(150)
    x, others = IRIS[order], np.arange(150) != row
    clean = ari(SPECIES[order], online(3, name).fit(x).labels_)
    x[row, 2] = cell
    model = online(3, name).fit(x)
    assert ari(SPECIES[order][others], model.labels_[others]) > clean - 0.05
    assert model.outlier_scores_[row] == 1


@BOTH
def test_wild_values_in_two_rows_of_a_hundred(name):
    x, truth = blobs(1500, 4, 3)
    rng = np.random.default_rng(1)
    wild = rng.random(len(x)) < 0.02
    x[wild] = rng.choice([-1, 1], (wild.sum(), 4)) * rng.uniform(200, 5000, (wild.sum(), 4))
    model = online(3, name, grow=True).fit(x)
    assert ari(truth[~wild], model.labels_[~wild]) > 0.95
    assert (model.outlier_scores_[wild] > 0.5).all()
    assert model.n_clusters_ == 3


@BOTH
def test_many_clusters_and_many_columns(name):
    x, truth = blobs(2000, 8, 25, spread=10)
    assert ari(truth, online(25, name).fit(x).labels_) > 0.99
    digits, numbers = load_digits(return_X_y=True)
    model = online(10, name).fit(digits)
    assert ari(numbers, model.labels_) > 0.35
    assert model.memberships_.max(axis=1).mean() > 0.4
    wide, truth = blobs(60, 2000, 3, spread=0.5)
    assert ari(truth, online(3, name).fit(wide).labels_) == 1


@BOTH
def test_a_small_far_group_is_a_cluster(name):
    truth = np.random.default_rng(0).choice(3, 1500, p=[0.6, 0.37, 0.03])
    x = regimes(truth, 4, 0, apart=8)[0] + 60 * (truth == 2)[:, None]
    model = online(3, name).fit(x)
    assert ari(truth, model.labels_) > 0.95
    assert (model.outlier_scores_[truth == 2] < 0.5).mean() > 0.9


@pytest.mark.parametrize("name", METHODS)
def test_smallest_shapes(name):
    assert ari([0, 0, 1], online(2, name).fit([[0, 0], [0, 0], [1, 1]]).labels_) == 1
    assert_allclose(online(1, name).fit(IRIS).memberships_, 1)
    x, truth = np.arange(300)[:, None] % 2 * 9 + blobs(300, 1, 1)[0], np.arange(300) % 2
    assert ari(truth, online(2, name).fit(x).labels_) == 1
    if name != "online-mixture":
        assert ari(truth, online(2, name, m=1.001).fit(x).labels_) == 1


def test_profiles_are_clustered_by_shape():
    x, truth = blobs(900, 6, 3)
    level = np.random.default_rng(1).uniform(1, 50, (900, 1))
    found = online(scale="rows").process(hide((x + 30) * level, 0.03))
    assert ari(truth, found.labels) > 0.9
    assert np.median(np.abs(found.filled / level - 30 - x).max(axis=1)) < 1e-9
    assert np.abs(found.filled / level - 30 - x).mean() < 0.2
