"""What a row's observed cells say about its gaps, given a centre and a covariance."""

from typing import NamedTuple

import numpy as np

from .rules import gaps, observed


class Conditional(NamedTuple):
    """One row seen from one cluster."""

    completed: np.ndarray  # the row, with conditional means on its gaps
    covariance: np.ndarray  # p × p, zero outside the block of the gaps
    distance: float  # the squared Mahalanobis distance on the observed cells
    log_det: float  # of the observed block


def condition(x, v, C):
    """With gaps M and observed cells O, invert C_OO directly.

    mean = v_M + C_MO C_OO⁻¹ (x_O − v_O); covariance = C_MM − C_MO C_OO⁻¹ C_OM.
    """
    seen, unseen = observed(x), gaps(x)
    block, cross = C[np.ix_(seen, seen)], C[np.ix_(unseen, seen)]
    inverse = np.linalg.inv(block)
    residual = x[seen] - v[seen]

    completed = x.copy()
    completed[unseen] = v[unseen] + cross @ inverse @ residual
    covariance = np.zeros_like(C)
    covariance[np.ix_(unseen, unseen)] = C[np.ix_(unseen, unseen)] - cross @ inverse @ cross.T
    distance = residual @ inverse @ residual
    return Conditional(completed, covariance, distance, np.linalg.slogdet(block)[1])


def condition_all(X, V, covariances):
    """`condition` for each row and cluster, as nested lists [k][i]."""
    return [[condition(x, v, C) for v, C in zip(V, covariances, strict=True)] for x in X]


def blend(X, a, views):
    """On the gaps, x̂_k = Σ_i a_ki x̂_ki / Σ_i a_ki."""
    filled = X.copy()
    for k, x in enumerate(X):
        for j in gaps(x):
            total = sum(a[k, i] * view.completed[j] for i, view in enumerate(views[k]))
            filled[k, j] = total / sum(a[k])
    return filled
