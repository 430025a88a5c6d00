"""Odds ratios, contrasts, residuals, the classification table, and the counts compared."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from samples import blobs
from scipy import stats
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_iris

import gapmeans as gm
from gapmeans.results.report.model_words import SENTENCES

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
PLAIN = {"method": "latent-class", "use": "q*", "n_init": 2}


def survey(n=600, apart=0.5, width=6, seed=0):
    """Items coded 1 and 2. The second class has the log odds −0.5 + age + 0.7·town."""
    rng = np.random.default_rng(seed)
    age, town = rng.normal(size=n), rng.random(n) < 0.4
    second = rng.random(n) < expit(-0.7 + age + 0.7 * town)
    answers = rng.random((n, width)) < 0.5 + apart * (second[:, None] - 0.5)
    table = pd.DataFrame(1 + answers).add_prefix("q")
    outcome = second + rng.normal(size=n)
    return table.assign(age=age, home=np.where(town, "town", "farm"), outcome=outcome)


def test_with_no_row_in_doubt_the_odds_ratios_are_a_logistic_regressions():
    table = survey(apart=0.9, width=12)
    result = gm.cluster(table, 2, covariates="age,home", **PLAIN)
    design = sm.add_constant(np.column_stack([table["age"], table["home"] == "town"]))
    peer = sm.Logit(result.rows["cluster"], design).fit(disp=0, cov_type="HC0")
    assert result.covariates["term"].tolist() == ["(intercept)", "age", "home: town"]
    assert_allclose(result.covariates["coefficient"], peer.params, atol=1e-3)
    assert_allclose(result.covariates["standard_error"], peer.bse, rtol=0.01)
    assert_allclose(result.covariates[["low", "high"]], np.exp(peer.conf_int()), rtol=0.01)


def test_corrected_coefficients_are_stepmixs():
    from stepmix import StepMix

    table = survey()
    ours = gm.cluster(table, 2, covariates="age", **PLAIN).covariates["coefficient"]
    newton = {"method": "newton-raphson", "lr": 1, "max_iter": 5}
    steps = {"n_steps": 3, "correction": "ML", "assignment": "modal", "structural_params": newton}
    peer = StepMix(2, measurement="binary", structural="covariate", **steps, random_state=0)
    peer.set_params(verbose=0, progress_bar=0).fit(table.filter(like="q") - 1, table[["age"]])
    found = peer.get_parameters()
    first, second = found["structural"]["beta"][np.argsort(-found["weights"])]
    assert_allclose(ours, second - first, atol=0.01)


def test_odds_ratios_and_contrasts_honour_subjects_and_weights():
    table, asked = survey(300), {"covariates": "age", "describe": "outcome"} | PLAIN
    once = gm.cluster(table, 2, **asked)
    thrice = gm.cluster(pd.concat([table.reset_index()] * 3), 2, id="index", **asked)
    counts = np.where(table["age"] > 0, 3, 1)
    weighted = gm.cluster(table.assign(w=counts), 2, weights="w", **asked)
    repeated = gm.cluster(table.loc[table.index.repeat(counts)], 2, **asked)
    for name, figure in (("covariates", "coefficient"), ("contrasts", "difference")):
        tables = [getattr(own, name) for own in (once, thrice, weighted, repeated)]
        assert_allclose(tables[1]["standard_error"], tables[0]["standard_error"], rtol=0.05)
        assert_allclose(tables[2][figure], tables[3][figure], atol=2e-3)
        assert (tables[2]["standard_error"] > 1.3 * tables[3]["standard_error"]).all()


def test_awkward_covariates_get_a_clear_word():
    table = survey(apart=0.9, width=12)
    table["side"] = np.where(table.filter(like="q").mean(axis=1) > 1.5, "left", "right")
    table["months"] = 12 * table["age"]
    table.loc[:9, "age"] = np.nan
    separated = gm.cluster(table, 2, covariates="side", **PLAIN)
    assert separated.covariates["odds_ratio"].isna().all()
    assert any("perfectly separated" in text and "side" in text for text in separated.notices)
    result = gm.cluster(table, 2, covariates="age,months", **PLAIN)
    assert result.covariates["odds_ratio"].isna().tolist() == [False, False, True]
    said = " ".join(result.summary().split())
    assert "leave out 10 of 600 rows" in said and "No odds ratio is given for 'months'" in said
    table["place"] = [f"p{i % 150}" for i in range(600)]
    with pytest.raises(gm.InputError, match="149 of them from 'place'"):
        gm.cluster(table, 2, covariates="place", **PLAIN)


def test_with_no_row_in_doubt_a_contrast_is_welchs():
    table = survey(apart=0.9, width=12)
    table["outcome"] = np.random.default_rng(1).normal(size=600)
    result = gm.cluster(table, 2, describe="outcome,home", **PLAIN)
    first, second = (own for _, own in table.groupby(result.rows["cluster"])["outcome"])
    peer, line = stats.ttest_ind(second, first, equal_var=False), result.contrasts.iloc[0]
    assert (line["cluster"], line["other"], len(result.contrasts)) == (1, 0, 3)
    assert_allclose([line["low"], line["high"]], peer.confidence_interval(), atol=2e-3)
    assert line["p_value"] == pytest.approx(peer.pvalue, abs=0.01)


def test_residuals_are_pearsons_and_name_the_related_pair():
    table = survey(1500)
    table["q5"] = np.where(np.random.default_rng(1).random(1500) < 0.3, table["q4"], table["q5"])
    result = gm.cluster(table, 2, **PLAIN)
    model, found = result.model, result.residuals.set_index(["column", "other"])["residual"]
    chances = model.cluster_centers_ - 1
    for a, b in itertools.combinations(range(6), 2):
        first, second = (np.column_stack([1 - chances[:, j], chances[:, j]]) for j in (a, b))
        expected = 1500 * (model.weights_[:, None] * first).T @ second
        observed = pd.crosstab(table[f"q{a}"], table[f"q{b}"]).to_numpy()
        chi2 = ((observed - expected) ** 2 / expected).sum()
        assert found[f"q{a}", f"q{b}"] == pytest.approx(chi2, abs=0.01)
    assert found.index[0] == ("q4", "q5")


@pytest.mark.parametrize("settings", [{"method": "latent-class"}, {"structure": "diagonal"}])
def test_residuals_of_numbers_find_what_the_model_leaves_out(settings):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(800, 5)), columns=list("abcde"))
    table["b"] += 0.4 * table["a"]
    table["kind"] = np.where(table["c"] + 2 * rng.normal(size=800) > 0, "x", "y")
    table[list("abcde")] += 6.0 * (rng.random((800, 1)) < 0.5)
    found = gm.cluster(table, 2, n_init=2, **settings).residuals
    assert {*zip(found["column"][:2], found["other"][:2], strict=True)} == {
        ("a", "b"),
        ("c", "kind"),
    }
    assert found["residual"][1] > 30 and 0.3 < found["residual"][2:].mean() < 2


def test_the_classification_table_sums_the_memberships():
    result = gm.cluster(survey(), 2, **PLAIN)
    groups = result.rows.groupby("cluster")[["membership_0", "membership_1"]]
    table = result.classification
    assert_allclose(table["expected_rows"], groups.sum().to_numpy().ravel())
    assert_allclose(table["mean_membership"], groups.mean().to_numpy().ravel())
    assert_allclose(table.groupby("cluster")["share_of_cluster"].sum(), 1)


def test_items_coded_1_and_2_are_described_as_shares():
    text = gm.cluster(survey(), 2, **PLAIN).clusters["description"]
    assert "mostly 1 (7" in text[0] and "mostly 2 (7" in text[1]


@pytest.mark.parametrize("k", [None, range(1, 4)])
def test_every_printed_bic_is_of_a_model_that_can_be_stated(k):
    table = pd.DataFrame(blobs(200, 3, 3)[0]).add_prefix("x")
    table["x0"] = np.exp(table["x0"] / 3)
    result = gm.cluster(table, k, n_init=3)
    printed = result.counts.dropna(subset="bic")
    stated = result.model.settled() if k is None else gm.FuzzyMixture(n_init=3, random_state=0)
    assert len(printed) >= 3 and printed["fit"].tolist().count("final") == 1
    for count, bic in zip(printed["count"], printed["bic"], strict=True):
        assert stated.set_params(n_clusters=count).fit(table).bic(table) == pytest.approx(bic)


@pytest.mark.parametrize("table", [load_iris().data, load_breast_cancer().data[:200, :8]])
def test_the_summary_says_so_where_another_count_has_a_lower_bic(table):
    result = gm.cluster(table, n_init=2)
    lowest = result.counts.sort("bic", nulls_last=True)["chosen"][0]
    assert ("BIC is lower by" in " ".join(result.summary().split())) == (not lowest)


def test_the_methods_paragraph_leaves_out_no_setting():
    elsewhere = {"n_clusters", "criterion", "bootstrap", "scale", "kinds", "gaps", "random_state"}
    not_the_model = {"tune_fills", "max_iter", "tol", "n_jobs"}
    assert {*itertools.chain(*SENTENCES), *elsewhere, *not_the_model} == {
        *gm.FuzzyMixture().get_params()
    }
    table = pd.DataFrame(blobs(150, 4, 3)[0]).add_prefix("x")
    table["x1"], table.loc[:2, "x0"] = np.exp(table["x1"] / 3), [900, -800, 700]
    text = gm.cluster(table, temperature=1.5, shrinkage=2, log_columns=["x1"], n_init=2).methods()
    for words in (
        "temperature of 1.5",
        "shrinkage 2",
        "ln(x1)",
        "variable (3)",
        "3 rows with many",
        "with a score of",
    ):
        assert words in text


def test_the_bootstrap_is_refused_where_rows_are_not_alike_and_independent():
    table = survey(100).assign(w=np.arange(100) + 1, who=np.arange(100) // 2)
    for option in ({"weights": "w"}, {"id": "who"}):
        with pytest.raises(gm.InputError, match="does not hold"):
            gm.cluster(table, range(1, 3), bootstrap=5, **option, **PLAIN)


def test_a_latent_class_model_is_saved_with_its_settings(tmp_path):
    table = survey().assign(size=np.random.default_rng(0).lognormal(size=600))
    asked = PLAIN | {"use": "q*,size", "log_columns": ["size"]}
    result = gm.cluster(table, range(1, 3), out=tmp_path, **asked)
    model = gm.load(tmp_path / "model.json")
    assert (model.dof_, model.log_likelihood_) == (np.inf, result.model.log_likelihood_)
    assert_allclose(model.predict_proba(table), result.model.memberships_)
    assert model.apply(table, covariates="age").covariates["p_value"][1] < 0.001
