"""All that is particular to c-means in a stream: its row loop, and its fits to a sample of rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import outliers, sampling
from gapmeans.blocks.local import LocalBlocks
from gapmeans.blocks.means import column_means
from gapmeans.blocks.rows import Rows, coverage
from gapmeans.blocks.task import Task
from gapmeans.cmeans import fuzzifier
from gapmeans.cmeans.rules import Choices, Params, evaluate, sharing, typical_distances
from gapmeans.cmeans.search import Free, Search
from gapmeans.simd.compiling import specialised
from gapmeans.simd.lanes import WIDE, aligned
from gapmeans.stream.kernels.cmeans import Clusters, Plan, Work, run
from gapmeans.stream.kernels.rows import ColumnMap
from gapmeans.stream.learning import decisions
from gapmeans.stream.learning.regimes import LEAST_ROWS, Survey
from gapmeans.stream.learning.state import Settings, StreamFit

_SWEEPS, _TOL = 100, 1e-3
_PRIOR_MASS, _MOST_GAIN = 1.0, 8.0
"""A gain is drawn towards 1 as if this much weight had shown none, and is at most the second."""


def choices_of(settings: Settings, m: float | str) -> Choices:
    """The batch method that the stream follows."""
    m, missing, membership = 2.0 if m == "auto" else float(m), settings.missing, settings.membership
    return Choices(m, missing=missing, membership=membership, safeguards=settings.safeguards)


class RowLoop:
    """The compiled loop, with its arguments ready. It changes the clusters, pool and tally."""

    def __init__(
        self, fit: StreamFit, own: Settings, columns: ColumnMap, pool: NDArray, tally: NDArray
    ) -> None:
        (count, width), cells = fit.clusters.centres.shape, pool.shape[1]
        rounds = own.inner_steps if own.missing == "optimal" else 0
        gated = own.safeguards or own.grow
        plan = Plan(rounds, own.accelerated, own.forget, gated, fit.allowance, fit.floor)
        rule = sharing(choices_of(own, fit.m))
        anchor = Clusters(*(array.copy() for array in fit.clusters))
        self._arguments = plan, rule, columns, fit.clusters, anchor, pool, tally
        shapes = (3, width), (2, width, WIDE), (6, count, WIDE), (cells,), (3, count)
        self._work = Work(*(aligned(*shape) for shape in shapes))
        for array in self._work:
            array.fill(1.0)
        self._count, self._width, self._answers = count, width, 2 + count * (1 + rule.possibilistic)
        self._row = np.empty((1, cells))
        self._take_row: Any = None

    def take(self, rows: NDArray, learn: bool, fill: bool) -> tuple[Any, ...]:
        """Take rows until a review is due: their labels, memberships, outlier scores, typicalities
        or None, and with `fill` their completed cells."""
        out = np.empty((len(rows), self._answers + self._width * fill))
        # Scratch space of its own, so that threads may ask at the same time.
        work = self._work if learn else Work(*(array.copy() for array in self._work))
        out, end = out[: run(rows, learn, *self._arguments, work, out)], 2 + self._count
        t = out[:, end : self._answers] if self._answers > end else None
        return out[:, 0].astype(np.int64), out[:, 2:end], out[:, 1], t, out[:, self._answers :]

    def learn_row(self, cells: list[float]) -> None:
        """Learn one row, and answer nothing."""
        self._row[0] = cells
        if self._take_row is None:  # Finding so many arguments' types costs more than the row.
            arguments = self._row, True, *self._arguments, self._work, np.empty((1, self._answers))
            self._take_row = partial(specialised(run, *arguments), *arguments)
        self._take_row()


def _first_m(x: NDArray) -> float:
    """The fuzzifier that a batch fit of the sample would try first."""
    return fuzzifier.below_collapse(x - column_means(x))


def _fit_centres(
    x: NDArray, choices: Choices, auto: bool, start: NDArray | int, n_init: int, seed: int
) -> tuple[Choices, NDArray]:
    """Fit a sample in batch, from given centres or for a count; with `auto`, choose m as well.

    With fewer distinct rows than clusters, some centres coincide until a regime needs them. The
    fit is always safeguarded, since the published possibilistic one merges its centres.
    """
    count = start if isinstance(start, int) else len(start)
    mean = column_means(x)
    rows = Rows.of(x - mean)
    few = sampling.distinct(rows, count + 1).x
    if len(few) < max(count, 2):
        spare = np.nan_to_num(few[np.minimum(np.arange(count), len(few) - 1)]) + mean
        return choices, spare if isinstance(start, int) else start
    variance, counts = column_means(rows.x**2), np.maximum((x == x).sum(axis=0), 1)
    effort = n_init, _SWEEPS, _TOL, 1, seed
    task = Task(LocalBlocks.of(rows), rows, len(x), counts[:0], variance, counts, 0, *effort)
    m = _first_m(x) if auto else choices.m
    guarded = replace(choices, m=m, safeguards=True)
    init = "seeded" if isinstance(start, int) else start - mean
    fit, guarded, _ = Search(task, guarded, Free(m=auto), count, init).fit()
    return replace(choices, m=guarded.m), fit.params.centres + mean


def measure(x: NDArray, settings: Settings, m: float, centres: NDArray) -> Clusters:
    """The clusters round `centres`, as if the sample were all that they had learnt.

    μ_i is the median partial distance of the rows nearest to i; A = N = Σa; and R = μN. There is
    no more mass than a stream that forgets could hold: 1/(1 − λ) rows in all.
    """
    (count, width), seen, choices = centres.shape, x == x, choices_of(settings, m)
    bandwidths = np.ones(count)
    if choices.membership == "possibilistic":
        bandwidths = np.maximum(typical_distances(x, centres)[0], 1e-300)
    found = evaluate(Rows.of(x), choices, Params(centres, bandwidths=bandwidths))
    d, u, cover = found["d"], found["u"], seen.mean(axis=1)
    labels = u.argmax(axis=1)
    mass = found["um"].T @ (np.ones(x.shape) if choices.fills else seen)
    remoteness = d[np.arange(len(x)), labels] * np.sqrt(cover)
    sizes = np.bincount(labels, minlength=count).astype(np.float64)
    alarms = decisions.alarms(remoteness, labels, count)
    scatter, support = mass * bandwidths[:, None] / width, found["um"].sum(axis=0)
    cutoffs = outliers.cutoffs(d, u, cover)
    share = 1 / max(sizes.sum() * (1 - settings.forget), 1.0)
    mass, scatter, support = mass * share, scatter * share, support * share
    gains = np.ones(centres.shape)
    if settings.newton:
        gains = _gains(x, centres, m, found["um"], found["typical"], d)
    return Clusters(
        np.array(centres), mass, gains, scatter, bandwidths, support, cutoffs, alarms, sizes
    )


def _gains(x: NDArray, centres: NDArray, m: float, a: NDArray, t: NDArray, d: NDArray) -> NDArray:
    """The factors that make a possibilistic step Newton's.

    The weights a ∝ t^m follow a centre as it moves, and so do the filled cells, so a running mean
    vouches for its own early error. The slope of Σ a·e_j is not Σ a but Σ a·o_j·(1 − b·e_j²), where
    b = 2m(1 − t)/((m − 1)·d).
    """
    seen, cells = x == x, np.nan_to_num(x)
    b = a * 2 * m / (m - 1) * (1 - t) / np.maximum(d, 1e-300)
    squares = b.T @ cells**2 - 2 * centres * (b.T @ cells) + centres**2 * (b.T @ seen)
    mass = a.sum(axis=0)[:, None] + _PRIOR_MASS
    return 1 / np.clip((a.T @ seen - squares + _PRIOR_MASS) / mass, 1 / _MOST_GAIN, 1.0)


def first_fit(
    x: NDArray, settings: Settings, start: NDArray | int
) -> tuple[float, Clusters, float]:
    """Fit the warm-up's rows: m, the clusters, and Σ a·d.

    Under partial distances a row counts in that sum as much as it is observed.
    """
    search = settings.m == "auto", start, settings.n_init, settings.random_state
    choices, centres = _fit_centres(x, choices_of(settings, settings.m), *search)
    clusters = measure(x, settings, choices.m, centres)
    if isinstance(start, int):
        order = np.argsort(-clusters.sizes, kind="stable")
        clusters = Clusters(*(array[order] for array in clusters))
    found = evaluate(Rows.of(x), choices, Params(clusters.centres, bandwidths=clusters.bandwidths))
    cover = 1.0 if choices.fills else coverage(x)
    return choices.m, clusters, float(((found["um"] * found["d"]).sum(axis=1) * cover).sum())


def refit(
    survey: Survey, centres: NDArray, settings: Settings, m: float, disturbed: bool
) -> tuple[float, NDArray]:
    """Fit the clusters that have rows in the pool, if they are `disturbed` or call for another m.

    A soft fit can draw the centre of a small group into a large one. Then m is lowered if it may
    be, and otherwise the centres stay where they are.
    """
    auto, choices = settings.m == "auto", choices_of(settings, m)
    if not (disturbed or (auto and settings.safeguards and _first_m(survey.x) != m)):
        return m, centres
    labels = survey.labels(centres)
    active, sizes = np.unique(labels, return_counts=True)
    fitted, choose = centres.copy(), auto
    while True:
        choices, fitted[active] = _fit_centres(survey.x, choices, choose, centres[active], 1, 0)
        stayed = np.bincount(labels[survey.labels(fitted) == labels], minlength=len(centres))
        gained = np.bincount(survey.labels(fitted), minlength=len(centres)) - stayed
        swamped = active[(sizes >= LEAST_ROWS) & (2 * gained[active] > stayed[active])]
        if not any(survey.stands_alone(centres, labels, i) for i in swamped):
            return choices.m, fitted
        if not auto or choices.m <= fuzzifier.HARDEST:
            return choices.m, centres.copy()
        choices, choose = replace(choices, m=fuzzifier.harder(choices.m)), False


def inherit(new: Clusters, old: Clusters, kept: NDArray, was: NDArray, stretch: NDArray) -> None:
    """Give the `kept` clusters their old sums. By column, `was` is its old place or −1, and
    `stretch` its old unit in new ones."""
    cells, learnt = np.ix_(kept, np.flatnonzero(was >= 0)), np.ix_(kept, was[was >= 0])
    new.mass[cells] = old.mass[learnt]
    new.scatter[cells] = old.scatter[learnt] * stretch[was >= 0] ** 2
    new.sizes[kept] = old.sizes[kept]


def aged(model: StreamFit, settings: Settings) -> StreamFit:
    """The model at a routine review: a safeguarded possibilistic one that forgets halves its mass.

    Typicality favours the rows near a centre, so early rows vouch for its early error.
    """
    if settings.newton or not (settings.safeguards and settings.typicalities):
        return model
    return model._replace(clusters=model.clusters._replace(mass=model.clusters.mass / 2))
