"""The typed table."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from gapmeans.data.bounded import Bounded
from gapmeans.data.dataset import Column, Dataset, limits_of
from gapmeans.tables.columns.rules import ColumnRule, Typed, bounded_at, exact_values
from gapmeans.tables.pivot.description import Pivot
from gapmeans.tables.skip_rules import SkipRule, unasked_among


@dataclass(frozen=True)
class Table:
    """A table, read and typed. Every frame and series has one row for each row of the input.

    Attributes:
        cells: Every column as it was typed: text from text files and workbooks, and otherwise
            the source's own types.
        values: One column for each rule, Float64 or String, with null for gaps and bounded cells.
        rules: How each column of `values` was typed.
        row_numbers: Each row's number in the source, as messages give it.
        labels: The classes as text, with null where a row has none.
        left_out: The reason, for each column of `cells` that is neither used nor the labels.
        excluded: Those of `left_out` that an option left out, not the reader.
        notices: What was decided, a sentence each. `left_out` is not repeated here.
        hints: Those of the notices that suggest an option, and decide nothing.
        changes: Those of the notices that tell how a cell or a row is read, for Python to warn of.
        from_text: The source was a text file or a workbook, whose cells have no types.
        index: The leading columns of `cells` that were a data frame's index.
        absent: The rules that found no column; their values are all gaps.
        sources: The name in `cells` of each column of `values` that is not absent.
        low, high: The limits of cells such as `<0.5`, with null where a cell has no such limit.
            Both have just those columns of `values` that have a bounded cell, perhaps none.
        weights: Each row's weight, from the column of `cells` that `weights_rule` types.
        subjects: A number for each row's subject, if some rows share an identifier.
        aside: For `describe` and `covariates`, the columns that it names, as a table of their own.
        transposed: The rows are the source's columns, and `row_numbers` their places there.
        pivot: How a long table became this one. `row_numbers` are the subjects' first lines.
        skips: Which answers skip which questions.
    """

    cells: pl.DataFrame
    values: pl.DataFrame
    rules: tuple[ColumnRule, ...]
    row_numbers: np.ndarray
    labels: pl.Series | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    excluded: frozenset[str] = frozenset()
    notices: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    from_text: bool = False
    index: tuple[str, ...] = ()
    absent: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    low: pl.DataFrame = field(default_factory=pl.DataFrame)
    high: pl.DataFrame = field(default_factory=pl.DataFrame)
    weights: np.ndarray | None = None
    weights_rule: ColumnRule | None = None
    subjects: np.ndarray | None = None
    aside: dict[str, "Table"] = field(default_factory=dict)
    transposed: bool = False
    pivot: Pivot | None = None
    skips: tuple[SkipRule, ...] = ()

    @classmethod
    def of(cls, typed: Typed, rules: Iterable[ColumnRule], rows: NDArray, **more: Any) -> "Table":
        """Typed cells under their row numbers. It has no `cells`, unless they are given."""
        own = {name: getattr(typed, name) for name in ("values", "low", "high")}
        own["cells"] = pl.DataFrame()
        return cls(rules=tuple(rules), row_numbers=rows, **(own | more))

    @cached_property
    def dataset(self) -> Dataset:
        """The `X` of an estimator. Each column is what its rule says, however its cells look."""
        cells: NDArray | list[Column]
        if all(rule.kind == "number" for rule in self.rules):
            cells = self.values.clone().to_numpy()  # The frame itself may be being pickled.
        else:
            cells = list(map(_column, self.values, self.rules))
        limits = limits_of(Bounded(self.values, self.low, self.high)) if self.low.width else None
        return Dataset(tuple(self.values.columns), cells, limits)

    def bounded_cells(self) -> dict[str, NDArray]:
        """Which cells are bounded, in the columns that have any."""
        return {name: ~np.isnan(cells) for name, cells in bounded_at(self.low, self.high).items()}

    def blanks(self, names: Collection[str]) -> dict[str, NDArray]:
        """Which cells of some columns have no answer.

        A cell such as <0.5 is one. So is a tick, in any of the boxes that one column makes.
        """
        columns, bounded = self.values.to_dict(), self.bounded_cells()
        blanks: dict[str, NDArray] = {}
        for rule in self.rules:
            cells = columns[rule.name].alias("cell")
            if rule.blank:
                blank = (cells.fill_null(rule.blank) == rule.blank).to_numpy()
                blanks[rule.column] = blanks.get(rule.column, True) & blank
            elif rule.name in names:
                blanks[rule.name] = cells.is_null().to_numpy() & ~bounded.get(rule.name, np.False_)
        return {rule.name: blanks[rule.column] for rule in self.rules if rule.name in names}

    def unasked(self, fills: pl.DataFrame | None = None) -> dict[str, NDArray]:
        """Which blanks were never asked, in the columns that have a skip rule.

        With `fills`, an answer that is itself a gap counts as it is filled.
        """
        if not self.skips:
            return {}
        gates, given = self.values.to_dict(), {} if fills is None else fills.to_dict()
        for name in {rule.gate for rule in self.skips} & given.keys():
            gates[name] = gates[name].alias("cell").fill_null(given[name].alias("fill"))
        return unasked_among(self.blanks({rule.column for rule in self.skips}), gates, self.skips)

    def agreeing(self, fills: pl.DataFrame) -> pl.DataFrame:
        """Fills in which no answer skips a question that the row did answer."""
        if not self.skips:
            return fills
        own, given = self.values.to_dict(), fills.to_dict()
        blanks = self.blanks({rule.column for rule in self.skips})
        answered = {name: ~blank for name, blank in blanks.items()}
        for rule in reversed(self.skips):
            rows = answered[rule.column] & own[rule.gate].is_null().to_numpy()
            given[rule.gate] = rule.leading_on(given[rule.gate], rows)
            if rule.follows:
                answered[rule.gate] = answered.get(rule.gate, False) | rows
        return pl.DataFrame(given)

    def with_skips(self, skips: Iterable[SkipRule]) -> "Table":
        """The table under these rules. A tick box that was not offered is neither yes nor no."""
        table = replace(self, skips=tuple(skips))
        if not (boxes := {r.name for r in self.rules if r.blank} & {s.column for s in table.skips}):
            return table
        unasked = table.unasked()
        columns = [
            own.clone().scatter(np.flatnonzero(unasked[own.name]), None)
            if own.name in boxes
            else own
            for own in self.values
        ]
        return replace(table, values=pl.DataFrame(columns))

    def at_limits(self) -> "Table":
        """The table with each bounded cell at its limit, for a method that cannot use a bound."""
        values, none = exact_values(self.values, self.low, self.high), pl.DataFrame()
        return replace(self, values=values, low=none, high=none)

    def without(self, hidden: NDArray) -> "Table":
        """The table with gaps in the cells that a mask, shaped like its values, marks."""
        rows = dict(zip(self.values.columns, map(np.flatnonzero, hidden.T), strict=True))

        def blanked(frame: pl.DataFrame) -> pl.DataFrame:
            return pl.DataFrame([own.clone().scatter(rows[own.name], None) for own in frame])

        low, high = blanked(self.low), blanked(self.high)
        return replace(self, values=blanked(self.values), low=low, high=high)

    def take(self, rows: ArrayLike) -> "Table":
        """Some of the rows, by their indices or by a mask."""
        given = np.asarray(rows)
        at = np.arange(len(self.row_numbers))[given if given.size else []]
        if np.array_equal(at, np.arange(len(self.row_numbers))):
            return self
        frames = self.cells, self.low, self.high
        cells, low, high = (part[at] if part.width else part for part in frames)
        bounded = [a.name for a, b in zip(low, high, strict=True) if a.count() or b.count()]
        return replace(
            self,
            cells=cells,
            values=self.values[at],
            row_numbers=self.row_numbers[at],
            labels=None if self.labels is None else self.labels.gather(at),
            weights=None if self.weights is None else self.weights[at],
            subjects=None if self.subjects is None else self.subjects[at],
            aside={option: own.take(at) for option, own in self.aside.items()},
            low=pl.DataFrame([low[name] for name in bounded]),
            high=pl.DataFrame([high[name] for name in bounded]),
        )


def _column(cells: pl.Series, rule: ColumnRule) -> Column:
    column = Column.of_series(nw.from_native(cells, series_only=True))
    if rule.kind == "category":
        column.declared, column.order = True, rule.categories if rule.treat_as else ()
    return column
