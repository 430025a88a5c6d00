"""Conditional residuals: how far each cell lies from what the others of its row predict.

With Λ the precision of a row's exact cells and g = Λe, cell j lies z = g_j/√Λ_jj deviations from
the value that the others predict. That catches a sensor stuck at an ordinary value.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri, stdtrit

from gapmeans.blocks.rows import Rows
from gapmeans.mixture import predictive
from gapmeans.mixture.covariances import LowRank
from gapmeans.mixture.cross_prediction import pulls
from gapmeans.mixture.em import Params

_LEVEL = 0.005
"""The share of a t distribution's own rows that would pass each of the two limits."""
_USUAL_SHARE, _MARGIN = 0.9, 1.4
"""Under a normal distribution, the limits are about this many times what that share of rows stay
under."""


def _rarities(probabilities: NDArray, one_row: float) -> NDArray:
    """The z² of each level of a category column: −2 ln of its tail probability.

    That is the chance of any level as rare. By Good and Turing, new rows have the levels that were
    seen r times as often as the fit's rows had those seen r + 1 times, so the tail reaches one row
    further. It is at least the level's probability over the commonest's.
    """
    ordered = np.sort(probabilities)
    tails = ordered.cumsum()[np.searchsorted(ordered, probabilities + one_row, "right") - 1]
    return -2 * np.log(np.clip(tails, probabilities / ordered[-1], 1.0))


def deviations(
    rows: Rows, params: Params, cluster: int, n_rows: float | None = None
) -> tuple[NDArray, NDArray]:
    """Under one cluster, each cell's z², numbers first, and each row's squared distance.

    A gap has 0. `n_rows` is as in `Surprise`.
    """
    e, g, diagonal = pulls(rows.x, params, cluster)
    squares = g * g / diagonal
    one_row, rare = 1 / (n_rows or np.inf) / params.shares[cluster], np.zeros(rows.codes.shape)
    for j, probabilities in enumerate(
        np.split(params.probabilities[cluster], np.cumsum(params.sizes))[:-1]
    ):
        rare[:, j] = np.append(_rarities(probabilities, one_row), 0.0)[rows.codes[:, j]]
    return np.hstack([squares, rare]), np.maximum(np.einsum("kj,kj->k", e, g), 0.0)


@lru_cache(maxsize=16)
def _limits(dof: float, width: int) -> tuple[NDArray, NDArray]:
    """By the number of cells, the limits on the largest z² and on the squared distance."""
    n = np.maximum(np.arange(width + 1.0), 1)
    return stdtrit(dof + n - 1, _LEVEL / n / 2) ** 2, n * fdtri(n, dof, 1 - _LEVEL)


class Measured(NamedTuple):
    """Rows in their likeliest clusters."""

    excess: NDArray
    """The largest deviation of a cell, or the whole row's distance, over its limit."""
    summed: NDArray
    """The sum of the cells' deviations."""
    bounded: NDArray
    """The excess of each bounded cell."""


class Surprise(NamedTuple):
    """A mixture over all the columns, and a factor on the limits that its t distribution gives."""

    params: Params
    limit: float = 1.0
    n_rows: float | None = None
    """The rows that its categories' probabilities were counted on, if that is known."""

    def measured(self, rows: Rows) -> Measured:
        """Measure rows as the mixture sees them."""
        params, p = self.params, rows.x.shape[1]
        labels, exact = (
            predictive.posterior(rows, params)[0].argmax(axis=1),
            (rows.x == rows.x).sum(1),
        )
        number, category, q, summed = np.zeros((4, len(labels)))
        for i in np.unique(labels).tolist():
            own = labels == i
            squares, q[own] = deviations(rows.take(own), params, i, self.n_rows)
            number[own] = squares[:, :p].max(axis=1, initial=0.0)
            category[own] = squares[:, p:].max(axis=1, initial=0.0)
            summed[own] = np.sqrt(squares).sum(axis=1)
        number *= (params.dof + exact - 1) / (params.dof + np.maximum(q - number, 0.0))
        of_cell, of_row = _limits(params.dof, p + len(params.sizes))
        of_cell, bounded = of_cell[rows.observed()], self._bounded(rows, labels)
        worst = np.maximum(np.maximum(number, category), bounded.max(axis=1, initial=0.0) ** 2)
        excess = np.sqrt(np.maximum(worst / of_cell, q / of_row[exact])) / self.limit
        summed += bounded.sum(axis=1)
        return Measured(excess, summed, bounded / np.sqrt(of_cell)[:, None] / self.limit)

    def excess(self, rows: Rows) -> NDArray:
        """See `Measured`."""
        return self.measured(rows).excess

    def _bounded(self, rows: Rows, labels: NDArray) -> NDArray:
        """How many deviations each bounded cell's interval lies from the value expected."""
        found = np.zeros(rows.x.shape)
        if rows.bounds is not None and len(some := np.flatnonzero(rows.bounded().any(axis=1))):
            part = rows.take(some)
            gaps, (row, column) = (
                predictive.conditional(part, self.params)[0],
                np.nonzero(np.isnan(part.x)),
            )
            own, cells = (np.arange(len(row)), labels[some[row]]), (some[row], column)
            apart = np.clip(gaps.means[own], *rows.bounds[cells][:, :2].T) - gaps.means[own]
            found[cells] = predictive.hard_bounds(part) * np.abs(apart) / np.sqrt(gaps.scales[own])
        return found

    def suspects(self, rows: Rows) -> NDArray:
        """For each cell, how likely its row would be, in any cluster, were the cell as expected.

        A faulty cell may have drawn its row into another cluster.
        """
        params, p, best = self.params, rows.x.shape[1], np.array(-np.inf)
        logs, exact = (
            predictive.posterior(rows, params)[1].u,
            (rows.x == rows.x).sum(1, keepdims=True),
        )
        for i in range(len(params.shares)):
            gains, q = deviations(rows, params, i, self.n_rows)
            others = params.dof + np.maximum(q[:, None] - gains[:, :p], 0.0)
            gains[:, :p] = (params.dof + exact) * np.log1p(gains[:, :p] / others)
            best = np.maximum(best, logs[:, i, None] + gains / 2)
        return best


def limit(rows: Rows, params: Params, counted: float | None) -> float:
    """The `limit` that suits the rows to which a mixture was fitted. `counted` is its `n_rows`.

    It rises where their tails are heavier than the distribution's, and falls only as far as nearly
    all of them allow. New rows fit worse than these, by the share of a cluster's rows that it has
    columns.
    """
    scores, levels = Surprise(params, 1.0, counted).excess(rows), (_USUAL_SHARE, 1 - _LEVEL)
    usual, rare = _MARGIN * np.quantile(scores, levels, weights=rows.weights, method="inverted_cdf")
    scales, n_rows = params.scales, rows.total(np.ones(len(scores)))
    learnt = scales.loadings.shape[1] if isinstance(scales, LowRank) else rows.x.shape[1]
    optimism = 1 + min(learnt * len(params.shares) / n_rows, 1.0)
    return float(max(usual, min(rare, 1.0)) * optimism) or 1.0
