"""Censored values as text: `<0.5`, `[2, 5]`, `ND`. Files are read by these forms too."""

import re
from collections.abc import Collection
from math import inf, nan
from numbers import Real
from typing import Any

# A number in any notation, perhaps with a unit. Whether it can be read is decided later.
_LIMIT = r"[^\w\s<>=;\[\]]{0,3} ?[0-9][^<>=;\[\]]*?"
_SIGN = r"<=?|=<|[≤⩽≦]|>=?|=>|[≥⩾≧]"
ONE_SIDED = rf"^(?P<sign>{_SIGN})\s*(?P<limit>{_LIMIT})$"
INTERVAL = (
    rf"^(?:\[\s*(?P<low>{_LIMIT})\s*(?:;|,\s)\s*(?P<high>{_LIMIT})\s*\]"
    # [2,5] has no other reading, unlike [1,500] and [1,5,2].
    r"|\[(?P<low2>-?[0-9.]+),(?P<high2>-?(?:[0-9]{1,2}|[0-9]{4,}|[0-9]*\.[0-9]+))\]"
    rf"|(?P<low3>{_LIMIT})\s+to\s+(?P<high3>{_LIMIT}))$"
)
UNDETECTED = (
    r"(?i)^(?:n\.? ?d\.?|b\.?d\.?l\.?|bl[dq]|blo[dq]|bql|no[nt][ -]?detect(?:s|ed|able)?"
    r"|undetect(?:ed|able)|(?:<=?|≤|below )\s*(?:l?lo[dqr]|m?[dqr]l|pql|d\.l\.|l[dq]"
    r"|(?:the )?(?:detection(?: limit)?|limit of (?:detection|quanti(?:fic|t)ation))))$"
)
FORMS = (UNDETECTED, ONE_SIDED, INTERVAL)
BELOW = "[<≤⩽≦]"
_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_MANY_NUMBERS = 10
"""Fewer different ones, beside other text, may well be the names of categories."""


def ends_of(cell: Any) -> tuple[float, float] | None:
    """The interval of a number, or of text such as "1.5" or "<0.5"; None for any other value.

    The upper end of a cell such as "ND" is NaN, since it depends on the column.
    """
    if not isinstance(cell, str):
        return (float(cell), float(cell)) if isinstance(cell, Real) else None
    if _PLAIN.fullmatch(cell := cell.strip()):
        return float(cell), float(cell)
    if re.match(UNDETECTED, cell):
        return -inf, nan
    if (found := re.match(ONE_SIDED, cell)) and _PLAIN.fullmatch(limit := found["limit"]):
        return (-inf, float(limit)) if re.search(BELOW, found["sign"]) else (float(limit), inf)
    if found := re.match(INTERVAL, cell):
        low, high = filter(None, found.groups())
        if _PLAIN.fullmatch(low) and _PLAIN.fullmatch(high):
            return float(low), float(high)
    return None


def are_measurements(values: Collection) -> bool:
    """Whether a column's different values are numbers and limits, and not categories.

    Cells that cannot be read do not make many measurements into categories. Plain numbers alone
    are taken to be text on purpose, as are whole ones among other codes.
    """
    ends = [found for value in values if (found := ends_of(value))]
    exact = [low for low, high in ends if low == high]
    limited, unreadable = len(exact) < len(ends), len(values) - len(ends)
    if not unreadable:
        return limited and bool(exact)
    if len(exact) < max(_MANY_NUMBERS, unreadable):
        return False
    signs = (re.match(_SIGN, str(value).strip()) for value in values)
    return limited or any(number % 1 for number in exact) or any(signs)
