"""The shares in a table that a later one is compared with: of clusters, gaps and categories."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from gapmeans.results.diagnostics.assessment import Assessment
from gapmeans.results.diagnostics.design import Design
from gapmeans.results.diagnostics.findings import unnamed
from gapmeans.results.diagnostics.reference import Effect, Size
from gapmeans.tables import ColumnRule, Table
from gapmeans.tables.columns.rules import read_categories
from gapmeans.tables.text import tidy

Count = Annotated[int, Field(ge=0)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Share(NamedTuple):
    """NaN if there are no cells to count."""

    value: float
    cells: float
    design_effect: float


class Split(_Record):
    """How some rows, or a column's cells, divide into named parts."""

    count: Count
    design_effect: Effect
    """Of any part that is not named, since it has no rows."""
    parts: dict[str, tuple[Annotated[float, Field(gt=0, le=1)], Effect]]
    """Each one's share under any weights, and that share's design effect."""

    def share(self, name: str) -> Share:
        """That of one part."""
        value, effect = self.parts.get(name, (0.0, self.design_effect))
        return Share(value if self.count else np.nan, self.count, effect)


NOTHING = Split(count=0, design_effect=1.0, parts={})


class Tally(_Record):
    """One column."""

    cells: Split
    """Its rows, of which some are "missing" and some "censored"."""
    levels: Split
    """Its cells by category; nothing for numbers."""


class Baseline(_Record):
    """The shares in a table, or in a uniform sample of it."""

    n_rows: Count
    """In the whole table."""
    n_counted: Annotated[int, Field(ge=1)]
    n_subjects: Size
    """Kish's effective number, among the rows counted."""
    follows_weights: bool
    """False if its figures would be the same under any weights, as in an older file."""
    clusters: Split
    """By their numbers."""
    outliers: Split
    columns: dict[str, Tally]

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        of_columns = (split for own in self.columns.values() for split in (own.cells, own.levels))
        most = max(split.count for split in (self.clusters, self.outliers, *of_columns))
        if not most <= self.n_counted <= self.n_rows:
            raise ValueError("more cells were counted than there are rows")
        return self


def _split(design: Design, codes: NDArray, names: Sequence[str]) -> Split:
    """`codes` are places in `names`. One past its end is in no part, and −1 is not counted."""
    design, counted = design.among(codes >= 0)
    shares, effects = design.shares(codes[counted], len(names) + 1)
    parts = zip(names, shares.tolist(), effects.tolist(), strict=False)
    return Split(
        count=len(design.weights),
        design_effect=design.worst_effect(),
        parts={name: (share, effect) for name, share, effect in parts if share},
    )


def _levels(design: Design, column: pl.Series, rule: ColumnRule) -> Split:
    spellings = unnamed(column).drop_nulls().unique().sort().to_list()
    known, places = set(rule.categories), dict[str, int]()
    codes = [places.setdefault(s if s in known else tidy(s), len(places)) for s in spellings]
    cells = unnamed(column).cast(pl.Enum(spellings)).to_physical().cast(pl.Int64).fill_null(-1)
    return _split(design, np.array([*codes, -1])[cells.to_numpy()], list(places))


def tally(table: Table, found: Assessment, n_rows: int) -> Baseline:
    """Count a table, or a sample of `n_rows`, with any categories that its rules lack."""
    design, bounded, cells = Design.of(table), table.bounded_cells(), table.cells.to_dict()
    columns, unasked = {}, table.unasked()
    for rule, column in zip(table.rules, table.values, strict=True):
        levels = NOTHING
        if rule.kind == "category":
            if column.has_nulls() and rule.name in table.sources and not rule.blank:
                column = read_categories(cells[table.sources[rule.name]], rule, True)[0]
            levels = _levels(design, column, rule)
        states = np.where(column.is_null().to_numpy(), bounded.get(rule.name, 0), 2)
        states[unasked.get(rule.name, [])] = -1
        gaps = _split(design, states, ("missing", "censored"))
        columns[rule.name] = Tally(cells=gaps, levels=levels)
    count = found.memberships.shape[1]
    outliers = _split(design, 1 - (found.status == "outlier").to_numpy(), ["outliers"])
    return Baseline(
        n_rows=n_rows,
        n_counted=len(found.labels),
        n_subjects=outliers.count / outliers.design_effect,
        follows_weights=True,
        clusters=_split(design, found.labels % (count + 1), [*map(str, range(count))]),
        outliers=outliers,
        columns=columns,
    )
