"""A stream that starts from a saved model: to score with it, or to go on learning."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gapmeans.errors import InputError
from gapmeans.estimators.cmeans import FuzzyCMeans
from gapmeans.jobs.fitted import FittedModel
from gapmeans.jobs.options import READING
from gapmeans.messages import Option
from gapmeans.results.diagnostics.assessment import centres
from gapmeans.results.diagnostics.findings import unnamed
from gapmeans.results.diagnostics.numbers import as_numbers
from gapmeans.results.diagnostics.units import may_be_rescaled
from gapmeans.store import model_file
from gapmeans.stream.feed.columns import first_cells, with_notation, with_shared_mark
from gapmeans.stream.feed.options import ANOTHER_STREAM, fit_options, flag, settle
from gapmeans.stream.feed.records import Record
from gapmeans.stream.feed.watch import fresh_watch
from gapmeans.stream.state.stream_file import Progress, Shape, StartingModel, is_state
from gapmeans.tables import ColumnRule, ReadOptions
from gapmeans.tables.text import column_names

_OF_LEARNING = ("forget", "grow", "random_state", "structure", "inner_steps", "n_init")
_OF_THE_FIT = ("categorical", "ordinal", "continuous", "as_typed")
_USUAL_ROWS = 1000
"""What a model counts for if it does not say how many rows it had."""


def from_document(document: dict[str, Any]) -> FittedModel:
    """The model whose file has this content."""
    manifest, estimator = model_file.from_json(document, Path("model"))
    return FittedModel(estimator, manifest)


def _check_given(given: Mapping[str, Any], learn: bool) -> None:
    """Refuse the options that a saved model has settled."""
    for name in given:
        if name in _OF_LEARNING and not learn:
            raise InputError(flag(name), " has no effect on a model without ", Option("learn"), ".")
        if name in _OF_THE_FIT or name not in (*READING, *_OF_LEARNING, "n_jobs", "names"):
            raise InputError(flag(name), " was settled when the model was fitted. Leave it out.")


def _method(model: FittedModel) -> dict[str, Any]:
    """The options of the online method that goes on from a model."""
    estimator = model.estimator
    own: dict[str, Any] = {"method": "online-mixture", "n_clusters": estimator.n_clusters_}
    if not isinstance(estimator, FuzzyCMeans):
        return own
    choices = estimator.model_.choices
    name = "online-ocs" if choices.fills else "online-pds"
    name = "online-pcm" if choices.membership == "possibilistic" else name
    return own | {"method": name, "m": choices.m, "scale": estimator.scale}


def _mark(model: FittedModel) -> str:
    """A hash of its file's own content, which no later format changes."""
    assert model.path is not None
    document = model_file.read_json(model.path)
    document = document["model"] if is_state(document) else document
    return hashlib.sha256(json.dumps(document | {"written_by": ""}).encode()).hexdigest()


def _began_with(model: FittedModel, saved: Progress) -> bool:
    if saved.origin and saved.origin.sha256 == _mark(model):
        return True
    return bool(saved.model and from_document(saved.model).to_json() == model.to_json())


def start_from(
    model: FittedModel | None, learn: bool, given: Mapping[str, Any], saved: Progress | None
) -> Progress | None:
    """The progress before a new stream's first line, or the `saved` one if it suits the options."""
    origin = saved and saved.origin
    if learn and not (model or origin):
        raise InputError(Option("learn"), " goes on from a ", Option("model"), ". Give one.")
    if not (model or origin):
        return saved
    if saved:
        if not origin or (model and not _began_with(model, saved)):
            raise _contradiction("with another model, or without one")
        if learn != origin.learn and (model or learn):
            raise _contradiction("with " if origin.learn else "without ", Option("learn"))
        _check_given(given, origin.learn)
        return saved
    _check_given(given, learn)
    assert model is not None
    mark = _mark(model)
    if "names" in given:
        model = model.with_naming(model.naming.renamed(given["names"]))
    model = from_document(document := json.loads(model.to_json()))
    manifest, options = model.manifest, settle({**given, **_method(model)}, None, False)
    stream, numbers = None, [rule.name for rule in manifest.columns if rule.kind == "number"]
    if learn:
        n_rows = manifest.baseline.n_rows if manifest.baseline else _USUAL_ROWS
        stream = fit_options(options).learner().go_on_from(model.estimator, n_rows).get_state()
    levels = centres(model.estimator)[numbers]
    levels_by_cluster = (
        None if model.estimator.scaler_.profiles or not numbers else as_numbers(levels)
    )
    return Progress(
        options,
        columns=manifest.columns,
        stream=stream,
        model=document,
        origin=StartingModel(mark, learn, manifest.cluster_names or (), model.naming.numbers),
        watch=fresh_watch(len(numbers), levels_by_cluster),
    )


def _contradiction(*began: str | Option) -> InputError:
    advice = ". Leave out ", Option("model"), " and ", Option("learn"), " to resume it, or "
    return InputError("The state began ", *began, *advice, ANOTHER_STREAM)


class MatchedInput(NamedTuple):
    """How a saved model reads an input."""

    shape: Shape
    """With the model's spellings of the names."""
    rules: tuple[ColumnRule, ...]
    """In the input's notation."""
    notices: list[str]
    in_doubt: bool
    """Whether more rows may yet show other units, or a decimal comma."""


def match_input(
    model: FittedModel, shape: Shape, records: Sequence[Record], options: ReadOptions, force: bool
) -> MatchedInput:
    """Read an input's first rows as `apply` would, and refuse what it would refuse."""
    options = replace(options, sep=None, encoding=None, header_row=None, skip_rows=())
    table = model.read(first_cells(records, options, bounds=True), force, options)
    if table.pivot:
        said = "The model scores subjects, and a stream answers each line alone."
        raise InputError(f"{said} For a long table, use `gapmeans apply`.")
    spelt = {table.sources[r.name]: r.column for r in table.rules if r.name in table.sources}
    if table.labels is not None:
        spelt[table.labels.name] = model.manifest.label_column or ""
    if shape.sep:
        names = map(spelt.get, column_names(shape.header), shape.header)
        shape = shape._replace(header=tuple(names))
    elif other := [f"{key!r} as {name!r}" for key, name in spelt.items() if key != name]:
        raise InputError(f"JSON keys must be spelt as the model's are: {', '.join(other)}.")
    cells, values, references = table.cells.to_dict(), table.values, model.manifest.references
    numbers = [rule.name for rule in table.rules if rule.kind == "number"]
    shown = {
        name
        for name in table.sources.keys() & numbers
        if unnamed(cells[table.sources[name]]).str.contains(r"[.,]\d").any()
    }
    # A column with no value yet is taken to have the model's unit sign.
    rules = tuple(
        with_notation(new, prefix=old.notation.prefix, suffix=old.notation.suffix)
        if new.kind == "number" and not column.count()
        else new
        for old, new, column in zip(model.manifest.columns, table.rules, values, strict=True)
    )
    fractions = any(column.least % 1 or column.most % 1 for column in references.values())
    unmarked = fractions and shape.sep not in ("", ",", None) and not (shown or options.decimal)
    in_doubt = unmarked or (not force and may_be_rescaled(table, references))
    return MatchedInput(
        shape, with_shared_mark(rules, set(numbers) - shown), table.changes, in_doubt
    )
