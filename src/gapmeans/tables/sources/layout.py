"""Cut the table out of a sheet or text file: its header, its rows and its columns."""

from collections.abc import Callable

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Message, Option, Row
from gapmeans.tables.columns.notation import looks_numeric
from gapmeans.tables.grid import SPLIT_WRONGLY, Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.remarks import Remarks, advice
from gapmeans.tables.sources.header import find_top
from gapmeans.tables.sources.surveys import find_survey_header
from gapmeans.tables.text import column_names, listing, quoted, rows_phrase

_TOP_ROWS = 100
_TOP_COLUMNS = 200


def frame_grid(cells: pl.DataFrame, index: tuple[str, ...], options: ReadOptions) -> Grid:
    """Return the grid of a source whose columns have types of their own."""
    keep = without_skipped(cells.height, options)
    if not keep.any() or not cells.width:
        raise InputError("The table has no rows of data.")
    kinds = {name: "ordinal" for name, dtype in cells.schema.items() if dtype == pl.Enum}
    kept = cells if keep.all() else cells.filter(keep)
    return Grid(kept, np.flatnonzero(keep) + 1, index=index, kinds=kinds)


def find_table(raw: pl.DataFrame, options: ReadOptions, widths: np.ndarray | None = None) -> Grid:
    """Return the table within all the rows of a file. `widths` counts each row's cells."""
    widths = np.full(raw.height, raw.width) if widths is None else widths
    blank = _rows_where(raw, lambda cells, _: _is_blank(cells), True)
    keep = without_skipped(raw.height, options)
    keep[blank] = False
    if not keep.any():
        raise InputError("The file is empty.")
    said = Remarks()
    first = np.flatnonzero(keep)[:3]
    top = [[(cell or "").strip() for cell in row] for row in raw[first].rows()]
    header: int | None
    if survey := options.header_row is None and find_survey_header(top):
        header, start = int(first[0]) + 1, int(first[survey.n_rows - 1]) + 2
        said.change(
            f"Took rows {header} to {start - 1} as a survey's header, and its questions as names (",
            Option("header_row"),
            " overrides this).",
        )
    else:
        header, start = find_top(_top_rows(raw, keep, options.header_row or 1), options, said)
    keep[: start - 1] = False
    if header and len(repeats := _repeats(raw, header, keep)):
        keep[repeats] = False
        said.change(f"Skipped the header's copy in {rows_phrase((repeats + 1).tolist())}.")
    rows = np.flatnonzero(keep)
    if not len(rows):
        raise InputError("The file has a header but no rows of data.")
    # A line with no separator has no cells, unless one cell is all that a row has.
    is_row = without_skipped(raw.height, options) & ((widths > 1) | (raw.width == 1))
    empty = blank[is_row[blank] & (blank >= start - 1) & (blank < rows[-1])]
    if n_blank := np.count_nonzero(np.setdiff1d(blank, empty) > rows[0]):
        said.notices.append(f"Skipped {n_blank:,} blank {'row' if n_blank == 1 else 'rows'}.")
    contiguous = rows[-1] - rows[0] + 1 == len(rows)
    body = raw.slice(int(rows[0]), len(rows)) if contiguous else raw.filter(keep)

    if header is None:
        given = [""] * raw.width
        named = width = int(np.bincount(widths[rows]).argmax())
    else:
        given = survey.names if survey else [(cell or "").strip() for cell in raw.row(header - 1)]
        width = int(widths[header - 1 : start - 1 if survey else header].max())
        named = max(position for position, name in enumerate(given, 1) if name)

    columns, overlong = [], np.zeros(len(rows), bool)
    for position, column in enumerate(body.get_columns()):
        if not given[position]:
            filled = np.flatnonzero(~_is_blank(column))
            if not len(filled):
                continue
            spills = position >= named and len(filled) <= max(1, len(rows) // 50) < len(rows)
            if position >= width or spills:
                if len(new := filled[~overlong[filled]]):
                    said.doubt(_overlong(rows[new] + 1, position, column[int(new[0])], header))
                overlong[filled] = True
                continue
        columns.append((position, column))

    if len(short := rows[widths[rows] < named] + 1):
        said.change(f"Too few cells in {rows_phrase(short.tolist())}: padded with gaps.")
    names = column_names(given)
    renamed = [names[position] for position, _ in columns if names[position] != given[position]]
    if header and renamed:
        said.notices.append(f"Columns without a usable name are called {listing(renamed)}.")
    cells = pl.DataFrame([column.alias(names[position]) for position, column in columns])
    if overlong.any():
        if overlong.mean() > 0.5:
            said.refuse_doubts()
        # The other rows are still typed, so that one message names every fault.
        cells, rows = cells.filter(~overlong), rows[~overlong]
    return Grid(cells, rows + 1, from_text=True, empty_rows=empty + 1, **vars(said))


def _overlong(numbers: np.ndarray, position: int, cell: str, header: int | None) -> Message:
    first, *others = rows = numbers.tolist()
    return Message(
        Row(first),
        f" is longer than the {'header' if header else 'other rows'}: column {position + 1} holds "
        f"{quoted(cell)} and has no name.",
        f" The same goes for {rows_phrase(others)}." if others else "",
        " Quote cells that contain the separator.",
        advice("To leave the row out, give", "skip_rows", tuple(rows)),
        SPLIT_WRONGLY,
    )


def without_skipped(n_rows: int, options: ReadOptions) -> np.ndarray:
    """Return a mask of the rows that `skip_rows` leaves."""
    keep = np.ones(n_rows, bool)
    for row in options.skip_rows:
        if not 1 <= row <= n_rows:
            raise InputError(
                Option("skip_rows"), f" names row {row}, but the rows are 1 to {n_rows}."
            )
        keep[row - 1] = False
    return keep


def _top_rows(raw: pl.DataFrame, keep: np.ndarray, start: int) -> dict[int, list[str]]:
    """Return the first rows that are kept from row `start` on, by their numbers."""
    first = np.flatnonzero(keep[start - 1 :])[:_TOP_ROWS] + start - 1
    rows = zip(first.tolist(), raw[:, :_TOP_COLUMNS][first].rows(), strict=True)
    return {index + 1: [(cell or "").strip() for cell in row] for index, row in rows}


def _repeats(raw: pl.DataFrame, header: int, keep: np.ndarray) -> np.ndarray:
    """Return the indices of rows that repeat the header, as in files joined end to end."""
    copy = raw.row(header - 1)
    rows = _rows_where(raw, lambda cells, j: cells.eq_missing(copy[j]).to_numpy(), keep)
    # A real row can match names that are years, or tick boxes that are named by their word.
    names = [name for name in copy if name and not looks_numeric(name)]
    if len(rows) and len(names) > 1:
        others = np.setdiff1d(np.flatnonzero(keep), rows)[:_TOP_ROWS]
        columns = (column for column in raw.get_columns() if column[header - 1] in names)
        if any(set(c.gather(others)).isdisjoint([c[header - 1], None]) for c in columns):
            return rows
    return rows[:0]


def _is_blank(column: pl.Series) -> np.ndarray:
    return column.str.strip_chars().eq("").fill_null(True).to_numpy()


def _rows_where(
    raw: pl.DataFrame, test: Callable[[pl.Series, int], np.ndarray], among: np.ndarray | bool
) -> np.ndarray:
    """Find the rows whose cells all pass. Each column narrows the search, so few cells are read."""
    rows = np.flatnonzero(among & test(raw.to_series(0), 0))
    for j in range(1, raw.width):
        if not len(rows):
            break
        rows = rows[test(raw.to_series(j).gather(rows), j)]
    return rows
