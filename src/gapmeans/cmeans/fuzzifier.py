"""Choosing m, so that the centres do not all run together."""

import math

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from gapmeans.blocks.means import group_means

HARDEST = 1 + 1 / 256


def below_collapse(x: NDArray) -> float:
    """Halfway from 1 to the m at which all centres meet, and at most 2.

    With λ the top eigenvalue of the mean outer product of the centred rows at unit length, the
    collapsed state attracts for m ≥ 1/(1 − 2λ). The result is rounded down until 1/(m − 1) is a
    power of two, which spares the kernels a general power.
    """
    x = np.nan_to_num(x.astype(np.float64))
    lengths = np.sqrt((x * x).sum(axis=1))
    unit = x[lengths > 0] / lengths[lengths > 0, None]
    if not len(unit):
        return 2.0
    top = randomized_svd(unit, 1, n_iter=4, random_state=0)[1][0] ** 2 / len(unit)
    return max(1 + 0.5 ** math.ceil(math.log2(max((1 - 2 * top) / top, 1))), HARDEST)


def for_profiles(n_rows: int, n_columns: int) -> float:
    """Schwämmle and Jensen's (2010) rule for row-standardised profiles."""
    slope = -0.0406 * math.log(n_rows) - 0.1134
    return 1 + (1418 / n_rows + 22.05) / n_columns**2 + (12.33 / n_rows + 0.243) * n_columns**slope


def harder(m: float) -> float:
    """The next m to try: half as far from 1."""
    return max(1 + 1 / math.ceil(2 / (m - 1) - 1e-9), HARDEST)


def merged(x: NDArray, centres: NDArray, labels: NDArray) -> bool:
    """Whether two centres lie less than half as far apart as the means of their own rows do."""
    members = labels == np.arange(len(centres))[:, None]
    if not members.any(axis=1).all():
        return True
    means = group_means(x, members, centres)

    def apart(points: NDArray) -> NDArray:
        return np.array([((points - point) ** 2).sum(axis=1) for point in points])

    return bool((apart(centres) < apart(means) / 4).any())
