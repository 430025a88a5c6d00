"""The robust mixture's parameters and its EM sweep."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.special import softmax

from gapmeans.engine.blocks.iterate import Fit, Swept, iterate, leap
from gapmeans.engine.blocks.local import Blocks
from gapmeans.engine.mixture import ellipsoids, low_rank
from gapmeans.engine.mixture.covariances import Diagonal, Full, LowRank, Scales, Structure
from gapmeans.engine.mixture.ellipsoids import Block, Moments
from gapmeans.kernels.lanes import padded
from gapmeans.kernels.mixture.conditioning import Laws
from gapmeans.kernels.mixture.sweep import Report

_BACKGROUND_WIDTH = 16.0
"""The background is flat, and as dense as if it were this many standard deviations wide."""
_BACKGROUND_SHARES = (1e-4, 0.2)
_PRIOR_ROWS = 0.5
"""Each cluster's categories start from the table's frequencies, as if from this many rows."""


class Params(NamedTuple):
    """A mixture, in scaled units."""

    shares: NDArray
    centres: NDArray
    scales: Scales | LowRank
    """The t laws' scale matrices."""
    odds: NDArray
    """Clusters × categories: each category column's probabilities, side by side."""
    sizes: NDArray
    """The number of categories in each category column."""
    tail: float
    """ν, the degrees of freedom."""
    background: float
    """The share of the background, which takes the rows that fit no cluster."""

    def n_parameters(self, own_scales: bool = False) -> int:
        """How many are free, if the clusters share one scale matrix or each has its own."""
        count, width = self.centres.shape
        scales = self.scales.n_parameters() * (count if own_scales else 1)
        return count * (width + int((self.sizes - 1).sum()) + 1) - 1 + scales


class Setting(NamedTuple):
    """What a fit takes from the table before it starts."""

    floor: NDArray
    """Added to each column's variance in every cluster."""
    frequencies: NDArray
    sizes: NDArray
    trust: float = 0.0
    unlabelled_weight: float = 1.0


def select(params: Params, which: NDArray) -> Params:
    """Some of the clusters, in the order given."""
    shares, centres, odds = params.shares[which], params.centres[which], params.odds[which]
    return Params(shares, centres, params.scales.take(which), odds, *params[4:])


def laws_of(
    params: Params,
    trust: float = 0.0,
    unlabelled_weight: float = 1.0,
    dtype: DTypeLike = np.float64,
) -> Laws:
    """Lay a mixture out for the kernel."""
    log_shares = np.log(params.shares * (1 - params.background))
    centres, scales = params.centres, params.scales
    if isinstance(scales, LowRank):  # The kernel then gets the numeric cells' density ready made.
        centres, scales = centres[:, :0], Diagonal.unit(len(centres), 0)
    elif isinstance(scales, Full) and (scales.matrices == scales.matrices[0]).all():
        scales = Full(scales.matrices[:1])
    laws = ellipsoids.lay_out(centres, scales, log_shares, params.tail, dtype)
    if len(params.sizes):
        odds = np.vstack([params.odds, params.shares @ params.odds])
        laws = laws._replace(log_odds=padded(np.log(odds.T)))
    return laws._replace(
        background_offset=float(np.log(params.background))
        if params.background
        else ellipsoids.NEVER,
        background_cell=-float(np.log(_BACKGROUND_WIDTH)),
        trust=float(trust),
        unlabelled_weight=float(unlabelled_weight),
    )


def normalised(tallies: NDArray, sizes: NDArray) -> NDArray:
    """Make each category column's entries, along the last axis, sum to 1."""
    if not len(sizes):
        return tallies
    totals = np.add.reduceat(tallies, np.cumsum(sizes) - sizes, axis=-1)
    return tallies / np.repeat(totals, sizes, axis=-1)


def update(params: Params, sums: Moments, shape: Structure, setting: Setting) -> Params:
    """The M step."""
    scales: Scales | LowRank
    if isinstance(params.scales, LowRank):
        centres, scales = low_rank.update(sums.regressions, len(params.shares), setting.floor)
    else:
        centres, scatter = ellipsoids.recentre(params.centres, sums, type(params.scales))
        scales = shape.regularise(scatter, sums.mass, setting.floor)
    odds = normalised(sums.counts + setting.frequencies * _PRIOR_ROWS, params.sizes)
    background = sums.scalars[1] / max(sums.scalars[1] + sums.mass.sum(), 1e-300)
    return params._replace(
        shares=(sums.mass + 0.5) / (sums.mass + 0.5).sum(),
        centres=centres,
        scales=scales,
        odds=odds,
        background=params.background
        and min(max(background, _BACKGROUND_SHARES[0]), _BACKGROUND_SHARES[1]),
    )


class _Layout:
    """A mixture as one pass takes it, worked out once for all blocks."""

    def __init__(self, params: Params, trust: float = 0.0, unlabelled_weight: float = 1.0) -> None:
        self._given = params, trust, unlabelled_weight
        self._laws: dict[np.dtype, Laws] = {}
        self.low_rank = None
        if isinstance(params.scales, LowRank):
            self.low_rank = low_rank.Clusters(params.centres, params.scales, params.tail)

    def laws(self, dtype: DTypeLike = np.float64) -> Laws:
        if (dtype := np.dtype(dtype)) not in self._laws:
            self._laws[dtype] = laws_of(*self._given, dtype)
        return self._laws[dtype]


def _factored(
    block: Block, clusters: low_rank.Clusters, laws: Laws
) -> tuple[low_rank.Pass, Block, Report]:
    """A low-rank pass, the block that hands its densities to the kernel, and the report."""
    found = low_rank.Pass(block, clusters)
    flat = laws.background_cell * found.count
    if len(found.sited):
        widths = np.minimum(np.diff(block.sites[found.sited, :2])[:, 0], 1.0)
        np.add.at(flat, found.row, laws.background_cell + np.log(widths))
    densities = np.column_stack([found.log_density, flat])
    rest = block._replace(
        x=block.x[:, :0].copy(), sites=block.sites[:0], most_gaps=0, densities=densities
    )
    return found, rest, ellipsoids.measure(rest, laws)


def measure(block: Block, params: Params, trust: float = 0.0, gaps: bool = False) -> Report:
    """Each row's log densities and distances and, if asked, each gap's conditional laws."""
    layout = _Layout(params, trust)
    if not layout.low_rank:
        return ellipsoids.measure(block, layout.laws(), gaps)
    found, _, report = _factored(block, layout.low_rank, layout.laws())
    means, scales = found.gaps() if gaps else (report.means, report.scales)
    return report._replace(q=found.q, means=means, scales=scales)


def _summarize(
    layout: _Layout, pooled: bool, given: NDArray | None, block: Block, _: Any
) -> tuple[Moments, None]:
    laws = layout.laws(np.float64 if len(block.sites) or layout.low_rank else block.x.dtype)
    if not layout.low_rank:
        return ellipsoids.summarize(block, laws, given, pooled), None
    found, rest, report = _factored(block, layout.low_rank, laws)
    u = np.exp(report.u - report.density[:, None]) if given is None else given
    weights = block.weights * np.where(block.y < 0, laws.unlabelled_weight, 1.0)
    sums = ellipsoids.summarize(rest, laws, given)
    return sums._replace(regressions=found.sums(u * weights[:, None])), None


def expect(blocks: Blocks, params: Params, setting: Setting, pooled: bool = False) -> Moments:
    """The E step, in float32 for such rows. `pooled`: the clusters' total scatter will do."""
    layout = _Layout(params, setting.trust, setting.unlabelled_weight)
    return blocks.sweep(partial(_summarize, layout, pooled, None), None)[0]


def _leap(floor: NDArray, first: Params, second: Params, third: Params, longest: float) -> Params:
    """Extrapolate three sweeps' results, unless a scale would then fall far below its floor."""
    trail = [
        (np.log(p.shares), np.log(p.odds), p.centres, p.scales[0]) for p in (first, second, third)
    ]
    one, two, three = (np.concatenate([part.ravel() for part in parts]) for parts in trail)
    ahead = leap(one, two, three, longest)
    pieces = np.split(ahead, np.cumsum([part.size for part in trail[2][:-1]]))
    shares, odds, centres, own = (a.reshape(b.shape) for a, b in zip(pieces, trail[2], strict=True))
    scales = type(third.scales)(own, *third.scales[1:])
    if isinstance(scales, Diagonal) and (own <= floor / 2).any():
        return third
    if isinstance(scales, Full) and (np.linalg.eigvalsh(own - np.diag(floor / 2)) <= 0).any():
        return third
    shares, odds = softmax(shares), normalised(np.exp(odds.clip(-50, 50)), third.sizes)
    return third._replace(shares=shares + 1e-300, centres=centres, scales=scales, odds=odds)


def fit(
    blocks: Blocks,
    params: Params,
    shape: Structure,
    setting: Setting,
    max_iter: int,
    tol: float,
    announce: bool = False,
    leaps: bool = False,
) -> Fit:
    """EM, until the log-likelihood of an average row moves by less than `tol`.

    `leaps` pay near a maximum. Farther off they would only lead a trial on to another.
    """
    previous = np.inf

    def sweep(params: Params) -> Swept:
        nonlocal previous
        sums = expect(blocks, params, setting, shape.shared)
        objective = -float(sums.scalars[0])
        n_rows = max(sums.mass.sum() + sums.scalars[1], 1e-300)
        shift, previous = abs(objective - previous) / float(n_rows), objective
        return Swept(update(params, sums, shape, setting), objective, shift)

    return iterate(
        sweep, params, max_iter, tol, partial(_leap, setting.floor) if leaps else None, announce
    )


def from_weights(
    block: Block,
    u: NDArray,
    shape: Structure,
    setting: Setting,
    tail: float,
    max_iter: int | None = None,
    tol: float = 0.0,
) -> Params:
    """The mixture whose clusters are given by row weights `u`; a row of zeros is ignored.

    It is a rough start, unless `max_iter` lets it go on until no centre moves by `tol`.
    """
    c, p = u.shape[1], block.x.shape[1]
    seen = block.x == block.x
    centres = u.T @ np.where(seen, block.x, 0.0) / np.maximum(u.T @ seen, 1e-9)
    odds = np.tile(setting.frequencies, (c, 1))
    scales: Scales | LowRank
    if issubclass(shape.form, LowRank):
        scales, rounds = low_rank.start(block.x - centres[u.argmax(axis=1)], setting.floor), 1
    else:
        scales, rounds = shape.form.unit(c, p), 3 if block.most_gaps else 1
    params = Params(np.full(c, 1 / c), centres, scales, odds, setting.sizes, tail, 0.01 * (p > 0))
    for done in range(1, (max_iter or rounds) + 1):
        sums = _summarize(_Layout(params), shape.shared, u, block, None)[0]
        centres, params = params.centres, update(params, sums, shape, setting)
        if done > rounds and np.abs(params.centres - centres).max() < tol:
            break
    return params
