"""The input of a batch fit: a scaled table, a sample of it, and the limits on effort."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.local import Blocks, LocalBlocks
from gapmeans.blocks.rows import Rows, unlabelled


class Support(NamedTuple):
    """The values that each numeric column can hold. Each array has a lower and an upper row."""

    limits: NDArray
    heaps: NDArray
    """What a value beyond a limit counts as in a mean; NaN if there can be no such value."""

    @classmethod
    def everywhere(cls, width: int) -> "Support":
        """No limits."""
        return cls(np.repeat([[-np.inf], [np.inf]], width, axis=1), np.full((2, width), np.nan))


class Task(NamedTuple):
    """A scaled table, and the effort to spend on it. Every column has mean 0."""

    blocks: Blocks
    sample: Rows
    """Starts and choices are made on these rows: in a small table, all that are not empty.

    Unlike the blocks, they have no weights: they were drawn in proportion to them.
    """
    n_rows: int
    """By weight, as are all counts here."""
    sizes: NDArray
    """The number of categories in each category column."""
    variance: NDArray
    counts: NDArray
    """The variance and the number of observed cells of each numeric column, then each category."""
    n_classes: int
    n_init: int
    max_iter: int
    tol: float
    threads: int
    seed: int
    support: Support = Support.everywhere(0)
    n_empty: int = 0
    """The rows with nothing observed, which `n_rows` leaves out."""

    def with_empty_rows(self) -> Rows:
        """The sample with its share of the empty rows, which are informative if gaps are low."""
        rows = self.sample
        n = round(self.n_empty * len(rows.x) / self.n_rows)
        x, codes = (
            np.full((n, rows.x.shape[1]), np.nan, rows.x.dtype),
            np.full((n, rows.codes.shape[1]), -1, np.int32),
        )
        return Rows.join([rows, Rows(x, codes, unlabelled(n))]) if n else rows

    @property
    def lazy(self) -> bool:
        """Whether the blocks live elsewhere than in this process."""
        return not isinstance(self.blocks, LocalBlocks)

    def rng(self, *stream: int) -> np.random.Generator:
        """A generator of its own for each use, so that the order of work changes nothing."""
        return np.random.default_rng([self.seed, *stream])
