"""Variable selection: which columns differ between the clusters. Masks have the numbers first.

Clusters make their columns depend on one another, so they lie within one group of linked columns.
Noise would ruin the starts before any test could run, so each such group is first tried alone.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc, ndtri, xlogy

from gapmeans.blocks.rows import Rows
from gapmeans.mixture.selection import multimodality, rules


def links(rows: Rows, sizes: NDArray) -> NDArray:
    """Columns × columns: which have a rank correlation beyond a Bonferroni bound.

    Among few columns, distances from the middle count too, as for the columns of a ring. They
    only extend other links: alone they show a difference in spread, which no trial of a group sees.
    """
    x = rows.at_limits().x
    parts, owners = [multimodality.tied_scores(x)], list(range(x.shape[1]))
    for j, (codes, size) in enumerate(zip(rows.codes.T, sizes, strict=True)):
        shares = np.bincount(codes[codes >= 0], minlength=size) / max((codes >= 0).sum(), 1)
        levels = np.flatnonzero((shares >= rules.COMMON) & (shares <= 1 - rules.COMMON))[
            : max(size - 1, 1)
        ]
        parts.append(((codes[:, None] == levels) - shares[levels]) * (codes >= 0)[:, None])
        owners += [x.shape[1] + j] * len(levels)
    plain = len(owners)
    if x.shape[1] <= rules.SKETCH_COLUMNS:
        parts.append(multimodality.tied_scores(np.where(x == x, np.abs(parts[0]), np.nan)))
        owners += range(x.shape[1])
    width, scores = x.shape[1] + len(sizes), np.hstack(parts)
    if width > rules.MOST_LINKED or len(owners) < 2:
        return (
            np.ones((width, width), bool) if width <= rules.MOST_LINKED else np.ones((1, 1), bool)
        )
    squares = scores**2
    # Under independence, a sum of products has the variance of the sum of their squares.
    z = np.abs(scores.T @ scores) / np.sqrt(squares.T @ squares + 1e-12)
    first, second = np.nonzero(z > -ndtri(rules.BY_CHANCE / len(owners) / (len(owners) - 1)))
    pairs, linked = np.take(owners, [first, second]), np.eye(width, dtype=bool)
    anchors = pairs[0, (first < plain) & (second < plain) & (pairs[0] != pairs[1])]
    linked[*pairs[:, np.isin(pairs, anchors).any(axis=0)]] = True
    return linked


def groups(linked: NDArray, most: int = 3) -> list[NDArray]:
    """The largest groups of linked columns, unless one has them all."""
    names = connected_components(linked, directed=False)[1]
    sizes = np.bincount(names)
    return [
        names == g for g in np.argsort(-sizes, kind="stable")[:most] if 1 < sizes[g] < len(names)
    ]


def _between(cells: NDArray, counts: NDArray, u: NDArray) -> tuple[NDArray, NDArray]:
    """Twice the log-likelihood that the clusters' own means add to each column; and those means.

    Gaps are 0. `counts` has each cluster's observed cells in each column.
    """
    sums = u.T @ cells
    means, n = sums / np.maximum(counts, 1e-9), np.maximum(counts.sum(axis=0), 1e-9)
    level = sums.sum(axis=0) ** 2 / n
    share = ((sums * means).sum(axis=0) - level) / np.maximum(
        np.einsum("kj,kj->j", cells, cells) - level, 1e-12
    )
    return -n * np.log1p(-np.clip(share, 0.0, 1 - 1e-3)), means


def evidence(rows: Rows, sizes: NDArray, u: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each column's χ² for differing between clusters, its degrees of freedom, and its χ² for
    differing in spread."""
    x, count = rows.at_limits().x, u.shape[1]
    u = np.eye(count)[u.argmax(axis=1)]
    seen = x == x
    cells, counts = np.where(seen, x, np.float64(0.0)), u.T @ seen
    gains, means = _between(cells, counts, u)
    cells -= u @ means
    cells *= seen
    spreads = [*_between(np.abs(cells, out=cells), counts, u)[0], *np.zeros(len(sizes))]
    found = list(gains)
    for codes, size in zip(rows.codes.T, sizes, strict=True):
        table = np.array([np.bincount(codes[codes >= 0], w[codes >= 0], size) for w in u.T])
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1)
        found.append(((table - expected) ** 2 / np.maximum(expected, 1e-9)).sum())
    freedom = (count - 1.0) * np.append(np.ones(x.shape[1]), sizes - 1)
    return np.maximum(found, 0.0), freedom, np.array(spreads)


def relevant(rows: Rows, sizes: NDArray, u: NDArray, linked: NDArray) -> NDArray:
    """The columns that differ between the clusters, and those that are linked to one that does.

    The columns' χ² are taken for a mixture of noise and of signal, whose share is learnt. So where
    every column has a little to say, all are kept; where a few have much, the rest are not.
    """
    found, freedom, spreads = evidence(rows, sizes, u)
    charge = (u.shape[1] - 1) * np.log(len(u))
    deviates = -ndtri(np.clip(chdtrc(freedom, found), 1e-12, 1 - 1e-3))
    chance = np.full(len(found), 0.5)
    for _ in range(30):
        share = (chance.sum() + 0.5) / (len(chance) + 1)
        shift = max(chance @ deviates / chance.sum(), 1.0)
        chance = 1 / (1 + (1 - share) / share * np.exp(shift * (shift / 2 - deviates)))
    clear = np.maximum(found - freedom, spreads) > charge
    kept = (chance > 0.5) | clear
    return kept | linked[clear].any(axis=0) if len(linked) == len(kept) else kept


def worth_their_parameters(counts: NDArray, sizes: NDArray) -> NDArray:
    """Which category columns the AIC would miss, from a fit's clusters × levels expected counts.

    To give one the same probabilities in every cluster costs the log-likelihood no more than it
    costs these counts. So the model without any of the others is the better one.
    """
    found = []
    for table in np.hsplit(counts, np.cumsum(sizes)[:-1]):
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1e-300)
        found.append(xlogy(table, table / np.maximum(expected, 1e-300)).sum())
    return np.array(found) > (len(counts) - 1) * (sizes - 1)


def importances(rows: Rows, sizes: NDArray, u: NDArray) -> NDArray:
    """Each column's share of what the columns, one by one, say about the clusters."""
    if u.shape[1] == 1:
        return np.zeros(rows.x.shape[1] + len(sizes))
    found, _, spreads = evidence(rows, sizes, u)
    said = found + np.maximum(spreads - found, 0.0) + 1e-9
    return said / said.sum()
