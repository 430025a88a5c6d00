"""The mixture's memberships, scores and counts mean what they say."""

import numpy as np
import pytest
from fixtures.tables import PENGUINS
from pandas import read_csv
from samples import blobs, hide
from scipy import stats
from sklearn.metrics import adjusted_rand_score as ari

import gapmeans as gm


def fit(x, count="auto", **settings):
    return gm.FuzzyMixture(count, random_state=0, tune_fills=False, **settings).fit(x)


def overconfidence(model, truth, x, x_truth):
    """The mean top membership of some rows, less the share of them that are placed rightly."""
    names = np.array([np.bincount(truth[model.labels_ == i]).argmax() for i in range(3)])
    u = model.predict_proba(x)
    return u.max(axis=1).mean() - np.mean(names[u.argmax(axis=1)] == x_truth)


def test_rows_with_three_of_200_cells_are_as_sure_as_they_are_right():
    rng, (whole, truth) = np.random.default_rng(1), blobs(4300, 200, 3, spread=0.7)
    model = fit(hide(whole[:300], 0.1), 3, n_init=3)
    few = np.where(rng.random((4000, 200)).argsort(axis=1) < 3, whole[300:], np.nan)
    assert model.predict_proba(few).max(axis=1).mean() < 0.8
    assert abs(overconfidence(model, truth[:300], few, truth[300:])) < 0.03


@pytest.mark.parametrize(("n", "p", "spread"), [(900, 4, 1.2), (150, 30, 0.55)])
def test_overlapping_clusters_are_as_sure_as_they_are_right(n, p, spread):
    whole, truth = blobs(n + 4000, p, 3, spread)
    x = hide(whole, 0.1)
    assert abs(overconfidence(fit(x[:n], 3), truth[:n], x[n:], truth[n:])) < 0.04


@pytest.mark.parametrize("structure", ["spherical", "diagonal", "shared", "low-rank"])
def test_every_structure_scores_near_the_true_log_density(structure):
    x, truth = blobs(600, 12, 2, spread=1.0)
    x = (x - x.mean(axis=0)) / x.std(axis=0)  # Scores are those of scaled rows.
    means = np.array([x[truth == i].mean(axis=0) for i in range(2)])
    spreads = (x - means[truth]).std(axis=None if structure == "spherical" else 0)
    x = hide(x, 0.2)
    each = np.nansum(stats.norm.logpdf(x[:, None], means, spreads), axis=2) + np.log(0.5)
    expected = np.logaddexp(*each.T).mean()
    assert fit(x, 2, structure=structure, n_init=2).score(x) == pytest.approx(expected, abs=0.4)


def test_structures_score_alike_on_a_wide_table():
    x = hide(blobs(200, 200, 3, spread=0.7)[0], 0.1)
    low_rank, diagonal = (
        fit(x, 3, structure=s, n_init=2).score(x) for s in ("low-rank", "diagonal")
    )
    assert low_rank == pytest.approx(diagonal, rel=0.02)


def test_clusters_that_differ_only_in_spread_are_found():
    rng, truth = np.random.default_rng(0), np.arange(500) % 2
    model = fit(hide(rng.normal(size=(500, 20)) * (1 + truth[:, None]), 0.1))
    assert model.n_clusters_ == 2
    assert ari(truth, model.labels_) > 0.8


def test_the_penguins_twice_over_are_still_three():
    x = read_csv(PENGUINS).filter(regex=r"\((mm|g)\)$").dropna().to_numpy()
    assert fit(np.tile(x, (2, 1))).n_clusters_ == 3


@pytest.mark.parametrize("kind", ["top-coded", "counts", "yes/no", "ratings"])
def test_ties_and_heaps_make_no_clusters(kind):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(400, 5)) + 0.6 * rng.normal(size=(400, 1))
    tables = {
        "top-coded": np.minimum(z, 0.8),
        "counts": rng.poisson([0.5, 1, 2, 4, 8], z.shape),
        "yes/no": rng.random(z.shape) < [0.2, 0.3, 0.5, 0.6, 0.8],
        "ratings": np.digitize(z, [-1, -0.3, 0.3, 1]),
    }
    assert fit(hide(tables[kind].astype(float), 0.1)).n_clusters_ == 1
