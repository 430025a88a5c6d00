"""The one fit loop: sweep until the parameters stop moving."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

progress = logging.getLogger("gapmeans.progress")
"""Gets a short line at DEBUG level whenever a long job moves on."""

_PLAIN_SWEEPS = 4


class Swept(NamedTuple):
    """The outcome of one sweep."""

    params: Any
    objective: float
    """At the parameters that the sweep began with; lower is better."""
    shift: float
    """How far they moved, on a scale without units."""


@dataclass(frozen=True)
class Fit:
    """Where a fit ended, and by what way."""

    params: Any
    objective: float
    n_iter: int
    converged: bool
    history: tuple[float, ...] = ()
    """The objective at each sweep. One that was thrown away repeats the last."""

    def __iter__(self) -> Iterator[Any]:
        """The ending, without the way."""
        return iter((self.params, self.objective, self.n_iter, self.converged))

    def _replace(self, **changes: Any) -> "Fit":
        return replace(self, **changes)

    def ending_at(self, objective: float) -> "Fit":
        """With the objective of the last parameters, so that each entry follows its sweep."""
        return replace(self, objective=objective, history=(*self.history[1:], objective))


def squarem(first: Any, second: Any, third: Any, longest: float) -> Any:
    """Extrapolate three successive arrays (SQUAREM; Varadhan and Roland 2008)."""
    step, bend = second - first, third - 2 * second + first
    length = np.sqrt((step * step).sum() / max((bend * bend).sum(), 1e-300))
    length = min(max(length, 1.0), longest)
    return first + 2 * length * step + length * length * bend


def iterate(
    sweep: Callable[[Any], Swept],
    params: Any,
    max_iter: int,
    tol: float,
    extrapolate: Callable[[Any, Any, Any, float], Any] | None = None,
    announce: bool = False,
) -> Fit:
    """Run at most `max_iter` sweeps; `tol=0` runs them all, and plainly.

    With `extrapolate`, every third sweep starts from a SQUAREM step. One that raises the
    objective is thrown away, and the next is shorter. A prior can make plain sweeps raise it too,
    and a step may then raise it as fast as they do.
    """
    trail, longest, objective, rise = [params], 4.0, np.inf, 0.0
    history: list[float] = []
    for n_iter in range(1, max_iter + 1):
        if announce:
            progress.debug("Sweep %d over all rows", n_iter)
        if extrapolate and tol > 0 and n_iter > _PLAIN_SWEEPS and len(trail) == 3:
            swept = sweep(extrapolate(trail[0], trail[1], trail[2], longest))
            if not swept.objective <= objective + 2 * longest * rise:
                trail, longest = [params], max(longest / 4, 2.0)
                history.append(objective)
                continue
            trail, longest = [swept.params], longest * 2
        else:
            swept = sweep(params)
            trail, rise = [*trail[-2:], swept.params], max(swept.objective - objective, 0.0)
        params, objective = swept.params, swept.objective
        history.append(objective)
        if n_iter > 1 and swept.shift < tol:
            return Fit(params, objective, n_iter, True, tuple(history))
    return Fit(params, objective, max_iter, False, tuple(history))
