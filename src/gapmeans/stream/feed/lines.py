"""The lines of a file or a pipe as they arrive, and a bookmark to find one's place again."""

import codecs
import hashlib
import io
import os
import stat
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

from gapmeans.errors import InputError, nearest
from gapmeans.messages import Option
from gapmeans.stream.state.stream_file import Bookmark, Line
from gapmeans.tables.sources.delimited import as_utf8

LONGEST_LINE = 1 << 20
"""In characters. The rest of a longer line is dropped, so that it cannot fill the memory."""
_READ, _BATCH, _PATIENCE = 1 << 16, 1024, 0.1
_NOT_TEXT = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")


def _open(name: str) -> io.FileIO:
    if name == "-":
        return io.FileIO(sys.stdin.fileno(), closefd=False)
    path = Path(name).expanduser()
    try:
        return io.FileIO(path)
    except FileNotFoundError:
        hint = nearest(path.name, (other.name for other in path.parent.glob("*")))
        raise InputError(f"There is no file {name!r}.{hint}") from None
    except OSError as error:
        raise InputError(f"Cannot read {name!r}: {error.strerror}.") from None


class Lines:
    """An input, named by its path or by "-". Only a named, regular file can be resumed."""

    def __init__(self, name: str) -> None:
        self.file = _open(name)
        self.status = os.fstat(self.file.fileno())
        self.resumable = name != "-" and stat.S_ISREG(self.status.st_mode)
        self._arrived: Queue[bytes | OSError] = Queue(1)
        self._resumed = Bookmark(0, "")
        self.count = 0
        """How many lines have been taken."""

    def start(self, encoding: str | None, bookmarks: Sequence[Bookmark]) -> Bookmark | None:
        """Begin reading, and return the furthest of the bookmarks that is this file's."""
        if not self.resumable:
            self._rewind(encoding or "utf-8")
            Thread(target=self._listen, daemon=True).start()
            return None
        top = self.file.read(LONGEST_LINE)
        if top.startswith(_NOT_TEXT):
            raise InputError(
                "A stream is CSV or JSON Lines, and this file is Excel, Parquet or compressed. "
                "Save it as CSV, or use `gapmeans fit ",
                Option("method", "online-mixture"),
                "`.",
            )
        # The sample ends between characters: at a line ending, and at an even byte for UTF-16.
        end = (max(top.rfind(b"\n"), top.rfind(b"\r")) + 1) // 2 * 2
        encoding = encoding or as_utf8(top[:end], None)[1]
        self._rewind(encoding)
        found = None
        for bookmark in sorted(bookmarks, key=lambda bookmark: bookmark.lines):
            deque(self.up_to(bookmark), maxlen=0)
            if self.bookmark()[:2] == bookmark[:2]:
                found = bookmark
        self._rewind(encoding)
        self._resumed = found or Bookmark(0, "")
        return found

    def up_to(self, bookmark: Bookmark) -> Iterator[list[Line]]:
        """Take the lines that precede a bookmark."""
        while self.count < bookmark.lines and not self.ended:
            yield self.take(min(_BATCH, bookmark.lines - self.count))

    def _rewind(self, encoding: str) -> None:
        if self.resumable:
            self.file.seek(0)
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._whole: deque[str] = deque()
        self._rest, self._digest, self._resumed = "", hashlib.sha256(), Bookmark(0, "")
        self.count, self._exhausted = 0, False

    def _listen(self) -> None:
        """Wait on the pipe, so that the main thread stays free to save and to stop."""
        try:
            while data := self.file.read(_READ):
                self._arrived.put(data)
            self._arrived.put(b"")
        except OSError as error:
            self._arrived.put(error)

    def _read(self) -> None:
        try:
            data = self.file.read(_READ) if self.resumable else self._arrived.get(True, _PATIENCE)
            if isinstance(data, OSError):
                raise data
            text = self._decoder.decode(data, final=not data)
        except Empty:
            return
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot read the input: {error}.") from None
        *whole, rest = (self._rest + text).split("\n")
        self._whole += (line[:LONGEST_LINE] for line in whole)
        self._rest, self._exhausted = rest[:LONGEST_LINE], not data

    @property
    def ended(self) -> bool:
        """Whether every whole line has been taken, and no more will come."""
        return self._exhausted and not self._whole

    def _line(self, number: int, text: str) -> Line:
        text, last = text.removeprefix("\ufeff"), self._resumed
        return Line(number, text, number == last.lines + 1 and last.unfinished == last.mark(text))

    def take(self, most: int = _BATCH) -> list[Line]:
        """Return the whole lines that are at hand, which after a moment's wait may be none."""
        if not self._whole and not self._exhausted:
            self._read()
        texts = [self._whole.popleft() for _ in range(min(most, len(self._whole)))]
        self._digest.update("".join(text + "\n" for text in texts).encode())
        first, self.count = self.count + 1, self.count + len(texts)
        return [self._line(number, text) for number, text in enumerate(texts, first)]

    def unfinished(self) -> list[Line]:
        """Return the last line of an input that has ended, if it has no line ending."""
        return [self._line(self.count + 1, self._rest)] if self._rest else []

    def bookmark(self) -> Bookmark:
        """Return the place after the lines taken."""
        waiting = self._resumed.unfinished if self._resumed.lines == self.count else ""
        return Bookmark(self.count, self._digest.hexdigest(), waiting)

    def close(self) -> None:
        """Close a file. A pipe stays with the thread that may be waiting on it."""
        if self.resumable:
            self.file.close()
