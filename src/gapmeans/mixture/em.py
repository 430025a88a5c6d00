"""EM for a mixture of multivariate t and multinomial distributions, on incomplete rows.

The E step has three parts: the components' densities, their prior, and the map from components to
clusters, through which labels act. A uniform background component takes rows that fit no other.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gapmeans.blocks.iterate import Fit, Swept, iterate, squarem
from gapmeans.blocks.local import Blocks, only_block
from gapmeans.mixture import ellipsoids, low_rank
from gapmeans.mixture.covariances import Diagonal, Full, LowRank, Scales, Structure
from gapmeans.mixture.ellipsoids import Block, Layout, Moments
from gapmeans.mixture.kernels import matrices
from gapmeans.mixture.kernels.course import Course
from gapmeans.mixture.kernels.sweep import Prior, Report
from gapmeans.simd.lanes import QUAD

_BACKGROUND_WIDTH = 16.0
"""The background is flat, and as dense as if it were this many standard deviations wide."""
_PRIOR_ROWS = 0.5
"""A cluster's share, and its categories at the table's frequencies, start from this many rows."""
_NO_ROWS = 1e-9
"""As good as none, and enough to keep logarithms finite."""


class Params(NamedTuple):
    """A mixture, in scaled units."""

    shares: NDArray
    centres: NDArray
    scales: Scales | LowRank
    """The t distributions' scale matrices."""
    probabilities: NDArray
    """Clusters × categories: each category column's probabilities, side by side."""
    sizes: NDArray
    """The number of categories in each category column."""
    dof: float
    """ν, the degrees of freedom."""
    background: float
    """The share of the background, which takes the rows that fit no cluster."""
    clusters: NDArray | None = None
    """The cluster of each component; None if each is a cluster."""

    @property
    def n_clusters(self) -> int:
        """No more than there are components."""
        return len(self.shares) if self.clusters is None else int(self.clusters.max()) + 1

    def by_cluster(self, figures: NDArray) -> NDArray:
        """Each cluster's mean of something that its components have."""
        if self.clusters is None:
            return figures
        weights = (self.clusters == np.arange(self.n_clusters)[:, None]) * self.shares
        return np.tensordot(weights / weights.sum(axis=1, keepdims=True), figures, 1)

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
    label_penalty: float = 0.0
    unlabelled_weight: float = 1.0
    shrinkage: float = 1.0
    """A factor on the priors of the shares and the categories."""

    @property
    def prior(self) -> tuple[float, NDArray]:
        """So many rows in each cluster, with these frequencies."""
        return max(self.shrinkage * _PRIOR_ROWS, _NO_ROWS), _own(self.frequencies)


def select(params: Params, which: NDArray) -> Params:
    """Some of the components, in the order given."""
    return params._replace(
        shares=params.shares[which],
        centres=params.centres[which],
        scales=params.scales.take(which),
        probabilities=params.probabilities[which],
        clusters=None if params.clusters is None else params.clusters[which],
    )


def renumbered(params: Params, order: NDArray) -> Params:
    """The new cluster i is the old `order[i]`."""
    if params.clusters is None:
        return select(params, order)
    return params._replace(clusters=order.argsort()[params.clusters])


def lay_out(
    params: Params,
    label_penalty: float = 0.0,
    unlabelled_weight: float = 1.0,
    dtype: DTypeLike = np.float64,
    may_share: bool = True,
) -> Layout:
    """A mixture as the kernel takes it. Clusters whose scale matrices are equal `may_share` one."""
    centres, scales, (c, levels) = params.centres, params.scales, params.probabilities.shape
    if isinstance(scales, LowRank):  # The kernel then gets the numeric cells' density ready made.
        centres, scales = centres[:, :0], Diagonal.unit(c, 0)
    elif may_share and isinstance(scales, Full) and (scales[0] == scales[0][0]).all():
        scales = Full(scales.matrices[:1])
    components = ellipsoids.components_of(centres, scales, params.dof, dtype)._replace(
        log_probabilities=np.zeros((levels and levels + 1, (c // QUAD + 1) * QUAD)),
        background_cell=-math.log(_BACKGROUND_WIDTH),
    )
    clusters = np.concatenate((np.arange(c) if params.clusters is None else params.clusters, [-1]))
    prior = Prior(np.empty(c + 1), clusters, float(label_penalty), float(unlabelled_weight))
    chances = _own(params.shares), float(params.background), _own(params.probabilities)
    matrices.take_logs(*chances, prior.log_shares, components.log_probabilities)
    return Layout(components, prior)


def _own(array: ArrayLike) -> NDArray:
    """A copy that a kernel can take."""
    return np.array(array, np.float64, order="C")


def normalised(tallies: NDArray, sizes: NDArray) -> NDArray:
    """Make each category column's entries, along the last axis, sum to 1."""
    if not len(sizes):
        return tallies
    totals = np.add.reduceat(tallies, np.cumsum(sizes) - sizes, axis=-1)
    return tallies / np.repeat(totals, sizes, axis=-1)


def update(params: Params, sums: Moments, shape: Structure, setting: Setting) -> Params:
    """The M step."""
    scales: Scales | LowRank
    if not params.centres.size:
        centres, scales = params.centres, params.scales
    elif isinstance(params.scales, LowRank):
        centres, scales = low_rank.update(sums.regressions, len(params.shares), setting.floor)
    else:
        centres, scatter = ellipsoids.recentre(params.centres, sums, type(params.scales))
        scales = shape.regularise(scatter, sums.mass, setting.floor)
    shares, probabilities = np.empty(len(sums.mass)), np.empty(sums.counts.shape)
    tallies = _own(sums.mass), _own(sums.counts), float(sums.scalars[1])
    sizes = np.array(params.sizes, np.intp)
    lost = matrices.reweigh(tallies, sizes, setting.prior, shares, probabilities)
    rest = params.sizes, params.dof, params.background and lost, params.clusters
    return Params(shares, centres, scales, probabilities, *rest)


class _Layouts:
    """A mixture as one pass takes it, worked out once for all blocks of each precision."""

    def __init__(
        self, params: Params, label_penalty: float = 0.0, unlabelled_weight: float = 1.0
    ) -> None:
        self._given = params, label_penalty, unlabelled_weight
        self._made: dict[np.dtype, Layout] = {}
        self.low_rank = None
        if isinstance(params.scales, LowRank):
            self.low_rank = low_rank.Clusters(params.centres, params.scales, params.dof)

    def of(self, dtype: DTypeLike = np.float64) -> Layout:
        if (dtype := np.dtype(dtype)) not in self._made:
            self._made[dtype] = lay_out(*self._given, dtype)
        return self._made[dtype]


def _factored(
    block: Block, clusters: low_rank.Clusters, layout: Layout
) -> tuple[low_rank.Pass, Block, Report]:
    """A low-rank pass, the block that hands its densities to the kernel, and the report."""
    found, cell = low_rank.Pass(block, clusters), layout.components.background_cell
    flat = cell * found.count
    if len(found.sited):
        widths = np.minimum(np.diff(block.sites[found.sited, :2])[:, 0], 1.0)
        np.add.at(flat, found.row, cell + np.log(widths))
    densities = np.column_stack([found.log_density, flat])
    rest = block._replace(
        x=block.x[:, :0].copy(), sites=block.sites[:0], most_gaps=0, densities=densities
    )
    return found, rest, ellipsoids.measure(rest, layout)


def measure(block: Block, params: Params, label_penalty: float = 0.0, gaps: bool = False) -> Report:
    """Each row's log densities and distances and, if asked, each gap's conditional moments."""
    layouts = _Layouts(params, label_penalty)
    if not layouts.low_rank:
        return ellipsoids.measure(block, layouts.of(), gaps)
    found, _, report = _factored(block, layouts.low_rank, layouts.of())
    means, scales = found.gaps() if gaps else (report.means, report.scales)
    return report._replace(q=found.q, means=means, scales=scales)


def _precision(block: Block) -> DTypeLike:
    return np.float64 if len(block.sites) else block.x.dtype


def _summarize(
    layouts: _Layouts, pooled: bool, given: NDArray | None, block: Block, _: Any
) -> tuple[Moments, None]:
    layout = layouts.of(np.float64 if layouts.low_rank else _precision(block))
    if not layouts.low_rank:
        return ellipsoids.summarize(block, layout, given, pooled), None
    found, rest, report = _factored(block, layouts.low_rank, layout)
    u = np.exp(report.u - report.density[:, None]) if given is None else given
    weights = block.weights * np.where(block.y < 0, layout.prior.unlabelled_weight, 1.0)
    sums = ellipsoids.summarize(rest, layout, given)
    return sums._replace(regressions=found.sums(u * weights[:, None])), None


def expect(blocks: Blocks, params: Params, setting: Setting, pooled: bool = False) -> Moments:
    """The E step, in float32 for such rows. `pooled`: the clusters' total scatter will do."""
    layouts = _Layouts(params, setting.label_penalty, setting.unlabelled_weight)
    return blocks.sweep(partial(_summarize, layouts, pooled, None), None)[0]


def _extrapolate(
    floor: NDArray, first: Params, second: Params, third: Params, longest: float
) -> Params:
    """Extrapolate three sweeps' results, unless a scale would then fall far below its floor.

    Probabilities go by their roots, so that one on its way to 0 does not set the step's length.
    """
    trail = [
        (np.sqrt(p.shares), np.sqrt(p.probabilities), p.centres, p.scales[0])
        for p in (first, second, third)
    ]
    one, two, three = (np.concatenate([part.ravel() for part in parts]) for parts in trail)
    ahead = squarem(one, two, three, longest)
    pieces = np.split(ahead, np.cumsum([part.size for part in trail[2][:-1]]))
    shares, probabilities, centres, own = (
        a.reshape(b.shape) for a, b in zip(pieces, trail[2], strict=True)
    )
    scales = type(third.scales)(own, *third.scales[1:])
    if isinstance(scales, Diagonal) and (own <= floor / 2).any():
        return third
    if isinstance(scales, Full) and (np.linalg.eigvalsh(own - np.diag(floor / 2)) <= 0).any():
        return third
    shares, probabilities = shares**2 + _NO_ROWS**2, probabilities**2 + _NO_ROWS**2
    return third._replace(
        shares=shares / shares.sum(),
        centres=centres,
        scales=scales,
        probabilities=normalised(probabilities, third.sizes),
    )


def _fit_in_kernel(
    block: Block,
    params: Params,
    shape: Structure,
    setting: Setting,
    max_iter: int,
    tol: float,
    given: NDArray | None = None,
) -> Fit:
    """The sweeps of `fit`, by the same steps, for scales that keep their form."""
    assert not isinstance(params.scales, LowRank)
    labels = setting.label_penalty, setting.unlabelled_weight
    layout = lay_out(params, *labels, _precision(block), shape.shared)
    (c, p), scales = params.centres.shape, params.scales.lines()
    course = Course(
        shares=_own(params.shares),
        centres=_own(params.centres),
        scales=scales,
        probabilities=_own(params.probabilities),
        background=_own([params.background]),
        sizes=np.array(params.sizes, np.intp),
        prior=setting.prior,
        floor=_own(setting.floor),
        structure=shape.priors,
        tol=float(tol),
        objectives=np.empty(max_iter),
        first=np.empty((c, p)),
        second=np.empty((len(layout.components.precisions), *scales.shape[1:])),
        spare=np.empty((p + 1, p)),
    )
    settled = ellipsoids.follow(course, block, layout, given)
    params = params._replace(
        shares=course.shares,
        centres=course.centres,
        scales=params.scales.of_lines(scales),
        probabilities=course.probabilities,
        background=float(course.background[0]),
    )
    history = course.objectives[: settled or max_iter].tolist()
    return Fit(params, history[-1], len(history), settled > 0, tuple(history))


def fit(
    blocks: Blocks,
    params: Params,
    shape: Structure,
    setting: Setting,
    max_iter: int,
    tol: float,
    announce: bool = False,
    accelerated: bool = False,
) -> Fit:
    """EM, until the log-likelihood of an average row moves by less than `tol`.

    To be `accelerated` pays near a maximum. Farther off it would only lead a trial on to another.
    """
    keeps_form = type(params.scales) is shape.form is not LowRank
    if keeps_form and not (accelerated or announce) and (block := only_block(blocks)):
        return _fit_in_kernel(block, params, shape, setting, max_iter, tol)
    previous = np.inf

    def sweep(params: Params) -> Swept:
        nonlocal previous
        sums = expect(blocks, params, setting, shape.shared)
        objective = -float(sums.scalars[0])
        n_rows = max(sums.mass.sum() + sums.scalars[1], 1e-300)
        shift, previous = abs(objective - previous) / float(n_rows), objective
        return Swept(update(params, sums, shape, setting), objective, shift)

    return iterate(
        sweep,
        params,
        max_iter,
        tol,
        partial(_extrapolate, setting.floor) if accelerated else None,
        announce,
    )


def from_weights(
    block: Block,
    u: NDArray,
    shape: Structure,
    setting: Setting,
    dof: float,
    max_iter: int | None = None,
    tol: float = 0.0,
) -> Params:
    """The mixture whose clusters are given by row weights `u`; a row of zeros is ignored.

    It is a rough start, unless `max_iter` lets it go on until no centre moves by `tol`.
    """
    c, p = u.shape[1], block.x.shape[1]
    seen = block.x == block.x
    centres = u.T @ np.where(seen, block.x, 0.0) / np.maximum(u.T @ seen, 1e-9)
    probabilities = np.tile(setting.frequencies, (c, 1))
    scales: Scales | LowRank
    if issubclass(shape.form, LowRank):
        scales, rounds = low_rank.start(block.x - centres[u.argmax(axis=1)], setting.floor), 1
    else:
        scales, rounds = shape.form.unit(c, p), 3 if block.most_gaps else 1
    params = Params(
        np.full(c, 1 / c), centres, scales, probabilities, setting.sizes, dof, 0.01 * (p > 0)
    )
    if not (max_iter or isinstance(scales, LowRank)):
        plain = setting._replace(label_penalty=0.0, unlabelled_weight=1.0)
        return _fit_in_kernel(block, params, shape, plain, rounds, 0.0, u).params
    for done in range(1, (max_iter or rounds) + 1):
        sums = _summarize(_Layouts(params), shape.shared, u, block, None)[0]
        centres, params = params.centres, update(params, sums, shape, setting)
        if done > rounds and np.abs(params.centres - centres).max() < tol:
            break
    return params
