"""Counts, profiles and outcomes, against plain formulas, SciPy and simulated truth."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
QUICK = {"n_init": 2, "tune_fills": False}


def two_groups(n, distance, seed=0):
    rng = np.random.default_rng(seed)
    group = (np.arange(n) % 5 < 2).astype(int)
    x = rng.normal(size=(2, n)) + distance * group
    return pl.DataFrame({"a": x[0], "b": x[1], "y": 2.0 * group + rng.normal(size=n)}), group


def answers(n, seed=0):
    rng = np.random.default_rng(seed)
    chances = np.where(np.arange(n) % 5 < 2, 0.85, 0.2)[:, None]
    return pl.DataFrame(1 * (rng.random((n, 5)) < chances), list("pqrst"), orient="row")


def line(table, cluster, column, level=None):
    found = table.filter(pl.col("level").eq_missing(level), cluster=cluster, column=column)
    return found.row(0, named=True)


@pytest.mark.parametrize("method", ["mixture", "pds-fcm"])
def test_far_clusters_have_the_textbook_figures(method):
    table, group = two_groups(100, 40)
    rng = np.random.default_rng(1)
    a, b = table["a"].to_numpy() + 1e9, np.where(np.arange(100) % 7, table["b"], np.nan)
    kind, y = rng.choice(["m", "n", "o"], 100), table["y"].to_numpy() * (1 + group)
    died = 1.0 * (rng.random(100) < 0.3 + 0.3 * group)
    table = table.with_columns(a=a, b=b, y=y, kind=kind, also=kind, died=died)
    result = gm.cluster(table, 2, method=method, describe="y,also,died")
    for i in (0, 1):
        own, found = b[(group == i) & (b == b)], line(result.profile, i, "b")
        assert found["observed"] == len(own)
        assert found["mean"] == pytest.approx(own.mean(), abs=stats.sem(own) / 4)
        own, found = a[group == i] - 1e9, line(result.profile, i, "a")
        places = [found[name] - 1e9 for name in ("mean", "low", "high", "median")]
        interval = stats.ttest_1samp(own, 0).confidence_interval()
        assert places == pytest.approx([own.mean(), *interval, np.median(own)], abs=1e-4)
        spreads = found["deviation"], found["standard_error"]
        assert spreads == pytest.approx((own.std(ddof=1), stats.sem(own)), rel=1e-3)
        quartiles = np.quantile(own, [0.25, 0.75], method="averaged_inverted_cdf") + 1e9
        assert [found["lower_quartile"], found["upper_quartile"]] == pytest.approx(quartiles, 1e-13)
        hits = kind[group == i] == "n"
        wilson = stats.binomtest(hits.sum(), len(hits)).proportion_ci(method="wilson")
        for found in (line(result.profile, i, "kind", "n"), line(result.outcomes, i, "also", "n")):
            assert found["probability"] == pytest.approx(hits.mean(), abs=1e-4)
            assert (found["low"], found["high"]) == pytest.approx(wilson, abs=0.01)
    welch = stats.ttest_ind(y[group == 0], y[group == 1], equal_var=False)
    found = line(result.outcomes, 0, "y")
    assert found["statistic"] == pytest.approx(welch.statistic**2, rel=1e-3)
    assert np.log(found["p_value"]) == pytest.approx(np.log(welch.pvalue), rel=1e-3)
    for cells, found in ((kind, ("also", "m")), (died, ("died",))):
        tallies = stats.contingency.crosstab(group, cells).count
        pearson = stats.chi2_contingency(tallies, correction=False)
        assert line(result.outcomes, 1, *found)["p_value"] == pytest.approx(pearson.pvalue)


def test_outcomes_are_the_bch_means_and_do_not_steer_the_fit():
    table, _ = two_groups(3000, 1.7)
    result = gm.cluster(table, 2, describe="y", **QUICK)
    u, z, y = result.findings.memberships, result.findings.labels, table["y"].to_numpy()
    assert np.array_equal(u, gm.cluster(table.drop("y"), 2, **QUICK).model.memberships_)
    weights = np.linalg.inv(u.T @ np.eye(2)[z] / u.sum(axis=0)[:, None])[z]
    assert result.outcomes["mean"].to_numpy() == pytest.approx(y @ weights / weights.sum(axis=0))
    plain = result.outcomes["uncorrected"].to_numpy()
    assert plain == pytest.approx([y[z == 0].mean(), y[z == 1].mean()])
    assert np.ptp(plain) < 1.65 and np.ptp(result.outcomes["mean"].to_numpy()) > 1.85
    summary = " ".join(result.summary().split())
    misplaced = int(summary.split("expect about ")[1].split("%")[0]) / 100
    assert misplaced == pytest.approx(np.mean(z != (np.arange(3000) % 5 < 2)), abs=0.03)
    assert "2 overlapping" in summary


def test_standard_errors_match_the_scatter_where_clusters_overlap():
    """Errors that took the memberships as known would be about half as large."""
    means, errors = [], []
    for seed in range(60):
        table = two_groups(600, 1.8, seed)[0]
        result = gm.cluster(table, 2, describe="y", structure="shared", tol=1e-6, **QUICK)
        both = pl.concat([result.profile, result.outcomes], how="diagonal").sort("column", "mean")
        means.append(both["mean"])
        errors.append(both["standard_error"])
    ratios = np.mean(errors, axis=0) / np.std(means, axis=0, ddof=1)
    assert 0.85 < ratios.mean() < 1.2 and ratios.min() > 0.75


def test_the_criteria_of_latent_classes():
    table = answers(500)
    result, x = gm.cluster(table, **QUICK), table.to_numpy()
    counts = result.counts.drop_nulls("bic")
    assert counts["parameters"].to_list() == [6 * count - 1 for count in counts["count"]]
    assert counts["count"][counts["bic"].arg_min()] == counts.filter("chosen")["count"].item() == 2
    one = stats.bernoulli.logpmf(x, x.mean(axis=0)).sum()
    assert counts["bic"][0] == pytest.approx(5 * np.log(500) - 2 * one, abs=0.01)

    given = gm.cluster(table, 2, **QUICK)
    found, u = given.counts.row(0, named=True), given.model.memberships_
    chances = given.profile.filter(level="1")["probability"].to_numpy().reshape(2, 1, 5)
    likelihood = np.log(u.mean(axis=0) @ stats.bernoulli.pmf(x, chances).prod(axis=2)).sum()
    entropy = stats.entropy(u, axis=1).sum()
    assert given.counts["fit"].to_list() == ["final"]
    assert counts["fit"].to_list()[:3] == ["full", "final", "full"]
    assert found["aic"] == pytest.approx(22 - 2 * likelihood, abs=1)
    assert found["icl"] == pytest.approx(found["bic"] + 2 * entropy)
    assert found["relative_entropy"] == pytest.approx(1 - entropy / 500 / np.log(2))
    assert chances[:, 0].mean(axis=1) == pytest.approx([0.2, 0.85], abs=0.03)


def test_c_means_has_scores_and_no_likelihood():
    result = gm.cluster(two_groups(60, 9)[0], method="pds-fcm")
    assert dict(result.counts["count", "score"].rows()) == result.model.count_scores_
    assert not result.counts["bic"].count() and "fuzzy silhouette" in result.methods()


def test_what_cannot_be_estimated_is_blank():
    table, group = two_groups(80, 30)
    half = np.where(group, np.nan, table["y"])
    table = table.with_columns(c=half, half=half, never=np.full(80, np.nan), same=1.5)
    table[3, "a"] = 1e12
    result = gm.cluster(table, 2, ignore="y", describe="half,never,same", **QUICK)
    assert abs(line(result.profile, 0, "a")["mean"]) < 0.5
    for unseen in (line(result.profile, 1, "c"), line(result.outcomes, 1, "half")):
        assert (unseen["observed"], unseen["mean"], unseen["low"]) == (0, None, None)
    assert line(result.outcomes, 0, "half")["mean"] == pytest.approx(np.nanmean(half), abs=1e-3)
    assert line(result.outcomes, 0, "half")["p_value"] is None
    assert line(result.outcomes, 0, "never")["mean"] is None
    assert line(result.outcomes, 0, "same")["mean"] == 1.5
    assert line(result.outcomes, 0, "same")["p_value"] in (None, pytest.approx(1))
    assert "Outcomes by cluster" in result.summary()
