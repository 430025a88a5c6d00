"""The rules that the c-means methods share."""

import math
import statistics

import numpy as np


def observed(x):
    """The positions of the cells of `x` that hold a value."""
    return [j for j in range(len(x)) if not math.isnan(x[j])]


def gaps(x):
    """The positions of the cells of `x` that hold none."""
    return [j for j in range(len(x)) if math.isnan(x[j])]


def cells(shape):
    """Every index of an array of this shape."""
    return np.ndindex(*shape)


def share(z, exponent):
    """s_i = 1 / Σ_l (z_i/z_l)^(1/(exponent−1)); if any z is 0, the zeros split 1 equally."""
    least = min(z)
    if least == 0:
        parts = [float(value == 0) for value in z]
    else:
        parts = [(least / value) ** (1 / (exponent - 1)) for value in z]
    return np.array(parts) / sum(parts)


def shares(Z, exponent):
    """`share` of each row."""
    return np.array([share(z, exponent) for z in Z])


def distances(X, V):
    """P_ki = (p/n_k) Σ_j o_kj (x_kj − v_ij)², which is the plain distance on a complete row."""
    P = np.empty((len(X), len(V)))
    for k, x in enumerate(X):
        seen = observed(x)
        for i, v in enumerate(V):
            P[k, i] = len(x) / len(seen) * sum((x[j] - v[j]) ** 2 for j in seen)
    return P


def average(weights, values, otherwise):
    """Σ weight·value / Σ weight, or `otherwise` if the weights sum to 0."""
    total = sum(weights)
    if total == 0:
        return otherwise
    return sum(weight * value for weight, value in zip(weights, values, strict=True)) / total


def mean(X, a, V):
    """v_ij = Σ_k a_ki o_kj x_kj / Σ_k a_ki o_kj; a zero denominator keeps the value in `V`."""
    new = np.empty_like(V)
    for j in range(V.shape[1]):
        rows = observed(X[:, j])
        for i in range(len(V)):
            new[i, j] = average(a[rows, i], X[rows, j], V[i, j])
    return new


def fill(X, a, V, previous):
    """On the gaps, x̂_kj = Σ_i a_ki v_ij / Σ_i a_ki; a zero denominator keeps `previous`."""
    filled = X.copy()
    for k, x in enumerate(X):
        for j in gaps(x):
            filled[k, j] = average(a[k], V[:, j], previous[k, j])
    return filled


def fill_from_nearest(X, D, V):
    """On the gaps, x̂_kj = v_ij for the i of least D_ki, the lowest on a tie."""
    filled = X.copy()
    for k, x in enumerate(X):
        for j in gaps(x):
            filled[k, j] = V[np.argmin(D[k]), j]
    return filled


def interpolated(X):
    """x̂_k = x_a + (x_b − x_a)(k − a)/(b − a) down each column; the ends copy the nearest value."""
    filled = X.copy()
    for j in range(X.shape[1]):
        rows = observed(X[:, j])
        for k in gaps(X[:, j]):
            a = max((row for row in rows if row < k), default=rows[0])
            b = min((row for row in rows if row > k), default=rows[-1])
            step = 0 if a == b else (k - a) / (b - a)
            filled[k, j] = X[a, j] + (X[b, j] - X[a, j]) * step
    return filled


def total_variance(X):
    """The sum of the columns' population variances over their observed cells."""
    return sum(statistics.pvariance(column[observed(column)].tolist()) for column in X.T)


def cost(a, D):
    """Σ_ki a_ki D_ki."""
    return sum(a[k, i] * D[k, i] for k, i in cells(D.shape))


def partial_cost(X, a, D):
    """Σ_ki (n_k/p) a_ki D_ki: each row counts as much as it is observed."""
    return sum(len(observed(X[k])) / X.shape[1] * a[k, i] * D[k, i] for k, i in cells(D.shape))


def clamp(u, y):
    """Give each labelled row all of its membership in its own class."""
    u = u.copy()
    for k, label in enumerate(y):
        if label >= 0:
            u[k] = 0
            u[k, label] = 1
    return u


def settle(filled, refill):
    """Repeat `filled = refill(filled)` until no cell moves by 1e-13."""
    for _ in range(100_000):
        previous, filled = filled, refill(filled)
        if np.abs(filled - previous).max() < 1e-13:
            return filled
    raise RuntimeError("The fills do not settle.")


def settle_rows(X, filled, refill):
    """Settle each incomplete row on its own; `refill(x, x̂)` maps one-row tables."""
    filled = filled.copy()
    for k, x in enumerate(X):
        if gaps(x):
            row = X[k : k + 1]
            filled[k] = settle(filled[k : k + 1], lambda guess, row=row: refill(row, guess))[0]
    return filled
