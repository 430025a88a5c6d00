"""`gapmeans stream` on files: its output, its reading and its state."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from fixtures.logs import HEADER, log_lines
from sklearn.metrics import adjusted_rand_score

import gapmeans as gm
from gapmeans.stream.feed import lines as line_reader

LINES, TRUTH = log_lines()
FIXTURES = Path(__file__).parents[2] / "fixtures"
START = "stream", "log.csv", "-k", 3
RESUME = "stream", "log.csv", "--state", "s.json"


def write(lines, header=HEADER, name="log.csv"):
    Path(name).write_text(header + "".join(lines), newline="")


def rows(result, sep=","):
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out), delimiter=sep))


def clusters(found):
    return [row["cluster"] for row in found]


def state(name="s.json"):
    return Path(name).read_bytes()


def test_each_row_comes_back_with_its_cluster_and_fills(run):
    write(LINES)
    found = rows(run(*START))
    assert [",".join(list(row.values())[:5]) + "\n" for row in found] == LINES
    assert adjusted_rand_score(TRUTH, clusters(found)) > 0.9
    for row in found:
        assert sum(float(row[f"membership_{i}"]) for i in range(3)) == pytest.approx(1)
        assert float(row["filled_temp"]) == float(row["temp"] or row["filled_temp"])
        assert row["filled_mode"] == (row["mode"] or "auto")
    assert "filled_time" not in found[0]


def test_json_lines_give_the_same_results_as_csv(run):
    write(LINES)
    expected = rows(run(*START))
    objects = []
    for row in csv.DictReader([HEADER, *LINES]):
        numbers = {name: float(row[name] or "nan") for name in ("temp", "load", "flow")}
        objects.append({"time": row["time"], **numbers, "mode": row["mode"] or None, "status": 1})
    lines = [json.dumps(found) + "\n" for found in objects]
    write([*lines[:99], "{oops\n", "[1]\n", *lines[99:], '{"rpm": 3}\n'], "")
    result = run(*START, "--ignore", "status")
    found = [json.loads(line, parse_constant=pytest.fail) for line in result.out.splitlines()]
    assert [str(row["cluster"]) for row in found[:-1]] == clusters(expected)
    assert (found[-1]["cluster"], found[-1]["status"], found[0]["status_input"]) == (
        None,
        "empty",
        1,
    )
    gap = next(i for i, row in enumerate(expected) if not row["temp"])
    assert found[gap]["filled"]["temp"] == float(expected[gap]["filled_temp"])
    assert all(text in result.err for text in ("line 100:", "line 101:", "'rpm' (line 303)"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_european_export_gives_the_same_clusters(run, encoding):
    write(LINES)
    expected = clusters(rows(run(*START)))
    text = "Plant log\n\n" + HEADER.replace("temp", "température") + "".join(LINES)
    text = text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    Path("log.csv").write_bytes(text.encode(encoding))
    assert clusters(rows(run(*START), ";")) == expected


@pytest.mark.parametrize("place", [5, 150])
def test_malformed_lines_are_named_and_change_nothing(run, place):
    write(LINES)
    expected = run(*START).out
    bad = ["1,2\n", "1,2,3,4,5,6\n", 'x,"1,2,3,auto\n', "a,b,c,d,e\n", HEADER]
    write(LINES[:place] + bad + LINES[place:])
    result = run(*START)
    assert result.out == expected
    assert all(f"Skipped line {place + i}:" in result.err for i in (2, 3, 4, 5))


def test_a_bad_cell_is_a_gap_and_formulas_are_escaped(run):
    odd = ["=1+1,oops,60,60,auto\n", '"two\nlines",60,60,60,@x\n']
    write(odd[:1] + LINES + odd)
    result = run(*START)
    first, *_, late, quoted = rows(result)
    assert first["time"] == late["time"] == "'=1+1"
    assert (late["temp"], late["n_missing"]) == ("oops", "1")
    assert (quoted["time"], quoted["filled_mode"]) == ("two\nlines", "'@x")
    assert "line 2, column 'temp'" in result.err
    assert "line 303, column 'temp'" in result.err


def test_births_keep_the_header_and_batches_change_nothing(run, monkeypatch):
    lines = log_lines(truth=np.r_[np.arange(200) % 2, np.full(100, 2)])[0]
    write([*lines[:-20], *(line.replace("auto", "Test") for line in lines[-20:])])
    arguments = "stream", "log.csv", "-k", 2, "--grow", "--state"
    whole = run(*arguments, "a.json")
    monkeypatch.setattr(line_reader, "_READ", 101)
    assert run(*arguments, "b.json").out == whole.out
    assert state("a.json") == state("b.json")
    found = rows(whole)
    assert "becomes cluster 2" in whole.err
    assert (found[100]["membership_new"], found[-30]["cluster"]) == ("", "2")
    assert found[-30]["membership_new"].startswith("2=0.")


def test_a_column_that_starts_late(run):
    cells = [line.split(",") for line in log_lines(600)[0]]
    for i, row in enumerate(cells):
        row[2] = "" if i < 100 else row[2]
    write(map(",".join, cells))
    result = run(*START, "--state", "s.json")
    assert float(rows(result)[-1]["filled_load"]) > 30
    assert (gm.load("s.json").cluster_centers_[:, :3] > 30).all()


@pytest.mark.parametrize("cut", [0, 1, 30, 200])
def test_a_growing_file_ends_as_an_unbroken_one(run, cut):
    write(LINES)
    expected = rows(run(*START, "--state", "whole.json"))
    write(LINES[:cut])
    first = rows(run(*RESUME, "-k", 3))
    write(LINES)
    second = rows(run(*RESUME))
    assert [row["time"] for row in first + second] == [row["time"] for row in expected]
    assert second == expected[len(first) :]
    assert run(*RESUME).out == ""
    assert state() == state("whole.json")


@pytest.mark.parametrize("lacking", [1, 3])
def test_a_half_written_line_is_learnt_once_it_is_whole(run, lacking):
    write(LINES)
    run(*START, "--state", "whole.json")
    cut = next(i for i in range(200, 300) if LINES[i].endswith("auto\n"))
    write([*LINES[:cut], LINES[cut][:-lacking]])
    assert len(rows(run(*RESUME, "-k", 3))) == cut + 1
    assert run(*RESUME).out == ""
    write(LINES)
    assert len(rows(run(*RESUME))) == 300 - cut - (lacking == 1)
    assert state() == state("whole.json")


def test_another_file_goes_on_with_the_model(run):
    write(LINES)
    expected = clusters(rows(run(*START)))
    write(LINES[:200])
    run(*RESUME, "-k", 3)
    lines = [HEADER.upper(), *LINES[200:]]
    write([";".join(line.strip().split(",")[::-1]) + "\n" for line in lines], "")
    assert clusters(rows(run(*RESUME), ";")) == expected[200:]
    assert gm.load("s.json").n_rows_seen_ == 300


def test_refusals_leave_the_state_alone(run):
    write(LINES)
    write(LINES, "a,b,c,d,e\n", "other.csv")
    write(["1\t2\n"] * 3, "", "numbers.csv")
    run(*RESUME, "-k", 3, "--use", "temp,load")
    before = state()
    assert run(*RESUME, "-k", 3, "--seed", 0, "--use", "load", "--use", "temp").code == 0
    for *arguments, said in [
        ("log.csv", "-k", 4, "-k contradicts"),
        ("log.csv", "--method", "online-ocs", "--method contradicts"),
        ("log.csv", "--forget", 0.9, "--forget contradicts"),
        ("log.csv", "--missing-values=-1", "--missing-values contradicts"),
        ("log.csv", "--set", "n_init=1", "--set n_init contradicts"),
        ("other.csv", "The state's columns are"),
        ("numbers.csv", "No line of this input"),
        ("s.json", "is the stream's input"),
    ]:
        result = run("stream", *arguments, "--state", "s.json")
        assert (result.code, result.out, state()) == (2, "", before)
        assert said in result.err


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"format_version": 1', '"format_version": 9', "newer"),
        ('"pause": ', '"pause": 1', "checksum"),
        ("gapmeans-stream", "notes", "not the state"),
    ],
)
def test_a_file_that_is_no_sound_state_is_not_replaced(run, old, new, said):
    write(LINES)
    text = (FIXTURES / "saved/v1/running.state.json").read_text().replace(old, new)
    Path("s.json").write_text(text)
    result = run(*RESUME, "-k", 3)
    assert (result.code, state().decode()) == (2, text)
    assert said in result.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((), "-k 3"),
        (("-k", 3, "--method", "fcm"), "online-pds"),
        (("-k", 3, "--forget", 2), "--forget 2"),
        (("-k", 3, "--use", "tmp"), "Did you mean 'temp'"),
    ],
)
def test_bad_options_make_no_state(run, arguments, said):
    write(LINES)
    result = run(*RESUME, *arguments)
    assert (result.code, Path("s.json").exists()) == (2, False)
    assert said in result.err


def test_a_json_array_is_named_as_such(run):
    write([json.dumps([{"x": 1}, {"x": 2}], indent=1)], "")
    result = run(*START)
    assert (result.code, "one object a line" in result.err) == (2, True)


def test_a_version_1_state_resumes(run):
    shutil.copy(FIXTURES / "saved/v1/running.state.json", "s.json")
    write(LINES)
    found = rows(run(*RESUME))
    assert adjusted_rand_score(TRUTH[100:], clusters(found)) > 0.9
    assert gm.load("s.json").n_rows_seen_ == 300


@pytest.mark.parametrize("n_rows", [30, 300])
def test_a_state_is_a_model(run, n_rows):
    write(LINES[:n_rows])
    run(*RESUME, "-k", 3)
    write(LINES)
    assert run("apply", "s.json", "log.csv").code == 0
    assert adjusted_rand_score(TRUTH, gm.load("s.json").predict("log.csv")) > 0.85


@pytest.mark.parametrize("method", ["online-pds", "online-pcm"])
def test_a_fitted_online_model_is_saved_without_rows(run, method):
    write(LINES)
    result = gm.cluster("log.csv", 3, method=method)
    text = result.model.save("model.json").read_text()
    assert len(text) < 8000
    expected = result.model.predict_proba("log.csv")
    assert (gm.load("model.json").predict_proba("log.csv") == expected).all()
