"""What all plots share: colours, and a figure with computed margins, a key and notes.

Lengths are in points. Margins are worked out from the text, since Matplotlib's layout engines
draw a figure twice. Names are plain text artists, which cost a fraction of a tick.
"""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gapmeans.results.diagnostics.findings import Findings
from gapmeans.results.report.palette import RULE
from gapmeans.results.report.plots.text import MUTED, SMALL, corner, cut, shifted, width, write

WIDTH = 360.0  # readable on a phone as it is, and on half a desktop page when enlarged
LINE = 13.0


class HasFindings(Protocol):
    @property
    def findings(self) -> Findings: ...


Plottable: TypeAlias = Findings | HasFindings


class PageFigure(Figure):
    """A figure of the page: the plot sets its size, and the page supplies its title."""


def findings_of(source: Plottable) -> Findings:
    findings = getattr(source, "findings", source)
    if not isinstance(findings, Findings):
        raise TypeError(f"Expected the result of gapmeans.cluster, not {type(source).__name__}.")
    return findings


def shown(count: int, total: int, what: str) -> list[str]:
    """A note such as 'The 20 largest of 300 clusters.', if anything was left off."""
    return [f"The {count:,} {what.format(f'{total:,}')}."] if count < total else []


def _wrap(notes: Sequence[str], points: float) -> list[str]:
    lines: list[str] = []
    for word in " ".join(notes).split():
        if lines and width(f"{lines[-1]} {word}", SMALL) <= points:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def canvas(
    ax: Axes | None,
    title: str,
    *,
    height: float,
    left: float = 4,
    right: float = 4,
    top: float = 4,
    bottom: float = 4,
    key: Sequence[tuple[str, str, str]] = (),
    notes: Sequence[str] = (),
) -> Axes:
    """Bare axes with a title, and below them a key of (colour, marker, text) and the notes.

    The caller's own axes keep their size and place.
    """
    ours = ax is None or isinstance(ax.figure, PageFigure)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="none").add_axes((0, 0, 1, 1))
    start = 4 - left if ours else 0
    room = WIDTH - 8 if ours else max(ax.bbox.width * 72 / ax.figure.dpi, 150)
    below, x, y = corner(ax, 0, 0), start, -bottom
    for i, (colour, marker, text) in enumerate(key):
        text = cut(text, 150, SMALL)
        if i == 0 or x + 12 + width(text, SMALL) > start + room:
            x, y = start, y - LINE
        key_entry(ax, x + 4, y, colour, marker, text, below)
        x += 21 + width(text, SMALL)
    y -= 3 if key and notes else 0
    for line in _wrap(notes, room):
        y -= LINE
        write(ax, start, y, line, size=SMALL, color=MUTED, transform=below)
    if not isinstance(ax.figure, PageFigure):
        write(ax, start, top + 10, title, size=12, weight="bold", transform=corner(ax, 0, 1))
        top += 24
    if ours and isinstance(ax.figure, Figure):
        bottom = 8 - y
        total = top + height + bottom
        ax.figure.set_size_inches(WIDTH / 72, total / 72)
        inner = WIDTH - left - right
        ax.set_position((left / WIDTH, bottom / total, inner / WIDTH, height / total))
    ax.set(xticks=[], yticks=[])
    ax.grid(False)
    for spine in ax.spines.values():
        spine.set(visible=False, color=RULE)
    return ax


def key_entry(ax: Axes, x: float, y: float, colour: str, marker: str, text: str, at: Any) -> None:
    """A marker with its words beside it, in the coordinates `at`."""
    line = Line2D([x], [y], color=colour, marker=marker, ms=7, mew=0, transform=at)
    ax.add_artist(line).set_clip_on(False)
    write(ax, x + 7, y, text, size=SMALL, transform=at)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Put names to the left of rows that are one unit high, counted from the top."""
    beside = shifted(ax, ax.get_yaxis_transform(), -6, 0)
    for i, name in enumerate(names):
        write(ax, 0, i + 0.5, name, ha="right", transform=beside)
    ax.set_ylim(max(len(names), 1), 0)


def number_axes(ax: Axes, across: str, up: str) -> None:
    """Style the axes of a line chart, and name them."""
    ax.spines["bottom"].set_visible(True)
    ax.tick_params(length=0, pad=5, labelsize=SMALL, labelcolor=MUTED)
    ax.grid(True, axis="y", color=RULE, linewidth=0.6)
    ax.set_axisbelow(True)
    write(ax, 0, 11, up, size=SMALL, color=MUTED, transform=corner(ax, 0, 1))
    write(ax, 0, -26, across, ha="center", size=SMALL, color=MUTED, transform=corner(ax, 0.5, 0))
