"""The likelihood of censored cells, and of those missing not at random, by expectation propagation.

Given a row's exact cells, such a cell is a normal number of mean m and variance v. Knowing where it
lies multiplies the row's density by a probability Z. With α = ∂ln Z/∂m and β = −∂α/∂m, its mean
becomes m + vα and its variance v − v²β. Cells are taken one at a time, and each change passes to
the row's other gaps by their covariance with it. The Z of that round multiply. A second round takes
each cell again with its own effect removed (expectation propagation; Minka 2001).
"""

from typing import Any

from numpy.typing import NDArray

from gapmeans.mixture.kernels.tile import packed
from gapmeans.simd.compiling import part
from gapmeans.simd.elementary import LOG2_E, erfcx, exp2, log, sqrt
from gapmeans.simd.lanes import largest, load_tile, maximum, minimum, only, store, tile_like, where

_ROOT_HALF, _PEAK = 0.7071067811865476, 0.3989422804014327
_TINY = 1e-12
_CERTAIN = 40.0
"""In deviations. Φ is exactly 1 here, so a gap without bounds is left just as it was."""
_LEAST_LEFT = 1e-9
"""Of a variance. A site that left less could not be taken out again, for rounding."""
_MOST_WIDENING = 2.0
"""A curve with a floor can widen its cell's distribution. A second round must not compound that."""


@part
def _lower_tail(z: Any) -> tuple[Any, Any, Any]:
    """Φ(z), ln Φ(z) and φ(z)/Φ(z), the last two accurate far into the tail."""
    half, square = erfcx(maximum(z, 0.0 - z) * _ROOT_HALF) * 0.5, z * z * -0.5
    bell = exp2(square * LOG2_E)
    left = z < 0.0
    scaled = where(left, half, 1.0 - half * bell)
    mass, ratio = where(left, half * bell, scaled), where(left, 1.0, bell) * _PEAK / scaled
    return mass, log(scaled) + where(left, square, 0.0), ratio


@part
def tilt(site: Any, mean: Any, variance: Any) -> tuple[Any, Any, Any]:
    """ln Z, α and β. A `site` is its lower and upper bound, a blur ζ and a floor ε.

    With a floor, Z = ε + (1 − ε)·P(the cell plus noise of deviation ζ lies below the upper bound).
    """
    low, high, blur, floor = site
    unit = 1.0 / sqrt(variance + blur * blur)
    a, b = (low - mean) * unit, (high - mean) * unit
    sign = where(a + b > 0.0, -1.0, 1.0)  # Mirrored, so that the interval lies to the left.
    a, b = minimum(a * sign, b * sign), minimum(maximum(a * sign, b * sign), _CERTAIN)
    mass, log_mass, at_b = _lower_tail(b)
    at_a = moment = b * 0.0
    if largest(a) > -1e300:
        _, log_a, ratio = _lower_tail(a)
        cut = only(a > -1e300, exp2((log_a - log_mass) * LOG2_E))
        kept = maximum(1.0 - cut, _TINY)
        at_a, at_b = only(a > -1e300, ratio * cut / kept), at_b / kept
        log_mass, moment = log_mass + log(kept), only(a > -1e300, a * at_a)
    if largest(floor) > 0.0:
        whole = mass * (1.0 - floor) + floor
        log_mass = where(floor > 0.0, log(whole), log_mass)
        at_b = where(floor > 0.0, at_b * mass * (1.0 - floor) / whole, at_b)
    bend = at_b * (b + at_b - at_a) - at_a * (at_b - at_a) - moment
    return log_mass, (at_a - at_b) * sign * unit, bend * unit * unit


@part
def _removable(effect: Any, variance: Any) -> Any:
    return (1.0 - effect[0] * variance) * effect[2] * _MOST_WIDENING > variance


@part
def without(effect: Any, mean: Any, variance: Any) -> tuple[Any, Any]:
    """A number's mean and variance with its site's effect taken out."""
    removable = _removable(effect, variance)
    gain = 1.0 / (1.0 - only(removable, effect[0] * variance))
    return (mean - only(removable, effect[1] * variance)) * gain, variance * gain


@part
def absorb(site: Any, noise: Any, mean: Any, variance: Any, effect: Any, again: bool) -> Any:
    """ln Z, α, β and the new effect, for a number of this mean and variance. Its cell adds noise.

    An effect is what the site adds to the number's precision and to its precision times its mean,
    and the variance that it first met.
    """
    m, v = without(effect, mean, variance) if again else (mean, variance)
    log_mass, slope, bend = tilt(site, m, v + noise)
    left = 1.0 - bend * v
    bend = where(left < _LEAST_LEFT, (1.0 - _LEAST_LEFT) / v, bend)
    gain = 1.0 / maximum(left, _LEAST_LEFT)
    precision, shift = bend * gain, (slope + bend * m) * gain
    if not again:
        return log_mass, slope, bend, (precision, shift, variance)
    removable = _removable(effect, variance)
    more, moved = only(removable, precision - effect[0]), only(removable, shift - effect[1])
    gain, effect = 1.0 / (1.0 + more * variance), (effect[0] + more, effect[1] + moved, effect[2])
    return gain * 0.0, (moved - more * mean) * gain, more * gain, effect


@part
def site_at(sites: NDArray, a: int) -> Any:
    """That of each row's gap a."""
    own = sites[a]
    return load_tile(own, 0), load_tile(own, 1), load_tile(own, 2), load_tile(own, 3)


@part
def effect_at(effects: NDArray, a: int) -> Any:
    """Likewise."""
    return load_tile(effects, (a, 0)), load_tile(effects, (a, 1)), load_tile(effects, (a, 2))


@part
def narrow(
    sites: NDArray,
    stretch: Any,
    diagonal: bool,
    fills: NDArray,
    table: NDArray,
    column: NDArray,
    effects: NDArray,
    again: bool,
) -> Any:
    """Update a tile's gaps, in `fills` and `table`, by a round of their sites; return Σ ln Z.

    The gaps' covariance is their scale times `stretch`, which is 1/τ.
    """
    total, m, one = tile_like(sites, 0.0), len(sites), tile_like(sites, 1.0)
    for a in range(m):
        site, at = site_at(sites, a), packed(a, a, diagonal)
        if largest(maximum(site[0], 0.0 - site[1])) < -1e300:
            continue
        mean, scale = load_tile(fills, a) * one, 0.0 - load_tile(table, at)
        variance = scale * stretch
        log_mass, slope, bend, effect = absorb(
            site, 0.0, mean, variance, effect_at(effects, a), again
        )
        total += log_mass
        for b in range(3):
            store(effects, (a, b), effect[b])
        if diagonal:
            store(fills, a, mean + variance * slope)
            store(table, at, scale * (bend * variance - 1.0))
            continue
        for b in range(m):
            store(column, b, load_tile(table, packed(max(a, b), min(a, b), False)))
        for b in range(m):
            shared, first = load_tile(column, b) * stretch, packed(b, 0, False)
            store(fills, b, load_tile(fills, b) - shared * slope)
            shared *= bend
            for h in range(b + 1):
                store(table, first + h, load_tile(table, first + h) + shared * load_tile(column, h))
    return total
