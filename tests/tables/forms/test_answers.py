"""Scales, several answers in one cell, and tick boxes."""

import numpy as np
import polars as pl
import pytest

import gapmeans as gm
from gapmeans.errors import InputError
from gapmeans.tables import ColumnRule, ReadOptions, apply_rules, fill_cells, read_like, read_table

AGREE = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
GERMAN = ["trifft nicht zu", "trifft eher nicht zu", "teils-teils", "trifft eher zu", "trifft zu"]
IMPORTANT = [f"{how} important" for how in ("Not at all", "Slightly", "Moderately", "Very")]
IMPORTANT += ["Extremely important"]


def ranks(table):
    assert {rule.treat_as for rule in table.rules} == {"ordinal"}
    columns = zip(table.values, table.rules, strict=True)
    return np.array([cells.cast(pl.Enum(rule.categories)).to_physical() for cells, rule in columns])


def frame(levels):
    return pl.DataFrame({"q": sorted(levels) * 3})


@pytest.mark.parametrize(
    ("file", "order"),
    [
        ("scale_numbered.csv", ()),
        ("scale_german.csv", {"item*": GERMAN}),
        ("scale_important.csv", "item?=" + " < ".join(IMPORTANT)),
    ],
)
def test_a_scale_is_read_as_its_english_twin(faults, file, order):
    table = read_table(faults / file, ReadOptions(order=order))
    assert np.array_equal(ranks(table), ranks(read_table(faults / "scale_english_control.csv")))
    assert not table.hints
    assert read_like(faults / file, table.rules).values.equals(table.values)


@pytest.mark.parametrize(
    "levels",
    [
        ["1 - nie", "2 - selten", "3 - oft", "10 - immer"],
        ["Under 18", "18-29", "30 to 64", "65 or older"],
        ["$0 - $9,999", "$10,000 - $99,999", "$100,000+"],
    ],
)
def test_numbered_levels_are_in_order(levels):
    assert list(read_table(frame(levels)).rules[0].categories) == levels


@pytest.mark.parametrize(
    "levels", [["3G", "4G", "5G"], ["2-1", "3-0", "1-1"], ["A 1", "A 2", "B 3"]]
)
def test_names_with_digits_have_no_order(levels):
    assert read_table(frame(levels)).rules[0].treat_as is None


def test_dont_know_is_a_gap_in_a_scale(faults):
    table = read_table(faults / "scale_dont_know.csv")
    assert {rule.categories for rule in table.rules} == {tuple(AGREE)}
    unknown = table.cells.to_numpy() == "Don't know"
    assert np.array_equal(table.values.select(pl.all().is_null()).to_numpy(), unknown)
    assert any('"Don\'t know" as a gap: 8' in text for text in table.changes)
    fills = table.values.fill_null("Agree")
    assert fill_cells(table, fills).equals(fills)


def test_no_answer_in_other_scales():
    source = frame(["Never", "Often", "Always", "Prefer not to say"])
    table = read_table(source)
    assert table.rules[0].categories == ("Never", "Often", "Always")
    later = read_like(frame(["Often", "Refused"]), table.rules)
    assert later.changes == ["Read 'Refused' as a gap in 'q'."]
    assert read_table(source, ReadOptions(as_typed="q")).values["q"].null_count() == 0
    assert read_table(frame(["Yes", "No", "Don't know"])).values["q"].null_count() == 0


@pytest.mark.parametrize("file", ["scale_german.csv", "scale_important.csv"])
def test_columns_that_share_unordered_levels_are_named(faults, file):
    (hint,) = read_table(faults / file).hints
    assert hint.startswith("'item1', 'item2'") and "order='item*=" in hint


@pytest.mark.parametrize(
    "order", [{"a=b": ["<20", "BMI <25", "x", ">9"]}, r"a\=b=<20<BMI \<25<X<>9"]
)
def test_levels_may_hold_any_sign(order):
    levels = ["<20", "BMI <25", "x", ">9"]
    options = ReadOptions(order=ReadOptions(order=order).order)
    assert (
        list(read_table(pl.DataFrame({"a=b": levels * 2}), options).rules[0].categories) == levels
    )


def test_an_order_for_codes_and_for_a_level_that_nobody_chose():
    rule = read_table(pl.DataFrame({"q": [1, 2, 3, 1]}), ReadOptions(order={"q": [3, 9, 1, 2]}))
    assert rule.rules[0].categories == ("3", "9", "1", "2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "q=klein<mitel<groß"}, "has 'mittel', which `order` does not list. Did you"),
        ({"order": "z=a<b"}, "`order` names 'z', which is not a column"),
        ({"order": "q=a"}, "two or more different levels"),
        ({"order": "a<b<c"}, "takes columns and"),
        ({"order": "q=a<b<a"}, "different levels"),
        ({"order": "q=a<b", "categorical": "q"}, "both `categorical` and `order`"),
    ],
)
def test_a_wrong_order_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        read_table(frame(["klein", "mittel", "groß"]), ReadOptions(**options))


def test_several_answers_cluster_as_their_tick_boxes_do(faults):
    table, control = (read_table(faults / f"multi_select{end}.csv") for end in ("", "_control"))
    boxes = table.values.rename(lambda name: name.removeprefix("modes_used: "))
    assert boxes.select(control.values.columns).equals(control.values)
    assert table.cells.columns == ["age", "area", "modes_used"] and not table.left_out
    with pytest.warns(gm.Notice, match="several answers"):
        result = gm.cluster(faults / "multi_select.csv", k=2)
    twin = gm.cluster(faults / "multi_select_control.csv", k=2)
    assert result.rows["cluster"].equals(twin.rows["cluster"])


@pytest.mark.parametrize(
    ("separator", "options"),
    [
        (", ", ["Radio", "Social media (apps, sites)", "TV", "Word of mouth"]),
        (" ", ["bus", "car", "foot", "rail"]),
        ("|", ["a", "b", "c", "d"]),
        (",", ["1", "2", "3", "4"]),
    ],
)
def test_other_separators(separator, options):
    ticked = np.random.default_rng(0).random((80, 4)) < 0.45
    cells = [separator.join(np.array(options)[row]) for row in ticked]
    table = read_table(pl.DataFrame({"q": [*cells, "Prefer not to say"]}))
    assert table.values.columns == [f"q: {option}" for option in options]
    assert np.array_equal(table.values[:80].to_numpy() == "yes", ticked)
    assert table.values.row(80) == (None,) * 4
    fills = pl.DataFrame([["no", "yes", "no", "yes"]] * 81, table.values.columns, orient="row")
    assert fill_cells(table, fills)["q"].to_list() == [*cells, separator.join(options[1::2])]

    rules = [ColumnRule.model_validate_json(rule.model_dump_json()) for rule in table.rules]
    later = pl.DataFrame({"Q": [separator.join(["kite", options[2].upper()]), None]})
    again = read_like(later, rules)
    assert again.values.rows() == [("no", "no", "yes", "no"), ("no",) * 4]
    assert "no tick box: 'kite'" in again.changes[0]
    assert apply_rules(later, rules).values.equals(again.values)


@pytest.mark.parametrize(
    "levels",
    [
        ["Paris, France", "Lyon, France", "Paris, Texas", "Austin, Texas", "Rome, Italy"],
        ["North", "South", "East", "West", "North East", "North West", "South East", "South West"],
        ["Yes, often", "Yes, once", "No", "No, never"],
    ],
)
def test_names_of_several_words_stay_whole(levels):
    assert read_table(frame(levels)).values.columns == ["q"]


def test_categorical_keeps_the_cells_whole(faults):
    table = read_table(faults / "multi_select.csv", ReadOptions(categorical="modes_used"))
    assert table.values.columns == ["age", "area", "modes_used"]


@pytest.mark.parametrize("names", [["Seen: Alpha", "Seen: Beta"], ["alpha", "beta"]])
def test_tick_boxes_in_a_survey_that_many_leave_early(csv, names):
    rng = np.random.default_rng(0)
    left = np.arange(200) % 5 < 2
    others = {f"q{j}": np.where(left, "", rng.integers(1, 6, 200).astype(str)) for j in range(8)}
    boxes = {
        name: np.where(~left & (rng.random(200) < 0.8), word, "")
        for name, word in zip(names, ["Alpha", "Beta"], strict=True)
    }
    table = read_table(csv(age=rng.integers(18, 80, 200), **others, **boxes))
    for name, cells in boxes.items():
        assert table.values[name].to_list() == [cell or "(blank)" for cell in cells]
