"""A column's record, and its kinds. A kind says how cells enter a model, and what they can be.

A kind works on one column of floats with NaN for a gap; a category is its place in order.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Name = Literal["number", "binary", "ordinal", "count", "category"]
MOST_LEVELS = 10
"""A column of numbers with more different values is no rating scale."""
_ROWS_PER_LEVEL = 4
_RARE = 0.02
"""The share of cells below which a top value is the tail of a count, and no end of a scale."""
_HEAP_SHARE, _HEAP_HEIGHT, _NEIGHBOURS = 0.05, 2, 5
"""A heap has this share of the cells, and well over this many times those of its next values."""


class Heap(NamedTuple):
    """A column's lowest or highest value, which stands for any beyond a limit."""

    value: float
    limit: float
    detached: bool
    """The other values start far from it, as intensities do from a 0 for "not detected"."""


@dataclass(frozen=True)
class Number:
    """A measurement or a count."""

    name: Literal["number", "count"] = "number"
    whole: bool = False
    floor: Heap | None = None
    ceiling: Heap | None = None

    def fill(self, cells: NDArray) -> NDArray:
        """The nearest values that the column can hold."""
        for heap, side in ((self.floor, -1), (self.ceiling, 1)):
            if heap:
                cells = np.where((cells - heap.limit) * side > 0, heap.value, cells)
        return cells.round() if self.whole else cells

    def interval(self, low: NDArray, high: NDArray) -> tuple[NDArray, NDArray]:
        """The least and the greatest value that it can hold in each interval."""
        if self.whole:
            low, high = np.ceil(low - 1e-9), np.floor(high + 1e-9)
        return self.fill(low), self.fill(high)


@dataclass(frozen=True)
class Ordinal:
    """A few levels in order, which enter as numbers."""

    levels: tuple[float, ...]
    name: Literal["ordinal"] = "ordinal"

    def fill(self, cells: NDArray) -> NDArray:
        """See `Number`."""
        return np.where(cells == cells, np.array(self.levels)[_nearest(self.levels, cells)], np.nan)

    def interval(self, low: NDArray, high: NDArray) -> tuple[NDArray, NDArray]:
        """See `Number`."""
        levels = np.array([*self.levels, np.nan])
        first = np.searchsorted(self.levels[:-1], low) + np.isnan(low)
        last = np.searchsorted(self.levels[1:], high, "right") + np.isnan(high)
        return levels[first], levels[last]


@dataclass(frozen=True)
class Category:
    """Values with no order; `levels` has them if the table holds them as numbers."""

    name: Literal["category", "binary"] = "category"
    levels: tuple[float, ...] = ()

    def codes(self, cells: NDArray) -> NDArray:
        """Each number's place among the levels. Of two, it is the nearer, unless both are far."""
        levels, places = np.array(self.levels), _nearest(self.levels, cells)
        near = (levels[-1] - levels[0]) / 2 if self.name == "binary" else 0.0
        return np.where(np.abs(cells - levels[places]) <= near, places, -1)


Kind = Number | Ordinal | Category
Categories = tuple[str | bool | int | float, ...]
_NUMBER, _CATEGORY = Number(), Category()


@dataclass(frozen=True)
class ColumnSpec:
    """What a fit knows of a column. Estimators, streams and saved files all hold this record."""

    name: str | int | float | None
    categories: Categories | None
    """In the order of their codes; None if the column holds numbers."""
    kind: Kind
    lowest: float | None = field(default=None, compare=False)
    """The lowest number or upper limit, below which a cell such as "ND" lies."""
    ordered: bool = field(default=False, compare=False)
    """Whether the table's source gave the categories their order."""

    @classmethod
    def plain(
        cls,
        name: str | int | float | None,
        categories: Categories | None,
        lowest: float | None = None,
        ordered: bool = False,
    ) -> "ColumnSpec":
        """Numbers as numbers, and categories as categories."""
        return cls(name, categories, _NUMBER if categories is None else _CATEGORY, lowest, ordered)


def _nearest(levels: tuple[float, ...], cells: NDArray) -> NDArray:
    return np.searchsorted(np.add(levels[1:], levels[:-1]) / 2, cells)


def of_categories(count: int, ordered: bool, asked: str | None) -> Kind:
    """The kind of a column of so many categories."""
    if count > 2 and (asked in ("ordinal", "number", "count") or (ordered and not asked)):
        return Ordinal(tuple(map(float, range(count))))
    return Category("binary" if count == 2 else "category")


def of_numbers(sample: NDArray, levels: NDArray | None, whole: bool, asked: str | None) -> Kind:
    """The kind of a column of numbers, from a sample of its exact cells.

    `levels` has the whole column's different values if they are few or were asked for, and
    `whole` says that all are whole numbers.
    """
    values, counts = np.unique(sample, return_counts=True)
    recurs = len(values) < len(sample)
    if not (asked or recurs or levels is None or levels.tolist() == [0, 1]):
        levels = None  # A few measurements, which all differ.
    if levels is not None and len(levels) > 1 and asked not in ("number", "count"):
        if len(levels) == 2 or asked in ("category", "binary"):
            return Category("binary" if len(levels) == 2 else "category", tuple(levels.tolist()))
        has_tail = whole and levels[0] == 0 and counts[-1] < _RARE * len(sample)
        if asked or (len(sample) >= _ROWS_PER_LEVEL * len(levels) and not has_tail):
            return Ordinal(tuple(levels.tolist()))
    if len(values) < 2:
        return Number()
    whole = asked == "count" or (whole and asked != "number" and recurs)
    is_count = asked == "count" or (whole and 0 <= values[0] <= sample.std())
    name: Literal["count", "number"] = "count" if is_count else "number"
    if whole and values[-1] - values[0] <= 2 * MOST_LEVELS:  # So short a scale is all ties.
        return Number(name, whole)
    floor, ceiling = (
        _heap(values[::side], counts[::side]) if _is_heaped(counts[::side]) else None
        for side in (1, -1)
    )
    return Number(name, whole, floor, ceiling)


def with_heap(kind: Number, sample: NDArray) -> Number:
    """A column that is said to have a heap. If none is evident, it is the commoner end."""
    values, counts = np.unique(sample, return_counts=True)
    if kind.floor or kind.ceiling or len(values) < 3:
        return kind
    if counts[0] >= counts[-1]:
        return replace(kind, floor=_heap(values, counts))
    return replace(kind, ceiling=_heap(values[::-1], counts[::-1]))


def _is_heaped(counts: NDArray) -> bool:
    """Whether the first of a column's values in order is far commoner than its neighbours."""
    if len(counts) <= _NEIGHBOURS + 1:
        return False
    usual = _HEAP_HEIGHT * counts[1:][:_NEIGHBOURS].mean()
    return counts[0] >= max(_HEAP_SHARE * counts.sum(), usual + 3 * np.sqrt(usual), 1.5 * counts[1])


def _heap(values: NDArray, counts: NDArray) -> Heap:
    """The heap at the first of some values in order. Its limit lies just short of the next."""
    gap, near = values[1] - values[0], values[1:][: _NEIGHBOURS + 1]
    step = min(gap, (near[-1] - near[0]) / (len(near) - 1), key=abs)
    middle = values[1:][np.searchsorted(counts[1:].cumsum(), counts[1:].sum() / 2)]
    detached = bool(abs(gap) > abs(middle - values[1]))
    return Heap(float(values[0]), float(values[1] - step / 2), detached)
