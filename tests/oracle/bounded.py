"""Cells that lie in an interval, by numerical integration and by sampling.

Given a row's n exact cells at squared distance q, its gaps are taken as *normal*, with the t law's
conditional mean, and its conditional scale times (ν + q)/(ν + n). That is the law integrated here.
"""

import numpy as np
from scipy import integrate, stats


def gap_distribution(row, centre, scale, nu):
    """The mean and covariance of a row's gaps."""
    seen = row == row
    inverse, e = np.linalg.inv(scale[seen][:, seen]), (row - centre)[seen]
    slopes = scale[~seen][:, seen] @ inverse
    left = scale[~seen][:, ~seen] - slopes @ scale[seen][:, ~seen]
    return centre[~seen] + slopes @ e, left * (nu + e @ inverse @ e) / (nu + seen.sum())


def integrated(mean, variance, low, high, chance=lambda x: 1.0):
    """ln of the mass, and the mean and variance, of a normal law times `chance` on an interval."""
    deviation = np.sqrt(variance)
    peak = np.clip(mean, low, high)  # Densities are relative to this one, for far tails' sake.
    ends = max(low, peak - 14 * deviation), min(high, peak + 14 * deviation)

    def integral(factor):
        def height(x):
            bell = np.exp(((peak - mean) ** 2 - (x - mean) ** 2) / (2 * variance))
            return factor(x) * chance(x) * bell

        return integrate.quad(height, *ends, epsabs=1e-13, epsrel=1e-12, limit=200)[0]

    mass = integral(lambda x: 1.0)
    first = peak + integral(lambda x: x - peak) / mass
    log_mass = np.log(mass) + stats.norm.logpdf(peak, mean, deviation)
    return log_mass, first, integral(lambda x: (x - first) ** 2) / mass


def sampled(mean, covariance, low, high, rng, draws=400_000):
    """ln of the mass, and the mean and covariance, of a normal law within a box."""
    x = rng.multivariate_normal(mean, covariance, draws)
    inside = x[((low <= x) & (x <= high)).all(axis=1)]
    return np.log(len(inside) / draws), inside.mean(axis=0), np.cov(inside.T)
