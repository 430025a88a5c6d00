"""What the accuracy benchmarks share: options, worker processes, CSV files and Markdown."""

import argparse
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

Line = dict[str, Any]
RESULTS = Path(__file__).parent / "results"


def parser(description: str | None, parts: Iterable[str]) -> argparse.ArgumentParser:
    """The options that both scripts have."""
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    made.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    made.add_argument("--data", type=Path, metavar="DIR", help="CSV files that end in `class`")
    made.add_argument("--tables", metavar="NAMES", help="only these, comma-separated")
    made.add_argument("--jobs", type=positive, default=1, help="processes, of one thread each")
    made.add_argument("--out", type=Path, metavar="DIR", default=RESULTS)
    return made


def positive(text: str) -> int:
    """An option's value as a whole number from 1 up."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def chosen(asked: str | Sequence[str] | None, known: Iterable[str]) -> list[str]:
    """The names asked for, or all of them. An unknown one is a ValueError."""
    names = [] if not asked else (asked if isinstance(asked, str) else ",".join(asked)).split(",")
    known = list(known)
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"There is no {unknown[0]!r}. Choose from {', '.join(known)}.")
    return [name for name in known if name in names or not names]


def _quietly(work: Callable[..., list[Line]], task: tuple[Any, ...]) -> list[Line]:
    with warnings.catch_warnings(action="ignore"):
        return work(*task)


def run(work: Callable[..., list[Line]], tasks: list[tuple[Any, ...]], jobs: int) -> pd.DataFrame:
    """Do each task, and join their lines in order."""
    console = Console(stderr=True)
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        done = Parallel(jobs, return_as="generator")(delayed(_quietly)(work, t) for t in tasks)
        shown = track(done, total=len(tasks), console=console, disable=not console.is_terminal)
        return pd.DataFrame([line for lines in shown for line in lines])


def save(frame: pd.DataFrame, folder: Path, name: str) -> None:
    """Write a table of results."""
    folder.mkdir(parents=True, exist_ok=True)
    frame.to_csv(folder / f"{name}.csv", index=False, float_format="%.6g")


def show(title: str, frame: pd.DataFrame, digits: int = 3) -> None:
    """Print a table as Markdown."""

    def text(cell: Any) -> str:
        if pd.isna(cell):
            return ""
        return f"{cell:z.{digits}f}" if isinstance(cell, float) else str(cell)

    rows = [frame.columns, ["---"] * frame.shape[1], *frame.itertuples(index=False)]
    lines = (f"| {' | '.join(map(text, row))} |" for row in rows)
    print(f"## {title}\n", *lines, "", sep="\n", flush=True)
