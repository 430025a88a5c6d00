"""Put fills into a table's cells, and write frames as CSV."""

from pathlib import Path

import numpy as np
import polars as pl

from gapmeans.data.filling import with_values
from gapmeans.tables.columns.notation import Notation, write_numbers
from gapmeans.tables.columns.rules import Choice, ColumnRule, read_categories
from gapmeans.tables.forms.choices import YES
from gapmeans.tables.formulas import escaped
from gapmeans.tables.sources.frames import EXACT_WHOLE, as_text
from gapmeans.tables.table import Table


def fill_cells(table: Table, fills: pl.DataFrame) -> pl.DataFrame:
    """Return `table.cells` with the gaps of its used columns filled, in each column's notation.

    `fills` has the rows and any of the columns of `table.values`. It is read only where the
    table has a gap or a bounded cell, and a null or NaN there leaves the cell as it was.
    """
    cells, given, places = table.cells.to_dict(), fills.to_dict(), fill_places(table, fills)
    in_text: dict[Notation, dict[str, tuple[np.ndarray, np.ndarray]]] = {}
    ticked: dict[str, tuple[np.ndarray, list[tuple[Choice, pl.Series]]]] = {}
    for rule in table.rules:
        if rule.name in places and len(rows := np.flatnonzero(places[rule.name])):
            source, fill = table.sources[rule.name], given[rule.name]
            if rule.choice:
                ticked.setdefault(source, (rows, []))[1].append((rule.choice, fill.gather(rows)))
            elif rule.kind == "number" and cells[source].dtype == pl.String:
                in_text.setdefault(rule.notation, {})[source] = rows, fill.to_numpy()[rows]
            else:
                cells[source] = _filled(cells[source], rows, fill.gather(rows), rule)
    for source, (rows, boxes) in ticked.items():
        cells[source] = cells[source].cast(pl.String).clone().scatter(rows, _joined(boxes))
    # All the numbers of one notation are written at once, since a table may be very wide.
    for notation, columns in in_text.items():
        numbers = np.concatenate([fill for _, fill in columns.values()])
        text, start = write_numbers(pl.Series(numbers), notation), 0
        for source, (rows, _) in columns.items():
            cells[source] = cells[source].clone().scatter(rows, text.slice(start, len(rows)))
            start += len(rows)
    return pl.DataFrame(cells)


def _joined(boxes: list[tuple[Choice, pl.Series]]) -> list[str]:
    """Return the cells that tick the options whose fills say yes."""
    rows = zip(
        *([box.option if fill == YES else "" for fill in own] for box, own in boxes), strict=True
    )
    return [boxes[0][0].separator.join(filter(None, row)) for row in rows]


def fill_places(table: Table, fills: pl.DataFrame) -> dict[str, np.ndarray]:
    """Return, by the name of its rule, a mask of the cells that are filled in each column.

    A category that the rule lacks is a gap to the model, but it was observed, and so it stays.
    So does the blank of a question that was not asked.
    """
    cells, values, given = table.cells.to_dict(), table.values.to_dict(), fills.to_dict()
    places, unasked = {}, table.unasked(fills)
    for rule in table.rules:
        if rule.name in table.sources and rule.name in given:
            mask = _gaps(values[rule.name]) & ~_gaps(given[rule.name])
            mask &= ~unasked.get(rule.name, np.False_)
            if rule.kind == "category" and mask.any():
                text = cells[table.sources[rule.name]].filter(mask).cast(pl.String)
                unseen = text.str.strip_chars().is_in(set(read_categories(text, rule)[1]))
                mask[np.flatnonzero(mask)] = ~unseen.fill_null(False).to_numpy()
            places[rule.name] = mask
    return places


def _gaps(column: pl.Series) -> np.ndarray:
    return np.isnan(column.to_numpy()) if column.dtype.is_float() else column.is_null().to_numpy()


def _filled(column: pl.Series, rows: np.ndarray, fill: pl.Series, rule: ColumnRule) -> pl.Series:
    """Set cells of a column, which keeps its type if that can hold the fills."""
    dtype = column.dtype
    if rule.kind == "number" and dtype == pl.Float64:
        return column.clone().scatter(rows, fill.cast(pl.Float64))
    if dtype == pl.Duration:
        lengths = (fill.cast(pl.Float64) * 1e3).round().cast(pl.Int64).cast(pl.Duration("ms"))
        return column.clone().scatter(rows, lengths.cast(dtype))
    if dtype == pl.Null or (rule.kind == "number" and dtype.is_numeric()):
        return with_values(column, rows, fill.to_numpy())
    text = write_numbers(fill, rule.notation) if rule.kind == "number" else fill.cast(pl.String)
    if rule.kind == "category" and dtype in (pl.Categorical, pl.Enum):
        # The rule's category 2 may be this column's 2.0.
        own = dtype.categories if isinstance(dtype, pl.Enum) else column.cast(pl.String).unique()
        spellings = dict(zip(read_categories(own, rule)[0], own, strict=True))
        lacking = set(text) - set(own)
        text = text.replace({cell: spellings.get(cell, cell) for cell in lacking})
    return with_values(column, rows, as_native(text, dtype).to_numpy().astype(object))


def as_native(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Return categories as numbers or Booleans, if `dtype` is such and can hold them all."""
    if dtype == pl.Boolean and text.str.to_lowercase().is_in(["true", "false"]).all():
        return text.str.to_lowercase() == "true"
    if dtype.is_numeric() and not (numbers := text.cast(dtype, strict=False)).has_nulls():
        return numbers
    return text


def as_held(numbers: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Return fills as a column of this type holds them: rounded, if it has few decimals or none."""
    if dtype.is_integer():
        return numbers.round()
    return numbers.round(dtype.scale) if isinstance(dtype, pl.Decimal) else numbers


def numeric_cells(table: Table, fills: pl.DataFrame | None = None) -> pl.DataFrame:
    """Return the cells, filled if `fills` is given, with numbers as a workbook holds them."""
    cells = (table.cells if fills is None else fill_cells(table, fills)).to_dict()
    values, given = table.values.to_dict(), {} if fills is None else fills.to_dict()
    unasked = table.unasked(fills)
    bounded = set(table.low.columns)
    for rule in table.rules:
        source = table.sources.get(rule.name)
        if rule.notation.duration or rule.notation.labels:
            continue  # Their form says more than their number.
        if rule.kind == "number" and source and (text := cells[source]).dtype == pl.String:
            own = values[rule.name].to_numpy()
            fill = given[rule.name].to_numpy() if rule.name in given else own
            gaps = np.isnan(own) & ~unasked.get(rule.name, np.False_)
            numbers = pl.Series(np.where(gaps, fill, own), nan_to_null=True)
            if rule.name in bounded:
                limits = table.low[rule.name].fill_null(table.high[rule.name])
                if limits.filter(numbers.is_null()).count():
                    continue  # Only text can hold a cell such as <0.5.
            cells[source] = numbers
            if (np.abs(own) >= EXACT_WHOLE).any():
                cells[source] = _long_numbers(text, cells[source], values[rule.name])
    used = set(table.sources.values())
    for name, column in cells.items():
        if (column.dtype == pl.String and name not in used) or column.dtype.is_decimal():
            cells[name] = _exact_numbers(column)
        elif column.dtype == pl.Float32:  # Widened as it is, 0.1 would be 0.10000000149.
            cells[name] = column.cast(pl.String).cast(pl.Float64)
    return pl.DataFrame(cells)


def _long_numbers(text: pl.Series, numbers: pl.Series, observed: pl.Series) -> pl.Series:
    """Keep every digit of whole numbers too long for a float: as integers, or else as text."""
    long = (numbers.abs() >= EXACT_WHOLE) & text.str.contains(r"^\s*[+-]?\d+\s*$")
    if not (long & observed.is_not_null()).any():
        return numbers
    whole = text.str.strip_chars().cast(pl.Int64, strict=False)
    whole = whole.zip_with(long.fill_null(False), numbers.round().cast(pl.Int64, strict=False))
    return text if (observed % 1 != 0).any() or whole.count() < numbers.count() else whole


def _exact_numbers(column: pl.Series) -> pl.Series:
    """Return a column as numbers only if none of its cells changes: 007 stays."""
    text = column.cast(pl.String)
    if not text.count() or not text.str.contains(r"^-?(?:0|[1-9]\d*)(?:\.\d+)?$").all():
        return column
    digits = text.str.replace(r"(\.\d*?)0+$", "${1}").str.strip_chars_start("-0.")
    if (digits.str.count_matches(r"\d") > 15).any():
        return column
    return text.cast(pl.Float64 if text.str.contains(".", literal=True).any() else pl.Int64)


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV, with an apostrophe before any text that a spreadsheet would run."""
    header = escaped(pl.DataFrame({"name": frame.columns})).to_series()
    flat = pl.DataFrame([_flat(column) for column in frame.get_columns()])
    safe = escaped(flat)
    safe.columns = header.to_list()
    with path.open("wb") as file:
        safe.write_csv(file)


def _flat(column: pl.Series) -> pl.Series:
    """Return categories, and types that a cell cannot hold, as text."""
    others = (pl.Categorical, pl.Enum, pl.Binary, pl.Duration, pl.Object)
    return as_text(column) if column.dtype.is_nested() or column.dtype in others else column
