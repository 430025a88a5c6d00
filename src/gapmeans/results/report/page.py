"""The report as one offline HTML page, and as a fragment for notebooks."""

import math
from functools import cache, partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gapmeans import __version__
from gapmeans.results.diagnostics.findings import OR_MISSING, Findings, unnamed
from gapmeans.results.report import describe, drift, estimates, methods, paper_tables, summary
from gapmeans.results.report.doubts import rows_to_check
from gapmeans.results.report.handover import agreement, rules
from gapmeans.results.report.palette import cluster_colour

_MOST_COURSES = 6


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("gapmeans.results.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        short=summary.short,
        listed=describe.listed,
        number=describe.number,
        percent=describe.percent,
        counted=describe.counted,
        grouped="{:,}".format,
    )
    environment.globals.update(
        agreement=agreement,
        describe=describe,
        drift=drift.drift,
        estimates=estimates,
        methods=methods,
        paper=paper_tables,
        or_missing=OR_MISSING,
        rules=rules,
        summary=summary,
        colour=cluster_colour,
        version=__version__,
    )
    return environment


def _figures(f: Findings) -> dict[str, Markup]:
    # Imported here so that showing a result in a notebook does not load Matplotlib.
    from gapmeans.results.report import plot, svg
    from gapmeans.results.report.plots.courses import by_relevance

    plots: dict[str, svg.Plot] = {"heatmap": plot.heatmap, "map": plot.row_map}
    if f.profiles and f.is_number.any():
        plots["profiles"] = plot.profiles
    if f.n_clusters > 1 and estimates.profile(f, items=True):
        plots["items"] = plot.items
    for i, course in enumerate(by_relevance(f)[:_MOST_COURSES] if f.sizes.any() else ()):
        plots[f"course {i}"] = partial(plot.trajectories, measure=course.measure)
    if f.timeline and f.sizes.any():
        plots["timeline"] = plot.timeline
    if f.gap_shares.any():
        plots["gaps"] = plot.gaps
    if f.count_scores and any(map(math.isfinite, f.count_scores.scores.values())):
        plots["scores"] = plot.scores
    if f.given_labels and unnamed(f.given_labels.values).filter(f.labels >= 0).count():
        plots["agreement"] = plot.agreement
    return svg.draw(f, plots)


def render(findings: Findings) -> str:
    """The whole report. It has no scripts and loads nothing; write it as UTF-8."""
    template = _templates().get_template("page.html")
    figures, reasons = _figures(findings), rows_to_check(findings)
    courses = [name for name in figures if name.startswith("course")]
    page = template.render(f=findings, figures=figures, courses=courses, reasons=reasons)
    # A file name that is not valid UTF-8 reaches us with lone surrogates.
    return page.encode(errors="replace").decode()


def fragment(findings: Findings) -> str:
    """The verdict and the clusters for a notebook's `_repr_html_`, with inline styles only."""
    return _templates().get_template("fragment.html").render(f=findings)
