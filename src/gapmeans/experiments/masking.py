"""Hide cells, to see how a method copes with gaps."""

from collections.abc import Callable
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_like_dataframe
from numpy.typing import NDArray

from gapmeans.data.dataset import is_gap
from gapmeans.errors import InputError
from gapmeans.tables.sources.frames import EXACT_WHOLE

Timer = Callable[[tuple[int, ...]], NDArray]
"""Gives each cell of a table of this shape a time of visit, from 0 up."""


def mask_at_random(X: Any, rate: float, random_state: Any = None) -> Any:
    """Return a copy of an array or a data frame with `rate` of its cells turned into gaps.

    Exactly rate · rows · columns cells are hidden, rounded half up, on top of any gaps that X has.
    Cells are visited in random order, and the last observed one of a row or a column is spared.
    `InputError` is raised if the count cannot be met. With one seed, a higher rate hides the
    cells of a lower one and more.

    A gap is NaN among numbers, None in an array of other things, and a frame's own null. Whole
    numbers become floats where their type cannot hold a gap, or in pandas nullable integers if
    floats would round them.

    Parameters
    ----------
    X : array or data frame
    rate : float
        The share of all cells to hide.
    random_state : int or Generator, optional

    Returns
    -------
    array or data frame
        Of the same kind as X.

    Examples
    --------
    >>> import numpy as np
    >>> int(np.isnan(gm.mask_at_random(np.ones((10, 4)), 0.25, random_state=0)).sum())
    10
    """
    if isinstance(rate, bool) or not (isinstance(rate, Real) and 0 <= rate <= 1):
        raise InputError(f"The missing rate is a fraction from 0 to 1, such as 0.2, not {rate!r}.")
    if isinstance(random_state, Integral) and random_state < 0:
        raise InputError(f"random_state must not be negative, and is {random_state}.")
    return mask_in_order(X, rate, np.random.default_rng(random_state).random)


def mask_in_order(X: Any, rate: float, timer: Timer) -> Any:
    """As `mask_at_random`, with the cells visited at these times."""
    if is_pandas_like_dataframe(X):
        return _exactly_maskable(X).mask(_choose(X.notna().to_numpy(bool), rate, timer))
    if is_into_dataframe(X):
        return _mask_frame(nw.from_native(X, eager_only=True), rate, timer).to_native()
    return _mask_array(X, rate, timer)


def share_of(total: int, share: Any) -> int:
    """share · total, rounded half up. The share is taken as written, not as its nearest float."""
    return int(Fraction(str(share)) * total + Fraction(1, 2))


def _exactly_maskable(frame: Any) -> Any:
    """A pandas frame whose whole numbers are nullable where floats would round them."""
    frame = frame.copy(deep=False)
    for j, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "iu" and (column.astype(np.float64).abs() >= EXACT_WHOLE).any():
            frame.isetitem(j, column.convert_dtypes())
    return frame


def _mask_frame(frame: nw.DataFrame, rate: float, timer: Timer) -> nw.DataFrame:
    # Polars would take a name such as "^a.*$" for a pattern, so the columns go by number.
    columns = [column.alias(str(j)) for j, column in enumerate(frame.iter_columns())]
    observed = np.empty(frame.shape, bool)
    for j, column in enumerate(columns):
        gaps = column.is_nan().fill_null(True) if column.dtype.is_float() else column.is_null()
        observed[:, j] = ~gaps.to_numpy()
    masked = []
    for name, column, hidden in zip(
        frame.columns, columns, _choose(observed, rate, timer).T, strict=True
    ):
        kept = nw.new_series("kept", ~hidden, backend=frame.implementation)
        masked.append(column.to_frame().select(nw.when(kept).then(nw.nth(0)))[:, 0].alias(name))
    return frame.with_columns(masked)


def _mask_array(X: Any, rate: float, timer: Timer) -> NDArray:
    cells = np.asanyarray(X)
    if cells.ndim != 2:
        raise InputError(f"X must be a data frame or a 2-D array, not of shape {cells.shape}.")
    numeric = cells.dtype.kind in "fiub"
    if numeric:
        cells = cells.astype(cells.dtype if cells.dtype.kind == "f" else np.float64)
    else:
        cells = np.array(X, object, subok=True)
    plain = np.asarray(cells)
    gaps = np.isnan(plain) if numeric else np.vectorize(is_gap, [bool])(plain)
    plain[_choose(~(gaps | np.ma.getmaskarray(cells)), rate, timer)] = np.nan if numeric else None
    return cells


def _choose(observed: NDArray, rate: float, timer: Timer) -> NDArray:
    """The cells to hide. Each gets a time of visit, and the earliest that may go do."""
    count, hidden = share_of(observed.size, rate), np.zeros(observed.shape, bool)
    if not count:
        return hidden
    times = timer(observed.shape)
    times[~observed] = -1
    free = observed & ~_spared(times)
    if (most := int(free.sum())) < count:
        raise InputError(
            f"A missing rate of {float(rate):g} hides {count:,} cells, but only {most:,} can go "
            "without emptying a row or a column. Use a lower rate."
        )
    times[~free] = np.inf
    hidden.flat[np.argpartition(times, count - 1, axis=None)[:count]] = True
    return hidden


def _spared(times: NDArray) -> NDArray:
    """The cells that a walk through all of them would skip; a gap has a time of −1.

    A row keeps the cell that is visited last. A column in which no row keeps one keeps its own
    last cell, which frees that row's. So only the columns need a loop.
    """
    spared, own = np.zeros(times.shape, bool), times.argmax(axis=1)
    rows = np.flatnonzero(times.max(axis=1) >= 0)
    spared[rows, own[rows]] = True
    keepers, ends = np.bincount(own[rows], minlength=times.shape[1]), times.max(axis=0)
    for j in np.argsort(ends):
        if keepers[j] or ends[j] < 0:
            continue
        k = times[:, j].argmax()
        keepers[own[k]] -= spared[k, own[k]]
        spared[k, own[k]] = False
        spared[k, j] = True
    return spared
