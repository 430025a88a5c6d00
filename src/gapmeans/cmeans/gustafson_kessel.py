"""Gustafson–Kessel: c-means in which each cluster has its own ellipsoid, of volume 1.

d_ik = (p/n_k)·det(C_i)^(1/p)·(the Mahalanobis distance on the observed cells). Gaps enter the
centres and covariances by their conditional means and covariances, as in the mixture.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import Fit, Swept, iterate
from gapmeans.blocks.local import Blocks
from gapmeans.blocks.means import ratio
from gapmeans.blocks.rows import Rows, coverage
from gapmeans.cmeans.kernels.memberships import assign
from gapmeans.cmeans.rules import Baseline, Choices, Params, sharing
from gapmeans.cmeans.tiles import State, tile, untile
from gapmeans.mixture import ellipsoids
from gapmeans.mixture.covariances import Diagonal, Full, Scales, Structure
from gapmeans.mixture.ellipsoids import Block, Layout, Moments

_GAUSSIAN = 1e30
"""Degrees of freedom at which every weight τ is exactly 1."""

prepare = partial(ellipsoids.prepare, np.empty(0, np.intp))


def _lay_out(params: Params) -> tuple[Layout, NDArray]:
    """The clusters as Gaussian components, and det(C_i)^(1/p)."""
    assert params.covariances is not None
    count, width = params.centres.shape
    components = ellipsoids.components_of(params.centres, params.covariances, _GAUSSIAN)
    volumes = np.exp(-2 * components.offsets / width)
    return Layout(components, ellipsoids.prior_of(np.zeros(count))), volumes


def _assign(block: Block, q: NDArray, volumes: NDArray, choices: Choices) -> tuple[State, float]:
    n, cover = len(q), coverage(block.x)
    height = n // 8 * 8 + 8
    d = tile(ratio(q * volumes, cover[:, None], np.zeros(1)), 0.0, height)
    labels, weights = tile(np.column_stack([block.y, block.weights]), -1, height)[0]
    u, um, spare = np.empty((3, *d.shape))
    rule, noise_share = sharing(choices), np.empty(height)
    objective = assign(
        d[0], labels, np.maximum(weights, 0), rule, volumes, u[0], um[0], spare[0], noise_share
    )
    return {"u": untile(u, n), "d": untile(d, n), "um": untile(um, n)}, objective


def _summarize(
    layout: Layout, volumes: NDArray, choices: Choices, block: Block, _: Any
) -> tuple[Moments, None]:
    found, objective = _assign(block, ellipsoids.measure(block, layout).q, volumes, choices)
    sums = ellipsoids.summarize(block, layout, found["um"])
    return sums._replace(scalars=np.array([objective])), None


def _conditioned(covariances: NDArray) -> NDArray:
    """Floor the eigenvalues where a matrix is too near singular to invert; 0 becomes I."""
    values, vectors = np.linalg.eigh(covariances)
    top = values[:, -1:]
    floored = np.where(top > 0, np.maximum(values, top * 1e-13), 1.0)
    rebuilt = vectors * floored[:, None] @ vectors.transpose(0, 2, 1)
    return np.where((floored != values).any(axis=1)[:, None, None], rebuilt, covariances)


class Run:
    """One fit, over prepared blocks."""

    def __init__(self, blocks: Blocks, choices: Choices, baseline: Baseline) -> None:
        self.blocks, self.choices, self.baseline = blocks, choices, baseline

    def begin(self, params: Params, hard: bool = False, filled: NDArray | None = None) -> Params:
        """Start from centres and spheres. The other arguments concern fills, and there are none."""
        c, p = params.centres.shape
        wide = self.choices.safeguards and p > ellipsoids.MOST_CORRELATED
        spheres = (Diagonal if wide else Full).unit(c, p)
        spheres.variances[:] = self.baseline.variance.mean() if self.choices.safeguards else 1.0
        return params._replace(covariances=spheres)

    def _sums(self, params: Params) -> Moments:
        return self.blocks.sweep(partial(_summarize, *_lay_out(params), self.choices), None)[0]

    def sweep(self, params: Params) -> Swept:
        """Memberships, then centres and covariances."""
        assert params.covariances is not None
        sums, form = self._sums(params), type(params.covariances)
        centres, scatter = ellipsoids.recentre(params.centres, sums, form)
        if self.baseline.floor is None:
            own = ratio(scatter[0], sums.mass[:, None, None], params.covariances[0])
            covariances: Scales = Full(_conditioned(own))
        else:
            floor = self.baseline.floor * self.baseline.variance
            shape = Structure("shrunk", form, pooling=centres.shape[1])
            covariances = shape.regularise(scatter, sums.mass, floor)
        variance = self.baseline.variance.mean()
        shift = max(
            np.abs(centres - params.centres).max() / np.sqrt(variance),
            np.abs(covariances[0] - params.covariances[0]).max() / variance,
        )
        return Swept(Params(centres, covariances=covariances), float(sums.scalars[0]), shift)

    def finish(self, params: Params, max_iter: int, tol: float, announce: bool = False) -> Fit:
        """Sweep to the end, and measure the objective there."""
        fit = iterate(self.sweep, params, max_iter, tol, None, announce)
        return fit.ending_at(float(self._sums(fit.params).scalars[0]))


def evaluate(rows: Rows, choices: Choices, params: Params, fill: bool = False) -> State:
    """Score rows: `u`, `d`, `um` and, if asked, `x` with its conditional means blended."""
    block, (layout, volumes) = prepare(rows), _lay_out(params)
    report = ellipsoids.measure(block, layout, gaps=fill)
    found, _ = _assign(block, report.q, volumes, choices)
    if fill:
        found["x"], gaps = block.x.astype(np.float64), np.nonzero(block.x != block.x)
        um = found["um"][gaps[0]]
        found["x"][gaps] = ratio((um * report.means).sum(axis=1), um.sum(axis=1), np.zeros(1))
    return found
