"""Normal scores and a test of multimodality, which tell clusters from one skewed population."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from gapmeans.blocks.rows import Rows
from gapmeans.mixture.selection import rules

_STEPS = 3
"""A window moves by a third of its width."""


def untied(column: NDArray, rng: np.random.Generator) -> NDArray:
    """Spread each repeated value evenly over the stretch that would have been rounded to it."""
    values, place, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) < 2:
        return column + rng.random(len(column))
    steps = np.diff(values)
    width = np.minimum(np.append(steps[0], steps), np.append(steps, steps[-1])) * (counts > 1)
    return column + width[place] * (rng.random(len(column)) - 0.5)


def depth(values: NDArray) -> float:
    """How far the emptiest window falls below the fullest on each side, in standard errors."""
    if len(values) < 8 or not values.std():
        return 0.0
    z = np.clip((values - values.mean()) / values.std(), -12, 12)
    counts = np.bincount(((z - z.min()) * (_STEPS / rules.WINDOW)).astype(np.intp))
    # The root of a count has a standard error of ½, whatever the count.
    level = np.sqrt(np.convolve(counts, np.ones(_STEPS)) + 0.25)
    rim = np.minimum(np.maximum.accumulate(level), np.maximum.accumulate(level[::-1])[::-1])
    return float((rim - level).max() * np.sqrt(2))


def normal_scores(rows: Rows, rng: np.random.Generator) -> tuple[NDArray, NDArray, NDArray | None]:
    """Give every column a Gaussian shape, by rank, with ties broken at random: the exact cells,
    each column's floor, and the bounds.

    One blob with flat or skewed columns becomes one Gaussian. Clusters stay clusters in the way
    that the columns vary together.
    """
    x, bounded = rows.at_limits().x, rows.bounded()
    scores, bounds = np.full(x.shape, np.nan), None if rows.bounds is None else rows.bounds.copy()
    for j, column in enumerate(x.T):
        seen = rng.permutation(np.flatnonzero(column == column))
        ranked = seen[np.argsort(column[seen], kind="stable")]
        grid = ndtri((np.arange(len(seen)) + 0.5) / max(len(seen), 1))
        scores[ranked, j] = grid
        if bounds is not None and bounded[:, j].any():
            ends, ordered = bounds[bounded[:, j], j], column[ranked]
            low = grid[np.searchsorted(ordered, ends[:, 0]).clip(0, len(grid) - 1)]
            high = grid[(np.searchsorted(ordered, ends[:, 1], "right") - 1).clip(0)] + 1e-3
            ends[:, :2] = np.where(
                np.isfinite(ends[:, :2]),
                np.column_stack([np.minimum(low, high - 1e-3), high]),
                ends[:, :2],
            )
            bounds[bounded[:, j], j] = ends
    return np.where(bounded, np.nan, scores), np.full(x.shape[1], 1e-3), bounds


def tied_scores(x: NDArray) -> NDArray:
    """Each column's normal scores, with equal cells at the mean of theirs, and gaps at 0."""
    columns = np.ascontiguousarray(x.T)
    order = columns.argsort(axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    seen = ordered == ordered
    begins = np.ones(ordered.shape, bool)
    begins[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    sizes, size = np.unique(seen.sum(axis=1), return_inverse=True)
    grid = ndtri((np.arange(len(x)) + 0.5) / np.maximum(sizes, 1)[:, None])[size][seen]
    runs, means, scores = begins[seen].cumsum() - 1, np.zeros(seen.shape), np.empty(seen.shape)
    means[seen] = (np.bincount(runs, grid) / np.bincount(runs))[runs]
    np.put_along_axis(scores, order, means, axis=1)
    return scores.T
