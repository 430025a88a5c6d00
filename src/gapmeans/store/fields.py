"""The parts that explicit schemas are made of: numbers, arrays and records.

A `Record` lists what a file holds of one of the library's records. A field that it gains is
not saved until it is listed, so a format never changes by accident.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
)


def require(holds: Any, problem: str) -> None:
    """Refuse a file, from within a validator."""
    if not holds:
        raise ValueError(problem)


def _written(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)


_Number = Annotated[FiniteFloat | Literal["nan", "inf", "-inf"], AfterValidator(float)]
_Whole = Annotated[int, Field(ge=-(2**31), lt=2**31)]
_read_number = TypeAdapter(_Number, config=ConfigDict(strict=True)).validate_python
Number = Annotated[
    float,
    PlainValidator(lambda x: float(x) if isinstance(x, float | np.floating) else _read_number(x)),
    PlainSerializer(_written),
]
"""JSON has no words for the numbers that are not finite, so they go as text."""


class Record(BaseModel):
    """A part of a file, in which no field may be unknown, absent or of another type."""

    model_config = ConfigDict(strict=True, extra="forbid", from_attributes=True)

    target: ClassVar[Callable[..., Any]]
    """Makes the library's record from these fields."""

    @classmethod
    def of(cls, record: Any) -> Self:
        """The fields of one of the library's records."""
        return cls.model_validate(record, strict=False)

    def parts(self) -> dict[str, Any]:
        """Its fields, each restored."""
        return {name: _restored(part) for name, part in self}

    def restored(self) -> Any:
        """The library's record."""
        return type(self).target(**self.parts())


def _restored(part: Any) -> Any:
    if isinstance(part, Record):
        return part.restored()
    return tuple(map(_restored, part)) if type(part) is tuple else part


class _Array(Record):
    shape: Annotated[list[Annotated[_Whole, Field(ge=0)]], Field(max_length=3)]


class _Floats(_Array):
    dtype: Literal["float64", "float32"]
    data: list[_Number]


class _Integers(_Array):
    dtype: Literal["int64", "int32"]
    data: list[_Whole]


class _Flags(_Array):
    dtype: Literal["bool"]
    data: list[bool]


def _reader(form: type[_Floats | _Integers | _Flags], finite: bool = False) -> PlainValidator:
    def read(found: Any) -> NDArray:
        if not isinstance(found, np.ndarray):
            array = form.model_validate(found)
            found = np.array(array.data, array.dtype).reshape(array.shape)
        require(not finite or np.isfinite(found).all(), "must be finite")
        return found

    return PlainValidator(read)


def _write(array: NDArray) -> dict[str, Any]:
    data = array.ravel().tolist()
    data = data if np.isfinite(array).all() else [*map(_written, data)]
    return {"dtype": array.dtype.name, "shape": list(array.shape), "data": data}


Floats = Annotated[NDArray, _reader(_Floats), PlainSerializer(_write)]
Finite = Annotated[NDArray, _reader(_Floats, finite=True), PlainSerializer(_write)]
Integers = Annotated[NDArray, _reader(_Integers), PlainSerializer(_write)]
Flags = Annotated[NDArray, _reader(_Flags), PlainSerializer(_write)]


def check_shapes(record: Record, shape: tuple[int, ...], *names: str) -> None:
    """Require a shape of some fields. The compiled loops trust it, and check no bounds."""
    for name in names:
        found = getattr(record, name).shape
        require(found == shape, f"{name} has shape {found}, not {shape}")
