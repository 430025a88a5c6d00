"""Choosing β, σ and the start for the methods with feature weights.

Their own objective cannot judge between fits: where clusters overlap, it is lowest if each is a
slice of one column. A density gains nothing from slicing a column that has one mode, so fits are
judged by their likelihood.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from gapmeans.blocks.means import column_means, group_means, ratio
from gapmeans.blocks.starts import Seeder
from gapmeans.cmeans import rules

BETAS = (8.0, 4.0, 2.0)
"""A column counts by its spread to the power −β/(β − 1), so little changes above the first."""
STIFF = 10.0
"""A ridge that keeps the weights nearly equal. No β does: the column that splits gains weight."""
_DOF, _SCALE_ROUNDS = 8.0, 5
_SHAPE_GAIN = 0.01
"""About what a row gains when a normal column is described by several t's in place of one."""
_WELSCH = 2.985
"""The kernel is Welsch's weight. At this many standard deviations it loses 5% of the efficiency of
a plain mean (Holland and Welsch 1977)."""
_COLUMN_ROWS = 1000


def width(x: NDArray, centres: NDArray) -> float:
    """σ for a kernel on each cell. Clusters count alike, lest a large, tight one hide the rest."""
    each, _ = rules.typical_distances(x, centres)
    return _WELSCH * float(np.sqrt(each.mean() / x.shape[1]))


class Merits(NamedTuple):
    """Of a partition. The likelihoods are logarithms, less a constant."""

    mixture: float
    classification: float
    """With each row in its own cluster alone (Celeux and Govaert 1992)."""
    sliced: bool
    """Whether it explains more of one column than of all others together."""


def merits(x: NDArray, labels: NDArray, floor: NDArray) -> Merits:
    """Judge a partition by the mixture that it gives.

    Within a cluster the cells are independent, and have t distributions about its means. A column
    has one squared scale in all clusters, to which `floor` is added.
    """
    members = labels == np.unique(labels)[:, None]
    means = group_means(x, members, column_means(x))
    squares, seen = np.square(x - means[members.argmax(axis=0)]), x == x
    scales = column_means(squares) + floor
    for _ in range(_SCALE_ROUNDS):
        scales = column_means(squares * (_DOF + 1) / (_DOF + squares / scales)) + floor
    costs = [np.log1p((x - mean) ** 2 / (_DOF * scales)).sum(axis=1, where=seen) for mean in means]
    joint = np.log(members.mean(axis=1))[:, None] - (_DOF + 1) / 2 * np.array(costs)
    volume = seen.sum(axis=0) @ np.log(scales) / 2
    explained = 1 - ratio(column_means(squares), column_means((x - column_means(x)) ** 2), 1.0)
    return Merits(
        logsumexp(joint, axis=0).sum() - volume,
        joint[members].sum() - volume,
        bool(x.shape[1] > 1 and 2 * explained.max() > explained.sum()),
    )


def likeliest(fits: Sequence[Merits], n_mildest: int) -> int:
    """The place of the best fit, where the first so many have the highest β; of equals, the first.

    Among faint clusters every partition gives about the same mixture, even one that says nothing.
    So a lower β must also classify better than the best of those.
    """
    mixture, classification, _ = np.transpose(fits)
    least = classification[mixture[:n_mildest].argmax()]
    return int(np.where(classification >= least, mixture, -np.inf).argmax())


def is_true_split(sliced: Merits, stiff: Merits, count: int, n_rows: int) -> bool:
    """Whether slices beat the fit with a stiff ridge by more than chance and the t's shape give."""
    return bool(sliced.mixture - stiff.mixture > _SHAPE_GAIN * n_rows + count * np.log(n_rows) / 2)


def one_column_start(
    x: NDArray, count: int, floors: NDArray, rng: np.random.Generator
) -> list[NDArray]:
    """The centres of the groups in the column that splits best by itself, if any does.

    Plain distances overlook such a column among many others. It must keep less of its variance
    than an evenly spread one, which keeps 1/count²; `floors` is the least share that each keeps.
    """
    x = x[rng.permutation(len(x))[:_COLUMN_ROWS]]
    least, found = 1 / count**2, []
    for column, floor in zip(x.T, floors, strict=True):
        cells = column[seen := column == column]
        if floor >= least or len(np.unique(cells)) <= count:
            continue
        seeder = Seeder(cells[:, None])
        _, labels, cost = seeder.kmeans(seeder.seed(count, rng))
        if (kept := cost / len(cells) / cells.var() + floor) < least:
            members = labels == np.arange(count)[:, None]
            least, found = kept, [group_means(x[seen], members, column_means(x))]
    return found
