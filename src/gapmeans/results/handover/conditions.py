"""The conditions of rules, in words and in SQL."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from gapmeans.results.diagnostics.findings import OR_MISSING, Rules, unnamed
from gapmeans.results.handover.naming import Naming
from gapmeans.results.handover.rules import RuleSet
from gapmeans.results.handover.tree import Condition
from gapmeans.tables import ColumnRule, Table
from gapmeans.tables.columns.rules import Choice
from gapmeans.tables.forms.choices import NO, YES, answers_in
from gapmeans.tables.text import category_key

_MOST_LEVELS = 6
"""Of more, the words name those that are ruled out, if they are fewer."""


def _digits(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _either(items: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _sides(condition: Condition, rule: ColumnRule) -> tuple[list[str], list[str]]:
    """The categories that pass, and the others."""
    passing = condition.levels or frozenset()
    numbered = list(enumerate(rule.categories))
    return [c for i, c in numbered if i in passing], [c for i, c in numbered if i not in passing]


def _range(condition: Condition, cells: pl.Series) -> list[str]:
    """A column of two values is told by the one that passes."""
    low, high, values = condition.low, condition.high, unnamed(cells).drop_nulls().unique()
    if low >= high:
        return []
    if len(values) == 2 and len(inside := [v for v in values if low <= v < high]) == 1:
        return [_digits(inside[0])]
    ends = [f"at least {_digits(low)}"] * (low > -math.inf)
    ends += [f"under {_digits(high)}"] * (high < math.inf)
    return [" but ".join(ends) or "known"]


def _in_words(condition: Condition, table: Table, brief: bool = False) -> str:
    """Such as "income is under 40000 (or missing)". In `brief`, only if the column has gaps."""
    rule, cells = table.rules[condition.column], table.values.to_series(condition.column)
    if condition.levels is None:
        allowed = _range(condition, cells)
    else:
        allowed, others = _sides(condition, rule)
        if len(allowed) > max(len(others), _MOST_LEVELS) and others:
            allowed = [f"any but {', '.join(others)}"]
    if not allowed:
        return f"{rule.name} is missing"
    tells_gaps = condition.gaps and (cells.has_nulls() or not brief)
    return f"{rule.name} is {_either(allowed)}{OR_MISSING * tells_gaps}"


def as_table(found: RuleSet) -> pl.DataFrame:
    """rules.csv, with each cluster by its place."""
    table = found.table.at_limits()
    words = [
        " and ".join(_in_words(condition, table) for condition in rule.conditions) or "every row"
        for rule in found.rules
    ]
    return found.figures().insert_column(2, pl.Series("condition", words))


def _holds_text(table: Table, rule: ColumnRule) -> bool:
    """Whether a number column has cells, such as `<0.5` or `1,200`, that SQL reads otherwise."""
    cells = table.cells.to_dict()[table.sources[rule.name]]
    if cells.dtype != pl.String:
        return not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean)
    cells = cells.str.strip_chars()
    plain, values = cells.cast(pl.Float64, strict=False), table.values.to_dict()[rule.name]
    return bool(((cells != "") & (plain.is_null() | (plain != values))).any())


def described(found: RuleSet) -> Rules:
    """The rules as the report takes them."""
    table, rules = found.table.at_limits(), found.rules
    asked = sorted({condition.column for rule in rules for condition in rule.conditions})
    numbers = [table.rules[j] for j in asked if table.rules[j].kind == "number"]
    return Rules(
        [rule.cluster for rule in rules],
        [[_in_words(own, table, brief=True) for own in rule.conditions] for rule in rules],
        np.bincount(found.places, minlength=len(rules)).tolist(),
        found.fidelities,
        found.failed,
        found.is_faithful,
        [rule.name for rule in numbers if _holds_text(table, rule)],
    )


def _literal(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, int | float):
        return str(cell).removesuffix(".0")
    return "'" + str(cell).replace("'", "''") + "'"


def _spellings(categories: Iterable[str], table: Table, rule: ColumnRule) -> list[str]:
    """Every way in which the input writes these categories, as SQL."""
    cells, wanted = table.cells.to_dict()[table.sources[rule.name]], set(categories)
    pairs = pl.DataFrame({"cell": cells, "category": table.values.to_dict()[rule.name]}).unique()
    seen = pairs.drop_nulls().rows()
    if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        seen += [
            *rule.spellings.items(),
            *((own, own) for own in rule.categories if own != rule.blank),
        ]
    return sorted({_literal(cell) for cell, category in seen if category in wanted})


def _tick_box(column: str, choice: Choice, cells: pl.Series, values: pl.Series) -> str:
    """Whether a cell of several answers has an option, in any combination: yes, no or missing."""
    cells, mark = cells.cast(pl.String), choice.separator.strip(" ") or " "
    given = {own for cell in cells.drop_nulls().unique() for own in answers_in(cell, mark)}
    spellings = {own for own in given if category_key(own) == category_key(choice.option)}
    bare = column if mark == " " else f"REPLACE({column}, ' ', '')"
    padded, ways = f"{_literal(mark)} || {bare} || {_literal(mark)}", []
    if gaps := sorted(cells.filter(values.is_null()).drop_nulls().unique()):
        ways.append(f"WHEN {column} IN ({', '.join(map(_literal, gaps))}) THEN 'missing'")
    for spelling in sorted(spellings | {choice.option}):
        escaped = re.sub("([%_!])", r"!\1", spelling.replace(" ", ""))
        pattern = _literal(f"%{mark}{escaped}{mark}%")
        ways.append(f"WHEN {padded} LIKE {pattern} ESCAPE '!' THEN '{YES}'")
    return f"CASE {' '.join(ways)} ELSE '{NO}' END"


def _in_sql(condition: Condition, table: Table) -> str:
    """A category that the table lacks goes with the gaps, as it does in the model."""
    rule, low, high = table.rules[condition.column], condition.low, condition.high
    column = '"' + table.sources[rule.name].replace('"', '""') + '"'
    if rule.choice:
        own = table.cells.to_dict()[table.sources[rule.name]], table.values.to_dict()[rule.name]
        passing = [*_sides(condition, rule)[0], *["missing"] * condition.gaps]
        return f"{_tick_box(column, rule.choice, *own)} IN ({', '.join(map(_literal, passing))})"
    takes_null = condition.gaps
    if condition.levels is None:
        for code in rule.gap_codes:
            column = f"NULLIF({column}, {_digits(code)})"
        ends = [f"{column} >= {_digits(low)}"] * (low > -math.inf)
        ends += [f"{column} < {_digits(high)}"] * (high < math.inf)
        test = "" if low >= high else " AND ".join(ends) or f"{column} IS NOT NULL"
    else:
        allowed, others = _sides(condition, rule)
        takes_null = rule.blank in allowed if rule.blank else takes_null
        if condition.gaps:
            listed = ", ".join(_spellings(others, table, rule))
            test = f"{column} NOT IN ({listed})" if listed else f"{column} IS NOT NULL"
        else:
            listed = ", ".join(_spellings(allowed, table, rule))
            test = f"{column} IN ({listed})" if listed else ""
    if not takes_null:
        return test or "1 = 0"
    return f"({test} OR {column} IS NULL)" if test else f"{column} IS NULL"


def as_sql(found: RuleSet, naming: Naming, remark: str) -> str:
    """One CASE expression, with a branch for each rule. `remark` has no text of the user's."""
    lines, results = [f"CASE /* {remark} */"], naming.names or naming.numbers
    for rule in found.rules:
        tests = [_in_sql(condition, found.table) for condition in rule.conditions]
        lines.append("  WHEN " + "\n    AND ".join(tests or ["1 = 1"]))
        lines.append(f"    THEN {_literal(results[rule.cluster])}")
    return "\n".join([*lines, "END", ""])
