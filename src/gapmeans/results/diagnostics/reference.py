"""What a model remembers of its training columns."""

from typing import Annotated, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from gapmeans.estimators.base import Clusterer
from gapmeans.results.diagnostics.design import Design
from gapmeans.results.diagnostics.numbers import as_numbers, sampled_rows, wild_among
from gapmeans.tables import Table

Size = Annotated[FiniteFloat, Field(ge=0)]
Effect = Annotated[FiniteFloat, Field(ge=1)]

RANKS = 4 ** np.arange(7)


class ColumnMoments(BaseModel):
    """Of one column's exact cells that are not wild, under any weights."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    count: Annotated[int, Field(ge=1)] | None
    """The cells that these figures come from, if that is known."""
    mean: FiniteFloat
    deviation: Size
    kurtosis: Size
    """0 if it is unknown."""
    design_effects: tuple[Effect, Effect]
    """Of the mean and of the variance."""


class Reference(ColumnMoments):
    """One number column of the training table. A size is that of a cell which is not 0, and a
    magnitude is their median, or 0 if there were none."""

    least: FiniteFloat
    most: FiniteFloat
    magnitude: Size
    cluster_magnitudes: tuple[Size, ...]
    smallest: tuple[Size, ...]
    largest: tuple[Size, ...]
    """The sizes at the first few `RANKS` from each end, wild cells included."""

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if not len(self.smallest) == len(self.largest) <= len(RANKS):
            raise ValueError("smallest does not match largest")
        return self


def magnitudes(x: NDArray) -> NDArray:
    """The median size of each column's non-zero cells, or 0 if it has none."""
    sizes, found = np.where(x == 0, np.nan, np.abs(x)), np.zeros(x.shape[1])
    if (some := (sizes == sizes).any(axis=0)).any():
        found[some] = np.nanmedian(sizes[:, some], axis=0)
    return found


def inlying(estimator: Clusterer, values: pl.DataFrame) -> NDArray:
    """The values `as_numbers`, without the wild cells for which their rows are outliers.

    A cell is left out only if it is wild in this table too. Where much of a column lies beyond the
    model's fences, the column has moved, and its figures must show that.
    """
    x, numeric = as_numbers(values), list(estimator.schema_.numeric)
    if (doubted := estimator.preprocessing.wild_cells(cells := x[:, numeric])).any():
        x[:, numeric] = np.where(doubted & wild_among(cells, sampled_rows(values)), np.nan, cells)
    return x


def moments_of(cells: NDArray, design: Design) -> ColumnMoments | None:
    """None if no cell counts, or they are too large to square."""
    design, counted = design.among(cells == cells)
    if not len(cells := cells[counted]):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        mean = cells[0] + design.weights @ (cells - cells[0])
        deviation = np.sqrt(design.weights @ (cells - mean) ** 2)
    if not np.isfinite(deviation):
        return None
    squares = (z := (cells - mean) / (deviation or 1.0)) ** 2
    return ColumnMoments(
        count=len(cells),
        mean=mean,
        deviation=deviation,
        kurtosis=design.weights * squares @ squares,
        design_effects=(design.effect_on_mean(z), design.effect_on_mean(squares)),
    )


def ordered_sizes(cells: NDArray) -> NDArray:
    """The sizes of a column's exact cells that are not 0, smallest first."""
    sizes = np.abs(cells)
    return np.sort(sizes[(sizes > 0) & (sizes < np.inf)])


def remember(estimator: Clusterer, table: Table, labels: NDArray) -> dict[str, Reference]:
    """Summarise the number columns of the training table, whose rows have these clusters."""
    values, design, rows = table.values, Design.of(table), sampled_rows(table.values)
    x, (least, _, most) = inlying(estimator, values), estimator.preprocessing.ranges()
    sample, labels, columns = x[rows], labels[rows], values.get_columns()
    by_cluster = np.array([magnitudes(sample[labels == i]) for i in range(estimator.n_clusters_)])
    overall, found = magnitudes(sample), {}
    for j, *ends in zip(estimator.schema_.numeric, least, most, strict=True):
        if np.isfinite(ends).all() and (own := moments_of(x[:, j], design)):
            sizes = ordered_sizes(columns[j].to_numpy())
            places = np.minimum(RANKS, len(sizes)) - 1 if len(sizes) else RANKS[:0]
            found[columns[j].name] = Reference(
                **own.model_dump(),
                least=np.fmin.reduce(x[:, j], initial=ends[0]),
                most=np.fmax.reduce(x[:, j], initial=ends[1]),
                magnitude=overall[j],
                cluster_magnitudes=tuple(by_cluster[:, j].tolist()),
                smallest=tuple(sizes[places].tolist()),
                largest=tuple(sizes[::-1][places].tolist()),
            )
    return found
