"""Distances between all pairs of rows, a block at a time."""

from collections.abc import Iterator

import numpy as np

from .inputs import Floats

BLOCK_CELLS = 2**17
MIN_BLOCK_ROWS = 16


def distance_blocks(table: Floats) -> Iterator[tuple[slice, Floats]]:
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

    step = max(MIN_BLOCK_ROWS, BLOCK_CELLS // n)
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
