"""The quick ways through short rows give what the plain ones do."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gapmeans.blocks.rows import by_column, folded
from gapmeans.transforms.fences import middles


def table(n, p):
    rng = np.random.default_rng(n)
    x = np.where(rng.random((n, p)) < 0.3, np.nan, rng.integers(-3, 9, (n, p)))
    x[:, :1], x[:, 1:2] = np.nan, 4.0
    return x


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("n", "p"), [(0, 3), (5, 0), (1, 1), (1024, 2), (1500, 7), (3, 1100)])
def test_folded_rows_cover_the_table_once(n, p, order):
    x, shifts = np.array(table(n, p), order=order), np.arange(p)
    assert_array_equal(by_column(np.fmax, x, -np.inf), np.fmax.reduce(x, initial=-np.inf))
    expected = x + shifts
    for part, own in folded(x, shifts):
        part += own
    assert_array_equal(x, expected)


@pytest.mark.parametrize("n", [1, 2, 5, 60])
def test_middles_are_those_of_each_column_alone(n):
    x = table(n, 30)
    for column, middle, usual in zip(x.T, *middles(x), strict=True):
        cells = sorted(column[column == column]) or [0.0]
        away = sorted(abs(cell - middle) for cell in cells if cell != middle) or [0.0]
        assert (middle, usual) == (cells[len(cells) // 2], away[(len(away) - 1) * 3 // 4])
