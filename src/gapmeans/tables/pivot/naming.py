"""Options may name the long table's columns. Here they are restated for the wide one."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from gapmeans.tables.options import ReadOptions, as_names, order_text
from gapmeans.tables.pivot.description import Pivot
from gapmeans.tables.text import fold


def wide_names(given: Any, pivot: Pivot, gone: Collection[str]) -> list[str]:
    """A list of columns for the wide table, without the long table's that are `gone` from it."""
    lost = set(map(fold, [*gone, *(axis.column for axis in pivot.axes)]))
    return [name for name in pivot.wide_names(as_names(given)) if fold(name) not in lost]


def wide_options(options: ReadOptions, pivot: Pivot, gone: Collection[str] = ()) -> ReadOptions:
    """The reading options, with a measure's wide columns wherever they name the measure."""
    lists = ("categorical", "ordinal", "continuous", "as_typed")
    changed: dict[str, Any] = {key: wide_names(getattr(options, key), pivot, gone) for key in lists}
    changed["order"] = [
        order_text(name, levels)
        for columns, levels in options.orders()
        for name in wide_names(columns, pivot, gone)
    ]
    if options.missing_values:
        words = changed["missing_values"] = []
        for word in as_names(options.missing_values):
            columns, equals, value = word.partition("=")
            names = pivot.wide_names([columns]) if equals and columns else [columns]
            words += [name + equals + value for name in names]
    return replace(options, **changed)
