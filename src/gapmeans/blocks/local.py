"""Rows in blocks, and the driver that works through them on this machine.

Every fit is three steps: *summarize* turns a block into sums, *merge* adds sums, and *update* turns
the total into new parameters. A driver runs the first two. Block sizes follow from the table's
shape alone and sums merge in block order, so the number of threads changes nothing.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, reduce, wraps
from typing import Any, Protocol, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from gapmeans.blocks.rows import Rows

S = TypeVar("S", bound=tuple)
T = TypeVar("T")

_BLOCK_CELLS = 2**19


class Blocks(Protocol):
    """A table in blocks, wherever they live."""

    def map(self, function: Callable[[Any], Any]) -> "Blocks":
        """The blocks as `function` gives them, worked out whenever they are visited."""

    def keep(self) -> "Blocks":
        """The same blocks, ready for many visits."""

    def gather(self, function: Callable[[Any], T]) -> list[T]:
        """One small result for each block, in order."""

    def sweep(self, summarize: Callable[[Any, Any], tuple[S, Any]], states: Any) -> tuple[S, Any]:
        """Merge the sums of `summarize(block, state)`, and return the new states beside them.

        A state stays with its block, and is None at first. `summarize` may change it in place: a
        driver that can repeat work hands over a copy.
        """


def merge(left: S, right: S) -> S:
    """Add two named tuples of sums."""
    return type(left)(
        *(merge(a, b) if isinstance(a, tuple) else a + b for a, b in zip(left, right, strict=True))
    )


def thread_count(n_jobs: int | None) -> int:
    """None and −1 mean all the cores that this process may use, −2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(cpu_count() + 1 + (-1 if n_jobs is None else n_jobs), 1)


_libraries = cache(ThreadpoolController)
_blas_lock = threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that it neither competes with ours nor varies a result.

    Some libraries have one limit for the whole process. A caller that finds it set leaves it
    alone, or it would put back another thread's limit for good.
    """
    with ExitStack() as stack:
        with _blas_lock:
            blas = _libraries().select(user_api="blas")
            free = [found["filepath"] for found in blas.info() if found["num_threads"] != 1]
            stack.enter_context(blas.select(filepath=free).limit(limits=1))
        yield


def in_threads(function: Callable[[Any], T], items: Sequence[Any], threads: int) -> list[T]:
    """Map in order. The pool lives for this call only, so that forking stays safe."""
    if min(threads, len(items)) < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def work() -> None:
        try:
            for index in waiting:
                results[index] = function(items[index])
        finally:
            deque(waiting, maxlen=0)  # After a failure or Ctrl-C, the others stop too.

    with ThreadPoolExecutor(threads - 1) as pool:
        helpers = [pool.submit(work) for _ in range(min(threads, len(items)) - 1)]
        work()
    for helper in helpers:
        helper.result()
    return results


def per_thread(make: Callable[..., T]) -> Callable[..., T]:
    """Keep each thread's last result while the arguments stay the same: for a kernel's scratch."""
    own = threading.local()

    @wraps(make)
    def kept(*sizes: Any) -> T:
        if getattr(own, "sizes", None) != sizes:
            own.made, own.sizes = make(*sizes), sizes
        return own.made

    return kept


class remembered(cached_property[T]):
    """Before Python 3.12, one lock holds up every instance's `cached_property`. This has none."""

    def __get__(self, instance: Any, owner: Any = None) -> T:  # type: ignore[override]
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self.attrname or "", self.func(instance))


def split(rows: Rows, cost: int = 1) -> list[Rows]:
    """Cut rows into equal blocks of a few megabytes, without copying. Several come in fours, so
    that the threads finish together. They are smaller by the `cost` of a cell."""
    most = max(_BLOCK_CELLS // cost // max(rows.x.shape[1] + rows.codes.shape[1], 8), 48)
    size = -(-len(rows.x) // (-(-len(rows.x) // (4 * most)) * 4)) if len(rows.x) > most else most
    starts = range(0, max(len(rows.x), 1), size)
    return [rows.take(slice(at, at + size))._replace(start=rows.start + at) for at in starts]


class LocalBlocks:
    """Blocks in this process's memory, under a thread pool."""

    def __init__(
        self, items: Sequence[Any], threads: int = 1, steps: tuple[Callable, ...] = ()
    ) -> None:
        self.items, self.threads, self._steps = items, threads, steps

    @classmethod
    def of(cls, rows: Rows, threads: int = 1) -> "LocalBlocks":
        """Blocks of `rows`."""
        return cls(split(rows), threads)

    def _block(self, index: int) -> Any:
        return reduce(lambda block, step: step(block), self._steps, self.items[index])

    def map(self, function: Callable[[Any], Any]) -> "LocalBlocks":
        """See `Blocks`."""
        return LocalBlocks(self.items, self.threads, (*self._steps, function))

    def keep(self) -> "LocalBlocks":
        """See `Blocks`."""
        return LocalBlocks(self.gather(lambda block: block), self.threads)

    def gather(self, function: Callable[[Any], T]) -> list[T]:
        """See `Blocks`."""
        return in_threads(lambda i: function(self._block(i)), range(len(self.items)), self.threads)

    def sweep(self, summarize: Callable[[Any, Any], tuple[S, Any]], states: Any) -> tuple[S, Any]:
        """See `Blocks`."""
        states = states or [None] * len(self.items)
        sums: list[S] = []

        def visit(index: int) -> S:
            found, states[index] = summarize(self._block(index), states[index])
            return found

        # In batches, so that the sums waiting to be merged stay few however long the table is.
        batch = 64 * self.threads
        for first in range(0, len(states), batch):
            sums += in_threads(visit, range(first, min(first + batch, len(states))), self.threads)
            sums = [reduce(merge, sums)]
        return sums[0], states


def only_block(blocks: Blocks) -> Any:
    """The whole table, if it is one block in this process; or else None."""
    is_whole = isinstance(blocks, LocalBlocks) and len(blocks.items) == 1
    return blocks.gather(lambda block: block)[0] if is_whole else None
