"""Passes over rows for the low-rank form, Σ_i = WΩ_iWᵀ + Ψ, by matrix products.

For a row's exact cells O and residual e, let M = Ω⁻¹ + W_OᵀΨ_O⁻¹W_O and h = W_OᵀΨ_O⁻¹e. Its squared
distance is eᵀΨ_O⁻¹e − hᵀM⁻¹h, and its factors have mean M⁻¹h and scale M⁻¹. Bounded cells then
narrow that distribution. The update regresses each column on the clusters and the factors.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from gapmeans.blocks.local import remembered
from gapmeans.mixture import ellipsoids
from gapmeans.mixture.covariances import LowRank
from gapmeans.mixture.ellipsoids import Block
from gapmeans.mixture.kernels import masked
from gapmeans.mixture.kernels.factors import Scratch, Sited, narrow_factors
from gapmeans.mixture.kernels.matrices import invert_each
from gapmeans.simd.lanes import LONG, QUAD, WIDE, aligned, padded

MOST_FACTORS, _ROWS_PER_FACTOR, _TURNS = 24, 8, 6
_LINES = 16
_NEGLIGIBLE = 1e-14
_PRIOR_ROWS = 1.0
"""Means and loadings are drawn towards 0 as if by this many rows."""
_POOLING = 4.0
"""The columns' common noise counts for this many cells of each."""
_SLOW_WIDTH = 48
"""Plain EM moves a t distribution's scale by ν/(ν + p) of the way a sweep. Up to this many columns
that will do, and keeps in step with the other structures, with which this one is compared."""


class Regressions(NamedTuple):
    """Sums for each column's regression on a = (the cluster's indicator, the factors)."""

    normal: NDArray
    """Σ uτ·aaᵀ over the rows that have the column: its clusters', mixed and factors' parts."""
    right: NDArray
    squares: NDArray
    cells: NDArray


class _Summands(NamedTuple):
    """What `by_row` takes for each column, or `by_column` for each row, padded for them."""

    terms: NDArray
    totals: NDArray
    slopes: NDArray
    factors: NDArray
    widths: tuple[int, int]

    @classmethod
    def of(cls, terms: list[NDArray], slopes: NDArray, factors: NDArray) -> "_Summands":
        width = sum(part.shape[1] for part in terms)
        wide = aligned(len(slopes), -(-width // LONG) * LONG)
        np.concatenate([*terms, np.zeros((len(wide), -width % LONG))], axis=1, out=wide)
        laid = padded(slopes, WIDE), padded(factors, LONG)
        return cls(wide, np.ones(len(wide)) @ wide, *laid, (width, slopes.shape[1]))

    def summed(self, product: Callable, x: NDArray, size: int) -> tuple[NDArray, NDArray, NDArray]:
        """`size` results each: Σ terms, Σ x·slopes and Σ x²·factors, over the exact cells."""
        lines = padded(np.zeros((_LINES + 1, x.shape[1])), LONG)
        gaps = np.zeros((-(-len(self.terms) // masked.WORD), size), np.int64)
        work = masked.Scratch(lines[:-1], lines[-1], gaps)
        whole = -(-size // LONG) * LONG
        exact, projected = aligned(size, len(self.totals)), aligned(whole, self.slopes.shape[1])
        exact[:], projected[:], squares = self.totals, 0.0, np.zeros(whole)
        product(x, self.terms, self.slopes, self.factors, work, (exact, projected, squares))
        return exact[:, : self.widths[0]], projected[:size, : self.widths[1]], squares[:size]


class Clusters:
    """The clusters' distributions, with what all blocks need of them."""

    def __init__(self, centres: NDArray, scales: LowRank, dof: float) -> None:
        self.centres, self.scales, self.dof = centres, scales, dof
        p, loadings, noise = len(scales.noise), scales.loadings, scales.noise[:, None]
        self.pairs = np.einsum("ja,jb->jab", loadings, loadings).reshape(p, -1)
        scaled, own = loadings / noise, centres.T / noise
        shifts = np.einsum("ji,ja->jia", centres.T, scaled).reshape(p, -1)
        terms = [self.pairs / noise, shifts, centres.T * own, np.log(noise), np.ones((p, 1))]
        self.summands = _Summands.of(terms, np.hstack([scaled, own]), 1 / scales.noise)


class Pass:
    """The rows of a block under each cluster."""

    def __init__(self, block: Block, clusters: Clusters) -> None:
        self.block, self.centres, self.scales = block, clusters.centres, clusters.scales
        self._pairs, factors, dof = clusters.pairs, self.scales.factors, clusters.dof
        n, c, (p, rank) = len(block.x), len(self.centres), self.scales.loadings.shape
        exact, projected, own = clusters.summands.summed(masked.by_row, block.x, n)
        gram, shifts, squares, log_noise, count = np.hsplit(
            exact, np.cumsum([rank**2, c * rank, c, 1])
        )
        along, cross = np.hsplit(projected, [rank])
        h = along[:, None] - shifts.reshape(n, c, rank)
        self.doubt = gram.reshape(n, 1, rank, rank) + np.linalg.inv(factors)
        log_det = np.empty(self.doubt.shape[:2])
        invert_each(self.doubt.reshape(log_det.size, rank, rank), np.empty(rank), log_det.ravel())
        shared = len(factors) == 1
        self.z = h @ self.doubt[:, 0] if shared else (h[:, :, None] @ self.doubt)[:, :, 0]
        squares += own[:, None] - 2 * cross
        self.q = np.maximum(squares - np.einsum("kif,kif->ki", h, self.z), 0.0)
        self.count, self.stretch = count[:, 0], (dof + self.q) / (dof + count)
        log_det += np.linalg.slogdet(factors)[1] + log_noise
        constant = ellipsoids.normalisers(dof, p)[count.astype(np.intp)]
        self.log_density = constant - (log_det + (dof + count) * np.log1p(self.q / dof)) / 2
        self.sited = np.flatnonzero(np.isfinite(block.sites[:, :2]).any(axis=1))
        if len(self.sited):
            self._narrow()

    @remembered
    def missing(self) -> NDArray:
        """Which cells are not exact."""
        return np.isnan(self.block.x)

    def _narrow(self) -> None:
        n, c, rank = self.z.shape
        lanes = np.minimum(np.arange(-(-c // QUAD) * QUAD), c - 1)
        self.row, self.column = (at[self.sited] for at in np.nonzero(self.missing))
        firsts, moments = (
            self.row.searchsorted(np.arange(n + 1)),
            np.empty((len(self.row), 5, len(lanes))),
        )
        shapes = (rank,), (rank, rank), (rank,), (self.block.most_gaps, 3)
        self.doubt = np.broadcast_to(self.doubt, (n, c, rank, rank)).copy()
        self.z = np.ascontiguousarray(self.z)
        narrow_factors(
            Sited(self.block.sites[self.sited], self.column, firsts, moments),
            tuple(np.array(a, order="C") for a in (self.centres[lanes].T, *self.scales[:2])),
            np.ascontiguousarray(self.stretch[:, lanes]),
            self.z,
            self.doubt,
            self.log_density,
            Scratch(*(aligned(*shape, QUAD) for shape in shapes)),
        )
        *self._free, self.means, self.variances, self._left = moments.transpose(1, 0, 2)[..., :c]

    def gaps(self) -> tuple[NDArray, NDArray]:
        """Each gap's means and scales. Those of a bounded cell are yet to be cut to its bounds."""
        loadings, noise, _ = self.scales
        cells = np.flatnonzero(self.missing)
        columns = cells % len(noise)
        means, scales = np.empty((2, len(self.centres), len(cells)))
        for i, centre in enumerate(self.centres):
            means[i] = (self.z[:, i] @ loadings.T).take(cells) + centre[columns]
        for i in range(self.doubt.shape[1]):
            doubt = self.doubt[:, i].reshape(len(self.z), -1) @ self._pairs.T
            scales[i:] = doubt.take(cells) + noise[columns]
        means, scales = means.T.copy(), scales.T.copy()
        if len(self.sited):
            soft = self.block.sites[self.sited, 3:] > 0
            means[self.sited], variances = np.where(soft, (self.means, self.variances), self._free)
            scales[self.sited] = variances / self.stretch[self.row]
        return means, scales

    def sums(self, u: NDArray) -> Regressions:
        """The sums for weighted memberships."""
        (n, p), weights = self.block.x.shape, u / self.stretch
        mixed, mass = weights[:, :, None] * self.z, u.sum(axis=1, keepdims=True)
        doubt = self.doubt.reshape(*self.doubt.shape[:2], -1)
        doubt = (mass if doubt.shape[1] == 1 else u)[:, None] @ doubt
        factors = (mixed.transpose(0, 2, 1) @ self.z).reshape(n, -1) + doubt[:, 0]
        terms = [weights, mixed.reshape(n, -1), factors, mass]
        slopes = np.hstack([weights, np.einsum("kif->kf", mixed)])
        summands = _Summands.of(terms, slopes, weights.sum(axis=1))
        normal, right, squares = summands.summed(masked.by_column, self.block.x, p)
        if len(self.sited):
            columns, places = np.unique(self.column, return_inverse=True)
            sited = np.zeros((len(columns), n))
            sited[places, self.row] = 1.0
            normal[columns] += sited @ np.hstack(terms)
            right[columns] += self._sited_products(u, mixed, columns, places)
            second = (weights[self.row] * (self.means**2 + self.variances)).sum(axis=1)
            squares += np.bincount(self.column, second, len(squares))
        return Regressions(normal[:, :-1], right, squares, normal[:, -1])

    def _sited_products(
        self, u: NDArray, mixed: NDArray, columns: NDArray, places: NDArray
    ) -> NDArray:
        """Σ uτ·E[xa] over the bounded and low cells, each of which covaries with the factors.

        The cells have their `places` among some `columns`. Over many columns a row's memberships
        are nearly all zero, so each cluster takes only its own rows.
        """
        (n, c, rank), width = self.z.shape, len(columns)
        right, shared = np.zeros((width, c + rank)), np.zeros((width, rank * rank))
        means, left = np.zeros((2, n, width))
        for i in range(c):
            own = u[:, i] > _NEGLIGIBLE * u[:, i].max()
            cells = np.flatnonzero(own[self.row])
            at = self.row[cells], places[cells]
            means[at], left[at] = self.means[cells, i], self._left[cells, i]
            right[:, i] = u[own, i] / self.stretch[own, i] @ means[own]
            right[:, c:] += means[own].T @ mixed[own, i]
            shared += (left[own].T * u[own, i]) @ self.doubt[own, i].reshape(-1, rank * rank)
        loadings = self.scales.loadings[columns]
        right[:, c:] += np.einsum("jab,jb->ja", shared.reshape(-1, rank, rank), loadings)
        return right


def _solved(own: NDArray, mixed: NDArray, factors: NDArray, right: NDArray) -> NDArray:
    """Each column's regression. The clusters' part is diagonal, so it is eliminated first."""
    (p, count, rank), own = mixed.shape, own + _PRIOR_ROWS
    shares, means = mixed / own[:, :, None], right[:, :count] / own
    rest = factors + _PRIOR_ROWS * np.eye(rank) - mixed.transpose(0, 2, 1) @ shares
    invert_each(rest, np.empty(rank), np.empty(p))
    left = right[:, count:] - np.einsum("ji,jia->ja", means, mixed)
    loadings = np.einsum("jab,jb->ja", rest, left)
    return np.hstack([means - np.einsum("jia,ja->ji", shares, loadings), loadings])


def update(sums: Regressions, count: int, floor: NDArray) -> tuple[NDArray, LowRank]:
    """The centres and scales.

    The factors' means and covariance, and with many columns the mean of τ, are estimated
    too and folded into the rest, which speeds EM up (parameter expansion; Liu, Rubin and Wu 1998).
    """
    p, size = sums.right.shape
    rank = size - count
    own, mixed, factors = np.hsplit(sums.normal, [count, count + count * rank])
    solved = _solved(own, mixed.reshape(p, count, rank), factors.reshape(p, rank, rank), sums.right)
    left = sums.squares - np.einsum("ja,ja->j", solved, sums.right + _PRIOR_ROWS * solved)
    left, freedom = np.maximum(left, 0.0), np.maximum(sums.cells - size, sums.cells / 2)
    noise = (left + _POOLING * left.sum() / max(freedom.sum(), 1e-300)) / (freedom + _POOLING)
    weights, moved = (own + _PRIOR_ROWS).sum(axis=0), mixed.sum(axis=0).reshape(count, rank)
    drift, loadings = moved / weights[:, None], solved[:, count:]
    centres = np.ascontiguousarray(solved[:, :count].T + drift @ loadings.T)
    scatter = factors.sum(axis=0).reshape(rank, rank) - drift.T @ moved + _PRIOR_ROWS * np.eye(rank)
    total = (own if p > _SLOW_WIDTH else sums.cells).sum() + _PRIOR_ROWS
    loadings = loadings @ np.linalg.cholesky(scatter / total)
    noise *= (sums.cells.sum() + _PRIOR_ROWS) / total
    return centres, LowRank(loadings, noise + floor, np.eye(rank)[None])


def start(residuals: NDArray, floor: NDArray) -> LowRank:
    """The factors of rows with gaps: as many as stand out from the noise, and at least one.

    In units of each column's noise, noise alone has no variance beyond (1 + √(p/n))² along any axis
    (Marchenko and Pastur 1967). Noise and factors are found by turns, on the leading axes.
    """
    (n, p), seen = residuals.shape, residuals == residuals
    cover, filled = np.maximum(seen.mean(axis=0), 1e-9), np.where(seen, residuals, 0.0)
    variances = np.einsum("kj,kj->j", filled, filled) / n / cover + floor
    unit = np.sqrt(variances * cover)
    most = max(min(MOST_FACTORS, n // _ROWS_PER_FACTOR, p // 2), 1)
    rough = np.divide(filled, unit, dtype=np.float32)
    _, lengths, axes = randomized_svd(rough, most, n_iter=3, random_state=0)
    leading, noise = axes * lengths[:, None] / np.sqrt(n), np.ones(p)
    for _ in range(_TURNS):
        along, turn = np.linalg.eigh(leading / noise @ leading.T)
        rank = max(int((along > (1 + np.sqrt(p / n)) ** 2).sum()), 1)
        shrunk = np.sqrt(np.maximum(1 - 1 / np.maximum(along[-rank:], 1.0), 1e-3))
        loadings = leading.T @ turn[:, -rank:] * shrunk
        noise = np.maximum(1 - (loadings**2).sum(axis=1), 1e-3)
    loadings *= (unit / cover.clip(0.05))[:, None]
    left = np.maximum(variances - (loadings**2).sum(axis=1), variances / 10)
    return LowRank(loadings, left, np.eye(rank)[None])
