"""The transforms from a table's own rows to those that a model sees.

In order: the coding of each column's kind; for a model that cannot take censored cells, their
completion; and the scaler, which makes gaps of wild cells and may standardise each row.
"""

from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.local import Blocks
from gapmeans.blocks.rows import Rows, count_by_row, no_bounds
from gapmeans.blocks.scores import Scores
from gapmeans.data.schema import Schema
from gapmeans.mixture import refit
from gapmeans.mixture.model import Mixture
from gapmeans.preprocessing.completion import Completer
from gapmeans.profiles.shapes import Shapes
from gapmeans.transforms.coding import Coding
from gapmeans.transforms.scaling import Scaler, likeliest

_FAR = 1e30
Curves = dict[int, tuple[float, float, float]]
"""By a column's place, the ρ, ζ and ε of its missingness model, in its own units."""


class Stages(NamedTuple):
    """Some rows after each transform."""

    coded: Rows
    completed: Rows
    scaled: Rows
    wild: NDArray
    """Which rows have a wild cell."""
    empty: NDArray


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """The chain of one fit."""

    coding: Coding
    scaler: Scaler
    takes_bounds: bool
    """Whether the model's likelihood allows for censored cells."""
    completer: Completer | None = None
    shapes: Shapes | None = None
    """What tells profiles of noise from the rest, if the fit had both."""

    @property
    def schema(self) -> Schema:
        """The table's own columns."""
        return self.coding.schema

    @property
    def keeps_bounds(self) -> bool:
        """Whether censored cells reach the model as they are. A profile has none."""
        return self.takes_bounds and not (self.completer or self.scaler.profiles)

    @property
    def has_noise(self) -> bool:
        """Whether profiles of noise were left out of the fit. Its outliers are then no members."""
        return self.shapes is not None

    def completed(self, coded: Rows) -> Rows:
        """Coded rows, without any bounds that the model cannot take."""
        if self.completer:
            return self.completer.complete(coded)
        return coded if self.keeps_bounds else coded.at_limits()

    def scaled(self, rows: Rows) -> Rows:
        """Rows in the table's own units, as the model sees them."""
        return self.scaler.transform(self.completed(self.coding.encode(rows)))

    def stages(self, rows: Rows) -> Stages:
        """The same, step by step."""
        scaler, coded = self.scaler, self.coding.encode(rows)
        completed = self.completed(coded)
        scaled, wild = scaler.transform(completed), count_by_row(scaler.wild_cells(coded.x)) > 0
        if coded is not rows:  # A number that is none of its column's levels is wild too.
            wild |= count_by_row(self.coding.strays(rows)) > 0
        empty = scaled.observed() == 0
        if (lost := empty & wild).any():  # With only wild cells to go by, go by their side.
            fenced = coded.take(lost)._replace(x=np.clip(coded.x[lost], scaler.low, scaler.high))
            scaled.x[lost] = scaler.transform(fenced).x
            empty[lost] = scaled.take(lost).observed() == 0
        return Stages(coded, completed, scaled, np.asarray(wild), empty)

    def with_noise(self, scores: Scores, stages: Stages) -> Scores:
        """A model's scores, allowing for the profiles of noise that it never saw."""
        if not self.shapes:
            return scores
        return self.shapes.allow_for_noise(scores, stages.completed.x, self.scaler)

    def refitted(self, blocks: Blocks, max_iter: int, tol: float) -> "Preprocessing":
        """The chain, with any completer carried on to these weighted rows of the table's own."""
        if not (completer := self.completer):
            return self
        scaled = blocks.map(self.coding.encode).map(completer.scaler.transform)
        mixture = refit.with_filler_refitted(completer.mixture, scaled, 0.0, max_iter, tol)
        return replace(self, completer=completer._replace(mixture=mixture))

    def log_slopes(self, scaled: Rows) -> NDArray:
        """What takes each scaled row's log density to the table's own units."""
        return (scaled.x == scaled.x) @ -np.log(self.scaler.spread[self.scaler.used])

    def centres(self, x: NDArray, probabilities: NDArray) -> NDArray:
        """Scaled centres in original units; a category is its place in order."""
        scaler, sizes = self.scaler, self.scaler.sizes[self.scaler.sizes > 0]
        codes = scaler.restore_codes(likeliest(probabilities, sizes))
        places = compress(self.coding.inner.categorical, scaler.sizes)
        chances = dict(zip(places, np.hsplit(probabilities, np.cumsum(sizes)), strict=False))
        return self.coding.centres(scaler.restore(x), codes, chances)

    def used_places(self) -> list[int]:
        """The places of the columns that the model uses: its numbers, and then its categories."""
        schema, scaler = self.coding.inner, self.scaler
        return [*compress(schema.numeric, scaler.used), *compress(schema.categorical, scaler.sizes)]

    def ranges(self) -> tuple[NDArray, NDArray, NDArray]:
        """The least, the typical and the greatest value of each numeric column, wild ones aside."""
        scaler, coding = self.scaler, self.coding
        first = np.minimum(scaler.modes, 0)
        last = np.where(scaler.modes < 0, -1, coding.inner.sizes - 1)
        pairs = (scaler.least, first), (scaler.typical, scaler.modes), (scaler.most, last)
        least, typical, most = (coding.numeric(*pair) for pair in pairs)
        return least, typical, most

    def fences(self) -> NDArray:
        """Of the numeric columns; NaN for one that the model takes as a category."""
        scaler, unknown = self.scaler, np.full(len(self.scaler.sizes), -1)
        return np.array([self.coding.numeric(f, unknown) for f in (scaler.low, scaler.high)])

    def wild_cells(self, x: NDArray) -> NDArray:
        """Which cells of the numeric columns lie beyond the fences."""
        low, high = self.fences()
        return (x < low) | (x > high)

    def faulty(self, rows: Rows) -> NDArray:
        """Which numeric cells are wild, or none of their column's levels."""
        return self.wild_cells(rows.x) | self.coding.strays(rows)

    def hidden(self, rows: Rows, cells: NDArray, low_gaps: bool) -> Rows:
        """The rows with gaps that say nothing in some numeric cells, and in any that restate."""
        if self.coding.restatements:
            none = np.zeros(rows.codes.shape, bool)
            both = self.coding.with_restating(self.schema.matrix(cells, none))
            cells, codes = both[:, self.schema.numeric], both[:, list(self.schema.categorical)]
            rows = rows._replace(codes=np.where(codes, -1, rows.codes))
        bounds = no_bounds(rows.x.shape) if rows.bounds is None else rows.bounds.copy()
        # A limit that says nothing keeps a hidden cell from counting as low.
        reads_bounds = self.completer or self.keeps_bounds
        bounds[cells] = -_FAR if low_gaps and reads_bounds else -np.inf, np.inf
        return rows._replace(x=np.where(cells, np.nan, rows.x), bounds=bounds)

    def gap_curves(self, model: object) -> tuple[Curves, Curves]:
        """Of the columns whose gaps a model takes to be low, and of those that are in doubt."""
        scaler, mixture = self.completer or (self.scaler, model)
        if not isinstance(mixture, Mixture):
            return {}, {}
        used, found = np.flatnonzero(scaler.used), (Curves(), Curves())
        both = mixture.transform.low_gaps, mixture.filling.doubts
        for own, curves in zip(found, both, strict=True):
            for j, cut, blur, floor in zip(used[curves.columns], *curves[1:], strict=True):
                offset, spread = scaler.offset[j], scaler.spread[j]
                own[self.coding.inner.numeric[j]] = offset + spread * cut, spread * blur, floor
        return found
