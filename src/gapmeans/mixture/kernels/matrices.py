"""The steps between two passes: from sums to parameters, and from those to what a pass takes.

Matrices are clusters × lines × columns. A diagonal one has a single line. Where there is one matrix
for several clusters, it is their sum or the one that they share.
"""

import numpy as np
from numpy.typing import NDArray

from gapmeans.mixture.kernels.conditioning import Components
from gapmeans.simd.compiling import brief_kernel, kernel, part
from gapmeans.simd.lanes import QUAD, load_quad, store

NEVER = -1e300
"""A log probability that stands for zero, and can still be added to and multiplied by zero."""
_LEAST_BACKGROUND, _MOST_BACKGROUND = 1e-4, 0.2


@part
def _invert(table: NDArray, line: NDArray) -> float:
    """Invert a positive-definite matrix in place (Gauss–Jordan), and return its log determinant."""
    size, log_det = len(table), 0.0
    whole = size - size % QUAD
    for a in range(size):
        inverse = 1.0 / table[a, a]
        log_det -= np.log(inverse)
        table[a, a] = 1.0
        for h in range(size):
            line[h] = table[a, h] * inverse
        for b in range(size):
            factor = table[b, a]
            for h in range(0, whole, QUAD):
                store(table, (b, h), load_quad(table, (b, h)) - load_quad(line, h) * factor)
            for h in range(whole, size):
                table[b, h] -= line[h] * factor
            table[b, a] = -factor * inverse
        for h in range(size):
            table[a, h] = line[h]
    return log_det


@kernel
def invert_each(matrices: NDArray, line: NDArray, log_dets: NDArray) -> None:
    """In place. The log determinant of one that is not positive definite is NaN."""
    for k in range(len(matrices)):
        log_dets[k] = _invert(matrices[k], line)


@kernel
def lay_out(centres: NDArray, scales: NDArray, spare: NDArray, components: Components) -> bool:
    """Give the components their centres and precisions, unless a scale matrix has no inverse.

    `spare` is a matrix with one more line.
    """
    (c, p), lines, precisions = centres.shape, scales.shape[1], components.precisions
    for i in range(len(precisions)):
        log_det = 0.0
        for a in range(lines):
            for j in range(p):
                spare[a, j] = scales[i, a, j]
        if components.diagonal:
            for j in range(p):
                log_det, spare[0, j] = log_det + np.log(spare[0, j]), 1.0 / spare[0, j]
        else:
            log_det = _invert(spare[:p], spare[p])
            if not abs(log_det) < np.inf:
                return False
        for a in range(lines):
            for j in range(p):
                precisions[i, a, j] = spare[a, j]
        for sharing in range(i, c):
            components.offsets[sharing] = -log_det / 2
    for i in range(c):
        for j in range(p):
            components.centres[i, j] = centres[i, j]
    for i in range(len(components.products)):
        for a in range(p):
            product = 0.0
            for j in range(p):
                product += spare[a, j] * centres[i, j]
            components.products[i, a] = product
    return True


@brief_kernel
def take_logs(
    shares: NDArray, background: float, probabilities: NDArray, log_shares: NDArray, logs: NDArray
) -> None:
    """Of the shares and of the categories' probabilities. The background has the table's own."""
    c = len(shares)
    for i in range(c):
        log_shares[i] = np.log(shares[i] * (1 - background))
    log_shares[c] = np.log(background) if background else NEVER
    for level in range(probabilities.shape[1]):
        overall = 0.0
        for i in range(c):
            logs[level + 1, i] = np.log(probabilities[i, level])
            overall += shares[i] * probabilities[i, level]
        logs[level + 1, c] = np.log(overall)


@brief_kernel
def reweigh(
    sums: tuple, sizes: NDArray, prior: tuple, shares: NDArray, probabilities: NDArray
) -> float:
    """Set the shares and the categories' probabilities, and return the background's share.

    `sums` has the clusters' mass, their counts of each level, and the background's mass. `prior`
    has so many rows, and their frequencies.
    """
    (mass, counts, lost), (rows, frequencies), placed = sums, prior, 0.0
    for i in range(len(mass)):
        placed += mass[i]
    for i in range(len(mass)):
        shares[i], first = (mass[i] + rows) / (placed + rows * len(mass)), 0
        for size in sizes:
            total = 0.0
            for level in range(first, first + size):
                probabilities[i, level] = counts[i, level] + frequencies[level] * rows
                total += probabilities[i, level]
            for level in range(first, first + size):
                probabilities[i, level] /= total
            first += size
    return min(max(lost / max(lost + placed, 1e-300), _LEAST_BACKGROUND), _MOST_BACKGROUND)


@brief_kernel
def about_centres(
    centres: NDArray, tau_mass: NDArray, padded: tuple, first: NDArray, second: NDArray
) -> None:
    """A pass's `padded` first and second sums, without their padding. Pooled ones were about 0."""
    (c, p), lines, pooled = first.shape, second.shape[1], len(second) < len(first)
    for i in range(c):
        for j in range(p):
            first[i, j] = padded[0][i, j] - (tau_mass[i] * centres[i, j] if pooled else 0.0)
    for i in range(len(second)):
        for a in range(lines):
            for j in range(p):
                second[i, a, j] = padded[1][i, a, j] if j <= a or lines == 1 else 0.0
    for i in range(c if pooled else 0):
        for a in range(lines):
            before, centre = np.float64(padded[0][i, a]), np.float64(centres[i, a])
            for j in range(a + 1):
                second[0, a, j] -= before * centres[i, j] + centre * first[i, j]


@brief_kernel
def recentre(
    centres: NDArray, tau_mass: NDArray, first: NDArray, second: NDArray, diagonal: bool
) -> None:
    """Move the centres, and turn the `second` sums into the whole scatter about the new ones."""
    c, p = centres.shape
    for i in range(c):
        own, unit = second[min(i, len(second) - 1)], 1.0 / max(tau_mass[i], 1e-300)
        for a in range(p):
            step = first[i, a] * unit
            centres[i, a] += step
            if diagonal:
                own[0, a] = max(own[0, a] - step * first[i, a], 0.0)
            for j in range(0 if diagonal else a + 1):
                own[a, j] = own[j, a] = own[a, j] - step * first[i, j]


@brief_kernel
def regularise(
    scatter: NDArray,
    mass: NDArray,
    floor: NDArray,
    pooling: float,
    loosening: float,
    spherical: bool,
    out: NDArray,
) -> None:
    """Σ_i = (A_i + κ·pooled)/(Σu + κ) + floor, where pooled = ΣA/Σu and κ is `pooling`."""
    (c, lines, p), total, variance = out.shape, 0.0, 0.0
    for i in range(c):
        total += mass[i]
    total, pooled = max(total, 1e-300), out[c - 1]
    for a in range(lines):
        for j in range(p):
            entry = 0.0
            for i in range(len(scatter)):
                entry += scatter[i, a, j]
            pooled[a, j] = entry / (total if a == j or lines == 1 else total + loosening)
            variance += pooled[a, j] / p
    for j in range(p if spherical else 0):
        pooled[0, j] = variance
    for i in range(c):
        unit = 1.0 / max(mass[i] + pooling, 1e-300)
        for a in range(lines):
            for j in range(p):
                common = pooled[a, j]
                own = common if pooling == np.inf else (scatter[i, a, j] + pooling * common) * unit
                out[i, a, j] = own + (floor[j] if a == j or lines == 1 else 0.0)
