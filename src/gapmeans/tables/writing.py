"""Put fills into a table's cells, and write frames as CSV or as a workbook."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.tables.formulas import escape
from gapmeans.tables.notation import write_numbers
from gapmeans.tables.rules import ColumnRule
from gapmeans.tables.table import Table

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_CHARACTERS = 32_767


def fill_cells(table: Table, fills: pl.DataFrame) -> pl.DataFrame:
    """Return `table.cells` with the gaps of its used columns filled, in each column's notation.

    `fills` has the rows and any of the columns of `table.values`. It is read only where the
    table has a gap, and a null or NaN there leaves the cell as it was.
    """
    cells, values, given = table.cells.to_dict(), table.values.to_dict(), fills.to_dict()
    for rule in table.rules:
        if rule.name in table.sources and rule.name in given and values[rule.name].has_nulls():
            fill, source = given[rule.name], table.sources[rule.name]
            rows = np.flatnonzero(_gaps(values[rule.name]) & ~_gaps(fill))
            if len(rows):
                cells[source] = _filled(cells[source], rows, fill.gather(rows), rule)
    return pl.DataFrame(cells)


def _gaps(column: pl.Series) -> np.ndarray:
    return np.isnan(column.to_numpy()) if column.dtype.is_float() else column.is_null().to_numpy()


def _filled(column: pl.Series, rows: np.ndarray, fill: pl.Series, rule: ColumnRule) -> pl.Series:
    """Set cells of a column, which keeps its type if that can hold the fills."""
    dtype = column.dtype
    if rule.kind == "number" and dtype.is_numeric():
        column = column if dtype.is_float() else column.cast(pl.Float64)
        return column.clone().scatter(rows, fill.cast(column.dtype))
    text = write_numbers(fill, rule.notation) if rule.kind == "number" else fill.cast(pl.String)
    filled = column.cast(pl.String).clone().scatter(rows, text)
    if dtype == pl.Boolean and text.str.to_lowercase().is_in(["true", "false"]).all():
        return filled.str.to_lowercase() == "true"
    if dtype.is_numeric() or dtype in (pl.Categorical, pl.Enum):
        restored = filled.cast(dtype, strict=False)
        return restored if restored.null_count() == filled.null_count() else filled
    return filled


def numeric_cells(table: Table, fills: pl.DataFrame | None = None) -> pl.DataFrame:
    """Return the cells, filled if `fills` is given, with numbers as numbers, for a workbook."""
    cells = (table.cells if fills is None else fill_cells(table, fills)).to_dict()
    values, given = table.values.to_dict(), {} if fills is None else fills.to_dict()
    for rule in table.rules:
        if rule.kind == "number" and rule.name in table.sources:
            numbers = values[rule.name]
            if rule.name in given:
                numbers = numbers.zip_with(numbers.is_not_null(), given[rule.name].cast(pl.Float64))
            cells[table.sources[rule.name]] = numbers
    # Any other column becomes numbers only if none of its cells changes: 007 stays.
    for name in cells.keys() - table.sources.values():
        if (text := cells[name]).dtype == pl.String and text.count():
            kind = pl.Float64 if text.str.contains(".", literal=True).any() else pl.Int64
            numbers = text.cast(kind, strict=False)
            exact = text.str.contains(r"^-?(?:0|[1-9]\d{0,14})(?:\.\d{1,15})?$")
            cells[name] = numbers if exact.all() else text
    return pl.DataFrame(cells)


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV, with an apostrophe before any text that a spreadsheet would run."""
    header = pl.DataFrame({"name": frame.columns}).select(escape(pl.col("name"))).to_series()
    flat = pl.DataFrame([_flat(column) for column in frame.get_columns()])
    safe = flat.with_columns(escape(pl.col(pl.String)))
    safe.columns = header.to_list()
    with path.open("wb") as file:
        safe.write_csv(file)


def _flat(column: pl.Series) -> pl.Series:
    """Return categories, and types that a cell cannot hold, as text."""
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        text = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, text, dtype=pl.String)
    return column


def check_sheet_size(name: str, n_rows: int, n_columns: int) -> None:
    """Refuse a table that a sheet cannot hold. Call it before work whose result must fit."""
    if n_rows >= EXCEL_ROWS or n_columns > EXCEL_COLUMNS:
        raise InputError(
            f"Sheet {name!r} would have {n_rows:,} rows and {n_columns:,} columns, and Excel holds "
            f"{EXCEL_ROWS - 1:,} and {EXCEL_COLUMNS:,}. Leave out --xlsx and use the CSV files."
        )


def write_workbook(
    sheets: Mapping[str, pl.DataFrame],
    path: Path,
    marked: Mapping[str, pl.DataFrame] | None = None,
) -> None:
    """Write one sheet for each frame. Text stays text, whatever it looks like.

    `marked` gives, for any sheet, a Boolean frame with some of its columns. Cells are shaded
    where it is true.
    """
    import xlsxwriter

    for name, frame in sheets.items():
        check_sheet_size(name, *frame.shape)
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        bold, shaded = book.add_format({"bold": True}), book.add_format({"bg_color": "#FFE699"})
        for name, frame in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            marks = (marked or {}).get(name, pl.DataFrame()).to_dict()
            shade = np.zeros(frame.shape, bool)
            for j, column in enumerate(frame.columns):
                sheet.set_column(j, j, min(max(len(column) + 2, 10), 40))
                _write_cell(sheet, 0, j, column, bold)
                if column in marks:
                    shade[:, j] = marks[column].fill_null(False).to_numpy()
            for i, row in enumerate(frame.iter_rows()):
                for j, value in enumerate(row):
                    _write_cell(sheet, i + 1, j, value, shaded if shade[i, j] else None)


def _write_cell(sheet: Any, row: int, column: int, value: object, style: Any) -> None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif (isinstance(value, float) and math.isfinite(value)) or (
        isinstance(value, int) and abs(value) < 10**15  # Excel would round a longer one
    ):
        sheet.write_number(row, column, value, style)
    elif len(text := str(value)) > EXCEL_CHARACTERS:
        raise InputError(
            f"Sheet {sheet.name!r}, row {row + 1}, column {column + 1} has more than the "
            f"{EXCEL_CHARACTERS:,} characters that Excel holds in a cell. Leave out --xlsx."
        )
    elif text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own rich-text markup, and would not escape it.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, column, text, style)
