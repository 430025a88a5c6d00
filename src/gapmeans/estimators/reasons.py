"""Outlier scores under any model, and the cells that make a row an outlier."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import outliers
from gapmeans.blocks.rows import Rows, coverage
from gapmeans.cmeans.model import CMeans
from gapmeans.mixture.model import Mixture
from gapmeans.mixture.surprise import Surprise
from gapmeans.transforms.scaling import Scaler

MOST_CELLS = 3
"""No more are blamed in one row."""
_FARTHEST = 1e100


class _Remoteness(NamedTuple):
    """C-means knows only how far a row lies from its centre."""

    model: CMeans
    scaler: Scaler

    def measured(self, rows: Rows) -> tuple[NDArray, NDArray]:
        """Each row's distance over its cluster's fence, and its centre."""
        found, cells = self.model.score(rows, self.scaler, False), self.scaler.indicators(rows).x
        given = found.distances, found.memberships, coverage(cells)
        centres = self.model.params.centres[found.memberships.argmax(axis=1)]
        return np.sqrt(outliers.ratios(*given, self.model.cutoffs)), centres

    def excess(self, rows: Rows) -> NDArray:
        return self.measured(rows)[0]

    def suspects(self, rows: Rows) -> NDArray:
        p, sizes = rows.x.shape[1], self.scaler.sizes[self.scaler.sizes > 0]
        squares = np.nan_to_num(self.scaler.indicators(rows).x - self.measured(rows)[1]) ** 2
        categories = np.add.reduceat(squares[:, p:], np.cumsum(sizes) - sizes, axis=1)
        return np.hstack([squares[:, :p], categories])


class Oddness(NamedTuple):
    """One entry a row."""

    deviations: NDArray
    """D, the row's mean deviation."""
    outliers: NDArray
    cells: NDArray
    """Rows × `MOST_CELLS`: places among the numbers and then the categories, worst first; or −1."""

    @property
    def scores(self) -> NDArray:
        """1 + D for an outlier, and otherwise D/(1 + D)."""
        mean = self.deviations
        return np.where(self.outliers, 1 + mean, mean / (1 + mean))


def _of_cmeans(test: _Remoteness, rows: Rows, whole: NDArray) -> NDArray:
    """D. A kernel's distance has a ceiling, so each cell is also measured by its column's range."""
    scaler, (far, centres) = test.scaler, test.measured(rows._replace(x=whole))
    ranges = ((scaler.most - scaler.least) / scaler.spread)[scaler.used] * (not scaler.profiles)
    errors = np.abs(whole - centres[:, : len(ranges)]) / np.where(ranges > 0, ranges, np.inf)
    return far + np.nansum(errors, axis=1) / np.maximum((whole == whole).sum(axis=1), 1)


def _of_mixture(
    model: Mixture, scaler: Scaler, rows: Rows, whole: NDArray, summed: NDArray
) -> NDArray:
    """D, from each cell's deviation given the others, which are `summed`, and that from its mean.

    A log scale was learnt within its column's range, so what lies beyond counts as it is.
    """
    inside = whole
    if not scaler.profiles:
        inside = np.clip(whole, *scaler.transform_centres(np.stack([scaler.least, scaler.most])))
    if len(some := np.flatnonzero((np.abs(whole - inside) > 0).any(axis=1))):
        seen = model.filling.transform.apply(rows.take(some)._replace(x=inside[some]))
        seen = seen._replace(x=seen.x + (whole - inside)[some])
        test = Surprise(model.filling.models[0], n_rows=model.surprise_rows)
        summed[some] = test.measured(seen).summed
    cells = rows._replace(x=whole).observed()
    return (summed + np.nansum(np.abs(whole), axis=1)) / np.maximum(2 * cells, 1)


def judge(
    model: Mixture | CMeans, scaler: Scaler, given: Rows, flagged: NDArray, known: NDArray
) -> Oddness:
    """Judge rows, of which some are `flagged` already, and some of those for a `known` cause.

    A mixture also flags surprising rows, if its limit was measured.
    """
    test: Surprise | _Remoteness
    given = given._replace(x=given.x.astype(np.float64).clip(-_FARTHEST, _FARTHEST))
    rows = scaler.transform(given)
    whole = rows.x if scaler.profiles else scaler.transform_centres(given.x)
    bounded = np.zeros(rows.x.shape)
    if isinstance(model, Mixture):
        if given.bounds is not None:  # A wild bound has been dropped, but is a surprise too.
            ends = (given.bounds - scaler.offset[:, None]) / scaler.spread[:, None]
            rows = rows._replace(bounds=ends[:, scaler.used])
        test = Surprise(model.filling.models[0], model.surprise or 1.0, model.surprise_rows)
        excess, summed, bounded = test.measured(seen := model.filling.transform.apply(rows))
        flagged = flagged | ((excess >= 1) & (model.surprise is not None))
        mean, rows = _of_mixture(model, scaler, rows, whole, summed), seen
    else:
        mean = _of_cmeans(test := _Remoteness(model, scaler), rows, whole)
    cells = np.full((len(mean), MOST_CELLS), -1)
    if len(odd := np.flatnonzero(flagged)):
        cells[odd] = _blamed(test, rows.take(odd)._replace(bounds=None), bounded[odd], ~known[odd])
    return Oddness(mean, flagged, cells)


def _blamed(test: Surprise | _Remoteness, rows: Rows, bounded: NDArray, owed: NDArray) -> NDArray:
    """Blame surprising bounds, and then cells until the rest is ordinary; one if any is `owed`."""
    p, left = rows.x.shape[1], np.hstack([rows.x == rows.x, rows.codes >= 0])
    bounded = np.pad(np.where(bounded >= 1, bounded, 0.0), ((0, 0), (0, rows.codes.shape[1])))
    found = np.full((len(left), MOST_CELLS), -1)
    for turn in range(MOST_CELLS):
        named, blamed = bounded.max(axis=1) > 0, bounded.argmax(axis=1)
        if len(at := np.flatnonzero(~named & left.any(axis=1))):
            at = at[owed[at] | (test.excess(rows.take(at)) >= 1)]
        if len(at):
            blamed[at] = np.where(left[at], test.suspects(rows.take(at)), -np.inf).argmax(axis=1)
            named[at] = True
        found[named, turn], cells = blamed[named], (np.flatnonzero(named), blamed[named])
        left[cells], bounded[cells], left[~named], owed = False, 0.0, False, owed & ~named
        x, codes = np.where(left[:, :p], rows.x, np.nan), np.where(left[:, p:], rows.codes, -1)
        rows = rows._replace(x=x, codes=codes)
    return found


def with_faulty(blamed: NDArray, faulty: NDArray) -> NDArray:
    """The `blamed` columns of some rows, after any that a mask says are `faulty`."""
    ranks = np.pad(faulty * (MOST_CELLS + 1), ((0, 0), (0, MOST_CELLS)))
    np.add.at(ranks, (np.arange(len(blamed))[:, None], blamed), MOST_CELLS - np.arange(MOST_CELLS))
    ranks[:, -1] = 0
    order = np.argsort(-ranks, axis=1, kind="stable")[:, :MOST_CELLS]
    return np.where(np.take_along_axis(ranks, order, axis=1) > 0, order, -1)


def marked(columns: NDArray, width: int) -> NDArray:
    """Rows × `width`: a mask of the places that each row lists, of which −1 is none."""
    cells = np.zeros((len(columns), width + 1), bool)
    np.put_along_axis(cells, columns, True, axis=1)
    return cells[:, :width]
