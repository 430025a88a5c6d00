"""No run loses a file, and no text of a user's is obeyed."""

import csv
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from fixtures.files import contents
from fixtures.tables import flowers, some_names

import gapmeans as gm
from gapmeans.jobs import outputs

QUICK = ("-k", 3, "--m", 2, "--set", "n_init=1")


@pytest.fixture
def no_fit(monkeypatch):
    monkeypatch.setattr(gm.FuzzyMixture, "fit", lambda *a: pytest.fail("fitted"))


def test_the_input_is_never_replaced(run, no_fit):
    flowers().write_csv("filled.csv")
    before = contents(".")
    done = run("fit", "filled.csv", "-o", ".")
    assert done.code == 2 and "replace an input" in done.err and contents(".") == before


def test_a_model_is_never_saved_over_its_training_file(tmp_path):
    flowers().write_csv(path := tmp_path / "in.csv")
    with pytest.raises(gm.InputError, match="replace an input"):
        gm.cluster(path, 3).model.save(path)


def test_an_impossible_folder_is_refused_before_the_fit(run, no_fit):
    flowers().write_csv("in.csv")
    done = run("fit", "in.csv", "-o", "in.csv/out")
    assert done.code == 2 and "Cannot write" in done.err


def test_a_failed_run_leaves_the_earlier_results_whole(run, monkeypatch):
    flowers().write_csv("in.csv")
    run("fit", "in.csv", *QUICK, "--xlsx", "-o", "out")
    before = contents("out")

    def disk_full(*arguments, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(outputs, "write_workbook", disk_full)
    done = run("fit", "in.csv", *QUICK, "-k", 2, "--xlsx", "-o", "out")
    assert done.code == 2 and "No space left" in done.err and contents("out") == before

    done = run("apply", "out/model.json", "in.csv", "-o", "out")
    after = contents("out")
    assert "result.xlsx" not in after and after["result.earlier.xlsx"] == before["result.xlsx"]
    assert after["model.json"] == before["model.json"] and "result.earlier.xlsx" in done.err


def test_hostile_names_stay_text_everywhere(run):
    names = ["=1+1", "<script>alert(1)</script>", "[red]$x$\x1b[2J", "^a.*$", "@bed"]
    classes = {"setosa": "=cmd()", "versicolor": "[/b]\x07", "virginica": "^.*$"}
    table = flowers().with_columns(some_names().replace(classes))
    table.columns = [*names, "kind"]
    table.write_csv("in.csv")
    done = run("fit", "in.csv", "--labels", "kind", "--xlsx", "-o", "out")
    assert done.code == 0 and r"[red]$x$\x1b[2J" in done.out and r"[/b]\x07" in done.out
    assert not {"\x1b", "\x07"} & set(done.out + done.err)
    assert "<script" not in Path("out/report.html").read_text("utf-8")
    for path in Path("out").glob("*.csv"):
        lines = csv.reader(path.read_text("utf-8").splitlines())
        assert not [cell for line in lines for cell in line if cell.startswith(("=", "@"))]

    book = openpyxl.load_workbook("out/result.xlsx")
    assert book.sheetnames == [
        "rows",
        "filled",
        "fills",
        "clusters",
        "columns",
        "counts",
        "profile",
        "classification",
        "residuals",
        "rules",
    ]
    assert not any(c.data_type == "f" for sheet in book for row in sheet.rows for c in row)
    shaded = [c for row in book["filled"].rows for c in row if c.fill.fill_type]
    assert len(shaded) == pl.read_csv("out/fills.csv", infer_schema=False).height
    assert {type(c.value) for c in book["fills"]["C"][1:]} == {float, str}
    assert run("apply", "out", "out/filled.csv").code == 0
