"""Answers that carry a number: with a label, `0 - not at all`; open, `5 or more`; a band, `18-29`.

The patterns suit both Python and polars.
"""

import re
from collections.abc import Collection

import polars as pl

from gapmeans.tables.forms.no_answer import is_no_answer
from gapmeans.tables.text import fold

_WHOLE, _WORDS = r"[+-]?[0-9]{1,3}", r"[^\W\d_][^0-9]*"
LABELLED = (
    rf"^\s*(?:[(\[]({_WHOLE})[)\]]\s*{_WORDS}|({_WHOLE})(?:\s*[-–—=:.)]\s+|\s*[=(\[]|[-–](?:[A-Z]))"
    rf"{_WORDS}|({_WHOLE})\s+[A-Z][a-z]+ {_WORDS}|{_WORDS}[(\[]({_WHOLE})[)\]]\s*)$"
)
_AMOUNT = r"[-$€£]?[0-9](?:[0-9.,' ]*[0-9])?(?: ?[%€])?"
_UP = "more|over|above|older|higher|greater|longer|up"
_DOWN = "less|fewer|under|below|younger|lower"
_NOUN = r"(?: [a-z]+)?"
_OPEN_ENDS = {
    "≥": rf"(?i)^\s*(?:(?:(?:{_UP}) than|over|above|at least) ({_AMOUNT})"
    rf"|({_AMOUNT})(?: ?\+|{_NOUN} (?:or|and|&) (?:{_UP}))){_NOUN}\s*$",
    "≤": rf"(?i)^\s*(?:(?:(?:{_DOWN}) than|under|below|at most|up to) ({_AMOUNT})"
    rf"|({_AMOUNT}){_NOUN} (?:or|and|&) (?:{_DOWN})){_NOUN}\s*$",
}
OPEN_END = "|".join(f"(?:{form})" for form in _OPEN_ENDS.values())
WORDED = f"(?:{LABELLED})|{OPEN_END}"
_INCLUSIVE = re.compile(
    rf"(?i)\s*({_WHOLE})(?: ?\+|{_NOUN} (?:or|and|&) (?:{_UP}|({_DOWN}))){_NOUN}\s*$"
)
_OPEN = {sign: re.compile(form) for sign, form in _OPEN_ENDS.items()}
_LABELLED = re.compile(LABELLED)
_LEADING = re.compile(r"(?:([<≤])|([>≥]))?=?[\s(\[$€£]*([+-]?\d+(?:[.,]\d+)?)")
_THOUSANDS = re.compile(r"(?<=\d)[, '’](?=\d{3}\b)")
_BAND = re.compile(rf"{_AMOUNT} ?(?:[-–—]|to) ?({_AMOUNT}){_NOUN}")
_LIMIT_OR_NUMBER = re.compile(rf"[<≤>≥]=? ?{_AMOUNT}{_NOUN}|{_AMOUNT}")


def number_of(cell: str) -> int | None:
    """The number in a cell such as "1 - poor" or "Agree (4)"."""
    found = _LABELLED.match(cell)
    return int(found[found.lastindex or 0]) if found and not is_no_answer(cell) else None


def end_of(cell: str) -> tuple[int, int] | None:
    """The number of an open end that includes it, as "5+" does, and its side: 1 or -1."""
    found = _INCLUSIVE.match(cell)
    return (int(found[1]), -1 if found[2] else 1) if found else None


def level_of(cell: str) -> int | None:
    """The number that a cell with a label or an open end stands for on a scale."""
    end = end_of(cell)
    return end[0] if end else number_of(cell)


def without_labels(cells: pl.Series, known: Collection[str]) -> pl.Series:
    """Return text with the bare number in place of each labelled one, and of each known end."""
    ends = set(map(end_of, known))
    worded = cells.filter(cells.str.contains(WORDED)).unique()
    levels = {cell: level_of(cell) for cell in worded if end_of(cell) in {None, *ends}}
    numbers = {cell: str(level) for cell, level in levels.items() if level is not None}
    return cells.replace(numbers) if numbers else cells


def with_signs(cells: pl.Series) -> pl.Series:
    """Return text with "≥5" in place of "5 or more", and "≤18" of "under 18"."""
    for sign, form in _OPEN_ENDS.items():
        cells = cells.str.replace(form, sign + "${1}${2}")
    return cells


def _signed(label: str) -> str:
    for sign, form in _OPEN.items():
        label = form.sub(sign + r"\1\2", label)
    return label


def is_open_end(label: str) -> bool:
    """Whether a label is a limit, in words or by its sign."""
    return bool(re.match(r"[<≤>≥]=? ?\W?-?\d", _signed(fold(label))))


def place_of(label: str) -> tuple[float, int] | None:
    """The place of a label such as "1 - poor". "<20" goes before "20-29", and ">20" after it."""
    if (number := number_of(label)) is not None:
        return number, 0
    found = _LEADING.match(_THOUSANDS.sub("", _signed(fold(label).replace("−", "-"))))
    if found is None:
        return None
    return float(found[3].replace(",", ".")), bool(found[2]) - bool(found[1])


def are_numbered(labels: Collection[str]) -> bool:
    """Whether all levels carry a number as a scale's do, and not as names such as 3G do."""
    others = [_signed(fold(label)) for label in labels if number_of(label) is None]
    bare = all(re.fullmatch(_AMOUNT, label) for label in labels)
    return not bare and all(_LIMIT_OR_NUMBER.fullmatch(o) or _is_band(o) for o in others)


def _is_band(label: str) -> bool:
    band = _BAND.fullmatch(label)
    low, high = (place_of(label), place_of(band[1])) if band else (None, None)
    return bool(low and high and low < high)
