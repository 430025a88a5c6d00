"""From a table's own columns to those that a model sees, by their kinds, and back.

Numbers of two values become a category, ordered categories become numbers, and the cells of a heap
become bounded. Columns that restate others tell of their gaps. Everything here is in the table's
own units.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.local import Blocks
from gapmeans.blocks.rows import Rows, no_bounds, unlabelled
from gapmeans.data import kinds as kinds_of
from gapmeans.data.kinds import MOST_LEVELS, Category, Kind, Number, Ordinal
from gapmeans.data.schema import Schema
from gapmeans.errors import InputError
from gapmeans.transforms.restatements import Completion, Formula, Indicators, Lookup, Restatement

_MOST_ASKED_LEVELS = 1000


@dataclass(frozen=True)
class Coding:
    """The transform that a schema's kinds imply."""

    schema: Schema
    restatements: tuple[Restatement, ...] = ()

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """Of the table's own columns."""
        return self.schema.kinds

    @cached_property
    def inner(self) -> Schema:
        """The columns as a model sees them."""
        pairs = zip(self.kinds, self.schema.categories, strict=True)
        found = [(k.levels or own) if isinstance(k, Category) else None for k, own in pairs]
        for merged in self._sets:
            found[merged.columns[-1]] = tuple(range(len(merged.shares)))
        return Schema.of(self.schema.names, found)

    @cached_property
    def _sets(self) -> list[Indicators]:
        return [own for own in self.restatements if isinstance(own, Indicators)]

    @cached_property
    def _relations(self) -> list[Formula | Lookup]:
        """Twice over, since a band may be of a formula's column."""
        return [own for own in self.restatements if not isinstance(own, Indicators)] * 2

    @cached_property
    def restating(self) -> list[int]:
        """The places of the columns that a model is to leave out."""
        return [j for own in self.restatements for j in own.restating.tolist()]

    def with_restating(self, hidden: NDArray) -> NDArray:
        """A mask of rows × columns, widened to the cells that would give those away."""
        hidden = hidden.copy()
        for own in self.restatements:
            places = own.columns if isinstance(own, Indicators) else own.restating
            hidden[:, places] |= hidden[:, own.columns].any(axis=1, keepdims=True)
        return hidden

    @cached_property
    def numbers(self) -> list[Number | Ordinal]:
        """The kinds of the columns that a model sees as numbers."""
        return [kind for kind in self.kinds if not isinstance(kind, Category)]

    @cached_property
    def _levelled(self) -> dict[int, Category]:
        """The columns of numbers that a model sees as categories."""
        return {j: k for j, k in enumerate(self.kinds) if isinstance(k, Category) and k.levels}

    @cached_property
    def _moves(self) -> bool:
        return self.inner.numeric != self.schema.numeric or bool(self.restatements)

    def without_heaps(self, but_detached: bool = False) -> "Coding":
        """For a model that takes a heap's cells as they are."""

        def bare(kind: Number) -> Number:
            floor, ceiling = (
                h if h and but_detached and h.detached else None for h in (kind.floor, kind.ceiling)
            )
            return replace(kind, floor=floor, ceiling=ceiling)

        return Coding(
            self.schema.with_kinds(bare(k) if isinstance(k, Number) else k for k in self.kinds)
        )

    def all_numeric(self) -> "Coding":
        """With numbers of two values left as numbers."""
        kinds = (
            Ordinal(k.levels) if isinstance(k, Category) and len(k.levels) == 2 else k
            for k in self.kinds
        )
        return Coding(self.schema.with_kinds(kinds))

    def without_order(self) -> "Coding":
        """With the levels of ordinal columns as categories."""
        kinds = (
            Category("category", () if own else k.levels) if isinstance(k, Ordinal) else k
            for k, own in zip(self.kinds, self.schema.categories, strict=True)
        )
        return Coding(self.schema.with_kinds(kinds))

    def cells(self, rows: Rows) -> NDArray:
        """Rows × the table's columns, with a model's categories as their codes, and NaN in gaps."""
        cells = self.schema.matrix(rows.x, np.where(rows.codes < 0, np.nan, rows.codes)).copy()
        for j, kind in self._levelled.items():
            cells[:, j] = np.where((codes := kind.codes(cells[:, j])) < 0, np.nan, codes)
        return cells

    def strays(self, rows: Rows) -> NDArray:
        """Which numeric cells are none of their column's levels."""
        found = np.zeros(rows.x.shape, bool)
        for j, kind in self._levelled.items():
            own = rows.x[:, i := self.schema.numeric.index(j)]
            found[:, i] = (own == own) & (kind.codes(own) < 0)
        return found

    def _deduced(self, rows: Rows) -> tuple[NDArray, NDArray | None]:
        """The `cells`, with those that restatements give; and their bounds, if there are any."""
        cells = self.cells(rows)

        @cache
        def bounds() -> NDArray:
            found = no_bounds(cells.shape)
            if rows.bounds is not None:
                found[:, self.schema.numeric] = rows.bounds
            return found

        for relation in self._relations:
            relation.deduce(cells, bounds)
            for j in relation.columns:
                if not isinstance(self.kinds[j], Number):
                    cells[:, j] = self._held(j, cells[:, j])
        if rows.bounds is None and not bounds.cache_info().currsize:
            return cells, None
        bounds()[cells == cells] = -np.inf, np.inf
        return cells, bounds()

    def _held(self, place: int, cells: NDArray) -> NDArray:
        if isinstance(kind := self.kinds[place], Category):
            return cells.round().clip(0, len(self.inner.categorical[place]) - 1)
        return kind.fill(cells)

    def encode(self, rows: Rows) -> Rows:
        """The rows as a model sees them."""
        if self._moves:
            cells, bounds = self._deduced(rows)
            for merged in self._sets:
                cells[:, merged.columns[-1]] = merged.merged(cells)
            x, codes = _split(self.inner, cells)
            bounds = None if bounds is None else bounds[:, self.inner.numeric]
            rows = rows._replace(x=x, codes=codes, bounds=bounds)
        if not self.heaps:
            return rows
        x = rows.x.copy()
        bounds = no_bounds(x.shape) if rows.bounds is None else rows.bounds.copy()
        for (j, end), heap in self.heaps.items():
            on_heap = x[:, j] == x.dtype.type(heap.value)
            x[on_heap, j], bounds[on_heap, j, 1 - end] = np.nan, heap.limit
        return rows._replace(x=x, bounds=bounds)

    @cached_property
    def heaps(self) -> dict[tuple[int, int], kinds_of.Heap]:
        """By a model's numeric column, and 0 for its floor or 1 for its ceiling."""
        return {
            (j, end): heap
            for j, kind in enumerate(self.numbers)
            if isinstance(kind, Number)
            for end, heap in enumerate((kind.floor, kind.ceiling))
            if heap
        }

    @cached_property
    def _constrained(self) -> dict[int, Number | Ordinal]:
        return {j: kind for j, kind in enumerate(self.numbers) if kind != Number()}

    def hold(self, x: NDArray, bounds: NDArray | None = None) -> NDArray:
        """Make a model's numbers values that their columns can hold, unless bounds forbid that."""
        for j, kind in self._constrained.items():
            held = kind.fill(x[:, j])
            if bounds is not None:
                outside = (held < bounds[:, j, 0]) | (held > bounds[:, j, 1])
                held = np.where(outside, x[:, j], held)
            x[:, j] = held
        return x

    def hold_intervals(self, low: NDArray, high: NDArray) -> None:
        """The same for the ends of intervals."""
        for j, kind in self._constrained.items():
            low[:, j], high[:, j] = kind.interval(low[:, j], high[:, j])

    def _joined(self, x: NDArray, codes: NDArray) -> NDArray:
        return self.inner.matrix(x, np.where(codes < 0, np.nan, codes)).copy()

    def _own(self, cells: NDArray) -> tuple[NDArray, NDArray]:
        """The inverse of `cells`."""
        for j, kind in self._levelled.items():
            places = np.nan_to_num(cells[:, j], nan=-1).astype(np.intp)
            cells[:, j] = np.array([*kind.levels, np.nan])[places]
        return _split(self.schema, cells)

    def decode(
        self, x: NDArray, codes: NDArray, rows: Rows, rng: np.random.Generator | None = None
    ) -> tuple[NDArray, NDArray]:
        """A model's completion of some rows, in the table's own columns, which then agree with
        each other. `rng` says that it is a draw."""
        if not self._moves:
            return x, codes
        cells = self._joined(x, codes)
        if self.restatements:
            filled, known = cells, self._deduced(rows)[0]
            cells = np.where(known == known, known, filled)
            done = Completion(cells, known != known, self._held, rng)
            for relation in self._relations:
                relation.reconcile(done)
            for merged in self._sets:
                merged.split(done, filled[:, merged.columns[-1]])
        return self._own(cells)

    def decode_intervals(
        self, low: NDArray, high: NDArray, codes: NDArray, sure: NDArray, rows: Rows
    ) -> list[NDArray]:
        """The same for the ends of intervals. Numbers as categories span all unless `sure`."""
        if not self._moves:
            return [low, high]
        last, is_sure = np.maximum(self.inner.sizes - 1, 0), sure | (codes < 0)
        low = self._joined(low, np.where(is_sure, codes, 0))
        high = self._joined(high, np.where(is_sure, codes, last))
        if self.restatements:
            own, known = self.cells(rows), self._deduced(rows)[0]
            low, high = (np.where(known == known, known, end) for end in (low, high))
            for relation in self._relations:
                relation.span(low, high, own != own, known != known)
            for merged in self._sets:
                merged.span(low, high, known)
            for j in self._levelled:
                low[:, j], high[:, j] = self._held(j, low[:, j]), self._held(j, high[:, j])
        return [self._own(end)[0] for end in (low, high)]

    def numeric(self, values: NDArray, modes: NDArray) -> NDArray:
        """One figure for each of a model's numbers and categories, for the table's own numbers."""
        values = values.copy()
        values[[self.schema.categories[j] is not None for j in self.inner.numeric]] = 0.0
        cells = self._joined(values[None], modes[None])
        for merged in self._sets:
            is_on = cells[:, (own := merged.columns[-1])] == len(merged.shares) - 1
            cells[:, own] = np.where(cells[:, own] >= 0, is_on == merged.on[-1], np.nan)
        return self._own(cells)[0][0]

    def centres(self, x: NDArray, codes: NDArray, chances: Mapping[int, NDArray]) -> NDArray:
        """A matrix of centres, given the `chances` of the used categories by their places.

        Numbers of two values are averaged. A restating column follows the others' centres.
        """
        cells = self._joined(x, codes).astype(np.float64)
        for j, own in chances.items():
            if self.kinds[j].name == "binary" and own.shape[1] == 2:
                cells[:, j] = own[:, 1]
        free = np.zeros(cells.shape, bool)
        free[:, self.restating] = True
        for relation in self._relations:
            relation.reconcile(Completion(cells, free, lambda _, own: own))
        for merged in self._sets:
            cells[:, merged.columns] = merged.codes(
                chances.get(merged.columns[-1], merged.shares[None])
            )
        shares, places = cells.copy(), list(self.inner.categorical)
        cells[:, places] = cells[:, places].round()
        cells = self.schema.matrix(*self._own(cells))
        for j, kind in self._levelled.items():
            if len(kind.levels) == 2:
                cells[:, j] = kind.levels[0] + shares[:, j] * (kind.levels[1] - kind.levels[0])
        return cells


def as_rows(schema: Schema, cells: NDArray) -> Rows:
    """A matrix in a table's own columns, with each category as its place in order."""
    return Rows(*_split(schema, cells), unlabelled(len(cells)))


def _split(schema: Schema, cells: NDArray) -> tuple[NDArray, NDArray]:
    codes = np.nan_to_num(cells[:, list(schema.categorical)], nan=-1).round().astype(np.int32)
    return cells[:, schema.numeric], codes


def _survey(most: NDArray, wanted: NDArray, rows: Rows) -> tuple[list[NDArray], NDArray, NDArray]:
    """Each numeric column's `most` first values; and whether it has fractions, and bounds."""
    none = np.empty(0)
    levels = [np.unique(x[x == x])[:n] if n else none for x, n in zip(rows.x.T, most, strict=True)]
    fractions = ~wanted
    fractions[wanted] = (rows.x[:, wanted] % 1 > 0).any(axis=0)
    return levels, fractions, np.array(rows.bounded().any(axis=0))


def learn_coding(
    schema: Schema,
    blocks: Blocks,
    sample: Rows,
    asked: Mapping[int, str],
    heaps: Collection[int] | None = None,
) -> Coding:
    """Find each column's kind, unless it is `asked` for by place; and its `heaps`, likewise.

    The sample names the columns that may have few values, or whole ones, and all rows settle it.
    """
    ordered = np.sort(sample.x.astype(np.float64, order="F"), axis=0)
    distinct = (np.diff(ordered, axis=0) > 0).sum(axis=0) + 1
    whole: NDArray = (np.floor(ordered) < ordered).sum(axis=0) == 0
    most = np.where(distinct <= MOST_LEVELS, MOST_LEVELS + 1, 0)
    wishes = [asked.get(j) for j in schema.numeric]
    most[[wish in ("ordinal", "binary", "category") for wish in wishes]] = _MOST_ASKED_LEVELS + 1
    levels: list[NDArray | None] = [None] * len(most)
    if whole.any() or most.any():
        parts, fractions, limits = zip(*blocks.gather(partial(_survey, most, whole)), strict=True)
        whole, bounded = ~np.any(fractions, axis=0), np.any(limits, axis=0)
        for j in np.flatnonzero((most > 0) & ~bounded).tolist():
            found = np.unique(np.concatenate([part[j] for part in parts])).astype(np.float64)
            levels[j] = found if len(found) < most[j] else None
    kinds: dict[int, Kind] = {}
    counts = (ordered == ordered).sum(axis=0)
    for j, (place, wish) in enumerate(zip(schema.numeric, wishes, strict=True)):
        if most[j] > _MOST_ASKED_LEVELS and levels[j] is None:
            raise InputError(
                f"Column {schema.label(place)} cannot be {wish}: it has bounded cells, or more "
                f"than {_MOST_ASKED_LEVELS:,} different values."
            )
        cells = ordered[: counts[j], j]
        plain = not (distinct[j] < counts[j] or most[j] or wish)
        kinds[place] = (
            Number() if plain else kinds_of.of_numbers(cells, levels[j], bool(whole[j]), wish)
        )
        if heaps is not None and isinstance(kind := kinds[place], Number):
            bare = replace(kind, floor=None, ceiling=None)
            kinds[place] = kinds_of.with_heap(kind, cells) if place in heaps else bare
    for place, categories in schema.categorical.items():
        kinds[place] = kinds_of.of_categories(
            len(categories), schema.columns[place].ordered, asked.get(place)
        )
    return Coding(schema.with_kinds(kinds[place] for place in sorted(kinds)))
