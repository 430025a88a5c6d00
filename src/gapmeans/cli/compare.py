"""`gapmeans compare`."""

import logging
import warnings
from typing import Annotated, Any

from typer import Argument, Option

from gapmeans.cli import options as o
from gapmeans.cli.console import say, tell, working
from gapmeans.messages import for_command

_METHODS = (
    "Names from `gapmeans methods`, and baselines: mean, knn or iterative, then -kmeans, -gmm or "
    "-logistic. By default the mixture, pds-fcm and four baselines."
)


@o.reads_a_table()
def compare(
    file: Annotated[str, Argument(metavar="FILE", help="A table, in any format that fit reads.")],
    truth: Annotated[str, Option("--truth", metavar="COL", help="The column of true classes.")],
    methods: Annotated[o.Text, Option("--methods", metavar="NAMES", help=_METHODS)] = None,
    missing: Annotated[
        str, Option("--missing", metavar="RATES", help="Fractions of the cells to hide.")
    ] = "0,0.1,0.2,0.3",
    labelled: Annotated[
        str, Option("--labelled", metavar="SHARES", help="Fractions of the rows to label.")
    ] = "0",
    trials: Annotated[int, Option("--trials", metavar="N", help="Random draws of each.")] = 10,
    out: o.Out = None,
    use: o.Use = None,
    ignore: o.Ignore = None,
    gaps: o.Gaps = None,
    published: o.Published = False,
    settings: o.Settings = None,
    seed: o.Seed = 0,
    transpose: o.Transpose = False,
    **reading: Any,
) -> None:
    """Hide cells at random and score methods against known classes.

    NAMES, RATES, SHARES, COLS, WORDS and ROWS are comma-separated.
    """
    # The command owns its process and prints its own notices; the baselines' warnings are noise.
    with working(), warnings.catch_warnings(action="ignore"):
        from gapmeans.experiments.comparison import PLOT, TABLE
        from gapmeans.experiments.experiment import Plan, run
        from gapmeans.jobs.options import FitOptions, read_options

        # The count of fits is the progress here, not the steps within each.
        logging.getLogger("gapmeans").setLevel(logging.INFO)
        logging.getLogger("gapmeans.compare").setLevel(logging.DEBUG)
        chosen = FitOptions(
            labels=truth,
            use=use,
            ignore=ignore,
            seed=seed,
            published=published,
            settings=o.settings_of(settings, gaps=gaps),
            reading=read_options(**reading, transpose=transpose),
        )
        result = run(file, chosen, Plan(methods, missing, labelled, trials), out, progress=True)
    for notice in result.notices:
        tell(f"Note: {for_command(notice)}")
    say(result.summary())
    if out is None:
        tell("Nothing was saved. Add -o DIR for every trial's scores and a plot.")
    else:
        tell(f"Saved {out / TABLE} and {out / PLOT}.")
