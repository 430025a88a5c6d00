"""Which answers skip which questions. A model saves these, so that later tables follow suit."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, FiniteFloat

from gapmeans.tables.text import listing


class SkipRule(BaseModel):
    """A question that is not asked after some answers to another, its gate.

    Attributes:
        answers: The gate's answers that skip it: categories, or whole numbers.
        below, above: The same for a gate of many numbers: those under or over this one.
        usual: The commonest of its answers that leads to the question.
        follows: It is also skipped wherever the gate itself was not asked.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    column: str
    gate: str
    answers: tuple[str, ...] | tuple[FiniteFloat, ...] = ()
    below: FiniteFloat | None = None
    above: FiniteFloat | None = None
    usual: str | FiniteFloat
    follows: bool = False

    @property
    def condition(self) -> str:
        """The rule in words: "'smokes' is 'no'"."""
        answers = [own if isinstance(own, str) else int(own) for own in self.answers]
        cases = [listing(answers)] if answers else []
        for side, limit in (("below", self.below), ("above", self.above)):
            cases += [] if limit is None else [f"{side} {limit:.15g}"]
        return f"{self.gate!r} is " + " or ".join([*cases, *["not asked"] * self.follows])

    def suits(self, kinds: Mapping[str, str]) -> bool:
        """Whether it can be applied to columns of these kinds, "number" or "category"."""
        given = [self.usual, *self.answers, self.below, self.above]
        needed = {
            "category" if isinstance(own, str) else "number" for own in given if own is not None
        }
        return self.column in kinds and needed == {kinds.get(self.gate)}

    def skips(self, gate: pl.Series) -> NDArray:
        """A mask of the gate's cells that skip the question. A gap does not."""
        rows = gate.alias("cell").is_in(self.answers).fill_null(False).to_numpy(writable=True)
        if self.below is not None:
            rows |= gate.to_numpy() < self.below
        if self.above is not None:
            rows |= gate.to_numpy() > self.above
        return rows

    def leading_on(self, gate: pl.Series, rows: NDArray) -> pl.Series:
        """A gate's cells, changed in those of the masked rows where they skip the question."""
        rows = np.flatnonzero(rows & self.skips(gate))
        if self.answers:
            return gate.clone().scatter(rows, self.usual)
        return gate.clone().scatter(rows, gate.alias("cell")[rows].clip(self.below, self.above))


def unasked_among(
    blanks: Mapping[str, NDArray], gates: Mapping[str, pl.Series], skips: Sequence[SkipRule]
) -> dict[str, NDArray]:
    """Of each column's blanks, those that were never asked. A gate's own rule must come first."""
    unasked: dict[str, NDArray] = {}
    for rule in skips:
        rows = rule.skips(gates[rule.gate])
        if rule.gate in unasked:
            rows = rows | unasked[rule.gate] if rule.follows else rows & ~unasked[rule.gate]
        unasked[rule.column] = rows & blanks[rule.column]
    return unasked
