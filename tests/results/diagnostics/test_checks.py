"""Row status, stability, fill errors and indices."""

import numpy as np
import pytest
from samples import IRIS, blobs, hide

import gapmeans as gm
from gapmeans.results.diagnostics.reruns import best_overlaps
from gapmeans.results.diagnostics.status import disputes, row_status


def test_each_status():
    cases = [
        ("clear", 0.9, 6, 0.1),
        ("clear", 0.99, 1, 0.1),
        ("between", 0.6, 5, 0.1),
        ("sparse", 0.6, 3, 0.1),
        ("sparse", 0.9, 1, 0.1),
        ("outlier", 0.6, 6, 0.9),
        ("empty", 0.5, 0, 0.0),
    ]
    expected, top, observed, strays = map(np.array, zip(*cases, strict=True))
    u, labels = np.column_stack([top, 1 - top]), np.where(observed, 0, -1)
    assert row_status(u, labels, strays > 0.5, observed, 6, lead=3).to_list() == list(expected)


def test_only_a_clear_lead_of_another_class_disputes_a_label():
    u = np.array([[0.1, 0.9, 0], [0.4, 0.6, 0], [0.05, 0.05, 0.9], [0.1, 0.9, 0]])
    assert disputes(u, np.array([0, 0, 0, -1]), 2).tolist() == [True, False, False, False]


def test_overlaps_ignore_the_numbering():
    overlaps = best_overlaps(np.array([0, 0, 1, 1, -1]), np.array([1, 1, 1, 0, 0]), 2)
    assert overlaps == pytest.approx([2 / 3, 1 / 2])


def test_real_clusters_are_stable_and_arbitrary_ones_are_not():
    real = gm.cluster(hide(blobs(300, 4, 3)[0], 0.1), 3, method="pds-fcm")
    noise = gm.cluster(np.random.default_rng(0).normal(size=(300, 4)), 5, method="pds-fcm")
    assert real.clusters["stability"].min() > 0.95
    assert noise.clusters["stability"].min() < 0.7


def test_fill_errors_tell_a_predictable_column_from_noise():
    rng = np.random.default_rng(0)
    level = rng.normal(size=1000)
    x = np.column_stack([level, 10 * level + rng.normal(size=1000), rng.normal(size=1000)])
    errors = gm.cluster(x, 1).findings.fill_errors
    assert errors["column_2"].baseline == pytest.approx(10, rel=0.25)
    assert errors["column_2"].model < 0.5 * errors["column_2"].baseline
    assert errors["column_3"].model == pytest.approx(1, rel=0.25)


def test_items_have_one_fill_error_however_they_are_coded():
    rng = np.random.default_rng(0)
    items = rng.random((120, 4)) < np.where(np.arange(120) % 2, 0.85, 0.15)[:, None]
    numbers, words = (
        gm.cluster(np.where(items, *codes), 2, n_init=1, tune_fills=False).findings.fill_errors
        for codes in ((1, 0), ("yes", "no"))
    )
    assert numbers == words and len(words) == 4


def test_the_indices_are_those_of_the_partition():
    result = gm.cluster(IRIS, 3, method="fcm", published=True)
    direct = gm.metrics.validity(IRIS, result.model.memberships_, result.model.cluster_centers_)
    assert result.findings.indices == pytest.approx(direct)


def test_the_checks_refit_samples_of_a_large_table(monkeypatch):
    x, truth = blobs(20_000, 3, 2)
    result = gm.cluster(x, method="ssfcm1", labels=np.where(np.arange(20_000) % 3, -1, truth))
    sizes, fit = [], gm.FuzzyCMeans.fit

    def counting(self, X, *others):
        sizes.append(len(X))
        return fit(self, X, *others)

    monkeypatch.setattr(gm.FuzzyCMeans, "fit", counting)
    assert result.findings.given_labels.accuracy > 0.9
    assert max(sizes) <= 3000
