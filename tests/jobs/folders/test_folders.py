"""`fit` and `apply` on folders of Parquet files."""

import socket
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from clusters import two_workers
from fixtures.files import contents
from polars.testing import assert_frame_equal
from samples import blobs, hide

import gapmeans as gm
from gapmeans.jobs.folders import parquet, pieces, source, survey, workers

N = 3000
QUICK = ("-k", 3, "--set", "n_init=2", "--set", "max_iter=10")
CMEANS = ("--method", "ocs-fcm", *QUICK)


def whole_table():
    x, truth = blobs(N, 3, 3)
    x, at = hide(x, 0.15), np.arange(N)
    x[2345, 0] = -999
    return pl.DataFrame(
        {
            "line": at + 1,
            **{name: pl.Series(x[:, j], nan_to_null=True) for j, name in enumerate("abc")},
            "visits": [None if k == 2900 else 5 * t + k % 4 for k, t in enumerate(truth.tolist())],
            "kind": np.where(at == 2777, "late", np.array(["p", "q", "r"])[truth]),
            "class": [f"class {'xyz'[t]}" if k % 100 == 0 else None for k, t in enumerate(truth)],
        }
    ).with_columns(pl.when(pl.col("line") != 5).then("kind").alias("kind"))


TABLE = whole_table()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("parts") / "data [1]"
    (root / "q10").mkdir(parents=True)
    TABLE[:700].write_parquet(root / "part-2.parquet", row_group_size=100)
    TABLE[:0].write_parquet(root / "part-3.parquet")
    TABLE[700:2000, ::-1].to_pandas().to_parquet(root / "part-10.parquet")
    TABLE[2000:].write_parquet(root / "q10" / "no-suffix")
    (root / "_SUCCESS").touch()
    (root / "notes.txt").write_text("exported on Monday")
    return root


@pytest.fixture(scope="module")
def address():
    with two_workers() as client:
        yield client.scheduler.address


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_CELLS", 8 * 900)
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 600)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (("--method", "ocs-fcm", "--ignore", "class"), {"method": "ocs-fcm", "ignore": "class"}),
        (("--labels", "class", "--max-missing", 0.3), {"labels": "class", "max_missing": 0.3}),
    ],
    ids=["ocs-fcm", "labels"],
)
def test_a_folder_gives_what_one_table_gives(run, data, address, tmp_path, flags, options):
    done = run("fit", data, *QUICK, *flags, "--scheduler", address, "-o", "out")
    assert done.code == 0, done.err
    assert "3,000 rows" in done.out
    assert "notes.txt" in done.err and "_SUCCESS" not in done.err
    table = TABLE.with_columns(pl.col("visits").cast(pl.Int64))
    expected = gm.cluster(table, 3, n_init=2, max_iter=10, **options)
    for name in ("rows", "filled"):
        found = pl.read_parquet(f"out/{name}.parquet")
        assert_frame_equal(found, getattr(expected, name), abs_tol=1e-8)
        assert pd.read_parquet(f"out/{name}.parquet")["line"].tolist() == TABLE["line"].to_list()
    fills = pl.read_parquet("out/fills.parquet")
    assert_frame_equal(fills.drop("value"), expected.fills.drop("value"), abs_tol=1e-8)
    assert pl.read_csv("out/clusters.csv")["size"].to_list() == expected.clusters["size"].to_list()
    assert "late" in gm.load("out").categories_[-1]
    assert "come from a sample" in (tmp_path / "out/report.html").read_text()

    done = run("apply", "out/model.json", data, "--scheduler", address, "-o", "again")
    assert done.code == 0, done.err
    assert_frame_equal(pl.read_parquet("again/rows.parquet"), pl.read_parquet("out/rows.parquet"))


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
def test_limits_and_weights_give_what_one_table_gives(address, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 100)
    monkeypatch.setattr(survey, "_RUN", 8)
    x, rng = blobs(400, 3, 3)[0], np.random.default_rng(0)
    cells, low = x.round(3).astype(str), x < np.quantile(x, 0.15, axis=0)
    cells[low[:, 0], 0] = f"<{np.quantile(x[:, 0], 0.15):.3f}"
    cells[low[:, 1] & (np.arange(400) >= 150), 1] = "ND"  # The first file has none.
    table = pl.DataFrame(cells, list("abc")).with_columns(w=rng.integers(0, 9, 400) / 2)
    (tmp_path / "data").mkdir()
    table[:150].write_parquet(tmp_path / "data/1.parquet")
    table[150:].write_parquet(tmp_path / "data/2.parquet")
    asked = {"weights": "w", "n_init": 1, "max_iter": 5, "tune_fills": False, "structure": "shared"}
    found = gm.cluster(tmp_path / "data", 3, scheduler=address, **asked).model
    expected = gm.cluster(table, 3, **asked).model
    assert found.estimator.objective_ == pytest.approx(expected.estimator.objective_)
    filled = (model.apply(table).filled.cast(pl.Float64) for model in (found, expected))
    assert_frame_equal(*filled, abs_tol=1e-6)


def test_python_starts_its_own_cluster_and_reads_folder_names_as_columns(tmp_path):
    TABLE.to_pandas().to_parquet(tmp_path / "by kind", partition_cols=["class"])
    result = gm.cluster(tmp_path / "by kind", 3, method="pds-fcm", n_init=2, max_iter=5)
    assert result.findings.n_rows == sum(result.findings.status_counts.values()) == N
    with pytest.raises(gm.InputError, match="not held in memory"):
        _ = result.rows
    result.save(tmp_path / "out")
    assert result.rows.collect().sort("line")["class"].equals(TABLE["class"])


def test_a_piece_is_scored_in_short_runs_that_join_up(data, tmp_path, monkeypatch):
    def assess(estimator, table, max_missing, whole=pieces.assess):
        sizes.append(table.values.height * table.values.width)
        return whole(estimator, table, max_missing)

    sizes, asked = [], {"method": "pds-fcm", "n_init": 2, "max_iter": 5, "ignore": "class"}
    monkeypatch.setattr(pieces, "assess", assess)
    monkeypatch.setattr(pieces, "_SCORED_CELLS", 1000)
    with pytest.warns(gm.Notice):
        found = gm.cluster(data, 3, out=tmp_path / "out", **asked)
        expected = found.model.apply(TABLE)
    assert max(sizes) <= 1000
    assert_frame_equal(found.rows.collect(), expected.rows)
    assert_frame_equal(found.filled.collect(), expected.filled)
    assert_frame_equal(found.fills.collect(), expected.fills)
    assert found.findings.status_counts == expected.findings.status_counts
    assert found.findings.sizes.tolist() == expected.findings.sizes.tolist()


def test_a_failed_run_leaves_earlier_results_whole(run, data, address, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    command = ("fit", data, *CMEANS, "--scheduler", address, "-o", "out")
    assert run(*command).code == 0
    before = contents(tmp_path / "out")
    monkeypatch.setattr(source, "stage", full)
    failed = run(*command, "--ignore", "a")
    assert (failed.code, "No space left" in failed.err) == (2, True)
    assert contents(tmp_path / "out") == before
    refused = run("fit", "out/filled.parquet", "-o", "out")
    assert (refused.code, "would replace the input" in refused.err) == (2, True)


def test_bad_input_is_refused_before_any_cluster_starts(run, data, tmp_path):
    for name in ("empty", "broken", "taken"):
        (tmp_path / name).mkdir()
    (tmp_path / "broken/a.parquet").write_text("no")
    TABLE.write_parquet(tmp_path / "taken/rows.parquet")
    for arguments, message in [
        ((data, "-o", data / "out"), "within the input"),
        ((data, "-o", "taken"), "not from an earlier run"),
        ((data, "-o", "out", "--xlsx"), "Leave out --xlsx"),
        ((data, "--skip-rows", 3), "--skip-rows has no meaning"),
        ((data, "--method", "online-pds", "-k", 3), "one row at a time"),
        ((data, "--method", "ocs-fcm", "--set", "init=interpolate"), "init='interpolate'"),
        ((data, "--labels", "clas"), "Did you mean 'class'"),
        ((data / "part-2.parquet", "--scheduler", "tcp://127.0.0.1:1"), "not a folder"),
        (("empty",), "no Parquet files"),
        (("broken",), "a.parquet' is damaged"),
    ]:
        done = run("fit", *arguments)
        assert (done.code, message in done.err) == (2, True), done.err


@pytest.mark.parametrize("cell", [np.inf, "n.a.x"])
def test_a_bad_cell_is_named_by_file_and_row(run, address, tmp_path, cell):
    (tmp_path / "bad").mkdir()
    table = TABLE.select(pl.col("a").cast(type(cell)), "b")
    table.write_parquet(tmp_path / "bad/1.parquet")
    table[1500, "a"] = cell
    table.write_parquet(tmp_path / "bad/2.parquet")
    done = run("fit", "bad", *CMEANS, "--scheduler", address)
    assert done.code == 2
    assert f"Row 1501 of '{tmp_path}/bad/2.parquet'" in done.err


def test_an_unreachable_scheduler_is_a_clear_error(run, data, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = run("fit", data, "--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert (done.code, "Cannot reach a Dask scheduler" in done.err) == (2, True)


def test_without_dask_the_extra_is_named(run, data, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = run("fit", data)
    assert (done.code, "gapmeans[dask]" in done.err) == (2, True)


def test_a_worker_that_lacks_the_folder_does_not_make_one(tmp_path):
    with pytest.raises(gm.InputError, match="Every worker must be able to write"):
        pieces.write_part(TABLE, tmp_path / "rows.parquet" / "part-00000.parquet")
    assert not any(tmp_path.iterdir())


def test_a_folder_is_numbered_like_an_earlier_model_and_has_rules(data, address):
    options = {"ignore": "class", "method": "pds-fcm", "n_init": 2, "max_iter": 10}
    earlier = gm.cluster(TABLE[:400], 3, names="x,y,z", **options).model
    with pytest.warns(gm.Notice):
        result = gm.cluster(data, like=earlier, scheduler=address, **options)
    assert result.agreement["verdict"].to_list() == ["came back"] * 3
    found, expected = (own.predict_names(TABLE[:2000]) for own in (result.model, earlier))
    assert np.mean(found == expected) > 0.98
    assert result.rules["faithful"].all() and "THEN 'z'" in result.rules_sql
