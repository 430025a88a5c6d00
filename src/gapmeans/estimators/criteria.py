"""A fitted mixture's likelihood and information criteria."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from gapmeans.blocks.rows import Rows
from gapmeans.blocks.task import Task
from gapmeans.mixture import soundness
from gapmeans.mixture.em import Params
from gapmeans.mixture.selection import bootstrap
from gapmeans.mixture.selection.rules import LEAST_VARIANCE
from gapmeans.mixture.selection.search import Selection


class Criteria(NamedTuple):
    """Of one fit to one table, in the table's own units."""

    n_clusters: int
    rows: float
    log_likelihood: float
    parameters: int
    entropy: float
    """Of the memberships, summed over the rows."""
    smallest_cluster: float
    saturated: tuple[float, int] | None = None
    """Of a complete table of categories: the log-likelihood of its frequencies, and its cells."""
    starts: int | None = None
    replicated: int | None = None
    blrt_p: float | None = None
    problem: str | None = None
    """Why the fit is not to be reported."""

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return self.parameters * math.log(self.rows) - 2 * self.log_likelihood

    def line(self) -> dict[str, float | str | None]:
        """As in counts.csv. Lower is better in AIC, BIC, ICL and the sample-size adjusted BIC."""
        own, deviance = self._asdict(), -2 * self.log_likelihood
        most_doubt = self.rows * math.log(self.n_clusters)
        own |= {
            "rows": round(self.rows),
            "aic": deviance + 2 * self.parameters,
            "bic": self.bic,
            "icl": self.bic + 2 * self.entropy,
            "relative_entropy": 1 - self.entropy / most_doubt if most_doubt else math.nan,
            "sabic": deviance + self.parameters * math.log((self.rows + 2) / 24),
        }
        if saturated := own.pop("saturated"):
            own["g2"] = max(2 * saturated[0] + deviance, 0.0)
            own["df"] = min(saturated[1] - 1, own["rows"]) - self.parameters
        return own


def _frequencies(sizes: NDArray, rows: Rows) -> tuple[NDArray, NDArray] | None:
    rows = rows.take(rows.observed() > 0)
    if (rows.codes < 0).any():
        return None
    cells, places = np.unique(rows.codes @ np.cumprod(np.r_[1, sizes[:-1]]), return_inverse=True)
    return cells, np.bincount(places, rows.weights)


def _saturated(task: Task) -> tuple[float, int] | None:
    """See `Criteria`."""
    n_cells, sample = math.prod(task.sizes.tolist()), task.sample
    if sample.x.shape[1] or (sample.codes < 0).any() or n_cells > 2**62:
        return None
    parts = task.blocks.gather(partial(_frequencies, task.sizes))
    if not all(parts):
        return None
    cells, counts = map(np.concatenate, zip(*filter(None, parts), strict=True))
    counts = np.bincount(np.unique(cells, return_inverse=True)[1], counts)
    return float(xlogy(counts, counts / counts.sum()).sum()), n_cells


def _problem(task: Task, chosen: Selection, params: Params) -> str | None:
    stated, sample = chosen.specification, chosen.samples.part
    given = len(params.shares), params.sizes, sample.rows.codes >= 0
    if not (sample.p or task.n_classes or soundness.is_identified(*given)):
        return "not identified: other parameters would fit the table just as well"
    if stated.setting.shrinkage:
        return None
    flaw = soundness.degeneracy(params, stated.structure, task.n_rows, LEAST_VARIANCE)
    return flaw and f"degenerate: {flaw}"


def remarks(task: Task, chosen: Selection, params: Params, draws: int) -> dict[str, Any]:
    """Those of the `Criteria` that come from the fit itself. `draws` is for the bootstrap test."""
    found: dict[str, Any] = {"saturated": _saturated(task)}
    found["problem"] = _problem(task, chosen, params)
    if starts := chosen.start.starts:
        found |= {"starts": starts.tried, "replicated": starts.replicated}
    if draws and params.n_clusters > 1 and params.clusters is None:
        given = task, chosen.specification, chosen.samples.part, params
        found["blrt_p"] = bootstrap.p_value(*given, draws)
    return found
