"""Tests and errors under survey weights, and where a subject has several rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from invented import three_groups, words

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
QUICK = {"n_init": 2, "tune_fills": False}


@pytest.mark.parametrize(("share", "heavy"), [(0.05, 5.0), (0.1, 3.0)])
def test_weights_that_follow_an_outcome_do_not_make_it_significant(share, heavy):
    table, _, rng = three_groups(1500)
    model, p_values = gm.cluster(table, 3, **QUICK).model, []
    for _ in range(100):
        young = rng.random(1500) < share
        asked = table.assign(age=np.where(young, "young", "older"), w=np.where(young, heavy, 1))
        p_values.append(model.apply(asked, weights="w", describe="age").outcomes["p_value"][0])
    assert np.mean(np.less(p_values, 0.05)) <= 0.09 and np.mean(np.less(p_values, 0.5)) > 0.35


def test_a_real_difference_is_still_found_under_weights():
    table, group, rng = three_groups(900)
    young = rng.random(900) < np.where(group == 0, 0.25, 0.08)
    table = table.assign(age=np.where(young, "young", "older"), w=np.where(young, 3.0, 1))
    assert gm.cluster(table, 3, weights="w", describe="age", **QUICK).outcomes["p_value"][0] < 1e-4


@pytest.mark.parametrize("seed", range(2))
def test_corrected_probabilities_are_probabilities(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=500)
    table = pd.DataFrame(rng.normal(size=(500, 2)) + 1.6 * group[:, None], columns=["a", "b"])
    table["town"] = np.where(group, "east", rng.choice(["north", "south", "west"], 500))
    chances = gm.cluster(table, 2, describe="town", **QUICK).outcomes
    assert chances["probability"].between(0, 1).all()
    assert chances.groupby("cluster")["probability"].sum().tolist() == pytest.approx([1, 1])


def visits(counts, seed=0, apart=2.5):
    """Patients with so many visits each, and 40 coins that were thrown once a patient."""
    rng, patient = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    levels = rng.normal(0, 0.8, (len(counts), 4)) + apart * rng.integers(2, size=(len(counts), 1))
    table = pd.DataFrame(levels[patient] + rng.normal(0, 0.6, (len(patient), 4))).add_prefix("x")
    coins = pd.DataFrame(rng.integers(2, size=(len(counts), 40))[patient]).add_prefix("coin")
    return table.join(coins).assign(patient=patient)


@pytest.mark.parametrize("counts", [np.full(200, 6), np.arange(240) % 9 + 1])
def test_a_patients_visits_are_one_piece_of_evidence(counts):
    result = gm.cluster(visits(counts), 2, id="patient", describe="coin*", **QUICK)
    p_values = result.outcomes.groupby("column")["p_value"].first()
    assert (p_values < 0.05).sum() <= 5 and (p_values < 0.5).sum() >= 13
    assert f"1,{counts.sum() % 1000:03} rows come from {len(counts)} subjects" in words(result)
    assert "subject" in result.methods()


def test_errors_are_those_of_a_regression_that_is_clustered_by_patient():
    table = visits(np.arange(120) % 7 + 1, apart=30).filter(regex="x|patient")
    result = gm.cluster(table, 2, id="patient", **QUICK)
    for cluster, own in table.groupby(result.rows["cluster"]):
        groups = {"groups": own["patient"]}
        peer = sm.OLS(own["x0"], np.ones(len(own))).fit(cov_type="cluster", cov_kwds=groups)
        line = result.profile.set_index(["cluster", "column"]).loc[cluster, "x0"]
        assert line["standard_error"] == pytest.approx(peer.bse.iloc[0], rel=0.01)


def test_copies_of_a_subject_do_not_make_clusters_look_stable():
    rng, stability = np.random.default_rng(0), {}
    table = pd.DataFrame(np.repeat(rng.normal(size=(40, 5)), 12, axis=0)).add_prefix("x")
    table += rng.normal(0, 0.01, table.shape)
    for name, subjects in {"rows": np.arange(480), "subjects": np.arange(480) // 12}.items():
        result = gm.cluster(table.assign(who=subjects), 4, id="who", method="pds-fcm")
        stability[name] = result.clusters["stability"].mean()
    assert stability["subjects"] < min(0.75, stability["rows"] - 0.1)


@pytest.mark.parametrize(("heavy", "effective"), [([100], 15), ([300], 4), ([60] * 3, 21)])
def test_a_few_large_weights_are_named_and_make_no_outliers(heavy, effective):
    table = three_groups()[0].assign(w=heavy + [1] * (300 - len(heavy)))
    result = gm.cluster(table, weights="w")
    assert f"the effective number of rows is only {effective}; row 1 alone has" in words(result)
    assert (result.rows["status"] == "outlier").sum() <= 3
