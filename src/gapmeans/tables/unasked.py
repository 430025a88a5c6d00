"""Questions that were not asked: another answer tells exactly where a column is blank.

skips = find_skips(table)               # once, at the fit
blank = unasked_cells(later, skips)     # for that table or any later one
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, FiniteFloat
from scipy.special import gammaln

from gapmeans.messages import Message
from gapmeans.tables.coded import code_text
from gapmeans.tables.table import Table
from gapmeans.tables.text import listing

_CHANCE = 0.001
"""How often a table with gaps at random may get any rule."""
_MOST_UNANSWERED = 0.2
"""Among those who were asked. With more gaps than this, the answer does not explain the blanks."""
_MOST_LEVELS = 12
_LEAST_BLANKS = 5
_NEARBY = 200
"""A question and the answer that skips it stand within so many columns of each other."""
_SCREENED = 400


class SkipRule(BaseModel):
    """A question that is not asked after some answers to another, its gate.

    Attributes:
        answers: The gate's answers that skip it: categories, or whole numbers.
        below, above: The same for a gate of many numbers: those under or over this one.
        follows: It is also skipped wherever the gate itself was not asked.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    column: str
    gate: str
    answers: tuple[str, ...] = ()
    below: FiniteFloat | None = None
    above: FiniteFloat | None = None
    follows: bool = False

    @property
    def condition(self) -> str:
        """The rule in words: "'smokes' is 'no'"."""
        cases = [listing(self.answers)] if self.answers else []
        for side, limit in (("below", self.below), ("above", self.above)):
            cases += [] if limit is None else [f"{side} {limit:.15g}"]
        return f"{self.gate!r} is " + " or ".join([*cases, *["not asked"] * self.follows])


class _Gate(NamedTuple):
    """A column's different answers in order, and each row's; -1 for none."""

    name: str
    levels: list
    codes: NDArray

    @property
    def has_many(self) -> bool:
        return len(self.levels) > _MOST_LEVELS and not isinstance(self.levels[0], str)


def _blanks(table: Table) -> dict[str, NDArray]:
    """A mask of each column's gaps. A cell such as <0.5 is an answer."""
    bounded = table.bounded_cells()
    return {
        column.name: column.is_null().to_numpy() & ~bounded.get(column.name, np.False_)
        for column in table.values
    }


def _gate(column: pl.Series) -> _Gate | None:
    """A measurement is no answer that a questionnaire branches on."""
    cells = column.alias("cell")
    if cells.dtype != pl.String and (cells.head(100) % 1 != 0).any():
        return None
    levels = cells.drop_nulls().unique().sort()
    if len(levels) < 2 or (cells.dtype != pl.String and (levels % 1 != 0).any()):
        return None
    codes = (cells.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
    return _Gate(column.name, levels.to_list(), codes)


def find_skips(table: Table) -> tuple[SkipRule, ...]:
    """Return a rule for each column whose blanks follow from another answer, beyond chance.

    A gate's rule comes before those of the questions that it skips.
    """
    blanks, columns = _blanks(table), table.values.get_columns()
    sizes = {name: int(blank.sum()) for name, blank in blanks.items()}
    asked = [j for j, c in enumerate(columns) if _LEAST_BLANKS <= sizes[c.name] < len(c)]
    if not asked:
        return ()
    # Leaving a study after a bad visit is dropout, whose values exist though nobody saw them.
    visits = {column.name for column in table.pivot.columns} if table.pivot else set()
    gates = [None if column.name in visits else _gate(column) for column in columns]
    n_tests = len(asked) * min(sum(map(bool, gates)), 2 * _NEARBY)
    skips: list[SkipRule] = []
    unasked: dict[str, NDArray] = {}
    for j in sorted(asked, key=lambda j: sizes[columns[j].name]):
        name, blank = columns[j].name, blanks[columns[j].name]
        near = gates[max(j - _NEARBY, 0) : j + _NEARBY]
        others = (gate for gate in near if gate and gate.name != name)
        likely = _likely(others, blank)
        found = (_skip(name, blank, g, unasked.get(g.name), n_tests) for g in likely)
        if best := max(filter(None, found), key=lambda pair: pair[1].sum(), default=None):
            skips.append(best[0])
            unasked[name] = best[1]
    return tuple(skips)


def _likely(gates: Iterator[_Gate], blank: NDArray) -> Iterator[_Gate]:
    """Pass over the gates all of whose answers are among a few of the rows that were asked."""
    answered = np.flatnonzero(~blank)
    answered = answered[:: max(1, len(answered) // _SCREENED)]
    for gate in gates:
        seen = np.bincount(gate.codes[answered] + 1, minlength=len(gate.levels) + 1)[1:]
        if not (seen[[0, -1]] if gate.has_many else seen).all():
            yield gate


def _skip(
    name: str, blank: NDArray, gate: _Gate, gate_unasked: NDArray | None, n_tests: int
) -> tuple[SkipRule, NDArray] | None:
    """Return the rule by which a gate explains a column's blanks, and the rows that it skips."""
    known = gate.codes >= 0
    sizes = np.bincount(gate.codes[known], minlength=len(gate.levels))
    answers = np.bincount(gate.codes[known & ~blank], minlength=len(gate.levels))
    if not answers.any():
        return None
    first, last = np.flatnonzero(answers)[[0, -1]]
    places = np.arange(len(sizes))
    groups = (
        [places < first, places > last]
        if gate.has_many
        else places[answers == 0][:, None] == places
    )
    # The few rows of a rare answer may all be blank, though they were asked.
    usual = (sizes - answers)[answers > 0].sum() / sizes[answers > 0].sum()
    groups = [own for own in groups if own.any() and usual ** sizes[own].sum() < 0.05]
    skipping = np.any(groups, axis=0) if groups else np.zeros(len(sizes), bool)
    n_skipped, n_rows, n_blank = sizes[skipping].sum(), sizes.sum(), (sizes - answers).sum()
    if not n_skipped or n_blank - n_skipped > _MOST_UNANSWERED * (n_rows - n_skipped):
        return None
    log_choices = np.log(2 * len(sizes)) if gate.has_many else len(sizes) * np.log(2)
    log_chance = _log_ways(n_blank, n_skipped) - _log_ways(n_rows, n_skipped)
    if log_chance + log_choices + np.log(n_tests) > np.log(_CHANCE):
        return None
    rows = np.append(skipping, False)[gate.codes]
    follows = gate_unasked is not None and bool(blank[gate_unasked].all())
    rule = SkipRule(column=name, gate=gate.name, follows=follows)
    if gate.has_many:
        below, above = (
            gate.levels[at] if skipping[end] else None for at, end in ((first, 0), (last, -1))
        )
        rule = rule.model_copy(update={"below": below, "above": above})
    else:
        levels = (level for level, skips in zip(gate.levels, skipping, strict=True) if skips)
        rule = rule.model_copy(update={"answers": tuple(map(_spelt, levels))})
    return rule, rows | gate_unasked if follows and gate_unasked is not None else rows


def _log_ways(n: int, k: int) -> float:
    return float(gammaln(n + 1) - gammaln(n - k + 1))


def _spelt(answer: str | float) -> str:
    return answer if isinstance(answer, str) else code_text(answer)


def unasked_cells(table: Table, skips: Sequence[SkipRule]) -> NDArray:
    """Return a mask, shaped like the table's values, of the blanks that were never asked.

    A cell that has an answer all the same is not among them, nor is one whose gate is a gap.
    """
    columns, blanks = table.values.to_dict(), _blanks(table) if skips else {}
    places = {name: j for j, name in enumerate(columns)}
    mask = np.zeros(table.values.shape, bool)
    for rule in skips:
        gate = columns[rule.gate].alias("cell")
        answers = list(rule.answers if gate.dtype == pl.String else map(float, rule.answers))
        rows = gate.is_in(answers).fill_null(False).to_numpy(writable=True)
        if rule.below is not None:
            rows |= gate.to_numpy() < rule.below
        if rule.above is not None:
            rows |= gate.to_numpy() > rule.above
        if rule.follows:
            rows |= mask[:, places[rule.gate]]
        mask[:, places[rule.column]] = rows & blanks[rule.column]
    return mask


def remarks_on(table: Table, skips: Sequence[SkipRule]) -> list[str]:
    """Return a sentence for each condition that skips any of a table's cells."""
    counts = dict(zip(table.values.columns, unasked_cells(table, skips).sum(axis=0), strict=True))
    questions: dict[str, list[str]] = {}
    for rule in (rule for rule in skips if counts[rule.column]):
        questions.setdefault(rule.condition, []).append(rule.column)
    return [
        Message(
            f"Read {listing(names)} as not asked where {condition}: "
            f"{sum(counts[name] for name in names):,} blank cells, which are no gaps."
        )
        for condition, names in questions.items()
    ]
