"""The online rules against plain loops, from the state that the warm-up leaves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import online as oracle
from samples import IRIS, hide

import gapmeans as gm

X = hide(IRIS[np.random.default_rng(0).permutation(150)], 0.25)
X[110] += 3.5  # An outlier within the fences.
CLOSE = {"rtol": 1e-8, "atol": 1e-8}
KINDS = [
    (missing, membership, accelerated)
    for membership in ("probabilistic", "possibilistic")
    for missing, accelerated in (("partial", False), ("optimal", False), ("optimal", True))
]


@pytest.mark.parametrize(("m", "forget"), [(2.0, 1.0), (1.7, 0.98)])
@pytest.mark.parametrize("safeguards", [False, True])
@pytest.mark.parametrize(("missing", "membership", "accelerated"), KINDS)
def test_rules_agree_with_plain_loops(missing, membership, accelerated, safeguards, m, forget):
    shared = {"m": m, "forget": forget, "accelerated": accelerated, "safeguards": safeguards}
    model = gm.OnlineFuzzyCMeans(
        missing=missing, membership=membership, scale=None, init=IRIS[[3, 60, 120]], warm_up=100
    ).set_params(**shared)
    first = model.partial_fit(X[:100]).get_state().model
    clusters, offset = first.clusters, first.scaler.offset
    state = oracle.begin(
        model.cluster_centers_, clusters.mass, clusters.bandwidths, clusters.support, clusters.gains
    )
    found = model.process(X[100:])
    shared["rounds"] = 3 if missing == "optimal" else 0
    shared["possibilistic"] = membership == "possibilistic"
    for k, x in enumerate(X[100:]):
        state, u, filled = oracle.learn(state, x, cutoffs=clusters.cutoffs, **shared)
        assert_allclose(found.memberships[k], u, **CLOSE)
        assert_allclose(found.filled[k], filled, **CLOSE)
    last = model.get_state().model.clusters
    assert found.outlier_scores[10] > 0.5
    assert np.abs(last.centres - clusters.centres).max() > 0.01
    assert_allclose(last.centres + offset, state.V, **CLOSE)
    assert_allclose(last.mass, state.A, **CLOSE)
    assert_allclose(last.bandwidths, state.mu, **CLOSE)


def test_warm_up_ends_at_the_batch_fit_with_its_row_weights_as_mass():
    model = gm.method("online-pds", published=True, init=IRIS[[3, 60, 120]]).partial_fit(X[:60])
    batch = gm.method("pds-fcm", published=True, init=IRIS[[3, 60, 120]]).fit(X[:60])
    assert_allclose(model.cluster_centers_, batch.cluster_centers_, atol=0.01)
    mass = model.predict_proba(X[:60]).T ** 2 @ ~np.isnan(X[:60])
    assert_allclose(model.get_state().model.clusters.mass, mass, **CLOSE)
    assert model.objective_ == pytest.approx(batch.objective_, rel=1e-3)
