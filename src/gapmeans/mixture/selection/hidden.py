"""Scales and starts for columns that are mostly censored, in the table or in a cluster.

The likelihood is nearly flat in how far beyond they lie, so EM stays about where it starts. It
therefore starts from a completion that is drawn from each column's own posterior. Where that
posterior is wide, no one fit can speak for it, and the fills' intervals must span it too.
"""

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows
from gapmeans.blocks.scores import LEVEL
from gapmeans.blocks.task import Support
from gapmeans.transforms.censored import Hidden, anchors
from gapmeans.transforms.logarithm import LogScale
from gapmeans.transforms.missingness import Transform

_MOSTLY = 0.5
_DECADES = 3
"""A logarithm from zero goes on for so many powers of ten below the limit."""


def _censored(rows: Rows, support: Support) -> NDArray:
    """Which cells are bounded, other than on a heap, whose values are known."""
    return rows.bounded() & np.isnan(support.heaps).all(axis=0)


def with_logarithms(log_scale: LogScale, rows: Rows, support: Support, stated: bool) -> LogScale:
    """A positive column that lies mostly below a limit cannot show its scale, and gets the plain
    logarithm. That suits a concentration, and hardly bends a column that lies far from zero.

    If the scales are `stated`, no column gains one, and theirs only go on below the limit.
    """
    if rows.bounds is None:
        return log_scale
    zeros, exact = support.limits[0], rows.x == rows.x
    below = _censored(rows, support) & np.isinf(rows.bounds[..., 0])
    cells = rows.at_limits().x.astype(np.float64) - zeros
    mostly = (below.sum(axis=0) > _MOSTLY * rows.known().sum(axis=0)) & (exact.sum(axis=0) > 2)
    if stated:
        origins = [log_scale.origins().get(j, np.nan) for j in range(len(zeros))]
        mostly &= np.isclose(origins, zeros)
    columns = np.flatnonzero(mostly & np.isfinite(zeros) & ~(cells <= 0).any(axis=0))
    if not len(columns):
        return log_scale
    cells, zeros, kept = cells[:, columns], zeros[columns], ~np.isin(log_scale.columns, columns)
    least, most = np.nanmin(cells, axis=0), np.nanmax(cells, axis=0)
    heights = np.where(exact[:, columns], np.log(cells / least), np.nan)
    ends = zeros + least / 10**_DECADES, zeros + most
    spread = np.sqrt(np.nanmean(heights**2, axis=0)) + 1e-9
    added = LogScale(columns, np.ones(len(columns)), zeros, *ends, np.log(least), spread)
    return LogScale(*(np.r_[old[kept], new] for old, new in zip(log_scale, added, strict=True)))


def guesses(
    rows: Rows, transform: Transform, u: NDArray, support: Support, rng: np.random.Generator
) -> tuple[NDArray | None, NDArray]:
    """For the transformed rows, a value for each bounded cell in a cluster that has
    mostly those, and NaN elsewhere; and what the intervals must reach, as in `Filling`.

    Where most of a column is exact, the other clusters show its spread, and EM needs no guess.
    """
    rows = transform.low_gaps.apply(rows, LogScale.none())
    censored, exact, labels = _censored(rows, support), rows.x == rows.x, u.argmax(axis=1)
    members, found = np.eye(u.shape[1])[labels].T, np.full(rows.x.shape, np.nan)
    n_censored, n_exact = members @ censored, members @ exact
    mostly = (n_censored > _MOSTLY * (n_censored + n_exact)) & (n_exact > 0)
    reach, vague = np.full((2, rows.x.shape[1]), np.nan), np.zeros(found.shape, bool)
    if rows.bounds is None or not mostly.any():
        return None, reach
    for cluster, j in np.argwhere(mostly):
        x = rows.x[(labels == cluster) & exact[:, j], j].astype(np.float64)
        cells = (labels == cluster) & censored[:, j]
        sites = np.zeros((cells.sum(), 4))
        sites[:, : rows.bounds.shape[2]] = rows.bounds[cells, j]
        hidden = Hidden.of(x, np.ones(len(x)), sites, np.ones(len(sites)), support.limits[:, j])
        found[cells, j] = anchors(sites) + hidden.drawn(rng)
        vague[cells, j] = hidden.is_vague()
    for j in np.flatnonzero(vague.any(axis=0)):
        reach[:, j] = np.quantile(found[vague[:, j], j], [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    found[:, n_censored.sum(axis=0) <= _MOSTLY * (n_censored + n_exact).sum(axis=0)] = np.nan
    if np.isnan(found).all():
        return None, reach
    return transform.log_scale.forward(found, np.arange(rows.x.shape[1])), reach
