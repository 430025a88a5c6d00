"""What a reader of the report sees first, and what is never out of view."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from results.report.builder import build, complete

import gapmeans as gm
from gapmeans.results.diagnostics.findings import Rules
from gapmeans.results.report.page import render


@pytest.fixture(scope="module")
def result():
    rng, kind = np.random.default_rng(0), np.arange(200) % 2
    table = {
        "joined": 2003 + 12 * kind + rng.integers(-4, 5, 200),
        "mass": rng.normal(2000 + 900 * kind, 150).round(),
        "town": rng.choice(["a", "b", "c", "d"], 200),
        "rating": rng.integers(1, 4, 200) + kind,
        "born": 1970 + 10 * kind + rng.integers(-9, 10, 200),
    }
    return gm.cluster(pl.DataFrame(table), 2, describe="born", n_init=2, tune_fills=False)


def test_years_print_as_years(result):
    text = result.summary()
    assert re.search(r"ate joined \(201[45] against 2009 overall\)", text)
    assert re.search(r"born +19[78]\d", text) and re.search(r"mass \(2,[89]\d\d against 2,4", text)


def test_only_ordered_levels_are_joined(result):
    lines = [line for line in gm.plot.items(result).lines if line.get_marker() == "o"]
    lines = [line for line in lines if len(line.get_ydata()) > 1]  # The others are the key's.
    for line in lines:
        runs = np.split(line.get_ydata(), np.flatnonzero(np.isnan(line.get_ydata())))
        assert [np.isfinite(run).sum() for run in runs] == [1, 1, 1, 1, 4]
    assert len(lines) == 2


def test_the_clusters_come_first_and_the_best_lines_stay_in_view():
    f = complete(build(columns=[f"x{j}" for j in range(20)], levels=["a", "b", "c"]))
    last = f.columns[19]

    def best_last(table, name):
        return table.with_columns(p_value=pl.when(pl.col(name) == last).then(1e-9).otherwise(0.5))

    count = f.n_clusters
    f = replace(
        f,
        rules=Rules(
            [0], [["x0 is <b>"]], [9], np.full(count + 1, 0.5), np.ones(count, bool), False
        ),
        outcomes=best_last(f.outcomes, "column"),
        contrasts=best_last(f.contrasts, "column"),
        covariates=best_last(f.covariates, "term"),
        relevance=dict.fromkeys(f.columns, 0.01) | {last: 0.8},
    )
    sections = dict(re.findall(r'<section id="([^"]+)">(.*?)</section>', render(f), re.S))
    assert [*sections][:4] == ["clusters", "heatmap", "map", "rules"]
    assert (
        "No short set of rules is faithful" in sections["rules"] and "<b>" not in sections["rules"]
    )
    for name, tables in (("outcomes", 2), ("covariates", 1), ("columns", 1)):
        shown = re.sub("<details>.*?</details>", "", sections[name], flags=re.S).split("<table")[1:]
        assert "<details>" in sections[name] and [last in part for part in shown] == [True] * tables
