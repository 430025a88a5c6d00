"""The low-rank form against plain loops over its dense covariances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import mixture as oracle
from oracle.bounded import gap_distribution
from samples import hide

from gapmeans.blocks.rows import Rows, unlabelled
from gapmeans.mixture import em, predictive
from gapmeans.mixture.covariances import LowRank

SIZES, NU, CLOSE = np.array([2, 3]), 5.0, {"rtol": 1e-8, "atol": 1e-8}


def random_model(rng, p, c, rank, own_factors, background=0.0):
    """One mixture, as the oracle and as the engine hold it."""
    loadings, noise = rng.normal(size=(p, rank)), rng.uniform(0.3, 2, p)
    roots = rng.normal(size=(c if own_factors else 1, rank, rank))
    factors = roots @ roots.transpose(0, 2, 1) + np.eye(rank)
    dense = [loadings @ factors[i % len(factors)] @ loadings.T + np.diag(noise) for i in range(c)]
    shares, centres = rng.dirichlet(np.ones(c) * 3), rng.normal(size=(c, p))
    probabilities, scales = (
        [rng.dirichlet(np.ones(size), c) for size in SIZES],
        (loadings, noise, factors),
    )
    plain = oracle.Model(shares, centres, np.array(dense), NU, probabilities, background)
    return plain, em.Params(
        shares, centres, LowRank(*scales), np.hstack(probabilities), SIZES, NU, background
    )


def random_rows(rng, p, n=25):
    x = hide(rng.normal(size=(n, p)) * 2, 0.5)
    x[0], x[1, 1:] = rng.normal(size=p), np.nan  # A whole row, and one of at most one number.
    return Rows(x, rng.integers(-1, SIZES, (n, 2), np.int32), unlabelled(n))


@pytest.mark.parametrize("own_factors", [False, True])
@pytest.mark.parametrize(("p", "c", "rank"), [(2, 1, 1), (7, 3, 2), (20, 6, 5)])
def test_rows_are_scored_and_filled_as_by_the_dense_covariances(p, c, rank, own_factors):
    rng = np.random.default_rng(p)
    (plain, params), rows = random_model(rng, p, c, rank, own_factors), random_rows(rng, p)
    expected, (u, report) = (
        oracle.posterior(rows.x, rows.codes, plain),
        predictive.posterior(rows, params),
    )
    assert_allclose(report.density, expected.log_density, **CLOSE)
    assert_allclose(u, expected.memberships, **CLOSE)
    gaps = predictive.conditional(rows, params)[0]
    assert_allclose(predictive.expected(gaps), expected.filled[np.isnan(rows.x)], **CLOSE)
    for i in range(c):
        each = [
            gap_distribution(row, plain.centres[i], plain.covariances[i], NU)[1] for row in rows.x
        ]
        assert_allclose(gaps.scales[:, i], np.concatenate([np.diag(v) for v in each]), **CLOSE)


def test_the_background_and_labels_count_as_with_dense_covariances():
    rng = np.random.default_rng(0)
    (plain, params), rows = random_model(rng, 7, 3, 2, False, 0.05), random_rows(rng, 7)
    rows = rows._replace(x=rows.x * 3, y=rng.integers(-1, 3, len(rows.x), np.int32))
    expected = oracle.posterior(rows.x, rows.codes, plain, rows.y, label_penalty=2.0)
    report = predictive.posterior(rows, params, label_penalty=2.0)[1]
    assert_allclose(report.density, expected.log_density, **CLOSE)
    assert_allclose(report.background, 1 - expected.memberships.sum(axis=1), **CLOSE)
