"""Online clustering beside river's KMeans and scikit-learn's MiniBatchKMeans.

python benchmarks/stream.py [PART ...] [--streams N] [--data-dir DIR] [--skab DIR]

The first holds AirQualityUCI.csv and occupancy_train.csv, from the UCI repository, for the part
`logs`. The second holds runs of SKAB (Katser and Kozitsin 2020), by default in skab/ of the first.
"""

import argparse
import io
import re
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from river.cluster import KMeans
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import roc_auc_score as auc

import gapmeans as gm

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from plain_steps import gap_from_plain_loops
from samples import hide
from streams import channels, correlated, farthest, in_runs, regimes, shuffled

CMEANS = ("online-pds", "online-ocs", "online-pcm")
METHODS = ("online-mixture", *CMEANS)
COMMAND = sys.executable, "-m", "gapmeans", "stream"
WIDTHS = (2, 4, 8, 16)
APART = 8.0
"""Standard deviations between the nearest two regimes."""


def online(name: str, seed: int, n_clusters: int = 3, **settings: object) -> Any:
    return gm.method(name, n_clusters=n_clusters, random_state=seed, **settings)


def mean_filled(x: np.ndarray) -> np.ndarray:
    """Gaps filled by each column's mean so far, since neither peer takes a gap."""
    means = np.nancumsum(x, axis=0) / np.maximum(np.cumsum(x == x, axis=0), 1)
    return np.where(x == x, x, means)


def river_labels(x: np.ndarray, seed: int) -> list[int]:
    model = KMeans(3, seed=seed)
    return [model.learn_predict_one(dict(enumerate(row))) for row in mean_filled(x).tolist()]


def minibatch_labels(x: np.ndarray, seed: int) -> np.ndarray:
    model = MiniBatchKMeans(3, random_state=seed)
    batches = np.array_split(mean_filled(x), len(x) // 100)
    return np.concatenate([model.partial_fit(batch).labels_ for batch in batches])


def table(title: str, names: tuple[str, ...], streams: int, figure: Callable[..., float]) -> None:
    """Print the mean of figure(name, p, seed) for each name and width."""
    print(f"\n{title}\n{'columns':<18}" + "".join(f"{p:>8}" for p in WIDTHS))
    for name in names:
        means = [np.mean([figure(name, p, seed) for seed in range(streams)]) for p in WIDTHS]
        print(f"{name:<18}" + "".join(f"{mean:>8.3f}" for mean in means), flush=True)


def batch(streams: int) -> None:
    def distance(name: str, p: int, seed: int) -> float:
        x = regimes(shuffled(2000, 3, seed), p, seed, APART, gaps=0.2)[0]
        model = online(name, seed).fit(x)
        kind = {"missing": model.missing, "membership": model.membership}
        centres = gm.FuzzyCMeans(3, random_state=seed, **kind).fit(x).cluster_centers_
        return farthest(model.cluster_centers_, centres, np.nanstd(x, axis=0))

    title = "One pass, 2,000 rows, 20% gaps: the farthest centre from batch, in sd (target ≤ 0.05)"
    table(title, CMEANS, streams, distance)


def mixture(streams: int) -> None:
    gap = max(gap_from_plain_loops(structure, 0.99) for structure in ("full", "diagonal"))
    print(f"\nThe online mixture differs from plain loops by at most {gap:.0e}")
    print("One pass, 20,000 correlated rows, 20% gaps (targets: ARI within 0.02, RMSE within 10%)")
    print("columns  clusters  ARI: online   batch   fill RMSE: online   batch")
    for seed in range(streams):
        p, count = WIDTHS[1:][seed % 3], 3 + seed % 4
        whole, truth = correlated(20_000, seed, count, p)
        x = hide(whole, 0.2)
        fits = [online(name, seed, count).fit(x) for name in ("online-mixture", "mixture")]
        scores = [ari(truth, fit.labels_) for fit in fits]
        errors = [np.sqrt(np.mean((fit.impute(x) - whole)[x != x] ** 2)) for fit in fits]
        print("{:>7}{:>10}{:>13.3f}{:>8.3f}{:>20.3f}{:>8.3f}".format(p, count, *scores, *errors))


def streamed(x: np.ndarray | pl.DataFrame, *arguments: object) -> tuple[pl.DataFrame, list[int]]:
    """The command's output for some rows, and the rows at which it announced a take-over."""
    frame = pl.DataFrame(x, nan_to_null=True)
    frame = frame.rename(lambda name: name.replace("column_", "sensor_")).with_row_index("row")
    ignored = () if "--model" in arguments else ("--ignore", "row")
    command = [*COMMAND, "-", *ignored, *map(str, arguments)]
    done = subprocess.run(
        command, input=frame.write_csv(), capture_output=True, text=True, check=True
    )
    rows = re.findall(r"Row (\d+): a new regime takes over", done.stderr)
    return pl.read_csv(io.StringIO(done.stdout), infer_schema_length=None), [*map(int, rows)]


def numbers(streams: int) -> None:
    print("\nFour regimes in runs of 450 rows, mixed units, 20% gaps, 2% spikes: of 50 streams")
    print(f"{'':<18}ARI ≥ 0.95 (target ≥ 49)   take-overs once all have a cluster (target 0)")
    truth = in_runs(5400, 450, 4)
    for name in METHODS:
        good = late = 0
        for seed in range(50):
            x = regimes(truth, 6 + seed % 11, seed, APART, 0.2, 0.02, uneven=True)[0]
            if name == METHODS[0]:
                rows, moves = streamed(x, "-k", 4)
                labels = rows["cluster"].fill_null(-1).to_numpy()
            else:
                found = online(name, 0, 4).process(x, fill=False)
                labels, moves = found.labels, [event.row for event in found.events if event.is_move]
            good += ari(truth[2700:], labels[2700:]) >= 0.95
            late += sum(row >= 1800 for row in moves)
        print(f"{name:<18}{good:>24}{late:>48}", flush=True)


def logs(streams: int) -> None:
    if not (folder := options.data_dir):
        print("\nThe part `logs` needs --data-dir")
        return
    frame = pl.read_csv(folder / "occupancy_train.csv").drop("date")
    print("\nThe occupancy log with 2 clusters and grow=True: births, and take-overs")
    for name in METHODS:
        kinds = [event.kind for event in online(name, 0, 2, grow=True).process(frame).events]
        print(f"{name:<18}{kinds.count('birth'):>4}{kinds.count('take-over'):>4}")
    air = pl.read_csv(
        folder / "AirQualityUCI.csv", separator=";", decimal_comma=True, infer_schema_length=None
    )
    air = (
        air[:, 2:15].drop("NMHC(GT)").drop_nulls().select(pl.all().cast(float).replace(-200, None))
    )
    print(
        "AirQualityUCI with a sensor dead at 0 for 600 rows, from each of three rows on: the least"
    )
    print(f"{'':<18}flagged (target ≥ 0.95) and named; and the most flagged before")
    for name in (name for name in air.columns if name.startswith("PT08")):
        figures = []
        for first in (2000, 5000, 7500):
            dead = pl.when(pl.int_range(pl.len()).is_between(first, first + 599)).then(0)
            table = air.with_columns(dead.otherwise(name).alias(name))[: first + 600]
            rows = streamed(table, "-k", 3)[0]
            figures.append((*caught(rows[first:], name), caught(rows[:first], name)[0]))
        (flagged, named, _), false = np.min(figures, axis=0), np.max(figures, axis=0)[2]
        print(f"{name:<18}{flagged:>8.3f}{named:>8.3f}{false:>8.3f}", flush=True)


def caught(rows: pl.DataFrame, name: str) -> tuple[float, float]:
    """The share of rows that are flagged, and of those whose reason starts with `name`."""
    reasons = rows.filter(status="outlier")["outlier_reason"].cast(pl.String)
    return len(reasons) / rows.height, reasons.str.starts_with(f"{name} is ").mean() or 0.0


def stuck(streams: int) -> None:
    print("\nOne of six correlated channels is stuck at its median for 600 rows, after 2,000")
    print(f"{'':<18}flagged (target ≥ 0.8), named (≥ 0.8), false alarms (≤ 0.02): mean and worst")
    figures: dict[str, list] = {"apply": [], "stream": [], "stream --learn": []}
    for seed in range(streams):
        x, j = channels(3200, seed), seed % 6
        x[2600:, j] = np.median(x[:2000, j])
        frame = pl.DataFrame(x, [f"sensor_{j}" for j in range(6)])
        with tempfile.TemporaryDirectory() as folder:
            model = gm.cluster(frame[:2000]).model
            saved = model.save(Path(folder, "model.json"))
            runs = (
                model.apply(frame[2000:]).rows,
                streamed(frame, "-k", 3)[0][2000:],
                streamed(frame[2000:], "--model", saved, "--learn")[0],
            )
        for own, rows in zip(figures.values(), runs, strict=True):
            own.append((*caught(rows[600:], f"sensor_{j}"), caught(rows[:600], "")[0]))
    for name, own in figures.items():
        worst = *np.min(own, axis=0)[:2], np.max(own, axis=0)[2]
        pairs = zip(np.mean(own, axis=0), worst, strict=True)
        print(f"{name:<18}" + "".join(f"{mean:>12.3f}{end:>7.3f}" for mean, end in pairs))


def hotelling(x: np.ndarray, n_training: int) -> np.ndarray:
    """T² of the later rows, with each gap at its column's training mean."""
    z = np.nan_to_num(x - np.nanmean(x[:n_training], axis=0))
    precision = np.linalg.pinv(np.cov(z[:n_training].T))
    return np.einsum("kj,jh,kh->k", z[n_training:], precision, z[n_training:])


def skab(streams: int) -> None:
    folder = options.skab or (options.data_dir and options.data_dir / "skab")
    if not (runs := sorted(folder.glob("*.csv")) if folder else []):
        print("\nThe part `skab` needs --skab")
        return
    print(
        f"\nSKAB, {len(runs)} runs, each fitted to its first 400 rows: the mean AUC on the others"
    )
    print("cells hidden  outlier_score  Hotelling's T² (the target)  refused (target 0)")
    for share, draws in ((0.0, 1), (0.2, max(streams // 2, 1))):
        figures, refused = [], 0
        for path, seed in product(runs, range(draws)):
            table = pl.read_csv(path, separator=";").drop("datetime", "changepoint")
            truth, x = table["anomaly"][400:], table.drop("anomaly").to_numpy()
            x = np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)
            frame = pl.DataFrame(x, table.drop("anomaly").columns, nan_to_null=True)
            try:
                scores = gm.cluster(frame[:400]).model.apply(frame[400:]).rows["outlier_score"]
            except gm.InputError:
                refused += 1
                continue
            figures.append((auc(truth, scores.fill_null(0)), auc(truth, hotelling(x, 400))))
        print("{:>12.0%}{:>15.3f}{:>16.3f}{:>22}".format(share, *np.mean(figures, 0), refused))


def alarms(streams: int) -> None:
    def drawn(n: int, seed: int, shift: float = 0.0) -> pl.DataFrame:
        rng, (x, truth) = np.random.default_rng(seed), correlated(20_000, 0)
        rows = rng.integers(len(x), size=n)
        x = x[rows] + shift * x.std(axis=0) * (np.arange(6) == 2)
        x[:, 0], x[:, 1] = np.exp(x[:, 0] / 2), np.maximum(x[:, 1].round(), 0)
        x[rng.random(x.shape) < 0.1] = np.nan
        kind = np.array([*"abcd"])[truth[rows] + (rng.random(n) < 0.2)]
        return pl.DataFrame(x, nan_to_null=True).with_columns(kind=kind)

    print("\nTables with skew, counts, categories and gaps: in how many of 20 is drift reported?")
    print(
        "training rows  later rows  drawn alike (target ≤ 1)  one column moved by half a deviation"
    )
    for before, after in ((200, 20), (200, 2000), (2000, 200), (2000, 2000)):
        found = np.zeros(2, int)
        for seed in range(20):
            if not seed % 5:
                model = gm.cluster(drawn(before, 100 + seed), 3).model
            found += [model.apply(drawn(after, seed, d)).drift["drifted"].any() for d in (0, 0.5)]
        print("{:>13,}{:>12,}{:>13}{:>26}".format(before, after, *found), flush=True)


def kills(streams: int) -> None:
    x = regimes(in_runs(200_000, 450, 4), 6, 0, APART, 0.2, 0.02, uneven=True)[0]
    with tempfile.TemporaryDirectory() as folder:
        log, whole, cut = (Path(folder, name) for name in ("log.csv", "whole.json", "cut.json"))
        pl.DataFrame(x, schema=list("abcdef"), nan_to_null=True).with_row_index("row").write_csv(
            log
        )
        command = [*COMMAND, log, "-k", "4", "--ignore", "row", "--save-every", "0", "--state"]
        subprocess.run([*command, whole], capture_output=True, check=True)
        killed = 0
        for moment in np.linspace(0, len(x), 21, endpoint=False)[1:]:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            with subprocess.Popen([*command, cut], text=True, **pipes) as process:
                numbers = (line.partition(",")[0] for line in process.stdout)
                next(row for row in numbers if row.isdigit() and int(row) >= moment)
                process.kill()
            killed += process.returncode == -signal.SIGKILL
        subprocess.run([*command, cut], capture_output=True, check=True)
        same = whole.read_bytes() == cut.read_bytes()
    print(f"\nKilled {killed} times over {len(x):,} rows; the state is an unbroken run's: {same}")


def spikes(streams: int) -> None:
    peers = {"river KMeans": river_labels, "MiniBatchKMeans": minibatch_labels}

    def score(name: str, p: int, seed: int) -> float:
        truth = in_runs()
        x = regimes(truth, p, seed, APART, spikes=0.01, uneven=seed % 4 > 1)[0]
        labels = peers[name](x, seed) if name in peers else online(name, seed).process(x).labels
        return ari(truth[len(x) // 2 :], labels[len(x) // 2 :])

    title = "Runs of 300 rows, 15% dropouts, 1% spikes: ARI on arrival, second half"
    table(title, (*METHODS, *peers), streams, score)


def start(streams: int) -> None:
    def score(name: str, p: int, seed: int) -> float:
        truth = np.r_[np.zeros(1000, int), shuffled(2000, 3, seed)]
        x = regimes(truth, p, seed, APART, spikes=0.01, uneven=seed % 4 > 1)[0]
        return ari(truth[1000:], online(name, seed).fit(x).labels_[1000:])

    table("A first 1,000 rows from one regime: ARI on the rest", METHODS, streams, score)


def drift(streams: int) -> None:
    def error(name: str, p: int, seed: int) -> float:
        x, centres, units = regimes(shuffled(4000, 3, seed), p, seed, APART)
        shift = 4 / np.sqrt(p)
        x += np.linspace(0, shift, len(x))[:, None]
        model = online("online-pds", seed, forget=float(name.split("=")[1])).fit(x)
        return farthest(model.cluster_centers_, centres + shift, units)

    title = "A drift of 4 sd over 4,000 rows: the farthest final centre, in sd"
    table(title, ("forget=1", "forget=0.995", "forget=0.99"), streams, error)


def births(streams: int) -> None:
    print("\nWith grow=True, 2 to 16 columns")
    for name in METHODS:
        delays, false = [], 0
        for seed in range(20):
            truth = np.r_[shuffled(1000, 3, seed), shuffled(1000, 4, seed)]
            x = regimes(truth, 2 + seed % 15, seed, 6, spikes=0.01, uneven=seed > 9)[0]
            events = online(name, seed, grow=True).fit(x).events_
            rows = [event.row for event in events if event.kind == "birth"]
            delays += [rows[0] - 1000] if len(rows) == 1 and rows[0] > 1000 else []
        for seed in range(50):
            x = regimes(shuffled(2000, 3, seed), 2 + seed % 15, seed, 6, 0.15, 0.01, seed > 24)[0]
            false += online(name, seed, grow=True).fit(x).n_clusters_ - 3
        print(
            f"{name:<18}found in {len(delays)} of 20, after a median of {np.median(delays):.0f} "
            f"rows; {false} false births in 50 steady streams"
        )


def wide_rows(n: int, seed: int, gaps: float = 0.1) -> np.ndarray:
    """Rows of 16 columns from the same 8 clusters, whatever the seed."""
    centres, rng = np.random.default_rng(0).normal(size=(8, 16)) * 4, np.random.default_rng(seed)
    x = centres[rng.integers(8, size=n)] + rng.normal(size=(n, 16))
    return np.where(rng.random(x.shape) < gaps, np.nan, x)


def speed(streams: int) -> None:
    def rate(make: Callable, method: str, items: list, n_rows: int) -> float:
        """The best of three runs. A fresh model's include its warm-up and first reviews."""
        times = []
        for _ in range(3):
            learn, began = getattr(make(), method), time.perf_counter()
            for item in items:
                learn(item)
            times.append(time.perf_counter() - began)
        return n_rows / min(times)

    x, keys = wide_rows(1_000_000, 1), [f"x{j}" for j in range(16)]
    complete = [dict(zip(keys, row, strict=True)) for row in wide_rows(30_000, 1, 0).tolist()]
    theirs = rate(lambda: KMeans(8, seed=0), "learn_one", complete, len(complete))
    rates = {"river KMeans, learn_one": theirs}
    batches = np.split(mean_filled(x), 100)
    rates["MiniBatchKMeans, partial_fit"] = rate(
        lambda: MiniBatchKMeans(8, random_state=0), "partial_fit", batches, len(x)
    )
    for name in METHODS:
        make = lambda name=name: online(name, 0, 8)  # noqa: E731
        rates[f"{name}, partial_fit"] = rate(make, "partial_fit", np.split(x, 100), len(x))
        rates[f"{name}, learn_one"] = rate(make, "learn_one", complete, len(complete))
    model, batches = online(METHODS[0], 0, 8).partial_fit(x), np.split(x, 100)
    rates[f"{METHODS[0]}, once started"] = rate(lambda: model, "partial_fit", batches, len(x))
    print("\nRows a second at 16 columns and 8 clusters; batches have 10,000 rows and 10% gaps")
    print("Targets for partial_fit: 10 times river for online-mixture, and 30 for online-pds")
    for name, value in rates.items():
        print(f"{name:<32}{value:>12,.0f}{value / theirs:>8.1f} × river")


def memory(streams: int) -> None:
    print("\nPeak memory allocated, in batches of 10,000 rows")
    for name, n_rows in product(METHODS[:2], (200_000, 1_000_000)):
        online(name, 0, 8).fit(wide_rows(2000, 0))  # So that compiling is not counted.
        model = online(name, 0, 8)
        tracemalloc.start()
        for seed in range(n_rows // 10_000):
            model.partial_fit(wide_rows(10_000, seed))
        print(f"{name:<18}{n_rows:>12,} rows{tracemalloc.get_traced_memory()[1] / 1e6:>8.2f} MB")
        tracemalloc.stop()


ACCURACY = batch, mixture, numbers, stuck, logs, skab, alarms, spikes, start, drift, births
PARTS = {part.__name__: part for part in (*ACCURACY, kills, speed, memory)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--streams", type=int, default=8, help="streams behind each mean")
    parser.add_argument("--data-dir", type=Path, help="the folder of the real logs")
    parser.add_argument("--skab", type=Path, help="the folder of SKAB's runs")
    warnings.simplefilter("ignore", gm.Notice)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    for chosen in options.parts or PARTS:
        PARTS[chosen](options.streams)
