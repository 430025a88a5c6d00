"""Accelerated c-means for large tables: one pass a sweep, with momentum, to the same fixed points.

A sweep is one pass, which takes every update from the same memberships. It starts a little ahead of
the last one's result, and the few rows whose fills would hold up the whole fit get extra rounds.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import Fit, Swept, iterate
from gapmeans.blocks.local import Blocks
from gapmeans.blocks.means import ratio
from gapmeans.cmeans import rules
from gapmeans.cmeans.kernels.memberships import Sharing
from gapmeans.cmeans.kernels.sweep import Geometry, Steps, Sums
from gapmeans.cmeans.rules import Baseline, Choices, Params, Run
from gapmeans.cmeans.tiles import State, Tiles, picked, take_pass, tile, untile

_LEAST_ROWS = 30_000
_RESTLESS, _STILL = 8.0, 1e-3
"""A row is restless if its u^m moves so many times as far as the parameters, and over so far."""
_EXTRA_ROUNDS = 32


def suits(choices: Choices, n_rows: int, tol: float) -> bool:
    """Whether a fit may leave the published path, and is large enough to gain by it."""
    return choices.safeguards and tol > 0 and n_rows >= _LEAST_ROWS


def _summarize(
    steps: Steps,
    shape: Geometry,
    rule: Sharing,
    keep: tuple[str, ...],
    calm: float,
    block: Tiles,
    state: State,
) -> tuple[Sums, State]:
    """A pass, after extra rounds for the rows that last moved by more than `calm`."""
    limit = calm * block.weights if block.weights.size else calm
    if "moved" in state and (restless := state["moved"] > limit).any():
        tiles, places = restless.nonzero()
        few, height = picked(block, (tiles, places)), block.cells.shape[2]
        own = {name: tile(state[name][tiles, :, places], 0.0, height) for name in keep}
        rounds = Steps(steps.gaps, settle=_EXTRA_ROUNDS, afresh=steps.afresh)
        take_pass(few, rounds, shape, rule, own, keep)
        for name in keep:
            state[name][tiles, :, places] = untile(own[name], few.n_rows)
    return take_pass(block, steps._replace(track=True), shape, rule, state, (*keep, "moved")), state


def _ahead(before: Params, now: Params, push: float) -> Params:
    """Carry on from `before` through `now`. Weights move by ratios, so that they stay positive."""
    ahead = now._replace(centres=now.centres + push * (now.centres - before.centres))
    if now.weights is None or before.weights is None:
        return ahead
    weights = now.weights * ratio(now.weights, before.weights, 1.0) ** push
    return ahead._replace(weights=weights / weights.sum(axis=1, keepdims=True))


class AcceleratedRun(Run):
    """A `Run` with momentum (Nesterov 1983) and restarts (O'Donoghue and Candès 2015).

    Unlike SQUAREM, momentum is never undone, so the fills need no copy.
    """

    def __init__(self, tiles: Blocks, choices: Choices, baseline: Baseline) -> None:
        super().__init__(tiles, choices, baseline)
        # The nearest centre needs no memory, and only a kernel's fills depend on the last ones.
        self._keep = ()
        if choices.missing == "optimal":
            self._keep = ("um", "x") if choices.distance == "weighted-kernel" else ("um",)
        self._steps = Steps(self._gaps, afresh="x" not in self._keep)
        self._last: Swept | None = None
        """The last sweep, with the parameters that it was given."""
        self._streak = 0

    def _totals(self, params: Params) -> Sums:
        own = self.choices
        steps = self._steps._replace(means=True, spreads=own.weighted, observed_spreads=True)
        if not self._keep:
            return self._pass(params, steps)
        shape, rule = rules.geometry(own, params), rules.sharing(own, params.noise)
        calm = max(_RESTLESS * self._last.shift if self._last else 0.0, _STILL)
        summarize = partial(_summarize, steps, shape, rule, self._keep, calm)
        totals, self._states = self.tiles.sweep(summarize, self._states)
        return totals

    def _move(self, old: Params, new: Params) -> NDArray:
        """The change in all that a sweep updates, without units."""
        centres = (new.centres - old.centres) / self._scale
        if old.weights is None or new.weights is None:
            return centres
        return np.vstack([centres, new.weights - old.weights])

    def sweep(self, params: Params) -> Swept:
        """Gaps, memberships, and then the centres and feature weights together."""
        last, start = self._last, params
        if last:
            start = _ahead(last.params, params, (self._streak - 1) / (self._streak + 2))
        totals = self._totals(start)
        new = start._replace(centres=ratio(totals.sums, totals.mass, start.centres))
        if self.choices.weighted:
            new = new._replace(weights=rules.feature_weights(totals, self.choices, self.baseline))
        step = self._move(start, new)
        swept = Swept(new, float(totals.objective[0]), float(np.abs(step).max()))
        # A rise alone says little: the nearest centre and the safeguards do not always descend.
        worse = last and swept.objective > last.objective and swept.shift > last.shift
        onward = (step * self._move(params, new)).sum() > 0
        self._streak = self._streak + 1 if onward and not worse else 1
        self._last = swept._replace(params=params)
        return swept

    def finish(self, params: Params, max_iter: int, tol: float, announce: bool = False) -> Fit:
        """Sweep to the end, and measure the objective there."""
        fit = iterate(self.sweep, params, max_iter, tol, announce=announce)
        return fit.ending_at(float(self._pass(fit.params, self._steps).objective[0]))
