"""What is known about a column, and the step that types cells by it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from gapmeans.errors import InputError
from gapmeans.tables.columns.notation import Notation, plain_numbers
from gapmeans.tables.columns.number_cells import Bounds, Reading, read_with_bounds
from gapmeans.tables.forms.choices import NO, YES, answers_in
from gapmeans.tables.forms.no_answer import is_no_answer
from gapmeans.tables.remarks import advice
from gapmeans.tables.text import category_key, is_gap_spelling, is_genotype, match_columns, tidy


class Choice(BaseModel):
    """One option of a column whose cells hold several answers."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    column: str
    separator: str = Field(min_length=1)
    option: str


class ColumnRule(BaseModel):
    """How to type one column.

    Attributes:
        notation: How its numbers are written.
        gap_codes: Numbers that stand for a gap.
        gap_words: Spellings of a gap beyond the usual ones.
        categories: The known categories, each in its usual spelling.
        spellings: The category of each other spelling that the fit saw.
        blank: The category of an empty cell, in a column of tick boxes.
        as_typed: Letter case tells categories apart, and no word is a gap unless declared.
        treat_as: The kind that the user or the source asks of the model. Ordinal `categories` are
            in their order.
        detection_limit: What a cell such as ND lies below: the fit's lowest value or upper limit.
        reads_labels: A number that a later file labels as no answer is a gap.
        choice: The option that it is a tick box for, in a column of several answers a cell.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    kind: Literal["number", "category"]
    notation: Notation = Notation()
    gap_codes: tuple[FiniteFloat, ...] = ()
    gap_words: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    spellings: dict[str, str] = {}
    blank: str | None = None
    as_typed: bool = False
    treat_as: Literal["ordinal", "number"] | None = None
    detection_limit: FiniteFloat | None = None
    reads_labels: bool = False
    choice: Choice | None = None

    @property
    def column(self) -> str:
        """The name of the column whose cells it reads."""
        return self.choice.column if self.choice else self.name


@dataclass
class Typed:
    """Cells typed by rules. Whatever could not be typed is a gap in `values`.

    Attributes:
        values: One column for each rule, Float64 or String, with null for gaps.
        unreadable: For each number column that has any, the indices of the rows whose cell is
            not a finite number.
        unseen: For each category column that has any, the categories that its rule lacks.
        low, high: The limits of bounded cells, as in `Table`.
    """

    values: pl.DataFrame
    unreadable: dict[str, list[int]]
    unseen: dict[str, list[str]]
    low: pl.DataFrame
    high: pl.DataFrame


def apply_rules(cells: pl.DataFrame, rules: Sequence[ColumnRule]) -> Typed:
    """Type a frame of text or native cells. Each row is typed alone, and no cell raises an error.

    Columns are found by name, in any order and letter case.
    """
    by_name, sources = cells.to_dict(), find_sources(rules, cells.columns)
    columns = {name: as_cells(by_name[source]).alias(name) for name, source in sources.items()}
    numeric = [rule for rule in rules if rule.kind == "number" and rule.name in columns]
    with_commas = {rule.name for rule in numeric if rule.notation.decimal == ","}
    plain = plain_numbers([columns[rule.name] for rule in numeric], with_commas)
    readings = {
        r.name: read_with_bounds(columns[r.name], r.notation, r.gap_words, plain.get(r.name))
        for r in numeric
    }
    return type_columns(columns, readings, rules, cells.height)


def find_sources(rules: Sequence[ColumnRule], columns: Sequence[str]) -> dict[str, str]:
    """Map the name of each rule to the column that it reads, if that is there."""
    found = match_columns(list(dict.fromkeys(rule.column for rule in rules)), columns)
    sources = {rule.name: found[rule.column] for rule in rules if rule.column in found}
    lacking = [rule.name for rule in rules if rule.choice and rule.name not in sources]
    return sources | match_columns(lacking, columns)


def type_columns(
    columns: Mapping[str, pl.Series],
    readings: Mapping[str, Reading],
    rules: Iterable[ColumnRule],
    n_rows: int,
) -> Typed:
    """Give every rule its values, from the columns and readings that go by its name."""
    values, unreadable, unseen = [], {}, {}
    low: list[pl.Series] = []
    high: list[pl.Series] = []
    for rule in rules:
        if rule.name not in columns:
            values.append(_all_gaps(rule, n_rows))
        elif rule.kind == "category":
            categories, lacking = read_categories(columns[rule.name], rule)
            values.append(categories)
            if lacking:
                unseen[rule.name] = lacking
        else:
            reading = with_limit(readings[rule.name], rule)
            numbers = without_codes(reading.numbers, rule)
            values.append(pl.Series(rule.name, numbers, nan_to_null=True))
            if len(reading.unreadable) or len(reading.infinite):
                unreadable[rule.name] = np.union1d(reading.unreadable, reading.infinite).tolist()
            if len((bounds := reading.bounds).rows):
                for side, limits in ((low, bounds.low), (high, bounds.high)):
                    side.append(_all_gaps(rule, n_rows).scatter(bounds.rows, limits).fill_nan(None))
    return Typed(pl.DataFrame(values), unreadable, unseen, pl.DataFrame(low), pl.DataFrame(high))


def with_limit(reading: Reading, rule: ColumnRule) -> Reading:
    """Put cells such as ND below the rule's limit. If it has none, they cannot be read."""
    bounds = reading.bounds
    if not len(bounds.rows) or not (undetected := bounds.undetected).any():
        return reading
    if rule.detection_limit is not None:
        high = np.where(undetected, rule.detection_limit, bounds.high)
        return replace(reading, bounds=replace(bounds, high=high))
    stated = Bounds(*(part[~undetected] for part in (bounds.rows, bounds.low, bounds.high)))
    unreadable = np.union1d(reading.unreadable, bounds.rows[undetected])
    return replace(reading, bounds=stated, unreadable=unreadable)


def bounded_at(low: pl.DataFrame, high: pl.DataFrame) -> dict[str, np.ndarray]:
    """By column, each bounded cell's limit, or the middle of its two; NaN for other cells."""
    pairs = {a.name: (a.to_numpy(), b.to_numpy()) for a, b in zip(low, high, strict=True)}
    return {name: (np.fmin(*pair) + np.fmax(*pair)) / 2 for name, pair in pairs.items()}


def exact_values(values: pl.DataFrame, low: pl.DataFrame, high: pl.DataFrame) -> pl.DataFrame:
    """Return the values with each bounded cell at its limit."""
    columns = values.to_dict()
    for name, cells in bounded_at(low, high).items():
        columns[name] = pl.Series(np.fmax(columns[name].to_numpy(), cells), nan_to_null=True)
    return pl.DataFrame(columns)


def as_cells(column: pl.Series) -> pl.Series:
    """Return a column as numbers if it holds them natively, and otherwise as text."""
    if column.dtype.is_numeric() or column.dtype == pl.String:
        return column
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"Column {column.name!r} holds {column.dtype} values, which are neither numbers nor "
            "categories.",
            advice("Leave it out with", "ignore", column.name),
        ) from None


def without_codes(numbers: np.ndarray, rule: ColumnRule) -> np.ndarray:
    """Return numbers with NaN for the rule's gap codes."""
    codes = rule.gap_codes
    return np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers


def _all_gaps(rule: ColumnRule, n_rows: int) -> pl.Series:
    dtype = pl.Float64 if rule.kind == "number" else pl.String
    return pl.Series(rule.name, dtype=dtype).extend_constant(None, n_rows)


def match_categories(cells: Iterable[str], rule: ColumnRule) -> dict[str, str | None]:
    """Return the category of each cell that is no gap; None if the rule lacks it.

    A cell in another letter case is matched if that leaves only one category.
    """
    if rule.choice:
        return _match_choice(cells, rule.choice, rule.gap_words)
    known = {tidy(category): category for category in rule.categories} | rule.spellings
    alike: dict[str, str | None] = {}
    for category in () if rule.as_typed else rule.categories:
        key = category_key(category)
        alike[key] = None if key in alike or is_genotype(key) else category
    declared = set(map(category_key, rule.gap_words))
    found: dict[str, str | None] = {}
    for cell in cells:
        if not cell.strip():
            found |= {cell: rule.blank} if rule.blank else {}
        elif category_key(cell) not in declared:
            if tidy(cell) in known:
                found[cell] = known[tidy(cell)]
            elif rule.as_typed or not is_gap_spelling(cell):
                match = alike.get(category_key(cell))
                if match or rule.treat_as != "ordinal" or not is_no_answer(cell):
                    found[cell] = match
    return found


def _match_choice(
    cells: Iterable[str], choice: Choice, gap_words: Sequence[str]
) -> dict[str, str | None]:
    option, declared = category_key(choice.option), set(map(category_key, gap_words))
    return {
        cell: YES if option in map(category_key, answers_in(cell, choice.separator)) else NO
        for cell in cells
        if not (cell.strip() and is_no_choice(cell)) and category_key(cell) not in declared
    }


def is_no_choice(cell: str) -> bool:
    """Whether a cell is a gap in a column of several answers. A blank there has ticked none."""
    return is_gap_spelling(cell) or is_no_answer(cell)


def read_categories(
    column: pl.Series, rule: ColumnRule, keep_unseen: bool = False
) -> tuple[pl.Series, list[str]]:
    """Return a column in the spellings of its rule, and the categories that the rule lacks."""
    text = as_cells(column).cast(pl.String).alias(rule.name)
    text = text.fill_null("") if rule.blank else text
    found = match_categories(text.drop_nulls().unique(), rule)
    unseen = sorted({cell.strip() for cell, category in found.items() if category is None})
    if keep_unseen:
        found = {cell: category or cell.strip() for cell, category in found.items()}
    if not any(found.values()):
        return _all_gaps(rule, len(text)), unseen
    return text.replace_strict(found, default=None, return_dtype=pl.String), unseen
