"""What a fitted estimator says about typed rows, in the rows' own terms.

Each row is assessed alone, so a stream's batch or one partition of a large table will do.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.estimators.base import Clusterer
from gapmeans.results.diagnostics import status
from gapmeans.results.diagnostics.findings import Reasons
from gapmeans.results.diagnostics.reasons import in_words
from gapmeans.tables import Table


@dataclass(frozen=True, eq=False)
class Assessment:
    """One entry a row. The frames are shaped like the values that were assessed."""

    labels: NDArray
    runners_up: NDArray
    """Like `labels`, −1 for none."""
    unguided_labels: NDArray
    """The clusters by the values alone, whatever labels the rows were given."""
    memberships: NDArray
    status: pl.Series
    n_missing: NDArray
    filled: pl.DataFrame
    """The values with their gaps filled. An empty row stays null."""
    reasons: Reasons | None
    """Absent only in a stream that began without them."""
    low: pl.DataFrame | None = None
    high: pl.DataFrame | None = None
    """The ends of the 90% intervals, for the number columns, if the model gives them."""


def count_gaps(values: pl.DataFrame) -> NDArray:
    """The number of gaps in each row."""
    gaps = np.zeros(values.height, np.int64)
    for column in values:
        if column.has_nulls():
            gaps += column.is_null().to_numpy()
    return gaps


def count_missing(table: Table) -> NDArray:
    """The same for a table, whose bounded cells and skipped questions are not missing."""
    known = *table.bounded_cells().values(), *table.unasked().values()
    return count_gaps(table.values) - sum(known)


def too_sparse(n_missing: NDArray, n_columns: int, max_missing: float | None) -> NDArray:
    """Which rows lack more than the share `max_missing` of their cells."""
    return n_missing / n_columns > (1.0 if max_missing is None else max_missing)


def learnt_from(table: Table, max_missing: float | None) -> Table:
    """A table without the rows that are set aside from a fit."""
    aside = too_sparse(count_missing(table), table.values.width, max_missing)
    return table.take(~aside) if aside.any() else table


def given_labels(table: Table) -> NDArray | None:
    """The `y` of a fit."""
    return None if table.labels is None else table.labels.to_numpy()


def class_codes(estimator: Clusterer, labels: pl.Series) -> NDArray:
    """Each label's cluster; −1 for no label, or for a class that the estimator lacks."""
    places = {name: i for i, name in enumerate(estimator.classes)}
    return labels.replace_strict(places, default=-1, return_dtype=pl.Int32).to_numpy()


def decoded(estimator: Clusterer, x: NDArray, codes: NDArray | None = None) -> pl.DataFrame:
    """An estimator's numbers, and its category codes if given, as named columns in order."""
    schema = estimator.schema_
    names = [str(name) for name in schema.names or ()]
    columns = {
        j: pl.Series(names[j], numbers, pl.Float64, nan_to_null=True)
        for j, numbers in zip(schema.numeric, x.T, strict=True)
    }
    if codes is not None:
        for (j, categories), places in zip(schema.categorical.items(), codes.T, strict=True):
            # The code −1 takes the null at the end.
            columns[j] = pl.Series(names[j], [*categories, None], pl.String).gather(places)
    return pl.DataFrame([columns[j] for j in sorted(columns)])


def centres(estimator: Clusterer) -> pl.DataFrame:
    """The cluster centres, with each category by name, and null where one is unknown."""
    schema, matrix = estimator.schema_, estimator.cluster_centers_
    if estimator.unseen_ is not None:
        matrix = np.where(estimator.unseen_, np.nan, matrix)
    codes = np.nan_to_num(matrix[:, list(schema.categorical)], nan=-1).astype(np.int64)
    return decoded(estimator, matrix[:, schema.numeric], codes)


def complete(estimator: Clusterer, table: Table) -> pl.DataFrame:
    """The values with every gap filled, even in empty rows. Fills follow the labels."""
    y = None if table.labels is None else class_codes(estimator, table.labels)
    found = estimator.assess(table.dataset, fill=True, y=y)
    return table.agreeing(decoded(estimator, found["x"], found["codes"]))


def assess(estimator: Clusterer, table: Table, max_missing: float | None = None) -> Assessment:
    """Score rows. A labelled row is held to its class, or drawn towards it, as in the fit."""
    found = estimator.assess(table.dataset, fill=True)
    unguided, disputed = found["memberships"], np.zeros(table.values.height, bool)
    if table.labels is not None:
        given = class_codes(estimator, table.labels)
        disputed = status.disputes(unguided, given, len(estimator.classes))
        if len(rows := np.flatnonzero(given >= 0)):
            found["memberships"] = unguided.copy()
            guided = estimator.assess(table.take(rows).dataset, fill=True, y=given[rows])
            for name in guided.keys() - {"outlier_scores"}:  # Whether a row is an outlier stands.
                found[name][rows] = guided[name]
    why = estimator.explain(table.dataset, found["outlier_scores"] > 0.5)
    n_missing, reasons = count_missing(table), in_words(why, estimator.schema_, table)
    done = from_scores(estimator, found, n_missing, reasons, max_missing, disputed, unguided)
    return replace(done, filled=table.agreeing(done.filled))


def from_scores(
    estimator: Clusterer,
    found: Mapping[str, NDArray],
    n_missing: NDArray,
    reasons: Reasons | None,
    max_missing: float | None = None,
    disputed: NDArray | bool = False,
    unguided: NDArray | None = None,
) -> Assessment:
    """Build an assessment from the result of `estimator.assess(values, fill=True)`.

    `unguided` holds the memberships that ignore labels; they name a labelled row's runner-up.
    """
    labels, memberships, width = found["labels"], found["memberships"], estimator.n_features_in_
    unguided = memberships if unguided is None else unguided
    empty = (labels < 0)[:, None]
    unknown = empty | np.isnan(estimator.preprocessing.ranges()[1])
    low, high = (
        decoded(estimator, np.where(unknown, np.nan, found[end])) if end in found else None
        for end in ("low", "high")
    )
    return Assessment(
        labels=labels,
        runners_up=status.runners_up(unguided, labels),
        unguided_labels=np.where(labels < 0, -1, unguided.argmax(axis=1)),
        memberships=memberships,
        status=status.row_status(
            memberships,
            labels,
            reasons.outliers if reasons else found["outlier_scores"] > 0.5,
            width - n_missing,
            width,
            lead=status.CLEAR_ODDS if estimator.probabilistic else status.CLEAR_RATIO,
            set_aside=too_sparse(n_missing, width, max_missing),
            disputed=disputed,
        ),
        n_missing=n_missing,
        filled=decoded(
            estimator, np.where(unknown, np.nan, found["x"]), np.where(empty, -1, found["codes"])
        ),
        reasons=reasons,
        low=low,
        high=high,
    )
