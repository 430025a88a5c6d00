"""From blocks in a table's own units to the scaled task that a fit takes."""

from collections.abc import Mapping
from functools import partial

from numpy.typing import NDArray

from gapmeans.blocks.local import Blocks
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.task import Support, Task
from gapmeans.data.kinds import Heap
from gapmeans.transforms.scaling import Scaler, fit_scaler

Heaps = Mapping[tuple[int, int], Heap]


def scaled_task(
    task: Task,
    scale: str | None,
    guarded: bool,
    heaps: Heaps,
    even: Rows | None = None,
    fenced: bool = True,
    ignored: tuple[NDArray, NDArray] | None = None,
) -> tuple[Task, Scaler]:
    """Learn a scaler, and give the task's rows to it. Its `sizes` cover all category columns.

    Any fences come from the `even` sample, if there is one.
    """
    rows = task.blocks, even or task.sample, task.sizes
    scaler, variance, counts = fit_scaler(*rows, scale, guarded, fenced, ignored)
    sample = scaler.transform(task.sample, fitting=True)
    blocks: Blocks = task.blocks.map(partial(scaler.transform, fitting=True))
    return task._replace(
        blocks=blocks,
        sample=sample.take(sample.observed() > 0),
        sizes=scaler.sizes[scaler.sizes > 0],
        variance=variance,
        counts=counts,
        support=_support(scaler, heaps),
    ), scaler


def _support(scaler: Scaler, heaps: Heaps) -> Support:
    """A column of one sign keeps it, and a heap takes all that lies beyond its limit."""
    if scaler.profiles:
        return Support.everywhere(int(scaler.used.sum()))
    limits, values = Support.everywhere(len(scaler.used))
    limits = scaler.plausible(limits)
    for (j, end), heap in heaps.items():
        limits[end, j], values[end, j] = heap.limit, heap.limit if heap.detached else heap.value
    return Support(scaler.transform_centres(limits), scaler.transform_centres(values))
