"""Gustafson–Kessel clustering: each cluster has its own ellipsoid of unit volume."""

import math

import numpy as np

from .conditional import blend, condition_all
from .records import Fit
from .rules import cells, cost, distances, observed, shares


def floored(C):
    """Raise the eigenvalues to at least λ_max/1e15; the identity if λ_max is 0."""
    values, vectors = np.linalg.eigh(C)
    if values[-1] <= 0:
        return np.eye(len(C))
    return vectors @ np.diag(np.maximum(values, values[-1] / 1e15)) @ vectors.T


def ellipsoid_distances(X, covariances, views):
    """d_ki = (p/n_k) · det(C_i)^(1/p) · the Mahalanobis distance on the observed cells."""
    p = X.shape[1]
    volumes = [math.exp(np.linalg.slogdet(C)[1] / p) for C in covariances]
    d = np.empty((len(X), len(covariances)))
    for k, i in cells(d.shape):
        d[k, i] = p / len(observed(X[k])) * volumes[i] * views[k][i].distance
    return d


def fit(X, V, s):
    """v = Σ u^m x̂/Σ u^m; C = Σ u^m [(x̂ − v)(x̂ − v)ᵀ + covariance of the gaps]/Σ u^m; then u."""
    if s.safeguards:
        raise ValueError("Only the published form of Gustafson–Kessel is written out here.")
    V = V.copy()
    covariances = np.array([np.eye(X.shape[1]) for _ in V])
    u = shares(distances(X, V), s.m)
    views = condition_all(X, V, covariances)
    objective = []
    for _ in range(s.sweeps):
        for i in range(len(V)):
            rows = [(u[k, i] ** s.m, views[k][i]) for k in range(len(X))]
            mass = sum(a for a, _ in rows)
            if mass == 0:
                continue
            V[i] = sum(a * view.completed for a, view in rows) / mass
            scatter = sum(
                a * (np.outer(view.completed - V[i], view.completed - V[i]) + view.covariance)
                for a, view in rows
            )
            covariances[i] = floored(scatter / mass)
        views = condition_all(X, V, covariances)
        d = ellipsoid_distances(X, covariances, views)
        u = shares(d, s.m)
        objective.append(cost(u**s.m, d))
    return Fit(V, objective, u, blend(X, u**s.m, views), covariances=covariances)
