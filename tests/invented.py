"""Invented tables whose truth is known."""

import numpy as np
import pandas as pd


def three_groups(n=300, seed=0):
    """Four columns that set three groups far apart, the groups, and the generator."""
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.arange(n) % 3)
    centres = 20 + 3.6 * (np.add.outer(np.arange(3), np.arange(4)) % 3)
    x = centres[group] + rng.normal(size=(n, 4))
    return pd.DataFrame(x.round(2), columns=list("abcd")), group, rng


def reported(values, limit):
    """As a laboratory writes them."""
    return [f"<{limit}" if value < limit else str(value) for value in values]


def fills_against(result, column, truth):
    """A column's mean fill, the mean of the true values, and the share within their intervals."""
    fills = result.fills.query("column == @column")
    true = np.asarray(truth)[fills["row"] - 1]
    covered = (fills["low"] <= true) & (true <= fills["high"])
    return fills["value"].astype(float).mean(), true.mean(), covered.mean()


def words(result):
    """The summary, on one line."""
    return " ".join(result.summary().split())
