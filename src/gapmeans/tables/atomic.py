"""Write files so that a failure leaves the earlier ones whole."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from gapmeans.errors import InputError

PathLike = str | os.PathLike[str]
# The text or bytes of a file, or a function that writes it at the path it is given.
Content = str | bytes | Callable[[Path], object]


def check_outputs(folder: PathLike, names: Iterable[str], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse outputs that would replace an input, under any name, or a folder."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{str(folder)!r} is a file, not a folder. Choose another with -o.")
    sources = [Path(source) for source in inputs if Path(source).exists()]
    for target in (folder / name for name in names):
        if target.is_dir():
            raise InputError(f"Cannot write {str(target)!r}: it is a folder. Choose another place.")
        if target.exists() and any(target.samefile(source) for source in sources):
            raise InputError(
                f"Writing {str(target)!r} would replace an input. Choose another folder with -o."
            )


def write_files(
    folder: PathLike, files: Mapping[str, Content], *, inputs: Iterable[PathLike] = ()
) -> list[Path]:
    """Write all the named files into a folder, or none of them, and return their paths.

    Every file is complete on disk before the first is moved into place. Nothing else in the
    folder is touched.
    """
    folder = Path(folder)
    try:
        check_outputs(folder, files, inputs)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gapmeans-", dir=folder) as staging:
            new, old = Path(staging, "new"), Path(staging, "old")
            new.mkdir()
            old.mkdir()
            for name, content in files.items():
                _stage(new / name, content)
            _move_in(list(files), new, old, folder)
    except OSError as error:
        raise InputError(f"Cannot write in {str(folder)!r}: {error.strerror or error}.") from error
    return [folder / name for name in files]


def write_file(path: PathLike, content: Content, *, inputs: Iterable[PathLike] = ()) -> Path:
    """Write one file, so that a reader sees either the old content or the new."""
    path = Path(path)
    return write_files(path.parent, {path.name: content}, inputs=inputs)[0]


def _stage(path: Path, content: Content) -> None:
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _move_in(names: list[str], new: Path, old: Path, folder: Path) -> None:
    """Replace the files one by one, and put the earlier ones back if that is cut short."""
    for name in names:
        target = folder / name
        if target.is_symlink() or target.exists():
            try:
                os.link(target, old / name, follow_symlinks=False)
            except (OSError, NotImplementedError):  # a file system without hard links
                shutil.copy2(target, old / name, follow_symlinks=False)
    try:
        for name in names:
            (new / name).replace(folder / name)
    except BaseException:
        for name in (name for name in names if not (new / name).exists()):
            with suppress(OSError):
                if os.path.lexists(old / name):
                    (old / name).replace(folder / name)
                else:
                    (folder / name).unlink()
        raise
