"""Outlier scores and their reasons, beside plain conditioning and known faults."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import hide
from streams import channels

import gapmeans as gm
from gapmeans.blocks.rows import Rows
from gapmeans.mixture.covariances import Diagonal, Full, LowRank
from gapmeans.mixture.em import Params
from gapmeans.mixture.surprise import deviations

X = channels(1500, 0)


@pytest.mark.parametrize("form", ["full", "diagonal", "low-rank"])
def test_a_cell_is_measured_against_its_regression_on_the_others(form):
    rng = np.random.default_rng(0)
    loadings, noise, factors = rng.normal(size=(6, 2)), rng.uniform(0.2, 1, 6), np.diag([2.0, 0.5])
    matrix = np.diag(noise) + (form != "diagonal") * loadings @ factors @ loadings.T
    scales = {
        "full": Full(matrix[None]),
        "diagonal": Diagonal(noise[None]),
        "low-rank": LowRank(loadings, noise, factors[None]),
    }[form]
    params = Params(np.ones(1), np.zeros((1, 6)), scales, np.empty((1, 0)), np.empty(0, int), 6, 0)
    x = hide(rng.normal(size=(30, 6)), 0.3)
    expected = np.zeros(x.shape)
    for k, j in np.argwhere(x == x):
        rest = [h for h in np.flatnonzero(x[k] == x[k]) if h != j]
        slopes = np.linalg.solve(matrix[np.ix_(rest, rest)], matrix[rest, j])
        variance = matrix[j, j] - slopes @ matrix[rest, j]
        expected[k, j] = (x[k, j] - slopes @ x[k, rest]) ** 2 / variance
    assert_allclose(deviations(Rows.of(x), params, 0)[0], expected, atol=1e-9)


def test_a_channel_stuck_at_its_median_is_flagged_and_named():
    model, later = gm.FuzzyMixture(3, random_state=0).fit(X[:900]), X[900:].copy()
    later[:300, 2] = np.median(X[:900, 2])
    found = model.explain(later)
    flagged = np.flatnonzero(found["outliers"][:300])
    assert len(flagged) >= 240
    assert found["outliers"][300:].mean() <= 0.02
    assert (found["columns"][flagged, 0] == 2).mean() >= 0.8
    errors = found["expected"][flagged, 0] - X[900 + flagged, 2]
    assert np.median(np.abs(errors)) < 0.1 * X[:, 2].std()


@pytest.mark.parametrize("method", ["mixture", "fcm", "ocs-wkfcm", "noise-fcm", "online-mixture"])
def test_the_score_never_stops_rising(method):
    model = gm.method(method, n_clusters=3, random_state=0).fit(X[:300])
    rows = np.tile(X[400], (6, 1))
    rows[:, 4] += np.array([0, 7, 30, 1e4, 1e9, 1e60]) * X[:, 4].std()
    found = model.explain(rows)
    assert found["scores"][0] < 1 <= found["scores"][2]
    assert (np.diff(found["scores"]) > 0).all()
    assert found["columns"][[0, 2, 3, 4, 5]].tolist() == [[-1] * 3] + [[4, -1, -1]] * 4


def test_two_faults_a_bound_and_an_irrelevant_column_are_named():
    rng = np.random.default_rng(0)
    x = np.c_[X[:600], 50 + rng.normal(size=(600, 2)) @ [[1, 1], [0.05, -0.05]]]
    model = gm.FuzzyMixture(3, random_state=0).fit(x)
    assert model.feature_importances_[7] == 0
    rows, high = x[:4].copy(), np.full((4, 8), np.nan)
    rows[0, [1, 3]] += 1.5 * x[:, [1, 3]].std(axis=0)
    rows[1, 5], high[1, 5] = np.nan, x[1, 5] - x[:, 5].std()
    rows[2, 6:], rows[3] = (50, 52.5), np.nan
    found = model.explain(gm.Bounded(rows, high=high))
    assert [set(row) - {-1} for row in found["columns"].tolist()] == [{1, 3}, {5}, {7}, set()]
    assert found["expected"][2, 0] == pytest.approx(50, abs=0.2)
    assert np.isnan(found["scores"][3])


def test_only_the_cells_that_make_a_row_an_outlier_are_blamed():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4)) + 8 * (np.arange(300) % 2)[:, None]
    x[0, [1, 3]], x[1, 2] = 500, -700
    reasons = gm.cluster(x, k=2).findings.reasons
    assert [sorted(own) for own in reasons.columns[:2].tolist()] == [[-1, 1, 3], [-1, -1, 2]]
    assert ((reasons.columns >= 0).any(axis=1) == reasons.outliers).all()
