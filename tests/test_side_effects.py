"""Importing and fitting change nothing for other code in the process."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib.externals.loky.backend.context as loky
import numba
import pytest
from numba.experimental import jitclass
from threadpoolctl import threadpool_info

import gapmeans.stream.estimators.cmeans  # noqa: F401
from gapmeans.blocks.local import serial_blas, thread_count
from gapmeans.tables import limits


def test_other_numba_code_compiles():
    @jitclass([("size", numba.int64)])
    class Bag:
        def __init__(self, size):
            self.size = size

    scope = {}  # A function made like this has no module.
    exec("def double(x): return 2 * x", scope)
    assert numba.njit(scope["double"])(Bag(21).size) == 42


def blas_threads():
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}


@pytest.mark.parametrize("leaving", [(0, 1), (1, 0, 2)])
def test_overlapping_threads_restore_blas(leaving):
    before, entered = blas_threads(), threading.Semaphore(0)
    leave = [threading.Event() for _ in leaving]

    def work(i):
        with serial_blas():
            inside = blas_threads()
            entered.release()
            leave[i].wait()
        return inside

    with ThreadPoolExecutor(len(leaving)) as pool:
        fits = []
        for i in range(len(leaving)):
            fits.append(pool.submit(work, i))
            entered.acquire()
        seen = [leave[i].set() or fits[i].result() for i in leaving]
    assert all(1 in inside for inside in seen)
    assert blas_threads() == before


def test_a_cpu_quota_bounds_the_threads(monkeypatch):
    monkeypatch.setattr(loky, "_cpu_count_cgroup", lambda *_: 1)
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -2, 3)] == [1, 1, 1, 3]


@pytest.mark.skipif(sys.platform == "win32", reason="cgroups")
@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_a_container_bounds_the_memory(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "_CGROUP", tmp_path)
    (tmp_path / "memory").mkdir()
    (tmp_path / "memory.max").write_text("max\n")
    assert limits.memory_bytes() > 5000
    (tmp_path / name).write_text("5000\n")
    assert limits.memory_bytes() == 5000


DRAWING = """
import os, sys
from gapmeans.results.report import svg
import matplotlib
before = dict(matplotlib.rcParams.copy())
assert "<svg" in svg.draw(None, {"line": lambda _, ax: ax.plot([1, 2])})["line"]
assert dict(matplotlib.rcParams.copy()) == before and "matplotlib.pyplot" not in sys.modules
print(os.environ["MPLBACKEND"], matplotlib.get_backend(auto_select=False))
"""


@pytest.mark.parametrize(
    ("named", "chosen"),
    [("module://matplotlib_inline.backend_inline", None), ("absent", "None"), ("pdf", "pdf")],
)
def test_plots_are_drawn_whatever_backend_is_named(named, chosen):
    settings = os.environ | {"MPLBACKEND": named}
    done = subprocess.run(
        [sys.executable, "-c", DRAWING], env=settings, capture_output=True, text=True
    )
    assert done.stdout.startswith(f"{named} {chosen or ''}"), done.stderr
