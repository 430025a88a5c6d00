"""Outliers that come in numbers and get no cluster, which a review would take into the nearest.

Trained clusters are kept from them. So are a stream's own, from a regime, until it has displaced
them: then they widen, or they would describe little of the feed. Both are announced.
"""

import numpy as np
from numpy.typing import NDArray

from gapmeans.stream.kernels.rows import RECENT
from gapmeans.stream.learning.regimes import LEAST_ROWS, contrast, resolution
from gapmeans.stream.learning.state import Arrivals, Event


def apart(pool: NDArray, judged: Arrivals, some: NDArray) -> list[int]:
    """The clusters whose own rows lie apart from `some` outliers that are nearest to them."""
    own, labels, steps = judged.outlier_scores <= 0.5, judged.labels, resolution(pool)
    beset = np.flatnonzero(np.bincount(labels[some]) >= LEAST_ROWS).tolist()
    return [
        i
        for i in beset
        if contrast(pool[own & (labels == i)], pool[some & (labels == i)], steps).distinct
    ]


def have_displaced(judged: Arrivals, lost: NDArray, whole: bool) -> bool:
    """Whether the `lost` rows are most of the feed, or come in place of their nearest clusters' own
    while the other clusters go on. A machine that is switched off does neither for a while."""
    if (lost if whole else lost[RECENT:]).mean() > 0.5:
        return True
    labels, latest = judged.labels[:RECENT], lost[:RECENT]
    beset = np.flatnonzero(np.bincount(labels[latest]) >= LEAST_ROWS)
    going_on = labels[judged.outlier_scores[:RECENT] <= 0.5]
    return len(going_on) > RECENT / 4 and not np.isin(beset, going_on).all()


def kept_out(row: int) -> Event:
    """The notice that the clusters do not take them in."""
    text = f"Row {row}: many rows fit no cluster. They are outliers, and are not learnt."
    return Event(row, "strays", -1, text)


def taken_in(row: int, cluster: int) -> Event:
    """The notice that one does."""
    text = f"Row {row}: cluster {cluster} widens to take in a new regime, as none is redundant."
    return Event(row, "widening", cluster, text)
