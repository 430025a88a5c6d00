"""Recognise columns that describe nothing about a row: identifiers, dates and free text.

Each function returns the reason for leaving a column out, or None to keep it.
"""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

IDENTIFIER = "looks like an identifier"
COUNTER = "looks like a row counter"
DATE = "holds dates or times"
FREE_TEXT = "holds free text"

_NUMBERING = r"(?:no|nr|num|number|code|key|index|#)"
_THING = (
    r"(?:sample|subject|patient|participant|respondent|individual|specimen|customer|client|user|"
    r"employee|student|member|account|order|invoice|ticket|record|case|serial|batch|row|obs)"
)
# Names are matched as lower-case words with one space between them.
_IDENTIFIER_NAME = re.compile(
    rf"(?:.* )?(?:id|uuid|guid|identifier|{_THING} ?(?:id|{_NUMBERING}))|id .*"
    r"|(?:zip|post|postal) ?code|zip|(?:tele)?phone(?: number)?|row ?names?|unnamed 0"
)
_NUMBERING_NAME = re.compile(rf"(?:.* )?{_NUMBERING}|{_THING}|idx|n")
_DATE_NAME = re.compile(r"\b(?:date|datetime|timestamp|datum|dob)\b")
_TEXT_NAME = re.compile(r"(?:.* )?(?:comments?|remarks?|notes|description)|note")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d) ?(?:[ap]m)? ?(?:z|utc|[+-][\d:]+)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})|\d{4}年\d\d?月\d\d?日"
    r"|(?:19|20)\d\d[-/](?:0\d|1[0-2])|\d\d?/(?:19|20)\d\d"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[ -]?{_MONTH}[ ,-]*\d{{2,4}}"
    rf"|{_MONTH}[ -]\d\d?(?:st|nd|rd|th)?,? \d{{4}}|{_MONTH}[ -]\d{{4}}"
)
_DATE = re.compile(rf"(?:[a-z]{{3,9}},? )?(?:{_DAY})(?:[t ,]+{_TIME})?|{_TIME}", re.IGNORECASE)
_CODE = re.compile(r"[^\W\d]+[-/ ]?(\d+)[\w-]*")
_WITH_UNIT = re.compile(r"-?[\d.,]+ ?([^\d\s.,]{1,8})")
_SAMPLE = 200


def reason_from_dates(text: pl.Series, observed: np.ndarray) -> str | None:
    """Judge a text column by a sample of the cells that `observed` indexes."""
    sample = text.gather(observed[:: max(1, len(observed) // _SAMPLE)])
    if sum(bool(_DATE.fullmatch(cell.strip())) for cell in sample) >= 0.8 * len(sample):
        return DATE
    return None


def reason_from_name(name: str) -> str | None:
    """Judge a column that is not all numbers by its name."""
    words = _words(name)
    if _IDENTIFIER_NAME.fullmatch(words):
        return IDENTIFIER
    return FREE_TEXT if _TEXT_NAME.fullmatch(words) else None


def reason_from_numbers(column: pl.Series, numbers: np.ndarray) -> str | None:
    """Judge a column of numbers. Being sorted, or all different, is not enough to leave it out."""
    head = numbers[:_SAMPLE]
    words = _words(column.name)
    named_date = _DATE_NAME.search(words)
    if not named_date and (head % 1 > 0).any():
        return None
    values = numbers[~np.isnan(numbers)]
    if not len(values):
        return None
    low, high = values.min(), values.max()
    # A spreadsheet's day numbers, dates such as 20240131, and seconds since 1970.
    if named_date and (10_000 < low <= high < 80_000 or low > 19_000_000):
        return DATE
    if low < 0 or (values != np.floor(values)).any():
        return None
    if _IDENTIFIER_NAME.fullmatch(words):
        return IDENTIFIER
    if column.dtype == pl.String and column.head(_SAMPLE).str.contains(r"^\s*0\d+\s*$").any():
        return IDENTIFIER
    return _reason_from_order(values, bool(_NUMBERING_NAME.fullmatch(words)))


def _reason_from_order(values: np.ndarray, named: bool) -> str | None:
    """Judge whole numbers by how they run. `named` says that the name hints at a numbering."""
    n, low, high = len(values), values.min(), values.max()
    if n < (3 if named else 8):
        return None
    steps = np.diff(values)
    # Ages 20 to 59, one row each, count up too; so a short run must start as a numbering does.
    may_count = named or low <= 1 or low >= 1000 or n >= 100
    if may_count and max(np.mean(steps == 1), np.mean(steps == -1)) >= (0.6 if named else 0.85):
        return COUNTER
    if may_count and (named or n >= 20) and high - low + 1 == n == len(np.unique(values)):
        return COUNTER
    if named and n >= 20:
        distinct = len(np.unique(values))
        if distinct >= 10 and steps.min() >= 0 and high - low < 2 * distinct:
            return IDENTIFIER
        if distinct >= 0.95 * n and low >= 10_000 and high < 10 * low:
            return IDENTIFIER
    return None


def reason_from_categories(counts: Mapping[str, int]) -> str | None:
    """Judge a text column by its distinct values and how often each occurs."""
    distinct, observed = len(counts), sum(counts.values())
    if distinct < 2:
        return None
    sentences = sum(len(value.split()) >= 5 for value in counts) >= distinct / 2
    if distinct == observed >= 5 or distinct > max(20, observed / 3):
        units = {found and found[1] for found in map(_WITH_UNIT.fullmatch, counts)}
        if len(units) == 1 and (unit := units.pop()):
            return f"has {unit!r} typed beside its numbers; remove it to use the column"
        return FREE_TEXT if sentences else IDENTIFIER
    if sentences and distinct >= 5 and sum(n == 1 for n in counts.values()) >= distinct / 3:
        return FREE_TEXT
    # Letters and a serial number name a batch or a subject. Short codes, c1 or A14, are levels.
    codes = [_CODE.fullmatch(value) for value in counts]
    serials = [len(code[1]) for code in codes if code]
    if len(serials) >= 0.75 * distinct and (min(serials) >= 4 or distinct > 30):
        return IDENTIFIER
    return None


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))
