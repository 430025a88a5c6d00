"""The conditional mean and precision of each observed cell, given the others of its row.

With Λ the precision of the row's exact cells and g = Λe, cell j is predicted to lie at
x_j − g_j/Λ_jj, with the variance 1/Λ_jj.
"""

import numpy as np
from numpy.typing import NDArray

from gapmeans.mixture.covariances import Diagonal, LowRank
from gapmeans.mixture.em import Params

_CELLS = 2**20
"""In the arrays that one batch of small systems needs."""


def _correlated(precision: NDArray, e: NDArray, missing: NDArray) -> tuple[NDArray, NDArray]:
    """g and the diagonal of Λ. The gaps M take Λ_·M Λ_MM⁻¹ Λ_M· from the whole precision."""
    g, diagonal = e @ precision, np.tile(precision.diagonal(), (len(e), 1))
    counts = missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, 1 + len(alike) * count * len(precision) // _CELLS):
            gaps = np.nonzero(missing[rows])[1].reshape(len(rows), count)
            across = precision[gaps]
            solved = np.linalg.inv(precision[gaps[:, :, None], gaps[:, None]]) @ across
            g[rows] -= np.einsum("km,kmj->kj", g[rows[:, None], gaps], solved)
            diagonal[rows] -= np.einsum("kmj,kmj->kj", across, solved)
    return g, diagonal


def _factored(scales: LowRank, e: NDArray, missing: NDArray) -> tuple[NDArray, NDArray]:
    """The same for one cluster of the low-rank form."""
    (loadings, noise, factors), rank = scales, scales.loadings.shape[1]
    scaled = loadings / noise[:, None]
    pairs = (scaled[:, :, None] * scaled[:, None]).reshape(len(noise), -1)
    gram = (~missing * noise @ pairs).reshape(-1, rank, rank)
    doubt = np.linalg.inv(gram + np.linalg.inv(factors))
    g = e / noise - np.einsum("kf,kfh->kh", e @ scaled, doubt) @ scaled.T
    return g, 1 / noise - doubt.reshape(len(e), -1) @ pairs.T


def pulls(x: NDArray, params: Params, cluster: int) -> tuple[NDArray, NDArray, NDArray]:
    """The residuals e, with 0 for the gaps; g; and the diagonal of Λ, with 1 for the gaps."""
    missing = x != x
    e = np.where(missing, 0.0, x - params.centres[cluster])
    scales = params.scales.take(np.array([cluster]))
    if isinstance(scales, Diagonal):
        g, diagonal = e / scales.variances, 1 / scales.variances
    elif isinstance(scales, LowRank):
        g, diagonal = _factored(scales, e, missing)
    else:
        g, diagonal = _correlated(np.linalg.inv(scales.matrices[0]), e, missing)
    return e, np.where(missing, 0.0, g), np.where(missing, 1.0, diagonal)
