"""What cells beyond a limit, and low gaps, do to a cluster's mean.

Each such cell stands at its limit in the table. Its expected distance from there comes from the
posterior of the column's distribution in the cluster, and the doubt in that is added by Rubin's
rules. With too few exact cells there is no estimate, and the mean is bounded instead.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.results.diagnostics.numbers import as_numbers
from gapmeans.results.inference.intervals import CONFIDENCE, effective_size
from gapmeans.transforms.censored import Hidden, anchors

_LEAST_EXACT, _NEGLIGIBLE = 2.5, 0.01
"""In rows: too few to show a distribution, and too few to move a mean."""


class Allowance(NamedTuple):
    """For one column in one cluster, in the column's units. Arrays run over the censored cells."""

    cells: NDArray
    """Their places among the cluster's rows."""
    offsets: NDArray
    """Each one's expected value, less its limit."""
    drawn: NDArray
    """A likely offset for each, or NaN if the table cannot tell."""
    room: NDArray
    """2 × cells: the least and the greatest offset that each can have."""
    variance: float = 0.0
    """What they add to the variance of the mean."""
    margins: tuple[float, float] = (0.0, 0.0)
    """How far the doubt in the parameters could move the mean, down and up."""
    bounds_only: bool = False
    """The margins then hold whatever the distribution, and there is no estimate."""

    def interval(self, mean: float, low: float, high: float) -> tuple[float, float]:
        """Widen an interval that took the offsets as known. NaN stands for no bound."""
        sampling = np.nan_to_num([mean - low, high - mean])
        down, up = (np.add if self.bounds_only else np.hypot)(sampling, self.margins)
        return mean - down if down < np.inf else np.nan, mean + up if up < np.inf else np.nan


class Censored(NamedTuple):
    """A column that has cells which are known only to lie beyond a limit."""

    x: NDArray
    """With each of those at its limit."""
    is_censored: NDArray
    sites: NDArray
    """Rows × 4, as `Hidden` takes them."""
    support: NDArray

    @classmethod
    def of(cls, x: NDArray, low: NDArray, high: NDArray, curve: Sequence[float]) -> "Censored":
        """`low` and `high` are NaN where there is no limit. With a `curve`, the gaps are low."""
        sites = np.zeros((len(x), 4))
        sites[:, 0], sites[:, 1] = np.fmax(low, -np.inf), np.fmin(high, np.inf)
        if curve:
            sites[(x != x) & (low != low) & (high != high), 1:] = curve
        is_censored, x = np.isfinite(sites[:, 0]) | np.isfinite(sites[:, 1]), x.copy()
        x[is_censored] = anchors(sites[is_censored])
        known = x[sites[:, 3] == 0]
        support = -np.inf if (known < 0).any() else 0.0, np.inf if (known > 0).any() else 0.0
        return cls(x, is_censored, sites, np.array(support))

    def allowance(self, rows: NDArray, mass: NDArray, subjects: NDArray | None) -> Allowance:
        """For the cluster in which these rows have this `mass`, which is 0 for a gap."""
        censored, present = self.is_censored[rows], mass > 0
        cells, exact = np.flatnonzero(censored & present), ~censored & present
        sites, shares = self.sites[rows[cells]], mass[cells] / mass.sum()
        room = (sites[:, :2].clip(*self.support) - anchors(sites)[:, None]).T
        size, none = effective_size(mass[:, None], subjects)[0], np.zeros(len(cells))
        if not shares.sum() * size > _NEGLIGIBLE:
            return Allowance(cells, none, none, room)
        # Heavy weights on a few exact cells do not make them more.
        n_exact = mass[exact].sum() ** 2 / max(mass[exact] @ mass[exact], 1e-300)
        n_exact = min(n_exact, (1 - shares.sum()) * mass.sum() ** 2 / (mass @ mass))
        if n_exact < _LEAST_EXACT:
            down, up = room @ shares
            return Allowance(cells, none, none + np.nan, room, 0.0, (-down, up), True)
        worth = min(size, n_exact / (1 - shares.sum()))
        weights = mass[exact] / mass.sum() * worth
        hidden = Hidden.of(self.x[rows[exact]], weights, sites, shares * worth, self.support)
        by_site = np.bincount(hidden.places, shares)
        means = hidden.offsets.mean(axis=2)
        offsets = np.median(means, axis=0)
        ends = np.quantile(
            (means - offsets) @ by_site, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
        )
        # The cells' own scatter counts twice: within a completed table, and between two of them.
        variance = 2 * np.median(hidden.offsets.var(axis=2) @ by_site) / size
        drawn = none + np.nan if hidden.is_vague() else hidden.drawn(np.random.default_rng(0))
        return Allowance(cells, offsets[hidden.places], drawn, room, variance, (-ends[0], ends[1]))


def censored_columns(
    x: NDArray,
    names: Sequence[str],
    limits: tuple[pl.DataFrame, pl.DataFrame],
    curves: Mapping[str, Sequence[float]],
) -> dict[int, Censored]:
    """By place, the columns of x that have limits, or a curve for their low gaps."""
    low, high = (dict(zip(ends.columns, as_numbers(ends).T, strict=True)) for ends in limits)
    none = np.full(len(x), np.nan)
    return {
        j: Censored.of(x[:, j], low.get(name, none), high.get(name, none), curves.get(name, ()))
        for j, name in enumerate(names)
        if name in low or name in curves
    }
