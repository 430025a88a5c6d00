"""What the clusters are called: each has a number, and all or none have names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple, Self

import polars as pl

from gapmeans.errors import InputError, printable
from gapmeans.messages import Option
from gapmeans.tables.text import fold, listing

_NAMES = Option("names")


def checked_names(given: Any, n_clusters: int | None = None) -> tuple[str, ...]:
    """A list, or comma-separated text, as distinct names; one for each cluster, if that is told."""
    given = given.split(",") if isinstance(given, str) else given
    if isinstance(given, Mapping | set) or not isinstance(given, Iterable):
        raise InputError(_NAMES, " takes a list of names, in the order of the clusters.")
    names = tuple("" if name is None else str(name).strip() for name in given)
    folded = [fold(name) for name in names]
    for place, name in enumerate(names):
        if not name or printable(name) != name:
            raise InputError(_NAMES, f" has {name!r} in place {place + 1}. Give a line of text.")
        if folded[place] in folded[:place]:
            raise InputError(_NAMES, f" has {name!r} twice. Give each cluster a name of its own.")
    if n_clusters not in (None, len(names)):
        counts = f"there are {n_clusters}, and it has {len(names)}"
        raise InputError(_NAMES, f" needs a name for each cluster: {counts} ({listing(names)}).")
    return names


def spare_name(stem: str, taken: Iterable[str], first: int = 1) -> str:
    """The first of `stem_1`, `stem_2` and so on that is not taken."""
    taken = set(map(fold, taken))
    return next(name for n in count(first) if fold(name := f"{stem}_{n}") not in taken)


class Naming(NamedTuple):
    """In the order of the model's clusters."""

    numbers: tuple[int, ...]
    """They rise from 0, and skip those of an earlier model's clusters that were not found again."""
    names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, n_clusters: int, classes: Sequence[str] = ()) -> Self:
        """A fit's own: any classes, and then `new_1`, `new_2` and so on."""
        names = list(classes)
        while 0 < len(names) < n_clusters:
            names.append(spare_name("new", names))
        return cls(tuple(range(n_clusters)), tuple(names) or None)

    @property
    def texts(self) -> tuple[str, ...]:
        """The names, or else the numbers."""
        return self.names or tuple(map(str, self.numbers))

    @property
    def keys(self) -> pl.Series:
        """The same for a `cluster` column: whole numbers if they all are, else text."""
        keys = pl.Series("cluster", self.texts)
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text) for text in self.texts)
        return keys.cast(pl.Int64) if whole else keys

    def renamed(self, given: Any) -> Self:
        """With a name for each cluster, or a mapping from some names or numbers to new names."""
        if isinstance(given, Mapping):
            places = {own: i for each in (self.numbers, self.texts) for i, own in enumerate(each)}
            names = list(self.texts)
            for old, new in given.items():
                if old not in places:
                    known = f" has {old!r}, and the clusters are {listing(self.texts, 12)}."
                    raise InputError(_NAMES, known)
                names[places[old]] = new
            given = names
        return self._replace(names=checked_names(given, len(self.numbers)))

    def extended(self, n_clusters: int) -> Self:
        """For a stream that has so many clusters by now. Later ones go by their numbers."""
        first = self.numbers[-1] + 1
        later = range(first, first + n_clusters - len(self.numbers))
        names = list(self.names or ())
        for text in map(str, later if names else ()):
            names.append(spare_name(text, names, 2) if text in names else text)
        return type(self)((*self.numbers, *later)[:n_clusters], tuple(names[:n_clusters]) or None)
