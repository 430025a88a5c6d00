"""Lines of CSV or JSON as records. What a line means depends only on the lines before it."""

import csv
import json
import math
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from itertools import accumulate
from statistics import mode
from typing import Any, NamedTuple

from gapmeans.errors import InputError
from gapmeans.messages import Option
from gapmeans.stream.feed.lines import LONGEST_LINE
from gapmeans.stream.feed.options import ANOTHER_STREAM
from gapmeans.stream.state.stream_file import Line, Shape
from gapmeans.tables.columns.notation import looks_numeric
from gapmeans.tables.columns.rules import ColumnRule
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.remarks import Remarks
from gapmeans.tables.sources.delimited import detect_separator
from gapmeans.tables.sources.header import find_top
from gapmeans.tables.text import NUMBER_GAPS, column_names, fold, listing, match_columns

_TOP_LINES, _MOST_LINES_IN_A_ROW = 100, 100
_NO_ROW = re.compile(r"\s*(?:(?:`{3,}|~{3,})\w*\s*)?")
_JSON_DOCUMENT = re.compile(r'\s*(?:\[\s*\{|\{\s*\n\s*")')


class Record(NamedTuple):
    """A row: text for each column of a CSV line, or a JSON object as it came."""

    line: Line
    cells: dict[str, Any]


class Fault(NamedTuple):
    """What is wrong with a line. If no column is named, the whole line is skipped."""

    line: Line
    text: str
    column: str | None = None


def _split(text: str, sep: str) -> list[str] | None:
    """A row's cells, or None if it ends inside quotes."""
    if '"' not in text and sep != " ":
        return text.split(sep)
    try:
        # An open quote swallows the added line, and leaves one row for the two.
        rows = list(csv.reader([text, ""], delimiter=sep, skipinitialspace=True))
    except csv.Error:
        return None
    return rows[0] if len(rows) == 2 else None


def _stripped(text: str, sep: str) -> list[str]:
    return [cell.strip() for cell in _split(text, sep) or ()]


def is_blank(text: str) -> bool:
    """Whether a line is empty, or is the code fence round a pasted table."""
    return bool(_NO_ROW.fullmatch(text))


def _is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


def _finite(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


_JSON = json.JSONDecoder(
    parse_float=_finite, parse_constant=lambda word: None if word == "NaN" else word
)


def find_shape(lines: Sequence[Line], options: ReadOptions) -> tuple[Shape, int, list[str]]:
    """From a stream's first lines: its shape, how many of them precede the rows, and notices."""
    texts = (line.text for line in lines[:_TOP_LINES])
    top = {i: text for i, text in enumerate(texts) if not is_blank(text)}
    if _JSON_DOCUMENT.match("\n".join(top.values())):
        raise InputError(
            "The input is a JSON array or is indented, and a stream takes one object a line. "
            "`jq -c '.[]'` converts an array."
        )
    if 2 * sum(map(_is_json, top.values())) >= len(top):
        return Shape(None), 0, []
    sample = "\n".join(top.values())
    if "\0" in sample and sample.count("\0") > len(sample) / 20:
        advice = "The input is not readable text. If it is a table, give its "
        raise InputError(advice, Option("encoding"), ".")
    sep = options.sep or detect_separator(sample + "\n", options.decimal)
    # The lines of several inputs are numbered on, as if they were one.
    numbers = list(accumulate((line.number for line in lines), lambda a, b: max(a + 1, b)))
    rows = {numbers[i]: cells for i, text in top.items() if any(cells := _stripped(text, sep))}
    if not rows:
        return Shape(sep, ("",)), len(lines), []
    header, start = find_top(rows, options, said := Remarks())
    said.refuse_doubts()
    if header is None and options.header_row is None:
        said.change("To follow a file from its header, use `tail -n +1 -f`.")
    cells = rows[header] if header else [""] * mode(map(len, rows.values()))
    return Shape(sep, tuple(cells)), bisect_left(numbers, start), said.changes


class Splitter:
    """Splits lines by a shape, and follows a header that is repeated or reordered."""

    def __init__(self, shape: Shape) -> None:
        self.open: list[Line] = []
        """The lines of a row whose quoted cell is not yet closed."""
        self._adopt(shape)

    def _adopt(self, shape: Shape) -> None:
        self.shape, self.names = shape, column_names(shape.header)
        named = [place for place, name in enumerate(shape.header, 1) if name]
        self._least = max(named, default=len(shape.header))
        self._spelt = set(shape.header) - {""}
        self._known = set(map(fold, self._spelt))

    def is_header(self, line: Line, rules: Sequence[ColumnRule], sep: str | None) -> bool | None:
        """Judge a line at the top of a later input: True for its header, False for its first row,
        and None for neither. A header that lacks most of the model's columns is refused."""
        if _is_json(line.text):
            self._adopt(Shape(None))
            return False
        wanted = list(dict.fromkeys(rule.column for rule in rules))
        splits = {mark: _stripped(line.text, mark) for mark in sep or self.shape.sep or ","}
        splits |= {mark: _stripped(line.text, mark) for mark in sep or ",;\t|"}
        for mark, cells in splits.items():
            names = column_names(cells)
            given = [name for name, cell in zip(names, cells, strict=True) if cell]
            if 2 * len(matches := match_columns(wanted, given)) >= len(wanted):
                spelt = {column: name for name, column in matches.items()}
                self._adopt(Shape(mark, tuple(map(spelt.get, names, cells))))
                return True
        cells = max(splits.values(), key=len)
        words = [cell for cell in cells if cell.lower() not in NUMBER_GAPS]
        numbers = sum(rule.kind == "number" for rule in rules)
        if numbers and len(words) >= max(numbers, 2) and not any(map(looks_numeric, words)):
            if self.shape.sep and not self._known and len(cells) == len(self.names):
                return True
            raise InputError(
                f"The state's columns are {listing(wanted)}, but this input has {listing(words)}. "
                "Rename them, or ",
                ANOTHER_STREAM,
            )
        return False if self.shape.sep and self._fits(splits.get(self.shape.sep)) else None

    def _is_later_header(self, cells: list[str]) -> bool:
        """Whether cells are a header: all the names, or most of them among words, out of place."""
        words = list(map(fold, cells))
        if set(words) - {""} == self._known:
            return True
        places = {fold(name): place for place, name in enumerate(self.shape.header) if name}
        moved = [places[word] != place for place, word in enumerate(words) if word in places]
        if 2 * len(moved) <= len(places) or any(map(looks_numeric, words)):
            return False
        return any(moved) or not self._fits(cells)

    def _fits(self, cells: list[str] | None) -> bool:
        if cells is None or len(cells) < self._least:
            return False
        return not "".join(cells[len(self.names) :]).strip()

    def split(self, lines: Sequence[Line], last: bool = False) -> tuple[list[Record], list[Fault]]:
        """Return the rows that these lines complete, and the faults. With `last`, none follow."""
        queue, records, faults = deque(lines), [], []
        while queue or (last and self.open):
            if self.open and not (queue and self._continues(queue[0])):
                faults.append(Fault(self.open[0], 'it opens a quote (") that is never closed'))
                queue.extendleft(reversed(self.open[1:]))
                self.open = []
                continue
            parts, self.open = [*self.open, queue.popleft()], []
            line = parts[0]
            if parts[1:]:
                text = "\n".join(part.text for part in parts)
                line = Line(line.number, text, parts[-1].answered)
            try:
                if (cells := self._cells(line.text, parts)) is not None:
                    records.append(Record(line, cells))
            except ValueError as error:
                faults.append(Fault(line, str(error)))
        return records, faults

    def _continues(self, line: Line) -> bool:
        """Whether a line belongs to the open row. One that is a whole row by itself does not."""
        whole = len(self.names) > 1 and self._fits(_split(line.text, self.shape.sep or ","))
        closes = line.text.count('"') % 2 == 1
        return (closes or not whole) and len(self.open) < _MOST_LINES_IN_A_ROW

    def _cells(self, text: str, parts: list[Line]) -> dict[str, Any] | None:
        """The row in `text`, if it is one. A fault is a ValueError."""
        if len(text) >= LONGEST_LINE:
            raise ValueError(f"it is longer than {LONGEST_LINE:,} characters")
        if "\ufffd" in text:
            flag = Option("encoding").for_command()
            raise ValueError(f"it has bytes that are not text in this encoding (see {flag})")
        if is_blank(text) and not (self.shape.sep == "\t" and "\t" in text):
            return None
        if self.shape.sep is None:
            return _object(text)
        cells = _split(text, self.shape.sep)
        if cells is None:
            self.open = parts
            return None
        if not (first := next(filter(str.strip, cells), "")):
            return dict.fromkeys(self.names, "")
        if (
            fold(first) in self._known or self._spelt.intersection(cells)
        ) and self._is_later_header(cells):
            spelt = {fold(name): name for name in self.shape.header}
            if list(map(fold, cells)) != list(map(fold, self.shape.header)):
                self._adopt(
                    Shape(self.shape.sep, tuple(spelt.get(fold(c), c.strip()) for c in cells))
                )
            return None
        if not self._fits(cells):
            count = f"{len(cells)} {'cell' if len(cells) == 1 else 'cells'}"
            raise ValueError(f"it has {count}, and a row has {self._least}")
        return dict(zip(self.names, cells, strict=False))


def _object(text: str) -> dict[str, Any]:
    try:
        found = _JSON.decode(text)
        if "\\ud" in text.lower():
            json.dumps(found, ensure_ascii=False).encode()  # Half of a surrogate pair is no text.
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({getattr(error, 'msg', error)})") from None
    if not isinstance(found, dict):
        raise ValueError("it is not a JSON object")
    return found
