"""Tables whose items, zeros, rare categories, copies or far groups can mislead the count."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from invented import three_groups
from samples import hide
from sklearn.metrics import adjusted_rand_score as ari

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"


@pytest.mark.parametrize(("name", "count"), [("two", 2), ("three", 3)])
def test_latent_classes_coded_0_and_1(name, count):
    result = gm.cluster(FAULTS / f"binary_{name}_classes.csv")
    assert result.model.n_clusters_ == count
    assert set(result.filled.to_numpy().ravel()) == {0, 1}


def test_a_column_of_spend_makes_no_clusters():
    result = gm.cluster(FAULTS / "null_zero.csv")
    assert result.model.n_clusters_ == 1
    assert "no clear clusters" in result.summary().lower()


def test_a_column_of_spend_splits_no_clusters():
    result = gm.cluster(path := FAULTS / "three_plus_spend.csv", ignore="truth")
    assert result.model.n_clusters_ == 3
    assert ari(pl.read_csv(path)["truth"], result.rows["cluster"]) > 0.9


def test_a_column_of_many_towns_hides_no_cluster():
    assert gm.cluster(FAULTS / "many_towns.csv").model.n_clusters_ == 3


def test_many_towns_split_no_flat_column():
    assert gm.cluster(FAULTS / "flat_age_many_towns.csv").model.n_clusters_ == 1
    rng = np.random.default_rng(3)
    table = pl.DataFrame(
        {"hour": rng.uniform(0, 24, 400), "ward": rng.choice([*"abcdefghijkl"], 400)}
    )
    assert gm.cluster(table).model.n_clusters_ == 1


@pytest.mark.parametrize("copies", [3, 6])
def test_copies_of_every_row_are_no_clusters(copies):
    table = three_groups(45, copies)[0]
    assert gm.cluster(pd.concat([table] * copies, ignore_index=True)).model.n_clusters_ == 3


@pytest.mark.parametrize("rows", [2, 5])
def test_a_handful_of_rows_have_no_clear_clusters(rows):
    result = gm.cluster(three_groups(rows)[0])
    assert result.model.n_clusters_ == 1 and "no clear clusters" in result.summary().lower()


@pytest.mark.parametrize("distance", [200, 1000])
def test_a_far_group_hides_no_near_ones(distance):
    table, _, rng = three_groups(600)
    table.iloc[:150] = rng.normal(20 + distance, 1, (150, 4)).round(2)
    assert gm.cluster(table).model.n_clusters_ == 4


@pytest.mark.parametrize("seed", range(3))
def test_three_telling_items_give_two_classes(seed):
    rng = np.random.default_rng(seed)
    chances = np.where(np.arange(10) < 3, rng.choice([0.2, 0.8], (1000, 1)), 0.3)
    items = 1.0 * (rng.random((1000, 10)) < chances)
    assert gm.FuzzyMixture(random_state=seed).fit(hide(items, 0.15)).n_clusters_ == 2


@pytest.mark.parametrize(
    ("shift", "shifted", "levels"), [(0.5, 5, "fm"), (2, 1, "fm"), (1, 2, "abc")]
)
def test_numbers_that_shift_with_a_category_are_one_population(shift, shifted, levels):
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=(600, 5)), rng.integers(len(levels), size=600)
    x[:, :shifted] += shift * codes[:, None]
    table = pd.DataFrame(hide(x, 0.1)).add_prefix("x").assign(arm=np.array([*levels])[codes])
    assert gm.FuzzyMixture(random_state=0).fit(table).n_clusters_ == 1


def test_a_column_that_names_the_clusters_hides_none():
    table, classes, _ = three_groups(300)
    table["group"] = np.array(["one", "two", "three"])[classes]
    assert gm.FuzzyMixture(random_state=0).fit(table).n_clusters_ == 3
