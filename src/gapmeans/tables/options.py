"""The options that override what the reader would decide."""

import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gapmeans.errors import InputError, nearest
from gapmeans.messages import Option
from gapmeans.tables.text import find_columns, listing, match_columns, match_pattern

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is left unset is decided from the table itself.

    Rows count from 1 as a spreadsheet shows them, title and blank rows included. A list of columns
    may hold patterns such as "LFQ*".

    Parameters
    ----------
    sep
        One character, or "tab", "semicolon", "bar", "comma" or "space".
    decimal
        "." or ",".
    encoding
        Any codec that Python knows.
    header_row
        The row of column names; 0 means that there is none.
    sheet
        A sheet's name, or its number counting from 1.
    missing_values
        Further spellings of a gap, for every column or as `COLUMN=VALUE`; or a
        mapping from columns to their spellings. If it is empty, or holds a number for every
        column, no other number is taken for a gap code.
    categorical
        Columns to read as categories, whatever they hold.
    ordinal
        Columns of ordered levels. Text is ordered by a leading number or a common scale.
    continuous
        Columns of numbers to model as measurements, however few values they take.
    skip_rows
        Rows to leave unread, such as a row of totals.
    as_typed
        Columns in which no number is taken for a gap code, no category for a gap, and
        no two letter cases for one category.
    order
        The levels of a scale from the lowest, as a mapping from columns to lists, or as texts
        such as "q*=never<sometimes<always".
    transpose
        Cluster the columns. The other options name the columns that this gives, but
        `header_row` and `skip_rows` count the file's rows.

    Examples
    --------
    >>> from gapmeans.tables import ReadOptions, read_table
    >>> table = read_table("examples/wells.csv", ReadOptions(skip_rows=[2, 3]), id="well")
    >>> table.values.height
    298
    """

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | int | None = None
    missing_values: Sequence[str | float] | Mapping[str, Any] | None = None
    categorical: Sequence[str] = ()
    skip_rows: Sequence[int] = ()
    as_typed: Sequence[str] = ()
    ordinal: Sequence[str] = ()
    continuous: Sequence[str] = ()
    transpose: bool = False
    order: Sequence[str] | Mapping[str, Sequence[Any]] = ()

    def __post_init__(self) -> None:
        if self.sep is not None:
            sep = {**SEPARATORS, r"\t": "\t"}.get(self.sep.lower(), self.sep)
            if len(sep.encode()) != 1 or sep in '"\r\n':
                raise InputError(
                    Option("sep"),
                    f" takes one plain character or one of {', '.join(SEPARATORS)}, "
                    f"not {self.sep!r}.",
                )
            object.__setattr__(self, "sep", sep)
        if self.decimal not in (None, ".", ","):
            raise InputError(Option("decimal"), f" takes '.' or ',', not {self.decimal!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise InputError(
                Option("header_row"), " counts from 1, and takes 0 for a file with no header."
            )
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
            except LookupError:
                raise InputError(
                    Option("encoding", self.encoding), " is unknown. Try utf-8, utf-16 or cp1252."
                ) from None
        if (given := self.missing_values) is not None:
            if isinstance(given, Mapping):
                given = [f"{name}={word}" for name in given for word in as_names(given[name])]
            words = tuple(word for word in as_names(given) if word.strip())
            object.__setattr__(self, "missing_values", words)
        for name in ("categorical", "ordinal", "continuous", "as_typed"):
            object.__setattr__(self, name, as_names(getattr(self, name)))
        if isinstance(scales := self.order, Mapping):
            scales = [order_text(columns, levels) for columns, levels in scales.items()]
        object.__setattr__(self, "order", as_names(scales))
        self.orders()

    def orders(self) -> list[tuple[str, list[str]]]:
        """Return each entry of `order` as its list of columns and its levels."""
        return [_parse_order(text) for text in as_names(self.order)]

    def gap_words(self, columns: Sequence[str], strict: bool = True) -> dict[str, tuple[str, ...]]:
        """Return the `missing_values` of each column, and under "" those that hold for all.

        If `strict`, refuse one that seems to misspell a column.
        """
        words: dict[str, list[str]] = {name: [] for name in ("", *columns)}
        for word in as_names(self.missing_values):
            splits = [(word[:i].strip(), word[i + 1 :]) for i, c in enumerate(word) if c == "="]
            first = splits[0][0] if splits else ""
            matches = match_columns([name for name, _ in splits], columns)
            if own := [(matches[name], value) for name, value in splits if name in matches]:
                words[own[-1][0]].append(own[-1][1].strip())
            elif several := match_pattern(first, columns):
                for name in several:
                    words[name].append(splits[0][1].strip())
            elif strict and first[:1].isalpha() and (hint := nearest(first, columns)):
                raise InputError(
                    Option("missing_values"), f" names {first!r}, which is not a column.{hint}"
                )
            else:
                words[""].append(word)
        return {name: (*words[""], *(own if name else ())) for name, own in words.items()}


def order_text(columns: Any, levels: Any) -> str:
    """Write an entry of `order`. A backslash keeps an = in a name, and a < in a level."""
    if not isinstance(levels, str):
        levels = "<".join(re.sub(r"(\\|(?<=.)<)", r"\\\1", level) for level in as_names(levels))
    return re.sub(r"([=\\])", r"\\\1", ",".join(as_names(columns))) + "=" + levels


def _parse_order(text: str) -> tuple[str, list[str]]:
    """A < that starts a level is part of it, as in "age=<20<20-39<40+"."""
    found = re.fullmatch(r"((?:\\.|[^=])+)=(.*)", text, re.DOTALL)
    parts = re.findall(r"(\s*<?(?:\\.|[^<])+)<?", found[2], re.DOTALL) if found else []
    columns, *levels = (
        re.sub(r"\\([\\<=])", r"\1", part).strip() for part in (found[1] if found else "", *parts)
    )
    if len(set(levels)) < max(2, len(levels)) or not all(levels):
        raise InputError(
            Option("order"),
            " takes columns and two or more different levels, as in 'size=small<medium<large', "
            f"not {text!r}.",
        )
    return columns, levels


def as_names(names: Iterable[object] | str | float | None) -> tuple[str, ...]:
    """Return one name, several names or none as a tuple of text."""
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (str(names),)
    return tuple(str(name) for name in names)


def find_column(given: Any, columns: Sequence[str], option: Option) -> str | None:
    """Return the one column that an option names, if it is given."""
    found = find_columns(as_names(given), columns, option)
    if found[1:]:
        raise InputError(option, f" takes one column, not {listing(found)}.")
    return next(iter(found), None)
