"""How scaled rows look to a mixture: each column on its learnt scale, and low gaps marked."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.engine.blocks.rows import Rows, no_bounds
from gapmeans.engine.blocks.task import Task
from gapmeans.engine.columns.warp import Warp


class LowGaps(NamedTuple):
    """The curve of each column whose gaps are low, in scaled units."""

    columns: NDArray
    cut: NDArray
    """ρ"""
    blur: NDArray
    """ζ"""
    floor: NDArray
    """ε"""

    @classmethod
    def none(cls) -> "LowGaps":
        """Gaps that say nothing."""
        return cls(np.empty(0, np.int64), *np.empty((3, 0)))

    def as_bounds(self, rows: Rows) -> Rows:
        """A rough form: every gap in these columns lies below the cut."""
        if not len(self.columns):
            return rows
        bounds = no_bounds(rows.x.shape) if rows.bounds is None else rows.bounds.copy()
        absent = ~rows.known()[:, self.columns]
        bounds[:, self.columns, 1] = np.where(absent, self.cut, bounds[:, self.columns, 1])
        return rows._replace(bounds=bounds)

    def apply(self, rows: Rows, warp: Warp) -> Rows:
        """Give the gaps of rows that have been warped their curves."""
        if not len(self.columns):
            return rows
        ends = warp.forward(self.cut + np.outer([-0.5, 0, 0.5], self.blur), self.columns)
        curves = np.stack([np.full_like(self.cut, -np.inf), ends[1], ends[2] - ends[0], self.floor])
        sites = np.zeros((*rows.x.shape, 4))
        sites[..., :2] = (-np.inf, np.inf) if rows.bounds is None else rows.bounds
        row, place = np.nonzero(~rows.known()[:, self.columns])
        sites[row, self.columns[place]] = curves.T[place]
        return rows._replace(bounds=sites)


class Lens(NamedTuple):
    """A warp, and the curves of the low gaps."""

    warp: Warp
    low_gaps: LowGaps

    def apply(self, rows: Rows) -> Rows:
        """The rows as the mixture sees them."""
        return self.low_gaps.apply(self.warp.apply(rows), self.warp)

    def task(self, task: Task) -> Task:
        """The same for all the rows of a task."""
        sample = task.with_empty_rows() if len(self.low_gaps.columns) else task.sample
        return task._replace(
            blocks=task.blocks.map(self.apply), sample=self.apply(sample), n_empty=0
        )

    def n_parameters(self) -> int:
        """An origin for each logarithm, and three for each curve."""
        return len(self.warp.columns) + 3 * len(self.low_gaps.columns)

    def log_slopes(self, rows: Rows) -> NDArray:
        """What the warp adds to each row's log density."""
        if not len(self.warp.columns):
            return np.zeros(len(rows.x))
        return np.where(rows.x == rows.x, self.warp.log_slopes(rows.x), 0.0).sum(axis=1)
