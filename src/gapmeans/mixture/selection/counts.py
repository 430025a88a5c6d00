"""The record of a search for the number of clusters, and the counts that any such search tries."""

import math
from collections.abc import Callable
from typing import NamedTuple

from gapmeans.blocks import sampling
from gapmeans.mixture.selection import rules
from gapmeans.mixture.selection.explorer import Explorer


class CountSearch(NamedTuple):
    """The count, the score of each count tried (higher is better), and the second choice."""

    n_clusters: int
    scores: dict[int, float]
    runner_up: int | None


def most_clusters(rows: Explorer) -> int:
    """As many as the different rows allow, and as a table of three or more categories can tell
    apart: one has only so many cells for their parameters."""
    most, sizes = min(rules.MOST_COUNTS, rows.n // (rules.LEAST_ROWS - 1)), rows.setting.sizes
    if not rows.p and len(sizes) > 2:
        most = min(most, math.prod(sizes.tolist()) // rows.centre_parameters())
    return len(sampling.distinct(rows.rows, max(most, 2)).x)


def tried_upwards(
    rows: Explorer, try_counts: Callable[[range], None], best: Callable[[], int]
) -> None:
    """Try the counts from 2 to 12, and twice as many for as long as the best is at the top."""
    most = most_clusters(rows)
    low, high = 2, min(rules.FIRST_COUNTS, most)
    while low <= high:
        try_counts(range(low, high + 1))
        low, high = high + 1, min(2 * high, most) if best() >= high - 1 else 0


def conclude(scores: dict[int, float], count: int, clear: bool) -> CountSearch:
    """The verdict for a best `count` of at least 2."""
    others = [k for k in scores if k not in (1, count)]
    if not clear:
        return CountSearch(1, scores, count)
    return CountSearch(count, scores, max(others, key=scores.__getitem__, default=None))


def at_most(search: CountSearch, most: int) -> CountSearch:
    """The best count up to `most`."""
    scores = {count: score for count, score in search.scores.items() if count <= most}
    best = max(scores.keys() - {1}, key=scores.__getitem__)
    return conclude(scores, best, True)
