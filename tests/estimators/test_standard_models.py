"""The textbook models reach their maximum, and every choice of the default can be stated."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import blobs, hide
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine
from sklearn.mixture import GaussianMixture

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
IRIS = load_iris().data
# Stouffer and Toby's (1951) four items on role conflict, as Goodman (1974) tabulates them.
VALUES = [20, 2, 9, 2, 6, 1, 4, 1, 38, 7, 24, 6, 25, 6, 23, 42]


def plain(count, **settings):
    return gm.method("latent-class", n_clusters=count, **({"random_state": 0} | settings))


def values():
    return np.array(list(itertools.product([1.0, 2.0], repeat=4))).repeat(VALUES, axis=0)


def items(seed, n=400, width=6, gaps=0.1):
    rng = np.random.default_rng(seed)
    chances = np.where(rng.random((n, 1)) < 0.4, 0.8, 0.25)
    return hide(1.0 * (rng.random((n, width)) < chances), gaps, seed)


@pytest.mark.parametrize("seed", range(3))
def test_a_published_fit_is_reached(seed):
    own = plain(2, random_state=seed).fit(values()).criteria_[2].line()
    assert own["log_likelihood"] == pytest.approx(-504.468, abs=0.005)
    assert (own["parameters"], own["df"], round(own["g2"], 2)) == (9, 6, 2.72)
    assert own["replicated"] >= 3 and own["problem"] is None


def test_frequencies_give_the_fit_of_the_rows_that_they_stand_for():
    fitted = plain(2).fit(np.unique(values(), axis=0), sample_weight=VALUES)
    assert fitted.log_likelihood_ == pytest.approx(-504.468, abs=0.005)
    assert round(fitted.criteria_[2].line()["g2"], 2) == 2.72


@pytest.mark.parametrize(
    ("ours", "theirs"), [("full",) * 2, ("shared", "tied"), ("diagonal", "diag")]
)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_gaussian_mixtures_are_as_likely_as_scikit_learns(ours, theirs, count):
    close = {"tol": 1e-9, "max_iter": 1000, "reg_covar": 1e-12, "random_state": 0}
    peer = GaussianMixture(count, covariance_type=theirs, n_init=3, **close).fit(IRIS)
    fitted = plain(count, structure=ours, n_init=3).fit(IRIS)
    lead = fitted.log_likelihood_ - peer.score(IRIS) * 150
    assert -0.005 < lead < (0.5 if (ours, count) == ("diagonal", 3) else 0.005)
    assert fitted.n_parameters_ == peer._n_parameters()
    assert fitted.criteria_[count].problem is None


@pytest.mark.parametrize("measurement", ["binary_nan", "gaussian_diag_nan"])
def test_with_gaps_the_likelihood_is_stepmixs(measurement):
    from stepmix import StepMix

    x = items(0) if measurement == "binary_nan" else hide(IRIS, 0.15)
    peer = StepMix(2, measurement=measurement, n_init=2, random_state=0, verbose=0, progress_bar=0)
    fitted = plain(2, structure="diagonal").fit(x)
    assert fitted.log_likelihood_ == pytest.approx(peer.fit(x).score(x) * len(x), abs=0.01)
    assert fitted.n_parameters_ == peer.n_parameters


@pytest.mark.parametrize("structure", ["shared-diagonal", "full", "low-rank"])
def test_the_attributes_give_the_likelihood(structure):
    fitted = plain(2, structure=structure, n_init=2).fit(IRIS)
    parts = zip(fitted.weights_, fitted.cluster_centers_, fitted.covariances_, strict=True)
    density = sum(share * multivariate_normal(mean, own).pdf(IRIS) for share, mean, own in parts)
    assert np.log(density).sum() == pytest.approx(fitted.log_likelihood_, abs=1e-4)
    assert (fitted.dof_, fitted.temperature_, fitted.shrinkage_) == (np.inf, 1, 0)
    if structure == "shared-diagonal":
        assert_allclose(*fitted.covariances_)
        assert np.count_nonzero(fitted.covariances_[0]) == 4 and fitted.n_parameters_ == 13


@pytest.mark.parametrize("shift", [0, 1])
def test_a_stated_logarithm_is_the_plain_one(shift):
    x = IRIS.copy()
    x[:, 3] = (10 * x[:, 3]).round() - 1 if shift else x[:, 3]
    logged = np.column_stack([x[:, :3], np.log(x[:, 3] + shift)])
    fitted, by_hand = plain(2, log_columns=[3]).fit(x), plain(2).fit(logged)
    assert fitted.log_columns_ == pytest.approx({3: -shift})
    assert fitted.log_likelihood_ == pytest.approx(by_hand.log_likelihood_ - logged[:, 3].sum())
    assert_allclose(fitted.covariances_, by_hand.covariances_, atol=1e-5)


def test_without_robustness_a_wild_cell_is_fitted():
    x = IRIS.copy()
    x[0, 0] = 500.0
    assert_allclose(plain(1).fit(x).cluster_centers_[0], x.mean(axis=0))
    assert plain(1, robust=True).fit(x).cluster_centers_[0, 0] < 6


def test_heaps_and_ordinal_columns_enter_as_they_are_said_to():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=300).clip(-0.5), "b": rng.normal(size=300).round(1)})
    table["c"] = rng.integers(1, 5, 300)
    found = [list(gm.FuzzyMixture(1, heaps=h).fit(table).heaps_) for h in ("auto", False, ["b"])]
    assert found == [[0], [], [1]]
    assert (plain(1).fit(table).kinds_[2], plain(1).fit(table).n_parameters_) == ("category", 7)


def test_three_classes_of_four_items_are_not_identified():
    with pytest.warns(gm.Notice, match="not identified"):
        own = plain(3, n_init=1).fit(values()).criteria_[3].line()
    assert own["df"] == 1 and own["problem"]
    assert plain(3, n_init=1).fit(items(0, width=5)).criteria_[3].problem is None


def test_a_fit_whose_likelihood_has_no_bound_is_called_degenerate():
    with pytest.warns(gm.Notice, match="degenerate"):
        plain(2, structure="full", n_init=1).fit(np.column_stack([IRIS, IRIS.sum(axis=1)]))


def test_each_line_of_a_range_is_that_counts_own_fit():
    x = items(1)
    fitted = plain(range(1, 4), n_init=2).fit(x)
    assert (fitted.n_clusters_, fitted.n_clusters) == (2, range(1, 4))
    for count in (1, 2, 3):
        assert fitted.criteria_[count].bic == pytest.approx(plain(count, n_init=2).fit(x).bic(x))
    assert list(plain("auto", n_init=1).fit(x).criteria_) == [1, 2, 3, 4]
    assert gm.FuzzyCMeans([2, 3, 5], random_state=0).fit(blobs(90, 5, 3, 8.0)[0]).n_clusters_ == 3


def test_the_bootstrap_tells_a_needed_class_from_a_spare_one():
    found = plain(range(1, 4), bootstrap=19, n_init=2).fit(items(2)).criteria_
    assert (found[1].blrt_p, found[2].blrt_p) == (None, 0.05) and found[3].blrt_p > 0.1


@pytest.mark.parametrize("seed", range(6))
def test_the_default_keeps_weak_items_and_nears_the_maximum(seed):
    rng = np.random.default_rng(seed)
    chances = np.array([[0.02, 0.03, 0.04, 0.18], [0.58, 0.59, 0.22, 0.38]])
    x = 1.0 * (rng.random((320, 4)) < chances[(rng.random(320) < 0.16) * 1])
    default, best = gm.FuzzyMixture(2, random_state=0, n_init=3).fit(x), plain(2, n_init=3).fit(x)
    assert default.log_likelihood_ > best.log_likelihood_ - 3
    assert default.n_parameters_ == 9 or default.aic(x) < best.aic(x) + 1


def awkward(name):
    if name == "wine":
        return hide(load_wine().data, 0.1), None
    x, truth = blobs(300, 4, 3, 5.0)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.hstack([x, rng.normal(size=(300, 3))]), columns=list("abcdefg"))
    table["a"], table["b"] = np.exp(table["a"] / 2), table["b"].clip(table["b"].quantile(0.2))
    table["kind"] = np.where(rng.random(300) < 0.2 + 0.3 * truth, "x", "y")
    table.loc[table["c"] < table["c"].quantile(0.25), "c"] = np.nan
    return table, np.where(np.arange(300) % 5, -1, truth) if name == "labelled" else None


@pytest.mark.parametrize("name", ["wine", "mixed", "labelled"])
def test_settled_settings_give_the_same_model_with_no_choice_left(name):
    x, y = awkward(name)
    supervision = None if y is None else "clamp"
    fitted = gm.FuzzyMixture(supervision=supervision, tune_fills=False, random_state=3).fit(x, y)
    again = clone(fitted.settled()).fit(x, y)
    assert not [name for name, value in again.get_params().items() if value == "auto"]
    assert_allclose(again.memberships_, fitted.memberships_, atol=1e-6)
    assert again.bic(x) == pytest.approx(fitted.bic(x))


@pytest.mark.parametrize(
    "settings",
    [
        {"n_clusters": []},
        {"n_clusters": range(3)},
        {"shrinkage": -1},
        {"log_columns": True},
        {"log_columns": [9]},
        {"select_columns": []},
        {"heaps": "all"},
        {"bootstrap": 10},
    ],
    ids=str,
)
def test_a_setting_without_meaning_is_refused_by_name(settings):
    with pytest.raises(gm.InputError, match=next(iter(settings))):
        gm.FuzzyMixture(**settings).fit(IRIS)
