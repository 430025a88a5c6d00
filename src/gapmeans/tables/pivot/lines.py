"""The lines of a long table: whose each is, when it was taken, and which cells it has."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from gapmeans.tables.columns.number_reader import NumberReader
from gapmeans.tables.columns.roles import holds_day_numbers
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.sources.frames import as_text
from gapmeans.tables.text import CATEGORY_GAPS, NUMBER_GAPS, listing

_DATE_FORMS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y"),
    *("%d-%b-%Y", "%d %b %Y", "%d%b%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y"),
]
_TIME_OF_DAY = r"[T ](\d\d?):(\d\d)(?::(\d\d))?.*$"
_DAY, _SHEET_EPOCH = 86_400, 25_569
_SAMPLE, _MOSTLY = 1000, 0.8


class Codes(NamedTuple):
    """A column's distinct cells as they first appear, and each line's place there; -1 for none."""

    names: pl.Series
    of_lines: np.ndarray


def codes_of(column: pl.Series, gaps: frozenset[str] = frozenset({""})) -> Codes:
    """Number a column's cells, whatever spaces stand round them."""
    text = as_text(column.fill_nan(None) if column.dtype.is_float() else column).alias("cell")
    spellings = text.drop_nulls().unique(maintain_order=True)
    places = text.cast(pl.Enum(spellings)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    bare = spellings.str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "${1}")
    names = bare.filter(~bare.str.to_lowercase().is_in(list(gaps))).unique(maintain_order=True)
    if names.equals(spellings):
        return Codes(names, places)
    merged = bare.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int32).fill_null(-1)
    return Codes(names, np.append(merged.to_numpy(), -1)[places])


class Lines:
    """A long table's grid, with each line's subject."""

    def __init__(self, grid: Grid, id: str, options: ReadOptions) -> None:
        self.grid, self.id, self.options = grid, id, options
        self.cells = grid.cells.to_dict()
        self.subjects, self.subject = codes_of(self.cells[id], CATEGORY_GAPS)
        self._codes: dict[str, Codes] = {}
        self._numbers: dict[str, np.ndarray | None] = {}
        self._observed: dict[str, np.ndarray] = {}

    @cached_property
    def first_lines(self) -> np.ndarray:
        """The index of each subject's first line."""
        return first_in(self.subject, np.flatnonzero(self.subject >= 0), len(self.subjects))

    def codes(self, name: str) -> Codes:
        if name not in self._codes:
            self._codes[name] = codes_of(self.cells[name])
        return self._codes[name]

    def observed(self, name: str) -> np.ndarray:
        """The indices of the lines that have a subject, and no gap in a column."""
        if name not in self._observed:
            column = self.cells[name].alias("cell")
            filled = (column.fill_nan(None) if column.dtype.is_float() else column).is_not_null()
            if column.dtype == pl.String and self.grid.from_text:
                odd = column.filter(column.cast(pl.Float64, strict=False).fill_nan(None).is_null())
                spellings = odd.drop_nulls().unique()
                is_gap = spellings.str.strip_chars().str.to_lowercase().is_in(list(CATEGORY_GAPS))
                if is_gap.any():
                    filled &= ~column.is_in(spellings.filter(is_gap).to_list())
            self._observed[name] = np.flatnonzero(filled.to_numpy() & (self.subject >= 0))
        return self._observed[name]

    def differing(self, name: str, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Which pairs of lines differ in a column. 2 and 2.0 do not, nor do F and f."""
        own, other = (self.cells[name].alias("cell").gather(at) for at in (rows, others))
        differ = own.ne_missing(other).to_numpy(writable=True)
        if own.dtype == pl.String and differ.any():
            a, b = (
                cells.filter(differ).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
                for cells in (own, other)
            )
            same = a.cast(pl.Float64, strict=False) == b.cast(pl.Float64, strict=False)
            differ[differ] = ~same.fill_null(a == b).to_numpy()
        return differ

    def is_constant(self, name: str, groups: np.ndarray, count: int) -> bool:
        """Whether the lines of each group agree on a column, wherever they have it."""
        rows = self.observed(name)
        rows = rows[groups[rows] >= 0]
        # The first lines spare most columns a scan.
        for some in (rows[:1000], rows):
            if self.differing(name, some, first_in(groups, some, count)[groups[some]]).any():
                return False
        return True

    def numbers(self, name: str) -> np.ndarray | None:
        """A column's numbers, with NaN for other cells; or None if it holds no numbers."""
        if name not in self._numbers:
            column = self.cells[name].alias("cell")
            # A few cells spare a column of words the reading.
            few = column.drop_nulls().sample(min(column.count(), _SAMPLE), seed=0)
            is_words = len(few) < column.count() and self._read(few) is None
            self._numbers[name] = None if is_words else self._read(column)
        return self._numbers[name]

    def _read(self, column: pl.Series) -> np.ndarray | None:
        if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Duration)):
            return None
        grid = Grid(column.to_frame(), self.grid.row_numbers, self.grid.sep)
        reading = NumberReader(grid, self.options).read(column.name, ())
        holds_numbers = reading.is_numeric() and not np.isnan(reading.numbers).all()
        return reading.numbers if holds_numbers else None

    def days(self, name: str) -> np.ndarray | None:
        """A column's dates as days since 1970, with NaN for other cells; or None if it has none."""
        column = self.cells[name].alias("cell")
        if column.dtype in (pl.Date, pl.Datetime):
            return (column.cast(pl.Datetime("ms")).dt.epoch("s") / _DAY).to_numpy()
        if (numbers := self.numbers(name)) is not None:
            return _as_days(numbers) if holds_day_numbers(name, numbers) else None
        if column.dtype != pl.String:
            return None
        names, places = self.codes(name)
        dates = names.str.replace(_TIME_OF_DAY, "")
        known = ~names.str.to_lowercase().is_in(list(NUMBER_GAPS))
        dates = dates.zip_with(dates.str.contains(r"\d{4}"), dates.clear(len(dates)))
        readings = [dates.str.to_date(form, strict=False) for form in _DATE_FORMS]
        if (most := max(days.count() for days in readings)) <= _MOSTLY * int(known.sum()):
            return None
        whole = [days for days in readings if days.count() == most]
        if not whole[0].equals(whole[-1]):
            self.grid.doubt(
                f"The dates in {name!r}, such as {listing(names.filter(known)[:2].to_list())}, "
                "could have the day or the month first. Write them as 2024-12-31."
            )
        clock = names.str.extract_groups(_TIME_OF_DAY).struct.unnest().cast(pl.Float64)
        seconds = clock.fill_null(0).to_numpy() @ [3600, 60, 1]
        return np.append(whole[0].to_physical().to_numpy() + seconds / _DAY, np.nan)[places]

    def rewrite(self, column: pl.Series) -> None:
        """Put other cells in a column's place."""
        self.cells[column.name] = column
        for known in (self._codes, self._numbers, self._observed):
            known.pop(column.name, None)


def _as_days(numbers: np.ndarray) -> np.ndarray:
    """Days since 1970, from a spreadsheet's day numbers, from 20240131, or from a Unix time."""
    if (size := np.nanmax(numbers)) < 1e5:
        return numbers - _SHEET_EPOCH
    if size < 1e8:
        digits = pl.Series(numbers, nan_to_null=True).cast(pl.Int64).cast(pl.String)
        return digits.str.to_date("%Y%m%d", strict=False).cast(pl.Float64).to_numpy()
    return numbers / 1000 ** ((np.log10(size) - 8) // 3) / _DAY


def first_in(groups: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """For each of so many groups, the lowest of `rows` that belongs to it; -1 if none does."""
    none = np.iinfo(np.intp).max
    firsts = np.full(count, none)
    np.minimum.at(firsts, groups[rows], rows)
    return np.where(firsts == none, -1, firsts)
