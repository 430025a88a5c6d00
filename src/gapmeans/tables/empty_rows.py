"""Rows that hold nothing. They decide nothing, and keep their places in every output."""

from dataclasses import replace

import numpy as np
import polars as pl

from gapmeans.tables.table import Table


def with_empty_rows(table: Table, numbers: np.ndarray) -> Table:
    """Return the table with a row of gaps, of no weight, under each of these row numbers."""
    if not len(numbers):
        return table
    row_numbers = np.r_[table.row_numbers, numbers]
    at = np.minimum(np.argsort(row_numbers), len(table.row_numbers))

    def spread(frame: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([frame, frame.clear(1)])[at] if frame.width else frame

    values = spread(table.values)
    weights = None if table.weights is None else np.append(table.weights, 0.0)[at]
    if 0 < table.cells.width == len({rule.column for rule in table.rules if rule.blank}):
        # In a table of nothing but tick boxes, such a row has ticked none.
        values = pl.DataFrame([values[rule.name].fill_null(rule.blank) for rule in table.rules])
    return replace(
        table,
        cells=spread(table.cells),
        values=values,
        low=spread(table.low),
        high=spread(table.high),
        aside={option: with_empty_rows(own, numbers) for option, own in table.aside.items()},
        labels=None if table.labels is None else spread(table.labels.to_frame()).to_series(),
        weights=weights,
        row_numbers=np.sort(row_numbers),
    )
