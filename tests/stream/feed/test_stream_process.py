"""`gapmeans stream` as a process: pipes, signals and locks."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from fixtures.logs import HEADER, log_lines

import gapmeans as gm

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
LINES = log_lines(6000)[0]


@pytest.fixture
def start(run):
    """Start a stream. One that hangs is killed, which fails its test."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "gapmeans", "stream", *arguments, "--state", "s.json"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, text=True, **pipes)
        watchdog = threading.Timer(180, process.kill)
        watchdog.start()
        started.append((process, watchdog))
        return process

    yield start
    for process, watchdog in started:
        watchdog.cancel()
        with process:
            process.kill()


def send(process, lines, n_answers):
    process.stdin.write("".join(lines))
    process.stdin.flush()
    return [process.stdout.readline() for _ in range(n_answers)]


def test_a_live_pipe_is_answered_row_by_row_and_restarts(start, run):
    first = start("-", "-k", "3")
    assert send(first, [HEADER, *LINES[:60]], 61)[0].startswith(HEADER.strip())
    for line in LINES[60:63]:
        assert send(first, [line], 1)[0].startswith(line.strip())
    Path("log.csv").write_text(HEADER + "".join(LINES[:100]))
    refused = run("stream", "log.csv", "--state", "s.json")
    assert (refused.code, "in use" in refused.err) == (2, True)
    first.send_signal(signal.SIGTERM)
    assert first.wait() == 128 + signal.SIGTERM
    assert gm.load("s.json").n_rows_seen_ == 63

    second = start("-")
    header, row = send(second, [LINES[63]], 2)
    assert header.startswith(HEADER.strip())
    assert row.startswith(LINES[63].strip())
    assert send(second, [HEADER, LINES[64]], 1)[0].startswith(LINES[64].strip())
    second.send_signal(signal.SIGINT)
    assert second.wait() == 128 + signal.SIGINT
    assert "Traceback" not in second.stderr.read()
    assert gm.load("s.json").n_rows_seen_ == 65


def test_kills_and_a_closed_pipe_lose_nothing(start, run):
    Path("log.csv").write_text(HEADER + "".join(LINES))
    expected = run("stream", "log.csv", "-k", 3, "--state", "whole.json").out.splitlines(True)
    seen = set()
    for count in (1500, 1200):
        process = start("log.csv", "-k", "3", "--save-every", "0")
        seen.update(send(process, [], count))
        process.kill()
        seen.update(line for line in process.stdout if line.endswith("\n"))
        process.wait()
    assert json.loads(Path("s.json").read_text())["bookmark"]["lines"] > 1000

    process = start("log.csv")
    process.stdout.close()
    assert process.wait() == 0
    assert "pipe" not in process.stderr.read().lower()

    seen.update(run("stream", "log.csv", "--state", "s.json").out.splitlines(True))
    assert seen == set(expected)
    assert Path("s.json").read_bytes() == Path("whole.json").read_bytes()


def test_a_saved_model_answers_a_live_pipe_from_its_first_row(start):
    Path("log.csv").write_text(HEADER + "".join(LINES[:200]))
    gm.cluster("log.csv", 3).model.save("model.json")
    process = start("-", "--model", "model.json")
    send(process, [HEADER], 0)
    assert send(process, [LINES[200]], 2)[1].startswith(LINES[200].strip())
    assert send(process, [LINES[201]], 1)[0].startswith(LINES[201].strip())
