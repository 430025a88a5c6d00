"""Whether one continuous trait explains the categories as well as the clusters do.

Under the nominal response model (Bock 1972), the chance of level l of an item is in proportion to
exp(a_l + b_l·θ), which needs no order of the levels. Clusters that it matches are slices of θ,
unless there are two and θ itself has two modes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp

from gapmeans.blocks.rows import Rows
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.mixture import em
from gapmeans.mixture.kernels.conditioning import NORMAL
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.tables import Table

_LEAST_ITEMS = 3
"""Fewer can tell neither a trait nor classes."""
_GRID = np.linspace(-4.0, 4.0, 31)
_APART = 0.8, 0.95
"""Where two camps may lie on either side, on a θ of variance 1: about 3 and 6 of their own
deviations apart."""
_RIDGE = 0.01
"""It keeps the slope of an item that is never wrong finite."""


class _Fit(NamedTuple):
    log_likelihood: float
    coefficients: NDArray
    """Each level's a, each level's b, and the log odds of the upper camp."""
    has_two_modes: bool


def _fit(answers: NDArray, sizes: NDArray, start: NDArray, apart: float) -> _Fit:
    """With θ from two normals at ±`apart`, which at 0 are one. `answers` is rows × levels."""
    camps = log_softmax(-((_GRID - [[-apart], [apart]]) ** 2) / (2 - 2 * apart**2), axis=1)
    firsts = sizes.cumsum() - sizes

    def density(odds: float) -> NDArray:
        return logsumexp(camps + log_softmax([[0.0], [odds]]), axis=0)

    def loss(coefficients: NDArray) -> tuple[float, NDArray]:
        (a, b), odds = coefficients[:-1].reshape(2, -1), coefficients[-1]
        chances = em.normalised(np.exp((a + np.outer(_GRID, b)).clip(-100, 100)), sizes)
        prior, share = density(odds), expit(odds)
        joint = answers @ np.log(chances.T) + prior
        totals = logsumexp(joint, axis=1, keepdims=True)
        posterior = np.exp(joint - totals)
        counts = posterior.T @ answers
        excess = counts - chances * np.repeat(np.add.reduceat(counts, firsts, 1), sizes, axis=1)
        upper = posterior.sum(axis=0) @ np.expm1(camps[1] - prior) * share
        slopes = np.r_[excess.sum(axis=0), _GRID @ excess, upper] - _RIDGE * coefficients
        return _RIDGE * coefficients @ coefficients / 2 - totals.sum(), -slopes

    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    turns = np.count_nonzero(np.diff(np.diff(density(found.x[-1])) > 0))
    return _Fit(_RIDGE * found.x @ found.x / 2 - found.fun, found.x, bool(turns > 1))


def are_grades(codes: NDArray, sizes: NDArray, memberships: NDArray) -> bool:
    """Whether a normal trait matches these classes' BIC, and two modes do not beat its AIC."""
    (n, count), levels = memberships.shape, int((sizes - 1).sum())
    answers = np.hstack([own[:, None] == range(s) for own, s in zip(codes.T, sizes, strict=True)])
    answers = answers.astype(np.float64)
    frequencies = em.normalised(answers.sum(axis=0) + 0.5, sizes)
    rows = Rows.of(np.empty((n, 0)))._replace(codes=codes)
    items = Explorer(rows, em.Setting(np.empty(0), frequencies, sizes), 1)
    shape = items.shape("diagonal")
    classes = items.resume(items.start(memberships, shape, NORMAL), shape, 100, 1e-5)
    # The trait starts along the axis on which the classes differ most.
    differences = np.log(classes.params.probabilities / frequencies).clip(-2, 2)
    weights = np.sqrt(classes.params.shares)[:, None]
    _, lengths, axes = np.linalg.svd(weights * differences, full_matrices=False)
    trait = _fit(answers, sizes, np.r_[np.log(frequencies), lengths[0] * axes[0], 0.0], 0.0)
    more = count * (levels + 1) - 1 - 2 * levels
    if -classes.objective - more * np.log(n) / 2 > trait.log_likelihood:
        return False
    if count > 2:
        return True
    fits = (_fit(answers, sizes, trait.coefficients, apart) for apart in _APART)
    camps = max(fits, key=lambda fit: fit.log_likelihood)
    return not (camps.has_two_modes and camps.log_likelihood - 1 > trait.log_likelihood)


def explains(fitted: FuzzyMixture, table: Table) -> bool:
    """Whether a fit's clusters differ mainly in categories, and `are_grades` of those."""
    model, chain = fitted.model_, fitted.preprocessing
    sizes = model.params.sizes
    of_items = model.importances[len(model.filling.stretch) :].sum()
    if len(sizes) < _LEAST_ITEMS or of_items < model.importances.sum() / 2:
        return False
    rows = model.enter(chain.scaled(fitted.schema_.encode(table.values, "the model")))
    return are_grades(rows.codes, sizes, fitted.predict_proba(table.dataset))
