"""Indices made of the distances between rows: time grows with n², memory with n.

Two rows with gaps are compared on the columns that both have, scaled up to all p columns. A pair
with no column in common is left out.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from gapmeans.errors import InputError

from .inputs import (
    Codes,
    Floats,
    as_clusters,
    as_partition,
    as_table,
    has_values,
    require_same_rows,
)

BLOCK_CELLS = 2**17
_LEAST_BLOCK_ROWS = 16


def _distance_blocks(table: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield a run of rows and their distances to every row.

    The distance is √((p/s) Σ (x_j − y_j)²) over the s columns that both rows have, and NaN if
    there are none. It is expanded as x² + y² − 2xy, on columns centred at their medians so that
    neither a large offset nor an outlier costs precision.
    """
    table = table[:, ~np.isnan(table).all(axis=0)]
    n, p = table.shape
    seen = ~np.isnan(table)
    complete = seen.all()
    values = np.where(seen, table - np.nanmedian(table, axis=0), 0.0)
    present = np.ones((n, 1)) if complete else seen.astype(np.float64)
    squares = np.square(values).sum(axis=1, keepdims=True) if complete else np.square(values)
    left, right = np.hstack([squares, present]), np.hstack([present, squares]).T
    rounding = 2 * (p + 2) * np.finfo(np.float64).eps

    step = max(_LEAST_BLOCK_ROWS, BLOCK_CELLS // n)
    for first in range(0, n, step):
        rows = slice(first, min(first + step, n))
        norms = left[rows] @ right
        block = (-2 * values[rows]) @ values.T
        block += norms
        # What cancellation leaves of the distance between equal rows is rounding error.
        norms *= rounding
        block[block <= norms] = 0
        if not complete:
            block *= p
            with np.errstate(invalid="ignore"):
                block /= present[rows] @ present.T
        yield rows, np.sqrt(block, out=block)


def _scan(table: Floats, labels: Codes) -> tuple[Floats, float]:
    """The silhouettes and Dunn's index, for rows that are not empty, in two clusters or more."""
    # Sorted by cluster, each cluster is one run of columns in a block of distances.
    order = np.argsort(labels, kind="stable")
    _, starts, clusters = np.unique(labels[order], return_index=True, return_inverse=True)
    widths = np.empty(len(table))
    closest, widest = math.inf, 0.0
    for rows, block in _distance_blocks(table[order]):
        own = np.arange(len(block)), clusters[rows]
        nearest = np.fmin.reduceat(block, starts, axis=1)
        nearest[own] = math.inf
        closest = min(closest, np.nanmin(nearest))
        widest = max(widest, np.fmax.reduceat(block, starts, axis=1)[own].max())
        widths[order[rows]] = _widths(block, starts, own)
    if closest == math.inf:
        return widths, math.nan
    return widths, float(closest / widest) if widest else math.inf


def _widths(block: Floats, starts: Codes, own: tuple[np.ndarray, np.ndarray]) -> Floats:
    """(b − a)/max(a, b) for a block of rows, or 0 where a or b has no pair to go on."""
    counts = np.tile(np.diff(starts, append=block.shape[1]), (len(block), 1))
    if (unknown := np.isnan(block)).any():
        counts -= np.add.reduceat(unknown, starts, axis=1, dtype=np.intp)
        block = np.where(unknown, 0.0, block)
    counts[own] -= 1
    with np.errstate(invalid="ignore"):
        means = np.add.reduceat(block, starts, axis=1) / counts
        a = means[own]
        means[own] = np.nan
        b = np.fmin.reduce(means, axis=1)
        return np.nan_to_num((b - a) / np.maximum(a, b))


def scan_memberships(table: Floats, u: Floats) -> tuple[float, float]:
    """Return Dunn's index and the fuzzy silhouette; NaN if one cluster wins every row."""
    labels = u.argmax(axis=1)
    if (labels == labels[0]).all():
        return math.nan, math.nan
    widths, dunn = _scan(table, labels)
    second, first = np.partition(u, -2, axis=1)[:, -2:].T
    leads = first - second
    return dunn, float(leads @ widths / leads.sum()) if leads.any() else math.nan


def _scan_labels(X: ArrayLike, labels: ArrayLike) -> tuple[Floats, float]:
    table, (codes, _) = as_table(X, "X"), as_clusters(labels)
    require_same_rows(X=table, labels=codes)
    keep = has_values(table) & (codes >= 0)
    if len(np.unique(codes[keep])) < 2:
        raise InputError("The index needs at least 2 clusters among the rows that have values.")
    widths = np.full(len(table), np.nan)
    widths[keep], dunn = _scan(table[keep], codes[keep])
    return widths, dunn


def dunn_index(X: ArrayLike, labels: ArrayLike) -> float:
    """DI = least distance between two clusters / greatest distance within one. High is good.

    Distances are between rows, unsquared, on the columns that both rows have. Empty rows and rows
    labelled −1 are left out. A zero denominator gives +∞.

    Parameters
    ----------
    X : array or data frame, rows × columns
        Numbers, with NaN for a gap.
    labels : array
        Each row's cluster; −1 for none.

    Returns
    -------
    float

    References
    ----------
    Dunn (1973), Journal of Cybernetics 3, 32–57.

    Examples
    --------
    >>> X = [[0.0], [2.0], [10.0], [12.0]]
    >>> gm.metrics.dunn_index(X, [0, 0, 1, 1])
    4.0
    """
    return _scan_labels(X, labels)[1]


def silhouettes(X: ArrayLike, labels: ArrayLike) -> Floats:
    """s = (b − a)/max(a, b) for each row, from −1 to 1. High is good.

    a is the row's mean distance to the rest of its cluster and b the least such mean to another
    cluster, each distance on the columns that both rows have. A row alone in its cluster gets 0;
    an empty row or one labelled −1 gets NaN.

    Parameters
    ----------
    X : array or data frame, rows × columns
        Numbers, with NaN for a gap.
    labels : array
        Each row's cluster; −1 for none.

    Returns
    -------
    array
        One for each row.

    References
    ----------
    Rousseeuw (1987), Journal of Computational and Applied Mathematics 20, 53–65.

    Examples
    --------
    >>> X = [[0.0], [2.0], [10.0], [12.0]]
    >>> gm.metrics.silhouettes(X, [0, 0, 1, 1]).round(2)
    array([0.82, 0.78, 0.78, 0.82])
    """
    return _scan_labels(X, labels)[0]


def fuzzy_silhouette(X: ArrayLike, u: ArrayLike) -> float:
    """Σ g s / Σ g, with g the gap between a row's two largest memberships. High is good.

    s is the row's silhouette on the hard labels, with each distance on the columns that both rows
    have. The result is NaN if one cluster wins every row.

    Parameters
    ----------
    X : array or data frame, rows × columns
        Numbers, with NaN for a gap.
    u : array, rows × clusters
        The memberships.

    Returns
    -------
    float

    References
    ----------
    Campello and Hruschka (2006), Fuzzy Sets and Systems 157, 2858–2875.

    Examples
    --------
    >>> X = [[0.0], [2.0], [10.0], [12.0]]
    >>> u = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> round(gm.metrics.fuzzy_silhouette(X, u), 2)
    0.8
    """
    return scan_memberships(*as_partition(X, u))[1]
