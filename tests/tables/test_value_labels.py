"""In SPSS, Stata and SAS files, codes are the values and labels their names."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from gapmeans.errors import InputError
from gapmeans.tables import ColumnRule, ReadOptions, fill_cells, read_like, read_table

LEVELS = ("Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree")
AGREE = dict(enumerate(LEVELS, 1))
GERMAN = dict(enumerate(("nie", "selten", "manchmal", "oft", "immer"), 1))
REGIONS = {1: "North", 2: "South", 3: "East", 4: "West"}
FIVE = [3, 1, 5, 2, 4] * 6
AGES = [18 + 7 * i % 73 for i in range(73)]


@pytest.fixture
def survey(tmp_path):
    """Return a function that writes codes as the column q, beside a column of numbers."""

    def survey(codes, labels=None, measure=None, ending="sav", display=None):
        frame = pd.DataFrame({"q": codes, "x": np.sin(np.arange(len(codes)))})
        about = {"variable_value_labels": {"q": labels}} if labels else {}
        about |= {"variable_measure": {"q": measure}} if measure else {}
        about |= {"variable_format": {"q": display}} if display else {}
        getattr(pyreadstat, f"write_{ending}")(frame, path := tmp_path / f"t.{ending}", **about)
        return path

    return survey


def said(table):
    return " ".join(table.notices)


@pytest.mark.parametrize(("measure", "ending"), [("ordinal", "sav"), (None, "dta")])
@pytest.mark.parametrize(
    ("code", "label"),
    [
        (-99, "Refused"),
        (8, "Don't know"),
        (6, "DON’T KNOW / NO ANSWER"),
        (0, "N/A"),
        (-1, "-1. Inapplicable"),
        (7, "Prefer not to say (spontaneous)"),
        (99, "Keine Angabe"),
    ],
)
def test_a_code_for_no_answer_is_a_gap(survey, code, label, measure, ending):
    path = survey([*FIVE, code, code], AGREE | {code: label}, measure, ending)
    table = read_table(path)
    assert table.values["q"].to_list() == [*map(AGREE.get, FIVE), None, None]
    assert (table.rules[0].categories, table.rules[0].treat_as) == (LEVELS, "ordinal")
    assert f"Read {code} ({label!r}) as a gap: 2 of the cells in 'q'" in said(table)
    assert table.cells["q"][-1] == label
    assert fill_cells(table, pl.DataFrame({"q": ["Agree"] * 32}))["q"][-1] == "Agree"
    assert read_like(path, table.rules).values.equals(table.values)
    for options in (ReadOptions(as_typed="q"), ReadOptions(missing_values=[])):
        assert read_table(path, options).values["q"][-1] == label


@pytest.mark.parametrize("labels", [{98: "Don't know", 99: "Refused"}, {-1: "Inapplicable"}])
def test_such_codes_among_measurements(survey, labels):
    path = survey([*AGES, *labels], labels | {90: "90 or older"}, ending="dta")
    assert read_table(path).values["q"].to_list() == AGES + [None] * len(labels)
    assert read_table(path, ReadOptions(as_typed="q")).values["q"].to_list() == [*AGES, *labels]


def test_codes_of_text(survey):
    labels = {"m": "Man", "f": "Woman", "x": "Not stated"}
    table = read_table(survey(["m", "f", "x", "d", "", "f"], labels))
    assert table.values["q"].to_list() == ["Man", "Woman", None, "d", None, "Woman"]


def test_a_nominal_column_without_labels_is_searched_too(survey):
    table = read_table(survey([*FIVE, -99, -99], measure="nominal"))
    assert table.rules[0].categories == ("1", "2", "3", "4", "5")
    assert "Read -99 as a gap: 2 of the cells" in said(table)


@pytest.mark.parametrize(
    "labels",
    [
        {1: "Approved", 2: "Refused"},
        {1: "Against", 2: "Not sure", 3: "For"},
        REGIONS | {99: "Other region"},
        REGIONS | {5: "Other / unknown"},
        REGIONS | {9: "Islands"},
        {1: "EU", 2: "APAC", 3: "NA"},
    ],
)
def test_answers_that_look_like_gaps_are_kept(survey, labels):
    table = read_table(survey([*labels] * 8, labels, "nominal"))
    assert table.values["q"].to_list() == [*labels.values()] * 8


def test_a_top_code_is_a_value(survey):
    codes = [*AGES, 999, 999]
    assert read_table(survey(codes, {999: "999 or more"})).values["q"].to_list() == codes


@pytest.mark.parametrize("code", [8, 9, -1])
def test_a_code_off_the_scale_is_in_doubt_if_its_label_tells_nothing(survey, code):
    path = survey([*FIVE, code, code], GERMAN | {code: "weiß nicht"}, "ordinal")
    with pytest.raises(InputError, match=rf"{code} \('weiß nicht'\) stands apart.*q={code}"):
        read_table(path)
    for word in (f"q={code}", "weiß nicht"):
        table = read_table(path, ReadOptions(missing_values=[word]))
        assert table.rules[0].categories == tuple(GERMAN.values())
    assert read_table(path, ignore="q").values.width == 1


@pytest.mark.parametrize("measure", ["ordinal", "nominal", "scale"])
@pytest.mark.parametrize("inner", [None, "", ".", "-", "{}"])
def test_a_scale_with_labelled_ends(survey, inner, measure):
    between = {} if inner is None else {code: inner.format(code) for code in (2, 3, 4)}
    table = read_table(survey(FIVE, {1: "Cold", **between, 5: "Warm"}, measure))
    assert table.rules[0].categories == ("Cold", "2", "3", "4", "Warm")
    assert table.rules[0].treat_as == "ordinal" and not table.values["q"].has_nulls()


@pytest.mark.parametrize("codes", [[0, 1, 2, 5, 10] * 4, [*range(101)][::-1] + [7, 50] * 30])
def test_a_scale_with_skips_or_many_points_keeps_its_numbers(survey, codes):
    table = read_table(survey(codes, {0: "Cold", max(codes): "Warm"}, ending="dta"))
    assert table.values["q"].to_list() == codes


def test_partly_labelled_categories_and_shared_labels(survey):
    table = read_table(survey(FIVE, REGIONS | {4: "East"}, ending="dta"))
    assert table.values["q"][:5].to_list() == ["East (3)", "North", "5", "South", "East (4)"]
    assert table.rules[0].treat_as is None
    stray = read_table(survey([*FIVE, 6], AGREE, ending="dta"))
    assert stray.rules[0].categories == (*LEVELS, "6")


def test_the_measure_scale_gives_no_order(survey):
    path = survey([2, 1, 4, 3] * 4, REGIONS, "scale")
    assert read_table(path).rules[0].treat_as is None
    assert read_table(path, ReadOptions(ordinal="q")).rules[0].categories == (*REGIONS.values(),)
    assert read_table(survey(FIVE, AGREE, "scale")).rules[0].categories == LEVELS


@pytest.mark.parametrize(
    ("codes", "labels", "expected"),
    [
        ([1, 6, 4], AGREE, [LEVELS[0], None, "Agree"]),
        ([1, 9, 4], AGREE | {9: "Refused"}, [LEVELS[0], None, "Agree"]),
        ([1, 3, 4], GERMAN, [LEVELS[0], "Neither", "Agree"]),
        ([1, 3, 4], None, [LEVELS[0], "Neither", "Agree"]),
        ([1, 3, 4], {1: LEVELS[4], 3: "So-so", 4: "Disagree"}, [LEVELS[4], None, "Disagree"]),
    ],
    ids=["unlabelled", "refused", "translated", "bare codes", "recoded"],
)
def test_a_later_wave(survey, codes, labels, expected):
    rules = read_table(survey(FIVE, AGREE, "ordinal")).rules
    assert read_like(survey(codes, labels), rules).values["q"].to_list() == expected


def test_a_later_wave_with_a_new_code_among_measurements(survey):
    first = survey(AGES)
    rules, as_typed = read_table(first).rules, read_table(first, ReadOptions(as_typed="q")).rules
    path = survey([40, 97], {97: "Refused"})
    assert read_like(path, rules).values["q"].to_list() == [40, None]
    assert "Read 97 ('Refused') as a gap" in said(read_like(path, rules))
    assert read_like(path, as_typed).values["q"].to_list() == [40, 97]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({1: "Cold", 3: "Warm", 9: "Refused"}, [1, 2, 3, 9]),
        ({1: "Cold", 3: "Warm"}, ["1", "2", "3", "9"]),
        ({1: "Cold", 2: ".", 3: ".", 9: "Refused"}, ["Cold", ".", ".", "Refused"]),
    ],
)
def test_a_saved_rule_reads_a_column_in_its_own_terms(survey, labels, expected):
    categories = tuple({cell: 0 for cell in expected if isinstance(cell, str)})
    rule = ColumnRule(name="q", kind="category" if categories else "number", categories=categories)
    assert read_like(survey([1, 2, 3, 9], labels), [rule]).values["q"].to_list() == expected


def test_no_code_is_sought_in_a_column_of_classes(survey):
    path = survey([1, 2, 9], {1: "Oak", 2: "Ash", 9: "Unknown"})
    assert read_table(path, labels="q").labels.to_list() == ["Oak", "Ash", "Unknown"]
    declared = read_table(path, ReadOptions(missing_values=["q=9"]), labels="q")
    assert declared.labels.to_list() == ["Oak", "Ash", None]


def test_a_scale_with_labelled_ends_is_transposed_as_numbers(survey):
    table = read_table(survey([2, 1, 3], {1: "Cold", 3: "Warm"}), ReadOptions(transpose=True))
    assert table.values.row(0) == (2, 1, 3)


@pytest.mark.parametrize(
    ("ending", "display", "stored", "expected"),
    [
        ("dta", "%tm", 662, date(2015, 3, 1)),
        ("dta", "%tmCCYY!mNN", -1, date(1959, 12, 1)),
        ("dta", "%tq", 221, date(2015, 4, 1)),
        ("dta", "%tw", 2862, date(2015, 1, 15)),
        ("dta", "%th", 111, date(2015, 7, 1)),
        ("dta", "%ty", 2015, date(2015, 1, 1)),
        ("dta", "%tdDD/NN/CCYY", 366, date(1961, 1, 1)),
        ("dta", "%tcCCYY-NN-DD_HH:MM", 90_000_000, datetime(1960, 1, 2, 1)),
        ("sav", "MOYR8", 13_639_449_600, date(2015, 1, 1)),
        ("sav", "QYR8", 13_639_449_600, date(2015, 1, 1)),
        ("sav", "WKYR10", 13_639_449_600, date(2015, 1, 1)),
        ("xport", "MONYY7", 366, date(1961, 1, 1)),
        ("xport", "YYQ6", 366, date(1961, 1, 1)),
    ],
)
def test_periods_are_dates(survey, ending, display, stored, expected):
    numbers = [stored, None, stored + 3]
    path = survey(numbers, ending=ending, display=display)
    table = read_table(path)
    assert table.left_out == {"q": "holds dates or times"}
    first = table.cells["q"][:2].cast(pl.Datetime if type(expected) is datetime else pl.Date)
    assert first.to_list() == [expected, None]
    assert read_table(path, ReadOptions(continuous="q")).values["q"].to_list() == numbers
    assert read_like(path, [ColumnRule(name="q", kind="number")]).values["q"].to_list() == numbers
