"""The report's pictures on Matplotlib axes, exported as `gapmeans.plot`.

Each function takes a result (or its `Findings`) and optional axes, and returns the axes. Without
axes it opens a pyplot figure of a fitting size. Names, keys and notes lie outside the axes, so
give a figure of your own `layout="constrained"`.
"""

from gapmeans.results.report.plots.compare import comparison, comparison_figure
from gapmeans.results.report.plots.courses import trajectories
from gapmeans.results.report.plots.grids import agreement, heatmap
from gapmeans.results.report.plots.items import items
from gapmeans.results.report.plots.objective import objective
from gapmeans.results.report.plots.quality import gaps, scores
from gapmeans.results.report.plots.rows import profiles, row_map
from gapmeans.results.report.plots.timeline import timeline

__all__ = [
    "agreement",
    "comparison",
    "comparison_figure",
    "gaps",
    "heatmap",
    "items",
    "objective",
    "profiles",
    "row_map",
    "scores",
    "timeline",
    "trajectories",
]
