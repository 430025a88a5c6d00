"""`gapmeans stream` with a saved model, and what it says of faulty channels."""

import csv
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fixtures.logs import HEADER, log_lines
from streams import correlated

import gapmeans as gm
from gapmeans.stream.feed import lines as line_reader

LINES, TRUTH = log_lines(900)
SCORE = "stream", "log.csv", "--model", "model.json"
pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")


def write(lines, header=HEADER):
    Path("log.csv").write_text(header + "".join(lines))


def fit(lines=LINES[:300], header=HEADER, **options):
    write(lines, header)
    gm.cluster("log.csv", 3, **options).model.save("model.json")


def rows(result, sep=","):
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out), delimiter=sep))


def assert_as_apply(found):
    result = gm.load("model.json").apply("log.csv")
    assert len(found) == result.rows.height
    added = result.rows.columns[result.rows.columns.index("cluster") :]
    for row, wanted, filled in zip(
        found, result.rows.rows(named=True), result.filled.rows(named=True), strict=True
    ):
        expected = {name: wanted[name] for name in added}
        expected |= {f"filled_{name}": filled[name] for name in ("temp", "load", "flow", "mode")}
        for name, value in expected.items():
            if isinstance(value, float):
                assert float(row[name]) == pytest.approx(value, rel=1e-3, abs=1e-8), name
            else:
                assert row[name] == ("" if value is None else str(value)), name


@pytest.mark.parametrize("method", ["mixture", "ocs-wkfcm", "online-pds"])
def test_the_answers_are_those_of_apply(run, method):
    fit(method=method)
    odd = ["t,<55,60,60,auto\n", "t,60,60,60,unheard\n", "t,,,,\n", "t,1e6,60,60,auto\n"]
    write(LINES[300:500] + odd)
    assert_as_apply(rows(run(*SCORE)))


def test_classes_keep_their_names_and_guide_their_rows(run):
    kinds = ["abc"[(regime + (i == 404)) % 3] * (i % 4 == 0) for i, regime in enumerate(TRUTH)]
    lines = [f"{line.strip()},{kind}\n" for line, kind in zip(LINES, kinds, strict=True)]
    fit(lines[:300], HEADER.strip() + ",kind\n", labels="kind")
    write(lines[300:500], HEADER.strip() + ",Kind\n")
    found = rows(run(*SCORE))
    assert_as_apply(found)
    assert found[104]["status"] == "disputed"
    assert rows(run(*SCORE, "--learn"))[1]["cluster"] == "abc"[TRUTH[301]]


def test_another_layout_and_notation_give_the_same_clusters(run):
    fit()
    expected = [row["cluster"] for row in rows(run(*SCORE))]
    cells = [line.strip().split(",")[::-1] for line in [HEADER.upper(), *LINES[:300]]]
    write([";".join(row).replace(".", ",") + "\n" for row in cells], "")
    assert [row["cluster"] for row in rows(run(*SCORE), ";")] == expected
    write([line.partition(",")[2] for line in LINES[:300]], "")
    assert [row["cluster"] for row in rows(run(*SCORE))] == expected


def test_an_input_or_option_that_does_not_suit_is_refused(run):
    fit()
    frame = pl.read_csv("log.csv")
    for changed, arguments, said in [
        (frame.rename(lambda name: name + "2"), (), "none of the model's columns"),
        (frame.select("time", "temp"), (), "lacks 3 of"),
        (frame.with_columns(pl.col("temp") * 1000), (), "other units"),
        (frame.with_columns(temp=pl.lit("hot")), (), "'temp'"),
        (frame, ("-k", 4), "-k was settled"),
        (frame, ("--forget", 0.9), "without --learn"),
    ]:
        changed.write_csv("log.csv")
        result = run(*SCORE, *arguments, "--state", "s.json")
        assert (result.code, result.out, Path("s.json").exists()) == (2, "", False)
        assert said in result.err
    frame.select("time", "temp").write_csv("log.csv")
    assert len(rows(run(*SCORE, "--force"))) == 300
    assert "--model" in run("stream", "log.csv", "--learn").err


@pytest.mark.parametrize("learn", [(), ("--learn",)])
@pytest.mark.parametrize("method", ["mixture", "fcm"])
def test_a_run_with_a_model_resumes_as_an_unbroken_one(run, method, learn):
    fit(method=method)
    model = Path("model.json").read_bytes()
    write(LINES)
    expected, found = rows(run(*SCORE, *learn, "--state", "whole.json")), []
    for cut, arguments in (
        (0, SCORE + learn),
        (1, SCORE + learn),
        (330, SCORE[:2]),
        (900, SCORE[:2]),
    ):
        write(LINES[:cut])
        found += rows(run(*arguments, "--state", "s.json"))
    assert found == expected
    assert Path("s.json").read_bytes() == Path("whole.json").read_bytes()
    assert Path("model.json").read_bytes() == model
    same = [int(row["cluster"] or -1) for row in found] == gm.load("model.json").predict("log.csv")
    assert same.mean() > 0.98
    fit(LINES[300:600])
    assert "another model" in run(*SCORE, *learn, "--state", "s.json").err


def test_learning_follows_a_shift_that_scoring_does_not(run):
    fit()
    frame = pl.read_csv("log.csv")
    pl.concat([frame] * 5).with_columns(pl.col("temp") + 1.5).write_csv("log.csv")
    before = gm.load("model.json").cluster_centers_[:, 0]
    for name, moved, learn in (("a.json", 0, ()), ("b.json", 1.5, ("--learn", "--forget", 0.995))):
        rows(run(*SCORE, *learn, "--state", name))
        assert gm.load(name).cluster_centers_[:, 0] - before == pytest.approx([moved] * 3, abs=0.4)


def test_the_mixture_takes_limits(run):
    write([*LINES[:200], "t,<50,60,60,auto\n"])
    result = run("stream", "log.csv", "-k", 3)
    last = rows(result)[-1]
    assert (float(last["filled_temp"]) < 50, last["n_missing"]) == (True, "0")
    assert "as a gap" not in result.err


@pytest.mark.parametrize(
    ("arguments", "method"),
    [((), "online-mixture"), (("--m", 1.5), "online-pds"), (("--scale", "minmax"), "online-pds")],
)
def test_the_default_method_suits_the_settings(run, arguments, method):
    write(LINES[:100])
    rows(run("stream", "log.csv", "-k", 3, "--state", "s.json", *arguments))
    assert gm.load("s.json").manifest.method == method


@pytest.mark.parametrize("start", [("-k", 3), ("-k", 3, "--method", "online-pds"), SCORE[2:]])
def test_channels_that_drift_stick_or_fall_silent_are_named(run, start, monkeypatch):
    x = correlated(2500, 0, apart=8)[0].round(3) + 50
    pl.DataFrame(x, schema=list("abcdef")).write_csv("log.csv")
    gm.cluster("log.csv", 3).model.save("model.json")
    assert "Line " not in run("stream", "log.csv", *start).err
    x[1000:1200, 1], x[1300:1500, 2] = 50.0, np.nan
    x[1700:, 3] += np.linspace(0, 8, 800)
    pl.DataFrame(x, schema=list("abcdef"), nan_to_null=True).write_csv("log.csv")
    said = [line for line in run("stream", "log.csv", *start).err.splitlines() if "Line " in line]
    expected = [
        "'b' has been stuck at 50",
        "'b' varies again",
        "'c' has had no value",
        "'c' has values again",
        "'d' has drifted",
    ]
    assert all(part in line for part, line in zip(expected, said, strict=True))
    monkeypatch.setattr(line_reader, "_READ", 1777)
    assert all(line in run("stream", "log.csv", *start).err for line in said[-1:])


@pytest.mark.parametrize("factor", [10, 1.3])
@pytest.mark.parametrize("method", ["mixture", "fcm"])
def test_only_the_column_that_was_scaled_is_named(run, method, factor):
    centres = 20 + 3.6 * (np.add.outer(range(3), range(4)) % 3)
    x = centres[np.arange(1400) % 3] + np.random.default_rng(0).normal(size=(1400, 4))
    gm.cluster(pl.DataFrame(x[:600], list("abcd")), 3, method=method).model.save("model.json")
    x[1000:, 0] *= factor
    pl.DataFrame(x[600:], list("abcd")).write_csv("log.csv")
    for learn in ((), ("--learn",)):
        said = run(*SCORE, *learn).err.splitlines()
        assert [line.split()[3] for line in said if "drifted" in line] == ["'a'"]


@pytest.mark.parametrize("method", ["online-mixture", "online-pds"])
def test_a_learning_stream_says_how_odd_a_row_is_and_why(run, method):
    cells = next(line for line in LINES if ",," not in line).split(",")
    write([*LINES[:400], ",".join([*cells[:2], "500", *cells[3:]])])
    *usual, odd = rows(run("stream", "log.csv", "-k", 3, "--method", method))
    assert list(odd)[-2:] == ["outlier_score", "outlier_reason"]
    assert float(odd["outlier_score"]) > max(float(row["outlier_score"] or 0) for row in usual)
    assert "load" in odd["outlier_reason"]


def test_a_slow_feed_in_other_units_is_refused_before_any_row(run, monkeypatch):
    fit()
    frame = pl.read_csv("log.csv").with_columns(pl.col("load") * 17)
    frame.write_csv("log.csv")
    monkeypatch.setattr(line_reader, "_READ", 16)
    result = run(*SCORE)
    assert (result.code, result.out) == (2, "")
    assert "'load' seems to be in other units" in result.err


def test_a_slow_feed_shows_its_decimal_comma_late(run, monkeypatch):
    fit()
    first = ["t,60,60,60,auto\n", "t,61.5,60,,auto\n"]
    write([line.replace(",", ";").replace(".", ",") for line in [HEADER, *first, *LINES[:9]]], "")
    whole = run(*SCORE)
    monkeypatch.setattr(line_reader, "_READ", 16)
    slow = run(*SCORE)
    assert slow.out == whole.out and "as a gap" not in slow.err


def test_learning_goes_on_from_all_the_rows_of_the_history(run):
    x = correlated(10_500, 0, p=2)[0]
    gm.cluster(pl.DataFrame(x, ["a", "b"]), 1).model.save("model.json")
    pl.DataFrame(x[:5], ["a", "b"]).write_csv("log.csv")
    rows(run(*SCORE, "--learn", "--state", "s.json"))
    assert gm.load("s.json").get_state().model.earlier_rows == 10_500
