"""One pass over a folder, for the rows that type its columns and the rows that its report shows."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.blocks.distributed import compute, tasks, tree
from gapmeans.blocks.iterate import progress
from gapmeans.blocks.sampling import lottery
from gapmeans.errors import InputError
from gapmeans.jobs.folders.parquet import ParquetFolder, Piece, read_piece
from gapmeans.messages import Part, Row
from gapmeans.results.diagnostics.findings import unnamed
from gapmeans.tables import ReadOptions, limits
from gapmeans.tables.grid import Grid
from gapmeans.tables.sources.layout import frame_grid

SAMPLE_ROWS, _SAMPLE_CELLS, _LEAST_ROWS = 20_000, 2_000_000, 500
_RUN = 64
"""Columns are typed from runs of this many rows, in which a row counter still counts up."""


class Sample(NamedTuple):
    """Some rows, and their places in the whole table."""

    cells: pl.DataFrame
    places: NDArray

    def take(self, which: NDArray) -> "Sample":
        return Sample(self.cells[which], self.places[which])

    def then(self, other: "Sample") -> "Sample":
        places = np.concatenate([self.places, other.places])
        return Sample(pl.concat([self.cells, other.cells], rechunk=True), places)

    def grid(self, folder: ParquetFolder) -> Grid:
        grid = frame_grid(self.cells, folder.index, ReadOptions())
        grid.is_sample = True
        return grid


def _essential_rows(categorical: Collection[str], rows: Sample) -> Sample:
    """The rows that a sample must not miss: each category's first, and each column's extremes."""
    found = [np.zeros(1, np.intp)]
    for column in rows.cells:
        cells, kind = unnamed(column), column.dtype
        if column.name in categorical or kind in (pl.String, pl.Categorical, pl.Boolean):
            # Past the limit, and a null, further categories change no decision.
            found.append(cells.arg_unique().sort().head(limits.MAX_CATEGORIES + 2).to_numpy())
        if kind.is_numeric() or kind == pl.String:
            if kind == pl.String:  # A cell such as ND lies below the lowest number or limit.
                cells = cells.str.strip_chars("<=≤ ").str.replace(",", ".", literal=True)
            numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
            found.append(np.array([numbers.arg_min() or 0, numbers.arg_max() or 0]))
    return rows.take(np.unique(np.concatenate(found)))


def _survey(
    schema: pl.Schema, categorical: Collection[str], rate: float, seed: int, piece: Piece
) -> tuple[Sample, Sample, Sample]:
    rows = Sample(read_piece(schema, piece), piece.start + np.arange(piece.length))
    runs = rows.take(np.flatnonzero(lottery(rows.places // _RUN, 0) < rate))
    uniform = rows.take(np.flatnonzero(lottery(rows.places, seed) < rate))
    return runs, uniform, _essential_rows(categorical, rows)


def _join(categorical: Collection[str], left: tuple, right: tuple) -> tuple:
    runs, uniform, essential = (a.then(b) for a, b in zip(left, right, strict=True))
    return runs, uniform, _essential_rows(categorical, essential)


def survey(folder: ParquetFolder, categorical: Collection[str], seed: int) -> tuple[Sample, Sample]:
    """Rows to type the columns by, with every category among them; and a uniform sample.

    `categorical` names the columns that hold categories even if they are numbers.
    """
    progress.debug("Sampling %d rows", folder.n_rows)
    rate = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // len(folder.schema), _LEAST_ROWS)) / folder.n_rows
    look = partial(_survey, folder.schema, categorical, rate, seed)
    graph, root = tree(partial(_join, categorical), tasks("sample", look, folder.pieces))
    runs, uniform, essential = compute(graph, root)[0]
    both = runs.then(essential)
    return both.take(np.unique(both.places, return_index=True)[1]), uniform


@contextmanager
def naming_files(folder: ParquetFolder, sample: Sample) -> Iterator[None]:
    """Make a message about a row of the sample name that row's file, and its number there."""

    def place(part: Part) -> Part:
        if not isinstance(part, Row):
            return part
        at = sample.places[part.number - 1]
        piece = folder.pieces[bisect_right(folder.pieces, at, key=lambda piece: piece.start) - 1]
        return piece.place(at - piece.start)

    try:
        yield
    except InputError as error:
        raise InputError(error.message.map(place)) from None
