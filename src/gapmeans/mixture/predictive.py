"""Posterior memberships, and the predictive distribution of missing cells: means, intervals,
draws."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from gapmeans.blocks.rows import Rows, count_by_row
from gapmeans.mixture import ellipsoids, em
from gapmeans.mixture.em import Params
from gapmeans.mixture.kernels.sweep import Report
from gapmeans.transforms.truncated import Truncated

_NEGLIGIBLE = 2e-3
_BISECTIONS = 14
_TURNS = 8
"""Of a row with more bounded cells than this, some are drawn at the same time."""


class Gaps(NamedTuple):
    """The conditional distribution of each numeric gap, in row order: a mixture of t
    distributions."""

    weights: NDArray
    means: NDArray
    scales: NDArray
    """Each gaps × components; the scales are squared."""
    freedom: NDArray


def memberships(report: Report, temperature: float = 1.0) -> NDArray:
    """Among the real clusters."""
    u = report.u.T.copy()  # NumPy is slow to reduce a short last axis.
    u -= u.max(axis=0)
    np.exp(u / temperature, out=u)
    return (u / sum(u)).T  # `u.sum` would add a single row in another order, and round otherwise.


def posterior(
    rows: Rows, params: Params, label_penalty: float = 0.0, gaps: bool = False
) -> tuple[NDArray, Report]:
    """Memberships among the components but the background, and the kernel's report."""
    block = ellipsoids.prepare(params.sizes, rows)
    report = em.measure(block, params, label_penalty, gaps)
    return memberships(report), report


def of_clusters(rows: Rows, params: Params, label_penalty: float = 0.0) -> tuple[NDArray, Report]:
    """The same by cluster, where one may have several components. It has the sum of their
    memberships, and the distance from the likeliest."""
    u, report = posterior(rows, params, label_penalty)
    if params.clusters is None:
        return u, report
    parts = [params.clusters == i for i in range(params.n_clusters)]
    logs = [np.logaddexp.reduce(report.u[:, own], axis=1) for own in parts]
    at = np.arange(len(u))
    q = [report.q[:, own][at, report.u[:, own].argmax(axis=1)] for own in parts]
    report = report._replace(u=np.column_stack(logs), q=np.column_stack(q))
    return memberships(report), report


def conditional(rows: Rows, params: Params, label_penalty: float = 0.0) -> tuple[Gaps, NDArray]:
    """The distributions of the numeric gaps, and every category's probability in every row.

    In cluster i a gap has ν + n_k degrees of freedom and the scale Λ_MM⁻¹·(ν + q)/(ν + n_k).
    """
    u, report = posterior(rows, params, label_penalty, gaps=True)
    n_gaps = count_by_row(rows.x != rows.x)
    row, freedom = np.arange(len(u)).repeat(n_gaps), params.dof + (rows.x.shape[1] - n_gaps)
    stretch = (params.dof + report.q) / freedom[:, None]
    return Gaps(
        u[row], report.means, report.scales * stretch[row], freedom[row]
    ), u @ params.probabilities


def hard_bounds(rows: Rows) -> NDArray:
    """Which numeric gaps, in row order, are bounded cells. Their distributions are yet to be
    cut."""
    missing = rows.x != rows.x
    if rows.bounds is None:
        return np.zeros(np.count_nonzero(missing), bool)
    return (rows.bounded() & ~rows.bounds[..., 2:].any(axis=2))[missing]


def completed(rows: Rows, params: Params, label_penalty: float = 0.0) -> NDArray:
    """The numeric cells, with each gap at the mean of its medians in the components."""
    x, gaps = rows.x.astype(np.float64), conditional(rows, params, label_penalty)[0]
    if rows.bounds is not None:
        hard = hard_bounds(rows)
        low, high = rows.bounds[x != x][hard, :2].T[..., None]
        cut = Truncated.of(gaps.means[hard], np.sqrt(gaps.scales[hard]), low, high)
        gaps.means[hard] = cut.quantile(0.5)
    x[x != x] = expected(gaps)
    return x


def blend(parts: list[Gaps]) -> Gaps:
    """An equal mixture of several models' distributions for the same gaps."""
    weights, means, scales, freedom = zip(*parts, strict=True)
    return Gaps(np.hstack(weights) / len(parts), np.hstack(means), np.hstack(scales), freedom[0])


def expected(gaps: Gaps) -> NDArray:
    """The conditional means."""
    return np.einsum("gi,gi->g", gaps.weights, gaps.means)


def variances(gaps: Gaps, mean: NDArray) -> tuple[NDArray, NDArray]:
    """The mean squared scale within the components, and the variance between them."""
    within = np.einsum("gi,gi->g", gaps.weights, gaps.scales)
    return within, np.einsum("gi,gi->g", gaps.weights, (gaps.means - mean[:, None]) ** 2)


def interval(gaps: Gaps, level: float) -> tuple[NDArray, NDArray]:
    """The central interval of each gap's distribution.

    Where the components mostly overlap, it is that of the one t distribution with their mean and
    variance.
    """
    mean = expected(gaps)
    within, between = variances(gaps, mean)
    between /= gaps.freedom / (gaps.freedom - 2)
    kinds, kind = np.unique(gaps.freedom, return_inverse=True)
    deviate = stdtrit(kinds, (1 + level) / 2)[kind]
    low, high = mean + np.outer([-1, 1], deviate * np.sqrt(within + between))
    apart = np.flatnonzero(between > within / 2)
    lumpy = Gaps(*(part[apart] for part in gaps))
    low[apart] = _quantile(lumpy, (1 - level) / 2, -deviate[apart])
    high[apart] = _quantile(lumpy, (1 + level) / 2, deviate[apart])
    return np.minimum(low, mean), np.maximum(high, mean)


def weighty(weights: NDArray) -> tuple[NDArray, ...]:
    """The gap and the component of each weight that is not negligible."""
    return np.nonzero(weights >= min(_NEGLIGIBLE, 1 / weights.shape[1]))


def bisect(
    gap: NDArray, weights: NDArray, ends: NDArray, below: Callable[[NDArray], NDArray], level: float
) -> NDArray:
    """A quantile of each gap's distribution, between those of its components, which are the
    `ends`."""
    if not len(gap):
        return np.empty(0)
    firsts = np.flatnonzero(np.diff(gap, prepend=-1))
    low, high = np.minimum.reduceat(ends, firsts), np.maximum.reduceat(ends, firsts)
    target = level * np.add.reduceat(weights, firsts)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        short = np.bincount(gap, weights * below(middle[gap]), len(low)) < target
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return (low + high) / 2


def _quantile(gaps: Gaps, level: float, deviate: NDArray) -> NDArray:
    gap, part = weighty(gaps.weights)
    means, widths = gaps.means[gap, part], np.sqrt(gaps.scales[gap, part])
    freedom = gaps.freedom[gap]

    def below(values: NDArray) -> NDArray:
        t = (values - means) / widths
        # Wallace's (1959) normal deviate for a t value: good to 0.001, and far quicker.
        z = np.sqrt(freedom * np.log1p(t * t / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)
        return ndtr(np.copysign(z, t))

    return bisect(gap, gaps.weights[gap, part], means + widths * deviate[gap], below, level)


def pick(probabilities: NDArray, rng: np.random.Generator) -> NDArray:
    """One index for each row of probabilities."""
    drawn = rng.random((len(probabilities), 1)) * probabilities.sum(axis=1, keepdims=True)
    return np.minimum(
        (probabilities.cumsum(axis=1) < drawn).sum(axis=1), probabilities.shape[1] - 1
    )


def _without_bounds(rows: Rows, params: Params, cluster: NDArray, rng: np.random.Generator) -> Rows:
    """Draw the bounded and the low cells, in turns, each given those that were drawn before."""
    if rows.bounds is None:
        return rows
    rows = rows._replace(x=rows.x.astype(np.float64), bounds=(bounds := rows.bounds.copy()))
    turns = np.where(rows.bounded(), rows.bounded().cumsum(axis=1) % _TURNS, -1)
    for turn in np.unique(turns[turns >= 0]):
        missing, now = rows.x != rows.x, turns == turn
        gaps, hard = conditional(rows, params)[0], hard_bounds(rows)[now[missing]]
        at = np.flatnonzero(now[missing]), cluster[np.nonzero(now)[0]]
        low, high = np.where(hard, bounds[now][:, :2].T, [[-np.inf], [np.inf]])
        normal = Truncated.of(gaps.means[at], np.sqrt(gaps.scales[at]), low, high)
        rows.x[now] = normal.quantile(rng.uniform(1e-9, 1 - 1e-9, len(hard)))
    return rows._replace(bounds=None)


def draw(rows: Rows, params: Params, rng: np.random.Generator, label_penalty: float = 0.0) -> Rows:
    """The rows, their gaps drawn jointly from the conditional distribution.

    A draw from a whole cluster, less its own conditional mean, has the conditional covariance.
    """
    cluster = pick(posterior(rows, params, label_penalty)[0], rng)
    rows = _without_bounds(rows, params, cluster, rng)
    (u, report), missing = posterior(rows, params, gaps=True), rows.x != rows.x
    row = np.nonzero(missing)[0]
    noise = np.empty(rows.x.shape)
    for i in range(len(params.shares)):
        noise[cluster == i] = params.scales.draw(i, int((cluster == i).sum()), rng)
    whole = params.centres[cluster] + noise
    echo = posterior(rows._replace(x=np.where(missing, np.nan, whole)), params, gaps=True)[1]
    at = (np.arange(len(row)), cluster[row])
    q = report.q[np.arange(len(u)), cluster]
    stretch = np.sqrt((params.dof + q) / rng.chisquare(params.dof + (~missing).sum(axis=1)))
    x, codes = rows.x.astype(np.float64), rows.codes.copy()
    x[missing] = report.means[at] + stretch[row] * (whole[missing] - echo.means[at])
    for j, (end, size) in enumerate(zip(np.cumsum(params.sizes), params.sizes, strict=True)):
        codes[:, j] = pick(params.probabilities[cluster, end - size : end], rng)
    return rows._replace(x=x, codes=np.where(rows.codes < 0, codes, rows.codes))
