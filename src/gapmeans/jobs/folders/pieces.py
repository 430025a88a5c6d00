"""What a worker does with one piece of a folder: type it, score it and write its results."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.data.weights import weight_sums
from gapmeans.errors import InputError
from gapmeans.estimators.base import Clusterer
from gapmeans.jobs.folders.parquet import Piece, read_piece
from gapmeans.jobs.outputs import BY_ROW, Scored
from gapmeans.messages import Option
from gapmeans.results.diagnostics.assessment import assess, given_labels, learnt_from
from gapmeans.results.diagnostics.findings import members_of
from gapmeans.results.diagnostics.treatment import treatment
from gapmeans.results.inference.draws import Draws
from gapmeans.tables import ColumnRule, Table, apply_rules
from gapmeans.tables.columns.rules import Typed, as_cells, read_categories
from gapmeans.tables.writing.atomic import replacing, stage

_SCORED_CELLS = 2**17
"""Scoring takes some hundreds of bytes a cell, so a piece is scored in runs of this many."""


def _typed(cells: pl.DataFrame, rules: Sequence[ColumnRule], piece: Piece | None) -> Typed:
    typed = apply_rules(cells, rules)
    if piece and typed.unreadable:
        name, (index, *_) = next(iter(typed.unreadable.items()))
        raise InputError(
            f"{piece.place(index)}, column {name!r}: {cells[index, name]!r} is not a finite "
            "number. Correct it, or read it as a gap with ",
            Option("missing_values"),
            ".",
        )
    return typed


def _weights(cells: pl.DataFrame, rule: ColumnRule, piece: Piece | None) -> NDArray:
    """In a sample, a bad weight counts as 0 until its piece is read."""
    weights = apply_rules(cells, [rule]).values.to_series().to_numpy()
    is_empty = cells.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    weights = np.where(is_empty, 0.0, weights)
    if piece and len(bad := np.flatnonzero(~(weights >= 0))):
        fault = "negative" if weights[bad[0]] < 0 else "missing, or not a finite number"
        raise InputError(
            f"{piece.place(bad[0])}, column {rule.name!r}: the weight is {fault}. "
            "Give a number of 0 or more."
        )
    return np.fmax(weights, 0.0)


@dataclass(frozen=True)
class Reader:
    """Types any rows of a folder as its sample was typed."""

    schema: pl.Schema
    pattern: Table
    """The sample's table, without its rows."""
    label_rule: ColumnRule | None
    max_missing: float | None

    @classmethod
    def like(cls, table: Table, max_missing: float | None) -> "Reader":
        """The reader that repeats the decisions in `table`."""
        rule = None
        if table.labels is not None:
            classes = tuple(table.labels.drop_nulls().unique().sort())
            rule = ColumnRule(name=table.labels.name, kind="category", categories=classes)
        return cls(table.cells.schema, table.take([]), rule, max_missing)

    def typed(self, cells: pl.DataFrame, places: NDArray, piece: Piece | None = None) -> Table:
        """Rows as a table. In a piece, a cell that should be a number and is not is refused."""
        pattern, by_name, rule = self.pattern, cells.to_dict(), self.label_rule
        used = pl.DataFrame({name: by_name[source] for name, source in pattern.sources.items()})
        typed = _typed(used, pattern.rules, piece)
        labels = read_categories(as_cells(by_name[rule.name]), rule)[0] if rule else None
        table = replace(pattern, values=typed.values, low=typed.low, high=typed.high)
        table = replace(table, cells=cells, labels=labels, row_numbers=places + 1)
        aside = {
            option: Table.of(_typed(cells, own.rules, piece), own.rules, table.row_numbers)
            for option, own in pattern.aside.items()
        }
        table = replace(table, aside=aside).with_skips(pattern.skips)
        if pattern.weights_rule:
            table = replace(table, weights=_weights(cells, pattern.weights_rule, piece))
        return table

    def table(self, piece: Piece) -> Table:
        """A piece, read and typed."""
        cells = read_piece(self.schema, piece)
        return self.typed(cells, piece.start + np.arange(piece.length), piece)

    def values(self, piece: Piece) -> Any:
        """A piece's part of the `X` of a fit."""
        return learnt_from(self.table(piece), self.max_missing).dataset

    def labels(self, piece: Piece) -> NDArray | None:
        """Its part of the `y`."""
        return given_labels(learnt_from(self.table(piece), self.max_missing))

    def weights(self, factor: float, piece: Piece) -> NDArray | None:
        """Its part of the weights, times a factor."""
        weights = learnt_from(self.table(piece), self.max_missing).weights
        return None if weights is None else weights * factor

    def weight_sums(self, piece: Piece) -> NDArray:
        """What its weights add to Kish's factor."""
        rule = self.pattern.weights_rule
        assert rule is not None
        return weight_sums(_weights(read_piece(self.schema, piece), rule, piece))

    def count(self, piece: Piece) -> int:
        """How many of its rows are learnt from."""
        return len(self.values(piece))


class Tally(NamedTuple):
    """What comes back from scoring a piece."""

    sizes: NDArray
    statuses: Counter[str]
    cells: NDArray
    schemas: Mapping[str, pl.Schema]
    """Of each file that was written."""


def score(
    reader: Reader,
    estimator: Clusterer,
    keys: pl.Series,
    draws: Draws,
    piece: Piece,
    targets: Mapping[str, Path],
) -> Tally:
    """Count a piece's clusters and statuses, and write its part of each table in `targets`."""
    whole, step = reader.table(piece), max(_SCORED_CELLS // len(reader.pattern.rules), 1)
    frames: dict[str, list[pl.DataFrame]] = {name: [] for name in targets}
    sizes, statuses = np.zeros(len(keys), np.int64), Counter[str]()
    for at in range(0, piece.length, step):
        table = whole.take(np.arange(at, min(at + step, piece.length)))
        found = assess(estimator, table, reader.max_missing)
        for name, made in frames.items():
            made.append(
                BY_ROW[name].make(Scored(table, found, keys, piece.start + at, draws=draws))
            )
        members = members_of(found.labels, found.status, estimator.preprocessing.has_noise)
        sizes += np.bincount(members + 1, minlength=len(keys) + 1)[1:]
        statuses.update(dict(found.status.value_counts().iter_rows()))
    schemas = {}
    for name, path in targets.items():
        write_part(frame := pl.concat(frames.pop(name), how="vertical_relaxed"), path)
        schemas[name] = frame.schema
    cells = treatment(estimator).count_cells(whole.values, whole.bounded_cells(), whole.unasked())
    return Tally(sizes, statuses, cells, schemas)


def write_part(frame: pl.DataFrame, path: Path) -> None:
    """Write one file whole or not at all, so that the task is safe to repeat."""
    # A worker that does not share the folder must not make one of its own.
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {str(path)!r}. Every worker must be able to write there.")
    frame.write_parquet(content := io.BytesIO())
    with replacing(path.parent, draft=f".{path.stem}") as new:
        stage(new, {path.name: content.getvalue()})


def retype_part(path: Path, schema: pl.Schema) -> None:
    """Give a written file the types of its fellows."""
    frame = pl.read_parquet(path, glob=False, hive_partitioning=False)
    write_part(pl.DataFrame([column.cast(schema[column.name]) for column in frame]), path)
