"""The output tables. Each entry of `BY_ROW` and `OVERALL` is a file, a sheet and an attribute."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from gapmeans.jobs.origin import Origin
from gapmeans.results.diagnostics import reasons
from gapmeans.results.diagnostics.assessment import Assessment
from gapmeans.results.diagnostics.checks import Checks
from gapmeans.results.diagnostics.findings import Findings
from gapmeans.results.handover.conditions import as_table
from gapmeans.results.handover.rules import RuleSet
from gapmeans.results.inference.draws import Draws
from gapmeans.results.inference.estimates import Estimates
from gapmeans.results.report.describe import describe_cluster, listed
from gapmeans.tables import Table, fill_cells, numeric_cells, write_csv, write_workbook
from gapmeans.tables.writing.atomic import Content
from gapmeans.tables.writing.cells import as_held, fill_places


def row_column_names(keys: pl.Series) -> list[str]:
    """The columns that rows.csv adds."""
    memberships = (f"membership_{key}" for key in keys)
    return ["cluster", "runner_up", *memberships, "n_missing", "status", *reasons.NAMES]


def renames(own: Sequence[str], added: Iterable[str]) -> dict[str, str]:
    """New names for the input columns that clash with outputs, which keep theirs."""
    added = set(added)
    taken = {*own, *added}
    changed: dict[str, str] = {}
    for name in filter(added.__contains__, own):
        new = f"{name}_input"
        while new in taken:
            new += "_input"
        taken.add(changed.setdefault(name, new))
    return changed


@dataclass(frozen=True, eq=False)
class Scored:
    """Some rows and what a model says of them, from which the tables by row are made."""

    table: Table
    found: Assessment
    keys: pl.Series
    before: int = 0
    """The rows that come before these in a larger table."""
    form: Literal["typed", "numbers", "sheet"] = "typed"
    """Cells as they were typed, or with numbers as numbers; a sheet may mix both in a column."""
    draws: Draws = field(default_factory=Draws)

    @property
    def outputs(self) -> dict[str, "Output"]:
        """The tables by row that this run has."""
        return {name: o for name, o in BY_ROW.items() if self.draws.models or name != "draws"}

    def cells(self, fills: pl.DataFrame | None = None) -> pl.DataFrame:
        """The input's cells, with these fills in their gaps."""
        if self.form != "typed":
            return numeric_cells(self.table, fills)
        return self.table.cells if fills is None else fill_cells(self.table, fills)

    def for_python(self, name: str, origin: Origin) -> Any:
        """A table in the source's own kind of frame. A text file's numbers become numbers."""
        output = BY_ROW[name]
        scored = replace(self, form="numbers") if origin.is_text else self
        if name == "draws" and origin.is_foreign:
            drawn = _each_draw(scored)
            return origin.stacked(origin.frame_by_row(cells, at.to_dict()) for cells, at in drawn)
        frame = output.make(scored)
        if not output.has_cells:
            return origin.frame(frame)
        changed = output.changed(self.table, self.found.filled).to_dict() if output.changed else {}
        return origin.frame_by_row(frame, changed)


def filled_like(source: Any, table: Table, fills: pl.DataFrame) -> Any:
    """The source with these fills in its gaps, in its own kind of frame."""
    origin = Origin(source, table)
    cells = (numeric_cells if origin.is_text else fill_cells)(table, fills)
    return origin.frame_by_row(cells, _filled_places(table, fills).to_dict())


def _rows(scored: Scored) -> pl.DataFrame:
    """The input's cells, and then what the model says of each row."""
    cells, found = scored.cells(), scored.found
    assert found.reasons
    or_none, empty = scored.keys.extend_constant(None, 1), found.labels < 0
    columns = [
        or_none.gather(found.labels),
        or_none.gather(found.runners_up),
        *(pl.Series(np.where(empty, np.nan, u), nan_to_null=True) for u in found.memberships.T),
        pl.Series(found.n_missing),
        found.status,
        *reasons.as_columns(found.reasons),
    ]
    names = row_column_names(scored.keys)
    added = [column.alias(name) for name, column in zip(names, columns, strict=True)]
    return cells.rename(renames(cells.columns, names)).hstack(added)


def _filled_places(table: Table, fills: pl.DataFrame) -> pl.DataFrame:
    """Which cells were filled, under the input's own column names. Absent columns have none."""
    places = fill_places(table, fills)
    return pl.DataFrame({table.sources[name]: mask for name, mask in places.items()})


def _fills(scored: Scored) -> pl.DataFrame:
    """A line for each filled cell. `value` holds numbers, or text if a category was filled."""
    table, found, kinds = scored.table, scored.found, scored.table.cells.schema
    masks = fill_places(table, found.filled)
    places = {name: np.flatnonzero(mask) for name, mask in masks.items() if mask.any()}
    called = table.sources | {rule.name: rule.name for rule in table.rules if rule.choice}

    def gathered(frame: pl.DataFrame | None) -> pl.Series:
        columns, parts = {} if frame is None else frame.to_dict(), [pl.Series(dtype=pl.Float64)]
        for name, rows in places.items():
            part = columns[name][rows] if name in columns else parts[0].clear(len(rows))
            parts.append(
                as_held(part, kinds[table.sources[name]]) if part.dtype.is_float() else part
            )
        if all(part.dtype.is_float() for part in parts):
            return pl.concat(parts, rechunk=True)
        if scored.form == "sheet":
            return pl.Series([cell for part in parts for cell in part], dtype=pl.Object)
        return pl.concat([part.cast(pl.String) for part in parts], rechunk=True)

    rows = np.concatenate([np.empty(0, np.int64), *places.values()])
    which = np.arange(len(places)).repeat([len(own) for own in places.values()])
    lines = {
        "row": rows + scored.before + 1,
        "column": pl.Series([called[name] for name in places], dtype=pl.String)[which],
        "value": gathered(found.filled),
        "low": gathered(found.low),
        "high": gathered(found.high),
    }
    return pl.DataFrame(lines)[np.argsort(rows, kind="stable")]


def _each_draw(scored: Scored) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Each completion's cells followed by its number, and which of those cells were drawn."""
    changed = renames(scored.table.cells.columns, ["draw"])
    completions = scored.draws.complete(scored.table, scored.before)
    for number, drawn in enumerate(map(scored.table.agreeing, completions), 1):
        cells = scored.cells(drawn).rename(changed).with_columns(draw=pl.lit(number, pl.Int64))
        yield cells, _filled_places(scored.table, drawn)


def _draws(scored: Scored) -> pl.DataFrame:
    """The completions, one below the other."""
    return pl.concat([cells for cells, _ in _each_draw(scored)], how="vertical_relaxed")


class WholeRun(NamedTuple):
    """What the tables about a run as a whole are made from."""

    outline: Findings
    scored: Scored
    checks: Checks | None
    estimates: Estimates
    rules: Callable[[], RuleSet]

    def keyed(self, table: pl.DataFrame | None, *others: str) -> pl.DataFrame | None:
        """A table of estimates, with its clusters called as the other tables call them."""
        if table is None:
            return None
        keys = self.scored.keys
        return table.with_columns(
            keys.gather(table[name]).alias(name) for name in ("cluster", *others)
        )


def _clusters(run: WholeRun) -> pl.DataFrame:
    """A line for each cluster: its size, its stability, its centre and its description."""
    outline, keys = run.outline, run.scored.keys
    stability = run.checks.stability if run.checks else None
    stability = np.full(len(keys), np.nan) if stability is None else stability
    front = [
        keys,
        pl.Series("size", outline.sizes),
        pl.Series("share", outline.sizes / outline.n_rows),
        pl.Series("stability", stability, nan_to_null=True),
    ]
    words = pl.Series("description", [describe_cluster(outline, i) for i in range(len(keys))])
    back = [words, *[pl.Series("weighted_share", outline.shares)] * bool(outline.weights_column)]
    changed = renames(outline.columns, (column.name for column in (*front, *back)))
    return pl.DataFrame([*front, *outline.centres.rename(changed), *back])


_COLUMNS = {
    "column": pl.String,
    "used": pl.Boolean,
    "reason": pl.String,
    "kind": pl.String,
    "transform": pl.String,
    "missing": pl.Int64,
    "censored": pl.Int64,
    "relevance": pl.Float64,
}


def _restates(others: Sequence[str] | None) -> str | None:
    return f"restates {listed([repr(name) for name in others], 6)}" if others else None


def _columns(run: WholeRun) -> pl.DataFrame:
    """A line for each input column: why it was left out, or how the model takes it."""
    outline, table, how = run.outline, run.scored.table, run.outline.treatment
    lines: dict[str, dict[str, Any]] = {
        name: {"used": False, "reason": outline.left_out.get(name, "holds the labels")}
        for name in table.cells.columns
    }
    boxes = {rule.name for rule in table.rules if rule.choice}
    for name, missing, censored in zip(outline.columns, *outline.cell_counts.tolist(), strict=True):
        if name in table.sources:
            if name in boxes:  # They have lines of their own, after the input's columns.
                lines[table.sources[name]] = {"used": False, "reason": "is used as tick boxes"}
            lines[name if name in boxes else table.sources[name]] = {
                "used": name not in how.restated,
                "reason": _restates(how.restated.get(name)),
                "kind": how.kinds[name],
                "transform": how.transforms.get(name, "none"),
                "missing": missing,
                "censored": censored,
                "relevance": outline.relevance.get(name),
            }
    for name in (name for name in outline.left_out if name not in lines):  # Of a long table.
        lines[name] = {"used": False, "reason": outline.left_out[name]}
    return pl.DataFrame([{"column": name} | line for name, line in lines.items()], _COLUMNS)


def _rules(run: WholeRun) -> pl.DataFrame:
    """A line for each rule, with what it asks in words."""
    return as_table(run.rules())


class Output(NamedTuple):
    """A table that grows with the input, so that a folder's is made piece by piece."""

    make: Callable[[Scored], pl.DataFrame]
    has_cells: bool = False
    """Whether it has a line for each row, and starts with the input's columns."""
    changed: Callable[[Table, pl.DataFrame], pl.DataFrame] | None = None
    """Marks the cells of those columns that differ from the input's, given the fills."""


BY_ROW = {
    "rows": Output(_rows, has_cells=True),
    "filled": Output(lambda scored: scored.cells(scored.found.filled), True, _filled_places),
    "fills": Output(_fills),
    "draws": Output(_draws),
}
OVERALL: dict[str, Callable[[WholeRun], pl.DataFrame | None]] = {
    "clusters": _clusters,
    "columns": _columns,
    "counts": lambda run: run.estimates.counts,
    "profile": lambda run: run.keyed(run.estimates.profile),
    "outcomes": lambda run: run.keyed(run.estimates.outcomes),
    "drift": lambda run: run.keyed(run.outline.drift),
    "contrasts": lambda run: run.keyed(run.estimates.contrasts, "other"),
    "covariates": lambda run: run.keyed((own := run.estimates.regression) and own.table),
    "classification": lambda run: run.keyed(run.estimates.classification, "assigned"),
    "residuals": lambda run: run.estimates.residuals,
    "rules": lambda run: run.keyed(_rules(run)),
    "agreement": lambda run: run.keyed(run.outline.agreement),
}
"""The tables about the run as a whole, which are CSV files for any source."""
OPTIONAL = (
    "outcomes",
    "draws",
    "drift",
    "contrasts",
    "covariates",
    "classification",
    "residuals",
    "agreement",
)
"""The tables that a run has only for some methods or options, or if a saved model is applied."""


def csv_files(tables: Mapping[str, pl.DataFrame]) -> dict[str, Content]:
    """A file for each table."""
    return {f"{name}.csv": partial(write_csv, frame) for name, frame in tables.items()}


def workbook(scored: Scored, overall: Mapping[str, pl.DataFrame]) -> Content:
    """A workbook with a sheet for each table, in which changed cells are shaded."""
    sheets = {name: o.make(replace(scored, form="sheet")) for name, o in scored.outputs.items()}
    sheets |= overall
    last = {name: sheets.pop(name) for name in (*OPTIONAL, "rules") if name in sheets}
    marked = {
        name: output.changed(scored.table, scored.found.filled)
        for name, output in BY_ROW.items()
        if output.changed
    }
    return partial(write_workbook, sheets | last, marked=marked)
