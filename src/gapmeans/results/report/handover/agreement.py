"""Which of an earlier model's clusters were found again."""

from typing import Any, NamedTuple

from gapmeans.results.diagnostics.findings import Findings
from gapmeans.results.report.describe import counted, listed, number, percent, title

_UNFAMILIAR = 0.1
"""The share of outliers to the earlier model that is worth a mention."""
_FATES = ("came back", "moved", "split", "merged")


class Line(NamedTuple):
    """One cluster, of this fit or of the earlier one."""

    place: int | None
    name: str
    verdict: str
    shares: str
    why: str


def _earlier(line: dict[str, Any]) -> str:
    if (name := line["earlier"]) is None:
        return "A further cluster"
    return name if isinstance(name, str) else f"Cluster {name}"


def _why(line: dict[str, Any], lines: list[dict[str, Any]]) -> str:
    verdict, odd = line["verdict"], line["unfamiliar"] or 0.0
    if verdict == "gone":
        return "Hardly any of these rows are like it."
    if verdict == "new":
        mend = " This fit has no room for it: fit one more cluster." * (line["cluster"] is None)
        return f"Its rows match no earlier cluster.{mend}"
    said = f"It overlaps the earlier {_earlier(line)} by {percent(line['overlap'])}."
    if verdict == "split":
        said = f"It is one part of the earlier {_earlier(line)}."
    if verdict == "merged":
        joined = [_earlier(own) for own in lines if own["cluster"] == line["cluster"]]
        said = f"It holds the rows of the earlier {listed(joined)}."
    if verdict == "moved" and line["column"]:
        way, size = "rose" if line["shift"] > 0 else "fell", number(abs(line["shift"]), digits=2)
        said += f" Most changed is {line['column']}, which {way} by {size} deviations."
    if odd >= _UNFAMILIAR:
        said += f" {percent(odd)} of its rows fit no earlier cluster."
    return said


def lines(f: Findings) -> list[Line]:
    """A line for each cluster, and for each one that this fit lacks."""
    every, found = f.agreement.rows(named=True) if f.agreement is not None else [], []
    for line in every[: f.n_clusters] + [own for own in every if own["cluster"] is None]:
        place, then, now = line["cluster"], line["earlier_share"], line["share"]
        pairs = (then, "of the rows then"), (now, "now" if then else "of the rows")
        shares = ", ".join(f"{percent(share)} {when}" for share, when in pairs if share is not None)
        if line["verdict"] == "split" and then is not None:
            shares = f"{percent(now)} of the rows; the whole had {percent(then)}"
        name = _earlier(line) if place is None else title(f, place)
        found.append(Line(place, name, line["verdict"], shares, _why(line, every)))
    return found


def verdict(f: Findings) -> str:
    """What became of the earlier clusters, in a sentence or two."""
    if f.agreement is None:
        return ""
    fates = f.agreement.drop_nulls("earlier").unique("earlier")["verdict"].to_list()
    counts = [f"{fates.count(word)} {word}" for word in _FATES if word in fates]
    if gone := fates.count("gone"):
        counts.append(f"{gone} {'is' if gone == 1 else 'are'} gone")
    said = f"Of the earlier model’s {counted(len(fates), 'cluster')}, {listed(counts, 5)}."
    if set(fates) == {"came back"}:
        said = "Every cluster of the earlier model came back."
    if new := f.agreement.filter(verdict="new").height:
        said += f" {new} cluster{' is' if new == 1 else 's are'} new."
    return said
