"""Standard errors and 95% intervals of means and of shares."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from gapmeans.results.diagnostics.subjects import by_subject

CONFIDENCE = 0.95
_SKEWED = 2.5
"""In standard errors of a normal sample's skewness."""
_UNSEEN_ROWS = 3
"""What a sample can miss altogether at this confidence: the rule of three."""


def effective_size(mass: NDArray, subjects: NDArray | None) -> NDArray:
    """Kish's effective number of subjects, for each column of the rows' weights."""
    mass = by_subject(mass, subjects)
    return mass.sum(axis=0) ** 2 / np.einsum("sj,sj->j", mass, mass)


def is_skewed(terms: NDArray, sizes: NDArray) -> NDArray:
    """Whether the subjects' terms in each sum are clearly not symmetric."""
    squares = terms * terms
    skew = np.einsum("sj,sj->j", squares, terms) / squares.sum(axis=0) ** 1.5
    return np.abs(skew) * sizes > _SKEWED * np.sqrt(6)


def _student(variances: NDArray, sizes: NDArray) -> tuple[NDArray, NDArray]:
    """The standard errors, and the deviates to take them by."""
    freedom = np.where(sizes > 1.5, sizes - 1, np.nan)
    return np.sqrt(variances * sizes / freedom), stdtrit(freedom, (1 + CONFIDENCE) / 2)


def _hall(terms: NDArray) -> NDArray:
    """2 × sums: the deviates below and above a skewed sum (Hall 1992), with as few degrees of
    freedom as its tails leave its variance (Satterthwaite 1946)."""
    terms = terms / np.sqrt((terms * terms).sum(axis=0))
    skew, freedom = (terms**3).sum(axis=0), 2 / (terms**4).sum(axis=0)
    deviates = np.outer([1, -1], stdtrit(freedom, (1 + CONFIDENCE) / 2))
    return np.abs(3 / skew * (np.cbrt(1 + skew * (deviates - skew / 6)) - 1))


def of_means(
    means: NDArray, variances: NDArray, sizes: NDArray, terms: NDArray, unseen: NDArray
) -> dict[str, NDArray]:
    """Student's intervals, widened where the subjects' `terms` in a mean are skewed.

    In a column that is mostly one value, the others lie `unseen` from it on average, and a cluster
    may have a few of them that its rows do not show.
    """
    errors, deviates = _student(variances, sizes)
    deviates, skewed = np.array([deviates, deviates]), is_skewed(terms, sizes)
    deviates[:, skewed] = np.maximum(deviates[:, skewed], _hall(terms[:, skewed]))
    rare = np.outer([-1, 1], unseen).clip(0) * _UNSEEN_ROWS / sizes
    down, up = np.hypot(deviates * errors, rare)
    return {"standard_error": errors, "low": means - down, "high": means + up}


def of_shares(shares: NDArray, variances: NDArray, sizes: NDArray) -> dict[str, NDArray]:
    """Wilson's intervals, at the number of rows that would give each share's variance."""
    errors, deviates = _student(variances, sizes)
    inner = (shares * sizes + 2) / (sizes + 4)  # Agresti and Coull's share, which is never 0 or 1.
    added = deviates**2 / np.fmin(inner * (1 - inner) / errors**2, sizes)
    middle = (shares + added / 2) / (1 + added)
    margin = np.sqrt(added * shares * (1 - shares) + added**2 / 4) / (1 + added)
    low, high = np.minimum(middle - margin, shares), np.maximum(middle + margin, shares)
    return {"standard_error": errors, "low": low.clip(0, 1), "high": high.clip(0, 1)}
