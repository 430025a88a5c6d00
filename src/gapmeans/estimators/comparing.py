"""Counts of a mixture's clusters, each fitted in full and compared by the BIC."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from gapmeans.errors import InputError
from gapmeans.estimators.criteria import Criteria
from gapmeans.mixture.selection.counts import CountSearch
from gapmeans.mixture.selection.rules import FIRST_COUNTS

Fitted = TypeVar("Fitted")
_PAST_THE_BEST = 2


def _rank(own: Criteria) -> tuple[bool, float]:
    return own.problem is not None, own.bic


def by_bic(
    fit: Callable[[int], tuple[Fitted, Criteria]], asked: Sequence[int]
) -> tuple[Fitted, dict[int, Criteria], CountSearch]:
    """The best fit without a problem, every count's criteria, and the choice.

    If no counts are `asked` for, they rise from 1 until two have done no better.
    """
    found: dict[int, Criteria] = {}
    for count in map(int, asked or range(1, FIRST_COUNTS + 1)):
        try:
            fitted, found[count] = fit(count)
        except InputError:
            if asked or not found:
                raise
            break  # There are too few different rows for more.
        first, *others = sorted(found, key=lambda count: _rank(found[count]))
        if first == count:
            best = fitted
        if not asked and count == first + _PAST_THE_BEST:
            break
    scores = {count: -own.bic for count, own in found.items()}
    return best, found, CountSearch(first, scores, others[0] if others else None)
