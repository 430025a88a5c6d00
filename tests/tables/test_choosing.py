"""Patterns, transposing, row weights and columns to describe."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gapmeans as gm
from gapmeans.errors import InputError
from gapmeans.tables import ReadOptions, read_like, read_table

TURNED = ReadOptions(transpose=True)


def test_patterns():
    frame = pl.DataFrame(
        {name: [1.0, 0.0, 4.5] for name in ("LFQ a", "LFQ b", "x*", "xy", "c [g]")}
    )

    def used(**named):
        return read_table(frame, **named).values.columns

    assert used(use="lfq*") == ["LFQ a", "LFQ b"]
    assert used(use="x*") == ["x*"] and used(use="x?,*[g]") == ["x*", "xy", "c [g]"]
    assert used(use="LFQ*", ignore="LFQ a") == ["LFQ b"]
    gaps = read_table(frame, ReadOptions(missing_values=["LFQ*=0"])).values.null_count()
    assert gaps.row(0) == (1, 1, 0, 0, 0)
    with pytest.raises(InputError, match=r"'z\*', which is not a column. Nor is 'w'"):
        used(ignore=["z*", "w"])


def test_a_transposed_file(write):
    path = write("gene,about,s1,s2,s3\nA,a kinase,1.5,2,<1\nB,a pump,4,,6\n")
    table = read_table(path, TURNED)
    assert table.values.to_dict(as_series=False) == {"A": [1.5, 2, None], "B": [4, None, 6]}
    assert table.cells["name"].to_list() == ["s1", "s2", "s3"] and table.high[2, "A"] == 1
    assert table.row_numbers.tolist() == [3, 4, 5] and "'about'" in table.changes[0]
    assert read_like(path, table.rules, TURNED).values.equals(table.values)


def test_a_transposed_array():
    array = np.array([[1, 5, 2], [2, 3, 9], [3, 8, 4], [4, 1, 1.0]])
    assert (read_table(array, TURNED).values.to_numpy() == array.T).all()


@pytest.mark.parametrize("convert", [lambda frame: frame, pa.Table.from_pandas])
def test_a_transposed_frame_gives_results_by_column(convert):
    numbers = np.random.default_rng(0).normal(size=(3, 30)) + np.repeat([0, 9], 15)
    numbers[1, 4] = np.nan
    frame = pd.DataFrame(numbers, [*"abc"], [f"s{j}" for j in range(30)])
    with pytest.warns(gm.Notice, match="Transposed"):
        filled = gm.cluster(convert(frame), 2, transpose=True).filled
    assert len(filled) == 30 and np.allclose(np.asarray(filled["a"]), numbers[0])
    assert np.isfinite(np.asarray(filled["b"])).all()


def test_weights_and_described_columns(csv):
    path = csv(x=[1, 5, 3], w=[2, 0, 0.5], cost=["$4", "", "$9"], arm=["a", "b", "a"])
    table = read_table(path, weights="w", describe=["cost", "arm"])
    assert table.values.columns == ["x"] and table.excluded == {"w", "cost", "arm"}
    for found in (table, read_like(path, table.rules, weights="w", describe="cost,arm")):
        assert found.weights.tolist() == [2, 0, 0.5]
        assert found.aside["describe"].values.rows() == [(4, "a"), (None, "b"), (9, "a")]
    part = table.take([2])
    assert part.weights.tolist() == [0.5] and part.aside["describe"].values.rows() == [(9, "a")]
    with pytest.raises(InputError, match="both `use` and `describe`"):
        read_table(path, use="x,cost", describe="cost")


@pytest.mark.parametrize(
    ("cell", "fault"),
    [("-1", "negative"), ("", "missing"), ("lots", "not a finite"), ("inf", "not a finite")],
)
def test_a_bad_weight(csv, cell, fault):
    with pytest.raises(InputError, match=f"Row 3, column 'w'.*{fault}"):
        read_table(csv(x=[1, 5, 3], w=[2, cell, 1]), weights="w")


@pytest.mark.parametrize(
    ("name", "cells", "is_weight"),
    [
        ("weight", [0.5, 1.8, 0.7], True),
        ("SamplingWeight", [1200, 350, 800], True),
        ("weight", [61.5, 80, 72], False),
        ("weight_kg", [0.5, 1.8, 0.7], False),
        ("sample_weight", [12.5, 11.8, 12.1], False),
    ],
)
def test_a_survey_weight_is_not_clustered(name, cells, is_weight):
    frame = pl.DataFrame({"x": [1, 5, 3], name: cells}, strict=False)
    assert (f"weights={name!r}" in read_table(frame).left_out.get(name, "")) == is_weight
    assert name in read_table(frame, use=["x", name]).values
