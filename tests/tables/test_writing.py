"""Fills, CSV files, workbooks and atomic writes."""

from pathlib import Path

import openpyxl
import polars as pl
import pytest
from fixtures.files import contents

from gapmeans.errors import InputError
from gapmeans.tables import (
    fill_cells,
    numeric_cells,
    read_table,
    write_csv,
    write_file,
    write_files,
    write_workbook,
)

MESSY = "id;x;share;price;kind\n007;1,50;12%;$2;a\n008;NA;?;;\n009; 2,5;7,5%;$1.200,50;B\n"
FILLS = pl.DataFrame(
    {"x": [1.234] * 3, "share": [1e-7] * 3, "price": [-1500.25] * 3, "kind": ["a"] * 3}
)


def test_fills_take_the_notation_and_read_back(write, tmp_path):
    table = read_table(write(MESSY))
    filled = fill_cells(table, FILLS)
    assert filled.row(1) == ("008", "1,2340", "1e-7%", "-$1500,25", "a")
    assert filled[[0, 2]].equals(table.cells[[0, 2]])
    assert table.cells["x"][1] == "NA"
    write_csv(filled, tmp_path / "filled.csv")
    assert read_table(tmp_path / "filled.csv").values.rows() == [
        (1.5, 12, 2, "a"),
        FILLS.row(1),
        (2.5, 7.5, 1200.5, "B"),
    ]


def test_fills_keep_native_types_and_a_null_fills_nothing():
    frame = pl.DataFrame(
        {"n": [1, None, 4, None], "flag": [True, None, False, None], "c": ["a", None, "b", None]}
    ).cast({"c": pl.Categorical})
    fills = pl.DataFrame(
        {"n": [0, 2.7, 0, None], "flag": ["true"] * 3 + [None], "c": ["b"] * 3 + [None]},
        strict=False,
    )
    filled = fill_cells(read_table(frame), fills)
    assert filled.rows() == [(1, True, "a"), (3, True, "b"), (4, False, "b"), (None,) * 3]
    assert filled.dtypes == [pl.Int64, pl.Boolean, pl.Categorical]


def test_formulas_are_escaped_and_read_back(tmp_path):
    cells = [
        "=1+1",
        "+A1",
        "-2+3",
        "@x",
        "\tx",
        "'=1",
        "''@",
        "'-a",
        "'-5",
        "'tis",
        "-5",
        "-1,5%",
        "-",
    ]
    frame = pl.DataFrame({"=name": cells, "x": [i * -1.5 for i in range(len(cells))]})
    write_csv(frame, tmp_path / "out.csv")
    raw = pl.read_csv(tmp_path / "out.csv")
    assert raw["'=name"].to_list() == ["'" + cell for cell in cells[:8]] + cells[8:]
    assert raw["x"].equals(frame["x"])
    assert read_table(tmp_path / "out.csv", use="x").cells["=name"].to_list() == cells


def test_workbook(write, tmp_path):
    table = read_table(write(MESSY))
    texts = ["=1+1", "{=A1}", "https://example.org", "<r><t>x</t></r>"]
    sheets = {"filled": numeric_cells(table, FILLS), "text": pl.DataFrame({"=x": texts})}
    marked = {"filled": table.values.select(pl.all().is_null())}
    write_workbook(sheets, tmp_path / "out.xlsx", marked)
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [cell.value for cell in book["filled"][2]] == ["007", 1.5, 12, 2, "a"]
    assert [cell.value for cell in book["filled"][3]] == ["008", *FILLS.row(1)]
    shaded = [cell.coordinate for row in book["filled"] for cell in row if cell.fill.fill_type]
    assert shaded == ["B3", "C3", "D3", "E3"]
    assert [cell.value for cell in book["text"]["A"]] == ["=x", *texts]
    assert {cell.data_type for cell in book["text"]["A"]} == {"s"}


def test_files_are_replaced_and_others_left_alone(tmp_path):
    out = tmp_path / "new" / "out"
    write_files(out, {"a": "old", "mine": "keep"})
    write_files(out, {"a": b"new", "b": lambda path: path.write_text("made")})
    write_file(out / "c", "one")
    assert contents(out) == {"a": "new", "b": "made", "c": "one", "mine": "keep"}


def test_a_failed_writer_leaves_earlier_results(tmp_path):
    write_files(tmp_path, {"a": "old", "b": "old"})
    with pytest.raises(ZeroDivisionError):
        write_files(tmp_path, {"a": "new", "b": lambda path: 1 / 0})
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_a_failed_move_is_undone(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": "old", "c": "old"})
    replace = Path.replace

    def locked(self, target):
        if target.name == "c":
            raise PermissionError(13, "The file is open")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match="The file is open"):
        write_files(tmp_path, dict.fromkeys("abc", "new"))
    assert contents(tmp_path) == {"a": "old", "c": "old"}


def test_an_input_is_never_replaced(write, tmp_path):
    source, link = write("data", "rows.csv"), tmp_path / "link.csv"
    link.symlink_to(source)
    for given, name in ((source, "rows.csv"), (link, "rows.csv"), (source, "link.csv")):
        with pytest.raises(InputError, match="replace an input"):
            write_files(tmp_path, {"other": "new", name: "new"}, inputs=[given])
    assert contents(tmp_path) == {"rows.csv": "data", "link.csv": "data"}
    with pytest.raises(InputError, match="not a folder"):
        write_files(source, {"a": "new"})
