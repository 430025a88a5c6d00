"""The findings as plain text."""

import textwrap
from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len

from gapmeans.errors import printable
from gapmeans.results.diagnostics.findings import Findings
from gapmeans.results.report import describe, estimates, paper_tables, summary
from gapmeans.results.report.drift import drift
from gapmeans.results.report.handover import agreement, rules

_WIDTH = 100
_MOST_CLUSTERS, _MOST_COLUMNS = 30, 12
_OF_COUNTS = ("Log-likelihood", "Parameters", "BIC", "Bootstrap p", "Starts at the best", "Problem")


def _paragraph(text: str, indent: str = "") -> list[str]:
    text, width = printable(summary.short(text, 2000)), _WIDTH - len(indent)
    return [indent + line for line in textwrap.wrap(text, width, break_on_hyphens=False)]


def _aligned(rows: Sequence[Sequence[str]], total: int | None = None) -> list[str]:
    """Indented columns, and a last line if `total` says that rows were left off."""
    cells = [[printable(summary.short(cell, 60)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "".join(
            f"  {cell}{' ' * (w - cell_len(cell))}" for cell, w in zip(row, widths, strict=True)
        )
        for row in cells
    ]
    more = [f"  and {total - len(rows):,} more"] if total and total > len(rows) else []
    return [line.rstrip() for line in lines] + more


def _heading(f: Findings) -> list[str]:
    facts = [
        describe.counted(f.n_rows, "row"),
        describe.counted(len(f.columns), "column"),
        f"{describe.percent(f.gap_shares.mean())} of cells missing",
        *([f"{describe.percent(share)} censored"] if (share := f.censored_shares.mean()) else []),
        f"method {f.method}",
    ]
    return [printable(f"{f.source}: {summary.verdict(f).headline}"), printable(", ".join(facts))]


def _clusters(f: Findings, most: int) -> list[str]:
    lines = []
    for i in f.largest(most):
        facts = ", ".join(filter(None, [describe.size(f, i), describe.stability(f, i)]))
        line = f"{summary.short(describe.title(f, i))}: {facts}"
        lines += [printable(line), *_paragraph(describe.describe_cluster(f, i), "  ")]
    return lines + ([f"These are the {most} largest."] if f.n_clusters > most else [])


def _statuses(f: Findings) -> list[str]:
    return ["Rows: " + ", ".join(f"{n:,} {word}" for word, n in f.status_counts.items() if n)]


def _drift(f: Findings) -> list[str]:
    if not (found := drift(f)):
        return []
    lines = _paragraph(found.verdict)
    for title, said in (("What moved", found.moved), ("What is new", found.new)):
        lines += [title] * bool(said)
        lines += [line for text in said[:_MOST_COLUMNS] for line in _paragraph(text, "  ")]
        lines += [f"  and {len(said) - _MOST_COLUMNS:,} more"] * (len(said) > _MOST_COLUMNS)
    return lines


def _agreement(f: Findings) -> list[str]:
    rows = [(line.name, line.verdict, line.shares) for line in agreement.lines(f)]
    return _paragraph(agreement.verdict(f)) + _aligned(rows[:_MOST_CLUSTERS], len(rows))


def _fills(f: Findings) -> list[str]:
    gappy = [j for j in np.argsort(-f.gap_shares, kind="stable").tolist() if f.gap_shares[j]]
    if not gappy:
        return []
    rows = [("Column", "Missing", "Fill error", "Mean or mode")]
    for j in gappy[:_MOST_COLUMNS]:
        rows.append((f.columns[j], describe.percent(f.gap_shares[j]), *summary.fill_errors(f, j)))
    table = _aligned([row if f.fill_errors else row[:2] for row in rows], len(gappy) + 1)
    return ["Gaps", *table, *_paragraph(summary.fill_summary(f), "  ")]


def _statistics(f: Findings) -> list[str]:
    rows = list(estimates.statistics(f).items())
    sampled = (
        f" (a sample of {f.statistics['rows']:,} rows)"
        if rows and f.is_sampled(f.statistics["rows"])
        else ""
    )
    return [f"Fit of the final model{sampled}", *_aligned(rows)] if rows else []


def _counts(f: Findings) -> list[str]:
    """Those that were asked for, in the columns that a terminal has room for."""
    if not (f.count_scores and f.count_scores.name == "BIC" and (lines := estimates.counts(f))):
        return []
    lines = describe.best_first(lines, [abs(n - f.n_clusters) for n, _ in lines], _MOST_CLUSTERS)
    shown = [name for name in _OF_COUNTS if name in lines[0][1]]
    rows = [
        [f"{count}{' *' * (count == f.n_clusters)}", *(own[name][0] for name in shown)]
        for count, own in lines
    ]
    return [
        "The counts compared",
        *_aligned([["Count", *shown], *rows[:_MOST_CLUSTERS]], len(rows) + 1),
    ]


def _odds_ratios(f: Findings) -> list[str]:
    if not (rows := paper_tables.odds_ratios(f)):
        return _paragraph(" ".join(f.covariate_notices))
    table = _aligned(rows[:_MOST_CLUSTERS], len(rows))
    return ["Odds ratios", *table, *_paragraph(paper_tables.odds_summary(f), "  ")]


def _outcomes(f: Findings) -> list[str]:
    if not (lines := estimates.outcomes(f)):
        return []
    rows = [["", *(summary.short(describe.title(f, i), 30) for i in estimates.clusters(f)), ""]]
    for line in lines[:_MOST_CLUSTERS]:
        name = line.column if line.level is None else f"{line.column}: {line.level}"
        cells = (f"{value} ({error})" if error else value for value, error, _ in line.cells())
        rows.append([name, *cells, line.test])
    table, said = _aligned(rows, len(lines) + 1), _paragraph(estimates.outcome_summary(f), "  ")
    return ["Outcomes by cluster, with standard errors", *table, *said]


def _indices(f: Findings) -> list[str]:
    rows = [(name, describe.number(value), hint) for name, hint, value in summary.indices(f)]
    return ["Validity indices", *_aligned(rows)] if rows else []


def _columns(f: Findings) -> list[str]:
    names = [summary.short(name) for name in f.columns]
    lines = _paragraph(f"Columns used: {describe.listed(names, _MOST_COLUMNS)}")
    lines += [line for said in summary.treatment(f) for line in _paragraph(said, "  ")]
    if f.left_out:
        shown = list(f.left_out.items())[: 2 * _MOST_COLUMNS]
        lines += ["Columns left out", *_aligned(shown, len(f.left_out))]
    return lines


def _hints(f: Findings) -> list[str]:
    """Each on one line, so that its option can be copied."""
    lines = [f"Hint: {printable(summary.short(hint, 2000))}" for hint in f.hints[:_MOST_COLUMNS]]
    more = len(f.hints) - len(lines)
    return lines + ([f"{more:,} more hints are in the report."] if more else [])


def _joined(*sections: list[str]) -> str:
    text = "\n\n".join("\n".join(lines) for lines in sections if lines)
    return text.replace("−", "-")  # Many consoles have no minus sign, and would drop it.


def render(f: Findings) -> str:
    """The summary of a run. It holds no control characters but its own line ends."""
    return _joined(
        _heading(f),
        _paragraph(summary.verdict(f).text),
        _drift(f),
        _clusters(f, _MOST_CLUSTERS),
        _agreement(f),
        _paragraph(rules.verdict(f)),
        _statuses(f),
        _counts(f),
        _statistics(f),
        _odds_ratios(f),
        _outcomes(f),
        _paragraph(summary.label_summary(f)),
        _fills(f),
        _indices(f),
        _columns(f),
        _hints(f),
    )


def brief(f: Findings) -> str:
    """The verdict and the clusters alone."""
    return _joined(_heading(f), _clusters(f, _MOST_COLUMNS), _statuses(f))
