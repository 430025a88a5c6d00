"""Draw a plot as SVG that can stand inside an HTML page."""

import io
import re
import threading
from collections.abc import Callable, Mapping
from typing import Any

import gapmeans.results.report.plots  # noqa: F401  It makes Matplotlib safe to import.

# isort: split
import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG

from gapmeans.results.diagnostics.findings import Findings
from gapmeans.results.report.plots.canvas import PageFigure

Plot = Callable[[Findings, Axes], Axes]

_STYLE_GROUPS = "axes figure font grid hatch lines markers patch path svg text xtick ytick"
# The SVG writer takes its settings from rcParams alone, which all threads share.
_settings_lock = threading.Lock()


def _inline(document: str) -> Markup:
    """Drop the prologue, the page-wide style rule, the fixed size, repeated ids and font lists.

    Matplotlib escapes `<` in text, so patterns that start with it cannot match a user's words.
    """
    box = re.findall(r'<svg [^>]*viewBox="([^"]+)"', document)[0]
    body = document[document.index("</defs>") + len("</defs>") :]
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    body = re.sub(r'(<text style="[^"]*?)font-family: [^;"]*(?:; )?', r"\1", body)
    return Markup(f'<svg viewBox="{box}">' + re.sub(r">\s+<", "><", body))


def draw(findings: Findings, plots: Mapping[str, Plot]) -> dict[str, Markup]:
    """Draw each plot once, untouched by the user's Matplotlib style and leaving it as it was."""
    groups = _STYLE_GROUPS.split()
    settings: dict[Any, Any] = {
        name: value
        for name, value in matplotlib.rcParamsDefault.items()
        if name.partition(".")[0] in groups
    }
    settings |= {"svg.fonttype": "none", "font.family": ["DejaVu Sans"]}
    drawn = {}
    with _settings_lock, matplotlib.rc_context(settings):
        for name, plot in plots.items():
            matplotlib.rcParams["svg.hashsalt"] = name  # ids repeat from run to run, not in a page
            figure = PageFigure(dpi=72, frameon=False)
            plot(findings, figure.add_axes((0, 0, 1, 1)))
            out = io.StringIO()
            # Unlike savefig, this does not draw the figure a first time to lay it out.
            FigureCanvasSVG(figure).print_svg(out, metadata={"Date": None})
            drawn[name] = _inline(out.getvalue())
    return drawn
