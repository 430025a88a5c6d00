"""The methods that let a row belong to no cluster: possibilistic and noise clustering."""

import statistics

import numpy as np

from .completion import complete_afresh, start
from .records import Fit
from .rules import average, cells, cost, distances, fill, mean, shares, total_variance


def typicalities(d, mu, m):
    """t_ki = 1/(1 + (d_ki/μ_i)^(1/(m−1)))."""
    t = np.empty_like(d)
    for k, i in cells(d.shape):
        t[k, i] = 1 / (1 + (d[k, i] / mu[i]) ** (1 / (m - 1)))
    return t


def mean_radii(a, d, previous):
    """μ_i = Σ_k a_ki d_ki / Σ_k a_ki."""
    return np.array([average(a[:, i], d[:, i], previous[i]) for i in range(d.shape[1])])


def median_radii(P):
    """μ_i = the median P of the rows nearest to i, or of all rows' least P if they are under 3."""
    radii = []
    for i in range(P.shape[1]):
        own = [row[i] for row in P if np.argmin(row) == i]
        radii.append(statistics.median(own if len(own) >= 3 else [min(row) for row in P]))
    return np.array(radii)


def possibilistic(X, V, s):
    """J = Σ t^m d + Σ_i μ_i Σ_k (1 − t)^m, with μ at least 1e-12 of the total variance.

    As published, rows weigh t^m and μ follows each sweep. With safeguards they weigh (u·t)^m and
    μ stays at its median start.
    """
    floor = np.full(len(V), 1e-12 * total_variance(X))
    u, filled = start(X, V, s)
    if s.safeguards:
        mu = np.maximum(median_radii(distances(X, V)), floor)
    else:
        mu = np.maximum(mean_radii(u**s.m, distances(filled, V), floor), floor)

    def row_weights(d):
        t = typicalities(d, mu, s.m)
        return (shares(d, s.m) * t if s.safeguards else t) ** s.m

    objective = []
    for _ in range(s.sweeps):
        d = distances(filled, V)
        t, a = typicalities(d, mu, s.m), row_weights(d)
        V = mean(filled, a, V)
        filled = fill(X, a, V, filled)
        d = distances(filled, V)
        if not s.safeguards:
            mu = np.maximum(mean_radii(a, d, mu), floor)
        penalty = sum(mu[i] * (1 - t[k, i]) ** s.m for k, i in cells(t.shape))
        objective.append(cost(t**s.m, d) + penalty)

    filled = complete_afresh(X, V, s.m, row_weights)
    d = distances(filled, V)
    return Fit(V, objective, shares(d, s.m), filled, mu=mu, typicalities=typicalities(d, mu, s.m))


def noise(X, V, s):
    """J = Σ u^m d + d₀ Σ_k u_noise^m; u = share((d, d₀); m); d₀ = 9·median_k min_i P_ki."""
    d0 = 9 * statistics.median(min(row) for row in distances(X, V))

    def with_noise(d):
        return shares([[*row, d0] for row in d], s.m)

    _, filled = start(X, V, s)
    objective = []
    for _ in range(s.sweeps):
        a = with_noise(distances(filled, V)) ** s.m
        V = mean(filled, a[:, :-1], V)
        filled = fill(X, a[:, :-1], V, filled)
        objective.append(cost(a[:, :-1], distances(filled, V)) + d0 * sum(a[:, -1]))

    filled = complete_afresh(X, V, s.m, lambda d: with_noise(d)[:, :-1] ** s.m)
    d = distances(filled, V)
    return Fit(
        V, objective, shares(d, s.m), filled, noise_distance=d0, noise_share=with_noise(d)[:, -1]
    )
