"""How a table differs from the one that a model was fitted on.

Each test counts both tables' rows by the larger of their two design effects. So a table that lacks
its identifiers, or is too small to show what its weights do, borrows that from the other.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import fdtr, stdtr

from gapmeans.estimators.base import Clusterer
from gapmeans.results.diagnostics.assessment import Assessment
from gapmeans.results.diagnostics.baseline import NOTHING, Baseline, Share, Split, Tally, tally
from gapmeans.results.diagnostics.design import Design
from gapmeans.results.diagnostics.findings import MOST_NEW
from gapmeans.results.diagnostics.reference import ColumnMoments, inlying, moments_of
from gapmeans.results.diagnostics.treatment import treatment
from gapmeans.tables import ColumnRule, Table

_LEVEL = 0.001
"""The most that the chance of any false alarm in a table may be."""
_LEAST_EFFECT = 0.2
"""Cohen's small effect: in deviations, in the logarithm of a spread, or as h between two shares."""
_MORE_OUTLIERS = 0.05
"""New rows always fit a little worse than those of the fit."""
_SCHEMA = {
    "measure": pl.String,
    "cluster": pl.Int64,
    "column": pl.String,
    "level": pl.String,
    "then": pl.Float64,
    "now": pl.Float64,
    "effect": pl.Float64,
    "p_value": pl.Float64,
}


class _Line(NamedTuple):
    """A line of the table."""

    measure: str
    column: str | None
    figures: tuple[float, float, float, float] | tuple[Share, Share]
    """Then, now, the effect and p; or two shares that are yet to be tested."""
    level: str | None = None
    cluster: int | None = None


def _test_shares(pairs: NDArray) -> NDArray:
    """Then, now, Cohen's h and the p of Fisher's exact test on the effective counts."""
    from scipy.stats import hypergeom  # Slow to import.

    shares, cells, design_effects = pairs.T
    totals = np.maximum((cells / design_effects.max(axis=0)).round(), 1)
    cases = (shares * totals).round()
    given = totals.sum(axis=0), cases.sum(axis=0), totals[1]
    p = 2 * np.minimum(hypergeom.cdf(cases[1], *given), hypergeom.sf(cases[1] - 1, *given))
    then, now = 2 * np.arcsin(np.sqrt(shares))
    return np.column_stack([*shares, now - then, np.minimum(p, 1.0)])


def _test_moments(
    then: ColumnMoments, now: ColumnMoments, n_subjects: NDArray
) -> tuple[tuple, tuple]:
    """The effect and p of a t test of the mean, and of an F test of the spread.

    Under a long tail, the table that happens to lack its far values understates both the spread
    and the kurtosis. So the wider table's spread stands for both, and the degrees of freedom fall
    with the greatest kurtosis: of either table, or of the two together.
    """
    counts = np.array([then.count or now.count, now.count], np.float64)
    for_mean, for_spread = counts / np.maximum(then.design_effects, now.design_effects)[:, None]
    with np.errstate(all="ignore"):
        shift, ratio = np.divide([now.mean - then.mean, now.deviation], then.deviation)
        variances, kurtoses = np.array([1, ratio**2]), np.array([then.kurtosis, now.kurtosis])
        pooled = counts.sum() * (counts @ (kurtoses * variances**2)) / (counts @ variances) ** 2
        rate = 2 / (max(3.0, *kurtoses, pooled) - 1)
        error = np.sqrt(variances.max() * np.sum(1 / for_mean))
        freedom = min(*for_mean, *n_subjects) - 1
        old, new = np.minimum(rate * (for_spread - 1), n_subjects - 1)
        # One degree at the old spread allows for a few cells that tie by chance.
        widening = (new * ratio**2 + 1) / (new + 1)
        below = fdtr(new, old, widening)
        of_mean = shift, 2 * stdtr(freedom, -abs(shift) / error)
        return of_mean, (np.log(widening) / 2, 2 * min(below, 1 - below))


def _numbers(
    name: str,
    then: ColumnMoments | None,
    now: ColumnMoments | None,
    n_subjects: NDArray,
    prefix: str,
) -> Iterator[_Line]:
    tests = _test_moments(then, now, n_subjects) if then and now else [(np.nan, np.nan)] * 2
    for measure, (effect, p) in zip(("mean", "deviation"), tests, strict=True):
        before, after = getattr(then, measure, np.nan), getattr(now, measure, np.nan)
        yield _Line(prefix + measure, name, (before, after, effect, p))


def _pair(then: Split, now: Split, name: str) -> tuple[Share, Share]:
    return then.share(name), now.share(name)


def _cells(rule: ColumnRule, then: Tally, now: Tally) -> Iterator[_Line]:
    for level in rule.categories:
        yield _Line("level", rule.name, _pair(then.levels, now.levels, level), level)
    parts = now.levels.parts
    unseen = sorted(parts.keys() - set(rule.categories), key=lambda v: (-parts[v][0], v))
    for level in unseen[:MOST_NEW]:
        before = then.levels if then.levels.count else now.levels
        never = Share(0.0, before.count, before.design_effect)
        yield _Line("new level", rule.name, (never, now.levels.share(level)), level)
    yield _Line("missing", rule.name, _pair(then.cells, now.cells, "missing"))
    if "censored" in then.cells.parts | now.cells.parts:
        yield _Line("censored", rule.name, _pair(then.cells, now.cells, "censored"))


def _lines(
    estimator: Clusterer,
    table: Table,
    then: Baseline | None,
    now: Baseline,
    references: Mapping[str, ColumnMoments],
) -> Iterator[_Line]:
    clusters, outliers = (then.clusters, then.outliers) if then else (NOTHING, NOTHING)
    for i in range(estimator.n_clusters_):
        yield _Line("cluster", None, _pair(clusters, now.clusters, str(i)), cluster=i)
    yield _Line("outliers", None, _pair(outliers, now.outliers, "outliers"))
    design, low_gaps = Design.of(table), treatment(estimator).low_gaps
    n_subjects = np.array([(then or now).n_subjects, now.n_subjects])
    for rule, cells in zip(table.rules, inlying(estimator, table.values).T, strict=True):
        name, new = rule.name, now.columns[rule.name]
        old = then.columns[name] if then else Tally(cells=NOTHING, levels=NOTHING)
        if rule.kind == "number":
            cut = name in low_gaps or "censored" in old.cells.parts | new.cells.parts
            moments = references.get(name), moments_of(cells, design)
            yield from _numbers(name, *moments, n_subjects, "observed " if cut else "")
        yield from _cells(rule, old, new)


def compare(
    estimator: Clusterer,
    table: Table,
    found: Assessment,
    then: Baseline | None,
    references: Mapping[str, ColumnMoments],
) -> pl.DataFrame:
    """The table `drift`, with clusters by their numbers. Without `then`, shares are not tested.

    A figure has `drifted` if it moved beyond chance, by Bonferroni's bound, and enough to matter.
    """
    if not (then and then.follows_weights):
        table = replace(table, weights=None)
    now = tally(table, found, table.values.height)
    lines = list(_lines(estimator, table, then, now, references))
    shares = [line.figures for line in lines if isinstance(line.figures[0], Share)]
    tested = iter(_test_shares(np.array(shares)))
    figures = np.array(
        [next(tested) if isinstance(line.figures[0], Share) else line.figures for line in lines]
    )
    figures[np.isinf(figures)] = np.nan
    before, after, effect, p = figures.T
    of_outliers = np.array([line.measure == "outliers" for line in lines])
    matters = np.where(of_outliers, after - before >= _MORE_OUTLIERS, abs(effect) >= _LEAST_EFFECT)
    rows = [
        (line.measure, line.cluster, line.column, line.level, *own)
        for line, own in zip(lines, figures.tolist(), strict=True)
    ]
    drifted = matters & (p * np.count_nonzero(p == p) < _LEVEL)
    return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None).with_columns(drifted=drifted)
