"""What every command shares: results on standard output; notices, progress and errors apart."""

from __future__ import annotations

import io
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from gapmeans.errors import InputError, printable
from gapmeans.messages import for_command
from gapmeans.stream.feed.standard_output import closed_pipes

if TYPE_CHECKING:
    from gapmeans.jobs.interface import Result

_TERMINAL_PACE, _LOG_PACE = (1.0, 0.1), (5.0, 10.0)
"""Seconds before the first line of progress, and between lines."""
_MOST_NOTICES = 30


def tell(text: str) -> None:
    """Write a line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def say(text: str) -> None:
    """Write a result on standard output, at once, so that Typer ends quietly if it is closed."""
    with closed_pipes():
        print(text, flush=True)


class _Progress(logging.Handler):
    """Shows the library's log. On a terminal each line of progress replaces the last."""

    def __init__(self) -> None:
        super().__init__()
        self.in_place, self.shown, self.start = sys.stderr.isatty(), 0, time.monotonic()
        wait, self.interval = _TERMINAL_PACE if self.in_place else _LOG_PACE
        self.due = self.start + wait

    def emit(self, record: logging.LogRecord) -> None:
        now = time.monotonic()
        if record.levelno > logging.DEBUG:
            self.clear()
            tell(record.getMessage())
        elif now >= self.due:
            self.due = now + self.interval
            line = printable(f"[{now - self.start:.0f} s] {record.getMessage()}")
            self.clear()
            print(line, end="" if self.in_place else "\n", file=sys.stderr, flush=True)
            self.shown = len(line) if self.in_place else 0

    def clear(self) -> None:
        if self.shown:
            print(f"\r{' ' * self.shown}\r", end="", file=sys.stderr, flush=True)
            self.shown = 0


@contextmanager
def working() -> Iterator[None]:
    """Show progress while the body runs, and end with a message and status 2 on bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    log, handler = logging.getLogger("gapmeans"), _Progress()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        yield
    except (InputError, MemoryError) as error:
        handler.clear()
        short = "The memory ran out. Use fewer clusters, columns or rows."
        text = for_command(error.message) if isinstance(error, InputError) else short
        for line in f"Error: {text}".split("\n"):
            tell(line)
        raise typer.Exit(2) from None
    finally:
        handler.clear()
        log.removeHandler(handler)
        log.setLevel(level)


def show(summary: str, result: Result, out: Path | None) -> None:
    """Print a run's notices and its summary, which has the hints, and say where the results are."""
    notices = [n for n in map(for_command, result.notices) if n not in result.findings.hints]
    for notice in notices[:_MOST_NOTICES]:
        tell(f"Note: {notice}")
    if more := len(notices[_MOST_NOTICES:]):
        tell(f"Note: {more:,} more notices are not shown.")
    say(summary)
    if out is None:
        tell("Nothing was saved. Add -o DIR for the tables, the model and the report.")
    else:
        tell(f"Saved in {out}. Open {out / 'report.html'} for the full report.")
