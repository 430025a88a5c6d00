"""What each column is taken to be."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gapmeans.errors import InputError
from gapmeans.tables import ReadOptions, read_table

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins_raw.csv"
RNG = np.random.default_rng(0)
MEASURED = RNG.uniform(1, 50, 40).round(2).tolist()


def beside_a_measurement(name, cells, **keywords):
    frame = pl.DataFrame({name: [str(cell) for cell in cells], "size": MEASURED})
    return read_table(frame, **keywords)


def test_penguins():
    table = read_table(PENGUINS, labels="species")
    assert table.left_out == {
        "studyName": "looks like an identifier",
        "Sample Number": "looks like an identifier",
        "Region": "is constant",
        "Stage": "is constant",
        "Individual ID": "looks like an identifier",
        "Date Egg": "holds dates or times",
        "Comments": "holds free text",
    }
    assert table.cells.shape == (344, 17)
    assert table.values.width == 9
    assert table.labels.n_unique() == 3


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("x", range(1, 41), "counter"),
        ("x", [*range(1, 26), *range(1, 16)], "counter"),
        ("x", RNG.permutation(40), "counter"),
        ("customerId", RNG.integers(1, 9, 40), "identifier"),
        ("Subject", np.repeat(range(1, 11), 4), "identifier"),
        ("x", [f"{i * 7:03}" for i in range(40)], "identifier"),
        ("x", [f"bird-{i // 2}x{i // 2}" for i in range(39)] + ["other"], "identifier"),
        ("x", [f"{i % 28 + 1}.01.2024" for i in range(40)], "dates"),
        ("x", [f"Jan {i % 3 + 1}, 2024" for i in range(40)], "dates"),
        ("x", [f"{i % 3 + 10}:30" for i in range(40)], "dates"),
        ("Visit date", RNG.integers(45_000, 45_300, 40), "dates"),
        ("x", [f"seen by the shore on day {i}" for i in range(40)], "free text"),
        ("x", ["7"] * 40, "constant"),
        ("x", ["NA"] * 40, "no values"),
    ],
)
def test_left_out_but_kept_as_typed(name, cells, reason):
    table = beside_a_measurement(name, cells)
    assert reason in table.left_out[name]
    assert table.cells[name].to_list() == [str(cell) for cell in cells]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", sorted(MEASURED)),
        ("mass", sorted(RNG.choice(5000, 40, replace=False))),
        ("age", range(20, 60)),
        ("rooms", sorted(RNG.integers(1, 9, 40))),
        ("Number of visits", RNG.integers(0, 30, 40)),
        ("NO", RNG.integers(0, 300, 40)),
        ("acid", RNG.integers(0, 300, 40)),
        ("age band", ["10-19", "20-29"] * 20),
        ("date", ["c1", "c2"] * 20),
    ],
)
def test_measurements_and_categories_are_kept(name, cells):
    assert beside_a_measurement(name, cells).left_out == {}


def test_use_ignore_and_categorical():
    assert beside_a_measurement("id", range(40), use=["ID"]).values.columns == ["id"]
    broken = ["inf", "about 3", "1,500", *MEASURED[3:]]
    assert beside_a_measurement("x", broken, ignore="x").values.columns == ["size"]
    table = beside_a_measurement("x", [1, "1.0", 2, 3] * 10, options=ReadOptions(categorical=["x"]))
    assert table.rules[0].categories == ("1", "2", "3")
    with pytest.raises(InputError, match=r"--ignore names 'sise'.*Did you mean 'size'"):
        beside_a_measurement("x", MEASURED, ignore=["sise"])


def test_gap_spellings_that_are_values_of_a_category():
    spellings = ["None", "Na", "-", ".", "NA", "n/a", "?", " "]
    table = beside_a_measurement("x", [*spellings, "+", "K"] * 4)
    assert table.values["x"][:10].to_list() == [*spellings[:4], None, None, None, None, "+", "K"]
    table = beside_a_measurement("x", spellings + MEASURED[8:])
    assert table.values["x"].to_list() == [None] * 8 + MEASURED[8:]


def test_minus_one_is_a_class():
    table = beside_a_measurement("y", [-1, 1, "", "1.0"] * 10, labels="y")
    assert table.labels[:4].to_list() == ["-1", "1", None, "1"]


@pytest.mark.parametrize(
    ("extra", "codes"),
    [
        ([-200, -200], {-200}),
        ([-9, -9], {-9}),
        ([9999], {9999}),
        ([-999.9], {-999.9}),
        ([999, 999, 9999, -99, -99], {999, 9999, -99}),
        ([-1] * 9, set()),
        ([0] * 9, set()),
        ([-200], set()),
        ([-7, -7, -7, -3], set()),
        ([99, 99], set()),
        ([1e6], set()),
    ],
)
def test_gap_codes(extra, codes):
    table = read_table(pl.DataFrame({"x": MEASURED + extra}))
    assert table.values["x"].to_list() == MEASURED + [None if x in codes else x for x in extra]
    assert len(table.notices) == len(codes)


def test_an_even_scale_has_no_gap_code():
    assert read_table(pl.DataFrame({"x": [-5, 0, 5, 10] * 9})).values["x"].null_count() == 0


def test_a_gap_code_holds_wherever_it_is_out_of_range(write):
    path = write(
        "Date;CO;T;height;;\n1/3/2004;2,6;-1,5;-300;;\n2/3/2004;-200;-200;-200;;\n"
        "3/3/2004;-200,0;13,6;50;;\n4/3/2004;1,2;-3;7;;\n5/3/2004;2;4;9;;\n;;;;;\n"
    )
    table = read_table(path)
    assert table.values.null_count().row(0) == (2, 1, 0)
    assert "Read -200 as a gap: 3 of the cells in 'CO', 'T'." in table.notices[-1]
    assert read_table(path, ReadOptions(missing_values=[""])).values["CO"].min() == -200
    declared = read_table(path, ReadOptions(missing_values=[-200]))
    assert declared.values.null_count().row(0) == (2, 1, 1)


def test_pandas_gaps_and_categories():
    frame = pd.DataFrame(
        {
            "x": [1.5, np.nan, 3.0],
            "n": pd.array([4, pd.NA, 9], dtype="Int64"),
            "mixed": pd.Series([1, None, "2.5"], dtype=object),
            "grade": pd.Categorical([1, None, 2]),
            "flag": pd.array([True, pd.NA, False], dtype="boolean"),
            "word": ["a", np.nan, "b"],
            "when": pd.to_datetime(["2024-01-01", None, "2024-01-03"]),
        }
    )
    table = read_table(frame)
    assert table.values.rows() == [
        (1.5, 4, 1, "1", "true", "a"),
        (None,) * 6,
        (3.0, 9, 2.5, "2", "false", "b"),
    ]
    assert list(table.left_out) == ["when"]
    assert read_table(pd.DataFrame([[1, 2], [3, 5]], columns=[7, 7])).values.columns == ["7", "7_2"]


def test_pandas_without_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "import pandas as pd\n"
        "from gapmeans.tables import read_table\n"
        "frame = pd.DataFrame({'x': [1.5, None, 2], 'c': pd.Categorical(['a', 'b', None])})\n"
        "print(read_table(frame.assign(s=['u', None, 'v'])).values.rows())"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == "[(1.5, 'a', 'u'), (None, 'b', None), (2.0, None, 'v')]"


def test_arrays_and_polars_nan():
    array = np.array([[1.0, np.nan], [2.0, 5.0], [4.0, 7.0]])
    expected = [(1, None), (2, 5), (4, 7)]
    masked = np.ma.masked_equal([[1, 0], [2, 5], [4, 7]], 0)
    for source in (array, array.tolist(), masked, pl.DataFrame(array), pl.LazyFrame(array)):
        assert read_table(source).values.rows() == expected
    array[1, 0] = np.inf
    with pytest.raises(InputError, match=r"Row 2, column 'column_1'.*infinite"):
        read_table(array)
    assert np.isinf(array[1, 0])
    with pytest.raises(InputError, match="2-D"):
        read_table(np.ones(3))
