"""A table's cells as its source gave them, before they are typed."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gapmeans.messages import Message, Option, Row
from gapmeans.tables.coded import Coded
from gapmeans.tables.remarks import Remarks
from gapmeans.tables.text import NUMBER_GAPS, fold

SPLIT_WRONGLY = Message(
    " If the file was split wrongly, set ", Option("sep"), " or ", Option("header_row"), "."
)


@dataclass
class Grid(Remarks):
    """Named columns of cells that are not yet typed, and each row's number in its source."""

    cells: pl.DataFrame
    row_numbers: np.ndarray
    sep: str | None = None
    # In a text file or a sheet, unlike a typed source, a word such as NA can be a gap.
    from_text: bool = False
    # A workbook's numbers arrive as text with a decimal point, whatever its text cells use.
    from_workbook: bool = False
    # A bare array holds measurements only.
    from_array: bool = False
    # The leading columns that were a data frame's index, which is never clustered.
    index: tuple[str, ...] = ()
    # The rows of a sample cannot be named in `skip_rows`.
    is_sample: bool = False
    transposed: bool = False
    # The columns that the source declares "ordinal" or "categorical".
    kinds: dict[str, str] = field(default_factory=dict)
    # The columns of codes, and of dates that are stored as numbers. `cells` may show their names.
    coded: dict[str, Coded] = field(default_factory=dict)
    # The numbers of a file's rows of empty cells, which are not among `cells`.
    empty_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    # The reason, for each column that its source shows to be of no use.
    unusable: dict[str, str] = field(default_factory=dict)
    # The column that the source declares to hold the rows' weights.
    weights: str | None = None
    # Where else the table might be, for the message that no column is left.
    elsewhere: str = ""
    # For each column that a pivot made, the number of the line that each cell came from.
    lines: dict[str, np.ndarray] = field(default_factory=dict)

    def row(self, index: int, column: str = "") -> Row:
        return Row(int(self.lines.get(column, self.row_numbers)[index]))

    def with_spellings(self, words: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        """Return each column's words with the label of each code among them, and the reverse."""
        return words | {name: c.with_spellings(words[name]) for name, c in self.coded.items()}

    def has_only_gaps(self, index: int) -> bool:
        """Tell whether each cell of a row is null, or is spelt as a gap among numbers is."""
        cells = self.cells.row(index)
        return all(cell is None or fold(str(cell)) in NUMBER_GAPS for cell in cells)

    def or_skip(self, index: int, column: str = "") -> str:
        """The last of the mends for a row, where it applies."""
        skip = Option("skip_rows", (self.row(index, column).number,))
        return (
            ""
            if self.is_sample or self.transposed
            else Message(", or leave the row out with ", skip)
        )
