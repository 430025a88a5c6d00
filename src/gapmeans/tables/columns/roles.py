"""Recognise columns that describe nothing about a row: identifiers, contacts, dates and free text.

Each function returns the reason for leaving a column out, or None to keep it.
"""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from gapmeans.messages import Message, Option
from gapmeans.tables import limits
from gapmeans.tables.columns.number_cells import Reading
from gapmeans.tables.text import NUMBER_GAPS, name_words, tidy

IDENTIFIER = "looks like an identifier"
COUNTER = "looks like a row counter"
DATE = "holds dates or times"
FREE_TEXT = "holds free text"
CONTACT = "holds names or contact details"
BOOKKEEPING = "is the survey software's own record"
TOO_MANY = f"has more than {limits.MAX_CATEGORIES:,} different values"
CONSTANT, EMPTY = "is constant", "has no values"

_NUMBERING = r"(?:no|nr|num|number|code|key|index|#)"
_PERSON = r"(?:subject|patient|participant|respondent|customer|client|user|employee|student|member)"
_THING = (
    rf"(?:{_PERSON}|sample|individual|specimen|account|order|invoice|ticket|record|case|serial|"
    r"batch|row|obs)"
)
# Names are matched as lower-case words with one space between them.
_IDENTIFIER_NAME = re.compile(
    rf"(?:.* )?(?:id|uuid|guid|identifier|{_THING} ?(?:id|{_NUMBERING}))|id .*"
    r"|(?:zip|post|postal) ?code|zip|row ?names?|unnamed 0"
)
_NUMBERING_NAME = re.compile(rf"(?:.* )?{_NUMBERING}|{_THING}|idx|n")
_DATE_NAME = re.compile(r"\b(?:(?<!\bto )date|datetime|timestamp|datum|dob)\b")
_MEASURE_NAME = re.compile(r".* (?:[mcuµμn]?m|in|inch|inches|ft|[mkuµμ]?g|ml|pct|percent)")
_PERSON_NAME = re.compile(
    rf"(?:.* )?(?:(?:first|last|given|family|middle|maiden|full|contact|{_PERSON}) ?name"
    r"|surname|forename|initials)"
)
_PHONE_NAME = re.compile(r"\b(?:(?:tele|cell)?phone|tel|telefon|mobile|fax)\b")
_ADDRESS_NAME = re.compile(r"\b(?:address|street|addr)\b")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_PHONE = re.compile(r"\+\d[\d ()./-]{8,}|\(\d{2,5}\) ?\d[\d -]{5,}|\d{3}([-.])\d{2,3}\1\d{4}")
_DIGITS = re.compile(r"(?:[ ()./+-]*\d){7,}")
_ADDRESS = re.compile(r"(?=.*\d).*\w\W+\w.*")
_WEIGHT = r"(?:weights?|wts?|wgts?|wghts?)"
_SURVEY_WEIGHT_NAME = re.compile(
    rf"(?:.* )?(?:survey|sampling|design|raked|raking|post ?strat\w*|replicate|expansion) ?"
    rf"{_WEIGHT}(?: ?\d+)?|[pd]weight|pspwght|anweight|pwgtp|perwt|hhwt|fnlwgt|llcpwt"
    r"|wtss(?:all|nr|ps)|wt(?:mec|int)(?:\dyr|prp)"
)
# These also name the weight of a body or a specimen, whose mean has no cause to be 1.
_ANY_WEIGHT_NAME = re.compile(
    rf"(?:(?:final|sample|case|person|household|analysis) ?)?{_WEIGHT}(?: ?(?:final|w? ?\d+))?"
)
_DURATION_NAME = re.compile(r"\b(?:duration|elapsed|length|wait|waiting|lap|pace|spent|taken)\b")
_DAWN = 5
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
_WITH_UNIT = re.compile(r"-?[\d.,]+ [^\d\s.,]{1,8}")
_SAMPLE = 200


def reason_from_type(column: pl.Series) -> str | None:
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return "holds neither numbers nor text"
    return DATE if column.dtype.is_temporal() and column.dtype != pl.Duration else None


def reason_from_text(reading: Reading) -> str | None:
    """Judge a column that does not hold numbers, by its name and a sample of its cells."""
    cells, words = reading.cells, reading.unreadable
    sample = cells.gather(words[:: max(1, len(words) // _SAMPLE)])
    if sum(bool(_DATE.fullmatch(cell.strip())) for cell in sample) >= 0.8 * len(sample) > 0:
        return DATE
    # Spellings are merged one by one, which is too slow for a column of a million names.
    too_many = TOO_MANY if cells.n_unique() > 10 * limits.MAX_CATEGORIES else None
    return reason_from_contacts(cells) or reason_from_name(cells.name) or too_many


def reason_from_contacts(column: pl.Series) -> str | None:
    """Judge a column by a sample of its cells, and by the form that its name suggests."""
    words = name_words(column.name)
    if _PERSON_NAME.fullmatch(words):
        return CONTACT
    forms = [] if column.dtype.is_numeric() else [_EMAIL, _PHONE]
    forms += [_DIGITS] if _PHONE_NAME.search(words) else []
    forms += [_ADDRESS] if _ADDRESS_NAME.search(words) else []
    if not forms:
        return None
    cells = (tidy(str(cell)) for cell in column.drop_nulls().head(_SAMPLE))
    sample = [cell for cell in cells if cell.lower() not in NUMBER_GAPS]
    matching = sum(any(form.fullmatch(cell) for form in forms) for cell in sample)
    return CONTACT if 2 * matching > len(sample) else None


def reason_from_name(name: str) -> str | None:
    """Judge a column that is not all numbers by its name."""
    words = name_words(name)
    if _is_identifier_name(words):
        return IDENTIFIER
    return FREE_TEXT if _TEXT_NAME.fullmatch(words) else None


def reason_from_numbers(reading: Reading) -> str | None:
    """Judge a column of numbers. Being sorted, or all different, is not enough to leave it out."""
    if _is_survey_weight(name_words(name := reading.cells.name), reading.numbers):
        return Message(
            "looks like a survey weight (", Option("weights", name), " weights the rows)"
        )
    if reading.notation.duration:
        return DATE if _is_clock(reading) else None
    reason = _reason_from_values(reading.cells, reading.numbers)
    if reason or not (len(reading.unreadable) or len(reading.bounds.rows)):
        return reason
    return reason_from_contacts(reading.cells) or reason_from_name(reading.cells.name)


def _is_clock(reading: Reading) -> bool:
    """Tell the time of day, or a clock that runs from row to row, from lengths of time."""
    form, seconds = reading.notation.duration or "", reading.numbers[~np.isnan(reading.numbers)]
    if reading.cells.dtype != pl.String or not form.endswith(":ss") or not len(seconds):
        return False
    if _DURATION_NAME.search(name_words(reading.cells.name)):
        return False
    steps = np.diff(seconds)
    if len(steps) and np.mean(steps >= 0) >= 0.9:
        return True
    hours = seconds / (3600 if "h" in form else 60)
    if hours.min() < 0 or hours.max() > 24:
        return False
    return bool(hours.min() >= _DAWN or np.mean(hours >= 12) >= 0.05)


def _is_survey_weight(words: str, numbers: np.ndarray) -> bool:
    certain = _SURVEY_WEIGHT_NAME.fullmatch(words)
    if not (certain or _ANY_WEIGHT_NAME.fullmatch(words)):
        return False
    values = numbers[~np.isnan(numbers)]
    if not len(values) or values.min() < 0 or values.min() == values.max():
        return False
    return bool(certain or abs(values.mean() - 1) <= 0.05)


def _reason_from_values(column: pl.Series, numbers: np.ndarray) -> str | None:
    words = name_words(column.name)
    named_date = _DATE_NAME.search(words)
    if not named_date and (numbers[:_SAMPLE] % 1 > 0).any():
        return None
    values = numbers[~np.isnan(numbers)]
    if not len(values):
        return None
    low, high = values.min(), values.max()
    if named_date and _are_dates(values, low, high):
        return DATE
    if low < 0 or (values != np.floor(values)).any():
        return None
    if _PHONE_NAME.search(words) and low >= 1e6:
        return CONTACT
    if _is_identifier_name(words):
        return IDENTIFIER
    named = bool(_NUMBERING_NAME.fullmatch(words))
    # Hours, minutes and months are padded too, but to two digits.
    padded = r"^\s*0\d+\s*$" if named else r"^\s*0\d\d+\s*$"
    if column.dtype == pl.String and column.head(_SAMPLE).str.contains(padded).any():
        return IDENTIFIER
    if not named and high - low == 23 and low <= 1 and len(values) > 24:
        return None  # the hours of a day count up and restart
    return _reason_from_order(values, named)


def _is_identifier_name(words: str) -> bool:
    return bool(_IDENTIFIER_NAME.fullmatch(words)) and not _MEASURE_NAME.fullmatch(words)


def holds_day_numbers(name: str, numbers: np.ndarray) -> bool:
    """Whether a column of numbers, with NaN for gaps, is one of dates."""
    if not _DATE_NAME.search(name_words(name)) or not len(values := numbers[~np.isnan(numbers)]):
        return False
    return _are_dates(values, values.min(), values.max())


def _are_dates(values: np.ndarray, low: float, high: float) -> bool:
    """A spreadsheet's day numbers, dates such as 20240131, or the time since 1970."""
    if 19_000_000 < low <= high < 22_000_000:
        return bool((values % 100 <= 31).all() and (values // 100 % 100 <= 12).all())
    return bool(10_000 < low <= high < 55_000 or 1e8 < low <= high < 30 * low)


def is_serial(first: np.ndarray, others: Iterable[np.ndarray]) -> bool:
    """Judge a first column that has no name: long whole numbers, unlike any other column's."""
    first = first[~np.isnan(first)]
    long = len(first) >= 20 and (first % 1 == 0).all() and first.min() >= 1e4
    if not (long and np.median(first) >= 1e5 and len(np.unique(first)) >= 0.9 * len(first)):
        return False
    return not any((np.abs(other) >= first.min()).any() for other in others)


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


def reason_from_categories(counts: Mapping[str, int], n_rows: int) -> str | None:
    """Judge a text column by its distinct values and how often each occurs."""
    distinct, observed = len(counts), sum(counts.values())
    if distinct < 2:
        return None
    sentences = sum(len(value.split()) >= 5 for value in counts) >= distinct / 2
    if (distinct == observed and n_rows >= 5) or distinct > max(20, observed / 3):
        if all(map(_WITH_UNIT.fullmatch, counts)):
            return "has numbers in several units; write them in one to use the column"
        return FREE_TEXT if sentences else IDENTIFIER
    if sentences and distinct >= 5 and sum(n == 1 for n in counts.values()) >= distinct / 3:
        return FREE_TEXT
    # Letters and a serial number name a batch or a subject. Short codes, c1 or A14, are levels.
    codes = [_CODE.fullmatch(value) for value in counts]
    serials = [len(code[1]) for code in codes if code]
    if len(serials) >= 0.75 * distinct and (min(serials) >= 4 or distinct > 30):
        return IDENTIFIER
    return TOO_MANY if distinct > limits.MAX_CATEGORIES else None
