"""Choose the kind of source for what the user gave."""

from typing import Any

from gapmeans.data.sources import require_dask
from gapmeans.errors import InputError
from gapmeans.jobs.origin import path_of
from gapmeans.jobs.records import as_frame
from gapmeans.jobs.source import Input
from gapmeans.messages import Option
from gapmeans.tables import ReadOptions


def open_input(
    given: Any, reading: ReadOptions, max_missing: float | None, scheduler: str | None
) -> Input:
    """The source for a file, a frame, an array or a folder. No rows are read."""
    if (path := path_of(given)) and given != "" and path.is_dir():
        require_dask("A folder of Parquet files")
        from gapmeans.jobs.folders.source import FolderInput

        return FolderInput(given, max_missing, reading, scheduler)
    if scheduler is not None:
        raise InputError(
            Option("scheduler"),
            " is for a folder of Parquet files, and the input is not a folder. "
            "Give a folder, or leave it out.",
        )
    return Input(as_frame(given), max_missing)
