"""Tell the header from titles, units and data, in the first rows of a sheet or text file."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

from gapmeans.errors import InputError
from gapmeans.messages import Option, Row
from gapmeans.tables.columns.notation import looks_numeric
from gapmeans.tables.columns.number_cells import APPROXIMATE
from gapmeans.tables.forms.no_answer import is_no_answer
from gapmeans.tables.forms.qualifiers import is_qualified
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.remarks import Remarks, advice
from gapmeans.tables.text import NUMBER_GAPS, listing, rows_phrase

_FREE_DIGIT = re.compile(r"(?<![\w^/-])\d|^-\d")
_UNITS_LABEL = re.compile(r"[(\[].*[)\]]|units?", re.IGNORECASE)
_UNIT_FORM = re.compile(r"^[(\[].*[)\]]$|/[^\W\d]|[^\W\d]/")
_DASHES = re.compile(r"[(\[]?[-–—]*[)\]]?")
_PER_CATEGORY = 8
"""With this many rows for each word of a column, a further word is a surprise."""


def find_top(
    rows: Mapping[int, list[str]], options: ReadOptions, said: Remarks
) -> tuple[int | None, int]:
    """Return the header's row (None without one), and the row at which the data start.

    `rows` holds the stripped cells of the first rows that are neither blank nor skipped, by row
    number. Decisions and doubts on titles, header and units are added to `said`.
    """
    header, start = options.header_row, options.header_row or 1
    if header and header not in rows:
        raise InputError(Option("header_row", header), " is blank, skipped or past the end.")
    width = max(map(len, rows.values()))
    top = _Top({n: row + [""] * (width - len(row)) for n, row in rows.items() if n >= start})
    if header is None:
        header, start = top.find_header()
        if header is None:
            said.change(
                "Found no header, so the columns are called column_1, column_2 and so on.",
                advice("If there is one, give", "header_row"),
            )
        else:
            top.note_doubts(header, said)
            if header > 1:
                said.change(
                    f"Took row {header} as the header (", Option("header_row"), " overrides this)."
                )
        if titles := [number for number in rows if number < start]:
            said.change(f"Skipped {rows_phrase(titles)} above the table.")
    if not header:
        return None, start
    if units := top.units_row(header):
        said.change(f"Skipped row {units}, which looks like units.")
    return header, (units or header) + 1


class _Top:
    """The first rows that are not blank, by row number, as stripped text."""

    def __init__(self, rows: dict[int, list[str]]) -> None:
        self.rows = rows
        self.kinds = {number: [_kind(cell) for cell in row] for number, row in rows.items()}
        if first := next((n for n, kinds in self.kinds.items() if "limit" in kinds), None):
            self._limits_as_names(first)
        lower = list(rows)[len(rows) // 2 :]
        columns = [Counter(kinds) for kinds in zip(*(self.kinds[n] for n in lower), strict=True)]
        self.numeric = [j for j, count in enumerate(columns) if count["number"] > count["word"]]
        self.extent = sum(count["blank"] < len(lower) for count in columns)

    def _limits_as_names(self, number: int) -> None:
        """Take cells such as <20 and >50 for words, if their row could be the header."""
        row, kinds = self.rows[number], self.kinds[number]
        at = [j for j, kind in enumerate(kinds) if kind == "limit"]
        others = [cells for n, cells in self.rows.items() if n != number]
        recurs = any(cells[j] == row[j] for cells in others for j in at)
        named = any(all(self.rows[n][j] for j in at) for n in self.rows if n < number)
        digits = all(_FREE_DIGIT.search(row[j]) for j in at)
        if digits and not (recurs or named or "number" in kinds):
            self.kinds[number] = [kind.replace("limit", "word") for kind in kinds]

    def find_header(self) -> tuple[int | None, int]:
        """Return the header's row number (None without one), and the table's first row."""
        body = [number for number in self.rows if not self._is_title(number)] or list(self.rows)
        wordy = []
        for number in body:
            count = self._count(number)
            if count["number"] > max(count["word"], len(self.numeric) / 2):
                break
            if count["word"] and count["word"] >= count["number"]:
                wordy.append(number)
        wordy = [n for n in wordy if not self.rows[n][0].startswith("# ")] or wordy[-1:]
        if wordy:
            # A row of group names has fewer distinct names, and a row of units comes second.
            header = max(wordy, key=lambda n: (len(set(self.rows[n]) - {""}), self._block(n), -n))
            above = [number for number in body if number < header]
            if not any(
                self._is_names(number) and self._count(number)["number"] > 1 for number in above
            ):
                return header, header
        first = body[0]
        if self._is_names(first):
            return first, first
        if sum(map(bool, self.rows.get(first - 1, []))) > 1:
            return first - 1, first - 1  # too few names for the rows below, which is refused
        return None, first

    def note_doubts(self, header: int, said: Remarks) -> None:
        """Say where a row that `find_header` took for the header, or for data, may be the other."""
        (recurring, _), second = self._recurring(header), header + 1
        if recurring and not self._count(header)["word"]:
            said.doubt(
                Row(header),
                f" could be the header or a row of data, since its {listing(recurring)} also "
                "stands below.",
                advice("For the header, give", "header_row", header),
                advice("For data, give", "header_row", 0),
            )
        elif second in self.rows and not (self._has_values(second) or self.units_row(header)):
            recurring, unique = self._recurring(second)
            if len(unique) > 1 and not recurring:
                said.doubt(
                    Row(second),
                    f" could be a second row of the header, since its {listing(unique)} stand in "
                    "no other row.",
                    advice("If so, give", "skip_rows", (second,)),
                    advice("To take its names, give", "header_row", second),
                    advice("For data, give", "header_row", header),
                )

    def _recurring(self, number: int) -> tuple[list[str], list[str]]:
        """Of a row's words above columns of categories: those that recur there, and the others."""
        row = self.rows[number]
        # A copy of the header is no evidence against it.
        below = [
            cells for n, cells in self.rows.items() if n > number and (cells != row or not row[1:])
        ]
        recurring, unique = [], []
        for j, cell in enumerate(row):
            if self.kinds[number][j] in ("word", "limit") and j not in self.numeric:
                words = Counter(cells[j] for cells in below if cells[j])
                if len(words) > 1 and cell in words:
                    recurring.append(cell)
                elif words and cell not in words and _PER_CATEGORY * len(words) <= words.total():
                    unique.append(cell)
        return recurring, unique

    def units_row(self, header: int) -> int | None:
        """Return the row under the header if it holds units, such as mm and (g), or dashes."""
        number = header + 1
        row = self.rows.get(number, [])
        if row and all(map(_DASHES.fullmatch, row)) and list(self.rows.values()).count(row) == 1:
            return number
        if not row or not self._count(number)["word"]:
            return None
        if any(map(is_qualified, row)):
            return None
        # A cell such as "Grid 1984" passes only beside a plainer unit.
        words = [j for j in self.numeric if self.kinds[number][j] == "word"]
        plain = any(_UNIT_FORM.search(row[j]) or not _FREE_DIGIT.search(row[j]) for j in words)
        for j, (cell, kind) in enumerate(zip(row, self.kinds[number], strict=True)):
            is_value = j not in self.numeric and kind == "word" and not _UNITS_LABEL.fullmatch(cell)
            if is_value or kind == "number" or APPROXIMATE.fullmatch(cell):
                return None
            if _FREE_DIGIT.search(cell) and not plain:
                return None
        spelt_out = any(is_no_answer(row[j]) for j in words)
        below = (cells for later, cells in self.rows.items() if later > number and cells != row)
        recurs = any(cells[j] == row[j] for cells in below for j in words)
        return None if spelt_out or recurs else number

    def _count(self, number: int) -> Counter[str]:
        """Count the kinds of cell that a row has in the numeric columns."""
        return Counter(self.kinds[number][j] for j in self.numeric)

    def _has_values(self, number: int) -> bool:
        return not {"number", "limit"}.isdisjoint(self._count(number))

    def _block(self, number: int) -> int:
        """Return how many blank rows lie above a row."""
        return number - sum(other <= number for other in self.rows)

    def _is_title(self, number: int) -> bool:
        row = self.rows[number]
        filled = sum(map(bool, row))
        return self.kinds[number][0] == "word" and not any(row[3:]) and filled <= self.extent / 2

    def _is_names(self, number: int) -> bool:
        """Tell whether a row names the columns, even in numbers: years, hours, wavelengths."""
        row, kinds = self.rows[number], self.kinds[number]
        if not self._has_values(number):
            recurring, unique = self._recurring(number)
            is_data = recurring and not unique and not self._count(number)["word"]
            return not is_data and ("word" in kinds or len(row) == 1)
        if any(kinds[j] == "word" and not _FREE_DIGIT.search(row[j]) for j in self.numeric):
            return True
        columns = [j for j in self.numeric if kinds[j] == "number"]
        below = [other for later, other in self.rows.items() if later > number]
        shape = _series_shape([row[j] for j in columns])
        alike = sum(_series_shape([other[j] for j in columns]) == shape for other in below)
        if len(columns) == 1 and "word" not in kinds:
            return False
        if shape is None or alike > len(below) / 10:
            return False
        if shape != "rising":
            return True
        cells = [other[j] for other in below for j in columns if other[j]]
        return sum(cell.isdecimal() for cell in cells) < len(cells) / 20


def _kind(cell: str) -> str:
    if not cell:
        return "blank"
    if cell.lower() in NUMBER_GAPS:
        return "gap"
    if looks_numeric(cell):
        return "number"
    return "limit" if is_qualified(cell) else "word"


def _series_shape(cells: list[str]) -> str | None:
    """Name the kind of series that whole numbers form across a row, if any."""
    if not cells or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return None
    numbers = [int(cell) for cell in cells]
    steps = {after - before for before, after in pairwise(numbers)}
    rising = all(step > 0 for step in steps)
    if all(1800 <= number <= 2100 for number in numbers) and (rising or max(steps) < 0):
        return "years"
    if not rising:
        return None
    if len(steps) == 1 and (len(numbers) >= 5 or numbers[:3] == [0, 1, 2]):
        return "even"
    return "rising" if len(numbers) >= 3 or numbers == [0, 1] else None
