"""The objective at each sweep, and its plot."""

from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure
from samples import IRIS, SPECIES, hide

import gapmeans as gm
from gapmeans.estimators.methods import METHODS

X = hide(IRIS, 0.15)
SOME_LABELS = np.where(np.arange(150) % 5, -1, SPECIES)
ONE_SPECIES = IRIS[[0, 1, 2]]

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")


@cache
def descent(name, sweeps):
    settings = {"init": ONE_SPECIES, "max_iter": sweeps, "tol": 0}
    return gm.method(name, published=True, **settings).fit(X)


@pytest.mark.parametrize("name", [name for name, row in METHODS.items() if not row.online])
def test_every_batch_method_has_an_entry_for_each_sweep(name):
    fit = gm.method(name, n_clusters=3, n_init=1, random_state=0).fit(X, SOME_LABELS)
    assert fit.objective_history_.shape == (fit.n_iter_,)
    assert fit.objective_history_[-1] == fit.objective_
    assert np.isfinite(fit.objective_history_).all()


@pytest.mark.parametrize("name", ["pds-fcm", "ocs-fcm", "gustafson-kessel"])
def test_an_entry_is_the_objective_of_a_fit_that_stops_there(name):
    stopped = [descent(name, sweeps).objective_ for sweeps in (1, 2, 7)]
    assert descent(name, 20).objective_history_[[0, 1, 6]] == pytest.approx(stopped)


@pytest.mark.parametrize("name", ["pds-fcm", "ocs-fcm", "ocs-wfcm", "ocs-wkfcm"])
def test_the_printed_rules_descend(name):
    history = descent(name, 20).objective_history_
    assert (np.diff(history) <= 1e-9 * history[0]).all()
    assert history[-1] < 0.9 * history[0]


def test_the_plot_draws_each_history():
    fits = {name: descent(name, 20) for name in ("pds-fcm", "ocs-fcm")}
    ax = gm.plot.objective(fits, Figure().subplots())
    for line, fit in zip(ax.lines[-2:], fits.values(), strict=True):
        assert line.get_xydata().tolist() == [*map(list, enumerate(fit.objective_history_, 1))]


def test_the_plot_takes_a_result_and_refuses_what_has_no_history():
    result = gm.cluster(X, k=3, method="pds-fcm", seed=0)
    drawn = gm.plot.objective(result, Figure().subplots()).lines[-1].get_ydata()
    assert drawn[-1] == result.model.estimator.objective_
    with pytest.raises(ValueError, match="no objective_history_"):
        gm.plot.objective(gm.FuzzyCMeans(), Figure().subplots())
