"""Tests that all clusters are alike in a column. Each gives its statistic, its degrees and p."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import chdtrc, fdtrc

from gapmeans.results.diagnostics.subjects import by_subject, pick

_MOST_CELLS, _LEAST_ROWS = 5_000_000, 200

Test = tuple[float, int, float]


def welch(means: NDArray, covariance: NDArray, sizes: NDArray) -> Test:
    """Wald's statistic for equal means, referred to F as in Welch's analysis of variance."""
    count, contrast = len(means), np.diff(np.eye(len(means)), axis=0)
    covariance = covariance * np.sqrt(np.outer(*[sizes / (sizes - 1)] * 2))
    # A cluster with one value throughout would be infinitely precise.
    covariance += np.eye(count) * 1e-12 * max(covariance.trace(), 1e-200)
    steps = contrast @ means
    statistic = steps @ np.linalg.solve(contrast @ covariance @ contrast.T, steps)
    precision = 1 / covariance.diagonal()
    slack = ((1 - precision / precision.sum()) ** 2 / (sizes - 1)).sum() / (count**2 - 1)
    ratio = statistic / (count - 1) / (1 + 2 * (count - 2) * slack)
    return statistic, count - 1, fdtrc(count - 1, 1 / (3 * slack), ratio)


class Standardised:
    """A number, or the indicators of some levels, centred and scaled under the rows' weights."""

    def __init__(self, cells: csr_array, weights: NDArray, is_number: bool = False) -> None:
        means, squares = (weights @ part / weights.sum() for part in (cells, cells * cells))
        kept = np.flatnonzero(squares > 1e-12 * squares.sum())
        scales = np.sqrt(squares - means**2 if is_number else means)[kept]
        self.cells, self.means = cells[:, kept] * (1 / scales), means[kept] / scales
        self.cells = csr_array(self.cells)
        self.rank = len(kept) - (not is_number)

    def lengths(self) -> NDArray:
        """Each row's, squared."""
        squares = (self.cells * self.cells).sum(axis=1)
        return squares - 2 * (self.cells @ self.means) + self.means @ self.means

    def dense(self, rows: NDArray) -> NDArray:
        """Some of the rows."""
        return self.cells[rows].toarray() - self.means


def rao_scott(z: Standardised, y: Standardised, weights: NDArray, subjects: NDArray | None) -> Test:
    """Pearson's χ² of clusters and levels, or its like for a number, with the second-order
    correction for weights and subjects (Rao and Scott 1984).

    If the classes do not differ, nor do the assigned clusters, so misassignment does no harm.
    """
    df, total = z.rank * y.rank, weights.sum()
    if df < 1:
        return 0.0, 0, np.nan
    table = (z.cells.T @ (y.cells * weights[:, None])).toarray()
    squares = ((table - total * np.outer(z.means, y.means)) ** 2).sum()
    if subjects is None and not np.ptp(weights) and len(y.means) > 1:
        statistic = squares / total / weights[0]
        return statistic, df, chdtrc(df, statistic)
    own = weights**2 * z.lengths() * y.lengths()
    most = max(_MOST_CELLS // table.size, _LEAST_ROWS)
    rows = pick(np.arange(len(weights)), subjects, most, np.random.default_rng(0))
    terms = np.einsum("k,ki,kl->kil", weights[rows], z.dense(rows), y.dense(rows))
    terms = by_subject(terms.reshape(len(rows), -1), None if subjects is None else subjects[rows])
    lengths = np.einsum("sf,sf->s", terms, terms)
    gram = terms.T @ terms if len(terms) > table.size else terms @ terms.T
    freedom = np.clip(lengths.sum() ** 2 / max((gram**2).sum() - lengths @ lengths, 0), 1, df)
    ratio = squares / (own.sum() * lengths.sum() / own[rows].sum())
    return ratio * df, df, fdtrc(freedom, freedom * (len(terms) - 1), ratio)
