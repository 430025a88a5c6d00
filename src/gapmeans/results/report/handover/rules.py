"""How far the rules can be trusted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gapmeans.results.diagnostics.findings import Findings, Rules
from gapmeans.results.report.describe import counted, listed, percent, title
from gapmeans.results.report.summary import short

_AS_NUMBERS = "plain numbers, with NULL for a gap"


def _in_brief(rules: Rules) -> str:
    """Their fidelity overall."""
    many, overall = counted(len(rules.clusters), "rule"), rules.fidelities[-1]
    if np.isnan(overall):
        return "There are too few rows to test rules on, so do not use these in place of the model."
    verb = "give" if len(rules.clusters) > 1 else "gives"
    said = f"{verb} the same cluster as the model for {percent(overall)} of held-out rows"
    if rules.is_faithful:
        return f"{many} {said}."
    return f"No short set of rules is faithful to these clusters. The best, {many}, {said}."


def sql_remark(rules: Rules) -> str:
    """The comment in rules.sql. It holds no text of the user's, which could end it."""
    caution = f"\n  The input has text in number columns. Store them as {_AS_NUMBERS}."
    return _in_brief(rules) + caution * bool(rules.as_text)


def for_a_database(rules: Rules) -> str:
    """What rules.sql needs."""
    said = "rules.sql has them for a database, with a way for gaps in every column."
    if rules.as_text:
        said += f" Store {listed([short(name) for name in rules.as_text])} there as {_AS_NUMBERS}."
    return said


def of_cluster(fidelities: NDArray, cluster: int) -> str:
    """The fidelity in one cluster."""
    share = fidelities[cluster]
    return "Untested" if np.isnan(share) else f"Finds {percent(share)} of its held-out rows"


def for_cluster(rules: Rules, cluster: int) -> list[tuple[Sequence[str], int]]:
    """The conditions of each of its rules, and how many rows meet them."""
    each = zip(rules.clusters, rules.conditions, rules.sizes, strict=True)
    return [(conditions, size) for own, conditions, size in each if own == cluster]


def verdict(f: Findings) -> str:
    """Their fidelity, with the clusters that they fail."""
    if f.rules is None or f.n_clusters == 1:
        return ""
    said = [_in_brief(f.rules)]
    if not f.rules.is_faithful and (failed := np.flatnonzero(f.rules.failed).tolist()):
        said.append(f"They miss much of {listed([short(title(f, i), 40) for i in failed])}.")
    advice = "Read them as a sketch, and score rows with the model."
    return " ".join(said if f.rules.is_faithful else [*said, advice])
