"""A stated model is fitted as it is stated, and selection returns one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import blobs, hide
from sklearn.base import clone
from sklearn.mixture import GaussianMixture

import gapmeans as gm
from gapmeans.data.sources import open_source
from gapmeans.mixture import specification
from gapmeans.mixture.covariances import Full, Structure
from gapmeans.mixture.em import Params, Setting
from gapmeans.mixture.selection.request import Request
from gapmeans.mixture.selection.search import select
from gapmeans.preprocessing.learning import Needs, prepare
from gapmeans.transforms.logarithm import LogScale
from gapmeans.transforms.missingness import MissingnessModel, Transform

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
NONE = np.empty(0, np.intp)


def task_of(x):
    needs = Needs(None, "standard", True, True, {}, "auto")
    return prepare(open_source(x, None, "test", 1), needs, (3, 500, 1e-9, 1), 0, print).task


def awkward():
    """Three clusters, with one column skewed, and four that are noise."""
    x = np.hstack([blobs(400, 3, 3, 6.0)[0], np.random.default_rng(1).normal(size=(400, 4))])
    x[:, 0] = np.exp(x[:, 0] / 2)
    return hide(x, 0.1)


def test_a_stated_gaussian_mixture_is_scikit_learns():
    task = task_of(blobs(3000, 2, 2, 5.0)[0])
    peer = GaussianMixture(2, tol=1e-9, max_iter=500, random_state=0).fit(task.sample.x)
    stated = specification.Specification(
        Transform(LogScale.none(), MissingnessModel.none()),
        np.ones(2, bool),
        Structure("full", Full, pooling=0.0),
        Setting(np.zeros(2), np.empty(0), NONE),
    )
    near = peer.means_ + 0.3
    start = Params(np.full(2, 0.5), near, Full.unit(2, 2), np.empty((2, 0)), NONE, 1e6, 0.0)
    fitted = specification.fit(task, stated, start).params
    assert_allclose(fitted.centres, peer.means_, atol=1e-3)
    assert_allclose(fitted.scales.matrices, peer.covariances_, atol=1e-3)


def test_selection_gives_a_specification_and_its_candidates():
    chosen = select(task_of(awkward()), Request())
    assert chosen.specification.relevant.tolist() == [True] * 3 + [False] * 4
    assert 0 in chosen.specification.transform.log_scale.columns
    assert len(chosen.start.params.shares) == chosen.count_search.n_clusters == 3
    assert {2, 3, 4} <= chosen.count_search.scores.keys()


def test_what_is_stated_is_not_chosen():
    settings = {"dof": 7.0, "temperature": 2.0, "log_columns": False, "select_columns": False}
    model = gm.FuzzyMixture(3, structure="shared", random_state=0, **settings).fit(awkward())
    assert (model.model_.params.dof, model.model_.temperature) == (7.0, 2.0)
    assert set(model.transforms_) == {"none"} and model.model_.rest is None


def test_a_settled_copy_survives_cloning():
    x = hide(blobs(200, 3, 3)[0], 0.1)
    settled = gm.FuzzyMixture(random_state=0).fit(x).settled()
    assert "auto" not in [
        settled.get_params()[name] for name in ("dof", "temperature", "structure")
    ]
    skewed = awkward()[:, :3]
    assert_allclose(clone(settled).fit(skewed).memberships_, settled.fit(skewed).memberships_)
    assert set(settled.transforms_) == {"none"}
