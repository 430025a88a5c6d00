"""`compare`: run methods side by side on a table whose classes are known."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from gapmeans.data.classes import encode_classes
from gapmeans.errors import InputError, announce, nearest
from gapmeans.estimators.base import Clusterer
from gapmeans.experiments.comparison import COLUMNS, PLOT, TABLE, Comparison
from gapmeans.experiments.contenders import Contender, named, set_up
from gapmeans.experiments.mechanisms import MECHANISMS
from gapmeans.experiments.trials import HiddenCells, draw
from gapmeans.jobs.destination import check_writable
from gapmeans.jobs.fit import read_for_fit
from gapmeans.jobs.options import FitOptions, settle_columns, take_reading
from gapmeans.jobs.origin import path_of
from gapmeans.jobs.source import Input
from gapmeans.messages import Message, Option, Part
from gapmeans.results.diagnostics.assessment import count_missing
from gapmeans.results.report.describe import counted
from gapmeans.tables import Table
from gapmeans.tables.text import listing
from gapmeans.tables.writing.atomic import PathLike

_METHODS = ("mixture", "pds-fcm", "mean-kmeans", "knn-kmeans", "iterative-kmeans", "knn-gmm")
_WITH_LABELS = ("ssfcm-id", "knn-logistic")

_log = logging.getLogger("gapmeans.compare")


def compare(
    source: Any,
    truth: Any,
    *,
    methods: Any = None,
    missing: str | float | Sequence[float] = (0, 0.1, 0.2, 0.3),
    mechanism: str = "random",
    labelled: str | float | Sequence[float] = 0,
    trials: int = 10,
    use: Any = None,
    ignore: Any = None,
    seed: int = 0,
    published: bool = False,
    out: PathLike | None = None,
    progress: bool = False,
    **settings: Any,
) -> Comparison:
    """Hide cells of a table, and score how well each method finds its classes.

    In a trial every method gets the same gaps, labelled rows and shuffled order.

    Parameters
    ----------
    source : path, data frame or 2-D array
    truth : column name, or one class a row
        Rows with no class are clustered, but neither labelled nor scored.
    methods : list, mapping or comma-separated text
        Names from `gapmeans methods`, and baselines such as "knn-kmeans": "mean", "knn" or
        "iterative" to fill the gaps, then "kmeans", "gmm" or "logistic". Also any estimator or
        pipeline with `fit_predict`, which gets z-scores and 0/1 columns with NaN for a gap; if it
        refuses those, KNNImputer fills them first. A mapping gives the methods your own names.
    missing : fractions
        The shares of all cells to hide, on top of the table's own gaps.
    mechanism : {"random", "related", "low"}
        Which cells go: any alike; mostly those of the rows where one column, kept whole, is low; or
        mostly each column's low values.
    labelled : fractions
        The shares of rows whose class is shown to the mixture, to methods with `supervision`
        and to the logistic baselines.
    trials : int
    use, ignore, seed, out
        As in `gapmeans.cluster`.
    published : bool
        Run the papers' methods as published. The mixture and the baselines do not change.
    progress : bool
        Show a bar on standard error, if that is a terminal.
    **settings
        Reading options, and settings for the methods that have them. A list is a grid: the
        method runs with each value. `n_clusters` is the number of classes by default, but an
        estimator that you made keeps its own.

    Returns
    -------
    Comparison
        With the tables `trials` and `means`, and `save`.

    Examples
    --------
    >>> found = gm.compare("examples/penguins_raw.csv", "Species", methods="pds-fcm", trials=2)
    >>> found.trials.height, found.means["missing"].to_list()
    (8, [0.0, 0.1, 0.2, 0.3])
    >>> from sklearn.cluster import Birch
    >>> given = {"methods": ["pds-fcm", Birch], "m": [1.5, 2], "missing": 0.2, "trials": 2}
    >>> gm.compare("examples/penguins_raw.csv", "Species", **given).means["method"].to_list()
    ['pds-fcm m=1.5', 'pds-fcm m=2', 'Birch']
    """
    reading = take_reading(settings)
    options = FitOptions(
        labels=truth,
        use=use,
        ignore=ignore,
        seed=seed,
        published=published,
        reading=reading,
        settings=settings,
    )
    return run(source, options, Plan(methods, missing, labelled, trials, mechanism), out, progress)


class Plan:
    """What is to be run, checked. The arguments are those of `compare`."""

    def __init__(
        self, methods: Any, missing: Any, labelled: Any, trials: int, mechanism: str
    ) -> None:
        self.rates, self.shares = _fractions(missing, "missing"), _fractions(labelled, "labelled")
        usual = _METHODS + _WITH_LABELS * any(self.shares)
        if isinstance(methods, Mapping):
            self.methods = {str(name): own for name, own in methods.items()}
        else:
            self.methods = named(_listed(usual if methods is None else methods))
        if not self.methods:
            raise InputError(
                Option("methods"), " names no method. Give some, such as mixture,knn-kmeans."
            )
        if not (isinstance(trials, Integral) and trials >= 1):
            raise InputError(Option("trials"), f" takes a whole number from 1 up, not {trials!r}.")
        self.trials: int = int(trials)
        if not (isinstance(mechanism, str) and mechanism in MECHANISMS):
            said = f" takes {', '.join(MECHANISMS)}, not {mechanism!r}."
            raise InputError(Option("mechanism"), said, nearest(str(mechanism), MECHANISMS))
        self.mechanism: str = mechanism


def _listed(given: Any) -> list[Any]:
    if isinstance(given, str):
        return [part for part in given.split(",") if part.strip()]
    return list(given) if isinstance(given, Iterable) and not hasattr(given, "fit") else [given]


def _fractions(given: Any, option: str) -> list[float]:
    try:
        values = sorted({float(value) + 0.0 for value in _listed(given)})
    except (TypeError, ValueError):
        values = []
    if not values or not all(0 <= value < 1 for value in values):
        raise InputError(
            Option(option),
            f" takes fractions from 0 to below 1, such as 0.1,0.3 for 10% and 30%, not {given!r}.",
        )
    return values


def run(
    source: Any, options: FitOptions, plan: Plan, out: PathLike | None, progress: bool
) -> Comparison:
    """Do the job of `compare`. The classes are `options.labels`."""
    if out is not None:
        check_writable(out, [TABLE, PLOT], [path_of(source)])
    table, truth, notices = _read(Input(source, None), options)
    n_classes, settings = int(truth.max()) + 1, options.estimator_settings
    contenders = set_up(plan.methods, n_classes, options.published, settings)
    if "n_clusters" not in settings:
        notices += _other_counts(contenders, n_classes)
    for estimator in (c.method for c in contenders if isinstance(c.method, Clusterer)):
        settle_columns(estimator, table)
    exact = table.at_limits().values
    for share in plan.shares:  # A rate or a share that cannot be met is refused before any fit.
        draw(exact, truth, plan.rates[-1], share, options.seed, 1, mechanism=plan.mechanism)

    console = Console(stderr=True)
    total = plan.trials * len(plan.rates) * len(plan.shares) * len(contenders)
    bar, lines = progress and console.is_terminal, []
    fits = _fits(table, truth, contenders, plan, options.seed)
    for line in track(fits, "Fitting", total, console=console, transient=True, disable=not bar):
        lines.append(line)
        if not bar:
            _log.debug("Done %d of %d fits", len(lines), total)
    trials = pl.DataFrame(lines, COLUMNS).sort("labelled", "missing", maintain_order=True)
    problems = _problems(lines)
    if not trials["ari"].count():
        raise InputError("No fit succeeded.", *(Message(" ", said) for said in problems))
    if helped := list(dict.fromkeys(line["method"] for line in lines if line.get("helped"))):
        notices.append(f"KNNImputer filled the gaps for what takes none: {listing(helped)}.")
    result = Comparison(trials, notices + problems, path_of(source))
    if out is not None:
        result.save(out)
    return result


def _other_counts(contenders: list[Contender], n_classes: int) -> list[str]:
    return [
        f"{own.name} keeps its own count of {own.count} clusters, for {n_classes} classes."
        for own in contenders
        if isinstance(own.count, Integral) and own.count != n_classes
    ]


def _as_truth(part: Part) -> Part:
    is_labels = isinstance(part, Option) and part.name == "labels"
    return Option("truth") if is_labels else part


def _read(source: Input, options: FitOptions) -> tuple[Table, NDArray, list[str]]:
    """The rows that have a cell, their classes as codes, and notices."""
    try:
        table = source.table = read_for_fit(source.given, options)
    except InputError as error:
        raise InputError(error.message.map(_as_truth)) from None
    if table.labels is None:
        raise InputError(
            "A comparison needs known classes. Name their column with ", Option("truth"), "."
        )
    filled = count_missing(table) < table.values.width
    labels, table = table.labels.filter(filled), table.take(filled)
    classes, truth = encode_classes(labels, len(labels))
    if not 2 <= len(classes) <= labels.count() / 2:
        raise InputError(
            f"{labels.name!r} has {counted(len(classes), 'distinct value')} in "
            f"{counted(labels.count(), 'row')}. ",
            Option("truth"),
            " needs a column of two or more classes, with two or more rows a class on average.",
        )
    announce(table.changes, depth=3)
    source.check_capacity(len(classes), xlsx=False, indicators=True)
    notices = [*table.notices, f"Columns used: {listing(table.values.columns)}."]
    notices += [
        f"Column {name!r} is left out: it {reason}."
        for name, reason in table.left_out.items()
        if name not in table.excluded
    ]
    notices.append(f"{labels.name!r} has {len(classes):,} classes: {listing(list(classes))}.")
    if lone := list(classes[np.bincount(truth[truth >= 0]) == 1]):
        notices.append(f"Classes of a single row, which may be misspelt: {listing(lone)}.")
    if own := int(count_missing(table).sum()):
        notices.append(f"The table has {counted(own, 'gap')} of its own, besides the hidden cells.")
    if table.low.width:
        notices.append("Baselines and c-means get each bounded cell at its limit.")
    if empty := int(np.count_nonzero(~filled)):
        notices.append(f"Left out, for having no cell observed: {counted(empty, 'row')}.")
    if unknown := labels.null_count():
        notices.append(f"Clustered but not scored, for having no class: {counted(unknown, 'row')}.")
    return table, truth, notices


def _fits(
    table: Table, truth: NDArray, contenders: list[Contender], plan: Plan, seed: int
) -> Iterator[dict[str, Any]]:
    exact = table.at_limits()
    for trial, share, rate in product(range(1, plan.trials + 1), plan.shares, plan.rates):
        drawn = draw(exact.values, truth, rate, share, seed, trial, mechanism=plan.mechanism)
        whole, gaps = table.take(drawn.order), drawn.table.select(pl.all().is_null()).to_numpy()
        x = whole.without(gaps).dataset
        drawn = drawn._replace(table=whole.at_limits().without(gaps).dataset)
        hidden = HiddenCells(whole.dataset, drawn.table)
        for contender in contenders:
            place = {"method": contender.name, "missing": rate, "labelled": share, "trial": trial}
            yield place | contender.run(drawn, x, hidden)


def _problems(lines: list[dict[str, Any]]) -> list[str]:
    said: list[str] = []
    for name, n in Counter(line["method"] for line in lines).items():
        if own := [x["problem"] for x in lines if x["method"] == name and "problem" in x]:
            draws = f"{len(own):,} of {counted(n, 'draw')}"
            said.append(Message(f"{name} could not run on {draws}: ", own[0]))
    return said
