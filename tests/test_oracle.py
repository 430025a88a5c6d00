"""The oracle itself, against published values, other libraries and its own theory."""

import numpy as np
import pytest
import skfuzzy
from oracle import cmeans, mixture, rules
from scipy.stats import multivariate_t
from sklearn.datasets import load_iris

IRIS, SPECIES = load_iris(return_X_y=True)
IRIS_START = np.array([IRIS[i == SPECIES].mean(axis=0) for i in range(3)])
DESCENDING = ["fcm", "wds-fcm", "ocs-fcm", "ocs-wfcm", "ocs-wkfcm", "noise-fcm", *cmeans.SUPERVISED]


@pytest.fixture(scope="module")
def table():
    """Thirty z-scored Iris rows with gaps, a third of them labelled, and a start."""
    X = ((IRIS - IRIS.mean(axis=0)) / IRIS.std(axis=0))[::5]
    start = X[[0, 12, 25]] + 0.1
    X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    return X, np.where(np.arange(30) % 3 == 0, SPECIES[::5], -1), start


def test_fcm_gives_the_published_iris_fit():
    fit = cmeans.fit("fcm", IRIS, IRIS_START, sweeps=40)
    assert fit.objective[-1] == pytest.approx(60.505711, abs=1e-6)
    published = [
        [5.0040, 3.4141, 1.4828, 0.2535],
        [5.8889, 2.7611, 4.3640, 1.3973],
        [6.7750, 3.0524, 5.6468, 2.0535],
    ]
    np.testing.assert_allclose(fit.centres, published, atol=1e-4)
    assert (fit.memberships.argmax(axis=1) != SPECIES).sum() == 16


def test_gustafson_kessel_gives_the_published_iris_fit():
    fit = cmeans.fit("gustafson-kessel", IRIS, IRIS_START, sweeps=80)
    assert fit.objective[-1] == pytest.approx(31.526681, abs=1e-5)
    assert (fit.memberships.argmax(axis=1) != SPECIES).sum() == 15


@pytest.mark.parametrize("m", [1.5, 2, 3])
def test_fcm_follows_scikit_fuzzy_sweep_for_sweep(m):
    start = rules.shares(rules.distances(IRIS, IRIS_START), m)
    centres, u, *_ = skfuzzy.cmeans(IRIS.T, 3, m, error=0, maxiter=5, init=start.T)
    fit = cmeans.fit("fcm", IRIS, IRIS_START, sweeps=5, m=m)
    np.testing.assert_allclose(fit.centres, centres, atol=1e-10)
    np.testing.assert_allclose(fit.memberships, u.T, atol=1e-10)


@pytest.mark.parametrize("name", ["wds-fcm", "ocs-fcm", "nps-fcm", "ssfcm1", "ssfcm2", "ssfcm-id"])
def test_without_gaps_or_labels_the_strategies_are_fcm(name):
    plain, other = (cmeans.fit(n, IRIS[::5], IRIS_START, sweeps=4) for n in ("fcm", name))
    np.testing.assert_allclose(other.centres, plain.centres, atol=1e-12)


@pytest.mark.parametrize("name", DESCENDING)
def test_the_objective_never_rises(name, table):
    X, y, start = table
    objective = cmeans.fit(name, X, start, sweeps=8, y=y).objective
    assert len(objective) == 8
    assert (np.diff(objective) <= 1e-12).all()


@pytest.mark.parametrize(
    ("name", "safeguards"),
    [(name, False) for name in cmeans.METHODS] + [("ocs-wkfcm", True), ("ocs-pcm", True)],
)
def test_gaps_are_filled_and_an_empty_row_changes_nothing(name, safeguards, table):
    X, y, start = table
    fit = cmeans.fit(name, X, start, sweeps=2, y=y, safeguards=safeguards)
    seen = ~np.isnan(X)
    assert np.isfinite(fit.filled).all()
    np.testing.assert_array_equal(fit.filled[seen], X[seen])
    np.testing.assert_allclose(fit.memberships.sum(axis=1), 1)

    longer = np.vstack([X, np.full(4, np.nan)])
    padded = cmeans.fit(name, longer, start, sweeps=2, y=[*y, -1], safeguards=safeguards)
    np.testing.assert_array_equal(padded.centres, fit.centres)
    np.testing.assert_allclose(padded.memberships[-1], 1 / 3)


def test_zero_distances_split_the_membership():
    np.testing.assert_array_equal(rules.share([0, 4, 0], 2), [0.5, 0, 0.5])


def test_interpolation_is_linear_and_copies_at_the_ends():
    column = np.array([[np.nan, 1, np.nan, np.nan, 7, np.nan]]).T
    np.testing.assert_allclose(rules.interpolated(column)[:, 0], [1, 1, 3, 5, 7, 7])


@pytest.fixture(scope="module")
def mixed(table):
    X, _, start = table
    rng = np.random.default_rng(1)
    roots, probabilities = rng.normal(size=(3, 4, 4)), [rng.dirichlet(np.ones(3), size=3)]
    scales = roots @ roots.transpose(0, 2, 1) + np.eye(4)
    model = mixture.Model(np.array([0.5, 0.3, 0.2]), start, scales, 6, probabilities)
    return np.vstack([X, np.full(4, np.nan)]), rng.integers(-1, 3, size=(31, 1)), model


def test_mixture_density_agrees_with_scipy(mixed):
    X, codes, model = mixed
    result = mixture.posterior(X, codes, model)
    for k, x in enumerate(X):
        seen, code = ~np.isnan(x), codes[k, 0]
        joint = model.shares * (model.tables[0][:, code] if code >= 0 else 1)
        if seen.any():
            for i, (v, C) in enumerate(zip(model.centres, model.covariances, strict=True)):
                joint[i] *= multivariate_t(v[seen], C[np.ix_(seen, seen)], df=6).pdf(x[seen])
        assert result.log_density[k] == pytest.approx(np.log(joint.sum()))
        np.testing.assert_allclose(result.memberships[k], joint / joint.sum())


def test_mixture_steps_raise_the_likelihood(mixed):
    (X, codes, model), likelihoods = mixed, []
    for _ in range(5):
        step = mixture.posterior(X, codes, model)
        likelihoods.append(step.log_density.sum())
        model = mixture.update(model, step, "full", 0, 0, np.zeros(4), [np.zeros(3)])
    assert (np.diff(likelihoods) > 0).all()
