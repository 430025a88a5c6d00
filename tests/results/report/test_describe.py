import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from results.report.builder import build, complete

from gapmeans.results.diagnostics.findings import CountScores, RowCounts, Treatment
from gapmeans.results.report import describe, summary
from gapmeans.results.report.doubts import rows_to_check
from gapmeans.results.report.projection import project


def with_wild_cell(f):
    column = f.filled["x0"].clone().scatter(1, 1e12)
    values, filled = f.values.with_columns(column), f.filled.with_columns(column)
    return replace(f, values=values, filled=filled, status=f.status.clone().scatter(1, "outlier"))


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (5076.2, 800, "5,076"),
        (-0.04567, None, "−0.0457"),
        (1000.123, 0.05, "1,000.123"),
        (-1e-17, 1, "0.000"),
        (3e15, None, "3e+15"),
        (float("nan"), None, "–"),
    ],
)
def test_numbers_show_the_digits_that_matter(value, spread, text):
    assert describe.number(value, spread) == text


def test_percent_never_rounds_to_none_or_all():
    shares = (0, 0.001, 0.5, 0.999, 1)
    assert [describe.percent(share) for share in shares] == ["0%", "<1%", "50%", ">99%", "100%"]


def test_clusters_are_described_in_original_units():
    text = describe.describe_cluster(build(levels=["a", "b", "c"]), 1, most=2)
    assert "kind always b (100% against 33% overall)" in text
    assert re.search(r"high x1 \(10(7\.9|8\.[01]) against 102\.", text.lower())


def test_a_wild_cell_does_not_change_the_profile():
    f = build(gaps=0)
    wild = describe.profile(with_wild_cell(f)).scores
    np.testing.assert_allclose(wild, describe.profile(f).scores, atol=0.05)


def test_a_column_that_was_never_observed_describes_nothing():
    f = build()
    f = replace(f, values=f.values.with_columns(x3=pl.lit(None, pl.Float64)), applied=True)
    assert "x3" not in " ".join(describe.describe_cluster(f, i) for i in range(f.n_clusters))


def test_an_applied_model_counts_the_clusters_that_this_table_has():
    f = build(n=2, gaps=0, applied=True, reference={f"x{j}": (100.0, 4.0) for j in range(4)})
    assert summary.verdict(f).headline == "2 rows matched to 2 of 3 saved clusters"
    assert "No row fell into cluster 2" in summary.verdict(f).text


def test_row_profiles_are_told_by_peak_and_trough():
    f = build(profiles=True)
    f = replace(f, centres=(f.centres - 102) / 3.5)
    assert describe.describe_cluster(f, 1, 2).startswith("Very high at x1 (+1.7 sd); low at")
    z = describe.standardised(f, f.filled)
    np.testing.assert_allclose(z.std(axis=1), 1)


@pytest.mark.parametrize(
    ("parts", "headline", "weak", "words"),
    [
        ({}, "3 clusters", False, "given, not tested"),
        ({"stability": np.full(3, 0.9)}, "3 clear, stable clusters", False, "stability is 0.90"),
        (
            {"stability": np.array([0.9, 0.4, 0.9])},
            "3 partly stable clusters",
            True,
            "Cluster 1 changes",
        ),
        ({"status": pl.Series(["clear", "between"] * 60)}, "3 unclear clusters", True, "Only 50%"),
        ({"c": 1, "has_clusters": False}, "No clear clusters", True, "single group"),
    ],
)
def test_the_verdict_is_honest(parts, headline, weak, words):
    verdict = summary.verdict(build(**parts))
    assert (verdict.headline, verdict.weak) == (headline, weak)
    assert words in verdict.text


def test_a_sample_speaks_for_the_whole_table():
    f = build(
        counts=RowCounts(
            12_000, [6000, 4000, 2000], {"clear": 10_800, "between": 1200}, np.full((2, 4), 600)
        ),
        row_numbers=np.arange(120) * 100,
    )
    assert "12,000 rows" in summary.verdict(f).text
    (between,) = rows_to_check(f)
    assert between.count == 1200
    assert [row.number for row in between.rows[:2]] == [1, 1001]


def test_clusters_that_follow_the_gaps_are_called_out():
    f = build(gaps=0.2)
    assert not summary.gap_pattern(f).follows
    assert summary.gap_pattern(build(gaps=0)) is None
    holed = f.filled["x3"].clone().scatter(np.flatnonzero(f.labels == 2), None)
    verdict = summary.verdict(replace(f, values=f.values.with_columns(holed)))
    assert verdict.weak
    assert "Cluster 2 largely follows the pattern of gaps: x3 is missing in 100%" in verdict.text


@pytest.mark.parametrize(("d", "gaps"), [(500, 0.3), (10_000, 0.1)])
def test_random_gaps_in_a_wide_table_are_not_a_pattern(d, gaps):
    assert summary.gap_pattern(build(n=60, d=d, gaps=gaps)).strength < 0.25


def test_rows_to_check_carry_their_evidence():
    reasons = {r.status: r.rows[0] for r in rows_to_check(complete(build()))}
    assert reasons["outlier"].evidence == "score 4.0: x0 is 9 (expected 1)"
    assert reasons["disputed"].evidence == "labelled 0"
    assert (reasons["empty"].number, reasons["empty"].cluster) == (5, "–")


def test_the_map_separates_clusters_despite_noise_columns_and_a_wild_cell():
    f = with_wild_cell(build(n=300, d=20))
    view = project(f)
    centres = np.array([np.median(view.points[f.labels == i], axis=0) for i in range(3)])
    nearest = np.linalg.norm(view.points[:, None] - centres, axis=2).argmin(axis=1)
    assert (nearest == f.labels).mean() > 0.98
    assert np.abs(view.points).max() < 6


def test_the_map_of_a_big_table_keeps_its_smallest_cluster():
    labels = np.arange(50_000) % 2
    labels[77] = 2
    rows = project(build(n=50_000, labels=labels)).rows
    assert 77 in rows
    assert len(rows) < 1600


def test_descriptions_lead_with_what_matters_and_omit_the_rest():
    def told(**relevance):
        return [trait.column for trait in describe.traits(build(relevance=relevance), 0)]

    assert told()[0] == "x0"
    assert told(x0=0.02, x1=0.9, x2=0.08, x3=0.0) == ["x1", "x0", "x2"]
    assert told(x0=0.0, x1=1.0, x2=0.0, x3=0.0) == ["x1"]
    f = build(relevance={"x0": 0.0, "x1": 0.0, "x2": 0.0, "x3": 1.0})
    assert describe.describe_cluster(f, 0).endswith("in every column that matters.")
    assert describe.profile(f).telling[0] == 3


def test_the_headline_says_when_one_column_is_the_whole_split():
    shared = build(relevance={"x0": 0.6, "x1": 0.4, "x2": 0.0, "x3": 0.0})
    assert summary.verdict(shared).headline == "3 clusters"
    sole = replace(shared, relevance={"x0": 0.01, "x1": 0.99, "x2": 0.0, "x3": 0.0})
    assert summary.verdict(sole).headline == "3 clusters, split by x1 alone"
    assert summary.verdict(build(d=1, relevance={"x0": 1.0})).headline == "3 clusters"


def test_the_headline_says_when_clusters_follow_gaps_that_tell_nothing_of_the_values():
    f = build(gaps=0)
    holes = f.labels == 0
    f = replace(f, values=f.values.with_columns(f.values["x1"].set(pl.Series(holes), None)))
    assert summary.verdict(f).headline == "3 clusters, largely following the gaps"
    assert summary.verdict(replace(f, bounded={"x1": holes})).headline == "3 clusters"
    low = replace(f, treatment=Treatment(low_gaps=["x1"]))
    assert summary.verdict(low).headline == "3 clusters"


@pytest.mark.parametrize("why", ["bounded", "low"])
def test_means_are_not_biased_by_cells_that_were_too_low_to_see(why):
    whole = build(gaps=0)
    unseen = whole.values["x0"] < 100.5
    f = replace(whole, values=whole.values.with_columns(whole.values["x0"].set(unseen, None)))
    true = whole.values["x0"].to_numpy()[whole.labels == 1].mean()
    assert describe.profile(f).typical[1, 0] > true + 0.5
    told = {"bounded": {"x0": unseen.to_numpy()}, "low": Treatment(low_gaps=["x0"])}[why]
    f = replace(f, **{"bounded" if why == "bounded" else "treatment": told})
    assert describe.profile(f).typical[1, 0] == pytest.approx(true)


@pytest.mark.parametrize(
    ("reruns", "said"),
    [([3, 3, 3, 3], "is firm: 4 reruns"), ([3, 4, 3, 2], "chose 2, 3, 3 and 4.")],
)
def test_the_verdict_says_how_firm_the_count_is(reruns, said):
    f = build(count_scores=CountScores("BIC", {2: 1.0, 3: 2.0}, 2, reruns))
    assert said in summary.verdict(f).text


def test_overlap_is_told_from_probabilities_alone():
    memberships = np.tile([[0.7, 0, 0.3], [0, 1, 0], [0.3, 0, 0.7]], (40, 1))
    f = build(memberships=memberships, stability=np.full(3, 0.9), probabilistic=True)
    verdict = summary.verdict(f)
    assert verdict.headline == "3 overlapping, stable clusters"
    assert "20% of rows to be misplaced, most often between 0 and 2" in verdict.text
    assert "overlap" not in summary.verdict(replace(f, probabilistic=False)).text


def test_a_column_of_0_and_1_is_described_by_its_shares():
    yes = pl.DataFrame({"x0": 1.0 * (np.arange(120) % 3 > 0)})
    f = build(d=1, values=yes, filled=yes, treatment=Treatment({"x0": "binary"}))
    assert describe.describe_cluster(f, 0) == "x0 always 0 (100% against 33% overall)."
    assert describe.describe_cluster(f, 1) == "x0 always 1 (100% against 67% overall)."


def test_clusters_are_not_clear_if_a_rerun_chose_another_count():
    def headline(reruns):
        counts = CountScores("support", {2: 0.2, 3: 0.8}, 2, reruns)
        return summary.verdict(build(count_scores=counts, stability=np.full(3, 0.9))).headline

    assert headline([3, 3, 3, 3]) == "3 clear, stable clusters"
    assert headline([3, 3, 3, 4]) == "3 stable clusters"
