"""The steps of a job that depend on where its rows are. Here they are all in memory."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gapmeans.data.weights import kish_factor, weight_sums
from gapmeans.errors import InputError
from gapmeans.estimators.base import Clusterer
from gapmeans.jobs.destination import check_folder, write_results
from gapmeans.jobs.options import FitOptions
from gapmeans.jobs.origin import Origin, path_of
from gapmeans.jobs.outputs import Scored, csv_files
from gapmeans.messages import Option
from gapmeans.results.diagnostics.assessment import (
    count_gaps,
    count_missing,
    given_labels,
    learnt_from,
)
from gapmeans.results.diagnostics.findings import RowCounts
from gapmeans.results.diagnostics.subjects import subjects_of
from gapmeans.tables import Table, check_sheet_size, limits
from gapmeans.tables.options import find_column
from gapmeans.tables.writing.atomic import Content, PathLike

CategoryFinder = Callable[[list[str]], Collection[str]]
"""Picks, from a table's column names, those that hold categories even if they are numbers."""
Files = Callable[[], dict[str, Content]]


class Training(NamedTuple):
    """What a fit is given."""

    x: Any
    y: Any
    weights: Any
    n_learnt: int
    """The rows in `x`: those that are not set aside."""
    has_labels: bool


class Input:
    """A file, a frame or an array. `FolderInput` takes the same steps on a Dask cluster."""

    table: Table
    """What `read` gave: all the rows, or a uniform sample of them."""
    origin: Origin
    id_column: str | None = None
    counts: RowCounts | None = None
    """Of all the rows, if `table` is a sample."""
    _weight_factor = 1.0

    def __init__(self, given: Any, max_missing: float | None) -> None:
        self.given, self.path, self.max_missing = given, path_of(given), max_missing

    @property
    def n_rows(self) -> int:
        """How many rows there are, once they have been read."""
        return self.table.values.height

    def check_fit(self, estimator: Clusterer, options: FitOptions) -> None:
        """Refuse a fit that these rows do not allow."""

    def check_destination(
        self, out: PathLike | None, xlsx: bool, asked: Collection[str], model: Path | None = None
    ) -> None:
        """Refuse a folder in which the results, with the optional tables `asked`, could not go."""
        check_folder(out, xlsx, [self.path], asked, model)

    def working(self, n_jobs: int | None) -> AbstractContextManager[None]:
        """What the steps below need around them."""
        return nullcontext()

    def read(
        self,
        read: Callable[[Any], Table],
        categories: CategoryFinder,
        seed: int,
        id: str | int | None,
    ) -> Table:
        """Type the columns with `read`, and set `table`, with its subjects and rescaled weights."""
        self.table = self._read(read, categories, seed)
        if id is None and self.table.pivot:
            id = self.table.pivot.id
        self.id_column = find_column(id, self.table.cells.columns, Option("id"))
        if self.id_column:
            identifiers = self.table.cells.to_dict()[self.id_column]
            self.table = replace(self.table, subjects=subjects_of(identifiers))
        if (weights := self.table.weights) is not None:
            self._weight_factor = kish_factor(self._weight_sums(weights))
            self.table = replace(self.table, weights=weights * self._weight_factor)
        self.origin = Origin(self.given, self.table)
        return self.table

    def _read(self, read: Callable[[Any], Table], categories: CategoryFinder, seed: int) -> Table:
        return read(self.given)

    def read_again(self, read: Callable[[Any], Table]) -> Table:
        """The rows of `table`, typed in another way."""
        return read(self.given)

    def _weight_sums(self, weights: NDArray) -> list[NDArray]:
        """Of all the rows, in parts. `weights` are those of `table`."""
        return [weight_sums(weights)]

    def check_capacity(
        self, count: int, xlsx: bool, indicators: bool = False, draws: int = 0
    ) -> None:
        """Refuse a job with `count` clusters if the memory or the sheets could not hold it.

        `indicators` says that a fit will hold each category as a column of its own.
        """
        table, (n, width) = self.table, self.table.values.shape
        count = min(count, n)
        categories = sum(len(rule.categories) for rule in table.rules) if indicators else 0
        # Values are held encoded, scaled, filled and as frames; memberships as arrays and a frame.
        doubles = 4 * width + 3 * count + categories
        needed, memory = (
            n * (8 * doubles + 16 * (1 + draws) * table.cells.width),
            limits.memory_bytes(),
        )
        if memory is not None and needed > memory:
            raise InputError(
                f"{n:,} rows of {width:,} columns in {count:,} clusters need at least "
                f"{needed / 1e9:.1f} GB of memory, and there are {memory / 1e9:.1f} GB. "
                f"Use fewer clusters, {'draws, ' * bool(draws)}columns or rows."
            )
        if xlsx:
            check_sheet_size("rows", n, table.cells.width + count + 6)
            gaps = count_gaps(table.values)[count_missing(table) < width]
            check_sheet_size("fills", int((gaps - len(table.absent)).sum()), 5)
            check_sheet_size("profile", count * width, 13)
            check_sheet_size("draws", draws * n, table.cells.width + 1)

    def training(self) -> Training:
        """The rows to learn from."""
        table = learnt_from(self.table, self.max_missing)
        has_labels = table.labels is not None and table.labels.count() > 0
        return Training(
            table.dataset, given_labels(table), table.weights, table.values.height, has_labels
        )

    def score_all(self, estimator: Clusterer, scored: Scored) -> None:
        """Set `counts`, if `table` is a sample."""

    def output(self, name: str, scored: Scored) -> Any:
        """One of the tables by row, for use in Python."""
        return scored.for_python(name, self.origin)

    def save(
        self, folder: Path, estimator: Clusterer, scored: Scored, others: Files, inputs: list[Path]
    ) -> list[Path]:
        """Write the tables by row and the other files, all or none, and return their paths."""
        tables = csv_files({name: output.make(scored) for name, output in scored.outputs.items()})
        return write_results(folder, tables | others(), inputs)
