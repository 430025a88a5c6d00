"""What has moved since a saved model was fitted, and what is new, in words."""

from typing import Any, NamedTuple

import numpy as np

from gapmeans.results.diagnostics.findings import MOST_NEW, Findings
from gapmeans.results.report.describe import listed, number, percent

_BLAMED_SHARE = 0.2
"""A column is named as a cause of the outliers if it comes first in this share of their reasons."""


class Drift(NamedTuple):
    """Sentences."""

    verdict: str
    moved: list[str]
    """The largest change first."""
    new: list[str]
    found: bool


def _from_to(line: dict[str, Any]) -> str:
    return f"from {percent(line['then'])} to {percent(line['now'])}"


def _moved(f: Findings, line: dict[str, Any]) -> str:
    name, measure, rose = line["column"], line["measure"], line["effect"] > 0
    way = "rose" if rose else "fell"
    if measure == "cluster":
        return f"Cluster {f.names[line['cluster']]} {way} {_from_to(line)} of the rows."
    if measure == "level":
        return f"{name}: “{line['level']}” {way} {_from_to(line)}."
    if measure in ("missing", "censored"):
        return f"{name}: {measure} cells {way} {_from_to(line)}."
    spread = f.reference[name][1] if measure.endswith("mean") else None
    is_year = spread is not None and name in f.years
    then, now = (number(line[when], spread, is_year=is_year) for when in ("then", "now"))
    said = f"{name}: the {measure} {way} from {then} to {now}"
    return (
        f"{said}, by {number(abs(line['effect']), digits=2)} deviations." if spread else f"{said}."
    )


def _outliers(f: Findings, line: dict[str, Any]) -> str:
    said = f"Rows that fit no cluster rose {_from_to(line)}"
    if f.reasons is None:
        return f"{said}."
    counts = np.bincount(f.reasons.blamed + 1, minlength=len(f.columns) + 1)[1:]
    often = [j for j in np.argsort(-counts).tolist() if counts[j] > _BLAMED_SHARE * counts.sum()]
    return (
        f"{said}, mostly because of {listed([f.columns[j] for j in often])}."
        if often
        else f"{said}."
    )


def drift(f: Findings) -> Drift | None:
    """None unless a saved model was applied."""
    if f.drift is None:
        return None
    lines = f.drift.filter("drifted").rows(named=True)
    lines.sort(key=lambda line: -abs(line["effect"]))
    moved = [line for line in lines if line["measure"] not in ("outliers", "new level")]
    new = [_outliers(f, line) for line in lines if line["measure"] == "outliers"]
    unseen = f.drift.filter(measure="new level")
    for (name,), own in unseen.group_by("column", maintain_order=True):
        levels = listed([f"“{level}”" for level in own["level"]])
        share = "at least " * (own.height == MOST_NEW) + percent(sum(own["now"]))
        new.append(f"{name}: {levels}, never seen before, in {share} of its cells.")
    columns = [*dict.fromkeys(line["column"] for line in lines if line["column"])]
    parts = [listed(columns)] if columns else []
    for measure, words in (
        ("cluster", "the clusters’ shares"),
        ("outliers", "the share of outliers"),
    ):
        parts += [words] * any(line["measure"] == measure for line in lines)
    verdict = "No drift was found: these rows are like those that the model was fitted on."
    if lines:
        verdict = f"There is drift since the fit, in {', and in '.join(parts)}."
    if f.drift.filter(measure="cluster")["then"].has_nulls():
        verdict += " This model is too old to know its shares; fit it again to compare those."
    return Drift(verdict, [_moved(f, line) for line in moved], new, bool(lines))
