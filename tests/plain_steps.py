"""The online mixture run beside the oracle, for the tests and the benchmark."""

import numpy as np
import pandas as pd
from oracle import mixture, stepwise
from samples import hide
from streams import correlated

import gapmeans as gm


def _for_oracle(fit):
    """A stream's model, sums and regularisation, as the oracle takes them."""
    params, sums = fit.running
    full = params.scales[0].ndim == 3
    covariances = params.scales[0] if full else np.array([*map(np.diag, params.scales[0])])
    model = mixture.Model(
        params.shares,
        params.centres,
        covariances,
        params.dof,
        [params.probabilities],
        params.background,
    )
    scatters = [s + np.tril(s, -1).T if full else np.diag(s[0]) for s in sums.second]
    totals = sums.mass, sums.tau_mass, params.centres, scatters, [sums.counts], sums.scalars[1]
    shape, setting = fit.shape, fit.setting
    own = {"structure": shape.name, "pooling": shape.pooling, "loosening": shape.loosening}
    own |= {"floor": setting.floor, "frequencies": [setting.frequencies]}
    return model, stepwise.Sums(*totals), own


def gap_from_plain_loops(structure, forget):
    """The largest difference in a membership or a parameter, over five steps after the warm-up."""
    x, truth = correlated(390, 0, p=4)
    kind = np.where(np.random.default_rng(0).random(390) < 0.8, truth, 0)
    frame = pd.DataFrame(hide(x, 0.2), columns=list("abcd")).assign(kind=np.array([*"xyz"])[kind])
    stream = gm.OnlineFuzzyMixture(structure=structure, forget=forget, warm_up=200, random_state=0)
    fit = stream.partial_fit(frame[:200]).get_state().model
    model, sums, regularisation = _for_oracle(fit)
    z = (frame[list("abcd")].to_numpy() - fit.scaler.offset) / fit.scaler.spread
    codes = frame["kind"].map(stream.categories_[4].index).to_numpy()[:, None]
    start, gaps = 200, []
    for _ in range(5):
        end = start + max(int(sums.mass.sum() / 8), 8)
        found = stream.process(frame[start:end])
        u = mixture.posterior(z[start:end], codes[start:end], model).memberships
        gaps.append(found.memberships - u / u.sum(axis=1, keepdims=True))
        kept = start + np.flatnonzero(found.outlier_scores <= 0.5)
        model = stepwise.step(
            model, sums, z[kept], codes[kept], start, end, forget, **regularisation
        )
        start = end
    reached = _for_oracle(stream.get_state().model)[0]
    for name in ("shares", "centres", "covariances", "tables", "background"):
        gaps.append(np.subtract(getattr(reached, name), getattr(model, name)))
    return np.max([np.abs(gap).max() for gap in gaps])
