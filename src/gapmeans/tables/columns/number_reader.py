"""Read the numbers of a whole table whose notation is not yet known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from gapmeans.messages import Message, Option, Part
from gapmeans.tables.columns.notation import (
    Mark,
    Notation,
    decimal_evidence,
    find_notation,
    looks_numeric,
    odd_cells,
    plain_numbers,
    split_unit,
    starts_with_decimal_commas,
)
from gapmeans.tables.columns.number_cells import (
    NO_ROWS,
    Reading,
    read_number_cells,
    with_bounds,
    without_declared,
)
from gapmeans.tables.columns.number_forms import find_forms, has_forms, plainly
from gapmeans.tables.columns.rules import as_cells
from gapmeans.tables.forms.qualifiers import (
    Qualified,
    shows_flags,
    shows_lab_flags,
    split_qualifiers,
)
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.remarks import advice
from gapmeans.tables.text import quoted
from gapmeans.tables.totals import check_totals

_SAMPLE = 50
_VARIED = 8
_MOST_SPELLINGS = 3


class NumberReader:
    """Reads each column by its own notation, and asks the other columns when that is unclear."""

    def __init__(
        self, grid: Grid, options: ReadOptions, usual: Mapping[str, Notation] | None = None
    ) -> None:
        """`usual` has the notations of an earlier file, for its forms and for a doubt on 1,500."""
        self.grid, self.usual = grid, usual or {}
        self.decimal = cast(Mark | None, options.decimal)
        self.columns = grid.cells.to_dict()
        self.cast_with_commas = {
            name
            for name, column in self.columns.items()
            if self.decimal != "."
            and column.dtype == pl.String
            and starts_with_decimal_commas(column)
        }
        self.plain = plain_numbers(list(self.columns.values()), self.cast_with_commas)
        self._odd: dict[str, np.ndarray] = {}
        self._evidence: dict[str, tuple[Mark | None, int | None]] = {}
        self._qualified: dict[str, Qualified] = {}
        self._bare: dict[str, pl.Series] = {}
        odd = {name: rows for name in self.plain if len(rows := self._odd_cells(name))}
        self._forms: dict[str, Notation] = {}
        shown = [(self.columns[name], rows, self.plain[name]) for name, rows in odd.items()]
        # Flags that one column shows hold for the whole table.
        self._flags = Notation(
            flags=any(earlier.flags for earlier in self.usual.values())
            or any(shows_flags(cells, rows, plain.count()) for cells, rows, plain in shown),
            lab_flags=any(earlier.lab_flags for earlier in self.usual.values())
            or any(shows_lab_flags(*column) for column in shown),
        )
        for name in odd:
            self._make_plain(name)

    def _make_plain(self, name: str, gap_words: Sequence[str] = ()) -> None:
        """From here on a column's bare numbers stand for its cells, and so tell its notation."""
        cells = typed = as_cells(self.columns[name])
        odd, forms = self._odd_cells(name), self._forms_of(name)
        if name in self._bare:
            odd = np.arange(len(cells))
        elif name in self.usual or cells.gather(odd).str.contains("[0-9]").any():
            forms = self._forms[name] = find_forms(cells, odd, self.plain[name], forms)
        if len(odd) and has_forms(cells, odd, forms):
            cells = plainly(without_declared(cells, gap_words), forms)
        self._qualified.pop(name, None)
        if found := split_qualifiers(cells, odd):
            self._qualified[name] = found
        if found or cells is not typed:
            self._bare[name] = found.bare if found else cells
            self.plain |= plain_numbers([self._bare[name]], self.cast_with_commas)
            del self._odd[name]

    def _forms_of(self, name: str) -> Notation:
        if name in self._forms or name not in self.usual:
            return self._forms.get(name, self._flags)
        # A later column of bare numbers has no durations, whatever the earlier one had.
        bare = name in self.plain and self.plain[name].count() > len(self._odd_cells(name))
        kept = {"labels"} if bare else {"labels", "duration", "accounting"}
        return self._flags.model_copy(update=self.usual[name].model_dump(include=kept))

    def _cells(self, name: str) -> pl.Series:
        return self._bare[name] if name in self._bare else as_cells(self.columns[name])

    def read(self, name: str, gap_words: Sequence[str]) -> Reading:
        """Read a column."""
        cells = as_cells(self.columns[name])
        if cells.dtype != pl.String:
            is_timed = self.columns[name].dtype == pl.Duration
            notation = Notation(duration="h:mm:ss" if is_timed else None)
            return read_number_cells(cells, notation, gap_words, None)
        if name not in self.plain:
            self.plain |= plain_numbers([cells])
            self._make_plain(name)
        if gap_words and name in self._bare:
            self._make_plain(name, gap_words)
        reading = self._read_text(name, gap_words, self.usual.get(name))
        reading.notation = self._forms_of(name).with_marks(reading.notation)
        if found := self._qualified.get(name):
            reading = with_bounds(reading, found, gap_words)
        return replace(reading, cells=cells)

    def _read_text(self, name: str, gap_words: Sequence[str], usual: Notation | None) -> Reading:
        cells = self._cells(name)
        plain = self.plain[name]
        odd = odd_cells(cells, plain, gap_words) if gap_words else self._odd_cells(name)
        if len(odd) and not (usual or plain.count() or cells.str.contains(r"\d").any()):
            return Reading(cells, plain.to_numpy(writable=True), Notation(), odd, NO_ROWS)
        bare, unit = split_unit(cells, odd)
        if unit and _is_unit(unit, bare, len(odd) > plain.count(), usual):
            grid = replace(self.grid, cells=bare.to_frame())
            options = ReadOptions(decimal=self.decimal)
            found = NumberReader(grid, options, self.usual).read(name, gap_words)
            notation = found.notation.model_copy(update={"suffix": unit})
            return replace(found, cells=cells, notation=notation)
        decimal, doubtful = self._decimal_mark(name, usual)
        if decimal == "," and name not in self.cast_with_commas:
            plain = plain_numbers([cells], {name})[name]
            odd = odd_cells(cells, plain, gap_words)
        notation = find_notation(cells, odd, decimal)
        return replace(
            read_number_cells(cells, notation, gap_words, plain, odd), ambiguous=doubtful
        )

    def check(self, readings: Mapping[str, Reading]) -> None:
        """Note the doubts on columns of numbers: a row of totals, and cells with no one reading."""
        totals = check_totals(self.grid, {name: found.numbers for name, found in readings.items()})
        for reading in readings.values():
            if reading.unreadable.tolist() != [totals]:
                self.check_cells(reading)

    def check_cells(self, reading: Reading) -> None:
        name = reading.cells.name
        if reading.ambiguous is not None:
            self._doubt(
                reading,
                reading.ambiguous,
                "could have a decimal mark or a thousands separator, and nothing else in the "
                "table tells which.",
                advice("For a decimal comma, give", "decimal", ","),
                advice("For a decimal point, give", "decimal", "."),
            )
        ignore = advice("To leave the column out, give", "ignore", name)
        if len(reading.infinite):
            as_gap = advice("Correct it, or read it as a gap with", "missing_values", "inf")
            self._doubt(reading, reading.infinite[0], "is infinite.", as_gap, ignore)
        if len(reading.unreadable):
            # Each spelling needs its own mend, so the first few are all named.
            cells = reading.cells.gather(reading.unreadable).str.strip_chars()
            firsts = cells.arg_unique().sort().head(_MOST_SPELLINGS).to_numpy()
            more = len(cells) - len(firsts)
            for index in reading.unreadable[firsts].tolist():
                last = index == reading.unreadable[firsts[-1]]
                self._doubt_cell(reading, index, more if last else 0, ignore)

    def _doubt_cell(self, reading: Reading, index: int, more: int, ignore: Message) -> None:
        cell, fault = reading.cells[index].strip(), "is not a number"
        if index in reading.inverted:
            fault = "has its lower limit above its upper"
        elif reading.notation.duration:
            fault = f"is not a duration such as {reading.notation.duration}"
        elif looks_numeric(cell):
            fault = Message(
                "differs from the column's other numbers in its unit sign or decimal mark (",
                Option("decimal", reading.notation.decimal),
                ")",
            )
        self._doubt(
            reading,
            index,
            Message(fault, f", like {more:,} more of its cells." if more else "."),
            Message(" Correct it", self.grid.or_skip(index, reading.cells.name), "."),
            advice("For a gap, give", "missing_values", cell if len(cell) <= 60 else None),
            advice("For categories, give", "categorical", reading.cells.name),
            ignore,
        )

    def _doubt(self, reading: Reading, index: int, *parts: Part) -> None:
        place = f", column {reading.cells.name!r}: {quoted(reading.cells[int(index)])} "
        self.grid.doubt(self.grid.row(index, reading.cells.name), place, *parts)

    def _odd_cells(self, name: str) -> np.ndarray:
        if name not in self._odd:
            self._odd[name] = odd_cells(self._cells(name), self.plain[name], ())
        return self._odd[name]

    def _column_evidence(self, name: str) -> tuple[Mark | None, int | None]:
        if name in self.cast_with_commas:
            return ",", None
        if name not in self._evidence:
            self._evidence[name] = decimal_evidence(self._cells(name))
        return self._evidence[name]

    @cached_property
    def _columns_with_commas(self) -> set[str]:
        """The columns of numbers in which some cell has a comma."""
        names = set(self.cast_with_commas)
        for name in self.plain:
            if len(odd := self._odd_cells(name)):
                cells = self._cells(name).gather(odd)
                sample = cells.head(_SAMPLE)
                numeric = sum(map(looks_numeric, sample)) >= len(sample) / 2
                if numeric and cells.str.contains(",", literal=True).any():
                    names.add(name)
        return names

    @cached_property
    def _table_mark(self) -> Mark | None:
        """The decimal mark of the table, if its columns prove one and only one."""
        numeric = set(self._columns_with_commas)
        numeric |= {name for name, plain in self.plain.items() if plain.count()}
        marks = {self._column_evidence(name)[0] for name in numeric} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _decimal_mark(self, name: str, usual: Notation | None) -> tuple[Mark, int | None]:
        """Return a column's decimal mark, and a cell with two readings if the mark is a guess."""
        if self._forms_of(name).duration:
            return ".", None
        if self.grid.from_workbook and name not in self._columns_with_commas:
            return ".", None
        if self.decimal:
            return self.decimal, None
        grouped_by_points = usual is not None and usual.thousands == "."
        if not (self._columns_with_commas or self.grid.sep == ";" or grouped_by_points):
            return ".", None
        mark, doubtful = self._column_evidence(name)
        mark = mark or self._table_mark
        if mark or doubtful is None:
            return mark or ".", None
        cell = self._cells(name)[doubtful]
        written = "," if "," in cell else "."
        if usual and written in (usual.decimal, usual.thousands):
            return usual.decimal, None
        if written == ",":
            return ".", None if cell.strip().lstrip("-(")[0] in "$£" else doubtful
        # A point is a decimal point, unless 1.500 stands beside 950 or beside decimal commas.
        whole = self.columns[name].cast(pl.String).str.contains(r"^\s*\d{3}\s*$").any()
        commas = any(self._column_evidence(other)[0] == "," for other in self._columns_with_commas)
        return ".", doubtful if whole or commas else None


def _is_unit(unit: str, bare: pl.Series, in_most_cells: bool, usual: Notation | None) -> bool:
    """Tell cells such as `39.1 mm` from a few codes such as 3G and 4G."""
    if usual:
        return in_most_cells or usual.unit == unit.strip()
    measured = unit[0].isspace() or bare.str.contains("[.,]").any()
    return in_most_cells and (measured or bare.n_unique() >= _VARIED)
