"""The likelihood of low gaps, against quadrature and finite differences."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import expit

from gapmeans.mixture.selection.accounts import _loss

RNG = np.random.default_rng(0)
SEEN, LOST = (np.c_[np.ones(n), RNG.normal(size=n)] for n in (30, 9))
CELLS, THETA = RNG.gamma(2, size=30), np.array([0.2, -1.0, 0.3, -2.0, 1.1, 0.5])


def test_the_likelihood_is_that_of_the_stated_model():
    sigma, blur, cut, floor, line = *np.exp(THETA[:2]), THETA[2], expit(THETA[3]), THETA[4:]

    def chance_of_a_gap(x):
        return floor + (1 - floor) * stats.norm.cdf((cut - x) / blur)

    cells = stats.norm.pdf(CELLS, SEEN @ line, sigma) * (1 - chance_of_a_gap(CELLS))
    gaps = [stats.norm(mean, sigma).expect(chance_of_a_gap) for mean in LOST @ line]
    expected = np.log(cells * np.sqrt(2 * np.pi)).sum() + np.log(gaps).sum()
    assert -30 * _loss(THETA, CELLS, SEEN, LOST)[0] == pytest.approx(expected)


@pytest.mark.parametrize("lost", [LOST, None])
def test_the_gradient_is_that_of_the_likelihood(lost):
    slopes = approx_fprime(THETA, lambda theta: _loss(theta, CELLS, SEEN, lost)[0])
    assert _loss(THETA, CELLS, SEEN, lost)[1] == pytest.approx(slopes, abs=1e-5)
