"""Mahalanobis distances and sufficient statistics, for the mixture and for Gustafson–Kessel."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.special import gammaln

from gapmeans.blocks.local import per_thread
from gapmeans.blocks.rows import Rows, count_by_row
from gapmeans.mixture.covariances import Diagonal, Scales
from gapmeans.mixture.kernels import matrices
from gapmeans.mixture.kernels.conditioning import NORMAL, Components, Scratch
from gapmeans.mixture.kernels.course import Course
from gapmeans.mixture.kernels.sums import Sums
from gapmeans.mixture.kernels.sweep import WINDOW, Prior, Report, visit
from gapmeans.mixture.kernels.tile import Block, Tile
from gapmeans.simd.lanes import QUAD, TILE, aligned
from gapmeans.simd.sheets import LINES

MOST_CORRELATED = 160
"""With more columns than this, full covariances cost too much."""
LEAST_FLOOR = 0.001
"""That of a column with no ties."""
_MOST_VOIDS, _LEAST_SHARE = 5, 1e-4
_SINGULAR = "A scale matrix is not positive definite."


class Moments(NamedTuple):
    """A pass's sums by cluster, taken about the centres that it began with."""

    mass: NDArray
    tau_mass: NDArray
    first: NDArray
    second: NDArray
    """Clusters × columns × columns with the lower triangle set, or clusters × 1 × columns.

    If it was asked for pooled, there is one matrix: the sum of the clusters'.
    """
    counts: NDArray
    scalars: NDArray
    regressions: Any = 0
    """Under the low-rank form, these take the place of `first` and `second`."""


class Layout(NamedTuple):
    """A mixture as the kernel takes it."""

    components: Components
    prior: Prior


def prepare(sizes: NDArray, rows: Rows) -> Block:
    """Number the categories across columns of these `sizes`, and settle the arrays' layout."""
    x = np.require(rows.x, np.float32 if rows.x.dtype == np.float32 else np.float64, ["C", "W"])
    firsts = np.cumsum(sizes) - sizes
    levels = np.where(rows.codes >= 0, rows.codes + firsts, -1).astype(np.int32, order="C")
    missing, sites = x != x, np.empty((0, 4))
    if rows.bounds is not None:
        sites = np.zeros((np.count_nonzero(missing), 4))
        sites[:, : rows.bounds.shape[2]] = rows.bounds[missing]
    weights = (rows.observed() > 0) * (1.0 if rows.weights is None else rows.weights)
    most = int(count_by_row(missing).max(initial=0))
    return Block(
        x, levels, np.array(rows.y, np.int32), weights.astype(np.float64), sites, most, _NO_ROWS
    )


@lru_cache(maxsize=64)
def normalisers(dof: float, p: int) -> NDArray:
    """The log of a t density's constant, by the number of exact cells."""
    half = np.arange(p + 1) / 2
    if dof >= NORMAL:
        return -half * np.log(2 * np.pi)
    return gammaln(dof / 2 + half) - gammaln(dof / 2) - half * np.log(dof * np.pi)


def prior_of(log_shares: NDArray) -> Prior:
    """A prior in which each component is a cluster, with no background and no labels."""
    clusters = np.arange(len(log_shares) + 1)
    clusters[-1] = -1
    return Prior(np.concatenate((log_shares, [matrices.NEVER])), clusters, 0.0, 1.0)


def components_of(
    centres: NDArray, scales: Scales, dof: float, dtype: DTypeLike = np.float64
) -> Components:
    """Densities of the numeric columns alone.

    A pass works in their `dtype`, but for the densities. `scales` may have one matrix for all.
    """
    own, (c, p) = scales.lines(), centres.shape
    line, lines = 64 // np.dtype(dtype).itemsize, len(own) * own.shape[1]
    both = aligned(c + lines, -(-p // line) * line, dtype=dtype)
    both.fill(0.0)
    laid, precisions = both[:c], both[c:].reshape(*own.shape[:2], both.shape[1])
    components = Components(
        laid,
        precisions,
        np.empty((c if len(own) < c else 0, p), dtype),
        isinstance(scales, Diagonal),
        np.empty(c),
        normalisers(dof, centres.shape[1]),
        float(dof),
        np.empty((0, len(centres))),
        0.0,
    )
    centres = np.array(centres, np.float64, order="C")
    if not matrices.lay_out(centres, own, np.empty((p + 1, p)), components):
        raise np.linalg.LinAlgError(_SINGULAR)
    return components


_NO_ROWS, _NOTHING = np.empty((0, 0)), np.empty(0)
_NO_REPORT = Report(_NO_ROWS, _NO_ROWS, _NOTHING, _NOTHING, _NO_ROWS, _NO_ROWS)
_ONE_PASS = Course(
    shares=_NOTHING,
    centres=_NO_ROWS,
    scales=np.empty((0, 0, 0)),
    probabilities=_NO_ROWS,
    background=_NOTHING,
    sizes=np.empty(0, np.intp),
    prior=(0.0, _NOTHING),
    floor=_NOTHING,
    structure=(0.0, 0.0, False),
    tol=0.0,
    objectives=_NOTHING,
    first=_NO_ROWS,
    second=np.empty((0, 0, 0)),
    spare=_NO_ROWS,
)


def sizes_for(components: Components, most_gaps: int, sited: bool) -> tuple:
    """What `workspace` takes, for rows with at most so many gaps, and perhaps with sites."""
    shapes = components.centres.shape, len(components.normalisers) - 1, len(components.precisions)
    return *shapes, components.diagonal, components.centres.dtype, most_gaps, sited


def workspace(
    shape: tuple[int, int],
    p: int,
    matrices: int,
    diagonal: bool,
    dtype: np.dtype,
    m: int,
    sited: bool,
) -> tuple[Tile, Scratch]:
    """The kernel's arrays."""
    (c, width), n_pairs = shape, m if diagonal else m * (m + 1) // 2
    own = partial(aligned, dtype=dtype)
    (x, seen, e, g), lines = own(4, p, TILE), own(4, TILE, width)
    lines[:] = 0.0
    tile = Tile(
        np.empty((3, TILE), np.intp),
        x,
        seen,
        lines[3],
        aligned(TILE),
        np.zeros((m + 1, TILE), np.uint32),
        np.empty((m, TILE), np.uint32),
        np.empty((n_pairs, TILE), np.uint32),
        aligned(m * sited, 4, TILE),
    )
    return tile, Scratch(
        e,
        g,
        own(m, TILE),
        lines[:3],
        own(c, width),
        own(c, m, TILE),
        own(c if sited else matrices, n_pairs, TILE),
        aligned(c, m * sited, 3, TILE),
        aligned(c, TILE),
        aligned(c + 1, TILE),
        own(c, TILE),
        aligned(2, TILE),
        np.zeros(c + QUAD),
        np.empty(TILE, np.intp),
        np.empty((4, WINDOW), np.intp),
    )


_kept_workspace = per_thread(workspace)


def _visit(
    block: Block,
    given: NDArray | None,
    layout: Layout,
    out: Sums,
    report: Report = _NO_REPORT,
    course: Course = _ONE_PASS,
) -> int:
    weights = _NO_ROWS if given is None else np.require(given, np.float64, ["C", "W"])
    work = _kept_workspace(*sizes_for(layout.components, block.most_gaps, len(block.sites) > 0))
    return visit(block, weights, *layout, *work, out, report, course)


def _no_sums(components: Components, pooled: bool) -> Sums:
    (c, width), lines = components.centres.shape, components.precisions.shape[1]
    lines = lines if components.diagonal else -(-lines // LINES) * LINES
    count = 1 if pooled else c
    both = aligned(c + count * lines, width, dtype=components.centres.dtype)
    both.fill(0.0)
    first, second = both[:c], both[c:].reshape(count, lines, width)
    counts = np.zeros(components.log_probabilities.shape)
    return Sums(np.zeros(c), np.zeros(c), first, second, counts, np.zeros(2))


def summarize(
    block: Block, layout: Layout, given: NDArray | None = None, pooled: bool = False
) -> Moments:
    """Sums weighted by the posterior, or by `given` weights (rows × clusters).

    `pooled` says that the clusters' total scatter will do, which is quicker if they share a matrix.
    """
    components = layout.components
    c, p = len(components.centres), block.x.shape[1]
    out = _no_sums(components, pooled and len(components.products) > 0)
    _visit(block, given, layout, out)
    first, second = np.empty((c, p)), np.empty((len(out.second), min(out.second.shape[1], p), p))
    matrices.about_centres(components.centres, out.tau_mass, out[2:4], first, second)
    return Moments(out.mass, out.tau_mass, first, second, out.counts[1:, :c].T, out.scalars)


def follow(course: Course, block: Block, layout: Layout, given: NDArray | None) -> int:
    """Run a course from its layout. Returns the sweeps that it took to settle, or else 0."""
    out = _no_sums(layout.components, len(layout.components.products) > 0)
    if (sweeps := _visit(block, given, layout, out, course=course)) < 0:
        raise np.linalg.LinAlgError(_SINGULAR)
    return sweeps


def measure(block: Block, layout: Layout, gaps: bool = False) -> Report:
    """Each row's log densities and distances and, if asked, each gap's conditional
    distributions."""
    n, c, dtype = len(block.x), len(layout.components.centres), layout.components.centres.dtype
    rows, cells = np.empty((2, n, c)), np.empty((2, np.isnan(block.x).sum() if gaps else 0, c))
    report = Report(rows[0], rows[1], np.empty(n), np.empty(n), cells[0], cells[1])
    first, second = np.empty((0, 0), dtype), np.empty((0, 0, 0), dtype)
    out = Sums(_NOTHING, _NOTHING, first, second, _NO_ROWS, _NOTHING)
    _visit(block, None, layout, out, report)
    return report


def recentre(centres: NDArray, sums: Moments, form: type[Scales]) -> tuple[NDArray, Scales]:
    """The new centres, and each cluster's scatter about its new centre, in the pass's `form`."""
    moved, scatter = (np.array(own, np.float64, order="C") for own in (centres, sums.second))
    matrices.recentre(
        moved, sums.tau_mass, np.ascontiguousarray(sums.first), scatter, form is Diagonal
    )
    return moved, form.of_lines(scatter)


def floors(x: NDArray) -> NDArray:
    """The least variance that a cluster may have in each column of a sample, as a share of it.

    Likelihood loves a spike on a value that many rows share, so the floor grows with the chance t
    that two of a column's cells tie. A column of 1/t equally common values has steps of about 3.5·t
    standard deviations, and rounding to those hides a variance of t²; the floor is twice that.
    The empty stretch to a far group is no part of the variance that is meant.
    """
    ordered, places = np.sort(np.ascontiguousarray(x.T), axis=1), np.arange(1, len(x))
    # Each cell ties with those that come before it in its run of equal values.
    runs = np.maximum.accumulate((ordered[:, 1:] != ordered[:, :-1]) * places, axis=1)
    cells = (x == x).sum(axis=0)
    ties = 2 * (places.sum() - runs.sum(axis=1)) / np.maximum(cells * (cells - 1), 1)
    return (LEAST_FLOOR + np.minimum(2 * ties**2, 1.0)) * _without_voids(ordered, cells)


def _without_voids(ordered: NDArray, cells: NDArray) -> NDArray:
    """The share of each sorted column's variance that is left once its few widest steps are no
    wider than all the others together."""
    steps = np.nan_to_num(np.diff(ordered, axis=1).astype(np.float64))
    voids = steps.max(axis=1, initial=0.0) * _MOST_VOIDS > steps.sum(axis=1)
    shares, which = np.ones(len(steps)), voids & ((steps > 0).sum(axis=1) > 4 * _MOST_VOIDS)
    if which.any():
        steps, seen = steps[which], np.arange(ordered.shape[1]) < cells[which, None]
        others = np.sort(steps, axis=1)[:, :-_MOST_VOIDS].sum(axis=1, keepdims=True)
        both = np.pad([np.minimum(steps, others), steps], ((0, 0), (0, 0), (1, 0)))
        shares[which] = np.divide(*both.cumsum(axis=2).var(axis=2, where=seen))
    return np.maximum(shares, _LEAST_SHARE)
