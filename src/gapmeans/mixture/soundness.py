"""Whether a fit can be reported: is it degenerate, and are its parameters identified?"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from gapmeans.mixture.covariances import Diagonal, LowRank, Structure
from gapmeans.mixture.em import Params, normalised

_FLAT = 1e-3
"""Of the clusters' average variance in the same direction."""
_MOST_PARAMETERS = 600
"""Past this many, a test of rank costs more than the fit."""


def degeneracy(params: Params, shape: Structure, n_rows: float, least: float) -> str | None:
    """What makes a maximum spurious, if anything does. Variances cannot fall below `least`."""
    sizes, scales, width = params.shares * n_rows, params.scales, params.centres.shape[1]
    if sizes.min() < 0.5:
        return "a cluster is empty"
    if not width or isinstance(scales, LowRank):
        return None
    pooled = np.tensordot(params.shares, scales[0], 1)
    if isinstance(scales, Diagonal):
        thinnest, relative, width = scales.variances.min(), (scales[0] / pooled).min(axis=1), 1
    else:
        whitening = np.linalg.inv(np.linalg.cholesky(pooled))
        thinnest = np.linalg.eigvalsh(scales.matrices).min()
        relative = np.linalg.eigvalsh(whitening @ scales.matrices @ whitening.T)[:, 0]
    if thinnest < 2 * least:
        return "a cluster has no variance in some direction, so the likelihood has no bound"
    if not shape.shared and ((relative < _FLAT) & (sizes < 2 * (width + 1))).any():
        return "a cluster is a few rows that happen to lie almost in a plane"
    return None


def is_identified(count: int, sizes: NDArray, observed: NDArray) -> bool:
    """Whether a latent class model's parameters follow from its table, at almost all their values.

    That is so if the scores of the possible rows have full rank (Goodman 1974). Few enough
    parameters do not ensure it: three classes of four yes/no items fail. `observed` marks the cells
    that each of some rows has.
    """
    free = count * int((sizes - 1).sum() + 1) - 1
    if free >= math.prod(sizes.tolist()):
        return False
    if count == 1 or free > _MOST_PARAMETERS:
        return True
    rng, n = np.random.default_rng(0), 10 * free
    probabilities = normalised(rng.uniform(0.2, 1, (count, sizes.sum())), sizes)
    firsts, seen = np.cumsum(sizes) - sizes, observed[rng.integers(len(observed), size=n)]
    cells = np.zeros((n, sizes.sum()))
    cells[np.arange(n)[:, None], firsts + rng.integers(sizes, size=seen.shape)] = seen
    u = softmax(cells @ np.log(probabilities).T, axis=1)
    residuals = cells[:, None] - np.repeat(seen, sizes, axis=1)[:, None] * probabilities
    of_items = (u[..., None] * np.delete(residuals, firsts, axis=2)).reshape(n, -1)
    scores = np.hstack([u[:, 1:] - 1 / count, of_items])
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-300)
    return bool(np.linalg.svd(scores, compute_uv=False)[-1] > 1e-10)
