"""Put categories in order: by their source's type, by their numbers, or as a common scale."""

import re
from collections.abc import Sequence
from os.path import commonprefix

import polars as pl

from gapmeans.errors import nearest
from gapmeans.messages import Option
from gapmeans.tables.columns.rules import ColumnRule, match_categories, read_categories
from gapmeans.tables.forms.no_answer import is_no_answer
from gapmeans.tables.forms.numbered import are_numbered, place_of
from gapmeans.tables.grid import Grid
from gapmeans.tables.remarks import Remarks, advice
from gapmeans.tables.text import fold, listing, tidy


def _two_sided(against: str, towards: str) -> str:
    degrees = ["completely|totally|extremely", "strongly|very", "mostly", "", "moderately"]
    degrees += ["somewhat|fairly|rather|tend to", "slightly"]

    def side(word: str) -> list[str]:
        return [rf"(?:{how}) {word}|{word} (?:{how})" if how else word for how in degrees]

    middle = f"neutral|undecided|neither(?: {towards} n?or {against}| {against} n?or {towards})?"
    return " < ".join([*side(against), middle, *reversed(side(towards))])


_SCALES = [
    [re.compile(level) for level in scale.split(" < ")]
    for scale in (
        _two_sided("disagree", "agree"),
        _two_sided("(?:dis|un)satisfied", "satisfied"),
        _two_sided("unlikely", "likely"),
        _two_sided("unimportant", "important"),
        "never < almost never|hardly ever|very rarely < rarely|seldom < occasionally < sometimes"
        " < often|frequently < very often|very frequently < usually|most of the time"
        " < almost always < always|all of the time",
        "never < yearly < monthly < weekly < daily",
        "none < very low < low < medium|med|mid|middle|moderate|average|normal < high < very high",
        "terrible < very poor|very bad < poor|bad < fair < average < good < very good < excellent",
        "none|absent < minimal < mild < moderate < moderately severe < severe < very severe",
        "not at all < slightly|a little < somewhat < moderately < quite a bit"
        " < very|very much|a lot < extremely",
    )
]
_MOST_LEVELS = 11
_EXAMPLE = "lowest<next<highest"


def _by_ranks(labels: Sequence[str], ranks: Sequence) -> tuple[str, ...] | None:
    if None in ranks or len(set(ranks)) < len(labels):
        return None
    return tuple(label for _, label in sorted(zip(ranks, labels, strict=True)))


def on_a_scale(labels: Sequence[str]) -> tuple[str, ...] | None:
    """Return labels in the order of the common scale that has them all, if one does."""
    for scale in (scale for scale in _SCALES if len(labels) <= len(scale)):
        words = (fold(re.sub("[-_]", " ", label)) for label in labels)
        ranks = [next((i for i, s in enumerate(scale) if s.fullmatch(w)), None) for w in words]
        if order := _by_ranks(labels, ranks):
            return order
    return None


def in_order(
    rule: ColumnRule, column: pl.Series, declared: bool, wanted: bool, grid: Grid
) -> ColumnRule:
    """Return the rule as ordinal, if its categories have an order. "Don't know" is no level.

    `declared` says that the source calls the column ordered, and `wanted` that the user does.
    """
    # Among labelled codes, the search for gap codes has already settled which are answers.
    labels, order = rule.categories if rule.name in grid.coded else _answers(rule), None
    if declared and isinstance(column.dtype, pl.Enum):
        levels = read_categories(column.dtype.categories, rule)[0]
        order = tuple(levels.drop_nulls().unique(maintain_order=True))
    elif wanted or declared:
        order = _by_ranks(labels, [*map(place_of, labels)]) or on_a_scale(labels)
        order = order or (labels if len(labels) <= 2 else None)  # Either order of two will do.
    elif len(labels) >= 3 and not rule.as_typed:
        order = on_a_scale(labels)
        if column.dtype == pl.String and are_numbered(labels):
            order = _by_ranks(labels, [*map(place_of, labels)])
    if order:
        return _ordinal(rule, order)
    if wanted:
        grid.doubt(
            f"Nothing tells the order of {listing(labels, 12)} in {rule.name!r}.",
            advice("List the levels from the lowest, as in", "order", f"{rule.name}={_EXAMPLE}"),
            advice("For a label that is no level, give", "missing_values"),
        )
    return rule


def _answers(rule: ColumnRule) -> tuple[str, ...]:
    return tuple(label for label in rule.categories if rule.as_typed or not is_no_answer(label))


def _ordinal(rule: ColumnRule, order: Sequence[str]) -> ColumnRule:
    spellings = {cell: level for cell, level in rule.spellings.items() if level in order}
    return rule.model_copy(
        update={"categories": tuple(order), "treat_as": "ordinal", "spellings": spellings}
    )


def in_given_order(rule: ColumnRule, levels: Sequence[str], said: Remarks) -> ColumnRule:
    """Return the rule as ordinal in the user's order. A level keeps the table's spelling."""
    own = match_categories(levels, rule)
    order = list(dict.fromkeys(own.get(level) or tidy(level) for level in levels))
    if lacking := [label for label in _answers(rule) if label not in order]:
        spare = [level for level in order if level not in rule.categories]
        said.doubt(
            f"Column {rule.name!r} has {listing(lacking)}, which ",
            Option("order"),
            f" does not list.{nearest(lacking[0], spare)}",
            advice("Add each level, or read one as a gap with", "missing_values", lacking[0]),
        )
    return _ordinal(rule, order)


def remark_on(rules: Sequence[ColumnRule], said: Remarks) -> None:
    """Announce the orders that were taken from labels."""
    orders: dict[tuple[str, ...], list[str]] = {}
    for rule in rules:
        orders.setdefault(rule.categories, []).append(rule.name)
    for order, names in orders.items():
        said.change(
            f"Read {listing(names)} as ordinal, in the order {listing(order, 12)}.",
            advice("For categories with no order, give", "categorical", tuple(names)),
        )


def remark_on_shared_levels(rules: Sequence[ColumnRule], said: Remarks) -> None:
    """Name the unordered columns that have one set of levels, as the items of a scale do."""
    levels = {rule.name: frozenset(_answers(rule)) for rule in rules}
    levels = {name: own for name, own in levels.items() if 3 <= len(own) <= _MOST_LEVELS}
    scales: dict[frozenset[str], list[str]] = {}
    for name in sorted(levels, key=lambda name: -len(levels[name])):
        # An item may lack a level that nobody chose.
        own = levels[name]
        whole = next((scale for scale in scales if own <= scale and len(scale - own) < 2), own)
        scales.setdefault(whole, []).append(name)
    for scale, members in scales.items():
        # Single letters are codes, such as the bases of a sequence.
        if members[1:] and max(map(len, scale)) > 2:
            names = [name for name in levels if name in set(members)]
            start = commonprefix(names)  # noqa: RUF071
            by_start = start and sum(rule.name.startswith(start) for rule in rules) == len(names)
            columns = f"{start}*" if by_start else ",".join(names)
            said.hint(
                f"{listing(names)} share the levels {listing(sorted(scale), 12)}, which were "
                "given no order.",
                advice("For a scale, list them from the lowest:", "order", f"{columns}={_EXAMPLE}"),
            )
