"""The folder of results: what goes in it, and the checks that come before any work."""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from gapmeans.errors import InputError
from gapmeans.jobs.outputs import BY_ROW, OPTIONAL, OVERALL
from gapmeans.messages import Message, Option
from gapmeans.tables import check_outputs
from gapmeans.tables.writing.atomic import PathLike, hidden_folder

MODEL, REPORT, WORKBOOK = "model.json", "report.html", "result.xlsx"
ELSEWHERE = Message(" Choose another folder with ", Option("out"), ".")


def check_folder(
    out: PathLike | None, xlsx: bool, inputs: Iterable[Path | None], asked: Iterable[str] = ()
) -> None:
    """Refuse a folder in which the results could not be written, or would replace an input.

    `asked` names the optional tables that will be among them.
    """
    if out is None:
        if xlsx:
            raise InputError(
                Option("xlsx"), " needs a folder to write in. Name one with ", Option("out"), "."
            )
        return
    always = (name for name in (*BY_ROW, *OVERALL) if name not in OPTIONAL)
    tables = (f"{name}.csv" for name in (*always, *asked))
    check_writable(out, [*tables, MODEL, REPORT, *([WORKBOOK] if xlsx else [])], inputs)


def check_writable(out: PathLike, names: list[str], inputs: Iterable[Path | None]) -> None:
    """The same, for any files in a folder."""
    folder = Path(out).expanduser().absolute()
    try:
        check_outputs(out, names, [path for path in inputs if path])
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        hidden_folder(nearest).rmdir()
    except OSError as error:
        raise InputError(f"Cannot write in {str(out)!r}: {error.strerror}.", ELSEWHERE) from None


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
    if is_among(stale, inputs):
        return f"{said}."
    names = (f"result.earlier{f'-{n}' if n > 1 else ''}.xlsx" for n in count(1))
    aside = next(folder / name for name in names if not os.path.lexists(folder / name))
    try:
        stale.rename(aside)
    except OSError as error:
        return f"{said}, and could not be renamed: {error.strerror}."
    return f"{said}, and is now called {aside.name}."
