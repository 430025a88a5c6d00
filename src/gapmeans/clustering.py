"""`cluster`: its keywords, as the options of a job."""

import os
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.jobs.fit import run
from gapmeans.jobs.interface import Model, Result
from gapmeans.jobs.options import FitOptions, take_reading
from gapmeans.jobs.origin import GivesPolars, OwnFrame
from gapmeans.loading import load
from gapmeans.messages import Option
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
    pivot: Any = None,
    weights: str | int | None = None,
    describe: Any = None,
    covariates: Any = None,
    draws: int | None = None,
    names: Any = None,
    like: PathLike | Model | None = None,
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
    source : path, data frame or 2-D array, or a list of dicts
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
    pivot : column name, or two
        For a long table: its column of visits, times or analytes. The subjects that `id` names are
        then clustered, and every output has a row for each.
    weights : column name
        Survey weights. They are rescaled to the effective number of rows, so their unit is free.
    describe : list of column names, or comma-separated text
        Outcomes. They are not clustered, but compared between the clusters.
    covariates : list of column names, or comma-separated text
        Predictors of a row's cluster. They are not clustered, and get odds ratios.
    draws : int
        How many random completions of the table to make, for multiple imputation.
    names : list of str, or comma-separated text
        A name for each cluster, largest first, for every output. They do not set the count.
    like : path or Model
        An earlier model. The fit is independent of it, but has its count unless `k` is given. The
        clusters take the numbers and names of their matches, and `agreement` compares them.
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
        `categorical`, `ordinal`, `order`, `continuous`, `as_typed`, `skip_rows` and `transpose`.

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
        pivot=pivot,
        weights=weights,
        describe=describe,
        covariates=covariates,
        draws=draws,
        names=names,
        like=_earlier_model(like),
    )
    return run(source, options, out, xlsx, scheduler)


def _earlier_model(like: Any) -> Model | None:
    if isinstance(like, str | os.PathLike):
        return load(like)
    if not (like is None or isinstance(like, Model)):
        said = f" takes a Model or the path of one, not a {type(like).__name__}."
        raise InputError(Option("like"), said)
    return like
