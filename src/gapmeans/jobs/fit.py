"""The job of `cluster`: read a table, fit a model to it, and assess its rows."""

import os
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import polars as pl

from gapmeans.blocks.iterate import progress
from gapmeans.blocks.local import serial_blas
from gapmeans.data.classes import encode_classes
from gapmeans.data.sources import is_lazy
from gapmeans.errors import InputError, announce, quietly
from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.jobs.destination import MODEL, check_writable
from gapmeans.jobs.interface import Model, Result
from gapmeans.jobs.like import match
from gapmeans.jobs.opening import open_input
from gapmeans.jobs.options import FitOptions, optional_tables, settle_columns, stated_gaps
from gapmeans.jobs.run import Run
from gapmeans.jobs.source import Input
from gapmeans.messages import Message, Option
from gapmeans.results.diagnostics.assessment import assess, learnt_from
from gapmeans.results.diagnostics.checks import Checks
from gapmeans.results.diagnostics.findings import members_of
from gapmeans.results.inference.covariates import check_terms
from gapmeans.results.inference.draws import Draws
from gapmeans.results.report.describe import counted
from gapmeans.tables import Table, read_table
from gapmeans.tables.columns.categories import read_labels
from gapmeans.tables.options import as_names
from gapmeans.tables.unasked import with_skips_found
from gapmeans.tables.writing.atomic import PathLike


def run(
    given: Any, options: FitOptions, out: PathLike | None, xlsx: bool, scheduler: str | None
) -> Result:
    """Do the job of `cluster`."""
    estimator, max_missing = options.estimator(), options.max_missing
    source = open_input(given, options.reading, max_missing, scheduler)
    source.check_fit(estimator, options)
    named = as_names(options.describe), as_names(options.covariates)
    asked = optional_tables(estimator, *named, options.draws, like=options.like)
    source.check_destination(out, xlsx, asked)
    if out is not None and options.like:
        check_writable(out, [MODEL], [options.like.path])
    with source.working(estimator.n_jobs), serial_blas():
        progress.debug("Reading the table")
        read = partial(_read_with_skips, options=options)
        table = source.read(read, options.category_columns, options.seed, options.id)
        count = int(estimator.n_clusters) if isinstance(estimator.n_clusters, Integral) else 2
        source.check_capacity(
            count, xlsx, not isinstance(estimator, FuzzyMixture), options.draws or 0
        )
        check_terms(table)
        theirs = None
        if earlier := options.like:  # A new cluster can look like other units, so that is a notice.
            read = partial(earlier.read, force=True, options=options.reading, labelled=False)
            theirs = source.read_again(read)
            if theirs.values.height != table.values.height:
                said = " names a model that makes other rows of this table. Give its own "
                raise InputError(Option("like"), said, Option("id"), " and ", Option("pivot"), ".")
        estimator, notices = _fit(estimator, source, options)
        agreement, draws = None, Draws()
        if earlier and theirs:
            assert isinstance(estimator, BatchClusterer)
            agreement = match(
                estimator, table, earlier, theirs, "n_clusters" not in options.settings
            )
            notices += agreement.notices
        if options.draws and isinstance(estimator, FuzzyMixture):
            with quietly():
                learnt = learnt_from(table, max_missing)
                draws = Draws.of(estimator, learnt, options.draws, options.seed)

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
        model = model.with_naming(agreement.naming) if agreement else model
        model = model.renamed(options.names) if options.names else model
        command = options.command(os.fspath(given) if source.path else None)
        members = members_of(found.labels, found.status, estimator.preprocessing.has_noise)
        is_whole = source.n_rows == table.values.height
        checks = Checks(estimator, table, members, max_missing, options.seed, is_whole)
        done = Run(model, source, found, command, checks, notices, draws, agreement)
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
        pivot=options.pivot,
    )
    if options.labels is not None and options.label_column is None:
        classes, codes = encode_classes(options.labels, table.values.height)
        names = pl.Series("labels", [*map(str, classes), None], pl.String)
        table = replace(table, labels=read_labels(names.gather(codes), ()))
    return table


def _read_with_skips(source: Any, options: FitOptions) -> Table:
    table = read_for_fit(source, options)
    return with_skips_found(table, stated_gaps(options.settings.get("gaps"), table))


def _fit(estimator: Clusterer, source: Input, options: FitOptions) -> tuple[Clusterer, list[str]]:
    """Fit the rows that are not set aside, and give the notices too."""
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
    settle_columns(estimator, source.table, options.use)
    with quietly():
        estimator.fit(x, y, **({} if weights is None else {"sample_weight": weights}))
    notices += estimator.notices_
    if isinstance(estimator, BatchClusterer) and not estimator.converged_ and estimator.tol > 0:
        said = f"The fit was still moving after {estimator.n_iter_} sweeps. Allow more with "
        notices.append(
            Message(said, Option("max_iter", 2 * estimator.max_iter, is_setting=True), ".")
        )
    # A copy leaves behind lazy results by row, which would not outlive the cluster.
    return copy(estimator) if is_lazy(x) else estimator, notices
