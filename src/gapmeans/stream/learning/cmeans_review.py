"""Online c-means on a reservoir of rows: its first fit, and its periodic reviews for change."""

from copy import deepcopy
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.means import column_means
from gapmeans.cmeans.model import CMeans
from gapmeans.data.schema import Schema
from gapmeans.stream.kernels.cmeans import Clusters
from gapmeans.stream.learning import cmeans, decisions
from gapmeans.stream.learning.regimes import Survey
from gapmeans.stream.learning.scaling import carry, column_map, is_flat, origins, rescale
from gapmeans.stream.learning.state import Event, Settings, StreamFit
from gapmeans.transforms.scaling import Scaler

_DRAWN_ROWS = 100


def _model(
    schema: Schema, scaler: Scaler, m: float, clusters: Clusters, x: NDArray, wild: float
) -> StreamFit:
    floor = max(1e-12 * float(column_means((x - column_means(x)) ** 2).sum()), 1e-300)
    allowance = decisions.allowance(wild)
    homes, claimed = clusters.centres.copy(), np.zeros(len(clusters.centres), bool)
    return StreamFit(
        schema, scaler, m, clusters, homes, claimed, allowance, floor, deepcopy(clusters)
    )


def begin(
    met: Schema, table: NDArray, settings: Settings, row: int
) -> tuple[StreamFit, list[Event], float]:
    """The first model and its cost on the warm-up's rows. Seeded clusters go largest first."""
    schema, scaler, rows, wild = rescale(met, table, settings, None)
    x = scaler.indicators(rows).x
    columns, init = column_map(schema, scaler, table.shape[1]), settings.init
    start: NDArray | int = settings.n_clusters
    if not isinstance(init, str):
        given = init[:, np.minimum(columns.source, init.shape[1] - 1)]
        given = np.where(columns.level < 0, given, given == columns.level)
        scaled = (given - columns.offset) / columns.spread
        start = np.where(columns.source < init.shape[1], scaled, 0)
    m, clusters, cost = cmeans.first_fit(x, settings, start)
    events = decisions.left_out(schema, columns, row)
    return _model(schema, scaler, m, clusters, x, wild), events, cost


def resume(
    schema: Schema, scaler: Scaler, fit: CMeans, n_rows: int, settings: Settings
) -> StreamFit:
    """A stream's fit from a batch one. Rows drawn round its centres stand in for its `n_rows`."""
    centres, rng = fit.params.centres, np.random.default_rng(settings.random_state)
    # A cutoff is about nine times the median squared distance.
    spreads = np.sqrt(fit.cutoffs / 9 / centres.shape[1])[:, None]
    x = np.vstack(centres + spreads * rng.normal(size=(_DRAWN_ROWS, *centres.shape)))
    found = cmeans.measure(x, settings._replace(forget=1.0), fit.choices.m, centres)
    share = n_rows / max(n_rows * (1 - settings.forget), 1.0) / len(x)
    sums = {name: getattr(found, name) * share for name in ("mass", "scatter", "support")}
    found = found._replace(**sums, cutoffs=fit.cutoffs, sizes=found.sizes * n_rows / len(x))
    model = _model(schema, scaler, fit.choices.m, found, x, 0.0)
    return model._replace(claimed=~model.claimed, earlier_rows=n_rows)


def _moves(
    survey: Survey, centres: NDArray, old: StreamFit, settings: Settings
) -> tuple[NDArray, list[int]]:
    """Make take-overs and births until none is called for: the centres, and which are new."""
    moved: list[int] = []
    while settings.safeguards or settings.grow:
        claimed = decisions.with_claims(old.claimed, len(centres), moved)
        sizes = np.append(old.clusters.sizes, np.zeros(len(centres)))[: len(centres)]
        sizes[moved] = np.inf
        move = survey.move(
            centres, decisions.claims(sizes, claimed, bool(old.earlier_rows), settings)
        )
        if move is None or move[0] in moved:
            break
        cluster, centres = move
        moved.append(cluster)
    return centres, moved


def review(
    old: StreamFit, met: Schema, pool: NDArray, whole: bool, settings: Settings, row: int
) -> tuple[StreamFit, list[Event]]:
    """Rescale, take in new columns, give new regimes a centre, and measure the fences again.

    A cluster that this leaves undisturbed keeps its centre and its mass; the others are fitted to
    the pool. So are all while the pool is still the `whole` stream, unless it is to be forgotten.
    """
    schema, scaler, rows, wild = rescale(met, pool, settings, old)
    x = scaler.indicators(rows).x
    columns, before = (column_map(*of, pool.shape[1]) for of in ((schema, scaler), old[:2]))
    was, count = origins(columns, before), len(old.clusters.centres)
    bare = not (settings.safeguards or settings.grow or settings.scale)
    if not len(x) or (bare and (was >= 0).all()):
        return old, []
    carried = decisions.completed(carry(old.clusters.centres, columns, before), x)
    survey = Survey(x, np.random.default_rng([settings.random_state, row]))
    centres, moved = _moves(survey, carried, old, settings)
    homes = decisions.completed(carry(old.homes, columns, before), x)
    centres = centres[decisions.renumbered(centres, homes, moved)]

    labels = survey.labels(centres)
    disturbed = decisions.disturbed(survey.labels(carried), labels, len(centres), moved)
    if is_flat(old) or (whole and settings.safeguards and settings.forget == 1):
        disturbed[labels] = True
    m, centres = cmeans.refit(survey, centres, settings, old.m, bool(disturbed.any()))
    disturbed[decisions.uprooted(centres, homes, old.claimed, moved)] = False
    kept = np.flatnonzero(~disturbed)
    centres[kept] = carried[kept]
    new = cmeans.measure(x, settings, m, centres)
    cmeans.inherit(new, old.clusters, kept, was, before.spread[was] / columns.spread)

    distinct = partial(survey.distinct, centres)
    homes, moved = decisions.rehomed(centres, homes, moved, distinct, settings)
    events = [decisions.announcement(row, cluster, cluster >= count) for cluster in moved]
    events += decisions.taken_in(schema, columns, before, row)
    claimed = decisions.with_claims(old.claimed, len(centres), moved)
    model = _model(schema, scaler, m, new, x, wild)
    return model._replace(homes=homes, claimed=claimed, earlier_rows=old.earlier_rows), events
