"""Stepwise EM (Cappé and Moulines 2009): running sums, and the batch mixture's own update."""

import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.mixture import ellipsoids, em
from gapmeans.mixture.covariances import Diagonal, Full, LowRank, Scales, Structure, matrices
from gapmeans.mixture.ellipsoids import Block, Moments
from gapmeans.mixture.em import Params, Setting

_BY_CLUSTER = ("mass", "tau_mass", "first", "second", "counts")
_LEAST_MASS = 20.0
"""No cluster forgets so much that it rests on fewer rows than this, so an idle one stays."""
_STEPS, _SHORTEST_STEP, _LONGEST_STEP = 8, 8, 32768


def dense(params: Params) -> Scales:
    """A mixture's scale matrices in a form whose sums can be kept."""
    scales = params.scales
    if not isinstance(scales, LowRank):
        return scales
    whole = matrices(scales)
    return Full(np.broadcast_to(whole, (len(params.shares), *whole.shape[1:])).copy())


def _second_moments(first: NDArray, second: NDArray, diagonal: bool) -> NDArray:
    """Each cluster's outer product of two vectors, laid out as `Moments.second` is."""
    return (first * second)[:, None] if diagonal else np.tril(first[:, :, None] * second[:, None])


def weighted(sums: Moments, factors: NDArray) -> Moments:
    """Each cluster's sums times its factor, and the background's times their mean."""
    overall = factors @ sums.mass / max(sums.mass.sum(), 1e-300)
    scaled = {name: (getattr(sums, name).T * factors).T for name in _BY_CLUSTER}
    return sums._replace(**scaled, scalars=sums.scalars * overall)


class Running(NamedTuple):
    """A mixture, and the sums behind it, which are taken about its centres."""

    params: Params
    sums: Moments

    @classmethod
    def of(cls, params: Params, n_rows: float, floor: NDArray) -> "Running":
        """A mixture as if it rested on so many rows."""
        scales = copy.deepcopy(dense(params))
        scales.variances[:] = np.maximum(scales.variances - floor, 0.0)
        second = scales[0][:, None] if isinstance(scales, Diagonal) else np.tril(scales[0])
        ones, lost = np.ones(len(params.shares)), np.array([0.0, params.background])
        unit = Moments(ones, ones, 0 * params.centres, second, params.probabilities, lost)
        sums = weighted(unit, params.shares * n_rows)
        return cls(params, sums._replace(scalars=lost * n_rows))

    def about(self, centres: NDArray) -> Moments:
        """The same sums, taken about other centres."""
        sums, shift = self.sums, centres - self.params.centres
        diagonal = isinstance(self.params.scales, Diagonal)
        first = sums.first - sums.tau_mass[:, None] * shift
        gained = _second_moments(shift, sums.first, diagonal)
        gained += _second_moments(first, shift, diagonal)
        return sums._replace(first=first, second=sums.second - gained)

    def updated(self, shape: Structure, setting: Setting) -> "Running":
        """The M step."""
        params = em.update(self.params, self.sums, shape, setting)
        return Running(params, self.about(params.centres))

    def plus(self, block: Block) -> "Running":
        """The E step: with the sums of some more rows."""
        params = self.params
        more = ellipsoids.summarize(block, em.lay_out(params))
        return self.added(more)

    def added(self, more: Moments) -> "Running":
        """With some more sums about the same centres."""
        return Running(self.params, Moments(*map(np.add, self.sums, more)))

    def faded(self, factor: float, least: float = _LEAST_MASS) -> "Running":
        """With `factor` of its weight left, though each cluster keeps that of `least` rows."""
        factors = np.clip(least / np.maximum(self.sums.mass, 1e-300), factor, 1.0)
        return self._replace(sums=weighted(self.sums, factors))

    def select(self, which: NDArray) -> "Running":
        """Some of the clusters, in the order given."""
        parts = {name: getattr(self.sums, name)[which] for name in _BY_CLUSTER}
        return Running(em.select(self.params, which), self.sums._replace(**parts))

    def joined(self, other: "Running") -> "Running":
        """These clusters, and then the other's."""
        one, two = self.params, other.params
        params = one._replace(
            shares=np.append(one.shares, two.shares),
            centres=np.vstack([one.centres, two.centres]),
            scales=type(dense(one))(np.concatenate([one.scales[0], two.scales[0]])),
            probabilities=np.vstack([one.probabilities, two.probabilities]),
        )
        parts = {
            n: np.concatenate([getattr(self.sums, n), getattr(other.sums, n)]) for n in _BY_CLUSTER
        }
        return Running(params, self.sums._replace(**parts))

    @property
    def step(self) -> int:
        """How many rows are to come before the next update: an eighth of those remembered."""
        return int(max(min(self.sums.mass.sum() / _STEPS, _LONGEST_STEP), _SHORTEST_STEP))


def kept_share(before: int, after: int, forget: float) -> float:
    """What is left of the sums of `before` rows once there are `after`.

    Besides λ for each row, row t counts in proportion to t², since the early rows' sums come from
    an early model's memberships and fills. That costs under half of the rows' information.
    """
    return float(forget ** (after - before) * (before / after) ** 2)
