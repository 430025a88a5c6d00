"""Between a typed table and an estimator: what it is given, and how it takes each column."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.diagnostics.findings import Fitting, Treatment
from gapmeans.engine.columns.bounded import Bounded
from gapmeans.engine.columns.limit_text import ends_of
from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.messages import Option
from gapmeans.tables import ColumnRule, Table
from gapmeans.tables.columns.rules import bounded_at, exact_values
from gapmeans.tables.text import find_columns


def declared(table: Table) -> Table:
    """With a categorical type for the category columns that an estimator might read as numbers."""
    rules = [r for r in table.rules if r.kind == "category" and any(map(ends_of, r.categories))]
    if not rules:
        return table
    columns = table.values.to_dict()
    typed = (columns[rule.name].cast(pl.Categorical) for rule in rules)
    return replace(table, values=table.values.with_columns(typed))


def ordered_values(table: Table) -> pl.DataFrame:
    """The `declared` values, with each ordinal column of text as an Enum."""
    ordinal = [rule for rule in table.rules if rule.kind == "category" and rule.treat_as]
    columns = table.values.to_dict() if ordinal else {}
    ranked = (columns[rule.name].cast(pl.Enum(rule.categories)) for rule in ordinal)
    return declared(table).values.with_columns(ranked)


def as_input(table: Table) -> pl.DataFrame | Bounded:
    """The `X` of an estimator."""
    values = ordered_values(table)
    return Bounded(values, table.low, table.high) if table.low.width else values


def weight_sums(weights: NDArray) -> NDArray:
    """The greatest weight; and in units of it, the sum of the weights and of their squares."""
    shares = weights / ((most := weights.max(initial=0.0)) or 1.0)
    return np.array([most, shares.sum(), (shares**2).sum()])


def kish_factor(parts: Sequence[NDArray]) -> float:
    """What makes survey weights sum to Kish's effective number of rows, (Σw)² / Σw².

    `parts` has the `weight_sums` of each part of the rows.
    """
    units, sums, squares = np.transpose(parts)
    if not (most := units.max()):
        return 1.0
    return float(sums @ (units / most) / (squares @ (units / most) ** 2) / most)


def fit_weighted(estimator: Clusterer, x: Any, y: Any, weights: Any) -> Clusterer:
    """Fit with row weights, if there are any; only a batch method takes them."""
    return estimator.fit(x, y) if weights is None else estimator.fit(x, y, sample_weight=weights)


def settle_columns(estimator: Clusterer, rules: Sequence[ColumnRule]) -> None:
    """Pass on the kinds asked of number columns, and spell out the lists and patterns in `gaps`.

    The estimator's own `kinds` come first. In `gaps`, a column's own name wins over a pattern.
    """
    if not isinstance(estimator, BatchClusterer):
        return
    estimator.check_settings()
    asked = {rule.name: rule.treat_as for rule in rules if rule.kind == "number" and rule.treat_as}
    if asked:
        estimator.set_params(kinds={**asked, **(estimator.kinds or {})})
    if isinstance(stated := estimator.gaps, Mapping):
        names = [rule.name for rule in rules]
        gaps = {
            name: why
            for patterns in (True, False)
            for columns, why in stated.items()
            for name in find_columns([str(columns)], names, Option("gaps"), patterns)
        }
        estimator.set_params(gaps=gaps)


def bounded_cells(table: Table) -> dict[str, NDArray]:
    """Which cells are bounded, in the columns that have any."""
    return {name: ~np.isnan(cells) for name, cells in bounded_at(table.low, table.high).items()}


def at_limits(table: Table) -> pl.DataFrame:
    """The values with each bounded cell at its limit, for a method that cannot use a bound."""
    return exact_values(table.values, table.low, table.high)


def without(table: Table, hidden: NDArray) -> Table:
    """The table with gaps in the cells that a mask, shaped like its values, marks."""
    masks = dict(zip(table.values.columns, hidden.T, strict=True))

    def blanked(frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([c.clone().scatter(np.flatnonzero(masks[c.name]), None) for c in frame])

    low, high = blanked(table.low), blanked(table.high)
    return replace(table, values=blanked(table.values), low=low, high=high)


def fitting(estimator: Clusterer, seed: int, max_missing: float | None, n_draws: int) -> Fitting:
    """How an estimator was fitted."""
    mixture = estimator if isinstance(estimator, FuzzyMixture) else None
    return Fitting(
        seed=seed,
        converged=estimator.converged_,
        online=estimator.online,
        scale=estimator.get_params().get("scale"),
        fuzzifier=estimator.fuzzifier,
        structure=mixture.structure_ if mixture else None,
        tail=mixture.model_.params.tail if mixture else None,
        max_missing=max_missing,
        n_draws=n_draws,
    )


def treatment(estimator: Clusterer) -> Treatment:
    """How a fitted estimator takes its columns."""
    names = [str(name) for name in estimator.schema_.names or ()]
    kinds = dict(zip(names, estimator.kinds_, strict=True))
    if not isinstance(estimator, BatchClusterer):
        return Treatment(kinds)
    pairs = zip(names, estimator.transforms_, strict=True)
    return Treatment(
        kinds,
        transforms={name: how for name, how in pairs if how != "none"},
        heaps={names[j]: values for j, values in estimator.heaps_.items()},
        low_gaps=[names[j] for j in estimator.low_gap_columns_],
        doubtful_gaps=[names[j] for j in estimator.doubtful_gap_columns_],
        curves={names[j]: curve for j, curve in estimator.gap_curves().items()},
    )
