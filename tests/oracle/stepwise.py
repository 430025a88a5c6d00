"""Stepwise EM: running sums about the origin, and the mixture's update after each block of rows."""

from dataclasses import replace

import numpy as np

from . import mixture

LEAST_MASS = 20


class Sums:
    """Σ u, Σ uτ, Σ uτ x̂, Σ u [τ x̂ x̂ᵀ + the gaps' scale], the categories' Σ u, the
    background's."""

    def __init__(self, mass, tau_mass, centres, scatters, counts, lost):
        self.mass, self.tau_mass, self.lost = mass.copy(), tau_mass.copy(), lost
        self.first = np.array([w * v for w, v in zip(tau_mass, centres, strict=True)])
        moments = zip(scatters, tau_mass, centres, strict=True)
        self.second = np.array([scatter + w * np.outer(v, v) for scatter, w, v in moments])
        self.counts = [table.copy() for table in counts]

    def fade(self, share):
        """No cluster is left with less than the least mass, unless it had less."""
        before = self.mass.sum()
        for i, mass in enumerate(self.mass.copy()):
            for part in (self.mass, self.tau_mass, self.first, self.second, *self.counts):
                part[i] *= min(max(share, LEAST_MASS / mass), 1)
        self.lost *= self.mass.sum() / before

    def add(self, other):
        for name in ("mass", "tau_mass", "first", "second", "lost"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.counts = [a + b for a, b in zip(self.counts, other.counts, strict=True)]


def step(model, sums, X, codes, before, after, forget, **regularisation):
    """Learn the rows that came as the count of all rows went from `before` to `after`."""
    seen = mixture.posterior(X, codes, model)
    tau_mass = np.zeros(len(model.shares))
    for k, views in enumerate(mixture.condition_all(X, model.centres, model.covariances)):
        for i, view in enumerate(views):
            tau = (model.nu + len(mixture.observed(X[k]))) / (model.nu + view.distance)
            tau_mass[i] += seen.memberships[k, i] * tau
    sums.fade(forget ** (after - before) * (before / after) ** 2)
    scatters, counts = seen.scatters, seen.category_counts
    sums.add(Sums(seen.mass, tau_mass, seen.means, scatters, counts, seen.background_mass))
    means = sums.first / sums.tau_mass[:, None]
    scatters = np.array(
        [s - np.outer(f, v) for s, f, v in zip(sums.second, sums.first, means, strict=True)]
    )
    totals = {"mass": sums.mass, "category_counts": sums.counts, "background_mass": sums.lost}
    whole = replace(seen, means=means, scatters=scatters, **totals)
    return mixture.update(model, whole, **regularisation)
