"""Learn the chain from a table, and give the scaled task that a batch fit takes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gapmeans.blocks import sampling
from gapmeans.blocks.rows import Rows
from gapmeans.blocks.task import Task
from gapmeans.data.sources import Source, WeightedSource
from gapmeans.data.suitability import check_scale, too_few_distinct
from gapmeans.mixture.ellipsoids import MOST_CORRELATED
from gapmeans.mixture.selection.gaps import Stated
from gapmeans.mixture.selection.rare import with_rare_groups
from gapmeans.preprocessing import redundancy
from gapmeans.preprocessing.chain import Preprocessing
from gapmeans.preprocessing.completion import Completer, learn_completer
from gapmeans.profiles import search as profiles
from gapmeans.transforms.coding import Coding, learn_coding
from gapmeans.transforms.scaled_task import scaled_task

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 4096, 40
_RESTATED_ROWS = 1000
_MOST_HEAPED = 16
"""A row's cost grows with the cube of its censored cells. With more than this on average, or
in a wide table, heaps are taken as the values that they are, unless they stand for cells that were
not detected."""
Notify = Callable[[str], None]


class Needs(NamedTuple):
    """What a model asks of the chain. Columns go by their places in the table."""

    n_clusters: int | None
    scale: str | None
    guarded: bool
    """Whether kinds are found, and wild cells and constant columns left out."""
    takes_bounds: bool
    kinds: Mapping[int, str]
    gaps: Stated
    fenced: bool = True
    """Whether a guarded model leaves out wild cells."""
    heaps: Collection[int] | None = None
    """The columns that have any; None if those are to be found."""
    ordered: bool = True
    """Whether ordinal columns enter as numbers."""
    keep_restated: Collection[int] | None = None
    """The columns that count even if they restate others; None if there is to be no search."""


class Prepared(NamedTuple):
    """A table, ready to be fitted."""

    chain: Preprocessing
    task: Task
    most: int | None
    """No more clusters than this are evident."""
    sample: Rows
    """In the table's own units."""
    even: Rows | None
    """Under weights, a sample in which the rows count alike."""


def says_low(gaps: str | Mapping) -> bool:
    """Whether any column's gaps are stated to be low."""
    return "low" in (gaps.values() if isinstance(gaps, Mapping) else [gaps])


def among_numbers(gaps: Stated, coding: Coding) -> Stated:
    """What is stated of a table's gaps, by place among the model's numeric columns."""
    if isinstance(gaps, str):
        return gaps
    return {i: gaps[j] for i, j in enumerate(coding.inner.numeric) if j in gaps}


def prepare(
    source: Source, needs: Needs, effort: tuple[int, int, float, int], seed: int, notify: Notify
) -> Prepared:
    """`effort` has the task's `n_init`, `max_iter`, `tol` and `threads`."""
    n_classes, count = len(source.classes), needs.n_clusters or 1
    size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * count)
    sample, n_rows, n_empty = sampling.draw(source.blocks, size, n_classes, seed)
    if not n_rows:
        raise too_few_distinct(0, n_rows, count)
    sample = sampling.without_copies(sample) if needs.guarded else sample
    weighted = isinstance(source, WeightedSource)
    even = sampling.evenly(source.blocks, size, n_classes, seed) if weighted else None

    coding, unknown = _coding(source, even or sample, needs), np.empty(0)
    if needs.keep_restated is not None and needs.scale != "rows":
        coding = _counted_once(coding, even or sample, needs.keep_restated, seed, notify)
    coded = source.blocks.map(coding.encode), coding.encode(sample), n_rows, coding.inner.sizes
    task = Task(*coded, unknown, unknown, n_classes, *effort, seed, n_empty=n_empty)
    completer = most = shapes = None
    if needs.scale == "rows" or not needs.takes_bounds:
        task, completer = _completed(task, coding, needs, notify)
    else:
        task = with_rare_groups(task)
    if needs.scale == "rows" and not n_classes and (needs.guarded or not needs.n_clusters):
        most, shapes = profiles.survey(task, needs.n_clusters)
        shapes = shapes if needs.guarded else None
    if shapes:
        (task, scaler), even = profiles.without_noise(task, shapes), None
        notify(
            f"About {1 - task.n_rows / n_rows:.0%} of the profiles look like noise. They are "
            "left out of the fit, and are marked as outliers beside their nearest cluster."
        )
    else:
        fenced = even and coding.encode(even)
        places = coding.inner.numeric, list(coding.inner.categorical)
        numbers, others = (np.isin(own, coding.restating) for own in places)
        task, scaler = scaled_task(
            task, needs.scale, needs.guarded, coding.heaps, fenced, needs.fenced, (numbers, others)
        )
    if not task.variance.any():
        raise too_few_distinct(1, n_rows, count)
    chain = Preprocessing(coding, scaler, needs.takes_bounds, completer, shapes)
    _name_unused(chain, notify)
    return Prepared(chain, _with_distinct_rows(task, max(count, 2)), most, sample, even)


def _coding(source: Source, sample: Rows, needs: Needs) -> Coding:
    check_scale(needs.scale, source.schema)
    if not needs.guarded:
        return Coding(source.schema)
    coding = learn_coding(source.schema, source.blocks, sample, needs.kinds, needs.heaps)
    if needs.scale == "rows":
        return coding.all_numeric().without_heaps(but_detached=needs.gaps != "random")
    if not needs.ordered:
        coding = coding.without_order()
    if needs.scale is None:  # Two values then lie as far apart as they are.
        coding = coding.all_numeric()
    if needs.heaps is None and _heaps_are_dear(coding, sample):
        coding = coding.without_heaps(but_detached=True)
    return coding if needs.takes_bounds else coding.without_heaps()


def _heaps_are_dear(coding: Coding, sample: Rows) -> bool:
    if len(coding.numbers) > MOST_CORRELATED:
        return True
    return bool(coding.encode(sample).bounded().sum() > _MOST_HEAPED * len(sample.x))


def _counted_once(
    coding: Coding, sample: Rows, kept: Collection[int], seed: int, notify: Notify
) -> Coding:
    """The coding with the restatements that it is to leave out."""
    sample, found = sampling.thin(sample, _RESTATED_ROWS, np.random.default_rng(seed)), []
    with np.errstate(all="ignore"):
        restatements = redundancy.find(coding, sample)
    for own in restatements:
        said = redundancy.described(own, coding.schema)
        if np.isin(own.restating, list(kept)).any():
            notify(f"{said}. They all count, as was asked, which may make clusters of its own.")
        else:
            notify(f"{said}, so they count once, and are filled to agree.")
            found.append(own)
    return replace(coding, restatements=tuple(found))


def _completed(
    task: Task, coding: Coding, needs: Needs, notify: Notify
) -> tuple[Task, Completer | None]:
    """Rows without bounds, for a model that cannot take them."""
    completer = None
    if says_low(needs.gaps) or (needs.scale == "rows" and needs.guarded):
        completer = learn_completer(task, coding.heaps, among_numbers(needs.gaps, coding))
    if task.sample.bounded().any():
        how = "filled by a mixture first" if completer else "put at its limit"
        notify(f"This method cannot use a bound, so each bounded cell is {how}.")
    exact = completer.complete if completer else Rows.at_limits
    blocks = task.blocks.map(exact)
    blocks = blocks.keep() if completer else blocks
    return task._replace(blocks=blocks, sample=exact(task.sample)), completer


def _name_unused(chain: Preprocessing, notify: Notify) -> None:
    schema, scaler = chain.coding.inner, chain.scaler
    used = schema.matrix(scaler.used[None], scaler.sizes[None] > 0)[0]
    seen = schema.matrix(scaler.typical[None] == scaler.typical, scaler.modes[None] >= 0)[0]
    for j in np.setdiff1d(np.flatnonzero(~used), chain.coding.restating).tolist():
        reason = "is constant" if seen[j] else "has no values"
        notify(f"Column {schema.label(j)} {reason}, and is left out.")


def _with_distinct_rows(task: Task, count: int) -> Task:
    """A sample with as many different rows as there are clusters."""
    blocks, sample, n_rows = task[:3]
    if len(sampling.distinct(sample, count).x) < count:
        rare = Rows.join(blocks.gather(partial(sampling.distinct, most=count)))
        rare = sampling.distinct(rare, count)
        if len(rare.x) < count:
            raise too_few_distinct(len(rare.x), n_rows, count)
        sample = Rows.join([sample, rare])
    return task._replace(sample=sample)
