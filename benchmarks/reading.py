"""Time reading a CSV file against a plain `polars.read_csv`, and pivoting against reading.

Run `python benchmarks/reading.py`. It exits 1 if a target is missed.
"""

import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from gapmeans.tables import read_table

ROWS, COLUMNS = 200_000, 20
MOST_AGAINST_POLARS = 4.0
MOST_FOR_TEN_TIMES_THE_ROWS = 12.0
LINES, LINES_A_SUBJECT = 1_000_000, 10
MOST_FOR_A_PIVOT = 2.0

# The share of gaps, how the file is written, and what polars must be told to read it.
FORMS: dict[str, tuple[float, dict, dict]] = {
    "complete": (0.0, {}, {}),
    "20% empty": (0.2, {}, {}),
    "20% NA": (0.2, {"null_value": "NA"}, {"null_values": "NA"}),
    "decimal commas": (
        0.2,
        {"separator": ";", "decimal_comma": True},
        {"separator": ";", "decimal_comma": True},
    ),
}


def make_file(path: Path, n_rows: int, gaps: float, dialect: dict) -> Path:
    rng = np.random.default_rng(0)
    numbers = rng.normal(50, 20, (n_rows, COLUMNS)).round(4)
    numbers[rng.random(numbers.shape) < gaps] = np.nan
    pl.DataFrame(numbers).fill_nan(None).rename(
        lambda name: name.replace("column_", "x")
    ).write_csv(path, **dialect)
    return path


def best_seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=5))


def make_long_file(path: Path, kind: str) -> Path:
    rng = np.random.default_rng(0)
    subject, step = np.divmod(np.arange(LINES), LINES_A_SUBJECT)
    keys = {
        "even times": pl.Series(3 * step),
        "uneven times": pl.Series(3 * step + rng.uniform(-1, 1, LINES).round(2)),
        "analytes": "analyte_" + pl.Series(step).cast(pl.String),
    }
    columns = {
        "subject_id": "S" + pl.Series(subject).cast(pl.String),
        "key": keys[kind],
        "sex": pl.Series(["f", "m"]).gather(subject % 2),
        "result": rng.normal(50, 20, LINES).round(3),
    }
    pl.DataFrame(columns).write_csv(path)
    return path


def time_pivots(folder: str) -> bool:
    """Print the time of reading a long table with its pivot, and without."""
    print(f"\n{LINES:,} lines of {LINES // LINES_A_SUBJECT:,} subjects\n")
    print("| Pivot by | Read line by line | Read and pivoted | Ratio |")
    print("|---|---|---|---|")
    met = True
    for kind in ("even times", "uneven times", "analytes"):
        read = partial(read_table, make_long_file(Path(folder, "long.csv"), kind), id="subject_id")
        assert read(pivot="key").values.shape == (LINES // LINES_A_SUBJECT, LINES_A_SUBJECT + 1)
        plain = best_seconds(partial(read, use=["key", "sex", "result"]))
        pivoted = best_seconds(partial(read, pivot="key"))
        print(f"| {kind} | {plain:.3f} s | {pivoted:.3f} s | {pivoted / plain:.1f} |")
        met &= pivoted <= MOST_FOR_A_PIVOT * plain
    return met


def main() -> int:
    print(f"{ROWS:,} × {COLUMNS}, best of 5, {pl.thread_pool_size()} threads\n")
    print("| File | polars | gapmeans | Ratio | Against a tenth of the rows |")
    print("|---|---|---|---|---|")
    met = True
    with tempfile.TemporaryDirectory() as folder:
        for name, (gaps, dialect, hints) in FORMS.items():
            large = make_file(Path(folder, "large.csv"), ROWS, gaps, dialect)
            small = make_file(Path(folder, "small.csv"), ROWS // 10, gaps, dialect)
            assert read_table(large).values.equals(pl.read_csv(large, **hints))
            plain = best_seconds(partial(pl.read_csv, large, **hints))
            ours = best_seconds(partial(read_table, large))
            ratio, growth = ours / plain, ours / best_seconds(partial(read_table, small))
            print(f"| {name} | {plain:.3f} s | {ours:.3f} s | {ratio:.1f} | {growth:.1f} |")
            met &= ratio <= MOST_AGAINST_POLARS and growth <= MOST_FOR_TEN_TIMES_THE_ROWS
        met &= time_pivots(folder)
    print(
        f"\nTargets (ratio ≤ {MOST_AGAINST_POLARS:g}, growth ≤ {MOST_FOR_TEN_TIMES_THE_ROWS:g}, "
        f"pivot ≤ {MOST_FOR_A_PIVOT:g}): " + ("met" if met else "missed")
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
