"""A user's table as blocks of rows, and results back in the table's own form."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.local import Blocks, LocalBlocks
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.scores import Columns
from gapmeans.data.classes import encode_classes
from gapmeans.data.schema import Schema
from gapmeans.data.weights import checked_weights, learn_weighing
from gapmeans.errors import InputError


class Source(Protocol):
    """A table in this process or under Dask."""

    schema: Schema
    classes: NDArray
    blocks: Blocks

    def collect(self, function: Callable[[Rows], Columns]) -> dict[str, Any]:
        """The results for all rows: arrays here, lazy arrays under Dask."""


class UserSource(Source, Protocol):
    """A source that is as the user gave it."""

    def complete(self, function: Callable[[Rows], Columns]) -> Any:
        """The table with its gaps taken from the results `x` and `codes`."""


class LocalSource:
    """An array or a data frame."""

    def __init__(
        self, table: Any, y: Any, weights: Any, schema: Schema | None, owner: str, threads: int
    ) -> None:
        self.table, self.classes = table, np.empty(0)
        self.schema, rows = (schema, schema.encode(table, owner)) if schema else Schema.learn(table)
        if y is not None:
            self.classes, codes = encode_classes(y, len(rows.x))
            rows = rows._replace(y=codes)
        if weights is not None:
            rows = rows._replace(weights=checked_weights(weights, len(rows.x)))
        self._rows = rows
        self.blocks: Blocks = LocalBlocks.of(rows, threads).map(self.schema.check_finite).keep()

    def collect(self, function: Callable[[Rows], Columns]) -> dict[str, Any]:
        """See `Source`. Each block writes straight into the results, so none is held twice."""
        out: Columns = {}
        self.blocks.gather(partial(self._write, function, out))
        return out

    def _write(self, function: Callable[[Rows], Columns], out: Columns, rows: Rows) -> None:
        for name, part in function(rows).items():
            if name not in out:  # Of two threads that get here, the first one's array stands.
                out.setdefault(name, np.empty((len(self._rows.x), *part.shape[1:]), part.dtype))
            out[name][rows.start : rows.start + len(part)] = part

    def complete(self, function: Callable[[Rows], Columns]) -> Any:
        """See `UserSource`."""
        filled = self.collect(function)
        return self.schema.complete(self.table, filled["x"], filled["codes"])


def _weights(rows: Rows) -> Columns:
    return {"weights": np.ones(len(rows.x)) if rows.weights is None else rows.weights}


def _after(first: Callable, function: Callable[[Rows], Columns], rows: Rows) -> Columns:
    return function(first(rows))


class WeightedSource:
    """A table with weights. Rows of weight 0 are in the results, not in the blocks."""

    def __init__(self, source: Source) -> None:
        found = learn_weighing(source.blocks, source.schema, source.classes)
        self._source, (self._weighing, self.schema, self.classes) = source, found
        self.blocks = source.blocks.map(self._weighing.entering)
        self.weights = source.collect(_weights)["weights"]

    def collect(self, function: Callable[[Rows], Columns]) -> dict[str, Any]:
        """See `Source`."""
        return self._source.collect(partial(_after, self._weighing.renumbered, function))


def is_lazy(table: Any) -> bool:
    """Whether this is a Dask array or data frame."""
    return hasattr(table, "__dask_graph__")


def require_dask(what: str) -> None:
    """Name the extra that `what` needs, if it is not installed."""
    if not all(map(find_spec, ("dask", "distributed"))):
        raise InputError(f"{what} needs Dask and its scheduler: pip install 'gapmeans[dask]'")


def open_source(
    table: Any, schema: Schema | None, owner: str, threads: int, y: Any = None, weights: Any = None
) -> UserSource:
    """Encode a table: by `schema` if it is given, else by its own columns."""
    if is_lazy(table):
        require_dask("A Dask collection")
        from gapmeans.data.lazy import LazySource

        return LazySource(table, y, weights, schema, owner)
    return LocalSource(table, y, weights, schema, owner, threads)


def guided(ask: Callable[[Rows], Any], X: Any, y: NDArray | None) -> Callable[[Rows], Any]:
    """`ask`, for blocks of X whose rows are held to the clusters in `y`, if there is one."""
    if y is None:
        return ask
    if is_lazy(X) and not isinstance(X.shape[0], int):
        raise InputError("Under Dask, y can guide only an array whose chunks have known lengths.")
    if (y := np.asarray(y)).dtype.kind not in "iu" or y.ndim != 1:
        raise InputError("y must hold a cluster's number for each row, or −1.")
    return partial(_guided, ask, y.astype(np.int32, copy=False))


def _guided(ask: Callable[[Rows], Any], y: NDArray, rows: Rows) -> Any:
    if len(y) < rows.start + len(rows.x):
        raise InputError(f"y has {len(y)} entries, but X has more rows.")
    return ask(rows._replace(y=y[rows.start : rows.start + len(rows.x)]))
