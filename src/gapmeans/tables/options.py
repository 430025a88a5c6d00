"""The options that override what the reader would decide."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gapmeans.errors import InputError

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is left unset is decided from the table itself.

    Rows count from 1 as a spreadsheet shows them, title and blank rows included.

    Attributes:
        sep: One character, or "tab", "semicolon", "bar", "comma" or "space".
        decimal: "." or ",".
        encoding: Any codec that Python knows.
        header_row: The row of column names; 0 means that there is none.
        sheet: A sheet's name, or its number counting from 1.
        missing_values: Further spellings of a gap. If it holds a number, or is empty, no other
            number is taken for a gap code.
        categorical: Columns to read as categories, whatever they hold.
        skip_rows: Rows to leave unread, such as a row of totals.
    """

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | int | None = None
    missing_values: Sequence[str | float] | None = None
    categorical: Sequence[str] = ()
    skip_rows: Sequence[int] = ()

    def __post_init__(self) -> None:
        if self.sep is not None:
            sep = {**SEPARATORS, r"\t": "\t"}.get(self.sep.lower(), self.sep)
            if len(sep.encode()) != 1 or sep in '"\r\n':
                raise InputError(
                    f"--sep takes one plain character or one of {', '.join(SEPARATORS)}, "
                    f"not {self.sep!r}."
                )
            object.__setattr__(self, "sep", sep)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise InputError("--header-row counts from 1, and takes 0 for a file with no header.")
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
            except LookupError:
                raise InputError(
                    f"--encoding {self.encoding!r} is unknown. Try utf-8, utf-16 or cp1252."
                ) from None
        if self.missing_values is not None:
            words = tuple(word for word in as_names(self.missing_values) if word.strip())
            object.__setattr__(self, "missing_values", words)
        object.__setattr__(self, "categorical", as_names(self.categorical))


def as_names(names: Iterable[object] | str | float | None) -> tuple[str, ...]:
    """Return one name, several names or none as a tuple of text."""
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (str(names),)
    return tuple(str(name) for name in names)
