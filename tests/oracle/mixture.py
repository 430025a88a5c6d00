"""EM for the mixture of Student-t laws and multinomials, with a flat background and labels."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .conditional import blend, condition_all
from .rules import cells, observed

BACKGROUND_WIDTH = 16


@dataclass
class Model:
    """A mixture. `tables` has one clusters × levels table for each category column."""

    shares: np.ndarray
    centres: np.ndarray
    covariances: np.ndarray  # the scale matrices of the t laws
    nu: float
    tables: list[np.ndarray]
    background: float = 0.0


@dataclass
class Posterior:
    """The results for each row, then the sums for each cluster."""

    log_density: np.ndarray  # of the row's observed cells
    memberships: np.ndarray  # u; what a row lacks of 1 is the background's
    filled: np.ndarray  # the u-weighted conditional means
    mass: np.ndarray  # Σ u
    background_mass: float
    means: np.ndarray  # Σ uτ x̂ / Σ uτ, with τ = (ν + n_k)/(ν + q)
    scatters: np.ndarray  # Σ u [τ (x̂ − mean)(x̂ − mean)ᵀ + the conditional scale of the gaps]
    category_counts: list[np.ndarray]  # Σ u [code = level], clusters × levels for each column


def log_student(q, log_det, n, nu):
    """ln of Γ((ν+n)/2) / (Γ(ν/2) (νπ)^(n/2) √det) · (1 + q/ν)^(−(ν+n)/2)."""
    constant = math.lgamma((nu + n) / 2) - math.lgamma(nu / 2) - n / 2 * math.log(nu * math.pi)
    return constant - log_det / 2 - (nu + n) / 2 * math.log1p(q / nu)


def posterior(X, codes, model, y=None, label_penalty=0.0, weights=None) -> Posterior:
    """Score each row by its observed cells alone.

    `codes` is rows × category columns with a negative code for a gap. A row with a class in `y`
    loses `label_penalty` of its log density elsewhere. A row counts `weights` times in the sums.
    """
    X, V, nu, tables = np.asarray(X, float), model.centres, model.nu, model.tables
    n, c = len(X), len(V)
    weights = np.ones(n) if weights is None else weights
    views = condition_all(X, V, model.covariances)

    def levels(k):
        return [(j, codes[k][j]) for j in range(len(tables)) if codes[k][j] >= 0]

    log_joint, tau = np.full((n, c + 1), -np.inf), np.empty((n, c))
    for k, i in cells((n, c)):
        view, n_k = views[k][i], len(observed(X[k]))
        log_joint[k, i] = (
            math.log(model.shares[i] * (1 - model.background))
            + log_student(view.distance, view.log_det, n_k, nu)
            + sum(math.log(tables[j][i, level]) for j, level in levels(k))
        )
        tau[k, i] = (nu + n_k) / (nu + view.distance)
    for k in range(n if model.background else 0):
        log_joint[k, c] = (
            math.log(model.background)
            - len(observed(X[k])) * math.log(BACKGROUND_WIDTH)
            + sum(math.log(model.shares @ tables[j][:, level]) for j, level in levels(k))
        )
    for k, i in cells((0 if y is None else n, c + 1)):
        if y[k] not in (-1, i):
            log_joint[k, i] -= label_penalty
    log_density = np.array([np.logaddexp.reduce(row) for row in log_joint])
    u = np.exp(log_joint - log_density[:, None])

    mass, tau_mass, totals = np.zeros(c), np.zeros(c), np.zeros_like(V)
    counts = [np.zeros(table.shape) for table in tables]
    for k, i in cells((n, c)):
        share = weights[k] * u[k, i]
        mass[i] += share
        tau_mass[i] += share * tau[k, i]
        totals[i] += share * tau[k, i] * views[k][i].completed
        for j, level in levels(k):
            counts[j][i, level] += share
    means = totals / tau_mass[:, None]

    scatters = np.zeros_like(model.covariances)
    for k, i in cells((n, c)):
        residual = views[k][i].completed - means[i]
        spread = tau[k, i] * np.outer(residual, residual) + views[k][i].covariance
        scatters[i] += weights[k] * u[k, i] * spread

    filled = blend(X, u[:, :c], views)
    return Posterior(
        log_density, u[:, :c], filled, mass, weights @ u[:, c], means, scatters, counts
    )


def update(model, step, structure, pooling, loosening, floor, frequencies) -> Model:
    """The M step, for one of the structures spherical, diagonal, shared, shrunk and full."""
    c, p = step.means.shape
    total = step.mass.sum()
    covariances = np.zeros((c, p, p))
    for i, j, h in cells((c, p, p)):
        if j != h and structure in ("spherical", "diagonal"):
            continue
        pooled = step.scatters[:, j, h].sum() / (total + (loosening if j != h else 0))
        if structure == "spherical":
            pooled = sum(np.trace(scatter) for scatter in step.scatters) / total / p
        if structure in ("spherical", "shared"):
            entry = pooled
        else:
            entry = (step.scatters[i, j, h] + pooling * pooled) / (step.mass[i] + pooling)
        covariances[i, j, h] = entry + (floor[j] if j == h else 0)
    tables = [
        np.array([(row + prior / 2) / (row + prior / 2).sum() for row in counts])
        for counts, prior in zip(step.category_counts, frequencies, strict=True)
    ]
    background = min(max(step.background_mass / (step.background_mass + total), 1e-4), 0.2)
    return replace(
        model,
        shares=(step.mass + 0.5) / (total + c / 2),
        centres=step.means,
        covariances=covariances,
        tables=tables,
        background=background if model.background else 0.0,
    )
