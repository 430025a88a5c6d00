"""`weights`, `describe`, `draws` and `transpose`, from the options to the files."""

import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import gapmeans as gm
from gapmeans.jobs.folders import parquet

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = {"n_init": 2, "tune_fills": False}


def sample(n=200):
    """Two far groups. The second has a quarter of the rows, and half of the weight."""
    rng = np.random.default_rng(0)
    group = (np.arange(n) % 4 == 0).astype(int)
    x = rng.normal(size=(3, n)) + 12 * group
    x[0, 5::9] = np.nan
    kind = [None if i % 11 == 3 else "=up" if g else "down" for i, g in enumerate(group)]
    columns = {"a": x[0], "b": x[1], "kind": kind, "y": x[2], "w": 1000.0 + 2000 * group}
    return pl.DataFrame(columns, nan_to_null=True)


def test_the_command_writes_every_table_and_repeats_itself(run):
    table = sample().rename({"b": "draw", "y": "=y"}).with_columns(also=pl.col("kind"))
    table.write_csv("in.csv")
    asked = ("-k", 2, "--weights", "w", "--describe", "=y,als?", "--draws", 3)
    done = run("fit", "in.csv", *asked, "-o", "out", "--xlsx")
    assert done.code == 0 and "50% weighted" in done.out and "called 'draw_input'" in done.err
    book = openpyxl.load_workbook("out/result.xlsx")
    assert book.sheetnames[5:9] == ["counts", "profile", "outcomes", "draws"]
    assert book.sheetnames[9:] == ["contrasts", "classification", "residuals", "rules"]
    for name in ("profile", "outcomes", "draws"):
        text = Path(f"out/{name}.csv").read_text()
        assert "'=up" in text and ",=" not in text
        cells = [cell for row in book[name].iter_rows() for cell in row if cell.value == "=up"]
        assert cells and {cell.data_type for cell in cells} == {"s"}
    draws, given = pl.read_csv("out/draws.csv"), table["a"].to_numpy()
    assert draws["draw"].to_list() == [1] * 200 + [2] * 200 + [3] * 200
    drawn, gaps = draws["a"].to_numpy().reshape(3, -1), np.isnan(given)
    assert (drawn[:, ~gaps] == given[~gaps]).all() and (drawn[:, gaps].std(axis=0) > 0).all()
    assert not draws["kind"].has_nulls() and draws["also"].has_nulls()

    page = Path("out/report.html").read_text()
    assert all(words in page for words in ("Kish", "BCH", "imputed 3 times", gm.__version__))
    command = page.split("<pre>")[1].split("</pre>")[0].replace("&#39;", "'")
    assert run(*shlex.split(command)[1:], "-o", "again").code == 0
    for name in ("draws.csv", "outcomes.csv", "profile.csv"):
        assert Path("again", name).read_bytes() == Path("out", name).read_bytes()
    later = run("fit", "in.csv", "-k", 2, "-o", "out")
    assert "left as they are: draws.csv, outcomes.csv, contrasts.csv." in later.err


@pytest.mark.parametrize("method", ["mixture", "pds-fcm"])
def test_weights_move_the_estimates_whatever_their_unit(method):
    table = sample().with_columns(w=pl.when(pl.col("b") % 12 < 6).then(3.0).otherwise(1.0))
    fits = [
        gm.cluster(rows, 2, method=method, weights="w", describe="y", ignore="kind")
        for rows in (table, table.with_columns(pl.col("w") * 1e6))
    ]
    assert_frame_equal(fits[0].profile, fits[1].profile)
    own = table.filter(pl.col("b") < 6)
    b, y, w = own["b", "y", "w"].to_numpy().T
    mean, found = np.average(b, weights=w), fits[0].profile.filter(cluster=0, column="b")
    assert found["mean"].item() == pytest.approx(mean, abs=1e-3) and mean > b.mean() + 0.3
    sandwich = np.linalg.norm(w * (b - mean)) / w.sum()
    assert found["standard_error"].item() == pytest.approx(sandwich, rel=0.01)
    assert fits[0].outcomes["mean"][0] == pytest.approx(np.average(y, weights=w), abs=1e-3)
    assert fits[0].clusters["b"][0] == pytest.approx(mean, abs=0.1)
    assert fits[0].clusters["weighted_share"][0] == pytest.approx(w.sum() / table["w"].sum())
    if method == "mixture":
        assert fits[0].counts["rows"].item() == round(
            table["w"].sum() ** 2 / (table["w"] ** 2).sum()
        )


def test_draws_carry_the_doubt_in_the_parameters():
    """The mean of 380 drawn cells varies as that of the 20 known ones would, not as their own."""
    x = np.random.default_rng(0).normal(size=(400, 2))
    x[20:, 0] = np.nan
    draws = gm.cluster(x, 1, draws=30, gaps="random", **QUICK).draws
    means = draws["column_1"].to_numpy().reshape(30, -1)[:, 20:].mean(axis=1)
    assert 0.6 < means.std(ddof=1) / (x[:20, 0].std() / np.sqrt(20)) < 1.6


def test_draws_follow_categories_and_limits():
    table = sample().with_columns(b=pl.col("b") % 2, group=(pl.col("w") > 1000).cast(pl.String))
    cells = pl.when(pl.col("a") < -1).then(pl.lit("<-1")).otherwise(pl.col("a").cast(pl.String))
    table = table.select("b", "group", a=cells)
    draws = gm.cluster(table, 2, draws=4, **QUICK).draws
    a = draws["a"].cast(pl.Float64).to_numpy().reshape(4, -1)
    right = (a > 6) == (table["group"] == "true").to_numpy()
    assert right[:, table["a"].is_null().to_numpy()].mean() > 0.9
    assert (a[:, (table["a"] == "<-1").fill_null(False).to_numpy()] <= -1).all()


def test_draws_follow_labels():
    """Only its label says where a row's gap lies."""
    rng, group = np.random.default_rng(0), np.arange(200) % 2
    a = np.where(np.arange(200) < 60, np.nan, rng.normal(10 * group))
    table = pl.DataFrame({"a": a, "b": rng.normal(size=200), "class": group}, nan_to_null=True)
    drawn = gm.cluster(table, labels="class", draws=3, **QUICK).draws["a"].to_numpy()
    errors = (drawn.reshape(3, -1) - 10 * group)[:, :60]
    assert abs(errors.mean()) < 0.5 and 0.7 < errors.std() < 1.5


def test_draws_come_in_the_kind_of_the_input():
    frame = sample().to_pandas().astype({"kind": "category"}).set_axis(range(7, 207))
    result = gm.cluster(frame, 2, ignore="w", draws=2, **QUICK)
    assert result.outcomes is None and isinstance(result.profile, pd.DataFrame)
    second = result.draws[result.draws["draw"] == 2].drop(columns="draw")
    assert second.notna().all().all()
    pd.testing.assert_frame_equal(second.where(frame.notna()), frame)
    arrow = gm.cluster(pa.Table.from_pandas(frame), 2, ignore="w", draws=2, **QUICK).draws
    assert np.array_equal(arrow["a"], result.draws["a"])


def test_a_saved_model_describes_a_later_table(run):
    sample().write_csv("in.csv")
    assert run("fit", "in.csv", "-k", 2, "--use", "a,b", "-o", "out").code == 0
    done = run("apply", "out", "in.csv", "--describe", "y", "--weights", "w", "-o", "later")
    assert pl.read_csv("later/outcomes.csv")["mean"].to_list() == pytest.approx([0, 12], abs=0.4)
    assert "50% weighted" in done.out and "is named by --describe" in done.out
    assert "which the model clusters on" in run("apply", "out", "in.csv", "--describe", "a").err


def test_the_columns_of_a_file_are_clustered_and_scored(run):
    samples = [f"s{i}" for i in range(40)]
    genes = sample(40)["a", "b", "y"].transpose(include_header=True, column_names=samples)
    genes.write_csv("in.csv")
    assert run("fit", "in.csv", "--transpose", "-k", 2, "-o", "out").code == 0
    assert run("apply", "out", "in.csv", "--transpose", "-o", "later").code == 0
    for rows in map(pl.read_csv, ("out/rows.csv", "later/rows.csv")):
        assert rows["name"].to_list() == samples and rows["cluster"].to_list() == [1, 0, 0, 0] * 10


def test_a_folder_gives_what_its_table_gives(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_CELLS", 8 * 120)
    table, folder = sample(), tmp_path / "in"
    folder.mkdir()
    table.write_parquet(folder / "0.parquet")
    asked = {"weights": "w", "describe": "y", "draws": 2, **QUICK}
    whole, parts = gm.cluster(table, 2, **asked), gm.cluster(folder, 2, out=tmp_path / "o", **asked)
    for name in ("profile", "outcomes", "counts"):
        assert_frame_equal(getattr(parts, name), getattr(whole, name), abs_tol=1e-6)
    draws = parts.draws.collect().sort("draw", maintain_order=True)
    assert draws["b", "draw"].equals(whole.draws["b", "draw"]) and not draws["a"].has_nulls()
    assert (draws["a"] - draws["b"]).abs().max() < 7
    table[150, "w"] = None
    table.write_parquet(folder / "0.parquet")
    with pytest.raises(gm.InputError, match=r"Row 151 of .*0\.parquet.*weight is missing"):
        gm.cluster(folder, 2, **asked)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--draws", 0), "--draws takes a whole number from 1"),
        (("--draws", 2, "--method", "pds-fcm"), "Give --method mixture"),
        (("--weights", "w", "--method", "online-pds", "-k", 2), "online-pds takes no weights"),
        (("--weights", "b"), "is negative"),
        (("--describe", "yy"), "--describe names 'yy'"),
        (("--describe", "y", "--use", "y,a"), "named by both --use and --describe"),
        (("--describe", "y", "-o", "."), "would replace an input"),
    ],
)
def test_refusals(run, options, said):
    sample().write_csv("outcomes.csv")
    done = run("fit", "outcomes.csv", *options)
    assert done.code == 2 and said in done.err


def test_the_guides_find_what_their_tables_were_made_from():
    asked = {"use": "q_*", "weights": "sampling_weight", "describe": "age"}
    survey = gm.cluster(EXAMPLES / "survey.csv", **asked)
    by_age = survey.outcomes["mean"].arg_sort()
    assert survey.outcomes["mean"][by_age].to_list() == pytest.approx([36, 41, 48], abs=1.5)
    shares = survey.clusters["weighted_share"][by_age].to_list()
    assert shares == pytest.approx([0.2, 0.3, 0.5], abs=0.05)
    assert survey.counts["count"][survey.counts["bic"].arg_min()] == 3

    wells = gm.cluster(EXAMPLES / "wells.csv", id="well", describe="depth_m")
    arsenic = wells.profile.filter(column="arsenic")["median"].sort().to_list()
    assert arsenic == pytest.approx([0.7, 0.9, 14], rel=0.2)
    assert set(wells.columns.filter("used")["transform"]) == {"log"}

    asked = {"use": "LFQ*", "missing_values": "LFQ*=0", "scale": "rows"}
    proteins = gm.cluster(EXAMPLES / "proteins.csv", **asked)
    assert proteins.model.n_clusters_ == 4 and proteins.model.gaps_ == "low"
