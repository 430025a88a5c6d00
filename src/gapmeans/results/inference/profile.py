"""Each cluster's mean, spread and quartiles in each column, or the probability of each level.

A mixture's rows count in every cluster by their memberships, so that the figures estimate the
class itself, not the rows that were put in it. The variances are sandwich estimates, by subject.
`reweighting` allows for gaps that follow other cells, and `censoring` for cells beyond a limit.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csc_array

from gapmeans.results.diagnostics.numbers import as_numbers, by_row
from gapmeans.results.diagnostics.reference import inlying
from gapmeans.results.diagnostics.subjects import by_subject, pick
from gapmeans.results.inference import intervals
from gapmeans.results.inference.censoring import Allowance, censored_columns
from gapmeans.results.inference.members import Members, inflation, lines
from gapmeans.results.inference.reweighting import Factors, Predictor
from gapmeans.results.inference.variables import Variables

_QUARTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}
_FIGURES = ("mean", "deviation", "standard_error", "low", "high", *_QUARTILES)
_QUARTILE_CELLS, _LEAST_ROWS, _PREDICTOR_ROWS = 1_000_000, 500, 2000
_NEGLIGIBLE, _SLIGHT = 1e-5, 0.02
"""Of a membership: a row does not count below the first, and is not reweighted below the second."""
_BATCH = 2000

Figures = dict[str, NDArray]


def _quartiles(x: NDArray, mass: NDArray) -> NDArray:
    """3 × columns."""
    order, columns = np.argsort(x.T, axis=1), np.arange(x.shape[1])
    below = np.take_along_axis(mass.T, order, axis=1).cumsum(axis=1)
    found = np.empty((len(_QUARTILES), x.shape[1]))
    for q, level in enumerate(_QUARTILES.values()):
        # Where a level falls between two cells, as the median of four does, take their mean.
        ends = ((below >= (level + e) * below[:, -1:]).argmax(axis=1) for e in (-1e-9, 1e-9))
        found[q] = sum(x[order[columns, at], columns] for at in ends) / 2
    return found


class _Analysis:
    """The figures, with the gaps of the columns that have `curves` taken to be low."""

    def __init__(self, members: Members, curves: Mapping[str, Sequence[float]]) -> None:
        f, table = members.findings, members.table
        x = by_row(as_numbers(f.described)) if f.profiles else inlying(members.estimator, f.values)
        self.members, self.curves, self.censored = members, curves, {}
        if not f.profiles:
            numbers = {name: c for name, c in curves.items() if table.values[name].dtype.is_float()}
            self.censored = censored_columns(x, f.columns, (table.low, table.high), numbers)
        self.variables = Variables.of(
            f.values, x, table.rules, {} if f.profiles else f.treatment.kinds, self.censored
        )
        self.exact = f.values.select(pl.all().is_not_null()).to_numpy()

    @cached_property
    def _predictors(self) -> tuple[NDArray, NDArray, Predictor] | None:
        """The ordered columns' places, their scores and other predictors, and a model of all."""
        members = self.members
        places, scores = self.variables.scores(members.findings.treatment.kinds)
        rows = members.sample(_PREDICTOR_ROWS)
        gaps = np.isnan(scores[members.weights > 0, : len(places)])
        if members.findings.profiles or scores.shape[1] < 2 or gaps.all() or not gaps.any():
            return None
        u = csc_array(members.shares[rows]).toarray()
        return places, scores, Predictor(scores[rows], u, members.weights[rows])

    def _factors(self, cluster: int, rows: NDArray, u: NDArray) -> Factors:
        width = self.variables.seen.shape[1]
        found, major = Factors(np.ones((len(rows), width)), np.ones(width)), u > _SLIGHT
        if self._predictors and major.any():
            (places, scores, predictor), rows = self._predictors, rows[major]
            own = predictor.factors(scores[rows], u[major] * self.members.weights[rows], cluster)
            found.linear[np.ix_(major, places)] = own.linear[:, : len(places)]
            found.variances[places] = own.variances[: len(places)]
            # A skipped question's figures are of those who were asked.
            skipped = np.isin(self.members.findings.columns, list(self.members.findings.unasked))
            found.linear[:, skipped], found.variances[skipped] = 1, 1
        return found

    def _inflation(self, cluster: int) -> NDArray:
        """The factor on each variance for the error in the memberships."""
        members, every = self.members, np.arange(len(self.variables.owners))
        factors = np.ones(len(every))
        if members.influence:
            rows, influence = members.influence
            u, own = members.shares[rows], np.eye(members.findings.n_clusters)[cluster]
            mass = members.weights[rows] * u[:, cluster]
            for which in np.array_split(every, len(every) // _BATCH + 1):
                x, seen = self.variables.cells(rows, which)
                residuals = seen * np.nan_to_num(x - mass @ x / (mass @ seen))
                effects = mass[:, None] * residuals, influence.on(residuals, u, own)
                factors[which] = inflation(*effects, members.subjects(rows))
        return factors

    def _of_numbers(
        self, rows: NDArray, mass: NDArray, factors: Factors, inflated: NDArray
    ) -> Figures:
        variables, subjects = self.variables, self.members.subjects(rows)
        owners, units = variables.owners[~variables.is_level], variables.units[~variables.is_level]
        x, plain = variables.numbers[rows], mass[:, owners]
        mass, positive = plain * factors.linear[:, owners], plain * factors.positive[:, owners]
        likely, allowances = x.copy(), dict[int, Allowance]()
        for v, j in enumerate(owners.tolist() if self.censored else ()):
            if j in self.censored and plain[:, v].any():
                own = allowances[v] = self.censored[j].allowance(rows, positive[:, v], subjects)
                x[own.cells, v] += own.offsets / units[v]
                likely[own.cells, v] += own.drawn / units[v]
        totals, sizes = mass.sum(axis=0), intervals.effective_size(plain, subjects)
        means = np.einsum("kj,kj->j", mass, x) / totals
        terms = by_subject(mass * (x - means) / totals, subjects)
        variances = np.einsum("sj,sj->j", terms, terms) * inflated
        for v, own in allowances.items():
            variances[v] += own.variance / units[v] ** 2
        if self.members.findings.profiles:  # Their low gaps were filled, and fills are no evidence.
            variances *= totals / np.einsum("kj,kj->j", mass, self.exact[rows][:, owners])
        found = intervals.of_means(means, variances, sizes, terms, variables.others)

        plain = plain / plain.sum(axis=0)
        squares = (likely - np.einsum("kj,kj->j", plain, likely)) ** 2
        spreads = np.einsum("kj,kj->j", plain, squares) * factors.variances[owners]
        found["deviation"] = np.where(sizes > 1.5, np.sqrt(spreads * sizes / (sizes - 1)), np.nan)
        some = self._some(len(rows), len(owners))
        quartiles = _quartiles(np.nan_to_num(likely[some]), positive[some])
        for v, own in allowances.items():
            scaled = own._replace(margins=tuple(np.divide(own.margins, units[v])))
            found["low"][v], found["high"][v] = scaled.interval(
                means[v], found["low"][v], found["high"][v]
            )
            if own.bounds_only:
                means[v] = found["standard_error"][v] = np.nan
            if np.isnan(own.drawn).any():  # A quartile stands if no hidden value could move it.
                ends = np.repeat(variables.numbers[rows, v, None], 2, axis=1)
                ends[own.cells] += own.room.T / units[v]
                least, most = _quartiles(ends, positive[:, [v, v]]).T
                quartiles[:, v] = np.where(least == most, least, np.nan)
        return found | {"mean": means} | dict(zip(_QUARTILES, quartiles, strict=True))

    def _some(self, n_rows: int, width: int) -> NDArray:
        """Enough of a cluster's rows for its quartiles."""
        count = self.members.findings.n_clusters
        most = max(_QUARTILE_CELLS // count // max(width, 1), _LEAST_ROWS)
        return pick(np.arange(n_rows), None, most, np.random.default_rng(0))

    def _of_levels(
        self, rows: NDArray, plain: NDArray, factors: Factors, inflated: NDArray
    ) -> Figures:
        variables, subjects = self.variables, self.members.subjects(rows)
        owners, mass = variables.owners[variables.is_level], plain * factors.positive
        tallies = variables.levels[rows].tocoo()
        tallies.data = mass[tallies.row, owners[tallies.col]]
        tallies, mass = by_subject(tallies.tocsr(), subjects).tocoo(), by_subject(mass, subjects)

        def summed(cells: NDArray) -> NDArray:
            return np.bincount(tallies.col, cells, len(owners))

        totals, squares = mass.sum(axis=0)[owners], np.einsum("sj,sj->j", mass, mass)[owners]
        shares, crossed = summed(tallies.data) / totals, mass[tallies.row, owners[tallies.col]]
        variances = summed(tallies.data**2) - 2 * shares * summed(tallies.data * crossed)
        variances = np.maximum(variances + shares**2 * squares, 0) * inflated / totals**2
        found = intervals.of_shares(shares, variances, totals**2 / squares)
        return found | {"mean": shares}

    def _bound_levels(self, found: Figures, lost: NDArray) -> None:
        """A low gap in a column of levels may be any of them, for all that is known here."""
        variables, columns = self.variables, self.members.findings.columns
        low = np.isin(columns, list(self.curves))[variables.owners] & variables.is_level
        low &= (lost := lost[variables.owners]) > 0
        found["low"][low] *= 1 - lost[low]
        found["high"][low] += (1 - found["high"][low]) * lost[low]
        found["mean"][low] = found["standard_error"][low] = np.nan

    def cluster(self, cluster: int, rows: NDArray, u: NDArray) -> Figures:
        """Each variable's figures, in its scaled units, from rows with these memberships."""
        variables, weights = self.variables, u * self.members.weights[rows]
        found = {name: np.full(len(variables.owners), np.nan) for name in _FIGURES}
        if not len(rows):
            return found
        mass, factors = weights[:, None] * variables.seen[rows], self._factors(cluster, rows, u)
        inflated, levels = self._inflation(cluster), variables.is_level
        for which, estimate in ((~levels, self._of_numbers), (levels, self._of_levels)):
            for name, part in estimate(rows, mass, factors, inflated[which]).items():
                found[name][which] = part
        self._bound_levels(found, weights @ ~self.exact[rows] / weights.sum())
        return found

    def figures(self) -> Figures:
        """Each clusters × variables, in the table's units."""
        members, variables = self.members, self.variables
        u = csc_array(members.shares * (members.shares > _NEGLIGIBLE))
        each = []
        for i, (start, end) in enumerate(pairwise(u.indptr)):
            rows, own = u.indices[start:end], u.data[start:end]
            counts = members.weights[rows] > 0
            each.append(self.cluster(i, rows[counts], own[counts]))
        cells = self.exact if members.findings.profiles else variables.seen
        known = (members.assigned.T @ cells)[:, variables.owners] > 0
        found = {}
        for name in _FIGURES:
            origins = 0.0 if name in ("deviation", "standard_error") else variables.origins
            scaled = np.array([own[name] for own in each])
            found[name] = np.where(known, origins + variables.units * scaled, np.nan)
        return found | {name: variables.held(found[name], slice(None)) for name in ("mean", "low")}


def profile(members: Members) -> pl.DataFrame:
    """A line for each cluster and number column, and for each level of the other columns."""
    how = members.findings.treatment
    with np.errstate(invalid="ignore", divide="ignore"):
        analysis = _Analysis(members, {name: how.curves[name] for name in how.low_gaps})
        found, variables = analysis.figures(), analysis.variables
        if how.doubtful_gaps:  # Their intervals allow for the other case too.
            flipped = set(how.low_gaps) ^ set(how.doubtful_gaps)
            other = _Analysis(members, {name: how.curves[name] for name in flipped}).figures()
            doubtful = np.isin(members.findings.columns, how.doubtful_gaps)[variables.owners]
            for end, outer in (("low", np.minimum), ("high", np.maximum)):
                found[end] = np.where(doubtful, outer(found[end], other[end]), found[end])
    means, is_level = found.pop("mean"), variables.is_level
    figures = {
        "observed": (members.assigned.T @ analysis.exact)[:, variables.owners].astype(np.int64),
        "mean": np.where(is_level, np.nan, means),
        "deviation": found.pop("deviation"),
        "probability": np.where(is_level, means, np.nan),
        **found,
    }
    order = np.argsort(variables.owners, kind="stable")
    return lines(variables.names[order], {name: part[:, order] for name, part in figures.items()})
