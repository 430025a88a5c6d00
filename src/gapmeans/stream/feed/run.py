"""Run a stream from its input to standard output.

A row's result is written before any state that has learnt the row is saved. So a run that is
killed may repeat rows when it resumes, but loses none.
"""

import logging
import os
import signal
import time
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from gapmeans.errors import InputError
from gapmeans.jobs.fitted import FittedModel
from gapmeans.messages import Option, for_command
from gapmeans.results.report.describe import counted
from gapmeans.stream.feed import saved_model, standard_output
from gapmeans.stream.feed.columns import TooFewRows
from gapmeans.stream.feed.lines import Lines
from gapmeans.stream.feed.options import ANOTHER_STREAM, settle
from gapmeans.stream.feed.output import Answers, Output
from gapmeans.stream.feed.session import Session, with_model
from gapmeans.stream.feed.state_file import StateFile
from gapmeans.stream.state.stream_file import Progress

_log = logging.getLogger("gapmeans")
_MOST_INPUTS = 1000
"""How many earlier files a state remembers its place in."""


class Start(NamedTuple):
    """The options that begin a stream with a saved model."""

    model: FittedModel | None = None
    learn: bool = False
    force: bool = False


def run(
    source: str, given: Mapping[str, Any], state: Path | None, save_every: float, start: Start
) -> int:
    """Stream a file, or standard input for "-". Return the signal that stopped it, or 0."""
    if not save_every >= 0:
        raise InputError(Option("save_every"), f" takes seconds, 0 or more, not {save_every}.")
    with ExitStack() as stack:
        lines = stack.enter_context(closing(Lines(source)))
        output = standard_output.file_status()
        if output and os.path.samestat(output, lines.status):
            raise InputError("The output is being added to the input. Send it to another file.")
        state_file = StateFile(state, filter(None, [lines.status, output])) if state else None
        if state_file:
            stack.enter_context(state_file.locked())
        running = _Run(lines, state_file, given, start)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, running.stop))
        running.go(save_every)
        return running.signal


class _Run:
    def __init__(
        self, lines: Lines, state_file: StateFile | None, given: Mapping[str, Any], start: Start
    ) -> None:
        """Start reading after any lines of this input that the state has had."""
        saved = state_file.read() if state_file else None
        before = saved_model.start_from(start.model, start.learn, given, saved)
        options = settle(given, before and before.options, bool(before and before.model))
        progress = before._replace(options=options) if before else Progress(options)
        known = [*progress.earlier, *filter(None, [progress.bookmark])]
        place = lines.start(options["encoding"], known)
        latest = place is not None and place == progress.bookmark
        if saved and not latest:
            progress = progress._replace(
                options=options | ({} if "skip_rows" in given else {"skip_rows": []}),
                held=() if progress.shape else progress.held,
                at_top=bool(progress.shape),
            )
        self.lines, self.session, self.state_file = (
            lines,
            Session(progress, start.force),
            state_file,
        )
        self.header = progress.header or self.session.header
        self.earlier = tuple(b for b in known if b != place and b.lines)[-_MOST_INPUTS:]
        if place:
            if latest:
                deque(lines.up_to(place), maxlen=0)
            else:
                self.session.pass_over(lines.up_to(place))
            _log.info(f"Resuming after line {lines.count:,}.")
        elif saved:
            _log.info("Going on with the saved stream, from the start of this input.")
        self.signal, self.n_written, self._writing = 0, 0, False
        self._output: Output | None = None
        self._unsaved: Progress | None = None
        """The latest progress whose rows have all been written, until it is saved."""

    def stop(self, number: int, _: object) -> None:
        """Let a signal end the run between two batches."""
        again, self.signal = self.signal, number
        if again and self._writing:  # Nobody is reading the output.
            raise BrokenPipeError

    def go(self, save_every: float) -> None:
        """Read to the end, to a signal, or until the output is closed."""
        due = time.monotonic() + save_every
        if not (self.lines.resumable or self.session.splitter or self.session.saved):
            _log.info(f"Warming up: results begin after {self.session.settings.warm_up} rows.")
        try:
            while not (self.lines.ended or self.signal):
                # The warm-up goes line by line, so that its model is kept if the output closes.
                warm = self.session.splitter or self.session.saved
                if batch := self.lines.take() if warm else self.lines.take(1):
                    self._write(self.session.feed(batch))
                    if self.state_file and not self.session.at_top:
                        self._unsaved = self._progress()
                if time.monotonic() >= due:
                    self._save()
                    due = time.monotonic() + save_every
            if self.lines.ended:
                self._finish()
            elif not self.state_file:
                with suppress(TooFewRows):
                    self._write(self.session.feed([], last=True))
        except BrokenPipeError:
            self._save()
            return
        except InputError:
            if self.n_written:
                self._save()
            raise
        self._save()
        self._summarise()

    def _finish(self) -> None:
        """Answer what is left. More may yet come, so the state stays as it was before this."""
        session, rest = self.session, self.lines.unfinished()
        if not self.lines.resumable:
            self._write(session.feed(rest))
            rest = []
        if session.at_top and session.faults[None] and not rest:
            raise InputError(
                "No line of this input is a header or a row of the state's columns. "
                "Check the input, or ",
                ANOTHER_STREAM,
            )
        before = self._progress()
        try:
            self._write(session.feed(rest, last=True))
        except TooFewRows as error:
            if not self.state_file or len(before.held) > session.settings.warm_up:
                raise
            _log.info(
                f"Note: {for_command(error.message)} The state keeps these lines until more come."
            )
            self._unsaved = before
            return
        held = tuple(line._replace(answered=True) for line in before.held)
        bookmark = before.bookmark
        if bookmark and rest and self.state_file:
            bookmark = bookmark._replace(unfinished=bookmark.mark(rest[0].text))
            _log.info(
                f"Note: Line {rest[0].number} has no line ending and may be half written, "
                "so the state will learn it once it has one."
            )
        model = before.model
        if self.state_file and not (before.stream or model):
            model = with_model(self._progress()).model
        self._unsaved = before._replace(
            held=held, bookmark=bookmark, model=model, header=self.header
        )

    def _progress(self) -> Progress:
        progress = self.session.progress(self.lines.bookmark() if self.lines.resumable else None)
        return progress._replace(header=self.header, earlier=self.earlier)

    def _save(self) -> None:
        if self.state_file and self._unsaved:
            standard_output.sync()
            self.state_file.write(with_model(self._unsaved))
            self._unsaved = None

    def _write(self, batches: list[Answers]) -> None:
        for found in batches:
            if not self._output:
                own = self.session.header
                assert own
                form = self.header, self.session.clusters, self.session.reasons
                self._output = Output(
                    own, *form, self.state_file.trail if self.state_file else None
                )
                self.header = self._output.header
            try:
                self._writing = True
                self._output.write(found)
            finally:
                self._writing = False
            self.n_written += len(found.batch.records)

    def _summarise(self) -> None:
        faults = self.session.faults
        said = [f"Wrote {counted(self.n_written, 'row')}."]
        if faults[None]:
            said.append(f"Skipped {counted(faults[None], 'malformed line')}.")
        if cells := faults.total() - faults[None]:
            said.append(f"Unreadable, and taken for gaps: {counted(cells, 'cell')}.")
        if self.state_file and self.state_file.path.exists():
            said.append(f"The state is in {self.state_file.given}.")
        _log.info(" ".join(said))
