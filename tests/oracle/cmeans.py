"""Run a published c-means method, by name, for a set number of sweeps."""

from functools import partial as given

import numpy as np

from . import completion, gustafson_kessel, partial, robust, weighted
from .records import Fit, Settings
from .rules import observed

METHODS = {
    "fcm": partial.pds,
    "wds-fcm": partial.wds,
    "pds-fcm": partial.pds,
    "ocs-fcm": given(completion.fit, nearest=False),
    "nps-fcm": given(completion.fit, nearest=True),
    "ocs-wfcm": given(weighted.fit, kernel=False, nearest=False),
    "nps-wfcm": given(weighted.fit, kernel=False, nearest=True),
    "ocs-wkfcm": given(weighted.fit, kernel=True, nearest=False),
    "nps-wkfcm": given(weighted.fit, kernel=True, nearest=True),
    "ssfcm1": partial.pds,
    "ssfcm2": partial.penalty,
    "sskfcm": partial.row_kernel,
    "ssfcm-id": given(completion.fit, nearest=False),
    "ocs-pcm": robust.possibilistic,
    "noise-fcm": robust.noise,
    "gustafson-kessel": gustafson_kessel.fit,
}
SUPERVISED = ("ssfcm1", "ssfcm2", "sskfcm", "ssfcm-id")


def fit(
    name,
    X,
    V0,
    *,
    sweeps,
    m=2,
    safeguards=False,
    y=None,
    beta=2,
    sigma=None,
    alpha=0.5,
    interpolate=False,
) -> Fit:
    """Fit `X`, already scaled, from the centres `V0`, with no fit before it.

    Only the supervised methods read `y`, where −1 is unlabelled. A row with nothing observed takes
    no part: its memberships are 1/c and its other results are NaN.
    """
    X, V0 = np.array(X, dtype=float), np.array(V0, dtype=float)
    labels = np.asarray(y) if y is not None and name in SUPERVISED else np.full(len(X), -1)
    rows = [k for k, x in enumerate(X) if observed(x)]
    settings = Settings(sweeps, m, safeguards, labels[rows], beta, sigma, alpha, interpolate)
    result = METHODS[name](X[rows], V0, settings)

    def all_rows(values, blank):
        if values is None:
            return None
        padded = np.full((len(X), *values.shape[1:]), blank)
        padded[rows] = values
        return padded

    result.memberships = all_rows(result.memberships, 1 / len(V0))
    result.filled = all_rows(result.filled, np.nan)
    result.typicalities = all_rows(result.typicalities, np.nan)
    result.noise_share = all_rows(result.noise_share, np.nan)
    return result
