"""Few labels: the classifiers that vote beside the mixture."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import blobs, hide
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
QUICK = {"supervision": "clamp", "random_state": 0, "tune_fills": False}


def few(truth):
    return np.where(np.arange(len(truth)) % 7 == 0, truth, -1)


def test_the_first_voter_is_a_logistic_regression():
    x, truth = blobs(210, 3, 3, 4.0)
    y, z = few(truth), (x - x.mean(axis=0)) / x.std(axis=0)
    fitted = gm.FuzzyMixture(3, log_columns=False, select_columns=False, **QUICK).fit(x, y)
    peer = LogisticRegression().fit(z[y >= 0], y[y >= 0])
    assert_allclose(fitted.model_.blend.voters[0].vote(z, 3), peer.predict_proba(z), atol=0.02)


def test_classes_of_two_lumps_each_are_told_apart_better_than_by_one_ellipsoid():
    rng = np.random.default_rng(0)
    lump = rng.integers(6, size=600)
    x = np.column_stack([lump % 3, lump // 3]) * 6 + rng.normal(size=(600, 2))
    truth = lump % 2
    stated = {"components": 1, "select_columns": False, **QUICK}
    errors = [
        (gm.FuzzyMixture(2, blend=b, **stated).fit(x, few(truth)).labels_ != truth)
        for b in (True, False)
    ]
    assert errors[0].mean() < errors[1].mean() - 0.05


def test_a_row_is_scored_alone_and_the_same_after_saving(tmp_path):
    x, truth = blobs(210, 3, 3, 4.0)
    table = pd.DataFrame(hide(x, 0.15)).add_prefix("x").assign(kind=np.array([*"uvu"])[truth])
    labels = pd.Series(np.array([*"cab"])[truth]).where(few(truth) >= 0)
    result = gm.cluster(table.assign(y=labels), labels="y", seed=0)
    assert result.model.estimator.blend_
    result.model.save(tmp_path / "model.json")
    model, together = gm.load(tmp_path / "model.json"), result.model.predict_proba(table)
    assert_allclose(np.sum(together, axis=1), 1)
    assert_allclose(model.predict_proba(table), together, atol=1e-12)
    assert_allclose(model.predict_proba(table[5:6]), together[5:6], atol=1e-9)


def test_the_settled_model_blends_too():
    x, truth = blobs(210, 3, 3, 4.0)
    fitted = gm.FuzzyMixture(3, **QUICK).fit(x, few(truth))
    again = clone(fitted.settled()).fit(x, few(truth))
    assert fitted.blend_ and again.blend_
    assert_allclose(again.memberships_, fitted.memberships_, atol=1e-9)
