"""A mixture of projected normals for standardised rows (profiles), with a uniform noise component.

A row is level + size · (shape + standard normal errors). Its profile forgets the level and the
size, so it is a direction, with a projected normal distribution (Mardia and Jupp 2000, §9.3.3).
Noise has the shape 0, and a flat distribution. A row with gaps has the same distribution in the
cells that it has.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import softmax, stdtrit

from gapmeans.blocks.rows import Rows
from gapmeans.blocks.scores import LEVEL, Scores
from gapmeans.transforms.scaling import Scaler, as_profiles


class Directions(NamedTuple):
    """Rows that are centred and of unit length, with 0 in their gaps."""

    unit: NDArray
    seen: NDArray
    freedom: NDArray
    """A column of the rows' cells less one; 0 for a row that has no shape."""

    @classmethod
    def of(cls, x: NDArray) -> "Directions":
        """Of rows at any level and size. One that is constant, or has two cells, has no shape."""
        seen, cells = (x == x).astype(np.float64), np.nan_to_num(as_profiles(x))
        freedom = seen.sum(axis=1, keepdims=True) - 1
        seen *= (shaped := (freedom > 1) & cells.any(axis=1, keepdims=True))
        return cls(cells * seen / np.sqrt(np.maximum(freedom, 1)), seen, freedom * shaped)

    def take(self, which: NDArray) -> "Directions":
        """Some of the rows."""
        return Directions(*(part[which] for part in self))


def radial(along: NDArray | float, freedom: NDArray) -> tuple[NDArray, NDArray]:
    """ln ∫ r^(freedom − 1) exp(along · r − r²/2) dr less a constant, and the mean of r under it.

    By Laplace's method in ln r, to second order. The mean is the first order's derivative.
    """
    r = (along + np.sqrt(along**2 + 4 * freedom)) / 2
    square = r * r
    bend = square + freedom
    second = (5 * (3 * square + freedom) ** 2 / bend - 3 * (7 * square + freedom)) / (24 * bend**2)
    integral = freedom * np.log(r / np.e) + square / 2 - np.log(bend) / 2 + second
    return integral, r * (1 - square / bend**2)


class Shapes(NamedTuple):
    """Shapes × columns, in deviations of the errors; and their shares, with that of noise last."""

    centres: NDArray
    shares: NDArray

    def weigh(self, rows: Directions) -> tuple[NDArray, NDArray, NDArray]:
        """Each row's log density under each shape and noise, times its share and over the flat
        distribution's; and under each shape its expected length, and the mean of the shape in its
        cells."""
        centres, freedom = self.centres, np.maximum(rows.freedom, 1)
        levels = rows.seen @ centres.T / (freedom + 1)
        squares = rows.seen @ (centres * centres).T - (freedom + 1) * levels**2
        integral, lengths = radial(rows.unit @ centres.T, freedom)
        ratios = integral - radial(0.0, freedom)[0] - squares / 2
        return np.pad(ratios, ((0, 0), (0, 1))) + np.log(self.shares), lengths, levels

    def posterior(self, rows: Directions) -> NDArray:
        """Rows × (shapes + 1) probabilities, with that of noise last."""
        return softmax(self.weigh(rows)[0], axis=1)

    def noise(self, x: NDArray) -> NDArray:
        """The probability that each row is noise; 0 if it has no shape to tell by."""
        rows = Directions.of(x)
        return self.posterior(rows)[:, -1] * (rows.freedom[:, 0] > 0)

    def without_noise(self, rows: Rows) -> Rows:
        """Those that are likelier noise than not are emptied, so no row moves."""
        return rows._replace(x=np.where(self.noise(rows.x)[:, None] > 0.5, np.nan, rows.x))

    def allow_for_noise(self, scores: Scores, x: NDArray, scaler: Scaler) -> Scores:
        """Mend what the clusters say of the rows x: noise is an outlier, and is filled flat."""
        chance, flat = self.noise(x), scaler.transform_centres(np.zeros((1, x.shape[1])))
        scores = scores._replace(outlier_scores=np.maximum(scores.outlier_scores, chance))
        if scores.x is not None:
            scores = scores._replace(x=scores.x + chance[:, None] * (flat - scores.x))
        if scores.low is None or scores.high is None:
            return scores
        freedom, widening = _next_cell(x)
        half = stdtrit(freedom, (1 + LEVEL) / 2) * widening
        low, high = np.minimum(scores.low, flat - half), np.maximum(scores.high, flat + half)
        return scores._replace(
            low=scores.low + chance[:, None] * (low - scores.low),
            high=scores.high + chance[:, None] * (high - scores.high),
        )

    def redraw(self, drawn: NDArray, x: NDArray, scaler: Scaler, rng: Generator) -> NDArray:
        """The clusters' draws for the rows x, each replaced by noise with its chance of that."""
        freedom, widening = _next_cell(x)
        noise = scaler.transform_centres(rng.standard_t(freedom, x.shape) * widening)
        return np.where((rng.random(len(x)) < self.noise(x))[:, None], noise, drawn)


def _next_cell(x: NDArray) -> tuple[NDArray, NDArray]:
    """Another cell of a row of noise, standardised by the others, is Student's t times a factor."""
    count = np.maximum((x == x).sum(axis=1, keepdims=True), 2)
    return count - 1, np.sqrt(1 + 1 / count)


def fit(rows: Directions, shapes: Shapes, sweeps: int = 40) -> tuple[Shapes, float]:
    """EM, and the mean log density over the flat distribution's. A row's length is the hidden part.

    Each sweep also learns the errors' size and divides by it (Liu, Rubin and Wu 1998), without
    which a tight shape would take hundreds. A shape's errors are given one row of noise as long
    as its own rows, for the one that its centre has used up; so none closes in on a single row.
    """
    n, before = len(rows.unit), -np.inf
    for sweep in range(sweeps + 1):
        logs, lengths, levels = shapes.weigh(rows)
        top = logs.max(axis=1, keepdims=True)
        u = np.exp(logs - top)
        total = u.sum(axis=1, keepdims=True)
        gain = float((top + np.log(total)).mean())
        if sweep == sweeps or abs(gain - before) < 2e-4:
            break
        u /= total
        before, old, own = gain, shapes.centres, u[:, :-1]
        cells, pulled = own.T @ rows.seen, (own * lengths).T @ rows.unit
        lifted = pulled + (own * levels).T @ rows.seen
        centres = (lifted + old * 1e-9) / (cells + 1e-9)
        # The mean of a squared length is its freedom plus its mean times the row's part along.
        freedom = own.T @ rows.freedom[:, 0]
        squares = freedom + (pulled * old).sum(axis=1)
        squares += (own * levels**2).T @ (rows.freedom[:, 0] + 1)
        errors = np.maximum(squares - (lifted * centres).sum(axis=1), 0.0)
        centres -= centres.mean(axis=1, keepdims=True)
        width = centres.shape[1] - 1
        variance = (errors + (centres**2).sum(axis=1) + width) / np.maximum(freedom, width)
        shapes = Shapes(centres / np.sqrt(variance)[:, None], (u.sum(axis=0) + 1e-3) / n)
    return shapes._replace(shares=shapes.shares / shapes.shares.sum()), gain
