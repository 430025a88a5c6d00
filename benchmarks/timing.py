"""Timing by turns, and ratios with their range over the rounds."""

import os
import platform
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info, threadpool_limits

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


def by_turns(
    jobs: Mapping[K, Callable[[], object]], rounds: int, peers: Collection[K] = ()
) -> dict[K, NDArray]:
    """Each job's seconds in each round. A busy moment then falls on no job alone.

    `peers` run on one thread and on all, and keep the times of the faster way.
    """
    ways = [(name, way) for name in jobs for way in ((1, None) if name in peers else (None,))]
    seconds = {way: np.empty(rounds) for way in ways}
    for turn in range(rounds):
        for name, threads in ways:
            with threadpool_limits(threads) if threads else nullcontext():
                began = time.perf_counter()
                jobs[name]()
                seconds[name, threads][turn] = time.perf_counter() - began
    return {
        name: min((seconds[way] for way in ways if way[0] == name), key=np.median) for name in jobs
    }


def per_sweep(
    fitters: Mapping[str, tuple[Fitter, int]], rounds: int, peers: Collection[str] = ()
) -> dict[str, NDArray]:
    """Seconds a sweep: a fit with so many extra sweeps less a short one, over those sweeps."""
    taken: dict[tuple[str, int], int] = {}

    def fit(name: str, extra: int) -> None:
        taken[name, extra] = fitters[name][0](_SHORT + extra)

    for name in fitters:  # Compiling and first allocations are no part of a sweep.
        fit(name, 0)
    keys = [(name, own) for name, (_, extra) in fitters.items() for own in (0, extra)]
    jobs = {key: partial(fit, *key) for key in keys}
    seconds = by_turns(jobs, rounds, [key for key in keys if key[0] in peers])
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
