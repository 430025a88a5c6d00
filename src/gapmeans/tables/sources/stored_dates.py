"""The dates of SPSS, Stata and SAS that pyreadstat leaves as numbers, such as months."""

import re
from datetime import datetime

import polars as pl

_SPSS_START, _START = datetime(1582, 10, 14), datetime(1960, 1, 1)
_DAY = 86_400_000
"""In milliseconds."""
_MOST_DAYS = 3_000_000
_TICKS = {
    "SPSS": [(r"(?:MOYR|QYR|WKYR)\d*", 1000)],
    "Stata": [(r"%-?t[cC].*", 1), (r"%-?t?d.*", _DAY)],
    "SAS": [
        (r"(?:DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*?|[EB]8601D[XZ]|EURDFDT)[\d.]*", 1000),
        (
            r"(?:MONYY|YYMON|(?:YYMM(?:DD)?|MMYY|YYQR?|DDMMYY|MMDDYY)[BCDNPS]?|WEEK[UVW]|YEAR|QTRR?"
            r"|MONTH|MONNAME|(?:WORD|WEEK)DAT[EX]|JULIAN|NLDATE\w*?|EURDF(?:DD|DE|MY))[\d.]*",
            _DAY,
        ),
    ],
}
"""Display formats, and the milliseconds that each counts in."""
_STATA_PERIOD = re.compile(r"%-?t([wmqhy]).*")
_IN_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2, "y": 1}


def as_dates(column: pl.Series, program: str, display: str) -> pl.Series | None:
    """Return numbers as dates, if their display format is one. A period is its first day."""
    if not column.dtype.is_numeric():
        return None
    numbers = column.cast(pl.Float64).fill_nan(None)
    if period := _STATA_PERIOD.fullmatch(display):
        return _periods(numbers, period[1])
    tick = next((tick for form, tick in _TICKS[program] if re.fullmatch(form, display)), None)
    if tick is None or (numbers.abs() * tick > _MOST_DAYS * _DAY).any():
        return None
    elapsed = (numbers * tick).cast(pl.Int64).cast(pl.Duration("ms"))
    start = pl.lit(_SPSS_START if program == "SPSS" else _START, pl.Datetime("ms"))
    moments = pl.select(start + elapsed).to_series().alias(column.name)
    return moments if (numbers * tick % _DAY != 0).any() else moments.dt.date()


def _periods(numbers: pl.Series, unit: str) -> pl.Series | None:
    """Stata counts periods from 1960, but years from 0. Each year's first week starts with it."""
    years, within = numbers // _IN_A_YEAR[unit], numbers.floor() % _IN_A_YEAR[unit]
    years += 0 if unit == "y" else _START.year
    if not years.is_between(1, 9999).all():
        return None
    year, period = pl.lit(years), pl.lit(within.cast(pl.Int64))
    if unit == "w":
        first = pl.date(year, 1, 1) + pl.duration(weeks=period)
    else:
        first = pl.date(year, period * 12 // _IN_A_YEAR[unit] + 1, 1)
    return pl.select(first).to_series().alias(numbers.name)
