"""Write model.json, and refuse a damaged or newer one. docs/model-format.md has the form."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter, model_validator

from gapmeans.errors import InputError
from gapmeans.estimators.base import Clusterer
from gapmeans.results.diagnostics.baseline import Baseline
from gapmeans.results.diagnostics.reference import Reference, Size
from gapmeans.store.estimators import SavedEstimator
from gapmeans.store.fields import Record, require
from gapmeans.store.formats import Format, as_text
from gapmeans.store.migrations import MODEL_MIGRATIONS
from gapmeans.tables import ColumnRule, Pivot, SkipRule

FORMAT_VERSION = 3
_FORMAT = Format("gapmeans-model", FORMAT_VERSION, MODEL_MIGRATIONS, "model", "fit it again")


class Manifest(Record):
    """What a model knows beside its estimator: how to read a table and name the clusters."""

    method: str
    columns: tuple[ColumnRule, ...]
    pivot: Pivot | None = None
    skips: tuple[SkipRule, ...] = ()
    label_column: str | None
    cluster_names: tuple[str, ...] | None
    cluster_numbers: tuple[Annotated[int, Field(ge=0, lt=10**9)], ...] | None = None
    cluster_reaches: tuple[Size, ...] | None = None
    max_missing: Annotated[float, Field(ge=0, le=1)] | None
    references: dict[str, Reference]
    baseline: Baseline | None


class _File(Manifest):
    format: Literal["gapmeans-model"]
    format_version: int
    written_by: str
    estimator: SavedEstimator

    @model_validator(mode="after")
    def _check_parts_agree(self) -> Self:
        state, names = self.estimator, tuple(rule.name for rule in self.columns)
        schema = state.preprocessing.saved_schema()
        matching = names == schema.names and len(set(names)) == len(names)
        require(matching, "the estimator has other columns")
        for rule, known in zip(self.columns, schema.categories, strict=True):
            same = (rule.kind == "number") == (known is None)
            require(same and set(known or ()) <= set(rule.categories), f"{rule.name!r} is mistyped")
        kinds = {rule.name: rule.kind for rule in self.columns}
        require(all(rule.suits(kinds) for rule in self.skips), "skips does not match the columns")
        for field in ("cluster_names", "cluster_numbers"):
            given = getattr(self, field)
            fits = given is None or len(set(given)) == len(given) == state.count
            require(fits, f"{field} does not match the clusters")
        numbers = list(self.cluster_numbers or ())
        require(numbers == sorted(numbers), "cluster_numbers must rise")
        require(self.cluster_names or not state.classes, "cluster_names lacks classes")
        require(state.classes or self.label_column is None, "label_column has no classes")
        counts = {len(column.cluster_magnitudes) for column in self.references.values()}
        require(counts <= {state.count}, "references does not match the clusters")
        reaches = self.cluster_reaches
        require(reaches is None or len(reaches) == state.count, "cluster_reaches does not match")
        if self.baseline:
            strange = self.baseline.clusters.parts.keys() - map(str, range(state.count))
            same = set(self.baseline.columns) == set(names)
            require(same and not strange, "baseline does not match the model")
        return self


_SAVED: TypeAdapter[SavedEstimator] = TypeAdapter(SavedEstimator)


def to_json(manifest: Manifest, estimator: Clusterer) -> str:
    """The text of a model file."""
    state = _SAVED.validate_python(estimator.to_state(), strict=False, from_attributes=True)
    return as_text(_FORMAT.head() | manifest.model_dump() | {"estimator": state.model_dump()})


def read_json(path: Path, noun: str = "model") -> Any:
    """The content of a model or state file; None if it is not JSON."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the {noun} {str(path)!r}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        return None


def from_json(found: Any, path: Path) -> tuple[Manifest, Clusterer]:
    """The manifest and fitted estimator in a model file's JSON."""
    if not isinstance(found, dict) or "format_version" not in found:
        raise InputError(
            f"{str(path)!r} is not a gapmeans model, or is damaged. "
            "Give the model.json that `gapmeans fit -o DIR` writes."
        )
    with _FORMAT.reading(found, path):
        file = _File.model_validate_json(json.dumps(_FORMAT.migrated(found), allow_nan=False))
    manifest = Manifest(**{field: getattr(file, field) for field in Manifest.model_fields})
    return manifest, file.estimator.fitted()
