"""Turn findings into words and profiles, for the page, the terminal and clusters.csv.

Statistics come from a fixed sample of the rows, so their cost does not grow with the table.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.results.diagnostics.findings import STABLE, Findings, unnamed
from gapmeans.results.diagnostics.numbers import as_numbers, by_row, sampled_rows, wild_among

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

DOUBTFUL = 0.6  # Below this mean Jaccard overlap, a cluster is unstable.
_NOTABLE = 0.3  # standard deviations; a smaller difference is not worth a reader's attention
_MOST_ROWS, _MOST_CELLS = 100_000, 1_000_000
_FEW_YEARS = 2
T = TypeVar("T")


def number(
    value: float, spread: float | None = None, digits: int = 3, *, is_year: bool = False
) -> str:
    """Format with so many significant digits, or more if `spread` is too small to show in them."""
    if not math.isfinite(value):
        return "–"
    if is_year:
        return f"{value:.{int((spread or 0) < _FEW_YEARS)}f}".removesuffix(".0")
    size = max(abs(value), (spread or 0.0) / 10)
    if value == 0:
        return "0"
    if not 1e-4 <= size < 1e12:
        return f"{value:.{digits}g}".replace("-", "−")
    decimals = digits - 1 - math.floor(math.log10(min(size, 10 * spread) if spread else size))
    return f"{value:z,.{min(max(decimals, 0), 10)}f}".replace("-", "−")


def between(low: float | None, high: float | None, spread: float | None = None) -> str:
    """Words for a figure that is known only by its bounds."""
    if low is None:
        return "–" if high is None else f"under {number(high, spread)}"
    if high is None:
        return f"over {number(low, spread)}"
    return f"{number(low, spread)} to {number(high, spread)}"


def percent(share: float) -> str:
    """Format a share without rounding 'a few' to none or 'most' to all."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 4) -> str:
    shown = [*items[: most - 1], f"{len(items) - most + 1} more"] if len(items) > most else items
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def best_first(items: Sequence[T], ranks: Sequence[Any], room: int) -> list[T]:
    """The items of the lowest ranks, as many as there is `room` for, and then the others.

    Both keep their order.
    """
    best = set(sorted(range(len(items)), key=ranks.__getitem__)[:room])
    return [items[i] for i in sorted(range(len(items)), key=lambda i: i not in best)]


def title(findings: Findings, cluster: int) -> str:
    return "Cluster " * (findings.class_names is None) + findings.names[cluster]


def size(findings: Findings, cluster: int) -> str:
    """Such as "152 rows (44%)"."""
    share = percent(findings.shares[cluster]) + " weighted" * (findings.row_weights is not None)
    return f"{counted(findings.sizes[cluster], 'row')} ({share})"


def stability(findings: Findings, cluster: int) -> str:
    """Such as "stable (0.93)"; empty if it is not known."""
    value = math.nan if findings.stability is None else findings.stability[cluster]
    word = "stable" if value >= STABLE else "doubtful" if value >= DOUBTFUL else "unstable"
    return f"{word} ({value:.2f})" if math.isfinite(value) else ""


def sample_rows(findings: Findings, most: int) -> Rows:
    """Pick about `most` rows that have a cluster, with a few of even the smallest clusters."""
    rows = np.flatnonzero(findings.labels >= 0)
    if len(rows) <= most:
        return rows
    rows = rows[np.random.default_rng(0).choice(len(rows), most, replace=False)]
    rare = np.bincount(findings.labels[rows], minlength=findings.n_clusters) < 3
    extra = [np.flatnonzero(findings.labels == i)[:3] for i in np.flatnonzero(rare)]
    return np.unique(np.concatenate([rows, *extra]))


@dataclass(frozen=True, eq=False)
class Profile:
    """How each cluster's rows differ from the table as a whole.

    Both are measured alike, on this table's cells; where some are missing, the means are those of
    the table `profile`. The model's centres would not do: they are robust, may be on a log scale,
    and may come from another table.
    """

    typical: Floats
    """c × d: each cluster's mean, or the share of its commonest category; NaN if unknown."""
    overall: Floats
    """c × d: the same figure for all rows."""
    categories: dict[int, list[str]]
    """For each category column, by position, each cluster's commonest."""
    scores: Floats
    """c × d: `typical` less `overall`, in standard deviations. For row profiles: `typical`."""
    mean: Floats
    spread: Floats
    """What each column is standardised by."""
    centres: Floats
    """c × d: the model's centres, standardised; NaN for categories and where unknown."""
    telling: Rows
    """Column positions, the one that best tells the clusters apart first."""
    weights: Floats
    """How much each column matters to the model, in the units of `scores`; 1 if it does not say."""
    bounds: dict[tuple[int, int], str]
    """By cluster and column, the words for a mean of which only bounds are known."""
    radii: Floats
    """How far each cluster's rows lie from its means, in standard deviations of a number."""


_profiles: WeakKeyDictionary[Findings, Profile] = WeakKeyDictionary()


def _strata(findings: Findings) -> tuple[Rows, Floats]:
    """Rows of every cluster, and for how much of its cluster each of them stands."""
    labels, c = findings.members, findings.n_clusters
    most = max(min(_MOST_ROWS, _MOST_CELLS // len(findings.columns)) // c, 50)
    rng, sizes = np.random.default_rng(0), np.bincount(labels[labels >= 0], minlength=c)
    members = (np.flatnonzero(labels == i) for i in range(c))
    rows = np.concatenate([m if len(m) <= most else rng.choice(m, most, False) for m in members])
    weights = 1.0 if findings.row_weights is None else findings.row_weights[rows]
    return rows, np.maximum(sizes / most, 1)[labels[rows]] * weights


def _moments(x: NDArray) -> tuple[Floats, Floats]:
    """Each column's mean, which is NaN without cells, and a deviation that is never 0."""
    count = np.maximum((x == x).sum(axis=0), 1)
    mean = np.nansum(x, axis=0) / count
    spread = np.sqrt(np.nansum((x - mean) ** 2, axis=0) / count)
    spread = np.where(spread > 1e-12 * np.abs(mean), spread, np.where(mean, np.abs(mean), 1))
    return np.where((x == x).any(axis=0), mean, np.nan), spread


def _estimated(findings: Findings) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """The cluster, the column's place and the line of `profile`, for each number that has gaps."""
    if findings.profile is None or findings.profiles:
        return
    places = {column.name: j for j, column in enumerate(findings.values) if column.has_nulls()}
    lines = findings.profile.filter(pl.col("level").is_null(), pl.col("column").is_in(list(places)))
    for line in lines.select("cluster", "column", "mean", "low", "high").iter_rows(named=True):
        yield line["cluster"], places[line["column"]], line


def profile(findings: Findings) -> Profile:
    """The clusters' figures, computed once for each `Findings`."""
    if findings in _profiles:
        return _profiles[findings]
    (rows, weights), c = _strata(findings), findings.n_clusters
    values, labels = findings.described[rows], findings.labels[rows]
    x = by_row(as_numbers(values)) if findings.profiles else as_numbers(values)
    # A cell is left out only if it is wild, and its row is reported as an outlier.
    if (odd := (findings.status.gather(rows) == "outlier").to_numpy()).any():
        x[odd[:, None] & wild_among(x, sampled_rows(values))] = np.nan
    mean, spread = _moments(x)
    for j, name in enumerate(findings.columns):
        if findings.profiles:
            mean[j], spread[j] = 0, 1
        elif name in findings.reference:
            mean[j], spread[j] = findings.reference[name][0], findings.reference[name][1] or 1
    kept = x == x
    mass, x = kept * weights[:, None], np.where(kept, x, 0.0)
    masses, sums = np.zeros((2, c, x.shape[1]))
    np.add.at(masses, labels, mass)
    np.add.at(sums, labels, mass * x)
    categories, bounds, sizes = {}, {}, np.bincount(labels, weights, c)
    errors = (x - (sums / np.maximum(masses, 1e-300))[labels]) / spread
    squares = np.bincount(labels, (mass * errors**2).sum(axis=1), c)
    radii = np.sqrt(squares / np.maximum(masses.sum(axis=1), 1e-300))
    for i, j, line in _estimated(findings):
        if line["mean"] is not None:
            masses[i, j], sums[i, j] = sizes[i], sizes[i] * line["mean"]
        elif (line["low"], line["high"]) != (None, None):
            bounds[i, j] = between(line["low"], line["high"], spread[j])
    with np.errstate(invalid="ignore", divide="ignore"):
        typical, overall = sums / masses, np.tile(sums.sum(axis=0) / masses.sum(axis=0), (c, 1))
        own = np.sqrt((mass * (x - overall[0]) ** 2).sum(axis=0) / masses.sum(axis=0))
        scores = typical if findings.profiles else (typical - overall) / np.fmax(spread, own)
        for j in np.flatnonzero(~findings.is_number).tolist():
            cells = unnamed(values.to_series(j))
            seen, levels = cells.is_not_null().to_numpy(), cells.drop_nulls().unique().sort()
            if not len(levels):
                continue
            tally, codes = np.zeros((c, len(levels))), levels.search_sorted(cells.drop_nulls())
            np.add.at(tally, (labels[seen], codes.to_numpy()), weights[seen])
            categories[j] = levels.gather(commonest := tally.argmax(axis=1)).to_list()
            typical[:, j] = tally.max(axis=1) / tally.sum(axis=1)
            p = overall[:, j] = tally.sum(axis=0)[commonest] / tally.sum()
            scores[:, j] = np.maximum(typical[:, j] - p, 0) / np.sqrt(p * (1 - p))
    scores = np.nan_to_num(scores, nan=0.0, posinf=0.0, neginf=0.0)
    matters = np.sqrt([findings.relevance.get(name, 1.0) for name in findings.columns])
    telling = np.lexsort([-np.clip(scores, -3, 3).std(axis=0), -matters])
    centres = (as_numbers(findings.centres) - mean) / spread
    found = Profile(
        typical, overall, categories, scores, mean, spread, centres, telling, matters, bounds, radii
    )
    return _profiles.setdefault(findings, found)


def standardised(findings: Findings, frame: pl.DataFrame) -> Floats:
    """Rows of `values` or `filled` on the scale of the profile; NaN for gaps and categories."""
    x, p = as_numbers(frame), profile(findings)
    return by_row(x) if findings.profiles else (x - p.mean) / p.spread


def typical_text(findings: Findings, cluster: int, column: int) -> str:
    """A cluster's commonest category, or its mean with the digits that the spread calls for."""
    p = profile(findings)
    if np.isnan(value := p.typical[cluster, column]):
        return "unknown"
    if column in p.categories:
        return p.categories[column][cluster]
    if findings.profiles:
        return f"{value:+z.1f}".replace("-", "−")
    return p.bounds.get((cluster, column)) or _in_column(findings, column, value)


def _in_column(findings: Findings, column: int, value: float) -> str:
    is_year = findings.columns[column] in findings.years
    return number(value, profile(findings).spread[column], is_year=is_year)


def unknown_columns(findings: Findings, cluster: int) -> list[str]:
    """The columns that other rows have, and none of this cluster's."""
    p = profile(findings)
    unsampled = np.isnan(p.typical[cluster]) & ~np.isnan(p.overall[cluster])
    if not (findings.sizes[cluster] and unsampled.any()):
        return []
    own = pl.Series(findings.members == cluster)
    columns = (findings.described.to_series(j) for j in np.flatnonzero(unsampled).tolist())
    return [column.name for column in columns if not unnamed(column).filter(own).count()]


@dataclass(frozen=True)
class Trait:
    """One thing that sets a cluster apart: 'high', 'Body Mass (g)', '5,076', '4,202'."""

    level: str
    """Such as 'very high', 'low' or 'late'; for a category, 'always', 'mostly' or 'often'."""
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


def two_values(findings: Findings, column: int) -> tuple[float, float] | None:
    """Those of a binary column of numbers, whose mean stands for the share of the greater."""
    if findings.treatment.kinds.get(findings.columns[column]) != "binary" or findings.profiles:
        return None
    values = unnamed(findings.values.to_series(column)).drop_nulls().unique().sort()
    return (values[0], values[1]) if findings.is_number[column] and len(values) == 2 else None


def traits(findings: Findings, cluster: int, most: int = 4) -> list[Trait]:
    """The cluster's most distinguishing columns, strongest first; none if it is just average."""
    p = profile(findings)
    scores = p.scores[cluster]
    notable = (np.abs(scores) >= _NOTABLE) & (p.weights > 0)
    strengths = notable * scores * p.weights
    order = np.argsort(-np.abs(strengths), kind="stable")[:most]
    if findings.profiles:  # a shape is told by its peaks and its troughs alike
        ranked = np.argsort(-strengths, kind="stable")
        order = np.concatenate([ranked[: most - most // 2], ranked[::-1][: most // 2]])
    found = []
    for j in dict.fromkeys(order[notable[order]].tolist()):
        score, column, centre = scores[j], findings.columns[j], typical_text(findings, cluster, j)
        ends = two_values(findings, j)
        if findings.is_number[j] and not ends:
            is_year = column in findings.years and not findings.profiles
            ways = ("early", "late") if is_year else ("low", "high")
            level = ("very " if abs(score) >= 1.5 else "") + ways[int(score > 0)]
            overall = "" if findings.profiles else _in_column(findings, j, p.overall[cluster, j])
            found.append(Trait(level, column, centre, overall))
        else:
            share, everywhere = p.typical[cluster, j], p.overall[cluster, j]
            if ends:
                value, other = ends[::-1] if score > 0 else ends
                centre = f"{value:.10g}"
                share, everywhere = (
                    round((v - other) / (value - other), 12) for v in (share, everywhere)
                )
            level = "always" if share == 1 else "mostly" if share > 0.5 else "often"
            found.append(Trait(level, column, centre, percent(everywhere), percent(share)))
    return found


def describe_cluster(findings: Findings, cluster: int, most: int = 3) -> str:
    """One cluster in a sentence, in original units."""
    if findings.sizes[cluster] == 0:
        return "No rows of this table."
    if findings.n_clusters == 1:
        return "The whole table, as one group."
    found, unknown = traits(findings, cluster, most), unknown_columns(findings, cluster)
    text = "; ".join(map(str, found))
    if not found and findings.sizes[cluster] == findings.sizes.sum():
        return "The only cluster with rows in this table."
    if not found and findings.components > 1:
        radius = number(profile(findings).radii[cluster], digits=2)
        text = (
            f"around the overall average, with rows typically {radius} standard deviations from it"
        )
    elif not found:
        text = f"close to the overall average in every {'observed ' * bool(unknown)}column"
        text += "" if profile(findings).weights.all() else " that matters"
    if findings.applied:
        text = f"In this table: {text}"
    elif not (found and found[0].share):
        text = text[0].upper() + text[1:]
    return f"{text}." + (f" Unknown, as never observed here: {listed(unknown)}." if unknown else "")
