"""Indices that set the spread about the centres against the distances between them.

d_ik is the squared distance from row k to centre i, and G_il that between two centres. A gap is
first filled with x̂_kj = Σ_i u_ik^m v_ij / Σ_i u_ik^m. A zero denominator gives +∞.
"""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from gapmeans.errors import InputError

from .inputs import Floats, as_partition, as_table

BLOCK_CELLS = 2**16


def spread(table: Floats, u: Floats, centers: ArrayLike, m: float) -> tuple[float, float]:
    """The partition index and Xie–Beni's. A column with no observed cell is left out."""
    if not isinstance(m, Real) or not 1 <= m < math.inf:
        raise InputError(f"m must be a number, 1 or above, not {m!r}. Give the fit's fuzzifier.")
    centres = as_table(centers, "centers")
    shape = (u.shape[1], table.shape[1])
    if centres.shape != shape:
        raise InputError(f"centers must be clusters × columns, {shape}, not {centres.shape}.")
    columns = ~np.isnan(table).all(axis=0)
    centres = centres[:, columns]
    if np.isnan(centres).any():
        raise InputError("centers has gaps. Give each centre a value in every observed column.")

    within = np.zeros(len(centres))
    step = max(1, BLOCK_CELLS // max(shape))
    for first in range(0, len(table), step):
        rows, memberships = table[first : first + step, columns], u[first : first + step]
        if (gaps := np.isnan(rows)).any():
            # Relative to the row's largest membership, so that no power leaves a row of zeros.
            weights = (memberships / memberships.max(axis=1, keepdims=True)) ** m
            rows = np.where(gaps, weights @ centres / weights.sum(axis=1, keepdims=True), rows)
        within += (memberships**m * cdist(rows, centres, "sqeuclidean")).sum(axis=0)
    sizes, between = u.sum(axis=0), cdist(centres, centres, "sqeuclidean")
    divisors, closest = sizes * between.sum(axis=1), between[np.triu_indices_from(between, 1)].min()
    return (
        float((within / divisors).sum()) if divisors.all() else math.inf,
        float(within.sum() / (sizes.sum() * closest)) if closest else math.inf,
    )


def partition_index(X: ArrayLike, u: ArrayLike, centers: ArrayLike, m: float = 2) -> float:
    """SC = Σ_i [Σ_k u_ik^m d_ik / (Σ_k u_ik · Σ_l G_il)]. Low is good.

    Gaps are filled with the u^m-weighted mean of the centres.

    Parameters
    ----------
    X : array or data frame, rows × columns
        Numbers, with NaN for a gap.
    u : array, rows × clusters
        The memberships.
    centers : array, clusters × columns
    m : float
        The fuzzifier.

    Returns
    -------
    float

    References
    ----------
    Bensaid et al. (1996), IEEE Transactions on Fuzzy Systems 4, 112–123.

    Examples
    --------
    >>> X = [[0.0], [2.0], [10.0], [12.0]]
    >>> u = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> gm.metrics.partition_index(X, u, [[1.0], [11.0]])
    0.02
    """
    return spread(*as_partition(X, u), centers, m)[0]


def xie_beni(X: ArrayLike, u: ArrayLike, centers: ArrayLike, m: float = 2) -> float:
    """XB = Σ u^m d / (n · min_{i≠l} G_il). Low is good.

    Gaps are filled with the u^m-weighted mean of the centres.

    Parameters
    ----------
    X : array or data frame, rows × columns
        Numbers, with NaN for a gap.
    u : array, rows × clusters
        The memberships.
    centers : array, clusters × columns
    m : float
        The fuzzifier.

    Returns
    -------
    float

    References
    ----------
    Xie and Beni (1991), IEEE Transactions on Pattern Analysis and Machine Intelligence 13, 841–847.

    Examples
    --------
    >>> X = [[0.0], [2.0], [10.0], [12.0]]
    >>> u = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> gm.metrics.xie_beni(X, u, [[1.0], [11.0]])
    0.01
    """
    return spread(*as_partition(X, u), centers, m)[1]


def separation_index(X: ArrayLike, u: ArrayLike, centers: ArrayLike) -> float:
    """S = Σ u² d / (n · min_{i≠l} G_il), which is Xie–Beni at m = 2. Low is good.

    Gaps are filled with the u²-weighted mean of the centres.

    Parameters
    ----------
    X : array or data frame, rows × columns
        Numbers, with NaN for a gap.
    u : array, rows × clusters
        The memberships.
    centers : array, clusters × columns

    Returns
    -------
    float

    References
    ----------
    Bensaid et al. (1996), IEEE Transactions on Fuzzy Systems 4, 112–123.

    Examples
    --------
    >>> X = [[0.0], [2.0], [10.0], [12.0]]
    >>> u = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> gm.metrics.separation_index(X, u, [[1.0], [11.0]])
    0.01
    """
    return xie_beni(X, u, centers, m=2)
