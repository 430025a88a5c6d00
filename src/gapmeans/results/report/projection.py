"""Coordinates for the map of the rows."""

from typing import NamedTuple

import numpy as np

from gapmeans.results.diagnostics.findings import Findings, unnamed
from gapmeans.results.report.describe import Floats, Rows, profile, sample_rows, standardised


class RowMap(NamedTuple):
    rows: Rows
    """Positions in the findings of the rows shown."""
    points: Floats
    """One (x, y) for each of them."""
    axes: tuple[str, str]
    """What grows along each axis, such as "higher Body Mass (g)"; empty if nothing does."""
    jittered: bool
    """Whether the points were shaken a little, because many coincide."""


def _features(findings: Findings, rows: Rows) -> tuple[Floats, list[str]]:
    """The most telling columns as bounded, centred numbers, with words for a rise in each."""
    frame = findings.filled[rows]
    z = np.nan_to_num(standardised(findings, frame))
    z = np.clip(z, -3, 3) + np.sign(z) * 2 * np.tanh(np.maximum(np.abs(z) - 3, 0) / 2)
    parts, words = [], []
    for j in profile(findings).telling[:100].tolist():
        name = findings.columns[j]
        if findings.is_number[j]:
            parts.append(z[:, j])
            words.append(f"higher {name}")
            continue
        cells = unnamed(frame.to_series(j))
        counts = cells.drop_nulls().value_counts().rows()
        for level, _ in sorted(counts, key=lambda pair: (-pair[1], pair[0]))[:6]:
            parts.append((cells == level).fill_null(False).to_numpy().astype(float))
            words.append(f"{name} is {level}")
    x = np.column_stack(parts) if parts else np.zeros((len(rows), 0))
    return x - x.mean(axis=0), words


def project(findings: Findings, most: int = 1500) -> RowMap:
    """Project a sample of the filled rows on the two directions that best separate the clusters.

    These are shrunken discriminant axes within the leading principal components; keeping few
    components stops a wide table from showing a separation that is only chance. With fewer than
    three clusters, or clusters that are no ellipsoids, principal components supply the axes.
    """
    rows = sample_rows(findings, most)
    points, axes = np.zeros((len(rows), 2)), ["", ""]
    if len(rows) < 2:
        return RowMap(rows, points, ("", ""), False)
    x, words = _features(findings, rows)
    variances, basis = np.linalg.eigh(x.T @ x / len(rows))
    y = x @ basis[:, variances > 1e-9][:, -min(30, max(len(rows) // 10, 2)) :]
    _, labels = np.unique(findings.labels[rows], return_inverse=True)
    member = np.eye(labels.max() + 1)[labels]
    between = member @ (member.T @ y / member.sum(axis=0)[:, None])
    within, turn = np.linalg.eigh((y - between).T @ (y - between) / len(rows))
    whiten = turn / np.sqrt(within + 0.15)
    directions = np.linalg.eigh((between @ whiten).T @ (between @ whiten))[1][:, ::-1]
    for k in range(min(2, y.shape[1])):
        if k < labels.max() and findings.components == 1:
            axis = y @ whiten @ directions[:, k]
        else:
            rest = y - np.outer(points[:, 0], points[:, 0] @ y / len(rows))
            axis = rest @ np.linalg.eigh(rest.T @ rest)[1][:, -1]
        axis = axis / (axis.std() or 1)
        link = axis @ x / (x.std(axis=0) + 1e-9)
        j = int(np.abs(link).round(6).argmax())
        points[:, k], axes[k] = np.sign(link[j]) * axis, words[j]
    jittered = not axes[1] or len(np.unique(points.round(3), axis=0)) < len(rows) / 2
    if jittered:
        points += np.random.default_rng(0).normal(0, 0.06, points.shape)
    return RowMap(rows, points, (axes[0], axes[1]), jittered)
