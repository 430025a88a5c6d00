"""Numbers as people write them: decimal marks, thousands separators and unit signs."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from gapmeans.tables.forms import durations, numbered
from gapmeans.tables.text import NUMBER_GAPS, fold

Mark = Literal[".", ","]

_SIGNS = "%‰$€£¥₹₩₽₺₪฿¢"
_SIGN = f"[{_SIGNS}]"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_NUMBER = {
    mark: (
        rf"^[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} '’][0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}})"  # 12,34,567 in India
        rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}$"
    )
    for mark, other in (".,", ",.")
}
_MATCH = {mark: re.compile(pattern).match for mark, pattern in _NUMBER.items()}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_ANY_SIGN = re.compile(rf"\s*{_SIGN}\s*")
_UNIT = re.compile(rf"^[(+\-−]?({_SIGN} ?)|( ?{_SIGN})\)?$")
_WORD_UNIT = re.compile(r"[+\-−]?\d(?:[\d.,'’]|\s(?=\d))*(\s?(?:[^\W\d]|°)[\w°/^·%]{0,11})")
_GROUPING = re.compile(r"\d([.,'’ ])\d{3}")
_NEGATIVE = r"^\((.*)\)$|^(.*[.,][0-9]{2})-$"
_SAMPLE = 50


class Notation(BaseModel):
    """How a column writes its numbers. `12%` is 12 and `$2` is 2.

    Every grouping of thousands that suits the decimal mark is read; `thousands` is the one seen.

    Attributes:
        flags: A statistical office's letters may follow a number, as in `12.3 b`.
        lab_flags: A laboratory's may, as in `1.0 U` and `1.2 J`.
        accounting: A negative number stands in brackets.
        duration: The form in which it writes lengths of time, whose numbers are seconds.
        labels: The numbers of a scale that are typed with words: `0 - not at all`, `5 or more`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    decimal: Mark = "."
    thousands: str = ""
    prefix: str = ""
    suffix: str = ""
    flags: bool = False
    lab_flags: bool = False
    accounting: bool = False
    duration: durations.Form | None = None
    labels: tuple[str, ...] = ()

    @property
    def unit(self) -> str:
        """The unit sign, on whichever side it stands."""
        return (self.prefix or self.suffix).strip()

    def with_marks(self, other: "Notation") -> "Notation":
        """This notation with the decimal mark, the grouping and the unit of another."""
        marks = other.model_dump(include={"decimal", "thousands", "prefix", "suffix"})
        return self.model_copy(update=marks)


def looks_numeric(cell: str) -> bool:
    """Tell whether one cell is a number in any notation."""
    if _ANY_NUMBER.match(cell):
        return True
    bare = _ANY_SIGN.sub("", fold(cell)).replace("−", "-").removeprefix("'")
    return bool(_ANY_NUMBER.match(re.sub(_NEGATIVE, r"\1\2", bare)))


def plain_numbers(
    columns: Sequence[pl.Series], with_commas: Container[str] = ()
) -> dict[str, pl.Series]:
    """Cast the text columns to numbers in parallel; a cell that needs more than that is null.

    `with_commas` names columns that are known to have decimal commas.
    """
    text = pl.DataFrame([column for column in columns if column.dtype == pl.String])
    return text.select(
        _cast(pl.nth(position), "," if name in with_commas else ".").alias(name)
        for position, name in enumerate(text.columns)
    ).to_dict()


def _cast(cell: pl.Expr, decimal: Mark) -> pl.Expr:
    if decimal == ".":
        return cell.cast(pl.Float64, strict=False)
    number = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return pl.when(~cell.str.contains(".", literal=True)).then(number)


def odd_cells(text: pl.Series, plain: pl.Series, gap_words: Iterable[str]) -> np.ndarray:
    """Return the indices of cells that are neither a plain number nor a gap."""
    if plain.null_count() == text.null_count():
        return np.empty(0, np.intp)
    rows = np.flatnonzero(plain.is_null().to_numpy() & text.is_not_null().to_numpy())
    cells = text.gather(rows)
    gaps = NUMBER_GAPS | {fold(word) for word in gap_words}
    # Most often one or two spellings of a gap are all there is.
    spellings = set(cells.head(_SAMPLE))
    if all(fold(cell) in gaps for cell in spellings) and cells.is_in(list(spellings)).all():
        return np.empty(0, np.intp)
    return rows[~cells.str.strip_chars().str.to_lowercase().is_in(list(gaps)).to_numpy()]


def read_numbers(
    text: pl.Series, plain: pl.Series, odd: np.ndarray, notation: Notation
) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's numbers, with NaN for gaps, and the indices of its unreadable cells.

    `plain` and `odd` come from `plain_numbers` and `odd_cells`. The cheapest reading goes first,
    and each later one sees only the cells that are left.
    """
    numbers = plain.to_numpy(writable=True)
    rows = odd
    for read in (_read_simple, _read_any):
        if len(rows):
            cells = text.gather(rows).to_frame("cell")
            numbers[rows] = cells.select(read(pl.col("cell"), notation)).to_series().to_numpy()
            rows = rows[np.isnan(numbers[rows])]
    if notation.unit == "%":
        # A bare 0.12 among percentages could be 0.12% or 12%.
        bare = np.abs(plain.to_numpy())
        rows = np.union1d(rows, np.flatnonzero((bare > 0) & (bare < 1)))
        numbers[rows] = np.nan
    return numbers, rows


def _read_simple(cell: pl.Expr, notation: Notation) -> pl.Expr:
    bare = cell.str.strip_chars()
    if notation.unit:
        bare = bare.str.strip_prefix(notation.prefix).str.strip_suffix(notation.suffix)
    return _cast(bare, notation.decimal)


def _read_any(cell: pl.Expr, notation: Notation) -> pl.Expr:
    bare = _bare(cell, pl.escape_regex(unicodedata.normalize("NFKC", notation.unit)))
    grouping = "[, '’]" if notation.decimal == "." else "[. '’]"
    digits = bare.str.extract(_NUMBER[notation.decimal], 0).str.replace_all(grouping, "")
    return digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _bare(cell: pl.Expr, sign: str) -> pl.Expr:
    """Take the unit sign off. (12), 12.00- and a typeset −12 are negative, and $- is 0."""
    bare = cell.str.normalize("NFKC").str.strip_chars().str.strip_prefix("'")
    bare = bare.str.replace_all("−", "-", literal=True)
    if sign:
        bare = bare.str.replace(rf"^([(+-]?){sign}\s*|\s*{sign}(\)?)$", "${1}${2}")
        bare = bare.str.replace(r"^-\s*$", "0")
    return bare.str.replace(_NEGATIVE, "-${1}${2}")


def starts_with_decimal_commas(text: pl.Series) -> bool:
    """Tell cheaply whether a column's first cells prove a decimal comma, and none a point."""
    head = [cell for cell in text.head(_SAMPLE).to_list() if cell]
    if "." in "".join(head):
        return False
    return any("," in cell and _MATCH[","](cell) and not _MATCH["."](cell) for cell in head)


def decimal_evidence(text: pl.Series) -> tuple[Mark | None, int | None]:
    """Return the decimal mark that a column's cells prove, or else a cell that has two readings.

    `2,5` and `1.234,5` prove a comma. `1,500` and `1.500` prove nothing.
    """
    head = [cell for cell in text.head(_SAMPLE).to_list() if cell and not cell.isdecimal()][:10]
    point, comma = (np.array([bool(_MATCH[mark](cell)) for cell in head], bool) for mark in ".,")
    if (point == comma).all():
        cell = pl.col("cell")
        marked = text.to_frame("cell").with_row_index("row").filter(cell.str.contains("[.,]"))
        if marked.is_empty():
            return None, None
        bare = marked.select(_bare(cell, _SIGN)).to_series()
        point, comma = (bare.str.contains(_NUMBER[mark]).to_numpy() for mark in ".,")
        if (point == comma).all():
            return None, marked["row"][int(point.argmax())] if point.any() else None
    return ("." if point.sum() >= comma.sum() else ","), None


def split_unit(text: pl.Series, odd: np.ndarray) -> tuple[pl.Series, str]:
    """Return a column without the unit, such as " mm", of all its odd cells; and that unit."""
    first = _WORD_UNIT.fullmatch(text[int(odd[0])].strip()) if len(odd) else None
    if first is None or looks_numeric(first[0]):
        return text, ""
    with_unit = rf"^\s*([+\-−]?\d[\d.,'’\s]*?)\s*{pl.escape_regex(first[1].strip())}\s*$"
    if not text.gather(odd).str.contains(with_unit).all():
        return text, ""
    return text.str.replace(with_unit, "${1}"), first[1]


def find_notation(text: pl.Series, odd: np.ndarray, decimal: Mark) -> Notation:
    """Return the marks and signs of a column, given its decimal mark and its odd cells."""
    if not len(odd):
        return Notation(decimal=decimal)
    cells = text.gather(odd)
    signed = cells.filter(cells.str.contains(_SIGN)).head(_SAMPLE)
    units = [unit.groups("") for cell in signed if (unit := _UNIT.search(_tidy(cell)))]
    prefix, suffix = max(units, key=units.count, default=("", ""))
    marks = (mark for cell in text.head(_SAMPLE * 4) for mark in _GROUPING.findall(_tidy(cell)))
    thousands = next((mark for mark in marks if mark != decimal), "")
    return Notation(decimal=decimal, thousands=thousands, prefix=prefix, suffix=suffix)


def _tidy(cell: str | None) -> str:
    return unicodedata.normalize("NFKC", cell or "").strip()


def write_numbers(numbers: pl.Series, notation: Notation) -> pl.Series:
    """Return numbers as text in a notation, with every digit, in a form that has one reading."""
    if form := notation.duration:
        seconds = numbers.cast(pl.Float64).fill_nan(None)
        written = [s if s is None else durations.write_duration(s, form) for s in seconds]
        return pl.Series(numbers.name, written, pl.String)
    text = numbers.cast(pl.Float64).cast(pl.String).str.strip_suffix(".0")
    if notation.labels:
        text = text.replace({str(numbered.level_of(cell)): cell for cell in notation.labels})
    elif notation.decimal == "," or notation.thousands:
        text = text.str.replace(r"(\.\d{3})$", "${1}0")  # 1,234 could be read as thousands
        text = text.str.replace(".", notation.decimal, literal=True)
    if notation.accounting:
        text = text.str.replace("^-(.*)", "(${1})")
    if notation.prefix:
        text = text.str.replace("^(-?)", "${1}" + notation.prefix.replace("$", "$$"))
    return text + notation.suffix if notation.suffix else text
