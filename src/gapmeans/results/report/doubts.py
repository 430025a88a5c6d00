"""The rows to check, by reason, with the evidence for each."""

from dataclasses import dataclass

import numpy as np

from gapmeans.results.diagnostics.findings import Findings, unnamed
from gapmeans.results.report import describe

_REASONS = {
    "disputed": ("Disputed labels", "The other columns point to a different class."),
    "outlier": (
        "Outliers",
        "At odds with every cluster: look for faults, typing errors or special cases.",
    ),
    "between": ("Between two clusters", "These could go either way; the closest calls come first."),
    "sparse": ("Too few cells to tell", "Their cluster and their filled values are guesses."),
    "empty": ("Empty", "Nothing was observed, so they have no cluster and nothing was filled."),
}
_SHOWN = 8
_RANKED_CELLS = 200_000


@dataclass(frozen=True)
class Doubt:
    number: int
    """The row's position among the data rows, counted from 1."""
    identifier: str
    cluster: str
    evidence: str


@dataclass(frozen=True)
class Reason:
    status: str
    title: str
    advice: str
    count: int
    rows: list[Doubt]


def _urgency(f: Findings, status: str, rows: describe.Rows) -> describe.Floats:
    if status == "outlier" and f.reasons:
        return f.reasons.scores[rows]
    if status == "sparse":
        return f.gaps(rows).sum(axis=1)
    if status == "empty" or f.n_clusters == 1:
        return np.zeros(len(rows))
    second, first = np.sort(f.memberships[rows], axis=1)[:, -2:].T
    return second - first if status == "between" else first


def _evidence(f: Findings, status: str, rows: describe.Rows) -> list[str]:
    if status == "disputed" and f.given_labels:
        pairs = zip(
            unnamed(f.given_labels.values).gather(rows), f.unguided_labels[rows], strict=True
        )
        return [
            f"labelled {given}" + (f", but looks like {f.names[i]}" if f.names[i] != given else "")
            for given, i in pairs
        ]
    if status in ("sparse", "empty"):
        return [f"{n:,} of {len(f.columns):,} cells missing" for n in f.gaps(rows).sum(axis=1)]
    if status == "outlier" and f.reasons:
        pairs = zip(f.reasons.texts.gather(rows), f.reasons.scores[rows], strict=True)
        return [f"score {describe.number(score, digits=2)}: {text}" for text, score in pairs]
    word = "cluster " if f.class_names is None else ""
    return [
        ", ".join(f"{shares[i]:.0%} in {word}{f.names[i]}" for i in np.argsort(-shares)[:2])
        for shares in f.memberships[rows]
    ]


def rows_to_check(f: Findings) -> list[Reason]:
    """For each reason that occurs, its count and its most striking rows.

    In a large table these are the most striking of the first few thousand.
    """
    reasons = []
    most = max(_RANKED_CELLS // max(len(f.columns), f.n_clusters), _SHOWN)
    for status, (title, advice) in _REASONS.items():
        if not f.status_counts[status]:
            continue
        if status == "outlier" and f.has_noise:
            title, advice = (
                "Noise and outliers",
                "No cluster’s shape fits them; the nearest is given.",
            )
        rows = (f.status == status).arg_true().head(most).to_numpy().astype(np.int64)
        doubts = []
        if len(rows):
            rows = rows[np.argsort(-_urgency(f, status, rows), kind="stable")[:_SHOWN]]
            for row, evidence in zip(rows.tolist(), _evidence(f, status, rows), strict=True):
                position = row if f.row_numbers is None else int(f.row_numbers[row])
                name = None if f.identifier is None else f.identifier[row]
                cluster = f.names[f.labels[row]] if f.labels[row] >= 0 else "–"
                doubts.append(
                    Doubt(position + 1, "" if name is None else str(name), cluster, evidence)
                )
        reasons.append(Reason(status, title, advice, f.status_counts[status], doubts))
    return reasons
