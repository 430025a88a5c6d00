"""From a tile's distances (clusters × rows) to memberships `u` and row weights `um`.

`um` is u^m, what a row counts for in a centre or a fill, unless a rule below says otherwise.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.simd.compiling import kernel, part
from gapmeans.simd.elementary import exp2, power, saturation, sqrt
from gapmeans.simd.lanes import (
    WIDE,
    full_like,
    full_width,
    load,
    load_full,
    minimum,
    only,
    spread,
    store,
    total,
    where,
)


class Sharing(NamedTuple):
    """How distances become memberships."""

    m: float
    whole: int = 0
    """1/(m−1) if that is a whole number, else 0."""
    noise: float = np.inf
    """The distance of every row from the noise cluster."""
    possibilistic: bool = False
    guarded: bool = False
    """Possibilistic rows weigh (u·t)^m, which keeps the centres apart, and not with t^m."""
    clamp: bool = False
    alpha: float = 0.0
    """Above 0: the weight of the penalty for leaving a label."""
    decay: float = 0.0
    """Below 0: one kernel a row, K = 2^(decay·d)."""


@part
def _to_the_m(base: Any, rule: Sharing) -> Any:
    """base^m; by square roots alone if 1/(m−1) is a power of two, as an automatic m's is."""
    whole, root = rule.whole, base
    if whole == 0 or whole & (whole - 1) or whole > 16:
        return power(base, rule.m, np.int64(0))
    while whole > 1:
        whole, root = whole >> 1, sqrt(root)
    return base * root


@part
def share(
    d: NDArray, rule: Sharing, cover: NDArray, u: NDArray, um: NDArray, noise_share: NDArray
) -> float:
    """u_i ∝ (min d/d_i)^(1/(m−1)) and um = u^m; `noise_share` gets the noise cluster's share.

    Dividing by the least distance cannot overflow, and zeros split a row between them. A row whose
    `cover` is 0 counts for nothing. Returns Σ cover·u^m·d, the noise cluster included.
    """
    exponent, whole, noise = 1.0 / (rule.m - 1.0), rule.whole, rule.noise
    # Three short loops overlap their divisions better than one long one. `noise_share` carries each
    # row's least distance from one to the next.
    for r in range(0, d.shape[1], full_width(d)):
        least = full_like(d, noise)
        for i in range(len(d)):
            least = minimum(load_full(d, (i, r)), least)
        store(noise_share, r, least)
    for i in range(len(d)):
        for r in range(0, d.shape[1], full_width(d)):
            distance, least = load_full(d, (i, r)), load_full(noise_share, r)
            ratio = where(distance <= least, 1.0, least / distance)
            raised = ratio if whole == 1 else power(ratio, exponent, whole)
            store(u, (i, r), raised)
            store(um, (i, r), raised * ratio)  # raised^m, as m/(m−1) = 1/(m−1) + 1
    objective = full_like(d, 0.0)
    for r in range(0, d.shape[1], full_width(d)):
        least, weight = load_full(noise_share, r), load_full(cover, r)
        mass = lost = power(least / noise, exponent, whole) if noise < np.inf else full_like(d, 0.0)
        for i in range(len(d)):
            mass += load_full(u, (i, r))
        norm = 1.0 / mass
        lift = only(weight > 0.0, _to_the_m(norm, rule))
        objective += lift * mass * least * weight
        store(noise_share, r, lost * norm)
        for i in range(len(d)):
            store(u, (i, r), load_full(u, (i, r)) * norm)
            store(um, (i, r), load_full(um, (i, r)) * lift)
    return total(objective)


@part
def typicality(
    d: NDArray, bandwidths: NDArray, rule: Sharing, cover: NDArray, t: NDArray, um: NDArray
) -> float:
    """t = 1/(1 + (d/μ)^(1/(m−1))); um = t^m, or (u·t)^m. Returns Σ μ(1−t)^m."""
    penalty = spread(0.0)
    for i in range(len(d)):
        for r in range(0, d.shape[1], WIDE):
            ratio = load(d, (i, r)) / bandwidths[i]
            small = power(minimum(ratio, 1.0 / ratio), 1.0 / (rule.m - 1.0), rule.whole)
            typical = where(ratio <= 1.0, 1.0, small) / (1.0 + small)
            raised = _to_the_m(typical, rule)
            store(t, (i, r), typical)
            store(um, (i, r), raised * load(um, (i, r)) if rule.guarded else raised)
            penalty += _to_the_m(1.0 - typical, rule) * load(cover, r) * bandwidths[i]
    return total(penalty)


@part
def supervise(
    labels: NDArray, rule: Sharing, u: NDArray, um: NDArray, noise_share: NDArray
) -> None:
    """Hold labelled rows to their class f, or draw them towards it.

    Clamp: u = f. Penalty (m = 2): u = (s + αf)/(1 + α) if labelled; um = u² + α(u − f)².
    """
    for k in range(len(labels)):
        label = labels[k]
        if rule.clamp and label < 0:
            continue
        noise_share[k] = 0.0
        for i in range(len(u)):
            f = 1.0 if i == label else 0.0
            if label >= 0:
                u[i, k] = f if rule.clamp else (u[i, k] + rule.alpha * f) / (1.0 + rule.alpha)
            um[i, k] = u[i, k] * u[i, k] + rule.alpha * (u[i, k] - f) * (u[i, k] - f)


@part
def saturate(d: NDArray, decay: float, out: NDArray) -> None:
    """out = 1 − K. Far from all centres that rounds to 1, so the nearest gets a slight edge."""
    for r in range(0, d.shape[1], WIDE):
        least = spread(np.inf)
        for i in range(len(d)):
            least = minimum(load(d, (i, r)), least)
        for i in range(len(d)):
            distance = load(d, (i, r))
            edge = where(distance <= least, 1.0, 1.0 + 1e-13)
            store(out, (i, r), saturation(distance * decay) * edge)


@kernel
def assign(
    d: NDArray,
    labels: NDArray,
    cover: NDArray,
    rule: Sharing,
    bandwidths: NDArray,
    u: NDArray,
    um: NDArray,
    spare: NDArray,
    noise_share: NDArray,
) -> float:
    """Apply the whole rule to one tile, and return the tile's part of the objective.

    `cover` is each row's weight in the objective; a row with 0 counts for nothing. `labels` may be
    empty. `spare` is left holding the typicalities, where the rule has them.
    """
    cost = d
    if rule.decay < 0.0:
        saturate(d, rule.decay, spare)
        cost = spare
    plain = share(cost, rule, cover, u, um, noise_share)
    if not (rule.possibilistic or rule.clamp or rule.alpha > 0.0 or rule.decay < 0.0):
        return plain
    penalty = typicality(d, bandwidths, rule, cover, spare, um) if rule.possibilistic else 0.0
    if rule.clamp or rule.alpha > 0.0:
        supervise(labels, rule, u, um, noise_share)
    objective = spread(0.0)
    for r in range(0, d.shape[1], WIDE):
        weight, row_cost = load(cover, r), spread(0.0)
        if rule.noise < np.inf:
            row_cost = _to_the_m(load(noise_share, r), rule) * rule.noise
        for i in range(len(d)):
            drawn = only(weight > 0.0, load(um, (i, r)))
            row_cost += drawn * load(cost, (i, r))
            if rule.decay < 0.0:
                drawn *= exp2(load(d, (i, r)) * rule.decay)
            store(um, (i, r), drawn)
        objective += row_cost * weight
    return total(objective) + penalty


@part
def weigh(weights: NDArray, lines: NDArray) -> None:
    """Multiply each row's entries by its weight."""
    for i in range(len(lines)):
        for r in range(0, lines.shape[1], WIDE):
            store(lines, (i, r), load(lines, (i, r)) * load(weights, r))


@part
def choose_nearest(d: NDArray, labels: NDArray, chosen: NDArray) -> None:
    """1 for each row's nearest centre (the first of equals), or for its label's; else 0."""
    for r in range(0, d.shape[1], WIDE):
        least, best = spread(np.inf), spread(0.0)
        for i in range(len(d)):
            distance = load(d, (i, r))
            best = where(distance < least, i, best)
            least = minimum(distance, least)
        if len(labels) > 0:
            label = load(labels, r)
            best = where(label >= 0.0, label, best)
        for i in range(len(d)):
            store(chosen, (i, r), where(best == i, 1.0, 0.0))
