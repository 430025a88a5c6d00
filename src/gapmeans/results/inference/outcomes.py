"""Columns that had no part in the fit, compared between the clusters.

Means over the assigned rows understate the differences, since some rows are misassigned. The
correction of Bolck, Croon and Hagenaars (2004) is written here as the estimating equations
Σ_i w_i·z_i·(y_i − u_iᵀ·m) = 0, with z the assignment and u the memberships. That gives the same
means m as their weights do, and a sandwich variance that allows for the table of misassignments.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gapmeans.results.diagnostics.numbers import as_numbers
from gapmeans.results.diagnostics.subjects import by_subject
from gapmeans.results.inference import comparisons, intervals
from gapmeans.results.inference.censoring import Censored, censored_columns
from gapmeans.results.inference.comparisons import Standardised
from gapmeans.results.inference.contrasts import contrasts
from gapmeans.results.inference.members import Members, inflation, lines
from gapmeans.results.inference.variables import Variables
from gapmeans.tables import Table

_EVERY = slice(None)
_FIGURES = ("observed", "mean", "standard_error", "low", "high", "uncorrected")
_TEST = ("statistic", "df", "p_value")


def _dense(matrix: Any) -> NDArray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


class _Means(NamedTuple):
    """Of one variable, in the clusters that have it."""

    corrected: NDArray
    uncorrected: NDArray
    terms: NDArray
    """Subjects × clusters: what each adds to the error of the corrected means."""
    variances: NDArray
    correlations: NDArray


class _Column:
    """One described column, in the rows that have it."""

    def __init__(self, members: Members, variables: Variables, j: int) -> None:
        self.members, self.variables, self.seen = members, variables, variables.seen[:, j]
        self.which, self.weights = (
            np.flatnonzero(variables.owners == j),
            members.weights * self.seen,
        )
        self.own = np.flatnonzero(members.assigned.T @ self.weights > 0)
        self.z, self.subjects = members.assigned[:, self.own], members.table.subjects
        mass = by_subject(csr_array(self.z * self.weights[:, None]), self.subjects)
        self.totals = mass.sum(axis=0)
        self.sizes = self.totals**2 / (mass * mass).sum(axis=0)
        table = _dense(self.z.T @ (members.shares * self.weights[:, None]))
        self.inverse = np.linalg.pinv(table[:, self.own])
        self.others = table.sum(axis=1) - table[:, self.own].sum(axis=1)

    def means(self, y: NDArray) -> _Means:
        """The clusters that have no row with this outcome are held at its overall mean."""
        members, z, weights = self.members, self.z, self.weights
        tallies, overall = z.T @ (weights * y), weights @ y / weights.sum()
        means = np.full(members.findings.n_clusters, overall)
        means[self.own] = self.inverse @ (tallies - self.others * overall)
        errors = weights * (y - members.shares @ means)
        terms = by_subject(csr_array(z * errors[:, None]), self.subjects) @ self.inverse.T
        covariance = terms.T @ terms
        variances = covariance.diagonal().copy()
        if members.influence:
            rows, influence = members.influence
            assigned = z[rows].toarray() * self.seen[rows, None]
            direct = assigned * errors[rows, None] @ self.inverse.T
            carried = -influence.on(assigned, members.shares[rows], means) @ self.inverse.T
            variances *= inflation(direct, carried, members.subjects(rows))
            whole = by_subject(direct + carried, members.subjects(rows))
            covariance = whole.T @ whole
        deviations = np.sqrt(covariance.diagonal())
        correlations = np.nan_to_num(covariance / np.outer(deviations, deviations))
        return _Means(means[self.own], tallies / self.totals, terms, variances, correlations)

    def _independence(self, y: csr_array, is_number: bool = False) -> comparisons.Test:
        rows = np.flatnonzero(self.weights * (self.z @ (self.sizes > 1.5)))
        weights, subjects = self.weights[rows], self.members.subjects(rows)
        clusters, cells = (
            Standardised(self.z[rows], weights),
            Standardised(y[rows], weights, is_number),
        )
        return comparisons.rao_scott(clusters, cells, weights, subjects)

    def of_shares(self) -> dict[str, Any]:
        """The figures of levels, or of a number that is always 0 or 1."""
        which, variables = self.which, self.variables
        each = [
            self.means(variables.cells(_EVERY, v)[0][:, 0])._replace(terms=np.empty(0))
            for v in which[:, None]
        ]
        corrected, uncorrected, variances = np.stack([(*m[:2], m.variances) for m in each], axis=2)
        shares = corrected.clip(0, 1)
        if variables.is_level[which[0]]:
            shares /= shares.sum(axis=1, keepdims=True)
            cells = variables.levels[:, which - variables.numbers.shape[1]]
        else:
            cells = csr_array(variables.numbers[:, which] == [0, 1], dtype=np.float64)
        found: dict[str, Any] = intervals.of_shares(shares, variances, self.sizes[:, None])
        if (self.sizes > 1.5).sum() > 1:
            found |= zip(_TEST, self._independence(cells), strict=True)
        correlations = np.stack([m.correlations for m in each], axis=2)
        return found | {"mean": shares, "uncorrected": uncorrected, "correlations": correlations}

    def of_number(self, censored: Censored | None) -> dict[str, Any]:
        """The figures of a number. Its cells beyond a limit are tested at that limit."""
        variables, (v,), tested = self.variables, self.which, self.sizes > 1.5
        y, origin, unit = variables.numbers[:, v].copy(), variables.origins[v], variables.units[v]
        at_limits, found = self.means(y), dict[str, Any]()
        if tested.sum() > 1:
            # Where the cells are skewed, a cluster's own variance goes with its mean, and misleads.
            if intervals.is_skewed(at_limits.terms, self.sizes)[tested].any():
                test = self._independence(csr_array(y[:, None]), is_number=True)
            else:
                terms = at_limits.terms[:, tested]
                test = comparisons.welch(
                    at_limits.corrected[tested], terms.T @ terms, self.sizes[tested]
                )
            found |= zip(_TEST, test, strict=True)
        allowances = {}
        for i in range(len(self.own)) if censored else ():
            assert censored is not None
            rows = self.z[:, [i]].nonzero()[0]
            own = censored.allowance(rows, self.weights[rows], self.members.subjects(rows))
            y[rows[own.cells]] += own.offsets / unit
            allowances[i] = own
        corrected, uncorrected, terms, variances, related = (
            self.means(y) if allowances else at_limits
        )
        means, variances = variables.held(origin + unit * corrected, v), unit**2 * variances
        variances[list(allowances)] += [own.variance for own in allowances.values()]
        others = np.full(len(means), unit * variables.others[v])
        figures = intervals.of_means(means, variances, self.sizes, terms, others)
        figures |= {"mean": means, "uncorrected": origin + unit * uncorrected}
        for i, own in allowances.items():
            ends = own.interval(means[i], figures["low"][i], figures["high"][i])
            figures["low"][i], figures["high"][i] = ends
            for name in ("mean", "standard_error", "uncorrected") if own.bounds_only else ():
                figures[name][i] = np.nan
        figures["low"] = variables.held(figures["low"], v)
        figures["correlations"] = related
        return found | {name: figure[..., None] for name, figure in figures.items()}

    def figures(self, censored: Censored | None) -> tuple[dict[str, NDArray], NDArray]:
        """Each clusters × variables; and the correlations of the clusters' means."""
        shape = self.members.findings.n_clusters, len(self.which)
        found = {name: np.full(shape, np.nan) for name in _FIGURES + _TEST}
        exact = self.seen & ~censored.is_censored if censored else self.seen
        found["observed"][:] = (self.members.assigned.T @ exact)[:, None]
        correlations = np.zeros((shape[0], *shape))
        if len(self.own):
            is_share = self.variables.is_share[self.which[0]]
            own = self.of_shares() if is_share else self.of_number(censored)
            correlations[np.ix_(self.own, self.own)] = own.pop("correlations")
            for name, part in own.items():
                found[name][_EVERY if name in _TEST else self.own] = part
        return found, correlations


def outcomes(members: Members, described: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For each described column or level: a line for each cluster, and one for each pair."""
    values, parts, pairs = described.values, [], []
    x = as_numbers(values)
    censored = censored_columns(x, values.columns, (described.low, described.high), {})
    variables = Variables.of(values, x, described.rules, {}, censored)
    for j in range(values.width):
        with np.errstate(invalid="ignore", divide="ignore"):
            column = _Column(members, variables, j)
            found, correlations = column.figures(censored.get(j))
        pairs.append(contrasts(variables.names[column.which], found, correlations))
        is_level, means = variables.is_level[column.which], found["mean"]
        figures = {
            "observed": found["observed"],
            "mean": np.where(is_level, np.nan, means),
            "probability": np.where(is_level, means, np.nan),
        }
        figures |= {name: part for name, part in found.items() if name not in figures}
        parts.append(lines(variables.names[column.which], figures))
    return pl.concat(parts).cast({"observed": pl.Int64, "df": pl.Int64}), pl.concat(pairs)
