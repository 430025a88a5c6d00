"""Weights that let a column's observed cells speak for its gaps too.

Gaps may follow other cells, as dropout follows the last visit. So within each cluster, every cell
is predicted from the rest of its row, whether it was observed or not. The observed cells are then
weighted until their predictions average what those of all rows do: calibration (Deville and
Särndal 1992). That is right if the predictions are, and also if the gaps are wholly at random,
however wrong the predictions. No fill enters a figure.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows
from gapmeans.mixture import ellipsoids, em, predictive
from gapmeans.mixture.cross_prediction import pulls
from gapmeans.mixture.selection import rules
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.scales import Candidates
from gapmeans.transforms.logarithm import LogScale

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_ROUNDS, _TOLERANCE = 40, 2e-3
_PILE = 0.05
"""A column with this share of its cells at one end is left on its own scale."""
_LEAST_CELLS = 5


class Factors(NamedTuple):
    """For some rows of one cluster."""

    linear: NDArray
    """Rows × columns: on the weights, for means. Far from the gaps, one may be negative."""
    variances: NDArray
    """On the variance of each column's observed cells."""

    @property
    def positive(self) -> NDArray:
        """Nearly the same, by exponential tilting: for quantiles."""
        return np.exp(np.clip(self.linear - 1, -5, 5))


def _scales(z: NDArray, u: NDArray) -> LogScale:
    ends = np.fmin.reduce(z, axis=0), np.fmax.reduce(z, axis=0)
    piled = np.maximum(*((z == end).sum(axis=0) for end in ends)) > _PILE * (z == z).sum(axis=0) + 1
    return Candidates(Rows.of(np.where(piled, np.nan, z)), np.random.default_rng(0)).best(u)


class Predictor:
    """Correlated columns in given clusters, fitted to some rows with NaN for their gaps."""

    def __init__(self, x: NDArray, u: NDArray, weights: NDArray) -> None:
        count = np.maximum((x == x).sum(axis=0), 1)
        self._offset = np.nansum(x, axis=0) / count
        self._spread = np.sqrt(np.nansum((x - self._offset) ** 2, axis=0) / count)
        self._spread[self._spread == 0] = 1.0
        self._log_scale = _scales((x - self._offset) / self._spread, u)
        rows, none = self._rows(x)._replace(weights=weights / weights.mean()), np.empty(0, np.intp)
        explorer = Explorer(rows, em.Setting(ellipsoids.floors(rows.x), none, none), 1)
        name = "low-rank" if explorer.p > rules.MANY_COLUMNS else "shrunk"
        given = explorer.block, u, explorer.shape(name, u.shape[1]), explorer.setting
        self._params = em.from_weights(*given, rules.DOFS[-1], _ROUNDS, _TOLERANCE)

    def _rows(self, x: NDArray) -> Rows:
        return self._log_scale.apply(Rows.of((x - self._offset) / self._spread))

    def _predicted(self, x: NDArray, cluster: int) -> tuple[NDArray, NDArray]:
        """Each cell's mean and variance, given the others of its row."""
        rows, params = self._rows(x), em.select(self._params, np.array([cluster]))
        missing, logged = x != x, self._log_scale.columns
        _, pull, precision = pulls(rows.x, params, 0)
        means, variances = rows.x - pull / precision, 1 / precision
        report = predictive.posterior(rows, params, gaps=True)[1]
        means[missing], variances[missing] = report.means[:, 0], report.scales[:, 0]
        nodes = means[:, logged] + np.sqrt(variances[:, logged]) * _NODES[:, None, None]
        values, weights = (
            self._log_scale.backward(nodes, logged),
            _NODE_WEIGHTS / _NODE_WEIGHTS.sum(),
        )
        means[:, logged] = np.tensordot(weights, values, 1)
        variances[:, logged] = np.tensordot(weights, (values - means[:, logged]) ** 2, 1)
        return means, variances

    def factors(self, x: NDArray, mass: NDArray, cluster: int) -> Factors:
        """For rows that have this mass in a cluster."""
        (means, variances), seen = self._predicted(x, cluster), x == x
        every, observed = mass / mass.sum(), seen * mass[:, None]
        observed /= observed.sum(axis=0)
        means -= np.einsum("kj,kj->j", observed, means)
        shift, spread = every @ means, np.einsum("kj,kj->j", observed, means * means)
        whole = every @ (means * means + variances) - shift**2
        ratios = whole / (spread + np.einsum("kj,kj->j", observed, variances))
        able = ~seen.all(axis=0) & (seen.sum(axis=0) >= _LEAST_CELLS) & (spread > 1e-12)
        return Factors(1 + np.where(able, means * shift / spread, 0), np.where(able, ratios, 1))
