"""A stream changes, scrambles and leaks nothing, over several inputs and failed writes."""

import csv
import ctypes
import errno
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace as Namespace
from unittest.mock import patch

import pytest
from fixtures.logs import HEADER, log_lines

import gapmeans as gm
from gapmeans.cli import console
from gapmeans.stream.feed import lines as line_reader
from gapmeans.stream.feed import options as stream_options
from gapmeans.stream.feed import standard_output
from gapmeans.stream.state import stream_file

FIXTURES = Path(__file__).parents[2] / "fixtures"
LINES = log_lines()[0]
STATE = "--state", "s.json"
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads the output back; sets limits")


def write(name, lines, header=HEADER):
    Path(name).write_text(header + "".join(lines), newline="")
    return name


def backwards(lines):
    return [",".join(line.strip().split(",")[::-1]) + "\n" for line in lines]


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def as_typed(found):
    return [",".join(row[name] for name in HEADER.strip().split(",")) + "\n" for row in found]


@pytest.fixture
def append(run, monkeypatch):
    """Stream a file with the state, as with `>> out.csv`."""

    def append(*arguments):
        with Path("out.csv").open("a") as file, monkeypatch.context() as patched:
            patched.setattr(sys, "stdout", file)
            return run("stream", *arguments, *STATE)

    return append


def output():
    return Path("out.csv").read_text()


def state_files():
    return "".join(path.read_text() for path in Path().glob("s.json*"))


@pytest.fixture(params=["linux", "darwin", "win32"])
def system(request, monkeypatch):
    """Each system's own way to find the name of standard output."""

    def name(descriptor):
        return str(Path(f"/dev/fd/{descriptor}").readlink())

    def final_path(handle, buffer, *_):
        buffer.value = name(handle.value)

    class System:
        platform = request.param
        stdout = property(lambda _: sys.stdout)

    fcntl = Namespace(F_GETPATH=50, fcntl=lambda fd, _, room: name(fd).encode() + room)
    kernel = Namespace(kernel32=Namespace(GetFinalPathNameByHandleW=final_path))
    monkeypatch.setattr(standard_output, "sys", System())
    monkeypatch.setattr(ctypes, "windll", kernel, raising=False)
    find = standard_output._path

    def path(descriptor):
        with patch.dict(sys.modules, fcntl=fcntl, msvcrt=Namespace(get_osfhandle=int)):
            return find(descriptor)

    monkeypatch.setattr(standard_output, "_path", path)


@pytest.fixture
def unreadable(monkeypatch):
    monkeypatch.setattr(standard_output, "_path", lambda _: Path("nowhere"))


def test_a_second_day_with_other_column_order_lands_under_the_first_header(append):
    days = [FIXTURES / f"faults/day{i}.csv" for i in (1, 2)]
    for day in days:
        assert append(day, "-k", 2).code == 0
    given = [row for day in days for row in rows(day.read_text())]
    assert [{name: row[name] for name in given[0]} for row in rows(output())] == given


@pytest.mark.parametrize("cut", [20, 100])
def test_the_first_header_holds_within_the_warm_up_and_after(append, cut):
    append(write("a.csv", LINES[:cut]), "-k", 3)
    append(write("b.csv", backwards([HEADER.upper(), *LINES[cut:200]]), ""))
    append(write("c.csv", backwards([HEADER, *LINES[200:]]), ""))
    assert as_typed(rows(output())) == LINES


def test_a_version_1_state_knows_its_header(run, append):
    lines = csv.reader(run("stream", write("a.csv", LINES[:100]), "-k", 3).out.splitlines())
    Path("out.csv").write_text(
        "".join(",".join(cells[:-2]) + "\n" for cells in lines)
    )  # No reasons.
    shutil.copy(FIXTURES / "saved/v1/running.state.json", "s.json")
    append(write("b.csv", backwards([HEADER, *LINES[100:]]), ""))
    assert as_typed(rows(output())) == LINES


def test_a_version_1_state_knows_its_unfinished_line(run):
    old = json.loads((FIXTURES / "saved/v1/running.state.json").read_text())
    old["bookmark"]["unfinished"] = LINES[100].strip()
    del old["sha256"]
    Path("s.json").write_text(json.dumps(old | {"sha256": stream_file._checksum(old)}))
    assert as_typed(rows(run("stream", write("a.csv", LINES), *STATE).out)) == LINES[101:]


@pytest.mark.parametrize("text", ["note," + HEADER + "x," + LINES[0], '{"temp": 60}\n'])
def test_an_input_that_the_header_cannot_hold_is_refused(append, text):
    append(write("a.csv", LINES), "-k", 3)
    before = output(), Path("s.json").read_text()
    done = append(write("b.csv", [text], ""))
    assert (done.code, "a new file" in done.err) == (2, True)
    assert (output(), Path("s.json").read_text()) == before


@linux
def test_another_streams_header_is_not_added_to(append, system):
    append(write("a.csv", LINES), "-k", 3)
    Path("s.json").unlink()
    before = output()
    assert append(write("b.csv", backwards([HEADER, *LINES]), ""), "-k", 3).code == 2
    assert output() == before


def test_a_changed_header_within_one_input_is_followed(run):
    later = backwards([HEADER.replace("time", "when"), *LINES[200:]])
    done = run("stream", write("a.csv", LINES[:200] + later), "-k", 3)
    assert [row["temp"] for row in rows(done.out)] == [line.split(",")[1] for line in LINES]
    assert "'when' (line 203)" in done.err


@pytest.mark.parametrize("cut", [10, 100])
def test_a_file_that_comes_again_is_not_learnt_twice(append, cut):
    append(write("a.csv", LINES[:cut]), "-k", 3)
    append(write("b.csv", backwards([HEADER, *LINES[cut : 2 * cut]]), ""))
    append("a.csv")
    append("b.csv")
    append(write("a.csv", LINES[:cut] + LINES[2 * cut :]))
    assert as_typed(rows(output())) == LINES
    assert gm.load("s.json").n_rows_seen_ == len(LINES)


@linux
@pytest.mark.parametrize(("limit", "options"), [(30, []), (150_001, []), (150_001, ["-u"])])
def test_a_failed_write_leaves_whole_lines(run, append, limit, options, monkeypatch):
    import resource

    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    expected = run("stream", write("a.csv", log_lines(2000)[0]), "-k", 3).out
    with Path("out.csv").open("a") as file:
        done = subprocess.run(
            [sys.executable, *options, "-m", "gapmeans", "stream", "a.csv", "-k", "3", *STATE],
            stdout=file,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
    assert (done.returncode, b"Cannot write the output" in done.stderr) == (2, True)
    append("a.csv", "-k", 3)
    assert output() == expected


@linux
@pytest.mark.parametrize(("more", "kept"), [(0, 25), (0, -3), (50, 25), (-1, -1)])
def test_a_line_that_a_kill_cut_short_is_not_glued_to_the_next(run, append, more, kept, system):
    whole = run("stream", write("a.csv", LINES), "-k", 3).out.splitlines(True)
    append(write("a.csv", LINES[:100]), "-k", 3)
    Path("out.csv").write_text("".join(whole[: 101 + more]) + whole[101 + more][:kept])
    append(write("a.csv", LINES))
    assert output().splitlines(True) == whole[: 101 + max(more, 0)] + whole[101:]


@pytest.mark.parametrize("lost", [0, 1, 25])
def test_an_output_that_cannot_be_read_back_keeps_whole_lines(run, append, unreadable, lost):
    whole = run("stream", write("a.csv", LINES), "-k", 3).out.splitlines(True)
    append(write("a.csv", LINES[:100]), "-k", 3)
    saved = Path("s.json").read_bytes()
    append(write("a.csv", LINES[:150]))
    os.truncate("out.csv", len(output()) - lost)  # As if killed in that write, before the save.
    Path("s.json").write_bytes(saved)
    append(write("a.csv", LINES))
    assert output().splitlines(True) == whole[: 151 - bool(lost)] + whole[101:]


def test_an_output_that_cannot_be_read_back_is_checked_by_the_note_of_it(append, unreadable):
    append(write("a.csv", LINES[:100]), "-k", 3)
    Path("s.json").unlink()
    assert "other columns" in append(write("b.csv", backwards([HEADER, *LINES]), ""), "-k", 3).err
    Path(".s.json.output").unlink()
    Path("out.csv").write_text(half := output()[:-25])
    assert "header is not checked" in append("a.csv", "-k", 3).err
    assert output().startswith(half + "\n" + LINES[0].strip())


@pytest.mark.parametrize("cut", [1, 30, 100])
@pytest.mark.parametrize("option", [("--ignore", "time"), ("--use", "temp,load,flow,mode")])
def test_a_state_holds_no_ignored_cell(run, append, cut, option):
    expected = run("stream", write("a.csv", LINES), "-k", 3, *option, "--state", "whole.json").out
    append(
        write("a.csv", [*LINES[:cut], LINES[cut].strip()] if cut > 1 else LINES[:1]),
        "-k",
        3,
        *option,
    )
    assert "2024-05-01" not in Path("s.json").read_text()
    (waiting,) = Path().glob("*.waiting") if cut < 60 else [Path("s.json")]
    assert ("2024-05-01" in waiting.read_text()) == (cut == 1)
    if sys.platform != "win32":
        assert {path.stat().st_mode & 0o777 for path in Path().glob("s.json*")} == {0o600}
    append(write("a.csv", LINES))
    assert as_typed(rows(output())) == LINES
    assert rows(output())[cut + 1 :] == rows(expected)[cut + 1 :]
    assert Path("s.json").read_bytes() == Path("whole.json").read_bytes()
    assert not list(Path().glob("*.waiting"))


def test_ignored_keys_and_malformed_lines_are_not_held(run):
    objects = [json.dumps({"x": i % 3 + i / 99, "who": f"Name {i}"}) + "\n" for i in range(20)]
    lines = [*objects[:9], '{"who": "Name\n', *objects[9:]]
    done = run("stream", write("a.jsonl", lines, ""), "-k", 3, "--ignore", "who", *STATE)
    assert (done.out.count("Name"), state_files().count("Name")) == (20, 0)


@pytest.mark.parametrize("cut", [4, 30])
@pytest.mark.parametrize(
    ("name", "cell", "is_contact"),
    [
        ("email", "p{}@example.org", True),
        ("surname", "Smith{}", True),
        ("phone", "0171555{:04}", True),
        ("visitor", "guest {}", False),
    ],
)
def test_a_warm_up_keeps_no_cell_of_a_column_that_will_be_left_out(
    run, append, cut, name, cell, is_contact
):
    """The first 30 guests look like the 10 levels of a category."""
    cells = [cell.format(i % 10 if i < 30 else i) for i in range(100)]
    lines = [f"{own},{line}" for own, line in zip(cells, LINES, strict=False)]
    header = f"{name},{HEADER}"
    expected = run("stream", write("a.csv", lines, header), "-k", 3, "--state", "whole.json")
    assert f"Left out {name!r}" in expected.err
    append(write("a.csv", lines[:cut], header), "-k", 3)
    assert cells[2] not in (state_files() if is_contact else Path("s.json").read_text())
    assert "2024-05-01" not in Path("s.json").read_text()
    assert gm.load("s.json").n_clusters_ == 3
    append(write("a.csv", lines, header))
    assert [row[name] for row in rows(output())] == cells
    same = ["cluster", "membership_0", "filled_temp"]
    for found, wanted in zip(rows(output())[cut:], rows(expected.out)[cut:], strict=True):
        assert [found[key] for key in same] == [wanted[key] for key in same]
    states = json.loads(state_files()), json.loads(Path("whole.json").read_text())
    assert states[0]["stream"] == states[1]["stream"]


@pytest.mark.parametrize("sep", [",", "\t"])
@pytest.mark.parametrize("place", [10, 100])
def test_a_line_of_only_gaps_is_an_empty_row(run, sep, place):
    lines = [HEADER, *LINES[:place], ",,,,\n", "\n", *LINES[place:120]]
    done = run("stream", write("a.csv", [x.replace(",", sep) for x in lines], ""), "-k", 3)
    found = list(csv.DictReader(io.StringIO(done.out), delimiter=sep))
    assert as_typed(found) == [line for line in lines[1:] if line != "\n"]
    assert (found[place]["status"], found[place]["cluster"]) == ("empty", "")


def test_an_open_quote_waits_beside_the_state(run):
    top = [*LINES[:100], '"first half\n']
    run("stream", write("a.csv", top), "-k", 3, "--ignore", "time", *STATE)
    assert "first half" not in Path("s.json").read_text()
    write("a.csv", [*top, 'second half",60,60,60,auto\n'])
    (waiting,) = Path().glob("*.waiting")
    waiting.rename("moved")
    refused = run("stream", "a.csv", *STATE)
    assert (refused.code, waiting.name in refused.err) == (2, True)
    Path("moved").rename(waiting)
    assert rows(run("stream", "a.csv", *STATE).out)[0]["time"] == "first half\nsecond half"


@pytest.mark.parametrize("header", [HEADER, HEADER.replace("time", "Zeit °")])
@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le"])
def test_utf_16_in_either_byte_order(run, encoding, header):
    expected = run("stream", write("a.csv", LINES), "-k", 3).out
    Path("a.csv").write_bytes(("\ufeff" + header + "".join(LINES)).encode(encoding))
    assert run("stream", "a.csv", "-k", 3).out.splitlines()[1:] == expected.splitlines()[1:]


@pytest.mark.parametrize("lines", [[HEADER, *LINES], ["kind\n", *["a\n", "b\n", "c\n"] * 9]])
def test_a_code_fence_is_no_row(run, lines):
    expected = run("stream", write("a.csv", lines, ""), "-k", 2).out
    done = run("stream", write("a.csv", [*lines, "```\n"], "```csv\n"), "-k", 2)
    assert (done.code, done.out, "Skipped" in done.err) == (0, expected, False)


def test_frost_is_not_taken_for_a_gap(run):
    found = rows(run("stream", FIXTURES / "faults/frost.csv", "-k", 2).out)
    assert min(float(row["temp"]) for row in found) < 0
    assert all(float(row["filled_temp"]) == float(row["temp"]) for row in found)


@pytest.mark.parametrize("value", ["-999", "9999", "-1"])
def test_a_strange_value_that_comes_late_is_flagged_and_kept(run, value):
    lines = list(LINES)
    for i in (places := range(150, 300, 30)):
        cells = lines[i].split(",")
        lines[i] = ",".join([cells[0], value, *cells[2:]])
    found = rows(run("stream", write("a.csv", lines), "-k", 3).out)
    assert {(found[i]["filled_temp"], found[i]["status"]) for i in places} == {(value, "outlier")}


def test_a_category_past_the_limit_is_not_overwritten(run):
    lines = [f"{line.rpartition(',')[0]},m{i}\n" for i, line in enumerate(LINES[100:])]
    found = rows(run("stream", write("a.csv", LINES[:100] + lines + LINES), "-k", 3).out)
    assert all(row["filled_mode"] == (row["mode"] or row["filled_mode"]) != "" for row in found)


@pytest.mark.parametrize("options", [(), ("--grow", "--method", "online-pcm")])
def test_how_the_input_is_cut_changes_no_verdict(run, monkeypatch, options):
    lines = list(LINES)
    odd = ["-999,60,60,auto", "oops,60,,New", ",,,", "60,,, new", "a,b,c,d", "1e9,1e9,1e9,NA"]
    for i in range(70, 300, 7):
        lines[i] = f"t,{odd[i % len(odd)]}\n"
    lines[200:] = backwards([HEADER, *lines[200:]])
    arguments = "stream", write("a.csv", lines), "-k", 2, *options
    whole = run(*arguments)
    for size in (20, 700):
        monkeypatch.setattr(line_reader, "_READ", size)
        assert whole.code == 0
        assert run(*arguments).out.splitlines() == whole.out.splitlines()


@pytest.mark.parametrize(
    ("name", "default", "other"), [("as_typed", [], ["mode"]), ("grow", False, True)]
)
def test_an_option_that_a_state_lacks_has_its_default(name, default, other):
    saved = stream_options.settle({"n_clusters": 3}, None, False)
    del saved[name]
    assert stream_options.settle({name: default}, saved, True)[name] == default
    with pytest.raises(gm.InputError, match="contradicts"):
        stream_options.settle({name: other}, saved, True)


class ClosedOnWindows(io.RawIOBase):
    def writable(self):
        return True

    def write(self, data):
        raise OSError(errno.EINVAL, "Invalid argument")


def test_a_closed_pipe_on_windows_ends_a_run_quietly(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(ClosedOnWindows(), write_through=True))
    done = run("stream", write("a.csv", LINES), "-k", 3)
    assert (done.code, "Error" in done.err) == (0, False)
    with pytest.raises(BrokenPipeError):
        console.say("summary")
