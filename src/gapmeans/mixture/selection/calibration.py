"""Temperature scaling of the memberships, by cross-validation.

Each row is scored by a mixture that was refitted without it. That mixture's centres are noisy, so
they are drawn together as far as makes those rows likeliest. What the row's own cluster then gets
is the chance that it is right, and a temperature brings the fitted memberships down to match.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from gapmeans.mixture import em
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.em import Params
from gapmeans.mixture.selection import rules
from gapmeans.mixture.selection.explorer import Explorer


def _drawn_together(params: Params, share: float) -> Params:
    """With the clusters at this share of their distances from their mean."""
    centres, probabilities = (
        share * own + (1 - share) * params.shares @ own
        for own in (params.centres, params.probabilities)
    )
    return params._replace(centres=centres, probabilities=probabilities)


def temperature(whole: Explorer, params: Params, shape: Structure, n_rows: int) -> float:
    """The least temperature, from 1 up, at which the memberships claim no more than is true."""
    count = len(params.shares)
    if count == 1 or n_rows > rules.ENOUGH_ROWS * whole.centre_parameters() * (count - 1):
        return 1.0
    fitted = em.measure(whole.block, params).u
    labels = fitted.argmax(axis=1)

    def held_out(fold: tuple[NDArray, Explorer, Explorer]) -> list[tuple[float, float]]:
        """At each shrinkage, the fold's log-likelihood and its chances of being right."""
        held, kept, hidden = fold
        refitted, found = kept.resume(params, shape, 2, 0.0).params, []
        for share in rules.SHRINKAGES:
            report = em.measure(hidden.block, _drawn_together(refitted, share))
            chances = softmax(report.u, axis=1)[np.arange(hidden.n), labels[held]]
            found.append((report.density.sum(), chances.sum()))
        return found

    folds = list(whole.split(rules.CALIBRATION_FOLDS))
    likelihoods, right = np.sum(whole.each(held_out, folds), axis=0).T
    target = right[likelihoods.argmax()] / whole.n
    low, high = 0.0, np.log(100.0)
    for _ in range(12):
        middle = (low + high) / 2
        too_sure = softmax(fitted / np.exp(middle), axis=1).max(axis=1).mean() > target
        low, high = (middle, high) if too_sure else (low, middle)
    return float(np.exp(low))
