"""Whether standardised rows (profiles) have clusters at all, and which of them are noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gapmeans.blocks import starts
from gapmeans.blocks.iterate import progress
from gapmeans.blocks.local import LocalBlocks
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.task import Task
from gapmeans.mixture.selection import clusterability
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.rules import MANY_COLUMNS, MOST_COUNTS
from gapmeans.profiles import blob
from gapmeans.profiles.shapes import Directions, Shapes, fit
from gapmeans.transforms.scaled_task import scaled_task
from gapmeans.transforms.scaling import Scaler

_PATIENCE = 2
"""How many more shapes are tried than the best number so far."""
_LITTLE_NOISE = 0.02
"""A smaller share cannot sway a fit, and is left to the clusters' own fences."""
_MANY_SHAPES = 12
_LEAST_ROWS = 30
"""With fewer, the row of noise that each shape is given would blur even tight clusters."""
_SEEDS, _NEIGHBOURS = 48, 12


class Survey(NamedTuple):
    """What the shapes say of a table."""

    most: int = MOST_COUNTS
    """No more clusters than this are evident. A row's gaps shift and stretch its profile, so each
    pattern of them can pass for a cluster; but they add no shapes."""
    shapes: Shapes | None = None
    """Only if some rows are noise beside them."""


def survey(task: Task, count: int | None) -> Survey:
    """Of a task in the table's own units.

    A `count` above the number of shapes asks for clusters among the noise, which therefore stays.
    """
    progress.debug("Looking for noise among the profiles")
    rows = Directions.of(task.sample.x)
    rows = rows.take(rows.freedom[:, 0] > 0)
    if count == 1 or len(rows.unit) < _LEAST_ROWS:
        return Survey()
    enough = 2 if count else _MANY_SHAPES
    shapes, score = _best_shapes(rows, enough, task.rng(20))
    found, narrow = len(shapes.centres), rows.unit.shape[1] <= MANY_COLUMNS
    # Many columns hide weak shapes from the criterion, and their sphere hardly differs from a blob.
    if not count and narrow and not (found > 1 and _beats_blob(task, rows, shapes, score)):
        return Survey(1)
    if found >= (count or 2) and (shapes.noise(task.sample.x) > 0.5).mean() > _LITTLE_NOISE:
        return Survey(found, shapes)
    return Survey(found) if narrow and found < enough else Survey()


def _best_shapes(rows: Directions, enough: int, rng: np.random.Generator) -> tuple[Shapes, float]:
    """Add shapes while the score rises: a row's gain, less the BIC's charge for each shape's cells
    on its own rows. With `enough` shapes and no noise left, more would tell nothing."""
    (n, p), seeder = rows.unit.shape, starts.Seeder(np.where(rows.seen, rows.unit, np.nan))
    worth = max(len(np.unique(rows.unit.round(9), axis=0)), _LEAST_ROWS)  # Copies add nothing.
    best = last = Shapes(np.empty((0, p)), np.ones(1))
    lead = 0.0
    for k in range(1, min(MOST_COUNTS, n // 2) + 1):
        found = len(best.centres)
        if k > found + _PATIENCE or (found >= enough and best.shares[-1] < _LITTLE_NOISE):
            break
        tried = _afresh(seeder, k, rng), _one_more(rows, last, rng)
        last, gain = max((fit(rows, start) for start in tried), key=lambda found: found[1])
        charge = (p / 2 * np.log1p(worth * last.shares[:-1]) + np.log(worth)).sum()
        if (score := gain - charge / worth) > lead:
            best, lead = last, score
    return best, lead


def _afresh(seeder: starts.Seeder, count: int, rng: np.random.Generator) -> Shapes:
    centres, _, cost = seeder.kmeans(seeder.seed(count, rng), rounds=12)
    deviation = np.sqrt((cost + count) / seeder.seen.sum())
    return Shapes(centres / deviation, np.full(count + 1, 1 / (count + 1)))


def _one_more(rows: Directions, shapes: Shapes, rng: np.random.Generator) -> Shapes:
    """With the best of some seeds added, each the mean of a row's nearest neighbours."""
    nearness = rows.unit[rng.permutation(len(rows.unit))[:_SEEDS]] @ rows.unit.T
    near = np.argpartition(-nearness, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
    cells, seen = rows.unit[near], rows.seen[near]
    seeds = cells.sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    scatter = (seen * (cells - seeds[:, None]) ** 2).sum(axis=(1, 2))
    seeds /= np.sqrt((scatter + 1) / seen.sum(axis=(1, 2)))[:, None]
    share = 0.2 / len(shapes.shares)
    own = Shapes(seeds, np.full(len(seeds) + 1, share)).weigh(rows)[0][:, :-1]
    others = np.logaddexp.reduce(shapes.weigh(rows)[0], axis=1, keepdims=True)
    seed = seeds[np.logaddexp(own, others + np.log1p(-share)).sum(axis=0).argmax()]
    return Shapes(np.vstack([seed, shapes.centres]), np.append(share, shapes.shares * (1 - share)))


def _beats_blob(task: Task, rows: Directions, shapes: Shapes, score: float) -> bool:
    """Shapes also fit noise whose cells are correlated. So they must score above one such blob, or
    else the rows must pass the test of any other table, once they have sizes again."""
    x = blob.lifted(rows, task.rng(21))
    if score > blob.gain(rows, x):
        return True
    sample = Rows.of(np.where(rows.seen, x, np.nan))
    own = task._replace(blocks=LocalBlocks.of(sample), sample=sample)
    whole = Explorer.of(own := scaled_task(own, "standard", False, {})[0], None)
    partitions = [whole.kmeans(whole.seeder, k, task.rng(22, k)) for k in (2, 3)]
    return clusterability.has_clusters(own, whole, [shapes.posterior(rows) + 1e-6, *partitions])


def without_noise(task: Task, shapes: Shapes) -> tuple[Task, Scaler]:
    """As `scaled_task`, with the rows of noise emptied. The columns' ranges still cover them."""
    every = scaled_task(task, "rows", True, {})[1]
    blocks = task.blocks.map(shapes.without_noise).keep()
    rest = task._replace(
        blocks=blocks,
        sample=shapes.without_noise(task.sample),
        n_rows=round(sum(blocks.gather(_not_empty))),
    )
    rest, scaler = scaled_task(rest, "rows", True, {})
    return rest, replace(scaler, least=every.least, most=every.most, typical=every.typical)


def _not_empty(rows: Rows) -> float:
    return float(rows.total(rows.observed() > 0))
