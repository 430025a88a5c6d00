"""Refusals of a table that cannot be clustered as was asked."""

from gapmeans.data.schema import Schema
from gapmeans.errors import InputError
from gapmeans.messages import Option


def check_scale(scale: str | None, schema: Schema) -> None:
    """Refuse to make profiles of rows that cannot have one."""
    if scale == "rows" and (schema.categorical or len(schema.numeric) < 3):
        needs = " needs three or more columns, all of them numeric."
        raise InputError(Option("scale", "rows"), needs)


def too_few_distinct(found: int, n_rows: int, count: int) -> InputError:
    """The error for a table that has only `found` distinct rows for `count` clusters."""
    if not found:
        return InputError("Every cell is missing, so there is nothing to cluster.")
    if found == 1:
        rows = "1 sample" if n_rows == 1 else f"{n_rows} rows and 1 distinct row"
        return InputError(f"No column varies ({rows}), so there is nothing to cluster.")
    return InputError(
        Option("n_clusters", count),
        f" is more than the {found} distinct rows (n_samples={n_rows}). Ask for fewer clusters.",
    )
