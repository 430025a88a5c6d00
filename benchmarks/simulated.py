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


def _curve(turns: NDArray, radii: NDArray | float) -> NDArray:
    return np.column_stack([radii * np.cos(2 * np.pi * turns), radii * np.sin(2 * np.pi * turns)])


def _box(n: int, sides: tuple[float, float], rng: Generator) -> NDArray:
    return (rng.random((n, 2)) - 0.5) * sides


SHAPES: dict[str, Callable[[int, NDArray, int, Generator], NDArray]] = {
    "rings": lambda i, t, count, rng: _curve(t, 1.3 * i + 0.6),
    "core and rings": lambda i, t, count, rng: _curve(t, 1.5 * i or 0.6 * rng.random(len(t))),
    "moons": lambda i, t, count, rng: _curve((t + i % 2) / 2, 2.0) + np.r_[2.1 * i, 0.9 * (i % 2)],
    "spirals": lambda i, t, count, rng: _curve(t**0.7 + i / count, count * (0.4 + t**0.7)),
    "waves": lambda i, t, count, rng: np.column_stack([8 * t, np.sin(9 * t) + 1.8 * i]),
    "bars": lambda i, t, count, rng: (
        _box(len(t), (rng.uniform(2, 6), 0.8), rng) + np.r_[0, 1.7 * i]
    ),
    "patches": lambda i, t, count, rng: _box(len(t), (2, 2), rng) + 2.8 * np.array(divmod(i, 2)),
}
"""Each gives the points of cluster i of so many, at some places t between 0 and 1 along it."""


def shapes(kind: str, number: int) -> tuple[NDArray, NDArray]:
    """Two to five noisy clusters of a kind; some have a third column, or a blob beside them."""
    rng = np.random.default_rng([6, list(SHAPES).index(kind), number])
    count, size = int(rng.integers(2, 6 - (kind == "spirals"))), (120, 250, 400)[number % 3]
    sizes = (size * rng.uniform(0.6, 1.4, count)).astype(int)
    parts = [SHAPES[kind](i, rng.random(n), count, rng) for i, n in enumerate(sizes)]
    parts = [part + rng.normal(0, rng.uniform(0.06, 0.2), part.shape) for part in parts]
    if number % 4 == 1:
        parts.append(np.vstack(parts).max(axis=0) + 1.5 + rng.normal(0, 0.4, (size // 2, 2)))
    x, truth = np.vstack(parts), np.repeat(np.arange(len(parts)), [*map(len, parts)])
    if number % 4 == 3:
        x = np.column_stack([x, x[:, 0] / 2 + rng.normal(0, 0.3, len(x))])
    order = rng.permutation(len(x))[:1500]
    return x[order], truth[order]


def few_columns(number: int) -> tuple[NDArray, NDArray]:
    """Tilted clusters in two to four columns, which overlap or touch; some have one more far off,
    heavy tails, or scattered outliers."""
    rng = np.random.default_rng([7, number])
    n, p, count = (200, 600, 1500)[number % 3], int(rng.integers(2, 5)), int(rng.integers(2, 5))
    truth, means = (
        rng.choice(count, n, p=rng.dirichlet(np.full(count, 8))),
        rng.normal(size=(count, p)),
    )
    means *= rng.uniform(2, 7) / np.sqrt(means.var(axis=0, ddof=1).sum() * 2)
    noise = rng.standard_t(5, (n, p)) if number % 5 == 0 else rng.normal(size=(n, p))
    x = means[truth] + noise * rng.uniform(0.6, 1.4, (count, p))[truth]
    if number % 2:
        truth[: n // 4], x[: n // 4] = count, noise[: n // 4] + rng.uniform(5, 30)
    if number % 7 < 2:
        x[-n // 15 :] = rng.uniform(x.min(axis=0) - 2, x.max(axis=0) + 2, x[-n // 15 :].shape)
    order = rng.permutation(n)
    return x[order] @ (np.eye(p) + rng.normal(0, 0.4, (p, p))), truth[order]


def many_clusters(number: int) -> tuple[NDArray, NDArray]:
    """Six to thirty round clusters in two or three columns, on a shaken grid with places empty."""
    rng = np.random.default_rng([11, number])
    p, count = 2 + number % 2, int(rng.integers(6, 31))
    side = int(np.ceil((1.5 * count) ** (1 / p)))
    places = np.transpose(np.unravel_index(rng.choice(side**p, count, replace=False), (side,) * p))
    means = (places + rng.uniform(-0.15, 0.15, places.shape)) * rng.uniform(5, 10)
    truth = rng.integers(count, size=1500)
    return means[truth] + rng.normal(size=(1500, p)), truth


def with_categories(number: int) -> tuple[NDArray, NDArray]:
    """Gaussian clusters with yes/no columns after their numbers. Some differ between the clusters;
    the first may shift the numbers within each, as sex does size."""
    rng = np.random.default_rng([10, number])
    n, p, count = (250, 500, 1200)[number % 3], int(rng.integers(3, 8)), int(rng.integers(2, 6))
    x, truth = mixture(n, p, count, rng.uniform(5, 9), rng, factors=1)
    chances = rng.choice([0.05, 0.5, 0.95], (count, 1 + number % 4))
    if shifts := number % 3 > 0:
        chances[:, 0] = 0.5
    flags = rng.random((n, chances.shape[1])) < chances[truth]
    x += np.outer(flags[:, 0] * shifts, rng.uniform(0.5, 2.5, p))
    return hidden(np.column_stack([x, flags]), 0.05, rng), truth
