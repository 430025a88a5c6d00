"""The one step in which a column's cells become numbers, once their notation is known."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from gapmeans.tables.columns.notation import (
    Notation,
    looks_numeric,
    odd_cells,
    plain_numbers,
    read_numbers,
)
from gapmeans.tables.columns.number_forms import has_forms, plainly
from gapmeans.tables.forms.no_answer import unanswered
from gapmeans.tables.forms.qualifiers import Qualified, split_qualifiers
from gapmeans.tables.text import fold

NO_ROWS = np.empty(0, np.intp)
_SAMPLE = 50
APPROXIMATE = re.compile(r"\s*(?:[~≈]|about|approx\.?|ca\.?)\s*[-.,\d]+\s*", re.IGNORECASE)


@dataclass
class Bounds:
    """The rows of a column's bounded cells, and their limits, with NaN for none.

    A cell such as ND has neither limit until a rule gives it one.
    """

    rows: np.ndarray = field(default_factory=NO_ROWS.copy)
    low: np.ndarray = field(default_factory=lambda: np.empty(0))
    high: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def undetected(self) -> np.ndarray:
        """A mask of the cells that state no limit."""
        return np.isnan(self.low) & np.isnan(self.high)


@dataclass
class Reading:
    """One column read as numbers, with NaN for gaps, bounded cells and cells at fault."""

    cells: pl.Series
    numbers: np.ndarray
    notation: Notation
    unreadable: np.ndarray
    infinite: np.ndarray
    # A cell such as 1,500, where nothing tells the decimal mark.
    ambiguous: int | None = None
    bounds: Bounds = field(default_factory=Bounds)
    # Those of the unreadable cells whose lower limit is above their upper.
    inverted: np.ndarray = field(default_factory=NO_ROWS.copy)
    # The gaps that say "Don't know" or the like.
    unanswered: np.ndarray = field(default_factory=NO_ROWS.copy)

    @cached_property
    def gap_spellings(self) -> dict[str, int]:
        """How often each word occurs in the cells that were read as gaps."""
        if self.cells.dtype != pl.String:
            return {}
        gaps = np.isnan(self.numbers)
        gaps[self.unreadable] = gaps[self.bounds.rows] = False
        if np.count_nonzero(gaps) == self.cells.null_count():
            return {}
        words: Counter[str] = Counter()
        for word, count in self.cells.alias("word").filter(gaps).value_counts().iter_rows():
            words[(word or "").strip()] += count
        return {word: count for word, count in sorted(words.items()) if word}

    def is_numeric(self) -> bool:
        """Tell a column of numbers with some bad cells from a column of text with some numbers."""
        if len(self.bounds.rows) + len(self.unanswered) and np.isnan(self.numbers).all():
            return False  # bands, such as <20 and >50
        numbers = self.numbers[~np.isnan(self.numbers)] if len(self.unreadable) else self.numbers
        if len(numbers) >= len(self.unreadable):
            return True
        if all(map(looks_numeric, self.cells.gather(self.unreadable[:_SAMPLE]))):
            return True
        if not len(numbers):
            return False
        # Most cells may hold one word for "too low" or "not measured".
        words = self.cells.gather(self.unreadable).unique()
        few = len(words) <= 5 and len(np.unique(numbers)) >= 10
        return few or all(APPROXIMATE.fullmatch(word) for word in words.head(_SAMPLE))


def read_number_cells(
    cells: pl.Series,
    notation: Notation,
    gap_words: Sequence[str],
    plain: pl.Series | None,
    odd: np.ndarray | None = None,
) -> Reading:
    """Read a column. Text comes with its `plain_numbers`, and with its `odd_cells` if known."""
    if plain is None:
        numbers, unreadable = cells.cast(pl.Float64).to_numpy(writable=True), NO_ROWS
    else:
        odd = odd_cells(cells, plain, gap_words) if odd is None else odd
        numbers, unreadable = read_numbers(cells, plain, odd, notation)
    infinite = np.flatnonzero(np.isinf(numbers))
    numbers[infinite] = np.nan
    declared = any(word.lower().lstrip("+-") in ("inf", "infinity") for word in gap_words)
    reading = Reading(cells, numbers, notation, unreadable, NO_ROWS if declared else infinite)
    if len(gaps := unanswered(cells, unreadable)):
        reading.unanswered, reading.unreadable = gaps, np.setdiff1d(unreadable, gaps)
    return reading


def without_declared(cells: pl.Series, gap_words: Sequence[str]) -> pl.Series:
    """Return text with null for the cells that are spelt as one of these gaps."""
    words = set(map(fold, gap_words))
    spelt = [cell for cell in cells.drop_nulls().unique() if fold(cell) in words] if words else []
    return cells.clone().scatter(cells.is_in(spelt).arg_true(), None) if spelt else cells


def read_with_bounds(
    cells: pl.Series, notation: Notation, gap_words: Sequence[str], plain: pl.Series | None
) -> Reading:
    """Read a column whose notation is known, with any bounded cells."""
    reading = read_number_cells(cells, notation, gap_words, plain)
    if plain is not None and has_forms(cells, reading.unreadable, notation):
        text = plainly(without_declared(cells, gap_words), notation)
        reading = _read_text(text, notation, gap_words)
    if qualified := split_qualifiers(reading.cells, reading.unreadable):
        return with_bounds(_read_text(qualified.bare, notation, gap_words), qualified, gap_words)
    return reading


def _read_text(text: pl.Series, notation: Notation, gap_words: Sequence[str] = ()) -> Reading:
    plain = plain_numbers([text], {text.name} if notation.decimal == "," else ())
    return read_number_cells(text, notation, gap_words, plain[text.name])


def with_bounds(bare: Reading, found: Qualified, gap_words: Sequence[str]) -> Reading:
    """Given the reading of a column's bare cells, return that of the cells as they were typed."""
    numbers, (low, high) = bare.numbers, np.full((2, len(bare.numbers)), np.nan)
    high[found.below], high[found.between] = numbers[found.below], numbers[found.between]
    low[found.above] = numbers[found.above]
    low[found.between] = lower = _read_text(found.lower, bare.notation).numbers
    limited = np.concatenate([found.below, found.above, found.between])
    inverted = np.flatnonzero(low > high)
    faulty = np.concatenate([limited[np.isnan(numbers[limited])], found.between[np.isnan(lower)]])
    faulty, exact = np.union1d(faulty, inverted), np.flatnonzero(low == high)

    rows = np.union1d(limited, found.undetected)
    words, spelt = set(map(fold, gap_words)), found.cells.gather(rows)
    declared = rows[spelt.is_in([c for c in spelt.unique() if fold(c) in words]).to_numpy()]
    rows = np.setdiff1d(rows, np.concatenate([faulty, exact, declared]))
    numbers[np.concatenate([rows, faulty, declared])] = np.nan
    return replace(
        bare,
        cells=found.cells,
        unreadable=np.setdiff1d(np.union1d(bare.unreadable, faulty), declared),
        infinite=np.setdiff1d(bare.infinite, limited),
        ambiguous=None if bare.ambiguous in declared.tolist() else bare.ambiguous,
        bounds=Bounds(rows, low[rows], high[rows]),
        inverted=inverted,
    )
