"""A fitted model, and the reading of later tables for it, with the checks that they must pass."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

from gapmeans.errors import InputError
from gapmeans.estimators.base import Clusterer
from gapmeans.jobs.records import as_frame
from gapmeans.messages import Option
from gapmeans.results.diagnostics import baseline, reference, units
from gapmeans.results.diagnostics.assessment import Assessment
from gapmeans.results.handover.agreement import reaches
from gapmeans.results.handover.naming import Naming
from gapmeans.results.report.describe import number
from gapmeans.store import model_file
from gapmeans.store.model_file import Manifest
from gapmeans.tables import ColumnRule, ReadOptions, Table, read_like
from gapmeans.tables.columns.rules import read_categories
from gapmeans.tables.text import listing, match_columns
from gapmeans.tables.unasked import remarks_on

_SHOWN, _FORCE = 3, Option("force", True)


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """An estimator, and the manifest by which tables are read for it."""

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
    ) -> Self:
        """Wrap a fitted estimator. `table` has its `n_rows` training rows, or a sample."""
        manifest = Manifest(
            method=method,
            columns=table.rules,
            pivot=table.pivot,
            skips=table.skips,
            label_column=label_column,
            cluster_names=Naming.of(estimator.n_clusters_, estimator.classes).names,
            cluster_reaches=reaches(estimator, table, found.labels),
            max_missing=None if max_missing is None else float(max_missing),
            references=reference.remember(estimator, table, found.labels),
            baseline=baseline.tally(table, found, n_rows),
        )
        return cls(estimator, manifest)

    @cached_property
    def naming(self) -> Naming:
        """What its clusters are called."""
        numbers = self.manifest.cluster_numbers or range(self.estimator.n_clusters_)
        return Naming(tuple(numbers), self.manifest.cluster_names)

    def with_naming(self, naming: Naming) -> Self:
        """A copy whose clusters are called so. It is no longer the model in any file."""
        if naming == self.naming:
            return self
        skips = naming.numbers[-1] >= len(naming.numbers)
        own = {"cluster_names": naming.names, "cluster_numbers": naming.numbers if skips else None}
        return replace(self, manifest=self.manifest.model_copy(update=own), path=None)

    @property
    def inputs(self) -> list[Path]:
        """The files that it came from, which no result may replace."""
        return [path for path in (self.path, self.training_path) if path]

    def category_columns(self, names: list[str]) -> set[str]:
        wanted = [rule.column for rule in self.manifest.columns if rule.kind == "category"]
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
        source, rules = as_frame(source), self.manifest.columns
        known: dict[str, Any] = {
            "labels": label_column,
            "classes": classes,
            "pivot": self.manifest.pivot,
        }
        table = read_like(source, rules, options, **known, **aside).with_skips(self.manifest.skips)
        said, labels = self._check_columns(table, force), table.labels
        if labels is not None:
            labels, unknown = self._known_labels(labels)
            said += unknown
        said += self.check_units(table, force)
        notices = table.notices + remarks_on(table) + said
        return replace(table, labels=labels, notices=notices, changes=table.changes + said)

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

    def to_json(self) -> str:
        """The text of the model file."""
        return model_file.to_json(self.manifest, self.estimator)
