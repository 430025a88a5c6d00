"""A stream's state on disk: one process at a time, and never half written."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gapmeans.analysis import stream_file
from gapmeans.analysis.stream_file import Progress
from gapmeans.errors import InputError


class Store:
    """A state file. A link to one is followed, so that all its names share a lock."""

    def __init__(self, path: Path, in_use: Iterable[os.stat_result]) -> None:
        self.given, self.path = path, path.expanduser().resolve()
        self._name = repr(str(path))
        if self.path.exists():
            if any(os.path.samestat(self.path.stat(), other) for other in in_use):
                raise InputError(
                    f"--state {self._name} is the stream's input or output. Name another file."
                )
            if not self.path.is_file():
                raise InputError(f"--state takes a file, and {self._name} is not one.")

    def _beside(self, ending: str) -> Path:
        return self.path.with_name(f".{self.path.name}.{ending}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the system's lock, which ends with the process however that ends."""
        lock = FileLock(self._beside("lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"The state {self._name} is in use by another gapmeans stream. "
                "Stop that one, or give --state another file."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write the state {self._name}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def read(self) -> Progress | None:
        """The saved progress; None if the file is absent or empty."""
        try:
            if not self.path.exists() or not self.path.stat().st_size:
                return None
            found = json.loads(self.path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read the state {self._name}: {error.strerror}.") from None
        except (ValueError, RecursionError):
            found = None
        return stream_file.from_json(found, self.given)

    def write(self, progress: Progress) -> None:
        """Replace the state. The draft has a fixed name, so killed runs leave no pile of them."""
        draft = self._beside("new")
        try:
            with draft.open("wb") as file:
                if self.path.exists():
                    draft.chmod(self.path.stat().st_mode & 0o777)
                file.write(stream_file.to_json(progress).encode())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        except OSError as error:
            raise InputError(f"Cannot write the state {self._name}: {error.strerror}.") from None
