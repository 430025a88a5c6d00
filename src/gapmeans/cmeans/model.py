"""A fitted c-means model: memberships, distances and imputations for new rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import outliers
from gapmeans.blocks.rows import Rows, coverage
from gapmeans.blocks.scores import Scores
from gapmeans.cmeans.rules import Choices, Params
from gapmeans.cmeans.search import evaluate
from gapmeans.transforms.scaling import Scaler


class CMeans(NamedTuple):
    """All that a fit learns, in scaled units."""

    choices: Choices
    params: Params
    cutoffs: NDArray

    def reordered(self, order: NDArray) -> "CMeans":
        """The new cluster i is the old `order[i]`."""
        params = self.params
        arrays = {k: v[order] for k, v in params._asdict().items() if isinstance(v, np.ndarray)}
        covariances = params.covariances and params.covariances.take(order)
        params = params._replace(**arrays)._replace(covariances=covariances)
        return self._replace(params=params, cutoffs=self.cutoffs[order])

    def score(self, rows: Rows, scaler: Scaler, fill: bool) -> Scores:
        """Score scaled rows."""
        rows, choices = scaler.indicators(rows), self.choices
        found, cover = evaluate(rows, choices, self.params, fill), coverage(rows.x)
        u, d = found["u"], found["d"]
        if self.params.noise is None:
            oddness = outliers.scores(d, u, cover, self.cutoffs)
        else:
            oddness = found["noise_share"][:, 0]
            # Far out, the real clusters' shares can all underflow.
            u = np.where(u.any(axis=1, keepdims=True), u, d == d.min(axis=1, keepdims=True))
            u /= u.sum(axis=1, keepdims=True)
        one_kernel = choices.distance == "kernel"
        cost = d.min(axis=1) if one_kernel else np.einsum("ki,ki->k", found["um"], d)
        x, codes = scaler.split(found["x"]) if fill else (None, None)
        fitness = -cost if choices.fills else -cost * cover
        return Scores(u, d, oddness, fitness, found.get("typical"), x, codes)
