"""The state file of a stream, and the records in it. docs/model-format.md has the form."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any, NamedTuple

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from gapmeans.errors import InputError
from gapmeans.messages import Option
from gapmeans.store.fields import require
from gapmeans.store.formats import Format, as_text
from gapmeans.store.migrations import column_specs, columns_of_version_1, with_new_names
from gapmeans.stream.learning.state import StreamState
from gapmeans.stream.state.schema import SavedStream, SavedWatch, Watch
from gapmeans.tables import ColumnRule

FORMAT_VERSION = 3

_BY_NAME = PlainSerializer(lambda record: record._asdict())
_Stream = Annotated[
    StreamState,
    PlainValidator(lambda found: SavedStream.of(found).restored()),
    PlainSerializer(lambda state: SavedStream.of(state).model_dump()),
]
_Watch = Annotated[
    Watch,
    PlainValidator(lambda found: SavedWatch.of(found).restored()),
    PlainSerializer(lambda watch: SavedWatch.of(watch).model_dump()),
]


class Line(NamedTuple):
    """A line without its ending. They count from 1 in each input."""

    number: int
    text: str
    answered: bool = False
    """Whether an earlier run has written its result, without learning it."""


class Bookmark(NamedTuple):
    """How far a file has been read. The file is known by its content, whatever its name."""

    lines: int
    sha256: str
    unfinished: str = ""
    """The `mark` of a last line that had no ending, and has been answered but not learnt."""

    def mark(self, text: str) -> str:
        """What identifies the text of the next line, without holding its cells."""
        return hashlib.sha256((self.sha256 + text).encode()).hexdigest()


class Shape(NamedTuple):
    """How an input's lines are split."""

    sep: str | None
    """None for JSON Lines."""
    header: tuple[str, ...] = ()
    """The header's cells; all blank if there is no header."""


class Header(NamedTuple):
    """The columns of a stream's output."""

    sep: str | None
    """None for JSON Lines, which has no header."""
    names: tuple[str, ...] = ()
    """The input's own."""
    filled: tuple[str, ...] = ()
    """Those that the model uses."""


class StartingModel(NamedTuple):
    """The saved model that a stream began with."""

    sha256: str
    learn: bool
    cluster_names: tuple[str, ...]
    cluster_numbers: tuple[int, ...] = ()


class Progress(NamedTuple):
    """All that a run needs to go on from between two lines."""

    options: dict[str, Any]
    bookmark: Annotated[Bookmark, _BY_NAME] | None = None
    held: tuple[Annotated[Line, _BY_NAME], ...] = ()
    """Lines read but not learnt: the warm-up's, or those of a row whose quote is still open."""
    shape: Annotated[Shape, _BY_NAME] | None = None
    at_top: bool = False
    """Whether the input's header, or else its first row, is yet to come."""
    columns: tuple[ColumnRule, ...] = ()
    stream: _Stream | None = None
    model: dict[str, Any] | None = None
    """The content of a model file, for scoring."""
    header: Annotated[Header, _BY_NAME] | None = None
    """What later rows are written under."""
    earlier: tuple[Annotated[Bookmark, _BY_NAME], ...] = ()
    """The places in the files that came before the latest input."""
    waiting: str = ""
    """The tag of a file beside the state that has the held lines, and any model of those alone."""
    origin: Annotated[StartingModel, _BY_NAME] | None = None
    watch: _Watch | None = None
    reasons: bool = True
    """Whether the output has outlier scores and reasons, which that of version 1 lacked."""


# Before 2.14, pydantic passes over the serializers of a named tuple's fields.
_AS_TUPLE: Any = GenericAlias(tuple, tuple(Progress.__annotations__.values()))
_FIELDS = TypeAdapter(_AS_TUPLE)


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept an unfinished line's text, and had other names for some fields."""
    if (place := old["bookmark"]) and place["unfinished"]:
        place["unfinished"] = Bookmark(**place).mark(place["unfinished"])
    if stream := old["stream"]:
        stream["encoding"] = stream.pop("schema")
        stream["limits"] = None
        if fit := stream["model"]:
            count = fit["homes"]["shape"][0]
            given = {event["cluster"] for event in stream["events"]}
            claimed = [cluster in given for cluster in range(count)]
            fit["claimed"] = {"dtype": "bool", "shape": [count], "data": claimed}
            fit["encoding"] = fit.pop("schema")
            mass = fit["clusters"]["mass"]
            fit["clusters"]["gains"] = mass | {"data": [1.0] * len(mass["data"])}
            fit["clusters"]["bandwidths"] = fit["clusters"].pop("reach")
            fit["posted"] = fit["clusters"]
    del old["watched"]
    old["at_top"], old["columns"] = old.pop("greeting"), columns_of_version_1(old["columns"])
    return old | {
        "header": None,
        "earlier": [],
        "waiting": "",
        "origin": None,
        "watch": None,
        "reasons": False,
    }


def _from_version_2(old: dict[str, Any]) -> dict[str, Any]:
    """Version 2 noted neither a mixture's latest limits, nor that c-means began as a batch fit.

    The rows so far stand in for that fit's.
    """
    if not (stream := old["stream"]):
        return old
    stream["columns"] = column_specs(stream.pop("encoding"))
    fit = stream["model"] = with_new_names(stream["model"])
    if fit and "clusters" in fit:
        rows = max(round(sum(fit["clusters"]["sizes"]["data"])), 1)
        fit["earlier_rows"] = rows if old["origin"] else 0
        fit["columns"] = column_specs(fit.pop("encoding"))
    elif fit:
        width = len(fit["stuck"]["data"])
        fit["limits"] = {"dtype": "float64", "shape": [width, 2], "data": ["nan"] * 2 * width}
        fit["columns"] = column_specs(**fit.pop("coding"))
    return old


MIGRATIONS: dict[int, Any] = {1: _from_version_1, 2: _from_version_2}
_FORMAT = Format("gapmeans-stream", FORMAT_VERSION, MIGRATIONS, "state", "start with a new one")


def _checksum(parts: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def to_json(progress: Progress) -> str:
    """The text of a state file. The same progress always gives the same text."""
    parts = _FORMAT.head()
    parts |= zip(Progress._fields, _FIELDS.dump_python(tuple(progress)), strict=True)
    return as_text(parts | {"sha256": _checksum(parts)})


def _tag(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def waiting_path(path: Path, tag: str) -> Path:
    """The file beside a state."""
    path = path.expanduser().resolve()
    return path.with_name(f"{path.name}.{tag}.waiting")


def set_aside(progress: Progress) -> tuple[Progress, bytes]:
    """The progress without its held lines, and the content of the file that waits beside it.

    Only later rows can tell which columns are left out, so a model of the warm-up goes there too.
    """
    if not progress.held:
        return progress, b""
    parts: list[Any] = [progress.held]
    if progress.model and not (progress.stream or progress.origin):
        parts.append(progress.model)
        progress = progress._replace(model=None)
    data = "\n".join(map(json.dumps, parts)).encode()
    return progress._replace(held=(), waiting=_tag(data)), data


def _rejoined(progress: Progress, path: Path) -> Progress:
    """Undo `set_aside`."""
    beside = waiting_path(path, progress.waiting)
    with suppress(OSError):
        if _tag(data := beside.read_bytes()) == progress.waiting:
            lines, *models = map(json.loads, data.splitlines())
            held, model = tuple(Line(*line) for line in lines), next(iter(models), progress.model)
            return progress._replace(held=held, model=model, waiting="")
    raise InputError(
        f"The state {str(path)!r} has lines still to learn in {beside.name!r}, which is absent or "
        "damaged. Put that file beside it, or start with a new state."
    )


def is_state(found: Any) -> bool:
    """Whether some JSON claims to be a state."""
    return isinstance(found, dict) and found.get("format") == _FORMAT.name


def from_json(found: Any, path: Path) -> Progress:
    """The progress in a file's JSON. The row loop trusts its arrays, hence the checksum."""
    if not is_state(found):
        fault = f"{str(path)!r} is not the state of a gapmeans stream, or is damaged."
        raise InputError(f"{fault} It was left as it is. Give ", Option("state"), " another file.")
    parts = {key: part for key, part in found.items() if key != "sha256"}
    with _FORMAT.reading(found, path):
        require(found.get("sha256") == _checksum(parts), "its checksum does not match")
        parts = _FORMAT.migrated(parts)
        fields = json.dumps([parts[name] for name in Progress._fields])
        progress = Progress(*_FIELDS.validate_json(fields))
    return _rejoined(progress, path) if progress.waiting else progress
