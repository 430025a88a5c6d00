"""Recover simulated classes of trajectories from a long table with dropout.

python benchmarks/trajectories.py [TRIALS]

Three classes of 400 subjects stay level, fall, and either rise ("straight") or fall and recover
("curved"). Each subject has its own intercept and slope, and a low value makes leaving likelier:
from the third visit on, or from the first. The count is given, except under "Count found". "True
model" classifies the same lines by the simulation's own parameters, which no method beats on
average. The command exits 1 if a target is missed that the true model meets.
"""

import sys
import warnings
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import gapmeans as gm

SUBJECTS, MONTHS, SHARES = 400, np.arange(0, 18, 3), (0.45, 0.3, 0.25)
MOST_BELOW_COMPLETE = LEAST_ABOVE_CARRIED = 0.05
INTERCEPT_SD, SLOPE_SD, NOISE_SD = 4.0, 0.3, 2.0


class Study(NamedTuple):
    """Subjects × visits, and each subject's class."""

    months: NDArray
    values: NDArray
    seen: NDArray
    classes: NDArray
    means: NDArray
    """Subjects × classes × visits."""


def courses(months: NDArray, curved: bool) -> NDArray:
    """Each class's mean at these times."""
    third = 48 + 0.3 * months * (months - 15) if curved else 38 + 1.6 * months
    return np.stack([54 + 0 * months, 50 - 1.6 * months, third], axis=1)


def simulate(seed: int, curved: bool, uneven: bool, least_visits: int) -> Study:
    rng, shape = np.random.default_rng(seed), (SUBJECTS, len(MONTHS))
    classes = rng.choice(3, SUBJECTS, p=SHARES)
    months = (MONTHS + uneven * rng.uniform(-1.2, 1.2, shape)).clip(0).round(1)
    intercepts, slopes = (rng.normal(0, sd, (SUBJECTS, 1)) for sd in (INTERCEPT_SD, SLOPE_SD))
    means = courses(months, curved)
    values = means[np.arange(SUBJECTS), classes] + intercepts + slopes * months
    values = (values + rng.normal(0, NOISE_SD, shape)).round(1)
    stays = rng.random(shape) > expit(-2.6 - 0.1 * (values - 45))
    stays[:, : least_visits - 1] = True
    seen = np.c_[np.ones(SUBJECTS), stays[:, :-1].cumprod(axis=1)] > 0
    return Study(months, values, seen, classes, means)


def likeliest_class(months: NDArray, residuals: NDArray) -> int:
    spread = INTERCEPT_SD**2 + SLOPE_SD**2 * np.outer(months, months)
    noise = multivariate_normal(cov=spread + NOISE_SD**2 * np.eye(len(months)))
    return int(np.argmax(np.log(SHARES) + noise.logpdf(residuals)))


def trial(study: Study) -> dict[str, float]:
    months, values, seen, classes, means = study
    subjects = zip(months, values[:, None] - means, seen, strict=True)
    lines = {"subject": np.nonzero(seen)[0], "month": months[seen], "score": values[seen]}
    fit = partial(gm.cluster, pl.DataFrame(lines), id="subject", pivot="month")
    last = np.minimum(np.arange(len(MONTHS)), seen.sum(axis=1, keepdims=True) - 1)
    carried = np.take_along_axis(values, last, axis=1)
    labels = {
        "Complete table": gm.cluster(values, 3).rows["cluster"],
        "True model": [likeliest_class(t[made], own[:, made]) for t, own, made in subjects],
        "Pivoted": fit(3).rows["cluster"],
        "Count found": fit().rows["cluster"],
        "Carried, KMeans": KMeans(3, n_init=10, random_state=0).fit_predict(carried),
    }
    scores = {name: adjusted_rand_score(classes, own) for name, own in labels.items()}
    return {"Left early": 1 - seen[:, -1].mean(), **scores}


def main(trials: int = 20) -> int:
    warnings.simplefilter("ignore", gm.Notice)
    print(f"Adjusted Rand index, mean of {trials} tables\n")
    failed = False
    designs = product(("straight", "curved"), (3, 1), ("even", "uneven"))
    for i, (shape, least_visits, times) in enumerate(designs):
        design = shape == "curved", times == "uneven", least_visits
        studies = (simulate(seed, *design) for seed in range(trials))
        mean = pl.DataFrame(list(map(trial, studies))).mean().row(0, named=True)
        least = max(
            mean["Complete table"] - MOST_BELOW_COMPLETE,
            mean["Carried, KMeans"] + LEAST_ABOVE_CARRIED,
        )
        verdict = "missed" if mean["True model"] >= least else "missed, as by the true model"
        verdict = "met" if mean["Pivoted"] >= least else verdict
        failed |= verdict == "missed"
        if i == 0:
            print(f"| Courses | Least visits | Times | {' | '.join(mean)} | Targets |")
            print("|---" * (len(mean) + 4) + "|")
        figures = " | ".join(f"{value:.3f}" for value in mean.values())
        print(f"| {shape} | {least_visits} | {times} | {figures} | {verdict} |")
    print(
        f"\nTargets: within {MOST_BELOW_COMPLETE} of the complete table, and "
        f"{LEAST_ABOVE_CARRIED} above carrying the last value forward."
    )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
