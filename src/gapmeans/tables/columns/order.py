"""Put categories in order: by their source's type, by leading numbers, or as a common scale."""

import re
from collections.abc import Sequence

import polars as pl

from gapmeans.tables.columns.rules import ColumnRule, read_categories
from gapmeans.tables.remarks import Remarks, advice
from gapmeans.tables.text import fold, listing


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
_LEADING = re.compile(
    r"(?:(?P<below>[<≤]=?|under|below|less than|up to)|(?P<above>[>≥]=?|over|above|more than))?"
    r"[\s(\[$€£]*(?P<number>[+-]?\d+(?:[.,]\d+)?)"
)
_THOUSANDS = re.compile(r"(?<=\d)[, '’](?=\d{3}\b)")


def leading_number(label: str) -> tuple[float, int] | None:
    """The place of a label such as "1 - poor". "<20" goes before "20-29", and ">20" after it."""
    found = _LEADING.match(_THOUSANDS.sub("", fold(label).replace("−", "-")))
    if found is None:
        return None
    return float(found["number"].replace(",", ".")), bool(found["above"]) - bool(found["below"])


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
    rule: ColumnRule, column: pl.Series, declared: bool, wanted: bool, said: Remarks
) -> ColumnRule:
    """Return the rule as ordinal, if its categories have an order.

    `declared` says that the source calls the column ordered, and `wanted` that the user does.
    """
    labels, order = rule.categories, None
    if declared and isinstance(column.dtype, pl.Enum):
        levels = read_categories(column.dtype.categories, rule)[0]
        order = tuple(levels.drop_nulls().unique(maintain_order=True))
    elif wanted or declared:
        order = _by_ranks(labels, [*map(leading_number, labels)]) or on_a_scale(labels)
        order = order or (labels if len(labels) <= 2 else None)  # Either order of two will do.
    elif len(labels) >= 3 and not rule.as_typed:
        order = on_a_scale(labels)
    if order is None:
        if wanted:
            said.doubt(
                f"Nothing tells the order of {listing(labels, 12)} in {rule.name!r}. Start each "
                "label with its rank, as in '1 poor', or give the column as an ordered categorical "
                "in a data frame.",
                advice("For a label that is no level, give", "missing_values"),
            )
        return rule
    return rule.model_copy(update={"categories": order, "treat_as": "ordinal"})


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
