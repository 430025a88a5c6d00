"""Find a row of totals, which would pass for one extreme member of the table."""

import re
from collections.abc import Mapping

import numpy as np

from gapmeans.tables.grid import Grid
from gapmeans.tables.text import quoted

_LABEL = re.compile(
    r"(?:grand |sub-?|overall )?(?:(?P<sum>totals?|totale|totaal|sum|summe|somme|suma|gesamt)"
    r"|mean|average|avg)\b.{0,20}",
    re.IGNORECASE,
)


def check_totals(grid: Grid, columns: Mapping[str, np.ndarray]) -> int | None:
    """Look at the first row and the last three for the sums or means of the number columns.

    Such a row is noted as a doubt, and its index returned.
    """
    height = grid.cells.height
    if height < 3 or grid.from_array:
        return None
    columns = dict(list(columns.items())[:50])
    for index in dict.fromkeys([height - 3, height - 2, height - 1, 0]):
        label = _label(grid, index)
        if label is None and (index != height - 1 or height < 6):
            continue
        others = slice(1, None) if index == 0 else slice(index)
        is_sum = label is None or label["sum"] is not None
        observed = [name for name, numbers in columns.items() if abs(numbers[index]) > 0]
        matching = [
            name
            for name in observed
            if _sums_up(columns[name][index], columns[name][others], is_sum, label is not None)
        ]
        if matching and (label or len(matching) >= max(2, len(observed) / 2)):
            holds = "total" if is_sum else "mean"
            why = f": column {matching[0]!r} holds the {holds} of the other rows"
        elif label and is_sum and columns and not observed and index == height - 1:
            why = ""
        else:
            continue
        called = f" ({quoted(label[0])})" if label else ""
        text = f"{called} looks like a totals row{why}. Delete it"
        grid.doubt(grid.row(index), text, grid.or_skip(index), ".")
        return index
    return None


def is_labelled(grid: Grid) -> bool:
    """Whether any row that `check_totals` looks at has a word such as "Total"."""
    return grid.cells.height > 2 and any(_label(grid, index) for index in (-3, -2, -1, 0))


def _label(grid: Grid, index: int) -> re.Match[str] | None:
    """Find a word such as "Total" in a row, in a column where no other row has it."""
    for name, cell in zip(grid.cells.columns, grid.cells.row(index), strict=True):
        label = _LABEL.fullmatch(cell.strip()) if isinstance(cell, str) else None
        if label and (grid.cells[name] == cell).sum() == 1:
            return label
    return None


def _sums_up(value: float, others: np.ndarray, is_sum: bool, labelled: bool) -> bool:
    """Compare a cell with its column. A labelled total may be rounded, or out of date."""
    if not labelled and (np.abs(others[:1000]) >= abs(value)).any():
        return False
    if np.count_nonzero(np.abs(others) > 0) < (2 if labelled else 4):
        return False
    expected = np.nansum(others) if is_sum else np.nanmean(others)
    if labelled and is_sum and abs(value) > 3 * np.nanmax(np.abs(others)):
        return True
    return bool(abs(value - expected) <= (0.01 if labelled else 1e-4) * abs(expected))
