"""Write files so that a failure leaves the earlier ones whole."""

import os
import re
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from gapmeans.errors import InputError
from gapmeans.tables.remarks import advice

PathLike = str | os.PathLike[str]
# The text or bytes of a file, or a function that writes it at the path it is given.
Content = str | bytes | Callable[[Path], object]

_STAGING = re.compile(r"\.gapmeans-[0-9a-f]{16}")
_NO_LOCK = OSError, NotImplementedError
"""A lock is another's, or the file system has none."""
_FATAL_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def check_outputs(folder: PathLike, names: Iterable[str], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse outputs that would replace an input, under any name, or a folder."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(
            f"{str(folder)!r} is a file, not a folder.", advice("Choose another with", "out")
        )
    sources = [Path(source) for source in inputs if Path(source).exists()]
    for target in (folder / name for name in names):
        if target.is_dir():
            raise InputError(f"Cannot write {str(target)!r}: it is a folder. Choose another place.")
        if target.exists() and any(target.samefile(source) for source in sources):
            raise InputError(
                f"Writing {str(target)!r} would replace an input.",
                advice("Choose another folder with", "out"),
            )


def write_files(
    folder: PathLike, files: Mapping[str, Content], *, inputs: Iterable[PathLike] = ()
) -> list[Path]:
    """Write all the named files into a folder, or none of them, and return their paths.

    Every file is complete on disk before the first is moved into place. Nothing else in the
    folder is touched.
    """
    folder = Path(folder)
    with _explained(folder):
        check_outputs(folder, files, inputs)
    with replacing(folder) as new:
        stage(new, files)
    return [folder / name for name in files]


def write_file(path: PathLike, content: Content, *, inputs: Iterable[PathLike] = ()) -> Path:
    """Write one file, so that a reader sees either the old content or the new."""
    path = Path(path)
    return write_files(path.parent, {path.name: content}, inputs=inputs)[0]


def stage(new: Path, files: Mapping[str, Content], private: bool = False) -> None:
    """Write files to disk in the place that `replacing` gave; if `private`, with mode 0600."""
    for name, content in files.items():
        path = new / name
        if private:
            path.touch(0o600)
        if callable(content):
            content(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def hidden_folder(parent: Path, name: str | None = None) -> Path:
    """Make a folder that inherits its parent's permissions.

    On Windows, `tempfile` would give it an owner-only ACL that files take with them, and would
    try name after name where access is denied.
    """
    made = parent / (name or f".gapmeans-{secrets.token_hex(8)}")
    made.mkdir()
    return made


@contextmanager
def replacing(folder: Path, draft: str | None = None) -> Iterator[Path]:
    """Give an empty place, and then move all that was written there into `folder`, or nothing.

    What is replaced passes on its mode, and what killed saves left there is cleared away. A
    caller that is the only one to write its files may name the `draft` folder, and then clears
    only that.
    """
    with _explained(folder), _DeferredSignals() as signals:
        folder.mkdir(parents=True, exist_ok=True)
        for left in [folder / draft] if draft else _abandoned(folder):
            shutil.rmtree(left, ignore_errors=True)
        with ExitStack() as stack:
            staging = hidden_folder(folder.absolute(), draft)
            stack.callback(shutil.rmtree, staging, ignore_errors=True)
            with suppress(*_NO_LOCK):
                stack.enter_context(_lock(staging))
            new, old = hidden_folder(staging, "new"), hidden_folder(staging, "old")
            with suppress(OSError):  # a file system without modes
                staging.chmod(0o700)
            with signals.allowed():
                yield new
            _move_in(new, old, folder)


def _lock(staging: Path) -> AbstractContextManager:
    """Take the system's lock, which ends with the process however that ends."""
    return FileLock(staging / "lock").acquire(blocking=False)


def _abandoned(folder: Path) -> list[Path]:
    """The staging folders that no process holds. One gets its subfolders only once it is held."""
    found = []
    for path in folder.glob(".gapmeans-*"):
        with suppress(*_NO_LOCK):
            if _STAGING.fullmatch(path.name) and any(map(Path.is_dir, path.iterdir())):
                with _lock(path):
                    found.append(path)
    return found


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write in {str(folder)!r}: {error.strerror or error}.") from error


class _DeferredSignals:
    """Puts off a signal that would end the process until the block has cleared up.

    A signal that the program handles itself is left to it.
    """

    def __enter__(self) -> "_DeferredSignals":
        self._caught, self._allowed = 0, False
        main = threading.current_thread() is threading.main_thread()
        self._ours = [n for n in _FATAL_SIGNALS if main and signal.getsignal(n) == signal.SIG_DFL]
        for number in self._ours:
            signal.signal(number, self._catch)
        return self

    def _catch(self, number: int, _: object = None) -> None:
        self._caught = number
        if number and self._allowed:
            self._allowed = False
            raise SystemExit(128 + number)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """A stretch of work that the signal cuts short."""
        self._allowed = True
        try:
            self._catch(self._caught)
            yield
        finally:
            self._allowed = False

    def __exit__(self, *_: object) -> None:
        for number in self._ours:
            signal.signal(number, signal.SIG_DFL)
        if self._caught:
            signal.raise_signal(self._caught)


def _pass_on_access(earlier: Path, path: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # not one of this user's groups
            os.chown(path, -1, earlier.stat().st_gid)
    with suppress(OSError):  # a file system without modes
        shutil.copymode(earlier, path)


def _move_in(new: Path, old: Path, folder: Path) -> None:
    """Replace files and folders one by one, and put the earlier ones back if that is cut short."""
    moves = [(path, folder / path.name, old / path.name) for path in sorted(new.iterdir())]
    for path, target, kept in moves:
        if target.exists():
            _pass_on_access(target, path)
        if os.path.lexists(target) and not path.is_dir():
            try:
                os.link(target, kept, follow_symlinks=False)
            except (OSError, NotImplementedError):  # a file system without hard links
                shutil.copy2(target, kept, follow_symlinks=False)
    try:
        for path, target, kept in moves:
            if path.is_dir() and os.path.lexists(target):
                target.rename(kept)
            path.replace(target)
    except BaseException:
        for path, target, kept in moves:
            with suppress(OSError):
                moved = not path.exists()
                if moved and (target.is_dir() or not os.path.lexists(kept)):
                    target.rename(path)
                if os.path.lexists(kept) and (moved or not os.path.lexists(target)):
                    kept.replace(target)
        raise
