"""Fit data several times the workers' total memory limit, and check the result.

    python benchmarks/scale.py array [--limit-mb 700] [--times 3] [--methods ocs-fcm,mixture]
    python benchmarks/scale.py folder [--limit-mb 700] [--times 3] [--components 2]

`array`: two worker processes fit a generated array. With --kill, one is killed as the second sweep
begins. The same fit then runs on threads in this process, and the centres must agree to 1e-8.

`folder`: `gapmeans fit` runs on the same workers over Parquet files with detection limits and
weights, in a temporary folder. Every row of its output is checked against the truth.
"""

import argparse
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import dask.array as da
import numpy as np
import polars as pl
import psutil
from distributed import Client, LocalCluster

import gapmeans as gm
from gapmeans.jobs.folders.workers import PRIVATE

COLUMNS, CLUSTERS, CHUNK_ROWS, WORKERS = 16, 4, 100_000, 2
CENTRES = np.random.default_rng(0).normal(size=(CLUSTERS, COLUMNS)) * 3
CARRIED = 48
"""Further columns of the files, which are not clustered but go through to the results."""
NAMES = [f"x{j}" for j in range(COLUMNS)]
LIMITS = {name: round(CENTRES[:, j].min(), 1) for j, name in enumerate(NAMES[:2])}
"""Detection limits, each of which hides half of the lowest cluster."""
TILT = 0.5
"""Weights of exp(TILT * noise) move the mean of the last column by TILT in every cluster."""


@contextmanager
def local_cluster(limit):
    size = {"n_workers": WORKERS, "threads_per_worker": 1, "memory_limit": limit}
    with LocalCluster(**size, **PRIVATE) as cluster, Client(cluster) as client:
        yield client


def pids(client):
    return set(client.run(os.getpid).values())


def chunk(block_id):
    rng = np.random.default_rng([1, block_id[0]])
    x = CENTRES[rng.integers(CLUSTERS, size=CHUNK_ROWS)]
    x += rng.uniform(-2, 2, x.shape)
    x[rng.random(x.shape, np.float32) < 0.2] = np.nan
    return x


class Watcher(logging.Handler):
    """Notes how much the workers have spilled as each sweep begins, and may kill one."""

    def __init__(self, client, kill):
        super().__init__()
        self.client, self.kill, self.spilled = client, kill, 0

    def emit(self, record):
        if not record.getMessage().startswith("Sweep"):
            return
        workers = self.client.scheduler_info()["workers"].values()
        on_disk = sum(worker["metrics"]["spilled_bytes"]["disk"] for worker in workers)
        self.spilled = max(self.spilled, on_disk)
        if self.kill and record.getMessage().startswith("Sweep 2 "):
            os.kill(min(pids(self.client)), signal.SIGKILL)


def fit_array(given, count):
    log = logging.getLogger("gapmeans.progress")
    log.setLevel(logging.DEBUG)
    x = da.map_blocks(chunk, chunks=((CHUNK_ROWS,) * count, (COLUMNS,)), meta=np.empty((0, 0)))
    for name in given.methods.split(","):
        model = gm.method(name, n_clusters=CLUSTERS, max_iter=given.sweeps, tol=0, random_state=0)
        with local_cluster(given.limit_mb * 10**6) as client:
            first = pids(client)
            log.addHandler(watcher := Watcher(client, given.kill))
            centres = model.fit(x).cluster_centers_
            log.removeHandler(watcher)
            lost = len(first - pids(client))
        difference = np.abs(centres - model.fit(x).cluster_centers_).max()
        print(
            f"{name}: centres differ by {difference:.1e}; {watcher.spilled / 1e6:.0f} MB spilled; "
            f"workers lost: {lost}",
            flush=True,
        )
        if difference > 1e-8:
            raise SystemExit("The centres do not agree.")


def readings(number):
    """One file's table, and its true clusters."""
    rng = np.random.default_rng([2, number])
    truth = rng.integers(CLUSTERS, size=CHUNK_ROWS)
    noise = rng.normal(size=(CHUNK_ROWS, COLUMNS))
    x = (CENTRES[truth] + noise).round(3)
    x[rng.random(x.shape, np.float32) < 0.05] = np.nan
    table = pl.DataFrame(x, NAMES, nan_to_null=True).with_columns(
        *(
            pl.when(pl.col(name) < limit).then(pl.lit(f"<{limit}")).otherwise(name).alias(name)
            for name, limit in LIMITS.items()
        ),
        line=number * CHUNK_ROWS + np.arange(CHUNK_ROWS),
        weight=(truth + 1) * np.exp(TILT * noise[:, -1]),
        **{f"other{j}": rng.integers(100, size=CHUNK_ROWS) for j in range(CARRIED)},
    )
    return table, truth


def peaks(client, command):
    """Run a command. Give the most memory that it, any worker and this process were seen with."""
    with subprocess.Popen(command) as job:
        found = dict.fromkeys(("client", "worker", "scheduler"), 0)
        while job.poll() is None:
            watched = [("client", job.pid), ("scheduler", os.getpid())]
            watched += [("worker", nanny.pid) for nanny in client.cluster.workers.values()]
            for name, pid in watched:
                with suppress(psutil.NoSuchProcess):
                    found[name] = max(found[name], psutil.Process(pid).memory_info().rss)
            time.sleep(0.05)
    if job.returncode:
        raise SystemExit(f"The fit failed. Peak bytes: {found}")
    return found


def results(out):
    return [pl.scan_parquet(out / f"{name}.parquet") for name in ("rows", "filled")]


def check_part(out, number):
    """Hold one file's results to its table. Give the counts of true by found cluster."""
    table, truth = readings(number)
    rows, filled = (t.slice(number * CHUNK_ROWS, CHUNK_ROWS).collect() for t in results(out))
    assert rows[table.columns].equals(table), "rows are lost, changed or out of order"
    assert filled.drop(NAMES).equals(table.drop(NAMES)), "filled rows are changed or out of order"
    for name in NAMES:
        was, now = table[name].cast(float, strict=False), filled[name].cast(float).to_numpy()
        assert np.isfinite(now).all(), f"{name} has gaps left"
        assert (was == now).all(), f"observed cells of {name} have changed"
        if name in LIMITS:
            below = table[name].str.starts_with("<").fill_null(False).to_numpy()
            assert now[below].max() < LIMITS[name], f"a fill of {name} is above its limit"
    pairs = truth * CLUSTERS + rows["cluster"].to_numpy()
    return np.bincount(pairs, minlength=CLUSTERS**2).reshape(CLUSTERS, CLUSTERS)


def check_results(out, count, components):
    heights = {table.select(pl.len()).collect().item() for table in results(out)}
    assert heights == {count * CHUNK_ROWS}, "rows are lost or added"
    counts = sum(check_part(out, number) for number in range(count))
    found = counts.argmax(axis=1)
    wrong = counts.sum() - counts.max(axis=1).sum()
    clusters = pl.read_csv(out / "clusters.csv")[found]
    centres = np.abs(clusters[NAMES].to_numpy() - CENTRES - TILT * np.eye(COLUMNS)[-1]).max()
    true_shares = np.arange(1, CLUSTERS + 1) / np.arange(1, CLUSTERS + 1).sum()
    shares = np.abs(clusters["weighted_share"].to_numpy() - true_shares).max()
    print(
        f"Rows in the wrong cluster: {wrong:,}. Off the weighted truth: centres by {centres:.4f} "
        f"(the weights move them by {TILT}), shares by {shares:.4f}."
    )
    assert len(set(found)) == CLUSTERS and wrong < 1e-4 * counts.sum(), "the clusters are wrong"
    # Clusters of several ellipsoids stay as they were fitted to the sample.
    near = TILT / (2 if components else 10)
    assert centres < near and shares < 0.02, "the model is not the weighted one"


def fit_folder(given, count):
    with tempfile.TemporaryDirectory() as root:
        data, out = Path(root, "data"), Path(root, "out")
        data.mkdir()
        for number in range(count):
            readings(number)[0].write_parquet(data / f"{number}.parquet", compression="lz4")
        with local_cluster(given.limit_mb * 10**6) as client:
            first = pids(client)
            command = [sys.executable, "-m", "gapmeans", "fit", data, "-o", out, "--id", "line"]
            command += ["--weights", "weight", "--scheduler", client.scheduler.address]
            command += ["--set", f"components={given.components or 'auto'}"]
            most = peaks(client, [*command, "--use", ",".join(NAMES)])
            lost = len(first - pids(client))
        print("Peak MB:", *(f"{name} {n / 1e6:.0f};" for name, n in most.items()), end=" ")
        print(f"workers lost: {lost}", flush=True)
        check_results(out, count, given.components)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["array", "folder"])
    parser.add_argument("--limit-mb", type=int, default=700, help="each worker's memory limit")
    parser.add_argument("--times", type=float, default=3, help="the data over the workers' limits")
    parser.add_argument("--sweeps", type=int, default=3, help="for the array")
    parser.add_argument("--methods", default="ocs-fcm,mixture", help="for the array")
    parser.add_argument("--kill", action="store_true", help="for the array")
    parser.add_argument("--components", type=int, help="for the folder: ellipsoids a cluster")
    given = parser.parse_args()
    width = COLUMNS if given.case == "array" else COLUMNS + CARRIED + 2
    chunk_mb = 8 * width * CHUNK_ROWS / 1e6
    count = int(np.ceil(given.times * WORKERS * given.limit_mb / chunk_mb))
    print(
        f"{count * CHUNK_ROWS:,} × {width} cells, {count * chunk_mb / 1e3:.2f} GB; "
        f"{WORKERS} workers of {given.limit_mb} MB",
        flush=True,
    )
    (fit_array if given.case == "array" else fit_folder)(given, count)


if __name__ == "__main__":
    main()
