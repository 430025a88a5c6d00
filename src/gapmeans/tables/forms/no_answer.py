"""The English ways of saying that there is no answer: "Don't know", "Refused" and the like."""

import re

import numpy as np
import polars as pl

from gapmeans.tables.text import fold

_TO_ANSWER = r"(?: to)? (?:answer|say|respond|state|disclose)"
_NO_ANSWER = re.compile(
    rf"refus(?:ed|al)(?:{_TO_ANSWER})?|declined?{_TO_ANSWER}|declined"
    rf"|(?:prefers?|rather|would rather) not{_TO_ANSWER}|did not (?:answer|respond)"
    r"|(?:dont|do not|doesnt|does not) (?:know|remember|recall|apply)|dk|not sure|unsure"
    r"|(?:cant|cannot|can not) (?:choose|say|remember|recall)|no (?:opinion|data|information)"
    r"|no (?:answer|response|reply)|(?:item )?non ?response|unknown|unanswered|inap(?:plicable)?"
    r"|not (?:applicable|asked|answered|stated|known|reported|recorded|available|ascertained)"
    r"|iap|niu|not in universe|(?:valid |legitimate |logical )?skip(?:ped)?"
    r"|(?:system |user )?missing(?: data| values?)?"
)
_APOSTROPHE = "['’`´]"
_ASIDES = re.compile(rf"^-?\d+\W+|(?<=\w) ?[(\[].*[)\]]$|^[(\[].*?[)\]] ?(?=\w)|^i |{_APOSTROPHE}")
_CHOICES = re.compile(r"[/,;:]| - | or ")


def is_no_answer(label: str) -> bool:
    """As "-9. Refused" and "Don't know / no answer" are, but not "Other / unknown"."""
    text = re.sub(r"\bn/a\b|\bna\b", "not applicable", _ASIDES.sub("", fold(label)))
    choices = (" ".join(re.findall(r"\w+", choice)) for choice in _CHOICES.split(text))
    return all(map(_NO_ANSWER.fullmatch, choices))


def unanswered(cells: pl.Series, among: np.ndarray) -> np.ndarray:
    """Return those of some rows whose text says that there is no answer."""
    if not len(among):
        return among
    text = cells.gather(among).alias("cell")
    words = text.str.replace_all(_APOSTROPHE, "")
    likely = text.filter(words.str.contains(rf"(?i)\b(?:{_NO_ANSWER.pattern})\b")).unique()
    return among[text.is_in([cell for cell in likely if is_no_answer(cell)]).to_numpy()]
