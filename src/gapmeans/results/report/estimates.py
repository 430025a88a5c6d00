"""The tables of estimates as text, for the page and the terminal alike."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from gapmeans.results.diagnostics.findings import Findings
from gapmeans.results.report import describe
from gapmeans.results.report.describe import number, percent

MOST_CLUSTERS, _MOST_COLUMNS, _MOST_LEVELS = 8, 60, 12
UNFOLDED = 12
"""The lines of a long table that the page shows at once."""
_CRITERIA = {
    "log_likelihood": ("Log-likelihood", "{:,.1f}".format),
    "parameters": ("Parameters", "{:,}".format),
    "aic": ("AIC", "{:,.1f}".format),
    "bic": ("BIC", "{:,.1f}".format),
    "icl": ("ICL", "{:,.1f}".format),
    "relative_entropy": ("Relative entropy", "{:.2f}".format),
    "smallest_cluster": ("Smallest cluster", percent),
}


_OF_COUNTS = {
    "sabic": ("Adjusted BIC", "{:,.1f}".format),
    "g2": ("G²", "{:,.1f}".format),
    "df": ("df", "{:,}".format),
    "blrt_p": ("Bootstrap p", "{:.3f}".format),
}
_LOWEST = ("aic", "bic", "sabic", "icl")
_ORDER = (
    "log_likelihood",
    "parameters",
    *_LOWEST,
    "g2",
    "df",
    "blrt_p",
    "relative_entropy",
    "smallest_cluster",
)


def _criterion(name: str, value: float | None) -> str:
    return "–" if value is None else (_CRITERIA | _OF_COUNTS)[name][1](value).replace("-", "−")


def statistics(f: Findings) -> dict[str, str]:
    """The fitted mixture's own criteria, under their headings."""
    own, every = f.statistics, _CRITERIA | _OF_COUNTS
    known = [name for name in _ORDER if own.get(name) is not None and math.isfinite(own[name])]
    found = {every[name][0]: _criterion(name, own[name]) for name in known}
    found.pop(_OF_COUNTS["blrt_p"][0], None)
    return found | ({"Starts at the best": _starts(own)} if (own.get("starts") or 0) > 1 else {})


def _starts(line: Mapping[str, Any]) -> str:
    return f"{line['replicated']:,} of {line['starts']:,}" if (line["starts"] or 0) > 1 else "–"


def counts(f: Findings) -> list[tuple[int, dict[str, tuple[str, bool]]]]:
    """For each count that was fitted in full, its criteria by heading, and whether each is best."""
    if f.count_table is None or (table := f.count_table.drop_nulls("bic")).height < 2:
        return []
    sound, every = table.filter(pl.col("problem").is_null()), _CRITERIA | _OF_COUNTS
    best, found = {name: sound[name].min() for name in _LOWEST}, []
    for line in table.iter_rows(named=True):
        cells = {
            every[name][0]: (_criterion(name, line[name]), line[name] == best.get(name, math.nan))
            for name in _ORDER
            if table[name].count()
        }
        if table["starts"].count():
            cells["Starts at the best"] = _starts(line), False
        if table["problem"].count():
            cells["Problem"] = (line["problem"] or "").partition(":")[0], False
        found.append((line["count"], cells))
    return found


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def p_value(p: float | None) -> str:
    return "" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _cell(line: dict[str, Any], is_year: bool) -> tuple[str, str, str]:
    error, is_level = line["standard_error"], line["level"] is not None

    def show(name: str) -> str:
        if is_level and line[name] is not None:
            return f"{line[name]:.2f}"
        return number(_or_nan(line[name]), error and 3 * error, is_year=is_year)

    if line[figure := "probability" if is_level else "mean"] is None:
        return describe.between(line["low"], line["high"]), "", ""
    value = show(figure)
    if error is None:
        return value, "", ""
    said = show("standard_error") if is_level else number(error, digits=2)
    return value, said, f"{show('low')} to {show('high')}"


class Line(NamedTuple):
    """A column, or one of its levels, across the clusters."""

    column: str
    level: str | None
    estimates: Sequence[dict[str, Any]]
    """Each cluster's line of the table."""
    is_first: bool
    """Of its column."""
    is_year: bool = False

    def cells(self) -> list[tuple[str, str, str]]:
        """For each cluster: the estimate, its standard error and its interval."""
        return [_cell(own, self.is_year) for own in self.estimates]

    @property
    def test(self) -> str:
        """The test of the whole column, on its first line."""
        return p_value(self.estimates[0].get("p_value")) if self.is_first else ""


def clusters(f: Findings) -> list[int]:
    """The clusters that the tables have room for."""
    return [i for i in f.largest(MOST_CLUSTERS) if f.sizes[i]]


def _lines(f: Findings, table: pl.DataFrame, columns: Sequence[str]) -> Iterator[Line]:
    """Of two levels, the second says it all. Of many, the commonest are shown."""
    shown = table.filter(pl.col("column").is_in(columns) & pl.col("cluster").is_in(clusters(f)))
    found: dict[str, dict[str | None, list[dict[str, Any]]]] = {name: {} for name in columns}
    for line in shown.iter_rows(named=True):
        found[line["column"]].setdefault(line["level"], []).append(line)
    for column, parts in found.items():
        levels = [level for level in parts if level is not None]
        peaks = {level: max(e["probability"] or 0 for e in parts[level]) for level in levels}
        rare = sorted(levels, key=peaks.__getitem__)[:-_MOST_LEVELS]
        left_off = set(levels[:1] if len(levels) == 2 else rare)
        for i, level in enumerate(level for level in parts if level not in left_off):
            yield Line(column, level, parts[level], i == 0, column in f.years and not f.profiles)


def profile(f: Findings, items: bool = False) -> list[Line]:
    """The columns that best tell the clusters apart first. With `items`, only their levels."""
    if (table := f.profile) is None:
        return []
    table = table.drop_nulls("level") if items else table
    has_lines = set(table["column"].unique())
    columns = [name for j in describe.profile(f).telling if (name := f.columns[j]) in has_lines]
    columns = columns[:_MOST_COLUMNS]
    return list(_lines(f, table, sorted(columns, key=f.columns.index) if f.profiles else columns))


def outcomes(f: Findings) -> list[Line]:
    if f.outcomes is None:
        return []
    tests = dict(f.outcomes.select("column", pl.col("p_value").fill_null(1.0)).iter_rows())
    columns = describe.best_first(list(tests), list(tests.values()), _MOST_COLUMNS)
    lines = list(_lines(f, f.outcomes, columns[:_MOST_COLUMNS]))
    return describe.best_first(lines, [tests[line.column] for line in lines], UNFOLDED)


def outcome_summary(f: Findings) -> str:
    """How the outcomes were compared."""
    how = (
        "corrected for misassignment by the method of Bolck, Croon and Hagenaars"
        if f.probabilistic
        else "of the rows in each cluster. This method’s memberships are not probabilities, so "
        "nothing is corrected for misassignment, and differences may be understated"
    )
    return f"These columns had no part in the fit. Means and probabilities are {how}."
