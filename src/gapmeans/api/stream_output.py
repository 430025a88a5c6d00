"""A stream's results as lines of CSV or JSON."""

import json
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.analysis import status
from gapmeans.analysis.assessment import count_gaps
from gapmeans.api.outputs import renames, row_column_names
from gapmeans.estimators.online_state import Arrivals
from gapmeans.tables import ColumnRule, Notation, escape, write_numbers
from gapmeans.tables.line_records import Record
from gapmeans.tables.line_typing import Batch, text_frame

_DIGITS = 9
_JSON_KEYS = ("cluster", "runner_up", "memberships", "n_missing", "status", "filled")


class Answers(NamedTuple):
    """What the model made of some rows."""

    records: list[Record]
    rules: tuple[ColumnRule, ...]
    verdicts: pl.DataFrame
    """cluster, runner_up, n_missing and status."""
    memberships: NDArray
    """NaN in an empty row, and for a cluster born after the row."""
    values: pl.DataFrame
    filled: pl.DataFrame


def answers(batch: Batch, found: Arrivals, categories: list) -> Answers:
    """Judge a batch's rows, and leave out those that an earlier run has answered."""
    assert found.filled is not None
    labels, values, gaps = found.labels, batch.values, count_gaps(batch.values)
    u = found.memberships.round(_DIGITS)
    u[labels < 0] = np.nan
    for event in (event for event in found.events if event.kind == "birth"):
        u[: max(event.row - found.start, 0), event.cluster] = np.nan
    second = status.runners_up(found.memberships, labels)
    second[np.isnan(u[np.arange(len(u)), second])] = -1
    judged = found.memberships, labels, found.outlier_scores, values.width - gaps, values.width
    verdicts = pl.DataFrame({"cluster": labels, "runner_up": second}).select(
        pl.all().replace(-1, None),
        n_missing=pl.Series(gaps),
        status=status.row_status(*judged, lead=status.CLEAR_RATIO),
    )
    filled = []
    for column, cells, known in zip(values, found.filled.T, categories, strict=True):
        fills = pl.Series(column.name, np.where(labels < 0, np.nan, cells), nan_to_null=True)
        if column.dtype == pl.String:
            fills = pl.Series(column.name, known or (), pl.String).gather(fills.cast(pl.UInt32))
        filled.append(column.fill_null(fills))
    new = [i for i, record in enumerate(batch.records) if not record.line.answered]
    records = [batch.records[i] for i in new]
    return Answers(
        records, batch.rules, verdicts[new], u[new], values[new], pl.DataFrame(filled)[new]
    )


def json_lines(found: Answers) -> str:
    """Each object as it came, followed by the results."""
    lines, names = [], found.values.columns
    rows = found.verdicts.rows(), found.memberships.tolist(), found.values.rows()
    for record, verdict, shares, values, fills in zip(
        found.records, *rows, found.filled.rows(), strict=True
    ):
        cells = zip(names, values, fills, strict=True)
        filled = {name: fill for name, value, fill in cells if value is None and fill is not None}
        results = *verdict[:2], [u for u in shares if u == u] or None, *verdict[2:], filled
        changed = renames(list(record.cells), _JSON_KEYS)
        row = {changed.get(key, key): cell for key, cell in record.cells.items()}
        lines.append(json.dumps(row | dict(zip(_JSON_KEYS, results, strict=True))) + "\n")
    return "".join(lines)


class CsvLines:
    """CSV under one header. Clusters that are born later share the column `membership_new`."""

    def __init__(self, names: list[str], sep: str, count: int, grow: bool, header: bool) -> None:
        self.names, self.sep, self.count, self.grow, self.header = names, sep, count, grow, header

    def __call__(self, found: Answers) -> str:
        commas = any(rule.notation.decimal == "," for rule in found.rules)
        notation, verdicts = Notation(decimal="," if commas else "."), found.verdicts.get_columns()
        shares = [
            write_numbers(pl.Series(u, nan_to_null=True), notation) for u in found.memberships.T
        ]
        keys = [*map(str, range(self.count)), *["new"] * self.grow]
        if self.grow:
            born = [f"{i}=" + share for i, share in enumerate(shares) if i >= self.count]
            rows = zip(*born, strict=True) if born else [()] * len(found.records)
            texts = [" ".join(filter(None, row)) or None for row in rows]
            shares[self.count :] = [pl.Series(texts, dtype=pl.String)]
        fills = [
            write_numbers(column, rule.notation) if rule.kind == "number" else column
            for rule, column in zip(found.rules, found.filled, strict=True)
        ]
        added = row_column_names(pl.Series(keys)) + [f"filled_{r.name}" for r in found.rules]
        changed = renames(self.names, added)
        names = [changed.get(name, name) for name in self.names] + added
        own = text_frame(found.records, self.names).get_columns()
        columns = [*own, *verdicts[:2], *shares, *verdicts[2:], *fills]
        frame = pl.DataFrame([column.alias(str(j)) for j, column in enumerate(columns)])
        frame = frame.cast(pl.String)
        if self.header:
            frame = pl.concat([pl.DataFrame([names], frame.schema, orient="row"), frame])
            self.header = False
        return frame.select(escape(pl.all())).write_csv(separator=self.sep, include_header=False)
