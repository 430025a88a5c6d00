"""What value labels tell: which codes are no answer, and whether the others are levels."""

import re
from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import polars as pl

from gapmeans.tables.coded import Coded, code_text
from gapmeans.tables.columns.categories import is_gap
from gapmeans.tables.columns.gap_codes import Judgement, judge_numbers, off_the_scale
from gapmeans.tables.columns.notation import looks_numeric
from gapmeans.tables.columns.order import on_a_scale
from gapmeans.tables.columns.rules import ColumnRule
from gapmeans.tables.forms.no_answer import is_no_answer
from gapmeans.tables.forms.numbered import is_open_end
from gapmeans.tables.remarks import Remarks
from gapmeans.tables.text import CATEGORY_GAPS, fold, quoted, tidy

Scale = Literal["number", "ordinal", "category"]
_MOST_CODES = 24
"""SPSS calls columns nominal unasked. With more values than this, or fractions, they are not."""
_REMAINDER = re.compile(r".*\b(?:others?|another|none|else|elsewhere)\b.*")


def are_codes(column: pl.Series) -> bool:
    """Tell whether a column holds a few whole numbers."""
    if not column.dtype.is_numeric():
        return False
    codes = column.drop_nulls().drop_nans().unique()
    return len(codes) <= _MOST_CODES and bool((codes % 1 == 0).all())


def as_numbers(coded: Coded) -> np.ndarray:
    """Return the codes to search for gaps. Codes of text have only their labels to go by."""
    column = coded.stored
    return column.cast(pl.Float64).to_numpy() if column.dtype.is_numeric() else np.empty(0)


def _says_no_answer(label: str, others: Collection[str]) -> bool:
    return is_gap(label, others) if fold(label) in CATEGORY_GAPS else is_no_answer(label)


def non_answers(coded: Coded) -> list[str]:
    """Return the codes whose labels say that there is no answer.

    A code that is numbered as one of the answers is one: "Not sure" in the middle of a scale, or
    "Refused" as the only alternative to "Approved".
    """
    labels = set(coded.named.values())
    said = [code for code, label in coded.named.items() if _says_no_answer(label, labels)]
    if not (said and coded.stored.dtype.is_numeric()):
        return said
    answers = {float(code) for code in coded.named if code not in said}
    has_alternatives = len(coded.names) - len(said) > 1
    beside = {code: len(answers & {float(code) - 1, float(code) + 1}) for code in said}
    return [code for code in said if beside[code] < (2 if has_alternatives else 1)]


def weigh(coded: Coded, found: Mapping[float, Judgement], scale: Scale) -> dict[str, Judgement]:
    """Return the verdicts on a column's codes, given those that its numbers alone led to.

    Categories are often numbered with skips, so among them only a sure code is acted on.
    """
    verdicts = {code_text(number): verdict for number, verdict in found.items()}
    if scale == "ordinal" and coded.stored.dtype.is_numeric():
        for code in map(code_text, off_the_scale([*map(float, coded.names)])):
            if code in coded.named and code in coded.counts:
                verdicts[code] = max(verdicts.get(code, Judgement.HINT), Judgement.DOUBT)
    weighed = {}
    for code, verdict in verdicts.items():
        label = fold(coded.named.get(code, ""))
        if is_open_end(label) or (scale == "category" and _REMAINDER.fullmatch(label)):
            continue
        if verdict is Judgement.DOUBT and scale == "category":
            weighed[code] = Judgement.HINT
        elif verdict >= Judgement.DOUBT or (scale != "category" and not label):
            weighed[code] = verdict
    return weighed | dict.fromkeys(non_answers(coded), Judgement.CODE)


def find_scale(coded: Coded, measure: str | None) -> Scale:
    """Tell whether a column holds numbers or levels to call by name, and if its codes order them.

    `measure` is what SPSS calls the column. Programs write "scale" for any column of numbers, and
    SPSS "nominal" for any few, so neither says anything about order.
    """
    verdicts = weigh(coded, judge_numbers({"": as_numbers(coded)}).get("", {}), "ordinal")
    gaps = {code for code, verdict in verdicts.items() if verdict >= Judgement.DOUBT}
    answers = [code for code in coded.counts if code not in gaps]
    labels = tuple(coded.named[code] for code in answers if code in coded.named)
    mostly_named, few = 2 * len(labels) > len(answers), len(answers) <= _MOST_CODES
    declared: Scale = "ordinal" if measure == "ordinal" else "category"
    if not coded.stored.dtype.is_numeric():
        return declared if mostly_named or few else "number"
    if not labels:
        return "number"
    if len(labels) == len(answers):
        return declared
    numbers = np.array(answers, float)
    anchors = np.sort([float(code) for code in coded.named if code not in gaps])
    anchored = anchors[0] <= numbers[0] and numbers[-1] <= anchors[-1] and min(np.diff(anchors)) > 1
    on_scale = mostly_named and on_a_scale(labels) in (labels, labels[::-1])
    scale = "ordinal" if anchored or on_scale else declared
    # Levels enter the model by their ranks, which stand for numbers only if none is skipped.
    is_run = scale == "ordinal" and few and (np.diff(numbers) == 1).all()
    is_nominal = measure == "nominal" and are_codes(coded.stored)
    return scale if mostly_named or is_run or is_nominal else "number"


def with_codes(rule: ColumnRule, coded: Coded) -> ColumnRule:
    """Return a rule that knows each category by its code too, unless a code is another's name."""
    names = {code: name for code, name in coded.names.items() if name != code}
    if not names.keys().isdisjoint(rule.categories):
        return rule
    spellings = {code: name for code, name in names.items() if name in rule.categories}
    return rule.model_copy(update={"spellings": rule.spellings | spellings})


def with_non_answers(rule: ColumnRule, coded: Coded) -> ColumnRule:
    """Return a rule for numbers with the gap codes that a later table's labels show."""
    if not (rule.reads_labels and coded.stored.dtype.is_numeric()):
        return rule
    codes = {*rule.gap_codes, *map(float, non_answers(coded))}
    return rule.model_copy(update={"gap_codes": tuple(sorted(codes))})


def as_in_rule(shown: pl.Series, coded: Coded, rule: ColumnRule, said: Remarks) -> pl.Series:
    """Return a later table's column in the terms that the rule knows best: names, or codes.

    The codes count only if no label has moved to another code since the fit.
    """
    if rule.kind == "number":
        return coded.stored
    if not coded.labels:
        return coded.stored if all(map(looks_numeric, rule.categories)) else shown
    names = {code: coded.names[code] for code in coded.counts}
    views = [names, {code: coded.labels.get(code, code) for code in names}]
    then = {name: code for code, name in rule.spellings.items()}
    if all(then.get(name, code) == code for code, name in names.items()):
        by_code = {code: code for code in rule.categories} | rule.spellings
        views.append({code: by_code.get(code, name) for code, name in names.items()})
    known = set(rule.categories)
    best = max(views, key=lambda view: sum(tidy(name) in known for name in view.values()))
    renamed = [code for code in names if code in coded.named and best[code] in then]
    if pairs := [f"{coded.cite(c)} as {quoted(best[c])}" for c in renamed if best[c] != names[c]]:
        said.change(f"In {rule.name!r}, went by the codes, and read {', '.join(pairs[:6])}.")
    return coded.shown(best) if best else shown
