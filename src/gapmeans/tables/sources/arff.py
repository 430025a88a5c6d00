"""Read Weka's ARFF text. SciPy's reader takes no string columns, and names no row in an error."""

import re

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Row
from gapmeans.tables import limits
from gapmeans.tables.columns import roles
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.sources.layout import without_skipped
from gapmeans.tables.text import column_names

START = re.compile(rb"(?:\s++|%[^\n]*+)*+@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = rf"(?i)^@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)$"
_ROW = (
    rf"^(?P<cells>(?:{_QUOTED}|[^%])*?)(?:[,\s]*\{{\s*(?P<weight>[^{{}}'\"]*?)\s*\}})?\s*(?:%.*)?$"
)
"""A row may end in its weight and in a comment."""


def read_arff(text: str, options: ReadOptions) -> Grid:
    lines = pl.Series(text.split("\n")).str.strip_chars()
    starts = lines.str.contains(r"(?i)^@data\b").arg_true()
    header = lines[: starts[0] if len(starts) else 0]
    declared = header.str.extract_groups(_ATTRIBUTE).struct.unnest().drop_nulls()
    names, types = column_names(_unquoted(declared.to_series(0))), declared.to_series(1)
    keep = without_skipped(len(lines), options) & lines.str.contains("^[^%]").to_numpy()
    keep[: len(header) + 1] = False
    if not names or not len(rows := np.flatnonzero(keep)):
        raise InputError("The ARFF file needs @attribute lines, then @data, then its rows.")
    limits.check_shape(len(rows), len(names))
    body = lines.filter(keep)
    if body.str.starts_with("{").any():
        raise InputError("The ARFF file is sparse. Save it with every cell, or as CSV.")
    parts = body.str.extract_groups(_ROW).struct.unnest()
    split = parts["cells"].str.extract_all(rf"{_QUOTED}|[^,\s][^,\t]*")
    if len(wrong := (split.list.len() != len(names)).arg_true()):
        row, found = Row(int(rows[wrong[0]]) + 1), len(split[wrong[0]])
        raise InputError(row, f" has {found} cells for {len(names)} attributes. Write a gap as ?.")
    cells = [_unquoted(split.list.get(j)).alias(name) for j, name in enumerate(names)]
    notices = ["Read in the ARFF format."]
    grid = Grid(pl.DataFrame(cells), rows + 1, from_text=True, notices=notices)
    for name, kind in zip(names, types, strict=True):
        if kind.startswith("{"):
            grid.kinds[name] = "categorical"
        elif kind.lower().startswith("date"):
            grid.unusable[name] = roles.DATE
    if parts["weight"].count():
        grid.weights = column_names([*names, "instance_weight"])[-1]
        grid.cells = grid.cells.hstack([parts["weight"].fill_null("1").alias(grid.weights)])
        grid.change(f"Read the numbers in braces as the rows' weights, called {grid.weights!r}.")
    return grid


def _unquoted(cells: pl.Series) -> pl.Series:
    bare = cells.str.strip_chars().replace("?", None)
    inner = bare.str.extract(r"""^['"](.*)['"]$""").str.replace_all(r"""\\(['"\\%])""", "${1}")
    return inner.fill_null(bare)
