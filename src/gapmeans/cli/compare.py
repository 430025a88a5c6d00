"""`gapmeans compare`."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from typer import Argument, Option

from gapmeans.cli import options as o
from gapmeans.cli.console import say, tell, working
from gapmeans.messages import for_command

_METHODS = (
    "Names from `gapmeans methods`, and baselines: mean, knn or iterative, then -kmeans, -gmm or "
    "-logistic. MODULE:NAME is any clusterer, such as sklearn.cluster:Birch. By default the "
    "mixture, pds-fcm and four baselines."
)
_MECHANISM = "Which cells go: random, related (to another column) or low."
_SETTINGS = "A setting, for the methods that have it. Several values make a grid: m=1.5,2."
_LEVELS = {
    "gapmeans": logging.INFO,
    "gapmeans.compare": logging.DEBUG,
    "gapmeans.stream": logging.WARNING,
}


@contextmanager
def _only_the_count_of_fits() -> Iterator[None]:
    """The steps within a fit, a stream's events and the baselines' warnings are noise here."""
    before = {name: logging.getLogger(name).level for name in _LEVELS}
    for name, level in _LEVELS.items():
        logging.getLogger(name).setLevel(level)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for name, level in before.items():
            logging.getLogger(name).setLevel(level)


@o.reads_a_table()
def compare(
    file: Annotated[str, Argument(metavar="FILE", help="A table, in any format that fit reads.")],
    truth: Annotated[str, Option("--truth", metavar="COL", help="The column of true classes.")],
    methods: Annotated[o.Text, Option("--methods", metavar="NAMES", help=_METHODS)] = None,
    missing: Annotated[
        str, Option("--missing", metavar="RATES", help="Fractions of the cells to hide.")
    ] = "0,0.1,0.2,0.3",
    mechanism: Annotated[str, Option("--mechanism", metavar="WORD", help=_MECHANISM)] = "random",
    labelled: Annotated[
        str, Option("--labelled", metavar="SHARES", help="Fractions of the rows to label.")
    ] = "0",
    trials: Annotated[int, Option("--trials", metavar="N", help="Random draws of each.")] = 10,
    out: o.Out = None,
    use: o.Use = None,
    ignore: o.Ignore = None,
    gaps: o.Gaps = None,
    published: o.Published = False,
    settings: Annotated[o.Texts, Option("--set", metavar="NAME=VALUES", help=_SETTINGS)] = None,
    seed: o.Seed = 0,
    transpose: o.Transpose = False,
    **reading: Any,
) -> None:
    """Hide cells and score methods against known classes.

    NAMES, RATES, SHARES, COLS, WORDS and ROWS are comma-separated.
    """
    with working(), _only_the_count_of_fits():
        from gapmeans.experiments.comparison import PLOT, TABLE
        from gapmeans.experiments.experiment import Plan, run
        from gapmeans.experiments.foreign import imported
        from gapmeans.jobs.options import FitOptions, read_options

        stated = o.settings_of(settings, gaps=gaps)
        chosen = FitOptions(
            labels=truth,
            use=use,
            ignore=ignore,
            seed=seed,
            published=published,
            settings={name: o.values_of(own) for name, own in stated.items()},
            reading=read_options(**reading, transpose=transpose),
        )
        names = [name.strip() for name in (methods or "").split(",") if name.strip()]
        given = [imported(name) if ":" in name else name for name in names]
        plan = Plan(None if methods is None else given, missing, labelled, trials, mechanism)
        result = run(file, chosen, plan, out, progress=True)
    for notice in result.notices:
        tell(f"Note: {for_command(notice)}")
    say(result.summary())
    if out is None:
        tell("Nothing was saved. Add -o DIR for every trial's scores and a plot.")
    else:
        tell(f"Saved {out / TABLE} and {out / PLOT}.")
