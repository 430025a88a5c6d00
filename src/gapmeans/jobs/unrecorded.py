"""Know the results of releases 0.1 and 0.2, which left no record of them, by their content.

The forms below are those releases', and do not follow today's outputs.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import polars as pl

_ADDED = r",cluster,runner_up,membership_.*,n_missing,status(,outlier_score,outlier_reason)?"
_HEADERS = {
    "rows": ".*" + _ADDED,
    "fills": "row,column,value,low,high",
    "clusters": "cluster,size,share,stability,.*,description(,weighted_share)?",
    "columns": "column,used,reason,kind,transform,missing,censored,relevance",
    "counts": "count,chosen,fit,rows,log_likelihood,.*,score",
    "profile": "cluster,column,level,observed,mean,deviation,.*,upper_quartile",
    "outcomes": "cluster,column,level,observed,mean,probability,.*,p_value",
    "drift": "measure,cluster,column,level,then,now,effect,p_value,.*",
    "compare": "method,missing,labelled,trial,ari,error_rate,.*,problem",
}
_ROWS = 1000


def _top(path: Path) -> pl.DataFrame:
    """The first rows of a CSV file or of a folder of parts; nothing for any other file."""
    if path.suffix == ".csv":
        return pl.read_csv(path, infer_schema=False, n_rows=_ROWS, glob=False)
    parts = sorted(path.iterdir())
    if not (parts and all(re.fullmatch(r"part-\d+\.parquet", part.name) for part in parts)):
        return pl.DataFrame()
    return pl.read_parquet(parts[0], n_rows=_ROWS, glob=False, hive_partitioning=False)


def _has_header(pattern: str, path: Path) -> bool:
    return bool(re.fullmatch(pattern, ",".join(_top(path).columns), re.DOTALL))


def _own_columns(path: Path) -> str:
    """A pattern for the input's columns, as the table of rows beside a file has them."""
    names = _top(path.with_stem("rows")).columns
    stems = (re.sub("(_input)+$", "", name) for name in names[: names.index("cluster")])
    return ",".join(re.escape(stem) + "(_input)*" for stem in stems)


def _figures(cell: object) -> str:
    """A value without its notation."""
    return re.sub(r"[\W_]", "", str(cell)).strip("0")


def _is_filled(path: Path) -> bool:
    """It has no column of its own, but it has the fills that are listed beside it."""
    if not _has_header(_own_columns(path), path):
        return False
    filled, fills = _top(path), _top(path.with_stem("fills")).select("row", "column", "value")
    agree = [
        _figures(value) in _figures(filled[int(row) - 1, column])
        for row, column, value in fills.iter_rows()
        if int(row) <= filled.height and column in filled.columns
    ]
    return 2 * sum(agree) >= len(agree)


def _is_draws(path: Path) -> bool:
    return _has_header(_own_columns(path) + ",draw", path)


def _is_report(path: Path) -> bool:
    return b"<footer>Made by gapmeans " in path.read_bytes()


def _is_model(path: Path) -> bool:
    """One with no report beside it was saved by itself."""
    head = re.match(r'{\s+"format": "gapmeans-model",\s+"format_version": [12],', path.read_text())
    return bool(head) and _is_report(path.with_name("report.html"))


def _is_workbook(path: Path) -> bool:
    with ZipFile(path) as book:
        sheets = re.findall(rb'<sheet name="(.*?)"', book.read("xl/workbook.xml"))
    return sheets[:4] == [b"rows", b"filled", b"fills", b"clusters"]


def _is_plot(path: Path) -> bool:
    is_drawn = b"Matplotlib" in path.read_bytes()[:200]
    return is_drawn and _has_header(_HEADERS["compare"], path.with_suffix(".csv"))


_TABLES: dict[str, Callable[[Path], bool]] = {
    **{name: partial(_has_header, header) for name, header in _HEADERS.items()},
    "filled": _is_filled,
    "draws": _is_draws,
}
_TESTS = {
    **{f"{name}.{kind}": test for name, test in _TABLES.items() for kind in ("csv", "parquet")},
    "report.html": _is_report,
    "model.json": _is_model,
    "result.xlsx": _is_workbook,
    "compare.png": _is_plot,
}


def results_in(folder: Path) -> list[str]:
    """The names of such results in a folder. What cannot be read is not among them."""
    found = []
    for name, test in _TESTS.items():
        with suppress(OSError, ValueError, LookupError, BadZipFile, pl.exceptions.PolarsError):
            if (folder / name).exists() and test(folder / name):
                found.append(name)
    return found
