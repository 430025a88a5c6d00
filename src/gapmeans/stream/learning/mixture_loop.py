"""The arrays on which the online mixture's row loop works between two steps."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows
from gapmeans.mixture import ellipsoids, em
from gapmeans.mixture.ellipsoids import Block, Moments
from gapmeans.mixture.kernels.sums import Sums
from gapmeans.simd.compiling import specialised
from gapmeans.simd.sheets import LINES
from gapmeans.stream.kernels.mixture import Answers, Watching, enter, run
from gapmeans.stream.kernels.rows import ColumnMap
from gapmeans.stream.learning.state import MixtureFit

_compiled: dict[Callable, Callable] = {}


def _call(kernel: Callable, *arguments: object) -> int:
    """The arguments' types never vary, and to look at them would cost more than a row does."""
    if kernel not in _compiled:
        _compiled[kernel] = specialised(kernel, *arguments)
    return int(_compiled[kernel](*arguments) or 0)


def no_sums(like: Moments) -> Moments:
    """Empty sums for the loop, whose numeric columns are padded to whole eights."""
    (c, lines, p), empty = like.second.shape, Moments(*(np.zeros(np.shape(a)) for a in like[:6]))
    width = -(-p // LINES) * LINES
    second = np.zeros((c, lines if lines == 1 and p != 1 else width, width))
    return empty._replace(first=np.zeros((c, width)), second=second)


def trimmed(sums: Moments, p: int) -> Moments:
    """The loop's sums in the usual form, for p columns."""
    second = sums.second[:, : p or 1, :p]
    return sums._replace(
        first=sums.first[:, :p], second=np.tril(second) if second.shape[1] > 1 else second
    )


class Loop:
    """A model whose parameters stand still, laid out. Rows are added to its `pending` sums."""

    def __init__(self, model: MixtureFit, forget: float, pool: NDArray, tally: NDArray) -> None:
        params, self._p = model.running.params, model.running.params.centres.shape[1]
        assert model.pending
        self._sums = Sums(*model.pending[:6])
        self._layout = em.lay_out(params)
        self._work = ellipsoids.workspace(
            *ellipsoids.sizes_for(self._layout.components, self._p, sited=True)
        )
        self.due = model.learnt + model.running.step
        fences = np.array(model.cutoffs), np.array(model.alarms), float(model.allowance)
        self._flat = np.empty((3, self._p))
        self._watch = Watching(*fences, float(forget), float(self.due), pool, tally)
        self._bare = ellipsoids.prepare(params.sizes[:0], Rows.of(np.empty((0, self._p))))

    def enter(self, table: NDArray, columns: ColumnMap) -> tuple[Block, NDArray]:
        """The block and the marks of rows whose columns are all plain numbers in use."""
        x, marks = np.empty(table.shape), np.empty(len(table), np.int64)
        _call(enter, table, columns, self._flat, x, marks)
        return Block(x, np.empty((len(x), 0), np.int32), *self._bare[2:]), marks

    def take(self, table: NDArray, block: Block, marks: NDArray) -> Answers:
        """Answer and learn rows until a step or a review is due."""
        n, c = len(table), len(self._watch.cutoffs)
        found = Answers(np.empty(n, np.int64), np.empty((n, c)), np.empty(n))
        given = *self._layout, *self._work, self._watch, self._sums
        done = _call(run, table, marks, block, *given, found)
        return found if done == n else Answers(*(part[:done] for part in found))
