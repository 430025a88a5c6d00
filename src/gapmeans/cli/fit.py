"""`gapmeans fit`."""

from typing import Any

from gapmeans.cli import options as o
from gapmeans.cli.console import show, working
from gapmeans.errors import quietly


@o.reads_a_table()
def fit(
    file: o.File,
    k: o.Count = None,
    out: o.Out = None,
    names: o.Names = None,
    like: o.Like = None,
    method: o.Method = None,
    labels: o.Labels = None,
    use: o.Use = None,
    ignore: o.Ignore = None,
    id: o.Id = None,
    pivot: o.Pivot = None,
    weights: o.Weights = None,
    describe: o.Describe = None,
    covariates: o.Covariates = None,
    bootstrap: o.Bootstrap = None,
    draws: o.Draws = None,
    m: o.Fuzzifier = None,
    scale: o.Scale = None,
    gaps: o.Gaps = None,
    max_missing: o.MaxMissing = None,
    published: o.Published = False,
    settings: o.Settings = None,
    seed: o.Seed = 0,
    xlsx: o.Xlsx = False,
    scheduler: o.Scheduler = None,
    transpose: o.Transpose = False,
    **reading: Any,
) -> None:
    """Cluster a table, fill its gaps and mark the rows to check.

    COLS, WORDS and ROWS are comma-separated. COLS may hold patterns such as 'LFQ*'.
    """
    with working(), quietly():
        from gapmeans.jobs.fit import run
        from gapmeans.jobs.options import FitOptions, read_options
        from gapmeans.loading import load

        chosen = FitOptions(
            method=method,
            labels=labels,
            use=use,
            ignore=ignore,
            seed=seed,
            published=published,
            max_missing=max_missing,
            settings=o.settings_of(
                settings, n_clusters=k, m=m, scale=scale, gaps=gaps, bootstrap=bootstrap
            ),
            reading=read_options(**reading, transpose=transpose),
            id=id,
            pivot=pivot,
            weights=weights,
            describe=describe,
            covariates=covariates,
            draws=draws,
            names=names,
            like=None if like is None else load(like),
        )
        result = run(file, chosen, out, xlsx, scheduler)
        summary = result.summary()
    show(summary, result, out)
