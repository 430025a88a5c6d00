"""Model selection: from what a user has stated, to a whole specification and a start for it.

In order: why cells are missing, the columns' scales, the relevant columns, the count, and the
structure. All of it runs on a sample. The start then depends on nothing but what was chosen and the
seed, so to state those choices gives the same fit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import Fit
from gapmeans.blocks.local import remembered
from gapmeans.blocks.task import Task
from gapmeans.mixture import em, predictive, specification
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.em import Params, Setting
from gapmeans.mixture.model import only
from gapmeans.mixture.selection import (
    counts,
    gaps,
    hidden,
    labels,
    maxima,
    relevance,
    rules,
    scales,
    structures,
    tuning,
)
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.gaps import Mechanisms
from gapmeans.mixture.selection.request import Request
from gapmeans.mixture.selection.structures import Choice
from gapmeans.mixture.specification import Specification
from gapmeans.transforms.logarithm import LogScale
from gapmeans.transforms.missingness import MissingnessModel, Transform


class Start(NamedTuple):
    """A mixture fitted to a sample, and how to go on fitting it."""

    params: Params
    shape: Structure
    setting: Setting
    starts: maxima.Starts | None = None
    """If it is the likeliest of many."""


class Selection(NamedTuple):
    """What was chosen, and from what."""

    specification: Specification
    start: Params
    count_search: counts.CountSearch | None
    """The counts that were compared, if none was stated."""
    samples: tuning.Samples
    choice: Choice
    starts: maxima.Starts | None


def select_and_fit(
    task: Task, request: Request, mechanisms: Mechanisms | None = None
) -> tuple[Fit, Selection]:
    """Select a model, fit it, and tune it into a whole `Mixture`."""
    chosen = select(task, request, mechanisms)
    fit = specification.fit(task, chosen.specification, chosen.start)
    given = chosen.specification, fit.params, chosen.samples
    temperature = request.temperature or (1.0 if task.n_classes else None)
    mixture = tuning.tuned(task, *given, temperature, request.tune_fills, request.robust)
    return fit._replace(params=mixture), chosen


def select(task: Task, request: Request, mechanisms: Mechanisms | None = None) -> Selection:
    """Make the choices that a request leaves open. `mechanisms` stands in for its `gaps`."""
    count, label_penalty = request.n_clusters, request.label_penalty
    whole = Explorer.of(task, count or 1, label_penalty)
    low_gaps, doubts, reach = mechanisms or gaps.of_task(task, request.gaps)
    transform = Transform(_log_scale(task, request, low_gaps, whole), low_gaps)
    if (seen := transform.task(task)).sample is not task.sample:
        whole = Explorer.of(seen, count or 1, label_penalty)
    subset, count_search = _search(seen, whole, request)
    (start, structure, setting, starts), kept = subset.start, subset.kept
    guesses = None
    if seen.sample.bounds is not None:
        u = predictive.posterior(only(kept, seen.sample), start, label_penalty)[0]
        plain = task.with_empty_rows() if len(low_gaps.columns) else task.sample
        guesses, spans = hidden.guesses(plain, transform, u, task.support, task.rng(16))
        reach = np.array([np.fmin(reach[0], spans[0]), np.fmax(reach[1], spans[1])])
    if guesses is not None and request.shrinkage:
        again = Explorer(seen.sample, whole.setting, task.threads, guesses).with_columns(kept)
        again = again.regularised(request.shrinkage)
        guessed = again.start(u, structure, start.dof)._replace(background=start.background)
        start = again.resume(guessed, structure).params
    every = Explorer(seen.sample, whole.setting._replace(label_penalty=0.0), task.threads, guesses)
    samples = tuning.Samples(every, subset.part, doubts, None if np.isnan(reach).all() else reach)
    stated = Specification(transform, kept, structure, setting)
    return Selection(stated, start, count_search, samples, subset.choice, starts)


def _log_scale(task: Task, request: Request, low: MissingnessModel, whole: Explorer) -> LogScale:
    if not (origins := request.log_columns):
        return LogScale.none()
    if origins is True:
        given = request.n_clusters, request.label_penalty, whole
        origins = scales.learn_transform(task, low, *given).log_scale.origins()
    log_scale = scales.from_origins(task, low, origins, request.extremes)
    stated = request.log_columns is not True
    return hidden.with_logarithms(log_scale, low.as_bounds(task.sample), task.support, stated)


class _Subset:
    """A count of clusters in some of the columns."""

    def __init__(self, task: Task, whole: Explorer, kept: NDArray, request: Request) -> None:
        assert request.n_clusters
        self.task, self.kept, self.request, self.count = task, kept, request, request.n_clusters
        self.part, self.by_labels = whole.with_columns(kept), self.count == task.n_classes

    @remembered
    def _partitions(self) -> structures.Partitions:
        return structures.Partitions(self.task, self.part, self.count)

    @remembered
    def choice(self) -> Choice:
        """The structure, the degrees of freedom and the weight of unlabelled rows."""
        request = self.request
        if self.by_labels:
            stated = request.structure, request.dof, request.unlabelled_weight
            return labels.choose(self.task, self.part, *stated)
        choice = structures.choose(self._partitions, request.structure, request.dof)
        return choice._replace(unlabelled_weight=request.unlabelled_weight or 1.0)

    @remembered
    def start(self) -> Start:
        """The mixture so chosen, fitted to the sample."""
        task, request, (name, dof, weight, _) = self.task, self.request, self.choice
        stated = self.part.regularised(request.shrinkage)
        setting = stated.setting._replace(
            unlabelled_weight=labels.over_all_rows(task, stated, weight)
        )
        if self.by_labels:
            params, shape = labels.grown(stated, stated.rows.y, self.count, dof, name, weight)
            return Start(self._as_robust(params), shape, setting)
        shape, usual = stated.shape(name, self.count), self.part.shape(name, self.count)
        params = self._as_robust(self.part.start(self._partitions.of(name), usual, dof))
        if request.shrinkage and stated.p:
            params = stated.resume(params, shape).params
            if task.tol < rules.ROUGH:
                params = stated.resume(params, shape, 100, 1e-5, accelerated=True).params
            return Start(params, shape, setting)
        climber = maxima.Climber(only(self.kept, maxima.all_rows(task)), shape, setting)
        fit, starts = maxima.Search(task, self.part, climber, params).likeliest()
        return Start(fit.params, shape, setting, starts)

    def _as_robust(self, params: Params) -> Params:
        return params._replace(background=params.background * self.request.robust)


def _search(
    task: Task, whole: Explorer, request: Request
) -> tuple[_Subset, counts.CountSearch | None]:
    """The count, and the relevant columns."""
    count, count_search, asked = request.n_clusters, None, request.select_columns
    every = linked = np.ones(whole.width, bool)
    kept = every if isinstance(asked, bool) else asked
    if selects := asked is True and whole.width > 1 and count != 1:
        linked = relevance.links(whole.rows, task.sizes)
        kept = _view(task, whole, count, linked)
    if count is None:
        count_search = counts.by_information(task, whole.with_columns(kept))
        request = request._replace(n_clusters=count_search.n_clusters)
    made: dict[bytes, _Subset] = {}

    def subset(kept: NDArray) -> _Subset:
        if kept.tobytes() not in made:
            made[kept.tobytes()] = _Subset(task, whole, kept, request)
        return made[kept.tobytes()]

    if request.n_clusters == 1 or not selects:
        return subset(every if request.n_clusters == 1 else kept), count_search
    u = subset(kept).choice.partition
    found = relevance.relevant(whole.rows, task.sizes, u, linked)
    kept = found if found.any() else kept
    if not kept[whole.p :].all():
        # Clusters that were found without a category cannot show that it has nothing to add.
        wider = subset(np.r_[kept[: whole.p], every[whole.p :]])
        if wider.part.p and not wider.by_labels:
            params = wider.part.fit(u, wider.part.shape("diagonal")).params
        else:
            params = wider.start.params
        tallies = em.expect(wider.part.blocks, params, whole.setting).counts
        needed = relevance.worth_their_parameters(tallies, task.sizes)
        kept = kept | np.r_[kept[: whole.p], needed]
    return subset(kept), count_search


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
