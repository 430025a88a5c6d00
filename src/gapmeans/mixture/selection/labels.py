"""Finding a mixture with one cluster for each class of the labels.

Unlabelled rows sharpen a model whose clusters are the classes, and lead it astray where they are
not. So their weight is chosen, with the structure, by cross-validation on the labelled rows.
"""

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import progress
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.task import Task
from gapmeans.mixture import predictive
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.em import Params
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.rules import DOFS
from gapmeans.mixture.selection.structures import Choice

_TRIALS = (
    ("full", 0.2),
    ("full", 0.04),
    ("shrunk", 1.0),
    ("shrunk", 0.2),
    ("shared", 1.0),
    ("diagonal", 0.2),
    ("spherical", 1.0),
    ("diagonal", 0.002),
)
"""Structures, and the weight of an unlabelled row. The first stands unless another does better.
The last all but ignores them: items that repeat each other would lead them to other clusters."""
_FOLDS, _SWEEPS, _WIDE_SWEEPS = 4, 12, 3


def grown(
    whole: Explorer,
    y: NDArray,
    count: int,
    dof: float,
    name: str,
    weight: float,
    sweeps: int = _SWEEPS,
) -> tuple[Params, Structure]:
    """EM from the labelled rows alone. A class without any starts as the whole table."""
    setting = whole.setting._replace(unlabelled_weight=weight)
    explorer = Explorer(whole.rows._replace(y=y), setting, 1)
    shape = whole.shape(name, count, rows=float(np.where(y < 0, weight, 1).sum()))
    u = (y[:, None] == np.arange(count)) + 1e-6
    return explorer.fit(u, shape, dof, sweeps).params, shape


def _folds(y: NDArray, rng: np.random.Generator) -> list[NDArray]:
    """The labelled rows, dealt out class by class. A class's only row is never held out."""
    known = rng.permutation(np.flatnonzero(y >= 0))
    known = known[np.bincount(y[known])[y[known]] > 1]
    known = known[np.argsort(y[known], kind="stable")]
    return [known[f::_FOLDS] for f in range(min(_FOLDS, len(known)))]


def _tally(rows: Rows) -> NDArray:
    rows = rows.take(rows.observed() > 0)
    return np.bincount(rows.y >= 0, rows.weights, minlength=2)


def over_all_rows(task: Task, whole: Explorer, weight: float) -> float:
    """The sample favours labelled rows. This weight keeps its balance over all rows."""
    here = _tally(whole.rows)
    if weight == 1 or not here.all():
        return weight
    overall = np.sum(task.blocks.gather(_tally), axis=0)
    return float(weight * here[0] / here[1] * overall[1] / overall[0])


def choose(
    task: Task, whole: Explorer, structure: str, dof: float | None, asked: float | None
) -> Choice:
    """The trial with the best Brier score on held-out labels, beyond the noise in that score."""
    progress.debug("Weighing the unlabelled rows")
    y, folds, count = whole.rows.y, _folds(whole.rows.y, task.rng(9)), task.n_classes
    trials = [(name if structure == "auto" else structure, weight) for name, weight in _TRIALS]
    if structure == "auto" and (whole.wide or not whole.p):
        plain = "low-rank" if whole.p else "diagonal"
        trials = [(n if n in ("spherical", "diagonal") else plain, weight) for n, weight in trials]
        # With few labels, factors take up the differences between classes. So they must earn it.
        trials = trials[::-1] if whole.p else trials
    fixed = asked or (None if (y < 0).any() else 1.0)
    trials = list(dict.fromkeys((name, fixed or weight) for name, weight in trials))

    whole, sweeps = whole.lean, _WIDE_SWEEPS if whole.wide else _SWEEPS

    def losses(trial: tuple[str, float]) -> NDArray:
        found = []
        for held in folds:
            hidden = y.copy()
            hidden[held] = -1
            params = grown(whole, hidden, count, dof or DOFS[0], *trial, sweeps)[0]
            u = predictive.posterior(whole.rows.take(held), params)[0]
            found.append(((u - np.eye(count)[y[held]]) ** 2).sum(axis=1))
        return np.concatenate(found)

    best = 0
    if folds and len(trials) > 1:
        excess = np.array(whole.each(losses, trials))
        excess -= excess[0]
        best = int(
            np.argmin(excess.mean(axis=1) + excess.std(axis=1) / np.sqrt(excess.shape[1]) / 2)
        )
    name, weight = trials[best]
    params = grown(whole, y, count, dof or DOFS[0], name, weight, sweeps)[0]
    return Choice(name, params.dof, weight, whole.partition(params))
