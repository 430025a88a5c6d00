"""Find the questions that were not asked: another answer tells exactly where they are blank."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import gammaln

from gapmeans.messages import Message, Option
from gapmeans.tables.skip_rules import SkipRule
from gapmeans.tables.table import Table
from gapmeans.tables.text import listing

_CHANCE = 0.001
"""How often a table with gaps at random may get any rule."""
_MOST_UNANSWERED = 0.2
"""Among those who were asked. With more gaps, or more than were skipped, nothing is explained."""
_MOST_LEVELS = 12
_LEAST_BLANKS = 5
_NEARBY = 200
"""A question and the answer that skips it stand within so many columns of each other."""
_SCREENED = 400


class _Gate(NamedTuple):
    """A column's different answers in order, and each row's; -1 for none."""

    name: str
    levels: list
    codes: NDArray

    @property
    def has_many(self) -> bool:
        return len(self.levels) > _MOST_LEVELS and not isinstance(self.levels[0], str)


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


def find_skips(table: Table, exempt: Collection[str] = ()) -> tuple[SkipRule, ...]:
    """Return a rule for each column whose blanks follow from another answer, beyond chance.

    The blanks of the `exempt` columns are known to be gaps. A gate's rule comes before those of
    the questions that it skips.
    """
    columns, sources = table.values.get_columns(), table.sources
    blanks = table.blanks({rule.name for rule in table.rules} - set(exempt))
    # A box that stands alone is blank if it is not ticked, which shows no skip by itself.
    alone = {rule.name for rule in table.rules if rule.blank and not rule.choice}
    sizes = {name: int(blank.sum()) for name, blank in blanks.items() if name not in alone}
    asked = [j for j, c in enumerate(columns) if _LEAST_BLANKS <= sizes.get(c.name, 0) < len(c)]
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
        others = (gate for gate in near if gate and sources[gate.name] != sources[name])
        likely = _likely(others, blank)
        found = (_skip(name, blank, g, unasked.get(g.name), n_tests) for g in likely)
        if best := max(filter(None, found), key=lambda pair: pair[1].sum(), default=None):
            skips.append(best[0])
            unasked[name] = best[1]
    taken = {*unasked, *(rule.gate for rule in skips)}
    boxes = [r.name for r in table.rules if r.blank and r.name in blanks and r.name not in taken]
    return (*skips, *_skipped_along({name: blanks[name] for name in boxes}, skips, unasked))


def _skipped_along(
    boxes: Mapping[str, NDArray], skips: Sequence[SkipRule], unasked: Mapping[str, NDArray]
) -> Iterator[SkipRule]:
    """The rules of tick boxes that, beyond chance, nobody ticked who skipped another question."""
    widest = sorted(skips, key=lambda rule: -unasked[rule.column].sum())
    for name, blank in boxes.items():
        for rule in widest:
            rows = unasked[rule.column]
            usual = blank[~rows].mean()
            if blank[rows].all() and usual and usual ** rows.sum() * len(skips) < _CHANCE:
                yield rule.model_copy(update={"column": name})
                break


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
    if not n_skipped or n_blank - n_skipped > min(
        n_skipped, _MOST_UNANSWERED * (n_rows - n_skipped)
    ):
        return None
    log_choices = np.log(2 * len(sizes)) if gate.has_many else len(sizes) * np.log(2)
    log_chance = _log_ways(n_blank, n_skipped) - _log_ways(n_rows, n_skipped)
    if log_chance + log_choices + np.log(n_tests) > np.log(_CHANCE):
        return None
    rows = np.append(skipping, False)[gate.codes]
    follows = gate_unasked is not None and bool(blank[gate_unasked].all())
    commonest = gate.levels[int(answers.argmax())]
    rule = SkipRule(column=name, gate=gate.name, usual=commonest, follows=follows)
    if gate.has_many:
        below, above = (
            gate.levels[at] if skipping[end] else None for at, end in ((first, 0), (last, -1))
        )
        rule = rule.model_copy(update={"below": below, "above": above})
    else:
        levels = (level for level, skips in zip(gate.levels, skipping, strict=True) if skips)
        rule = rule.model_copy(update={"answers": tuple(levels)})
    return rule, rows | gate_unasked if follows and gate_unasked is not None else rows


def _log_ways(n: int, k: int) -> float:
    return float(gammaln(n + 1) - gammaln(n - k + 1))


def remarks_on(table: Table) -> list[str]:
    """Return a sentence for each condition that skips any of a table's cells."""
    unasked, sources = table.unasked(), table.sources
    questions: dict[str, dict[str, int]] = {}
    for rule in table.skips:
        if rule.column in sources and (count := int(unasked[rule.column].sum())):
            questions.setdefault(rule.condition, {})[sources[rule.column]] = count
    return [
        f"Read {listing(list(counts))} as not asked where {condition}. Those "
        f"{sum(counts.values()):,} blanks are no gaps, and stay blank."
        for condition, counts in questions.items()
    ]


def with_skips_found(table: Table, exempt: Collection[str] = ()) -> Table:
    """Return a table that knows its skipped questions, and announces them."""
    if not (skips := find_skips(table, exempt)):
        return table
    table = table.with_skips(skips)
    *said, last = remarks_on(table)
    mend = Option("gaps", {table.sources[skips[-1].column]: "random"})
    said.append(Message(last, " To fill a column's blanks all the same, give ", mend, "."))
    return replace(table, notices=table.notices + said, changes=table.changes + said)
