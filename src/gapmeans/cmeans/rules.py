"""The c-means family: its choices, its parameters, and the passes that make up one sweep."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import Fit, Swept, iterate, squarem
from gapmeans.blocks.local import Blocks
from gapmeans.blocks.means import ratio
from gapmeans.blocks.rows import Rows
from gapmeans.cmeans.kernels import sweep as kernel
from gapmeans.cmeans.kernels.memberships import Sharing
from gapmeans.cmeans.kernels.sweep import Geometry, Steps, Sums
from gapmeans.cmeans.tiles import State, Tiles, take_pass, tile, tiled, untile
from gapmeans.mixture.covariances import Scales
from gapmeans.simd.elementary import LOG2_E

_GAP_STEPS = {
    "partial": kernel.SKIP,
    "drop": kernel.DROP,
    "optimal": kernel.OPTIMISE,
    "nearest": kernel.NEAREST,
}
_ALMOST_HARD = 1 + 2.0**-20
_FAINT = 1e-4
"""A mean kernel below this has lost digits, if it was found as 1 − e."""


@dataclass(frozen=True)
class Choices:
    """One c-means method. The names and values are those of `FuzzyCMeans`."""

    m: float = 2.0
    distance: str = "euclidean"
    missing: str = "partial"
    membership: str = "probabilistic"
    supervision: str | None = None
    beta: float = 2.0
    sigma: float = 1.0
    alpha: float = 0.5
    safeguards: bool = True
    rounds: int = 1000
    """The most rounds of optimal completion that scoring gives a row."""
    ridge: float = 0.1
    """The safeguard's δ, in mean dispersions. Scoring has no use for it, so it is not saved."""

    def settings(self) -> dict[str, Any]:
        """The choices that are also settings of `FuzzyCMeans`."""
        return {name: own for name, own in vars(self).items() if name not in ("rounds", "ridge")}

    @property
    def plain(self) -> bool:
        """Whether it is `pds-fcm`, perhaps with labels."""
        kind = self.distance, self.missing, self.membership
        return kind == ("euclidean", "partial", "probabilistic")

    @property
    def weighted(self) -> bool:
        """Whether the method learns feature weights."""
        return self.distance in ("weighted", "weighted-kernel")

    @property
    def has_kernel(self) -> bool:
        """Whether the method has a σ."""
        return self.distance in ("kernel", "weighted-kernel")

    @property
    def fills(self) -> bool:
        """Whether the method works on completed rows."""
        return self.missing in ("optimal", "nearest")

    @property
    def decay(self) -> float:
        """The kernel exp(−d/σ²) is 2^(decay·d)."""
        return -LOG2_E / self.sigma**2


class Params(NamedTuple):
    """What a c-means fit learns, in scaled units."""

    centres: NDArray
    weights: NDArray | None = None
    """Feature weights, clusters × columns."""
    bandwidths: NDArray | None = None
    """μ: the squared distance from each centre at which typicality is ½."""
    noise: float | None = None
    """The squared distance of every row from the noise cluster."""
    covariances: Scales | None = None
    """Gustafson–Kessel's, or only their diagonals for a wide table."""


class Baseline(NamedTuple):
    """Facts about the whole table that the updates need."""

    n_rows: int
    variance: NDArray
    dispersion: NDArray
    """ē_j: the mean of the weighted forms' e over a column's observed cells, from its mean."""
    counts: NDArray
    floor: NDArray | None = None
    """The safeguard's least spread for each column in a cluster, as a share of its own."""


def sharing(choices: Choices, noise: float | None = None) -> Sharing:
    """The membership rule as the kernels take it."""
    exponent = 1 / (choices.m - 1)
    whole = round(exponent) if math.isclose(exponent, round(exponent), rel_tol=1e-12) else 0
    return Sharing(
        float(choices.m),
        whole,
        np.inf if noise is None else float(noise),
        choices.membership == "possibilistic",
        bool(choices.safeguards),
        choices.supervision == "clamp",
        float(choices.alpha) if choices.supervision == "penalty" else 0.0,
        choices.decay if choices.distance == "kernel" else 0.0,
    )


def geometry(choices: Choices, params: Params) -> Geometry:
    """The parameters as the kernels take them."""
    centres = np.array(params.centres, np.float64, order="C")
    weights = centres[:0] if params.weights is None else params.weights**choices.beta
    units = np.ones(len(centres))
    decay = choices.decay if choices.distance == "weighted-kernel" else 0.0
    bandwidths = units if params.bandwidths is None else np.array(params.bandwidths)
    return Geometry(centres, weights, weights.sum(axis=1), units, decay, bandwidths)


def feature_weights(totals: Sums, choices: Choices, baseline: Baseline) -> NDArray:
    """w_i· = share(S_i·; β), with S_ij = Σ_k u^m e_ikj.

    As published, a tied or much-filled column has no dispersion and takes all the weight. The
    safeguard measures S on observed cells only, and adds δ = ridge·(n/c)·ē. A column that is
    largely one value would still win, so it keeps a floor.
    """
    spread = totals.spreads
    if choices.safeguards:
        typical = np.average(baseline.dispersion, weights=baseline.counts)
        mean = ratio(totals.spreads, totals.spread_mass, baseline.dispersion)
        if baseline.floor is not None:
            mean = np.maximum(mean, baseline.floor * np.maximum(baseline.dispersion, typical))
        spread = totals.um[:, None] * mean
        spread += choices.ridge * baseline.n_rows / len(spread) * typical
    least = spread.min(axis=1, keepdims=True)
    raised = ratio(np.broadcast_to(least, spread.shape), spread, 1.0) ** (1 / (choices.beta - 1))
    return raised / raised.sum(axis=1, keepdims=True)


def _summarize(
    steps: Steps, shape: Geometry, rule: Sharing, keep: tuple[str, ...], block: Tiles, state: Any
) -> tuple[Sums, State]:
    state = state or {}
    return take_pass(block, steps, shape, rule, state, keep), state


def _adopt(filled: NDArray, block: Tiles, state: State) -> tuple[Sums, State]:
    rows = filled[block.start : block.start + block.n_rows]
    state["x"] = tile(rows, 0.0, block.cells.shape[2])
    return Sums(*np.zeros((len(Sums._fields), 1))), state


class Run:
    """One fit of one method: the tiles, and the fills and row weights that stay with them."""

    def __init__(self, tiles: Blocks, choices: Choices, baseline: Baseline) -> None:
        self.tiles, self.choices, self.baseline = tiles, choices, baseline
        self._states: Any = None
        self._gaps = _GAP_STEPS[choices.missing]
        self._scale = math.sqrt(baseline.variance.mean()) or 1.0
        self._keep: tuple[str, ...] = ("um",) if choices.fills or choices.weighted else ()
        if choices.fills and choices.weighted:
            self._keep += ("x",)
        self._learns_bandwidths = choices.membership == "possibilistic" and not choices.safeguards
        self._observed: tuple[NDArray, Sums] | None = None
        """Some centres, and the observed cells' part of the kernel's means about them."""

    def _pass(self, params: Params, steps: Steps, choices: Choices | None = None) -> Sums:
        choices = choices or self.choices
        shape, rule = geometry(choices, params), sharing(choices, params.noise)
        summarize = partial(_summarize, steps, shape, rule, self._keep)
        totals, self._states = self.tiles.sweep(summarize, self._states)
        return totals

    def begin(self, params: Params, hard: bool = False, filled: NDArray | None = None) -> Params:
        """Start from centres: u = share(P; m), w = 1/p unless given, and gaps blended by u^m.

        `hard` fills from a row's class or nearest centre; `filled` gives the first fills outright.
        """
        own, centres = self.choices, params.centres
        if self._keep:
            m = _ALMOST_HARD if hard and not own.weighted else own.m
            plain = Choices(m, supervision=own.supervision, alpha=own.alpha)
            gaps = kernel.DROP if own.missing == "drop" else kernel.SKIP
            self._pass(Params(centres), Steps(gaps, blend_after="x" in self._keep), plain)
        if own.fills and filled is not None:
            self._keep = ("um", "x")
            _, self._states = self.tiles.sweep(partial(_adopt, filled), self._states)
        if own.fills:
            self._gaps = kernel.KEEP if "x" in self._keep else kernel.BLEND
        if own.weighted and params.weights is None:
            params = params._replace(weights=np.full(centres.shape, 1 / centres.shape[1]))
        if self._learns_bandwidths:
            params = self._with_bandwidths(params, Choices(own.m, supervision=own.supervision))
        return params

    def _with_bandwidths(self, params: Params, choices: Choices) -> Params:
        """μ_i = Σ_k um·d / Σ_k um, with a floor."""
        steps = Steps(self._gaps, not self.choices.fills, spreads=True)
        totals, floor = self._pass(params, steps, choices), 1e-12 * self.baseline.variance.sum()
        bandwidths = ratio(totals.spreads, totals.spread_mass).sum(axis=1)
        return params._replace(bandwidths=np.maximum(bandwidths, floor))

    def _means(self, params: Params, gaps: int) -> Sums:
        """The observed cells' kernels are those of the last pass, which may have added them up."""
        if self._observed and self._observed[0] is params.centres:
            seen, filled = self._observed[1], self._pass(params, Steps(gaps, False, gap_means=True))
            return filled._replace(sums=seen.sums + filled.sums, mass=seen.mass + filled.mass)
        return self._pass(params, Steps(gaps, assign=not self.choices.weighted, means=True))

    def sweep(self, params: Params) -> Swept:
        """Memberships, centres, gaps; with feature weights: centres, memberships, weights, gaps.

        The gaps are filled as the next pass begins, when the new parameters are known.
        """
        own, gaps = self.choices, self._gaps
        self._gaps = _GAP_STEPS[own.missing]
        totals = self._means(params, gaps)
        new = params._replace(centres=ratio(totals.sums, totals.mass, params.centres))
        shift = np.abs(new.centres - params.centres).max() / self._scale
        if params.weights is not None:
            gaps = kernel.KEEP if own.fills else gaps
            splits = own.has_kernel and own.fills and own.safeguards
            steps = Steps(gaps, spreads=True, observed_spreads=own.safeguards)
            totals = self._pass(new, steps._replace(observed_means=splits))
            splits = splits and bool((totals.mass >= _FAINT * totals.spread_mass).all())
            self._observed = (new.centres, totals) if splits else None
            weights = feature_weights(totals, own, self.baseline)
            new = new._replace(weights=weights)
            shift = max(shift, abs(weights - params.weights).max())
        if self._learns_bandwidths:
            new = self._with_bandwidths(new, own)
        return Swept(new, float(totals.objective[0]), float(shift))

    def completed(self) -> NDArray:
        """The rows as the last pass filled them, after a start from given fills."""
        sizes = self.tiles.gather(lambda block: block.n_rows)
        return np.vstack([untile(s["x"], n) for s, n in zip(self._states, sizes, strict=True)])

    def finish(self, params: Params, max_iter: int, tol: float, announce: bool = False) -> Fit:
        """Sweep to the end, and measure the objective there."""
        # SQUAREM moves the centres alone, so it suits the methods that keep nothing else.
        accelerated = self.choices.safeguards and not self._keep and params.bandwidths is None
        fit = iterate(
            self.sweep, params, max_iter, tol, _extrapolate if accelerated else None, announce
        )
        return fit.ending_at(float(self._pass(fit.params, Steps(self._gaps)).objective[0]))


def _extrapolate(first: Params, second: Params, third: Params, longest: float) -> Params:
    return third._replace(centres=squarem(first.centres, second.centres, third.centres, longest))


def evaluate(rows: Rows, choices: Choices, params: Params, fill: bool = False) -> State:
    """Score rows afresh: `u`, `d`, `um`, `typical`, `noise_share` and, if asked, the completed `x`.

    Optimal completion alternates memberships and fills. It has local minima, so it starts from
    partial distances and not from the column means.
    """
    block = tiled(rows, labelled=choices.supervision is not None)
    shape, rule = geometry(choices, params), sharing(choices, params.noise)
    keep = ("u", "d", "um", "noise_share", *["typical"] * rule.possibilistic, *["x"] * fill)
    state: State = {}
    steps = Steps(kernel.SKIP, blend_after=fill)
    if choices.missing == "optimal":
        steps, plain = Steps(kernel.SKIP, blend_after=True), rule._replace(possibilistic=False)
        take_pass(block, steps, shape, plain, state, ("x",))
        steps, keep = Steps(kernel.KEEP, settle=choices.rounds), (*keep, "x")
    elif choices.missing == "nearest":
        steps = Steps(kernel.NEAREST)
    take_pass(block, steps, shape, rule, state, keep)
    state["noise_share"] = state["noise_share"][:, None]
    return {name: untile(cells, block.n_rows) for name, cells in state.items()}


def partial_distances(x: NDArray, centres: NDArray) -> NDArray:
    """P_ik = (p/n_k) Σ_j o_kj (x_kj − v_ij)², rows × centres."""
    return evaluate(Rows.of(x), Choices(), Params(centres))["d"]


def typical_distances(x: NDArray, centres: NDArray) -> tuple[NDArray, float]:
    """The median partial distance of the rows nearest to each centre, and of all rows.

    A centre with under three rows takes the overall median. Where most rows sit on their centre,
    the median is of the others.
    """
    distances = partial_distances(x[(x == x).any(axis=1)], centres)
    nearest, least = distances.argmin(axis=1), distances.min(axis=1)
    tiny = 1e-12 * np.nanmean(np.square(x, dtype=np.float64)) * x.shape[1]
    overall = float(np.median(least))
    if overall <= tiny:
        overall = float(np.median(least[least > tiny])) if (least > tiny).any() else tiny
    groups = [least[nearest == i] for i in range(len(centres))]
    each = np.array([np.median(group) if len(group) >= 3 else overall for group in groups])
    return np.where(each > tiny, each, overall), overall
