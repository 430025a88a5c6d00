"""The posterior of a column's censored values, given its exact ones, in one group of rows.

The column is normal after a logarithm from some origin, which may lie on either side. Origin, mean
and deviation get their posterior on a grid. The less of the column is seen, the less its shape is
known, and the wider the answer. A *site* is four numbers: a cell's lower and upper bound, and for a
low gap the blur ζ and the floor ε of its curve.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtri, softmax

from gapmeans.transforms.truncated import Truncated

_BELOW, _ABOVE, _STRAIGHT = (0.25, 0.5, 1, 2, 4, 16), (1, 4, 16), 1e3
"""How far beyond the cells an origin lies, in units of their distance from the limit."""
_SKEWS = 1.5, 0.3
"""The prior's scale for the deviation of the logarithms, with a long tail to the right and left."""
_VAGUE = 0.1
_MOST_SITES, _DRAWS, _POINTS = 12, 200, 32
_STEPS, _ZOOMS, _NEGLIGIBLE = np.linspace(0, 1, 16), 6, 8.0
_LEVELS = (np.arange(_POINTS) + 0.5) / _POINTS
_NOISE, _LOTS = ndtri(_LEVELS * 13 % 1), _LEVELS * 7 % 1
"""With `_LEVELS`, a lattice of points in three dimensions."""


def anchors(sites: NDArray) -> NDArray:
    """Each site's limit, or the middle of its two."""
    ends = sites[:, :2]
    return np.where(np.isfinite(ends), ends, ends[:, ::-1]).mean(axis=1)


def _grouped(sites: NDArray) -> tuple[NDArray, NDArray]:
    """A few sites that stand for all, and each one's place among them."""
    few, places = np.unique(sites, axis=0, return_inverse=True)
    if len(few) <= _MOST_SITES:
        return few, places.ravel()
    middles = anchors(sites)
    bins = np.searchsorted(np.quantile(middles, np.linspace(0, 1, _MOST_SITES + 1)[1:-1]), middles)
    kinds = np.column_stack([bins, np.isfinite(sites[:, :2]), sites[:, 3] > 0])
    _, firsts, places = np.unique(kinds, axis=0, return_index=True, return_inverse=True)
    return sites[firsts], places.ravel()


class _Scales(NamedTuple):
    """Each takes x to sign·ln(sign·(x − origin)). Its arrays have an axis for the values."""

    sign: NDArray
    origin: NDArray

    def forward(self, x: NDArray) -> NDArray:
        with np.errstate(divide="ignore"):
            return self.sign * np.log(np.maximum(self.sign * (x - self.origin), 0.0))

    def backward(self, y: NDArray) -> NDArray:
        return self.origin + self.sign * np.exp(np.minimum(self.sign * y, 700.0))

    def sites(self, sites: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Their bounds and blur on these scales."""
        blur = sites[:, 2] / np.abs(anchors(sites) - self.origin)
        return self.forward(sites[:, 0]), self.forward(sites[:, 1]), blur


def _scales(known: NDArray, span: float, zero: float) -> tuple[_Scales, NDArray]:
    """The candidates and their log priors. Half the prior is on the logarithm from the column's
    own zero or, if it has none, on its own scale."""
    least, most = known.min(), known.max()
    usual = max(zero, least - _STRAIGHT * span) if zero < least else least - _STRAIGHT * span
    origins = np.r_[usual, least - span * np.array(_BELOW), most + span * np.array(_ABOVE)]
    priors = np.r_[np.log(len(origins) - 1), np.zeros(len(origins) - 1)]
    return _Scales(np.where(origins < least, 1.0, -1.0)[:, None], origins[:, None]), priors


def _log_chances(low: NDArray, high: NDArray, floor: NDArray) -> NDArray:
    """ln P(site), with its bounds in deviations."""
    mirrored = -high < low
    low, high = np.where(mirrored, -high, low), np.where(mirrored, -low, high)
    inside = log_ndtr(high)
    if np.isfinite(low).any():
        inside += np.log1p(-np.minimum(np.exp(log_ndtr(low) - inside), 1 - 1e-12))
    return np.log(floor + (1 - floor) * np.exp(inside) + 1e-300) if floor.any() else inside


def _posterior(
    x: NDArray, weights: NDArray, sites: NDArray, masses: NDArray, zero: float, seed: int
) -> tuple[_Scales, NDArray, NDArray]:
    """Draws of the scale, and of the mean and deviation on it."""
    limit, n = anchors(sites)[masses.argmax()], weights.sum()
    span = np.sqrt(weights @ (x - limit) ** 2 / n) or 1.0
    scales, priors = _scales(np.r_[x, sites[:, :2][np.isfinite(sites[:, :2])]], span, zero)
    y, centre = scales.forward(x), scales.forward(np.array([limit]))
    first, second = ((y - centre) ** power @ weights / n for power in (1, 2))
    evidence = priors - scales.sign[:, 0] * (y @ weights)
    low, high, blur = (part[:, None, None] for part in scales.sites(sites))
    low, high = low - centre[..., None, None], high - centre[..., None, None]

    # The limit's distance above the mean and the log deviation are nearly independent.
    start = np.column_stack([np.full(len(y), -6.0), np.log(second + 1e-24) / 2 - 3])
    sides = np.tile([12.0, 6.0], (len(y), 1))
    for zoom in range(_ZOOMS):
        grid = start[..., None] + sides[..., None] * _STEPS
        z, log_sigma = grid[:, 0, :, None], grid[:, 1, None, :]
        sigma = np.exp(log_sigma)
        squares = second[:, None, None] / sigma**2 + 2 * z * first[:, None, None] / sigma + z * z
        mean, width = (-z * sigma)[..., None], np.hypot(sigma[..., None], blur)
        chances = _log_chances((low - mean) / width, (high - mean) / width, sites[:, 3])
        logs = chances @ masses - n * (squares / 2 + log_sigma)
        logs -= z * z / 4 + (sigma / np.where(scales.sign > 0, *_SKEWS)[..., None]) ** 2 / 2
        likely = logs > logs.max(axis=(1, 2), keepdims=True) - _NEGLIGIBLE
        spans = np.stack([likely.any(axis=2), likely.any(axis=1)], axis=1)
        before = np.maximum(spans.argmax(axis=2) - 1, 0)
        after = len(_STEPS) - 1 - np.maximum(spans[..., ::-1].argmax(axis=2) - 1, 0)
        if (after - before).min() > len(_STEPS) / 2 or zoom == _ZOOMS - 1:
            break
        start, sides = start + sides * _STEPS[before], sides * (_STEPS[after] - _STEPS[before])

    logs += (evidence + np.log(sides).sum(axis=1))[:, None, None]
    lots = (np.arange(_DRAWS) + 0.5) / _DRAWS
    picks = np.searchsorted(softmax(logs.ravel()).cumsum(), lots).clip(max=logs.size - 1)
    which, *cell = np.unravel_index(picks, logs.shape)
    within = np.random.default_rng(seed).random((_DRAWS, 2)) - 0.5
    z, log_sigma = (start[which] + sides[which] * (np.transpose(cell) + within) * _STEPS[1]).T
    sigma = np.exp(log_sigma)[:, None]
    return _Scales(*(part[which] for part in scales)), centre[which] - z[:, None] * sigma, sigma


class Hidden(NamedTuple):
    """The distribution of some cells that are not exact."""

    offsets: NDArray
    """Draws of the parameters × sites × equally likely values, each less its site's anchor."""
    places: NDArray
    """Each cell's site."""

    @classmethod
    def of(
        cls, x: NDArray, weights: NDArray, sites: NDArray, masses: NDArray, support: NDArray
    ) -> "Hidden":
        """From the exact cells and the others' sites, each with its weight as a number of rows.

        `support` has the least and the greatest value that the column can hold.
        """
        few, places = _grouped(sites)
        masses = np.bincount(places, masses, len(few))
        scales, mean, sigma = _posterior(x, weights, few, masses, support[0], len(x))
        possible = few.copy()
        possible[:, 0] = np.where(few[:, 1] > support[0], few[:, 0].clip(support[0]), few[:, 0])
        low, high, blur = scales.sites(possible)[:2] + scales.sites(few)[2:]
        width = np.hypot(sigma, blur)
        low, high = (low - mean) / width, (high - mean) / width
        blurred = Truncated.of(np.zeros(1), np.ones(1), low[..., None], high[..., None])
        z = blurred.quantile(_LEVELS) * (sigma / width)[..., None]
        z += _NOISE * (blur / width)[..., None]
        by_chance = few[:, 3] / np.exp(_log_chances(low, high, few[:, 3])).clip(1e-300)
        z = np.where(by_chance[..., None] > _LOTS, ndtri(_LEVELS), z)
        values = scales.backward(mean + sigma * z.reshape(_DRAWS, -1)).reshape(z.shape)
        return cls(values.clip(*support) - anchors(few)[:, None], places)

    def is_vague(self) -> bool:
        """Whether the parameters make up much of the values' variance."""
        between = self.offsets.mean(axis=2).var(axis=0).sum()
        return bool(between > _VAGUE * self.offsets.var(axis=(0, 2)).sum())

    def drawn(self, rng: np.random.Generator) -> NDArray:
        """An offset for each cell, from the posterior predictive distribution."""
        draws, points = (rng.integers(n, size=len(self.places)) for n in (_DRAWS, _POINTS))
        return self.offsets[draws, self.places, points]
