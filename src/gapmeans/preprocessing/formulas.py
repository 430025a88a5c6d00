"""Finding the columns that are a sum, a product or a rescaling of earlier ones.

A normal distribution, fitted to the columns or to their logarithms, names the suspects. Each is
then tested on its complete rows, against the error that rounding alone would leave.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows
from gapmeans.mixture.covariances import matrices
from gapmeans.mixture.em import Setting
from gapmeans.mixture.kernels.conditioning import NORMAL
from gapmeans.mixture.selection import multimodality, rules
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.transforms.restatements import Formula

SLIPS = 0.01
"""The share of rows that may break a relation."""
_EXACT, _SUSPECT = 0.02, 0.15
"""The share of a column's variance that a formula may leave; and that the screen may."""
_ROWS_PER_SOURCE, _LEAST_ROWS = 4, 20
_MOST_COLUMNS, _MOST_SOURCES = 100, 30
"""Among more columns, only pairs are tried."""
_SWEEPS, _NEIGHBOURS = 15, 10


def _steps(column: NDArray) -> NDArray:
    """How finely each cell is written: the least step among the values near it."""
    values, places = np.unique(column[column == column], return_inverse=True)
    between = np.pad(np.diff(values), (_NEIGHBOURS, _NEIGHBOURS), constant_values=np.inf)
    least = np.lib.stride_tricks.sliding_window_view(between, 2 * _NEIGHBOURS).min(axis=1)
    steps = np.full(len(column), np.nan)
    steps[column == column] = least[places]
    return steps


def _tested(cells: NDArray, columns: NDArray, logged: NDArray) -> Formula | None:
    """The formula of the last column, from those of the others that it needs."""
    x = cells[:, columns]
    rows = (x == x).all(axis=1)
    if rows.sum() < max(_LEAST_ROWS, _ROWS_PER_SOURCE * len(columns)):
        return None
    g = x[rows]
    g[:, logged] = np.log(g[:, logged])
    if not (units := g.std(axis=0)).all():
        return None
    z, kept = (g - g.mean(axis=0)) / units, np.ones(len(g), bool)
    for _ in range(2):
        design = np.column_stack([z[:, :-1], np.ones(len(z))])
        fitted = np.linalg.lstsq(design[kept], z[kept, -1], rcond=1e-9)[0]
        errors = design @ fitted - z[:, -1]
        kept = np.abs(errors) <= np.quantile(np.abs(errors), 1 - SLIPS, method="higher")
    if (left := np.mean(errors[kept] ** 2)) > _EXACT:
        return None
    # A source is needed if the formula would leave much more without it.
    alone = (
        1
        / np.linalg.inv(z[:, :-1].T @ z[:, :-1] / len(z) + 1e-9 * np.eye(len(units) - 1)).diagonal()
    )
    if not (needed := np.r_[fitted[:-1] ** 2 * alone > max(left, 1e-9), True]).all():
        return _tested(cells, columns[needed], logged[needed]) if needed[:-1].any() else None
    slopes = np.r_[fitted[:-1], -1.0] / units
    steps = np.column_stack([_steps(column) for column in x.T])[rows] / np.where(logged, x[rows], 1)
    rounding = np.sqrt(((slopes * steps) ** 2).sum(axis=1) / 12)
    slips = (np.abs(errors) > 3 * np.maximum(rounding, np.median(rounding))).sum()
    if slips > 2 * SLIPS * (g[:, -1] != np.median(g[:, -1])).sum():
        return None
    intercept = float(fitted[-1] - slopes @ g.mean(axis=0))
    least = np.where(np.nanmin(x, axis=0) < 0, -np.inf, 0.0)
    return Formula(columns, logged, slopes, intercept, (slopes * units) ** 2, least, left**0.5)


def _covariance(x: NDArray) -> NDArray:
    """Of the standardised columns, by EM, which keeps a relation that the gaps would blur."""
    z = (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0)
    z = z[(z == z).any(axis=1)]
    setting = Setting(np.full(z.shape[1], 1e-4), np.empty(0), np.empty(0, np.intp), shrinkage=0.0)
    sample = Explorer(Rows.of(np.ascontiguousarray(z)), setting, 1)
    fit = sample.fit(np.ones((sample.n, 1)), sample.shape("shared"), NORMAL, _SWEEPS)
    return matrices(fit.params.scales)[0]


class _Suspects:
    """For a column, the earlier ones that may give it, and which of them enter by logarithms."""

    def __init__(self, x: NDArray, may_log: NDArray) -> None:
        self.x, self.may_log, self.seen = x, may_log, x == x
        scores = multimodality.tied_scores(x).astype(np.float32)
        squares = (scores * scores).T @ self.seen.astype(np.float32)
        self.ranked = (scores.T @ scores) ** 2 / (squares * squares.T + 1e-12)
        self.models = []
        if 2 < x.shape[1] <= min(_MOST_COLUMNS, len(x) / 2):
            self.models.append((False, np.ones(len(may_log), bool), _covariance(x)))
            if may_log.sum() > 2:
                covariance = np.eye(len(may_log))
                covariance[np.ix_(may_log, may_log)] = _covariance(np.log(x[:, may_log]))
                self.models.append((True, may_log, covariance))

    def of(self, own: int, earlier: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
        nearest = earlier[self.ranked[own, earlier].argmax()]
        if self.ranked[own, nearest] > 1 - 2 * _EXACT:
            for logged in np.array([*product([False, True], repeat=2)]):
                if self.may_log[pair := np.array([nearest, own])][logged].all():
                    yield pair, logged
        for is_logged, usable, covariance in self.models:
            if not usable[own] or len(sources := earlier[usable[earlier]]) < 2:
                continue
            places = np.r_[sources, own]
            precision = np.linalg.inv(covariance[np.ix_(places, places)])
            if precision[-1, -1] * _SUSPECT > 1:
                order = np.argsort(-(precision[-1, :-1] ** 2) / precision.diagonal()[:-1])
                sources = sources[order[:_MOST_SOURCES]]
                rows = np.logical_and.accumulate(self.seen[self.seen[:, own]][:, sources], axis=1)
                asked = np.maximum(_ROWS_PER_SOURCE * (np.arange(len(sources)) + 2), _LEAST_ROWS)
                if len(sources := sources[rows.sum(axis=0) >= asked]):
                    yield np.r_[np.sort(sources), own], np.full(len(sources) + 1, is_logged)


def formulas(
    cells: NDArray, binary: NDArray, ordinal: NDArray, numbers: NDArray
) -> Iterator[Formula]:
    """Among columns of these kinds. Each may follow from those before it, in this order."""
    columns = np.concatenate([binary, ordinal, numbers])
    if not max(len(binary), 1) < len(columns) <= rules.MOST_LINKED:
        return
    x, kept = cells[:, columns], np.ones(len(columns), bool)
    suspects = _Suspects(x, np.isin(columns, numbers) & ~(x <= 0).any(axis=0))
    for own in range(max(len(binary), 1), len(columns)):
        tests = (_tested(x, *suspect) for suspect in suspects.of(own, np.flatnonzero(kept[:own])))
        if found := next(filter(None, tests), None):
            kept[own] = False
            yield found._replace(columns=columns[found.columns])
