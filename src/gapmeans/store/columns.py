"""The schemas of an estimator's columns and their scaling, which models and streams share."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AliasChoices, Field, FiniteFloat, model_validator

from gapmeans.engine.columns.coding import Coding
from gapmeans.engine.columns.encoding import Schema
from gapmeans.engine.columns.kinds import Category, Heap, Number, Ordinal
from gapmeans.engine.columns.scaling import Scaler
from gapmeans.store.fields import Flags, Floats, Integers, Record, check_shapes, require

_LEEWAY = 1e6
"""A column's mean and spread lie within its range, or are those of profiles or of no scale."""


class SavedSchema(Record):
    """See `Schema`."""

    target = Schema

    names: tuple[str | int | float, ...] | None
    categories: tuple[tuple[str | bool | int | float, ...] | None, ...]
    lowest: tuple[FiniteFloat | None, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.lowest) in (0, len(self.categories)), "lowest has other columns")
        return self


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


class SavedCoding(Record):
    """See `Coding`."""

    target = staticmethod(lambda encoding, kinds: Coding(encoding, kinds))

    encoding: Annotated[SavedSchema, Field(validation_alias=AliasChoices("encoding", "schema"))]
    kinds: tuple[Annotated[_Number | _Ordinal | _Category, Field(discriminator="name")], ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.kinds) == len(self.encoding.categories), "kinds has other columns")
        for kind, categories in zip(self.kinds, self.encoding.categories, strict=True):
            levels = () if isinstance(kind, _Number) else kind.levels
            require(list(levels) == sorted(set(levels)), "levels must rise")
            if isinstance(kind, _Category):
                require(len(levels) > 1 if categories is None else not levels, "levels is wrong")
            elif categories is not None:
                require(levels == tuple(range(len(categories))), "a column of text is no number")
        return self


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
