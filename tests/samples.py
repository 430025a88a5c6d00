"""Small tables for the tests."""

import numpy as np
from sklearn.datasets import load_iris

IRIS, SPECIES = load_iris(return_X_y=True)


def hide(x, rate, seed=0):
    """Blank cells at random, leaving one in every row."""
    rng = np.random.default_rng(seed)
    gaps = rng.random(x.shape) < rate
    gaps[np.arange(len(x)), rng.integers(x.shape[1], size=len(x))] = False
    return np.where(gaps, np.nan, x)


def blobs(n, p, c, spread=6.0, seed=0):
    """Round clusters of unit variance, and each row's cluster."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % c
    return rng.normal(size=(c, p))[truth] * spread + rng.normal(size=(n, p)), truth


def some_labels(truth, share, seed=0):
    """The classes of a share of the rows, and −1 for the rest."""
    return np.where(np.random.default_rng(seed).random(len(truth)) < share, truth, -1)
