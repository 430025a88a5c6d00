"""The folder of results: what goes in it, and the checks that come before any work."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from gapmeans.errors import InputError
from gapmeans.tables import check_outputs

PathLike = str | os.PathLike[str]

TABLES = ("rows", "filled", "fills", "clusters")
MODEL, REPORT, WORKBOOK = "model.json", "report.html", "result.xlsx"
EARLIER_WORKBOOK = "result.earlier.xlsx"


def check_folder(out: PathLike | None, xlsx: bool, inputs: Iterable[Path | None]) -> None:
    """Refuse a folder in which the results could not be written, or would replace an input."""
    if out is None:
        if xlsx:
            raise InputError("--xlsx needs a folder to write in. Name one with -o.")
        return
    folder = Path(out).expanduser().absolute()
    names = [*(f"{name}.csv" for name in TABLES), MODEL, REPORT, *([WORKBOOK] if xlsx else [])]
    try:
        check_outputs(out, names, filter(None, inputs))
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {str(out)!r}: {error.strerror}. Choose another folder with -o."
        ) from None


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
