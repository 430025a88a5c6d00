"""A mixture's classification table, residuals, odds ratios and contrasts, as rows of text.

Each table begins with its headings, and is empty if there is nothing to show.
"""

from typing import Any

import polars as pl

from gapmeans.results.diagnostics.findings import INTERCEPT, Findings
from gapmeans.results.report import estimates
from gapmeans.results.report.describe import best_first, counted, number, title
from gapmeans.results.report.summary import short

Rows = list[list[str]]
LARGE_RESIDUAL = 3.84
"""The 5% point of χ² on one degree of freedom, which is the customary bar."""
UNFOLDED_CONTRASTS = 6
_MOST_PAIRS, _MOST_LINES = 8, 60


def _titles(f: Findings, clusters: list[int]) -> list[str]:
    return [short(title(f, i), 40) for i in clusters]


def _interval(line: dict[str, Any], figure: str) -> str:
    if line[figure] is None or line["low"] is None:
        return "–"
    spread = (line["high"] - line["low"]) / 2 if figure == "difference" else None
    value, low, high = (number(line[name], spread) for name in (figure, "low", "high"))
    return f"{value} ({low} to {high})"


def classification(f: Findings) -> Rows:
    """The mean memberships of the rows that are put in each cluster."""
    if f.classification is None or f.n_clusters < 2:
        return []
    shown = estimates.clusters(f)
    means = f.classification["mean_membership"].to_numpy().reshape(f.n_clusters, -1)
    lines = [[*_titles(f, [i]), *(f"{means[i, j]:.3f}" for j in shown)] for i in shown]
    sizes = f.classification["expected_rows"].to_numpy().reshape(means.shape).sum(axis=0)
    lines.append(["All rows", *(f"{sizes[j] / sizes.sum():.3f}" for j in shown)])
    return [["Put in", *_titles(f, shown)], *lines]


def residuals(f: Findings) -> Rows:
    """The largest."""
    if f.residuals is None or not f.residuals.height:
        return []
    largest = f.residuals.head(_MOST_PAIRS).select("column", "other", "residual").iter_rows()
    return [
        ["Pair", "Residual"],
        *([f"{short(a)} and {short(b)}", f"{r:.2f}"] for a, b, r in largest),
    ]


def residual_summary(f: Findings) -> str:
    """How many pairs are more related than the model allows."""
    assert f.residuals is not None
    large, pairs = (
        (f.residuals["residual"] > LARGE_RESIDUAL).sum(),
        counted(f.residuals.height, "pair"),
    )
    return (
        f"Of {pairs} of columns, {large or 'none'} {'have' if large > 1 else 'has'} a residual "
        f"above {LARGE_RESIDUAL}. Such a pair is more related within the clusters than the model "
        "allows; chance alone gives that in about 1 pair of 20, or fewer."
    )


def odds_ratios(f: Findings) -> Rows:
    """Of each term, for each cluster against the first."""
    if f.covariates is None or f.n_clusters < 2:
        return []
    shown, found = [i for i in estimates.clusters(f) if i], dict[str, list[str]]()
    lines = f.covariates.filter(pl.col("cluster").is_in(shown), pl.col("term") != INTERCEPT)
    for line in lines.iter_rows(named=True):
        found.setdefault(line["term"], []).append(_interval(line, "odds_ratio"))
    least = dict(lines.group_by("term").agg(pl.col("p_value").fill_null(1.0).min()).iter_rows())
    rows = [[short(term), *own] for term, own in found.items()]
    rows = best_first(rows, [least[term] for term in found], estimates.UNFOLDED)
    return [["Covariate", *_titles(f, shown)], *rows]


def odds_summary(f: Findings) -> str:
    """How to read them."""
    how = "corrected" if f.probabilistic else "not corrected"
    said = (
        f"The odds of being in each cluster rather than in {short(title(f, 0))}, for one more unit "
        "of a number or against a category’s reference level, with the other covariates held "
        f"alike. They are {how} for misassignment. In brackets are 95% intervals."
    )
    return " ".join([said, *f.covariate_notices])


def contrasts(f: Findings) -> Rows:
    """Of the outcomes that the page shows, between the clusters that it shows."""
    if f.contrasts is None or f.n_clusters < 2:
        return []
    shown, wanted = estimates.clusters(f), {line[:2] for line in estimates.outcomes(f)}
    pairs = f.contrasts.filter(pl.col("cluster").is_in(shown), pl.col("other").is_in(shown))
    lines = [own for own in pairs.iter_rows(named=True) if (own["column"], own["level"]) in wanted]
    for room in (_MOST_LINES, UNFOLDED_CONTRASTS):
        ranks = [1.0 if line["p_value"] is None else line["p_value"] for line in lines]
        lines = best_first(lines, ranks, room)[:_MOST_LINES]
    found = [["Outcome", "Clusters", "Difference", ""]]
    for line in lines:
        level = "" if line["level"] is None else f": {short(line['level'])}"
        pair = " − ".join(_titles(f, [line["cluster"], line["other"]]))
        figures = _interval(line, "difference"), estimates.p_value(line["p_value"])
        found.append([short(line["column"]) + level, pair, *figures])
    return found
