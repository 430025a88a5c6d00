"""Decide what a column's categories are: which spellings are one, and which are gaps."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Message, Option
from gapmeans.tables import limits
from gapmeans.tables.columns.rules import ColumnRule, as_cells, match_categories, read_categories
from gapmeans.tables.forms.no_answer import is_no_answer
from gapmeans.tables.remarks import Remarks, advice
from gapmeans.tables.text import category_key, is_gap_spelling, is_genotype, listing, quoted, tidy

BLANK = "(blank)"
"""The category of a box that is not ticked."""
_ANSWERS = frozenset({"y", "n", "yes", "no", "t", "f", "true", "false", "m"})
_CODE = re.compile(r"[A-Z]{2,5}")
_RARE = 0.05
"""A spelling with at most this share of its fellows' cells is a slip."""


@dataclass
class Spellings:
    """A column's distinct cells, sorted into categories and gaps.

    Attributes:
        counts: The cells of each category, in sorted order, under its commonest spelling.
        merged: The category of each cell that is spelt otherwise.
        gaps: How often each usual spelling of a gap occurs.
        apart: Categories that differ only in letter case, and might be one.
    """

    counts: dict[str, int] = field(default_factory=dict)
    merged: dict[str, str] = field(default_factory=dict)
    gaps: Counter[str] = field(default_factory=Counter)
    apart: list[str] = field(default_factory=list)


def sort_spellings(
    column: pl.Series, gap_words: Sequence[str], from_text: bool, as_typed: bool = False
) -> Spellings:
    """Sort a column's cells. Only in text can a word be a gap without being declared one."""
    counted = as_cells(column).cast(pl.String).alias("cell").drop_nulls().value_counts()
    declared = {"", *map(category_key, gap_words)}
    cells = {
        cell: count
        for cell, count in counted.sort("count", "cell", descending=[True, False]).iter_rows()
        if category_key(cell) not in declared
    }
    as_typed = as_typed or column.dtype in (pl.Categorical, pl.Enum)
    found = Spellings()
    groups: dict[str, Counter[str]] = {}
    for cell, count in cells.items():
        if from_text and not as_typed and is_gap(cell, cells):
            found.gaps[cell.strip()] += count
        else:
            groups.setdefault(category_key(cell), Counter())[tidy(cell)] += count
    careless = any(_is_word(key) and len(group) > 1 for key, group in groups.items())
    names = {}
    for key, group in groups.items():
        usual, *others = (spelling for spelling, _ in group.most_common())
        certain = as_typed or is_genotype(key)
        for spelling, count in group.items():
            slip = careless or _is_word(key) or count <= _RARE * group.total()
            names[spelling] = usual if slip and not certain else spelling
            found.counts[names[spelling]] = found.counts.get(names[spelling], 0) + count
        if not certain and (distinct := [other for other in others if names[other] == other]):
            found.apart += [usual, *distinct]
    found.counts = dict(sorted(found.counts.items()))
    found.merged = _merges({cell: names.get(tidy(cell)) for cell in cells})
    return found


def _merges(categories: Mapping[str, str | None]) -> dict[str, str]:
    """Of cells and their categories, those that share a category with another spelling."""
    spellings = Counter(categories.values())
    return {
        cell: category
        for cell, category in categories.items()
        if category and cell != category and (spellings[category] > 1 or tidy(cell) != category)
    }


def _merge_notice(name: str, merged: Mapping[str, str]) -> str:
    pairs = [f"{quoted(cell)} as {quoted(category)}" for cell, category in merged.items()]
    more = f", and {len(pairs) - 6:,} more alike" if pairs[6:] else ""
    return f"In {name!r}, read {', '.join(pairs[:6])}{more}."


def is_gap(cell: str, column: Collection[str]) -> bool:
    """Whether a cell of text is a gap, given its column's distinct cells.

    NA is North America or Namibia where the others are such codes too.
    """
    if cell.strip() != "NA":
        return is_gap_spelling(cell)
    others = {other.strip() for other in column if not is_gap_spelling(other)}
    return not others or any(not _CODE.fullmatch(o) or o.lower() in _ANSWERS for o in others)


def _is_word(key: str) -> bool:
    """In a word, unlike in a symbol such as Co or mM, letter case means nothing."""
    return not is_genotype(key) and (key in _ANSWERS or sum(map(str.isalpha, key)) > 2)


def too_many(name: str, found: Spellings) -> Message | None:
    """The message for a column with more categories than the limit."""
    if len(found.counts) <= limits.MAX_CATEGORIES:
        return None
    return Message(
        f"Column {name!r} has {len(found.counts):,} categories, and the limit is "
        f"{limits.MAX_CATEGORIES:,}.",
        advice("Merge them, or leave the column out with", "ignore", name),
    )


def category_rule(name: str, found: Spellings, gap_words: Sequence[str]) -> ColumnRule:
    if fault := too_many(name, found):
        raise InputError(fault)
    return ColumnRule(
        name=name,
        kind="category",
        gap_words=tuple(gap_words),
        categories=tuple(found.counts),
        spellings={tidy(cell): to for cell, to in found.merged.items() if tidy(cell) != to},
    )


def read_labels(column: pl.Series, gap_words: Sequence[str]) -> pl.Series:
    """Return a typed column as class names. No gap code is sought here: −1 is a class."""
    found = sort_spellings(column, gap_words, from_text=False)
    return read_categories(column, category_rule(column.name, found, gap_words))[0]


def remark_on(found: Mapping[str, Spellings], said: Remarks) -> None:
    """Announce what was decided about columns of categories."""
    gaps: dict[str, list[str]] = {}
    for name, column in found.items():
        for spelling in column.gaps:
            gaps.setdefault(spelling, []).append(name)
        if column.merged:
            by_case = any(tidy(cell) != category for cell, category in column.merged.items())
            mend = Message(" ", Option("as_typed"), " keeps letter cases apart.") if by_case else ""
            said.change(_merge_notice(name, column.merged), mend)
        if column.apart:
            said.hint(
                f"In {name!r}, {listing(column.apart)} differ only in letter case, and were kept "
                "apart. If they mean the same, spell them alike."
            )
    for spelling, names in gaps.items():
        total = sum(found[name].gaps[spelling] for name in names)
        said.change(
            f"Read {quoted(spelling)} as a gap: {total:,} of the cells in {listing(names)}.",
            advice("If it is a category, name its column in", "as_typed"),
        )


def remark_on_later(column: pl.Series, rule: ColumnRule, said: Remarks) -> None:
    """Announce the spellings that an earlier table's rule merges, and the categories it lacks."""
    distinct = as_cells(column).cast(pl.String).drop_nulls().unique().sort()
    found = match_categories(filter(str.strip, distinct), rule)
    if merged := _merges(found):
        said.change(_merge_notice(rule.name, merged))
    gaps = [cell for cell in distinct if cell not in found and not is_gap_spelling(cell)]
    if declined := list(filter(is_no_answer, gaps)):
        said.change(f"Read {listing(declined)} as a gap in {rule.name!r}.")
    if unseen := sorted({cell.strip() for cell, category in found.items() if category is None}):
        said.change(
            f"Column {rule.name!r} has categories that the model never saw, which were read as "
            f"gaps: {listing(unseen)}."
        )
