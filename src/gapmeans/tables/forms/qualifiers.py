"""Cells that say where a number lies, and not what it is: `<0.5`, `[2, 5]`, `ND`.

Also the flags of statistical offices, as in `12.3 b`, which leave the number exact, and those of
laboratories: `1.0 U` was not detected at 1.0, and `1.2 J` is an estimate.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from gapmeans.data.limit_text import BELOW, FORMS, INTERVAL, ONE_SIDED

# Eurostat's flags, which are written in this order.
_FLAGGED = r"^\s*(:|-?[0-9][0-9.,]*) +\b(?:b?c?d?e?f?n?p?r?s?u?z?)\b\s*$"
_NOT_DETECTED = r"^\s*<?\s*([0-9][0-9.,]*) ?UJ?\s*$"
_ESTIMATED = r"^\s*([0-9][0-9.,]*) ?(?:J[-+B]?| [BDE])\s*$"
_MATCHES = [re.compile(form).match for form in (*FORMS, _FLAGGED, _NOT_DETECTED, _ESTIMATED)]


@dataclass
class Qualified:
    """A column of text with such cells. The arrays hold indices of rows.

    Attributes:
        cells: The column as it was typed.
        bare: The same with a limit in place of each such cell: for an interval, its upper limit.
        lower: The lower limit of each interval, as text.
    """

    cells: pl.Series
    bare: pl.Series
    below: np.ndarray
    above: np.ndarray
    between: np.ndarray
    lower: pl.Series
    undetected: np.ndarray


def is_qualified(cell: str) -> bool:
    return any(match(cell) for match in _MATCHES)


def shows_flags(cells: pl.Series, odd: np.ndarray, n_plain: int) -> bool:
    """Whether a column shows that letters after numbers are flags, and not units such as d or s."""
    text = cells.gather(odd)
    flagged = text.filter(text.str.contains(_FLAGGED))
    if flagged.is_empty():
        return False
    with_colons = cells.str.contains(r"^\s*:(?: +[a-z]*)?$").any()
    bare = n_plain + text.str.contains(r"^\s*-?[0-9][0-9.,]*\s*$").sum()
    return with_colons or (bare > len(flagged) and flagged.str.contains("[bepu]").any())


def without_flags(cells: pl.Series) -> pl.Series:
    return cells.str.replace(_FLAGGED, "${1}")


def shows_lab_flags(cells: pl.Series, odd: np.ndarray, plain: pl.Series) -> bool:
    """Whether a column shows that U and J are a laboratory's flags, and not units and joules."""
    text = cells.gather(odd)
    if not text.str.contains(r"[0-9] ?[UJ]").any():
        return False
    limits = text.str.extract(_NOT_DETECTED).drop_nulls().str.replace(",", ".")
    n_estimates = (text.str.contains(_ESTIMATED) & text.str.contains("J")).sum()
    if not len(limits):
        return 0 < n_estimates < plain.count()
    if n_estimates or text.str.contains(r"<.*U\s*$").any():
        return True
    # Limits of detection lie below the results, and a unit would stand beside any of them.
    exact = pl.concat([plain, text.str.replace(",", ".").cast(pl.Float64, strict=False)])
    low, limit = exact.quantile(0.25), limits.cast(pl.Float64, strict=False).quantile(0.5)
    return low is not None and limit is not None and limit <= low


def without_lab_flags(cells: pl.Series) -> pl.Series:
    return cells.str.replace(_NOT_DETECTED, "<${1}").str.replace(_ESTIMATED, "${1}")


def split_qualifiers(cells: pl.Series, odd: np.ndarray) -> Qualified | None:
    """Take apart those of a column's `odd` cells that have a qualifier, if any has."""
    if not len(odd):
        return None
    text = cells.gather(odd).str.strip_chars()
    found = text.str.contains("|".join(f"(?:{form})" for form in FORMS))
    if not found.any():
        return None
    rows, cell = odd[found.to_numpy()], pl.first()
    groups = (cell.str.extract_groups(form).struct.unnest() for form in (ONE_SIDED, INTERVAL))
    parts = (
        text.filter(found)
        .to_frame()
        .select(*groups)
        .select(
            limit=pl.coalesce("limit", "high", "high2", "high3"),
            lower=pl.when(pl.col("sign").is_null()).then(pl.coalesce("low", "low2", "low3")),
            below=pl.col("sign").str.contains(BELOW),
        )
    )
    limit, lower, below = parts
    return Qualified(
        cells,
        bare=cells.clone().scatter(rows, limit),
        below=rows[below.fill_null(False).to_numpy()],
        above=rows[(~below).fill_null(False).to_numpy()],
        between=rows[lower.is_not_null().to_numpy()],
        lower=lower.drop_nulls(),
        undetected=rows[limit.is_null().to_numpy()],
    )
