"""The saved form of the columns that restate others."""

from typing import Annotated

import numpy as np
from pydantic import AliasChoices, AliasPath, Field, FiniteFloat

from gapmeans.data.schema import Schema
from gapmeans.store.fields import Finite, Flags, Floats, Integers, Record, check_shapes, require
from gapmeans.transforms.restatements import Formula, Indicators, Lookup


class _Restatement(Record):
    columns: Integers

    def check(self, schema: Schema) -> None:
        places = self.columns
        require(places.ndim == 1 and 1 < len(places) == len({*places}), "columns must differ")
        require(np.isin(places, range(len(schema.columns))).all(), "columns is out of range")


class _Formula(_Restatement):
    target = Formula
    logged: Flags
    slopes: Finite
    intercept: FiniteFloat
    variances: Finite
    least: Floats
    error: Annotated[FiniteFloat, Field(ge=0)]
    odd: Flags
    sign: Annotated[FiniteFloat, Field(ge=-1, le=1)]

    def check(self, schema: Schema) -> None:
        super().check(schema)
        check_shapes(self, self.columns.shape, "logged", "slopes", "variances", "least", "odd")
        require(self.slopes.all() and (self.variances > 0).all(), "a term is empty")


class _Lookup(_Restatement):
    target = Lookup
    edges: Finite
    levels: Finite
    quantiles: Finite
    is_band: bool

    def check(self, schema: Schema) -> None:
        super().check(schema)
        check_shapes(self, (2,), "columns")
        check_shapes(self, (self.levels.size - 1,), "edges")
        check_shapes(self, (self.edges.size + 1,), "levels")
        width = max(self.quantiles.shape[-1:] or (2,))
        check_shapes(self, (len(np.unique(self.levels)), max(width, 2)), "quantiles")
        for j, cells in zip(self.columns, (self.quantiles, self.levels), strict=True):
            if size := len(schema.categories[j] or getattr(schema.kinds[j], "levels", ())):
                is_code = schema.kinds[j].name != "ordinal"
                require(not is_code or np.isin(cells, range(size)).all(), "a code is out of range")


class _Indicators(_Restatement):
    target = Indicators
    on: Integers
    shares: Finite

    def check(self, schema: Schema) -> None:
        super().check(schema)
        check_shapes(self, self.columns.shape, "on")
        require(all(schema.kinds[j].name == "binary" for j in self.columns), "one is not binary")
        require(np.isin(self.on, (0, 1)).all(), "on is out of range")
        require(self.shares.shape in ((self.on.size,), (self.on.size + 1,)), "shares is wrong")
        require((self.shares > 0).all(), "shares must be positive")


Restatements = Annotated[
    tuple[_Formula | _Lookup | _Indicators, ...],
    Field((), validation_alias=AliasChoices("restatements", AliasPath("coding", "restatements"))),
]
