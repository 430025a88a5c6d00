"""Grids with a column for each cluster: the profile heat map and the label agreement."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_hex

from gapmeans.results.report import describe
from gapmeans.results.report.plots.canvas import (
    WIDTH,
    Plottable,
    canvas,
    findings_of,
    name_rows,
    shown,
)
from gapmeans.results.report.plots.text import INK, SMALL, cut, cut_all, shifted, width, write

_DIVERGING = LinearSegmentedColormap.from_list(
    "low to high", ["#1f5a96", "#8fbadd", "#f5f5f3", "#f0b27f", "#b04a12"], N=255
)
_SEQUENTIAL = LinearSegmentedColormap.from_list("few to all", ["#f5f5f3", "#8fbadd", "#1f5a96"])
_MOST = 20
_MOST_CELL_TEXTS = 100


def _on_two_lines(text: str, points: float) -> str:
    """The text, broken between words if it must be; empty if it is too wide even so."""
    ends = [len(text), *(i for i in range(len(text) - 1, 0, -1) if text[i] in " _")]
    splits = ((text[:i], text[i:].lstrip()) for i in ends)
    return next(("\n".join(two).strip() for two in splits if max(map(width, two)) <= points), "")


def _grid(
    ax: Axes | None,
    title: str,
    shades: describe.Floats,
    colours: Colormap,
    rows: Sequence[str],
    clusters: Sequence[str],
    cell_text: Callable[[int, int], str],
    key: Sequence[tuple[float, str]],
    notes: Sequence[str],
) -> Axes:
    """Draw `shades` (0 to 1), with text in the cells while there is room for it."""
    rows, left = cut_all(rows, 130)
    left += 12
    cell = (WIDTH - left - 4) / len(clusters)
    heads, head_width = cut_all(clusters, max(cell - 4, 90))
    broken = [_on_two_lines(head, cell - 2) for head in heads]
    upright = not all(broken)
    heads = heads if upright else broken
    extra = 12 * any("\n" in head for head in heads)
    ax = canvas(
        ax,
        title,
        height=len(rows) * (24 if len(rows) <= 10 else 18),
        left=left,
        top=head_width + 10 if upright else 20 + extra,
        key=[(to_hex(colours(shade)), "s", text) for shade, text in key],
        notes=notes,
    )
    ax.pcolormesh(shades, cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    name_rows(ax, rows)
    above = shifted(ax, ax.get_xaxis_transform(), 0, 5 if upright else 10 + extra / 2)
    for i, head in enumerate(heads):
        align = "left" if upright else "center"
        write(ax, i + 0.5, 1, head, ha=align, va="center", rotation=90 * upright, transform=above)
    texts = {(r, i): text for r, i in np.ndindex(shades.shape) if (text := cell_text(r, i))}
    if len(texts) <= _MOST_CELL_TEXTS:
        dark = colours(shades)[..., :3] @ [0.3, 0.59, 0.11] < 0.52
        for (r, i), text in texts.items():
            size = SMALL if width(text, SMALL) <= cell - 2 else 7.5
            if width(text, size) > cell - 1 and (cell < 36 or not any(map(str.isalpha, text))):
                continue  # half a number would mislead
            colour = "white" if dark[r, i] else INK
            text = cut(text, cell - 1, size)
            write(ax, i + 0.5, r + 0.5, text, ha="center", size=size, color=colour)
    return ax


def heatmap(result: Plottable, ax: Axes | None = None) -> Axes:
    """Each cluster's means in original units, coloured by their distance from the overall mean.

    Parameters
    ----------
    result : Result
    ax : Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> result = gm.cluster("examples/wells.csv", id="well", ignore="depth_m")
    >>> gm.plot.heatmap(result).figure.savefig("heatmap.png")
    """
    f = findings_of(result)
    profile = describe.profile(f)
    clusters = f.largest(_MOST)
    clusters = [i for i in clusters if f.sizes[i]] or clusters
    with_text = _MOST_CELL_TEXTS // len(clusters)
    columns = profile.telling[: with_text if 12 <= with_text < _MOST else _MOST].tolist()
    if f.profiles:
        columns.sort()

    notes = [f"Standard deviations from the {'row’s own' if f.profiles else 'overall'} mean."]
    if not f.is_number[columns].all():
        notes.append("A category is darker the more it marks the cluster out.")
    notes += shown(len(columns), len(f.columns), "most telling of {} columns")
    notes += shown(len(clusters), f.n_clusters, "largest of {} clusters")
    return _grid(
        ax,
        "Cluster profiles",
        np.clip(profile.scores[np.ix_(clusters, columns)].T / 4 + 0.5, 0, 1),
        _DIVERGING,
        [f.columns[j] for j in columns],
        [f.names[i] for i in clusters],
        lambda row, place: describe.typical_text(f, clusters[place], columns[row]),
        [(0.0, "−2 or less"), (0.25, "−1"), (0.5, "0"), (0.75, "+1"), (1.0, "+2 or more")],
        notes,
    )


def agreement(result: Plottable, ax: Axes | None = None) -> Axes:
    """The labelled rows, counted by given label and by cluster.

    Parameters
    ----------
    result : Result
    ax : Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> result = gm.cluster("examples/penguins_raw.csv", labels="Species")
    >>> gm.plot.agreement(result).figure.savefig("agreement.png")
    """
    f = findings_of(result)
    if f.given_labels is None:
        raise ValueError("This result has no labels to compare with; fit it with `labels=`.")
    pairs = pl.DataFrame(
        {"given": f.given_labels.values, "cluster": f.unguided_labels}
    ).drop_nulls()
    tally = pairs.filter(pl.col("cluster") >= 0).group_by("given", "cluster").len().rows()
    if not tally:
        raise ValueError("No labelled row has a cluster, so there is nothing to compare.")
    clusters = f.largest(_MOST)
    place = {f.names[i]: k for k, i in enumerate(clusters)}
    classes = sorted({row[0] for row in tally}, key=lambda name: (place.get(name, _MOST), name))
    index = {name: r for r, name in enumerate(classes)}
    table = np.zeros((len(classes), f.n_clusters), dtype=np.int64)
    for given, cluster, count in tally:
        table[index[given], cluster] = count
    counts = table[:_MOST, clusters]
    notes = [
        "Given labels down the side; along the top, the cluster that the other columns point to."
    ]
    notes += shown(len(counts), len(classes), "first of {} labels")
    notes += shown(len(clusters), f.n_clusters, "largest of {} clusters")
    return _grid(
        ax,
        "Labels and clusters",
        counts / table[:_MOST].sum(axis=1, keepdims=True),
        _SEQUENTIAL,
        classes[:_MOST],
        [f.names[i] for i in clusters],
        lambda r, i: f"{counts[r, i]:,}" if counts[r, i] else "",
        [],
        notes,
    )
