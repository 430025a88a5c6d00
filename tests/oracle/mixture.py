"""One E step of the mixture of Student-t laws and multinomials, and the sums of its M step."""

import math
from dataclasses import dataclass

import numpy as np

from .conditional import blend, condition_all
from .rules import cells, observed


@dataclass
class Posterior:
    """The results for each row, then the sums for each cluster."""

    log_density: np.ndarray  # of the row's observed cells
    memberships: np.ndarray  # u
    tail_weights: np.ndarray  # τ = (ν + n_k)/(ν + q), rows × clusters
    filled: np.ndarray  # the u-weighted conditional means
    mass: np.ndarray  # Σ u
    tail_mass: np.ndarray  # Σ uτ
    means: np.ndarray  # Σ uτ x̂ / Σ uτ
    scatters: np.ndarray  # Σ u [τ (x̂ − mean)(x̂ − mean)ᵀ + the conditional scale of the gaps]
    category_counts: list[np.ndarray]  # Σ u [code = level], clusters × levels for each column


def log_student(q, log_det, n, nu):
    """ln of Γ((ν+n)/2) / (Γ(ν/2) (νπ)^(n/2) √det) · (1 + q/ν)^(−(ν+n)/2)."""
    constant = math.lgamma((nu + n) / 2) - math.lgamma(nu / 2) - n / 2 * math.log(nu * math.pi)
    return constant - log_det / 2 - (nu + n) / 2 * math.log1p(q / nu)


def posterior(X, codes, shares, centres, covariances, nu, category_probabilities) -> Posterior:
    """Score each row by its observed cells alone.

    `codes` is rows × category columns with a negative code for a gap, or None.
    `category_probabilities` has one clusters × levels table for each of those columns.
    `covariances` are the scale matrices of the t laws.
    """
    X, V, scales = (np.asarray(a, dtype=float) for a in (X, centres, covariances))
    tables = [] if codes is None else [np.asarray(table) for table in category_probabilities]
    n, c = len(X), len(V)
    views = condition_all(X, V, scales)

    def levels(k):
        return [(j, codes[k][j]) for j in range(len(tables)) if codes[k][j] >= 0]

    log_joint, tau = np.empty((n, c)), np.empty((n, c))
    for k, i in cells((n, c)):
        view, n_k = views[k][i], len(observed(X[k]))
        log_joint[k, i] = (
            math.log(shares[i])
            + log_student(view.distance, view.log_det, n_k, nu)
            + sum(math.log(tables[j][i, level]) for j, level in levels(k))
        )
        tau[k, i] = (nu + n_k) / (nu + view.distance)
    log_density = np.array([np.logaddexp.reduce(row) for row in log_joint])
    u = np.exp(log_joint - log_density[:, None])

    mass, tail_mass, totals = np.zeros(c), np.zeros(c), np.zeros_like(V)
    counts = [np.zeros(table.shape) for table in tables]
    for k, i in cells((n, c)):
        mass[i] += u[k, i]
        tail_mass[i] += u[k, i] * tau[k, i]
        totals[i] += u[k, i] * tau[k, i] * views[k][i].completed
        for j, level in levels(k):
            counts[j][i, level] += u[k, i]
    means = totals / tail_mass[:, None]

    scatters = np.zeros_like(scales)
    for k, i in cells((n, c)):
        residual = views[k][i].completed - means[i]
        scatters[i] += u[k, i] * (tau[k, i] * np.outer(residual, residual) + views[k][i].covariance)

    filled = blend(X, u, views)
    return Posterior(log_density, u, tau, filled, mass, tail_mass, means, scatters, counts)
