"""The classification table: the clusters that rows are put in, against those that they are from."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import issparse

from gapmeans.results.inference.members import Members


def expected_rows(members: Members) -> NDArray:
    """Assigned × true clusters: the sums of the memberships."""
    table = members.assigned.T @ (members.shares * members.weights[:, None])
    return table.toarray() if issparse(table) else table


def classification(members: Members) -> pl.DataFrame:
    """A line for each pair of an assigned and a true cluster."""
    table = expected_rows(members)
    assigned, cluster = np.indices(table.shape).reshape(2, -1)
    with np.errstate(invalid="ignore"):
        figures = {
            "expected_rows": table,
            "mean_membership": table / table.sum(axis=1, keepdims=True),
            "share_of_cluster": table / table.sum(axis=0),
        }
    columns = {name: part.ravel() for name, part in figures.items()}
    return pl.DataFrame({"assigned": assigned, "cluster": cluster} | columns, nan_to_null=True)
