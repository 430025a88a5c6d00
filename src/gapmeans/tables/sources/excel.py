"""Read the cells of a workbook's sheet."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import polars as pl

from gapmeans.errors import InputError, nearest
from gapmeans.messages import Message, Option
from gapmeans.tables import limits
from gapmeans.tables.forms.durations import write_duration
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.remarks import advice
from gapmeans.tables.sources.layout import find_table
from gapmeans.tables.sources.sheet_marks import Marks, is_xlsx, read_marks, with_plain_errors
from gapmeans.tables.text import listing, match_columns, rows_phrase

_MOST_NOTES = 5000
"""A sheet with more rows is no codebook."""
_TOP_ROWS = 10


def read_workbook(data: bytes, options: ReadOptions) -> Grid:
    import fastexcel

    try:
        try:
            name, names, raw = _read_sheet(data, options)
        except fastexcel.CalamineError:
            if not is_xlsx(data):
                raise
            name, names, raw = _read_sheet(with_plain_errors(data), options)
        marks = read_marks(data, name) if is_xlsx(data) else Marks()
    except (fastexcel.FastExcelError, BadZipFile, ParseError, KeyError) as error:
        raise InputError(
            f"The file is not a readable workbook ({str(error).splitlines()[0]}). "
            "Save it again as .xlsx or CSV, without a password."
        ) from None
    if cells := [cell for row, cell in marks.uncomputed if row not in options.skip_rows]:
        raise InputError(
            f"Sheet {name!r} has formulas whose values were never stored: {listing(cells)}. "
            "Open the workbook in a spreadsheet program, recalculate it and save it."
        )
    grid = find_table(raw, options)
    # A merged title or heading, if repeated, would pass for the header.
    if merged := [area for area in marks.merged if area[0] >= grid.row_numbers[0]]:
        grid = find_table(_unmerged(raw, merged), options)
        rows = sorted({area[0] for area in merged})
        grid.change(f"Repeated the value of merged cells, which start in {rows_phrase(rows)}.")
    if hidden := np.intersect1d(marks.hidden_rows, grid.row_numbers).astype(int).tolist():
        grid.change(
            f"Read hidden rows like any other: {listing(hidden)}. ",
            Option("skip_rows"),
            " leaves them out.",
        )
    grid.from_workbook = True
    others = [other for other in names if other != name]
    choice = Message(" (", Option("sheet"), f" chooses another: {listing(others)})")
    if others:
        grid.elsewhere = advice(f"The other sheets are {listing(others)}. Choose one with", "sheet")
    grid.notices.insert(0, Message(f"Read sheet {name!r}", choice if others else "", "."))
    return grid


def _read_sheet(data: bytes, options: ReadOptions) -> tuple[str, list[str], pl.DataFrame]:
    """Return the sheet's name, all names, and its cells as text under their column numbers."""
    import fastexcel

    book = fastexcel.read_excel(data)
    names = book.sheet_names
    wanted = names if options.sheet is None else [_find_sheet(options.sheet, names)]
    loaded = (book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in wanted)
    usable = (
        s for s in loaded if s.height and (options.sheet is not None or s.visible == "visible")
    )
    if (sheet := next(usable, None)) is None:
        raise InputError(
            f"The sheet is empty. Choose one of {listing(names)} with ", Option("sheet"), "."
        )
    while sheet.height <= _MOST_NOTES and (data_sheet := _described(sheet, usable)):
        sheet = data_sheet
    name = sheet.name
    limits.check_shape(sheet.height, sheet.width)
    texts = sheet.to_polars()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for place, text, number in zip(sheet.selected_columns, texts, numbers, strict=True):
        # fastexcel rounds numbers to nine decimals when it gives them as text.
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        exact = number.cast(pl.String).zip_with(rounded, text)
        cells = _as_times(exact).str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
        columns.append(cells.alias(str(place.absolute_index + 1)))
    return name, names, pl.DataFrame(columns)


def _described(first: Any, later: Iterator[Any]) -> Any:
    """Return the next sheet of data, if the first is a codebook for it or a page of notes."""
    columns = [column.drop_nulls().str.strip_chars() for column in first.to_polars()]
    cells = pl.concat(columns)
    n_numbers = cells.cast(pl.Float64, strict=False).count()
    if 2 * n_numbers > len(cells):
        return None
    # Data have numbers, or else answers that recur.
    is_prose = 10 * n_numbers < len(cells) < 2 * cells.n_unique()
    for sheet in later:
        rows = ({cell for cell in row if cell} for row in sheet.to_polars().head(_TOP_ROWS).rows())
        header = max(rows, key=len)
        is_listed = any(2 * len(header.intersection(c)) > max(len(header), 4) for c in columns)
        if (is_listed or is_prose) and sheet.height * sheet.width > first.height * first.width:
            return sheet
    return None


def _as_times(cells: pl.Series) -> pl.Series:
    """A duration or a time of day arrives as a moment in the first weeks of Excel's calendar."""
    start = datetime(1899, 12, 31)
    if (
        not cells.str.starts_with("1899-12-31 ").any()
        and not cells.str.starts_with("1900-01").any()
    ):
        return cells
    moments = cells.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    seconds = (moments - start).dt.total_milliseconds() / 1000
    if not seconds.is_between(0, 59 * 86_400).all() or not (seconds % 86_400 > 0).any():
        return cells
    times = [None if length is None else write_duration(length, "hh:mm:ss") for length in seconds]
    return pl.Series(times, dtype=pl.String).fill_null(cells)


def _unmerged(raw: pl.DataFrame, merged: list[tuple[int, int, int, int]]) -> pl.DataFrame:
    """Repeat the first cell of each merged range through it, as far as the sheet has cells."""
    columns = {int(column.name): column for column in raw}
    changed: dict[int, np.ndarray] = {}
    for top, left, bottom, right in merged:
        if left in columns and top <= raw.height:
            for j in filter(columns.__contains__, range(left, right + 1)):
                if j not in changed:
                    changed[j] = columns[j].to_numpy(writable=True)
                changed[j][top - 1 : bottom] = columns[left][top - 1]
    for j, cells in changed.items():
        columns[j] = pl.Series(str(j), cells.tolist(), pl.String)
    return pl.DataFrame(list(columns.values()))


def _find_sheet(sheet: str | int, names: list[str]) -> str:
    wanted = str(sheet)
    if isinstance(sheet, str) and (matches := match_columns([wanted], names)):
        return matches[wanted]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    hint = nearest(wanted, names)
    raise InputError(Option("sheet", sheet), f" is not one of the sheets {listing(names)}.{hint}")
