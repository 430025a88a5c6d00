"""Indices of how crisp the memberships are. They do not look at the data."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from .inputs import as_memberships


def partition_coefficient(u: ArrayLike) -> float:
    """PC = Σ u²/n: 1/c for even memberships, 1 for hard ones. High is good.

    Parameters
    ----------
    u : array, rows × clusters
        The memberships.

    Returns
    -------
    float

    References
    ----------
    Bezdek (1981), Pattern Recognition with Fuzzy Objective Function Algorithms.

    Examples
    --------
    >>> gm.metrics.partition_coefficient([[1, 0], [0.5, 0.5]])
    0.75
    """
    memberships = as_memberships(u)
    return float(np.square(memberships).sum() / len(memberships))


def modified_partition_coefficient(u: ArrayLike) -> float:
    """1 − c(1 − PC)/(c − 1): from 0 to 1 for any number of clusters c. High is good.

    Parameters
    ----------
    u : array, rows × clusters
        The memberships.

    Returns
    -------
    float

    References
    ----------
    Davé (1996), Pattern Recognition Letters 17, 613–623.

    Examples
    --------
    >>> gm.metrics.modified_partition_coefficient([[1, 0], [0.5, 0.5]])
    0.5
    """
    memberships = as_memberships(u)
    c = memberships.shape[1]
    return 1 - c * (1 - partition_coefficient(memberships)) / (c - 1)


def classification_entropy(u: ArrayLike) -> float:
    """CE = −Σ u ln u/n, with 0 ln 0 = 0: 0 for hard memberships, ln c for even. Low is good.

    Parameters
    ----------
    u : array, rows × clusters
        The memberships.

    Returns
    -------
    float

    References
    ----------
    Bezdek (1981), Pattern Recognition with Fuzzy Objective Function Algorithms.

    Examples
    --------
    >>> round(gm.metrics.classification_entropy([[0.5, 0.5]]), 3)
    0.693
    """
    return float(entr(as_memberships(u)).sum(axis=1).mean())
