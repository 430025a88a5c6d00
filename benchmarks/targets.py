"""The results of accuracy.py, table by table, and then beside their targets."""

from collections.abc import Iterator

import harness
import pandas as pd

PARTS = {
    "count": "ARI with the count given",
    "auto": "ARI with the count not given",
    "fills": "Fills of hidden numeric cells",
    "labels": "Error with 10% of each class labelled",
    "outliers": "10% gross outliers and 10% gaps",
}
TABLES = 26
"""How many tables the targets were set on."""

Target = tuple[str, float, float | None, float | None]
"""What is measured, its value, and the least and the most that it should be."""


def _targets(part: str, scores: pd.DataFrame) -> Iterator[Target]:
    """`scores` has a row for each table, and a column for each measure and method."""
    mean = scores.mean()
    if part == "count":
        yield "Mean ARI, count given", mean["ari", "mixture"], 0.66, None
        if ("ari", "knn-kmeans") in scores:
            loss = scores["ari", "knn-kmeans"] - scores["ari", "mixture"]
            yield f"Worst loss to knn-kmeans ({loss.idxmax()})", loss.max(), None, 0.10
    elif part == "auto":
        yield "Mean ARI, count not given", mean["ari", "mixture"], 0.56, None
    elif part == "fills":
        if ("rmse", "knn") in scores:
            ratio = mean["rmse", "mixture"] / mean["rmse"][["knn", "iterative"]].min()
            yield "Fill RMSE over that of the better imputer", ratio, None, 0.85
        yield "Coverage of the 90% intervals", mean["coverage", "mixture"], 0.86, 0.94
    elif part == "labels":
        yield "Mean error, 10% labelled", mean["error", "mixture"], None, 0.112
    else:
        loss = (scores["clean_ari"] - scores["ari"]).stack()
        flagged = scores["outliers_flagged"].stack()
        yield f"Most ARI lost to outliers ({', '.join(loss.idxmax())})", loss.max(), None, 0.05
        yield f"Fewest outliers flagged ({', '.join(flagged.idxmin())})", flagged.min(), 0.95, None


def _verdict(what: str, value: float, least: float | None, most: float | None) -> harness.Line:
    bounds = [f"{sign} {end}" for sign, end in (("≥", least), ("≤", most)) if end is not None]
    met = (least is None or value >= least) and (most is None or value <= most)
    return {
        "measure": what,
        "measured": value,
        "target": ", ".join(bounds),
        "met": "yes" if met else "NO",
    }


def report(results: pd.DataFrame) -> None:
    """Print each part's means by table, and then the targets."""
    verdicts = []
    for part, title in PARTS.items():
        if (own := results[results["part"] == part]).empty:
            continue
        scores = own.pivot_table("value", "table", ["measure", "method"], sort=False)
        verdicts += [_verdict(*target) for target in _targets(part, scores)]
        if part == "outliers":
            shown = scores.stack()
        else:
            shown = scores.set_axis([f"{m} {measure}" for measure, m in scores], axis="columns")
            shown.loc[f"**mean of {len(scores)}**"] = shown.mean()
        harness.show(title, shown.reset_index())
    harness.show("Targets", pd.DataFrame(verdicts))
    if (count := results["table"].nunique()) != TABLES and set(results["part"]) != {"outliers"}:
        print(f"The targets for means were set on {TABLES} tables. This run had {count}.")
