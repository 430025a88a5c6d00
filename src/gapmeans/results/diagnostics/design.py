"""How much less a table's rows tell than as many independent rows of equal weight would."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gapmeans.results.diagnostics.subjects import by_subject
from gapmeans.tables import Table


class Design(NamedTuple):
    """The weights and the subjects of some rows.

    A figure's design effect is its variance under these, over its variance without them.
    """

    weights: NDArray
    """Each above 0, or the row is not counted."""
    subjects: NDArray | None

    @classmethod
    def of(cls, table: Table) -> "Design":
        """That of all a table's rows."""
        given = table.weights
        return cls(np.ones(table.values.height) if given is None else given, table.subjects)

    def among(self, rows: NDArray) -> tuple["Design", NDArray]:
        """That of those marked rows that have any weight, rescaled to sum to 1; and their mask."""
        rows = rows & (self.weights > 0)
        weights, subjects = self.weights[rows], self.subjects
        return Design(weights / weights.sum(), None if subjects is None else subjects[rows]), rows

    def _masses(self) -> NDArray:
        return by_subject(self.weights, self.subjects) if len(self.weights) else self.weights

    def worst_effect(self) -> float:
        """Kish's design effect, were all the rows of a subject alike."""
        return max(len(self.weights) * float(np.sum(self._masses() ** 2)), 1.0)

    def effect_on_mean(self, terms: NDArray) -> float:
        """By Taylor linearisation; at least what the weights alone imply."""
        n, apart = len(terms), terms - self.weights @ terms
        least = Design(self.weights, None).worst_effect()
        if not (variance := self.weights @ apart**2):
            return self.worst_effect()
        sums = by_subject(self.weights * apart, self.subjects)
        return max(float(n * (sums @ sums) / variance), least)

    def shares(self, codes: NDArray, size: int) -> tuple[NDArray, NDArray]:
        """The share of each code, and its design effect.

        That is at least `worst_effect`: a rare kind of row has too few cases to show that it
        comes by subject.
        """
        n, counts = len(codes), self.weights / self.weights.max(initial=1e-300)
        shares = np.bincount(codes, counts, size) / (counts.sum() or 1.0)
        if (least := self.worst_effect()) < 1 + 1e-9:
            return shares.clip(0, 1), np.ones(size)
        cases = csr_array((self.weights, (np.arange(n), codes)), (n, size))
        cases, masses = by_subject(cases, self.subjects), self._masses()
        squares = (cases**2).sum(axis=0) - 2 * shares * (masses @ cases) + shares**2 * least / n
        # A share of 0 or 1, to within rounding, has no variance to compare.
        variances = np.where((plain := shares * (1 - shares)) > 1e-9, plain, np.inf)
        return shares.clip(0, 1), np.maximum(n * squares / variances, least)
