"""Lines in, answers out. How the lines are cut into calls changes nothing."""

import json
import logging
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.errors import InputError, quietly
from gapmeans.jobs.fitted import FittedModel
from gapmeans.messages import for_command
from gapmeans.results.diagnostics.assessment import Assessment, assess, decoded
from gapmeans.results.diagnostics.numbers import as_numbers
from gapmeans.results.diagnostics.reasons import in_words
from gapmeans.results.handover.naming import Naming
from gapmeans.stream.estimators.base import check_distinct
from gapmeans.stream.estimators.mixture import from_stream_state
from gapmeans.stream.feed import saved_model
from gapmeans.stream.feed.columns import Batch, TooFewRows, find_rules, type_records, with_labels
from gapmeans.stream.feed.options import fit_options
from gapmeans.stream.feed.output import Answers, Clusters, answers, header_of, on_arrival
from gapmeans.stream.feed.records import Fault, Record, Splitter, find_shape, is_blank
from gapmeans.stream.feed.watch import Watcher, fresh_watch
from gapmeans.stream.learning.intake import as_rows
from gapmeans.stream.state.stream_file import Bookmark, Header, Line, Progress, Shape
from gapmeans.tables import ColumnRule, Table
from gapmeans.tables.text import column_names, listing

_log = logging.getLogger("gapmeans")
_MOST_REPORTS = 100
"""Of bad cells or changes in one column, and of keys that came too late, in one run."""
_MOST_IDLE_LINES = 10_000
"""A warm-up that has had this many lines beyond its length is given up."""
_TOP_LINES = 10
"""A saved model refuses no input on fewer lines than this, while more may come."""
_ROWS_IN_DOUBT, _RECHECKED_ROWS = 30, 200
"""It waits for the first number of rows if fewer leave a doubt, and checks again at the second."""


class Session:
    """A stream at work. Its first lines are held until they give the warm-up its rows, or show
    that they suit a saved model."""

    def __init__(self, progress: Progress, force: bool = False) -> None:
        self.options, self.chosen = progress.options, fit_options(progress.options)
        self.rules, self.at_top, self._force = progress.columns, progress.at_top, force
        self.splitter = Splitter(progress.shape) if progress.shape else None
        self.origin, self._document = progress.origin, progress.model
        self.saved = (
            saved_model.from_document(progress.model) if self.origin and progress.model else None
        )
        """The model that the stream was given, if any; as last saved, if it learns."""
        self.reasons = progress.reasons
        self.learns = not self.origin or self.origin.learn
        self.estimator = self.chosen.learner()
        self.settings = self.estimator.check_settings()
        self.clusters = Clusters(_naming(progress), self.settings.grow)
        self._bounds = bool(self.saved) or self.estimator.probabilistic
        self._watcher = Watcher(progress.watch) if progress.watch else None
        self._changes: Counter[str] = Counter()
        self._head_wanted = self.settings.warm_up
        self.head: list[Line] = []
        self._waited, self._first_records = False, list[Record]()
        self._to_replay = list(progress.held)
        """An earlier run's warm-up lines, which go through `feed` as they did then."""
        if progress.stream:
            self.estimator = from_stream_state(progress.stream)
        if self.splitter:
            self.splitter.open, self._to_replay = self._to_replay, []
        self.faults: Counter[str | None] = Counter()
        self._keys = {rule.column for rule in self.rules}
        self._shape = progress.shape
        """That of the first row which this run reads."""

    @property
    def header(self) -> Header | None:
        """The output's columns, were it to begin with this run; None during the warm-up."""
        return self._shape and header_of(self._shape, self.rules)

    def pass_over(self, batches: Iterable[list[Line]]) -> None:
        """Follow the header through lines that were learnt before the latest input."""
        for batch in batches:
            lines = [line._replace(answered=True) for line in batch]
            if self.splitter:
                self.splitter.split(self._below_top(self.splitter, lines))
                self._shape = self.splitter.shape
            elif lines and lines[0].number == 1:
                self._to_replay += lines[: find_shape(lines, self.chosen.reading)[1]]

    def progress(self, bookmark: Bookmark | None) -> Progress:
        """A copy of where the stream stands. Its model for scoring is at most the given one."""
        held = tuple(self.splitter.open) if self.splitter else (*self.head, *self._to_replay)
        progress = Progress(self.options, bookmark, held, columns=self.rules, origin=self.origin)
        if self.splitter:
            progress = progress._replace(shape=self.splitter.shape, at_top=self.at_top)
        return progress._replace(
            stream=self.estimator.get_state()
            if self.learns and (self.splitter or self.saved)
            else None,
            model=self._document if self.saved else None,
            reasons=self.reasons,
            watch=self._watcher.state() if self._watcher else None,
        )

    def feed(self, lines: list[Line], last: bool = False) -> list[Answers]:
        """Learn some lines. With `last` none follow, and the warm-up ends if it has not."""
        skipped, found = self.chosen.reading.skip_rows, []
        lines = self._to_replay + [line for line in lines if line.number not in skipped]
        taken, self._to_replay = 0, []
        while not self.splitter and taken < len(lines):
            if self.head or lines[taken].text.strip():
                self.head.append(lines[taken])
            taken += 1
            if not self.saved and len(self.head) >= self._head_wanted:
                found += self._begin(last=False)
        if self.saved and not self.splitter:
            return self._begin_with(self.saved, last)
        if not self.splitter:
            return self._begin(last=True) if last else []
        lines = self._below_top(self.splitter, lines[taken:])
        records, faults = self.splitter.split(lines, last)
        if self._first_records:
            self._check_again(records, last)
        if not records:
            self._report(faults)
            return found
        return found + self._learn(self._typed(records, self.rules), faults)

    def _typed(self, records: list[Record], rules: tuple[ColumnRule, ...]) -> Batch:
        return type_records(records, rules, self._bounds, widen=not self.saved)

    def _below_top(self, splitter: Splitter, lines: list[Line]) -> list[Line]:
        """The lines after the top of a later input, which may or may not have a header."""
        for i, line in enumerate(lines):
            if not self.at_top:
                return lines[i:]
            header = splitter.is_header(line, self.rules, self.chosen.reading.sep)
            self.at_top, self._shape = header is None, splitter.shape
            if header is False:
                return lines[i:]
            if header and (
                absent := [r.name for r in self.rules if r.column not in splitter.names]
            ):
                _log.info(f"Note: Absent from this input, and read as gaps: {listing(absent)}.")
            if header is None and not is_blank(line.text):
                self._report([Fault(line, "it is neither the header nor a row of this stream")])
        return []

    def _begin(self, last: bool) -> list[Answers]:
        """Settle the layout and the columns, and fit the first model, if there are rows enough."""
        chosen, wanted = self.chosen, self.settings.warm_up
        last = last or len(self.head) > wanted + _MOST_IDLE_LINES
        shape, top, notices = find_shape(self.head, chosen.reading)
        splitter = Splitter(shape)
        records, faults = splitter.split(self.head[top:], last)
        if len(records) < wanted and not last:
            self._head_wanted = len(self.head) + wanted - len(records)
            return []
        blank = [name for name, cell in zip(splitter.names, shape.header, strict=True) if not cell]
        try:
            rules, said = find_rules(records, blank, chosen, self._bounds)
        except TooFewRows:
            if last:
                self._report(faults)
                raise
            self._head_wanted = len(self.head) + wanted
            return []
        if chosen.profiles:
            rules = tuple(rule for rule in rules if rule.kind == "number")
        batch = self._typed(records, rules)
        if len(batch.records) < wanted:
            if not last:
                self._head_wanted = len(self.head) + wanted - len(batch.records)
                return []
            try:
                codes = batch.table.values.select(pl.all().rank("dense").cast(pl.Float64))
                check_distinct(self.settings, codes.to_numpy(order="c", writable=True))
            except InputError as error:
                raise TooFewRows(error.message) from None
        self._open(splitter, shape, records, notices + said)
        return self._learn(batch, faults)

    def _begin_with(self, model: FittedModel, last: bool) -> list[Answers]:
        """Settle the layout by the lines at hand, and refuse them if they do not suit the model."""
        reading, head = self.chosen.reading, self.head
        try:
            shape, top, notices = find_shape(head, reading)
            records = Splitter(shape).split(head[top:], last)[0]
            if not records or (shape.sep and len(head) < 2 and not last):
                raise TooFewRows("The input has no rows of data.")
            shape, rules, said, in_doubt = saved_model.match_input(
                model, shape, records, reading, self._force
            )
        except InputError:
            if last or len(head) >= _TOP_LINES:
                raise
            return []
        if in_doubt and len(records) < _ROWS_IN_DOUBT and not last:
            if not self._waited:
                _log.info(f"Results wait for up to {_ROWS_IN_DOUBT} rows, to tell the units by.")
            self._waited = True
            return []
        records, faults = (splitter := Splitter(shape)).split(head[top:], last)
        self._open(splitter, shape, records, notices + said)
        self._first_records = records.copy() if len(records) < _RECHECKED_ROWS else []
        return self._learn(self._typed(records, rules), faults)

    def _check_again(self, records: list[Record], last: bool) -> None:
        """Refuse a slow input after all, once it has had rows enough to show other units."""
        assert self.saved and self._shape
        self._first_records += records
        if last or len(self._first_records) >= _RECHECKED_ROWS:
            first, self._first_records = self._first_records, []
            typed = self._typed(first, self.rules).table
            self.saved.check_units(typed, self._force)

    def _open(
        self, splitter: Splitter, shape: Shape, records: list[Record], said: list[str]
    ) -> None:
        for notice in said:
            _log.info(f"Note: {for_command(notice)}")
        self.splitter, self._shape, self.head = splitter, shape, []
        if not self.saved:
            self._keys = set()
        if not shape.sep:
            self._keys |= {key for record in records for key in record.cells}

    def _learn(self, batch: Batch, faults: list[Fault]) -> list[Answers]:
        self.rules = batch.table.rules
        self._report(faults + batch.faults)
        self._note_late_keys(batch.records)
        if not batch.records:
            return []
        with quietly():
            parts = self._learnt(batch) if self.learns else [self._scored(batch)]
        results = [answers(*part) for part in parts]
        return [result for result in results if result.batch.records]

    def _scored(self, batch: Batch) -> tuple[Batch, Assessment]:
        """The answers of `apply`."""
        assert self.saved
        estimator, manifest = self.saved.estimator, self.saved.manifest
        batch = batch._replace(table=(table := batch.table.with_skips(manifest.skips)))
        if manifest.label_column:
            table = with_labels(batch, manifest.label_column, estimator.classes)
        assessed = assess(estimator, table, manifest.max_missing)
        self._watch(batch, assessed.labels, [])
        return batch, assessed

    def _learnt(self, batch: Batch) -> list[tuple[Batch, Assessment]]:
        """Learn rows, and give what was made of each as it came."""
        explained = self.estimator.explain_arrivals if self.reasons else dict
        parts = [(self.estimator.process(batch.table.dataset), explained())]
        if len(parts[0][0].labels) < len(batch.records):
            parts.append((self.estimator.flush(), explained()))
        done, assessed = 0, []
        for part, why in (pair for pair in parts if len(pair[0].labels)):
            piece = batch.take(range(done, done := done + len(part.labels)))
            reasons = in_words(why, self.estimator.schema_, piece.table) if why else None
            assessed.append((piece, on_arrival(piece, part, self.estimator, reasons)))
            moves = [event.row - part.start for event in part.events if event.is_move]
            self._watch(piece, part.labels, moves)
        return assessed

    def _watch(self, batch: Batch, labels: NDArray, moves: list[int]) -> None:
        """Say what has changed in a column. The clusters change before the rows at `moves`."""
        names = [rule.name for rule in self.rules if rule.kind == "number"]
        if not names:
            return
        self._watcher = self._watcher or Watcher(fresh_watch(len(names)))
        x, lines = as_numbers(batch.table.at_limits().values[names]), batch.table.row_numbers
        for part, rows in enumerate(np.split(np.arange(len(x)), moves)):
            if part:
                self._watcher.forget_clusters()
            for name, text in self._watcher.see(x[rows], labels[rows], lines[rows].tolist(), names):
                self._changes[name] += 1
                if self._changes[name] <= _MOST_REPORTS:
                    _log.warning(text)

    def _note_late_keys(self, records: list[Record]) -> None:
        """The columns are settled by the warm-up, so say when a later line brings another."""
        assert self._shape
        self._keys.update(column_names(self._shape.header))
        most = max(len(self.rules), len(self._shape.header)) + _MOST_REPORTS
        place = "output" if self._shape.sep else "model"
        for line, cells in (record for record in records if not record.cells.keys() <= self._keys):
            for key in cells:
                if key not in self._keys and len(self._keys) < most:
                    self._keys.add(key)
                    _log.info(f"Note: {key!r} (line {line.number}) is not a column of the {place}.")

    def _report(self, faults: list[Fault]) -> None:
        for line, text, column in sorted(faults, key=lambda fault: fault.line.number):
            self.faults[column] += not line.answered
            if line.answered or (column and self.faults[column] > _MOST_REPORTS):
                continue
            if column is None:
                _log.warning(f"Skipped line {line.number}: {text}.")
            else:
                _log.warning(f"Read as a gap in line {line.number}, column {column!r}: {text}.")


def _naming(progress: Progress) -> Naming:
    """Of the clusters that a stream began with."""
    origin, options = progress.origin, progress.options
    names = options.get("names") or (origin.cluster_names if origin else ())
    numbers = (origin and origin.cluster_numbers) or range(options["n_clusters"])
    return Naming(tuple(numbers), tuple(names) or None)


def with_model(progress: Progress) -> Progress:
    """Add what a model file would hold. The pool stands in for the training rows."""
    state = progress.stream
    if not (state and state.model and (state.pool == state.pool).any()):
        return progress
    estimator = from_stream_state(state)
    pool = as_rows(state.model.schema, state.pool[(state.pool == state.pool).any(axis=1)])
    values = decoded(estimator, pool.x, pool.codes)
    table = Table(values, values, progress.columns, np.arange(values.height))
    with quietly():
        found = assess(estimator, table)
    model = FittedModel.of(
        estimator, table, progress.options["method"], found, estimator.n_rows_seen_
    )
    model = model.with_naming(_naming(progress).extended(estimator.n_clusters_))
    document = json.loads(model.to_json())
    if state.model.scaler.profiles:  # The pool then holds profiles, which have no units.
        document["references"] = {}
    return progress._replace(model=document)
