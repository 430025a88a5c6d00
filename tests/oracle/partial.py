"""The methods that never fill a gap while fitting: partial distances, or complete rows only."""

import math
from dataclasses import replace

import numpy as np

from .records import Fit
from .rules import (
    cells,
    clamp,
    distances,
    fill,
    gaps,
    mean,
    partial_cost,
    shares,
    total_variance,
)


def _scored(X, V, D, m, objective):
    u = shares(D, m)
    return Fit(V, objective, u, fill(X, u**m, V, X))


def pds(X, V, s):
    """u = share(P; m), labelled rows clamped; v = the u^m-weighted mean of the observed cells."""
    objective = []
    for _ in range(s.sweeps):
        u = clamp(shares(distances(X, V), s.m), s.y)
        V = mean(X, u**s.m, V)
        objective.append(partial_cost(X, u**s.m, distances(X, V)))
    return _scored(X, V, distances(X, V), s.m, objective)


def wds(X, V, s):
    """FCM on the complete rows; every row is then scored by its partial distances."""
    complete = [k for k, x in enumerate(X) if not gaps(x)]
    if len(complete) < len(V):
        raise ValueError("There are fewer complete rows than clusters.")
    fit = pds(X[complete], V, replace(s, y=s.y[complete]))
    return _scored(X, fit.centres, distances(X, fit.centres), s.m, fit.objective)


def penalty(X, V, s):
    """J = Σ a P, a = u² + α(u − f)²; u = [(1 + α(1 − Σ_l f_l))·share(P; 2) + αf]/(1 + α)."""
    if s.m != 2:
        raise ValueError("The penalty rule is exact only for m = 2.")
    f = clamp(np.zeros((len(X), len(V))), s.y)
    objective = []
    for _ in range(s.sweeps):
        plain = shares(distances(X, V), 2)
        a = np.empty_like(plain)
        for k, i in cells(a.shape):
            u = ((1 + s.alpha * (1 - sum(f[k]))) * plain[k, i] + s.alpha * f[k, i]) / (1 + s.alpha)
            a[k, i] = u**2 + s.alpha * (u - f[k, i]) ** 2
        V = mean(X, a, V)
        objective.append(partial_cost(X, a, distances(X, V)))
    return _scored(X, V, distances(X, V), 2, objective)


def row_kernel(X, V, s):
    """J = Σ u^m (1 − K), K = exp(−P/σ²), σ = √(total variance)/c; v weighs rows by u^m K."""
    sigma = math.sqrt(total_variance(X)) / len(V) if s.sigma is None else s.sigma
    if sigma == 0:
        raise ValueError("The kernel has no width.")

    def dissimilarity(V):
        return -np.expm1(-distances(X, V) / sigma**2)

    objective = []
    for _ in range(s.sweeps):
        u = clamp(shares(dissimilarity(V), s.m), s.y)
        V = mean(X, u**s.m * np.exp(-distances(X, V) / sigma**2), V)
        objective.append(partial_cost(X, u**s.m, dissimilarity(V)))
    return replace(_scored(X, V, dissimilarity(V), s.m, objective), sigma=sigma)
