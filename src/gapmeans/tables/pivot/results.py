"""A laboratory's results, whose units and limits of detection stand in columns of their own."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from gapmeans.data.limit_text import UNDETECTED
from gapmeans.tables.pivot.description import Results
from gapmeans.tables.pivot.lines import Lines
from gapmeans.tables.sources.frames import as_text
from gapmeans.tables.text import name_words

_VALUE_NAME = re.compile(r"(?:.* )?(?:results?|values?|conc\w*|aval)(?: .*)?")
_UNIT_NAME = re.compile(r"(?:.* )?(?:units?|uom)(?: code| name)?")
_UNIT = r"(?i)^(?:%|°[CF]|pp[mbt]|NTU|[a-zµμ]{1,5}/[0-9]*[a-zµμ]{1,3}[0-9²³]?)$"
_LIMIT_NAME = re.compile(r"(?:.* )?(?:limit|l?lo[dqr]|m?[dr]l|pql)(?: .*)?")
_BELOW, _ABOVE = rf"{UNDETECTED}|^(?:<=?|≤|UJ?)$", r"^(?:>=?|≥)$"
_MOST_WORDS = 200


def is_value_name(name: str) -> bool:
    return bool(_VALUE_NAME.fullmatch(name_words(name)))


def holds_units(lines: Lines, name: str) -> bool:
    """Whether a column's name or cells are those of units."""
    if lines.numbers(name) is not None or len(words := lines.codes(name).names) > _MOST_WORDS:
        return False
    like_units = 2 * words.str.contains(_UNIT).sum() > len(words)
    return like_units or bool(len(words) and _UNIT_NAME.fullmatch(name_words(name)))


def find_results(lines: Lines, varying: Sequence[str], names: Sequence[str]) -> Results | None:
    """Find the column of results among those that vary, and what qualifies it among `names`."""
    numeric = [name for name in names if lines.numbers(name) is not None]
    limit = next((name for name in numeric if _LIMIT_NAME.fullmatch(name_words(name))), None)
    values = [name for name in numeric if name != limit and name in varying]
    if len(values := [name for name in values if is_value_name(name)] or values) != 1:
        return None
    words = [name for name in names if name not in numeric]
    unit = next((name for name in words if holds_units(lines, name)), None)
    flags = tuple(name for name in words if _flags_results(lines, name))
    if not (unit or flags):
        return None
    return Results(value=values[0], unit=unit, flags=flags, limit=limit)


def _flags_results(lines: Lines, name: str) -> bool:
    words = lines.codes(name).names
    if len(words) > _MOST_WORDS:
        return False
    said = words.filter(words.str.contains(f"(?:{_BELOW})|{_ABOVE}"))
    # A lone letter may be anything, such as an unknown sex.
    is_named = re.search("flag|qual|remark", name.lower())
    return bool(len(said)) and bool(is_named or not said.is_in(["U", "ND"]).all())


def with_limits(lines: Lines, results: Results) -> pl.Series:
    """Return the results, with `<0.5`, `>8` or ND where another column says that they are such."""
    cells = lines.cells[results.value]
    flags = [lines.codes(name) for name in results.flags if name in lines.cells]

    def flagged(form: str) -> np.ndarray:
        masks = (np.append(own.str.contains(form).to_numpy(), False)[at] for own, at in flags)
        return np.flatnonzero(sum(masks, np.zeros(len(cells), bool)))

    stated = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    for name in (results.limit, results.value):
        if name in lines.cells:
            text = as_text(lines.cells[name or ""]).alias("cell").str.strip_chars(" <>=≤≥")
            # Some laboratories write 0 for what they did not detect.
            stated = text.zip_with(text.str.contains("[1-9]").fill_null(False), stated)
    for sign, form, otherwise in (("<", _BELOW, "ND"), (">", _ABOVE, ">")):
        if len(rows := flagged(form)):
            limits = (sign + stated.gather(rows)).fill_null(otherwise)
            cells = as_text(cells).clone().scatter(rows, limits)
    return cells
