"""Text on plots: always literal, cut to fit, and with a stand-in for glyphs that no font has."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any, cast

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, ScaledTranslation, Transform

SIZE = 10.0
SMALL = 9.0
INK = "#1f2933"
MUTED = "#5f6b78"

_WIDE_COVERAGE = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Hiragino Sans",
    "PingFang SC",
    "WenQuanYi Zen Hei",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "Nirmala UI",
    "Arial Unicode MS",
    "Last Resort High-Efficiency",  # Matplotlib's own; it warns of each use unless it is named.
)


@cache
def _fallback_fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return [name for name in _WIDE_COVERAGE if name in installed]


def _ems(character: str) -> float:
    if character in " iljtfrI.,:;'|!()[]/-":
        return 0.36
    if character in "mwMW%@…→" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.72 if character.isupper() else 0.63


def width(text: str, size: float = SIZE) -> float:
    """A generous guess of the text's width in points; measuring it would need a renderer."""
    return size * sum(map(_ems, text))


def cut(text: str, points: float, size: float = SIZE) -> str:
    """Fit the text on one line, dropping its middle: long names often differ only at the end."""
    if len(text) > 200:
        text = text[:100] + text[-100:]
    text = "".join(character if character.isprintable() else " " for character in text)
    if width(text, size) <= points:
        return text
    for keep in range(min(len(text) - 1, int(points / size / 0.36)), 1, -1):
        tail = keep // 3
        short = text[: keep - tail].rstrip() + "…" + text[len(text) - tail :].lstrip()
        if width(short, size) <= points:
            return short
    return text[:1] + "…"


def cut_all(texts: Sequence[str], points: float) -> tuple[list[str], float]:
    """The texts cut to fit, and the width of the widest."""
    short = [cut(text, points) for text in texts]
    return short, max(map(width, short), default=0.0)


def shifted(ax: Axes, base: Transform, dx: float, dy: float) -> Transform:
    """`base`, moved by so many points."""
    return base + ScaledTranslation(dx / 72, dy / 72, ax.figure.dpi_scale_trans)


def corner(ax: Axes, x: float, y: float) -> Transform:
    """Coordinates in points from the place (x, y) of the axes, each from 0 to 1."""
    place = ScaledTranslation(x, y, cast("Affine2D", ax.transAxes))
    return Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans + place


def write(ax: Axes, x: float, y: float, text: str, **style: Any) -> None:
    """Add literal text, by default in data coordinates and centred vertically."""
    style = {"size": SIZE, "color": INK, "va": "center_baseline", **style}
    if not text.isascii():
        style["family"] = [*rcParams["font.family"], *_fallback_fonts()]
    ax.add_artist(
        Text(x, y, text, parse_math=False, usetex=False, rotation_mode="anchor", **style)
    ).set_clip_on(False)
