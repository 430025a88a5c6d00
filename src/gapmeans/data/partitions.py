"""A Dask collection as runs of rows, and what one pass over them learns: columns and classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import List
from numpy.typing import NDArray

from gapmeans.blocks.distributed import Graph, compute, refer, tasks
from gapmeans.data.classes import encode_classes
from gapmeans.data.dataset import Column, Dataset, in_order
from gapmeans.data.kinds import ColumnSpec
from gapmeans.data.limit_text import are_measurements
from gapmeans.data.schema import Schema
from gapmeans.data.weights import checked_weights
from gapmeans.errors import InputError

_FEW_VALUES = 1000


@dataclass(frozen=True)
class Partitions:
    """Consecutive runs of whole rows: the arrays or data frames that the keys of `graph` give."""

    graph: Graph
    keys: Sequence
    blank: Any = None
    """A table of the same columns, with one row of gaps."""
    lengths: Sequence[int] | None = None

    def __dask_graph__(self) -> Graph:
        return self.graph

    @classmethod
    def of(cls, table: Any) -> "Partitions":
        """The partitions of a Dask array, data frame or series."""
        if isinstance(table, Partitions):
            return table
        if isinstance(table, da.Array):
            if np.isnan(table.shape[1:]).any():
                table = table.copy().compute_chunk_sizes()
            table = table.rechunk(dict.fromkeys(range(1, table.ndim), -1), method="tasks")
            kind = np.float32 if table.dtype == np.float32 else np.float64
            blank = np.full((1, *table.shape[1:]), np.nan, kind)
            lengths = None if np.isnan(table.shape[0]) else table.chunks[0]
            parts = table.to_delayed().ravel()
        else:
            blank = table._meta.reset_index(drop=True).reindex([0])
            lengths, parts = None, table.to_delayed()
        return cls(dict(parts[0].dask), [part.key for part in parts], blank, lengths)

    def each(self, name: str, function: Any) -> list:
        """One small result for each partition."""
        return compute(self.graph, tasks(name, function, refer(self.keys)))


class _Seen(NamedTuple):
    """What a partition shows of a column."""

    values: tuple | None
    """None for plain numbers. Very many measurements in text are not listed."""
    declared: bool
    measured: bool
    lowest: float | None


def _seen(column: Column) -> _Seen:
    text = column.numbers is None
    measured = text and len(column.values) > _FEW_VALUES and column.categories() is None
    values = () if measured else column.order or tuple(column.values)
    return _Seen(values if text else None, column.declared, measured, column.lowest())


def _survey(part: Any) -> tuple[int, list[_Seen]]:
    if not len(part):
        return 0, []
    read = Dataset.of(part)
    return len(part), [_seen(read.column(j)) for j in range(read.width)]


def _numbers(columns: set[int], part: Any) -> dict[int, list]:
    if not len(part):
        return {}
    read = Dataset.of(part)
    found = ((j, read.column(j).numbers) for j in columns)
    return {j: np.unique(x[x == x]).tolist() for j, x in found if x is not None}


def learn_schema(parts: Partitions) -> tuple[Schema, Partitions]:
    """The columns, with the categories of every partition; and the partitions, measured."""
    schema = Schema.learn(parts.blank)[0]
    lengths, surveys = zip(*parts.each("survey", _survey), strict=True)
    columns = [[own[j] for own in surveys if own] for j in range(len(schema.categories))]
    found = {
        j: {value for s in seen for value in s.values or ()}
        for j, seen in enumerate(columns)
        if any(s.values is not None for s in seen) and not any(s.measured for s in seen)
    }
    # Where a column mixes numbers and text, its numbers are among its values too.
    if mixed := {
        j for j in found if any(s.values is None and s.lowest is not None for s in columns[j])
    }:
        for numbers in parts.each("survey", partial(_numbers, mixed)):
            for j, own in numbers.items():
                found[j].update(own)
    specs = tuple(map(_merged, schema.columns, columns, map(found.get, range(len(columns)))))
    return Schema(specs), replace(parts, lengths=lengths)


def _merged(blank: ColumnSpec, seen: list[_Seen], values: set | None) -> ColumnSpec:
    """A column, from its type, from what each partition shows, and from all its text."""
    if values is not None and blank.ordered and values <= set(blank.categories or ()):
        return blank
    categories = None
    if values is not None and (any(s.declared for s in seen) or not are_measurements(values)):
        categories = in_order(values)
    lowest = min((s.lowest for s in seen if s.lowest is not None), default=None)
    return ColumnSpec.plain(blank.name, categories, None if categories else lowest, blank.ordered)


def _classes(y: Any) -> tuple[int, NDArray]:
    return len(y), encode_classes(y, len(y))[0]


def _codes(classes: NDArray, y: Any) -> NDArray:
    own, codes = encode_classes(y, len(y))
    places = {name: i for i, name in enumerate(classes.tolist())}
    return np.array([*(places[name] for name in own.tolist()), -1], np.int32)[codes]


def _span(parts: list[NDArray], skip: int, length: int) -> NDArray:
    return np.concatenate([np.empty(0, np.int32), *parts])[skip : skip + length]


def _recut(runs: Graph, own_lengths: Sequence[int], lengths: Sequence[int], name: str) -> Graph:
    """Tasks that cut the results of `runs` to other lengths."""
    edges, starts = np.cumsum([0, *own_lengths]), np.cumsum([0, *lengths])
    if edges[-1] != starts[-1]:
        raise InputError(f"{name} has {edges[-1]} rows, but X has {starts[-1]}.")
    first = np.searchsorted(edges, starts[:-1], "right") - 1
    last, parts = np.searchsorted(edges, starts[1:], "left"), refer(runs)
    spans = [List(*parts[a:b]) for a, b in zip(first, last, strict=True)]
    return tasks("recut", _span, spans, starts[:-1] - edges[first], lengths)


def cut_weights(weights: Any, lengths: Sequence[int]) -> tuple[Graph, Graph]:
    """A graph, and tasks on it that give the checked weights for runs of these lengths."""
    if not hasattr(weights, "__dask_graph__"):
        runs = np.split(checked_weights(weights, sum(lengths)), np.cumsum(lengths)[:-1])
        return {}, tasks("weights", np.asarray, runs)
    parts = Partitions.of(weights)
    own = parts.lengths or parts.each("lengths", len)
    checked = tasks(
        "weights", checked_weights, refer(parts.keys), own, np.cumsum([0, *own[:-1]]).tolist()
    )
    return {**parts.graph, **checked}, _recut(checked, own, lengths, "sample_weight")


def learn_classes(y: Any, lengths: Sequence[int]) -> tuple[NDArray, Graph, Graph]:
    """The classes; and a graph, and tasks on it that give the codes for runs of these lengths."""
    starts = np.cumsum([0, *lengths])
    if not hasattr(y, "__dask_graph__"):
        classes, codes = encode_classes(y, starts[-1])
        return classes, {}, tasks("labels", np.asarray, np.split(codes, starts[1:-1]))
    parts = Partitions.of(y)
    own_lengths, found = zip(*parts.each("classes", _classes), strict=True)
    names = np.concatenate([some for some in found if len(some)] or found)
    classes = encode_classes(names, len(names))[0]
    coded = tasks("codes", partial(_codes, classes), refer(parts.keys))
    return classes, {**parts.graph, **coded}, _recut(coded, own_lengths, lengths, "y")
