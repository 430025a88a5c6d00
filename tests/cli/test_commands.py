"""`fit`, `apply` and `methods` as a user runs them."""

import html
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from fixtures.tables import PENGUINS, flowers, some_names

import gapmeans as gm
from gapmeans.cli import console
from gapmeans.estimators.methods import METHODS

FILES = ["clusters.csv", "filled.csv", "fills.csv", "model.json", "report.html", "rows.csv"]


def cells(path):
    return pl.read_csv(path, infer_schema=False)


@pytest.mark.parametrize(("method", "least"), [((), 0.90), (("--method", "pds-fcm"), 0.80)])
def test_the_penguins(run, method, least):
    done = run("fit", PENGUINS, "-k", 3, "--ignore", "Species", *method, "-o", "out")
    assert done.code == 0 and sorted(path.name for path in Path("out").iterdir()) == FILES
    given, rows, filled = cells(PENGUINS), cells("out/rows.csv"), cells("out/filled.csv")
    added = ["cluster", "runner_up", *(f"membership_{i}" for i in range(3)), "n_missing", "status"]
    assert rows.columns == given.columns + added and rows[given.columns].equals(given)
    assert gm.metrics.adjusted_rand_index(given["Species"], rows["cluster"]) >= least
    changed = sum((filled != given).sum().row(0))
    assert changed == cells("out/fills.csv").height == rows["n_missing"].cast(int).sum()
    assert re.search(r"Sample Number +looks like an identifier", done.out)
    assert all(words in done.out for words in ("Cluster 2", "Fill error", "Xie-Beni"))

    assert run("apply", "out/model.json", PENGUINS, "-o", "again").code == 0
    assert cells("again/rows.csv").equals(rows)


def test_the_command_in_the_report_repeats_the_run(run):
    flowers().with_columns(some_names()).write_csv("my file.csv", separator=";", null_value="-200")
    options = "--labels kind -k 4 --m 1.7 --scale minmax --set n_init=2 --max-missing 0.3 --seed 5"
    first = run("fit", "my file.csv", *options.split(), "--missing-values=-200,x", "-o", "a")
    assert "recovered" in first.out and "new_1" in first.out and "Set aside" in first.err
    command = re.search("<pre>(.*)</pre>", Path("a/report.html").read_text("utf-8"))[1]
    assert run(*shlex.split(html.unescape(command))[1:], "-o", "b").out == first.out
    for name in FILES:
        assert Path("a", name).read_bytes() == Path("b", name).read_bytes()


def test_without_a_folder_nothing_is_written_and_progress_still_shows(run, monkeypatch):
    monkeypatch.setattr(console, "_LOG_PACE", (0.0, 1000.0))
    done = run("fit", PENGUINS, "-k", 2, "--m", 2)
    assert done.code == 0 and "-o DIR" in done.err and not list(Path().iterdir())
    assert done.err.count(" s] ") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "absent.csv"), "no file"),
        (("fit", PENGUINS, "-k", "three"), "three"),
        (("fit", PENGUINS, "-k", 1000), "fewer clusters"),
        (("fit", PENGUINS, "--m", 1), "m=1"),
        (("fit", PENGUINS, "--set", "n_init"), "NAME=VALUE"),
        (("fit", PENGUINS, "--ignore", "Specis"), "Did you mean 'Species'"),
        (("fit", PENGUINS, "--skip-rows", "last"), "row numbers"),
        (("apply", PENGUINS, PENGUINS), "not a gapmeans model"),
        (("apply", "absent.json", PENGUINS), "Cannot read"),
    ],
)
def test_bad_input_exits_2_with_a_message(run, arguments, message):
    done = run(*arguments)
    assert (done.code, done.out) == (2, "") and message in done.err


def test_methods_and_version(run):
    assert [line.split()[0] for line in run("methods").out.splitlines()[1:]] == list(METHODS)
    assert run("--version").out == f"gapmeans {gm.__version__}\n"


def test_help_and_methods_import_nothing_heavy():
    script = """
import contextlib, sys
from gapmeans.cli import main
for arguments in (["--help"], ["fit", "--help"], ["methods"]):
    with contextlib.suppress(SystemExit):
        main(arguments)
assert not {"numpy", "sklearn", "polars", "numba"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "--max-missing" in done.stdout


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "gapmeans", "methods"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b""
