"""Notice a long table that is about to be clustered line by line."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from gapmeans.messages import Message, Option
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.pivot.axes import VISIT_NAME
from gapmeans.tables.pivot.lines import Lines
from gapmeans.tables.pivot.results import holds_units, is_value_name
from gapmeans.tables.remarks import advice
from gapmeans.tables.text import listing, name_words

_ANALYTE_NAME = re.compile(
    r"\b(?:analyte|param(?:eter|cd)?|variable|measure|test|indicator|characteristic|determinand)\b"
)
_SUBJECTS, _COLUMNS = 300, 30
"""So many of each are looked at. A long table is narrow."""
_LEAST_LINES = 1.5
_NEARLY_ALL = 0.95
_OTHER_SCALE = 5


def notice_long(
    grid: Grid,
    options: ReadOptions,
    ids: Sequence[str],
    clustered: Collection[str],
    forced: Collection[str],
) -> None:
    """Hint at `pivot` if one of `ids` names subjects that have a line for each visit or analyte.

    If a `clustered` column mixes analytes, that is a doubt, unless the column is `forced`.
    """
    for id in ids[:3]:
        lines = _some_subjects(grid, options, id)
        if lines is None or (key := _find_key(lines)) is None:
            continue
        mend = Message(Option("id", id), " and ", Option("pivot", key))
        mixed = None if _is_visit(key) else _mixed(lines, key, clustered)
        if mixed and mixed not in forced:
            grid.doubt(
                f"The table is long: column {mixed!r} mixes the results for "
                f"{listing(lines.codes(key).names.to_list())}, which cannot be compared. For a row "
                f"for each {id!r}, give ",
                mend,
                ".",
                advice("To cluster the lines as they are, name their columns in", "use"),
            )
        else:
            grid.hint(
                f"The table is long: each {id!r} has a line for each {key!r}, and the lines were "
                "clustered. To cluster the subjects, give ",
                mend,
                ".",
            )
        return


def _some_subjects(grid: Grid, options: ReadOptions, id: str) -> Lines | None:
    """All the lines of the first subjects, if they have several each."""
    column = grid.cells.to_dict()[id].alias("id")
    if column.dtype.is_nested():
        return None
    first = column.head(50 * _SUBJECTS).drop_nulls().unique(maintain_order=True).head(_SUBJECTS)
    rows = column.is_in(first.implode()).arg_true().to_numpy()
    if len(first) < 5 or len(rows) < _LEAST_LINES * len(first):
        return None
    names = dict.fromkeys([id, *grid.cells.columns[:_COLUMNS]])
    cells = pl.DataFrame([column.gather(rows) for column in grid.cells if column.name in names])
    sample = Grid(cells, grid.row_numbers[rows], grid.sep, grid.from_text)
    return Lines(sample, id, options)


def _is_visit(name: str) -> bool:
    return bool(VISIT_NAME.search(name_words(name)))


def _find_key(lines: Lines) -> str | None:
    """The column that tells a subject's lines apart. One that is named as such goes first."""
    names = [name for name in lines.cells if name != lines.id]
    named = [name for name in names if _is_visit(name) or _ANALYTE_NAME.search(name_words(name))]
    # A number that merely recurs in each batch of a table is no subject.
    together = np.count_nonzero(np.diff(lines.subject)) < 1.1 * len(lines.subjects)
    most = np.bincount(lines.subject + 1)[1:].max(initial=0)
    for name in dict.fromkeys([*named, *(names if together else ())]):
        levels, codes = lines.codes(name)
        pairs = np.unique((lines.subject * np.int64(len(levels)) + codes)[codes >= 0])
        is_shared = len(levels) <= 2 * most
        if len(pairs) >= _NEARLY_ALL * len(codes) and (is_shared or (name in named and together)):
            return name
    return None


def _mixed(lines: Lines, key: str, clustered: Collection[str]) -> str | None:
    """The one column of numbers, if it holds unlike things that `key` names."""
    codes = lines.codes(key).of_lines
    varying = [
        name
        for name in lines.cells
        if name not in (key, lines.id)
        and not lines.is_constant(name, lines.subject, len(lines.subjects))
    ]
    numeric = [name for name in varying if name in clustered and lines.numbers(name) is not None]
    numeric = [name for name in numeric if is_value_name(name)] or numeric
    if len(numeric) != 1 or (numbers := lines.numbers(numeric[0])) is None:
        return None
    if _ANALYTE_NAME.search(name_words(key)) and is_value_name(numeric[0]):
        return numeric[0]
    if any(holds_units(lines, name) for name in varying):
        return numeric[0]
    sizes = pl.DataFrame({"level": codes, "size": np.abs(numbers)}).drop_nans()
    typical = sizes.group_by("level").median()["size"].to_numpy()
    is_unlike = lines.numbers(key) is None and typical.max() > _OTHER_SCALE * typical.min()
    return numeric[0] if is_unlike else None
