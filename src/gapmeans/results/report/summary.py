"""A whole run in a few sentences, for the page and the terminal alike."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from gapmeans.results.diagnostics.findings import RERUN_SHARE, RERUNS, STABLE, UNORDERED, Findings
from gapmeans.results.report.describe import (
    DOUBTFUL,
    counted,
    listed,
    number,
    percent,
    sample_rows,
)

_WHOLE_SPLIT = 0.95
"""A column with this share of the relevance makes the clusters on its own."""
_OVERLAPPING = 0.1
"""The headline calls clusters overlapping if they misplace this share; the text, from half."""
_GRADES = (
    "But one continuous trait explains the answers as well, so these are grades of one scale: "
    "their boundaries are a convenience, not a finding."
)
_KINDS = {"binary": "Binary", "ordinal": "Ordinal", "count": "Counts", "category": "Categories"}
_INDICES = {
    "partition_coefficient": ("Partition coefficient", "1 is perfectly crisp"),
    "modified_partition_coefficient": ("Modified partition coefficient", "0 is vague, 1 is crisp"),
    "classification_entropy": ("Classification entropy", "lower is crisper"),
    "partition_index": ("Partition index", "lower is better"),
    "separation_index": ("Separation index", "lower is better"),
    "xie_beni": ("Xie-Beni", "lower is better"),
    "dunn_index": ("Dunn", "higher is better"),
    "fuzzy_silhouette": ("Fuzzy silhouette", "−1 to 1, higher is better"),
}


def short(text: str, most: int = 80) -> str:
    """Bound a user's text, so that no cell or name can swell the page."""
    return text if len(text) <= most else f"{text[: most - 21]}…{text[-20:]}"


@dataclass(frozen=True)
class GapPattern:
    """Whether the clusters can be told from where the gaps are, without seeing any value."""

    strength: float
    """0 to 1: the adjusted R² of a cluster's rows on the gaps, for the worst cluster."""
    follows: bool
    text: str


def gap_pattern(findings: Findings) -> GapPattern | None:
    """None where there is nothing to ask: one cluster, or no gaps but low ones, which are data."""
    rows = sample_rows(findings, min(5_000, max(400_000 // len(findings.columns), 500)))
    asked = (findings.gap_shares > 0) & ~np.isin(findings.columns, findings.treatment.low_gaps)
    columns = [findings.columns[j] for j in np.flatnonzero(asked)]
    clusters = np.flatnonzero(np.bincount(findings.labels[rows], minlength=1) >= 5)
    if not columns or len(clusters) < 2:
        return None
    gaps = findings.gaps(rows)[:, asked]
    inside = findings.labels[rows, None] == clusters
    x, y = gaps - gaps.mean(axis=0), inside - inside.mean(axis=0)
    link = np.abs(x.T @ y) / np.outer(np.linalg.norm(x, axis=0) + 1e-12, np.linalg.norm(y, axis=0))
    # Among thousands of columns some fit by chance, so a link must beat what chance would give.
    chance, best = math.sqrt(2 * math.log(10 * link.size) / len(rows)), link.max(axis=1)
    x = x[:, np.argsort(-best, kind="stable")[: min(20, len(rows) // 10, (best > chance).sum())]]
    fit, _, rank, _ = np.linalg.lstsq(x.T @ x, x.T @ y, rcond=1e-10)
    unexplained = ((y - x @ fit) ** 2).sum(axis=0) / (y**2).sum(axis=0)
    explained = 1 - unexplained * (len(rows) - 1) / (len(rows) - 1 - rank)
    worst = int(explained.argmax())
    strength = float(np.clip(explained[worst], 0, 1))
    if strength < 0.5:
        text = "The clusters do not merely follow the pattern of gaps."
        if strength >= 0.25:
            text = "The clusters are partly related to the pattern of gaps, but not fixed by it."
        return GapPattern(strength, False, text)
    j, own = int(link[:, worst].argmax()), inside[:, worst]
    text = (
        f"Cluster {findings.names[clusters[worst]]} largely follows the pattern of gaps: "
        f"{columns[j]} is missing in {percent(gaps[own, j].mean())} of its rows and in "
        f"{percent(gaps[~own, j].mean())} of the others. It may reflect how the data were "
        "collected rather than what was measured."
    )
    return GapPattern(strength, True, text)


@dataclass(frozen=True)
class Verdict:
    headline: str
    """A few words, such as "3 clear, stable clusters"."""
    text: str
    """One paragraph that also stands without the headline."""
    weak: bool
    """Whether the reader should be wary of the clusters."""


def _overlap(f: Findings) -> tuple[float, str]:
    """The share of rows that the model expects to misplace, of those with cells enough to tell."""
    rows = sample_rows(f, 20_000)
    rows = rows[f.status.gather(rows).is_in(["clear", "between"]).to_numpy()]
    if not (f.probabilistic and len(rows)):
        return 0.0, ""
    table = np.zeros((f.n_clusters, f.n_clusters))
    np.add.at(table, f.labels[rows], f.memberships[rows])
    mixed = np.triu(table + table.T, 1)
    share, (i, j) = float(mixed.sum()) / len(rows), divmod(int(mixed.argmax()), f.n_clusters)
    where = f", most often between {f.names[i]} and {f.names[j]}" if f.n_clusters > 2 else ""
    return (
        share,
        f"The clusters overlap: expect about {percent(share)} of rows to be misplaced{where}.",
    )


def _design(f: Findings) -> list[str]:
    """Why the rows tell less than their number suggests."""
    said = []
    if f.subjects is not None and f.identifier is not None:
        rows, subjects = counted(len(f.subjects), "row"), len(np.unique(f.subjects))
        said.append(
            f"Values of “{short(f.identifier.name)}” repeat: {rows}{' sampled' * bool(f.counts)} "
            f"come from {counted(subjects, 'subject')}, so errors, tests and resampling go by "
            "subject."
        )
    if f.row_weights is not None and f.row_weights.any():
        shares = f.row_weights / f.row_weights.sum()
        if (effective := f.n_rows / len(shares) / (shares @ shares)) < f.n_rows / 2:
            heaviest = f"; row {shares.argmax() + 1:,} alone has {percent(shares.max())} of them"
            said.append(
                f"The weights in “{short(f.weights_column or '')}” are so uneven that the "
                f"effective number of rows is only {effective:,.0f}{'' if f.counts else heaviest}."
            )
    return said


def against_bic(f: Findings) -> str:
    """Why the count is not the one with the lowest BIC, if it is not."""
    if f.count_table is None or not f.statistics or not f.count_scores:
        return ""
    best = f.count_table.filter(pl.col("problem").is_null()).drop_nulls("bic").sort("bic")
    if f.count_scores.name == "BIC" or not best.height or best["count"][0] == f.n_clusters:
        return ""
    lead = f.statistics["bic"] - best["bic"][0]
    why = "more ellipsoids fit almost any table a little better"
    if (count := best["count"][0]) < f.n_clusters:
        why = "it charges in full for parameters that are shrunk"
    return (
        f"With the same settings, BIC is lower by {lead:,.1f} at {counted(count, 'cluster')}. It "
        f"was not followed, because {why}; give a range of counts to choose by it."
    )


def firmness(f: Findings) -> str:
    """Whether reruns choose the same count."""
    if not (f.count_scores and (counts := f.count_scores.reruns)):
        return ""
    share = percent(RERUN_SHARE)
    reruns = f"{counted(len(counts), 'rerun')} with other seeds, on {share} of the rows,"
    if set(counts) == {f.n_clusters}:
        return f"That count is firm: {reruns} all chose it."
    return f"That count is not firm: {reruns} chose {listed([*map(str, sorted(counts))], RERUNS)}."


def _at_the_top(f: Findings) -> str:
    tried = f.count_scores.scores if f.count_scores and f.count_scores.name == "BIC" else {}
    is_top = len(tried) > 1 and f.n_clusters == max(tried)
    return "No larger count was tried, and one may have a lower BIC." * is_top


def _alternative(f: Findings) -> str:
    if (other := f.alternative) is None:
        return ""

    def named(clusters: list[int]) -> str:
        return f"cluster{'s' * (len(clusters) > 1)} {listed([f.names[i] for i in clusters], 6)}"

    changes = [f"splits {named(other.splits)}"] if other.splits else []
    changes += [f"joins {named(group)}" for group in other.joins]
    how = ", and ".join(changes) if 0 < len(changes) <= 3 else "groups the rows in another way"
    count = counted(other.n_clusters, "cluster")
    return f"A fit of {count} ({f.alternative_option}) scores nearly as well: it {how}."


def verdict(findings: Findings) -> Verdict:
    """How many clusters there are, how clear and how stable."""
    f, counts = findings, findings.status_counts
    present = int(np.count_nonzero(f.sizes))
    rows, clusters = counted(f.n_rows, "row"), counted(present, "cluster")
    if not f.has_clusters and not f.applied:
        text = (
            f"No clear clusters were found in these {rows}: no split that was tried describes "
            "them convincingly better than a single group. A count can still be forced, but its "
            "boundaries would be a convenience, not a finding."
        )
        return Verdict(
            "No clear clusters", " ".join(filter(None, [text, against_bic(f), *_design(f)])), True
        )

    if f.applied:
        said = [f"A saved model of {counted(f.n_clusters, 'cluster')} was applied to {rows}."]
    elif f.given_labels:
        said = [f"Guided by the labels in “{f.given_labels.column}”, {rows} form {clusters}."]
    elif f.count_scores:
        second = f.count_scores.runner_up
        other = _alternative(f) or f"The runner-up was {second}." * bool(second)
        said = [f"Of the counts tried, these {rows} are best described by {clusters}."]
        said += filter(None, [firmness(f), other, against_bic(f), _at_the_top(f)])
    elif f.agreement is not None:
        said = [f"The {rows} were put into {clusters}, to be matched with an earlier model’s."]
    else:
        said = [f"The {rows} were put into {clusters}, a count that was given, not tested."]
    if f.n_clusters == 1:
        return Verdict("One group", " ".join([said[0], *_design(f)]), False)
    said += _design(f)
    if f.components > 1:
        said.append(
            "The rows form shapes, such as rings or chains, so each cluster is made of up to "
            f"{f.components} ellipsoids, and its mean may lie outside it."
        )

    noise = counts["outlier"] * f.has_noise
    if noise:
        said.append(f"Noise, which counts in no cluster, makes up {counted(noise, 'row')}.")
        counts = counts | {"outlier": 0}
    clear = counts["clear"] / max(f.n_rows - noise - counts["empty"], 1)
    doubts = [
        f"{counts[status]:,} {one if counts[status] == 1 else many}"
        for status, one, many in (
            ("between", "lies between two", "lie between two"),
            ("sparse", "has too few cells to tell", "have too few cells to tell"),
            ("outlier", "is an outlier", "are outliers"),
            ("disputed", "seems mislabelled", "seem mislabelled"),
            ("empty", "is empty", "are empty"),
        )
        if counts[status]
    ]
    tail = f"; {listed(doubts, 5)}" if doubts else ""
    lead = "Only" if clear < 0.6 else "In all,"
    share = percent(counts["clear"] / max(f.n_rows - noise, 1))
    said.append(
        f"{lead} {share} of {'the other ' * bool(noise)}rows belong clearly to one cluster{tail}."
    )
    weak, steadiness, (misplaced, overlap) = clear < 0.6, "", _overlap(f)
    said += [overlap] * (misplaced >= _OVERLAPPING / 2)

    stability = np.where(f.sizes > 0, np.nan if f.stability is None else f.stability, np.nan)
    if np.isfinite(stability).any():
        lowest = float(np.nanmin(stability))
        shaky = [f.names[i] for i in np.flatnonzero(stability < STABLE)]
        if shaky:
            who = f"Clusters {listed(shaky)} change" if shaky[1:] else f"Cluster {shaky[0]} changes"
            said.append(
                f"{who} when the fit is run again (stability as low as {lowest:.2f} out of 1), "
                f"so treat {'them' if shaky[1:] else 'it'} as provisional."
            )
        else:
            said.append(
                "Every cluster comes back when the fit is run again "
                f"(the lowest stability is {lowest:.2f}, out of 1)."
            )
        all_shaky = len(shaky) == present
        steadiness = "unstable" if all_shaky else "partly stable" if shaky else "stable"
        weak = weak or all_shaky or lowest < DOUBTFUL
    if unused := [f.names[i] for i in np.flatnonzero(f.sizes == 0)]:
        said.append(f"No row fell into cluster{'s' * (len(unused) > 1)} {listed(unused)}.")
    cause, pattern = "", gap_pattern(f)
    if pattern and pattern.follows:
        said.append(pattern.text)
        cause, weak = ", largely following the gaps", True
    elif len(f.columns) > 1 and max(f.relevance.values(), default=0) >= _WHOLE_SPLIT:
        sole = short(max(f.relevance, key=f.relevance.__getitem__), 40)
        said.append(f"They differ in {sole}; the other columns hardly matter.")
        cause = f", split by {sole} alone"
    # However sure each row looks, only boundaries that come back in every sample are clear ones.
    words = ["unclear"] if clear < 0.6 and steadiness in ("", "stable") else []
    recounts = f.count_scores.reruns if f.count_scores else ()
    if steadiness == "stable" and not weak and set(recounts) <= {f.n_clusters}:
        words = ["clear" if clear >= 0.85 else "fairly clear"]
    words = ["overlapping"] if misplaced >= _OVERLAPPING else words
    headline = f"{present} {', '.join(filter(None, [*words, steadiness]))}".strip()
    headline += f" clusters{cause}" + f", and {percent(noise / f.n_rows)} noise" * bool(noise)
    if f.are_grades:
        headline, weak = f"{present} grades of one scale", True
        said.insert(1, _GRADES)
    if problem := f.statistics.get("problem"):
        headline, weak = f"{present} clusters, {problem.partition(':')[0]}", True
        said.insert(1, f"The fit is {problem}.")
    if f.applied:
        some = f"{present} of " * (present < f.n_clusters)
        headline = f"{rows} matched to {some}{f.n_clusters} saved clusters"
    elif present == 1:
        headline = "One group"
    return Verdict(headline, " ".join(said), weak)


def fill_errors(f: Findings, column: int) -> tuple[str, str]:
    """The error of a column's fills and that of its mean or mode, or dashes if there are none."""
    error, kind = f.fill_errors.get(name := f.columns[column]), f.treatment.kinds.get(name)
    show = number if f.is_number[column] and kind not in UNORDERED else percent
    if error is None or not math.isfinite(error.model + error.baseline):
        return "–", "–"
    return show(error.model), show(error.baseline)


def named(names: Iterable[str]) -> str:
    return listed([short(name) for name in names], 6)


def treatment(f: Findings) -> list[str]:
    """A sentence for each way in which columns are not taken as plain numbers."""
    how = f.treatment
    groups = {word: [n for n in how.kinds if how.kinds[n] == kind] for kind, word in _KINDS.items()}
    for name, transform in how.transforms.items():
        groups.setdefault(f"On a {transform} scale", []).append(name)
    groups["Not counted again, as they restate others"] = list(how.restated)
    groups["Heaps, taken as censored"] = [
        f"{name} at {value:.10g}" for name, heaps in how.heaps.items() for value in heaps
    ]
    groups["Cells known only by a limit, and filled within it"] = [
        f"{name} ({percent(cells.mean())})" for name, cells in f.bounded.items()
    ]
    return [f"{words}: {named(names)}." for words, names in groups.items() if names]


def fill_summary(f: Findings) -> str:
    """Why cells are taken to be missing, and how good their fills are."""
    low, ratios = f.treatment.low_gaps, list(f.fill_ratios.values())
    said = ["Gaps are taken as random; if they depend on the missing value, fills are biased."]
    if low:
        others = any(f.gap_shares[~np.isin(f.columns, low)])
        said = [f"Values of {named(low)} are taken to be missing because they are low"]
        said[0] += ", and other gaps as random." if others else "."
    if doubtful := f.treatment.doubtful_gaps:
        said.append(
            f"The table cannot tell whether the gaps in {named(doubtful)} are low or at random, so "
            "their intervals allow for both. If you know, say so with the option “gaps”."
        )
    if ratios:
        better, ratio = sum(ratio < 1 for ratio in ratios), np.median(ratios)
        which = " (where gaps are low, the lowest)" if low else ""
        said.append(
            f"To test the fills, known cells{which} were hidden and filled again. The model beat "
            f"the column’s mean or commonest category in {better:,} of "
            f"{counted(len(ratios), 'column')}; its error was typically {ratio:.2f} times theirs."
        )
        if low:
            said.append("For low gaps, the error is at least what the fills’ intervals imply.")
    return " ".join(said)


def label_summary(f: Findings) -> str:
    given = f.given_labels
    if given is None:
        return ""
    share = percent(given.values.count() / len(given.values))
    text = f"{share} of rows have a label in “{short(given.column)}”."
    if given.accuracy is None:
        return text
    text += f" When labels were hidden in turn, the model recovered {given.accuracy:.1%} of them"
    if given.baseline_accuracy is None:
        return text + "."
    gain = given.accuracy - given.baseline_accuracy
    # A gain smaller than its standard error is not worth claiming.
    variance = sum(p * (1 - p) for p in (given.accuracy, given.baseline_accuracy))
    noise = math.sqrt(variance / max(given.values.count(), 1))
    effect = "helped" if gain > 0 else "made it worse"
    if abs(gain) <= max(noise, 0.005):
        effect = "made no clear difference"
    return (
        f"{text}, against {given.baseline_accuracy:.1%} for a model of the labelled rows alone. "
        f"The clustering {effect}."
    )


def indices(f: Findings) -> list[tuple[str, str, float]]:
    """The fuzzy indices, unless the model has statistics of its own."""
    found = {} if f.statistics else f.indices
    return [(*_INDICES[name], value) for name, value in found.items() if math.isfinite(value)]
