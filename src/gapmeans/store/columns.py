"""The schemas of an estimator's columns and their scaling, which models and streams share."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AliasChoices, AliasPath, Field, FiniteFloat, model_validator

from gapmeans.data.kinds import Category, ColumnSpec, Heap, Number, Ordinal
from gapmeans.data.schema import Schema
from gapmeans.store.fields import Flags, Floats, Integers, Record, check_shapes, require
from gapmeans.transforms.scaling import Scaler

_LEEWAY = 1e6
"""A column's mean and spread lie within its range, or are those of profiles or of no scale."""


class _Heap(Record):
    target = Heap

    value: FiniteFloat
    limit: FiniteFloat
    detached: bool


class _Number(Record):
    target = Number

    name: Literal["number", "count"]
    whole: bool
    floor: _Heap | None
    ceiling: _Heap | None


class _Ordinal(Record):
    target = Ordinal

    name: Literal["ordinal"]
    levels: Annotated[tuple[FiniteFloat, ...], Field(min_length=2)]


class _Category(Record):
    target = Category

    name: Literal["category", "binary"]
    levels: tuple[FiniteFloat, ...]


class _Column(Record):
    target = ColumnSpec

    name: str | int | float | None
    categories: tuple[str | bool | int | float, ...] | None
    kind: Annotated[_Number | _Ordinal | _Category, Field(discriminator="name")]
    lowest: FiniteFloat | None

    @model_validator(mode="after")
    def _check(self) -> Self:
        kind, categories = self.kind, self.categories
        levels = () if isinstance(kind, _Number) else kind.levels
        require(list(levels) == sorted(set(levels)), "levels must rise")
        if isinstance(kind, _Category):
            require(len(levels) > 1 if categories is None else not levels, "levels is wrong")
        elif categories is not None:
            require(levels == tuple(range(len(categories))), "a column of text is no number")
        return self


class WithColumns(Record):
    """A record whose target has a `schema`, which is saved as its columns."""

    columns: Annotated[
        tuple[_Column, ...],
        Field(validation_alias=AliasChoices("columns", AliasPath("schema", "columns"))),
    ]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        require(len({own.name is None for own in self.columns}) < 2, "some columns have no name")
        return self

    def saved_schema(self) -> Schema:
        """Of the columns."""
        return Schema(tuple(column.restored() for column in self.columns))

    def restored(self) -> Any:
        """See `Record`."""
        parts = self.parts()
        return type(self).target(schema=Schema(parts.pop("columns")), **parts)


class SavedScaler(Record):
    """See `Scaler`."""

    target = Scaler

    used: Flags
    offset: Floats
    spread: Floats
    low: Floats
    high: Floats
    least: Floats
    most: Floats
    typical: Floats
    sizes: Integers
    modes: Integers
    profiles: bool

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed = ("offset", "spread", "least", "most", "typical")
        check_shapes(self, (self.used.size,), "used", "low", "high", *needed)
        check_shapes(self, (self.sizes.size,), "sizes", "modes")
        for name in needed:
            require(np.isfinite(getattr(self, name)[self.used]).all(), f"{name} must be finite")
        require((self.spread > 0).all(), "spread must be positive")
        require((self.low < self.high).all(), "low must lie below high")
        reach = np.abs([self.least, self.most]).max(axis=0, initial=1.0)[self.used]
        for name in ("offset", "spread", "typical"):
            near = np.abs(getattr(self, name)[self.used]) / _LEEWAY <= reach
            require(near.all(), f"{name} is out of all proportion to the column's range")
        told = (self.most / _LEEWAY**2 - self.least / _LEEWAY**2 <= self.spread) | (
            self.spread == 1
        )
        require(self.profiles or told[self.used].all(), "spread is lost in the column's range")
        return self

    def check_suits(self, schema: Schema) -> None:
        """Require that these are the scales of those columns."""
        sizes = schema.sizes
        same = len(self.used) == len(schema.numeric) and len(self.sizes) == len(sizes)
        require(same, "scaler has other columns")
        require(((self.sizes == sizes) | (self.sizes == 0)).all(), "scaler.sizes is wrong")
        require(((self.modes >= -1) & (self.modes < sizes)).all(), "scaler.modes is wrong")
        require(self.used.any() or self.sizes.any(), "no column is used")
