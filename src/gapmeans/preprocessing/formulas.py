"""Finding the columns that are a sum, a product or a rescaling of earlier ones.

A normal distribution, fitted to the columns or to their logarithms, names the suspects. Each is
then tested on its complete rows, against the error that rounding alone would leave.
"""

from collections.abc import Iterator
from itertools import chain, product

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
    rows = ((x == x) & ~(logged & (x == 0))).all(axis=1)
    if rows.sum() < max(_LEAST_ROWS, _ROWS_PER_SOURCE * len(columns)):
        return None
    g = x[rows]
    g[:, logged] = np.log(np.abs(g[:, logged]))
    units = g.std(axis=0)

    def of_fewer(needed: NDArray) -> Formula | None:
        may_hold = needed[-1] and needed[:-1].any()
        return _tested(cells, columns[needed], logged[needed]) if may_hold else None

    if not (varying := np.ptp(g, axis=0) > 0).all():
        return of_fewer(varying)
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
        return of_fewer(needed)
    slopes = np.r_[fitted[:-1], -1.0] / units
    steps = np.column_stack([_steps(column) for column in x.T])[rows] / np.where(logged, x[rows], 1)
    rounding = np.sqrt(((slopes * steps) ** 2).sum(axis=1) / 12)
    slips = (np.abs(errors) > 3 * np.maximum(rounding, np.median(rounding))).sum()
    if slips > 2 * SLIPS * (g[:, -1] != np.median(g[:, -1])).sum():
        return None
    intercept = float(fitted[-1] - slopes @ g.mean(axis=0))
    least = np.where(np.nanmin(x, axis=0) < 0, -np.inf, 0.0)
    odd = logged & (least < 0) & (np.round(slopes / slopes[-1]) % 2 == 1)
    odd &= odd[-1]
    if abs(sign := np.sign(x[rows][:, odd]).prod(axis=1).mean()) < 1 - 4 * SLIPS:
        return None
    terms = columns, logged, slopes, intercept, (slopes * units) ** 2
    return Formula(*terms, least, left**0.5, odd, float(np.sign(sign)))


def _covariance(z: NDArray) -> NDArray:
    """Of standardised columns, by EM, which keeps a relation that the gaps would blur."""
    z = z[(z == z).any(axis=1)]
    setting = Setting(np.full(z.shape[1], 1e-4), np.empty(0), np.empty(0, np.intp), shrinkage=0.0)
    sample = Explorer(Rows.of(np.ascontiguousarray(z)), setting, 1)
    fit = sample.fit(np.ones((sample.n, 1)), sample.shape("shared"), NORMAL, _SWEEPS)
    return matrices(fit.params.scales)[0]


class _Scale:
    """Some `usable` columns, as they are or by their logarithms."""

    def __init__(self, x: NDArray, usable: NDArray, is_logged: bool) -> None:
        self.usable, self.is_logged = usable, is_logged
        g = np.log(np.abs(np.where(x == 0, np.nan, x))) if is_logged else x
        z = (g[:, usable] - np.nanmean(g[:, usable], axis=0)) / np.nanstd(g[:, usable], axis=0)
        self.cells, self.seen = np.zeros((2, *x.shape))
        self.cells[:, usable], self.seen[:, usable] = np.nan_to_num(z), z == z
        self.covariance = np.eye(len(usable))
        self.covariance[np.ix_(usable, usable)] = _covariance(z)

    def with_one_more(self, own: int, first: int, others: NDArray) -> Iterator[NDArray]:
        """The two sources that leave least on their complete rows, of which one is given.

        This finds a small term among columns that are too alike for the covariance to tell.
        """
        rows = np.flatnonzero(self.seen[:, own] * self.seen[:, first])
        known = np.column_stack([self.cells[rows][:, [own, first]], np.ones(len(rows))])
        cells, seen = self.cells[rows][:, others], self.seen[rows][:, others]
        sums = np.empty((len(others), 4, 4))
        products = (known[:, :, None] * known[:, None]).reshape(len(rows), 9)
        sums[:, :3, :3] = (seen.T @ products).reshape(-1, 3, 3)
        sums[:, 3, :3] = sums[:, :3, 3] = cells.T @ known
        sums[:, 3, 3], counts = (cells * cells).sum(axis=0), seen.sum(axis=0)
        left = 1 / np.linalg.inv(sums + 1e-9 * np.eye(4))[:, 0, 0] / np.maximum(counts, 1)
        left[counts < _LEAST_ROWS] = np.inf
        if left.min(initial=np.inf) < _EXACT:
            yield np.sort([first, others[left.argmin()]])

    def by_covariance(self, own: int, sources: NDArray) -> Iterator[NDArray]:
        """The sources that matter most, for as long as enough rows have them all."""
        places = np.r_[sources, own]
        precision = np.linalg.inv(self.covariance[np.ix_(places, places)])
        if precision[-1, -1] * _SUSPECT > 1:
            order = np.argsort(-(precision[-1, :-1] ** 2) / precision.diagonal()[:-1])
            sources = sources[order[:_MOST_SOURCES]]
            rows = np.cumprod(self.seen[self.seen[:, own] > 0][:, sources], axis=1)
            asked = np.maximum(_ROWS_PER_SOURCE * (np.arange(len(sources)) + 2), _LEAST_ROWS)
            if len(sources := sources[rows.sum(axis=0) >= asked]):
                yield np.sort(sources)


class _Suspects:
    """For a column, the earlier ones that may give it, and which of them enter by logarithms."""

    def __init__(self, x: NDArray, may_log: NDArray) -> None:
        self.is_positive = may_log & ~(x <= 0).any(axis=0)
        scores = multimodality.tied_scores(x).astype(np.float32)
        squares = (scores * scores).T @ (x == x).astype(np.float32)
        self.ranked = (scores.T @ scores) ** 2 / (squares * squares.T + 1e-12)
        self.scales = []
        if 2 < x.shape[1] <= min(_MOST_COLUMNS, len(x) / 2):
            self.scales.append(_Scale(x, np.ones(len(may_log), bool), False))
            self.scales += [_Scale(x, may_log, True)] if may_log.sum() > 2 else []

    def of(self, own: int, kept: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
        """`kept` marks the earlier columns that restate none, and so make a covariance."""
        nearest = int(self.ranked[own, :own].argmax())
        if self.ranked[own, nearest] > 1 - 2 * _EXACT:
            for logged in np.array([*product([False, True], repeat=2)]):
                if self.is_positive[pair := np.array([nearest, own])][logged].all():
                    yield pair, logged
        for scale in self.scales:
            if not scale.usable[own] or (kept & scale.usable[:own]).sum() < 2:
                continue
            earlier = np.flatnonzero(scale.usable[:own])
            closest = earlier[np.argsort(-np.abs(scale.covariance[own, earlier]))[:2]]
            for sources in chain(
                scale.by_covariance(own, earlier[kept[earlier]]),
                *(scale.with_one_more(own, first, earlier[earlier != first]) for first in closest),
            ):
                yield np.r_[sources, own], np.full(len(sources) + 1, scale.is_logged)


def _have_sizes(x: NDArray) -> NDArray:
    """The columns whose cells vary in size, zeros aside, and so can be a product's factors."""
    sizes = np.abs(np.where(x == 0, np.nan, x))
    return np.fmax.reduce(sizes) > np.fmin.reduce(sizes)


def formulas(
    cells: NDArray, binary: NDArray, ordinal: NDArray, numbers: NDArray
) -> Iterator[Formula]:
    """Among columns of these kinds. Each may follow from those before it, in this order."""
    columns = np.concatenate([binary, ordinal, numbers])
    if not max(len(binary), 1) < len(columns) <= rules.MOST_LINKED:
        return
    x, kept = cells[:, columns], np.ones(len(columns), bool)
    suspects = _Suspects(x, _have_sizes(x) & ~np.isin(columns, binary))
    for own in range(max(len(binary), 1), len(columns)):
        tests = (_tested(x, *suspect) for suspect in suspects.of(own, kept[:own]))
        if found := next(filter(None, tests), None):
            kept[own] = False
            yield found._replace(columns=columns[found.columns])
