"""Cells below a limit, whether the limit is given or the cells are merely blank."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import blobs, hide, some_labels
from scipy import stats
from sklearn.metrics import adjusted_rand_score as ari
from surveys import survey, with_low_gaps

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

WHOLE, LOW, TRUTH = with_low_gaps()
BELOW = WHOLE < 19.5
CUT, LIMITS = np.where(BELOW, np.nan, WHOLE), np.full(6, 19.5)
QUICK = {"n_init": 2, "tune_fills": False}


def fit(x, y=None, **settings):
    return gm.FuzzyMixture(3, random_state=0, **settings).fit(x, y)


def assert_filled_truly(model, x, gaps, least_coverage):
    found = model.assess(x, fill=True)
    assert abs((found["x"] - WHOLE)[gaps].mean()) < 0.15
    covered = (found["low"] <= WHOLE) & (found["high"] >= WHOLE)
    assert least_coverage < covered[gaps].mean() < 0.96
    means = np.array([WHOLE[model.labels_ == i].mean(axis=0) for i in range(3)])
    assert_allclose(model.cluster_centers_, means, atol=0.3)
    assert ari(TRUTH, model.labels_) > 0.95


@pytest.mark.parametrize("structure", ["auto", "full", "low-rank"])
def test_limits_give_the_true_centres_and_fills(structure):
    x = gm.Bounded(CUT, high=LIMITS)
    model = fit(x, structure=structure)
    assert_filled_truly(model, x, BELOW, 0.85)
    assert model.assess(x, fill=True)["high"][BELOW].max() <= 19.5


def test_bounds_reach_the_factors_of_the_low_rank_form():
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(1000, 1)) + rng.normal(0, 0.6, (1000, 6))
    x = gm.Bounded(np.where(whole < -0.6, np.nan, whole), high=np.full(6, -0.6))
    model = gm.FuzzyMixture(1, structure="low-rank", random_state=0, **QUICK).fit(x)
    assert_allclose(model.cluster_centers_[0], whole.mean(axis=0), atol=0.08)


def test_fills_below_a_limit_are_those_of_a_tobit_model_that_knows_the_groups():
    _, table, limits, group = survey(400)
    lead, limit = table["lead"].to_numpy(), limits["lead"].to_numpy()
    below, first = limit == limit, group == 0
    cells = stats.CensoredData(lead[first & (lead == lead)], left=limit[first & below])
    mean, deviation = stats.norm.fit(cells)
    expected = stats.truncnorm.mean(-np.inf, (limit[below] - mean) / deviation, mean, deviation)
    model = gm.FuzzyMixture(2, n_init=2, random_state=0).fit(x := gm.Bounded(table, high=limits))
    assert_allclose(model.impute(x)["lead"][below].mean(), expected.mean(), atol=0.08)


def test_a_count_that_is_mostly_zero_has_zero_within_its_intervals():
    rng = np.random.default_rng(0)
    visits = np.where(rng.random(len(WHOLE)) < 0.15 + 0.6 * (TRUTH == 0), rng.poisson(5, 450), 0)
    x = hide(np.column_stack([WHOLE, visits]), 0.2)
    zeros = np.isnan(x[:, -1]) & (visits == 0) & (TRUTH > 0)
    assert (fit(x, n_init=2).assess(x, fill=True)["low"][zeros, -1] == 0).mean() > 0.9


def test_a_heap_far_from_the_other_values_fills_the_gaps_where_it_is_the_rule():
    hardness = np.where(TRUTH == 0, np.random.default_rng(0).uniform(60, 90, len(WHOLE)), 0)
    x = hide(np.column_stack([WHOLE, hardness]), 0.2)
    gaps = np.isnan(x[:, -1])
    filled = fit(x, n_init=2).impute(x)[gaps, -1]
    assert ((filled == 0) == (hardness[gaps] == 0)).mean() > 0.9


def test_limits_may_be_text_or_mirrored():
    expected = fit(gm.Bounded(CUT, high=LIMITS), **QUICK)
    text = pd.DataFrame(np.where(BELOW, "<19.5", WHOLE.astype(str)))
    assert_allclose(fit(text, **QUICK).memberships_, expected.memberships_, atol=1e-8)
    mirrored = fit(x := gm.Bounded(-CUT, low=-LIMITS), **QUICK)
    assert_allclose(-mirrored.impute(x), expected.impute(gm.Bounded(CUT, high=LIMITS)), atol=0.05)


def test_a_limit_that_cannot_be_is_named_by_row_and_column():
    low = np.full(CUT.shape, np.nan)
    row = np.flatnonzero(BELOW[:, 4])[3]
    low[row, 4] = 20
    with pytest.raises(gm.InputError, match=f"Row {row}, column 'e'.* 20 above .* 19.5"):
        fit(gm.Bounded(pd.DataFrame(CUT, columns=list("abcdef")), low, LIMITS))
    with pytest.raises(gm.InputError, match=r"`high`.*shape"):
        fit(gm.Bounded(CUT, high=LIMITS[:4]))


@pytest.mark.parametrize("cell", ["<", "5 to 2"])
def test_an_unreadable_cell_is_named_by_row_and_column(cell):
    table = pd.DataFrame(np.where(BELOW, "<19.5", WHOLE.astype(str)), columns=list("abcdef"))
    table.loc[17, "c"] = cell
    with pytest.raises(gm.InputError, match=r"Row 1\d, column 'c'"):
        gm.cluster(table, 3)


def test_cmeans_puts_a_bounded_cell_at_its_limit_and_says_so():
    settings = {"n_clusters": 3, "n_init": 2, "random_state": 0}
    with pytest.warns(gm.Notice, match="cannot use a bound.*put at its limit"):
        model = gm.FuzzyCMeans(**settings).fit(gm.Bounded(CUT, high=LIMITS))
    expected = gm.FuzzyCMeans(**settings).fit(np.maximum(WHOLE, 19.5))
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-6)


def test_cmeans_can_have_a_mixture_fill_them_first_and_says_so():
    x = gm.Bounded(CUT, high=LIMITS)
    with pytest.warns(gm.Notice, match="cannot use a bound.*filled by a mixture first"):
        model = gm.FuzzyCMeans(3, gaps="low", n_init=2, random_state=0).fit(x)
    assert abs((model.impute(x) - WHOLE)[BELOW].mean()) < 0.15


@pytest.mark.parametrize("supervision", [None, "clamp"])
def test_low_gaps_are_found_and_filled_truly(supervision):
    with pytest.warns(gm.Notice, match="missing because they are low"):
        model = fit(LOW, some_labels(TRUTH, 0.1), supervision=supervision)
    assert (model.gaps_, model.low_gap_columns_) == ("low", [0, 1, 2, 3, 4, 5])
    assert_filled_truly(model, LOW, np.isnan(LOW), 0.8)
    drawn = np.array(model.sample_imputations(LOW, 4))[:, np.isnan(LOW)]
    true = WHOLE[np.isnan(LOW)]
    assert_allclose([drawn.mean(), drawn.std()], [true.mean(), true.std()], atol=0.2)


def test_low_gaps_are_found_alike_with_dask():
    local, lazy = fit(LOW, **QUICK), fit(x := da.from_array(LOW, (170, 6)), **QUICK)
    assert lazy.gaps_ == "low"
    assert_allclose(lazy.impute(x).compute(), local.impute(LOW), atol=1e-3)


def test_profiles_are_filled_low_too():
    model = fit(LOW, scale="rows", **QUICK)
    assert model.gaps_ == "low" and ari(TRUTH, model.labels_) > 0.95
    assert abs((model.impute(LOW) - WHOLE)[np.isnan(LOW)].mean()) < 0.3


def test_zeros_among_large_intensities_act_as_low_gaps():
    x = np.nan_to_num(2**LOW)
    assert ari(TRUTH, fit(x, **QUICK).labels_) > 0.95


def following_the_first_column(seed):
    hidden = WHOLE[:, :1] + np.random.default_rng(seed).normal(size=WHOLE.shape) < 19.5
    return np.where(hidden & (np.arange(6) > 0), np.nan, WHOLE)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("gaps", ["random", "following"])
def test_other_gaps_are_not_called_low(gaps, seed):
    x = hide(WHOLE, 0.25, seed) if gaps == "random" else following_the_first_column(seed)
    model = fit(x, **QUICK)
    assert (model.gaps_, model.low_gap_columns_, model.notices_) == ("random", [], [])


@pytest.mark.parametrize("design", ["some rows skip nearly all", "each row skips one"])
def test_gaps_that_follow_a_rows_other_gaps_are_not_called_low(design):
    rng = np.random.default_rng(0)
    whole = blobs(600, 30, 3, spread=1.5)[0]
    places = rng.random(whole.shape).argsort(axis=1)
    if design == "each row skips one":
        x = np.where(places[:, :4].argsort(axis=1) == 0, np.nan, whole[:, :4])
    else:
        x = np.where((places > 1) & (np.arange(600) < 300)[:, None], np.nan, hide(whole, 0.1))
    assert fit(x, **QUICK).gaps_ == "random"


def test_an_instrument_that_rests_in_quiet_hours_has_no_low_gaps():
    rng = np.random.default_rng(0)
    x = np.exp(0.5 * (rng.normal(size=(1200, 1)) + rng.normal(0, 0.5, (1200, 7))))
    x[:, 1] = x[:, 0] * rng.lognormal(0, 0.4, 1200)
    x[rng.random(1200) < np.where(x[:, 2:].mean(axis=1) < 0.7, 0.7, 0.05), :2] = np.nan
    x[rng.random(1200) < 0.04, 2:] = np.nan
    assert gm.FuzzyMixture(1, random_state=0, **QUICK).fit(x).gaps_ == "random"


def three_groups(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=900)
    return rng.normal(size=(900, 5)) + 3 * rng.normal(size=(3, 5))[group]


@pytest.mark.parametrize("seed", [1, 4, 14])
def test_a_cut_in_one_column_is_found_though_the_groups_foretell_its_gaps(seed):
    whole = three_groups(seed)
    gaps = (whole < np.quantile(whole, 0.2, axis=0)) & (np.arange(5) == 0)
    model = fit(x := np.where(gaps, np.nan, whole), **QUICK)
    assert model.low_gap_columns_ == [0]
    assert abs((model.impute(x) - whole)[gaps].mean()) < 0.4


@pytest.mark.parametrize("seed", [21, 36])
def test_a_cut_that_the_groups_explain_as_well_has_intervals_that_allow_for_it(seed):
    whole = three_groups(seed)
    gaps = (whole < np.quantile(whole, 0.2, axis=0)) & (np.arange(5) == 0)
    model = fit(x := np.where(gaps, np.nan, whole), **QUICK)
    found = model.assess(x, fill=True)
    assert ((found["low"] < whole) & (whole < found["high"]))[gaps].mean() > 0.8


def test_the_lower_side_of_a_group_is_no_cut():
    x = three_groups(21)
    x[(x[:, 0] < x[:, 0].mean()) & (np.random.default_rng(0).random(900) < 0.3), 0] = np.nan
    assert fit(x, **QUICK).gaps_ == "random"


@pytest.mark.parametrize("floor", ["skew", "heap"])
def test_a_columns_own_floor_is_no_cut_where_its_gaps_follow_another_column(floor):
    rng = np.random.default_rng(0)
    level = rng.normal(size=900)
    x = level[:, None] + rng.normal(0, 0.5, (900, 4))
    x[:, 0] = rng.exponential(np.exp(level)) if floor == "skew" else np.maximum(x[:, 0], -0.5)
    x[1.5 * x[:, 1] + rng.normal(size=900) < -1.5, 0] = np.nan
    assert gm.FuzzyMixture(1, random_state=0, **QUICK).fit(x).gaps_ == "random"


def low_profiles(softness):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1.5, (3, 5))[rng.integers(0, 3, 300)] + rng.normal(24, 1.5, (300, 1))
    x += rng.normal(size=x.shape)
    gaps = x + softness * rng.normal(size=x.shape) < np.quantile(x, 0.25, axis=0)
    return x, gaps, np.where(gaps, np.nan, x)


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
def test_low_gaps_in_profiles_have_honest_intervals_and_draws():
    whole, gaps, x = low_profiles(0.0)
    model = gm.FuzzyMixture(3, scale="rows", n_init=1, tune_fills=False, random_state=0).fit(x)
    found, gaps = model.assess(x, fill=True), gaps & ~gaps.all(axis=1, keepdims=True)
    assert 0.8 < ((found["low"] <= whole) & (whole <= found["high"]))[gaps].mean() < 0.97
    other = model.reweighted(x, np.random.default_rng(0).exponential(size=len(x)))
    assert not np.allclose(other.impute(x)[gaps], found["x"][gaps])
    spread = np.var(model.sample_imputations(x, 6), axis=0, ddof=1)[gaps].mean()
    assert 0.5 < spread / ((found["x"] - whole)[gaps] ** 2).mean() < 2


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
def test_the_fill_error_does_not_flatter_low_gaps():
    whole, gaps, x = low_profiles(0.4)
    result = gm.cluster(x, 3, method="pds-fcm", gaps="low", n_init=1)
    true = np.sqrt(np.nanmean((np.asarray(result.filled) - whole)[gaps] ** 2))
    said = np.sqrt(np.mean([error.model**2 for error in result.findings.fill_errors.values()]))
    assert 0.85 < said / true < 1.3
