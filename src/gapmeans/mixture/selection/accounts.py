"""The selection model for a column that may be missing not at random, and its rivals.

In the selection model, a value goes missing for being low: P(gap | x) = ε + (1 − ε)·Φ((ρ − x)/ζ).
That also cuts off the lower tail of what is seen. In the other accounts nothing is cut off, and the
column's lower end is its own. Every log-likelihood here is of the cells in their scaled units.
"""

from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, log_ndtr, ndtri

from gapmeans.blocks.scores import LEVEL
from gapmeans.transforms.truncated import Truncated

_RARE = -5.0
"""The log odds of a gap at random, unless the column shows that it has more."""
_SHARPEST = 0.02
"""The least ζ, in standard deviations."""
_STRAIGHT, _BENT, _STEEP = 1e3, 0.5, (0.15, 0.05, 0.01)
"""How far below the least cell a logarithm starts, as a share of the way up to the median."""
_CURVES = (-_SHARPEST, _SHARPEST, _RARE), (0.5, 0.5, _RARE), (0.0, 0.1, -2.0)
"""The ρ, ζ and log odds of ε to start from. Only the last lets ε move."""
_LEVELS = np.arange(0.025, 1, 0.05)[:, None]
"""The quantiles that stand for a gap's distribution."""


class Curve(NamedTuple):
    """The selection model's answer for a column, in scaled units."""

    cut: float
    blur: float
    floor: float


class _Regression(NamedTuple):
    """Least squares, of the cells on some scale."""

    y: NDArray
    """The cells on that scale, from 0 up and in units of their deviation."""
    unit: float
    jacobian: float
    line: NDArray
    log_sigma: float

    @classmethod
    def of(cls, y: NDArray, log_slopes: NDArray, design: NDArray) -> "_Regression":
        unit = y.std() + 1e-12
        y = (y - y.min()) / unit
        line = np.linalg.lstsq(design, y)[0]
        log_sigma = np.log((y - design @ line).std() + 1e-3)
        return cls(y, unit, (log_slopes - np.log(unit)).sum(), line, log_sigma)

    @property
    def likelihood(self) -> float:
        return self.jacobian - len(self.y) * (self.log_sigma + 0.5)


class _Selection(NamedTuple):
    """A fit of the selection model, on the scale of a plain regression."""

    likelihood: float
    below: float
    plain: _Regression
    theta: NDArray
    """ln σ, ln ζ, ρ, the log odds of ε, and the regression's coefficients."""


def _whitened(predictors: NDArray) -> NDArray:
    """The same span in uncorrelated columns of variance 1, which an optimiser finds easier."""
    axes, lengths, _ = np.linalg.svd(predictors - predictors.mean(axis=0), full_matrices=False)
    return axes[:, lengths > 1e-6 * np.sqrt(len(axes))] * np.sqrt(len(axes))


def _hazard(z: NDArray) -> tuple[NDArray, NDArray]:
    """ln Φ(z), and its derivative."""
    logs = log_ndtr(z)
    return logs, np.exp(-z * z / 2 - logs) / np.sqrt(2 * np.pi)


def _loss(theta: NDArray, y: NDArray, seen: NDArray, lost: NDArray | None) -> tuple[float, NDArray]:
    """The selection model's negated log-likelihood for each cell, and its gradient.

    `seen` and `lost` are the designs of the cells and of the gaps. Without `lost`, the likelihood
    is that of the cells given that they were seen.
    """
    (log_sigma, log_blur, cut, log_odds), line = theta[:4], theta[4:]
    sigma, blur, floor = np.exp(log_sigma), np.exp(log_blur), expit(log_odds)
    residuals, height = (y - seen @ line) / sigma, (y - cut) / blur
    kept, rise = _hazard(height)
    total = (kept - residuals**2 / 2 - log_sigma).sum()
    slopes = np.r_[
        (residuals**2 - 1).sum(), -rise @ height, -rise.sum() / blur, 0, residuals @ seen / sigma
    ]
    width, design = np.hypot(sigma, blur), seen if lost is None else lost
    depth = (cut - design @ line) / width
    if lost is None:
        chances, pull = _hazard(-depth)
        total -= chances.sum()
    else:
        below, pull = _hazard(depth)
        chances = floor + (1 - floor) * np.exp(below)
        pull *= 1 - floor / chances
        total += np.log(chances).sum() + len(y) * log_expit(-log_odds)
        slopes[3] = floor * ((1 - floor) * (-np.expm1(below) / chances).sum() - len(y))
    slopes[:2] -= (pull @ depth) * (np.array([sigma, blur]) / width) ** 2
    slopes[2] += pull.sum() / width
    slopes[4:] -= pull @ design / width
    return -total / len(y), -slopes / len(y)


def _fitted(
    start: NDArray, y: NDArray, seen: NDArray, lost: NDArray | None
) -> tuple[float, NDArray]:
    from scipy.optimize import minimize  # Slow to import, and seldom needed.

    log_odds = _RARE, _RARE if start[3] == _RARE else 3
    bounds = [(-7, 2), (np.log(_SHARPEST), 0), (-1, 2), log_odds] + [(-20, 20)] * seen.shape[1]
    fit = minimize(_loss, start, (y, seen, lost), "L-BFGS-B", jac=True, bounds=bounds, tol=1e-5)
    return -fit.fun * len(y), fit.x


class Accounts:
    """Of a column with NaN for its gaps. `zero` is where its values would be 0, if none is less."""

    def __init__(self, column: NDArray, predictors: NDArray, zero: float) -> None:
        seen = column == column
        design = np.column_stack([np.ones(len(column)), _whitened(predictors)])
        self._values, self._seen, self._lost = column[seen], design[seen], design[~seen]
        self._least, self._zero = self._values.min(), zero
        self._span = max(np.median(self._values) - self._least, 1e-6)
        # A sharp cut chooses the scale, and the other starts are tried on that.
        by_score = attrgetter("likelihood")
        sharp = max((self._selected(below, _CURVES[0]) for below in self._origins()), key=by_score)
        others = (self._selected(sharp.below, curve) for curve in _CURVES[1:])
        self._best = max(sharp, *others, key=by_score)

    @property
    def low(self) -> float:
        """The log-likelihood of the cells and the gaps under the selection model."""
        return self._best.likelihood

    def _logged(self, below: float) -> _Regression:
        """With logarithms that start so far below the least cell."""
        logs = np.log(self._values - self._least + below)
        return _Regression.of(logs, -logs, self._seen)

    def _origins(self) -> list[float]:
        """A column of one sign that may have lost its lower end is bent from its own zero."""
        room = self._least - self._zero
        bent = room if 1e-6 * self._span < room < 2 * self._span else _BENT * self._span
        return [_STRAIGHT * self._span, bent]

    def _selected(self, below: float, curve: tuple[float, float, float]) -> _Selection:
        plain, (cut, blur, log_odds) = self._logged(below), curve
        start = np.r_[plain.log_sigma, np.log(blur), cut, log_odds, plain.line]
        score, theta = _fitted(start, plain.y, self._seen, self._lost)
        charge = (log_odds != _RARE) * 2 * np.log(len(self._seen) + len(self._lost))
        return _Selection(score + plain.jacobian - charge, below, plain, theta)

    def _restored(self, y: float) -> float:
        """A value on the scale of the best fit, in the column's own."""
        _, below, plain, _ = self._best
        return self._least + below * np.expm1(y * plain.unit)

    def curve(self) -> Curve:
        """The likeliest."""
        _, below, plain, (_, log_blur, cut, log_odds, *_) = self._best
        slope = below * plain.unit * np.exp(cut * plain.unit)
        return Curve(self._restored(cut), np.exp(log_blur) * slope, expit(log_odds))

    def reach(self, if_low: bool) -> float:
        """The lower end of an interval for the gaps if they are low, or else its upper end."""
        *_, plain, theta = self._best
        if not if_low:
            values = self._lost @ plain.line + np.exp(plain.log_sigma) * ndtri(_LEVELS)
            return min(self._restored(np.quantile(values, (1 + LEVEL) / 2)), self._values.max())
        sigma, top = np.exp(theta[:1]), theta[2:3] + np.exp(theta[1])
        values = Truncated.of(self._lost @ theta[4:], sigma, top - np.inf, top).quantile(_LEVELS)
        return self._restored(np.quantile(values, (1 - LEVEL) / 2))

    def smooth(self) -> float:
        """The log-likelihood of the cells alone, if they are normal or lognormal."""
        return max(self._logged(below).likelihood for below in self._origins())

    def skewed(self) -> float:
        """The same, if they pile up against a floor, as gamma, uniform and skewed variables do."""
        fits = [self._logged(shift * self._span) for shift in (_BENT, *_STEEP)]
        step = self._span / len(self._values)
        above = self._values - self._least + step
        shares = above / (above.max() + step)
        fits.append(_Regression.of(np.cbrt(above), -np.log(3 * np.cbrt(above) ** 2), self._seen))
        scores = ndtri(shares)
        slopes = scores**2 / 2 + np.log(np.sqrt(2 * np.pi) / (above.max() + step))
        fits.append(_Regression.of(scores, slopes, self._seen))
        return max(fit.likelihood for fit in fits)

    def truncated(self) -> float:
        """The same, if the column ends as the selection model has it, though nothing was lost."""
        *_, plain, theta = self._best
        return _fitted(theta, plain.y, self._seen, None)[0] + plain.jacobian
