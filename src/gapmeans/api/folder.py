"""The folder of results: what goes in it, and the checks that come before any work."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gapmeans.errors import InputError
from gapmeans.tables import check_outputs, write_files
from gapmeans.tables.atomic import Content

PathLike = str | os.PathLike[str]

BY_ROW = ("rows", "filled", "fills")
TABLES = (*BY_ROW, "clusters")
MODEL, REPORT, WORKBOOK = "model.json", "report.html", "result.xlsx"
EARLIER_WORKBOOK = "result.earlier.xlsx"


def check_folder(out: PathLike | None, xlsx: bool, inputs: Iterable[Path | None]) -> None:
    """Refuse a folder in which the results could not be written, or would replace an input."""
    if out is None:
        if xlsx:
            raise InputError("--xlsx needs a folder to write in. Name one with -o.")
        return
    names = [*(f"{name}.csv" for name in TABLES), MODEL, REPORT, *([WORKBOOK] if xlsx else [])]
    check_writable(out, names, inputs)


def check_writable(out: PathLike, names: list[str], inputs: Iterable[Path | None]) -> None:
    """The same, for any files in a folder."""
    folder = Path(out).expanduser().absolute()
    try:
        check_outputs(out, names, [path for path in inputs if path])
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {str(out)!r}: {error.strerror}. Choose another folder with -o."
        ) from None


def check_parts_folder(out: PathLike | None, xlsx: bool, source: Path) -> None:
    """The same for a folder of Parquet files, whose tables are written as folders of parts."""
    if xlsx:
        raise InputError("A folder's results are written as Parquet. Leave out --xlsx.")
    if out is None:
        return
    check_folder(out, False, [])
    folder, source = Path(out).expanduser().resolve(), source.resolve()
    if folder.is_relative_to(source):
        raise InputError(f"{str(out)!r} lies within the input. Choose another folder with -o.")
    for target in (folder / f"{name}.parquet" for name in BY_ROW):
        if source.is_relative_to(target.resolve()):
            raise InputError(
                f"Writing {str(target)!r} would replace the input. Choose another folder with -o."
            )
        ours = target.is_dir() and all(p.match("part-*.parquet") for p in target.iterdir())
        if os.path.lexists(target) and not ours:
            raise InputError(
                f"{str(target)!r} is not from an earlier run, and would be replaced. "
                "Move it, or choose another folder with -o."
            )


@contextmanager
def replacing_parts(folder: Path) -> Iterator[tuple[Path, Callable[..., list[Path]]]]:
    """Give a place to write the folders of parts in, and a function that moves them into `folder`.

    That function also writes the other files. If anything fails, earlier results stay whole.
    """
    names = [f"{name}.parquet" for name in BY_ROW]

    def finish(files: Mapping[str, Content], inputs: Iterable[Path]) -> list[Path]:
        with ExitStack() as undo:
            for name in names:
                earlier = (folder / name, staging / f"earlier-{name}")
                for start, end in (earlier, (staging / name, folder / name)):
                    if os.path.lexists(start):
                        start.rename(end)
                        undo.callback(end.rename, start)
            written = write_files(folder, files, inputs=inputs)
            undo.pop_all()
        return [*(folder / name for name in names), *written]

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=".gapmeans-", dir=folder, ignore_cleanup_errors=True
        ) as made:
            staging = Path(made).absolute()
            for name in names:
                (staging / name).mkdir()
            yield staging, finish
    except OSError as error:
        raise InputError(f"Cannot write in {str(folder)!r}: {error.strerror or error}.") from error


def is_among(path: Path, others: Iterable[Path | None]) -> bool:
    """Whether a file is one of some others, under any name."""
    return path.exists() and any(p and p.exists() and path.samefile(p) for p in others)


def set_workbook_aside(folder: Path, inputs: list[Path]) -> str | None:
    """Rename an earlier run's workbook, which would pass for this run's, and say so."""
    stale, aside = folder / WORKBOOK, folder / EARLIER_WORKBOOK
    if not stale.is_file():
        return None
    said = f"{WORKBOOK} is not from this run"
    if is_among(stale, inputs) or is_among(aside, inputs):
        return f"{said}."
    try:
        stale.replace(aside)
    except OSError as error:
        return f"{said}, and could not be renamed: {error.strerror}."
    return f"{said}, and is now called {EARLIER_WORKBOOK}."
