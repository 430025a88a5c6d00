"""The headline is borne out by a rerun, and calls slices of one trait what they are."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from invented import three_groups, words
from scipy.special import expit

import gapmeans as gm
from gapmeans.results.report.summary import verdict

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
NO_FINDING = "grades of one scale", "No clear clusters"


def headline(table, **options):
    return verdict(gm.cluster(table, **options).findings).headline


def answers(trait, rng, items=10):
    """Yes or no, each the likelier as the trait rises."""
    chances = expit(2 * (trait[:, None] - np.linspace(-0.7, 0.7, items)))
    return pd.DataFrame(np.where(rng.random(chances.shape) < chances, "yes", "no"))


@pytest.mark.parametrize("name", ["german", "important", "numbered", "dont_know"])
def test_a_scale_of_one_trait_has_no_clusters(name):
    assert headline(FAULTS / f"scale_{name}.csv").endswith(NO_FINDING)


def test_items_of_one_trait_are_grades_and_two_camps_on_it_are_clusters():
    rng = np.random.default_rng(0)
    assert headline(answers(rng.normal(size=500), rng)).endswith("grades of one scale")
    camps = rng.choice([-1.0, 1.0], 500) + 0.3 * rng.normal(size=500)
    assert headline(answers(camps, rng)) == "2 clear, stable clusters"


def test_classes_that_no_one_trait_orders_are_clusters():
    assert "clusters" in headline(FAULTS / "binary_three_classes.csv")


def test_a_firm_count_comes_back():
    table = three_groups()[0]
    assert "That count is firm" in words(gm.cluster(table))
    assert {gm.FuzzyMixture(random_state=s).fit(table[s::2]).n_clusters_ for s in (0, 1)} == {3}


def test_a_count_that_goes_by_the_seed_is_not_called_firm():
    rng = np.random.default_rng(1)
    table = rng.normal(size=(12, 5))[rng.integers(12, size=300)] * 2 + rng.normal(size=(300, 5))
    results = [gm.cluster(table, seed=seed) for seed in range(3)]
    assert len({result.model.n_clusters_ for result in results}) > 1
    assert not any("count is firm" in words(result) for result in results)


def test_a_rare_cluster_of_a_large_table_is_rerun_with_rows_enough():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30_000, 3)) + 6 * rng.integers(2, size=(30_000, 1))
    x[:100] = rng.normal([12, -12, 0], 0.5, (100, 3))
    clusters = gm.cluster(x, 3).clusters
    assert clusters["size"].min() == 100 and clusters["stability"].min() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_the_headline_of_rounded_noise_agrees_with_the_count(seed):
    result = gm.cluster((20 + np.random.default_rng(seed).normal(size=(500, 4))).round())
    assert result.model.n_clusters_ == 1
    assert verdict(result.findings).headline == "No clear clusters"
