"""Only an earlier run's results are replaced."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from fixtures.files import contents

import gapmeans as gm
from gapmeans.jobs import destination, ownership

RELEASED = Path(__file__).parents[1] / "fixtures" / "released"
"""What release 0.2 wrote of table.csv, by `fit`, `apply` and `compare`, and of it as a folder."""
TABLE = RELEASED / "table.csv"
NAMES = sorted(path.name for path in RELEASED.iterdir() if path != TABLE)
FIT = "fit", TABLE, "-k", 2, "--m", 2, "--describe", "kind", "--xlsx", "-o", "."
COMPARE = "compare", TABLE, "--truth", "kind", "--methods", "mean-kmeans", "--trials", 1, "-o", "."
pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")


@pytest.fixture(scope="module")
def result():
    return gm.cluster(TABLE, 2, describe="kind", draws=2)


def put_own(path):
    if path.suffix == ".parquet":
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir()
        pl.DataFrame({"gene": ["TP53"]}).write_parquet(path / "part-00000.parquet")
    else:
        path.write_text("gene,s1\nTP53,812\n")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (FIT, "counts.csv"),
        (FIT, "result.xlsx"),
        (("apply", RELEASED, TABLE, "-o", "."), "drift.csv"),
        (COMPARE, "compare.png"),
    ],
)
def test_an_own_file_is_named_before_any_work(run, monkeypatch, command, name):
    monkeypatch.setattr(gm.FuzzyCMeans, "fit", lambda *_: pytest.fail("fitted"))
    put_own(Path(name))
    before, done = contents("."), run(*command)
    assert (done.code, done.out, contents(".")) == (2, "", before)
    assert f"'{name}' would be replaced" in done.err and "Move or delete it" in done.err


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_an_own_file_beside_earlier_results_stays_its_owners(tmp_path, name, recorded):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    if recorded:
        destination.write_results(tmp_path, {}, [])
    assert sorted(ownership.results_in(tmp_path)) == NAMES
    put_own(tmp_path / name)
    with pytest.raises(gm.InputError, match=name):
        destination.check_writable(tmp_path, [name], [])


def test_a_table_that_the_user_filled_is_no_earlier_result(tmp_path, result):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    pl.read_csv(TABLE).fill_null(strategy="mean").write_csv(tmp_path / "filled.csv")
    with pytest.raises(gm.InputError, match=r"filled\.csv"):
        result.save(tmp_path)


def test_earlier_results_are_replaced_until_one_is_edited(run, result):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    assert [run(*command).code for command in (FIT, COMPARE, COMPARE)] == [0, 0, 0]
    assert Path("rows.csv") in result.save(".")
    Path("rows.csv").write_text(Path("rows.csv").read_text().replace("clear", "check"))
    with pytest.raises(gm.InputError, match=r"rows\.csv.*changed since"):
        result.save(".")


def test_a_model_saved_by_itself_is_applied_there_but_not_replaced(run, result):
    result.model.save("model.json")
    assert run("apply", "model.json", TABLE, "-o", ".").code == 0
    assert "'model.json' would be replaced" in run(*FIT).err


def test_an_own_workbook_is_not_renamed(tmp_path, result):
    put_own(tmp_path / "result.xlsx")
    result.save(tmp_path)
    assert "TP53" in contents(tmp_path)["result.xlsx"]


def test_a_file_that_appears_during_the_save_is_spared(tmp_path):
    def slowly(path):
        put_own(tmp_path / path.name)
        path.write_text("new")

    with pytest.raises(gm.InputError, match="would be replaced"):
        destination.write_results(tmp_path, {"rows.csv": slowly}, [])
    assert contents(tmp_path) == {"rows.csv": "gene,s1\nTP53,812\n"}


def test_a_save_that_was_killed_halfway_can_be_repeated(tmp_path):
    destination.write_results(tmp_path, {"a": "old", "b": "old"}, [])
    destination.write_results(tmp_path, {"a": "new", "b": "new"}, [])
    (tmp_path / "b").write_text("old")
    assert ownership.results_in(tmp_path) == {"a", "b"}
