"""Findings with a known structure, made without fitting anything."""

from dataclasses import replace

import numpy as np
import polars as pl

from gapmeans.results.diagnostics.findings import (
    CountScores,
    FillError,
    Findings,
    Fitting,
    GivenLabels,
    Reasons,
    Timeline,
    Treatment,
)

SETTINGS = {"structure": "shared", "dof": 8.0, "shrinkage": 1, "temperature": 1, "n_init": 10}
SETTINGS |= {"blend": False}
SETTINGS |= {"robust": True, "select_columns": False, "supervision": None, "components": 1}
AWKWARD = [
    "<script>document.title='ran'</script>",
    "$x$ and $\\nonsense{$",
    "_hidden",
    "=1+1",
    "体重 वज़न",
    '"><img src=x onerror="document.title=\'ran\'">',
    "w" * 500,
]


def build(n=120, c=3, d=4, *, columns=None, levels=None, gaps=0.05, **parts):
    """Row r is in cluster r % c, which is 8 higher in column (cluster % d); every tenth is between.

    `levels` adds a category column, "kind", with one level for each cluster.
    """
    rng = np.random.default_rng(0)
    columns = columns or [f"x{j}" for j in range(d)]
    d = len(columns)
    labels = np.arange(n) % c
    centres = 100 + 8 * np.eye(d)[np.arange(c) % d]
    x = centres[labels] + rng.normal(size=(n, d))
    observed = np.where(rng.random((n, d)) < gaps, np.nan, x)
    frames = [
        pl.DataFrame(array, schema=columns, orient="row", nan_to_null=True)
        for array in (observed, x, centres)
    ]
    if levels:
        kinds = pl.Series("kind", levels)
        extras = (kinds.gather(labels), kinds.gather(labels), kinds)
        frames = [frame.with_columns(extra) for frame, extra in zip(frames, extras, strict=True)]
    memberships = np.full((n, c), 0.1 / c)
    memberships[np.arange(n), labels] += 0.9
    defaults = {
        "source": "table.csv",
        "method": "mixture",
        "values": frames[0],
        "filled": frames[1],
        "centres": frames[2],
        "memberships": memberships,
        "labels": labels,
        "status": pl.Series(["between"] + ["clear"] * 9).gather(np.arange(n) % 10),
    }
    return Findings(**(defaults | parts))


def estimates(f):
    """A mean for each of the first number columns, and 3 levels for each column of the others."""
    levels = AWKWARD[:2] + AWKWARD[-1:]
    names = [(name, None) for name in f.columns[:3]]
    names += [(name, level) for name in f.columns[3:20] for level in levels]
    figures = {"standard_error": 0.05, "low": 0.2, "high": 0.4, "p_value": 0.02}
    lines = [
        {"cluster": i, "column": name, "level": level}
        | ({"probability": 0.3} if level else {"mean": f.centres[i, f.columns.index(name)]})
        for i in range(f.n_clusters)
        for name, level in names
    ]
    schema = {"cluster": int, "column": str, "level": str, "mean": float, "probability": float}
    return pl.DataFrame(lines, schema).with_columns(**figures)


def complete(findings):
    """The same findings with every optional part, and rows of every status."""
    f, n = findings, len(findings.labels)
    labels = f.labels.copy()
    labels[4], odd = -1, np.arange(n) == 1
    criteria = {"rows": n, "log_likelihood": -50.0, "parameters": 9, "relative_entropy": 0.8}
    criteria |= dict.fromkeys(("aic", "bic", "icl", "sabic"), 130.0) | {"smallest_cluster": 0.3}
    criteria |= {"g2": 20.0, "df": 54, "starts": 20, "replicated": 4, "blrt_p": 0.02}
    criteria |= {"problem": None}
    alike = np.eye(f.n_clusters).ravel()
    interval = {"low": 0.1, "high": 2.0, "p_value": 0.03}
    return replace(
        f,
        labels=labels,
        status=f.status.clone().scatter([1, 2, 3, 4], ["outlier", "sparse", "disputed", "empty"]),
        reasons=Reasons(
            np.where(odd, 4.0, 0.4),
            odd,
            np.where(odd[:, None], [0, -1, -1], -1),
            pl.Series([f"{f.columns[0]} is 9 (expected 1)" if own else None for own in odd]),
        ),
        timeline=Timeline(f.columns[0], 19_000 + np.arange(n) / 24, True),
        identifier=pl.int_range(n, eager=True).cast(pl.String).rename("id"),
        stability=np.full(f.n_clusters, 0.9),
        count_scores=CountScores("BIC", {1: -9.0, f.n_clusters: -2.0, 400: -3.0}, 400),
        fill_errors={name: FillError(0.2, 0.5) for name in f.columns},
        indices={"xie_beni": 0.25, "dunn_index": float("nan")},
        given_labels=GivenLabels("class", pl.Series(f.names).gather(f.labels), 0.97, 0.8),
        bounded={f.columns[0]: f.values.to_series(0).is_null().to_numpy() & (labels == 0)},
        treatment=Treatment(
            dict.fromkeys(f.columns, "count"),
            transforms={f.columns[0]: "log"},
            origins={f.columns[0]: -1.0},
            heaps={f.columns[0]: [0.0]},
            low_gaps=f.columns[:1],
        ),
        relevance=dict.fromkeys(f.columns, 1 / len(f.columns)),
        weights=dict.fromkeys(f.columns, 0.25),
        left_out={"Region": "the same value in every row"},
        notices=["Read as UTF-8."],
        command="gapmeans fit table.csv",
        fitting=Fitting(settings=SETTINGS, n_draws=5),
        statistics=criteria,
        count_table=pl.DataFrame({"count": [1, f.n_clusters], "score": [-9.0, -2.0], **criteria}),
        profile=estimates(f),
        outcomes=estimates(f),
        contrasts=estimates(f)
        .select("column", "level", "cluster")
        .with_columns(other=0, difference=1.0, **interval),
        covariates=pl.DataFrame({"cluster": 1, "term": f.columns, "odds_ratio": 1.5, **interval}),
        classification=pl.DataFrame(dict.fromkeys(("mean_membership", "expected_rows"), alike)),
        residuals=pl.DataFrame({"column": f.columns, "other": f.columns[::-1], "residual": 5.0}),
    )


def awkward():
    """Markup, mathtext and long or non-Latin words in every place that takes a user's text."""
    text = " ".join(AWKWARD)
    f = complete(build(c=7, columns=AWKWARD, levels=AWKWARD, class_names=AWKWARD))
    return replace(
        f,
        source=text,
        identifier=pl.Series(AWKWARD[0], [AWKWARD[5]] * f.n_rows),
        given_labels=replace(f.given_labels, column=AWKWARD[0]),
        count_scores=replace(f.count_scores, name=AWKWARD[1]),
        weights_column=AWKWARD[0],
        left_out=dict.fromkeys(AWKWARD, text),
        notices=AWKWARD,
        command=text,
        profiles=True,
    )
