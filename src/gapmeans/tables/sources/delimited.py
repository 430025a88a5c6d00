"""Split a CSV or TSV file into rows of text cells."""

import codecs
import csv
import io
import re
from collections import Counter
from functools import partial
from itertools import dropwhile, islice
from statistics import median_high

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Row
from gapmeans.tables import limits
from gapmeans.tables.columns.notation import looks_numeric
from gapmeans.tables.formulas import unescape
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import SEPARATORS, ReadOptions
from gapmeans.tables.remarks import advice
from gapmeans.tables.sources import arff, json_lines
from gapmeans.tables.sources.layout import find_table
from gapmeans.tables.text import NUMBER_GAPS

_SAMPLE_ROWS = 100
_SAMPLE_WIDTH = 1_000
_LAST_LINE = "\uffff"


def read_delimited(data: bytes, options: ReadOptions) -> Grid:
    data, encoding = as_utf8(data, options.encoding)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if json_lines.START.match(data):
        return json_lines.read_json_lines(data.decode(), options)
    limits.check_line_lengths(data)
    if arff.START.match(data):
        return arff.read_arff(data.decode(), options)
    sample = _first_lines(data)
    if sample.count("\0") > len(sample) / 20:
        raise InputError(
            "The file is not readable text.", advice("If it is a table, give its", "encoding")
        )
    if not sample.strip():
        raise InputError("The file is empty.")
    sep = options.sep or detect_separator(sample, options.decimal)
    if sep == " " and b'"' not in data:
        data = _single_spaced(data)
        sample = _first_lines(data)
    width = max(map(len, _sample_rows(sample, sep)), default=1)
    limits.check_shape(len(data) * sample.count("\n") // len(sample.encode()), width)

    raw, widths = _split(data, sep, width)
    if b"```" in data:  # the fence round a table copied from Markdown
        fence = raw.to_series().str.contains(r"^```\w*\s*$").fill_null(False).to_numpy()
        raw = raw.with_columns(raw.to_series().scatter(np.flatnonzero(fence & (widths == 1)), None))
    if b"'" in data:
        raw = raw.select(unescape(pl.all()))
    top = None if options.header_row == 0 else _header_without_row_names(raw, widths, sample, sep)
    if top is not None:
        names = pl.DataFrame([("row_names", *raw.row(top)[:-1])], raw.schema, orient="row")
        raw, widths[top] = pl.concat([raw[:top], names, raw[top + 1 :]]), raw.width
    grid = find_table(raw, options, widths)
    if top is not None:
        grid.change("The header is one cell short, so the first column was read as row names.")
    grid.sep = sep
    name = {mark: name for name, mark in SEPARATORS.items()}.get(sep, repr(sep))
    layout = f"{name}-separated" if grid.cells.width > 1 else "one column of"
    grid.notices.insert(0, f"Read as {layout} text in {encoding}.")
    return grid


def _single_spaced(data: bytes) -> bytes:
    """Undo the padding that aligns columns."""
    text = pl.Series([data.decode()]).str.replace_all(r"[ \t]{2,}|\t", " ")
    return (
        text.str.replace_many([" \n ", " \n", "\n "], ["\n"] * 3, leftmost=True)[0]
        .strip(" ")
        .encode()
    )


def _header_without_row_names(
    raw: pl.DataFrame, widths: np.ndarray, sample: str, sep: str
) -> int | None:
    """Return the header's index if, as R writes it, it alone lacks a cell for the row names."""
    top = int(np.argmax(widths >= raw.width - 1))
    if widths[top] != raw.width - 1 or not all(header := raw.row(top)[:-1]):
        return None
    filled = widths[top + 1 :] > 1
    body = raw[top + 1 :].filter(filled)
    if body.height < 2 or (widths[top + 1 :][filled] < raw.width).any():
        return None
    names, last = body.to_series(0), body.to_series(-1)
    if names.has_nulls() or names.is_duplicated().any() or 2 * last.count() <= body.height:
        return None
    if all(line.startswith('"') for line in sample.splitlines()[top : top + 3]):
        return top
    # Without R's quotes, a title or a stray comma in every row could give the same shape.
    name, *cells = body.row(0)
    is_name = name.isdecimal() or not looks_numeric(name)
    has_data = any(looks_numeric(cell or "") for cell in cells)
    is_header = sep != "," and len(header) > 1 and not any(map(looks_numeric, header))
    return top if is_name and has_data and is_header else None


def _is_spaced(sample: str) -> bool:
    """Whether spaces part columns, and not a number from its unit or from its thousands."""
    lines = [line.strip().replace("\t", " ") for line in sample.split("\n") if line.strip()]
    rows = _sample_rows("\n".join(lines), " ")
    lower, widths = rows[len(rows) // 2 :], Counter(map(len, rows))
    width = widths.most_common(1)[0][0] if len(rows) > 2 else len(rows[-1])
    if len(widths) > 1 and all(map(looks_numeric, lines[1:])):
        return False
    even = [row for row in lower if len(row) == width]
    if width == 2 and not any(looks_numeric(row[0]) for row in even):
        # "Group 1" may be one cell.
        even = even if len(widths) == 1 and len({row[0] for row in rows[1:]}) > 1 else []
    numbers = sum(any(map(looks_numeric, row[1:])) for row in even)
    return 2 * numbers > len(lower) or (width > 1 and lines[-1].count('" "') == width - 1)


def detect_separator(sample: str, decimal: str | None = None) -> str:
    """Return the separator of a file's first lines. For one column, it is one they don't use."""
    candidates = [
        sep
        for sep in "\t;|,"
        if sep in sample
        and median_high([len(row) for row in _sample_rows(sample, sep) if row] or [1]) > 1
    ]
    if candidates in ([], [","]) and sample.strip():
        # Commas may still be decimal marks, or stand inside quotes.
        commas = re.search(r"(?<!\d),|,(?!\d)|,\S*,", re.sub(r'"[^"]*"', "", sample))
        if not (candidates and commas) and _is_spaced(sample):
            return " "
    if candidates == [","]:
        first, *rest = [line.strip() for line in sample.split("\n") if line.strip()]
        with_commas = [line for line in rest if "," in line]
        if ("," not in first or decimal == ",") and all(map(looks_numeric, with_commas)):
            candidates = []
    if not candidates:
        return next((sep for sep in ";\t|" if sep not in sample), ",")
    return max(candidates, key=partial(_merit, sample)) if candidates[1:] else candidates[0]


def _merit(sample: str, sep: str) -> tuple[int, int, int]:
    """How much of the text a separator leaves in numbers, and how even and wide its rows are.

    Splitting 1,5;2,5 at its commas leaves less in numbers than splitting it at its semicolon.
    """
    starts = "\n".join(line[:_SAMPLE_WIDTH] for line in sample.split("\n"))
    cells = (cell.strip() for row in _sample_rows(starts, sep) for cell in row)
    widths = Counter(len(row) for row in _sample_rows(sample, sep) if row[1:])
    width, n_rows = widths.most_common(1)[0]
    return sum(len(cell) for cell in cells if looks_numeric(cell)), n_rows, width


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return the text as UTF-8, and the name of the encoding that it came in."""
    if encoding is None:
        if data.isascii():
            return data, "utf-8"
        from charset_normalizer import from_bytes

        matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
        # A few signs, as in "°C,€", can score better as Windows-1252 than as the UTF-8 they are.
        match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        if match is None:
            raise InputError(
                "The file is not text in UTF-8, UTF-16 or Windows-1252.",
                advice("Give its", "encoding"),
            )
        encoding = match.encoding.replace("_", "-")
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"The file is not {encoding} text ({error}).", advice("Give another", "encoding")
        ) from None


def _first_lines(data: bytes) -> str:
    lines = dropwhile(bytes.isspace, io.BytesIO(data))
    return b"".join(islice(lines, _SAMPLE_ROWS)).decode()


def _sample_rows(sample: str, sep: str) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(sample), delimiter=sep, skipinitialspace=True))
    except csv.Error:  # a cell past the csv module's limit, as a wrong separator makes of a line
        return [line.split(sep) for line in sample.split("\n")]


def _split(data: bytes, sep: str, width: int) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the cells and each row's cell count, and refuse quotes that swallow rows."""
    split = _split_regular(data, sep, width)
    if split and not _swallowing_row(data, split[0], sep):
        return split
    raw, widths = _split_irregular(data.decode(), sep)
    if found := _swallowing_row(data, raw, sep):
        row, n_lines = found
        raise InputError(
            Row(row),
            f' opens a quote (") that closes {n_lines:,} lines later, and those lines '
            "look like rows of their own. Remove the two stray quotes.",
        )
    return raw, widths


def _swallowing_row(data: bytes, raw: pl.DataFrame, sep: str) -> tuple[int, int] | None:
    """Find a row with a quoted cell whose lines are whole rows: its number, and how many."""
    if b'"' not in data or raw.height >= data.count(b"\n") + (not data.endswith(b"\n")):
        return None
    broken = raw.select(pl.any_horizontal(pl.all().str.contains("\n", literal=True)))
    broken_rows = broken.to_series().fill_null(False)
    plain = raw.filter(~broken_rows).head(_SAMPLE_ROWS).rows()
    used = [j for j in range(raw.width) if any(row[j] for row in plain)]
    numeric = [
        j for j in used if 2 * sum(looks_numeric(row[j] or "") for row in plain) > len(plain)
    ]

    def is_row(cells: list[str]) -> bool:
        if not max(used, default=0) < len(cells) <= raw.width or len(cells) == 1:
            return False
        bare = (cells[j].strip('" ') for j in numeric)
        return all(looks_numeric(cell) or cell.lower() in NUMBER_GAPS for cell in bare)

    for index, row in zip(broken_rows.arg_true(), raw.filter(broken_rows).iter_rows(), strict=True):
        lines = sep.join(cell or "" for cell in row).split("\n")
        whole = sum(is_row(line.split(sep)) for line in lines)
        # Prose can have a comma a line by chance, so without numbers it takes more separators.
        if 3 * whole > 2 * len(lines) and (numeric or whole * (len(used) - 1) >= 4):
            return index + 1, len(lines) - 1
    return None


def _split_regular(data: bytes, sep: str, width: int) -> tuple[pl.DataFrame, np.ndarray] | None:
    """Return the cells and each row's cell count, or None for text that polars can't split."""
    has_quotes = b'"' in data
    padding = (b"  ", b" \n", b"\n ") if sep == " " else (f'{sep} "'.encode(), b'  "')
    if has_quotes and any(spaces in data for spaces in padding):
        return None
    try:
        raw = pl.read_csv(
            codecs.BOM_UTF8 + data,  # or polars takes text that starts with x^ for zlib
            has_header=False,
            separator=sep,
            schema={str(position): pl.String for position in range(width)},
            missing_columns="insert",
        ).rechunk()
    except pl.exceptions.PolarsError:
        return None
    codes = np.frombuffer(data, np.uint8)
    if not raw.to_series(width - 1).has_nulls() or (
        not has_quotes and np.count_nonzero(codes == ord(sep)) == raw.height * (width - 1)
    ):
        return raw, np.full(raw.height, width)

    # polars pads short rows without a word, so count the separators outside quotes.
    quotes, seps, ends = (np.flatnonzero(codes == ord(mark)) for mark in ('"', sep, "\n"))
    if has_quotes:
        seps, ends = (at[np.searchsorted(quotes, at) % 2 == 0] for at in (seps, ends))
    if not data.endswith(b"\n"):
        ends = np.append(ends, len(data))
    widths = np.diff(np.searchsorted(seps, ends), prepend=0) + 1
    return (raw, widths) if len(widths) == raw.height else None


def _split_irregular(text: str, sep: str) -> tuple[pl.DataFrame, np.ndarray]:
    """Split text with overlong rows, stray quotes or spaces round quotes, a row at a time."""
    lines = io.StringIO(f"{text}\n{_LAST_LINE}")
    rows: list[list[str]] = []
    try:
        for row in csv.reader(lines, delimiter=sep, skipinitialspace=True):
            rows.append(row)
    except csv.Error:
        rows.append([])
    # An open quote swallows the rest of the file, and the added last line with it.
    if rows.pop() != [_LAST_LINE]:
        raise InputError(
            Row(len(rows) + 1), ' opens a quote (") that is never closed. Close or remove it.'
        )
    if text.endswith("\n"):
        rows.pop()
    widths = np.array([len(row) for row in rows])
    limits.check_shape(len(rows), widths.max())
    columns = {
        str(position): [(row[position] or None) if position < len(row) else None for row in rows]
        for position in range(widths.max())
    }
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), widths
