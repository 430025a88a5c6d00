"""What the reviews of all online methods share: who keeps which number, and what is announced.

A number that has been given to a regime is taken again only for a regime that can get no other, so
with `grow` it is not. A centre that a regime draws away row by row is announced as a take-over too.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.means import column_means, group_means
from gapmeans.cmeans.rules import partial_distances
from gapmeans.data.schema import Schema
from gapmeans.stream.kernels.rows import ColumnMap
from gapmeans.stream.learning.regimes import LEAST_ROWS, Claims
from gapmeans.stream.learning.state import AnySettings, Event

_MOST_BIRTHS = 100
_SURPRISING = 0.05
"""The share of a steady cluster's rows that lie beyond its alarm."""
_MARGIN = 0.08
"""Surprises must be this much more common than in the pool before they add up to an alarm."""
_UNDISTURBED = 0.05
"""A cluster keeps what it has learnt if a move changes no more than this share of its rows."""


def alarms(remoteness: NDArray, labels: NDArray, count: int) -> NDArray:
    """For each cluster, the remoteness beyond which a row is a surprise."""

    def upper(values: NDArray) -> float:
        return float(np.sort(values)[int(len(values) * (1 - _SURPRISING))])

    groups = (remoteness[labels == i] for i in range(count))
    return np.array([upper(own if len(own) * _SURPRISING >= 1 else remoteness) for own in groups])


def allowance(wild: float) -> float:
    """The share of surprising rows that is no cause for alarm, if this share has wild cells."""
    return _SURPRISING + _MARGIN + float(wild)


def completed(centres: NDArray, x: NDArray) -> NDArray:
    """Give the centres, in each column that has just entered, the mean of their own rows."""
    known = centres[0] == centres[0]
    if known.all():
        return centres
    labels = np.zeros(len(x), np.intp)
    if known.any():
        labels = partial_distances(x[:, known], centres[:, known]).argmin(axis=1)
    members = labels == np.arange(len(centres))[:, None]
    return np.where(known, centres, group_means(x, members, column_means(x)))


def claims(sizes: NDArray, claimed: NDArray, trained: bool, settings: AnySettings) -> Claims:
    """Which numbers may change their meaning, given the rows that each cluster has had.

    A number that has been given out once is given out again only to a regime that could get no
    other. With `grow` there always is another. Those of a `trained` model are never given out.
    """
    grow = settings.grow and len(sizes) < settings.n_clusters + _MOST_BIRTHS
    lapsed = (sizes < LEAST_ROWS) | (settings.forget < 1 and not settings.grow)
    free = ~claimed & settings.safeguards
    again = settings.safeguards and not (grow or trained)
    return Claims(lapsed, free | again, free & (not grow), grow)


def with_claims(claimed: NDArray, count: int, moved: list[int]) -> NDArray:
    """Which of `count` clusters have been claimed, once these have."""
    return np.isin(np.arange(count), [*np.flatnonzero(claimed), *moved])


def renumbered(centres: NDArray, homes: NDArray, moved: list[int]) -> NDArray:
    """The clusters' order: if a regime drew an old centre away and a new one filled its place,
    they swap their numbers."""
    order, heirs = np.arange(len(centres)), _heirs(centres, homes)
    for cluster in moved:
        for i in [i for i in np.flatnonzero(heirs == cluster).tolist() if i not in moved][:1]:
            order[[i, cluster]] = order[[cluster, i]]
    return order


def disturbed(before: NDArray, after: NDArray, count: int, moved: list[int]) -> NDArray:
    """Which clusters are new, or have other rows than they had, by the pool's labels."""
    then, now = (labels == np.arange(count)[:, None] for labels in (before, after))
    changed = ((then != now).sum(axis=1) > _UNDISTURBED * now.sum(axis=1)) & now.any(axis=1)
    changed[moved] = True
    return changed


def _heirs(centres: NDArray, homes: NDArray) -> NDArray:
    return partial_distances(homes, centres).argmin(axis=1)


def uprooted(centres: NDArray, homes: NDArray, claimed: NDArray, moved: list[int]) -> NDArray:
    """The claimed clusters that these `centres` would take from their homes. They stay instead."""
    left = np.flatnonzero(claimed & (_heirs(centres, homes) != np.arange(len(homes))))
    return np.setdiff1d(left, moved)


def rehomed(
    centres: NDArray,
    homes: NDArray,
    moved: list[int],
    distinct: Callable[[int, int], bool],
    settings: AnySettings,
) -> tuple[NDArray, list[int]]:
    """The homes after some moves, and the moves with the centres that a regime has drawn away.

    Another centre now serves such a centre's home, and the two are `distinct` clouds.
    """
    homes = np.vstack([homes, centres[len(homes) :]])
    homes[moved] = centres[moved]
    heirs = _heirs(centres, homes)
    left = np.flatnonzero(heirs != np.arange(len(heirs))).tolist()
    moved = moved + [i for i in left if settings.safeguards and distinct(i, int(heirs[i]))]
    homes[moved] = centres[moved]
    stayed = _heirs(centres, homes) == np.arange(len(homes))
    homes[stayed] = centres[stayed]  # A home follows a centre that only drifts.
    return homes, moved


def announcement(row: int, cluster: int, born: bool) -> Event:
    """A birth or a take-over."""
    if born:
        return Event(row, "birth", cluster, f"Row {row}: a new regime becomes cluster {cluster}.")
    text = f"Row {row}: a new regime takes over cluster {cluster}, whose centre was redundant."
    return Event(row, "take-over", cluster, text)


def left_out(schema: Schema, columns: ColumnMap, row: int) -> list[Event]:
    """An event for each column that a first model does without."""
    events = []
    for j in sorted(set(range(len(columns.low))) - set(columns.source.tolist())):
        reason = "is constant" if columns.low[j] <= columns.high[j] else "has no values"
        text = f"Column {schema.label(j)} {reason} so far, and is left out until it varies."
        events.append(Event(row, "column", -1, text))
    return events


def taken_in(schema: Schema, columns: ColumnMap, before: ColumnMap, row: int) -> list[Event]:
    """An event for each column that has entered the model."""
    entered = sorted(set(columns.source.tolist()) - set(before.source.tolist()))
    texts = (f"Row {row}: column {schema.label(j)} now varies, and is taken in." for j in entered)
    return [Event(row, "column", -1, text) for text in texts]
