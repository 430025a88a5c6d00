"""Timing by turns, and ratios with their range over the rounds."""

import os
import platform
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

K = TypeVar("K")

Fitter = Callable[[int], int]
"""Fits for at most so many sweeps, and says how many it took."""

_SHORT = 3


def machine() -> str:
    """What the times depend on. A BLAS kernel that was forced would slow the peers."""
    if forced := sorted({"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"} & set(os.environ)):
        raise SystemExit(f"Unset {' and '.join(forced)}, so that BLAS picks its best kernel.")
    found = [entry for entry in threadpool_info() if entry["user_api"] == "blas"]
    blas = sorted({f"{e['internal_api']} {e['version']} ({e.get('architecture')})" for e in found})
    python = platform.python_version()
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {python}, {', '.join(blas)}"


def by_turns(jobs: Mapping[K, Callable[[], object]], rounds: int) -> dict[K, NDArray]:
    """Each job's seconds in each round. A busy moment then falls on no job alone."""
    seconds = {name: np.empty(rounds) for name in jobs}
    for turn in range(rounds):
        for name, job in jobs.items():
            began = time.perf_counter()
            job()
            seconds[name][turn] = time.perf_counter() - began
    return seconds


def per_sweep(fitters: Mapping[str, tuple[Fitter, int]], rounds: int) -> dict[str, NDArray]:
    """Seconds a sweep: a fit with so many extra sweeps less a short one, over those sweeps."""
    taken: dict[tuple[str, int], int] = {}

    def fit(name: str, extra: int) -> None:
        taken[name, extra] = fitters[name][0](_SHORT + extra)

    for name in fitters:  # Compiling and first allocations are no part of a sweep.
        fit(name, 0)
    keys = [(name, own) for name, (_, extra) in fitters.items() for own in (0, extra)]
    seconds = by_turns({key: partial(fit, *key) for key in keys}, rounds)
    return {
        name: (seconds[name, extra] - seconds[name, 0].min())
        / (taken[name, extra] - taken[name, 0])
        for name, (_, extra) in fitters.items()
    }


def show(what: str, figures: NDArray | float, bound: str, target: float, detail: str = "") -> None:
    """A line of Markdown: the median, its range, and whether it is "≥" or "≤" its target."""
    figure = np.median(figures)
    spread = f"{np.min(figures):.3g} to {np.max(figures):.3g}" if np.ndim(figures) else ""
    met = "met" if (figure >= target if bound == "≥" else figure <= target) else "MISSED"
    print(
        f"| {what} | {figure:.3g} | {spread} | {bound} {target:g} | {met} | {detail} |", flush=True
    )


def show_ratio(what: str, over: NDArray, under: NDArray, bound: str, target: float) -> None:
    """The same for the ratio of two times, round by round."""
    show(what, over / under, bound, target, f"{np.median(over):.3g} and {np.median(under):.3g} s")
