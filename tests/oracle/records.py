"""What goes into a c-means fit and what comes out."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Settings:
    """The arguments of `cmeans.fit`; `y` is −1 wherever a row is unlabelled."""

    sweeps: int
    m: float
    safeguards: bool
    y: np.ndarray
    beta: float
    sigma: float | None
    alpha: float
    interpolate: bool


@dataclass
class Fit:
    """The final parameters, J after each sweep, and the rows scored afresh with labels ignored."""

    centres: np.ndarray
    objective: list[float]
    memberships: np.ndarray
    filled: np.ndarray
    weights: np.ndarray | None = None
    sigma: float | None = None
    mu: np.ndarray | None = None
    typicalities: np.ndarray | None = None
    noise_distance: float | None = None
    noise_share: np.ndarray | None = None
    covariances: np.ndarray | None = None
