"""Keep the cells that no later run can need out of the lines that wait beside a state."""

import csv
import io
import json
from typing import Any

from gapmeans.errors import InputError
from gapmeans.messages import Option
from gapmeans.stream.feed.columns import text_frame
from gapmeans.stream.feed.options import fit_options
from gapmeans.stream.feed.records import Record, Splitter, find_shape
from gapmeans.stream.state.stream_file import Line, Progress
from gapmeans.tables.columns.roles import reason_from_contacts
from gapmeans.tables.options import as_names
from gapmeans.tables.text import find_columns

_GAP, _CONTACT = "?", "x@x.xx"
"""What stands for an ignored cell, and for a contact detail, so that its column is still one."""


def _masks(records: list[Record], progress: Progress) -> dict[str, str]:
    """The columns that are left out whatever rows follow, and what stands for their cells."""
    chosen = fit_options(progress.options)
    names = list(dict.fromkeys(name for record in records for name in record.cells))

    def named(option: str, given: Any) -> set[str]:
        return set(find_columns(as_names(given), names, Option(option)))

    used = named("use", chosen.use)
    ignored = named("ignore", chosen.ignore) | (set(names) - used if used else set())
    wanted = used | named("categorical", chosen.reading.categorical)
    wanted |= {rule.name for rule in progress.columns}
    others = text_frame(records, [name for name in names if name and name not in wanted])
    contacts = (column.name for column in others if reason_from_contacts(column))
    return dict.fromkeys(contacts, _CONTACT) | dict.fromkeys(ignored, _GAP)


def masked(progress: Progress) -> tuple[Line, ...]:
    """The held lines, without their ignored cells and contact details.

    They stay whole if their rows are yet to be written, or their columns are unclear.
    """
    held = progress.held
    if progress.shape or not (held and all(line.answered for line in held)):
        return held
    try:
        shape, top, _ = find_shape(held, fit_options(progress.options).reading)
        splitter = Splitter(shape)
        # Several inputs may repeat line numbers, so these lines go by their places.
        records, faults = splitter.split([Line(i, held[i].text) for i in range(top, len(held))])
        masks = _masks(records, progress)
    except InputError:
        return held
    if splitter.open or not masks:
        return held
    texts: dict[int, str] = {}
    for line in (found.line for part in (records, faults) for found in part):
        texts |= dict.fromkeys(range(line.number, line.number + line.text.count("\n") + 1), "")
    for line, cells in records:
        kept = {k: cell if cell in ("", None) else masks.get(k, cell) for k, cell in cells.items()}
        texts[line.number] = _joined(kept, shape.sep)
    return tuple(line._replace(text=texts.get(i, line.text)) for i, line in enumerate(held))


def _joined(cells: dict[str, Any], sep: str | None) -> str:
    if sep is None:
        return json.dumps(cells)
    csv.writer(text := io.StringIO(), delimiter=sep).writerow(cells.values())
    return text.getvalue().removesuffix("\r\n")
