"""The row loop of online c-means. The row fills every lane of a one-vector tile."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.cmeans.kernels import sums
from gapmeans.cmeans.kernels.memberships import Sharing, share, typicality
from gapmeans.simd.compiling import kernel, part
from gapmeans.simd.lanes import QUAD, load_quad, spread, spread_quad, store, total
from gapmeans.stream.kernels.rows import (
    NOVELTY,
    OBJECTIVE,
    ROWS,
    SURPRISE,
    ColumnMap,
    pool_row,
    read,
    review_is_due,
    scale,
)

_TYPICAL_WITHIN = 9.0
"""In units of μ. At m = 2 this is where typicality falls to 0.1."""


class Clusters(NamedTuple):
    """What a stream has learnt, in scaled units. The first four are clusters × columns."""

    centres: NDArray
    mass: NDArray
    """A: the row weights that each coordinate has taken in, less what is forgotten."""
    gains: NDArray
    """What each coordinate's steps are multiplied by; see `learning.cmeans.measure`."""
    scatter: NDArray
    """R: the weighted squared residuals behind the published μ."""
    bandwidths: NDArray
    """μ: the squared distance at which typicality is ½."""
    support: NDArray
    """N: the row weights behind the safeguarded μ."""
    cutoffs: NDArray
    """A row more remote than this is an outlier."""
    alarms: NDArray
    """A row more remote than this is a surprise."""
    sizes: NDArray
    """How many of the rows learnt lay nearest to each centre."""


class Plan(NamedTuple):
    """The settings of the row loop."""

    rounds: int
    """Q, the inner steps of optimal completion; 0 for partial distances."""
    accelerated: bool
    forget: float
    gated: bool
    """Outliers are not learnt."""
    allowance: float
    """The share of surprising rows that is no cause for alarm."""
    floor: float
    """The least μ."""


class Work(NamedTuple):
    """Scratch space."""

    flat: NDArray
    """The row's values, its mask of observed cells, and ones."""
    tile: NDArray
    """The first two of those, in every lane."""
    weights: NDArray
    row: NDArray
    by_cluster: NDArray
    """P, u from P, and λ."""


@part
def _weigh(
    cells: NDArray,
    used: NDArray,
    count: float,
    v: NDArray,
    bandwidths: NDArray,
    rule: Sharing,
    w: NDArray,
) -> None:
    """Leave the row's d, u, t and weights a in `w`. It has `count` used cells, and 0 in the rest.

    With one row, a vector runs along the columns for the distance.
    """
    p = len(cells)
    whole, factor = p // QUAD * QUAD, p / count if count > 0.0 else 0.0
    for i in range(len(v)):
        squares, rest = spread_quad(0.0), 0.0
        for j in range(0, whole, QUAD):
            residual = load_quad(cells, j) - load_quad(used, j) * load_quad(v, (i, j))
            squares += residual * residual
        for j in range(whole, p):
            rest += (cells[j] - used[j] * v[i, j]) ** 2
        store(w, (0, i, 0), spread((total(squares) + rest) * factor))
    cover = w[4, 0]
    store(cover, 0, spread(count))
    share(w[0], rule, cover, w[1], w[3], w[5, 0])
    if rule.possibilistic:
        typicality(w[0], bandwidths, rule, cover, w[2], w[3])


@part
def _stepped(a: float, fade: float, row: Any, mass: Any, gain: Any, centre: Any) -> Any:
    """`step` for one cell, or for a vector of them."""
    cell, used = row
    grown = mass + used * (mass * fade + a)
    return grown, centre + used * gain * a / (grown + 1e-300) * (cell - centre)


@part
def step(
    cells: NDArray, used: NDArray, weights: NDArray, keep: NDArray, clusters: Clusters
) -> None:
    """On the used cells: A_ij ← λ_i·A_ij + a_i, then v_ij ← v_ij + g_ij(a_i/A_ij)(x_j − v_ij).

    The paper gives no rate; with g = 1 a centre is the running weighted mean of its rows.
    """
    v, mass, gains, whole = (
        clusters.centres,
        clusters.mass,
        clusters.gains,
        len(cells) // QUAD * QUAD,
    )
    for i in range(len(v)):
        a, fade = weights[i, 0], keep[i] - 1.0
        for j in range(0, whole, QUAD):
            row = load_quad(cells, j), load_quad(used, j)
            gain = load_quad(gains, (i, j))
            grown, centre = _stepped(
                a, fade, row, load_quad(mass, (i, j)), gain, load_quad(v, (i, j))
            )
            store(mass, (i, j), grown)
            store(v, (i, j), centre)
        for j in range(whole, len(cells)):
            mass[i, j], v[i, j] = _stepped(
                a, fade, (cells[j], used[j]), mass[i, j], gains[i, j], v[i, j]
            )


@part
def _follow_published(
    cells: NDArray, used: NDArray, weights: NDArray, keep: NDArray, floor: float, clusters: Clusters
) -> None:
    """μ_i = Σ_j R_ij/A_ij, with R_ij ← λR_ij + a_i(x_j − v_ij)(x_j − v_ij′); call before `step`.

    The paper sums a_i‖x − v_i‖² over all past rows. Since v is their weighted mean and v′ is its
    next value, Welford's recurrence gives that sum exactly without keeping them.
    """
    for i in range(len(keep)):
        a, bandwidths = weights[i, 0], 0.0
        for j in range(len(cells)):
            grown = clusters.mass[i, j]
            if used[j] > 0.0:
                before, residual = keep[i] * grown, cells[j] - clusters.centres[i, j]
                grown = before + a
                added = a * residual * residual * before / max(grown, 1e-300)
                clusters.scatter[i, j] = keep[i] * clusters.scatter[i, j] + added
            bandwidths += clusters.scatter[i, j] / max(grown, 1e-300)
        clusters.bandwidths[i] = max(bandwidths, floor)


@part
def _follow_guarded(
    partial: NDArray, m: float, keep: NDArray, floor: float, bandwidths: NDArray, support: NDArray
) -> None:
    """The safeguarded μ: the running mean of P_i, weighted by u_i^m, over rows with P_i ≤ 9μ_i.

    `partial` holds P and then u. The published weights t^m favour near rows, which shrinks μ to 0.
    """
    for i in range(len(bandwidths)):
        distance = partial[0, i]
        weight = partial[1, i] ** m if distance <= _TYPICAL_WITHIN * bandwidths[i] else 0.0
        support[i] = keep[i] * support[i] + weight
        moved = bandwidths[i] + weight / max(support[i], 1e-300) * (distance - bandwidths[i])
        bandwidths[i] = max(moved, floor)


@part
def _copy_learnt(source: Clusters, target: Clusters) -> None:
    """Copy the arrays that a step changes."""
    for i in range(len(source.bandwidths)):
        target.bandwidths[i], target.support[i] = source.bandwidths[i], source.support[i]
        for j in range(source.centres.shape[1]):
            target.centres[i, j], target.mass[i, j] = source.centres[i, j], source.mass[i, j]
            target.scatter[i, j] = source.scatter[i, j]


@part
def _fill(v: NDArray, work: Work) -> None:
    """x̂ = FILL(a)."""
    tile, flat = work.tile, work.flat
    for e in range(flat.shape[1]):
        store(tile, (0, e, 0), spread(flat[0, e]))
        store(tile, (1, e, 0), spread(flat[1, e]))
    sums.fill(work.weights[3], v, tile[1], tile[0])
    for e in range(flat.shape[1]):
        flat[0, e] = tile[0, e, 0]


@part
def _complete(v: NDArray, bandwidths: NDArray, rule: Sharing, work: Work) -> None:
    """One inner step: fill, then d and a from x̂."""
    _fill(v, work)
    _weigh(work.flat[0], work.flat[2], np.float64(v.shape[1]), v, bandwidths, rule, work.weights)


@part
def _follow(used: NDArray, rule: Sharing, floor: float, clusters: Clusters, work: Work) -> None:
    keep = work.by_cluster[2]
    if rule.guarded:
        _follow_guarded(work.by_cluster, rule.m, keep, floor, clusters.bandwidths, clusters.support)
    else:
        _follow_published(work.flat[0], used, work.weights[3], keep, floor, clusters)


@kernel
def run(
    rows: NDArray,
    learn: bool,
    plan: Plan,
    rule: Sharing,
    columns: ColumnMap,
    clusters: Clusters,
    anchor: Clusters,
    pool: NDArray,
    tally: NDArray,
    work: Work,
    out: NDArray,
) -> int:
    """Take rows until a review is due, and return how many were taken.

    A line of `out` gets the row's label, outlier score, u, t if the rule has it and, if there is
    room, its completed cells: all from the clusters as the row found them.

    In accelerated time the centres move within the inner loop. Each such step starts again from
    `anchor`, the clusters before the row; the printed rule would count the row Q times. With
    safeguards only the nearest cluster forgets, by λ^c, so that an idle one keeps its place.
    """
    v, w, flat = clusters.centres, work.weights, work.flat
    (c, p), keep = v.shape, work.by_cluster[2]
    fills_at = 2 + (2 * c if rule.possibilistic else c)
    own_forget = plan.forget**c
    for k in range(len(rows)):
        row = rows[k]
        count, present, wild, new = read(row, columns, rule.guarded, work.row, flat)
        _weigh(flat[0], flat[1], count, v, clusters.bandwidths, rule, w)
        for i in range(c if rule.possibilistic else 0):
            work.by_cluster[0, i], work.by_cluster[1, i] = w[0, i, 0], w[1, i, 0]
        rounds = plan.rounds if 0.0 < count < p else 0
        for _ in range(rounds):
            _complete(v, clusters.bandwidths, rule, work)

        label, top, cost = 0, 0.0, 0.0
        for i in range(c):
            label, top = i if w[1, i, 0] > top else label, max(w[1, i, 0], top)
            cost += w[3, i, 0] * w[0, i, 0]
            out[k, 2 + i] = w[1, i, 0]
            if rule.possibilistic:
                out[k, 2 + c + i] = 0.0 if wild or count == 0.0 else w[2, i, 0]
        remoteness = w[0, label, 0] * math.sqrt(count / p)
        out[k, 0] = label if count > 0.0 else -1.0
        out[k, 1] = 1.0 if wild else remoteness / (remoteness + clusters.cutoffs[label])
        if out.shape[1] > fills_at:
            if rounds == 0:
                _fill(v, work)
            for e in range(p):
                out[k, fills_at + e] = flat[0, e]
        if not learn:
            continue

        tally[ROWS] += 1.0
        far = wild or remoteness > clusters.cutoffs[label]
        if count > 0.0 and not (far and plan.gated):
            for i in range(c):
                keep[i] = 1.0 if rule.guarded else plan.forget
            if rule.guarded:
                keep[label] = own_forget
            used, moves = flat[2 if rounds else 1], rounds if plan.accelerated else 0
            if moves:
                _copy_learnt(clusters, anchor)
                _weigh(flat[0], flat[1], scale(row, columns, flat), v, clusters.bandwidths, rule, w)
            for _ in range(max(moves, 1)):
                if moves:
                    _complete(v, clusters.bandwidths, rule, work)
                    _copy_learnt(anchor, clusters)
                if rule.possibilistic:
                    _follow(used, rule, plan.floor, clusters, work)
                step(flat[0], used, w[3], keep, clusters)
            clusters.sizes[label] += 1.0
            cost *= 1.0 if rounds else count / p
            tally[OBJECTIVE] = plan.forget * tally[OBJECTIVE] + cost
        if present:
            pool_row(row, plan.forget, pool, tally)
            surprise = far or remoteness > clusters.alarms[label]
            tally[SURPRISE] = max(tally[SURPRISE] + surprise - plan.allowance, 0.0)
            tally[NOVELTY] += new
            if review_is_due(tally):
                return k + 1
    return len(rows)
