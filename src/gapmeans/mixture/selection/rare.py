"""Small, tight groups of rows, which a uniform sample of a large table would all but miss."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import sampling
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.starts import TRIM, Seeder
from gapmeans.blocks.task import Task
from gapmeans.transforms import fences

_CENTRES, _LEAST_SHARE = 24, 0.005
_FAR = 6.0
"""Times the median squared distance from a row of the sample to its nearest centre."""
_MOST_FAR, _NEIGHBOURS, _ADDED_SHARE = 1000, 20, 0.03


def _distances(middle: NDArray, unit: NDArray, centres: NDArray, rows: Rows) -> NDArray:
    """From each row to its nearest centre, as if the cells that it lacks were no way off."""
    return Seeder(np.clip((rows.x - middle) / unit, -1e50, 1e50)).costs(centres).min(axis=0)


def _far_rows(distances: partial, fence: float, seed: int, rows: Rows) -> tuple[Rows, NDArray]:
    far = np.flatnonzero(distances(rows) > fence)
    draws = sampling.lottery(rows.start + far, seed + 1)
    kept = np.sort(np.argsort(draws)[:_MOST_FAR])
    return rows.take(far[kept]), draws[kept]


def with_rare_groups(task: Task) -> Task:
    """Add to the sample some rows that lie far from it, but as near each other as its own do."""
    sample = task.sample
    if task.n_rows < 2 * len(sample.x) or not sample.x.shape[1] or task.n_classes:
        return task
    middle, usual = fences.middles(sample.x)
    unit = np.where(usual > 0, usual, np.inf)
    seeder = Seeder(np.clip((sample.x - middle) / unit, -1e50, 1e50))
    if not seeder.cover.all():
        seeder = Seeder(np.where(seeder.seen > 0, seeder.x, np.nan)[seeder.cover > 0])
    if len(seeder.x) < _CENTRES or not seeder.x.any():
        return task
    centres, labels, _ = seeder.kmeans(seeder.seed(_CENTRES, task.rng(17), trim=TRIM), rounds=5)
    centres = centres[np.bincount(labels, minlength=_CENTRES) >= _LEAST_SHARE * len(labels)]
    distances = partial(_distances, middle, unit, centres)
    typical = float(np.median(distances(sample)))
    parts, draws = zip(
        *task.blocks.gather(partial(_far_rows, distances, _FAR * typical, task.seed)), strict=True
    )
    far = Rows.join(parts).take(np.argsort(np.concatenate(draws))[:_MOST_FAR])
    if len(far.x) <= _NEIGHBOURS:
        return task
    found = Seeder(np.clip((far.x - middle) / unit, -1e50, 1e50))
    apart = (
        np.hstack([-2 * found.x, found.x**2, found.seen])
        @ np.hstack([found.x, found.seen, found.x**2]).T
    )
    apart *= far.x.shape[1] / np.maximum(found.seen @ found.seen.T, 1e-9)
    tight = np.partition(apart, _NEIGHBOURS, axis=1)[:, _NEIGHBOURS] < 2 * typical
    added = far.take(np.flatnonzero(tight)[: round(_ADDED_SHARE * len(sample.x))])
    return task._replace(sample=Rows.join([sample, added])) if len(added.x) > _NEIGHBOURS else task
