"""Find the column that says when each row was measured, and those that hold years."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.results.diagnostics.findings import Timeline, unnamed
from gapmeans.tables import Table

_SAMPLE, _READ_SHARE, _LEAST_MOMENTS = 200, 0.8, 5
_YEARS = 1700, 2200
_NAME = re.compile(r"(?:.*[ _])?(?:time|date|datetime|timestamp|elapsed)(?:[ _(].*)?|t|ts", re.I)
_BIRTH = re.compile(r"birth|born|\bdob\b", re.I)
_DAYS = ("%Y-%m-%d", "%d-%m-%y", "%m-%d-%y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y")
_DAY = r"^\s*(\w+)[-/. ]+(\w+)[-/., ]+(\d+)"
_CLOCK = r"(?i)(?:^|[T ])(\d\d?)[:.](\d\d)(?:[:.](\d\d(?:\.\d+)?))? ?([ap]m)?"


def _clock(text: pl.Series) -> NDArray:
    """The time of day that each cell holds, in days."""
    *parts, words = text.str.extract_groups(_CLOCK).struct.unnest()
    hours, minutes, seconds = (part.cast(pl.Float64).to_numpy() for part in parts)
    half = words.str.to_lowercase().replace_strict({"am": 0, "pm": 12}, default=None).to_numpy()
    hours = np.where(half == half, hours % 12 + half, hours)
    return (hours + (minutes + np.nan_to_num(seconds) / 60) / 60) / 24


def _days(text: pl.Series) -> NDArray:
    """Dates in the order of day and month that reads most of them, and then jumps about least."""
    days = text.str.extract_groups(_DAY).struct.unnest().select(pl.concat_str("*", separator="-"))
    readings = [
        days.to_series().str.to_date(form, strict=False).cast(pl.Float64).to_numpy()
        for form in _DAYS
    ]
    readings = [np.where(r > -100_000, r, np.nan) for r in readings]  # A short year is no year 24.
    best = min(readings, key=lambda r: (np.isnan(r).sum(), np.nansum(np.abs(np.diff(r)))))
    return best + np.nan_to_num(_clock(text.str.replace(_DAY, "")))


def _reads(moments: NDArray, column: pl.Series) -> bool:
    return bool(np.isfinite(moments).sum() >= _READ_SHARE * column.count() > 0)


def _of(column: pl.Series) -> Timeline | None:
    name, column = column.name, column.rename("cells")
    if column.dtype == pl.Date or column.dtype == pl.Datetime:
        local = column.cast(pl.Datetime) if column.dtype == pl.Date else column
        return Timeline(
            name, local.dt.replace_time_zone(None).dt.epoch("ms").to_numpy() / 864e5, True
        )
    if column.dtype == pl.String:
        sample = column.drop_nulls().head(_SAMPLE)
        if len(sample) and _reads(_days(sample), sample):
            return Timeline(name, _days(column), True)
        if _NAME.fullmatch(name) and len(sample) and sample.str.contains(":").all():
            clock = _clock(column) * 24
            return Timeline(f"{name} (hour)", clock, False) if _reads(clock, column) else None
        column = column.str.replace(",", ".", literal=True)
    elif not column.dtype.is_numeric():
        return None
    if not _NAME.fullmatch(name):
        return None
    numbers = column.cast(pl.Float64, strict=False).to_numpy()
    return Timeline(name, numbers, False) if _reads(numbers, column) else None


def find_timeline(table: Table) -> Timeline | None:
    """The first unused column of dates, or else of numbers that is named as a time.

    A column of clock times beside whole days is added to them.
    """
    described = {rule.name for own in table.aside.values() for rule in own.rules}
    cells = table.cells.to_dict()
    unused = [cells[n] for n in table.left_out if n in cells and n not in described]
    unused = [column for column in unused if not _BIRTH.search(column.name)][:_SAMPLE]
    found = sorted(filter(None, map(_of, unused)), key=lambda line: not line.dated)
    for line in found:
        if line.dated and not np.nansum(line.moments % 1):
            texts = (c.cast(pl.String) for c in unused if c.dtype in (pl.String, pl.Time))
            clocks = (_clock(c.rename("cells")) for c in texts if c.name.lower() == "time")
            line = line._replace(moments=line.moments + np.nan_to_num(next(clocks, 0.0)))
        if len(np.unique(line.moments[np.isfinite(line.moments)])) >= _LEAST_MOMENTS:
            return line
    return None


def years_of(table: Table) -> set[str]:
    """The columns of a table, and those set aside, that hold nothing but years."""

    def are_years(cells: pl.Series) -> bool:
        is_inside = cells.count() > 0 and cells.is_between(*_YEARS).all()
        return is_inside and (cells == cells.round()).all()

    columns = (own for part in (table, *table.aside.values()) for own in part.values)
    return {own.name for own in columns if own.dtype == pl.Float64 and are_years(unnamed(own))}
