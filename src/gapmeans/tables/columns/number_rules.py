"""The rules for columns of numbers, and what is said about their notation and gap codes."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from gapmeans.tables.coded import Coded, code_text
from gapmeans.tables.columns.number_cells import Reading
from gapmeans.tables.columns.rules import ColumnRule, without_codes
from gapmeans.tables.remarks import Remarks, advice
from gapmeans.tables.text import SHEET_ERRORS, listing, quoted

_PLAIN_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:[eE][+-]?\d{1,2})?")


def declared_codes(gap_words: Sequence[str]) -> set[float]:
    """Return the numbers among the spellings of a gap."""
    return {float(w.replace(",", ".")) for w in gap_words if _PLAIN_NUMBER.fullmatch(w.strip())}


def number_rule(
    rule: ColumnRule, reading: Reading, gap_words: Sequence[str], codes: Collection[float] = ()
) -> ColumnRule:
    """Return a rule with a column's notation, and with further spellings and codes of a gap."""
    all_codes = tuple(sorted({*rule.gap_codes, *codes, *declared_codes(gap_words)}))
    words = tuple(dict.fromkeys([*rule.gap_words, *gap_words]))
    return rule.model_copy(
        update={"notation": reading.notation, "gap_codes": all_codes, "gap_words": words}
    )


def with_detection_limit(rule: ColumnRule, reading: Reading) -> ColumnRule:
    """Return the rule with its column's lowest value or upper limit."""
    parts = (without_codes(reading.numbers, rule), reading.bounds.high)
    lowest = min(float(np.fmin.reduce(part, initial=np.inf)) for part in parts)
    return rule.model_copy(update={"detection_limit": lowest if lowest < np.inf else None})


def remark_on(
    readings: Mapping[str, Reading],
    rules: Mapping[str, ColumnRule],
    coded: Mapping[str, Coded],
    guessed: Collection[str],
    said: Remarks,
) -> None:
    """Announce how numbers and codes were read.

    `guessed` names the columns whose gap codes were just found.
    """
    notations: dict[str, list[str]] = {}
    gaps: dict[str, dict[str, int]] = {}
    for name, reading in readings.items():
        notation = reading.notation
        declined = {cell.strip() for cell in reading.cells.gather(reading.unanswered).unique()}
        if notation.decimal == ",":
            notations.setdefault("',' as the decimal mark", []).append(name)
        if mark := notation.thousands:
            notations.setdefault(f"{mark!r} as a thousands separator", []).append(name)
        if notation.unit:
            example = f"{notation.prefix}12{notation.suffix}"
            notations.setdefault(f"numbers such as {example} as 12", []).append(name)
        if notation.flags:
            notations.setdefault("flagged numbers such as 12.3 b as 12.3", []).append(name)
        if notation.lab_flags and _has_letters(reading):
            how = "a laboratory's flags (1.0 U as <1.0, and 1.2 J as 1.2)"
            notations.setdefault(how, []).append(name)
        if notation.accounting:
            notations.setdefault("an accountant's (12) as -12, and dash as 0,", []).append(name)
        if notation.duration:
            notations.setdefault(f"durations ({notation.duration}) as seconds", []).append(name)
        if notation.labels:
            how = f"the number in labels such as {quoted(notation.labels[0])}"
            notations.setdefault(how, []).append(name)
        for spelling, count in reading.gap_spellings.items():
            if spelling.lower() in SHEET_ERRORS or spelling in declined:
                cited = quoted(spelling) if spelling in declined else spelling
                gaps.setdefault(cited, {})[name] = count
        for code in () if name in coded else rules[name].gap_codes:
            if found := np.count_nonzero(reading.numbers == code):
                gaps.setdefault(code_text(code), {})[name] = int(found)
    for name, column in coded.items():
        words = [*rules[name].gap_words, *map(code_text, rules[name].gap_codes)]
        for text in filter(column.counts.get, column.codes_among(words)):
            gaps.setdefault(column.cite(text), {})[name] = column.counts[text]
    said.changes += [f"Read {how} in {listing(names)}." for how, names in notations.items()]
    for spelling, counts in gaps.items():
        doubtable = spelling[0] not in "#'\"" and any(name in guessed for name in counts)
        mend = advice("If it is a real value, name its column in", "as_typed")
        said.change(
            f"Read {spelling} as a gap: {sum(counts.values()):,} of the cells in "
            f"{listing(list(counts))}.",
            mend if doubtable else "",
        )
    _remark_on_bounds({n: r for n, r in readings.items() if len(r.bounds.rows)}, rules, said)


def _has_letters(reading: Reading) -> bool:
    return reading.cells.str.contains("[0-9] ?[A-Z]").any()


def _remark_on_bounds(
    readings: Mapping[str, Reading], rules: Mapping[str, ColumnRule], said: Remarks
) -> None:
    if not readings:
        return
    first = next(iter(readings.values()))
    total = sum(len(reading.bounds.rows) for reading in readings.values())
    below = [
        f"{quoted(found.cells[int(rows[0])].strip())} in {name!r} as below {limit:.15g}"
        for name, found in readings.items()
        if len(rows := found.bounds.rows[found.bounds.undetected])
        and (limit := rules[name].detection_limit) is not None
    ]
    more = f", and alike in {len(below) - 6:,} more" if below[6:] else ""
    lowest = f" Read {', '.join(below[:6])}{more}: the lowest value or limit at the fit."
    said.change(
        f"Read cells such as {quoted(first.cells[int(first.bounds.rows[0])].strip())} as numbers "
        f"known only by their limits: {total:,} of the cells in {listing(list(readings))}.",
        lowest if below else "",
        advice("If one of these spellings means a gap, give", "missing_values"),
    )
