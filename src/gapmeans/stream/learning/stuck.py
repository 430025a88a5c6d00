"""Stuck sensors: a value that repeats, at odds with the rest of its rows."""

import numpy as np
from numpy.typing import NDArray

from gapmeans.data.kinds import MOST_LEVELS
from gapmeans.mixture import predictive
from gapmeans.stream.learning.regimes import LEAST_ROWS
from gapmeans.stream.learning.state import MixtureFit


def _surprises(fit: MixtureFit, table: NDArray) -> NDArray:
    """Which rows have a wild cell, or lie beyond their cluster's alarm."""
    coded = fit.coded(table)
    scores = fit.mixture.score(fit.scaler.transform(coded), 0.0, False, False)
    far = scores.outlier_scores > fit.alarms[scores.memberships.argmax(axis=1)]
    return far | fit.scaler.wild_cells(coded.x).any(axis=1)


def stuck_values(fit: MixtureFit, table: NDArray) -> NDArray:
    """For each column, a value that is repeated in rows which are surprising only because of it.

    So is one that lies a deviation beyond all that the column has had before. A machine that is
    switched off changes its other columns too, and is a regime.
    """
    stuck, odd = np.full(table.shape[1], np.nan), _surprises(fit, table)
    scaler, numeric, beyond = fit.scaler, fit.coding.inner.numeric, np.zeros(table.shape, bool)
    had = np.vstack([scaler.least, scaler.most, scaler.restore(fit.mixture.centres()[0])])
    excess = np.maximum(had.min(axis=0) - table[:, numeric], table[:, numeric] - had.max(axis=0))
    beyond[:, numeric] = scaler.used & (excess > scaler.spread)
    for j in fit.schema.numeric:
        column = table[:, j]
        values, counts = np.unique(
            column[(odd | beyond[:, j]) & (column == column)], return_counts=True
        )
        if counts.max(initial=0) < LEAST_ROWS:
            continue
        value = values[counts.argmax()]
        others = table[column == value]
        others[:, j] = np.nan
        if 2 * counts.max() > len(others) and (
            value == fit.stuck[j]
            or (len(np.unique(column)) > MOST_LEVELS and _surprises(fit, others).mean() < 0.5)
        ):
            stuck[j] = value
    return stuck


def of_regimes(fit: MixtureFit, pool: NDArray, moved: list[int]) -> NDArray:
    """Which stuck values are those of most rows of a new regime and of no others: no faults."""
    cells = pool == fit.stuck
    labels = predictive.posterior(fit.enter(np.where(cells, np.nan, pool)), fit.running.params)[0]
    members = labels.argmax(axis=1) == np.array(moved)[:, None]
    common = np.any(2 * (members * 1.0) @ cells > members.sum(axis=1, keepdims=True), axis=0)
    return common & (cells[~members.any(axis=0)].sum(axis=0) < LEAST_ROWS)
