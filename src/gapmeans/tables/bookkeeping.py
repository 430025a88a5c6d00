"""The columns that a survey's software adds to its export."""

import re
from collections.abc import Sequence

from gapmeans.tables.text import name_words

RESPONDENT = re.compile(r"respon(?:se|dent) ?id")
_OWN_TO_SURVEYS = (
    r"duration in seconds|collector ?id|distribution channel|recorded ?date|response set"
    r"|external (?:data )?reference|recipient (?:email|(?:first|last) name)|date submitted"
)
_BOOKKEEPING = re.compile(
    rf"{_OWN_TO_SURVEYS}|(?:start|end) ?date|date (?:started|last action)|status|response type"
    r"|progress|finished|ip ?address|email address|location (?:latitude|longitude|accuracy)"
    r"|(?:user|start) language|last page|seed|custom data \d+|q recaptcha score"
    r"|.* (?:first click|last click|page submit|click count)"
)
_OWN_TO_DEVICES = re.compile(
    r"(?:device|subscriber|sim|(?:meta )?(?:instance|deprecated)) ?id|sim ?serial|imei"
    r"|device ?phone ?num|form(?:def)? version|submission (?:time|date)|submitted by"
    r"|validation status|submitter (?:id|name)|attachments (?:present|expected)|review state"
)
"""Those of ODK and its kin, such as KoboToolbox and SurveyCTO."""
_BESIDE_DEVICES = re.compile(r"_.*|start|end|today|username|(?:start|end)time|audit.*")


def bookkeeping(names: Sequence[str]) -> set[str]:
    """Return the columns that survey software added, if the names show that it made the table."""
    words = {name: name_words(name) for name in names}
    found = {name for name in names if _OWN_TO_DEVICES.fullmatch(words[name])}
    if found:
        found |= {name for name in names if _BESIDE_DEVICES.fullmatch(name.lower())}
    numbered = any(map(RESPONDENT.fullmatch, words.values()))
    if not (numbered and any(re.fullmatch(_OWN_TO_SURVEYS, each) for each in words.values())):
        return found
    return found | {name for name in names if _BOOKKEEPING.fullmatch(words[name])}
