"""The steps of k-means that are not matrix products."""

import numpy as np
from numpy.typing import NDArray

from gapmeans.simd.compiling import kernel
from gapmeans.simd.lanes import WIDE, flat, load, maximum, minimum, spread, store, where


@kernel
def nearest(products: NDArray, squares: NDArray, labels: NDArray, least: NDArray) -> None:
    """Each row's first nearest centre, and its cost: its entry of `squares` plus one of `products`,
    which is centres × rows. The rows come in whole eights."""
    for k in range(0, len(squares), WIDE):
        lowest, best = spread(np.inf), spread(0.0)
        for i in range(len(products)):
            cost = maximum(load(products, (i, k)) + load(squares, k), 0.0)
            best, lowest = where(cost < lowest, i, best), minimum(cost, lowest)
        store(labels, k, best)
        store(least, k, lowest)


@kernel
def add_by_label(rows: NDArray, labels: NDArray, sums: NDArray) -> None:
    """Add each row, of whole eights, to the line of its label, unless that is negative."""
    for k in range(len(labels)):
        i = np.intp(flat(labels)[k])
        for j in range(0, rows.shape[1] if i >= 0 else 0, WIDE):
            store(sums, (i, j), load(sums, (i, j)) + load(rows, (k, j)))
