"""Model selection: from what a user has stated, to a whole specification and a start for it.

In order: why cells are missing, the columns' scales, the relevant columns, the count, the kind of
cluster, and the structure. All of it runs on a sample. The start then depends on nothing but what
was chosen and the seed, so to state those choices gives the same fit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import Fit
from gapmeans.blocks.task import Task
from gapmeans.mixture import em, predictive, specification
from gapmeans.mixture.model import only
from gapmeans.mixture.selection import (
    counts,
    gaps,
    hidden,
    relevance,
    scales,
    structures,
    tuning,
    voters,
)
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.gaps import Mechanisms
from gapmeans.mixture.selection.request import Request
from gapmeans.mixture.selection.score import Contest
from gapmeans.mixture.selection.subset import Start, Subset
from gapmeans.mixture.specification import Specification
from gapmeans.transforms.logarithm import LogScale
from gapmeans.transforms.missingness import MissingnessModel, Transform


class Selection(NamedTuple):
    """What was chosen, and from what."""

    specification: Specification
    start: Start
    count_search: counts.CountSearch | None
    """The counts that were compared, if none was stated."""
    samples: tuning.Samples


def select_and_fit(
    task: Task, request: Request, mechanisms: Mechanisms | None = None
) -> tuple[Fit, Selection]:
    """Select a model, fit it, and tune it into a whole `Mixture`."""
    chosen = select(task, request, mechanisms)
    fit = specification.fit(task, chosen.specification, chosen.start.params)
    given = chosen.specification, fit.params, chosen.samples
    temperature = request.temperature or (
        1.0 if task.n_classes or fit.params.clusters is not None else None
    )
    mixture = tuning.tuned(task, *given, temperature, request.tune_fills, request.robust)
    if request.blend and fit.params.clusters is None and len(fit.params.shares) == task.n_classes:
        mixture = mixture._replace(blend=voters.fitted(task, chosen.samples.part))
    return fit._replace(params=mixture), chosen


def transformed(
    task: Task, request: Request, low_gaps: MissingnessModel
) -> tuple[Transform, Task, Explorer]:
    """The columns' scales, the task on them, and its sample."""
    count, label_penalty = request.n_clusters or 1, request.label_penalty
    whole = Explorer.of(task, count, label_penalty)
    transform = Transform(_log_scale(task, request, low_gaps, whole), low_gaps)
    if (seen := transform.task(task)).sample is not task.sample:
        whole = Explorer.of(seen, count, label_penalty)
    return transform, seen, whole


def select(task: Task, request: Request, mechanisms: Mechanisms | None = None) -> Selection:
    """Make the choices that a request leaves open. `mechanisms` stands in for its `gaps`."""
    low_gaps, doubts, reach = mechanisms or gaps.of_task(task, request.gaps)
    transform, seen, whole = transformed(task, request, low_gaps)
    subset, count_search = _search(seen, whole, request)
    (start, structure, setting), kept = subset.start[:3], subset.kept
    guesses = None
    if seen.sample.bounds is not None:
        u = predictive.posterior(only(kept, seen.sample), start, request.label_penalty)[0]
        plain = task.with_empty_rows() if len(low_gaps.columns) else task.sample
        guesses, spans = hidden.guesses(plain, transform, u, task.support, task.rng(16))
        reach = np.array([np.fmin(reach[0], spans[0]), np.fmax(reach[1], spans[1])])
    if guesses is not None and request.shrinkage and start.clusters is None:
        again = Explorer(seen.sample, whole.setting, task.threads, guesses).with_columns(kept)
        again = again.regularised(request.shrinkage)
        guessed = again.start(u, structure, start.dof)._replace(background=start.background)
        start = again.resume(guessed, structure).params
    every = Explorer(seen.sample, whole.setting._replace(label_penalty=0.0), task.threads, guesses)
    samples = tuning.Samples(every, subset.part, doubts, None if np.isnan(reach).all() else reach)
    stated = Specification(transform, kept, structure, setting)
    return Selection(stated, subset.start._replace(params=start), count_search, samples)


def _log_scale(task: Task, request: Request, low: MissingnessModel, whole: Explorer) -> LogScale:
    if not (origins := request.log_columns):
        return LogScale.none()
    if origins is True:
        given = request.n_clusters, request.label_penalty, whole
        origins = scales.learn_transform(task, low, *given).log_scale.origins()
    log_scale = scales.from_origins(task, low, origins, request.extremes)
    stated = request.log_columns is not True
    return hidden.with_logarithms(log_scale, low.as_bounds(task.sample), task.support, stated)


def _search(
    task: Task, whole: Explorer, request: Request
) -> tuple[Subset, counts.CountSearch | None]:
    """The count, and the relevant columns."""
    count, count_search, asked = request.n_clusters, None, request.select_columns
    every = linked = np.ones(whole.width, bool)
    kept = every if isinstance(asked, bool) else asked
    if selects := asked is True and whole.width > 1 and count != 1:
        linked = relevance.links(whole.rows, task.sizes)
        kept = view(task, whole, count, linked)
    if count is None:
        count_search, by_tree = Contest(task, whole.with_columns(kept)).count(request.components)
        components = request.components or (None if by_tree else 1)
        request = request._replace(
            n_clusters=count_search.n_clusters, components=components, by_tree=by_tree
        )
    made: dict[bytes, Subset] = {}

    def subset(kept: NDArray) -> Subset:
        if kept.tobytes() not in made:
            made[kept.tobytes()] = Subset(task, whole, kept, request)
        return made[kept.tobytes()]

    if request.n_clusters == 1 or not selects or subset(kept).is_shaped:
        return subset(every if request.n_clusters == 1 else kept), count_search
    u = subset(kept).lead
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


def view(task: Task, whole: Explorer, count: int | None, linked: NDArray) -> NDArray:
    """The columns to look for clusters in: all, or the linked group in which they gain the most."""
    views = [np.ones(whole.width, bool), *relevance.groups(linked)]
    tried = [count] if count else [k for k in (2, 3, 5) if 5 * k <= whole.n]

    def gain(which: int, count: int) -> float:
        draft = parts[which].draft
        fit = structures.rough(task, parts[which], count, draft.single.params.dof)
        added = (draft.single.objective - fit.objective) / whole.n
        return float(added - (count - 1) * draft.charge(whole.n))

    if len(views) == 1 or not tried:
        return views[0]
    parts = [whole.without_labels().with_columns(kept) for kept in views]
    gains = np.array(whole.each(lambda i: max(gain(i, k) for k in tried), range(len(views))))
    return views[gains.argmax()] if gains.max() > 0 else views[0]
