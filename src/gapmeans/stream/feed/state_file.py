"""A stream's state on disk: one process at a time, and never half written."""

import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gapmeans.errors import InputError
from gapmeans.messages import Option
from gapmeans.store import model_file
from gapmeans.stream.feed.held import masked
from gapmeans.stream.state import stream_file
from gapmeans.stream.state.stream_file import Progress
from gapmeans.tables.writing.atomic import replacing, stage

_STATE = Option("state")


class StateFile:
    """A state file. A link to one is followed, so that all its names share a lock."""

    def __init__(self, path: Path, in_use: Iterable[os.stat_result]) -> None:
        self.given, self.path = path, path.expanduser().resolve()
        self._name = repr(str(path))
        self._tag: str | None = None
        """That of the last save's waiting lines."""
        if self.path.exists():
            if any(os.path.samestat(self.path.stat(), other) for other in in_use):
                raise InputError(
                    _STATE, f" {self._name} is the stream's input or output. Name another file."
                )
            if not self.path.is_file():
                raise InputError(_STATE, f" takes a file, and {self._name} is not one.")

    def _beside(self, ending: str) -> Path:
        return self.path.with_name(f".{self.path.name}.{ending}")

    @property
    def trail(self) -> Path:
        """Where the last write to an output that cannot be read back is noted."""
        return self._beside("output")

    def locked(self) -> AbstractContextManager:
        """Take the system's lock, which ends with the process however that ends."""
        try:
            return FileLock(self._beside("lock")).acquire(blocking=False)
        except Timeout:
            fault = f"The state {self._name} is in use by another gapmeans stream."
            raise InputError(f"{fault} Stop that one, or give ", _STATE, " another file.") from None
        except OSError as error:
            raise InputError(f"Cannot write the state {self._name}: {error.strerror}.") from None

    def read(self) -> Progress | None:
        """The saved progress; None if the file is absent or empty."""
        if not self.path.exists() or not self.path.stat().st_size:
            return None
        found = model_file.read_json(self.given.expanduser(), "state")
        return stream_file.from_json(found, self.given)

    def write(self, progress: Progress) -> None:
        """Replace the state. Held lines go in a file beside it."""
        progress, data = stream_file.set_aside(progress._replace(held=masked(progress)))
        if tag := progress.waiting:
            self._replace(stream_file.waiting_path(self.path, tag), data)
        self._replace(self.path, stream_file.to_json(progress).encode())
        if tag != self._tag:
            ours = re.compile(re.escape(self.path.name) + r"\.([0-9a-f]{12})\.waiting")
            with suppress(OSError):
                for path in self.path.parent.glob("*.waiting"):
                    if (found := ours.fullmatch(path.name)) and found[1] != tag:
                        path.unlink()
            self._tag = tag

    def _replace(self, path: Path, data: bytes) -> None:
        """The draft has a fixed name, so killed runs leave no pile of them."""
        with replacing(path.parent, self._beside("draft").name) as new:
            stage(new, {path.name: data}, private=True)
