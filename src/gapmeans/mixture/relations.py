"""How categories depend on the other cells, and how numbers shift with categories.

Within a cluster the mixture takes categories to be independent of all else, so its fills would
weaken every such relation. Here each category has a logistic regression on the rest of its row, and
the numbers' means have a regression on the categories that is the same in every cluster: the
general location model (Olkin and Tate 1961). A row's categories are drawn first, and its numbers
given those.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from gapmeans.blocks.local import LocalBlocks
from gapmeans.blocks.rows import Rows
from gapmeans.mixture import ellipsoids, em, predictive
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.em import Params, Setting

_LEAST_ROWS, _MOST_LEVELS = 10, 200
"""The levels that take part. The shift of a rarer one would be noise, and give its rows away."""
_PRIOR_ROWS = 10.0
"""A level's shift is drawn towards 0 as if by this many rows."""
_RIDGE = 1.0
"""The precision of a logistic slope's prior."""
_MOST_ROUNDS, _SETTLED = 30, 2e-3


def _runs(sizes: NDArray) -> Iterator[slice]:
    """Where each column's levels lie among those of all."""
    return (slice(end - size, end) for end, size in zip(sizes.cumsum(), sizes, strict=True))


def _indicators(codes: NDArray, sizes: NDArray, chances: NDArray) -> NDArray:
    """Rows × levels, with `chances` in the gaps."""
    own = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
    codes = np.repeat(codes, sizes, axis=1)
    return np.where(codes < 0, chances, codes == own)


def _softmax(scores: NDArray, sizes: NDArray) -> NDArray:
    """Within each column's levels."""
    peaks = np.maximum.reduceat(scores, sizes.cumsum() - sizes, axis=1)
    return em.normalised(np.exp(scores - np.repeat(peaks, sizes, axis=1)), sizes)


def less(rows: Rows, shifts: NDArray) -> Rows:
    """The rows with these shifts taken from their numbers, and from any bounds."""
    bounds = rows.bounds
    if bounds is not None:
        bounds = bounds.copy()
        bounds[..., :2] -= shifts[..., None]
    return rows._replace(x=rows.x - shifts, bounds=bounds)


class Relations(NamedTuple):
    """Of transformed rows. A row's *point* is its completed numbers, and then the indicators of
    the `levels`, less their frequencies."""

    population: Params
    """One cluster, which completes a point."""
    levels: NDArray
    """The places of those that take part, among the levels of all columns."""
    slopes: NDArray
    """A point's coordinates × those levels."""
    intercepts: NDArray
    """Of all levels."""
    shifts: NDArray
    """The `levels` × the numeric columns."""
    models: tuple[Params, ...]
    """Mixtures of the rows less their shifts. The first has the clusters' own components."""

    def _centred(self, codes: NDArray, chances: NDArray | None = None) -> NDArray:
        sizes, frequencies = self.population.sizes, self.population.probabilities[0]
        indicators = _indicators(codes, sizes, frequencies if chances is None else chances)
        return (indicators - frequencies)[:, self.levels]

    def _points(self, rows: Rows) -> NDArray:
        return np.hstack([predictive.completed(rows, self.population), self._centred(rows.codes)])

    def _scores(self, points: NDArray) -> NDArray:
        scores = np.tile(self.intercepts, (len(points), 1))
        scores[:, self.levels] += np.einsum("kj,jl->kl", points, self.slopes)
        return scores

    def chances(self, rows: Rows) -> NDArray:
        """The probability of each level, in the rows that lack a category."""
        found = np.tile(self.population.probabilities[0], (len(rows.x), 1))
        if len(some := np.flatnonzero((rows.codes < 0).any(axis=1))):
            scores = self._scores(self._points(rows.take(some)))
            found[some] = _softmax(scores, self.population.sizes)
        return found

    def shifts_of(self, codes: NDArray, chances: NDArray | None = None) -> NDArray:
        """Rows × numeric columns. Gaps go by their `chances`."""
        return np.einsum("kl,lj->kj", self._centred(codes, chances), self.shifts)

    def with_categories(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """The rows with their missing categories drawn in turn, each given those before."""
        some = np.flatnonzero((rows.codes < 0).any(axis=1))
        if not len(some):
            return rows
        codes, (sizes, p) = rows.codes.copy(), (self.population.sizes, rows.x.shape[1])
        scores = self._scores(self._points(rows.take(some)))
        for j, run in enumerate(_runs(sizes)):
            lacking = np.flatnonzero(codes[some, j] < 0)
            drawn = predictive.pick(_softmax(scores[lacking, run], sizes[j : j + 1]), rng)
            codes[some[lacking], j] = drawn
            own = np.flatnonzero((run.start <= self.levels) & (self.levels < run.stop))
            levels = self.levels[own]
            news = (drawn[:, None] + run.start == levels) - self.population.probabilities[0, levels]
            scores[np.ix_(lacking, self.levels)] += news @ self.slopes[p + own]
        return rows._replace(codes=codes)


def _regressed(relations: Relations, rows: Rows, weights: NDArray) -> Relations:
    """Fit the logistic regressions of all the columns at once. None sees its own column."""
    sizes, levels = relations.population.sizes, relations.levels
    points, owners = relations._points(rows), np.repeat(np.arange(len(sizes)), sizes)
    free = np.r_[np.full(rows.x.shape[1], -1), owners[levels]][:, None] != owners[levels]
    counted = (rows.codes >= 0)[:, owners] * weights[:, None]
    tallies = counted * _indicators(rows.codes, sizes, np.zeros(len(owners)))
    # In units of their standard errors the coefficients all settle at one pace.
    spread = relations.population.probabilities[0] * (1 - relations.population.probabilities[0])
    information = counted.sum(axis=0) * spread
    variances = np.average(points**2, axis=0, weights=weights)
    units = (np.outer(variances, information[levels]) + _RIDGE) ** -0.5 * free
    units = np.r_[units.ravel(), (information + _RIDGE) ** -0.5]

    def loss(scaled: NDArray) -> tuple[float, NDArray]:
        moves = scaled * units
        slopes, scores = moves[: free.size].reshape(free.shape), moves[free.size :]
        scores = np.tile(relations.intercepts + scores, (len(points), 1))
        scores[:, levels] += points @ slopes
        chances = _softmax(scores, sizes)
        excess = counted * chances - tallies
        pulls = np.r_[(points.T @ excess[:, levels]).ravel(), excess.sum(axis=0)]
        value = _RIDGE * moves @ moves / 2 - (tallies * np.log(chances + 1e-300)).sum()
        return value, (pulls + _RIDGE * moves) * units

    effort = {"maxiter": 2 * _MOST_ROUNDS, "gtol": 0.02}
    moves = minimize(loss, 0 * units, jac=True, method="L-BFGS-B", options=effort).x * units
    slopes = moves[: free.size].reshape(free.shape)
    return relations._replace(slopes=slopes, intercepts=relations.intercepts + moves[free.size :])


def _shifted(
    relations: Relations,
    rows: Rows,
    weights: NDArray,
    shape: Structure,
    setting: Setting,
    prior_rows: float,
) -> Relations:
    """EM for the shifts and the clusters' distributions by turns, on rows with every category."""
    design, shifts, (params,) = relations._centred(rows.codes), relations.shifts, relations.models
    weighted, prior = design.T * weights, prior_rows * np.eye(len(shifts))
    gram, step = weighted @ design + prior, np.full(1, np.inf)
    for done in range(_MOST_ROUNDS + 1):
        left = less(rows, design @ shifts)
        blocks = LocalBlocks([ellipsoids.prepare(setting.sizes, left)])
        params = em.fit(blocks, params, shape, setting, 1, 0.0).params
        if np.abs(step).max(initial=0.0) < _SETTLED or done == _MOST_ROUNDS:
            break
        u = predictive.posterior(left, params, setting.label_penalty)[0]
        x, sums = predictive.completed(left, params, setting.label_penalty), weighted @ u
        means = sums / np.maximum(weights @ u, 1e-9)
        within = weighted @ x - means @ (u.T * weights) @ x
        step = np.linalg.solve(gram - means @ sums.T, within - prior @ shifts)
        shifts, params = shifts + step, params._replace(centres=params.centres - means.T @ step)
    return relations._replace(shifts=shifts, models=(params,))


def fitted(
    rows: Rows,
    population: Params,
    own: Params,
    shape: Structure,
    setting: Setting,
    rng: np.random.Generator,
    prior_rows: float = _PRIOR_ROWS,
) -> Relations | None:
    """The relations within the clusters whose distributions are `own`, if there can be any."""
    sizes, p = setting.sizes, rows.x.shape[1]
    if not len(sizes) or p + len(sizes) < 2:
        return None
    counts = _indicators(rows.codes, sizes, np.zeros(sizes.sum())).sum(axis=0)
    levels = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
    if not len(levels := levels[counts[levels] >= _LEAST_ROWS]):
        return None
    slopes, shifts = np.zeros((p + len(levels), len(levels))), np.zeros((len(levels), p))
    intercepts = np.log(population.probabilities[0])
    weights = (rows.observed() > 0) * (1.0 if rows.weights is None else rows.weights)
    found = Relations(population, levels, slopes, intercepts, shifts, (own,))
    found = _regressed(found, rows, weights)
    if not p:
        return found
    return _shifted(found, found.with_categories(rows, rng), weights, shape, setting, prior_rows)
