"""Whether a column is missing at random or because its values are low, by its own evidence.

The selection model of `accounts` is set against accounts in which the gaps follow cells that were
observed, or nothing. Only a column whose gaps lie where low values are expected can prove it. A
column that merely begins abruptly may have lost its lower end, or never had one: it is in doubt.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, softmax

from gapmeans.blocks import sampling
from gapmeans.blocks.starts import Seeder
from gapmeans.blocks.task import Task
from gapmeans.data.kinds import MOST_LEVELS
from gapmeans.mixture.selection.accounts import Accounts, Curve
from gapmeans.mixture.selection.multimodality import tied_scores
from gapmeans.transforms.missingness import MissingnessModel

Stated = str | Mapping[int, str]
"""Why cells are missing: "auto", "random" or "low", for all numeric columns or some by place."""

_MOST_ROWS, _MOST_PREDICTORS, _MOST_CANDIDATES, _LEAST_GAPS = 1500, 30, 300, 3
_CLUSTERS = 5
_BATCH = 12
"""Once so many suspects in a row have shown nothing, the less likely ones are not tested."""
_SUSPICION = 3.0
"""In standard errors. A column with less sign of low gaps than this is not put to the test."""
_CLEAR = 3.0
"""A log-likelihood ratio, of about 20 to 1."""
_COARSE = 100
"""A column with no more values than this, such as an age in years, often has a floor by design."""
_SAME_GAPS = 0.1
"""Two columns whose gaps differ by at most this share went missing together."""


class Mechanisms(NamedTuple):
    """What a table's gaps are taken to be."""

    low: MissingnessModel
    doubts: MissingnessModel
    reach: NDArray
    """These two are as in `Filling`."""


class _Evidence(NamedTuple):
    """Log-likelihood ratios. The first three are of the selection model, over gaps that follow…"""

    over_chance: float
    """…nothing, whatever the column's shape;"""
    over_cells: float
    """…cells that were observed;"""
    over_all: float
    """…or those and the gaps of another column."""
    edge: float
    """Of a column that is cut off, over a normal or lognormal one;"""
    edge_over_floor: float
    """and over one that piles up against a floor."""
    lowness: float
    """See `_lowness`. It holds whatever the column's shape."""
    accounts: Accounts

    @property
    def is_located(self) -> bool:
        """Whether the gaps lie where low values are expected."""
        return self.over_chance > _CLEAR

    def is_low(self, charge: float, among_low: bool) -> bool:
        """Beside low gaps, those of other columns are no rival cause, and less proof will do."""
        spared = among_low and self.over_cells > -2 * charge
        return self.is_located and (self.over_all > charge or spared)

    def is_doubtful(self, charge: float, among_low: bool) -> bool:
        """Whether the column begins abruptly, and about as much is missing as would lie below.

        A floor of its own explains that away, unless the gaps also lie where low values would.
        """
        no_floor = self.edge_over_floor > -_CLEAR and self.over_chance > -charge
        placed = self.over_chance > charge or (among_low and self.lowness > _SUSPICION)
        return self.edge > 0.75 * charge and (no_floor or placed)

    def leans_low(self, among_low: bool, coarse: bool) -> bool:
        """Whether low gaps are the better guess, in doubt. An observed cause wins a tie."""
        fits = self.over_all > (_CLEAR if self.is_located else -_CLEAR) and self.edge_over_floor > 0
        return (fits or among_low) and (self.is_located or self.lowness > _SUSPICION or not coarse)


def among(used: NDArray, stated: Stated) -> Stated:
    """What is stated of some numeric columns, by their places among those that are `used`."""
    if isinstance(stated, str):
        return stated
    return {place: stated.get(j, "auto") for place, j in enumerate(np.flatnonzero(used).tolist())}


def of_task(task: Task, stated: Stated) -> Mechanisms:
    """The gaps of a task that are taken to be low, and those of which the table cannot tell."""
    places = range(task.sample.x.shape[1])
    modes = np.array([stated if isinstance(stated, str) else stated.get(j, "auto") for j in places])
    reach = np.full((2, len(modes)), np.nan)
    if set(modes) <= {"random"} or task.sample.known().all():
        return Mechanisms(MissingnessModel.none(), MissingnessModel.none(), reach)
    table = _Table(task)
    n_gaps, charge = table.absent.sum(axis=0), 2 * np.log(len(table.x))
    told = np.flatnonzero((modes == "low") & (n_gaps > 0) & (table.distinct > 1)).tolist()
    open_ = (modes == "auto") & (n_gaps >= _LEAST_GAPS) & (table.distinct > MOST_LEVELS)
    tested = [j for j in np.flatnonzero(open_).tolist() if not table.reports_its_floor(j)]

    found: dict[int, _Evidence] = {}
    for batch in table.suspects(tested):
        found |= {j: table.evidence(j) for j in batch}
        if not any(found[j].is_located or found[j].is_doubtful(charge, False) for j in batch):
            break
    # A column that the selection model does not suit takes little from the others' proof.
    proofs = (max(own.over_all, -_CLEAR) for own in found.values() if own.is_located)
    among_low = sum(proofs) > charge
    if among_low:
        found = {j: found.get(j) or table.evidence(j) for j in tested}
    low = {j: table.accounts(j).curve() for j in told}
    curves = {}
    for j, own in found.items():
        if own.is_low(charge, among_low):
            low[j] = own.accounts.curve()
        elif own.is_doubtful(charge, among_low):
            curves[j] = own.accounts.curve()
            if own.leans_low(among_low, table.distinct[j] <= _COARSE):
                low[j] = curves[j]
            reach[int(j in low), j] = own.accounts.reach(if_low=j not in low)
    return Mechanisms(_curves(low), _curves(curves), reach)


def _curves(found: dict[int, Curve]) -> MissingnessModel:
    columns = sorted(found)
    parts = np.array([found[j] for j in columns]).reshape(-1, 3).T.copy()
    return MissingnessModel(np.array(columns, np.int64), *parts)


class _Table:
    """A sample's numeric columns, and what the others say of each."""

    def __init__(self, task: Task) -> None:
        rows = sampling.thin(task.with_empty_rows(), _MOST_ROWS, rng := task.rng(15))
        self.x, self.absent = rows.at_limits().x.astype(np.float64), ~rows.known()
        self.distinct = (np.diff(np.sort(self.x, axis=0), axis=0) > 0).sum(axis=0) + 1
        self.zeros = task.support.limits[0]
        self.seen = tied_scores(self.x)
        # Others' gaps go in as low: right under the one account, and mere noise under the other.
        self.sunk = tied_scores(np.where(self.absent, -np.inf, self.x))
        self.candidates = np.sort(rng.permutation(self.x.shape[1])[:_MOST_CANDIDATES])
        self.links = self.seen.T @ self.seen[:, self.candidates]
        seeder = Seeder(self.x)
        self.centres, _, cost = seeder.kmeans(seeder.seed(_CLUSTERS, rng))
        self.costs, self.variance = seeder.costs(self.centres).T, cost / seeder.seen.sum() + 1e-12

    def _closest(self, j: int) -> NDArray:
        ranked = self.candidates[np.argsort(-np.abs(self.links[j]))]
        return ranked[ranked != j][:_MOST_PREDICTORS]

    def _memberships(self, j: int) -> NDArray:
        """Of a few round clusters, by the other columns."""
        own = np.nan_to_num((self.x[:, [j]] - self.centres[:, j]) ** 2)
        return softmax((own - self.costs) / (2 * self.variance), axis=1)

    def _predicted(self, j: int, features: NDArray) -> NDArray:
        """A column's normal scores by ridge regression, fitted where it is seen."""
        rows, width = ~self.absent[:, j], features.shape[1]
        known = (features - features[rows].mean(axis=0)) / (features.std(axis=0) + 1e-9)
        normal = known[rows].T @ known[rows] + np.eye(width) * width
        return known @ np.linalg.solve(normal, self.seen[rows, j] @ known[rows])

    def reports_its_floor(self, j: int) -> bool:
        """Whether its lowest value is clearly the commonest: low cells are reported, not lost."""
        counts = np.unique(self.x[~self.absent[:, j], j], return_counts=True)[1]
        return bool(counts[0] - counts[1:].max() > 2 * np.sqrt(counts[0] + counts[1:].max()))

    def suspects(self, columns: list[int]) -> list[list[int]]:
        """Those to put to the test, in batches, the likeliest first."""
        signs = {j: sign for j in columns if (sign := self._suspicion(j)) is not None}
        ranked = sorted(signs, key=signs.__getitem__, reverse=True)
        return [ranked[at : at + _BATCH] for at in range(0, len(ranked), _BATCH)]

    def _suspicion(self, j: int) -> float | None:
        """A column's lowness, if that is clear or the column begins abruptly."""
        gaps, cells = self.absent[:, j], self.x[~self.absent[:, j], j]
        features = np.column_stack([self.seen[:, self._closest(j)], self._memberships(j)])
        predicted = self._predicted(j, features)
        lowness, error = _lowness(predicted, gaps)
        # Had the lowest gone, the gaps would be predicted lower by more than this.
        by_chance = features.shape[1] / len(cells)
        expected = max(predicted[~gaps].var() - by_chance, 0) / error
        least, tenth, median = np.quantile(cells, [0, 0.1, 0.5])
        abrupt = tenth - least < (median - least) / 3
        is_suspect = lowness > _SUSPICION or (abrupt and lowness > expected - _SUSPICION)
        return lowness if is_suspect else None

    def accounts(self, j: int) -> Accounts:
        closest = self._closest(j)
        predictors = [self._predicted(j, scores[:, closest]) for scores in (self.seen, self.sunk)]
        predictors.append(self.absent[:, closest[:3]].sum(axis=1) / 3)
        design = np.column_stack([*predictors, self._memberships(j)[:, 1:]])
        return Accounts(self.x[:, j], design, self.zeros[j])

    def evidence(self, j: int) -> _Evidence:
        accounts, gaps = self.accounts(j), self.absent[:, j]
        smooth, skewed, truncated = accounts.smooth(), accounts.skewed(), accounts.truncated()
        cells, panels = ([_logistic(each, gaps) for each in kind] for kind in self._causes(j))
        gain = accounts.low - max(smooth, skewed)
        return _Evidence(
            over_chance=accounts.low - max(smooth, skewed, truncated) - cells[0],
            over_cells=gain - max(cells),
            over_all=gain - max(cells + panels),
            edge=truncated - smooth,
            edge_over_floor=truncated - max(smooth, skewed),
            lowness=_lowness(self._predicted(j, self.sunk[:, self._closest(j)]), gaps)[0],
            accounts=accounts,
        )

    def _habit(self, j: int) -> NDArray:
        """How many other gaps each row has, as a cause by chance: some rows skip much, and in some
        designs each skips one. It is none if the column's own cells tie it to low values."""
        gaps = self.absent[:, j]
        others = self.absent.sum(axis=1) - gaps
        others = (others - others[~gaps].mean()) / (others.std() + 1e-9)
        towards_gaps = others[~gaps] * np.sign(others[gaps].mean())
        lowness = -towards_gaps @ self.seen[~gaps, j] / (np.linalg.norm(towards_gaps) + 1e-9)
        return others[:, None][:, : int(lowness < _SUSPICION)]

    def _causes(self, j: int) -> tuple[list[NDArray], list[NDArray]]:
        """What a column's gaps might follow: chance, a cluster, the complete columns, or any one.

        Cells may also go missing together, as a panel of tests does, on account of a column that is
        nearly always there, or because the instrument that measures them all is out.
        """
        seen, absent = self.seen[:, self.candidates], self.absent[:, self.candidates]
        gaps, complete = self.absent[:, j], absent.sum(axis=0) == 0
        likeness = np.abs((gaps - gaps.mean()) @ seen) / (np.linalg.norm(seen, axis=0) + 1e-9)
        order = [h for h in np.argsort(-likeness) if self.candidates[h] != j]
        unlike = (gaps[:, None] != absent).sum(axis=0)
        same_cause = unlike <= _SAME_GAPS * gaps.sum()
        together = absent * (same_cause | (absent.mean(axis=0).min() < gaps.mean() / 2))
        tried = order[:3] + sorted(order, key=lambda h: unlike[h])[:1]
        whole = [h for h in order if complete[h]][:_MOST_PREDICTORS]
        cells = [self._habit(j), self._memberships(j)[:, 1:], seen[:, whole]]
        panels = [np.column_stack([seen[:, h], together[:, h]]) for h in tried]
        return cells + [seen[:, [h]] for h in tried], panels


def _lowness(predicted: NDArray, gaps: NDArray) -> tuple[float, float]:
    """How much lower the gaps are predicted than the cells, in standard errors; and that error."""
    error = predicted.std() * np.sqrt(1 / gaps.sum() + 1 / (~gaps).sum()) + 1e-9
    return (predicted[~gaps].mean() - predicted[gaps].mean()) / error, error


def _logistic(features: NDArray, gaps: NDArray) -> float:
    """A logistic regression's log-likelihood, less what its slopes would gain by chance."""
    design = np.column_stack([np.ones(len(gaps)), features])
    weights, ridge = np.zeros(design.shape[1]), 1e-3 * np.eye(design.shape[1])
    for _ in range(12):
        chance = expit(design @ weights)
        bend = design.T @ (design * (chance * (1 - chance))[:, None]) + ridge
        weights += (step := np.linalg.solve(bend, design.T @ (gaps - chance) - ridge @ weights))
        if step @ bend @ step < 1e-2:  # Twice what the step has gained.
            break
    return float(log_expit(design @ weights * (2.0 * gaps - 1)).sum()) - features.shape[1] / 2
