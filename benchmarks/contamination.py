"""Tables with gaps and gross outliers."""

import numpy as np
from numpy.typing import NDArray

import gapmeans as gm

REACH = 20
"""Outliers are uniform within this many standard deviations of each column's mean."""


def contaminate(
    X: NDArray, truth: NDArray, missing: float, share: float, seed: int
) -> tuple[NDArray, NDArray]:
    """Add `share` · rows outliers, of class −1; hide cells in all the rows; and shuffle them.

    For one seed, the clean rows have the same gaps and the same order at every `share`.
    """
    clean, added = np.random.default_rng(seed).spawn(2)
    table, places = gm.mask_at_random(X, missing, clean), clean.random(len(X))
    if count := round(share * len(X)):
        far = X.mean(axis=0) + X.std(axis=0) * added.uniform(-REACH, REACH, (count, X.shape[1]))
        table = np.vstack([table, gm.mask_at_random(far, missing, added)])
        truth, places = np.append(truth, [-1] * count), np.append(places, added.random(count))
    order = np.argsort(places)
    return table[order], truth[order]
