"""Notice a column of numbers that drifts, sticks or falls silent.

Rows are judged in windows of a fixed length, so the cuts between batches change nothing.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gapmeans.results.report.describe import number
from gapmeans.stream.state.schema import Watch

_WINDOW = 25
_SPELL = 2
"""The windows for which a column must be stuck or silent."""
_VARIED = 5
"""Only a column that has had this many values in one window can be stuck."""
_LEAST_CELLS, _REFERENCE_CELLS = 20, 200
"""A cluster's level and spread in a column come from its first cells."""
_DRIFTED, _BACK, _MOST = 2.0, 0.75, 6.0
"""In those spreads. No cell counts for more than the last, so spikes are no drift."""
_MISFIT = 3.0
"""A cell this many spreads from a cluster's level does not fit it."""
_MEMORY = 4
"""In windows."""


def fresh_watch(width: int, levels: NDArray | None = None) -> Watch:
    """A watch on so many columns. `levels` are a saved model's centres."""
    levels = np.empty((0, width)) if levels is None else levels
    flags, spells = np.zeros((3, width), bool), np.zeros((2, width))
    first = np.zeros((3, *levels.shape))
    nothing = np.full(width, np.nan)
    return Watch(np.empty((0, width + 1)), levels, first, np.zeros(width), nothing, spells, flags)


class Watcher:
    """A `Watch` at work."""

    def __init__(self, watch: Watch) -> None:
        self._watch = Watch(*(array.copy() for array in watch))

    def state(self) -> Watch:
        """A copy, which later rows leave alone."""
        return Watch(*(array.copy() for array in self._watch))

    def forget_clusters(self) -> None:
        """Begin the levels again, since the clusters have other rows from here on."""
        watch = self._watch
        watch.window[:, -1], watch.shift[:], watch.flags[2] = -1, 0.0, False
        self._watch = watch._replace(levels=watch.levels[:0], first=watch.first[:, :0])

    def see(
        self, x: NDArray, labels: NDArray, lines: Sequence[int], names: Sequence[str]
    ) -> Iterator[tuple[str, str]]:
        """Take rows with their clusters and line numbers, and give a column and text a notice."""
        held = len(self._watch.window)
        rows = np.vstack([self._watch.window, np.c_[x, labels]])
        whole = len(rows) // _WINDOW * _WINDOW
        self._watch = self._watch._replace(window=rows[whole:].copy())
        for end in range(_WINDOW, whole + 1, _WINDOW):
            cells, clusters = rows[end - _WINDOW : end, :-1], rows[end - _WINDOW : end, -1]
            for j, text in [
                *self._stuck_or_silent(cells),
                *self._drifts(cells, clusters.astype(np.intp)),
            ]:
                yield names[j], f"Line {lines[end - held - 1]}: column {names[j]!r} {text}."

    def _stuck_or_silent(self, x: NDArray) -> Iterator[tuple[int, str]]:
        watch, ordered, cells = self._watch, np.sort(x, axis=0), (x == x).sum(axis=0)
        values = (np.diff(ordered, axis=0) > 0).sum(axis=0) + (cells > 0)
        (stuck, silent), (varied, regular, _) = watch.spells, watch.flags
        same = (values == 1) & (ordered[0] == watch.value)
        for j in np.flatnonzero((stuck >= _SPELL) & (cells > 0) & ~same).tolist():
            yield j, "varies again"
        for j in np.flatnonzero((silent >= _SPELL) & (cells > 0)).tolist():
            yield j, "has values again"
        flat = varied & (values == 1) & (cells >= _VARIED)
        stuck[:] = np.where(same | (cells == 0), stuck, 0) + flat
        silent[:] = (silent + 1) * (regular & (cells == 0))
        watch.value[cells > 0] = ordered[0, cells > 0]
        varied |= values >= _VARIED
        regular |= 2 * cells >= _WINDOW
        for j in np.flatnonzero(flat & (stuck == _SPELL)).tolist():
            yield j, f"has been stuck at {number(watch.value[j])} for {_SPELL * _WINDOW} rows"
        for j in np.flatnonzero(silent == _SPELL).tolist():
            yield j, f"has had no value for {_SPELL * _WINDOW} rows"

    def _drifts(self, x: NDArray, labels: NDArray) -> Iterator[tuple[int, str]]:
        """Follow each column's mean distance from its rows' own clusters' levels."""
        if (more := labels.max() + 1 - len(self._watch.levels)) > 0:
            levels = np.pad(self._watch.levels, ((0, more), (0, 0)), constant_values=np.nan)
            first = np.pad(self._watch.first, ((0, 0), (0, more), (0, 0)))
            self._watch = self._watch._replace(levels=levels, first=first)
        watch, x, labels = self._watch, x[labels >= 0], labels[labels >= 0]
        x = np.where(watch.spells[0] > 0, np.nan, x)
        count, mean, spread = watch.first
        known = (count >= _LEAST_CELLS) & (spread > 0)
        level = np.where(watch.levels == watch.levels, watch.levels, mean)
        z = _from_own_level((x[:, None] - level) / np.where(known, spread, np.nan), labels)
        weight = (z == z).sum(axis=0) / _WINDOW
        watch.shift[:] += (np.nansum(z, axis=0) / _WINDOW - weight * watch.shift) / _MEMORY
        for i in np.unique(labels[(count[labels] < _REFERENCE_CELLS).any(axis=1)]):
            _add_cells(watch.first[:, i], x[labels == i])
        drifted, size = watch.flags[2], np.abs(watch.shift)
        for j in np.flatnonzero(np.where(drifted, size < _BACK, size > _DRIFTED)).tolist():
            drifted[j], side = not drifted[j], "above" if watch.shift[j] > 0 else "below"
            away = f"has drifted {size[j]:.1f} deviations {side} its usual level in these clusters"
            yield j, away if drifted[j] else "is back at its usual level"


def _from_own_level(z: NDArray, labels: NDArray) -> NDArray:
    """Of rows × clusters × columns, each row's deviations from the cluster that most cells fit.

    A column that has changed can give a row the wrong label, and the others would take the blame.
    """
    rows, costs = np.arange(len(z)), np.fmin(z**2, _MISFIT**2).sum(axis=2)
    if len(z):
        labels = np.where(costs.min(axis=1) < costs[rows, labels], costs.argmin(axis=1), labels)
    return np.clip(z[rows, labels], -_MOST, _MOST)


def _add_cells(first: NDArray, x: NDArray) -> None:
    """Average a window's medians and spreads into a cluster's, in the columns that lack cells."""
    ordered, cells = np.sort(x, axis=0), (x == x).sum(axis=0)
    # The expected places of the quartiles and the median, which suit even a few cells.
    places = np.clip(np.outer([0.25, 0.5, 0.75], cells + 1) - 1, 0, np.maximum(cells - 1, 0))
    below, above = (
        np.take_along_axis(ordered, f(places).astype(np.intp), 0) for f in (np.floor, np.ceil)
    )
    low, middle, high = below + (above - below) * (places % 1)
    own = (cells >= 3) & (first[0] < _REFERENCE_CELLS)
    first[0, own] += cells[own]
    found = np.array([middle, (high - low) / 1.35])
    first[1:, own] += (found - first[1:])[:, own] * cells[own] / first[0, own]
