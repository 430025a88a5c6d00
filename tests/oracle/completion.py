"""The Euclidean methods that fill the gaps as they go."""

from .records import Fit
from .rules import (
    clamp,
    cost,
    distances,
    fill,
    fill_from_nearest,
    interpolated,
    mean,
    settle_rows,
    shares,
)


def start(X, V, s):
    """u = share(P; m) with labelled rows clamped, and x̂ = FILL(u^m) or the interpolation."""
    u = clamp(shares(distances(X, V), s.m), s.y)
    return u, interpolated(X) if s.interpolate else fill(X, u**s.m, V, X)


def complete_afresh(X, V, m, row_weights):
    """From FILL(share(P; m)^m), repeat FILL(row_weights(d)) with the centres fixed."""

    def refill(row, guess):
        return fill(row, row_weights(distances(guess, V)), V, guess)

    return settle_rows(X, fill(X, shares(distances(X, V), m) ** m, V, X), refill)


def fit(X, V, s, *, nearest):
    """u = share(d; m); v = MEAN(u^m); gaps from FILL(u^m), or from the centre of least P."""
    _, filled = start(X, V, s)
    objective = []
    for _ in range(s.sweeps):
        a = clamp(shares(distances(filled, V), s.m), s.y) ** s.m
        V = mean(filled, a, V)
        filled = fill_from_nearest(X, distances(X, V), V) if nearest else fill(X, a, V, filled)
        objective.append(cost(a, distances(filled, V)))

    if nearest:
        filled = fill_from_nearest(X, distances(X, V), V)
    else:
        filled = complete_afresh(X, V, s.m, lambda d: shares(d, s.m) ** s.m)
    return Fit(V, objective, shares(distances(filled, V), s.m), filled)
