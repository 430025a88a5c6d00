"""Decide what each column of a table is."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from gapmeans.errors import InputError
from gapmeans.messages import Message, Option
from gapmeans.tables.bookkeeping import bookkeeping
from gapmeans.tables.columns import categories, number_rules, order, roles, tick_boxes, value_labels
from gapmeans.tables.columns.categories import Spellings
from gapmeans.tables.columns.gap_search import Searched, find_codes
from gapmeans.tables.columns.number_cells import Reading
from gapmeans.tables.columns.number_reader import NumberReader
from gapmeans.tables.columns.rules import ColumnRule, read_categories, type_columns, without_codes
from gapmeans.tables.forms.choices import Choices
from gapmeans.tables.forms.numbered import place_of
from gapmeans.tables.grid import SPLIT_WRONGLY
from gapmeans.tables.options import ReadOptions, as_names, find_column
from gapmeans.tables.remarks import advice
from gapmeans.tables.text import find_columns, listing

Names = Sequence[str] | str | None
_TREAT_AS: dict[str, Literal["ordinal", "number"]] = {"ordinal": "ordinal", "continuous": "number"}


class Columns:
    """The decisions on a grid's columns: a rule for each, or the reason for leaving it out.

    Constant and empty columns have rules too. Notices and doubts are added to the grid's.
    """

    def __init__(
        self,
        reader: NumberReader,
        options: ReadOptions,
        use: Names,
        split: bool = False,
        **aside: Names | int,
    ) -> None:
        """`aside` has the other options that name columns, such as `ignore` and `labels`.

        With `split`, a column of several answers a cell gets a rule for each option.
        """
        self.split = split
        self.reader, grid, names = reader, reader.grid, list(reader.columns)
        self.grid, self.options = grid, options
        self.gap_words = grid.with_spellings(options.gap_words(names))

        def named(option: str, given: Any, patterns: bool = True) -> list[str]:
            return find_columns(as_names(given), names, Option(option), patterns)

        self.used = set(named("use", use))
        label = find_column(aside.get("labels"), names, Option("labels"))
        self.label_names = [label] if label else []
        set_aside = {name: Option(key) for key in aside for name in named(key, aside[key])}
        self.asked: dict[str, str] = {}
        """The option that names a column's kind."""
        for kind in ("categorical", "ordinal", "continuous"):
            for name in named(kind, getattr(options, kind)):
                if self.asked.setdefault(name, kind) != kind:
                    raise _named_twice(name, Option(self.asked[name]), Option(kind))
        self.orders: dict[str, list[str]] = {}
        for given, levels in options.orders():
            for name in named("order", given):
                if self.asked.setdefault(name, "ordinal") != "ordinal":
                    raise _named_twice(name, Option(self.asked[name]), Option("order"))
                self.orders[name] = levels
        self.as_typed = set(named("as_typed", options.as_typed))
        for name in sorted(named("use", use, patterns=False) & set_aside.keys()):
            raise _named_twice(name, Option("use"), set_aside[name])

        self.bookkeeping = bookkeeping(names)
        self.left_out: dict[str, str] = {}
        self.excluded: dict[str, str] = {}
        self.numbers: dict[str, Reading] = {}
        self.words: dict[str, Spellings] = {}
        self.choices: dict[str, Choices] = {}
        for name, column in self.reader.columns.items():
            if name in self.label_names:
                self.words[name] = self._spellings(column)
            elif name in set_aside:
                self.excluded[name] = Message("is named by ", set_aside[name])
            elif self.used and name not in self.used:
                self.excluded[name] = Message("is not named by ", Option("use"))
            elif reason := self._classify(column):
                self.left_out[name] = reason
        self.left_out |= self.excluded
        self._leave_out_serial()
        ticks = self._find_tick_boxes()
        self.guessed: set[str] = set()
        rules = self._number_rules()
        rules |= {name: self._category_rule(name, name in ticks) for name in self.words}
        self.labels: pl.Series | None = None
        for name in self.label_names:
            self.labels = read_categories(self.reader.columns[name], rules.pop(name))[0]
        self.rules: dict[str, ColumnRule] = {}
        for name in names:
            if name in self.choices:
                taken = {*names, *self.rules}
                self.rules |= tick_boxes.rules(
                    name, self.choices[name], self.gap_words[name], taken
                )
            elif name in rules:
                self.rules[name] = rules[name]
        columns = {name: reader.columns[rule.column] for name, rule in self.rules.items()}
        self.typed = type_columns(columns, self.numbers, self.rules.values(), grid.cells.height)
        self.values = self.typed.values.to_dict()

    def put_in_order(self, kept: Sequence[str]) -> None:
        """Find which columns of categories are ordinal."""
        from_labels, unordered = [], []
        for name in (name for name in kept if name in self.words):
            rule, column, asked = self.rules[name], self.reader.columns[name], self.asked.get(name)
            declared = self.grid.kinds.get(name) == "ordinal"
            if name in self.orders:
                rule = order.in_given_order(rule, self.orders[name], self.grid)
            elif asked != "categorical":
                rule = order.in_order(rule, column, declared, asked == "ordinal", self.grid)
                if not rule.treat_as:
                    unordered.append(rule)
                elif not (declared and column.dtype == pl.Enum):
                    from_labels.append(rule)
            if gaps := set(self.rules[name].categories) - set(rule.categories):
                self.words[name].gaps.update({gap: self.words[name].counts[gap] for gap in gaps})
                self.values[name] = read_categories(column, rule)[0]
            self.rules[name] = rule
        order.remark_on(from_labels, self.grid)
        order.remark_on_shared_levels(unordered, self.grid)

    def remark(self, kept: Sequence[str]) -> None:
        """Announce the decisions on the columns that are kept."""
        numbers = {name: self.numbers[name] for name in kept if name in self.numbers}
        words = {n: self.words[n] for n in (*kept, *self.label_names) if n in self.words}
        coded = {name: self.grid.coded[name] for name in kept if name in self.grid.coded}
        number_rules.remark_on(numbers, self.rules, coded, self.guessed, self.grid)
        categories.remark_on(words, self.grid)
        if ticks := [name for name in kept if self.rules[name].blank and name in words]:
            self.grid.change(
                f"Read a blank as 'no' in {listing(ticks)}, as in tick boxes.",
                advice("If blanks are gaps, name the column in", "as_typed"),
            )
        tick_boxes.remark_on(self.choices, self.grid)
        declared = {*self.as_typed, *self.grid.kinds}
        with_na = [n for n, found in words.items() if "NA" in found.counts and n not in declared]
        if with_na and self.grid.from_text:
            self._remark_on_na(with_na)

    def _remark_on_na(self, names: list[str]) -> None:
        as_gap = advice("For a gap, give", "missing_values", tuple(f"{n}=NA" for n in names))
        where = listing(names)
        if other := next((n for n, r in self.numbers.items() if "NA" in r.gap_spellings), None):
            text = (
                f"'NA' in {where} could be one code among others, or a gap as it is in {other!r}."
            )
            self.grid.doubt(text, as_gap, advice("For a category, give", "as_typed", tuple(names)))
        else:
            self.grid.change(f"Read 'NA' as a category in {where}, one code among others.", as_gap)

    def _spellings(self, column: pl.Series) -> Spellings:
        name = column.name
        as_typed = name in self.as_typed or self.grid.kinds.get(name) == "categorical"
        return categories.sort_spellings(
            column, self.gap_words[name], self.grid.from_text, as_typed
        )

    def _classify(self, column: pl.Series) -> str | None:
        """Add a column to `numbers` or `words`, or return the reason for leaving it out."""
        name = column.name
        asked = self.asked.get(name)
        wanted = name in self.used or asked is not None
        if name in self.grid.index:
            return "is the index"
        if not wanted and (
            reason := self.grid.unusable.get(name) or roles.reason_from_type(column)
        ):
            return reason
        if not wanted and name in self.bookkeeping:
            return roles.BOOKKEEPING
        typed = column.dtype in (pl.Boolean, pl.Categorical, pl.Enum)
        if asked == "categorical" or name in self.orders or (typed and asked != "continuous"):
            if not wanted and (reason := roles.reason_from_contacts(column)):
                return reason
            return self._add_words(name, self._spellings(column))
        reading = self.reader.read(name, self.gap_words[name])
        may_split = self.split and not (asked or name in self.as_typed or name in self.grid.kinds)
        if may_split and (choices := tick_boxes.choices_in(reading, self.gap_words[name], wanted)):
            self.choices[name] = choices
            return None
        if self._holds_numbers(reading, asked):
            if not (wanted or self.grid.from_array) and (why := roles.reason_from_numbers(reading)):
                return why
            if not asked and self.grid.kinds.get(name) == "categorical":
                return self._add_words(name, self._spellings(column))
            self.numbers[name] = reading
            return None
        if not wanted and (reason := roles.reason_from_text(reading)):
            return reason
        found = self._spellings(column)
        if not wanted and (reason := roles.reason_from_categories(found.counts, len(column))):
            return reason
        return self._add_words(name, found)

    def _add_words(self, name: str, found: Spellings) -> str | None:
        if doubt := categories.too_many(name, found):
            self.grid.doubt(doubt)
            return roles.TOO_MANY
        self.words[name] = found
        return None

    def _holds_numbers(self, reading: Reading, asked: str | None) -> bool:
        if asked == "continuous":
            if len(reading.bounds.rows) and np.isnan(reading.numbers).all():
                self.grid.doubt(
                    f"Column {reading.cells.name!r} holds limits, but no exact number.",
                    advice("For bands in their order, give", "ordinal", reading.cells.name),
                )
            return True
        if asked == "ordinal" and reading.notation.labels:
            return False
        if asked == "ordinal" and len(rows := np.r_[reading.unreadable, reading.bounds.rows]):
            ranked = all(map(place_of, reading.cells.gather(rows).unique()))
            return not ranked and reading.is_numeric()  # "1 - poor" beside 2 and 3 is a level
        return reading.is_numeric() and (self.grid.from_text or _has_numbers(reading))

    def _leave_out_serial(self) -> None:
        first = self.grid.cells.columns[0]
        if first == "column_1" and first in self.numbers and self.grid.from_text and not self.used:
            others = [reading.numbers for name, reading in self.numbers.items() if name != first]
            if others and roles.is_serial(self.numbers[first].numbers, others):
                del self.numbers[first]
                self.left_out[first] = roles.IDENTIFIER

    def _find_tick_boxes(self) -> set[str]:
        """Find the columns of one word or a blank. In a file, the word may be 1."""
        single = {name: found for name, found in self.words.items() if len(found.counts) == 1}
        for name, reading in self.numbers.items() if self.grid.from_text else ():
            if name not in self.asked and _are_ones(reading.numbers):
                single[name] = self._spellings(reading.cells)
        exempt = {*self.as_typed, *self.label_names, *self.grid.lines}
        if single.keys() <= exempt:
            return set()
        others = {*self.numbers, *self.words} - {*single, *self.label_names}
        answered = map(self._answered, others)
        boxes = {n: (own, self._answered(n)) for n, own in single.items() if n not in exempt}
        ticks = tick_boxes.among(boxes, answered)
        for name in ticks:
            self.numbers.pop(name, None)
            self.words[name] = single[name]
        return ticks

    def _answered(self, name: str) -> np.ndarray:
        """Return a mask of the rows in which a column has no gap."""
        if name in self.words:
            rule = categories.category_rule(name, self.words[name], self.gap_words[name])
            return read_categories(self.reader.columns[name], rule)[0].is_not_null().to_numpy()
        answered = ~np.isnan(self.numbers[name].numbers)
        answered[self.numbers[name].bounds.rows] = True
        return answered

    def _category_rule(self, name: str, is_tick_box: bool) -> ColumnRule:
        rule = categories.category_rule(name, self.words[name], self.gap_words[name])
        if name in self.grid.coded and self.reader.columns[name].dtype == pl.Enum:
            rule = value_labels.with_codes(rule, self.grid.coded[name])
        if is_tick_box:
            both = (categories.BLANK, *rule.categories)
            return rule.model_copy(update={"categories": both, "blank": categories.BLANK})
        return rule.model_copy(update={"as_typed": name in self.as_typed})

    def _number_rules(self) -> dict[str, ColumnRule]:
        self.reader.check(self.numbers)
        rules = {}
        for name, reading in self.numbers.items():
            kind = self.asked.get(name) or self.grid.kinds.get(name, "")
            rule = ColumnRule(name=name, kind="number", treat_as=_TREAT_AS.get(kind))
            rules[name] = number_rules.number_rule(rule, reading, self.gap_words[name])
        if self.options.missing_values != ():
            rules |= self._find_codes(rules)
        return {n: number_rules.with_detection_limit(rules[n], self.numbers[n]) for n in rules}

    def _find_codes(self, rules: dict[str, ColumnRule]) -> dict[str, ColumnRule]:
        """Return the rules of numbers with their gap codes, and drop the others from `words`."""
        names = [name for name in self.numbers if name not in self.as_typed]
        searched = {name: self._searched_numbers(rules[name]) for name in names}
        exempt = {*self.as_typed, *self.label_names}
        levels = [name for name in self.grid.coded if name in self.words and name not in exempt]
        searched |= {name: self._searched_levels(name) for name in levels}
        act = not number_rules.declared_codes(self.gap_words[""])
        found = find_codes(searched, act, self.grid)
        self.guessed = set(found)
        for name in self.guessed.intersection(levels):
            self.gap_words[name] += tuple(self.grid.coded[name].spellings(found[name]))
            self.words[name] = self._spellings(self.reader.columns[name])
        changed = {}
        for name in names:
            rule = rules[name].model_copy(update={"reads_labels": act})
            codes = [*map(float, found.get(name, ()))]
            changed[name] = number_rules.number_rule(rule, self.numbers[name], (), codes)
        return changed

    def _searched_numbers(self, rule: ColumnRule) -> Searched:
        numbers = without_codes(self.numbers[rule.name].numbers, rule)
        return Searched(numbers, self.grid.coded.get(rule.name), "number", rule.gap_words)

    def _searched_levels(self, name: str) -> Searched:
        coded, words = self.grid.coded[name], self.gap_words[name]
        numbers = value_labels.as_numbers(coded)
        declared = np.isin(numbers, list(number_rules.declared_codes(words)))
        ordered = (self.asked.get(name) or self.grid.kinds.get(name)) == "ordinal"
        scale: value_labels.Scale = "ordinal" if ordered else "category"
        return Searched(np.where(declared, np.nan, numbers), coded, scale, words)


def _named_twice(name: str, first: Option, second: Option) -> InputError:
    return InputError(f"Column {name!r} is named by both ", first, " and ", second, ". Choose one.")


def _are_ones(numbers: np.ndarray) -> bool:
    """The first cells spare most columns a scan."""
    return not (numbers[:100] > 1).any() and np.fmin.reduce(numbers) == 1 == np.fmax.reduce(numbers)


def _has_numbers(reading: Reading) -> bool:
    """In a typed source, a column of strings such as "NA" and "None" holds categories."""
    return not reading.gap_spellings or not np.isnan(reading.numbers).all()


def nothing_to_use(left_out: dict[str, str], elsewhere: str = "") -> str:
    """The message for a table none of whose columns can be clustered."""
    reasons = [
        Message("; " if i else ": ", f"{name!r} ", reason)
        for i, (name, reason) in enumerate(list(left_out.items())[:6])
    ]
    mend = advice("Name columns with", "use")
    return Message("No column is left to cluster", *reasons, ".", mend, elsewhere or SPLIT_WRONGLY)
