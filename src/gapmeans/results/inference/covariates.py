"""Who is in which cluster: a multinomial regression on covariates, corrected for misassignment.

With D_st the chance that a row of cluster s is put in t, and z a row's assignment, the coefficients
maximise Σ w·ln Σ_s softmax(Bx)_s·D_sz (three-step maximum likelihood; Vermunt 2010). The standard
errors are sandwich estimates that allow for the error in D (Bakk, Oberski and Vermunt 2014).
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import softmax, stdtr, stdtrit

from gapmeans.errors import InputError
from gapmeans.messages import Option
from gapmeans.results.diagnostics.findings import INTERCEPT
from gapmeans.results.diagnostics.subjects import by_subject
from gapmeans.results.inference.classification import expected_rows
from gapmeans.results.inference.intervals import CONFIDENCE, effective_size
from gapmeans.results.inference.members import Members, inflation
from gapmeans.tables import Table
from gapmeans.tables.text import listing

_MOST_TERMS = 100
_RIDGE = 1e-8
"""It keeps a coefficient finite where the likelihood would let it run away."""
_BOUNDLESS = 50.0
"""The likelihood leaves a coefficient, for a standard deviation of its term, no less sure than this
only if it has run away."""
_FIGURES = ("coefficient", "standard_error", "odds_ratio", "low", "high", "p_value")


class Regression(NamedTuple):
    """The table `covariates`, and what a reader must be told of it."""

    table: pl.DataFrame
    notices: list[str]


def check_terms(table: Table) -> None:
    """Refuse a regression on a table's covariates that is too large to mean anything."""
    rules = table.aside["covariates"].rules if "covariates" in table.aside else ()
    sizes = {rule.name: max(len(rule.categories) - 1, 1) for rule in rules}
    if (total := sum(sizes.values())) > _MOST_TERMS:
        most = max(sizes, key=sizes.__getitem__)
        said = f" would have {total:,} terms, {sizes[most]:,} of them from {most!r}. "
        raise InputError(Option("covariates"), said, f"The limit is {_MOST_TERMS}.")


def _design(covariates: Table, rows: NDArray) -> tuple[list[str], NDArray, list[str]]:
    """The terms, their values, and each category's reference: its first level among these rows."""
    terms, columns, references = [INTERCEPT], [np.ones(len(rows))], []
    for column, rule in zip(covariates.values[rows], covariates.rules, strict=True):
        cells = column.to_numpy()
        if rule.kind == "number":
            terms.append(rule.name)
            columns.append(cells)
            continue
        present = set(cells)
        levels = [level for level in rule.categories if level in present]
        references += [f"{rule.name}: {level}" for level in levels[:1]]
        for level in levels[1:] or levels:
            terms.append(f"{rule.name}: {level}")
            columns.append(cells == level)
    return terms, np.column_stack(columns), references


def _independent(x: NDArray) -> NDArray:
    """Which columns are no combination of those before them."""
    basis, kept = np.empty((len(x), 0)), []
    for column in x.T:
        left = column - basis @ (basis.T @ column)
        kept.append(left @ left > 1e-12 * len(x))
        basis = np.column_stack([basis, left / np.linalg.norm(left)]) if kept[-1] else basis
    return np.array(kept)


class _Likelihood:
    """Of some rows. `chances` has that of each one's assignment, were it from each cluster."""

    def __init__(self, x: NDArray, chances: NDArray, weights: NDArray) -> None:
        self.x, self.chances, self.weights = x, chances, weights

    def shares(self, slopes: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Each row's clusters by its covariates, and given its assignment too; and the chance of
        that assignment."""
        logits = self.x @ slopes.reshape(-1, self.x.shape[1]).T
        prior = softmax(np.column_stack([np.zeros(len(logits)), logits]), axis=1)
        total = np.maximum((prior * self.chances).sum(axis=1, keepdims=True), 1e-300)
        return prior, prior * self.chances / total, total

    def by_term(self, figures: NDArray) -> NDArray:
        """Rows × coefficients: a row's figure for each cluster but the first, times its terms."""
        return (figures[:, 1:, None] * self.x[:, None]).reshape(len(self.x), -1)

    def _curvature(self, u: NDArray) -> NDArray:
        spread, width = self.by_term(u), self.x.shape[1]
        found = -spread.T @ (self.weights[:, None] * spread)
        for at in range(0, len(found), width):
            own = slice(at, at + width)
            found[own, own] += self.x.T @ (self.weights[:, None] * spread[:, own])
        return found

    def loss(self, slopes: NDArray) -> tuple[float, NDArray]:
        """The negated log-likelihood, and its gradient."""
        prior, posterior, total = self.shares(slopes)
        value = _RIDGE * slopes @ slopes / 2 - self.weights @ np.log(total[:, 0])
        return value, _RIDGE * slopes - self.weights @ self.by_term(posterior - prior)

    def information(self, slopes: NDArray) -> NDArray:
        """The Hessian of the loss."""
        prior, posterior, _ = self.shares(slopes)
        return self._curvature(prior) - self._curvature(posterior) + _RIDGE * np.eye(len(slopes))

    def maximum(self) -> NDArray:
        """The coefficients, cluster by cluster."""
        from scipy.optimize import minimize  # Slow to import, and seldom needed.

        start = np.zeros((self.chances.shape[1] - 1) * self.x.shape[1])
        way = {"jac": True, "hess": self.information, "method": "trust-exact"}
        return minimize(self.loss, start, **way, options={"gtol": 1e-7, "maxiter": 200}).x


def _effects(
    members: Members,
    rows: NDArray,
    own: NDArray,
    errors: NDArray,
    model: _Likelihood,
    slopes: NDArray,
) -> tuple[NDArray, NDArray]:
    """Each row's effect on the score: directly or through the table of `errors`, for all rows; and
    through the mixture's parameters, for those of `members.influence`."""
    prior, posterior, total = model.shares(slopes)
    direct = np.zeros((len(members.weights), len(slopes)))
    direct[rows] = model.weights[:, None] * model.by_term(posterior - prior)
    if not members.estimator.probabilistic:
        return direct, direct[:0]
    z, u = members.assigned[:, own].toarray(), members.shares
    sample, influence = members.influence or (rows[:0], None)
    carried = np.zeros((len(sample), len(slopes)))
    for s, cluster in enumerate(own):
        moved = (np.arange(len(own)) == s) - posterior
        slope = z[rows].T @ (
            model.by_term(moved) * (model.weights[:, None] * prior[:, [s]] / total)
        )
        values = (z - errors[s]) @ slope / (members.weights @ u[:, cluster])
        direct += values * (members.weights * u[:, cluster])[:, None]
        if influence:
            carried += influence.on(values[sample], u[sample], np.eye(u.shape[1])[cluster])
    return direct, carried


def _figures(members: Members, rows: NDArray, own: NDArray, x: NDArray, back: NDArray) -> NDArray:
    """Figures × coefficients, with NaN for those that have run away. `back` takes the coefficients
    of the standardised terms `x` to the terms' own units."""
    table, weights = expected_rows(members)[np.ix_(own, own)], members.weights[rows]
    errors = (table / table.sum(axis=0)).T
    model = _Likelihood(x, members.assigned[rows][:, own] @ errors.T, weights)
    slopes, back = model.maximum(), np.kron(np.eye(len(own) - 1), back)
    inverse = np.linalg.pinv(model.information(slopes), 1e-15, hermitian=True)
    direct, carried = (
        e @ inverse @ back.T for e in _effects(members, rows, own, errors, model, slopes)
    )
    variances = (by_subject(direct, members.table.subjects) ** 2).sum(axis=0)
    if members.influence:
        sample = members.influence[0]
        variances *= inflation(direct[sample], carried, members.subjects(sample))
    size = float(effective_size(weights[:, None], members.subjects(rows))[0])
    freedom = max(size - x.shape[1], 1.0)
    coefficients, error = back @ slopes, np.sqrt(variances * size / freedom)
    margin = stdtrit(freedom, (1 + CONFIDENCE) / 2) * error
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        ratios = np.exp([coefficients, coefficients - margin, coefficients + margin])
        found = np.vstack(
            [coefficients, error, ratios, 2 * stdtr(freedom, -np.abs(coefficients / error))]
        )
    doubt = np.abs(np.einsum("ab,bc,ac->a", back, inverse, back) / (back**2).sum(axis=1))
    return np.where(doubt < _BOUNDLESS**2, found, np.nan)


def regression(members: Members, covariates: Table) -> Regression:
    """A line for each cluster but the first, and each term."""
    gaps = np.column_stack([column.is_null() for column in covariates.values])
    counted, count = members.weights > 0, members.findings.n_clusters
    rows, notices = np.flatnonzero(counted & ~gaps.any(axis=1)), []
    if lacking := np.array(covariates.values.columns)[gaps[counted].any(axis=0)].tolist():
        notices.append(
            f"The odds ratios leave out {counted.sum() - len(rows):,} of {counted.sum():,} rows, "
            f"which have no exact value of {listing(lacking)}. The clusters rest on all of them."
        )
    terms, x, references = _design(covariates, rows)
    if references:
        notices.append(f"The odds ratios’ reference levels are {listing(references)}.")
    found = np.full((len(_FIGURES), count, len(terms)), np.nan)
    own = np.unique(members.findings.members[rows])
    if len(own) > 1 and own[0] == 0:
        means, spreads = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
        means[0] = 0.0
        kept = _independent(x := (x - means) / spreads)
        back = np.diag(1 / spreads)
        back[0] -= means / spreads
        figures = _figures(members, rows, own, x[:, kept], back[np.ix_(kept, kept)])
        figures = figures.reshape(len(_FIGURES), len(own) - 1, -1)
        found[:, own[1:, None], np.flatnonzero(kept)] = figures
        notices += _unestimated(np.array(terms), kept, np.isnan(figures[0]).any(axis=0))
    else:
        notices.append("There are no odds ratios: they need rows in the first cluster and another.")
    lines = {"cluster": np.arange(1, count).repeat(len(terms)), "term": terms * (count - 1)}
    lines |= {name: part[1:].ravel() for name, part in zip(_FIGURES, found, strict=True)}
    return Regression(
        pl.DataFrame(lines, schema_overrides={"term": pl.String}, nan_to_null=True), notices
    )


def _unestimated(terms: NDArray, kept: NDArray, boundless: NDArray) -> list[str]:
    said = []
    if repeated := terms[~kept].tolist():
        why = "constant, or fixed by other covariates"
        said.append(f"No odds ratio is given for {listing(repeated)}: {why}.")
    if separating := terms[kept][1:][boundless[1:]].tolist():
        said.append(
            f"The clusters are perfectly separated in the regression on {listing(separating)}: a "
            "cluster is absent at some values, so odds ratios are infinite or 0, and are left "
            "blank. Merge rare levels, or leave the covariate out."
        )
    return said
