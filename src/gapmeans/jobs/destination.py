"""The folder of results: what goes in it, and the checks that come before any work."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from gapmeans.errors import InputError
from gapmeans.jobs import ownership
from gapmeans.jobs.outputs import BY_ROW, OPTIONAL, OVERALL
from gapmeans.messages import Message, Option
from gapmeans.tables import check_outputs
from gapmeans.tables.writing.atomic import Content, PathLike, hidden_folder, replacing, stage

MODEL, REPORT, WORKBOOK = "model.json", "report.html", "result.xlsx"
SQL = "rules.sql"
PARTS = {name: f"{name}.parquet" for name in BY_ROW}
ELSEWHERE = Message(" Choose another folder with ", Option("out"), ".")


def check_folder(
    out: PathLike | None,
    xlsx: bool,
    inputs: Iterable[Path | None],
    asked: Iterable[str] = (),
    model: Path | None = None,
    parts: bool = False,
) -> None:
    """Refuse a folder in which the results could not be written, or would replace other files.

    `asked` names the optional tables that will be among them. The file of a `model` that is being
    applied is not written again. With `parts`, the tables by row are folders.
    """
    if out is None:
        if xlsx:
            raise InputError(
                Option("xlsx"), " needs a folder to write in. Name one with ", Option("out"), "."
            )
        return
    always = (name for name in (*BY_ROW, *OVERALL) if name not in OPTIONAL)
    names = [PARTS[n] if parts and n in PARTS else f"{n}.csv" for n in (*always, *asked)]
    if not is_among(Path(out).expanduser() / MODEL, [model]):
        names.append(MODEL)
    check_writable(out, [*names, SQL, REPORT, *([WORKBOOK] if xlsx else [])], inputs)


def check_writable(out: PathLike, names: list[str], inputs: Iterable[Path | None]) -> None:
    """The same, for any files in a folder."""
    folder = Path(out).expanduser().absolute()
    try:
        files = (name for name in names if name not in PARTS.values())
        check_outputs(Path(out).expanduser(), files, filter(None, inputs))
        _spare_others(Path(out).expanduser(), names, ownership.results_in(folder))
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        hidden_folder(nearest).rmdir()
    except OSError as error:
        raise InputError(f"Cannot write in {str(out)!r}: {error.strerror}.", ELSEWHERE) from None


def _spare_others(folder: Path, names: Iterable[str], ours: Collection[str]) -> None:
    paths = (folder / name for name in names if name not in ours)
    if taken := [repr(str(path)) for path in paths if os.path.lexists(path)]:
        verb, them = ("are", "them") if taken[1:] else ("is", "it")
        raise InputError(
            f"{', '.join(taken)} would be replaced, and {verb} not from an earlier run, or changed "
            f"since. Move or delete {them}, or choose another folder with ",
            Option("out"),
            ".",
        )


@contextmanager
def replacing_results(folder: Path) -> Iterator[Path]:
    """`replacing`, over earlier results only.

    The record moves in first and has those too, so it holds even if the process is killed.
    """
    with replacing(folder) as new:
        yield new
        written, ours = sorted(new.iterdir()), ownership.results_in(folder)
        _spare_others(folder, (path.name for path in written), ours)
        earlier = (folder / name for name in ours)
        stage(new, {ownership.RECORD: ownership.record([*earlier, *written])})


def write_results(folder: Path, files: Mapping[str, Content], inputs: list[Path]) -> list[Path]:
    """Write all the named files into a folder, or none of them, and return their paths."""
    check_writable(folder, list(files), inputs)
    with replacing_results(folder) as new:
        stage(new, files)
    return [folder / name for name in files]


def is_among(path: Path, others: Iterable[Path | None]) -> bool:
    """Whether a file is one of some others, under any name."""
    return path.exists() and any(p and p.exists() and path.samefile(p) for p in others)


def earlier_results(folder: Path, written: list[Path], inputs: list[Path]) -> list[str]:
    """Notices of the results in a folder that are not among those just written."""
    ours = dict.fromkeys([*BY_ROW, *OPTIONAL])
    tables = (folder / f"{name}.{kind}" for kind in ("csv", "parquet") for name in ours)
    stale = (path for path in tables if path not in written and not is_among(path, inputs))
    names = ", ".join(path.name for path in stale if path.exists())
    notices = [f"Not from this run, and left as they are: {names}."] if names else []
    if folder / WORKBOOK not in written and (notice := set_workbook_aside(folder, inputs)):
        notices.append(notice)
    return notices


def set_workbook_aside(folder: Path, inputs: list[Path]) -> str | None:
    """Rename an earlier run's workbook, which would pass for this run's, and say so."""
    stale = folder / WORKBOOK
    if not stale.is_file():
        return None
    said = f"{WORKBOOK} is not from this run"
    if is_among(stale, inputs) or WORKBOOK not in ownership.results_in(folder):
        return f"{said}."
    names = (f"result.earlier{f'-{n}' if n > 1 else ''}.xlsx" for n in count(1))
    aside = next(folder / name for name in names if not os.path.lexists(folder / name))
    try:
        stale.rename(aside)
    except OSError as error:
        return f"{said}, and could not be renamed: {error.strerror}."
    return f"{said}, and is now called {aside.name}."
