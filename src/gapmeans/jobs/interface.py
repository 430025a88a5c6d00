"""`Result` and `Model`, as users hold them. A result has a model, and a model gives results."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, Self, cast, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from gapmeans.data.dataset import Dataset
from gapmeans.data.records import rows_of
from gapmeans.errors import InputError, announce, nearest
from gapmeans.jobs.fitted import FittedModel
from gapmeans.jobs.opening import open_input
from gapmeans.jobs.options import (
    READING,
    apply_command,
    check_weights,
    names_argument,
    optional_tables,
    read_options,
)
from gapmeans.jobs.origin import Frame, GivesPolars, OwnFrame, is_array
from gapmeans.jobs.outputs import filled_like
from gapmeans.jobs.records import already_typed, filled_dicts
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
    rows, filled, fills, clusters, columns, counts, profile, rules : data frame
        The tables of the CSV files with these names.
    classification, residuals : data frame or None
        The same, for a mixture.
    outcomes, contrasts, covariates, draws, drift, agreement : data frame or None
        The same, if an option asked for them, or a saved model was applied.
    rules_sql : str
        The text of rules.sql.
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
        """The input, with its used columns filled, but for questions that were not asked."""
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
    def rules(self) -> Frame:
        """A few plain rules that reproduce the clusters, with their fidelity on held-out rows."""
        return self._run.table("rules")

    @property
    def rules_sql(self) -> str:
        """The same as one SQL `CASE` expression over the input's columns."""
        return self._run.sql

    @property
    def agreement(self) -> Frame | None:
        """With `like`: which of the earlier model's clusters came back, and which are new."""
        return self._run.table("agreement")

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


class Model(TransformerMixin, FittedModel):
    """A fitted model that reads tables as its own was read: `result.model`, or `gapmeans.load`.

    Its methods take whatever `gapmeans.cluster` takes, a dict or a list of dicts too, and match
    columns by name. They refuse a table that lacks most of the columns, or has one in other units,
    unless `force` is set. As a step of a scikit-learn pipeline, it stays as it is when that is
    cloned or fitted.

    Attributes
    ----------
    estimator
        The fitted estimator. Its own attributes, such as `cluster_centers_` and `n_clusters_`, can
        be read through the model.
    cluster_numbers, cluster_names : list
        What the clusters are called, in the order of the memberships.
    path : Path or None
        The file that it was loaded from.

    Examples
    --------
    >>> model = gm.cluster("examples/wells.csv", id="well", ignore="depth_m").model
    >>> model.predict_proba("examples/wells.csv").shape
    (300, 3)
    >>> model.apply("examples/wells.csv").drift["drifted"].any()
    False
    >>> well = {"nitrate": 31, "chloride": 50, "sulfate": None, "arsenic": "<0.5", "uranium": 1.4}
    >>> model.renamed(["clean", "farmland", "bedrock"]).predict_names(well).tolist()
    ['farmland']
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
        names: Any = None,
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
        model = self if names is None else self.renamed(names)
        options, estimator = read_options(**reading), self.estimator
        rows = open_input(source, options, self.manifest.max_missing, scheduler)
        check_weights(weights)
        named = {"describe": as_names(describe), "covariates": as_names(covariates)}
        asked = optional_tables(estimator, **named, applied=True)
        rows.check_destination(out, xlsx, asked, model.path)
        with rows.working(estimator.n_jobs):
            aside: dict[str, Any] = {"weights": weights, **named}
            read = partial(self.read, force=force, options=options, **aside)
            table = rows.read(read, self.category_columns, seed=0, id=id)
            rows.check_capacity(estimator.n_clusters_, xlsx)
            check_terms(table)
            given = {
                "force": force,
                "id": rows.id_column,
                **aside,
                "names": names_argument(model.naming.texts) if names is not None else None,
            }
            command = apply_command(self.path, source, options, **given)
            found = assess(estimator, table, rows.max_missing)
            run = Run(model, rows, found, command)
            run.finish(out, xlsx)
        announce(table.changes)
        return Result(model, run)

    @property
    def cluster_numbers(self) -> list[int]:
        """What `predict` gives for each cluster, in the order of the memberships."""
        return list(self.naming.numbers)

    @property
    def cluster_names(self) -> list[str]:
        """Their names, or else their numbers as text."""
        return list(self.naming.texts)

    def renamed(self, names: Any) -> Self:
        """A copy whose clusters have these names in every output.

        `names` is a list in the clusters' order, or comma-separated text, or a mapping from some
        of their present names or numbers.
        """
        return self.with_naming(self.naming.renamed(names))

    def _dataset(self, source: Any, force: bool, depth: int = 2) -> Dataset:
        if (row := already_typed(source, self.manifest.columns)) is not None:
            return row
        table = self.read(source, force, labelled=False)
        announce(table.changes, depth)
        return table.dataset

    def predict(self, source: Any, force: bool = False) -> NDArray:
        """Each row's cluster number, by its values alone; −1 for a row with nothing observed."""
        places = self.estimator.predict(self._dataset(source, force))
        return np.array([*self.naming.numbers, -1])[places]

    def predict_names(self, source: Any, force: bool = False) -> NDArray:
        """The same by name; None for a row with nothing observed."""
        places = self.estimator.predict(self._dataset(source, force))
        return np.array([*self.naming.texts, None], object)[places]

    def predict_proba(self, source: Any, force: bool = False) -> NDArray:
        """Memberships, rows × clusters."""
        return self.estimator.predict_proba(self._dataset(source, force))

    def transform(self, source: Any, force: bool = False) -> NDArray:
        """Distances to the centres, in the model's own metric."""
        # scikit-learn wraps this method, so its caller is one frame further up.
        return self.estimator.transform(self._dataset(source, force, depth=3))

    def impute(self, source: Any, force: bool = False) -> Any:
        """A copy of the table with every gap in the model's columns filled.

        Unlike `filled`, that includes empty rows and questions that were not asked.
        """
        table = self.read(source, force)
        announce(table.changes)
        fills = complete(self.estimator, table)
        boxes = {rule.name for rule in table.rules if rule.blank}  # Their blanks are no gaps.
        table = replace(table, skips=tuple(rule for rule in table.skips if rule.column in boxes))
        if rows_of(source):
            wide = table.cells.to_dicts() if table.pivot else source
            return filled_dicts(wide, table, fills)
        filled = filled_like(source, table, fills)
        return filled.to_numpy() if is_array(source) else filled

    def score(self, source: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the rows, or for c-means their negated mean cost."""
        return self.estimator.score(self._dataset(source, False), y, sample_weight)

    @available_if(lambda model: hasattr(model.estimator, "score_samples"))
    def score_samples(self, source: Any, force: bool = False) -> NDArray:
        """Each row's log density under a mixture."""
        return cast(Any, self.estimator).score_samples(self._dataset(source, force))

    def fit(self, source: Any = None, y: Any = None, sample_weight: Any = None) -> Self:
        """Do nothing, so that a pipeline keeps these clusters when it is fitted."""
        return self

    def fit_predict(self, source: Any, y: Any = None) -> NDArray:
        """As `predict`."""
        return self.predict(source)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """The columns of `transform`."""
        return np.array([f"distance_{name}" for name in self.naming.texts], object)

    def __sklearn_clone__(self) -> Self:
        # A search sets parameters on its clones, which must not reach this model.
        return replace(self, estimator=copy(self.estimator))

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        return self.estimator.__sklearn_tags__()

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
