"""Refitting the imputation model under bootstrap weights."""

from functools import partial

import numpy as np

from gapmeans.blocks import sampling
from gapmeans.blocks.local import Blocks
from gapmeans.mixture import ellipsoids, em
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.model import Mixture

_ROWS = 4096
_CLOSER = 0.01
"""Of the fit's tolerance. The weights move the distributions only a little, and all of that
counts."""


def with_filler_refitted(
    mixture: Mixture, blocks: Blocks, label_penalty: float, max_iter: int, tol: float
) -> Mixture:
    """The mixture, filling from its own clusters alone after EM on some scaled rows."""
    filling, params = mixture.filling, mixture.filling.models[0]
    seen, width = blocks.map(filling.transform.apply), params.centres.shape[1]
    floor = ellipsoids.floors(sampling.draw(seen, _ROWS, 0, 0)[0].x)
    setting = em.Setting(floor, params.shares @ params.probabilities, params.sizes, label_penalty)
    pooling = np.inf if mixture.structure in ("shared", "shared-diagonal") else width / 2 + 2
    shape = Structure("full", type(params.scales), pooling)
    ready = seen.map(partial(ellipsoids.prepare, params.sizes)).keep()
    refitted = em.fit(ready, params, shape, setting, max_iter, tol * _CLOSER).params
    return mixture._replace(filling=filling._replace(models=(refitted,)))
