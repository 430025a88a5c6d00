"""Recover simulated classes of trajectories from a long table with dropout.

python benchmarks/trajectories.py [TRIALS]

Three classes of 400 subjects stay level, fall, or fall and recover, each subject with its own
intercept and slope. After a low value a subject is likelier to leave. The count is given to every
method; "count found" is the default fit. It exits 1 if a target is missed.
"""

import sys
import warnings

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import gapmeans as gm

SUBJECTS, MONTHS, SHARES = 400, np.arange(0, 18, 3), (0.45, 0.3, 0.25)
MOST_BELOW_COMPLETE = LEAST_ABOVE_CARRIED = 0.05


def simulate(seed: int, uneven: bool) -> tuple[pl.DataFrame, NDArray, NDArray, NDArray]:
    """The long table; and for each subject all values, which of them were seen, and the class."""
    rng, shape = np.random.default_rng(seed), (SUBJECTS, len(MONTHS))
    classes = rng.choice(3, SUBJECTS, p=SHARES)
    months = (MONTHS + uneven * rng.uniform(-1.2, 1.2, shape)).clip(0).round(1)
    courses = np.stack([0 * months, -1.6 * months, 0.3 * months * (months - 15)])
    values = 50 + np.array([4, 0, -2])[classes, None] + courses[classes, np.arange(SUBJECTS)]
    values += rng.normal(0, 4, (SUBJECTS, 1)) + rng.normal(0, 0.3, (SUBJECTS, 1)) * months
    values = (values + rng.normal(0, 2, shape)).round(1)
    stays = rng.random(shape) > expit(-2.6 - 0.1 * (values - 45))
    seen = np.c_[np.ones(SUBJECTS, bool), stays[:, :-1].cumprod(axis=1).astype(bool)]
    lines = {"subject": np.nonzero(seen)[0], "month": months[seen], "score": values[seen]}
    return pl.DataFrame(lines), values, seen, classes


def trial(seed: int, uneven: bool) -> dict[str, float]:
    long, values, seen, classes = simulate(seed, uneven)
    last = np.minimum(np.arange(len(MONTHS)), seen.sum(axis=1, keepdims=True) - 1)
    carried = np.take_along_axis(values, last, axis=1)
    found = gm.cluster(long, id="subject", pivot="month").rows["cluster"]
    labels = {
        "Complete wide table": gm.cluster(values, 3).rows["cluster"],
        "Pivoted": gm.cluster(long, 3, id="subject", pivot="month").rows["cluster"],
        "Pivoted, count found": found,
        "Carried forward, KMeans": KMeans(3, n_init=10, random_state=0).fit_predict(carried),
    }
    scores = {name: adjusted_rand_score(classes, own) for name, own in labels.items()}
    return {"Left early": 1 - seen[:, -1].mean(), **scores, "Found three": found.n_unique() == 3}


def main(trials: int = 20) -> int:
    warnings.simplefilter("ignore", gm.Notice)
    print(f"Adjusted Rand index, mean of {trials} tables")
    met = True
    for times in ("even", "uneven"):
        means = pl.DataFrame([trial(seed, times == "uneven") for seed in range(trials)]).mean()
        mean = means.row(0, named=True)
        if times == "even":
            print(f"\n| Times | {' | '.join(mean)} |\n{'|---' * (len(mean) + 1)}|")
        print(f"| {times} | {' | '.join(f'{value:.3f}' for value in mean.values())} |")
        met &= mean["Pivoted"] >= mean["Complete wide table"] - MOST_BELOW_COMPLETE
        met &= mean["Pivoted"] >= mean["Carried forward, KMeans"] + LEAST_ABOVE_CARRIED
    print(
        f"\nTargets (within {MOST_BELOW_COMPLETE} of the complete table, {LEAST_ABOVE_CARRIED} "
        f"above carrying forward): {'met' if met else 'missed'}"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
