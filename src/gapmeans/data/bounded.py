"""Censored cells, known only to lie in an interval, as a user gives them to an estimator."""

from dataclasses import dataclass
from typing import Any

from gapmeans.errors import InputError


@dataclass(frozen=True, eq=False)
class Bounded:
    """A table, with limits for some of its gaps. Every method of an estimator takes it as `X`.

    The mixtures use the bounds as they are. C-means puts each such cell at its limit.

    Parameters
    ----------
    X : array or data frame
        A cell that has a limit is a gap here. A limit beside an exact cell is ignored.
    low, high : array, data frame or None
        NaN or null where there is no such limit. An array has the shape of `X`, or one limit for
        each column; a data frame may have only some of the columns.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(5, 1, (200, 2))
    >>> table = gm.Bounded(np.where(x < 4, np.nan, x), high=[4, 4])
    >>> filled = gm.FuzzyMixture(1, random_state=0).fit(table).impute(table)
    >>> bool((filled[x < 4] < 4).all())
    True
    """

    X: Any
    low: Any = None
    high: Any = None

    def __post_init__(self) -> None:
        if any(hasattr(part, "__dask_graph__") for part in (self.X, self.low, self.high)):
            raise InputError(
                "Bounded takes tables in memory. Under Dask, give a data frame whose bounded cells "
                "are text such as '<0.5'."
            )

    def __len__(self) -> int:
        return len(self.X)


def unwrapped(table: Any) -> Any:
    """A table without its limits."""
    return table.X if isinstance(table, Bounded) else table
