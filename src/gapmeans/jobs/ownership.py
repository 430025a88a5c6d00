"""Tell an earlier run's results from a user's own files, by a record that lies beside them."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from gapmeans.jobs import unrecorded

RECORD = ".gapmeans"
_HASHED = 1 << 20


def _fingerprint(path: Path) -> str:
    """A file is known by its size and its first megabyte, and a folder by its files."""
    digest = hashlib.sha256()
    if path.is_dir():
        for part in sorted(path.iterdir()):
            digest.update(_line(part).encode(errors="replace"))
    elif path.is_file():
        with path.open("rb") as file:
            digest.update(b"%d " % path.stat().st_size + file.read(_HASHED))
    return digest.hexdigest()


def _line(path: Path) -> str:
    return f"{_fingerprint(path)} {path.name}\n"


def results_in(folder: Path) -> set[str]:
    """The names of the files and folders that a run wrote there, and nobody has changed."""
    if not (folder / RECORD).is_file():
        return set(unrecorded.results_in(folder))
    lines = (folder / RECORD).read_text("ascii", "replace").splitlines(keepends=True)
    names = {line.strip().partition(" ")[2] for line in lines}
    return {path.name for path in folder.iterdir() if path.name in names and _line(path) in lines}


def record(paths: Iterable[Path]) -> str:
    """The text that vouches for these files. It may have two of one name."""
    return "".join(sorted(set(map(_line, paths))))
