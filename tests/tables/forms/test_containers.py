"""JSON, ARFF, workbooks, Parquet and archives, as people keep tables in them."""

import json
import zipfile
from datetime import date, datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from gapmeans.errors import InputError
from gapmeans.tables import ReadOptions, read_like, read_table, write_workbook


@pytest.mark.parametrize("file", ["flat.jsonl", "absent_keys.jsonl"])
def test_json_lines(faults, write, file):
    objects = [json.loads(line) for line in (faults / file).read_text().splitlines()]
    expected = [(row.get("visits"), row["score"], row["plan"]) for row in objects]
    for path in (faults / file, write(json.dumps(objects, indent=1), "array.json")):
        assert read_table(path).values.select("visits", "score", "plan").rows() == expected


def test_nested_values_are_left_out_by_name(write):
    lines = [
        '{"a": 1.5, "tags": ["x"], "ok": true}',
        "",
        '{"a": "<1", "ok": false, "at": {"b": 1}}',
    ]
    table = read_table(write("\ufeff" + "\r\n".join([*lines, '{"a": 3, "ok": null}'])))
    assert table.values.rows() == [(1.5, "true"), (None, "false"), (3, None)]
    assert table.left_out == dict.fromkeys(["tags", "at"], "holds lists or objects")
    assert table.row_numbers.tolist() == [1, 3, 4] and table.cells["tags"][0] == '["x"]'


def test_a_broken_json_line_is_named(write):
    path = write('{"a": 1}\n{"a": 2\n{"a": 3}\n')
    with pytest.raises(InputError, match=r"Row 2 cannot be read.*skip_rows=\[2\]"):
        read_table(path)
    assert read_table(path, ReadOptions(skip_rows=[2])).values["a"].to_list() == [1, 3]


def test_a_comment_does_not_hide_json_lines(write):
    assert read_table(write('// An export\n{"a": 1}\n{"a": 2}\n')).values["a"].to_list() == [1, 2]


def arff(write, attribute, cells):
    rows = "".join(f"{i * 7 % 5}.5,{cell}\n" for i, cell in enumerate(cells))
    return write(f"@relation r\n@attribute a numeric\n@attribute c {attribute}\n@data\n{rows}")


@pytest.mark.parametrize(
    ("cells", "weights"),
    [
        (["yes % checked", "no%it's, odd", "'50%' % {3}"], None),
        (["yes,{2}", "no {0.5} % twice", "'50%'"], [2, 0.5, 1]),
    ],
)
def test_arff_comments_and_weights(write, cells, weights):
    table = read_table(arff(write, "{yes,no,'50%'}", cells))
    assert table.values.to_dict(as_series=False) == {
        "a": [0.5, 2.5, 4.5],
        "c": ["yes", "no", "50%"],
    }
    assert (table.weights is None and weights is None) or table.weights.tolist() == weights


@pytest.mark.parametrize("levels", [["NA", "None", "null"], ["'?'", "a", "A"]])
def test_arff_levels_are_as_declared(write, levels):
    path = arff(write, "{" + ",".join(levels) + "}", [*levels, "?"])
    table = read_table(path)
    assert table.values["c"].to_list() == [*(level.strip("'") for level in levels), None]
    assert read_like(path, table.rules).values.equals(table.values)


@pytest.mark.parametrize("kind", ['date "yyyyMMdd"', "DATE yyyy"])
def test_arff_dates_are_left_out(write, kind):
    assert read_table(arff(write, kind, [2020, 2011, 2015])).left_out == {
        "c": "holds dates or times"
    }


def test_a_brace_in_an_arff_comment_declares_nothing(write):
    assert read_table(arff(write, "numeric % in {0..9}", [1, 7, 3])).rules[1].kind == "number"


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


DATA = [("a", "b", "c"), *((i % 7 + 0.5, i * 3 % 11, "xy"[i % 2]) for i in range(30))]


def test_the_sheet_of_data_is_found(faults, tmp_path):
    assert read_table(faults / "codebook_first.xlsx").values.shape == (120, 12)
    notes = [("About this file",), ("Made in May",), ("Ask the lab before you share it",)]
    codes = [("name", "type", "most"), ("a", "number", 7), ("b", "number", 11), ("c", "text", 2)]
    for sheets in ({"Read me": notes}, {"Codes": codes}, {"Read me": notes, "Codes": codes}):
        table = read_table(workbook(tmp_path / "t.xlsx", **sheets, Data=DATA))
        assert table.values.shape == (30, 3) and "'Data'" in table.notices[0]


def test_a_first_sheet_of_data_stays(tmp_path):
    answers = [("p", "q"), *(("yes" if i % 2 else "no", "ab"[i % 3 > 0]) for i in range(10))]
    for first in (DATA[:6], answers):
        table = read_table(workbook(tmp_path / "t.xlsx", First=first, Larger=DATA))
        assert table.values.height == len(first) - 1


def test_a_sheet_of_no_use_names_the_others(faults):
    with pytest.raises(InputError, match=r"other sheets are 'Data'. Choose one with `sheet`"):
        read_table(faults / "codebook_first.xlsx", ReadOptions(sheet=1))


@pytest.mark.parametrize("levels", [["lo", "mid", "hi"], ["z", "unused", "a", "m"]])
def test_parquet_keeps_the_order_of_categories(tmp_path, levels):
    used = [level for level in levels if level != "unused"]
    cells = sorted(used) * 2
    columns = {"c": pd.Categorical(cells, levels, ordered=True), "u": pd.Categorical(cells, levels)}
    pd.DataFrame(columns).to_parquet(tmp_path / "t.parquet")
    ordered, plain = read_table(tmp_path / "t.parquet").rules
    assert (ordered.treat_as, list(ordered.categories), plain.treat_as) == ("ordinal", used, None)


@pytest.mark.parametrize("name", ["./t.csv", "../data/./t.csv"])
def test_a_zip_made_in_the_tables_folder(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        for member in ("./", "./.DS_Store", "./__MACOSX/t.csv", name):
            archive.writestr(zipfile.ZipInfo(member), "a,b\n1,5\n3,2\n")
    assert read_table(tmp_path / "t.zip").values.rows() == [(1, 5), (3, 2)]


def test_a_workbook_has_dates_as_dates(tmp_path):
    cells = {
        "day": [date(2020, 1, 31), date(1850, 1, 1)],
        "moment": [datetime(2020, 1, 31, 8, 30), None],
        "length": [timedelta(hours=30), None],
        "typed": ["2020-01-31", None],
        "impossible": ["2020-02-31", "2020-01-31"],
    }
    write_workbook({"rows": pl.DataFrame(cells)}, tmp_path / "t.xlsx")
    _, first, second = openpyxl.load_workbook(tmp_path / "t.xlsx")["rows"].values
    day = datetime(2020, 1, 31)
    assert first == (day, cells["moment"][0], cells["length"][0], day, "2020-02-31")
    assert second == ("1850-01-01", None, None, None, "2020-01-31")


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "first",
    [
        4000 - 4 * np.arange(12),
        (3999.64 - 1.929 * np.arange(12)).round(2),
        RNG.permutation(90_000)[:12],
    ],
)
def test_transposing_takes_numbers_as_names(csv, first):
    samples = {f"s{j}": RNG.normal(1, 0.2, 12).round(3) for j in range(5)}
    for source in (csv(at=first, **samples), pl.DataFrame({"at": first, **samples})):
        table = read_table(source, ReadOptions(transpose=True))
        assert table.values.columns == list(map(str, first))
        assert table.cells["name"].to_list() == list(samples)


def test_a_sample_by_which_the_rows_are_sorted_is_no_name(csv):
    samples = {f"s{j}": RNG.normal(1, 0.2, 12).round(3) for j in range(5)}
    samples["s0"].sort()
    assert read_table(csv(**samples), ReadOptions(transpose=True)).values.height == 5


@pytest.mark.parametrize("units", ["-,-", "-----,---", ",[-]"])
def test_a_row_of_dashes_under_the_header_is_no_row(write, units):
    table = read_table(write(f"a,b\n{units}\n1,5\n3,2\n4,4\n"))
    assert table.row_numbers.tolist() == [3, 4, 5] and "Skipped row 2" in table.changes[0]
