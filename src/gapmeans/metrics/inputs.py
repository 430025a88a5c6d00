"""Check the arguments of the indices and turn them into plain arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gapmeans.data.dataset import is_gap
from gapmeans.errors import InputError

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]


def as_table(values: ArrayLike, name: str) -> Floats:
    """Return a two-dimensional float array with NaN for each gap."""
    try:
        try:
            table = np.asarray(values, dtype=np.float64)
        except TypeError:
            cells = np.asarray(values, dtype=object)
            gaps = np.vectorize(is_gap, otypes=[bool])(cells)
            table = np.where(gaps, np.nan, cells).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a table of numbers ({error}). Leave out or encode its other columns."
        ) from error
    if table.ndim != 2 or table.size == 0:
        raise InputError(f"{name} must have rows and columns, but its shape is {table.shape}.")
    if np.isinf(table).any():
        raise InputError(f"{name} has infinite values. Replace them, with NaN if they are gaps.")
    return table


def require_same_rows(**arrays: np.ndarray) -> None:
    """Refuse arrays of different lengths, by name."""
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = " and ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise InputError(f"The numbers of rows differ: {lengths}. Give one entry for each row.")


def has_values(table: Floats) -> NDArray[np.bool_]:
    """Mark the rows with at least one observed cell."""
    return np.asarray(~np.isnan(table).all(axis=1))


def _normalised(u: ArrayLike) -> Floats:
    """Scale each row to sum to 1; a row in no cluster comes back as NaN."""
    table = as_table(u, "u")
    if table.shape[1] < 2:
        raise InputError("The index needs at least 2 clusters: u must be rows × clusters.")
    if (table < 0).any() or np.isnan(table[has_values(table)]).any():
        raise InputError("u has negative or partly missing memberships. Give numbers from 0 to 1.")
    totals = table.sum(axis=1, keepdims=True)
    if not (totals > 0).any():
        raise InputError("No row of u belongs to any cluster. Give memberships above 0.")
    return table / np.where(totals > 0, totals, np.nan)


def as_memberships(u: ArrayLike) -> Floats:
    """Return the rows of `u` that are in some cluster, each summing to 1."""
    memberships = _normalised(u)
    return memberships[has_values(memberships)]


def as_partition(X: ArrayLike, u: ArrayLike) -> tuple[Floats, Floats]:
    """Return the rows that have both values and memberships, the memberships summing to 1."""
    table, memberships = as_table(X, "X"), _normalised(u)
    require_same_rows(X=table, u=memberships)
    keep = has_values(table) & has_values(memberships)
    if not keep.any():
        raise InputError("No row has both an observed cell in X and a membership in u.")
    return (table, memberships) if keep.all() else (table[keep], memberships[keep])


def as_codes(labels: ArrayLike, name: str) -> tuple[Codes, list[Any]]:
    """Number the distinct labels. Return each row's number, −1 for a gap, and the labels."""
    cells = np.asarray(labels, dtype=object)
    if cells.ndim != 1:
        raise InputError(f"{name} must have one value a row, but its shape is {cells.shape}.")
    numbers: dict[Any, int] = {}
    codes = [-1 if is_gap(cell) else numbers.setdefault(cell, len(numbers)) for cell in cells]
    return np.array(codes, dtype=np.intp), list(numbers)


def as_clusters(labels: ArrayLike) -> tuple[Codes, list[Any]]:
    """As `as_codes`, but the label −1 also means that the row is in no cluster."""
    codes, names = as_codes(labels, "labels")
    if -1 in names:
        none = names.index(-1)
        codes = np.where(codes == none, -1, codes - (codes > none))
        del names[none]
    return codes, names
