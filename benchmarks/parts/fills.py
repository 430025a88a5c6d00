"""Scores for the fills of hidden cells. A numeric column of two values counts as a category."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gapmeans.data.schema import Schema
from gapmeans.experiments.trials import HiddenCells


class Hidden:
    """The cells of `whole` that `masked` lacks. Fills are coded as `Schema.learn(masked)` does."""

    def __init__(self, whole: pd.DataFrame, masked: pd.DataFrame) -> None:
        schema, self.seen = Schema.learn(masked)
        self.truth = schema.encode(whole, "the benchmark")
        self.binary = np.array([len(np.unique(x[x == x])) <= 2 for x in self.truth.x.T], bool)
        self.numbers = None
        if not self.binary.all():
            self.numbers = HiddenCells(*(r.x[:, ~self.binary] for r in (self.truth, self.seen)))

    def scores(self, x: NDArray, codes: NDArray | None = None) -> Iterator[tuple[str, float]]:
        """The numbers' RMSE and, with `codes`, the share of categories that are wrong."""
        if self.numbers:
            yield "rmse", self.numbers.rmse(x[:, ~self.binary])
        if codes is None:
            return
        true, seen, filled = (a[:, self.binary] for a in (self.truth.x, self.seen.x, x))
        halves = (np.nanmax(true, axis=0) - np.nanmin(true, axis=0)) / 2
        wrong = np.r_[
            (np.abs(filled - true) > halves)[(seen != seen) & (true == true)],
            (codes != self.truth.codes)[(self.seen.codes < 0) & (self.truth.codes >= 0)],
        ]
        if len(wrong):
            yield "wrong", float(wrong.mean())

    def coverage(self, low: NDArray, high: NDArray) -> Iterator[tuple[str, float]]:
        """The share of the numbers that lie within their intervals."""
        if self.numbers:
            yield "coverage", self.numbers.coverage(low[:, ~self.binary], high[:, ~self.binary])
