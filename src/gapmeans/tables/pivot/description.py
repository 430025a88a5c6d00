"""How a long table becomes a wide one. A model saves this, so that later tables follow suit."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, FiniteFloat, model_validator

from gapmeans.tables.text import match_columns, match_pattern


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Axis(_Record):
    """A column of the long table whose values become columns of the wide one.

    Attributes:
        kind: Numbers and dates are times. Other text names visits, or else analytes.
        levels: The name of each time, window, visit or analyte, in order.
        times: The time of each level; for a window, the mean time of its lines at the fit.
        edges: Where each level's window starts, and where the last one ends.
        gathered: The times were uneven, and so the levels are windows.
        days: The column holds dates. They count in days since 1970, or since each subject's first.
    """

    column: str
    kind: Literal["time", "visit", "analyte"]
    levels: tuple[str, ...]
    times: tuple[FiniteFloat, ...] = ()
    edges: tuple[FiniteFloat, ...] = ()
    gathered: bool = False
    days: Literal["calendar", "subject"] | None = None

    @model_validator(mode="after")
    def _check_windows(self) -> Self:
        count = len(self.levels)
        sizes = (count, count + 1) if self.kind == "time" else (0, 0)
        if (len(self.times), len(self.edges)) != sizes or sorted(self.edges) != list(self.edges):
            raise ValueError(f"the times of {self.column!r} do not match its levels")
        return self


class WideColumn(_Record):
    """A column that a pivot makes.

    Attributes:
        source: The long table's column that its cells come from.
        levels: Its place on each axis.
        measure: What is measured. The columns of one measure are a trajectory.
        visit: The name of its visit, time or window; None if the pivot is by analyte alone.
        time: That as a number, if it is one.
        unit: What the long table's column of units said of it.
    """

    name: str
    source: str
    levels: tuple[int, ...]
    measure: str
    visit: str | None = None
    time: FiniteFloat | None = None
    unit: str | None = None


class Results(_Record):
    """The columns that qualify a laboratory's results.

    Attributes:
        value: The results.
        unit: Their units.
        flags: Words such as "Not Detected", or signs such as "<".
        limit: The limit of detection.
    """

    value: str
    unit: str | None = None
    flags: tuple[str, ...] = ()
    limit: str | None = None

    @property
    def qualifiers(self) -> list[str]:
        return [name for name in (self.unit, *self.flags, self.limit) if name]


class Pivot(_Record):
    """A long table's subjects, axes and measures.

    Attributes:
        id: The column that names the subject.
        single: The columns that are constant within a subject, and so stay single.
        columns: The columns that it makes, each measure's in their order in time.
    """

    id: str
    axes: tuple[Axis, ...]
    single: tuple[str, ...]
    columns: tuple[WideColumn, ...]
    results: Results | None = None

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        for column in self.columns:
            places = zip(column.levels, self.axes, strict=True)
            if not all(0 <= level < len(axis.levels) for level, axis in places):
                raise ValueError(f"{column.name!r} has no place on the axes")
        return self

    def trajectories(self) -> dict[str, list[WideColumn]]:
        """For each measure that is taken at several visits, its columns in their order."""
        found: dict[str, list[WideColumn]] = {}
        for column in self.columns:
            found.setdefault(column.measure, []).append(column)
        return {measure: columns for measure, columns in found.items() if columns[1:]}

    def wide_names(self, given: Sequence[str]) -> list[str]:
        """Return a list of columns, with a measure's wide columns in place of its long name."""
        made: dict[str, list[str]] = {}
        for column in self.columns:
            for name in {column.source, column.measure}:
                made.setdefault(name, []).append(column.name)
        known = [*made, self.id, *self.single, *(column.name for column in self.columns)]
        names = []
        for entry in given:
            for part in [entry] if match_columns([entry], known) else entry.split(","):
                own = [*match_columns([part.strip()], list(made)).values()]
                own = own or match_pattern(part.strip(), list(made))
                names += [name for long in own for name in made[long]]
                if not own or match_pattern(part.strip(), self.single):
                    names.append(part)
        return list(dict.fromkeys(names))
