"""Columns that restate others count once, and are filled to agree."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from invented import three_groups, words
from samples import blobs
from sklearn.metrics import adjusted_rand_score as ari

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
REGIONS = ["east", "north", "south"]
BANDS = {"young": (0, 40), "middle": (40, 60), "old": (60, 200)}


def people(n=400, seed=0):
    """One population, with a restated column of each kind."""
    rng = np.random.default_rng(seed)
    height, age = rng.normal(170, 9, n).round(1), rng.normal(50, 12, n).round(1)
    mass = (70 + 0.7 * (height - 170) + rng.normal(0, 9, n)).round(1)
    sex, region = rng.choice(["f", "m"], n), rng.choice(REGIONS, n)
    return pd.DataFrame(
        {"height": height, "mass": mass, "age": age, "sex": sex}
        | {"inches": (height / 2.54).round(2), "bmi": (mass / (height / 100) ** 2).round(1)}
        | {"band": pd.cut(age, [0, 40, 60, 200], labels=list(BANDS)).astype(str)}
        | {"title": np.where(sex == "f", "Ms", "Mr")}
        | {name: (region == name).astype(int) for name in REGIONS}
    )


@pytest.fixture(scope="module")
def gappy():
    table = people(600, 1)
    hidden = np.random.default_rng(0).random(table.shape) < 0.12
    return table, hidden, gm.cluster(table.mask(hidden), draws=2)


def reasons(result):
    columns = result.columns.query("~used")
    return dict(zip(columns["column"], columns["reason"], strict=True))


def assert_agree(table):
    low, high = np.array([BANDS[band] for band in table["band"]]).T
    assert ((low <= table["age"]) & (table["age"] <= high)).all()
    assert (table[REGIONS].sum(axis=1) == 1).all()
    assert ((table["sex"] == "f") == (table["title"] == "Ms")).all()
    assert np.allclose(table["inches"] * 2.54, table["height"], atol=0.1)
    assert np.allclose(table["mass"] / (table["height"] / 100) ** 2, table["bmi"], atol=0.2)


@pytest.mark.parametrize("name", ["recoded_column", "one_hot"])
def test_a_restated_category_leaves_the_classes_of_the_control(name):
    result, control = (gm.cluster(FAULTS / f"{own}.csv") for own in (name, "recode_control"))
    assert result.model.n_clusters_ == 3
    assert ari(result.rows["cluster"], control.rows["cluster"]) > 0.9


def test_a_device_makes_no_clusters():
    result = gm.cluster(pd.read_csv(FAULTS / "kobo_device.csv"))
    assert result.model.n_clusters_ == 3 and "deviceid" in reasons(result)


def test_a_form_keeps_its_own_record_out():
    table, _, rng = three_groups()
    own = {"SubmitterName": rng.choice(["a", "b"], 300), "FormVersion": rng.choice([1, 2], 300)}
    assert set(reasons(gm.cluster(table.assign(**own)))) == set(own)


@pytest.mark.parametrize("name", ["age_and_band", "bmi", "shares_one_group"])
def test_a_restated_number_makes_no_clusters(name):
    result = gm.cluster(FAULTS / f"{name}.csv")
    assert result.model.n_clusters_ == 1
    assert len(result.model.estimator.restated_) == 1


def test_each_kind_is_found_among_gaps_and_named(gappy):
    result = gappy[2]
    assert result.model.n_clusters_ == 1
    found = reasons(result)
    assert set(found) == {"inches", "bmi", "band", "title", "east", "north"}
    assert found["bmi"] == "restates 'height' and 'mass'"
    assert "Not counted again, as they restate others" in words(result)


def test_fills_and_draws_agree_with_each_other(gappy):
    table, hidden, result = gappy
    assert_agree(result.filled)
    assert_agree(result.draws)
    assert (result.filled.to_numpy() == table.to_numpy())[~hidden].all()


def test_a_restating_cell_tells_of_its_source(gappy):
    table, _, result = gappy
    for name in ("height", "mass", "age", "bmi", "inches"):
        fills = result.fills.query("column == @name")
        true = table[name].to_numpy()[fills["row"] - 1]
        assert ((fills["low"] <= true) & (true <= fills["high"])).mean() > 0.75
        assert np.std(fills["value"].astype(float) - true) < 0.65 * table[name].std()


def test_a_saved_model_fills_new_rows_alike(gappy, tmp_path):
    result = gappy[2]
    result.model.save(tmp_path / "model.json")
    new = people(80, 2).mask(np.random.default_rng(1).random((80, 11)) < 0.3)
    again = gm.load(tmp_path / "model.json").apply(new).filled
    assert_agree(again)
    pd.testing.assert_frame_equal(again, result.model.apply(new).filled)


@pytest.mark.parametrize("formula", ["a * b", "a / b**2", "a * c"])
def test_a_product_of_signed_columns_is_found_and_filled_to_agree(formula):
    rng = np.random.default_rng(4)
    table = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd"))
    table["c"] = rng.lognormal(size=300)
    table["e"] = table.eval(formula)
    fitted = gm.FuzzyMixture(1).fit(gappy := gm.mask_at_random(table, 0.1, 0))
    assert list(fitted.restated_) == [4]
    filled = fitted.impute(gappy)
    agree = np.isclose(filled.eval(formula), filled["e"], rtol=0.01, atol=1e-3)
    assert agree.mean() > 0.95
    deduced = gappy["a"].isna() & (gappy.isna().sum(axis=1) == 1)
    assert np.allclose(filled["a"][deduced], table["a"][deduced], atol=1e-3)


def test_a_small_term_is_found_among_columns_that_are_nearly_alike():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(400, 1)) + 0.1 * rng.normal(size=(400, 20))
    x = gm.mask_at_random(np.column_stack([x, 20 * x[:, 3] + x[:, 11]]), 0.2, 0)
    assert gm.FuzzyMixture(1, tune_fills=False).fit(x).restated_ == {20: [3, 11]}


def test_use_overrules():
    table = people()[["height", "mass", "inches"]]
    result = gm.cluster(table, 2, use="height,mass,inches")
    assert "They all count, as was asked" in result.notices[0]
    assert result.columns["used"].all()
    assert gm.FuzzyMixture(2, keep_restated=True).fit(table).restated_ == {}


@pytest.mark.parametrize("seed", range(4))
def test_columns_of_far_clusters_restate_nothing(seed):
    table = blobs(200, 5, 3, 40.0, seed)[0].round(2)
    assert gm.FuzzyMixture(3, random_state=0).fit(table).restated_ == {}


def test_a_stream_fills_to_agree(gappy, run):
    gappy[2].model.save("model.json")
    new = people(60, 2).mask(np.random.default_rng(1).random((60, 11)) < 0.2)
    new.to_csv("new.csv", index=False)
    out = run("stream", "new.csv", "--model", "model.json").out
    filled = pd.read_csv(StringIO(out)).filter(like="filled_")
    assert_agree(filled.rename(columns=lambda name: name.removeprefix("filled_")))


@pytest.mark.parametrize("mean", [1.5, 2.5])
def test_a_ratio_with_its_numerators_zeros_is_the_column_that_goes(mean):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"claims": rng.poisson(mean, 500), "years": rng.uniform(1, 9, 500)})
    table = table.assign(age=rng.normal(50, 9, 500), rate=table["claims"] / table["years"])
    model = gm.FuzzyMixture(random_state=0).fit(table)
    assert model.restated_ == {3: [0, 1]} and model.n_clusters_ == 1
