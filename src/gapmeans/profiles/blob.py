"""The null model for profiles: one Gaussian population, with each row's size drawn back in.

Directions from one blob need not look like one: if its cells are correlated, they gather at the two
ends of its long axis. With sizes drawn from the blob's own distribution, they are Gaussian again,
while clusters stay apart.
"""

import numpy as np
from numpy.typing import NDArray

from gapmeans.profiles.shapes import Directions, radial

_SWEEPS, _STEPS = 30, 4


def lifted(rows: Directions, rng: np.random.Generator) -> NDArray:
    """The rows at random levels and sizes, with their gaps filled.

    Stochastic EM: the blob is estimated, and then the gaps and sizes are drawn from it, in turn.
    """
    x, (n, p) = rows.unit * np.sqrt(rows.freedom), rows.unit.shape
    contrasts, gaps = np.eye(p) - 1 / p, rows.seen == 0
    for _ in range(_SWEEPS):
        x -= x.mean(axis=1, keepdims=True)
        x /= np.sqrt(x.var(axis=0).mean()) or 1.0
        mean = x.mean(axis=0)
        scatter = (x - mean).T @ (x - mean) + np.eye(p)
        precision = contrasts @ np.linalg.inv(scatter / n) @ contrasts
        for j in np.flatnonzero(gaps.any(axis=0)):
            own, at = precision[j, j], gaps[:, j]
            x[at, j] += (
                rng.normal(0, np.sqrt(own), at.sum()) - (x[at] - mean) @ precision[j]
            ) / own
        weighed = x @ precision
        x *= _factors((weighed * x).sum(axis=1), weighed @ mean, p - 1, rng)[:, None]
    x -= x.mean(axis=1, keepdims=True)
    return x + rng.normal(0, np.sqrt(x.var(axis=0).mean() / p), (n, 1))


def gain(rows: Directions, x: NDArray) -> float:
    """The rows' mean log density over the flat distribution's, under the Gaussian of their `lifted`
    x."""
    (n, p), seen, mean = x.shape, rows.seen, x.mean(axis=0)
    covariance = ((x - mean).T @ (x - mean) + np.eye(p)) / n
    own = covariance * seen[:, None] * seen[:, :, None] + np.eye(p) * (1 - seen)[:, None]
    vectors = np.stack([rows.unit, mean * seen, seen], axis=2)
    products = vectors.transpose(0, 2, 1) @ np.linalg.solve(own, vectors)
    level = products[:, 2:, 2:]
    products = products - products[:, :, 2:] * products[:, 2:] / level  # The level is unknown.
    square, freedom = products[:, 0, 0], rows.freedom[:, 0]
    volume = np.linalg.slogdet(own)[1] + np.log(level[:, 0, 0] / (freedom + 1))
    integral = radial(products[:, 0, 1] / np.sqrt(square), freedom)[0] - radial(0.0, freedom)[0]
    return float(np.mean(integral - (volume + freedom * np.log(square) + products[:, 1, 1]) / 2))


def _factors(square: NDArray, along: NDArray, freedom: int, rng: np.random.Generator) -> NDArray:
    """Metropolis steps from 1, under the density c^(freedom − 1) exp(along · c − square · c²/2)."""

    def height(c: NDArray) -> NDArray:
        return freedom * np.log(c) + c * (along - square * c / 2)

    factors, step = np.ones(len(square)), 2 / np.sqrt(2 * freedom + along**2 / square)
    for _ in range(_STEPS):
        tried = factors * np.exp(rng.normal(0, step))
        taken = height(factors) - height(tried) < rng.exponential(size=len(tried))
        factors = np.where(taken, tried, factors)
    return factors
