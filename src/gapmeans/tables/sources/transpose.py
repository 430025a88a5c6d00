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
        # Years, wavelengths and the like, which rise from row to row.
        numbers = reader.read(first, ()).numbers
        named = grid.from_text and bool((np.diff(numbers) > 0).all() and (numbers % 1 == 0).all())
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
