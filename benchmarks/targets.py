"""What each part of accuracy.py should reach."""

from collections.abc import Iterator

import conditions
import pandas as pd

PARTS = {
    "count": "ARI with the count given",
    "auto": "ARI with the count not given",
    "fills": "Fills of hidden cells",
    "labels": "Error with 10% of each class labelled",
    "outliers": "10% gross outliers and 10% gaps",
    "shape-gaps": "ARI on shapes, whole and with 10% of the cells hidden",
    "restated": "One more column, which restates others",
    "reruns": "Another seed, on 90% of the rows",
    "conditions": "ARI on changed tables, with the count given and not",
    "censoring": "Fills of the lowest 30%",
    "false-low": "Gaps that are not low",
    "ubiquitin": "Median filled log₂ fold change",
    "latent": "Latent classes",
    "structureless": "Share of tables said to have no clusters",
    "calibration": "Calibration of the memberships",
    "wide": "Fills of a wide table",
    "rare": "Jaccard index of a rare cluster, with the count given and not",
}
SIZES = {"pool": 50, "more": 19, "labelled": 26, "mixed": 11, "shapes": 24}
SIZES |= dict.fromkeys(conditions.CHANGES, 9)
"""How many tables the targets were set on."""

ARI = {
    "pool": (0.42, 0.37),
    "more": (0.42, 0.37),
    "labelled": (0.67, 0.63),
    "mixed": (0.25, 0.21),
    "shapes": (0.88, 0.78),
    "plain": (0.80, 0.73),
    "skewed": (0.77, 0.66),
    "zeros": (0.68, 0.58),
    "five levels": (0.64, 0.58),
    "written <limit": (0.73, 0.62),
    "low and blank": (0.68, 0.57),
    "100 noise columns": (0.77, 0.68),
    "skewed noise": (0.77, 0.69),
    "unrelated factors": (0.76, 0.66),
}
"""The least mean ARI of each set or condition, with the count given and not."""
ERRORS = {"pool": 0.22, "more": 0.195, "labelled": 0.105, "mixed": 0.275}
"""The most mean error with a tenth of the rows labelled."""
AGAINST_FOREST = {"labelled": 0.95, "mixed": 1.0}
CENSORED_COVERAGE = {"written <limit": 0.85, "low and blank": 0.80}
BELIEVED = {
    "changed": (None, 0.1),
    "cost": (None, 0.02),
    "none": (0.95, None),
    "firm: same count": (0.85, None),
    "clear and stable: alike": (0.9, None),
}

Target = tuple[str, float, float | None, float | None]
"""What is measured, its value, and the least and the most that it should be."""


def _ratio(scores: pd.DataFrame, peer: str) -> float:
    """The mixture's mean over a peer's, on the tables that both have; NaN without the peer."""
    both = scores.reindex(columns=["mixture", peer]).dropna().mean()
    return both["mixture"] / both[peer]


def _of_real_set(part: str, group: str, scores: pd.DataFrame) -> Iterator[Target]:
    ours = scores.mean().xs("mixture", level="method")
    given, auto = ARI.get(group, (None, None))
    if part == "count":
        yield "mean ARI, count given", ours["ari"], given, None
    elif part == "auto":
        yield "mean ARI, count not given", ours["ari"], auto, None
    elif part == "fills":
        ratio = _ratio(scores["rmse"], "forest")
        yield "fill RMSE over the forest's", ratio, None, AGAINST_FOREST.get(group)
        if "wrong" in scores:
            yield "wrong categories over the forest's", _ratio(scores["wrong"], "forest"), None, 1.0
        if group == "labelled":
            ratio = max(_ratio(scores["rmse"], peer) for peer in ("knn", "iterative"))
            yield "fill RMSE over the better of knn's and iterative's", ratio, None, 0.85
        yield "coverage of the 90% intervals", ours["coverage"], 0.86, 0.94
    elif part == "labels":
        yield "mean error", ours["error"], None, ERRORS.get(group)
    elif part == "outliers":
        loss = (scores["clean_ari"] - scores["ari"]).stack()
        flagged = scores["outliers_flagged"].stack()
        yield f"most ARI lost to outliers ({', '.join(loss.idxmax())})", loss.max(), None, 0.05
        yield f"fewest outliers flagged ({', '.join(flagged.idxmin())})", flagged.min(), 0.95, None


def _of_set(part: str, group: str, scores: pd.DataFrame) -> Iterator[Target]:
    ours = (mean := scores.mean()).xs("mixture", level="method")
    if part == "conditions":
        yield "mean ARI, count given", ours["given"], ARI[group][0], None
        yield "mean ARI, count not given", ours["auto"], ARI[group][1], None
    elif part == "shape-gaps":
        for asked in ("given", "auto"):
            kept = ours[f"hidden, {asked}"] / ours[f"whole, {asked}"]
            yield f"share of the ARI kept, count {asked}", kept, 0.8, None
    elif part in ("restated", "reruns"):
        for measure, value in ours.items():
            tables = scores[measure, "mixture"].count()
            kind = measure.partition(": ")[2] if part == "restated" else measure
            yield f"{measure}, of {tables}", value, *BELIEVED.get(kind, (None, None))
    elif part == "censoring":
        yield "coverage of the 90% intervals", ours["coverage"], CENSORED_COVERAGE[group], None
    elif part == "false-low":
        yield "share of tables with gaps called low", ours["called_low"], None, 0.05
        yield 'ARI lost against gaps="random"', ours["cost"], None, 0.01
    elif part == "ubiquitin":
        yield "ubiquitin's fold change", ours["change"], 2, None
    elif part == "latent":
        for what, measure in (("ARI", "ari"), ("share of right counts", "right_count")):
            lead = ours[measure] - mean.get((measure, "stepmix"), float("nan"))
            yield f"{what} less StepMix's", lead, 0, None
    elif part == "calibration":
        yield "top membership less share right", ours["top_membership"] - ours["right"], -0.03, 0.03
    elif part == "wide":
        yield "fill RMSE", ours["rmse"], None, 1.05
        yield "coverage of the 90% intervals", ours["coverage"], 0.86, 0.94
    elif part == "rare":
        yield "Jaccard index, count given", ours["given"], 0.9, None
        yield "Jaccard index, count not given", ours["auto"], 0.9, None
    else:
        yield from _of_real_set(part, group, scores)


def of(part: str, scores: pd.DataFrame) -> Iterator[Target]:
    """`scores` has a row for each set and table, and a column for each measure and method."""
    if part == "structureless":
        yield "structureless: share with no clusters", scores["none", "mixture"].mean(), 0.95, None
        return
    for group, own in scores.groupby("set", sort=False):
        own = own.droplevel("set").dropna(axis="columns", how="all")
        for what, *figures in _of_set(part, group, own):
            yield f"{group}: {what}", *figures
