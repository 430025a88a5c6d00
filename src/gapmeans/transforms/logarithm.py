"""A scale for each skewed column: a logarithm, from an origin that lies beyond its short tail.

The farther the origin, the nearer the scale is to the column's own. Unlike a power, this family
does not depend on where a column's zero lies, and it serves either direction of skew.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows


class LogScale(NamedTuple):
    """The scaled `columns` become sign·(ln(sign·z − origin) − offset)/spread."""

    columns: NDArray
    sign: NDArray
    """1 for a long right tail, and −1 for a long left one."""
    origin: NDArray
    least: NDArray
    most: NDArray
    """Where sign·z lies outside these two, the logarithm goes on as a straight line."""
    offset: NDArray
    spread: NDArray

    @classmethod
    def none(cls) -> "LogScale":
        """Every column on its own scale."""
        return cls(np.empty(0, np.int64), *np.empty((6, 0)))

    def origins(self) -> dict[int, float]:
        """By column, in the scaled units."""
        return dict(zip(self.columns.tolist(), (self.origin * self.sign).tolist(), strict=True))

    def _each(self, columns: NDArray) -> tuple[NDArray, list[NDArray]]:
        """Of cells in these columns, which have a logarithm, and the parameters of each of
        those."""
        places = np.full(max(self.columns.max(initial=0), columns.max(initial=0)) + 1, -1)
        places[self.columns] = np.arange(len(self.columns))
        logged = places[columns] >= 0
        return logged, [part[places[columns[logged]]] for part in self[1:]]

    def forward(self, z: NDArray, columns: NDArray) -> NDArray:
        """Transform values whose last axis runs over `columns`."""
        logged, (sign, origin, least, most, offset, spread) = self._each(columns)
        out, cells = z.copy(), z[..., logged] * sign
        near = np.clip(cells, least, most)
        logs = np.log(near - origin) + (cells - near) / (near - origin)
        out[..., logged] = (logs - offset) / spread * sign
        return out

    def backward(self, x: NDArray, columns: NDArray) -> NDArray:
        """Undo `forward`."""
        logged, (sign, origin, least, most, offset, spread) = self._each(columns)
        out, logs = x.copy(), x[..., logged] * sign * spread + offset
        near = np.clip(logs, np.log(least - origin), np.log(most - origin))
        out[..., logged] = (np.exp(near) * (1 + logs - near) + origin) * sign
        return out

    def log_slopes(self, z: NDArray) -> NDArray:
        """The logarithm of the transform's derivative, at each cell of some rows."""
        slopes, cells = (
            np.zeros(z.shape),
            np.clip(z[:, self.columns] * self.sign, self.least, self.most),
        )
        slopes[:, self.columns] = -np.log((cells - self.origin) * self.spread)
        return slopes

    def apply(self, rows: Rows) -> Rows:
        """The rows, transformed."""
        if not len(self.columns):
            return rows
        columns, bounds = np.arange(rows.x.shape[1]), rows.bounds
        if bounds is not None:
            bounds, cells = bounds.copy(), rows.bounded()
            bounds[cells] = self.forward(bounds[cells].T, np.nonzero(cells)[1]).T
        return rows._replace(x=self.forward(rows.x, columns), bounds=bounds)

    def undo(self, x: NDArray) -> NDArray:
        """Rows of numbers in the scaled units again."""
        return self.backward(x, np.arange(x.shape[1]))
