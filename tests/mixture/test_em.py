"""The mixture's arithmetic against plain loops that invert each row's covariance directly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import mixture as oracle
from samples import blobs, hide
from scipy import stats

from gapmeans.blocks.local import LocalBlocks
from gapmeans.blocks.rows import Rows, unlabelled
from gapmeans.mixture import ellipsoids, em, predictive
from gapmeans.mixture.covariances import Diagonal, Full, Structure

SIZES = np.array([2, 3])
CLOSE = {"rtol": 1e-8, "atol": 1e-8}
STRUCTURES = [
    Structure("spherical", Diagonal),
    Structure("diagonal", Diagonal, 10.0),
    Structure("shared", Full, loosening=2.0),
    Structure("shrunk", Full, 25.0, 2.0),
    Structure("full", Full, 4.0, 0.5),
]


def random_model(rng, p, c, form, background=0.0):
    """One mixture, as the oracle and as the engine hold it."""
    roots = rng.normal(size=(c, p, p))
    scales = form.of(Full(roots @ roots.transpose(0, 2, 1) / p + np.eye(p)))
    shares, centres = rng.dirichlet(np.ones(c) * 3), rng.normal(size=(c, p))
    probabilities = [rng.dirichlet(np.ones(size), c) for size in SIZES]
    plain = oracle.Model(shares, centres, Full.of(scales).matrices, 5.0, probabilities, background)
    return plain, em.Params(
        shares, centres, scales, np.hstack(probabilities), SIZES, 5.0, background
    )


@pytest.mark.parametrize("form", [Full, Diagonal])
@pytest.mark.parametrize(("p", "c"), [(1, 2), (5, 3), (13, 6)])
def test_rows_are_scored_and_filled_alike(p, c, form):
    rng = np.random.default_rng(p)
    x, codes = hide(rng.normal(size=(43, p)), 0.55), rng.integers(-1, SIZES, (43, 2), np.int32)
    plain, params = random_model(rng, p, c, form)
    expected, rows = oracle.posterior(x, codes, plain), Rows(x, codes, unlabelled(43))
    u, report = predictive.posterior(rows, params)
    assert_allclose(u, expected.memberships, **CLOSE)
    assert_allclose(report.density, expected.log_density, **CLOSE)
    fills = predictive.expected(predictive.conditional(rows, params)[0])
    assert_allclose(fills, expected.filled[x != x], **CLOSE)


@pytest.mark.parametrize(
    "label_penalty", [0.0, np.log(20), 1e100], ids=["unlabelled", "drawn", "held"]
)
@pytest.mark.parametrize("shape", STRUCTURES, ids=lambda shape: shape.name)
def test_twenty_sweeps_agree(shape, label_penalty):
    rng, (n, p, c) = np.random.default_rng(0), (45, 4, 3)
    truth = np.arange(n) % c
    x = rng.normal(size=(c, p))[truth] * 1.5 + rng.normal(size=(n, p)) * 0.6
    x[:3] *= 5  # for the background
    x, codes = hide(x, 0.25), rng.integers(-1, SIZES, (n, 2), np.int32)
    y = np.where(rng.random(n) < (0.3 if label_penalty else 0), truth, -1).astype(np.int32)
    unlabelled_weight = 0.4 if label_penalty else 1.0
    floor, frequencies = rng.uniform(0.01, 0.05, p), [rng.dirichlet(np.ones(s)) for s in SIZES]
    plain, params = random_model(rng, p, c, shape.form, background=0.01)

    weights = np.where(y < 0, unlabelled_weight, 1.0)
    for _ in range(20):
        step = oracle.posterior(x, codes, plain, y, label_penalty, weights)
        rules = shape.name, shape.pooling, shape.loosening, floor, frequencies
        plain = oracle.update(plain, step, *rules)

    rows = Rows(x, codes, y)
    halves = (rows.take(slice(20)), rows.take(slice(20, None)))
    blocks = LocalBlocks([ellipsoids.prepare(SIZES, half) for half in halves])
    setting = em.Setting(floor, np.hstack(frequencies), SIZES, label_penalty, unlabelled_weight)
    fit = em.fit(blocks, params, shape, setting, max_iter=20, tol=0)
    assert plain.background > 0.005
    assert_allclose(fit.objective, -weights @ step.log_density, **CLOSE)
    assert_allclose(fit.params.background, plain.background, **CLOSE)
    assert_allclose(fit.params.shares, plain.shares, **CLOSE)
    assert_allclose(fit.params.centres, plain.centres, **CLOSE)
    assert_allclose(Full.of(fit.params.scales).matrices, plain.covariances, **CLOSE)
    assert_allclose(fit.params.probabilities, np.hstack(plain.tables), **CLOSE)


def small_case(shape, dtype=np.float64):
    rng = np.random.default_rng(1)
    x, codes = hide(blobs(300, 11, 3, 1.0)[0], 0.3), rng.integers(-1, SIZES, (300, 2), np.int32)
    block = ellipsoids.prepare(SIZES, Rows(x.astype(dtype), codes, unlabelled(300)))
    setting = em.Setting(np.full(11, 1e-3), np.repeat(1 / SIZES, SIZES), SIZES)
    start = em.from_weights(block, np.eye(3)[np.arange(300) % 3], shape, setting, 5.0)
    return LocalBlocks([block]), start, shape, setting


@pytest.mark.parametrize("shape", STRUCTURES, ids=lambda shape: shape.name)
def test_float32_rows_give_the_same_mixture_to_their_precision(shape):
    single, double = (em.fit(*small_case(shape, kind), 10, 0) for kind in (np.float32, np.float64))
    assert single.objective == pytest.approx(double.objective, rel=1e-5)
    assert_allclose(single.params.centres, double.params.centres, atol=1e-4)
    assert_allclose(single.params.scales[0], double.params.scales[0], atol=1e-4)


@pytest.mark.parametrize("shape", STRUCTURES[:3], ids=lambda shape: shape.name)
def test_accelerated_sweeps_reach_the_same_maximum_sooner(shape):
    plain, quick = (
        em.fit(*small_case(shape), 999, 1e-11, accelerated=accelerated)
        for accelerated in (False, True)
    )
    assert_allclose(quick.params.centres, plain.params.centres, atol=1e-4)
    assert quick.n_iter < plain.n_iter


def test_a_row_is_scored_alike_whatever_rows_share_its_tile():
    rng = np.random.default_rng(0)
    x = np.vstack([hide(rng.normal(size=(20, 9)), rate) for rate in (0.0, 0.3, 0.8)])
    rows = Rows(x, rng.integers(-1, SIZES, (60, 2), np.int32), unlabelled(60))
    params, order = random_model(rng, 9, 4, Full)[1], rng.permutation(60)
    together = predictive.posterior(rows, params)[0]
    assert (predictive.posterior(rows.take(order), params)[0] == together[order]).all()
    assert (predictive.posterior(rows.take(order[:1]), params)[0] == together[order[:1]]).all()


def test_intervals_of_a_lumpy_law_are_its_quantiles():
    weights, means, scales = np.array([[[0.7, 0.3]], [[0.0, 9.0]], [[1.0, 4.0]]])
    ends = np.concatenate(
        predictive.interval(predictive.Gaps(weights, means, scales, np.array([7.0])), 0.9)
    )
    levels = stats.t.cdf(ends[:, None], 7, means, np.sqrt(scales)) @ weights[0]
    assert_allclose(levels, [0.05, 0.95], atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "shape",
    [Structure("diagonal", Diagonal, 0.0), Structure("shared"), Structure("full", Full, 0.0)],
)
def test_the_objective_never_rises(shape, seed):
    """With no floor or shrinkage, it is the likelihood under the shares' and categories' priors."""
    rng = np.random.default_rng(seed)
    x, codes = (
        hide(blobs(200, 4, 3, 1.0, seed)[0], 0.3),
        rng.integers(-1, SIZES, (200, 2), np.int32),
    )
    block = ellipsoids.prepare(SIZES, Rows(x, codes, unlabelled(200)))
    setting = em.Setting(np.zeros(4), np.repeat(1 / SIZES, SIZES), SIZES)
    params, objectives = random_model(rng, 4, 3, shape.form)[1], []
    for _ in range(40):
        params = em.update(params, em.expect(LocalBlocks([block]), params, setting), shape, setting)
        priors = (
            np.log(params.shares).sum() + (np.log(params.probabilities) @ setting.frequencies).sum()
        )
        objectives.append(-em.measure(block, params).density.sum() - priors / 2)
    assert np.diff(objectives).max() < 1e-7 and objectives[0] - objectives[-1] > 1


def test_a_label_holds_a_row_to_all_the_components_of_its_cluster():
    rng = np.random.default_rng(0)
    x, codes = hide(rng.normal(size=(40, 3)), 0.2), rng.integers(-1, SIZES, (40, 2), np.int32)
    plain, params = random_model(rng, 3, 4, Full)
    clusters, y = np.array([1, 0, 1, 0]), rng.integers(-1, 2, 40, np.int32)
    allowed = (y[:, None] < 0) | (y[:, None] == clusters)
    expected = oracle.posterior(x, codes, plain).memberships * allowed
    u = predictive.posterior(Rows(x, codes, y), params._replace(clusters=clusters), 1e100)[0]
    assert_allclose(u, expected / expected.sum(axis=1, keepdims=True), **CLOSE)


@pytest.mark.parametrize("shape", STRUCTURES, ids=lambda shape: shape.name)
@pytest.mark.parametrize("tol", [0, 1e-3])
def test_sweeps_within_the_kernel_are_those_over_blocks(shape, tol):
    blocks, *given = small_case(shape)
    (whole,) = blocks.items
    halves = [
        whole._replace(**{name: getattr(whole, name)[rows] for name in whole._fields[:4]})
        for rows in (slice(150), slice(150, None))
    ]
    one, two = (em.fit(own, *given, 40, tol) for own in (blocks, LocalBlocks(halves)))
    assert (one.n_iter, one.converged) == (two.n_iter, two.converged)
    assert_allclose(one.history, two.history)
    assert_allclose(one.params.scales[0], two.params.scales[0], **CLOSE)
    assert_allclose(one.params.probabilities, two.params.probabilities, **CLOSE)


def test_a_scale_matrix_that_loses_its_inverse_stops_the_fit():
    blocks, start, shape, setting = small_case(STRUCTURES[-1])
    with pytest.raises(np.linalg.LinAlgError):
        em.fit(blocks, start, shape, setting._replace(floor=np.full(11, -50.0)), 5, 0)
