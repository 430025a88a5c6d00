"""What a model remembers of its training columns, and the check of a later table against that."""

import warnings
from collections.abc import Mapping
from typing import Annotated

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from gapmeans.analysis.describe import as_numbers, moments, number

Size = Annotated[FiniteFloat, Field(ge=0)]

_FACTOR = 4.0
"""Values this many times larger or smaller than before suggest other units."""
_MANY = 20
_MOST_ROWS, _MOST_CELLS = 10_000, 400_000


class Reference(BaseModel):
    """One number column of the training table. A magnitude is the median size of its non-zero
    cells, or 0 if there were none."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    mean: FiniteFloat
    deviation: Size
    least: FiniteFloat
    most: FiniteFloat
    magnitude: Size
    cluster_magnitudes: tuple[Size, ...]


def _sample(values: pl.DataFrame, labels: NDArray) -> tuple[NDArray, NDArray]:
    most = min(_MOST_ROWS, max(_MOST_CELLS // values.width, 500))
    if values.height <= most:
        return as_numbers(values), labels
    rows = np.random.default_rng(0).choice(values.height, most, replace=False)
    return as_numbers(values[rows]), labels[rows]


def _magnitudes(x: NDArray) -> NDArray:
    if not len(x):
        return np.zeros(x.shape[1])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nan_to_num(np.nanmedian(np.where(x == 0, np.nan, np.abs(x)), axis=0))


def remember(
    values: pl.DataFrame, labels: NDArray, count: int, ranges: Mapping[int, tuple[float, float]]
) -> dict[str, Reference]:
    """Summarise the number columns. `ranges` has their believed extremes, by place."""
    x, labels = _sample(values, labels)
    mean, deviation = moments(x)
    overall = _magnitudes(x)
    by_cluster = np.array([_magnitudes(x[labels == i]) for i in range(count)])
    names = values.columns
    return {
        names[j]: Reference(
            mean=mean[j],
            deviation=deviation[j],
            least=least,
            most=most,
            magnitude=overall[j],
            cluster_magnitudes=tuple(by_cluster[:, j].tolist()),
        )
        for j, (least, most) in ranges.items()
        if np.isfinite([mean[j], deviation[j], least, most]).all()
    }


def changed_units(
    values: pl.DataFrame, labels: NDArray, references: Mapping[str, Reference], profiles: bool
) -> list[str]:
    """A sentence for each column that seems to be in other units than the model's.

    Medians decide, so a few wild cells do not. A table of one cluster's rows is unlike the whole
    training table, but within its range and like that cluster, so it passes too.
    """
    x, labels = _sample(values, labels)
    names, now = values.columns, _magnitudes(x)
    ratios = {
        j: now[j] / references[name].magnitude
        for j, name in enumerate(names)
        if name in references and references[name].magnitude and now[j]
    }
    # Profiles are indifferent to a factor that all the columns share.
    shared = np.median(list(ratios.values())) if profiles and ratios else 1.0
    said = []
    for j, ratio in ratios.items():
        before, seen = references[names[j]], (x[:, j] == x[:, j]) & (x[:, j] != 0)
        if _differs(x[seen, j] / shared, labels[seen], ratio / shared, before, profiles):
            said.append(
                f"Column {names[j]!r} seems to be in other units: its values are typically "
                f"{number(np.median(x[seen, j]))}, and the model's ran from "
                f"{number(before.least)} to {number(before.most)}, with a typical size of "
                f"{number(before.magnitude)}."
            )
    return said


def _is_far(ratio: float) -> bool:
    return not 1 / _FACTOR < ratio < _FACTOR


def _differs(x: NDArray, labels: NDArray, ratio: float, before: Reference, profiles: bool) -> bool:
    beyond, majority = np.maximum(before.least - x, x - before.most), max(len(x) / 2, 2)
    if not _is_far(ratio):  # Another origin, as with temperatures, leaves the sizes alike.
        return not profiles and bool((beyond > before.most - before.least).sum() > majority)
    if (beyond > 0).sum() > majority:
        return True
    expected = np.array([*before.cluster_magnitudes, 0.0])[labels]
    comparable = expected > 0
    return comparable.sum() >= _MANY and _is_far(
        np.median(abs(x[comparable]) / expected[comparable])
    )
