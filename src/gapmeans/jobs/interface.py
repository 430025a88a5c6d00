"""`Result` and `Model`, as users hold them. A result has a model, and a model gives results."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Generic, overload

import polars as pl
from numpy.typing import NDArray

from gapmeans.data.dataset import Dataset
from gapmeans.errors import InputError, announce, nearest
from gapmeans.jobs.fitted import FittedModel
from gapmeans.jobs.opening import open_input
from gapmeans.jobs.options import (
    READING,
    apply_command,
    check_weights,
    optional_tables,
    read_options,
)
from gapmeans.jobs.origin import Frame, GivesPolars, OwnFrame, is_array
from gapmeans.jobs.outputs import filled_like
from gapmeans.jobs.run import Run
from gapmeans.results.diagnostics.assessment import assess, complete
from gapmeans.results.diagnostics.findings import Findings
from gapmeans.results.inference.covariates import check_terms
from gapmeans.results.report import terminal
from gapmeans.results.report.methods import paragraph
from gapmeans.tables import write_file
from gapmeans.tables.options import as_names
from gapmeans.tables.text import listing
from gapmeans.tables.writing.atomic import PathLike


class Result(Generic[Frame]):
    """What `gapmeans.cluster` or `Model.apply` found.

    Each table is made when it is first used. It is a pandas frame or an Arrow table if the input
    was one, and otherwise a polars frame. For a Parquet folder, `rows`, `filled`, `fills` and
    `draws` are lazy polars frames over the saved files.

    Attributes
    ----------
    rows, filled, fills, clusters, columns, counts, profile : data frame
        The tables of the CSV files with these names.
    classification, residuals : data frame or None
        The same, for a mixture.
    outcomes, contrasts, covariates, draws, drift : data frame or None
        The same, if an option asked for them, or a saved model was applied.
    model : Model
        The fitted model, for later tables.
    notices : list of str
        What was decided on the user's behalf, or looked wrong.
    findings
        All that the report says, as data.

    Examples
    --------
    >>> result = gm.cluster("examples/wells.csv", id="well", ignore="depth_m")
    >>> result.clusters.height, result.rows.height, result.outcomes
    (3, 300, None)
    >>> result.fills.columns
    ['row', 'column', 'value', 'low', 'high']
    """

    def __init__(self, model: Model, run: Run) -> None:
        self.model, self._run = model, run

    @property
    def rows(self) -> Frame:
        """Every input row, with its cluster, memberships, status, and outlier score and reason."""
        return self._run.table("rows")

    @property
    def filled(self) -> Frame:
        """The input, with the gaps of its used columns filled."""
        return self._run.table("filled")

    @property
    def fills(self) -> Frame:
        """Each filled cell: `row` (from 1), `column`, `value`, and any 90% interval."""
        return self._run.table("fills")

    @property
    def clusters(self) -> Frame:
        """Each cluster's size, stability, centre and description."""
        return self._run.table("clusters")

    @property
    def columns(self) -> Frame:
        """Each input column: whether it was used, its kind and scale, its gaps and relevance."""
        return self._run.table("columns")

    @property
    def counts(self) -> Frame:
        """Each count of clusters that was tried, with its BIC and other criteria."""
        return self._run.table("counts")

    @property
    def profile(self) -> Frame:
        """Each cluster's mean or probabilities in each column, with standard errors."""
        return self._run.table("profile")

    @property
    def outcomes(self) -> Frame | None:
        """The same for the columns in `describe`, with a test."""
        return self._run.table("outcomes")

    @property
    def contrasts(self) -> Frame | None:
        """The differences in those between each pair of clusters."""
        return self._run.table("contrasts")

    @property
    def covariates(self) -> Frame | None:
        """The odds ratios of each cluster against the first, for the columns in `covariates`."""
        return self._run.table("covariates")

    @property
    def classification(self) -> Frame | None:
        """How many of the rows that are put in each cluster are expected to be from each."""
        return self._run.table("classification")

    @property
    def residuals(self) -> Frame | None:
        """How far each pair of columns is more related than the mixture allows."""
        return self._run.table("residuals")

    @property
    def draws(self) -> Frame | None:
        """The random completions that `draws` asked for, stacked."""
        return self._run.table("draws")

    @property
    def drift(self) -> Frame | None:
        """After `apply`: the clusters' shares and each column, then and now."""
        return self._run.table("drift")

    @property
    def notices(self) -> list[str]:
        """What was decided on the user's behalf, or looked wrong."""
        return self._run.notices

    @property
    def findings(self) -> Findings:
        """All that the report says, as data: also `stability`, `fill_errors` and `indices`.

        After a fit, the first use refits the model on samples of the rows to find those.
        """
        return self._run.findings

    def save(self, directory: PathLike, xlsx: bool = False) -> list[Path]:
        """Write the tables, the model and the report, all or none, and return their paths."""
        return self._run.save(directory, xlsx)

    def summary(self) -> str:
        """The text that `gapmeans fit` prints."""
        return terminal.render(self.findings)

    def methods(self) -> str:
        """The report's paragraph for a paper; empty if a saved model was applied."""
        return paragraph(self.findings)

    def __repr__(self) -> str:
        return terminal.brief(self._run.sketch)

    def _repr_html_(self) -> str:
        from gapmeans.results.report.page import fragment

        return fragment(self._run.sketch)


class Model(FittedModel):
    """A fitted model that reads tables as its own was read: `result.model`, or `gapmeans.load`.

    Its methods take whatever `gapmeans.cluster` takes, and match columns by name. They refuse a
    table that lacks most of the columns, or has one in other units, unless `force` is set.

    Attributes
    ----------
    estimator
        The fitted estimator. Its own attributes, such as `cluster_centers_` and `n_clusters_`, can
        be read through the model.
    path : Path or None
        The file that it was loaded from.

    Examples
    --------
    >>> model = gm.cluster("examples/wells.csv", id="well", ignore="depth_m").model
    >>> model.predict_proba("examples/wells.csv").shape
    (300, 3)
    >>> model.apply("examples/wells.csv").drift["drifted"].any()
    False
    """

    @overload
    def apply(
        self, source: GivesPolars, force: bool = ..., **options: Any
    ) -> Result[pl.DataFrame]: ...
    @overload
    def apply(self, source: OwnFrame, force: bool = ..., **options: Any) -> Result[OwnFrame]: ...
    def apply(
        self,
        source: Any,
        force: bool = False,
        *,
        id: str | int | None = None,
        weights: str | int | None = None,
        describe: Any = None,
        covariates: Any = None,
        out: PathLike | None = None,
        xlsx: bool = False,
        scheduler: str | None = None,
        **reading: Any,
    ) -> Result:
        """Score another table, and say what has changed since the fit.

        The options are those of `gapmeans.cluster`. A row gets the same answers whatever other rows
        come with it.
        """
        for name in (name for name in reading if name not in READING):
            raise InputError(f"apply has no option {name!r}.{nearest(name, READING)}")
        options, estimator = read_options(**reading), self.estimator
        rows = open_input(source, options, self.manifest.max_missing, scheduler)
        check_weights(weights)
        named = {"describe": as_names(describe), "covariates": as_names(covariates)}
        asked = optional_tables(estimator, **named, applied=True)
        rows.check_destination(out, xlsx, asked, self.path)
        with rows.working(estimator.n_jobs):
            aside: dict[str, Any] = {"weights": weights, **named}
            read = partial(self.read, force=force, options=options, **aside)
            table = rows.read(read, self.category_columns, seed=0, id=id)
            rows.check_capacity(estimator.n_clusters_, xlsx)
            check_terms(table)
            given = {"force": force, "id": rows.id_column, **aside}
            command = apply_command(self.path, source, options, **given)
            found = assess(estimator, table, rows.max_missing)
            run = Run(self, rows, found, command)
            run.finish(out, xlsx)
        announce(table.changes)
        return Result(self, run)

    def _dataset(self, source: Any, force: bool) -> Dataset:
        table = self.read(source, force, labelled=False)
        announce(table.changes, depth=2)
        return table.dataset

    def predict(self, source: Any, force: bool = False) -> NDArray:
        """Each row's cluster number, by its values alone; −1 for a row with nothing observed."""
        return self.estimator.predict(self._dataset(source, force))

    def predict_proba(self, source: Any, force: bool = False) -> NDArray:
        """Memberships, rows × clusters."""
        return self.estimator.predict_proba(self._dataset(source, force))

    def transform(self, source: Any, force: bool = False) -> NDArray:
        """Distances to the centres, in the model's own metric."""
        return self.estimator.transform(self._dataset(source, force))

    def impute(self, source: Any, force: bool = False) -> Any:
        """A copy of the table with every gap in the model's columns filled, empty rows included."""
        table = self.read(source, force)
        announce(table.changes)
        filled = filled_like(source, table, complete(self.estimator, table))
        return filled.to_numpy() if is_array(source) else filled

    def save(self, path: PathLike) -> Path:
        """Write the model file."""
        inputs = filter(None, [self.training_path])
        return write_file(Path(path).expanduser(), self.to_json(), inputs=inputs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        return getattr(self.estimator, name)

    def __repr__(self) -> str:
        columns = listing([rule.name for rule in self.manifest.columns])
        method, n_clusters = self.manifest.method, self.estimator.n_clusters_
        return f"<Model: {method}, {n_clusters} clusters, columns {columns}>"
