"""All the validity indices of one partition."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from gapmeans.errors import InputError

from .compactness import spread
from .fuzziness import classification_entropy, modified_partition_coefficient, partition_coefficient
from .inputs import as_partition
from .pairwise import scan_memberships


def validity(
    X: ArrayLike,
    u: ArrayLike,
    centers: ArrayLike,
    m: float = 2,
    max_rows: int | None = 4000,
    *,
    random_state: int = 0,
) -> dict[str, float]:
    """Return every index under the name of its function. Empty rows count in none of them.

    `dunn_index` and `fuzzy_silhouette` share one pass over the pairs of rows, and are NaN if one
    cluster wins every row. Past `max_rows` (None for no limit) they come from a seeded sample of
    that many rows. Dunn's index is a ratio of extremes, so a sample can only overstate it.

    Parameters
    ----------
    X : array or data frame, rows × columns
        Numbers, with NaN for a gap.
    u : array, rows × clusters
        The memberships.
    centers : array, clusters × columns
    m : float
        The fuzzifier.
    max_rows : int or None
    random_state : int
        The seed of that sample.

    Returns
    -------
    dict of str to float

    Examples
    --------
    >>> X = [[0.0], [2.0], [10.0], [12.0]]
    >>> u = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> gm.metrics.validity(X, u, [[1.0], [11.0]])["dunn_index"]
    4.0
    """
    if max_rows is not None and (not isinstance(max_rows, Integral) or max_rows < 2):
        raise InputError(f"max_rows must be a whole number from 2 up, or None, not {max_rows!r}.")
    table, memberships = as_partition(X, u)
    partition, xie_beni = spread(table, memberships, centers, m)
    separation = xie_beni if m == 2 else spread(table, memberships, centers, 2)[1]

    sample = np.arange(len(table))
    if max_rows is not None and len(table) > max_rows:
        sample = np.random.default_rng(random_state).choice(sample, max_rows, replace=False)
    dunn, silhouette = scan_memberships(table[sample], memberships[sample])
    return {
        "partition_coefficient": partition_coefficient(memberships),
        "modified_partition_coefficient": modified_partition_coefficient(memberships),
        "classification_entropy": classification_entropy(memberships),
        "partition_index": partition,
        "separation_index": separation,
        "xie_beni": xie_beni,
        "dunn_index": dunn,
        "fuzzy_silhouette": silhouette,
    }
