"""Rows that share an identifier are one subject: the unit of errors, tests and resampling."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gapmeans.results.diagnostics.findings import unnamed
from gapmeans.tables.text import CATEGORY_GAPS


def subjects_of(identifiers: pl.Series) -> NDArray | None:
    """For each row, the place of its subject's first row; or None if no identifier repeats.

    A row with a blank identifier is a subject of its own.
    """
    cells = unnamed(identifiers)
    if cells.dtype == pl.String:
        cells = cells.str.strip_chars()
        cells = cells.set(cells.str.to_lowercase().is_in(list(CATEGORY_GAPS)).fill_null(True), None)
    blank = (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_null().to_numpy()
    hashes = cells.hash().to_numpy()[~blank]
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    if len(firsts) == len(hashes):
        return None
    numbers = np.arange(len(cells))
    numbers[~blank] = numbers[~blank][firsts[places]]
    return numbers


def pick(rows: NDArray, subjects: NDArray | None, most: int, rng: np.random.Generator) -> NDArray:
    """At most so many of some rows, in their order: at random, but one subject after another."""
    if len(rows) <= most:
        return rows
    if subjects is None:
        return np.sort(rng.permutation(rows)[:most])
    turns = rng.permutation(subjects.max() + 1)[subjects[rows]]
    return np.sort(rows[np.argsort(turns, kind="stable")[:most]])


def by_subject(terms: Any, subjects: NDArray | None) -> Any:
    """Sum each subject's rows of `terms`, dense or sparse. Without subjects, each is its own."""
    if subjects is None:
        return terms
    _, places = np.unique(subjects, return_inverse=True)
    return csr_array((np.ones(len(places)), (places, np.arange(len(places))))) @ terms
