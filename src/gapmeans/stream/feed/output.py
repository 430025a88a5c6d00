"""A stream's results as lines of CSV or JSON."""

import csv
import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.errors import InputError
from gapmeans.estimators.base import Clusterer
from gapmeans.jobs.outputs import renames
from gapmeans.results.diagnostics.assessment import Assessment, count_missing, decoded, from_scores
from gapmeans.results.diagnostics.findings import Reasons
from gapmeans.results.diagnostics.reasons import NAMES, as_columns
from gapmeans.results.handover.naming import Naming, spare_name
from gapmeans.stream.feed import standard_output
from gapmeans.stream.feed.columns import Batch, text_frame
from gapmeans.stream.feed.trail import Trail
from gapmeans.stream.learning.intake import as_rows
from gapmeans.stream.learning.state import Arrivals
from gapmeans.stream.state.stream_file import Header, Shape
from gapmeans.tables import ColumnRule, Notation, apply_rules, escape, write_numbers
from gapmeans.tables.text import column_names, listing, match_columns

_log = logging.getLogger("gapmeans")
_DIGITS = 9
_OTHER_HEADER = "its header has other columns, or another order"
_JSON_KEYS = ("cluster", "runner_up", "memberships", "n_missing", "status", "filled")


class Clusters(NamedTuple):
    """The clusters that an output begins with."""

    naming: Naming
    grow: bool

    @property
    def n_first(self) -> int:
        """How many there are."""
        return len(self.naming.numbers)

    def named(self, found: "Answers") -> pl.DataFrame:
        """The verdicts, with the clusters as they are called."""
        count = found.memberships.shape[1]
        if (naming := self.naming.extended(count)) == Naming.of(count):
            return found.verdicts
        keys = dict(enumerate(naming.names or naming.numbers))
        return found.verdicts.with_columns(pl.col("cluster", "runner_up").replace_strict(keys))


class Answers(NamedTuple):
    """What the model made of some rows."""

    batch: Batch
    verdicts: pl.DataFrame
    """cluster, runner_up, n_missing and status."""
    memberships: NDArray
    """NaN in an empty row, and for a cluster born after the row."""
    filled: pl.DataFrame
    reasons: pl.DataFrame
    """outlier_score and outlier_reason, or no columns."""


def on_arrival(
    batch: Batch, found: Arrivals, estimator: Clusterer, reasons: Reasons | None
) -> Assessment:
    """What a learning estimator made of a batch's rows."""
    assert found.filled is not None
    filled = np.where((found.labels < 0)[:, None], np.nan, found.filled)
    x, codes, *_ = as_rows(estimator.schema_, filled)
    scores = found._asdict() | {"x": x, "codes": codes}
    assessed = from_scores(estimator, scores, count_missing(batch.table), reasons)
    u = found.memberships.copy()
    for event in (event for event in found.events if event.kind == "birth"):
        u[: max(event.row - found.start, 0), event.cluster] = np.nan
    return replace(assessed, memberships=u, filled=decoded(estimator, x, codes))


def answers(batch: Batch, assessed: Assessment) -> Answers:
    """The results for a batch's rows, without those that an earlier run has answered.

    A category that the model lacks is written as it came.
    """
    u = np.where((assessed.labels < 0)[:, None], np.nan, assessed.memberships.round(_DIGITS))
    second = np.where(np.isnan(u[np.arange(len(u)), assessed.runners_up]), -1, assessed.runners_up)
    verdicts = pl.DataFrame({"cluster": assessed.labels, "runner_up": second}).select(
        pl.all().replace(-1, None), n_missing=assessed.n_missing, status=assessed.status
    )
    filled = []
    table, unasked = batch.table, batch.table.unasked(assessed.filled)
    for rule, column, fills in zip(table.rules, table.values, assessed.filled, strict=True):
        if rule.kind == "category" and column.has_nulls() and not rule.choice:
            own = text_frame(batch.records, [rule.name])
            unseen = apply_rules(own, [rule]).unseen.get(rule.name, [])
            text = own.to_series().str.strip_chars()
            fills = text.zip_with(text.is_in(unseen).fill_null(False), fills.cast(pl.String))
        if rule.name in unasked:
            fills = fills.clone().scatter(np.flatnonzero(unasked[rule.name]), None)
        filled.append(column.fill_null(fills.cast(column.dtype)))
    new = [i for i, record in enumerate(batch.records) if not record.line.answered]
    return Answers(
        batch.take(new),
        verdicts[new],
        u[new],
        pl.DataFrame(filled)[new],
        as_columns(assessed.reasons)[new] if assessed.reasons else pl.DataFrame(),
    )


def json_lines(found: Answers) -> str:
    """Each object as it came, followed by the results."""
    lines, names = [], found.batch.table.values.columns
    rows = found.verdicts.rows(), found.memberships.tolist(), found.batch.table.values.rows()
    keys = *_JSON_KEYS, *found.reasons.columns
    reasons = found.reasons.rows() or [()] * len(found.batch.records)
    for record, verdict, shares, values, fills, why in zip(
        found.batch.records, *rows, found.filled.rows(), reasons, strict=True
    ):
        cells = zip(names, values, fills, strict=True)
        filled = {name: fill for name, value, fill in cells if value is None and fill is not None}
        results = (*verdict[:2], [u for u in shares if u == u] or None, *verdict[2:], filled, *why)
        changed = renames(list(record.cells), keys)
        row = {changed.get(key, key): cell for key, cell in record.cells.items()}
        lines.append(json.dumps(row | dict(zip(keys, results, strict=True))) + "\n")
    return "".join(lines)


def header_of(shape: Shape, rules: Sequence[ColumnRule]) -> Header:
    """The output's columns for an input. One without a name counts if it is used or comes first."""
    if shape.sep is None:
        return Header(None)
    used, names = tuple(rule.name for rule in rules), column_names(shape.header)
    shown = (
        name
        for name, cell in zip(names, shape.header, strict=True)
        if cell or name in used or name == names[0] or not any(shape.header)
    )
    return Header(shape.sep, tuple(shown), used)


def _is_object(text: bytes) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _cannot_append(problem: str) -> InputError:
    return InputError(f"Cannot add to the output file: {problem}. Send the output to a new file.")


class Output:
    """Answers on standard output, under the `kept` header wherever that suits the input's `own`.

    Writes to a file that cannot be read back are noted at `trail`.
    """

    def __init__(
        self,
        own: Header,
        kept: Header | None,
        clusters: Clusters,
        reasons: bool,
        trail: Path | None,
    ) -> None:
        kept = kept or own
        sources = match_columns(kept.names, own.names)
        extra = [name for name in own.names if name not in sources.values()]
        if standard_output.size():
            if (kept.sep is None) != (own.sep is None):
                raise _cannot_append(
                    f"it is {'CSV' if kept.sep else 'JSON Lines'}, and this input is not"
                )
            if extra:
                raise _cannot_append(f"its header lacks this input's {listing(extra)}")
            if late := [name for name in own.filled if name not in kept.filled]:
                _log.info(f"Note: The output's header has no place for fills of {listing(late)}.")
        elif extra or (kept.sep, kept.filled) != (own.sep, own.filled):
            kept, sources = own, {}
        self.header, self._clusters, self._begun = kept, clusters, False
        self._csv = CsvLines(kept, sources, clusters, reasons) if kept.sep else None
        self._title, self._trail = self._csv.title if self._csv else "", trail

    def write(self, found: Answers) -> None:
        """Write whole lines, after the header if the output is new."""
        found = found._replace(verdicts=self._clusters.named(found))
        data = (self._csv or json_lines)(found).encode()
        if not self._begun:
            data, self._begun = self._begin(data) + data, True
        if self._trail and (status := standard_output.file_status()):
            Trail.of(status, self._title, data).write(self._trail)
        standard_output.write(data)

    def _begin(self, data: bytes) -> bytes:
        """Make a file ready to be added to. Return the header line, if one is due."""
        if ends := standard_output.ends():
            self._trail, whole = None, self._whole_as_read(*ends, data)
        else:
            whole = self._whole_as_noted()
        if standard_output.end_line(whole):
            _log.info("Note: Removed a half-written line from the end of the output.")
        return b"" if standard_output.size() else self._title.encode()

    def _whole_as_read(self, first: bytes, rest: bytes, data: bytes) -> int | None:
        """Check the header, and find where the whole lines end; None if the last is another's."""
        title, first = self._title.encode(), first.removeprefix(b"\xef\xbb\xbf")
        ours = b"n_missing" in first and first.endswith(b"\n")
        same = first.splitlines()[:1] == title.splitlines()[:1] if title else first[:1] == b"{"
        if ours and not same:
            raise _cannot_append(_OTHER_HEADER)
        if b"\n" + rest in b"\n" + title + data or (ours and self._is_part(rest)):
            return standard_output.size() - len(rest)
        return None

    def _is_part(self, line: bytes) -> bool:
        if not self.header.sep:
            return not _is_object(line)
        lines = self._title, line.decode(errors="replace")
        widths = [len(next(csv.reader([x], delimiter=self.header.sep))) for x in lines]
        return widths[1] < widths[0]

    def _whole_as_noted(self) -> int | None:
        """The same for a file that cannot be read, by the note of the last write to it."""
        status = standard_output.file_status()
        if not (status and status.st_size):
            return 0
        trail = Trail.read(self._trail, status) if self._trail else None
        if not trail:
            _log.info("Note: The output cannot be read back, so its header is not checked.")
            return None
        if trail.title != self._title:
            raise _cannot_append(_OTHER_HEADER)
        return trail.whole(status.st_size)


class CsvLines:
    """CSV under one header. Clusters that are born later share the column `membership_new`."""

    def __init__(
        self, header: Header, sources: dict[str, str], clusters: Clusters, reasons: bool
    ) -> None:
        self.header, self.count, self.grow = header, clusters.n_first, clusters.grow
        self.sources = [sources.get(name, name) for name in header.names]
        self.naming, keys = clusters.naming, list(clusters.naming.texts)
        keys += [spare_name("new", keys) if "new" in keys else "new"] * self.grow
        # A state keeps its header, so this one does not follow that of rows.csv.
        added = [*_JSON_KEYS[:2], *(f"membership_{key}" for key in keys), *_JSON_KEYS[3:5]]
        added += [f"filled_{name}" for name in header.filled] + [*NAMES] * reasons
        changed = renames(list(header.names), added)
        names = [changed.get(name, name) for name in header.names] + added
        self.title = self._lines([pl.Series([name]) for name in names])

    def _lines(self, columns: list[pl.Series]) -> str:
        frame = pl.DataFrame([column.alias(str(j)) for j, column in enumerate(columns)])
        frame = frame.cast(pl.String).select(escape(pl.all()))
        return frame.write_csv(separator=self.header.sep or ",", include_header=False)

    def __call__(self, found: Answers) -> str:
        commas = any(rule.notation.decimal == "," for rule in found.batch.table.rules)
        notation, verdicts = Notation(decimal="," if commas else "."), found.verdicts.get_columns()
        shares = [
            write_numbers(pl.Series(u, nan_to_null=True), notation) for u in found.memberships.T
        ]
        if self.grow:
            keys = self.naming.extended(len(shares)).texts
            born = [f"{keys[i]}=" + share for i, share in enumerate(shares) if i >= self.count]
            rows = zip(*born, strict=True) if born else [()] * len(found.batch.records)
            texts = [" ".join(filter(None, row)) or None for row in rows]
            shares[self.count :] = [pl.Series(texts, dtype=pl.String)]
        fills = {
            rule.name: write_numbers(column, rule.notation) if rule.kind == "number" else column
            for rule, column in zip(found.batch.table.rules, found.filled, strict=True)
        }
        blank = pl.repeat(None, len(found.batch.records), dtype=pl.String, eager=True)
        filled = [fills.get(name, blank) for name in self.header.filled]
        own = text_frame(found.batch.records, self.sources).get_columns()
        why = [write_numbers(c, notation) if c.dtype.is_float() else c for c in found.reasons]
        return self._lines([*own, *verdicts[:2], *shares, *verdicts[2:], *filled, *why])
