"""Numbers with words or letters round them. Each form is found once, and then written plainly."""

import re

import numpy as np
import polars as pl

from gapmeans.tables.columns.notation import Notation
from gapmeans.tables.forms import durations, numbered, qualifiers
from gapmeans.tables.text import NUMBER_GAPS, fold

_NIL = " -   "
"""How a spreadsheet exports 0 from an accounting format that has no currency sign."""
_MOST_LEVELS = 101
_SAMPLE = 200


def find_forms(cells: pl.Series, odd: np.ndarray, plain: pl.Series, usual: Notation) -> Notation:
    """Return `usual` with the forms that a column shows. `plain` holds its plain numbers."""
    text = cells.gather(odd)
    sample = text.gather_every(max(1, len(text) // _SAMPLE))
    others = sample.filter(~sample.str.strip_chars().str.to_lowercase().is_in(list(NUMBER_GAPS)))
    found: dict[str, object] = {}
    if (form := durations.form_of(others)) and (usual.duration or len(odd) > plain.count()):
        found["duration"] = form
    if text.str.contains(r"\([^a-zA-Z]*[0-9][^a-zA-Z]*\)").any() or (cells == _NIL).any():
        found["accounting"] = True
    found["labels"] = _labels(text, plain, usual.labels)
    return usual.model_copy(update=found)


def _labels(text: pl.Series, plain: pl.Series, known: tuple[str, ...]) -> tuple[str, ...]:
    """Return the worded cells, if each is its number's only name on a scale of whole numbers.

    "12 (estimated)" beside 12 is no name, and "5 or more" beside 7 is a limit.
    """
    text = text.str.strip_chars()
    spellings = text.filter(text.str.contains(numbered.WORDED)).unique().sort(descending=True)
    worded = sorted({re.sub(r"\W", "", fold(cell)): cell for cell in spellings}.values())
    own = {cell: level for cell in worded if (level := numbered.level_of(cell)) is not None}
    ends = {cell: end for cell in own if (end := numbered.end_of(cell))}
    if known:
        earlier = set(map(numbered.end_of, known))
        cells = (cell for cell in own if cell not in ends or ends[cell] in earlier)
        return tuple({numbered.level_of(cell): cell for cell in (*known, *cells)}.values())
    if not own:
        return ()
    bare = pl.concat([plain, text.cast(pl.Float64, strict=False)]).drop_nans().drop_nulls().unique()
    if not 0 < len(bare) <= _MOST_LEVELS or (bare % 1 != 0).any():
        return ()
    for cell, (number, side) in ends.items():
        if ((bare - number) * side >= 0).any():
            del own[cell]
    return tuple(own) if len({*own.values(), *bare}) == len(own) + len(bare) else ()


def plainly(cells: pl.Series, notation: Notation) -> pl.Series:
    """Return text in which each cell of a known form is a plain number, or a limit by its sign."""
    cells, name = cells.alias("cell"), cells.name
    if notation.flags:
        cells = qualifiers.without_flags(cells)
    if notation.lab_flags:
        cells = qualifiers.without_lab_flags(cells)
    if notation.labels:
        cells = numbered.without_labels(cells, notation.labels)
    if notation.accounting:
        cells = cells.replace(_NIL, "0")
    if notation.duration:
        seconds = durations.in_seconds(cells).cast(pl.String).str.strip_suffix(".0")
        # Among durations, a bare 45 could be minutes or seconds. The sign makes it unreadable.
        unclear = cells.str.replace(r"^\s*([0-9.,]*[1-9][0-9.,]*)\s*$", "${1}?")
        cells = seconds.fill_null(unclear)
    return numbered.with_signs(cells).alias(name)


def has_forms(cells: pl.Series, odd: np.ndarray, notation: Notation) -> bool:
    """Whether `plainly` could change any of a column's cells."""
    flagged = notation.flags or notation.lab_flags
    if flagged or notation.labels or notation.accounting or notation.duration:
        return True
    return bool(len(odd)) and cells.gather(odd).str.contains(numbered.OPEN_END).any()
