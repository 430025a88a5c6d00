"""Fits of Dask collections equal those in memory, on worker processes and on threads."""

import logging
import os
import pickle
import signal
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import two_workers
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, hide, some_labels

import gapmeans as gm
from gapmeans.blocks import distributed as driver
from gapmeans.blocks.iterate import progress

WHOLE, TRUTH = blobs(6000, 4, 3, spread=3.0)
X, Y = hide(WHOLE, 0.2), some_labels(TRUTH, 0.1)
LAZY = da.from_array(X, chunks=((2500, 0, 1, 3499), (3, 1)))
QUICK = {"n_clusters": 3, "n_init": 2, "max_iter": 8, "random_state": 0}


@pytest.fixture(scope="module")
def cluster_client():
    with two_workers() as client:
        yield client


@pytest.fixture
def client(cluster_client):
    with cluster_client.as_current():
        assert driver.current_client() is cluster_client
        yield cluster_client


def cmeans(**settings):
    return gm.FuzzyCMeans(**QUICK | settings)


def mixture(**settings):
    return gm.FuzzyMixture(**QUICK | {"structure": "shared", "tune_fills": False} | settings)


def assert_same_fit(lazy, local, atol=1e-8):
    assert_allclose(lazy.cluster_centers_, local.cluster_centers_, rtol=0, atol=atol)
    assert isinstance(lazy.memberships_, da.Array)
    assert_allclose(lazy.memberships_.compute(), local.memberships_, rtol=0, atol=atol)


@pytest.mark.parametrize(
    "settings",
    [
        {"missing": "partial", "init": WHOLE[:3]},
        {"missing": "drop"},
        {"missing": "optimal"},
        {"missing": "nearest", "distance": "weighted"},
        {"missing": "optimal", "distance": "weighted-kernel"},
        {"distance": "kernel", "supervision": "clamp"},
        {"supervision": "penalty"},
        {"membership": "noise"},
        {"membership": "possibilistic", "missing": "optimal", "safeguards": False},
        {"distance": "gustafson-kessel"},
    ],
    ids=lambda settings: "-".join(v for v in settings.values() if isinstance(v, str)),
)
def test_cmeans_equals_the_fit_in_memory(client, settings):
    lazy = cmeans(**settings).fit(LAZY, da.from_array(Y, chunks=700))
    assert_same_fit(lazy, cmeans(**settings).fit(X, Y))


@pytest.mark.parametrize("supervision", [None, "clamp"])
def test_mixture_equals_the_fit_in_memory(client, supervision):
    lazy = mixture(supervision=supervision).fit(LAZY, Y)
    assert_same_fit(lazy, mixture(supervision=supervision).fit(X, Y))


def test_many_partitions_of_unknown_size_on_the_default_scheduler():
    kept = np.arange(6000) % 1000 > 300
    lazy = da.from_array(X, chunks=(250, 2))[da.from_array(kept, chunks=250)]
    model = cmeans(missing="optimal").fit(lazy)
    assert_same_fit(model, cmeans(missing="optimal").fit(X[kept]))
    assert model.labels_.shape == (kept.sum(),)
    assert_allclose(model.impute(lazy).compute(), model.impute(X[kept]), atol=1e-8)


def test_a_long_partition_of_float32_stays_float32():
    x = hide(blobs(80_000, 4, 3)[0], 0.2).astype(np.float32)
    model = cmeans(missing="optimal").fit(da.from_array(x, chunks=(70_000, 4)))
    assert model.memberships_.dtype == model.memberships_.compute().dtype == np.float32
    assert_same_fit(model, cmeans(missing="optimal").fit(x), atol=1e-5)


def mixed_parts():
    frame = pd.DataFrame(X[:, :3], columns=["a", "b", "c"])
    frame["count"] = pd.array(np.where(np.arange(6000) < 50, None, TRUTH * 3), "Int64")
    frame["kind"] = np.where(np.arange(6000) > 4000, "late", np.array(["p", "q", "r"])[TRUTH])
    frame["text"] = pd.Series(np.array(["u", "v", "w"])[TRUTH]).mask(np.arange(6000) < 1000)
    frame.loc[::9, "kind"] = None
    parts = [frame.iloc[a:b] for a, b in ((0, 1000), (1000, 1000), (1000, 4000), (4000, 6000))]
    lazy = dd.from_map(lambda part: part, parts, meta=frame.iloc[:0])
    return frame, lazy.astype({"kind": "category"})


@pytest.mark.parametrize("make", [cmeans, mixture])
def test_frames_whose_partitions_hold_different_categories(client, make):
    frame, lazy = mixed_parts()
    names = pd.Series(np.array(["x", "y", "z", None], object)[Y])
    model = make(supervision="clamp").fit(lazy, dd.from_pandas(names, npartitions=7))
    local = make(supervision="clamp").fit(frame, names)
    assert_same_fit(model, local)
    assert model.categories_ == local.categories_
    assert list(model.classes_) == ["x", "y", "z"]
    filled = model.impute(lazy[lazy.columns[::-1]])
    assert filled.partitions[3].compute()["count"].dtype == filled["count"].dtype == "Int64"
    pd.testing.assert_frame_equal(
        filled.compute()[frame.columns].astype({"kind": str, "text": str}),
        local.impute(frame),
        check_dtype=False,
    )


def test_numbers_among_text_are_categories_in_every_partition():
    cells = np.column_stack(
        [X[:200, 0].astype(object), np.array([1, 2] * 50 + ["a"] * 100, object)]
    )
    model = cmeans().fit(da.from_array(cells, chunks=(100, 2)))
    assert model.categories_ == [None, (1, 2, "a")]


def test_results_are_lazy_and_models_cross_between_dask_and_memory():
    def refuse(*_, **__):
        raise AssertionError("computed too soon")

    local, frame = mixture().fit(X), dd.from_pandas(pd.DataFrame(X), npartitions=3)
    restored = pickle.loads(pickle.dumps(mixture().fit(LAZY)))
    for name in ("predict", "predict_proba", "transform", "impute"):
        expected = getattr(local, name)(X)
        assert_allclose(getattr(restored, name)(X), expected, atol=1e-8)
        for table in (LAZY, frame):
            with dask.config.set(scheduler=refuse):
                found = getattr(local, name)(table)
            assert_allclose(found.compute(), expected, atol=1e-12)
    assert local.score(frame) == pytest.approx(local.score(X))
    with dask.config.set(scheduler=refuse):
        copies = local.sample_imputations(LAZY, 2)
    first, second = dask.compute(*copies)
    assert_array_equal(first == second, X == X)


def test_the_imputer_fills_lazily():
    filled = gm.ClusterImputer(cmeans()).fit_transform(LAZY)
    assert isinstance(filled, da.Array)
    assert_allclose(filled.compute(), gm.ClusterImputer(cmeans()).fit_transform(X), atol=1e-8)


def test_bad_input_is_named():
    x = X.copy()
    x[4321, 2] = np.inf
    with pytest.raises(gm.InputError, match="Row 4321, column 2"):
        cmeans().fit(da.from_array(x, chunks=1000))
    with pytest.raises(gm.InputError, match="Partition 1: Row 1321"):
        cmeans().fit(X).predict(dd.from_pandas(pd.DataFrame(x), npartitions=2)).compute()
    with pytest.raises(gm.InputError, match="y has 5999 rows"):
        cmeans(supervision="clamp").fit(LAZY, da.from_array(Y[1:]))
    with pytest.raises(gm.InputError, match="no rows"):
        cmeans().fit(LAZY[:0])
    with pytest.raises(gm.InputError, match="rows and columns"):
        cmeans().fit(LAZY[:, 0])
    with pytest.raises(gm.InputError, match="expecting 4"):
        cmeans().fit(X).predict(LAZY[:, :3])


class AtSweep(logging.Handler):
    """Calls a function as a given sweep begins."""

    def __init__(self, number, act):
        super().__init__()
        self.number, self.act, self.results = number, act, []

    def emit(self, record):
        if record.getMessage().startswith(f"Sweep {self.number} "):
            self.results.append(self.act())


@pytest.fixture
def at_sweep(caplog):
    caplog.set_level(logging.DEBUG, progress.name)
    before = list(progress.handlers)

    def install(number, act):
        progress.addHandler(handler := AtSweep(number, act))
        return handler.results

    yield install
    progress.handlers[:] = before


def test_the_scheduler_forgets_sweeps_that_leave_no_state(client, at_sweep):
    def sweeps_known(dask_scheduler):
        return sum("gapmeans-sweep" in str(key) for key in dask_scheduler.tasks)

    counts = at_sweep(30, lambda: client.run_on_scheduler(sweeps_known))
    cmeans(max_iter=30, tol=0).fit(LAZY)
    assert counts[0] <= 9


@pytest.mark.parametrize("fits", [True, False], ids=["held", "recomputed"])
def test_a_killed_worker_changes_nothing(client, at_sweep, monkeypatch, fits):
    def kill():
        held = client.has_what()
        fullest = max(held, key=lambda worker: sum("sweep" in str(key) for key in held[worker]))
        os.kill(client.run(os.getpid)[fullest], signal.SIGKILL)

    if not fits:
        monkeypatch.setattr(driver, "_room", lambda: 0)
    client.wait_for_workers(2, timeout=300)
    settings, lazy = {"missing": "optimal", "max_iter": 8, "tol": 0}, LAZY.rechunk((1000, 4))
    undisturbed = cmeans(**settings).fit(lazy)
    killed = at_sweep(5, kill)
    model = cmeans(**settings).fit(lazy)
    assert len(killed) == 1
    assert_array_equal(model.cluster_centers_, undisturbed.cluster_centers_)


def test_limits_beside_a_lazy_table_are_refused_and_it_is_not_loaded():
    with pytest.raises(gm.InputError, match="Bounded takes tables in memory"):
        gm.Bounded(LAZY, high=np.zeros(4))


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_mixture_is_reweighted_as_in_memory(client, as_frame):
    x, weights = hide(blobs(150, 2, 3)[0], 0.1), np.random.default_rng(0).exponential(size=150)
    model = gm.FuzzyMixture(2, n_init=1, tune_fills=False, max_iter=3, random_state=0).fit(x)
    lazy = da.from_array(x, chunks=(80, -1))
    refitted = model.reweighted(dd.from_dask_array(lazy) if as_frame else lazy, weights)
    assert np.allclose(refitted.impute(x), model.reweighted(x, weights).impute(x))
    assert not np.allclose(refitted.impute(x), model.impute(x))


def test_a_frame_is_read_while_a_worker_sends_it_to_another():
    """Polars locks a frame to pickle it and to make an array of it, and the two can deadlock."""
    script = """
import pickle, threading, numpy as np, polars as pl, gapmeans as gm
frame = pl.DataFrame(np.random.default_rng(0).normal(size=(20_000, 16)))
model = gm.FuzzyCMeans(2, n_init=1, max_iter=2).fit(frame[:99])
def send():
    while not read.is_set():
        pickle.dumps(frame)
read = threading.Event()
threading.Thread(target=send).start()
for _ in range(30):
    model.predict(frame)
read.set()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
