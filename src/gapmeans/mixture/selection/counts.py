"""The number of clusters, and the test of whether there are any."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import sampling
from gapmeans.blocks.iterate import Fit, progress
from gapmeans.blocks.local import remembered
from gapmeans.blocks.task import Task
from gapmeans.mixture import em, predictive
from gapmeans.mixture.covariances import Full
from gapmeans.mixture.selection import multimodality, rules
from gapmeans.mixture.selection.explorer import Explorer, entropy, merged


class CountSearch(NamedTuple):
    """The count, the score of each count tried (higher is better), and the second choice."""

    n_clusters: int
    scores: dict[int, float]
    runner_up: int | None
    selection_frequency: float | None = None
    """The share of resamples of the rows in which the same count scores best."""
    by_shape: bool = False
    """Whether the scores are those of the cuts of a spanning tree."""


def tried_upwards(
    rows: Explorer, try_counts: Callable[[range], None], best: Callable[[], int]
) -> None:
    """Try the counts from 2 to 12, and twice as many for as long as the best is at the top."""
    most = min(rules.MOST_COUNTS, max(rows.n // (rules.LEAST_ROWS - 1), 2))
    most = len(sampling.distinct(rows.rows, most).x)
    low, high = 2, min(rules.FIRST_COUNTS, most)
    while low <= high:
        try_counts(range(low, high + 1))
        low, high = high + 1, min(2 * high, most) if best() >= high - 1 else 0


def _blur(explorer: Explorer, fit: Fit) -> float:
    return entropy(explorer.partition(fit.params)) / entropy(fit.params.shares[None])


def _is_multimodal(whole: Explorer, rng: np.random.Generator, u: NDArray | None) -> bool:
    """Whether the rows are multimodal: along a column, a leading principal axis or,
    if a partition is given, a direction that best separates two of its clusters.
    """
    x = whole.rows.x.astype(np.float64)
    for column in x.T:
        column[column == column] = multimodality.untied(column[column == column], rng)
    # Among very many columns, some dip is deep by chance.
    bar = rules.DEEP + max(np.log10(max(whole.p, 1)) - 1.5, 0.0) / 2
    if any(multimodality.depth(column[column == column]) > bar for column in x.T):
        return True
    if whole.p < 2 or whole.rows.bounds is not None:  # Fills of bounded cells form modes.
        return False
    smooth = whole.with_numbers(x, whole.setting.floor)
    views = list(smooth.axes[0].T[:4])
    if u is not None:
        sketch = smooth.sketch
        params = sketch.fit(u, sketch.shape("shared"), sweeps=1).params
        along = sketch.completed @ np.linalg.solve(
            Full.of(params.scales).matrices[0], params.centres[:6].T
        )
        views += [a - b for a, b in combinations(along.T, 2)]
    return any(multimodality.depth(view) > rules.DEEP for view in views)


def _is_evident(ranked: Explorer, start: NDArray, bar: float) -> bool:
    """Whether clusters add more than they do to noise, with one covariance or with their own."""
    if ranked.evidence(ranked.likeliest(start, ranked.shape("shared"))) > bar:
        return True
    each = ranked.effective_parameters() + ranked.p * (ranked.p + 1) / 2
    parameters = each * (start.shape[1] - 1)
    gain = ranked.single.objective - ranked.likeliest(start, ranked.shape("full")).objective
    return bool(ranked.p and gain > parameters + np.sqrt(parameters))


def has_clusters(
    task: Task, whole: Explorer, starts: list[NDArray], bar: float = rules.EVIDENT
) -> bool:
    """Whether the rows are more than one blob; `starts` are good partitions, the best one first.

    A mixture also fits a flat or a skewed blob better than one cluster does, so likelihood alone
    cannot tell. Any one of three signs is enough: the clusters are still evident after every column
    has been given a Gaussian shape; or they are evident, and the rows thin out between them or
    leave little doubt.
    """
    rng, sketch = task.rng(6), whole.sketch
    fit = sketch.likeliest(starts[0], sketch.shape("shared"))
    evident, shares = sketch.evidence(fit) > rules.EVIDENT, fit.params.shares
    if evident and shares.max() < rules.BULK and _blur(sketch, fit) < rules.LOW_ENTROPY:
        return True
    ranked = whole.with_numbers(*multimodality.normal_scores(whole.rows, rng))
    views = [ranked.sketch]
    if ranked.sketch is not ranked and not whole.wide and whole.n >= 10 * whole.p:
        views.append(ranked)  # The thin directions have their say too.
    if any(_is_evident(view, start, bar) for view in views for start in starts):
        return True
    return _is_multimodal(whole, rng, starts[0] if evident else None)


def _is_nested(task: Task, whole: Explorer) -> bool:
    """Whether one cluster lies within another: the rows thin out at some distance from the centre.

    Ties and rows of few cells would leave such a dip too.
    """
    ranked = whole.with_numbers(*multimodality.normal_scores(whole.rows, task.rng(6)))
    told = (whole.rows.x == whole.rows.x).sum(axis=1) >= rules.LEAST_CELLS
    return bool(told.any()) and multimodality.depth(ranked.remoteness[told]) > rules.DEEP


def conclude(scores: dict[int, float], count: int, clear: bool) -> CountSearch:
    """The verdict for a best `count` of at least 2."""
    others = [k for k in scores if k not in (1, count)]
    if not clear:
        return CountSearch(1, scores, count)
    return CountSearch(count, scores, max(others, key=scores.__getitem__, default=None))


def _independent_rows(whole: Explorer, u: NDArray) -> float:
    """How many independent rows the sample is worth: a copy adds nothing, and in a slowly varying
    log a row adds little to the last."""
    x = whole.rows.x[:, whole.setting.floor < 2e-3]  # Few values make rows agree by chance.
    varied = (x == x).sum(axis=1) > 1
    n = len({row.tobytes() for row in np.nan_to_num(x[varied]) + 0.0}) + int((~varied).sum())
    if not whole.p or whole.n < 30:
        return n
    x = whole.sketch.completed
    residuals = x - u @ (u.T @ x / np.maximum(u.sum(axis=0), 1e-9)[:, None])
    axes = np.linalg.svd(residuals, full_matrices=False)[0]
    lag = float(np.clip(np.median((axes[1:] * axes[:-1]).sum(axis=0)), 0.0, 0.98))
    return max(n * (1 - lag) / (1 + lag), 20.0) if lag > rules.SLOW and whole.p > 1 else n


class _Ladder:
    """A fit for each count, with one covariance for all clusters and with one for each."""

    def __init__(self, task: Task, whole: Explorer) -> None:
        self.task, self.whole, self.sketch = task, whole, (sketch := whole.sketch)
        self._seeders = [whole.seeder, *whole.whitened[:1]]
        few = whole.kmeans(whole.seeder, min(4, max(whole.n // 4, 1)), task.rng(7))
        dof = sketch.likeliest(few, sketch.shape("shared")).params.dof
        self._fit = partial(sketch.fit, shape=sketch.shape("shared"), dof=dof)
        self.shared: dict[int, Fit] = {}
        self.free: dict[int, Fit] = {}
        self._doubts: dict[int, float] = {}
        self._told: dict[int, float] = {}
        """What each count's clusters tell of the categories."""
        self._matrix = sketch.p * (sketch.p + 1) // 2

    def extend(self, counts: range) -> None:
        """Fit each count from k-means, and from the next larger with two clusters merged."""
        whole, sketch, fits = self.whole, self.sketch, self.shared

        def attempt(count: int) -> Fit:
            progress.debug("Trying %d clusters", count)
            rng = partial(self.task.rng, 7, count)
            return _likeliest(self._fit(whole.kmeans(s, count, rng())) for s in self._seeders)

        def unconstrained(count: int) -> Fit:
            params = fits[count].params
            return sketch.resume(params, sketch.shape("full"), 15) if sketch.p else fits[count]

        fits.update(zip(counts, sketch.each(attempt, counts), strict=True))
        for count in reversed(counts[:-1]):
            u, shares = self.partition(count + 1), fits[count + 1].params.shares
            fewer = [merged(u, count)]
            if shares.min() < rules.LEAST_SHARE:  # A spurious component would stay.
                fewer.append(np.delete(u, shares.argmin(), axis=1))
            fits[count] = _likeliest([fits[count], *map(self._fit, fewer)])
        self.free.update(zip(counts, sketch.each(unconstrained, counts), strict=True))
        # A category splits rows crisply by itself, so crispness is judged by the numbers.
        rows = sketch.rows
        rows = rows._replace(codes=np.full_like(rows.codes, -1)) if sketch.p else rows
        for count in counts:
            params = fits[count].params
            self._doubts[count] = entropy(predictive.posterior(rows, params)[0])
            surprise = np.log(params.probabilities / (params.shares @ params.probabilities))
            self._told[count] = float(params.shares @ (params.probabilities * surprise).sum(axis=1))

    def partition(self, count: int) -> NDArray:
        return self.sketch.partition(self.shared[count].params)

    @remembered
    def worth(self) -> float:
        return _independent_rows(self.whole, self.partition(min(6, max(self.shared))))

    def added(self, weights: NDArray | None = None) -> NDArray:
        """What each count adds to a row's log-likelihood, shared and free: 2 × counts; or that
        for each of some weightings of the rows."""
        fits = [*self.shared.values(), *self.free.values()]
        one, block = self.sketch.single, self.sketch.block
        if weights is None:
            return np.reshape([(one.objective - f.objective) / self.whole.n for f in fits], (2, -1))
        densities = np.array([em.measure(block, fit.params).density for fit in (one, *fits)])
        return (weights @ (densities[1:] - densities[0]).T).reshape(len(weights), 2, -1)

    def scores(self, added: NDArray) -> dict[int, float]:
        """Each count's score: see `by_information`."""
        counts, (shared, free) = np.array(list(self.shared)), added
        shaped = np.maximum(free - shared - (counts - 1) * self._matrix / self.worth, 0.0)
        gains = shared + shaped / 2 - (counts - 1) * self.sketch.charge(self.worth)
        share = self.whole.p / self.whole.width
        told = np.array([self._told[count] for count in counts]) * share * rules.RESTATED
        gains -= np.minimum(told, np.maximum(gains, 0.0) / 2)
        if spurious := [i for i, count in enumerate(counts) if self._has_spurious(count)]:
            gains[spurious[0] :] -= max(np.diff(gains, prepend=0.0)[spurious[0]], 0.0)
        numeric = share * (not self.is_whole(gains.argmax() + 2))
        found = gains / np.log(counts + rules.NAMING) ** (numeric * (gains > 0))
        lead = found.argmax()
        for i in range(lead + 1, len(counts)):
            if gains[i] > gains[lead] > 0 and self._apart(counts[i], counts[lead]):
                found[i], lead = found[lead] * gains[i] / gains[lead], i
        return dict(zip(counts.tolist(), found.tolist(), strict=True))

    def best(self, added: NDArray | None = None) -> int:
        scores = self.scores(self.added() if added is None else added)
        return max(scores, key=scores.__getitem__)

    def is_whole(self, count: int) -> bool:
        """Whether neither two more clusters nor free covariances add more than they do to noise.

        With too few rows for the covariances' parameters, that would say nothing.
        """
        if count + 2 not in self.shared or self.worth < 2 * count * self._matrix:
            return False
        loss = self.shared[count].objective
        more, looser = loss - self.shared[count + 2].objective, loss - self.free[count].objective
        by_chance = (
            2 * self.sketch.effective_parameters(),
            rules.NOISE_FREE * (count - 1) * self._matrix,
        )
        return more < by_chance[0] and looser < by_chance[1] and not self._has_spurious(count)

    def _has_spurious(self, count: int) -> bool:
        """Whether a cluster is a mere handful of outliers. What it first adds does not count."""
        least = min(rules.LEAST_ROWS / self.worth, rules.LEAST_SHARE)
        return bool(self.shared[count].params.shares.min() < least)

    def _apart(self, finer: int, coarser: int) -> bool:
        """Whether the finer fit's added clusters are crisp, and more than slices of odd shapes."""
        shares, before = self.shared[finer].params.shares, self.shared[coarser].params.shares
        doubt, earlier = self._doubts[finer], self._doubts[coarser]
        named = entropy(shares[None])
        crisp = doubt < rules.LOW_ENTROPY * named and doubt - earlier < rules.LOW_ENTROPY * (
            named - entropy(before[None])
        )
        each = self.sketch.centre_parameters() + self._matrix
        charge = (finer - coarser) * each * np.log(self.worth) / 2 / self.worth
        gain = (self.free[coarser].objective - self.free[finer].objective) / self.whole.n
        return bool(crisp and gain > charge and not self._has_spurious(finer))


def _likeliest(fits: Iterable[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.objective)


def by_information(task: Task, whole: Explorer) -> tuple[CountSearch, NDArray]:
    """The count of ellipsoids, and the memberships at the best count above 1.

    A count's gain is what it adds to a row's log-likelihood, less a charge for its parameters;
    what covariances of their own would add counts by half. If the table is a mixture of such
    clusters, the gain peaks and that is the count. Real clusters of numbers are seldom elliptical,
    so more of them go on gaining a little. The score is then the gain over ln(count + 3), a divisor
    that fades with the share of numeric columns, as categories have no shape to get wrong. It would
    let one far cluster hide the gaps between near ones, so a larger count that gains more, and is
    crisp, counts as better still.
    """
    ladder = _Ladder(task, whole)
    tried_upwards(whole, ladder.extend, ladder.best)
    count, fits = ladder.best(), {1: whole.sketch.single} | ladder.shared
    starts = [ladder.partition(k) for k in dict.fromkeys([count, 2, 3]) if k in fits]
    scores = {1: 0.0} | ladder.scores(ladder.added())
    plain = ladder.is_whole(count) and whole.sketch.evidence(fits[count]) > 2 * rules.EVIDENT
    count_search = conclude(
        scores, count, has_clusters(task, whole, starts, rules.LIKELY if plain else rules.EVIDENT)
    )
    u = whole.sketch.partition(ladder.free[count].params)
    if count_search.n_clusters == 1:
        if _is_nested(task, whole):
            return count_search._replace(n_clusters=2, runner_up=None), u
        return count_search, u
    size = round(ladder.worth)
    draws = task.rng(16).multinomial(size, np.full(whole.n, 1 / whole.n), rules.RESAMPLES) / size
    again = [ladder.best(added) == count for added in ladder.added(draws)]
    return count_search._replace(selection_frequency=float(np.mean(again))), u


def at_most(search: CountSearch, most: int) -> CountSearch:
    """The best count up to `most`."""
    scores = {count: score for count, score in search.scores.items() if count <= most}
    best = max(scores.keys() - {1}, key=scores.__getitem__)
    return conclude(scores, best, True)
