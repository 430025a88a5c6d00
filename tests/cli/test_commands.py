"""`fit`, `apply` and `methods` as a user runs them."""

import html
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from fixtures.tables import PENGUINS, flowers, some_names

import gapmeans as gm
from gapmeans import messages
from gapmeans.cli import console
from gapmeans.estimators.methods import METHODS
from gapmeans.jobs import options as api_options

FILES = [
    ".gapmeans",
    "clusters.csv",
    "columns.csv",
    "counts.csv",
    "filled.csv",
    "fills.csv",
    "model.json",
    "profile.csv",
    "report.html",
    "rows.csv",
]


def cells(path):
    return pl.read_csv(path, infer_schema=False)


@pytest.mark.parametrize(("method", "least"), [((), 0.90), (("--method", "pds-fcm"), 0.80)])
def test_the_penguins(run, method, least):
    done = run("fit", PENGUINS, "-k", 3, "--ignore", "Species", *method, "-o", "out")
    files = sorted(FILES + ["classification.csv", "residuals.csv"] * (not method))
    files += ["rules.csv", "rules.sql"]
    assert done.code == 0 and sorted(path.name for path in Path("out").iterdir()) == files
    given, rows, filled = cells(PENGUINS), cells("out/rows.csv"), cells("out/filled.csv")
    added = ["cluster", "runner_up", *(f"membership_{i}" for i in range(3)), "n_missing", "status"]
    assert rows.columns == [*given.columns, *added, "outlier_score", "outlier_reason"] and rows[
        given.columns
    ].equals(given)
    assert gm.metrics.adjusted_rand_index(given["Species"], rows["cluster"]) >= least
    changed = sum((filled != given).sum().row(0))
    assert changed == cells("out/fills.csv").height == rows["n_missing"].cast(int).sum()
    assert re.search(r"Sample Number +looks like an identifier", done.out)
    assert all(words in done.out for words in ("Cluster 2", "Fill error"))
    assert ("Xie-Beni" in done.out, "Relative entropy" in done.out) == (bool(method), not method)

    assert run("apply", "out/model.json", PENGUINS, "-o", "again").code == 0
    assert cells("again/rows.csv").equals(rows)


def test_the_penguins_are_counted_by_species_and_not_by_sex():
    result = gm.cluster(PENGUINS, ignore="Species")
    assert gm.metrics.adjusted_rand_index(result.rows["Species"], result.rows["cluster"]) > 0.9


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


def test_a_decision_is_told_once_and_id_names_the_rows(run, recwarn):
    names = pl.Series("tag", [f"plant {i}" for i in range(150)])
    flowers().with_columns(names).write_csv("t.csv", separator=";", decimal_comma=True)
    for command in (("fit", "t.csv", "-k", 3), ("apply", "fit/model.json", "t.csv")):
        done = run(*command, "--id", "tag", "-o", command[0])
        page = Path(command[0], "report.html").read_text("utf-8")
        assert done.err.count("decimal mark") == 1 and "<td>plant " in page and "--id tag" in page
    assert not [warning for warning in recwarn if warning.category is gm.Notice]


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\data\may.csv", r"C:\data\may.csv"),
        (r"C:\My Files\may.csv", r'"C:\My Files\may.csv"'),
        ("R&D.csv", '"R&D.csv"'),
        ("D:\\my parts\\", '"D:\\my parts\\\\"'),
        ('size "in"', '"size ""in"""'),
        ("", '""'),
    ],
)
def test_the_command_is_quoted_for_windows(word, quoted, monkeypatch):
    monkeypatch.setattr(messages, "sys", SimpleNamespace(platform="win32"))
    assert api_options.shell_command(["fit", word], {"k": 3}) == f"gapmeans fit {quoted} -k 3"


def test_a_table_of_few_rows_and_many_columns(run):
    rng, group = np.random.default_rng(0), np.arange(12) % 2
    x = rng.normal(size=(12, 2000)) + 2 * rng.normal(size=(2, 2000))[group]
    x[rng.random(x.shape) < 0.05] = np.nan
    pl.DataFrame(x.round(3)).fill_nan(None).write_csv("wide.csv")
    done = run("fit", "wide.csv", "-k", 2, "-o", "out")
    assert done.code == 0 and "2,000 columns" in done.out
    assert gm.metrics.adjusted_rand_index(group, cells("out/rows.csv")["cluster"]) == 1
    filled = cells("out/filled.csv")
    assert filled.shape == x.shape and not any(column.has_nulls() for column in filled)
    assert Path("out/report.html").stat().st_size < 500_000
