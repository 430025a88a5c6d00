"""Fences round each column, beyond which a cell is a univariate outlier, or *wild*.

A plain cut at so many median deviations would also remove a small, far group, and the rare values
of a column that is mostly one number. So a far cell is no outlier if it continues its column's
tail, or if its row has company.
"""

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows, count_by_row

_SUSPECT = 5.0
"""In units of a column's usual deviation, which is about 1.15 standard deviations."""
_GROUP_SHARE, _GROUP_ROWS = 0.03, 4
_MOST_NEIGHBOURS = 256
_LOPSIDED = 1.5
_GROSS = 0.3
"""A row that is far in this share of its cells says nothing about any one column's tail."""


def middles(x: NDArray) -> tuple[NDArray, NDArray]:
    """Each column's median, and the upper quartile of its other cells' deviations from that."""
    ordered, columns = np.sort(x.T.astype(np.float64, order="C"), axis=1), np.arange(x.shape[1])
    counts = count_by_row(ordered == ordered)
    middle = np.nan_to_num(ordered[columns, counts // 2])
    away = np.sort(np.abs(ordered - middle[:, None]), axis=1)
    others = count_by_row(away > 0)
    return middle, np.nan_to_num(away[columns, counts - others + (others - 1) * 3 // 4])


def _has_company(z: NDArray, k: int) -> bool:
    """Whether enough rows are much nearer to row k than it is to the middle of the table."""
    far = np.abs(z[k]) > _SUSPECT
    cells = z[:, far]
    shared = cells == cells
    apart = np.where(shared, (cells - cells[k]) ** 2, 0.0).sum(axis=1)
    near = apart < (shared @ cells[k] ** 2) / 4
    enough = max(_GROUP_SHARE * shared.any(axis=1).sum(), _GROUP_ROWS)
    if not apart[near].any():  # One far value, repeated, is more often a code than a group.
        enough *= 2
    if near.sum() >= enough:
        # Scattered rows can be near on one column by chance. A group is near on the others too.
        others = z[np.flatnonzero(near)[:: near.sum() // _MOST_NEIGHBOURS + 1]]
        both = (others == others) & (z[k] == z[k])
        whole = np.nansum((others - z[k]) ** 2, axis=1) - 2 * both.sum(axis=1)
        if (whole < both @ np.nan_to_num(z[k]) ** 2 / 4).mean() * near.sum() >= enough:
            return True
    # A group too small for that still counts if it is tight, far on several columns, and varied.
    tight = (apart > 0) & (apart < _SUSPECT**2 * shared.sum(axis=1)) & near
    return bool(
        far.sum() > 1 and tight.sum() >= _GROUP_ROWS and tight.sum() >= 0.8 * near.sum() - 1
    )


def _lopsidedness(z: NDArray) -> NDArray:
    """How many times as far above its median each column reaches as below, by its deciles."""
    ordered = np.sort(z, axis=0)
    places = np.outer([0.1, 0.9], np.maximum((z == z).sum(axis=0) - 1, 0)).round().astype(np.intp)
    below, above = np.abs(np.nan_to_num(np.take_along_axis(ordered, places, axis=0)))
    return np.divide(above, below, out=np.full(len(below), 3.6), where=below > 0)


def long_sides(x: NDArray) -> NDArray:
    """2 × columns: whether the bulk of each has a long lower side, and a long upper one."""
    z = x - middles(x)[0]
    return np.stack([_lopsidedness(-z), _lopsidedness(z)]) > _LOPSIDED


def _tail(z: NDArray) -> NDArray:
    """How far each column's upper tail plausibly runs.

    That is as far as a lognormal distribution with the column's skew would reach, or for as long as
    each doubling of the distance holds fewer cells than the last.
    """
    lopsided = _lopsidedness(z)
    sigma = np.log(np.clip(lopsided, 1.01, 7.0)) / 1.28
    # The usual deviation lies at about 0.75 normal deviates, and the reach is put at 5.
    reach = np.where(lopsided > _LOPSIDED, np.expm1(5 * sigma) / np.expm1(0.75 * sigma), _SUSPECT)

    limit = np.full(len(reach), _SUSPECT)
    inner = ((z > limit / 2) & (z <= limit)).sum(axis=0)
    while inner.any():
        outer = ((z > limit) & (z <= 2 * limit)).sum(axis=0)
        inner = np.where(outer <= 0.6 * inner + 0.5, outer, 0)
        limit[inner > 0] *= 2
    return np.maximum(limit, reach)


def fences(x: NDArray, middle: NDArray, usual: NDArray) -> tuple[NDArray, NDArray]:
    """The least and the greatest inlying value of each column of a sample."""
    with np.errstate(over="ignore"):
        z = np.clip((x - middle) / np.where(usual > 0, usual, np.inf), -1e100, 1e100)
    doubted = np.abs(z) > _SUSPECT
    gross = doubted.sum(axis=1) >= np.maximum(_GROSS * (z == z).sum(axis=1), 2)
    if doubted[~gross].any():
        doubted[~gross] = (z[~gross] > _tail(z[~gross])) | (-z[~gross] > _tail(-z[~gross]))
    lone = [k for k in np.flatnonzero(doubted.any(axis=1)).tolist() if not _has_company(z, k)]
    z[lone] = np.where(doubted[lone], 0.0, z[lone])
    # Long tails thin out, so the fence stands twice as far out as the last inlying value.
    low = 2 * np.fmin.reduce(z, axis=0, initial=-0.8 * _SUSPECT)
    high = 2 * np.fmax.reduce(z, axis=0, initial=0.8 * _SUSPECT)
    varies = usual > 0
    return (
        np.where(varies, middle + low * usual, -np.inf),
        np.where(varies, middle + high * usual, np.inf),
    )


def on_fences(rows: Rows, low: NDArray, high: NDArray) -> tuple[Rows, NDArray]:
    """The rows with each cell beyond a fence put on it, and the log density that each so gains.

    Past a fence the density falls with the square of the distance, whatever the model. So a wild
    cell's cost is finite, and the same under any two models that are compared.
    """
    x, bounds = rows.x.astype(np.float64), rows.bounds
    if bounds is not None:
        out = (bounds[..., 1] < low) | (bounds[..., 0] > high)
        x[out] = np.where(bounds[..., 1] < low, bounds[..., 1], bounds[..., 0])[out]
        bounds = np.where(out[..., None], [-np.inf, np.inf], bounds)
    inside, reach = np.clip(x, low, high), np.where(high > low, (high - low) / 2, np.inf)
    far = np.where(np.isfinite(reach), np.abs(x - inside), 0.0)
    reach = np.where(np.isfinite(reach), reach, 1.0)
    gains = 2 * np.nansum(np.log(reach + far) - np.log(reach), axis=1)
    return rows._replace(x=inside, bounds=bounds), gains
