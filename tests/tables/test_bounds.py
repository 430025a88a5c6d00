"""Cells such as <0.5 keep their limits, in any notation and in any later table."""

import pandas as pd
import polars as pl
import pytest

from gapmeans.errors import InputError
from gapmeans.stream.feed.columns import type_records
from gapmeans.stream.feed.records import Line, Record
from gapmeans.tables import (
    ReadOptions,
    apply_rules,
    fill_cells,
    numeric_cells,
    read_like,
    read_table,
)


def column(write, *cells):
    return write("x;y\n" + "".join(f'"{c}";{i * 5 % 7}\n' for i, c in enumerate(cells)))


def triples(table, name="x"):
    return list(zip(table.low[name], table.values[name], table.high[name], strict=True))


def test_a_laboratory_file(faults):
    table = read_table(faults / "detection_limits.csv")
    assert table.values.columns == ["Fe", "Mn", "Zn"] and table.values.height == 60
    for name in table.low.columns:
        cells = table.cells[name].to_list()
        lowest = min(float(cell.lstrip("<>")) for cell in cells if cell and cell != "ND")
        for cell, found in zip(cells, triples(table, name), strict=True):
            if cell == "ND" or cell[0] == "<":
                assert found == (None, None, lowest if cell == "ND" else float(cell[1:]))
            elif cell[0] == ">":
                assert found == (float(cell[1:]), None, None)
            else:
                assert found == (None, float(cell), None)
    assert {"Fe", "Mn"} <= set(table.low.columns) and len(table.changes) == 1


@pytest.mark.parametrize(
    ("cell", "exact", "low", "high"),
    [
        ("<0.5", "3", None, 0.5),
        (" <= 0.5", "3.0", None, 0.5),
        ("≤0,5", "3", None, 0.5),
        ("<-2", "3", None, -2),
        ("<1e-3", "3", None, 0.001),
        ("<.5", "3", None, 0.5),
        (">8", "3", 8, None),
        ("≥ 1.234,5", "3,0", 1234.5, None),
        ("<0.5 mg/L", "3 mg/L", None, 0.5),
        (">$1,000", "$3.00", 1000, None),
        ("<0.5%", "3%", None, 0.5),
        ("[2, 5]", "3", 2, 5),
        ("[2,5]", "3", 2, 5),
        ("[1,5; 2,5]", "3", 1.5, 2.5),
        ("-2 to 5", "3", -2, 5),
        ("2 to 5 mm", "3 mm", 2, 5),
        *((word, "3", None, 3) for word in ("ND", "n.d.", "<LOD", "< loq", "<DL", "BDL")),
    ],
)
def test_a_bounded_cell(write, cell, exact, low, high):
    table = read_table(column(write, cell, exact, exact.replace("3", "4"), cell))
    assert triples(table) == [
        (low, None, high),
        (None, 3, None),
        (None, 4, None),
        (low, None, high),
    ]
    assert table.low.schema == table.high.schema == {"x": pl.Float64}
    again = apply_rules(table.cells[:1], table.rules)
    assert triples(again) == [(low, None, high)] and not again.unreadable


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        ("<", "is not a number"),
        ("5 to 2", "lower limit above"),
        ("[5, 2]", "lower limit above"),
        ("2-5", "is not a number"),
        ("[1,500]", "is not a number"),
        ("<5 kg", "is not a number"),
        ("<1e999", "is not a number"),
    ],
)
def test_a_cell_with_no_reading(write, cell, fault):
    with pytest.raises(InputError, match=f"Row 3, column 'x'.*{fault}"):
        read_table(column(write, "1.5", cell, "3", "4"))
    rules = read_table(column(write, "1.5", "3", "4")).rules
    typed = apply_rules(pl.DataFrame({"x": ["1", cell]}), rules)
    assert typed.unreadable == {"x": [1]} and not typed.low.width


def test_a_frame_of_numbers_and_limits():
    table = read_table(pd.DataFrame({"x": [1.5, "<1", None, "ND", "2 to 2"]}))
    assert table.high["x"].to_list() == [None, 1, None, 1, None]
    assert table.values["x"].to_list() == [1.5, None, None, None, 2]


def test_bands_are_categories(write):
    for bands in (["<20", "20-30", ">30"], ["<20", "20 to 30", ">30"]):
        table = read_table(column(write, *bands * 3))
        assert table.values["x"].to_list() == bands * 3 and not table.low.width


def test_bands_as_names(write):
    table = read_table(write("<20,20 to 30,>30\n1,2,7\n4,<5,5\n9,3,3\n"))
    assert table.values.columns == ["<20", "20 to 30", ">30"]
    assert read_table(write(",a,b\nP,<1,<2\nQ,3,4\nR,5,3\n")).high.row(0) == (1, 2)


@pytest.mark.parametrize("header", ["", "a,b\n"])
@pytest.mark.parametrize("first", ["ND,ND", "BDL,<LOQ", "ND,2.5", "<1,ND"])
def test_a_first_row_of_limits_is_data(write, header, first):
    table = read_table(write(f"{header}{first}\n1.5,3\n<1,4.5\n2,7\n6,5\n"))
    assert table.values.height == 5 and table.high[0, 0] == 1


def test_declared_gaps_win(write):
    path = column(write, "ND", "<1", "<2", "3", "4")
    table = read_table(path, ReadOptions(missing_values=["nd", "x=<1"]))
    assert table.high["x"].to_list() == [None, None, 2, None, None]
    assert apply_rules(table.cells, table.rules).high.equals(table.high)


def test_a_gap_code_is_no_detection_limit(write):
    table = read_table(column(write, "ND", -999, -999, *(2 + i * 7 % 20 / 4 for i in range(20))))
    assert table.rules[0].gap_codes == (-999,) and table.high[0, "x"] == 2


def test_a_later_table_takes_the_limit_of_the_fit(write):
    rules = read_table(column(write, "2.5", "3", "4")).rules
    assert read_like(column(write, "ND", "0.1", ">9"), rules).high[0, "x"] == 2.5
    assert triples(read_like(column(write, "ND", "ND"), rules)) == [(None, None, 2.5)] * 2
    older = [rule.model_copy(update={"detection_limit": None}) for rule in rules]
    with pytest.raises(InputError, match="Row 2, column 'x': 'ND'"):
        read_like(column(write, "ND", "1", "2"), older)


def test_some_rows(write):
    table = read_table(column(write, "<1", "3", ">8", "4"))
    part = table.take([2, 1])
    assert triples(part) == [(8, None, None), (None, 3, None)]
    assert part.row_numbers.tolist() == [4, 3] and part.cells["x"].to_list() == [">8", "3"]
    assert table.take([False, True, False, True]).low.width == table.take([]).values.height == 0


def test_a_bounded_cell_is_filled_or_kept(write):
    table = read_table(column(write, "<0,5 mg", "3,5 mg", "4 mg"))
    fills = pl.DataFrame({"x": [0.25, 0, 0]})
    assert fill_cells(table, fills)["x"].to_list() == ["0,25 mg", "3,5 mg", "4 mg"]
    assert numeric_cells(table, fills)["x"].to_list() == [0.25, 3.5, 4]
    assert numeric_cells(table)[0, "x"] == "<0,5 mg"


def test_a_stream_reports_a_limit(write):
    rules = read_table(column(write, "2.5", "3", "4")).rules
    records = [Record(Line(7, "<1;2"), {"x": "<1", "y": "2"})]
    batch = type_records(records, rules, bounds=False, widen=False)
    assert batch.table.values.rows() == [(None, 2)] and "is a limit" in batch.faults[0].text
