"""Run a stream from its input to standard output.

A row's result is written before any state that has learnt the row is saved. So a run that is
killed may repeat rows when it resumes, but loses none.
"""

import logging
import os
import signal
import stat
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from gapmeans.analysis.describe import counted
from gapmeans.analysis.stream_file import Progress
from gapmeans.api.stream_options import settle
from gapmeans.api.stream_output import Answers, CsvLines, json_lines
from gapmeans.api.stream_session import Session, with_model
from gapmeans.api.stream_store import Store
from gapmeans.errors import InputError
from gapmeans.tables.line_typing import TooFewRows
from gapmeans.tables.lines import Lines

_log = logging.getLogger("gapmeans")


def run(source: str, given: Mapping[str, Any], state: Path | None, save_every: float) -> int:
    """Stream a file, or standard input for "-". Return the signal that stopped it, or 0."""
    if not save_every >= 0:
        raise InputError(f"--save-every takes seconds, 0 or more, not {save_every}.")
    with ExitStack() as stack:
        lines = stack.enter_context(closing(Lines(source)))
        output = _output_file()
        if output and os.path.samestat(output, lines.status):
            raise InputError("The output is being added to the input. Send it to another file.")
        store = Store(state, filter(None, [lines.status, output])) if state else None
        if store:
            stack.enter_context(store.locked())
        saved = store.read() if store else None
        options = settle(given, saved and saved.options, bool(saved and saved.model))
        progress = saved._replace(options=options) if saved else Progress(options)
        if lines.start(options["encoding"], progress.bookmark):
            _log.info(f"Resuming after line {lines.count:,}.")
        elif saved:
            own = options if "skip_rows" in given else options | {"skip_rows": []}
            held = () if saved.stream else saved.held
            progress = progress._replace(options=own, held=held, greeting=bool(saved.stream))
            _log.info("Going on with the saved stream, from the start of this input.")
        running = _Run(lines, Session(progress), store, appending=bool(output and output.st_size))
        with running.listening():
            running.go(save_every)
        return running.signal


def _output_file() -> os.stat_result | None:
    """The status of standard output, if that is a regular file."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.fstat(sys.stdout.fileno())).st_mode):
            return status
    return None


class _Run:
    def __init__(self, lines: Lines, session: Session, store: Store | None, appending: bool):
        self.lines, self.session, self.store, self.appending = lines, session, store, appending
        self.signal, self.n_written, self._writing = 0, 0, False
        self._format: Callable[[Answers], str] | None = None
        self._unsaved: Progress | None = None
        """The latest progress whose rows have all been written, until it is saved."""

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Let SIGINT and SIGTERM end the run between two batches."""

        def stop(number: int, _: object) -> None:
            again, self.signal = self.signal, number
            if again and self._writing:  # Nobody is reading the output.
                raise BrokenPipeError

        before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def go(self, save_every: float) -> None:
        """Read to the end, to a signal, or until the output is closed."""
        due = time.monotonic() + save_every
        if not (self.lines.resumable or self.session.splitter):
            _log.info(f"Warming up: results begin after {self.session.settings.warm_up} rows.")
        try:
            while not (self.lines.ended or self.signal):
                # The warm-up goes line by line, so that its model is kept if the output closes.
                if batch := self.lines.take() if self.session.splitter else self.lines.take(1):
                    self._write(self.session.feed(batch))
                    self._commit()
                if time.monotonic() >= due:
                    self._save()
                    due = time.monotonic() + save_every
            if self.lines.ended:
                self._finish()
            elif not self.store:
                with suppress(TooFewRows):
                    self._write(self.session.feed([], last=True))
        except BrokenPipeError:
            # Python would complain at exit about what is left in the buffer.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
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
        if session.greeting and session.faults[None] and not rest:
            raise InputError(
                "No line of this input is a header or a row of the state's columns. "
                "Check the input, or start another stream with a new --state file."
            )
        before = self._progress()
        try:
            self._write(session.feed(rest, last=True))
        except TooFewRows as error:
            if not self.store or len(before.held) > session.settings.warm_up:
                raise
            _log.info(f"Note: {error} The state keeps these lines until more come.")
            self._unsaved = before
            return
        held = tuple(line._replace(answered=True) for line in before.held)
        bookmark = before.bookmark
        if bookmark and rest and self.store:
            bookmark = bookmark._replace(unfinished=rest[0].text)
            _log.info(
                f"Note: Line {rest[0].number} has no line ending and may be half written, "
                "so the state will learn it once it has one."
            )
        model = None if before.stream or not self.store else with_model(self._progress()).model
        self._unsaved = before._replace(held=held, bookmark=bookmark, model=model)

    def _progress(self) -> Progress:
        return self.session.progress(self.lines.bookmark() if self.lines.resumable else None)

    def _commit(self) -> None:
        if self.store and not self.session.greeting:
            self._unsaved = self._progress()

    def _save(self) -> None:
        if self.store and self._unsaved:
            if _output_file():
                os.fsync(sys.stdout.fileno())
            self.store.write(with_model(self._unsaved))
            self._unsaved = None

    def _write(self, batches: list[Answers]) -> None:
        for found in batches:
            self._format = self._format or self._choose_format(found)
            data = self._format(found).encode()
            try:
                self._writing = True
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
            except BrokenPipeError:
                raise
            except OSError as error:
                raise InputError(f"Cannot write the output: {error.strerror}.") from None
            finally:
                self._writing = False
            self.n_written += len(found.records)

    def _choose_format(self, first: Answers) -> Callable[[Answers], str]:
        splitter, settings = self.session.splitter, self.session.settings
        if not splitter or splitter.shape.sep is None:
            return json_lines
        header, used = splitter.shape.header, {rule.name for rule in first.rules}
        names = [
            name
            for name, cell in zip(splitter.names, header, strict=True)
            if cell or name in used or name == splitter.names[0] or not any(header)
        ]
        shown = not self.appending
        return CsvLines(names, splitter.shape.sep, settings.n_clusters, settings.grow, shown)

    def _summarise(self) -> None:
        faults = self.session.faults
        said = [f"Wrote {counted(self.n_written, 'row')}."]
        if faults[None]:
            said.append(f"Skipped {counted(faults[None], 'malformed line')}.")
        if cells := faults.total() - faults[None]:
            said.append(f"Unreadable, and taken for gaps: {counted(cells, 'cell')}.")
        if self.store and self.store.path.exists():
            said.append(f"The state is in {self.store.given}.")
        _log.info(" ".join(said))
