"""Round numbers, such as people choose for thresholds."""

import math
from itertools import count


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`, where a last 5 counts for half."""
    middle = low / 2 + high / 2
    if low <= 0 <= high:
        return 0.0
    for power in count(math.floor(math.log10(max(abs(low), abs(high)))), -1):
        for step in (10, 5):
            if (unit := float(f"{step}e{power}")) <= math.ulp(middle):
                return middle
            if low <= (value := float(f"{round(middle / unit) * step}e{power}")) <= high:
                return value
    raise AssertionError
