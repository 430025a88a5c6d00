"""One trial of an experiment: a random draw of gaps, labels and row order, and its scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.data.schema import Schema
from gapmeans.errors import InputError
from gapmeans.experiments.masking import mask_in_order, share_of
from gapmeans.experiments.mechanisms import MECHANISMS
from gapmeans.metrics import adjusted_rand_index, misclassified, normalized_mutual_information


class Draw(NamedTuple):
    """What every method of a trial is given (`table`, `y`, `seed`), and what it is scored by."""

    table: Any
    y: NDArray
    """The class of each labelled row, and −1 for the others."""
    seed: int
    truth: NDArray
    """Every row's class, and −1 where it is not known."""
    order: NDArray
    """Each row's place before the shuffle."""

    def agreement(self, labels: NDArray, named: bool) -> dict[str, float]:
        """Scores on the unlabelled rows. Unless `named`, clusters are first matched to classes."""
        scored = (self.y < 0) & (self.truth >= 0)
        wrong = misclassified(self.truth, labels, scored, match=not named)
        return {
            "ari": adjusted_rand_index(self.truth, labels, scored),
            "nmi": normalized_mutual_information(self.truth, labels, scored),
            "error_rate": 100 * wrong / int(scored.sum()),
            "misclassified": wrong,
            "scored": int(scored.sum()),
        }


def draw(
    table: Any,
    truth: NDArray,
    missing: float,
    labelled: float,
    seed: int,
    trial: int,
    shuffle: bool = True,
    mechanism: str = "random",
) -> Draw:
    """Hide cells of an array or a polars frame, label some rows and shuffle them all.

    Each of the three has a random stream of its own, so a trial's gaps are the same at every
    labelled share, its labels at every missing rate, and both with and without `shuffle`. Only a
    frame can have another `mechanism`.
    """
    cells, labels, rows, fits = np.random.default_rng([seed, trial]).spawn(4)
    masked = mask_in_order(table, missing, lambda _: MECHANISMS[mechanism](table, cells))
    y = _label(truth, labelled, labels)
    order = rows.permutation(len(truth)) if shuffle else np.arange(len(truth))
    return Draw(masked[order], y[order], int(fits.integers(2**31)), truth[order], order)


def _label(truth: NDArray, share: float, rng: np.random.Generator) -> NDArray:
    """Label rows at random. A class that the draw misses takes the place of the last row drawn."""
    y, order = np.full(len(truth), -1), rng.permutation(np.flatnonzero(truth >= 0))
    if not share:
        return y
    count, firsts = share_of(len(order), share), np.unique(truth[order], return_index=True)[1]
    if not len(firsts) <= count < len(order):
        raise InputError(
            f"A labelled share of {share:g} is {count:,} of {len(order):,} rows. Choose one that "
            f"gives a row to each of the {len(firsts):,} classes and leaves some to score."
        )
    chosen = np.concatenate([order[firsts], np.delete(order, firsts)])[:count]
    y[chosen] = truth[chosen]
    return y


class HiddenCells:
    """The numeric cells that were hidden. Fills come as the numeric columns, in original units."""

    def __init__(self, whole: Any, masked: Any) -> None:
        schema, rows = Schema.learn(whole)
        self.where = np.isnan(schema.encode(masked, "compare").x) & ~np.isnan(rows.x)
        self.values = rows.x[self.where]
        self.deviations = np.nanstd(rows.x, axis=0)[np.nonzero(self.where)[1]]

    def __len__(self) -> int:
        return len(self.values)

    def rmse(self, fills: NDArray) -> float:
        """The error of the fills, in standard deviations of each column before it was masked."""
        return float(np.sqrt(np.mean(((fills[self.where] - self.values) / self.deviations) ** 2)))

    def coverage(self, low: NDArray, high: NDArray) -> float:
        """The share of the cells that lie within their intervals."""
        return float(np.mean((low[self.where] <= self.values) & (self.values <= high[self.where])))
