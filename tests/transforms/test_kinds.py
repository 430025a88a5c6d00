"""Each column is modelled by its kind, and gets only values that it can hold."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, hide, some_labels
from sklearn.metrics import adjusted_rand_score as ari
from surveys import BOUNDED, GROUP, KINDS, LEVELS, LIMITS, TABLE, WHOLE

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

NUMERIC = list(WHOLE.select_dtypes("number"))
BELOW = LIMITS["lead"].notna().to_numpy()


def fit(x, count=2, y=None, **settings):
    return gm.FuzzyMixture(count, random_state=0, **settings).fit(x, y)


@pytest.fixture(scope="module", params=["unlabelled", "labelled"])
def model(request):
    supervision = "clamp" if request.param == "labelled" else None
    return fit(BOUNDED, y=some_labels(GROUP, 0.1), supervision=supervision)


def assert_can_be_held(table):
    assert table.notna().all(axis=None)
    for name in {"stars", "smokes", "owner", "town"} & set(table):
        assert set(table[name]) <= set(WHOLE[name]), name
    assert (table["visits"] == table["visits"].round()).all()
    assert (table[["visits", "spend"]] >= 0).all(axis=None)
    assert (table["income"] > 0).all()
    assert (table["lead"] <= LIMITS["lead"])[BELOW].all()


def test_kinds_are_found(model):
    assert model.kinds_ == list(KINDS.values())
    assert model.heaps_[list(KINDS).index("spend")] == [0]
    assert model.gaps_ == "random"
    assert ari(GROUP, model.labels_) > 0.95


def test_every_fill_is_a_value_that_its_column_can_hold(model):
    filled = model.impute(BOUNDED)
    assert_can_be_held(filled)
    pd.testing.assert_frame_equal(filled.mask(TABLE.isna()), TABLE)


def test_so_is_every_end_of_an_interval_and_they_cover(model):
    found = model.assess(BOUNDED, fill=True)
    low, high = (pd.DataFrame(found[end], columns=NUMERIC) for end in ("low", "high"))
    assert_can_be_held(low)
    assert_can_be_held(high)
    assert ((found["low"] <= found["x"]) & (found["x"] <= found["high"])).all()
    covered = (low <= WHOLE[NUMERIC]) & (WHOLE[NUMERIC] <= high)
    assert 0.85 < covered.to_numpy()[TABLE[NUMERIC].isna()].mean() < 0.97
    assert 0.82 < covered["lead"][BELOW].mean() < 0.97


def test_so_is_every_draw_and_zeros_are_as_common_as_in_the_table(model):
    draws = model.sample_imputations(BOUNDED, 8)
    for draw in draws:
        assert_can_be_held(draw)
    spent = pd.concat(draw["spend"][TABLE["spend"].isna()] for draw in draws)
    assert (spent == 0).mean() == pytest.approx((WHOLE["spend"] == 0).mean(), abs=0.08)
    lead = pd.concat(draw["lead"][BELOW] for draw in draws)
    assert lead.is_unique  # None is merely clipped to its limit.


def test_a_positive_column_gets_no_pile_of_clipped_values():
    rng = np.random.default_rng(0)
    x = hide(np.column_stack([rng.exponential(size=500), rng.normal(size=(500, 2))]), 0.3)
    model, gaps = fit(x, 1), np.isnan(x[:, 0])
    drawn = np.array(model.sample_imputations(x, 5))[:, gaps, 0]
    assert drawn.min() > 0 and len(np.unique(drawn)) > 0.98 * drawn.size
    assert model.impute(x)[gaps, 0].min() > 0


def test_a_dask_frame_gives_the_same_model_and_fills():
    lead = TABLE["lead"].astype("string").mask(BELOW, "<" + LIMITS["lead"].astype("string"))
    table = TABLE.assign(lead=lead).iloc[np.argsort(BELOW, kind="stable")].reset_index(drop=True)
    lazy, settings = dd.from_pandas(table, npartitions=3), {"n_init": 2, "tune_fills": False}
    local, spread = fit(table, **settings), fit(lazy, **settings)
    assert spread.kinds_ == local.kinds_ == list(KINDS.values())
    assert_allclose(spread.memberships_.compute(), local.memberships_, atol=1e-8)
    filled, expected = spread.impute(lazy).compute(), local.impute(table)
    assert_allclose(filled[NUMERIC].astype(float), expected[NUMERIC].astype(float), rtol=1e-6)
    assert list(filled["smokes"]) == list(expected["smokes"])


def test_kinds_can_be_overridden():
    asked = {"stars": "number", "visits": "number", "smokes": "category", "height": "count"}
    model = fit(TABLE, kinds=asked, n_init=2, tune_fills=False)
    assert model.kinds_ == list((KINDS | asked).values())
    filled = model.impute(TABLE)
    assert not set(filled["stars"]) <= set(WHOLE["stars"])
    assert (filled["visits"] % 1).any()
    assert not (filled["height"][TABLE["height"].isna()] % 1).any()


def test_codes_called_a_category_have_no_order():
    (x, truth), rng = blobs(150, 2, 3), np.random.default_rng(0)
    codes = np.where(rng.random(150) < 0.8, truth, rng.integers(3, size=150))
    first, second = (
        fit(np.column_stack([x, np.array(numbers)[codes]]), 3, kinds={2: "category"}, n_init=2)
        for numbers in ([1, 2, 3], [20, 300, 1])
    )
    assert first.kinds_ == ["number", "number", "category"]
    assert_allclose(first.memberships_, second.memberships_, atol=1e-6)


@pytest.mark.parametrize(
    ("kinds", "words"),
    [({"star": "number"}, "'star'.*not a column.*stars"), ({"stars": "rank"}, "rank.*ordinal")],
)
def test_a_wrong_override_is_refused(kinds, words):
    with pytest.raises(gm.InputError, match=words):
        fit(TABLE, kinds=kinds)


def test_an_ordered_categorical_is_its_ranks():
    table, settings = TABLE[["height", "visits", "smokes"]], {"n_init": 2, "tune_fills": False}
    ranks = table.assign(smokes=table["smokes"].cat.codes.replace(-1, np.nan))
    enum = pl.from_pandas(table).with_columns(pl.col("smokes").cast(pl.Enum(LEVELS)))
    expected = fit(ranks, **settings)
    words = [LEVELS[int(rank)] for rank in expected.impute(ranks)["smokes"]]
    for frame in (table, enum):
        model = fit(frame, **settings)
        assert model.kinds_[2] == "ordinal"
        assert_allclose(model.memberships_, expected.memberships_, atol=1e-8)
        assert list(model.impute(frame)["smokes"]) == words


@pytest.mark.parametrize("way", ["mixture", "pds-fcm", "cluster"])
def test_two_values_give_one_result_however_they_are_written(way):
    rng, truth = np.random.default_rng(0), np.arange(160) % 2
    chances = np.where((np.arange(6) < 3) == truth[:, None], 0.85, 0.15)
    items = pd.DataFrame(hide((rng.random(chances.shape) < chances) * 1.0, 0.15)).add_prefix("q")
    results = []
    for no, yes in [(0, 1), ("no", "yes"), (False, True)]:
        table = items.apply(lambda column, no=no, yes=yes: column.map({0: no, 1: yes}))
        if way == "cluster":
            result = gm.cluster(table, 2, n_init=2)
            model, filled = result.model, result.filled
        else:
            model = gm.method(way, n_clusters=2, n_init=2, random_state=0).fit(table)
            filled = model.impute(table)
        assert model.kinds_ == ["binary"] * 6
        assert set(filled.to_numpy().ravel()) == {no, yes}
        results.append((model.memberships_, filled.to_numpy() == yes))
    assert ari(truth, results[0][0].argmax(axis=1)) > 0.75
    for memberships, fills in results[1:]:
        assert_allclose(memberships, results[0][0], atol=1e-8)
        assert_array_equal(fills, results[0][1])


def test_a_scale_is_learnt_within_the_clusters():
    rng, truth = np.random.default_rng(0), (np.arange(600) % 6 == 0) * 1
    z = rng.normal(size=(600, 4)) + np.outer(truth, [2.5, 2.5, 7, 2.5])
    # The third column is skewed as a whole, but by its clusters alone.
    x = np.column_stack([np.exp(z[:, 0]), 50 - np.exp(0.7 * z[:, 1]), 10 + z[:, 2:]])
    model = fit(hide(x, 0.1), tune_fills=False)
    assert model.transforms_ == ["log", "reflected log", "none", "none"]
    assert ari(truth, model.labels_) > 0.95
    assert_allclose(model.cluster_centers_[:, 0], np.exp([0, 2.5]), rtol=0.25)


@pytest.mark.parametrize(
    ("cells", "kind"), [([21.4, 23.9], "number"), ([0, 1], "binary"), ([1, 2, 2], "binary")]
)
def test_a_value_must_recur_to_be_a_level(cells, kind):
    x = np.random.default_rng(0).normal(size=(8, 3))
    x[:, 0] = np.nan
    x[: len(cells), 0] = cells
    assert gm.FuzzyCMeans(2, n_init=1, random_state=0).fit(x).kinds_[0] == kind
