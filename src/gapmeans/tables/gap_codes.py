"""Find numbers that stand for a gap, such as −200 or 9999."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

_NINES = frozenset(
    sign * float(f"{'9' * whole}.{'9' * decimals}")
    for sign in (1, -1)
    for whole in range(2, 13)
    for decimals in range(5)
)


def find_gap_codes(columns: Mapping[str, np.ndarray]) -> dict[str, tuple[float, ...]]:
    """Return each column's gap codes. Columns hold NaN for the gaps that are already known.

    A code that is found anywhere holds for every column where it lies outside the range of the
    other values, whether it occurs there or not.
    """
    held: dict[str, tuple[float, ...]] = dict.fromkeys(columns, ())
    remaining = dict(columns)
    found: set[float] = set()
    # Taking one code out can lay another bare.
    while new := _suspects(remaining) - found:
        found |= new
        for name, numbers in columns.items():
            rest = numbers[~np.isin(numbers, list(found)) & ~np.isnan(numbers)]
            low, high = rest.min(initial=np.inf), rest.max(initial=-np.inf)
            held[name] = tuple(sorted(code for code in found if not low <= code <= high))
            remaining[name] = numbers[~np.isin(numbers, held[name])]
    return held


def _suspects(columns: Mapping[str, np.ndarray]) -> set[float]:
    codes: set[float] = set()
    negatives: Counter[float] = Counter()
    for numbers in columns.values():
        low = float(np.fmin.reduce(numbers, initial=np.inf))
        high = float(np.fmax.reduce(numbers, initial=-np.inf))
        if low in _NINES or high in _NINES:
            codes |= _far_nines(numbers)
        if low < -1:
            negatives[low] += _weigh_negative(numbers, low)
    return codes | {code for code, weight in negatives.items() if weight >= 3}


def _far_nines(numbers: np.ndarray) -> set[float]:
    """Return the runs of nines that lie far from the rest, in widths of the rest's range."""
    nines = np.isin(numbers, list(_NINES))
    rest = numbers[~nines & ~np.isnan(numbers)]
    if len(rest) < 3:
        return set()
    low, high = rest.min(), rest.max()
    # The rest of a narrow column, 95 to 96 say, does not make 99 far.
    width = max(high - low, abs(high) / 2, abs(low) / 2)
    codes = set()
    for code, count in zip(*np.unique(numbers[nines], return_counts=True), strict=True):
        widths = (3 if count == 1 else 1) * (2 if abs(code) < 100 else 1)
        if max(code - high, low - code) > widths * width > 0:
            codes.add(float(code))
    return codes


def _weigh_negative(numbers: np.ndarray, code: float) -> int:
    """Weigh the evidence that a column's least value is a code: one for each time it occurs.

    It must be the only negative value, and stand apart from the steps between the others, as
    the −5 of −5, 0, 5, 10 does not. A code that is far off counts once more if it repeats.
    """
    count = int(np.count_nonzero(numbers == code))
    if count != np.count_nonzero(numbers < 0):
        return 0
    rest = np.unique(numbers[numbers >= 0])
    if len(rest) < 2 or rest[0] - code <= 2 * np.median(np.diff(rest)):
        return 0
    far = code == -9 or code in _NINES or rest[0] - code > rest[-1] - rest[0]
    return count + (far and count > 1)
