"""Search a table for gap codes, by its numbers and their labels, and raise what stays in doubt."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gapmeans.tables.coded import Coded, code_text
from gapmeans.tables.columns.gap_codes import Judgement, judge_numbers
from gapmeans.tables.columns.value_labels import Scale, weigh
from gapmeans.tables.remarks import Remarks, advice
from gapmeans.tables.text import listing


class Searched(NamedTuple):
    """A column's numbers, with NaN for known gaps, and what its file says of them."""

    numbers: np.ndarray
    coded: Coded | None = None
    scale: Scale = "number"
    gap_words: Sequence[str] = ()

    def verdicts(self, found: Mapping[float, Judgement]) -> dict[str, Judgement]:
        """Those on its numbers, weighed with any labels."""
        if self.coded is None:
            return {code_text(number): verdict for number, verdict in found.items()}
        declared = self.coded.codes_among(self.gap_words)
        weighed = weigh(self.coded, found, self.scale)
        return {code: verdict for code, verdict in weighed.items() if code not in declared}

    def count(self, code: str) -> int:
        if self.coded:
            return self.coded.counts[code]
        return int(np.count_nonzero(self.numbers == float(code)))


def find_codes(columns: Mapping[str, Searched], act: bool, said: Remarks) -> dict[str, list[str]]:
    """Return the gap codes of the columns that have any.

    Unless it may `act`, the search only gives hints.
    """
    judged = judge_numbers({name: column.numbers for name, column in columns.items()})
    codes: dict[str, list[str]] = {}
    suspects: dict[tuple[Judgement, str, str], dict[str, int]] = {}
    for name, column in columns.items():
        for code, verdict in column.verdicts(judged.get(name, {})).items():
            if act and verdict is Judgement.CODE:
                codes.setdefault(name, []).append(code)
            elif count := column.count(code):
                cited = column.coded.cite(code) if column.coded else code
                outcome = verdict if act and verdict is Judgement.DOUBT else Judgement.HINT
                suspects.setdefault((outcome, code, cited), {})[name] = count
    for (verdict, code, cited), counts in suspects.items():
        names, total = list(counts), sum(counts.values())
        cells = f"{total:,} {'cell' if total == 1 else 'cells'}"
        found = f"{cited} stands apart from the other values in {listing(names)} ({cells})"
        in_these = tuple(f"{name}={code}" for name in names)
        if verdict is Judgement.DOUBT:
            said.doubt(
                f"{found}, and could be a real value or a code for a gap.",
                advice("For a gap, give", "missing_values", in_these),
                advice("For a value, give", "as_typed", tuple(names)),
            )
        else:
            said.hint(
                f"{found}, and was kept.",
                advice("If it means a gap in every column, give", "missing_values", code),
                advice("For one column, give", "missing_values", in_these[0]),
            )
    return codes
