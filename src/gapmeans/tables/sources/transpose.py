"""Turn a grid's columns into its rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Option
from gapmeans.tables import limits
from gapmeans.tables.columns import roles
from gapmeans.tables.columns.number_reader import NumberReader
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.sources.frames import as_text
from gapmeans.tables.text import column_names, listing

_LONG = 8
"""So many numbers are seldom in order, or alone distinct, by chance."""


def transposed(grid: Grid, options: ReadOptions) -> Grid:
    """Return a row for each column, numbered by its place, with its name in a column `name`."""
    partly_named = (c.stored for c in grid.coded.values() if c.labels and not c.is_fully_labelled)
    reader = NumberReader(replace(grid, cells=grid.cells.with_columns(partly_named)), options)
    first, *others = dict.fromkeys([*grid.index, *grid.cells.columns])
    words = options.gap_words(grid.cells.columns, strict=False)
    numeric = {
        name
        for name, column in reader.columns.items()
        if not roles.reason_from_type(column) and reader.read(name, words[name]).is_numeric()
    }
    named = first in grid.index or first not in numeric or bool(roles.reason_from_name(first))
    if not (named or grid.from_array) and grid.cells.height >= 3:
        samples = [reader.read(name, words[name]).numbers for name in others if name in numeric]
        named = _are_names(reader.read(first, ()).numbers, samples, grid.from_text)
    kept = [name for name in (others if named else [first, *others]) if name not in grid.index]
    if numeric.intersection(kept) and (text := [name for name in kept if name not in numeric]):
        kept = [name for name in kept if name in numeric]
        grid.change(f"Left out {listing(text)} before transposing, since they hold no numbers.")
    if not kept:
        raise InputError(Option("transpose"), " leaves no rows: the table has only names.")
    limits.check_shape(len(kept), grid.cells.height)
    columns = [reader.columns[name] for name in kept]
    all_numbers = all(column.dtype.is_numeric() for column in columns)
    body = pl.DataFrame([c.cast(pl.Float64) if all_numbers else as_text(c) for c in columns])
    given = as_text(reader.columns[first]).to_list() if named else [""] * body.height
    *names, label = column_names([*given, "name"])
    cells = body.transpose(column_names=names).insert_column(0, pl.Series(label, kept))
    source = f", named by {first!r}" if named else ""
    grid.change(f"Transposed the table: its {body.height:,} rows are the columns{source}.")
    place = {name: j for j, name in enumerate(grid.cells.columns, 1)}
    numbers = np.array([place[name] for name in kept])
    return replace(
        grid,
        cells=cells,
        row_numbers=numbers,
        empty_rows=numbers[:0],
        index=(label,),
        kinds={},
        coded={},
        transposed=True,
    )


def _are_names(first: np.ndarray, samples: list[np.ndarray], from_text: bool) -> bool:
    """Whether distinct numbers are years, wavenumbers or identifiers, unlike the other columns."""
    if not _are_distinct(first):
        return False
    steps, whole = np.diff(first), bool((first % 1 == 0).all())
    if from_text and whole and (steps > 0).all():
        return True
    if len(first) < _LONG or not samples:
        return False
    ordered = [own for own in samples if _is_in_order(own)]
    if _is_in_order(first) and (np.ptp(steps) <= np.abs(steps).mean() / 2 or whole):
        return 2 * len(ordered) < len(samples) or np.ptp(steps) <= 1e-9 * np.abs(first).max()
    alike = [own for own in samples if (own % 1 == 0).all() and _are_distinct(own)]
    beyond = first.min() > max(np.fmax.reduce(own, initial=-np.inf) for own in samples)
    return whole and (beyond or not alike)


def _are_distinct(numbers: np.ndarray) -> bool:
    return len(np.unique(numbers[~np.isnan(numbers)])) == len(numbers)


def _is_in_order(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())
