"""The missingness model of columns that lack their low values, and its join with the log scales."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows, no_bounds
from gapmeans.blocks.task import Task
from gapmeans.transforms.logarithm import LogScale


class MissingnessModel(NamedTuple):
    """The curve of each column whose gaps are low, in scaled units."""

    columns: NDArray
    cut: NDArray
    """ρ"""
    blur: NDArray
    """ζ"""
    floor: NDArray
    """ε"""

    @classmethod
    def none(cls) -> "MissingnessModel":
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

    def apply(self, rows: Rows, log_scale: LogScale) -> Rows:
        """Give the gaps of rows that are on their log scales their curves."""
        if not len(self.columns):
            return rows
        ends = log_scale.forward(self.cut + np.outer([-0.5, 0, 0.5], self.blur), self.columns)
        curves = np.stack([np.full_like(self.cut, -np.inf), ends[1], ends[2] - ends[0], self.floor])
        sites = np.zeros((*rows.x.shape, 4))
        sites[..., :2] = (-np.inf, np.inf) if rows.bounds is None else rows.bounds
        row, place = np.nonzero(~rows.known()[:, self.columns])
        sites[row, self.columns[place]] = curves.T[place]
        return rows._replace(bounds=sites)


class Transform(NamedTuple):
    """The columns' log scales, and the missingness model."""

    log_scale: LogScale
    low_gaps: MissingnessModel

    def apply(self, rows: Rows) -> Rows:
        """The rows as the mixture sees them."""
        return self.low_gaps.apply(self.log_scale.apply(rows), self.log_scale)

    def task(self, task: Task) -> Task:
        """The same for all the rows of a task."""
        sample = task.with_empty_rows() if len(self.low_gaps.columns) else task.sample
        return task._replace(
            blocks=task.blocks.map(self.apply), sample=self.apply(sample), n_empty=0
        )

    def n_parameters(self) -> int:
        """An origin for each logarithm, and three for each curve."""
        return len(self.log_scale.columns) + 3 * len(self.low_gaps.columns)

    def log_slopes(self, rows: Rows) -> NDArray:
        """What the logarithms add to each row's log density."""
        if not len(self.log_scale.columns):
            return np.zeros(len(rows.x))
        return np.where(rows.x == rows.x, self.log_scale.log_slopes(rows.x), 0.0).sum(axis=1)
