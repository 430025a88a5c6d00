"""Refitting the imputation model under bootstrap weights."""

from functools import partial

import numpy as np

from gapmeans.blocks import sampling
from gapmeans.blocks.local import Blocks
from gapmeans.blocks.rows import Rows
from gapmeans.mixture import ellipsoids, em, relations
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.model import Mixture

_ROWS, _RELATED_ROWS = 4096, 20_000
_CLOSER = 0.01
"""Of the fit's tolerance. The weights move the distributions only a little, and all of that
counts."""
_PRIOR_ROWS = 1.0
"""On a level's shift. To shrink it helps a single fill, but would shrink an effect in the draws."""


def _some(rate: float, rows: Rows) -> Rows:
    """The same rows whatever their weights, which they keep."""
    return rows.take(sampling.lottery(rows.start + np.arange(len(rows.x)), 0) < rate)


def _n_rows(rows: Rows) -> int:
    return len(rows.x)


def with_filler_refitted(
    mixture: Mixture, blocks: Blocks, label_penalty: float, max_iter: int, tol: float
) -> Mixture:
    """The mixture, filling from its own clusters alone after EM on some scaled rows."""
    filling, params = mixture.filling, mixture.filling.models[0]
    seen, width = blocks.map(filling.transform.apply), params.centres.shape[1]
    floor = ellipsoids.floors(sampling.draw(seen, _ROWS, 0, 0)[0].x)
    setting = em.Setting(floor, params.shares @ params.probabilities, params.sizes, label_penalty)
    pooling = np.inf if mixture.structure in ("shared", "shared-diagonal") else width + 2
    shape = Structure("full", type(params.scales), pooling)
    ready = seen.map(partial(ellipsoids.prepare, params.sizes)).keep()
    refitted = em.fit(ready, params, shape, setting, max_iter, tol * _CLOSER).params
    if related := filling.relations:
        rate = _RELATED_ROWS / sum(seen.gather(_n_rows))
        rows = Rows.join(seen.gather(partial(_some, rate)))
        # Each set of weights draws the missing categories afresh.
        rng = np.random.default_rng(np.frombuffer(refitted.probabilities.tobytes(), np.uint32))
        given = rows, related.population, refitted, shape, setting, rng
        related = relations.fitted(*given, _PRIOR_ROWS)
    return mixture._replace(filling=filling._replace(models=(refitted,), relations=related))
