"""Imputed values and their intervals, truncated to each cell's limits and back on its scale."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows
from gapmeans.blocks.scores import LEVEL
from gapmeans.blocks.task import Support
from gapmeans.mixture import predictive
from gapmeans.mixture.predictive import Gaps
from gapmeans.transforms.logarithm import LogScale
from gapmeans.transforms.truncated import Truncated

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(5)
NUDGE = 1e-4
"""In standard deviations: enough to pass a limit, whatever the rounding."""
_WITHIN_REACH = 3.5
"""In standard deviations. A limit that lies farther from a gap's mean does not move it."""


class GapLimits(NamedTuple):
    """The gaps of some transformed rows, in row order, and the interval that each must lie in."""

    columns: NDArray
    low: NDArray
    high: NDArray
    bounded: NDArray
    absent: NDArray
    """Nothing is known of it: it is neither bounded nor low."""

    @classmethod
    def of(cls, rows: Rows, log_scale: LogScale, support: Support) -> "GapLimits":
        """A cell is held by its own bounds, and by its column's limits where no heap lies."""
        missing = rows.x != rows.x
        columns = np.nonzero(missing)[1]
        limits = np.where(np.isnan(support.heaps), support.limits, [[-np.inf], [np.inf]])
        low, high = log_scale.forward(limits, np.arange(limits.shape[1]))[:, columns]
        bounded, absent = predictive.hard_bounds(rows), ~rows.bounded()[missing]
        if rows.bounds is not None:
            own = rows.bounds[missing][bounded]
            # A bound outside the column's limits overrules them.
            outside = (own[:, 1] <= low[bounded]) | (own[:, 0] >= high[bounded])
            low[bounded] = np.where(outside, own[:, 0], np.maximum(low[bounded], own[:, 0]))
            high[bounded] = np.where(outside, own[:, 1], np.minimum(high[bounded], own[:, 1]))
        return cls(columns, low, high, bounded, absent)

    def held(self, gaps: Gaps) -> NDArray:
        """Which gaps' distributions their intervals cut."""
        mean = predictive.expected(gaps)
        reach = _WITHIN_REACH * np.sqrt(sum(predictive.variances(gaps, mean)))
        return self.bounded | (mean - reach < self.low) | (mean + reach > self.high)


class _Parts:
    """The components of some gaps' distributions that have weight, as truncated normal
    distributions."""

    def __init__(self, gaps: Gaps, cells: GapLimits, which: NDArray) -> None:
        self.gap, part = predictive.weighty(gaps.weights[which])
        at = which[self.gap]
        self.columns, deviations = cells.columns[at], np.sqrt(gaps.scales[at, part])
        self.normal = Truncated.of(gaps.means[at, part], deviations, cells.low[at], cells.high[at])
        # The memberships already allow for a cell's own bounds, but not for its column's.
        mass = np.where(cells.bounded[at], 1.0, self.normal.mass() + 1e-6)
        weights = gaps.weights[at, part] * mass
        self.weights = weights / np.bincount(self.gap, weights)[self.gap]

    def mean(self, at_nodes: NDArray) -> NDArray:
        return np.bincount(self.gap, self.weights * (_NODE_WEIGHTS @ at_nodes) / 2)

    def quantile(self, level: float) -> NDArray:
        ends, normal = self.normal.quantile(level), self.normal
        return predictive.bisect(self.gap, self.weights, ends, normal.below, level)


def means(gaps: Gaps, cells: GapLimits, log_scale: LogScale, support: Support) -> NDArray:
    """Each gap's mean, by quadrature wherever a logarithm, a limit or a heap bends its
    distribution."""
    found, bent = predictive.expected(gaps), ~np.isnan(support.heaps).all(axis=0)
    bent[log_scale.columns] = True
    if len(which := np.flatnonzero(cells.held(gaps) | bent[cells.columns])):
        parts = _Parts(gaps, cells, which)
        values = log_scale.backward(parts.normal.quantile((_NODES[:, None] + 1) / 2), parts.columns)
        limits, heaps = support.limits[:, parts.columns], support.heaps[:, parts.columns]
        beyond = values < limits[0], values > limits[1]
        for end in (0, 1):
            values = np.where(beyond[end] & (heaps[end] == heaps[end]), heaps[end], values)
        found[which] = parts.mean(values)
        # A heap that lies apart counts as its limit, so no mean reaches it. It goes by majority.
        for end, step in enumerate((-NUDGE, NUDGE)):
            taken = which[parts.mean(beyond[end] & (heaps[end] == limits[end])) > 0.5]
            found[taken] = support.limits[end, cells.columns[taken]] + step
    return found


def intervals(gaps: Gaps, cells: GapLimits, log_scale: LogScale, stretch: NDArray) -> NDArray:
    """The ends of each gap's central interval. `stretch` widens those of absent cells."""
    factor, mean = np.where(cells.absent, stretch[cells.columns], 1.0), predictive.expected(gaps)
    ends = mean + (np.array(predictive.interval(gaps, LEVEL)) - mean) * factor
    cut = cells.bounded | (ends[0] < cells.low) | (ends[1] > cells.high)
    if len(which := np.flatnonzero(cut)):
        spread = (gaps.means - mean[:, None]) * factor[:, None]
        wider = gaps._replace(
            means=mean[:, None] + spread, scales=gaps.scales * factor[:, None] ** 2
        )
        parts = _Parts(wider, cells, which)
        ends[:, which] = parts.quantile((1 - LEVEL) / 2), parts.quantile((1 + LEVEL) / 2)
    return log_scale.backward(ends, cells.columns)


def inside(values: NDArray, cells: GapLimits) -> NDArray:
    """Drawn values, with any that fell outside their intervals mirrored into them."""
    values = np.where(values < cells.low, 2 * cells.low - values, values)
    values = np.where(values > cells.high, 2 * cells.high - values, values)
    return np.clip(values, cells.low, cells.high)
