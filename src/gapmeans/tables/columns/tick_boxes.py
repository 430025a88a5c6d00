"""Tick boxes: a column of one word or a blank, and the options in a column of several answers."""

from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np

from gapmeans.tables.columns import roles
from gapmeans.tables.columns.categories import Spellings
from gapmeans.tables.columns.number_cells import Reading
from gapmeans.tables.columns.rules import Choice, ColumnRule, is_no_choice
from gapmeans.tables.forms.choices import NO, SEPARATORS, YES, Choices, answers_in, find_choices
from gapmeans.tables.remarks import Remarks, advice
from gapmeans.tables.text import category_key, fold, listing, quoted

_TICKS = frozenset({"x", "✓", "✔", "☑", "checked", "selected"})
_FEW = 0.05
_MANY_COLUMNS = 5
_SAMPLE = 2000


def among(
    boxes: Mapping[str, tuple[Spellings, np.ndarray]], others: Iterable[np.ndarray]
) -> set[str]:
    """Of the columns of one word, name those whose blanks are not the table's usual gaps.

    Each comes with a mask of its filled rows, and `others` has those of the other columns. Rows
    that skipped most of the other columns say nothing of what is usual.
    """
    n_rows = len(next(iter(boxes.values()))[1])
    answers, n_others = np.zeros(n_rows), 0
    for answered in filter(np.any, others):
        answers, n_others = answers + answered, n_others + 1
    shares = answers / n_others if n_others else np.ones(n_rows)
    engaged = shares >= (min(0.5, shares.max()) if n_others >= _MANY_COLUMNS else 0)
    most_blanks = max(2 * (1 - shares[engaged].mean()), _FEW)
    found = set()
    for name, (spellings, filled) in boxes.items():
        (word, ticks), *more = spellings.counts.items()
        if more or spellings.gaps or min(ticks, n_rows - ticks) < 2:
            continue
        # Survey software names a box by its question and its option, and writes the option in it.
        is_tick = word.lower() in _TICKS or fold(name).endswith(": " + fold(word))
        if is_tick or 1 - filled[engaged].mean() > most_blanks:
            found.add(name)
    return found


def choices_in(reading: Reading, gap_words: Sequence[str], wanted: bool) -> Choices | None:
    """Return a column's options, if its cells hold several answers."""
    cells = reading.cells.alias("cell")
    if (
        len(reading.unreadable) <= _FEW * cells.count()
        or not cells.str.contains_any(SEPARATORS).any()
    ):
        return None
    declared = set(map(category_key, gap_words))
    for some in (cells.gather_every(-(-len(cells) // _SAMPLE)), cells):
        counted = some.drop_nulls().value_counts().iter_rows()
        counts = {c: n for c, n in counted if not (is_no_choice(c) or category_key(c) in declared)}
        if not (found := find_choices(counts)):
            return None
    is_other = not wanted and roles.reason_from_text(reading) not in (None, roles.TOO_MANY)
    return None if is_other else found


def rules(
    column: str, choices: Choices, gap_words: Sequence[str], taken: Container[str]
) -> dict[str, ColumnRule]:
    """Return a rule for each option, under a name such as "modes: bus" that is not yet taken."""
    found = {}
    for option in choices.options:
        name = f"{column}: {option}"
        while name in taken:
            name += "_"
        found[name] = ColumnRule(
            name=name,
            kind="category",
            categories=(NO, YES),
            blank=NO,
            gap_words=tuple(gap_words),
            choice=Choice(column=column, separator=choices.separator, option=option),
        )
    return found


def remark_on(found: Mapping[str, Choices], said: Remarks) -> None:
    """Announce the columns that were split."""
    for name, choices in found.items():
        said.change(
            f"Read {name!r} as several answers parted by {quoted(choices.separator)}, with a tick "
            f"box for each of {listing(choices.options, 12)}. A blank has ticked none.",
            f" Passed over {listing(choices.rare)}, given only once." if choices.rare else "",
            advice("For one category a cell, give", "categorical", name),
        )


def remark_on_later(cells: Iterable[str], boxes: Sequence[Choice], said: Remarks) -> None:
    """Announce the answers in a later column for which the model has no box."""
    known, first = {category_key(box.option) for box in boxes}, boxes[0]
    given = {
        a for cell in cells if not is_no_choice(cell) for a in answers_in(cell, first.separator)
    }
    if unseen := sorted(answer for answer in given if category_key(answer) not in known):
        said.change(
            f"Column {first.column!r} has answers for which the model has no tick box: "
            f"{listing(unseen)}."
        )
