import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import ttest_rel
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.impute import KNNImputer
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

import gapmeans as gm
from gapmeans.experiments import baselines
from gapmeans.experiments.grids import points
from gapmeans.experiments.trials import HiddenCells, draw

X, CLASSES = load_iris(return_X_y=True)


def trials(table=X, truth=CLASSES, **options):
    return gm.compare(table, truth, **{"missing": 0.2, "trials": 2} | options).trials.drop(
        "seconds"
    )


def test_published_fcm_gives_the_known_iris_scores():
    found = trials(methods="fcm", missing=0, published=True)
    assert found["misclassified"].to_list() == [16, 16]
    assert found["ari"].to_list() == pytest.approx([0.729420] * 2, abs=1e-6)
    assert found["error_rate"][0] == pytest.approx(100 * 16 / 150)


def test_a_result_does_not_depend_on_what_else_is_run():
    many = trials(methods="mean-kmeans,fcm,pds-fcm", missing=[0.1, 0.2], labelled="0,0.3", trials=3)
    same = many.filter(pl.col("trial") < 3, missing=0.2, labelled=0.3, method="pds-fcm")
    assert_frame_equal(same, trials(methods="pds-fcm", labelled=0.3))
    twins = (many.filter(method=name).drop("method") for name in ("fcm", "pds-fcm"))
    assert_frame_equal(*twins)
    assert not same.equals(trials(methods="pds-fcm", labelled=0.3, seed=1))


def test_only_supervised_methods_see_labels_and_only_unlabelled_rows_are_scored():
    options = {"methods": "ocs-fcm,knn-gmm,online-pds,ssfcm-id,ssfcm2,knn-logistic", "trials": 1}
    true = trials(labelled=0.4, **options)
    false = trials(truth=np.arange(150) % 3, labelled=0.4, **options)
    assert true["uses_labels"].to_list() == [False] * 3 + [True] * 3
    assert true["scored"].to_list() == [90] * 6
    assert (true["fill_rmse"] == false["fill_rmse"]).head(5).to_list() == [True] * 3 + [False] * 2
    assert true["ari"].min() > 0.4
    assert false["ari"].max() < 0.1


def test_the_mixture_takes_labels_unless_told_not_to():
    rows = slice(0, 100, 3)
    given = {"methods": "mixture", "labelled": 0.3, "trials": 1, "structure": "spherical"}
    guided, free = (
        trials(X[rows], CLASSES[rows], **given, **s) for s in ({}, {"supervision": None})
    )
    assert guided["uses_labels", "scored"].row(0) == (True, 24)
    assert free["uses_labels", "scored"].row(0) == (False, 24)


def test_a_draw_shuffles_whole_rows_and_labels_every_class():
    truth = np.array([0] * 140 + [1] + [2] * 4 + [-1] * 5)
    table = np.column_stack([np.arange(150.0), X])
    mixed, plain = (draw(table, truth, 0.3, 0.1, 0, 1, shuffle) for shuffle in (True, False))
    order = mixed.order
    assert (np.diff(order) < 0).any()
    for name in ("table", "y", "truth"):
        np.testing.assert_array_equal(getattr(mixed, name), getattr(plain, name)[order])
    assert (plain.y >= 0).sum() == 15
    assert set(plain.y) == {-1, 0, 1, 2}
    assert ((plain.y == truth) | (plain.y == -1)).all()


def test_fills_are_scored_on_the_hidden_cells_alone():
    whole = np.array([[0, 10], [2, np.nan], [0, 30], [2, np.nan]])
    masked = np.array([[np.nan, 10], [2, np.nan], [0, np.nan], [2, np.nan]])
    hidden, fills = HiddenCells(whole, masked), np.tile([1.0, 20], (4, 1))
    assert (len(hidden), hidden.rmse(fills), hidden.coverage(fills - 2, fills + 2)) == (2, 1, 0.5)


def test_baselines_scale_by_the_observed_cells_and_expand_categories():
    table = pl.DataFrame({"x": [1.0, 3.0, None], "c": ["a", None, "b"]})
    features, numbers = baselines.fill(table, "mean")
    np.testing.assert_allclose(features, [[-1, 1, 0], [1, 0.5, 0.5], [0, 0, 1]])
    np.testing.assert_allclose(numbers, [[1], [3], [2]])


def test_categories_unknown_classes_and_empty_rows():
    table = pl.DataFrame(
        {
            "coat": ["fur", "scales"] * 20 + [None],
            "home": ["land", "sea"] * 20 + [None],
            "legs": ["four", "none"] * 20 + [None],
            "kind": [None] * 4 + ["cat", "cod"] * 18 + ["cat"],
        }
    )
    result = gm.compare(table, "kind", methods="fcm,iterative-kmeans", missing=0.1, trials=1)
    assert result.trials["ari", "scored", "fill_rmse"].rows() == [(1, 36, None)] * 2
    assert "no cell observed: 1 row." in " ".join(result.notices)
    assert "no class: 4 rows." in " ".join(result.notices)


def test_a_method_that_cannot_run_is_recorded():
    result = gm.compare(*load_wine(return_X_y=True), methods="wds-fcm,fcm", missing=0.5, trials=2)
    assert result.means["trials"].to_list() == [0, 2]
    assert "complete rows" in result.trials["problem"][0]
    assert result.notices[-1].startswith("wds-fcm could not run on 2 of 2 draws")
    first, second = result.trials["ari"].drop_nulls()
    assert result.means["ari"][1] == pytest.approx((first + second) / 2)
    assert result.means["ari_se"][1] == pytest.approx(abs(first - second) / 2)


def test_settings_reach_the_methods_that_have_them():
    found = trials(methods="fcm,mean-kmeans", n_clusters=2, m=1.5, trials=1)
    assert found["misclassified"].min() >= 50
    assert trials(methods="mean-kmeans", n_clusters="auto", missing=0, trials=1)["ari"][
        0
    ] == pytest.approx(0.568, abs=1e-3)


def test_a_class_of_one_row_is_pointed_out():
    names = ["setosa.", *load_iris().target_names[CLASSES[1:]]]
    result = gm.compare(X, names, methods="mean-kmeans", missing=0, trials=1)
    assert "Classes of a single row, which may be misspelt: 'setosa.'." in result.notices


class ByFirstColumn:
    """No scikit-learn class: it takes gaps, fills them with 0, and spoils what it is given."""

    def fit_predict(self, x):
        labels = np.digitize(np.nan_to_num(x[:, 0]), [-0.5, 0.5])
        x[:] = 0
        return labels

    def impute(self, x):
        return np.nan_to_num(x)


def test_a_pipeline_scores_as_the_baseline_that_it_spells_out():
    mine = make_pipeline(KNNImputer(), KMeans(3, n_init=10))
    found = trials(methods={"mine": mine, "theirs": "knn-kmeans"})
    assert_frame_equal(*(found.filter(method=name).drop("method") for name in ("mine", "theirs")))
    assert not hasattr(mine[-1], "labels_") and mine[-1].random_state is None
    assert trials(methods=mine)["method"][0] == "KNNImputer+KMeans"


def test_a_clusterer_gets_the_gaps_unless_it_takes_none():
    methods = [ByFirstColumn(), KMeans(3, n_init=10), HDBSCAN(copy=True), "knn-kmeans", "mean-gmm"]
    result = gm.compare(X, CLASSES, methods=methods, missing=0.2, trials=1)
    own, kmeans, density, baseline, means = result.trials.iter_rows(named=True)
    assert result.notices[-1].endswith("takes none: 'KMeans', 'HDBSCAN'.")
    assert (kmeans["ari"], kmeans["fill_rmse"]) == (baseline["ari"], None)
    assert own["fill_rmse"] == pytest.approx(means["fill_rmse"])
    assert density["ari"] > 0.3


def test_an_estimator_keeps_its_count_and_a_class_gets_that_of_the_classes():
    methods = [GaussianMixture, GaussianMixture(2), gm.FuzzyCMeans(3), "fcm"]
    result = gm.compare(X, CLASSES, methods=methods, missing=0, trials=1, scale=None)
    wrong = dict(result.trials["method", "misclassified"].rows())
    assert (wrong["GaussianMixture"], wrong["GaussianMixture (2)"]) == (5, 50)
    assert wrong["FuzzyCMeans"] == wrong["fcm"] == 16
    assert "GaussianMixture (2) keeps its own count of 2 clusters, for 3 classes." in result.notices


def test_a_list_is_a_grid_for_the_methods_that_use_the_setting():
    methods = {"a": "ocs-fcm", "b": "ocs-wfcm", "c": make_pipeline(KNNImputer(), KMeans(3))}
    grid = {"m": [1.5, 2], "beta": (3, "auto"), "knnimputer__n_neighbors": range(1, 3)}
    found = trials(methods=methods, trials=1, **grid)
    assert found["method"].to_list() == [
        "a m=1.5",
        "a m=2",
        *(f"b m={m} beta={beta}" for m in (1.5, 2) for beta in (3, "auto")),
        *(f"c knnimputer__n_neighbors={n}" for n in (1, 2)),
    ]
    assert found["fill_rmse"].n_unique() == 8
    assert found.row(4)[1:] == trials(methods="ocs-wfcm", trials=1, m=2, beta=3).row(0)[1:]


def test_centres_and_lists_of_columns_are_no_grids():
    start = X[::50].tolist()
    given = {"init": start, "log_columns": ["a", "b"], "heaps": [False, ["a"]]}
    assert list(points(given)) == [
        (given | {"heaps": False}, " heaps=False"),
        (given | {"heaps": ["a"]}, " heaps=#2"),
    ]
    assert [words for _, words in points({"init": ["seeded", start]})] == [
        " init=seeded",
        " init=#2",
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"methods": [KNNImputer()]}, "KNNImputer is no clusterer"),
        ({"methods": "fcm", "m": []}, "m is an empty list"),
        ({"methods": "fcm", "beta": [2, 0.5]}, "beta=0.5"),
        ({"methods": [KMeans(-1)]}, "No fit succeeded. KMeans could not run"),
        ({"mechanism": "lwo"}, "Did you mean 'low'"),
    ],
)
def test_a_wrong_method_grid_or_mechanism_is_refused(given, message):
    with pytest.raises(gm.InputError, match=message):
        trials(**given)


def test_the_difference_from_the_best_is_that_of_a_paired_t_test():
    result = gm.compare(X, CLASSES, methods="mean-kmeans,fcm", missing=0.3, trials=4)
    worse, best = result.means.iter_rows(named=True)
    aris = (result.trials.filter(method=name)["ari"] for name in ("mean-kmeans", "fcm"))
    low, high = ttest_rel(*aris).confidence_interval()
    assert (worse["best"], best["best"], best["difference"]) == (False, True, 0)
    assert worse["difference"] == pytest.approx(worse["ari"] - best["ari"])
    assert (worse["difference_low"], worse["difference_high"]) == pytest.approx((low, high))
    assert f"({low:.3f}, {high:.3f})" in result.summary()


def test_nmi_by_hand():
    # The entropies are 1 and 1.5 bits, and the mutual information is 1.
    assert gm.metrics.normalized_mutual_information([*"aabb"], [0, 0, 1, 2]) == pytest.approx(0.8)
    assert gm.metrics.normalized_mutual_information([*"aabb"], [-1] * 4) == 0


@pytest.mark.parametrize("mechanism", ["random", "related", "low"])
def test_gaps_follow_what_their_mechanism_says(mechanism):
    x = np.random.default_rng(0).normal(size=(2000, 4))
    table = pl.DataFrame(x).with_columns(coat=pl.Series(["fur", "scales"] * 1000))
    fewer, gaps = (
        draw(table, np.arange(2000) % 2, rate, 0, 0, 1, False, mechanism)
        .table.select(pl.all().is_null())
        .to_numpy()
        for rate in (0.1, 0.2)
    )
    assert gaps.sum() == 2000 and not gaps.all(axis=1).any() and gaps[fewer].all()
    # The mean of each column's values in the rows where each column has a gap.
    means = gaps[:, :4].T @ x / np.maximum(gaps[:, :4].sum(axis=0), 1)[:, None]
    whole = ~gaps[:, :4].any(axis=0)
    assert whole.sum() == (mechanism == "related")
    causes = np.eye(4) if mechanism == "low" else np.outer(~whole, whole)
    np.testing.assert_allclose(means, -1.05 * causes, atol=0.2)
    assert gaps[:, 4].mean() > 0.15
