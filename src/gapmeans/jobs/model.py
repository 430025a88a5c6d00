"""A fitted model, with all that it takes to score another table."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import polars as pl
from numpy.typing import NDArray

from gapmeans.diagnostics import baseline, reference, units
from gapmeans.diagnostics.assessment import Assessment, assess, complete
from gapmeans.diagnostics.modelling import as_input
from gapmeans.errors import InputError, announce, nearest
from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.online_mixture import from_stream_state
from gapmeans.jobs.destination import MODEL
from gapmeans.jobs.opening import open_input
from gapmeans.jobs.options import (
    READING,
    apply_command,
    check_weights,
    optional_tables,
    read_options,
)
from gapmeans.jobs.origin import is_array
from gapmeans.jobs.outputs import filled_like
from gapmeans.jobs.result import Result
from gapmeans.messages import Option
from gapmeans.report.describe import number
from gapmeans.store import model_file, stream_file
from gapmeans.store.model_file import Manifest
from gapmeans.tables import ColumnRule, ReadOptions, Table, read_like, write_file
from gapmeans.tables.columns.rules import read_categories
from gapmeans.tables.options import as_names
from gapmeans.tables.text import fold, listing, match_columns
from gapmeans.tables.writing.atomic import PathLike

_SHOWN, _FORCE = 3, Option("force", True)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `result.model` and `gapmeans.load` give.

    The estimator's own attributes, such as `cluster_centers_` and `n_clusters_`, can be read
    through it. Its methods take whatever `gapmeans.cluster` takes.
    """

    estimator: Clusterer
    manifest: Manifest
    path: Path | None = None
    """The file that it was loaded from."""
    training_path: Path | None = None

    @classmethod
    def of(
        cls,
        estimator: Clusterer,
        table: Table,
        method: str,
        found: Assessment,
        n_rows: int,
        *,
        label_column: str | None = None,
        max_missing: float | None = None,
    ) -> "Model":
        """Wrap a fitted estimator. `table` has its `n_rows` training rows, or a sample."""
        manifest = Manifest(
            method=method,
            columns=table.rules,
            label_column=label_column,
            cluster_names=_cluster_names(estimator.classes, estimator.n_clusters_),
            max_missing=None if max_missing is None else float(max_missing),
            references=reference.remember(estimator, table, found.labels),
            baseline=baseline.tally(table, found, n_rows),
        )
        return cls(estimator, manifest)

    @property
    def inputs(self) -> list[Path]:
        """The files that it came from, which no result may replace."""
        return [path for path in (self.path, self.training_path) if path]

    def apply(
        self,
        source: Any,
        force: bool = False,
        *,
        id: str | int | None = None,
        weights: str | int | None = None,
        describe: Any = None,
        out: PathLike | None = None,
        xlsx: bool = False,
        scheduler: str | None = None,
        **reading: Any,
    ) -> Result:
        """Score another table. Its columns are matched by name, in any order and letter case.

        A table that lacks most of the columns, or has one in other units, is refused unless
        `force` is set. The other options are those of `gapmeans.cluster`.
        """
        for name in (name for name in reading if name not in READING):
            raise InputError(f"apply has no option {name!r}.{nearest(name, READING)}")
        options, estimator = read_options(**reading), self.estimator
        rows = open_input(source, options, self.manifest.max_missing, scheduler)
        check_weights(weights)
        rows.check_destination(out, xlsx, optional_tables(describe, applied=True), self.path)
        with rows.working(estimator.n_jobs):
            aside: dict[str, Any] = {"weights": weights, "describe": as_names(describe)}
            read = partial(self.read, force=force, options=options, **aside)
            table = rows.read(read, self._category_columns, seed=0, id=id)
            rows.check_capacity(estimator.n_clusters_, xlsx)
            given = {"force": force, "id": rows.id_column, **aside}
            command = apply_command(self.path, source, options, **given)
            found = assess(estimator, table, rows.max_missing)
            result = Result(self, rows, found, command)
            result._finish(out, xlsx)
        announce(table.changes)
        return result

    def _category_columns(self, names: list[str]) -> set[str]:
        wanted = [rule.name for rule in self.manifest.columns if rule.kind == "category"]
        return set(match_columns([*wanted, self.manifest.label_column or ""], names).values())

    def read(
        self,
        source: Any,
        force: bool,
        options: ReadOptions | None = None,
        labelled: bool = True,
        **aside: Any,
    ) -> Table:
        """A table in the model's columns and classes, checked against the training table."""
        label_column = self.manifest.label_column if labelled else None
        classes = [*map(str, self.estimator.classes)] if label_column else []
        table = read_like(
            source, self.manifest.columns, options, labels=label_column, classes=classes, **aside
        )
        said, labels = self._check_columns(table, force), table.labels
        if labels is not None:
            labels, unknown = self._known_labels(labels)
            said += unknown
        said += self.check_units(table, force)
        return replace(
            table, labels=labels, notices=table.notices + said, changes=table.changes + said
        )

    def check_units(self, table: Table, force: bool) -> list[str]:
        """Refuse a table that has a column in other units, or with `force` give notices."""
        references, then = self.manifest.references, self.manifest.baseline
        known = then.n_counted / max(then.n_rows, then.n_counted) if then else 1.0
        doubts = {
            name: f"Column {name!r} seems to be in other units: its level and its spread are both "
            f"about {number(factor)} times the model's, whose values ran from "
            f"{number(references[name].least)} to {number(references[name].most)}."
            for name, factor in units.rescaled(self.estimator, table, references, known).items()
        } | {
            old.name: f"Column {old.name!r} is in other units: its cells say {new.notation.unit}, "
            f"and the model's said {old.notation.unit}."
            for old, new in zip(self.manifest.columns, table.rules, strict=True)
            if old.notation.unit and new.notation.unit not in ("", old.notation.unit)
        }
        said = list(doubts.values())
        if said and not force:
            more = f" So do {len(said) - _SHOWN} more." if said[_SHOWN:] else ""
            advice = f"{' '.join(said[:_SHOWN])}{more} Convert the values, or give "
            raise InputError(advice, _FORCE, " to score them as they are.")
        return said

    def _check_columns(self, table: Table, force: bool) -> list[str]:
        absent, wanted = table.absent, len(self.manifest.columns)
        if len(absent) == wanted:
            raise InputError(
                f"The table has none of the model's columns ({listing(absent)}), so even ",
                _FORCE,
                f" has nothing to score. Its own are {listing(table.cells.columns)}. "
                "Rename them, or set ",
                Option("sep"),
                " or ",
                Option("header_row"),
                " if the file was split wrongly.",
            )
        if 2 * len(absent) <= wanted:
            return []
        said = f"The table lacks {len(absent)} of the model's {wanted} columns: {listing(absent)}."
        if not force:
            raise InputError(f"{said} Add them, or give ", _FORCE, " to read them as gaps.")
        return [f"{said} Its clusters rest on the others."]

    def _known_labels(self, labels: pl.Series) -> tuple[pl.Series | None, list[str]]:
        """The labels in the model's spelling, without the classes that it lacks."""
        rule = ColumnRule(
            name=labels.name, kind="category", categories=tuple(self.estimator.classes)
        )
        known, unseen = read_categories(labels, rule)
        said = f"Rows of classes that the model lacks count as unlabelled: {listing(unseen)}."
        return known if known.count() else None, [said] if unseen else []

    def _values(self, source: Any, force: bool) -> Any:
        table = self.read(source, force, labelled=False)
        announce(table.changes, depth=2)
        return as_input(table)

    def predict(self, source: Any, force: bool = False) -> NDArray:
        """Each row's cluster number, by its values alone; −1 for a row with nothing observed."""
        return self.estimator.predict(self._values(source, force))

    def predict_proba(self, source: Any, force: bool = False) -> NDArray:
        """Memberships, rows × clusters."""
        return self.estimator.predict_proba(self._values(source, force))

    def transform(self, source: Any, force: bool = False) -> NDArray:
        """Distances to the centres, in the model's own metric."""
        return self.estimator.transform(self._values(source, force))

    def impute(self, source: Any, force: bool = False) -> Any:
        """A copy of the table with every gap in the model's columns filled, empty rows included."""
        table = self.read(source, force)
        announce(table.changes)
        filled = filled_like(source, table, complete(self.estimator, table))
        return filled.to_numpy() if is_array(source) else filled

    def to_json(self) -> str:
        """The text of the model file."""
        return model_file.to_json(self.manifest, self.estimator)

    def save(self, path: PathLike) -> Path:
        """Write the model file."""
        inputs = filter(None, [self.training_path])
        return write_file(Path(path).expanduser(), self.to_json(), inputs=inputs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        return getattr(self.estimator, name)

    def __repr__(self) -> str:
        columns = listing([rule.name for rule in self.manifest.columns])
        method, n_clusters = self.manifest.method, self.estimator.n_clusters_
        return f"<Model: {method}, {n_clusters} clusters, columns {columns}>"


def _cluster_names(classes: list[str], n_clusters: int) -> tuple[str, ...] | None:
    """The classes, and then `new_1`, `new_2` and so on for clusters beyond them."""
    taken = set(map(fold, classes))
    spare = (name for n in count(1) if (name := f"new_{n}") not in taken)
    return (*classes, *islice(spare, n_clusters - len(classes))) if classes else None


def load(path: PathLike) -> Model:
    """Read a model file, the state of a stream, or the model.json in a folder of results."""
    path = Path(path).expanduser()
    path = path / MODEL if path.is_dir() else path
    found = model_file.read_json(path)
    progress = stream_file.from_json(found, path) if stream_file.is_state(found) else None
    if progress and progress.model is None:
        raise InputError(
            f"The stream in {str(path)!r} is still warming up, and has no model yet. "
            "Give it more rows."
        )
    manifest, estimator = model_file.from_json(progress.model if progress else found, path)
    if progress and progress.stream:
        estimator = from_stream_state(progress.stream)
    return Model(estimator, manifest, path.absolute())
