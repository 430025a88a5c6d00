"""A mixture as it can be stated, and its fit to all rows by EM, which makes no choice."""

from functools import partial
from typing import NamedTuple

from numpy.typing import NDArray

from gapmeans.blocks import sampling
from gapmeans.blocks.iterate import Fit
from gapmeans.blocks.local import LocalBlocks
from gapmeans.blocks.task import Task
from gapmeans.mixture import ellipsoids, em
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.em import Params, Setting
from gapmeans.mixture.model import only
from gapmeans.transforms.missingness import Transform

_MIDDLE = 6
"""A large table is first fitted on this many times its sample."""


class Specification(NamedTuple):
    """With a start, which gives the count and the degrees of freedom, all that EM needs."""

    transform: Transform
    """The columns' logarithms, and the missingness model."""
    relevant: NDArray
    """Which numeric columns, and then which others, differ between the clusters."""
    structure: Structure
    setting: Setting
    """The least variances, the prior of the categories, and the weight of any labels."""

    def task(self, task: Task) -> Task:
        """A scaled task, as the mixture sees it."""
        seen, narrowed = self.transform.task(task), partial(only, self.relevant)
        blocks, sample = seen.blocks.map(narrowed), narrowed(seen.sample)
        return seen._replace(blocks=blocks, sample=sample, sizes=self.setting.sizes)


def fit(task: Task, specification: Specification, start: Params) -> Fit:
    """The parameters that EM reaches from a start, on all the rows of a scaled task.

    Clusters of several components stay as they were fitted to the sample, with its rows held to
    them. Left free, the components would wander across any thin gap.
    """
    task, structure, setting = specification.task(task), *specification[2:]
    prepare = partial(ellipsoids.prepare, task.sizes)
    if start.clusters is not None:
        objective = -float(em.expect(task.blocks.map(prepare), start, setting).scalars[0])
        return Fit(start, objective, 1, True, (objective,))
    rate = _MIDDLE * len(task.sample.x) / task.n_rows
    if rate < 0.5 and task.tol > 0 and not task.n_classes:
        # Thin directions, which the sample had to blur, settle slowly. Let them do so cheaply.
        middle = LocalBlocks.of(sampling.share_of(task.blocks, rate, task.seed), task.threads)
        lighter = structure._replace(pooling=structure.pooling * rate)
        blocks, tol = middle.map(prepare).keep(), task.tol / 4
        start = em.fit(blocks, start, lighter, setting, task.max_iter, tol, accelerated=True).params
    given = task.blocks.map(prepare).keep(), start, structure, setting
    return em.fit(*given, task.max_iter, task.tol, announce=True, accelerated=True)
