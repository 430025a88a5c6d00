"""Differences in an outcome between pairs of clusters.

A difference's interval is put together from those of its two figures and their correlation (Zou and
Donner 2008), so it allows for whatever they do: skew, rare values, limits and shares near 0 or 1.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from gapmeans.results.inference.intervals import CONFIDENCE


def _spread(first: NDArray, second: NDArray, correlation: NDArray) -> NDArray:
    return np.sqrt(np.maximum(first**2 + second**2 - 2 * correlation * first * second, 0.0))


def contrasts(
    names: pl.DataFrame, figures: dict[str, NDArray], correlations: NDArray
) -> pl.DataFrame:
    """A line for each variable and pair. `figures` are clusters × variables, and `correlations`
    clusters × clusters × variables."""
    other, cluster = np.triu_indices(len(correlations), 1)
    mean, error, related = figures["mean"], figures["standard_error"], correlations[cluster, other]
    down, up, difference = (
        mean - figures["low"],
        figures["high"] - mean,
        mean[cluster] - mean[other],
    )
    below, above = (
        _spread(down[cluster], up[other], related),
        _spread(up[cluster], down[other], related),
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        deviate = np.abs(difference) / np.where(difference > 0, below, above)
    found = {
        "difference": difference,
        "standard_error": _spread(error[cluster], error[other], related),
        "low": difference - below,
        "high": difference + above,
        "p_value": 2 * ndtr(-deviate * ndtri((1 + CONFIDENCE) / 2)),
    }
    pairs = {"cluster": np.tile(cluster, names.height), "other": np.tile(other, names.height)}
    lines = pl.DataFrame(
        pairs | {name: part.T.ravel() for name, part in found.items()}, nan_to_null=True
    )
    return names[np.arange(names.height).repeat(len(cluster))].hstack(lines)
