"""One run of a fit, or of a saved model: its tables, its findings and its files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gapmeans.blocks.iterate import progress
from gapmeans.estimators.cmeans import FuzzyCMeans
from gapmeans.jobs import destination, outputs
from gapmeans.jobs.fitted import FittedModel
from gapmeans.jobs.like import Agreement
from gapmeans.jobs.options import optional_tables
from gapmeans.jobs.origin import is_array
from gapmeans.jobs.source import Input
from gapmeans.messages import Message, Option, for_command
from gapmeans.results.diagnostics import drift
from gapmeans.results.diagnostics.assessment import Assessment, centres
from gapmeans.results.diagnostics.checks import Checks
from gapmeans.results.diagnostics.courses import find_courses
from gapmeans.results.diagnostics.findings import CountScores, Findings, GivenLabels, unnamed
from gapmeans.results.diagnostics.timeline import find_timeline, years_of
from gapmeans.results.diagnostics.treatment import fitting, treatment
from gapmeans.results.handover.conditions import as_sql, described
from gapmeans.results.handover.rules import RuleSet
from gapmeans.results.inference.draws import Draws
from gapmeans.results.inference.estimates import Estimates
from gapmeans.results.inference.members import Members
from gapmeans.results.report.handover.rules import sql_remark
from gapmeans.tables.writing.atomic import Content, PathLike


class Run:
    """Each part is made when it is first used."""

    def __init__(
        self,
        model: FittedModel,
        source: Input,
        found: Assessment,
        command: str,
        checks: Checks | None = None,
        notices: Sequence[str] = (),
        draws: Draws | None = None,
        agreement: Agreement | None = None,
    ) -> None:
        self.model, self._source, self._checks = model, source, checks
        self._agreement = agreement
        self._tables: dict[str, Any] = {}
        self._command, table = command, source.table
        keys = model.naming.keys
        self._scored = outputs.Scored(table, found, keys, draws=draws or Draws())
        added = {"rows": outputs.row_column_names(keys), "draws": ["draw"]}
        self.notices = [*table.notices, *notices] + [
            f"In the {output} table, the input's column {name!r} is called {new!r}."
            for output in self._scored.outputs
            for name, new in outputs.renames(table.cells.columns, added.get(output, ())).items()
        ]

    def finish(self, out: PathLike | None, xlsx: bool) -> None:
        """Take the one pass over all rows that the findings need, saving them if there is `out`."""
        if "covariates" in self._scored.table.aside and (regression := self.estimates.regression):
            self.notices += regression.notices
        if out is None:
            self._source.score_all(self.model.estimator, self._scored)
        else:
            self.save(out, xlsx)

    def table(self, name: str) -> Any:
        """One of the outputs, as the input's kind of frame; None if this run has no such table."""
        if name in self._tables:
            return self._tables[name]
        if name in outputs.BY_ROW:
            has = name in self._scored.outputs
            table = self._source.output(name, self._scored) if has else None
        else:
            table = self._overall(name)
            table = table if table is None else self._source.origin.frame(table)
        # A lazy table is not kept, so that it follows the latest save.
        return table if isinstance(table, pl.LazyFrame) else self._tables.setdefault(name, table)

    def _overall(self, name: str) -> pl.DataFrame | None:
        run = outputs.WholeRun(
            self.sketch, self._scored, self._checks, self.estimates, lambda: self.rules
        )
        return outputs.OVERALL[name](run)

    @cached_property
    def estimates(self) -> Estimates:
        return Estimates(
            Members(self._outline, self._scored.table, self.model.estimator), self._checks
        )

    @cached_property
    def rules(self) -> RuleSet:
        return RuleSet.of(self._outline, self._scored.table)

    @property
    def sql(self) -> str:
        """The text of rules.sql."""
        return as_sql(self.rules, self.model.naming, sql_remark(described(self.rules)))

    @property
    def _drift(self) -> pl.DataFrame:
        scored, manifest = self._scored, self.model.manifest
        then = manifest.baseline, manifest.references
        return drift.compare(self.model.estimator, scored.table, scored.found, *then)

    def _worded(self, message: str) -> str:
        """A run on a path names its options as flags."""
        return for_command(message) if self._source.path else str(message)

    @cached_property
    def _outline(self) -> Findings:
        """The findings that take no further fit."""
        source, table, found = self._source, self._scored.table, self._scored.found
        manifest, fitted = self.model.manifest, self.model.estimator
        kind = "an array" if is_array(source.given) else "a data frame"
        checks = self._checks
        counts, given, weights = None, None, {}
        if checks and (search := fitted.count_search):
            counts = CountScores(fitted.count_score_name, search.scores, search.runner_up)
        if table.labels is not None:
            names = dict(zip(fitted.classes, self.model.naming.texts, strict=False))
            labels = unnamed(table.labels).replace(names)
            given = GivenLabels(table.labels.name, labels, unguided=found.unguided_labels)
        if isinstance(fitted, FuzzyCMeans) and fitted.distance in ("weighted", "weighted-kernel"):
            weights = dict(zip(table.values.columns, fitted.feature_weights_.mean(0), strict=True))
        shares = getattr(fitted, "feature_importances_", np.empty(0)).tolist()
        one_by_choice = fitted.n_clusters == "auto" and fitted.n_clusters_ == 1 and given is None
        return Findings(
            source=source.path.name if source.path else kind,
            method=manifest.method,
            values=table.values,
            filled=found.filled,
            memberships=found.memberships,
            labels=found.labels,
            centres=centres(fitted),
            status=found.status,
            reasons=found.reasons,
            drift=None if checks else self._drift,
            agreement=self._agreement.table if self._agreement else None,
            years=years_of(table),
            bounded=table.bounded_cells(),
            unasked=table.unasked(),
            courses=find_courses(table),
            treatment=treatment(fitted),
            relevance=dict(zip(table.values.columns, shares, strict=False)),
            class_names=manifest.cluster_names,
            numbers=manifest.cluster_numbers,
            identifier=table.cells.to_dict()[source.id_column] if source.id_column else None,
            count_scores=counts,
            has_clusters=not one_by_choice,
            given_labels=given,
            weights=weights,
            left_out={name: self._worded(reason) for name, reason in table.left_out.items()},
            notices=tuple(map(self._worded, self.notices)),
            hints=tuple(map(self._worded, table.hints)),
            command=self._command,
            profiles=fitted.scaler_.profiles,
            has_noise=fitted.preprocessing.has_noise,
            applied=checks is None,
            reference={name: (r.mean, r.deviation) for name, r in manifest.references.items()},
            counts=source.counts,
            row_numbers=table.row_numbers - 1 if source.counts else None,
            components=getattr(fitted, "components_", 1),
            probabilistic=fitted.probabilistic,
            row_weights=table.weights,
            weights_column=table.weights_rule.name if table.weights_rule else None,
            subjects=table.subjects,
        )

    @cached_property
    def sketch(self) -> Findings:
        """The outline, with the profile if the clusters' descriptions need it."""
        outline = self._outline
        has_gaps = any(column.has_nulls() for column in outline.values)
        return replace(outline, profile=self.estimates.profile) if has_gaps else outline

    @cached_property
    def findings(self) -> Findings:
        """All that the report says, as data: also `stability`, `fill_errors` and `indices`.

        After a fit, the first use refits the model on samples of the rows to find those.
        """
        checks, estimates, scored = self._checks, self.estimates, self._scored
        if checks:
            checks.make_all(lambda: (self.rules, estimates.profile))
        covariates, said = estimates.regression or (None, [])
        outline = replace(
            self._outline,
            timeline=find_timeline(self._scored.table),
            rules=described(self.rules),
            statistics=estimates.statistics,
            count_table=estimates.counts,
            profile=estimates.profile,
            outcomes=estimates.outcomes,
            contrasts=estimates.contrasts,
            covariates=covariates,
            covariate_notices=said,
            classification=estimates.classification,
            residuals=estimates.residuals,
        )
        if checks is None:
            return outline
        if given := outline.given_labels:
            helped, alone = checks.label_accuracy
            given = replace(given, accuracy=helped, baseline_accuracy=alone)
        if other := checks.alternative:
            option = self._worded(Message(Option("k", other.n_clusters)))
            outline = replace(outline, alternative=other, alternative_option=option)
        if counts := outline.count_scores:
            outline = replace(outline, count_scores=replace(counts, reruns=checks.rerun_counts))
        done = checks.seed, self._source.max_missing, len(scored.draws.models)
        return replace(
            outline,
            fitting=fitting(self.model.estimator, scored.table, *done),
            stability=checks.stability,
            are_grades=checks.are_grades,
            fill_errors=checks.fill_errors,
            indices=checks.indices(outline.filled, outline.memberships),
            given_labels=given,
        )

    def save(self, directory: PathLike, xlsx: bool = False) -> list[Path]:
        """Write the tables, the model and the report, all or none, and return their paths."""
        directory, source = Path(directory).expanduser(), self._source
        scored = self._scored
        given = {
            "draws": scored.draws.models,
            "applied": self._checks is None,
            "like": self._agreement,
        }
        asked = optional_tables(self.model.estimator, **scored.table.aside, **given)
        source.check_destination(directory, xlsx, asked, self.model.path)
        progress.debug("Writing the results")
        earlier = self._agreement.path if self._agreement else None
        inputs = [path for path in (source.path, *self.model.inputs, earlier) if path]
        others = partial(self._other_files, directory, xlsx)
        written = source.save(directory, self.model.estimator, scored, others, inputs)
        self.notices += destination.earlier_results(directory, written, inputs)
        return written

    def _other_files(self, directory: Path, xlsx: bool) -> dict[str, Content]:
        """All but the tables by row."""
        from gapmeans.results.report.page import render

        report = render(self.findings)  # First, since it makes the checks side by side.
        tables = {name: t for name in outputs.OVERALL if (t := self._overall(name)) is not None}
        files = outputs.csv_files(tables)
        if not destination.is_among(directory / destination.MODEL, [self.model.path]):
            files[destination.MODEL] = self.model.to_json()
        files[destination.SQL] = self.sql
        files[destination.REPORT] = report
        return files | (
            {destination.WORKBOOK: outputs.workbook(self._scored, tables)} if xlsx else {}
        )
