"""The online mixture on a reservoir of rows: its first fit, and its periodic reviews for change."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import outliers, sampling
from gapmeans.blocks.local import LocalBlocks
from gapmeans.blocks.rows import Rows, unlabelled
from gapmeans.blocks.task import Support, Task
from gapmeans.data.schema import Schema
from gapmeans.errors import InputError
from gapmeans.messages import Option
from gapmeans.mixture import em, predictive, surprise
from gapmeans.mixture.covariances import Diagonal, Full, Scales, Structure
from gapmeans.mixture.em import Params, Setting
from gapmeans.mixture.model import Mixture, remoteness
from gapmeans.mixture.selection import fillers
from gapmeans.mixture.selection.explorer import Explorer, entropy
from gapmeans.mixture.selection.request import Request
from gapmeans.mixture.selection.rules import DOFS, ROUGH
from gapmeans.mixture.selection.scales import Candidates
from gapmeans.mixture.selection.search import select_and_fit
from gapmeans.stream.learning import decisions
from gapmeans.stream.learning.intake import as_table
from gapmeans.stream.learning.mixture_regimes import APART, Trials, places, separations
from gapmeans.stream.learning.regimes import LEAST_ROWS
from gapmeans.stream.learning.scaling import carry, column_map, is_flat, origins, rescale
from gapmeans.stream.learning.state import Event, MixtureFit, MixtureSettings
from gapmeans.stream.learning.stepwise import Running, dense
from gapmeans.stream.learning.stuck import of_regimes, stuck_values
from gapmeans.transforms.coding import Coding
from gapmeans.transforms.missingness import MissingnessModel, Transform
from gapmeans.transforms.scaling import Scaler, likeliest

_SWEEPS, _TOL = 30, 1e-3
_CRISP = 0.01
"""If rows' memberships have less entropy than this, the clusters need no second opinion."""
_DRAWN_ROWS = 2000


def _task(rows: Rows, sizes: NDArray, settings: MixtureSettings) -> Task:
    variance, effort = np.ones(rows.x.shape[1] + sizes.sum()), (settings.n_init, _SWEEPS, _TOL, 1)
    counts, support = variance * len(rows.x), Support.everywhere(rows.x.shape[1])
    given = LocalBlocks.of(rows), rows, len(rows.x), sizes, variance, counts, 0
    return Task(*given, *effort, settings.random_state, support)


def _explorer(rows: Rows, sizes: NDArray, settings: MixtureSettings) -> tuple[Task, Explorer]:
    task = _task(rows, sizes, settings)
    return task, Explorer.of(task, None)


def _structure(explorer: Explorer, settings: MixtureSettings) -> Structure:
    """A cluster may be founded on ten rows, so it leans on the common covariance for longer.

    With few columns it need not, and that would blur thin clusters into each other.
    """
    shape = explorer.shape(
        "diagonal" if explorer.wide and settings.structure != "spherical" else settings.structure
    )
    size = explorer.p + 2
    return shape._replace(pooling=max(shape.pooling, min(size / 5, 2.0) * size))


def _form(shape: Structure) -> type[Scales]:
    return Diagonal if shape.form is Diagonal else Full


def _searched(task: Task, trials: Trials, count: int, like: Params) -> Running:
    """The clusters that a batch fit finds. With too few different rows, some have none."""
    rows, found = task.sample, len(sampling.distinct(task.sample, count).x)
    u = np.zeros((len(rows.x), count))
    u[:, 0] = 1.0
    if found > 1:
        plain = Request(found, temperature=1.0, log_columns=False, select_columns=False)
        plain = plain._replace(gaps="random", tune_fills=False)
        mixture = select_and_fit(task._replace(tol=ROUGH), plain)[0].params
        u[:, :found] = mixture.score(rows, 0.0, False, False).memberships
    return trials.settled(trials.from_partition(u, like), _SWEEPS)


def _support(scaler: Scaler, task: Task) -> Support:
    """As in a batch fit, a column of one sign keeps it.

    A pile on zero is learnt as plain numbers here, so the uncut distribution has the right mean
    already.
    """
    whole_line, none = Support.everywhere(len(scaler.used))
    limits, none = scaler.transform_centres(scaler.plausible(whole_line)), none[:, scaler.used]
    piles = fillers.support(task._replace(support=Support(limits, none))).heaps
    return Support(np.where(np.isnan(piles), limits, whole_line[:, scaler.used]), none)


def _measured(fit: MixtureFit, rows: Rows, wild: float) -> MixtureFit:
    """The fit with its cutoffs and alarms taken from some rows."""
    u, report = predictive.posterior(rows, fit.running.params)
    distances, _, cover = remoteness(rows, u, report.q)
    cutoffs, labels = outliers.cutoffs(distances, u, cover), u.argmax(axis=1)
    scores = outliers.scores(distances, u, cover, cutoffs)
    alarms = decisions.alarms(np.maximum(scores, report.background), labels, len(cutoffs))
    fit = fit._replace(cutoffs=cutoffs, alarms=np.minimum(alarms, 0.5))
    limit = surprise.limit(rows, fit.running.params, fit.mixture.surprise_rows)
    return fit._replace(allowance=decisions.allowance(wild), surprise=limit)


def _new_fit(
    coding: Coding,
    scaler: Scaler,
    transform: Transform,
    support: Support,
    running: Running,
    shape: Structure,
    setting: Setting,
) -> MixtureFit:
    """A fit that is yet to be measured."""
    homes, stuck = places(running.params), np.full(len(coding.kinds), np.nan)
    unknown, claimed = np.empty(0), np.zeros(len(homes), bool)
    given = coding, scaler, transform, support, running, shape, setting
    limits = np.full((len(stuck), 2), np.nan)
    return MixtureFit(*given, unknown, unknown, homes, claimed, 0.0, 1.0, stuck, limits)


def _blank(count: int, explorer: Explorer, shape: Structure) -> Params:
    p, setting = explorer.p, explorer.setting
    probabilities, scales = np.tile(setting.frequencies, (count, 1)), _form(shape).unit(count, p)
    shares = np.full(count, 1 / count)
    return Params(shares, np.zeros((count, p)), scales, probabilities, setting.sizes, DOFS[0], 0.0)


def _best_transform(rows: Rows, u: NDArray, task: Task) -> Transform:
    """The columns' scales, by a batch fit's test within these clusters."""
    return Transform(Candidates(rows, task.rng(13)).best(u), MissingnessModel.none())


def _first_fit(
    rows: Rows, sizes: NDArray, settings: MixtureSettings, row: int
) -> tuple[Trials, Running]:
    task, explorer = _explorer(rows, sizes, settings)
    shape, count = _structure(explorer, settings), settings.n_clusters
    trials = Trials(rows, shape, explorer.setting, task.rng(row))
    return trials, _searched(task, trials, count, _blank(count, explorer, shape))


def begin(
    met: Schema, table: NDArray, limits: NDArray | None, settings: MixtureSettings, row: int
) -> tuple[MixtureFit, list[Event]]:
    """The first model, from the warm-up's rows. Its clusters go largest first."""
    schema, scaler, rows, wild = rescale(met, table, settings, None, limits)
    sizes = scaler.sizes[scaler.sizes > 0]
    task = _task(rows, sizes, settings)
    trials, running = _first_fit(rows, sizes, settings, row)
    transform = _best_transform(rows, trials.memberships(running.params), task)
    if len(transform.log_scale.columns):
        trials, running = _first_fit(transform.apply(rows), sizes, settings, row)
    running = running.select(np.argsort(-running.sums.mass, kind="stable"))
    units = Coding(schema), scaler, transform, _support(scaler, task)
    fit = _new_fit(*units, running, trials.shape, trials.setting)
    columns = column_map(schema, scaler, table.shape[1])
    return _measured(fit, trials.rows, wild), decisions.left_out(schema, columns, row)


def _on_all_columns(mixture: Mixture) -> tuple[Transform, Params]:
    """A batch fit's clusters as they fill gaps, each under the number that its centre would get."""
    params = mixture.filling.models[0]
    if params.clusters is not None:
        said = "This model's clusters have several ellipsoids each. A stream can score by it, but "
        raise InputError(said, "learns only one fitted with ", Option("components", 1, True), ".")
    if len(params.shares) != len(mixture.cutoffs):  # Fills do without clusters of a row or two.
        if mixture.rest:
            raise InputError("A cluster of this model has too few rows to go on from. Fit fewer.")
        return mixture.transform, mixture.params
    centres = Rows.of(mixture.filling.transform.log_scale.undo(params.centres))
    rows = centres._replace(codes=likeliest(params.probabilities, params.sizes))
    order = _matched(mixture.score(rows, 0.0, False, False).memberships.T)
    return mixture.filling.transform, em.select(params, order)


def _matched(shared: NDArray) -> NDArray:
    """For each row of a square table a column of its own, so that they share most."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

    return linear_sum_assignment(shared, maximize=True)[1]


def resume(
    coding: Coding, scaler: Scaler, mixture: Mixture, n_rows: int, settings: MixtureSettings
) -> MixtureFit:
    """A stream's fit from a batch one of `n_rows` rows. Rows drawn from it stand in for those."""
    filling, rng = mixture.filling, np.random.default_rng(settings.random_state)
    transform, params = _on_all_columns(mixture)
    shape = _DRAWN_ROWS, params.centres.shape[1]
    codes = np.full((_DRAWN_ROWS, len(params.sizes)), -1, np.int32)
    rows = predictive.draw(
        Rows(np.full(shape, np.nan), codes, unlabelled(_DRAWN_ROWS)), params, rng
    )
    explorer = _explorer(rows, params.sizes, settings)[1]
    structure = _structure(explorer, settings)
    params = params._replace(scales=_form(structure).of(dense(params)))
    running = Running.of(params, n_rows, explorer.setting.floor)
    given = coding, scaler, transform, filling.support, running
    fit = _new_fit(*given, structure, explorer.setting)
    fit = fit._replace(claimed=~fit.claimed, earlier_rows=n_rows)
    return _measured(fit, rows, 0.0)


def _carried(old: MixtureFit, schema: Schema, scaler: Scaler, rows: Rows, width: int) -> MixtureFit:
    """The fit in new units. A column that has just entered starts uncorrelated with the others."""
    columns, before = column_map(schema, scaler, width), column_map(old.schema, old.scaler, width)
    (params, sums), p = old.running, int(scaler.used.sum())
    was, log_scale = origins(columns, before), old.transform.log_scale
    logged = np.flatnonzero(np.isin(was, log_scale.columns))
    most = np.fmax.reduce(np.vstack([log_scale.most, rows.x[:, logged] * log_scale.sign]))
    transform = old.transform._replace(log_scale=log_scale._replace(columns=logged, most=most))
    x = scaler.indicators(transform.apply(rows.at_limits())).x
    centres, homes = (
        decisions.completed(carry(of, columns, before), x) for of in (places(params), old.homes)
    )
    known, source = np.flatnonzero(was[:p] >= 0), was[:p][was[:p] >= 0]
    stretch, count = before.spread[source] / columns.spread[known], len(centres)
    scales = _form(old.shape).unit(count, p)
    if isinstance(scales, Diagonal):
        second = scales[0][:, None] * sums.mass[:, None, None]
        second[..., known] = sums.second[..., source] * stretch**2
    else:
        second = scales[0] * sums.mass[:, None, None]
        kept = sums.second[:, source[:, None], source]
        second[:, known[:, None], known] = kept * np.outer(stretch, stretch)
    counts = centres[:, p:] * np.sqrt(2) * sums.mass[:, None]
    sums = sums._replace(first=np.zeros((count, p)), second=second, counts=counts.clip(0))
    sizes = scaler.sizes[scaler.sizes > 0]
    running = Running(params._replace(centres=centres[:, :p], scales=scales, sizes=sizes), sums)
    return old._replace(
        coding=Coding(schema),
        scaler=scaler,
        transform=transform,
        running=running,
        homes=homes,
    )


def _rescaled(
    old: MixtureFit, met: Schema, table: NDArray, settings: MixtureSettings
) -> tuple[MixtureFit, Rows, float]:
    """The fit in the pool's units, the pool in them, and the share of rows with wild cells.

    One that began as a batch fit keeps its columns and units, and only widens its fences.
    """
    if not old.earlier_rows:
        schema, scaler, rows, wild = rescale(met, table, settings, old, old.intervals(table))
        return _carried(old, schema, scaler, rows, table.shape[1]), rows, wild
    inner, coded = old.coding.inner, old.coded(table)
    own = rescale(inner, as_table(inner, coded.at_limits()), settings, None)[1]
    low, high, scaler = old.scaler.low, old.scaler.high, old.scaler
    if len(own.used) == len(low):
        low = np.where(own.used & (own.least < low), own.low, low)
        high = np.where(own.used & (own.most > high), own.high, high)
        scaler = replace(scaler, low=low, high=high)
    rows, beyond = scaler.transform(coded), scaler.wild_cells(coded.x).any(axis=1)
    rows = rows.take(~beyond & (rows.observed() > 0))
    return old._replace(scaler=scaler), rows, float(beyond.mean())


def _challenged(task: Task, trials: Trials, fitted: Running) -> tuple[Running, list[int]]:
    """A fresh search, if it is clearly likelier, and the clusters whose rows mostly differ then."""
    count = len(fitted.params.shares)
    u = trials.memberships(fitted.params)
    if fitted.sums.mass.min() >= LEAST_ROWS and entropy(u) < _CRISP:
        return fitted, []
    rival = _searched(task, trials, count, fitted.params)
    if trials.likelihood(rival) - trials.likelihood(fitted) < trials.charge:
        return fitted, []
    then, now = np.eye(count)[u.argmax(axis=1)], np.eye(count)[trials.labels(rival.params)]
    order = _matched(shared := then.T @ now)
    strangers = 2 * shared[np.arange(count), order] < now.sum(axis=0)[order]
    return rival.select(order), np.flatnonzero(strangers).tolist()


def _moves(
    trials: Trials, fit: MixtureFit, learnt: Running, settings: MixtureSettings
) -> tuple[Running, list[int]]:
    """Make take-overs and births until none is called for: the mixture, and what is new in it.

    `learnt` is the fit's mixture as it was before this pool gave it its units and floors.
    """
    running, moved = fit.running, list[int]()
    while True:
        now = _measured(fit._replace(running=running), trials.rows, 0.0) if moved else fit
        scores = now.entered.score(trials.rows, 0.0, False, False)
        sizes = running.sums.mass.copy()
        sizes[: len(fit.claimed)] = fit.running.sums.mass
        claimed = decisions.with_claims(fit.claimed, len(sizes), moved)
        claims = decisions.claims(sizes, claimed, bool(fit.earlier_rows), settings)
        move = trials.move(
            running, scores.outlier_scores > 0.5, claims, running if moved else learnt
        )
        if move is None or move.cluster in moved:
            return running, moved
        running, moved = move.fitted, [*moved, move.cluster]


def review(
    old: MixtureFit,
    met: Schema,
    pool: NDArray,
    whole: bool,
    challenge: bool,
    settings: MixtureSettings,
    row: int,
    stuck: NDArray | None = None,
) -> tuple[MixtureFit, list[Event]]:
    """Rescale, take in new columns, give new regimes a cluster, and measure the fences again.

    A cluster that this leaves undisturbed keeps its sums; the others are fitted to the pool. If
    that is the `whole` stream, all are, and the columns' scales are chosen again. With that or
    `challenge`, a fresh search may replace them.
    """
    stuck = stuck_values(old, pool) if stuck is None else stuck
    table = np.where(pool == stuck, np.nan, pool)
    if not (table == table).any():
        return old, []
    fit, plain, wild = _rescaled(old, met, table, settings)
    if not len(plain.x):
        return old, []
    rows = fit.transform.apply(plain)
    task, explorer = _explorer(rows, fit.running.params.sizes, settings)
    setting, shape = explorer.setting, fit.shape
    carried = fit.running.updated(shape, setting)
    fit = fit._replace(running=carried, setting=setting, stuck=stuck)
    if not old.earlier_rows:
        fit = fit._replace(support=_support(fit.scaler, task._replace(sample=plain)))
    trials, count = Trials(rows, shape, setting, task.rng(row)), len(fit.cutoffs)

    refit = whole or is_flat(old)
    running, moved = _moves(trials, fit, old.running, settings)
    if refit or challenge:
        best, strangers = _challenged(task, trials, settled := trials.settled(running, _SWEEPS))
        refit |= best is not settled
        running = best if refit else running
        moved += [cluster for cluster in strangers if cluster not in moved]
    running = running.select(decisions.renumbered(places(running.params), fit.homes, moved))
    if moved and (inlying := of_regimes(fit._replace(running=running), pool, moved)).any():
        stuck = np.where(inlying, np.nan, stuck)
        return review(old, met, pool, whole, challenge, settings, row, stuck)
    if moved or refit:
        then, now = trials.labels(carried.params), trials.labels(running.params)
        total = len(running.params.shares)
        kept = ~(decisions.disturbed(then, now, total, moved) | refit)
        kept[decisions.uprooted(places(running.params), fit.homes, old.claimed, moved)] = True
        running = running.joined(carried).select(np.arange(total) + kept * total)
        running = running.updated(shape, setting)

    def distinct(cluster: int, heir: int) -> bool:
        return bool(separations(running, cluster)[heir] > APART)

    homes, moved = decisions.rehomed(places(running.params), fit.homes, moved, distinct, settings)
    events = [decisions.announcement(row, cluster, cluster >= count) for cluster in moved]
    if not old.earlier_rows:
        now_in, before = (column_map(of.schema, of.scaler, pool.shape[1]) for of in (fit, old))
        events += decisions.taken_in(fit.schema, now_in, before, row)
    claimed = decisions.with_claims(old.claimed, len(homes), moved)
    fit = fit._replace(running=running, homes=homes, claimed=claimed)
    if whole:
        fit = _on_best_scales(fit, plain, settings)
    return _measured(_forgetting(fit, settings.forget), fit.transform.apply(plain), wild), events


def _on_best_scales(fit: MixtureFit, rows: Rows, settings: MixtureSettings) -> MixtureFit:
    """The same clusters of all the stream's rows, fitted again if a column has or needs a log."""
    params = fit.running.params
    u = predictive.posterior(fit.transform.apply(rows), params)[0]
    transform = _best_transform(rows, u, _task(rows, params.sizes, settings))
    if not (len(transform.log_scale.columns) or len(fit.logged)):
        return fit
    task, explorer = _explorer(transform.apply(rows), params.sizes, settings)
    trials = Trials(task.sample, fit.shape, explorer.setting, task.rng(0))
    running = trials.settled(trials.from_partition(u, params), _SWEEPS)
    homes = places(running.params)
    return fit._replace(transform=transform, running=running, setting=trials.setting, homes=homes)


def _forgetting(fit: MixtureFit, forget: float) -> MixtureFit:
    """The fit with no more weight than it could remember."""
    share = 1 / max((1 - forget) * fit.running.sums.mass.sum(), 1.0)
    return fit._replace(running=fit.running.faded(share))
