"""Plots of the rows themselves: the map, and the profiles of each cluster."""

import numpy as np
from matplotlib.axes import Axes

from gapmeans.results.report import describe
from gapmeans.results.report.palette import CLUSTER_COLOURS, GREY, RULE, cluster_colour
from gapmeans.results.report.plots.canvas import WIDTH, Plottable, canvas, findings_of, shown
from gapmeans.results.report.plots.text import INK, MUTED, SMALL, corner, cut, shifted, width, write
from gapmeans.results.report.projection import project

_MEMBERSHIP_BANDS = (
    ("#ecd98a", "under 0.5"),
    ("#8fcb9b", "0.5 to 0.7"),
    ("#3f9fb8", "0.7 to 0.9"),
    ("#31509e", "0.9 or more"),
)


def row_map(result: Plottable, ax: Axes | None = None) -> Axes:
    """The rows in the plane that best separates the clusters, with doubtful ones faded.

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
    >>> gm.plot.row_map(result).figure.savefig("row_map.png")
    """
    f = findings_of(result)
    view = project(f)
    labels, status = f.labels[view.rows], f.status.gather(view.rows).to_numpy()
    clear, outlier = status == "clear", status == "outlier"
    key = [(INK, "o", "clear")]
    key += [("#c9ced4", "o", "doubtful")] * bool((~clear & ~outlier).any())
    key += [(INK, "X", "outlier")] * bool(outlier.any())
    named = [i for i in f.largest(20) if (labels == i).any()] if f.n_clusters > 1 else []
    notes = []
    if len(view.rows) < f.sizes.sum():
        notes.append(f"A sample of {len(view.rows):,} of {f.n_rows:,} rows.")
    if f.n_clusters > len(CLUSTER_COLOURS):
        notes.append("Colours repeat; the largest clusters are named where there is room.")
    if view.jittered:
        notes.append("Points are shaken slightly so that equal rows show.")
    ax = canvas(ax, "Map of the rows", height=250, left=20, bottom=20, key=key, notes=notes)
    for spine in ax.spines.values():
        spine.set_visible(True)
    size = 5.0 if len(labels) <= 500 else 3.4
    shades = np.array([*map(f.number, range(f.n_clusters))])[labels] % len(CLUSTER_COLOURS)
    for chosen, marker, alpha in (
        (~clear & ~outlier, "o", 0.25),
        (clear, "o", 0.85),
        (outlier, "X", 0.7),
    ):
        for k, colour in enumerate(CLUSTER_COLOURS):
            x, y = view.points[chosen & (shades == k)].T
            if len(x):
                grown = size + 2 * (marker == "X")
                ax.plot(x, y, marker, color=colour, ms=grown, mew=0, alpha=alpha)
    if not len(labels):
        write(ax, 0.5, 0.5, "No row has a cluster.", ha="center", transform=ax.transAxes)
        return ax
    low, span = view.points.min(axis=0), np.maximum(np.ptp(view.points, axis=0), 1e-9)
    inner = np.array([WIDTH - 24, 250]) / 1.1
    taken: list[tuple[describe.Floats, float]] = []
    for i in sorted(named, key=lambda i: -f.sizes[i]):
        name = cut(f.names[i], 110)
        half = width(name) / 2 + 5
        spot = (np.median(view.points[labels == i], axis=0) - low) / span * inner
        spot[0] = np.clip(spot[0], half - 12, inner[0] - half + 12)
        for nudge in (0, 17, -17):
            at = spot + np.array([0, nudge])
            if all((np.abs(at - other) > (half + its, 16)).any() for other, its in taken):
                taken.append((at, half))
                box = {
                    "boxstyle": "round,pad=0.2",
                    "fc": "#ffffffdd",
                    "ec": cluster_colour(f.number(i)),
                }
                x, y = at / inner * span + low
                write(ax, x, y, name, ha="center", bbox=box)
                break
    across, up = (f"{cut(words, 230, SMALL)} →" if words else "" for words in view.axes)
    write(ax, 0, -11, across, ha="center", size=SMALL, color=MUTED, transform=corner(ax, 0.5, 0))
    side = corner(ax, 0, 0.5)
    write(ax, -11, 0, up, ha="center", size=SMALL, color=MUTED, rotation=90, transform=side)
    return ax


def profiles(result: Plottable, ax: Axes | None = None, *, cluster: int | None = None) -> Axes:
    """Each cluster's standardised rows as lines, coloured by membership, with its centre.

    The largest clusters share the axes as small panels; `cluster` picks a single one by number.

    Parameters
    ----------
    result : Result
    ax : Axes, optional
        By default, those of a new pyplot figure.
    cluster : int, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> options = {"use": "LFQ*", "missing_values": "LFQ*=0", "scale": "rows"}
    >>> result = gm.cluster("examples/proteins.csv", 4, **options)
    >>> gm.plot.profiles(result).figure.savefig("profiles.png")
    """
    f = findings_of(result)
    if not f.is_number.any():
        raise ValueError("Profiles need number columns; use `heatmap` for categories.")
    if cluster is not None and not 0 <= cluster < f.n_clusters:
        raise ValueError(f"cluster must be from 0 to {f.n_clusters - 1}, not {cluster}.")
    profile = describe.profile(f)
    clusters = f.largest(12) if cluster is None else [cluster]
    columns = np.sort(profile.telling[f.is_number[profile.telling]][:120])
    centres = profile.centres[clusters][:, columns]
    across = 1 if len(clusters) <= 4 else 2
    down = -(-len(clusters) // across)
    most = min(150, max(400 // len(clusters), 40))
    members = [np.flatnonzero(f.members == i) for i in clusters]
    picks = [rows[:: -(-len(rows) // most) or 1] for rows in members]
    z = describe.standardised(f, f.described[np.concatenate(picks)])[:, columns]

    notes = ["Lines are rows, coloured by membership and broken at gaps; black is the centre."]
    notes.append("Heights are in standard deviations.")
    if any(len(rows) > most for rows in members):
        notes.append(f"Up to {most} rows of each cluster.")
    notes += shown(len(columns), int(f.is_number.sum()), "most telling of {} columns")
    if cluster is None:
        notes += shown(len(clusters), f.n_clusters, "largest of {} clusters")
    ticks = np.unique(np.linspace(0, len(columns) - 1, 14 // across).round().astype(int))
    names = [cut(f.columns[columns[t]], 100, SMALL) for t in ticks]
    ax = canvas(
        ax,
        "Profiles by cluster",
        height=max(down * (105 if across == 1 else 85), 200),
        left=22,
        right=8,
        bottom=max(width(name, SMALL) for name in names) + 8,
        key=[(colour, "s", text) for colour, text in _MEMBERSHIP_BANDS],
        notes=notes,
    )
    # A panel is one unit wide and 2 * limit high, with room for its heading above it.
    limit = float(np.clip(np.abs(np.nan_to_num(centres)).max() + 1, 3, 6))
    pitch = 2 * limit * 1.25
    x = np.append(np.linspace(0, 1, len(columns)) if len(columns) > 1 else 0.5, np.nan)
    panels = np.arange(len(clusters))
    x0, y0 = panels % across * 1.08, -(panels // across) * pitch
    panel = np.repeat(panels, [len(rows) for rows in picks])
    rows = np.concatenate(picks)
    band = np.digitize(f.memberships[rows, f.labels[rows]], (0.5, 0.7, 0.9))

    def draw(
        lines: describe.Floats, where: describe.Rows, colour: str, weight: float, alpha: float
    ) -> None:
        # One NaN-separated line for many rows is far cheaper than a line each.
        y = np.pad(np.clip(lines, -limit, limit), ((0, 0), (0, 1)), constant_values=np.nan)
        xs, ys = (x + x0[where, None]).ravel(), (y + y0[where, None]).ravel()
        marker = "_" if len(columns) == 1 else ""
        ax.plot(xs, ys, color=colour, lw=weight, alpha=alpha, marker=marker, ms=30)

    levels = (y0[:, None] + [-2, 0, 2]).ravel()
    ax.hlines(levels, np.repeat(x0, 3), np.repeat(x0, 3) + 1, [RULE, GREY, RULE], lw=0.5, zorder=1)
    for k, (colour, _) in enumerate(_MEMBERSHIP_BANDS):
        draw(z[band == k], panel[band == k], colour, 0.5, 0.6)
    draw(centres, panels, "black", 1.4, 1)
    beside = shifted(ax, ax.transData, -4, 0)
    for k, i in enumerate(clusters):
        name = cut(describe.title(f, i), (230, 85)[across - 1])
        write(ax, x0[k], y0[k] + limit * 1.2, f"{name} · {describe.counted(f.sizes[i], 'row')}")
        if k % across == 0:
            for level, text in ((-2, "−2"), (2, "+2")):
                write(ax, 0, y0[k] + level, text, ha="right", size=8, color=MUTED, transform=beside)
    under = shifted(ax, ax.get_xaxis_transform(), 0, -4)
    for start in x0[:across]:
        for t, name in zip(ticks, names, strict=True):
            write(ax, start + x[t], 0, name, ha="right", rotation=90, size=SMALL, transform=under)
    ax.set(xlim=(-0.005, x0.max() + 1.005), ylim=(y0.min() - limit * 1.02, limit * 1.4))
    return ax
