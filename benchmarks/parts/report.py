"""The results of accuracy.py, table by table, and then beside their targets."""

import harness
import pandas as pd
import targets

from parts import real


def _verdict(what: str, value: float, least: float | None, most: float | None) -> harness.Line:
    bounds = [f"{sign} {end}" for sign, end in (("≥", least), ("≤", most)) if end is not None]
    met = (least is None or value >= least) and (most is None or value <= most)
    said = "no peer" if pd.isna(value) else "" if not bounds else "yes" if met else "NO"
    return {"measure": what, "measured": value, "target": ", ".join(bounds), "met": said}


def _show_part(part: str, scores: pd.DataFrame) -> None:
    title = targets.PARTS[part]
    if part == "outliers":
        return harness.show(title, scores.droplevel("set").stack().reset_index())
    scores = scores.set_axis([f"{method} {measure}" for measure, method in scores], axis="columns")
    sets = scores.groupby("set", sort=False)
    if part not in real.PEERS:
        return harness.show(title, sets.mean().assign(tables=sets.size()).reset_index())
    for group, own in sets:
        shown = own.droplevel("set")
        shown.loc[f"**mean of {len(own)}**"] = shown.mean()
        harness.show(f"{title}: {group}", shown.reset_index())


def show(results: dict[str, pd.DataFrame]) -> None:
    """Print each part's means, and then the targets."""
    verdicts, short = [], []
    for part in (part for part in targets.PARTS if part in results):
        scores = results[part].pivot_table(
            "value", ["set", "table"], ["measure", "method"], sort=False
        )
        _show_part(part, scores)
        verdicts += [_verdict(*target) for target in targets.of(part, scores)]
        sizes = scores.groupby("set").size()
        if part not in ("fills", "outliers", "structureless", "reruns"):  # Of fewer tables.
            short += [group for group, n in sizes.items() if n != targets.SIZES.get(group, n)]
    harness.show("Targets", pd.DataFrame(verdicts))
    if short:
        print(
            f"The targets were set on another number of tables for: {', '.join(sorted({*short}))}."
        )
