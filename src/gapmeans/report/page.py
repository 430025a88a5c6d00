"""The report as one offline HTML page, and as a fragment for notebooks."""

from __future__ import annotations

import math
import re
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gapmeans import __version__
from gapmeans.analysis import describe
from gapmeans.analysis.findings import Findings, unnamed
from gapmeans.report.doubts import rows_to_check
from gapmeans.report.palette import cluster_colour

_MOST_CLUSTERS = 300
_MOST_COLUMNS = 2000
_INDICES = {
    "partitioncoefficient": ("Partition coefficient", "1 is perfectly crisp"),
    "modifiedpartitioncoefficient": ("Modified partition coefficient", "0 is vague, 1 is crisp"),
    "classificationentropy": ("Classification entropy", "lower is crisper"),
    "partitionindex": ("Partition index", "lower is better"),
    "separationindex": ("Separation index", "lower is better"),
    "xiebeni": ("Xie-Beni", "lower is better"),
    "dunn": ("Dunn", "higher is better"),
    "fuzzysilhouette": ("Fuzzy silhouette", "−1 to 1, higher is better"),
}


def _short(text: str, most: int = 80) -> str:
    """Bound a user's text, so that no cell or name can swell the page."""
    return text if len(text) <= most else f"{text[: most - 21]}…{text[-20:]}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("gapmeans.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        short=_short,
        number=describe.number,
        percent=describe.percent,
        counted=describe.counted,
        grouped="{:,}".format,
    )
    return environment


def _figures(f: Findings) -> dict[str, Markup]:
    # Imported here so that showing a result in a notebook does not load Matplotlib.
    from gapmeans.report import plot, svg

    plots: dict[str, svg.Plot] = {"heatmap": plot.heatmap, "map": plot.row_map}
    if f.profiles and f.is_number.any():
        plots["profiles"] = plot.profiles
    if f.gap_shares.any():
        plots["gaps"] = plot.gaps
    if f.count_scores and any(map(math.isfinite, f.count_scores.scores.values())):
        plots["scores"] = plot.scores
    if f.given_labels and unnamed(f.given_labels.values).filter(f.labels >= 0).count():
        plots["agreement"] = plot.agreement
    return svg.draw(f, plots)


def _clusters(f: Findings, most: int) -> list[dict[str, Any]]:
    clusters = []
    for i in sorted(np.argsort(-f.sizes, kind="stable")[:most].tolist()):
        stability = math.nan if f.stability is None or f.n_clusters == 1 else f.stability[i]
        traits = describe.traits(f, i) if f.sizes[i] and f.n_clusters > 1 else []
        clusters.append(
            {
                "name": f"Cluster {i}" if f.class_names is None else f.names[i],
                "colour": cluster_colour(i),
                "size": int(f.sizes[i]),
                "share": f.sizes[i] / f.n_rows,
                "stability": stability if math.isfinite(stability) else None,
                "stability_word": describe.stability_word(stability),
                "traits": traits,
                "sentence": describe.describe_cluster(f, i),
            }
        )
    return clusters


def _columns(f: Findings) -> list[dict[str, str]]:
    columns = []
    for j, name in enumerate(f.columns[:_MOST_COLUMNS]):
        error, weight = f.fill_errors.get(name), f.weights.get(name)
        show = describe.number if f.is_number[j] else describe.percent
        tested = error is not None and math.isfinite(error.model + error.baseline)
        columns.append(
            {
                "name": name,
                "kind": "" if f.is_number[j] else "category",
                "gaps": describe.percent(f.gap_shares[j]),
                "error": show(error.model) if error and tested else "–",
                "baseline": show(error.baseline) if error and tested else "–",
                "weight": "–" if weight is None else describe.number(weight),
            }
        )
    return columns


def _fill_summary(f: Findings) -> str:
    ratios = list(f.fill_ratios.values())
    if not ratios:
        return ""
    better, ratio = sum(ratio < 1 for ratio in ratios), np.median(ratios)
    return (
        "To test the fills, known cells were hidden and filled again. The model beat the column’s "
        f"mean or commonest category in {better:,} of {describe.counted(len(ratios), 'column')}; "
        f"its error was typically {ratio:.2f} times theirs."
    )


def _label_summary(f: Findings) -> str:
    given = f.given_labels
    if given is None:
        return ""
    share = describe.percent(given.values.count() / len(given.values))
    text = f"{share} of rows have a label in “{_short(given.column)}”."
    if given.accuracy is None:
        return text
    text += f" When labels were hidden in turn, the model recovered {given.accuracy:.1%} of them"
    if given.baseline_accuracy is None:
        return text + "."
    gain = given.accuracy - given.baseline_accuracy
    # A gain smaller than its standard error is not worth claiming.
    noise = math.sqrt(given.accuracy * (1 - given.accuracy) / max(given.values.count(), 1))
    effect = "helped" if gain > 0 else "made it worse"
    if abs(gain) <= max(noise, 0.005):
        effect = "made no clear difference"
    return (
        f"{text}, against {given.baseline_accuracy:.1%} for a model of the labelled rows alone. "
        f"The clustering {effect}."
    )


def _indices(f: Findings) -> list[tuple[str, str, float]]:
    return [
        (*_INDICES.get(re.sub("[^a-z]", "", name.lower()), (name.replace("_", " "), "")), value)
        for name, value in f.indices.items()
        if math.isfinite(value)
    ]


def render(findings: Findings) -> str:
    """The whole report. It has no scripts and loads nothing; write it as UTF-8."""
    template = _templates().get_template("page.html")
    page = template.render(
        f=findings,
        version=__version__,
        verdict=describe.verdict(findings),
        clusters=_clusters(findings, _MOST_CLUSTERS),
        figures=_figures(findings),
        reasons=rows_to_check(findings),
        pattern=describe.gap_pattern(findings),
        fill_summary=_fill_summary(findings),
        label_summary=_label_summary(findings),
        indices=_indices(findings),
        columns=_columns(findings),
        left_out=list(findings.left_out.items())[:_MOST_COLUMNS],
    )
    # A file name that is not valid UTF-8 reaches us with lone surrogates.
    return page.encode(errors="replace").decode()


def fragment(findings: Findings) -> str:
    """The verdict and the clusters for a notebook's `_repr_html_`, with inline styles only."""
    template = _templates().get_template("fragment.html")
    return template.render(
        f=findings, verdict=describe.verdict(findings), clusters=_clusters(findings, 12)
    )
