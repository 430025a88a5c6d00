"""The two or three header rows of a survey's export."""

from collections.abc import Sequence
from typing import NamedTuple

from gapmeans.tables.bookkeeping import RESPONDENT
from gapmeans.tables.columns.notation import looks_numeric
from gapmeans.tables.text import name_words

_ONE_ANSWER = ("Response", "Open-Ended Response")


class SurveyHeader(NamedTuple):
    names: list[str]
    n_rows: int


def find_survey_header(rows: Sequence[Sequence[str]]) -> SurveyHeader | None:
    """Return the questions, if a table's first three rows start as a survey's export does."""
    if len(rows) < 3:
        return None
    first, second, third = rows
    if any('{"ImportId":' in cell for cell in third):
        return SurveyHeader(_questions(first, second), 3)
    for top, below in zip(first, second, strict=True):
        if top and RESPONDENT.fullmatch(name_words(below)) and _are_names(second, first):
            is_coded = RESPONDENT.fullmatch(name_words(top)) or top == "V1"
            return SurveyHeader(_questions(first, second), 2) if is_coded else None
    # Under each question stands "Response" or an item, and nothing under the respondent's number.
    if first[0] and not second[0] and third[0] and any(second):
        has_items = any(item and not top for top, item in zip(first, second, strict=True))
        numbered = RESPONDENT.fullmatch(name_words(first[0]))
        stock = [j for j, cell in enumerate(second) if cell in _ONE_ANSWER and third[j] != cell]
        if (numbered and (has_items or stock)) or (stock[1:] and _are_names(second, first)):
            return SurveyHeader(_with_items(first, second), 2)
    return None


def _are_names(row: Sequence[str], above: Sequence[str]) -> bool:
    return row != above and not any(map(looks_numeric, row))


def _questions(codes: Sequence[str], texts: Sequence[str]) -> list[str]:
    return [" ".join(text.split()) or code for code, text in zip(codes, texts, strict=True)]


def _with_items(questions: Sequence[str], items: Sequence[str]) -> list[str]:
    names, question = [], ""
    for top, item in zip(questions, items, strict=True):
        question = top or question
        names.append(top if item in ("", *_ONE_ANSWER) else f"{question}: {item}")
    return names
