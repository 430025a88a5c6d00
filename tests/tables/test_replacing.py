"""A save keeps permissions, and one that is cut short leaves nothing behind."""

import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from fixtures.files import contents

from gapmeans.errors import InputError
from gapmeans.jobs.destination import check_folder, set_workbook_aside, write_results
from gapmeans.tables import write_files, write_workbook
from gapmeans.tables.writing.atomic import replacing, stage

posix = pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes, signals and limits")


def save_parts(folder, text):
    with replacing(folder) as new:
        (new / "rows.parquet").mkdir()
        (new / "rows.parquet" / "part-0.parquet").write_text(text)
        stage(new, {"zz": text})


def python(script, folder, **settings):
    options = {"cwd": folder, "env": os.environ | settings, "capture_output": True, "text": True}
    return subprocess.run([sys.executable, "-c", script], **options)


@posix
@pytest.mark.parametrize(("name", "mode"), [("zz", 0o600), ("zz", 0o664), ("rows.parquet", 0o700)])
def test_what_is_replaced_keeps_its_mode(tmp_path, name, mode):
    save_parts(tmp_path, "old")
    (tmp_path / name).chmod(mode)
    save_parts(tmp_path, "new")
    write_files(tmp_path, {"zz": "newer"})
    assert (tmp_path / name).stat().st_mode & 0o777 == mode
    assert contents(tmp_path)["rows.parquet"] == {"part-0.parquet": "new"}


def test_a_failed_move_puts_folders_back(tmp_path, monkeypatch):
    save_parts(tmp_path, "old")
    before, replace = contents(tmp_path), Path.replace
    monkeypatch.setattr(Path, "replace", lambda a, b: 1 / 0 if b.name == "zz" else replace(a, b))
    with pytest.raises(ZeroDivisionError):
        save_parts(tmp_path, "new")
    assert contents(tmp_path) == before


STOPPED = """
import pathlib, signal
from gapmeans.tables.writing.atomic import replacing, stage
from gapmeans.tables import write_files
stop, replace = lambda *_: signal.raise_signal(signal.{}), pathlib.Path.replace
{}
"""
WRITING = "write_files('.', {'a': 'new', 'b': stop})"
MOVING = """pathlib.Path.replace = lambda *paths: (replace(*paths), stop())
write_files('.', {'a': 'new', 'b': 'new'})"""


@posix
@pytest.mark.parametrize(
    ("name", "moment", "left"),
    [("SIGTERM", WRITING, "old"), ("SIGHUP", WRITING, "old"), ("SIGTERM", MOVING, "new")],
    ids=["writing", "hang-up", "moving"],
)
def test_a_signal_leaves_one_whole_set_of_files(tmp_path, name, moment, left):
    write_files(tmp_path, {"a": "old", "b": "old"})
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    default = f"signal.signal(signal.{name}, signal.SIG_DFL)\n"
    done = python(STOPPED.format(name, default + moment), tmp_path)
    assert (done.returncode, done.stderr) == (-getattr(signal, name), "")
    assert contents(tmp_path) == {"a": left, "b": left}


@posix
@pytest.mark.parametrize("draft", [None, ".s.json.draft"], ids=["results", "state"])
def test_the_next_save_clears_what_a_killed_one_left(tmp_path, draft):
    save = f"with replacing(pathlib.Path(), {draft!r}) as new: stage(new, dict(a='rows', b=stop))"
    assert python(STOPPED.format("SIGKILL", save), tmp_path).returncode == -signal.SIGKILL
    assert "rows" in str(contents(tmp_path))
    with replacing(tmp_path, draft) as new:
        stage(new, {"c": "new"})
    assert contents(tmp_path) == {"c": "new"}


def test_a_save_spares_one_that_is_under_way_and_a_folder_of_the_users(tmp_path):
    (tmp_path / ".gapmeans-notes" / "may").mkdir(parents=True)
    with replacing(tmp_path) as new:
        stage(new, {"a": "slow"})
        write_files(tmp_path, {"b": "quick"})
    assert contents(tmp_path) == {"a": "slow", "b": "quick", ".gapmeans-notes": {"may": {}}}


FULL = """
import resource, polars as pl
from gapmeans.errors import InputError
from gapmeans.tables.writing.atomic import replacing, stage
from gapmeans.tables import write_file, write_workbook
sheets = {"rows": pl.DataFrame({"x": range(%d)})}
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
try:
    write_file("a", lambda path: write_workbook(sheets, path))
except InputError as error:
    print(error)
"""


@posix
@pytest.mark.parametrize("n_rows", [2, 5000], ids=["packing", "filling"])
def test_a_full_disk_under_a_workbook_gives_a_message(tmp_path, n_rows):
    write_files(tmp_path, {"a": "old"})
    done = python(FULL % n_rows, tmp_path, TMPDIR=str(tmp_path))
    assert ("too large" in done.stdout, done.stderr) == (True, "")
    assert contents(tmp_path) == {"a": "old"}


def test_a_workbook_past_the_zip_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)
    write_workbook({"rows": pl.DataFrame({"x": range(500)})}, tmp_path / "a.xlsx")
    assert openpyxl.load_workbook(tmp_path / "a.xlsx")["rows"]["A501"].value == 499


def test_no_earlier_workbook_is_overwritten(tmp_path):
    for text in "abc":
        write_results(tmp_path, {"result.xlsx": text}, [])
        notice = set_workbook_aside(tmp_path, [])
    (tmp_path / ".gapmeans").unlink()
    names = "result.earlier.xlsx", "result.earlier-2.xlsx", "result.earlier-3.xlsx"
    assert contents(tmp_path) == dict(zip(names, "abc", strict=True))
    assert names[2] in notice


@pytest.mark.parametrize("save", [write_files, save_parts])
def test_no_folder_is_made_with_the_mode_that_windows_makes_owner_only(tmp_path, monkeypatch, save):
    modes, mkdir = set(), os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: modes.add(mode) or mkdir(path, mode))
    save(tmp_path, {"a": ""} if save is write_files else "")
    assert modes == {0o777}


def test_a_denied_folder_is_tried_once(tmp_path, monkeypatch):
    tries = []

    def denied(path, *_):
        tries.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", denied)
    with pytest.raises(InputError, match="Access is denied"):
        check_folder(tmp_path / "out", False, [])
    assert len(tries) == 1
