"""Temperature scaling of the memberships, by cross-validation.

Each row is scored by a mixture that was refitted without it. That mixture's centres are noisy, so
they are drawn together as far as makes those rows likeliest. What the row's own cluster then gets
is the chance that it is right, and a temperature brings the fitted memberships down to match.
"""

import numpy as np
from scipy.special import softmax

from gapmeans.mixture import em
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.em import Params
from gapmeans.mixture.selection import rules
from gapmeans.mixture.selection.explorer import Explorer


def temperature(whole: Explorer, params: Params, shape: Structure, n_rows: int) -> float:
    """The least temperature, from 1 up, at which the memberships claim no more than is true."""
    count = len(params.shares)
    if count == 1 or n_rows > rules.ENOUGH_ROWS * whole.centre_parameters() * (count - 1):
        return 1.0
    fitted = em.measure(whole.block, params).u
    labels, likelihoods, right = fitted.argmax(axis=1), np.zeros(len(rules.SHRINKAGES)), []
    for held, kept, hidden in whole.split(rules.CALIBRATION_FOLDS):
        refitted = kept.resume(params, shape, 2, 0.0).params
        mean, probabilities = (
            refitted.shares @ refitted.centres,
            refitted.shares @ refitted.probabilities,
        )
        chances = []
        for i, share in enumerate(rules.SHRINKAGES):
            centres = mean + share * (refitted.centres - mean)
            nearer = refitted._replace(
                centres=centres,
                probabilities=probabilities + share * (refitted.probabilities - probabilities),
            )
            report = em.measure(hidden.block, nearer)
            likelihoods[i] += report.density.sum()
            chances.append(softmax(report.u, axis=1)[np.arange(hidden.n), labels[held]].sum())
        right.append(chances)
    target = np.sum(right, axis=0)[likelihoods.argmax()] / whole.n
    low, high = 0.0, np.log(100.0)
    for _ in range(12):
        middle = (low + high) / 2
        too_sure = softmax(fitted / np.exp(middle), axis=1).max(axis=1).mean() > target
        low, high = (middle, high) if too_sure else (low, middle)
    return float(np.exp(low))
