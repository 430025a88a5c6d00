"""The driver for blocks under Dask, on a distributed client or on a local scheduler.

A partition is a list of blocks, and one task visits it. Every task is a pure function of its
inputs and sums merge along a fixed tree, so work that is lost and done again changes nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import getitem
from typing import Any, TypeVar
from uuid import uuid4

import dask.threaded
from dask.base import get_scheduler
from dask.sizeof import sizeof
from dask.task_spec import List, Task, TaskRef
from distributed import Client
from distributed.system import MEMORY_LIMIT

from gapmeans.blocks.local import S, merge

T = TypeVar("T")
Graph = Mapping[Any, Any]

_FAN_IN = 16
_SPILLING = 0.7
"""A worker starts to spill at this share of its memory limit."""


def _scheduler() -> Callable:
    return get_scheduler() or dask.threaded.get


def current_client() -> Client | None:
    """The distributed client that Dask would use now, if any."""
    owner = getattr(_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


def tasks(name: str, function: Callable, *arguments: Sequence) -> dict[Any, Task]:
    """A task for each set of arguments, under fresh keys. A `TaskRef` stands for its result."""
    name = f"gapmeans-{name}-{uuid4().hex}"
    return {
        (name, i): Task((name, i), function, *each)
        for i, each in enumerate(zip(*arguments, strict=True))
    }


def refer(keys: Any) -> list[TaskRef]:
    """Keys as the arguments of further tasks."""
    return [TaskRef(key) for key in keys]


def compute(graph: Graph, wanted: Graph) -> list:
    """The results of the tasks `wanted`, which may refer to `graph`."""
    return list(_scheduler()({**graph, **wanted}, list(wanted)))


def hold(graph: Graph, wanted: Graph) -> list:
    """The same, left where they were made, as the arguments of further tasks."""
    if client := current_client():
        return list(client.get({**graph, **wanted}, list(wanted), sync=False))
    return compute(graph, wanted)


def tree(combine: Callable[[T, T], T], leaves: Graph) -> tuple[Graph, Graph]:
    """Tasks that combine the leaves in order: all of them, and the last alone."""
    graph, level = dict(leaves), leaves
    while len(level) > 1:
        parts = refer(level)
        groups = [List(*parts[at : at + _FAN_IN]) for at in range(0, len(parts), _FAN_IN)]
        level = tasks("merge", partial(reduce, combine), groups)
        graph |= level
    return graph, level


def _room() -> float:
    """The bytes that blocks may take: half of what is free, as states and temporaries need some."""
    if not (client := current_client()):
        return MEMORY_LIMIT / 4
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    free = (
        _SPILLING * (worker["memory_limit"] or MEMORY_LIMIT / len(workers))
        - worker["metrics"]["memory"]
        for worker in workers
    )
    return sum(free) / 2


def _blocks(steps: tuple[Callable, ...], opener: Callable, *inputs: Any) -> Any:
    return (reduce(lambda block, step: step(block), steps, block) for block in opener(*inputs))


def _listed(blocks: Callable, *inputs: Any) -> list:
    return list(blocks(*inputs))


def _visit(summarize: Callable, blocks: Callable, before: Any, *inputs: Any) -> tuple[Any, list]:
    """Give (the sums, whether there is any state), and the states."""
    total, states = None, []
    for i, block in enumerate(blocks(*inputs)):
        sums, state = summarize(block, before and deepcopy(before[1][i]))
        total = sums if total is None else merge(total, sums)
        states.append(state)
    return (total, any(states)), states


def _merge_visits(left: tuple[S, bool], right: tuple[S, bool]) -> tuple[S, bool]:
    return merge(left[0], right[0]), left[1] or right[1]


@dataclass(frozen=True)
class DaskBlocks:
    """`Blocks` in partitions, none of them empty."""

    graph: Graph
    lengths: Sequence[int]
    opener: Callable
    """Gives a partition's blocks."""
    inputs: Sequence[Sequence]
    """Each argument of `opener`, for every partition."""
    steps: tuple[Callable, ...] = ()

    def _tasks(self, name: str, function: Callable, *first: Sequence) -> dict[Any, Task]:
        blocks = partial(_blocks, self.steps, self.opener)
        return tasks(name, partial(function, blocks), *first, *self.inputs)

    def map(self, function: Callable[[Any], Any]) -> "DaskBlocks":
        return replace(self, steps=(*self.steps, function))

    def keep(self) -> "DaskBlocks":
        """Hold the blocks in memory if they fit; else every visit works them out from the source.

        Spilling them would need a disk as large as the table, and run the workers at their limits.
        """
        longest = max(self.lengths)
        at = self.lengths.index(longest)
        one = replace(self, inputs=[each[at : at + 1] for each in self.inputs])
        if sum(one.gather(sizeof)) * sum(self.lengths) / longest > _room():
            return self
        return DaskBlocks({}, self.lengths, iter, [hold(self.graph, self._tasks("keep", _listed))])

    def gather(self, function: Callable[[Any], T]) -> list[T]:
        parts = compute(self.graph, self.map(function)._tasks("gather", _listed))
        return [found for part in parts for found in part]

    def sweep(self, summarize: Callable[[Any, Any], tuple[S, Any]], states: Any) -> tuple[S, Any]:
        """States stay on the workers, which spill them to disk when they must."""
        count = len(self.lengths)
        visits = self._tasks("sweep", partial(_visit, summarize), states or [None] * count)
        merges, root = tree(_merge_visits, tasks("sums", getitem, refer(visits), [0] * count))
        *after, found = hold({**self.graph, **merges}, {**visits, **root})
        sums, stateful = found.result() if current_client() else found
        # Without states nothing ties a sweep to the last, and the scheduler can forget it.
        return sums, after if stateful else None
