"""The feature-weighted methods: J = Σ_kij u_ki^m w_ij^β e_kij, with Σ_j w_ij = 1."""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from .completion import start
from .records import Fit
from .rules import (
    average,
    cells,
    cost,
    distances,
    fill,
    fill_from_nearest,
    gaps,
    observed,
    settle_rows,
    shares,
)


@dataclass(frozen=True)
class Measure:
    """How one cell is compared with one centre: by its square if `sigma` is None, else a kernel."""

    sigma: float | None

    def K(self, x, v):
        """1, or exp(−(x − v)²/σ²)."""
        return 1.0 if self.sigma is None else math.exp(-((x - v) ** 2) / self.sigma**2)

    def e(self, x, v):
        """(x − v)², or 1 − K."""
        return (x - v) ** 2 if self.sigma is None else -math.expm1(-((x - v) ** 2) / self.sigma**2)


def weighted_distances(filled, V, powers, measure):
    """D_ki = Σ_j w_ij^β e_kij; `powers` is w^β."""
    D = np.zeros((len(filled), len(V)))
    for k, i, j in cells((len(filled), *V.shape)):
        D[k, i] += powers[i, j] * measure.e(filled[k, j], V[i, j])
    return D


def observed_distances(X, V, powers, measure, *, rescale):
    """Σ_j o w^β e / Σ_j o w^β, times Σ_j w^β if `rescale`; P_ki where the divisor is 0."""
    D = distances(X, V)
    for k, i in cells(D.shape):
        seen = observed(X[k])
        ratio = average(powers[i, seen], [measure.e(X[k, j], V[i, j]) for j in seen], None)
        if ratio is not None:
            D[k, i] = ratio * sum(powers[i]) if rescale else ratio
    return D


def centres(filled, a, V, measure):
    """v_ij = Σ_k a_ki K_kij x̂_kj / Σ_k a_ki K_kij, with K from the old centre."""
    new = np.empty_like(V)
    for i, j in cells(V.shape):
        pulls = [a[k, i] * measure.K(x[j], V[i, j]) for k, x in enumerate(filled)]
        new[i, j] = average(pulls, filled[:, j], V[i, j])
    return new


def dispersions(filled, a, V, measure):
    """S_ij = Σ_k a_ki e_kij."""
    S = np.zeros_like(V)
    for k, i, j in cells((len(filled), *V.shape)):
        S[i, j] += a[k, i] * measure.e(filled[k, j], V[i, j])
    return S


def guarded_dispersions(X, a, V, measure):
    """S_ij = (Σ_k a)(Σ_k a o e)/(Σ_k a o) + 0.1 (n/c) ē.

    ē is the mean e of the observed cells from their column's mean. The column's own ē stands in
    for a ratio whose divisor is 0.
    """
    spreads = []
    for column in X.T:
        values = column[observed(column)]
        middle = statistics.fmean(values)
        spreads.append([measure.e(value, middle) for value in values])
    delta = 0.1 * len(X) / len(V) * statistics.fmean(e for spread in spreads for e in spread)

    S = np.empty_like(V)
    for i, j in cells(V.shape):
        rows = observed(X[:, j])
        errors = [measure.e(X[k, j], V[i, j]) for k in rows]
        S[i, j] = sum(a[:, i]) * average(a[rows, i], errors, statistics.fmean(spreads[j])) + delta
    return S


def optimal_fill(X, filled, a, V, powers, measure):
    """On the gaps, x̂_kj = Σ_i b v_ij / Σ_i b, with b = a_ki w_ij^β K_kij."""
    new = X.copy()
    for k, x in enumerate(X):
        for j in gaps(x):
            b = [a[k, i] * powers[i, j] * measure.K(filled[k, j], V[i, j]) for i in range(len(V))]
            new[k, j] = average(b, V[:, j], filled[k, j])
    return new


def nearest_fill(X, V, powers, measure):
    """Gaps copy the centre of least Σ_j o w^β e / Σ_j o w^β."""
    return fill_from_nearest(X, observed_distances(X, V, powers, measure, rescale=False), V)


def complete_afresh(X, V, powers, measure, m):
    """From the weighted partial distances, alternate memberships and `optimal_fill`."""

    def refill(row, guess):
        a = shares(weighted_distances(guess, V, powers, measure), m) ** m
        return optimal_fill(row, guess, a, V, powers, measure)

    u = shares(observed_distances(X, V, powers, measure, rescale=True), m)
    return settle_rows(X, fill(X, u**m, V, X), refill)


def fit(X, V, s, *, kernel, nearest):
    """Each sweep takes centres, memberships, weights and gaps in turn, from the latest values."""
    width = 1.0 if s.sigma is None else s.sigma
    measure = Measure(width if kernel else None)
    u, filled = start(X, V, s)
    w = np.full(V.shape, 1 / V.shape[1])
    objective = []
    for _ in range(s.sweeps):
        V = centres(filled, u**s.m, V, measure)
        u = shares(weighted_distances(filled, V, w**s.beta, measure), s.m)
        if s.safeguards:
            w = shares(guarded_dispersions(X, u**s.m, V, measure), s.beta)
        else:
            w = shares(dispersions(filled, u**s.m, V, measure), s.beta)
        if nearest:
            filled = nearest_fill(X, V, w**s.beta, measure)
        else:
            filled = optimal_fill(X, filled, u**s.m, V, w**s.beta, measure)
        objective.append(cost(u**s.m, weighted_distances(filled, V, w**s.beta, measure)))

    if nearest:
        filled = nearest_fill(X, V, w**s.beta, measure)
    else:
        filled = complete_afresh(X, V, w**s.beta, measure, s.m)
    u = shares(weighted_distances(filled, V, w**s.beta, measure), s.m)
    return Fit(V, objective, u, filled, weights=w, sigma=measure.sigma)
