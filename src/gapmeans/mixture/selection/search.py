"""Model selection: from what a user has stated, to a whole specification and a start for it.

In order: why cells are missing, the columns' scales, the relevant columns, the count, and the
structure. All of it runs on a sample.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.iterate import Fit
from gapmeans.blocks.task import Task
from gapmeans.mixture import predictive, specification
from gapmeans.mixture.em import Params
from gapmeans.mixture.model import only
from gapmeans.mixture.selection import counts, gaps, hidden, labels, relevance, structures, tuning
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.gaps import Mechanisms, Stated
from gapmeans.mixture.selection.scales import learn_transform
from gapmeans.mixture.selection.structures import Choice
from gapmeans.mixture.specification import Specification
from gapmeans.transforms.logarithm import LogScale
from gapmeans.transforms.missingness import Transform


class Request(NamedTuple):
    """The settings of `FuzzyMixture`, in the model's terms. None and "auto" leave a choice open."""

    n_clusters: int | None = None
    structure: str = "auto"
    dof: float | None = None
    temperature: float | None = None
    log_columns: bool = True
    select_columns: bool = True
    gaps: Stated = "auto"
    label_penalty: float = 0.0
    tune_fills: bool = True


class Selection(NamedTuple):
    """What was chosen, and from what."""

    specification: Specification
    start: Params
    count_search: counts.CountSearch | None
    """The counts that were compared, if none was stated."""
    samples: tuning.Samples


def select_and_fit(
    task: Task, request: Request, mechanisms: Mechanisms | None = None
) -> tuple[Fit, counts.CountSearch | None]:
    """Select a model, fit it, and tune it into a whole `Mixture`."""
    chosen = select(task, request, mechanisms)
    fit = specification.fit(task, chosen.specification, chosen.start)
    given = chosen.specification, fit.params, chosen.samples
    temperature = request.temperature or (1.0 if task.n_classes else None)
    mixture = tuning.tuned(task, *given, temperature, request.tune_fills)
    return fit._replace(params=mixture), chosen.count_search


def select(task: Task, request: Request, mechanisms: Mechanisms | None = None) -> Selection:
    """Make the choices that a request leaves open. `mechanisms` stands in for its `gaps`."""
    count, label_penalty = request.n_clusters, request.label_penalty
    whole = Explorer.of(task, count or 1, label_penalty)
    low_gaps, doubts, reach = mechanisms or gaps.of_task(task, request.gaps)
    transform = Transform(LogScale.none(), low_gaps)
    if request.log_columns:
        log_scale = learn_transform(task, low_gaps, count, label_penalty, whole).log_scale
        bounded = low_gaps.as_bounds(task.sample)
        transform = Transform(hidden.with_logarithms(log_scale, bounded, task.support), low_gaps)
    if (seen := transform.task(task)).sample is not task.sample:
        whole = Explorer.of(seen, count or 1, label_penalty)
    kept, part, (start, structure, setting), count_search = _search(seen, whole, request)
    guesses = None
    if seen.sample.bounds is not None:
        u = predictive.posterior(only(kept, seen.sample), start, label_penalty)[0]
        plain = task.with_empty_rows() if len(low_gaps.columns) else task.sample
        guesses, spans = hidden.guesses(plain, transform, u, task.support, task.rng(16))
        reach = np.array([np.fmin(reach[0], spans[0]), np.fmax(reach[1], spans[1])])
    if guesses is not None:
        again = Explorer(seen.sample, whole.setting, task.threads, guesses).with_columns(kept)
        start = again.fit(u, structure, start.dof).params
    every = Explorer(seen.sample, whole.setting._replace(label_penalty=0.0), task.threads, guesses)
    if count_search:
        slopes = transform.log_slopes(task.sample).mean()
        count_search = count_search.shifted(slopes, transform.n_parameters())
    samples = tuning.Samples(every, part, doubts, None if np.isnan(reach).all() else reach)
    return Selection(
        Specification(transform, kept, structure, setting), start, count_search, samples
    )


def _search(
    task: Task, whole: Explorer, request: Request
) -> tuple[NDArray, Explorer, Choice, counts.CountSearch | None]:
    """The relevant columns, the sample in them, and its mixture."""
    count, count_search, hint = request.n_clusters, None, None
    every = kept = linked = np.ones(whole.width, bool)
    if selects := request.select_columns and whole.width > 1 and count != 1:
        linked = relevance.links(whole.rows, task.sizes)
        kept = _view(task, whole, count, linked)
    part = whole.with_columns(kept)
    if count is None:
        count_search, hint = counts.by_information(task, part)
        count = count_search.n_clusters
        if (
            part.sketch is not whole
        ):  # What the trials left out has one distribution under every count.
            seen, left = part.sketch.single, whole.one
            added = left.params.n_parameters() - seen.params.n_parameters()
            count_search = count_search.shifted((seen.objective - left.objective) / whole.n, added)

    def chosen(part: Explorer, hint: NDArray | None) -> Choice:
        if count == task.n_classes:
            return labels.choose(task, part, count, request.structure, request.dof)
        return structures.choose(task, part, count, request.structure, hint, request.dof)

    if count == 1:
        return every, whole, chosen(whole, None), count_search
    choice = chosen(part, hint)
    if selects:
        u = part.partition(choice.params)
        found = relevance.relevant(whole.rows, task.sizes, u, linked)
        if found.any() and (found != kept).any():
            kept, part = found, whole.with_columns(found)
            choice = chosen(part, None if task.n_classes else u)
    return kept, part, choice, count_search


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
