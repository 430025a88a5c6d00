"""Invented tables whose truth is known: latent classes, tables with no clusters, and mixtures."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray


def hidden(x: NDArray, share: float, rng: Generator) -> NDArray:
    """The table with a share of its cells hidden at random. Every row keeps one."""
    gaps = rng.random(x.shape) < share
    gaps[gaps.all(axis=1), 0] = False
    return np.where(gaps, np.nan, x)


def latent_classes(number: int) -> tuple[NDArray, NDArray]:
    """One of 12 tables of yes/no items, with 15% gaps, and its rows' classes."""
    rng = np.random.default_rng([1, number])
    count, n, p = 2 + number % 3, (400, 1000)[number // 3 % 2], int(rng.integers(8, 17))
    chances, truth = rng.choice([0.2, 0.8], (count, p)), rng.integers(count, size=n)
    return hidden((rng.random((n, p)) < chances[truth]).astype(float), 0.15, rng), truth


def _correlated(n: int, p: int, rng: Generator) -> NDArray:
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)) * rng.random()
    return x / x.std(axis=0)


def _with_spend(n: int, p: int, rng: Generator) -> NDArray:
    spend = (rng.random((n, 2)) < 0.5) * rng.lognormal(6, 1, (n, 2)).round()
    return np.column_stack([rng.normal(size=(n, p - 2)), spend])


STRUCTURELESS: dict[str, Callable[[int, int, Generator], NDArray]] = {
    "Gaussian": _correlated,
    "skewed": lambda n, p, rng: np.exp(_correlated(n, p, rng) * rng.uniform(0.4, 1)),
    "flat": lambda n, p, rng: rng.random((n, p)),
    "zero-heavy": lambda n, p, rng: np.maximum(np.exp(0.6 * _correlated(n, p, rng)) - 0.9, 0),
    "spend": _with_spend,
    "top-coded": lambda n, p, rng: np.minimum(_correlated(n, p, rng), 0.8),
    "counts": lambda n, p, rng: rng.poisson(rng.uniform(0.5, 8, p), (n, p)).astype(float),
    "ratings": lambda n, p, rng: np.digitize(_correlated(n, p, rng), [-1, -0.3, 0.3, 1]) + 1.0,
    "yes/no": lambda n, p, rng: (rng.random((n, p)) < rng.uniform(0.15, 0.85, p)).astype(float),
    "profiles": lambda n, p, rng: rng.normal(size=(n, p)),
}
"""The last is to be clustered with scale="rows"."""


def structureless(kind: str, number: int) -> NDArray:
    """A table with no clusters, of 4 to 12 columns and 10% gaps."""
    rng = np.random.default_rng([2, list(STRUCTURELESS).index(kind), number])
    n, p = (150, 400, 1000, 2000)[number % 4], int(rng.integers(4, 13))
    return hidden(STRUCTURELESS[kind](n, p, rng), 0.1, rng)


def mixture(
    n: int, p: int, count: int, apart: float, rng: Generator, factors: int = 0
) -> tuple[NDArray, NDArray]:
    """Gaussian clusters whose means lie about `apart` deviations from each other."""
    truth, means = rng.integers(count, size=n), rng.normal(size=(count, p))
    means *= apart / np.sqrt(means.var(axis=0, ddof=1).sum() * 2)
    shared = rng.normal(size=(n, factors)) @ rng.normal(0, 0.7, (factors, p))
    return means[truth] + shared + rng.normal(size=(n, p)), truth


def factor_table(n: int, p: int, count: int, rng: Generator) -> tuple[NDArray, NDArray]:
    """Means of deviation 4.5/√p, five factors that all clusters share, and unit noise."""
    return mixture(n, p, count, 4.5 * 2**0.5, rng, factors=5)
