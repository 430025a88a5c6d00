"""Many sweeps of EM on one block, with no return to Python, so that fits can share the cores."""

from typing import NamedTuple

from numpy.typing import NDArray

from gapmeans.mixture.kernels import matrices
from gapmeans.mixture.kernels.conditioning import Components
from gapmeans.mixture.kernels.sums import Sums
from gapmeans.simd.compiling import part
from gapmeans.simd.lanes import flat


class Course(NamedTuple):
    """The parameters, which each sweep changes in place, and all that the M step takes."""

    shares: NDArray
    centres: NDArray
    scales: NDArray
    probabilities: NDArray
    background: NDArray
    """Its share, alone."""
    sizes: NDArray
    prior: tuple[float, NDArray]
    """As `reweigh` takes it."""
    floor: NDArray
    structure: tuple[float, float, bool]
    """As `regularise` takes it."""
    tol: float
    objectives: NDArray
    """One for each sweep that may be made. With none, there is a single pass and no M step."""
    first: NDArray
    second: NDArray
    spare: NDArray


@part
def _clear(array: NDArray) -> None:
    for at in range(array.size):
        flat(array)[at] = 0.0


@part
def maximise(course: Course, sweep: int, components: Components, out: Sums) -> bool:
    """The M step. Returns whether the log-likelihood of an average row has stopped moving."""
    c, first, second = len(course.shares), course.first, course.second
    matrices.about_centres(components.centres, out.tau_mass, (out.first, out.second), first, second)
    matrices.recentre(course.centres, out.tau_mass, first, second, components.diagonal)
    pooling, loosening, spherical = course.structure
    matrices.regularise(
        second, out.mass, course.floor, pooling, loosening, spherical, course.scales
    )
    sums = out.mass, out.counts[1:, :c].T, out.scalars[1]
    lost = matrices.reweigh(sums, course.sizes, course.prior, course.shares, course.probabilities)
    course.background[0] = lost if course.background[0] else 0.0
    course.objectives[sweep], n_rows = -out.scalars[0], out.scalars[1]
    for i in range(c):
        n_rows += out.mass[i]
    change = course.objectives[sweep] - course.objectives[max(sweep - 1, 0)]
    return sweep > 0 and abs(change) < course.tol * n_rows


@part
def begin(course: Course, components: Components, log_shares: NDArray, out: Sums) -> bool:
    """Make ready for the next pass, unless a scale matrix has no inverse."""
    _clear(out.mass)
    _clear(out.tau_mass)
    _clear(out.first)
    _clear(out.second)
    _clear(out.counts)
    _clear(out.scalars)
    logs, background = components.log_probabilities, course.background[0]
    matrices.take_logs(course.shares, background, course.probabilities, log_shares, logs)
    return matrices.lay_out(course.centres, course.scales, course.spare, components)
