"""The files that other programs write."""

import bz2
import gzip
import io
import lzma
import pickle
import random
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from gapmeans.errors import InputError
from gapmeans.messages import Row
from gapmeans.tables import ReadOptions, apply_rules, limits, read_like, read_table

TEXT = b"x,y\n1.5,2\n4,7\n3,1\n"
XY = {"x": [1.5, 4, 3], "y": [2, 7, 1]}
PLANTS = ["height", "width", "depth"]
TREES = ["Oak", "Ash", "Elm", "Fir", "Yew", "Box", "Ivy", "Bay"]
GARDEN, PETS = "Do you own a garden?", "Do you keep pets?"
SEASONS = [f"Rate each season: {season}" for season in ("Spring", "Summer", "Winter")]


def values(path, **options):
    return read_table(path, ReadOptions(**options)).values.to_dict(as_series=False)


def zipped(*members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return packed.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, lambda data: zipped(("a/t.csv", data))]


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("table.csv.gz", PLANTS),
        ("table.dta", PLANTS),
        ("spaces.data", ["column_1", "column_2", "column_3"]),
        ("r_row_names.csv", ["temp", "flow", "open"]),
        ("small.arff", [*PLANTS, "soil"]),
        ("long_preamble.arff", [*PLANTS, "soil"]),
        ("two_header_rows_grid.csv", [GARDEN, *(f"Rate each plant: {tree}" for tree in TREES)]),
        ("two_header_rows_numbers.csv", [GARDEN, PETS, *SEASONS]),
        ("two_header_rows_text.csv", [GARDEN, PETS, "Home"]),
        ("three_header_rows_numbers.csv", ["I like rain", "I like snow", "I like wind"]),
        ("units_row_with_digits.csv", ["East", "Cl", "Na"]),
        ("colon_and_flags.tsv", ["2019", "2020", "2021"]),
    ],
)
def test_an_export_gives_its_rows_and_names(faults, name, columns):
    table = read_table(faults / name)
    assert table.values.columns == columns and table.values.height == 60
    assert read_like(faults / name, table.rules).values.equals(table.values)
    assert apply_rules(table.cells, table.rules).values.equals(table.values)


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_text(write, pack):
    assert values(write(pack(TEXT))) == XY
    whole = bytearray(pack(TEXT * 50))
    start = 42 if whole.startswith(b"PK") else len(whole) // 2
    whole[start : start + 7] = bytes(7)
    with pytest.raises(InputError, match="cannot be unpacked"):
        read_table(write(bytes(whole)))


@pytest.mark.parametrize("pack", PACKERS)
def test_the_limits_hold_on_unpacked_bytes(write, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1000)
    with pytest.raises(InputError, match="Line 1 is longer"):
        read_table(write(pack(b"1," * 50_000)))
    asked, check = [], limits.check_memory
    monkeypatch.setattr(limits, "memory_bytes", lambda: 100_000)
    monkeypatch.setattr(limits, "check_memory", lambda size: (asked.append(size), check(size)))
    with pytest.raises(InputError, match="of memory"):
        read_table(write(pack(b"1.5,2.5\n" * 200_000)))
    assert len(asked) < 50  # of 1,600 chunks


def test_an_archive_of_two_files(write):
    with pytest.raises(InputError, match=r"'a\.csv', 'b\.csv'"):
        read_table(write(zipped(("a.csv", TEXT), ("b.csv", TEXT))))


def test_spss_labels_codes_and_kinds(tmp_path):
    frame = pd.DataFrame(
        {
            "size": [3, 1, 2, 9, 1],
            "town": [2, 1, 2, 1, 2],
            "mood": [1, 3, 5, 2, 4],
            "ward": [7, 4, 7, 5, 4],
            "age": [31.5, 44, 55, 28, 60],
        }
    )
    pyreadstat.write_sav(
        frame,
        path := tmp_path / "survey.sav",
        variable_value_labels={
            "size": {1: "tiny", 2: "big", 3: "huge", 9: "refused"},
            "town": {1: "York", 2: "Bath"},
            "mood": {1: "sad", 5: "glad"},
        },
        missing_ranges={"size": [9], "age": [{"lo": 50, "hi": 58}]},
        variable_measure={
            "size": "ordinal",
            "town": "nominal",
            "mood": "ordinal",
            "ward": "nominal",
            "age": "nominal",
        },
    )
    table = read_table(path)
    assert table.values.rows()[2:4] == [
        ("big", "Bath", "glad", "7", None),
        (None, "York", "2", "5", 28),
    ]
    assert [rule.treat_as for rule in table.rules] == ["ordinal", None, "ordinal", None, None]
    assert table.rules[0].categories == ("tiny", "big", "huge")
    assert values(path, continuous=["size", "ward"])["size"] == [3, 1, 2, None, 1]
    assert read_table(path, ReadOptions(ordinal="town")).rules[1].categories == ("York", "Bath")


def test_stata_labels(tmp_path):
    frame = pd.DataFrame(
        {"pet": pd.Categorical(["dog", "cat", None]), "x": np.float32([5.1, 4, 3])}
    )
    frame.to_stata(path := tmp_path / "t.dta", write_index=False, version=118)
    assert values(path) == {"pet": ["dog", "cat", None], "x": [5.1, 4, 3]}
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="The Stata file cannot be read"):
        read_table(path)


@pytest.mark.parametrize("save", [pyreadstat.write_xport, pyreadstat.write_por])
def test_transport_files(tmp_path, save):
    save(pd.DataFrame(XY), path := tmp_path / "t")
    assert list(values(path).values()) == list(XY.values())


def test_arff_with_quotes_and_coded_classes(write):
    top = "@RELATION r\n@ATTRIBUTE 'a b' REAL\n@attribute c{0,1,2}\n@attribute t string\n@DATA\n"
    body = "1.5, 2, 'x, y'\n% note\n\n?,0,\"it's\"\n3,2,'it\\'s'\n"
    table = read_table(write(top + body))
    assert table.values.rows() == [(1.5, "2", "x, y"), (None, "0", "it's"), (3, "2", "it's")]
    assert table.values.columns == ["a b", "c", "t"] and table.row_numbers.tolist() == [6, 9, 10]
    with pytest.raises(InputError, match="Row 11 has 2 cells for 3"):
        read_table(write(top + body + "1,2\n"))


@pytest.mark.parametrize(
    "content",
    [
        "x y\n1.5 2\n4 7\n3 1\n",
        "   x    y  \n 1.5    2 \n\n   4 \t 7\n   3    1",
        "x y\n1,5 2\n4,0 7\n3,0 1\n",
        '"x" "y"\n"1" 1.5 2\n"2" 4 7\n"3" 3 1\n',
        "x\ty\nABC1\t1.5\t2\nDEF\t4\t7\nGH\t3\t1\n",
        '"x";"y"\n"7";1,5;2\n"2";4;7\n"5";3;1\n',
        "x,y\n10^9/L,mg/100 g\n1.5,2\n4,7\n3,1\n",
        "x,y\nper 1000,kg\n1.5,2\n4,7\n3,1\n",
        "x,y\n1.5 b,2\n4,7 ep\n3,1\n",
    ],
)
def test_other_layouts_of_one_table(write, content):
    assert values(write(content)) == XY


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("mass\n1 500\n2 250\n900\n", [1500, 2250, 900]),
        ("bill length\n15 mm\n22 mm\n9 mm\n", [15, 22, 9]),
        ("g\nGroup 1\nGroup 2\nGroup 1\n", ["Group 1", "Group 2", "Group 1"]),
        ("home town\nNew York\nSan Jose\nNew York\n", ["New York", "San Jose", "New York"]),
    ],
)
def test_spaces_within_one_column(write, content, expected):
    assert list(values(write(content)).values()) == [expected]


@pytest.mark.parametrize(
    "content",
    ["name,x\nAda,1,5\nBo,2,5\nCy,4,1\n", "a;b\n1;2;9\n3;5;\n4;1;\n", "a;b\n1.5;2;9\n3.5;5;1\n"],
)
def test_other_long_rows_make_no_row_names(write, content):
    with pytest.raises(InputError, match="Row 2 is longer"):
        read_table(write(content))


def test_flags_and_colons(write, faults):
    cells = pl.read_csv(faults / "colon_and_flags.tsv", separator="\t", infer_schema=False)["2020 "]
    expected = [None if cell[0] == ":" else float(cell.split()[0]) for cell in cells]
    assert values(faults / "colon_and_flags.tsv")["2020"] == expected
    assert values(write("x,y\n1 d,2\n: c,7\n3 s,1\n"))["x"] == [1, None, 3]
    with pytest.raises(InputError, match="'2 d' is not a number"):
        read_table(write("hours,y\n5,2\n2 d,7\n3,1\n9,4\n"))


def test_a_survey_with_two_rows_of_names(write):
    top = "ResponseId,Status,Duration (in seconds),LocationLatitude,Q1,Q2\n"
    top += "Response ID,Response Type,Duration (in seconds),Location Latitude,Age?,Your status\n"
    body = "".join(
        f"R_{i},{i % 2},{i * 37 % 90},5{i}.5,{20 + i * 7 % 9},{i % 3}\n" for i in range(9)
    )
    table = read_table(write(top + body))
    assert table.values.columns == ["Age?", "Your status"] and table.values.height == 9
    assert "survey" in table.left_out["Location Latitude"]
    coded = values(write(top + body), header_row=1, skip_rows=[2])
    assert list(coded) == ["Q1", "Q2"]


def test_progress_outside_a_survey_is_used(csv):
    path = csv(respondent_id=[1, 2, 3], progress=[5, 80, 20], status=[1, 0, 1])
    assert list(values(path)) == ["progress", "status"]


def test_other_binary_files_are_named(write, tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.execute("create table t (x)")
    np.save(array := io.BytesIO(), np.eye(3))
    pl.DataFrame(XY).write_ipc(arrow := io.BytesIO())
    for content, name in [
        ((tmp_path / "db").read_bytes(), "SQLite"),
        (array.getvalue(), "NumPy"),
        (arrow.getvalue(), "Feather"),
        (pickle.dumps(XY), "pickle"),
        (b"%PDF-1.7\n1 0 obj\n", "PDF"),
        (gzip.compress(b"X\n\0\0\0\3\0\4\3\1"), "R data"),
        (zipped(("[Content_Types].xml", ""), ("word/document.xml", "")), "Word"),
        (random.Random(0).randbytes(3000), "unknown format"),
    ]:
        with pytest.raises(InputError, match=name) as refusal:
            read_table(write(content))
        assert "encoding" not in str(refusal.value)


def test_every_problem_is_named_in_one_run(write):
    good = "1,2\n3,5\n4,4\n" * 3
    with pytest.raises(InputError) as refusal:
        read_table(write(f"a,b\n1,2\n1,2,3\noops,1\n?!,inf\n1,2,3,4\n{good}"))
    assert {Row(3), Row(4), Row(5)} <= set(refusal.value.message.parts)
    assert all(part in str(refusal.value) for part in ("row 6", "'?!'", "infinite"))
