"""Inputs that break other tools, for every batch estimator under default settings."""

import numpy as np
import pytest
from samples import IRIS, SPECIES, blobs, hide
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import adjusted_rand_score as ari

import gapmeans as gm

MAIN = ["mixture", "pds-fcm"]
ALL = [*MAIN, "ocs-fcm", "nps-fcm", "ocs-wfcm", "nps-wkfcm", "ocs-pcm", "noise-fcm"]
ALL += ["gustafson-kessel"]
every = pytest.mark.parametrize("name", ALL)
main = pytest.mark.parametrize("name", MAIN)


def fit(name, x, count=3, **settings):
    return gm.method(name, n_clusters=count, **({"random_state": 0} | settings)).fit(x)


def sound(model, x):
    u = model.memberships_
    assert np.isfinite(u).all()
    assert np.allclose(u.sum(axis=1), 1)
    assert np.isfinite(model.cluster_centers_).all()
    assert np.isfinite(model.impute(x)).all()
    assert np.array_equal(model.labels_, model.predict(x))
    assert np.array_equal(model.labels_, u.argmax(axis=1))
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


def gap_in_every_row():
    x = IRIS.copy()
    x[np.arange(150), np.random.default_rng(0).integers(4, size=150)] = np.nan
    return x


@every
def test_a_gap_in_every_row(name):
    x = gap_in_every_row()
    model = fit(name, x)
    sound(model, x)
    assert ari(SPECIES, model.labels_) > 0.5


def test_wds_refuses_too_few_complete_rows():
    with pytest.raises(gm.InputError, match="pds-fcm"):
        fit("wds-fcm", gap_in_every_row())


@every
def test_a_column_never_observed_in_one_cluster(name):
    x = IRIS.copy()
    x[SPECIES == 0, 1] = np.nan
    model = fit(name, x)
    sound(model, x)
    assert len(set(model.labels_[:50])) == 1


@every
def test_rows_that_sit_on_their_centres(name):
    x = np.array([[0.0, 0], [0, 0], [1, 1]])
    model = fit(name, x, 2)
    sound(model, x)
    assert model.labels_.tolist() == [0, 0, 1]


@pytest.mark.parametrize("name", [*MAIN, "ocs-fcm", "ocs-wfcm"])
def test_many_columns_do_not_collapse(name):
    x, digit = load_digits(return_X_y=True)
    x = x[:500, x[:500].std(axis=0) > 0]
    model = fit(name, x, 10, n_init=3)
    assert np.median(model.memberships_.max(axis=1)) > 0.3
    assert ari(digit[:500], model.labels_) > (0.2 if name == "ocs-wfcm" else 0.4)


@every
def test_far_more_columns_than_rows(name):
    x, truth = blobs(60, 2000, 3, spread=0.4)
    model = fit(name, hide(x, 0.1), n_init=3)
    assert ari(truth, model.labels_) == 1
    assert model.memberships_.max(axis=1).min() > 0.5


@every
def test_25_blobs_are_all_found(name):
    x, truth = blobs(1000, 8, 25, spread=8)
    assert ari(truth, fit(name, hide(x, 0.05), 25).labels_) > 0.99


def test_m_near_1_is_k_means():
    from sklearn.cluster import KMeans

    model = fit("pds-fcm", IRIS, m=1.001, scale=None)
    sound(model, IRIS)
    assert ari(KMeans(3, n_init=10, random_state=0).fit_predict(IRIS), model.labels_) == 1


@pytest.mark.parametrize("m", [1, 0.5, -2, np.inf, "2"])
def test_a_bad_m_is_refused(m):
    with pytest.raises(gm.InputError, match=f"m={m!r}"):
        fit("pds-fcm", IRIS, m=m)


@main
def test_bad_tables_are_refused(name):
    with pytest.raises(gm.InputError, match="n_clusters=3 is more than the 2 distinct"):
        fit(name, [[0, 0], [0, 0], [1, 1], [1, 1]])
    x = IRIS.copy()
    x[7, 2] = -np.inf
    with pytest.raises(gm.InputError, match="Row 7, column 2 is infinite"):
        fit(name, x)
    with pytest.raises(gm.InputError, match="Every cell is missing"):
        fit(name, np.full((5, 2), np.nan))


@every
def test_units_and_types_do_not_matter(name):
    expected = fit(name, IRIS).labels_
    tenths = (IRIS * 10).round().astype(np.uint8)
    for x in (IRIS * 1e-150, IRIS * 1e150, IRIS + 1e9, IRIS.astype(np.float32), tenths):
        assert ari(expected, fit(name, x).labels_) == 1


@every
@pytest.mark.parametrize("cell", [0.1, np.nan])
def test_a_constant_or_empty_column_is_left_out(name, cell):
    x = hide(IRIS, 0.1)
    with pytest.warns(gm.Notice, match="Column 1 .* left out"):
        model = fit(name, np.insert(x, 1, cell, axis=1))
    assert np.array_equal(model.labels_, fit(name, x).labels_)


@every
@pytest.mark.parametrize("kind", ["-999", "1e6", "scattered", "rows", "one column"])
def test_wild_cells_are_flagged_and_harmless(name, kind):
    clean, truth = load_wine(return_X_y=True)
    clean, rng = hide(clean, 0.05), np.random.default_rng(1)
    x, rows = clean.copy(), rng.choice(len(clean), 1 if kind in ("-999", "1e6") else 4, False)
    if kind == "rows":
        x[rows] = rng.normal(size=(4, 13)) * 1e5
    elif kind == "scattered":
        x[rows, rng.integers(13, size=4)] = rng.uniform(1e4, 1e6, 4)
    else:
        x[rows, 2] = -999 if kind == "one column" else float(kind)
    model, rest = fit(name, x), np.setdiff1d(np.arange(len(x)), rows)
    assert (model.outlier_scores_[rows] > 0.5).all()
    assert (model.outlier_scores_[rest] > 0.5).mean() < 0.03
    before = ari(truth[rest], fit(name, clean).labels_[rest])
    assert ari(truth[rest], model.labels_[rest]) > before - 0.05


@main
@pytest.mark.parametrize(("size", "columns"), [(30, 1), (6, 3)])
def test_a_small_far_group_is_a_cluster(name, size, columns):
    x, truth = blobs(400, 4, 2)
    x[:size, :columns], truth[:size] = x[:size, :columns] + 150, 2
    x[:size] = x[0] + np.random.default_rng(0).normal(size=(size, 4))
    model = fit(name, x)
    assert np.array_equal(model.labels_ == 2, truth == 2)
    assert ari(truth, model.labels_) > 0.95
    assert (model.outlier_scores_[:size] < 0.5).all()


@pytest.mark.parametrize(("n", "p"), [(100, 500), (2000, 60)])
@pytest.mark.parametrize("distribution", ["lognormal", "student"])
def test_long_tails_are_not_wild(distribution, n, p):
    rng = np.random.default_rng(0)
    x = (
        rng.lognormal(size=(n, p))
        if distribution == "lognormal"
        else rng.standard_t(5, size=(n, p))
    )
    assert fit("pds-fcm", x, 1).scaler_.wild_cells(x).any(axis=1).mean() < 0.05


@main
def test_columns_of_mostly_one_value_keep_their_information(name):
    rng = np.random.default_rng(0)
    truth = (np.arange(300) < 30).astype(int)
    x = np.hstack([truth[:, None] * rng.integers(1, 4, (300, 4)), rng.normal(size=(300, 2))])
    model = fit(name, x, 2)
    assert ari(truth, model.labels_) > 0.9
    assert (model.outlier_scores_ > 0.5).mean() < 0.02


@every
def test_one_column_and_one_cluster(name):
    x, truth = np.r_[0:1:20j, 9:10:20j][:, None], np.arange(40) // 20
    assert ari(truth, fit(name, x, 2).labels_) == 1
    single = fit(name, hide(IRIS, 0.1), 1)
    assert (single.memberships_ == 1).all()


@main
def test_300_clusters(name):
    x, truth = blobs(1500, 5, 300, spread=40)
    assert ari(truth, fit(name, x, 300, n_init=2).labels_) > 0.95


@every
def test_a_fit_touches_nothing_and_repeats(name):
    x = hide(IRIS, 0.2)
    x.flags.writeable = False
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    fit(name, x, random_state=None)
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002
    assert np.array_equal(fit(name, x).memberships_, fit(name, x).memberships_)


@pytest.mark.parametrize("name", ["mixture", "pds-fcm", "ocs-wkfcm", "gustafson-kessel"])
def test_threads_change_nothing(name):
    x = hide(blobs(70_000, 4, 3, spread=2)[0], 0.2)
    one, three = (fit(name, x, n_jobs=n, n_init=2, max_iter=5) for n in (1, 3))
    assert np.array_equal(one.cluster_centers_, three.cluster_centers_)
    assert np.array_equal(one.memberships_, three.memberships_)


@every
def test_an_empty_row(name):
    x = np.vstack([hide(IRIS, 0.1), np.full(4, np.nan)])
    model = fit(name, x)
    assert model.labels_[-1] == -1
    assert np.allclose(model.memberships_[-1], 1 / 3)
    assert np.allclose(model.impute(x)[-1], np.nanmean(x, axis=0))
    assert np.isfinite(model.transform(x)).all()


@pytest.mark.parametrize("name", ["mixture", "noise-fcm", "ocs-pcm"])
@pytest.mark.parametrize("table", ["iris", "wine"])
def test_gross_outliers_are_flagged_and_harmless(name, table):
    x, truth = (IRIS, SPECIES) if table == "iris" else load_wine(return_X_y=True)
    junk = np.random.default_rng(0).uniform(-20, 20, (len(x) // 10, x.shape[1]))
    mixed = hide(np.vstack([x, x.mean(axis=0) + junk * x.std(axis=0)]), 0.1)
    model, clean = fit(name, mixed), fit(name, mixed[: len(x)])
    assert ari(truth, model.labels_[: len(x)]) > ari(truth, clean.labels_) - 0.05
    assert (model.outlier_scores_[len(x) :] > 0.5).mean() >= 0.9
    assert len(set(model.labels_[: len(x)])) == 3
