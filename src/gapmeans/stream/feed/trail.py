"""A note of a stream's last write, for an output file that cannot be read back."""

import json
import os
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple


class Trail(NamedTuple):
    """It is noted before the write, so it tells how far a killed one came."""

    file: list[int]
    """The device and the file's number on it."""
    title: str
    """The header line; empty for JSON Lines."""
    ends: list[int]
    """The file's size before the write, and after each of its lines."""

    @classmethod
    def of(cls, status: os.stat_result, title: str, data: bytes) -> "Trail":
        """For data that is about to be added to a file."""
        ends = accumulate(map(len, data.splitlines(keepends=True)), initial=status.st_size)
        return cls([status.st_dev, status.st_ino], title, list(ends))

    @classmethod
    def read(cls, path: Path, status: os.stat_result) -> "Trail | None":
        """The note at `path`, if it is about this file."""
        with suppress(OSError, ValueError, TypeError):
            trail = cls(*json.loads(path.read_bytes()))
            if trail.file == [status.st_dev, status.st_ino]:
                return trail
        return None

    def write(self, path: Path) -> None:
        """A note that is lost or cut short counts as none."""
        with suppress(OSError):
            path.write_text(json.dumps(self))

    def whole(self, size: int) -> int | None:
        """Where the last whole line of so many bytes ends; None if another writer has been by."""
        if not self.ends[0] <= size <= self.ends[-1]:
            return None
        return max(end for end in self.ends if end <= size)
