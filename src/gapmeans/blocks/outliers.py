"""Outlier cutoffs on each cluster's distances, by Tukey's far fence."""

import numpy as np
from numpy.typing import NDArray

_LEAST_ROWS = 10


def _remoteness(distances: NDArray, labels: NDArray, cover: NDArray) -> NDArray:
    # A distance from few cells is noisier, so it counts for less.
    return distances[np.arange(len(labels)), labels] * np.sqrt(cover)


def _fence(squares: NDArray) -> float:
    lower, middle, upper = np.sqrt(np.quantile(squares, [0.25, 0.5, 0.75]))
    return float(max(upper + 3 * (upper - lower), 3 * middle)) ** 2


def cutoffs(distances: NDArray, memberships: NDArray, cover: NDArray) -> NDArray:
    """For each cluster, Tukey's far fence on its rows' distances, and at least thrice their median.

    A loose cluster so gets a wide fence of its own. None gets a narrower one than all rows do.
    """
    labels = memberships.argmax(axis=1)
    squares = _remoteness(distances, labels, cover)
    apart = squares[squares > 1e-9 * squares.max()]  # Rows that sit on a centre say nothing.
    overall = _fence(apart) if len(apart) else 1.0
    groups = [squares[labels == i] for i in range(distances.shape[1])]
    return np.maximum([_fence(g) if len(g) >= _LEAST_ROWS else 0.0 for g in groups], overall)


def ratios(distances: NDArray, memberships: NDArray, cover: NDArray, fences: NDArray) -> NDArray:
    """d/cutoff."""
    labels = memberships.argmax(axis=1)
    return _remoteness(distances, labels, cover) / fences[labels]


def scores(distances: NDArray, memberships: NDArray, cover: NDArray, fences: NDArray) -> NDArray:
    """d/(d + cutoff), which passes ½ at the fence."""
    labels = memberships.argmax(axis=1)
    squares = _remoteness(distances, labels, cover)
    return squares / (squares + fences[labels])
