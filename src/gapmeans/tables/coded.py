"""A column of an SPSS, Stata or SAS file whose stored values stand for something else."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from gapmeans.tables.text import category_key, quoted, tidy


def code_text(code: float | str) -> str:
    """Return a code as it would be typed."""
    return tidy(code) if isinstance(code, str) else f"{code + 0:.15g}"


@dataclass(frozen=True)
class Coded:
    """A column's codes are its values, and its labels are their names.

    Attributes:
        stored: The codes, or the numbers behind dates.
        labels: The label of each code that has one, used or not. Codes go by their `code_text`.
    """

    stored: pl.Series
    labels: dict[str, str] = field(default_factory=dict)

    @cached_property
    def _distinct(self) -> dict[float | str, int]:
        counted = self.stored.alias("code").drop_nulls().value_counts().sort("code").iter_rows()
        return {code: count for code, count in counted if code == code and code != ""}

    @cached_property
    def counts(self) -> Counter[str]:
        """How many cells hold each code, in the order of the codes."""
        counts: Counter[str] = Counter()
        for code, count in self._distinct.items():
            counts[code_text(code)] += count
        return counts

    @cached_property
    def named(self) -> dict[str, str]:
        """The labels that say something: no blank, dots, repeated dash or copy of the code."""
        uses = Counter(map(tidy, self.labels.values()))
        labels = {code: tidy(label) for code, label in self.labels.items()}
        return {
            code: label
            for code, label in labels.items()
            if label.strip(". …") not in ("", code)
            and (uses[label] == 1 or any(map(str.isalnum, label)))
        }

    @cached_property
    def names(self) -> dict[str, str]:
        """A name for each code, used or labelled, that no other code has."""
        plain = {code: self.named.get(code, code) for code in (*self.counts, *self.named)}
        uses = Counter(plain.values())
        return {
            code: name if uses[name] == 1 or name == code else f"{name} ({code})"
            for code, name in plain.items()
        }

    @property
    def is_fully_labelled(self) -> bool:
        return self.counts.keys() <= self.labels.keys()

    def shown(self, names: Mapping[str, str]) -> pl.Series:
        """Return the column with a name for each code, ordered as the codes are."""
        text = {code: names[code_text(code)] for code in self._distinct}
        levels = pl.Enum(list(dict.fromkeys(text.values())))
        return self.stored.replace_strict(text, default=None, return_dtype=pl.String).cast(levels)

    def codes_among(self, words: Iterable[str]) -> list[str]:
        """Return the codes that some words give, by themselves or by their labels."""
        keys = set(map(category_key, words))
        return [
            code
            for code, name in (self.names if keys else {}).items()
            if not keys.isdisjoint(map(category_key, (code, name, self.named.get(code, code))))
        ]

    def spellings(self, codes: Iterable[str]) -> list[str]:
        """Return the names of some codes, and those codes that cannot be taken for a name."""
        taken = set(self.names.values())
        pairs = ((self.names[code], code) for code in codes)
        return [
            word for name, code in pairs for word in ([name] if code in taken else [name, code])
        ]

    def with_spellings(self, words: tuple[str, ...]) -> tuple[str, ...]:
        """Return some words, and the other spelling of each code that they give."""
        return tuple(dict.fromkeys([*words, *self.spellings(self.codes_among(words))]))

    def cite(self, code: str) -> str:
        """Return a code and its label, for a message."""
        return f"{code} ({quoted(self.named[code])})" if code in self.named else code
