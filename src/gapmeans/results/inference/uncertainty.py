"""How the error in a mixture's parameters carries into means that rest on its memberships.

With t_ik the complete-data score of row i in cluster k, the row's own score is s_i = Σ_k u_ik·t_ik,
and its memberships have the slopes ∂u_ik/∂θ = u_ik·(t_ik − s_i). A row moves the parameters by
I⁻¹·s_i, with I = Σ_i s_i·s_iᵀ, and so moves any sum over the memberships: the delta method. Only
the span of the scores matters, so expected sufficient statistics stand in for them.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows
from gapmeans.mixture import predictive
from gapmeans.mixture.covariances import Full
from gapmeans.mixture.em import Params
from gapmeans.mixture.model import Mixture
from gapmeans.transforms.truncated import Truncated

_MOST_PARAMETERS = 400
"""Beyond this many, or one for every two rows, those that matter least count as known."""
_LEVELS = (np.arange(8) + 0.5) / 8
"""The quantiles that stand for a bounded cell's distribution."""


def _residuals(rows: Rows, params: Params) -> tuple[NDArray, NDArray, NDArray]:
    """Rows × clusters × numbers: each cell's expected residual and its variance; and τ, the
    weight that a t distribution gives the row."""
    report, missing = predictive.posterior(rows, params, gaps=True)[1], rows.x != rows.x
    means, spreads = report.means.copy(), report.scales.copy()
    if rows.bounds is not None and (hard := predictive.hard_bounds(rows)).any():
        low, high = rows.bounds[missing][hard, :2].T[..., None]
        normal = Truncated.of(means[hard], np.sqrt(spreads[hard]), low, high)
        points = np.array([normal.quantile(level) for level in _LEVELS])
        means[hard], spreads[hard] = points.mean(axis=0), points.var(axis=0)
    cells = np.repeat(rows.x[..., None].astype(np.float64), len(params.shares), axis=2)
    variances = np.zeros(cells.shape)
    cells[missing], variances[missing] = means, spreads
    tau = (params.dof + (~missing).sum(axis=1, keepdims=True)) / (params.dof + report.q)
    return cells.transpose(0, 2, 1) - params.centres, variances.transpose(0, 2, 1), tau[..., None]


def _statistics(model: Mixture, rows: Rows, u: NDArray) -> tuple[NDArray, NDArray]:
    """Rows × clusters × parameters: for those that each cluster has, and those that all share."""
    params, (n, c), p = model.params, u.shape, rows.x.shape[1]
    shared = model.structure in ("spherical", "shared-diagonal", "shared", "low-rank")
    each, room = 1 if shared else c, min(_MOST_PARAMETERS, n // 2) - c
    costs = np.r_[np.full(p, c + each), c * params.sizes]
    order = np.argsort(-model.importances[model.relevant], kind="stable")
    kept = np.sort(order[costs[order].cumsum() <= room])
    numbers, room = kept[kept < p], room - costs[kept].sum()

    residuals, variances, tau = _residuals(rows, params)
    residuals, variances = residuals[..., numbers], variances[..., numbers]
    first, second = [tau * residuals], [tau * residuals**2 + variances]
    if isinstance(params.scales, Full) and each * len(numbers) * (len(numbers) - 1) <= 2 * room:
        pairs = combinations(range(len(numbers)), 2)
        second += [tau * residuals[..., [i]] * residuals[..., [j]] for i, j in pairs]
    starts = np.cumsum(params.sizes) - params.sizes
    for j in kept[kept >= p] - p:
        codes, levels = rows.codes[:, j, None, None], np.arange(params.sizes[j])
        first.append(
            (codes >= 0) * ((codes == levels) - params.probabilities[:, starts[j] + levels])
        )

    def centred(parts: list[NDArray]) -> NDArray:
        joined = np.concatenate(parts, axis=2)
        return joined - np.einsum("nk,nkf->kf", u / (u.sum(axis=0) + 1e-300), joined)

    own = [np.ones((n, c, 1)), centred(first if shared else first + second)]
    return np.concatenate(own, axis=2), centred(second) if shared else np.empty((n, c, 0))


class Influence:
    """What each of some rows does to the parameters. `rows` are scaled, and none is empty."""

    def __init__(self, model: Mixture, rows: Rows, u: NDArray, weights: NDArray) -> None:
        self._weights, mass = weights[:, None], weights[:, None] * u
        self._own, self._common = _statistics(model, model.enter(rows), u)
        scores = self._summed(u)
        scores -= weights @ scores / weights.sum()
        # One row's worth of information, which is also the fit's prior, keeps I invertible.
        prior = np.r_[
            np.einsum("nk,nkf->kf", mass / (mass.sum(axis=0) + 1e-300), self._own**2).ravel(),
            np.einsum("nk,nkf->f", mass / mass.sum(), self._common**2),
        ]
        weighted = self._weights * scores
        information = weighted.T @ scores + np.diag(prior + 1e-9)
        self._moves = np.linalg.solve(information, weighted.T).T

    def _summed(self, factors: NDArray) -> NDArray:
        """Σ_k factors_ik·t_ik, rows × parameters."""
        own = (factors[..., None] * self._own).reshape(len(factors), -1)
        return np.hstack([own, np.einsum("nk,nkf->nf", factors, self._common)])

    def on(self, values: NDArray, u: NDArray, factors: NDArray) -> NDArray:
        """Each row's effect, through the parameters, on Σ_i w_i·values_i·Σ_k factors_k·u_ik.

        `values` and the result are rows × sums.
        """
        slopes = self._summed(u * (factors - (u @ factors)[:, None]))
        return self._moves @ (slopes.T @ (self._weights * values))
