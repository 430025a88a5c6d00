"""Lengths of time as text, read as seconds and written back in the same form."""

import re
from typing import Literal

import polars as pl

Form = Literal["m:ss", "mm:ss", "h:mm:ss", "hh:mm:ss", "0 days 00:00:00", "1h 2m 3s", "PT1H2M3S"]

_SECONDS = r"(?:[.,][0-9]+)?"
_CLOCK = (
    r"^(?P<minus>-)?(?:(?P<d>[0-9]+) days?,? )?"
    rf"(?:(?P<h>[0-9]+):)?(?P<m>[0-9]+):(?P<s>[0-5][0-9]{_SECONDS})$"
)
_SPELT = (
    r"^(?P<minus>-)?p?(?:(?P<d>[0-9]+) ?d(?:ays?)?,? ?)?t?"
    r"(?:(?P<h>[0-9]+) ?h(?:(?:ou)?rs?)?,? ?)?(?:(?P<m>[0-9]+) ?m(?:in(?:ute)?s?)?,? ?)?"
    rf"(?:(?P<s>[0-9]+{_SECONDS}) ?s(?:ec(?:ond)?s?)?)?$"
)
_LENGTHS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_SHOWN_BY: dict[Form, str] = {
    "0 days 00:00:00": r"days?,? [0-9]+:",
    "hh:mm:ss": r"^-?0[0-9]:[0-9]+:",
    "h:mm:ss": r":[0-9]+:",
    "mm:ss": r"^-?0[0-9]:",
    "m:ss": r":",
    "PT1H2M3S": r"^-?p",
    "1h 2m 3s": r"[a-z],? ?[0-9]",  # With one part alone, 5m may be metres.
}
_MOST_CELLS = 0.8


def in_seconds(cells: pl.Series) -> pl.Series:
    """Return the seconds of each cell that is a duration, and null for any other."""
    text = cells.alias("cell").str.strip_chars().str.to_lowercase()
    either = [text.str.extract_groups(form).struct.unnest() for form in (_CLOCK, _SPELT)]
    parts = [
        pl.col(part).str.replace(",", ".").cast(pl.Float64) * n for part, n in _LENGTHS.items()
    ]
    sign = pl.when(pl.col("minus").is_null()).then(1).otherwise(-1)
    total = pl.when(pl.coalesce(parts).is_not_null()).then(sign * pl.sum_horizontal(parts))
    clock, spelt = (found.select(total).to_series() for found in either)
    return clock.fill_null(spelt).alias(cells.name)


def form_of(cells: pl.Series) -> Form | None:
    """Return the form of some cells, if nearly all of them are durations."""
    text = cells.alias("cell").str.strip_chars().str.to_lowercase()
    text = text.filter(text.str.contains("[0-9]"))
    is_timed = text.str.contains(_CLOCK) | text.str.contains(_SPELT)
    timed = text.filter(is_timed)
    if not len(timed) or len(timed) < _MOST_CELLS * len(text):
        return None
    return next((form for form, sign in _SHOWN_BY.items() if timed.str.contains(sign).any()), None)


def write_duration(seconds: float, form: Form) -> str:
    """Return a number of seconds in a form, to the millisecond."""
    whole, thousandths = divmod(round(abs(seconds) * 1000), 1000)
    fraction = re.sub(r"\.?0*$", "", f".{thousandths:03}")
    (minutes, s), hours = divmod(whole, 60), whole // 3600
    m, (days, h) = minutes % 60, divmod(hours, 24)
    text = {
        "m:ss": f"{minutes}:{s:02}{fraction}",
        "mm:ss": f"{minutes:02}:{s:02}{fraction}",
        "h:mm:ss": f"{hours}:{m:02}:{s:02}{fraction}",
        "hh:mm:ss": f"{hours:02}:{m:02}:{s:02}{fraction}",
        "0 days 00:00:00": f"{days} days {h:02}:{m:02}:{s:02}{fraction}",
        "1h 2m 3s": f"{hours}h {m}m {s}{fraction}s",
        "PT1H2M3S": f"PT{hours}H{m}M{s}{fraction}S",
    }[form]
    return "-" + text if seconds < 0 else text
