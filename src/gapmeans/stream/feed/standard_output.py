"""Standard output, which may be a pipe that closes or a file that is being added to."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gapmeans.errors import InputError

_LONGEST = 1 << 23


@contextmanager
def closed_pipes() -> Iterator[None]:
    """Raise BrokenPipeError for a write to a closed pipe, which on Windows fails with EINVAL."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
        raise


def file_status() -> os.stat_result | None:
    """The status of standard output, if that is a regular file."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.fstat(sys.stdout.fileno())).st_mode):
            return status
    return None


def size() -> int:
    """How many bytes the file holds; 0 for anything else."""
    return status.st_size if (status := file_status()) else 0


def _path(descriptor: int) -> Path:
    """A name by which an open file can be opened again, for reading."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        name = ctypes.create_unicode_buffer(1 << 15)
        ctypes.windll.kernel32.GetFinalPathNameByHandleW(handle, name, len(name), 0)
        return Path(name.value)
    if sys.platform == "darwin":
        import fcntl

        name = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024))
        return Path(os.fsdecode(name.rstrip(b"\0")))
    return Path(f"/dev/fd/{descriptor}")


def ends() -> tuple[bytes, bytes] | None:
    """A file's first line and what follows its last line ending; None if it cannot be read."""
    if not file_status():
        return b"", b""
    with suppress(OSError), _path(sys.stdout.fileno()).open("rb") as file:
        first = file.readline(_LONGEST)
        file.seek(max(size() - _LONGEST, 0))
        return first, file.read().rpartition(b"\n")[2]
    return None


def end_line(whole: int | None) -> bool:
    """Cut the file back to its `whole` lines, or else end its last one. Tell whether it was cut."""
    if whole == size():
        return False
    if whole is not None:
        with suppress(OSError):
            _cut(whole)
            return True
    write(b"\n")
    return False


def _cut(length: int) -> None:
    os.ftruncate(sys.stdout.fileno(), length)
    os.lseek(sys.stdout.fileno(), length, os.SEEK_SET)
    sync()


def sync() -> None:
    """Put a file's lines on disk."""
    if file_status():
        os.fsync(sys.stdout.fileno())


def write(data: bytes) -> None:
    """Write and flush. A file takes all of the data or none."""
    before, rest = size(), memoryview(data)
    try:
        with closed_pipes():
            while rest:  # An unbuffered write can be partial.
                rest = rest[sys.stdout.buffer.write(rest) or 0 :]
            sys.stdout.buffer.flush()
    except OSError as error:
        with suppress(OSError):
            if size() > before:
                _cut(before)
        with suppress(OSError):  # Python would write what is left in the buffer at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise InputError(f"Cannot write the output: {error.strerror}.") from None
