"""The forms that the clusters' scale matrices take, and the structures that constrain them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.mixture.kernels import matrices as kernels


class Diagonal(NamedTuple):
    """Columns are independent within a cluster."""

    variances: NDArray
    """Clusters × columns."""

    @classmethod
    def unit(cls, count: int, width: int) -> "Diagonal":
        """Spheres of variance 1."""
        return cls(np.ones((count, width)))

    @classmethod
    def of(cls, other: "Scales") -> "Diagonal":
        """The same variances, without any correlations."""
        return cls(other.variances)

    def lines(self) -> NDArray:
        """As the kernels take them: a copy, of clusters × lines × columns."""
        return np.array(self.variances[:, None], np.float64, order="C")

    @classmethod
    def of_lines(cls, lines: NDArray) -> "Diagonal":
        """The way back."""
        return cls(lines[:, 0])

    def take(self, which: NDArray) -> "Diagonal":
        """Some of the clusters, in the order given."""
        return Diagonal(self.variances[which])

    def draw(self, cluster: int, n: int, rng: np.random.Generator) -> NDArray:
        """Rows of normal noise with a cluster's covariance."""
        return rng.standard_normal((n, self.variances.shape[1])) * np.sqrt(self.variances[cluster])

    def n_parameters(self) -> int:
        """Of one cluster's matrix."""
        return int(self.variances.shape[1])


class Full(NamedTuple):
    """Any two columns may be correlated. The methods are those of `Diagonal`."""

    matrices: NDArray
    """Clusters × columns × columns."""

    @property
    def variances(self) -> NDArray:
        """A writable view of the diagonals."""
        return np.einsum("ijj->ij", self.matrices)

    @classmethod
    def unit(cls, count: int, width: int) -> "Full":
        return cls(np.tile(np.eye(width), (count, 1, 1)))

    @classmethod
    def of(cls, other: "Scales") -> "Full":
        if isinstance(other, Full):
            return other
        return cls(other.variances[:, :, None] * np.eye(other.variances.shape[1]))

    def lines(self) -> NDArray:
        return np.array(self.matrices, np.float64, order="C")

    @classmethod
    def of_lines(cls, lines: NDArray) -> "Full":
        return cls(lines)

    def take(self, which: NDArray) -> "Full":
        return Full(self.matrices[which])

    def draw(self, cluster: int, n: int, rng: np.random.Generator) -> NDArray:
        root = np.linalg.cholesky(self.matrices[cluster])
        return rng.standard_normal((n, len(root))) @ root.T

    def n_parameters(self) -> int:
        return int(self.matrices.shape[1] * (self.matrices.shape[1] + 1) // 2)


class LowRank(NamedTuple):
    """Columns are correlated through a few factors: Σ_i = WΩ_iWᵀ + Ψ."""

    loadings: NDArray
    """W, columns × factors."""
    noise: NDArray
    """The diagonal of Ψ."""
    factors: NDArray
    """Ω: one matrix for all clusters, or one for each."""

    def take(self, which: NDArray) -> "LowRank":
        return self if len(self.factors) == 1 else self._replace(factors=self.factors[which])

    def draw(self, cluster: int, n: int, rng: np.random.Generator) -> NDArray:
        shared = Full(self.factors).draw(cluster % len(self.factors), n, rng) @ self.loadings.T
        return shared + rng.standard_normal(shared.shape) * np.sqrt(self.noise)

    def n_parameters(self) -> int:
        width, rank = self.loadings.shape
        return int(width * (rank + 1) - rank * (rank - 1) // 2)


Scales = Diagonal | Full
"""The forms that the compiled pass takes. Each holds one array, by cluster."""


def matrices(scales: Scales | LowRank) -> NDArray:
    """Of any form, whole: one for each cluster, or one for all."""
    if isinstance(scales, LowRank):
        return scales.loadings @ scales.factors @ scales.loadings.T + np.diag(scales.noise)
    return Full.of(scales).matrices


class Structure(NamedTuple):
    """How far the clusters' scale matrices may depart from a simple, common one."""

    name: str
    form: type[Scales] | type[LowRank] = Full
    pooling: float = np.inf
    """κ: the common matrix counts for this many rows of each cluster."""
    loosening: float = 0.0
    """The common correlations shrink as if this many rows had none."""

    @property
    def shared(self) -> bool:
        """Whether the clusters have one scale matrix."""
        return self.pooling == np.inf

    @property
    def priors(self) -> tuple[float, float, bool]:
        """As the kernel takes them."""
        return float(self.pooling), float(self.loosening), self.name == "spherical"

    def regularise(self, scatter: Scales, mass: NDArray, floor: NDArray) -> Scales:
        """The clusters' scale matrices, from their scatter and their weight."""
        form = Diagonal if self.form is Diagonal else Full
        own = form.of(scatter).lines()
        out = np.empty((len(mass), *own.shape[1:]))
        kernels.regularise(own, mass, np.asarray(floor, np.float64), *self.priors, out)
        return form.of_lines(out)
