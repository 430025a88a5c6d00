"""Gap codes, such as −200, that first appear after a stream's columns have been typed.

A column is watched until it shows that it really takes negative values. Each negative cell in it
is put to the test of a whole table, among the stream's pooled rows, before it is learnt.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.tables.gap_codes import find_gap_codes
from gapmeans.tables.rules import ColumnRule

_REAL_AFTER = 3
"""A column is no longer watched once it has this many negative cells that are no code."""


class Finding(NamedTuple):
    """What the test of one row leaves."""

    rules: tuple[ColumnRule, ...]
    watched: tuple[str, ...]
    codes: list[float]
    """Those that are new."""


def first_suspect(values: pl.DataFrame, watched: Sequence[str]) -> int | None:
    """Return the first row that has a cell below −1 in a watched column."""
    rows = (found[0] for name in watched if len(found := (values[name] < -1).arg_true()))
    return min(rows, default=None)


def judge(
    row: pl.DataFrame, pool: NDArray, rules: tuple[ColumnRule, ...], watched: Sequence[str]
) -> Finding:
    """Look for codes in the pool, which has a column for each rule, and one more row."""
    columns = {}
    for rule, earlier in zip(rules, pool.T, strict=True):
        if rule.kind == "number" and rule.find_gap_codes:
            cells = np.append(earlier, row[rule.name].to_numpy())
            columns[rule.name] = cells[~np.isin(cells, rule.gap_codes)]
    found = {name: [c for c in codes if c < 0] for name, codes in find_gap_codes(columns).items()}
    negatives = {
        name: (columns[name] < 0) & ~np.isin(columns[name], found[name]) for name in watched
    }
    return Finding(
        tuple(
            rule.model_copy(
                update={"gap_codes": tuple(sorted({*rule.gap_codes, *found.get(rule.name, ())}))}
            )
            for rule in rules
        ),
        tuple(name for name in watched if negatives[name].sum() < _REAL_AFTER),
        sorted(set().union(*found.values())),
    )
