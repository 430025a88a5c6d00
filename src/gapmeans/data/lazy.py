"""A Dask array or data frame as blocks of rows, and results back as lazy collections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task
from numpy.typing import NDArray

from gapmeans.blocks.distributed import DaskBlocks, Graph, hold, refer, tasks
from gapmeans.blocks.local import Blocks, split
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.scores import Columns
from gapmeans.data.partitions import Partitions, cut_weights, learn_classes, learn_schema
from gapmeans.data.schema import Schema
from gapmeans.errors import InputError

_STRIDE = 2**40
"""Partitions of unknown length number their rows from multiples of this."""


@dataclass(frozen=True)
class _Reader:
    """What a task needs to work on a partition."""

    schema: Schema
    owner: str
    blank: Rows

    def blocks(self, part: Any, start: int, y: Any = None, weights: Any = None) -> list[Rows]:
        try:
            rows = self.schema.encode(part, self.owner, start % _STRIDE)
            x = rows.x.astype(self.blank.x.dtype, copy=False)
            rows = rows._replace(x=x, y=rows.y if y is None else y, start=start % _STRIDE)
            self.schema.check_finite(rows)
        except InputError as error:
            where = f"Partition {start // _STRIDE}: " if start >= _STRIDE else ""
            raise InputError(f"{where}{error}") from None
        return split(rows._replace(start=start, weights=weights))

    def score(self, function: Callable, part: Any, *placing: Any) -> Columns:
        if not len(part):
            return {name: cells[:0] for name, cells in function(self.blank).items()}
        found = [function(block) for block in self.blocks(part, *placing)]
        return {name: np.concatenate([each[name] for each in found]) for name in found[0]}

    def complete(self, function: Callable, part: Any, start: int) -> Any:
        filled = self.score(function, part, start)
        return self.schema.complete(part, filled["x"], filled["codes"])


def _fill_frame(part: Any, complete: Callable, dtypes: dict, partition_info: Any = None) -> Any:
    return complete(part, partition_info["number"] * _STRIDE).astype(dtypes)


def _array(graph: Graph, parts: Graph, lengths: Sequence, meta: NDArray) -> da.Array:
    name, across = next(iter(parts))[0], (0,) * (meta.ndim - 1)
    chunks = {
        (*key, *across): Task((*key, *across), task.func, *task.args) for key, task in parts.items()
    }
    shape = (tuple(lengths), *((width,) for width in meta.shape[1:]))
    return da.Array({**graph, **chunks}, name, shape, meta=meta[:0])


class LazySource:
    """See `Source`. With a schema and no weights, nothing is computed until a result is."""

    blocks: Blocks

    def __init__(self, table: Any, y: Any, weights: Any, schema: Schema | None, owner: str) -> None:
        if getattr(table, "ndim", 2) != 2:
            raise InputError(f"X must have rows and columns, and this has {table.ndim} dimensions.")
        self.table, self.classes, parts = table, np.empty(0), Partitions.of(table)
        fitting = schema is None or weights is not None
        if schema is None and parts.lengths and table.dtype.kind in "fiub":
            schema = Schema.learn(parts.blank)[0]
        elif schema is None:
            schema, parts = learn_schema(parts)
        elif fitting and not parts.lengths:
            parts = replace(parts, lengths=parts.each("length", len))
        self.schema, self._graph = schema, parts.graph
        self._reader = _Reader(schema, owner, schema.encode(parts.blank, owner))
        count, lengths = len(parts.keys), parts.lengths
        self._lengths: Sequence[float] = lengths or [np.nan] * count
        starts = np.cumsum([0, *lengths[:-1]]) if lengths else np.arange(count) * _STRIDE
        self._inputs: list[list] = [refer(parts.keys), starts.tolist(), *[[None] * count] * 2]
        if fitting and lengths:
            self._prepare_fit(y, weights, lengths)

    def _prepare_fit(self, y: Any, weights: Any, lengths: Sequence[int]) -> None:
        if not sum(lengths):
            raise InputError("X has no rows, so there is nothing to cluster.")
        graph, inputs = self._graph, list(self._inputs)

        def attach(place: int, sources: Graph, runs: Graph) -> None:
            inputs[place] = hold(sources, runs)
            # Results refer to the collection itself, so that they outlast the client.
            self._graph, self._inputs[place] = {**self._graph, **sources, **runs}, refer(runs)

        if y is not None:
            self.classes, *codes = learn_classes(y, lengths)
            attach(2, *codes)
        if weights is not None:
            attach(3, *cut_weights(weights, lengths))
        inputs = [list(compress(each, lengths)) for each in inputs]
        self.blocks = DaskBlocks(graph, list(filter(None, lengths)), self._reader.blocks, inputs)

    def collect(self, function: Callable[[Rows], Columns]) -> dict[str, Any]:
        """See `Source`. The arrays have a chunk for each partition."""
        scored = tasks("score", partial(self._reader.score, function), *self._inputs)
        graph, out = {**self._graph, **scored}, {}
        for name, meta in function(self._reader.blank).items():
            picked = tasks(name, dict.get, refer(scored), [name] * len(scored))
            out[name] = _array(graph, picked, self._lengths, meta)
        return out

    def complete(self, function: Callable[[Rows], Columns]) -> Any:
        """See `UserSource`."""
        reader = self._reader
        if isinstance(self.table, da.Array):
            filled = tasks("fill", partial(reader.complete, function), *self._inputs[:2])
            kind = object if self.schema.categorical else reader.blank.x.dtype
            meta = np.empty((0, len(self.schema.categories)), kind)
            return _array(self._graph, filled, self._lengths, meta)
        dtypes, complete = self._filled_types(), partial(reader.complete, function)
        empty = self.table._meta.astype(dtypes)
        return self.table.map_partitions(_fill_frame, complete, dtypes, meta=empty)

    def _filled_types(self) -> dict:
        """Types that suit every partition of a filled frame, whether it had gaps or not."""
        from dask.dataframe.utils import has_known_categories

        meta, dtypes = self.table._meta, {}
        names = self.schema.arrange(meta).columns
        for name, categories in zip(names, self.schema.categories, strict=True):
            column = meta[name]
            if categories is None or column.dtype != "category":
                dtypes[name] = column.dtype
            elif has_known_categories(column):
                lacking = [value for value in categories if value not in column.cat.categories]
                dtypes[name] = column.cat.add_categories(lacking).dtype
        return dtypes
