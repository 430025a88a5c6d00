"""What bounded cells tell of a row's factors, in a low-rank pass."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from gapmeans.mixture.kernels.bounds import absorb, without
from gapmeans.simd.compiling import kernel, part
from gapmeans.simd.lanes import QUAD, load_quad, spread_quad, store


class Sited(NamedTuple):
    """The gaps that have sites, in row order. Arrays by cluster are padded to whole groups."""

    sites: NDArray
    columns: NDArray
    firsts: NDArray
    """Where each row's begin, and then their number."""
    moments: NDArray
    """Gets, for each, 5 × clusters: its mean and variance without its site and with it, and the
    share of its covariance with the factors that the site leaves."""


class Scratch(NamedTuple):
    """Working space for one row in four clusters."""

    z: NDArray
    covariance: NDArray
    shared: NDArray
    effects: NDArray


@part
def _project(loading: NDArray, work: Scratch) -> tuple[Any, Any]:
    """The mean and variance of wᵀz. `work.shared` gets its covariance with z."""
    mean = variance = spread_quad(0.0)
    for a in range(len(loading)):
        shared = spread_quad(0.0)
        for b in range(len(loading)):
            shared += load_quad(work.covariance, (a, b)) * loading[b]
        store(work.shared, a, shared)
        mean += load_quad(work.z, a) * loading[a]
        variance += shared * loading[a]
    return mean, variance


@part
def _pass_on(slope: Any, bend: Any, work: Scratch) -> None:
    for a in range(len(work.z)):
        shared = load_quad(work.shared, a)
        store(work.z, a, load_quad(work.z, a) + shared * slope)
        shared *= bend
        for b in range(len(work.z)):
            entry = load_quad(work.covariance, (a, b)) - shared * load_quad(work.shared, b)
            store(work.covariance, (a, b), entry)


@part
def _narrow_row(
    cells: Sited, k: int, i: int, model: tuple[NDArray, ...], stretch: Any, work: Scratch
) -> Any:
    """Two rounds over a row's sites, as in `bounds.narrow`, and a third for its cells'
    distributions."""
    centres, loadings, noises = model
    first, end, total = cells.firsts[k], cells.firsts[k + 1], spread_quad(0.0)
    for turn in range(3):
        for cell in range(first, end):
            j, site, kept = cells.columns[cell], cells.sites[cell], work.effects[cell - first]
            effect = load_quad(kept, 0), load_quad(kept, 1), load_quad(kept, 2)
            centre, noise = load_quad(centres, (j, i)), stretch * noises[j]
            mean, variance = _project(loadings[j], work)
            if turn < 2:
                moved = site[0] - centre, site[1] - centre, site[2], spread_quad(site[3])
                log_mass, slope, bend, effect = absorb(
                    moved, noise, mean, variance, effect, turn == 1
                )
                for a in range(3):
                    store(kept, a, effect[a])
                total += log_mass
                _pass_on(slope, bend, work)
                continue
            free_mean, free_variance = without(effect, mean, variance)
            left = 1.0 - noise * effect[0]
            store(cells.moments, (cell, 0, i), centre + free_mean)
            store(cells.moments, (cell, 1, i), free_variance + noise)
            store(cells.moments, (cell, 2, i), centre + left * mean + noise * effect[1])
            store(cells.moments, (cell, 3, i), left * (left * variance + noise))
            store(cells.moments, (cell, 4, i), left)
    return total


@kernel
def narrow_factors(
    cells: Sited,
    model: tuple[NDArray, ...],
    stretch: NDArray,
    z: NDArray,
    doubt: NDArray,
    log_density: NDArray,
    work: Scratch,
) -> None:
    """Update each row's factors in each cluster, their scale and its density, by its sites.

    `model` holds the centres (columns × clusters), the loadings and the noise.
    """
    n, c, rank = z.shape
    for k in range(n):
        for i in range(0, c if cells.firsts[k] < cells.firsts[k + 1] else 0, QUAD):
            for lane in range(QUAD):
                own = min(i + lane, c - 1)
                for a in range(rank):
                    work.z[a, lane] = z[k, own, a]
                    for b in range(rank):
                        work.covariance[a, b, lane] = doubt[k, own, a, b] * stretch[k, own]
            total = _narrow_row(cells, k, i, model, load_quad(stretch, (k, i)), work)
            store(work.shared, 0, total)
            for lane in range(min(QUAD, c - i)):
                own, unit = i + lane, 1.0 / stretch[k, i + lane]
                log_density[k, own] += work.shared[0, lane]
                for a in range(rank):
                    z[k, own, a] = work.z[a, lane]
                    for b in range(rank):
                        doubt[k, own, a, b] = work.covariance[a, b, lane] * unit
