"""`cluster`: read a table, fit a model to it, and assess its rows."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, overload

import numpy as np
import polars as pl

from gapmeans.blocks.iterate import progress
from gapmeans.blocks.local import serial_blas
from gapmeans.data.classes import encode_classes
from gapmeans.data.sources import is_lazy
from gapmeans.errors import InputError, announce, quietly
from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.jobs.interface import Model, Result
from gapmeans.jobs.opening import open_input
from gapmeans.jobs.options import FitOptions, optional_tables, settle_columns, take_reading
from gapmeans.jobs.origin import GivesPolars, OwnFrame
from gapmeans.jobs.run import Run
from gapmeans.jobs.source import Input
from gapmeans.messages import Message, Option
from gapmeans.results.diagnostics.assessment import assess, learnt_from
from gapmeans.results.diagnostics.checks import Checks
from gapmeans.results.inference.covariates import check_terms
from gapmeans.results.inference.draws import Draws
from gapmeans.results.report.describe import counted
from gapmeans.tables import Table, read_table
from gapmeans.tables.columns.categories import read_labels
from gapmeans.tables.options import as_names
from gapmeans.tables.writing.atomic import PathLike

Counts = int | str | Sequence[int] | None


@overload
def cluster(source: GivesPolars, k: Counts = ..., **options: Any) -> Result[pl.DataFrame]: ...
@overload
def cluster(source: OwnFrame, k: Counts = ..., **options: Any) -> Result[OwnFrame]: ...
def cluster(
    source: Any,
    k: Counts = None,
    *,
    method: str | None = None,
    labels: Any = None,
    use: Any = None,
    ignore: Any = None,
    id: str | int | None = None,
    weights: str | int | None = None,
    describe: Any = None,
    covariates: Any = None,
    draws: int | None = None,
    seed: int = 0,
    published: bool = False,
    max_missing: float | None = None,
    out: PathLike | None = None,
    xlsx: bool = False,
    scheduler: str | None = None,
    **settings: Any,
) -> Result:
    """Cluster a table that may have gaps.

    Parameters
    ----------
    source : path, data frame or 2-D array
        A folder of Parquet files is worked through by Dask, and may be larger than memory.
    k : int, range or "auto"
        The number of clusters, also called `n_clusters`. By default it is found from the table,
        or with labels is the number of classes. Each count of a range is fitted in full.
    method : str
        A name from `gapmeans methods`. The default is "mixture", or "pds-fcm" if `m` or
        `scale="rows"` is given.
    labels : column name, or one label a row
        Known classes of some rows. In an array, −1, None and NaN mean unlabelled.
    use, ignore : list of column names, or comma-separated text
        The only columns to cluster on, or columns to leave out.
    id : column name
        The column that names rows in the report, in place of their numbers. It is not clustered.
    weights : column name
        Survey weights. They are rescaled to the effective number of rows, so their unit is free.
    describe : list of column names, or comma-separated text
        Outcomes. They are not clustered, but compared between the clusters.
    covariates : list of column names, or comma-separated text
        Predictors of a row's cluster. They are not clustered, and get odds ratios.
    draws : int
        How many random completions of the table to make, for multiple imputation.
    seed : int
    published : bool
        Run the method as its paper has it: m=2, no scaling and no safeguards.
    max_missing : float
        Rows that lack more than this share of their cells are scored, but not learnt from.
    out : path
        Save the result in this folder, with the workbook if `xlsx`. It is checked before the fit.
    scheduler : str
        For a folder, the address of a Dask scheduler. By default it is the current client's, or
        a local cluster is started.
    **settings
        The estimator's settings, such as `gaps`, `bootstrap`, `m` and `scale`; and the reading
        options `sep`, `decimal`, `encoding`, `header_row`, `sheet`, `missing_values`,
        `categorical`, `ordinal`, `continuous`, `as_typed`, `skip_rows` and `transpose`.

    Returns
    -------
    Result
        The clusters, the filled table and the other outputs, with the fitted `model`.

    Raises
    ------
    InputError
        If the table or an option is wrong, or could be read in two ways.

    Examples
    --------
    >>> result = gm.cluster("examples/penguins_raw.csv", ignore="Species")
    >>> result.summary().splitlines()[0]
    'penguins_raw.csv: 3 clear, stable clusters'
    """
    reading = take_reading(settings)
    if k is not None and not np.array_equal(settings.setdefault("n_clusters", k), k):
        raise InputError("k and n_clusters are one option, and were given different values.")
    unset = [name for name in ("n_clusters", "m") if settings.get(name, 0) is None]
    settings = {name: value for name, value in settings.items() if name not in unset}
    options = FitOptions(
        method=method,
        labels=labels,
        use=use,
        ignore=ignore,
        seed=seed,
        published=published,
        max_missing=max_missing,
        reading=reading,
        settings=settings,
        id=id,
        weights=weights,
        describe=describe,
        covariates=covariates,
        draws=draws,
    )
    return run(source, options, out, xlsx, scheduler)


def run(
    given: Any, options: FitOptions, out: PathLike | None, xlsx: bool, scheduler: str | None
) -> Result:
    """Do the job of `cluster`."""
    estimator, max_missing = options.estimator(), options.max_missing
    source = open_input(given, options.reading, max_missing, scheduler)
    source.check_fit(estimator, options)
    named = as_names(options.describe), as_names(options.covariates)
    source.check_destination(out, xlsx, optional_tables(estimator, *named, options.draws))
    with source.working(estimator.n_jobs), serial_blas():
        progress.debug("Reading the table")
        read = partial(read_for_fit, options=options)
        table = source.read(read, options.category_columns, options.seed, options.id)
        count = int(estimator.n_clusters) if isinstance(estimator.n_clusters, Integral) else 2
        source.check_capacity(
            count, xlsx, not isinstance(estimator, FuzzyMixture), options.draws or 0
        )
        check_terms(table)
        estimator, draws, notices = _fit(estimator, source, options)

        progress.debug("Filling the gaps")
        found = assess(estimator, table, max_missing)
        labels = table.labels if options.label_column else None
        model = Model.of(
            estimator,
            table,
            options.method_name,
            found,
            source.n_rows,
            label_column=None if labels is None else labels.name,
            max_missing=max_missing,
        )
        model = replace(model, training_path=source.path)
        command = options.command(os.fspath(given) if source.path else None)
        checks = Checks(
            estimator, table, max_missing, options.seed, source.n_rows == table.values.height
        )
        done = Run(model, source, found, command, checks, notices, draws)
        done.finish(out, xlsx)
    announce(table.changes, depth=2)
    return Result(model, done)


def read_for_fit(source: Any, options: FitOptions) -> Table:
    """Read a table's columns and labels as the options ask."""
    table = read_table(
        source,
        options.reading,
        use=options.use,
        ignore=options.ignore,
        labels=options.label_column,
        id=options.id,
        weights=options.weights,
        describe=options.describe,
        covariates=options.covariates,
        profiles=options.profiles,
    )
    if options.labels is not None and options.label_column is None:
        classes, codes = encode_classes(options.labels, table.values.height)
        names = pl.Series("labels", [*map(str, classes), None], pl.String)
        table = replace(table, labels=read_labels(names.gather(codes), ()))
    return table


def _fit(
    estimator: Clusterer, source: Input, options: FitOptions
) -> tuple[Clusterer, Draws, list[str]]:
    """Fit the rows that are not set aside, and give the models of any draws and the notices too."""
    x, y, weights, learnt, labelled = source.training()
    n_rows, most, notices = source.n_rows, source.max_missing, list[str]()
    if not learnt:
        raise InputError(
            f"Every row lacks more than {most:g} of its cells. Raise ", Option("max_missing"), "."
        )
    if learnt < n_rows:
        notices.append(
            f"Set aside from the fit, for lacking more than {most:.0%} of their cells: "
            f"{counted(n_rows - learnt, 'row')}. They are still in the results."
        )
    if (labels := source.table.labels) is not None and not labelled:
        raise InputError(
            f"No row has a label in {labels.name!r}. Add some, or leave out ", Option("labels"), "."
        )
    if options.settings.get("bootstrap") and source.table.subjects is not None:
        said = " draws independent rows, so its test does not hold where values of "
        raise InputError(Option("bootstrap"), said, Option("id"), " repeat. Go by the BIC.")
    settle_columns(estimator, source.table.rules, options.use)
    with quietly():
        estimator.fit(x, y, **({} if weights is None else {"sample_weight": weights}))
        draws = Draws()
        if options.draws and isinstance(estimator, FuzzyMixture):
            draws = Draws.of(
                estimator, learnt_from(source.table, most), options.draws, options.seed
            )
    notices += estimator.notices_
    if isinstance(estimator, BatchClusterer) and not estimator.converged_ and estimator.tol > 0:
        said = f"The fit was still moving after {estimator.n_iter_} sweeps. Allow more with "
        notices.append(
            Message(said, Option("max_iter", 2 * estimator.max_iter, is_setting=True), ".")
        )
    # A copy leaves behind lazy results by row, which would not outlive the cluster.
    return copy(estimator) if is_lazy(x) else estimator, draws, notices
