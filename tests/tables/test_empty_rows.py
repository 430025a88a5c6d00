"""A row of only gaps keeps its place, and decides nothing."""

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import gapmeans as gm
from gapmeans.tables import ReadOptions, read_like, read_table

WITH_GAPS = [(None, None), (1.5, 2), (None, None), (4, 7), (3, 1)]


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n,\n1.5,2\n,\n4,7\n3,1\n",
        "x,y\nNA,NA\n1.5,2\nNA,\n4,7\n3,1\n",
        'x,y\n"",""\n1.5,2\n , \n4,7\n3,1\n',
        'x, "y"\n,\n1.5,2\n\n,\n4,7\n3,1\n',
        "x\ty\r\n\t\r\n1.5\t2\r\n\t\r\n4\t7\r\n3\t1\r\n",
        "Plots;\n;\nx;y\nmm;kg\n;\n1,5;2\n;\n\n4;7\n  \n3;1\n;\n\n;\n",
    ],
)
def test_a_row_of_gaps_is_a_row_and_a_blank_line_is_none(write, content):
    table = read_table(path := write(content))
    assert table.values.rows() == WITH_GAPS
    assert read_like(path, table.rules).values.rows() == WITH_GAPS
    assert table.cells.height == len(table.row_numbers) == 5


def test_a_blank_row_of_a_sheet(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for i, row in enumerate([("x", "y"), *WITH_GAPS, (" ", " ")], 1):
            sheet.write_row(i, 0, row)
    table = read_table(path)
    assert table.values.rows() == WITH_GAPS
    assert table.row_numbers.tolist() == [3, 4, 5, 6, 7]


@pytest.mark.parametrize("gap", ["", '""', "NA"])
def test_a_gap_in_a_file_of_one_column(write, gap):
    table = read_table(write(f"x\n1.5\n{gap}\n4\n3\n\n"))
    assert table.values["x"].to_list() == [1.5, None, 4, 3]


def test_only_the_rows_that_are_dropped_are_said_to_be(write):
    path = write("x,y\n1.5,2\n,\n4,7\n,\n3,1\n,\n,\n")
    assert "Skipped 2 blank rows." in read_table(path).notices
    assert read_table(path, ReadOptions(skip_rows=[3])).row_numbers.tolist() == [2, 4, 5, 6]


def test_empty_rows_are_no_columns_of_a_transposed_table(write):
    path = write("year,a,b\n2001,1.5,2\n,,\n2002,4,7\n2004,3,1\n")
    table = read_table(path, ReadOptions(transpose=True))
    assert table.cells.columns == ["name", "2001", "2002", "2004"]
    assert table.values.rows() == [(1.5, 4, 3), (2, 7, 1)]


def test_an_empty_row_leaves_a_box_unticked_only_among_tick_boxes(write):
    mixed = read_table(write("x,bus\n1.5,x\n,\n4,\n3,x\n2,\n"))
    assert mixed.values["bus"].to_list() == ["x", None, "(blank)", "x", "(blank)"]
    boxes = read_table(write("bus,car\n" + "x,\n,x\n,\nx,x\n" * 2))
    assert boxes.values.row(2) == ("(blank)", "(blank)")


def test_limits_stay_in_their_rows(write):
    table = read_table(write("x,y\n1.5,2\n,\n<1,7\n3,1\n"))
    assert table.high["x"].to_list() == [None, None, 1, None]


@pytest.mark.parametrize("gap", ["", "NA"])
def test_a_row_of_gaps_hides_no_identifier(write, gap):
    lines = [f"{500_000 + 7919 * i % 10_007},{i * 7 % 11}.5\n" for i in range(30)]
    lines.insert(9, f"{gap},{gap}\n")
    assert read_table(write("".join(lines))).values.columns == ["column_2"]


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
@pytest.mark.parametrize("gap", ["", "NA", "frame"])
def test_outputs_line_up_with_the_input(tmp_path, gap):
    rng, group = np.random.default_rng(0), np.arange(90) % 2
    frame = pl.DataFrame(
        {
            "id": [f"r{i}" for i in range(90)],
            "a": (8 * group + rng.normal(size=90)).round(2),
            "b": (8 * group + rng.normal(size=90)).round(2),
            "kind": ["oak", "ash"] * 45,
            "cost": rng.uniform(5, 9, 90).round(2),
            "w": rng.uniform(1, 2, 90).round(2),
        }
    )
    place = pl.int_range(90)
    frame = frame.select(pl.when(~place.is_in([0, 40])).then(pl.all()))
    frame = frame.with_columns(pl.when(place != 60).then("a"))
    frame.write_csv(path := tmp_path / "t.csv", null_value=gap)
    source, aside = frame if gap == "frame" else path, {"id": "id", "weights": "w"}
    fit = gm.cluster(source, 2, labels="kind", describe="cost", **aside)
    for result in (fit, fit.model.apply(source, **aside)):
        assert result.rows["id"][89] == "r89"
        assert (result.rows["status"] == "empty").arg_true().to_list() == [0, 40]
        assert result.fills["row"].to_list() == [61]
