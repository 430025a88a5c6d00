"""Ordered categories, and the kinds that the user asks for."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gapmeans.errors import InputError
from gapmeans.tables import ReadOptions, read_like, read_table

SIZES = ["small", "big", "huge"]


def rule(source, **options):
    return read_table(source, ReadOptions(**options)).rules[0]


def frame(levels):
    return pl.DataFrame({"q": sorted(levels) * 3})


def test_an_ordered_type_gives_its_order():
    cells, levels = sorted(SIZES) * 3, ["tiny", *SIZES]
    ordered = pd.DataFrame({"q": pd.Categorical(cells, levels, ordered=True)}, index=[*"abcdefghi"])
    arrow = pa.Table.from_pandas(ordered, preserve_index=False)
    enum = pl.DataFrame({"q": cells}, {"q": pl.Enum(levels)})
    for source in (ordered, arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype), enum):
        table = read_table(source)
        assert (table.rules[0].treat_as, list(table.rules[0].categories)) == ("ordinal", SIZES)
        assert table.values["q"].to_list() == cells and table.values["q"].dtype == pl.String
        assert rule(source, categorical="q").treat_as is None
    plain = pd.DataFrame({"q": pd.Categorical(cells, levels)})
    assert rule(plain).treat_as is rule(pa.Table.from_pandas(plain)).treat_as is None


@pytest.mark.parametrize(
    "levels",
    [
        ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"],
        ["disagree", "somewhat_disagree", "neutral", "slightly agree", "agree strongly"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["low", "medium", "high"],
        ["Poor", "Fair", "Good", "Very good", "Excellent"],
        ["None", "Mild", "Severe"],
    ],
)
def test_a_common_scale_is_ordinal(levels):
    table = read_table(frame(levels))
    assert (table.rules[0].treat_as, list(table.rules[0].categories)) == ("ordinal", levels)
    assert "as ordinal" in table.changes[0]
    assert rule(frame(levels), categorical="q").treat_as is None


@pytest.mark.parametrize("levels", [["low", "high"], ["low", "medium", "high", "other"], SIZES])
def test_other_words_have_no_order(levels):
    assert rule(frame(levels)).treat_as is None


@pytest.mark.parametrize(
    "levels",
    [
        ["1 - poor", "2", "3", "4", "10 - superb"],
        ["<20", "20-30", "31-100", ">100"],
        ["under $900", "$900 to $1,999", "$2,000+"],
    ],
)
def test_leading_numbers_give_the_order(levels):
    assert list(rule(frame(levels), ordinal="q").categories) == levels


def test_an_order_that_nothing_tells():
    with pytest.raises(InputError, match=r"order of 'big'.*'q'.*order="):
        rule(frame(SIZES), ordinal="q")


def test_wishes_on_numbers_are_kept(csv):
    path = csv(item_id=[1, 2, 3, 2], b=[1, 3, 3, 5], c=[2, 1, 4, 4])
    rules = read_table(path, ReadOptions(ordinal="item_id", continuous="b")).rules
    for found in (rules, read_like(path, rules).rules):
        assert [(r.kind, r.treat_as) for r in found] == [
            ("number", "ordinal"),
            ("number", "number"),
            ("number", None),
        ]
    with pytest.raises(InputError, match="'b' is named by both `ordinal` and `continuous`"):
        rule(path, ordinal="b", continuous="B")


def test_continuous_takes_numbers_only():
    assert rule(pd.DataFrame({"q": pd.Categorical([1, 5, 2])}), continuous="q").kind == "number"
    with pytest.raises(InputError, match="Row 1, column 'q': 'big' is not a number"):
        rule(frame(SIZES), continuous="q")
    with pytest.raises(InputError, match="no exact number"):
        rule(frame(["<20", ">20"]), continuous="q")
