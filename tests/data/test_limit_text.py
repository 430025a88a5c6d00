"""Limits that are written as text in a frame, in memory and under Dask."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from surveys import with_low_gaps

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

WHOLE = with_low_gaps()[0][:200, :3]
BELOW = WHOLE < 19.5
EXACT = np.where(BELOW, np.nan, WHOLE)
QUICK = {"structure": "diagonal", "n_init": 1, "tune_fills": False, "random_state": 0}


def text(word):
    return pd.DataFrame(np.where(BELOW, word, WHOLE.astype(str)), columns=list("abc"))


def lazy(frame):
    return dd.from_pandas(frame, chunksize=70)


def fit(x):
    return gm.FuzzyMixture(2, **QUICK).fit(x)


@pytest.mark.parametrize("form", [pd.DataFrame, lazy])
@pytest.mark.parametrize("cell", ["<", "5 to 2", "about 20"])
def test_an_unreadable_cell_is_named_by_row_and_column(cell, form):
    table = text("<19.5")
    table.loc[117, "c"] = cell
    with pytest.raises(gm.InputError, match="Row 117, column 'c'"):
        fit(form(table))


@pytest.mark.parametrize(
    ("word", "form"), [("ND", pd.DataFrame), ("<LOD", pl.from_pandas), ("n.d.", lazy)]
)
def test_undetected_cells_lie_below_the_lowest_value(word, form):
    bounded = fit(gm.Bounded(EXACT, high=np.nanmin(EXACT, axis=0)))
    assert_allclose(fit(form(text(word))).cluster_centers_, bounded.cluster_centers_, atol=1e-6)


def test_intervals_are_read():
    bounded = fit(gm.Bounded(EXACT, np.full(3, 15), np.full(3, 19.5)))
    assert_allclose(fit(text("15 to 19.5")).cluster_centers_, bounded.cluster_centers_)


def test_the_lowest_value_is_that_of_the_fit():
    model = fit(pd.DataFrame(WHOLE, columns=list("abc")))
    later = pd.DataFrame({"a": ["ND", "30", "-50"], "b": 20.0, "c": 20.0})
    fills = [model.impute(later[:n])["a"][0] for n in (1, 2, 3)]
    assert fills == pytest.approx([fills[0]] * 3) and fills[0] < WHOLE[:, 0].min()


@pytest.mark.parametrize("form", [pd.DataFrame, lazy])
def test_codes_and_declared_categories_stay_categories(form):
    table = pd.DataFrame(WHOLE, columns=list("abc")).assign(
        state=np.resize(["ND", "SD", "7"], 200),
        code=np.resize([*map(str, range(12)), "other"], 200),
        size=pd.Categorical(np.resize(["1", "2", ">2"], 200)),
    )
    assert fit(form(table)).kinds_[3:] == ["category"] * 3


def test_a_column_that_is_asked_to_be_categories_stays_so():
    table = pd.DataFrame(WHOLE, columns=list("abc")).assign(size=np.resize(["1", "2", "ND"], 200))
    model = gm.cluster(table, 2, categorical="size", method="pds-fcm", n_init=1).model
    assert model.kinds_[3] == "category"
