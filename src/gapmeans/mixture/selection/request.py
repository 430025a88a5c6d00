"""What a user has stated of a mixture."""

from collections.abc import Mapping
from typing import NamedTuple

from numpy.typing import NDArray

from gapmeans.mixture.selection.gaps import Stated


class Request(NamedTuple):
    """The settings of `FuzzyMixture`, in the model's terms.

    None, True and "auto" leave a choice open. Columns go by their places among the numbers.
    """

    n_clusters: int | None = None
    components: int | None = 1
    by_tree: bool = False
    """Whether a cut of the spanning tree has won the choice of the count."""
    structure: str = "auto"
    dof: float | None = None
    shrinkage: float = 1.0
    temperature: float | None = None
    robust: bool = True
    log_columns: bool | Mapping[int, float] = True
    """The origin of each logarithm."""
    extremes: NDArray | None = None
    """The least and the greatest of each column, if its logarithm must hold that far."""
    select_columns: bool | NDArray = True
    """A mask over the numbers and then the others."""
    gaps: Stated = "auto"
    label_penalty: float = 0.0
    unlabelled_weight: float | None = None
    blend: bool = False
    tune_fills: bool = True
