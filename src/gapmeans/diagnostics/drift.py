"""How a table differs from the one that a model was fitted on."""

from collections.abc import Iterator, Mapping
from typing import Annotated, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import fdtr, stdtr

from gapmeans.diagnostics.assessment import Assessment
from gapmeans.diagnostics.findings import unnamed
from gapmeans.diagnostics.modelling import bounded_cells
from gapmeans.diagnostics.reference import Reference, Size, as_numbers, ordinary, sampled_rows
from gapmeans.tables import Table
from gapmeans.tables.columns.rules import read_categories
from gapmeans.tables.text import tidy

Count = Annotated[int, Field(ge=0)]

_LEVEL = 0.001
"""The most that the chance of any false alarm in a table may be."""
_LEAST_EFFECT = 0.2
"""Cohen's small effect: in deviations, in the logarithm of a spread, or as h between two shares."""
_MORE_OUTLIERS = 0.05
"""New rows always fit a little worse than those of the fit."""
_MOST_NEW = 20
_SCHEMA = {
    "measure": pl.String,
    "cluster": pl.Int64,
    "column": pl.String,
    "level": pl.String,
    "then": pl.Float64,
    "now": pl.Float64,
    "effect": pl.Float64,
    "p_value": pl.Float64,
}


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Tally(_Record):
    """One column's cells."""

    missing: Count
    censored: Count
    levels: dict[str, Count]
    """Empty for numbers."""
    kurtosis: Size
    """0 for categories."""


class Baseline(_Record):
    """The counts in a table, or in a uniform sample of it."""

    n_rows: Count
    """In the whole table."""
    n_counted: Annotated[int, Field(ge=1)]
    sizes: tuple[Count, ...]
    outliers: Count
    columns: dict[str, Tally]

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        cells = (c.missing + c.censored + sum(c.levels.values()) for c in self.columns.values())
        if max(sum(self.sizes), self.outliers, *cells) > self.n_counted:
            raise ValueError("a count exceeds n_counted")
        return self


def _moments(values: pl.DataFrame) -> NDArray:
    """Each column's count, mean, deviation and kurtosis, without gaps and wild cells."""
    x = as_numbers(values[sampled_rows(values)])
    count = (kept := ordinary(x)).sum(axis=0)
    with np.errstate(all="ignore"):
        mean = np.where(kept, x, 0).sum(axis=0) / count
        squares = np.where(kept, x - mean, 0) ** 2
        variance = squares.sum(axis=0) / count
        deviation, kurtosis = np.sqrt(variance), ((squares / variance) ** 2).sum(axis=0) / count
    return np.column_stack([count, mean, deviation, np.nan_to_num(kurtosis, posinf=0.0)])


def tally(table: Table, found: Assessment, n_rows: int) -> Baseline:
    """Count a table, or a sample of `n_rows`, with any categories that its rules lack."""
    bounded, columns, cells = bounded_cells(table), {}, table.cells.to_dict()
    for rule, column, own in zip(table.rules, table.values, _moments(table.values), strict=True):
        levels, censored = dict[str, int](), int(np.sum(bounded.get(rule.name, 0)))
        if rule.kind == "category":
            if column.has_nulls() and rule.name in table.sources:
                column = read_categories(cells[table.sources[rule.name]], rule, True)[0]
            for level, n in sorted(unnamed(column).drop_nulls().value_counts().iter_rows()):
                level = level if level in rule.categories else tidy(level)
                levels[level] = levels.get(level, 0) + n
        missing = column.null_count() - censored
        columns[rule.name] = Tally(
            missing=missing, censored=censored, levels=levels, kurtosis=own[3]
        )
    return Baseline(
        n_rows=n_rows,
        n_counted=len(found.labels),
        sizes=tuple(
            np.bincount(found.labels + 1, minlength=found.memberships.shape[1] + 1)[1:].tolist()
        ),
        outliers=int((found.status == "outlier").sum()),
        columns=columns,
    )


class _Line(NamedTuple):
    """A line of the table. A share has its four counts, and is yet to be tested."""

    measure: str
    column: str | None
    figures: tuple[float, ...]
    """Then, now, the effect and p; or the cases and the total then, and the same now."""
    level: str | None = None
    cluster: int | None = None


def _shares(counts: NDArray) -> NDArray:
    """Then, now, Cohen's h and the p of Fisher's exact test. What is unknown is NaN."""
    from scipy.stats import hypergeom  # Slow to import.

    before, n_before, after, n_after = counts.T
    given = n_before + n_after, before + after, n_after
    with np.errstate(all="ignore"):
        then, now = before / n_before, after / n_after
        p = 2 * np.minimum(hypergeom.cdf(after, *given), hypergeom.sf(after - 1, *given))
    effect = 2 * (np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(then)))
    return np.column_stack([then, now, effect, np.minimum(p, 1.0)])


def _numbers(name: str, before: Reference, kurtosis: float, after: NDArray) -> Iterator[_Line]:
    """A t test of the mean, and an F test of the spread with fewer degrees under heavy tails."""
    n, mean, deviation, _ = after
    with np.errstate(all="ignore"):
        shift, ratio = (mean - before.mean) / before.deviation, deviation / before.deviation
        counts = np.array([n, before.count or n])
        now, then = 2 * (counts - 1) / (max(kurtosis, after[3], 3.0) - 1)
        error = np.sqrt(max(ratio, 1.0) ** 2 / counts[0] + 1 / counts[1])
        # One degree at the old spread allows for a few cells that tie by chance.
        variances = (now * ratio**2 + 1) / (now + 1)
        below = fdtr(now, then, variances)
        of_mean = shift, 2 * stdtr(min(now, then), -abs(shift) / error)
        of_spread = np.log(variances) / 2, 2 * min(below, 1 - below)
    yield _Line("mean", name, (before.mean, mean, *of_mean))
    yield _Line("deviation", name, (before.deviation, deviation, *of_spread))


def _lines(
    table: Table, then: Baseline | None, now: Baseline, references: Mapping[str, Reference]
) -> Iterator[_Line]:
    def share(before: float, after: float) -> tuple[float, ...]:
        return before, then.n_counted if then else np.nan, after, now.n_counted

    for i, size in enumerate(now.sizes):
        yield _Line("cluster", None, share(then.sizes[i] if then else 0, size), cluster=i)
    yield _Line("outliers", None, share(then.outliers if then else 0, now.outliers))
    blank = Tally(missing=0, censored=0, levels={}, kurtosis=0.0)
    for rule, moments in zip(table.rules, _moments(table.values), strict=True):
        name = rule.name
        old, new = then.columns[name] if then else blank, now.columns[name]
        if name in references:
            yield from _numbers(name, references[name], old.kurtosis, moments)
        totals = sum(old.levels.values()), sum(new.levels.values())
        for level in rule.categories:
            counts = old.levels.get(level, 0), totals[0] or np.nan, new.levels.get(level, 0)
            yield _Line("level", name, (*counts, totals[1]), level)
        unseen = sorted(new.levels.keys() - set(rule.categories), key=lambda v: (-new.levels[v], v))
        for level in unseen[:_MOST_NEW]:
            counts = 0, totals[0] or now.n_counted, new.levels[level]
            yield _Line("new level", name, (*counts, totals[1]), level)
        yield _Line("missing", name, share(old.missing, new.missing))
        if old.censored or new.censored:
            yield _Line("censored", name, share(old.censored, new.censored))


def compare(
    table: Table, then: Baseline | None, now: Baseline, references: Mapping[str, Reference]
) -> pl.DataFrame:
    """The table `drift`, with clusters by their numbers. Without `then`, shares are not tested.

    A figure has `drifted` if it moved beyond chance, by Bonferroni's bound, and enough to matter.
    """
    lines = list(_lines(table, then, now, references))
    figures = np.array([line.figures for line in lines], np.float64)
    measures = np.array([line.measure for line in lines])
    counted = ~np.isin(measures, ("mean", "deviation"))
    figures[counted] = _shares(figures[counted])
    figures[np.isinf(figures)] = np.nan
    before, after, effect, p = figures.T
    matters = np.where(
        measures == "outliers", after - before >= _MORE_OUTLIERS, np.abs(effect) >= _LEAST_EFFECT
    )
    rows = [
        (line.measure, line.cluster, line.column, line.level, *own)
        for line, own in zip(lines, figures.tolist(), strict=True)
    ]
    drifted = matters & (p * np.count_nonzero(p == p) < _LEVEL)
    return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None).with_columns(drifted=drifted)
