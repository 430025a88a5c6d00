"""Bounded cells against integration and sampling. `oracle.bounded` says which law is meant."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import bounded as oracle
from scipy import stats
from scipy.special import ndtr

from gapmeans.blocks.rows import Rows
from gapmeans.mixture import ellipsoids, em, low_rank, predictive
from gapmeans.mixture.covariances import Diagonal, Full, LowRank
from gapmeans.transforms.truncated import Truncated

INF, NU, NO_SIZES = np.inf, 5.0, np.empty(0, np.int64)
EXACT = {"rtol": 1e-8, "atol": 1e-8}
CENTRE, ROW = np.array([0.3, -0.5, 1.0, 0.2, -0.1]), np.array([1.4, np.nan, 0.1, np.nan, -1.2])
LOADINGS = np.array([[0.9, 0.1], [0.7, -0.5], [-0.4, 0.8], [0.6, 0.6], [0.2, -0.7]])
NOISE = np.array([0.5, 0.4, 0.9, 0.6, 0.7])
SCALE = LOADINGS @ LOADINGS.T + np.diag(NOISE)
INTERVALS = [(-INF, -0.4), (1.1, INF), (-1, 0.5), (0.7, 0.71), (-INF, 6), (-INF, -30), (20, 21)]
SITES = [(*ends, 0.0, 0.0) for ends in INTERVALS] + [(-INF, -0.5, 0.3, 0.05), (-INF, -4, 1, 0.2)]
"""Lower bound, upper bound, and the blur and floor of a low gap's curve."""


def one_cluster(scales, centre=CENTRE):
    return em.Params(np.ones(1), centre[None], scales, np.empty((1, 0)), NO_SIZES, NU, 0.0)


def with_sites(row, sites):
    bounds = np.tile([-INF, INF, 0.0, 0.0], (1, len(row), 1))
    for j, site in sites.items():
        bounds[0, j, : len(site)] = site
    return Rows.of(row[None])._replace(bounds=bounds)


def log_factor(rows, params):
    """What the bounds add to the row's log density."""
    bounded, blank = (
        predictive.posterior(r, params)[1] for r in (rows, rows._replace(bounds=None))
    )
    return (bounded.density - blank.density)[0]


def moments(rows, params):
    """The means and covariance of the row's gaps, as the M step gets them."""
    sums = ellipsoids.summarize(ellipsoids.prepare(NO_SIZES, rows), em.lay_out(params))
    centres, scatter = ellipsoids.recentre(params.centres, sums, type(params.scales))
    gaps = np.isnan(rows.x[0])
    return centres[0, gaps], Full.of(scatter).matrices[0][gaps][:, gaps] / sums.tau_mass[0]


def integrated(mean, variance, site):
    low, high, blur, floor = site
    if not floor:
        return oracle.integrated(mean, variance, low, high)
    return oracle.integrated(
        mean, variance, -INF, INF, lambda x: floor + (1 - floor) * ndtr((high - x) / blur)
    )


@pytest.mark.parametrize("form", [Full, Diagonal])
@pytest.mark.parametrize("site", SITES, ids=str)
def test_one_cell_agrees_with_integration_and_passes_its_change_on(site, form):
    params, rows = one_cluster(form.of(Full(SCALE[None]))), with_sites(ROW, {1: site})
    mean, covariance = oracle.gap_distribution(ROW, CENTRE, Full.of(params.scales).matrices[0], NU)
    log_mass, first, variance = integrated(mean[0], covariance[0, 0], site)
    slopes = covariance[0] / covariance[0, 0]  # The other gap follows by its regression on this.
    covariance = covariance + np.outer(slopes, slopes) * (variance - covariance[0, 0])
    assert_allclose(log_factor(rows, params), log_mass, **EXACT)
    found = moments(rows, params)
    assert_allclose(found[0], mean + slopes * (first - mean[0]), **EXACT)
    assert_allclose(found[1], covariance, **EXACT)


@pytest.mark.parametrize("site", SITES, ids=str)
def test_one_cell_agrees_with_integration_in_the_low_rank_form(site):
    params, rows = (
        one_cluster(LowRank(LOADINGS, NOISE, np.eye(2)[None])),
        with_sites(ROW, {1: site}),
    )
    mean, covariance = oracle.gap_distribution(ROW, CENTRE, SCALE, NU)
    found = low_rank.Pass(
        ellipsoids.prepare(NO_SIZES, rows), low_rank.Clusters(params.centres, params.scales, NU)
    )
    assert_allclose(
        [log_factor(rows, params), found.means.item(), found.variances.item()],
        integrated(mean[0], covariance[0, 0], site),
        **EXACT,
    )


@pytest.mark.parametrize("correlation", [0.2, 0.5, 0.8])
@pytest.mark.parametrize(
    "sites",
    [
        {1: (-INF, -0.3), 2: (-INF, 0.2)},
        {1: (-INF, 0.5), 2: (0.0, INF), 3: (-0.5, 1.0)},
        dict.fromkeys((1, 2, 3, 4), (-INF, 0.0)),
    ],
    ids=["two low", "one of each", "four low"],
)
def test_several_cells_agree_with_sampling(sites, correlation):
    """They are taken one at a time, which is not exact. The stated errors: 0.02 in the log density,
    0.02 deviations in a mean, and 0.02 of the gaps' variance in a covariance."""
    scale = correlation + (1 - correlation) * np.eye(6)
    row, centre = np.array([0.4, *[np.nan] * 5]), np.zeros(6)
    params, rows = one_cluster(Full(scale[None]), centre), with_sites(row, sites)
    mean, covariance = oracle.gap_distribution(row, centre, scale, NU)
    low, high = rows.bounds[0, 1:, :2].T
    expected = oracle.sampled(mean, covariance, low, high, np.random.default_rng(0))
    found = moments(rows, params)
    assert_allclose(log_factor(rows, params), expected[0], atol=0.02)
    assert_allclose(found[0], expected[1], atol=0.02 * covariance[0, 0] ** 0.5)
    assert_allclose(found[1], expected[2], atol=0.02 * covariance[0, 0])


def test_the_low_rank_form_takes_several_cells_as_its_dense_covariance_does():
    rng, count = np.random.default_rng(0), 5
    x = rng.normal(size=(40, 2)) @ LOADINGS.T + rng.normal(size=(40, 5))
    x[rng.random(x.shape) < 0.6] = np.nan
    sites = np.array([*SITES[:3], SITES[-2], (-INF, INF, 0, 0)])[rng.integers(5, size=x.shape)]
    rows = Rows.of(x)._replace(bounds=np.where(np.isnan(x)[..., None], sites, (-INF, INF, 0, 0)))
    dense = one_cluster(Full(np.tile(SCALE, (count, 1, 1))))._replace(
        shares=np.full(count, 0.2),
        centres=rng.normal(0, 0.5, (count, 5)),
        probabilities=np.empty((count, 0)),
    )
    factored = dense._replace(scales=LowRank(LOADINGS, NOISE, np.eye(2)[None]))
    found, expected = (predictive.conditional(rows, params)[0] for params in (factored, dense))
    assert_allclose(np.array(found[:3]), np.array(expected[:3]), atol=1e-6)


@pytest.mark.parametrize(("low", "high"), INTERVALS)
def test_a_cut_law_has_the_quantiles_of_scipy(low, high):
    normal = Truncated.of(*(np.full(3, value) for value in (0.2, 1.5, low, high)))
    levels = np.array([0.05, 0.5, 0.95])
    expected = stats.truncnorm.ppf(levels, (low - 0.2) / 1.5, (high - 0.2) / 1.5, 0.2, 1.5)
    assert_allclose(normal.quantile(levels), expected, **EXACT)
    assert_allclose(normal.below(expected), levels, **EXACT)
