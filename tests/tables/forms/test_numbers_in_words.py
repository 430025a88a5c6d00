"""Numbers with a label, an open end, a flag or an accountant's marks, and lengths of time."""

import csv as plain_csv
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gapmeans.errors import InputError
from gapmeans.tables import (
    ColumnRule,
    ReadOptions,
    apply_rules,
    fill_cells,
    read_like,
    read_table,
    write_numbers,
)


def typed_in(path, name):
    with path.open() as file:
        return [row[name] for row in plain_csv.DictReader(file)]


@pytest.fixture
def column(write):
    """Return a function that writes cells as column `q`, beside one of measurements."""

    def column(cells, name="q"):
        lines = (f'{i * 7 % 11}.5,"{cell}"\n' for i, cell in enumerate(cells))
        return write(f"x,{name}\n" + "".join(lines))

    return column


def read_every_way(path, name="q"):
    """Read a file, and check that its saved rules read it alike: whole, and a row at a time."""
    table = read_table(path)
    rules = [ColumnRule.model_validate_json(rule.model_dump_json()) for rule in table.rules]
    later = read_like(path, rules)
    assert later.values.equals(table.values) and later.high.equals(table.high)
    for i in range(min(table.cells.height, 8)):
        assert apply_rules(table.cells[i], rules).values.equals(table.values[i])
    return table


def filled_with(table, name, value):
    fills = pl.DataFrame({name: [value] * table.values.height})
    return fill_cells(table, fills)[name].filter(table.values[name].is_null())[0]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("labelled_ends.csv", "recommend"),
        ("top_coded.csv", "children"),
        ("top_coded_plus.csv", "children"),
    ],
)
def test_a_scale_with_words_at_its_ends(faults, file, name):
    expected = [int(cell.split()[0].rstrip("+")) for cell in typed_in(faults / file, name)]
    assert read_every_way(faults / file).values[name].to_list() == expected


@pytest.mark.parametrize(
    ("low", "high"),
    [
        ("1 = überhaupt nicht", "5 = völlig"),
        ("Poor (1)", "Superb (5)"),
        ("(1) poor", "(5) superb"),
        ("1 Not at all", "5 (always)"),
        ("1 or fewer", "5 times or more"),
    ],
)
def test_a_fill_takes_its_label(column, low, high):
    table = read_every_way(column([low, 2, "", 4, high, 3, high]))
    assert table.values["q"].to_list() == [1, 2, None, 4, 5, 3, 5]
    assert [filled_with(table, "q", value) for value in (1.0, 3.0, 5.0)] == [low, "3", high]


def test_a_later_file_of_labels_alone_or_reworded(column):
    rules = read_table(column(["0 - no", 1, 2, "3 or more"])).rules
    later = read_like(column(["0 - never", "3+", "2 or more"]), rules)
    assert later.values["q"].to_list() == [0, 3, None] and later.low["q"][2] == 2


@pytest.mark.parametrize("again", ["0 – not at all", "0\xa0-\xa0Not at all", " 0 - not at all"])
def test_a_label_may_differ_in_its_spaces_and_dashes(column, again):
    table = read_every_way(column(["0 - not at all", " 1", " 2", again, " 3"] * 4))
    assert table.values["q"].to_list() == [0, 1, 2, 0, 3] * 4


def test_grades_are_levels(column):
    assert read_table(column([0, "1+", "3+", "2+", 0])).values["q"].to_list() == [0, 1, 3, 2, 0]


def test_an_open_end_among_measurements_is_a_limit(column):
    table = read_every_way(column([20.5, "under 18", "90 years or older", 31.2, "over 95", "80+"]))
    assert table.low["q"].to_list() == [None, None, 90, None, 95, 80]
    assert table.high["q"].to_list() == [None, 18, None, None, None, None]


@pytest.mark.parametrize("cell", ["2 (estimated)", "6 months"])
def test_a_remark_on_one_cell_is_no_label(column, cell):
    with pytest.raises(InputError, match="Row 4, column 'q'"):
        read_table(column([1, 2, cell, 3, 4]))


def test_no_answer_among_numbers_is_a_gap(faults, column):
    path = faults / "dont_know_number.csv"
    table = read_every_way(path)
    expected = [int(cell) if cell.isdecimal() else None for cell in typed_in(path, "age")]
    assert table.values["age"].to_list() == expected
    assert "Read \"Don't know\" as a gap: 3 of the cells in 'age'." in table.changes
    table = read_every_way(column(["REFUSED", "$12.50", "don’t know / not sure", "$3", "$8"]))
    assert table.values["q"].to_list() == [None, 12.5, None, 3, 8]
    assert read_like(column(["No answer"]), table.rules).values["q"].to_list() == [None]


def test_accounting_formats(faults):
    path = faults / "accounting.csv"
    table = read_every_way(path)
    for name in ("profit", "discount"):
        cells = (cell.strip(" $)").replace(",", "") for cell in typed_in(path, name))
        expected = [0 if cell == "-" else float(cell.replace("(", "-")) for cell in cells]
        assert table.values[name].to_list() == expected
    assert table.values["profit"][3] == -478.15


@pytest.mark.parametrize(
    ("cells", "fill"),
    [
        (["(£1,200.50)", "£ -", "£3.25", ""], "£(2.5)"),
        (["1.200,50- €", "- €", "3,25 €", ""], "-2,5 €"),
        ([" (1,200.50)", " -   ", " 3.25 ", ""], "(2.5)"),
    ],
)
def test_other_accounts(column, cells, fill):
    table = read_every_way(column(cells))
    assert table.values["q"].to_list() == [-1200.5, 0, 3.25, None]
    assert filled_with(table, "q", -2.5) == fill
    assert read_like(column([fill]), table.rules).values["q"][0] == -2.5


def test_a_laboratorys_flags(faults, column):
    path = faults / "lab_qualifiers.csv"
    table, cells = read_every_way(path), typed_in(path, "lead")
    numbers = [float(cell.split()[0]) for cell in cells]
    pairs = list(zip(cells, numbers, strict=True))
    assert table.values["lead"].to_list() == [None if "U" in c else n for c, n in pairs]
    assert table.high["lead"].to_list() == [n if "U" in c else None for c, n in pairs]
    table = read_every_way(column([4.1, "0.5U", 7.7, "<0.2 U", "0.5 UJ", "0.9 J+"]))
    assert table.values["q"].to_list() == [4.1, None, 7.7, None, None, 0.9]
    assert table.high["q"].to_list() == [None, 0.5, None, 0.2, 0.5, None]


@pytest.mark.parametrize("unit", ["U", "J"])
def test_units_and_joules_are_no_flags(column, unit):
    table = read_table(column([f"{n} {unit}" for n in (10, 4, 22, 8)]))
    assert table.values["q"].to_list() == [10, 4, 22, 8] and table.rules[1].notation.unit == unit


def test_durations_are_seconds(faults):
    path = faults / "durations.csv"
    table = read_every_way(path)
    for name in ("call_duration", "wait"):
        parts = (reversed(cell.split(":")) for cell in typed_in(path, name))
        expected = [sum(int(part) * 60**i for i, part in enumerate(own)) for own in parts]
        assert table.values[name].to_list() == expected


@pytest.mark.parametrize(
    ("cells", "fill"),
    [
        (["1:02:03", "26:00:00", "59:30.5"], "0:01:15"),
        (["01:02:03", "26:00:00", "00:59:30.5"], "00:01:15"),
        (["62:03", "1560:00", "59:30.5"], "1:15"),
        (["0 days 01:02:03", "1 day, 2:00:00", "0 days 00:59:30.500000"], "0 days 00:01:15"),
        (["1h 2min 3s", "26 hours", "59m30.5s"], "0h 1m 15s"),
        (["PT1H2M3S", "P1DT2H", "PT59M30.5S"], "PT0H1M15S"),
    ],
)
def test_a_duration_is_filled_in_its_own_form(column, cells, fill):
    table = read_every_way(column([*cells, ""]))
    assert table.values["q"].to_list() == [3723, 93_600, 3570.5, None]
    assert filled_with(table, "q", 75.0) == fill
    seconds = pl.Series("q", np.random.default_rng(0).integers(-(10**8), 10**9, 50) / 1000)
    written = write_numbers(seconds, table.rules[1].notation).to_frame()
    assert np.allclose(apply_rules(written, table.rules[1:]).values["q"], seconds, rtol=0)


def test_durations_of_a_frame_and_a_sheet(tmp_path):
    lengths = [timedelta(minutes=3), None, timedelta(hours=30), timedelta(seconds=5)]
    frame = pd.DataFrame({"x": [1.5, 2.5, 0.5, 4], "q": lengths})
    table = read_table(frame)
    assert table.values["q"].to_list() == [180, None, 108_000, 5]
    assert filled_with(table, "q", 75.0) == timedelta(seconds=75)
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [("x", "q"), *zip(frame["x"], lengths, strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "laps.xlsx")
    assert read_table(tmp_path / "laps.xlsx").values.equals(table.values)


@pytest.mark.parametrize(
    "cells",
    [["09:30", "14:05", "08:00", "23:10"], ["00:00:01", "00:00:02", "00:00:03", "00:00:05"]],
)
def test_a_clock_is_no_duration(column, cells):
    assert read_table(column(cells)).left_out == {"q": "holds dates or times"}
    assert read_table(column(cells), ReadOptions(continuous="q")).values["q"].count() == 4


def test_a_bare_number_among_durations_is_refused(column):
    with pytest.raises(InputError, match="Row 4, column 'q': '45' is not a duration"):
        read_table(column(["3:10", "0:47", 45, "1:02", "2:59", "0:05", "4:00"]))
