"""Read JSON Lines, or one JSON array of objects. Each key is a column."""

import json
import math
import re
from typing import Any

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Row
from gapmeans.tables import limits
from gapmeans.tables.grid import Grid
from gapmeans.tables.options import ReadOptions
from gapmeans.tables.remarks import advice
from gapmeans.tables.sources.layout import without_skipped
from gapmeans.tables.text import column_names

START = re.compile(
    rb'\s*+(?:(?:```|//|#).*+\s++)*+(?:\[\s*+)?\{\s*+(?:"(?:\\.|[^"\\])*+"\s*+:|\}\s*\n)'
)
NESTED = "holds lists or objects"
_NO_ROW = re.compile(r"\s*(?:(?:```|//|#).*)?")


def _finite(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


_JSON = json.JSONDecoder(
    parse_float=_finite, parse_constant=lambda word: None if word == "NaN" else word
)


def _decode(text: str) -> Any:
    try:
        found = _JSON.decode(text)
        if "\\ud" in text.lower():
            json.dumps(found, ensure_ascii=False).encode()  # Half of a surrogate pair is no text.
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({getattr(error, 'msg', error)})") from None
    return found


def _as_object(found: Any) -> dict[str, Any]:
    if not isinstance(found, dict):
        raise ValueError("it is not a JSON object")
    return found


def read_object(line: str) -> dict[str, Any]:
    """Return a line's object. A ValueError says why it has none."""
    return _as_object(_decode(line))


def cell_text(value: Any) -> str | None:
    """Return a JSON value as the cell of a text file."""
    if isinstance(value, str) or value is None:
        return value or None
    return repr(value) if type(value) in (int, float) else json.dumps(value)


def read_json_lines(text: str, options: ReadOptions) -> Grid:
    """A row's number is its line, or its place in an array."""
    if is_array := text.lstrip().startswith("["):
        try:
            items = _decode(text)
        except ValueError as error:
            raise InputError(f"The file cannot be read: {error}.") from None
    else:
        items = text.split("\n")
    objects = {}
    for index in np.flatnonzero(without_skipped(len(items), options)).tolist():
        try:
            if is_array or not _NO_ROW.fullmatch(items[index]):
                objects[index + 1] = (_as_object if is_array else read_object)(items[index])
        except ValueError as error:
            mend = advice("Write one object a line, or give", "skip_rows", (index + 1,))
            raise InputError(Row(index + 1), f" cannot be read: {error}.", mend) from None
    keys = list(dict.fromkeys(key for row in objects.values() for key in row))
    if not keys:
        raise InputError("The table has no rows of data.")
    limits.check_shape(len(objects), len(keys))
    cells, nested = [], {}
    for key, name in zip(keys, column_names(keys), strict=True):
        values = [row.get(key) for row in objects.values()]
        cells.append(pl.Series(name, list(map(cell_text, values)), pl.String))
        if not {list, dict}.isdisjoint(map(type, values)):
            nested[name] = NESTED
    notices = [f"Read as {'a JSON array' if is_array else 'JSON Lines'}."]
    rows = np.array(list(objects))
    return Grid(pl.DataFrame(cells), rows, from_text=True, unusable=nested, notices=notices)
