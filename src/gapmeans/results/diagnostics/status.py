"""How far each row's cluster can be trusted, in one word."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.results.diagnostics.findings import STATUSES

CLEAR_ODDS, CLEAR_RATIO = 3.0, 2.0
"""A cluster clearly leads with this multiple of another's membership: the first for
probabilities, the second for c-means, whose memberships are ratios of distances and much flatter.
"""
_DISPUTING_LEAD = 4.0
_SURE = 0.95


def runners_up(memberships: NDArray, labels: NDArray) -> NDArray:
    """Each row's best cluster other than its own; −1 if there is no other, or it has none."""
    others = memberships.copy()
    others[np.arange(len(labels)), labels] = -1
    return np.where((labels >= 0) & (memberships.shape[1] > 1), others.argmax(axis=1), -1)


def disputes(unguided: NDArray, given: NDArray, n_classes: int) -> NDArray:
    """Which labelled rows clearly prefer another class, by memberships that ignore the labels.

    Clusters beyond the classes do not count: they may be parts of the row's own class.
    """
    own = unguided[np.arange(len(given)), given]
    return (given >= 0) & (unguided[:, :n_classes].max(axis=1) > _DISPUTING_LEAD * own)


def row_status(
    memberships: NDArray,
    labels: NDArray,
    outliers: NDArray,
    observed: NDArray,
    n_columns: int,
    *,
    lead: float,
    set_aside: NDArray | bool = False,
    disputed: NDArray | bool = False,
) -> pl.Series:
    """One of `STATUSES` for each row. `observed` counts the row's cells that are not gaps."""
    rows, second = np.arange(len(labels)), runners_up(memberships, labels)
    own = memberships[rows, labels]
    torn = (second >= 0) & (own < lead * memberships[rows, second])
    # One or two cells can lie near a centre by chance, so they must be all but conclusive.
    scant = (observed <= min(2, n_columns / 3)) & (own < _SURE)
    in_order = (
        ("empty", labels < 0),
        ("sparse", set_aside),
        ("outlier", outliers),
        ("disputed", disputed),
        ("sparse", scant | (torn & (2 * observed <= n_columns))),
        ("between", torn),
    )
    codes = np.select(
        [np.broadcast_to(holds, rows.shape) for _, holds in in_order],
        [STATUSES.index(status) for status, _ in in_order],
        STATUSES.index("clear"),
    )
    return pl.Series("status", STATUSES).gather(codes)
