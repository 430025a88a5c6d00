"""Gaps that are missing because they are low: P(gap | x) = ε + (1 − ε)·Φ((ρ − x)/ζ).

Each column is regressed on the others, and two accounts of its gaps are compared by likelihood.
In one they follow the column's own value, which also cuts off the lower tail of what is seen. In
the other they follow cells that were observed, or nothing.

Clusters can explain where gaps lie as well as a cut does, so the likeliest column is tried again
within clusters. There only a sharp edge counts: a soft one is any cluster's own lower side.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, log_ndtr, ndtr, softmax

from gapmeans.engine.blocks import sampling
from gapmeans.engine.blocks.task import Task
from gapmeans.engine.columns.kinds import MOST_LEVELS
from gapmeans.engine.mixture.lens import LowGaps
from gapmeans.engine.mixture.search.valleys import tied_scores
from gapmeans.engine.starts import Seeder

_MOST_ROWS, _MOST_PREDICTORS, _LEAST_GAPS = 1500, 30, 3
_SUSPICION = 3.5
"""In standard errors: how much lower than the others the rows with a gap must be predicted."""
_MOST_TESTED = 40
_SLACK = 0.1
_SAME_GAPS = 0.1
"""Two columns whose gaps differ by at most this share went missing together."""
_RARE = -5.0
"""The log odds of a gap at random, unless the column shows that it has more."""
_SHARPEST = 0.02
"""The least ζ, in standard deviations."""
_SHIFTS, _STEEP_SHIFTS = (1e3, 0.5), (0.15, 0.05, 0.01)
"""How far below the least cell a logarithm starts, as a share of the way up to the median."""
_CLUSTERS = 5


def of_task(task: Task, mode: str) -> LowGaps:
    """The low gaps of a task: none, all, or with "auto" those that its sample gives evidence of."""
    if mode == "random" or task.sample.known().all():
        return LowGaps.none()
    rows = sampling.thin(task.with_empty_rows(), _MOST_ROWS, task.rng(15))
    x, absent = rows.at_limits().x.astype(np.float64), ~rows.known()
    distinct = (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0) + 1
    columns = np.flatnonzero(
        absent.any(axis=0) & (distinct > (MOST_LEVELS if mode == "auto" else 1))
    )
    if not len(columns):
        return LowGaps.none()
    seen = tied_scores(x)
    lowness = np.array(
        [_lowness(_predicted(seen, absent, j), absent[:, j]) for j in columns[:_MOST_TESTED]]
    )
    everywhere = mode == "low" or lowness.sum() > _SUSPICION * np.sqrt(len(lowness))
    suspects = columns[: len(lowness)][everywhere | (lowness > _SUSPICION)].tolist()
    found, gains, alone = {}, {}, {}
    # Others' gaps go in as low: right under the one account, and mere noise under the other.
    sunk = tied_scores(np.where(absent, -np.inf, x)) if suspects else seen
    for j in suspects:
        others = np.argsort(-np.abs(sunk.T @ sunk[:, j]))[1:4]
        predictors = np.column_stack([_predicted(sunk, absent, j), absent[:, others].mean(axis=1)])
        gains[j], found[j] = _own(x[:, j], predictors)
        # No regression is quite right, so some gain comes with every gap.
        gains[j] -= _rival(seen, absent, j) + _SLACK * absent[:, j].sum()
        alone[j] = gains[j] - _of_a_floor(x[:, j], predictors)
    charge = np.log(len(x))
    together = sum((gains if len(columns) > 1 else alone).values())
    if mode == "low" or (everywhere and together > 2 * charge):
        # Of very many columns, the first speak for the rest.
        least = np.fmin.reduce(x, axis=0)[:, None] * [1, 0, 0]
        usual = np.median([curve - least[j] for j, curve in found.items()], axis=0)
        found = {j: found.get(j, usual + least[j]) for j in columns.tolist()}
    else:
        j = int(columns[lowness.argmax()])
        if lowness.max() > _SUSPICION and alone[j] <= 3 * charge:
            clusters = _memberships(np.delete(x, j, axis=1), task.rng(15, 1))[:, 1:]
            predictors = np.column_stack([clusters, _predicted(sunk, absent, j)])
            gain, found[j] = _own(x[:, j], predictors)
            if found[j][1] < 2 * _SHARPEST * np.nanstd(x[:, j]):
                rival = max(_rival(seen, absent, j), _logistic(predictors, absent[:, j]))
                alone[j] = gain - rival - _of_a_floor(x[:, j], predictors)
        found = {j: curve for j, curve in found.items() if alone[j] > 3 * charge}
    curves = np.array([*found.values()]).reshape(-1, 3).T.copy()
    return LowGaps(np.array(list(found), np.int64), *curves)


def _predicted(scores: NDArray, absent: NDArray, j: int) -> NDArray:
    """A column by ridge regression on its closest others, fitted where it is seen."""
    rows = ~absent[:, j]
    target = scores[rows, j] - scores[rows, j].mean()
    whole = np.zeros(len(scores))
    whole[rows] = target
    others = [h for h in np.argsort(-np.abs(whole @ scores))[: _MOST_PREDICTORS + 1] if h != j]
    known = scores[:, others] - scores[:, others][rows].mean(axis=0)
    normal = known[rows].T @ known[rows] + np.eye(len(others)) * len(others)
    return known @ np.linalg.solve(normal, target @ known[rows])


def _lowness(predicted: NDArray, gaps: NDArray) -> float:
    if gaps.sum() < _LEAST_GAPS or not predicted.std():
        return 0.0
    return float(-np.corrcoef(predicted, gaps)[0, 1] * np.sqrt(len(gaps)))


def _memberships(x: NDArray, rng: np.random.Generator) -> NDArray:
    """Soft memberships of a few round clusters, by k-means."""
    seeder = Seeder(x)
    centres, _, cost = seeder.kmeans(seeder.seed(_CLUSTERS, rng))
    return softmax(-seeder.costs(centres).T / (2 * cost / seeder.seen.sum() + 1e-12), axis=1)


def _logistic(features: NDArray, gaps: NDArray) -> float:
    """The greatest log-likelihood of a logistic regression, under a slight ridge."""
    design = np.column_stack([np.ones(len(gaps)), features])
    weights, ridge = np.zeros(design.shape[1]), 1e-3 * np.eye(design.shape[1])
    for _ in range(12):
        chance = expit(design @ weights)
        bend = design.T @ (design * (chance * (1 - chance))[:, None]) + ridge
        weights += np.linalg.solve(bend, design.T @ (gaps - chance) - ridge @ weights)
    return float(log_expit(design @ weights * (2.0 * gaps - 1)).sum())


def _rival(seen: NDArray, absent: NDArray, j: int) -> float:
    """The log-likelihood of a column's gaps, if they follow one other column or the complete ones.

    Cells may also go missing together, as a panel of tests does, on account of a column that is
    nearly always there, or because the instrument that measures them all is out.
    """
    gaps, complete = absent[:, j], absent.sum(axis=0) == 0
    likeness = np.abs((gaps - gaps.mean()) @ seen) / (np.linalg.norm(seen, axis=0) + 1e-9)
    order = [h for h in np.argsort(-likeness) if h != j]
    unlike = (gaps[:, None] != absent).sum(axis=0)
    same_cause = unlike <= _SAME_GAPS * gaps.sum()
    panels = absent * (same_cause | (absent.mean(axis=0).min() < gaps.mean() / 2))
    tried = order[:3] + sorted(order, key=lambda h: unlike[h])[:1]
    scores = [_logistic(np.column_stack([seen[:, h], panels[:, h]]), gaps) for h in tried]
    whole = [h for h in order if complete[h]][:_MOST_PREDICTORS]
    return max([*scores, _logistic(seen[:, whole], gaps) - len(whole) / 2])


def _reach(values: NDArray) -> tuple[float, float]:
    """The least value, and how far above it the median lies."""
    return values.min(), max(np.median(values) - values.min(), 1e-6)


class _Regression(NamedTuple):
    y: NDArray
    """The logarithms, from 0 up and in units of their deviation."""
    unit: float
    jacobian: float
    line: NDArray
    log_sigma: float
    likelihood: float


def _regressed(values: NDArray, design: NDArray, shift: float) -> _Regression:
    least, span = _reach(values)
    logs = np.log(values - least + shift * span)
    y, unit = (logs - logs.min()) / (logs.std() + 1e-12), logs.std() + 1e-12
    jacobian, line = -(logs + np.log(unit)).sum(), np.linalg.lstsq(design, y)[0]
    log_sigma = np.log((y - design @ line).std() + 1e-3)
    return _Regression(y, unit, jacobian, line, log_sigma, jacobian - len(y) * (log_sigma + 0.5))


def _of_a_floor(column: NDArray, predictors: NDArray) -> float:
    """How much of a cut's gain the column's own floor explains, by steeper logarithms.

    It is all, if the lowest value is clearly the commonest: low cells are then reported, not lost.
    """
    seen = column == column
    counts = np.unique(column[seen], return_counts=True)[1]
    if counts[0] - counts[1:].max() > 2 * np.sqrt(counts[0] + counts[1:].max()):
        return np.inf
    design = np.column_stack([np.ones(len(column)), predictors])[seen]
    fits = [_regressed(column[seen], design, shift).likelihood for shift in _SHIFTS + _STEEP_SHIFTS]
    return max(fits) - max(fits[: len(_SHIFTS)])


def _own(column: NDArray, predictors: NDArray) -> tuple[float, NDArray]:
    """The curve of a column, and what it adds to the log-likelihood of a plain regression.

    Each account may take the column as it is, or its logarithm.
    """
    from scipy.optimize import minimize  # Slow to import, and seldom needed.

    seen = column == column
    least, span = _reach(column[seen])
    design = np.column_stack([np.ones(len(column)), predictors])
    plain, best = -np.inf, (-np.inf, np.zeros(3))
    for shift in _SHIFTS:
        y, unit, jacobian, line, log_sigma, score = _regressed(column[seen], design[seen], shift)
        plain = max(plain, score)

        def loss(theta: NDArray, y: NDArray = y) -> float:
            log_sigma, log_blur, cut, odds = theta[:4]
            mean, sigma, blur = design @ theta[4:], np.exp(log_sigma), np.exp(log_blur)
            kept = log_ndtr((y - cut) / blur) + log_expit(-odds)
            density = -(((y - mean[seen]) / sigma) ** 2) / 2 - log_sigma
            lost = expit(odds) + expit(-odds) * ndtr((cut - mean[~seen]) / np.hypot(sigma, blur))
            return float(-(kept + density).sum() - np.log(lost).sum()) / len(column)

        for cut, blur, odds in (
            (-_SHARPEST, _SHARPEST, _RARE),
            (0.5, 0.5, _RARE),
            (0.0, 0.1, -2.0),
        ):
            limits = [
                (-7, 2),
                (np.log(_SHARPEST), 0),
                (-1, 2),
                (_RARE, _RARE if odds == _RARE else 3),
            ]
            start = [log_sigma, np.log(blur), cut, odds, *line]
            bounds = limits + [(-20, 20)] * len(line)
            fit = minimize(loss, start, method="L-BFGS-B", bounds=bounds, tol=1e-5)
            score = jacobian - fit.fun * len(column) - (odds != _RARE) * 2 * np.log(len(column))
            if score > best[0]:
                above = np.exp(fit.x[2] * unit) * shift * span
                curve = (
                    least - shift * span + above,
                    np.exp(fit.x[1]) * unit * above,
                    expit(fit.x[3]),
                )
                best = score, np.array(curve)
    return best[0] - plain, best[1]
