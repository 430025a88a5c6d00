"""Read SPSS, Stata and SAS files, with their value labels, missing codes and kinds of column."""

from collections.abc import Mapping
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Option
from gapmeans.tables import limits
from gapmeans.tables.coded import Coded, code_text
from gapmeans.tables.columns.value_labels import are_codes, find_scale
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.remarks import advice
from gapmeans.tables.sources import frames
from gapmeans.tables.sources.layout import frame_grid
from gapmeans.tables.sources.stored_dates import as_dates
from gapmeans.tables.text import find_columns, listing

READERS = {
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
    "Stata": "read_dta",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
}


def read_statistical(data: bytes, kind: str, path: Path, options: ReadOptions) -> Grid:
    """A SAS file's labels come from a catalog of its name, or from formats.sas7bcat, beside it."""
    import pyreadstat

    read = partial(getattr(pyreadstat, READERS[kind]), output_format="polars")
    if options.encoding and kind != "SPSS portable":
        read = partial(read, encoding=options.encoding)
    catalogs = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    try:
        with_codes = {"user_missing": True} if kind == "SPSS" else {}
        _, meta = read(BytesIO(data), metadataonly=True, **with_codes)
        limits.check_shape(meta.number_rows or 0, meta.number_columns)
        frame, labels = read(BytesIO(data))[0], meta.variable_value_labels
        if kind == "SAS" and (catalog := next(filter(Path.is_file, catalogs), None)):
            sets = pyreadstat.read_sas7bcat(catalog, output_format="polars")[1].value_labels
            labels = {name: sets.get(key, {}) for name, key in meta.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"The {kind} file cannot be read ({error}). Export it again.") from None

    columns = frame.to_dict()
    for name, column in columns.items():
        if meta.readstat_variable_types[name] == "float" and column.dtype.is_float():
            # Widened as it is, Stata's 5.1 would be 5.0999999.
            columns[name] = column.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
    grid = frame_grid(*frames.from_polars(pl.DataFrame(columns)), options)
    grid.notices.append(f"Read in the {kind} format.")
    asked = {
        name: option
        for option in ("categorical", "ordinal", "continuous")
        for name in find_columns(getattr(options, option), grid.cells.columns, Option(option))
    }
    shown = []
    for name, column in zip(columns, grid.cells, strict=True):
        dates = as_dates(column, kind.split()[0], meta.original_variable_types.get(name) or "")
        if dates is None or column.name in asked:
            coded = Coded(column, _labels_of(column, labels.get(name, {})))
            measure = meta.variable_measure.get(name)
            shown.append(_typed(coded, measure, asked.get(column.name), grid))
        else:
            grid.coded[column.name] = Coded(column)
            shown.append(dates)
    grid.cells = pl.DataFrame(shown)
    if labelled := [column.name for column in shown if column.dtype == pl.Enum]:
        grid.change(
            f"Read {listing(labelled)} by their value labels.",
            advice("For a column's numbers, name it in", "continuous"),
            advice("For levels in the order of their codes, name it in", "ordinal"),
        )
    if declared := list(meta.missing_ranges):
        grid.change(f"Read the declared missing codes of {listing(declared)} as gaps.")
    if nominal := [name for name, kind in grid.kinds.items() if kind == "categorical"]:
        mend = advice("For numbers, name the column in", "continuous")
        grid.change(f"The file declares {listing(nominal)} nominal, so they hold categories.", mend)
    return grid


def _labels_of(column: pl.Series, labels: Mapping[Any, str]) -> dict[str, str]:
    """Among numbers, a label of text is that of a declared gap, such as Stata's .a."""
    if not (column.dtype.is_numeric() or column.dtype == pl.String):
        return {}
    return {
        code_text(code): label or ""
        for code, label in labels.items()
        if isinstance(code, str) == (column.dtype == pl.String) and code == code and code != ""
    }


def _typed(coded: Coded, measure: str | None, asked: str | None, grid: Grid) -> pl.Series:
    """Return a column as names if it holds levels, and note its kind and its codes in the grid."""
    column, name = coded.stored, coded.stored.name
    measure = "ordinal" if asked == "ordinal" else measure
    scale = find_scale(coded, measure) if coded.named and asked != "continuous" else "number"
    is_named = scale != "number" or bool(coded.named and asked == "categorical")
    is_nominal = not is_named and measure == "nominal" and are_codes(column)
    if "ordinal" in (measure, scale):
        grid.kinds[name] = "ordinal"
    elif is_nominal:
        grid.kinds[name] = "categorical"
    if is_named or is_nominal or (coded.labels and column.dtype.is_numeric()):
        grid.coded[name] = coded
    return coded.shown(coded.names) if is_named else column
