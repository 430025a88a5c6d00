"""The whole search, in order: scales, the columns to look in, count, structure, and fillers."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.engine.blocks import outliers
from gapmeans.engine.blocks.iterate import Fit
from gapmeans.engine.blocks.task import Task
from gapmeans.engine.columns.warp import Warp
from gapmeans.engine.mixture import laws
from gapmeans.engine.mixture.covariances import Diagonal, LowRank
from gapmeans.engine.mixture.em import Params
from gapmeans.engine.mixture.lens import Lens
from gapmeans.engine.mixture.model import Filling, Mixture, only, remoteness
from gapmeans.engine.mixture.search import (
    calibration,
    counts,
    fillers,
    gaps,
    hidden,
    labels,
    relevance,
    rules,
    structures,
)
from gapmeans.engine.mixture.search.explorer import Explorer
from gapmeans.engine.mixture.search.gaps import Missingness, Stated
from gapmeans.engine.mixture.search.scales import learn_lens
from gapmeans.engine.mixture.search.structures import Choice


class Wishes(NamedTuple):
    """The settings of `FuzzyMixture` that the engine reads."""

    structure: str = "auto"
    gaps: Stated = "auto"
    trust: float = 0.0
    tune_fills: bool = True
    relevance: bool = True
    """Whether columns that do not tell the clusters apart are kept out of them."""
    scales: bool = True
    """Whether columns may get scales of their own."""
    temperature: float | None = None
    tail: float | None = None
    """These two are learnt unless given."""


def learn(
    task: Task, count: int | None, wishes: Wishes, missingness: Missingness | None = None
) -> tuple[Fit, counts.Verdict | None]:
    """Fit a `Mixture`. Its count and its `missingness` are found unless they are given."""
    whole = Explorer.of(task, count or 1, wishes.trust)
    low_gaps, doubts, reach = missingness or gaps.of_task(task, wishes.gaps)
    lens = Lens(Warp.none(), low_gaps)
    if wishes.scales:
        lens = learn_lens(task, lens.low_gaps, count, wishes.trust, whole)
        bounded = low_gaps.as_bounds(task.sample)
        lens = lens._replace(warp=hidden.with_logarithms(lens.warp, bounded, task.support))
    if (seen := lens.task(task)).sample is not task.sample:
        whole = Explorer.of(seen, count or 1, wishes.trust)
    kept, part, choice, verdict = _search(seen, whole, count, wishes)
    entered = seen._replace(
        blocks=seen.blocks.map(partial(only, kept)),
        sample=only(kept, seen.sample),
        sizes=part.setting.sizes,
    )
    guesses = None
    if seen.sample.bounds is not None:
        u = laws.posterior(entered.sample, choice.params, wishes.trust)[0]
        plain = task.with_empty_rows() if len(low_gaps.columns) else task.sample
        guesses, spans = hidden.guesses(plain, lens, u, task.support, task.rng(16))
        reach = np.array([np.fmin(reach[0], spans[0]), np.fmax(reach[1], spans[1])])
    if guesses is not None:
        again = Explorer(seen.sample, whole.setting, task.threads, guesses).with_columns(kept)
        choice = choice._replace(params=again.fit(u, choice.shape, choice.params.tail).params)
    fit = structures.finish(entered, choice)
    u, report = laws.posterior(entered.sample, fit.params)
    every = Explorer(seen.sample, whole.setting._replace(trust=0.0), task.threads, guesses)
    importances = np.zeros(len(kept))
    importances[kept] = relevance.importances(entered.sample, entered.sizes, u)
    own = fit.params if kept.all() else None
    temperature = 1.0 if task.n_classes else wishes.temperature
    filling = _filling(task, every, lens, own, u, choice, wishes)
    mixture = Mixture(
        "low-rank" if choice.shape.form is LowRank else choice.shape.name,
        lens,
        importances,
        fit.params,
        None if own else _common_law(every.with_columns(~kept), fit.params.tail),
        temperature or calibration.temperature(part, fit.params, choice.shape, task.n_rows),
        outliers.cutoffs(*remoteness(entered.sample, u, report.q)),
        filling._replace(doubts=doubts, reach=None if np.isnan(reach).all() else reach),
    )
    verdict = verdict and verdict.shifted(lens.log_slopes(task.sample).mean(), lens.n_parameters())
    return fit._replace(params=mixture), verdict


def _search(
    task: Task, whole: Explorer, count: int | None, wishes: Wishes
) -> tuple[NDArray, Explorer, Choice, counts.Verdict | None]:
    """The relevant columns, the sample in them, and its mixture."""
    verdict = hint = None
    every = kept = linked = np.ones(whole.width, bool)
    if selects := wishes.relevance and whole.width > 1 and count != 1:
        linked = relevance.links(whole.rows, task.sizes)
        kept = _view(task, whole, count, linked)
    part = whole.with_columns(kept)
    if count is None:
        verdict, hint = counts.by_information(task, part)
        count = verdict.n_clusters
        if part.sketch is not whole:  # What the trials left out has one law under every count.
            seen, left = part.sketch.single, whole.one
            added = left.params.n_parameters() - seen.params.n_parameters()
            verdict = verdict.shifted((seen.objective - left.objective) / whole.n, added)

    def chosen(part: Explorer, hint: NDArray | None) -> Choice:
        if count == task.n_classes:
            return labels.choose(task, part, count, wishes.structure)
        return structures.choose(task, part, count, wishes.structure, hint, wishes.tail)

    if count == 1:
        return every, whole, chosen(whole, None), verdict
    choice = chosen(part, hint)
    if selects:
        u = part.partition(choice.params)
        found = relevance.relevant(whole.rows, task.sizes, u, linked)
        if found.any() and (found != kept).any():
            kept, part = found, whole.with_columns(found)
            choice = chosen(part, None if task.n_classes else u)
    return kept, part, choice, verdict


def _view(task: Task, whole: Explorer, count: int | None, linked: NDArray) -> NDArray:
    """The columns to look for clusters in: all, or the linked group in which they gain the most."""
    views = [np.ones(whole.width, bool), *relevance.groups(linked)]
    tried = [count] if count else [k for k in (2, 3, 5) if 5 * k <= whole.n]

    def gain(view: int, count: int) -> float:
        sketch = (part := parts[view]).sketch
        start = structures.rough(task, part, count, None)
        fit = sketch.without_labels().likeliest(start, sketch.shape("shared"))
        added = (sketch.single.objective - fit.objective) / whole.n
        return float(added - (count - 1) * sketch.charge(whole.n))

    if len(views) == 1 or not tried:
        return views[0]
    parts = [whole.with_columns(view) for view in views]
    gains = np.array([max(gain(view, k) for k in tried) for view in range(len(views))])
    return views[gains.argmax()] if gains.max() > 0 else views[0]


def _common_law(others: Explorer, tail: float) -> Params:
    """One cluster, of the columns that do not tell the clusters apart."""
    name = "diagonal" if others.p < 2 else "low-rank" if others.p > rules.MANY_COLUMNS else "shared"
    return others.fit(np.ones((others.n, 1)), others.shape(name), tail, 8).params


def _filling(
    task: Task,
    every: Explorer,
    lens: Lens,
    own: Params | None,
    u: NDArray,
    choice: Choice,
    wishes: Wishes,
) -> Filling:
    """`own` has the clusters' laws, if those cover every column."""
    shape = choice.shape
    # Fills gain from correlations that the clusters do without.
    if own is None or (wishes.tune_fills and shape.form is Diagonal):
        shape = every.shape("low-rank" if every.p > rules.MANY_COLUMNS else "shrunk", u.shape[1])
        own = every.fit(u, shape, choice.params.tail, sweeps=3).params
    if not wishes.tune_fills:
        return Filling(lens, (own,), np.ones(every.p), fillers.support(task))
    factored = every.wide or (choice.shape.form is LowRank and every.p > rules.MANY_COLUMNS)
    return Filling(lens, *fillers.refine(task, every, own, shape, factored), fillers.support(task))
