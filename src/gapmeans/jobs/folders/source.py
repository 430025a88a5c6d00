"""A folder of Parquet files as a source: typed from a sample, then worked through by Dask."""

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.blocks.distributed import compute, tasks
from gapmeans.blocks.iterate import progress
from gapmeans.data.partitions import Partitions
from gapmeans.errors import InputError
from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.jobs.destination import ELSEWHERE, PARTS, check_folder, replacing_results
from gapmeans.jobs.folders.parquet import ParquetFolder, common_schema
from gapmeans.jobs.folders.pieces import Reader, Tally, retype_part, score
from gapmeans.jobs.folders.survey import naming_files, survey
from gapmeans.jobs.folders.workers import workers
from gapmeans.jobs.options import FitOptions, reading_arguments
from gapmeans.jobs.outputs import OPTIONAL, Scored
from gapmeans.jobs.source import CategoryFinder, Files, Input, Training
from gapmeans.messages import Option
from gapmeans.results.diagnostics.findings import RowCounts
from gapmeans.tables import ReadOptions, Table
from gapmeans.tables.writing.atomic import PathLike, check_outputs, stage

_READING = {
    "decimal",
    "missing_values",
    "categorical",
    "ordinal",
    "continuous",
    "as_typed",
    "order",
}
_NO_PIVOT = (
    "A folder cannot be pivoted, since a subject's lines may lie in any part. Give one file."
)


class FolderInput(Input):
    """Its tables by row are folders of parts, which Python gets as lazy polars frames."""

    path: Path
    _saved: Path | None = None

    def __init__(
        self, given: Any, max_missing: float | None, reading: ReadOptions, scheduler: str | None
    ) -> None:
        for name in reading_arguments(reading).keys() - _READING:
            raise InputError(Option(name), " has no meaning for a folder. Leave it out.")
        super().__init__(given, max_missing)
        self._scheduler = scheduler

    @cached_property
    def _folder(self) -> ParquetFolder:
        return ParquetFolder.at(self.path)

    @property
    def n_rows(self) -> int:
        return self._folder.n_rows

    def check_fit(self, estimator: Clusterer, options: FitOptions) -> None:
        name, init = options.method_name, estimator.get_params().get("init")
        if not isinstance(estimator, BatchClusterer):
            raise InputError(
                f"{name} takes one row at a time. For a folder, use mixture or pds-fcm."
            )
        if isinstance(init, str) and init == "interpolate":
            raise InputError(
                f"{name} with init='interpolate' needs the whole table in memory. "
                "For a folder, add ",
                Option("init", "seeded", is_setting=True),
                ".",
            )
        if options.labels is not None and options.label_column is None:
            raise InputError("For a folder, labels must be the name of one of its columns.")
        if options.pivot:
            raise InputError(_NO_PIVOT)
        estimator.check_settings()

    def check_destination(
        self, out: PathLike | None, xlsx: bool, asked: Collection[str], model: Path | None = None
    ) -> None:
        if xlsx:
            raise InputError(
                "A folder's results are written as Parquet. Leave out ", Option("xlsx"), "."
            )
        if out is None:
            return
        folder, source = Path(out).expanduser().resolve(), self.path.resolve()
        if folder.is_relative_to(source):
            raise InputError(f"{str(out)!r} lies within the input.", ELSEWHERE)
        for target in (folder / PARTS[n] for n in PARTS if n in asked or n not in OPTIONAL):
            if source.is_relative_to(target.resolve()):
                raise InputError(f"Writing {str(target)!r} would replace the input.", ELSEWHERE)
        check_folder(out, False, [], asked, model, parts=True)

    def working(self, n_jobs: int | None) -> AbstractContextManager[None]:
        _ = self._folder  # Bad files are refused before a cluster starts.
        return workers(self._scheduler, n_jobs)

    def _read(self, read: Callable[[Any], Table], categories: CategoryFinder, seed: int) -> Table:
        folder = self._folder
        typing, uniform = survey(folder, categories(folder.schema.names()), seed)
        with naming_files(folder, typing):
            typed = read(typing.grid(folder))
        if typed.pivot:
            raise InputError(_NO_PIVOT)
        notices = folder.notices + typed.notices
        if typed.notices and (n := len(typing.places)) < folder.n_rows:
            notices.append(f"Counts in notices about reading are of a sample of {n:,} rows.")
        self._reader, self._sample = Reader.like(typed, self.max_missing), uniform
        return replace(
            self._reader.typed(uniform.grid(folder).cells, uniform.places), notices=notices
        )

    def read_again(self, read: Callable[[Any], Table]) -> Table:
        with naming_files(self._folder, self._sample):
            return read(self._sample.grid(self._folder))

    def _weight_sums(self, weights: NDArray) -> list[NDArray]:
        return list(compute({}, tasks("weigh", self._reader.weight_sums, self._folder.pieces)))

    def check_capacity(
        self, count: int, xlsx: bool, indicators: bool = False, draws: int = 0
    ) -> None:
        """Only a piece is held at a time."""

    def training(self) -> Training:
        reader, pieces, y, weights = self._reader, self._folder.pieces, None, None
        learnt = self.n_rows
        if self.max_missing is not None:
            learnt = sum(compute({}, tasks("count", reader.count, pieces)))
        values = tasks("read", reader.values, pieces)
        if self.table.labels is not None:
            labels = tasks("read", reader.labels, pieces)
            y = Partitions(labels, list(labels))
        if self.table.weights is not None:
            parts = tasks("read", partial(reader.weights, self._weight_factor), pieces)
            weights = Partitions(parts, list(parts))
        blank = replace(reader.pattern, values=reader.pattern.values.clear(1))
        x = Partitions(values, list(values), blank.dataset)
        has_labels = bool(reader.label_rule and reader.label_rule.categories)
        return Training(x, y, weights, learnt, has_labels)

    def score_all(self, estimator: Clusterer, scored: Scored, into: Path | None = None) -> None:
        """Also write the parts of the tables, if there is a folder to write them `into`."""
        progress.debug("Scoring all rows")
        pieces = self._folder.pieces
        folders = {name: into / PARTS[name] for name in scored.outputs} if into else {}
        digits = max(len(str(len(pieces))), 5)
        parts = (f"part-{i:0{digits}}.parquet" for i in range(len(pieces)))
        targets = [{name: folder / part for name, folder in folders.items()} for part in parts]
        for folder in folders.values():
            folder.mkdir()
        # Dask gives each task a thread of its own.
        light = estimator.light().set_params(n_jobs=1)
        each = partial(score, self._reader, light, scored.keys, scored.draws)
        tallies: list[Tally] = compute({}, tasks("write", each, pieces, targets))
        # Fills turn whole numbers into fractions, but only in the parts that had gaps.
        for name in folders:
            schema = common_schema([tally.schemas[name] for tally in tallies])
            pairs = zip(targets, tallies, strict=True)
            if odd := [paths[name] for paths, tally in pairs if tally.schemas[name] != schema]:
                compute({}, tasks("retype", retype_part, odd, [schema] * len(odd)))
        sizes = np.sum([tally.sizes for tally in tallies], axis=0).tolist()
        statuses = sum((tally.statuses for tally in tallies), Counter[str]())
        cells = np.sum([tally.cells for tally in tallies], axis=0)
        self.counts = RowCounts(self._folder.n_rows, sizes, statuses, cells)

    def output(self, name: str, scored: Scored) -> pl.LazyFrame:
        if self._saved is None:
            raise InputError(
                f"A folder's {name} table is not held in memory. Give out=, or call save(), first."
            )
        parts = sorted((self._saved / PARTS[name]).iterdir())
        return pl.scan_parquet(parts, glob=False, hive_partitioning=False)

    def save(
        self, folder: Path, estimator: Clusterer, scored: Scored, others: Files, inputs: list[Path]
    ) -> list[Path]:
        with replacing_results(folder) as new:
            with self.working(estimator.n_jobs):
                self.score_all(estimator, scored, new)
            check_outputs(folder, files := others(), inputs)
            stage(new, files)
        self._saved = folder.absolute()
        return [folder / name for name in (*map(PARTS.__getitem__, scored.outputs), *files)]
