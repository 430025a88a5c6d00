"""Truncated normal distributions, accurate far out in a tail."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtri_exp


class Truncated(NamedTuple):
    """Distributions side by side. Each is mirrored if need be, so that its interval lies to the
    left."""

    mean: NDArray
    deviation: NDArray
    """Negative for a mirrored distribution."""
    log_top: NDArray
    """ln Φ at the upper end."""
    cut: NDArray
    """Φ at the lower end, over Φ at the upper."""

    @classmethod
    def of(cls, mean: NDArray, deviation: NDArray, low: NDArray, high: NDArray) -> "Truncated":
        """The distributions of these means and deviations, between `low` and `high`."""
        deviation = np.where(mean - low < high - mean, -deviation, deviation)
        ends = (low - mean) / deviation, (high - mean) / deviation
        log_top = log_ndtr(np.maximum(*ends))
        cut = np.minimum(np.exp(log_ndtr(np.minimum(*ends)) - log_top), 1 - 1e-12)
        return cls(mean, deviation, log_top, cut)

    def mass(self) -> NDArray:
        """The chance that the interval had."""
        return np.exp(self.log_top) * (1 - self.cut)

    def quantile(self, level: NDArray | float) -> NDArray:
        """The value with this share of each distribution below it."""
        level = np.where(self.deviation < 0, 1 - level, level)
        share = np.log(self.cut + level * (1 - self.cut))
        return self.mean + self.deviation * ndtri_exp(self.log_top + share)

    def below(self, values: NDArray) -> NDArray:
        """The share of each distribution below a value."""
        share = np.exp(
            np.minimum(log_ndtr((values - self.mean) / self.deviation) - self.log_top, 0)
        )
        share = np.maximum(share - self.cut, 0.0) / (1 - self.cut)
        return np.where(self.deviation < 0, 1 - share, share)
