"""Turn findings into words and profiles, for the page, the terminal and clusters.csv.

Statistics come from a fixed sample of the rows, so their cost does not grow with the table.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.analysis.findings import Findings, unnamed

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

# The customary reading of the mean Jaccard overlap under resampling.
STABLE, DOUBTFUL = 0.75, 0.6
_NOTABLE = 0.3  # standard deviations; a smaller difference is not worth a reader's attention


def number(value: float, spread: float | None = None) -> str:
    """Format with three significant digits, or more if `spread` is too small to show in them."""
    if not math.isfinite(value):
        return "–"
    size = max(abs(value), (spread or 0.0) / 10)
    if size == 0:
        return "0"
    if not 1e-4 <= size < 1e12:
        return f"{value:.3g}".replace("-", "−")
    decimals = 2 - math.floor(math.log10(min(size, 10 * spread) if spread else size))
    return f"{value:z,.{min(max(decimals, 0), 10)}f}".replace("-", "−")


def percent(share: float) -> str:
    """Format a share without rounding 'a few' to none or 'most' to all."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 4) -> str:
    shown = [*items[: most - 1], f"{len(items) - most + 1} more"] if len(items) > most else items
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def stability_word(stability: float) -> str:
    return "stable" if stability >= STABLE else "doubtful" if stability >= DOUBTFUL else "unstable"


def sample_rows(findings: Findings, most: int) -> Rows:
    """Pick about `most` rows that have a cluster, with a few of even the smallest clusters."""
    rows = np.flatnonzero(findings.labels >= 0)
    if len(rows) <= most:
        return rows
    rows = rows[np.random.default_rng(0).choice(len(rows), most, replace=False)]
    rare = np.bincount(findings.labels[rows], minlength=findings.n_clusters) < 3
    extra = [np.flatnonzero(findings.labels == i)[:3] for i in np.flatnonzero(rare)]
    return np.unique(np.concatenate([rows, *extra]))


def as_numbers(frame: pl.DataFrame) -> Floats:
    """The frame as an array, with NaN for gaps and for whole category columns."""
    out = np.full(frame.shape, np.nan, order="F")
    for j, column in enumerate(frame):
        if column.dtype == pl.Float64:
            out[:, j] = column.to_numpy()
    out[np.isinf(out)] = np.nan
    return out


def moments(x: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, without gaps and wild cells; NaN mean if empty."""
    if not len(x):
        return np.full(x.shape[1], np.nan), np.ones(x.shape[1])
    last = np.maximum((~np.isnan(x)).sum(axis=0) - 1, 0)
    tail = np.where(last >= 9, -(-last // 20), 0)
    low, high = np.take_along_axis(np.sort(x, axis=0), np.stack([tail, last - tail]), axis=0)
    reach = np.where(high > low, 5 * (high - low), np.inf)
    kept = (x >= low - reach) & (x <= high + reach)
    count = np.maximum(kept.sum(axis=0), 1)
    mean = np.where(kept, x, 0).sum(axis=0) / count
    spread = np.sqrt((np.where(kept, x - mean, 0) ** 2).sum(axis=0) / count)
    spread = np.where(spread > 1e-12 * np.abs(mean), spread, np.where(mean, np.abs(mean), 1))
    return np.where(kept.any(axis=0), mean, np.nan), spread


@dataclass(frozen=True, eq=False)
class Profile:
    """How each cluster differs from the table as a whole."""

    scores: Floats
    """c × d standard deviations from the overall mean. For a category column: how much commoner
    the cluster's typical category is there than overall. For row profiles: the centres."""
    mean: Floats
    spread: Floats
    share: Floats
    """c × d: the share of the cluster's rows that have its typical category (NaN for numbers)."""
    overall_share: Floats
    """c × d: the share of all rows that have that category."""
    telling: Rows
    """Column positions, the one that best tells the clusters apart first."""


_profiles: WeakKeyDictionary[Findings, Profile] = WeakKeyDictionary()


def profile(findings: Findings) -> Profile:
    """The standardised profile matrix, computed once for each `Findings`."""
    if findings in _profiles:
        return _profiles[findings]
    rows = sample_rows(findings, min(10_000, max(400_000 // len(findings.columns), 500)))
    values, labels, c = findings.values[rows], findings.labels[rows], findings.n_clusters
    mean, spread = moments(as_numbers(values))
    for j, name in enumerate(findings.columns):
        if findings.profiles:
            mean[j], spread[j] = 0, 1
        elif name in findings.reference:
            mean[j], spread[j] = findings.reference[name][0], findings.reference[name][1] or 1
    scores = (as_numbers(findings.centres) - mean) / spread
    share, overall = np.full((2, *scores.shape), np.nan)
    for j in np.flatnonzero(~findings.is_number).tolist():
        cells, typical = unnamed(values.to_series(j)), unnamed(findings.centres.to_series(j))
        seen = cells.is_not_null().to_numpy()
        same = (cells == typical.gather(labels)).fill_null(False).to_numpy()
        counts = dict(cells.value_counts().iter_rows())
        with np.errstate(invalid="ignore", divide="ignore"):
            share[:, j] = np.bincount(labels, same, c) / np.bincount(labels, seen, c)
            p = overall[:, j] = np.array([counts.get(level, 0) for level in typical]) / seen.sum()
            scores[:, j] = np.maximum(share[:, j] - p, 0) / np.sqrt(p * (1 - p))
    scores = np.nan_to_num(scores, nan=0.0, posinf=0.0, neginf=0.0)
    telling = np.argsort(-np.clip(scores, -3, 3).std(axis=0), kind="stable")
    _profiles[findings] = Profile(scores, mean, spread, share, overall, telling)
    return _profiles[findings]


def standardised(findings: Findings, frame: pl.DataFrame) -> Floats:
    """Rows of `values` or `filled` on the scale of the profile; NaN for gaps and categories."""
    x = as_numbers(frame)
    if findings.profiles:
        count = np.maximum((~np.isnan(x)).sum(axis=1, keepdims=True), 1)
        x -= np.nansum(x, axis=1, keepdims=True) / count
        spread = np.sqrt(np.nansum(x**2, axis=1, keepdims=True) / count)
        return x / np.where(spread > 0, spread, 1)
    return (x - profile(findings).mean) / profile(findings).spread


def centre_text(findings: Findings, cluster: int, column: int) -> str:
    """One cell of a centre, with as many digits as the column's spread calls for."""
    centre = findings.centres[cluster, column]
    if centre is None or isinstance(centre, str):
        return centre or ""
    if findings.profiles:
        return f"{centre:+z.1f}".replace("-", "−")
    return number(centre, profile(findings).spread[column])


@dataclass(frozen=True)
class Trait:
    """One thing that sets a cluster apart: 'high', 'Body Mass (g)', '5,076', '4,202'."""

    level: str
    """'very high', 'high', 'low' or 'very low'; for a category, 'always', 'mostly' or 'often'."""
    column: str
    value: str
    overall: str
    """The overall mean, or the category's overall share. Empty for row profiles."""
    share: str = ""
    """For a category, its share within the cluster."""

    def __str__(self) -> str:
        if self.share:
            against = f"{self.share} against {self.overall} overall"
            return f"{self.column} {self.level} {self.value} ({against})"
        if not self.overall:
            return f"{self.level} at {self.column} ({self.value} sd)"
        return f"{self.level} {self.column} ({self.value} against {self.overall} overall)"


def traits(findings: Findings, cluster: int, most: int = 4) -> list[Trait]:
    """The cluster's most distinguishing columns, strongest first; none if it is just average."""
    p = profile(findings)
    scores = p.scores[cluster]
    order = np.argsort(-np.abs(scores), kind="stable")[:most]
    if findings.profiles:  # a shape is told by its peaks and its troughs alike
        ranked = np.argsort(-scores, kind="stable")
        order = np.concatenate([ranked[: most - most // 2], ranked[::-1][: most // 2]])
    found = []
    for j in dict.fromkeys(order.tolist()):
        score, column, centre = scores[j], findings.columns[j], centre_text(findings, cluster, j)
        if abs(score) < _NOTABLE:
            continue
        if findings.is_number[j]:
            level = ("very " if abs(score) >= 1.5 else "") + ("high" if score > 0 else "low")
            overall = "" if findings.profiles else number(p.mean[j], p.spread[j])
            found.append(Trait(level, column, centre, overall))
        else:
            share, overall = p.share[cluster, j], percent(p.overall_share[cluster, j])
            level = "always" if share == 1 else "mostly" if share > 0.5 else "often"
            found.append(Trait(level, column, centre, overall, percent(share)))
    return found


def describe_cluster(findings: Findings, cluster: int, most: int = 3) -> str:
    """One cluster in a sentence, in original units."""
    if findings.sizes[cluster] == 0:
        return "No rows of this table."
    if findings.n_clusters == 1:
        return "The whole table, as one group."
    found = traits(findings, cluster, most)
    if not found:
        return "Close to the overall average in every column."
    text = "; ".join(map(str, found)) + "."
    return text if found[0].share else text[0].upper() + text[1:]


def describe_clusters(findings: Findings, most: int = 3) -> list[str]:
    return [describe_cluster(findings, i, most) for i in range(findings.n_clusters)]
