"""How odd each row is, and in words why."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.data.schema import Schema
from gapmeans.results.diagnostics.findings import Reasons
from gapmeans.tables import Table

NAMES = ("outlier_score", "outlier_reason")
_DIGITS, _CELL_DIGITS, _SCORE_DECIMALS = 3, 7, 6


def as_columns(reasons: Reasons) -> pl.DataFrame:
    """The two columns of the outputs."""
    scores = pl.Series(reasons.scores, nan_to_null=True).round(_SCORE_DECIMALS)
    scores = scores.round_sig_figs(2 * _SCORE_DECIMALS)  # Later digits follow the order of sums.
    return pl.DataFrame(dict(zip(NAMES, (scores, reasons.texts), strict=True)))


def _rounded(value: float, error: float, digits: int = _DIGITS) -> str:
    """So many digits, and more if it takes more to show an error of this size."""
    more = int(math.log10(abs(value / error))) if abs(value) > abs(error) > 0 else 0
    return f"{float(f'{value:.{digits + min(more, 15 - digits)}g}'):z.15g}"


def in_words(found: Mapping[str, NDArray], schema: Schema, table: Table) -> Reasons:
    """Word what an estimator with this schema has found when it explained a table's rows."""
    names, blamed = [str(name) for name in schema.names or ()], found["columns"][:, 0]

    def phrase(row: int, j: int, expected: float) -> str:
        cell, categories = cells[j][row], schema.categories[j]
        if limits[j][row] is None:  # Only a gap that is taken to be low can be at odds.
            return f"{names[j]} is missing, and so taken to be low"
        if categories:
            return f"{names[j]} is {cell} (expected {categories[int(expected)]})"
        if cell is None:
            cell = limits[j][row]
            shown = f"{'above' if cell > expected else 'below'} {cell:z.15g}"
        else:
            shown = _rounded(cell, cell - expected, _CELL_DIGITS)
        return f"{names[j]} is {shown} (expected {_rounded(expected, cell - expected)})"

    texts = pl.repeat(None, len(blamed), dtype=pl.String, eager=True)
    if len(odd := np.flatnonzero(blamed >= 0)):
        table, used = table.take(odd), set(found["columns"].ravel().tolist()) - {-1}
        cells, limits = (
            {j: columns[names[j]].to_list() for j in used}
            for columns in (table.values.to_dict(), table.at_limits().values.to_dict())
        )
        pairs = zip(found["columns"][odd].tolist(), found["expected"][odd].tolist(), strict=True)
        said = [
            "; ".join(phrase(row, j, value) for j, value in zip(*pair, strict=True) if j >= 0)
            for row, pair in enumerate(pairs)
        ]
        texts = texts.scatter(odd, said)
    return Reasons(found["scores"], found["outliers"], found["columns"], texts)
