"""Write frames as the sheets of a workbook."""

import io
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Option
from gapmeans.tables.remarks import advice

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_CHARACTERS = 32_767
_SHADED = {"bg_color": "#FFE699"}
_SHOWN_AS: dict[Any, str] = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}


def check_sheet_size(name: str, n_rows: int, n_columns: int) -> None:
    """Refuse a table that a sheet cannot hold. Call it before work whose result must fit."""
    if n_rows >= EXCEL_ROWS or n_columns > EXCEL_COLUMNS:
        raise InputError(
            f"Sheet {name!r} would have {n_rows:,} rows and {n_columns:,} columns, and Excel holds "
            f"{EXCEL_ROWS - 1:,} and {EXCEL_COLUMNS:,}. Leave out ",
            Option("xlsx"),
            " and use the CSV files.",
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
    packed = io.BytesIO()
    # XlsxWriter keeps the rows in temporary files, which it leaves behind if it fails.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        settings = {"constant_memory": True, "use_zip64": True, "tmpdir": scratch}
        book = xlsxwriter.Workbook(packed, settings)
        try:
            for name, frame in sheets.items():
                _write_sheet(book, name, frame, (marked or {}).get(name, pl.DataFrame()))
            book.close()
        except (OSError, xlsxwriter.exceptions.FileCreateError) as error:
            raise InputError(
                f"Cannot build the workbook in {str(Path(scratch).parent)!r}: {error}.",
                advice("Make room there, or leave out", "xlsx"),
            ) from None
        finally:
            for sheet in book.worksheets():
                with suppress(OSError):
                    sheet.fh.close()
    path.write_bytes(packed.getvalue())


def _write_sheet(book: Any, name: str, frame: pl.DataFrame, marked: pl.DataFrame) -> None:
    bold, frame = book.add_format({"bold": True}), pl.DataFrame([*map(_with_dates, frame)])
    shown = [_SHOWN_AS.get(kind.base_type(), "General") for kind in frame.dtypes]
    styles = {
        form: [book.add_format({"num_format": form} | fill) for fill in ({}, _SHADED)]
        for form in set(shown)
    }
    sheet = book.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    marks, shade = marked.to_dict(), np.zeros(frame.shape, bool)
    for j, column in enumerate(frame.columns):
        sheet.set_column(j, j, min(max(len(column) + 2, len(shown[j]) + 2, 10), 40))
        _write_cell(sheet, 0, j, column, bold)
        if column in marks:
            shade[:, j] = marks[column].fill_null(False).to_numpy()
    for i, row in enumerate(frame.iter_rows()):
        for j, value in enumerate(row):
            _write_cell(sheet, i + 1, j, value, styles[shown[j]][int(shade[i, j])])


def _with_dates(column: pl.Series) -> pl.Series:
    """Return text as dates if every cell is one in the ISO form, which has no other reading."""
    if column.dtype != pl.String or not column.count():
        return column
    text = column.alias("cell")
    if not text.str.contains(r"^(?:19|2\d)\d\d-\d\d-\d\d(?: \d\d:\d\d:\d\d)?$").all():
        return column
    padded = text.str.replace("^(.{10})$", "${1} 00:00:00")
    moments = padded.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False)
    if moments.count() < text.count():
        return column
    return (moments if text.str.contains(":").any() else moments.dt.date()).alias(column.name)


def _is_in_calendar(value: time | timedelta | date) -> bool:
    """Excel has no time zones, no negative lengths, and miscounts the days before March 1900."""
    if isinstance(value, timedelta):
        return value >= timedelta(0)
    is_early = isinstance(value, date) and (value.year, value.month) < (1900, 3)
    return not (is_early or getattr(value, "tzinfo", None))


def _write_cell(sheet: Any, row: int, column: int, value: object, style: Any) -> None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif (isinstance(value, float) and math.isfinite(value)) or (
        isinstance(value, int) and abs(value) < 10**15  # Excel would round a longer one
    ):
        sheet.write_number(row, column, value, style)
    elif isinstance(value, time | timedelta | date) and _is_in_calendar(value):
        sheet.write_datetime(row, column, value, style)
    elif len(text := str(value)) > EXCEL_CHARACTERS:
        raise InputError(
            f"Sheet {sheet.name!r}, row {row + 1}, column {column + 1} has more than the "
            f"{EXCEL_CHARACTERS:,} characters that Excel holds in a cell.",
            advice("Leave out", "xlsx"),
        )
    elif text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own rich-text markup, and would not escape it.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, column, text, style)
