"""Several answers in one cell, such as `car;van;scooter`."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from gapmeans.tables.text import category_key, tidy

SEPARATORS = [";", "|", ",", "\n", " "]
"""ODK and its kin part the answers by spaces."""
NO, YES = "no", "yes"
_MOST_OPTIONS = 100
_LISTED = 0.9
"""The share of answers that are options, and not what someone wrote beside "other"."""


class Choices(NamedTuple):
    """The separator as it is typed, the options that recur, and the answers given only once."""

    separator: str
    options: list[str]
    rare: list[str]


def answers_in(cell: str, separator: str) -> list[str]:
    """Split a cell. A separator within brackets is part of an answer."""
    parts = re.split(re.escape(separator.strip(" ") or " ") + r"(?![^(]*\))", cell)
    return [tidy(part) for part in parts if part.strip()]


def find_choices(counts: Mapping[str, int]) -> Choices | None:
    """Return the options, if a column's distinct cells are so many selections from a few."""
    for mark in SEPARATORS:
        if any(mark in cell.strip() for cell in counts) and (found := _split(counts, mark)):
            return found
    return None


def _split(counts: Mapping[str, int], mark: str) -> Choices | None:
    spellings: dict[str, Counter[str]] = {}
    selections: set[frozenset[str]] = set()
    for cell, count in counts.items():
        answers = answers_in(cell, mark)
        keys = list(map(category_key, answers))
        if len(set(keys)) < len(keys):
            return None
        selections.add(frozenset(keys))
        for key, answer in zip(keys, answers, strict=True):
            spellings.setdefault(key, Counter())[answer] += count
    ticks = {key: found.total() for key, found in spellings.items()}
    options = {key for key, count in ticks.items() if count > 1}
    selections = {selection & options for selection in selections} - {frozenset()}
    if len(options) > _MOST_OPTIONS or sum(ticks[k] for k in options) < _LISTED * sum(
        ticks.values()
    ):
        return None
    # Names such as "Paris, France" have a set number of parts, and about as many parts as cells.
    if len(set(map(len, selections))) < 2 or len(selections) <= len(options):
        return None
    # Words combine too, as in "strongly agree", but less freely.
    alone = sum(len(selection) == 1 for selection in selections)
    if mark == " " and (len(selections) < 2.5 * len(options) or 2 * alone < len(options)):
        return None
    names = {key: min(found, key=lambda s: (-found[s], s)) for key, found in spellings.items()}
    spaced = 2 * sum(f"{mark} " in cell for cell in counts) > sum(mark in cell for cell in counts)
    return Choices(
        mark + " " * spaced,
        [names[key] for key in sorted(options)],
        [names[key] for key in sorted(names.keys() - options)],
    )
