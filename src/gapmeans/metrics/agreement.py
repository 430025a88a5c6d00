"""Agreement of hard labels with known classes.

Classes and labels may be numbers or text. `mask` is True on the rows to score, such as those whose
class was withheld from the fit. A row whose class is a gap is never scored. A row whose label is
−1 or a gap is in no cluster, and counts as wrong.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from gapmeans.errors import InputError

from .inputs import Codes, as_clusters, as_codes, require_same_rows


def _scored(
    truth: ArrayLike, labels: ArrayLike, mask: ArrayLike | None
) -> tuple[Codes, Codes, list[Any], list[Any]]:
    """The rows to score, as places among the classes and the clusters; and those two lists."""
    (known, classes), (found, clusters) = as_codes(truth, "truth"), as_clusters(labels)
    require_same_rows(truth=known, labels=found)
    keep = known >= 0
    if mask is not None:
        chosen = np.asarray(mask)
        if chosen.dtype != bool or chosen.shape != known.shape:
            raise InputError(f"mask must be True or False for each of the {len(known)} rows.")
        keep &= chosen
    if not keep.any():
        raise InputError("There is no row to score. Give at least one whose class is known.")
    return known[keep], found[keep], classes, clusters


def _wrong(known: Codes, found: Codes, classes: list[Any], clusters: list[Any], match: bool) -> int:
    from sklearn.metrics.cluster import contingency_matrix  # Slow to import, and seldom needed.

    placed = found >= 0
    if match:
        table = contingency_matrix(known[placed], found[placed])
        return len(known) - int(table[linear_sum_assignment(table, maximize=True)].sum())
    kinds = [{isinstance(name, str) for name in names} for names in (classes, clusters)]
    if clusters and kinds[0].isdisjoint(kinds[1]):
        raise InputError(
            "One of truth and labels is text and the other is not, so no row can agree. "
            "Give the labels as class names, or pass match=True."
        )
    pairs = zip(known[placed].tolist(), found[placed].tolist(), strict=True)
    return len(known) - sum(bool(classes[i] == clusters[j]) for i, j in pairs)


def misclassified(
    truth: ArrayLike, labels: ArrayLike, mask: ArrayLike | None = None, *, match: bool = True
) -> int:
    """Count the wrong labels among the rows of `mask`; −1 is always wrong.

    Clusters are first paired one to one with classes so that the fewest of those rows are wrong
    (the Hungarian method). Pass `match=False` if the labels are already classes.

    Parameters
    ----------
    truth : array
        Each row's class, as numbers or text. A row with a gap is not scored.
    labels : array
        Each row's cluster; −1 for none.
    mask : array of bool, optional
        The rows to score.
    match : bool
        Whether clusters are first paired with classes.

    Returns
    -------
    int

    Examples
    --------
    >>> gm.metrics.misclassified(["a", "a", "b", "b"], [1, 1, 0, 1])
    1
    """
    return _wrong(*_scored(truth, labels, mask), match)


def error_rate(
    truth: ArrayLike, labels: ArrayLike, mask: ArrayLike | None = None, *, match: bool = True
) -> float:
    """100 · `misclassified` / the number of rows scored: a percentage.

    Parameters
    ----------
    truth : array
        Each row's class, as numbers or text. A row with a gap is not scored.
    labels : array
        Each row's cluster; −1 for none.
    mask : array of bool, optional
        The rows to score.
    match : bool
        Whether clusters are first paired with classes.

    Returns
    -------
    float

    Examples
    --------
    >>> gm.metrics.error_rate(["a", "a", "b", "b"], [1, 1, 0, 1])
    25.0
    """
    scored = _scored(truth, labels, mask)
    return 100 * _wrong(*scored, match) / len(scored[0])


def adjusted_rand_index(
    truth: ArrayLike, labels: ArrayLike, mask: ArrayLike | None = None
) -> float:
    """ARI = (T − E)/((A + B)/2 − E) on the rows of `mask`: 1 for agreement, about 0 for chance.

    A, B and T count the pairs of rows that share a class, a cluster, and both. E = AB/(n(n − 1)/2),
    and 0/0 gives 1. A row labelled −1 shares a cluster with no other.

    Parameters
    ----------
    truth : array
        Each row's class, as numbers or text. A row with a gap is not scored.
    labels : array
        Each row's cluster; −1 for none.
    mask : array of bool, optional
        The rows to score.

    Returns
    -------
    float

    References
    ----------
    Hubert and Arabie (1985), Journal of Classification 2, 193–218.

    Examples
    --------
    >>> gm.metrics.adjusted_rand_index(["a", "a", "b", "b"], [1, 1, 0, 0])
    1.0
    """
    from sklearn.metrics import adjusted_rand_score

    known, found, *_ = _scored(truth, labels, mask)
    alone = -1 - np.arange(len(found))
    return float(adjusted_rand_score(known, np.where(found < 0, alone, found)))


def normalized_mutual_information(
    truth: ArrayLike, labels: ArrayLike, mask: ArrayLike | None = None
) -> float:
    """NMI on the rows of `mask`: the mutual information over the mean of the two entropies.

    It is 1 for agreement. Unlike the ARI it is not corrected for chance, and favours many clusters.
    So the rows labelled −1 count as one more cluster, not as one each.

    Parameters
    ----------
    truth : array
        Each row's class, as numbers or text. A row with a gap is not scored.
    labels : array
        Each row's cluster; −1 for none.
    mask : array of bool, optional
        The rows to score.

    Returns
    -------
    float

    Examples
    --------
    >>> gm.metrics.normalized_mutual_information(["a", "a", "b", "b"], [1, 1, 0, 0])
    1.0
    """
    from sklearn.metrics import normalized_mutual_info_score

    return float(normalized_mutual_info_score(*_scored(truth, labels, mask)[:2]))
