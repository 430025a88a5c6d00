"""One count of clusters in some of the columns: their kind, their structure, and a start."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.local import remembered
from gapmeans.blocks.task import Task
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.em import Params, Setting
from gapmeans.mixture.model import only
from gapmeans.mixture.selection import composite, labels, maxima, rules, score, structures
from gapmeans.mixture.selection.explorer import Explorer
from gapmeans.mixture.selection.request import Request
from gapmeans.mixture.selection.structures import Choice
from gapmeans.mixture.selection.survey import Survey, are_alike


class Start(NamedTuple):
    """A mixture fitted to a sample, and how to go on fitting it."""

    params: Params
    shape: Structure
    setting: Setting
    starts: maxima.Starts | None = None
    """If it is the likeliest of many."""
    unlabelled_weight: float = 1.0
    """As it was chosen or stated, for the sample."""


class Subset:
    """Each choice is made when it is first needed."""

    def __init__(self, task: Task, whole: Explorer, kept: NDArray, request: Request) -> None:
        assert request.n_clusters
        self.task, self.kept, self.request, self.count = task, kept, request, request.n_clusters
        self.part, self.by_labels = whole.with_columns(kept), self.count == task.n_classes

    @remembered
    def _partitions(self) -> structures.Partitions:
        return structures.Partitions(self.task, self.part, self.count)

    @remembered
    def choice(self) -> Choice:
        """The structure, the degrees of freedom and the weight of unlabelled rows."""
        request = self.request
        if self.by_labels:
            stated = request.structure, request.dof, request.unlabelled_weight
            return labels.choose(self.task, self.part, *stated)
        choice = structures.choose(self._partitions, request.structure, request.dof)
        return choice._replace(unlabelled_weight=request.unlabelled_weight or 1.0)

    @property
    def lead(self) -> NDArray:
        """A good partition that needs no choice of structure."""
        return self.choice.partition if self.by_labels else self._partitions.lead

    @property
    def is_shaped(self) -> bool:
        """Whether a cut of the tree beats the `lead`."""
        return self._cut(self.lead) is not None

    @remembered
    def contest(self) -> score.Contest:
        """Between the ellipsoids and a cut of the tree."""
        return score.Contest(self.task, self.part)

    @property
    def survey(self) -> Survey:
        """Of the sample's neighbours."""
        return self.contest.survey

    @remembered
    def shaped(self) -> NDArray | None:
        """The surveyed rows' labels, if the clusters are to have several ellipsoids each."""
        return self._cut(self.choice.partition)

    def _cut(self, u: NDArray) -> NDArray | None:
        """The cut of the tree, if it beats a mixture's memberships or was asked for."""
        asked, part = self.request.components, self.part
        if asked == 1 or part.n < 2 * rules.LEAST_ROWS * self.count or not (asked or part.p):
            return None
        if self.count == 1:
            return np.zeros(len(self.survey.places), np.intp) if asked else None
        found = self.survey.graph.cuts(self.count)[self.count]
        y = part.rows.y[self.survey.places]
        if (y >= 0).any():
            agrees = self.by_labels and are_alike(found[y >= 0], y[y >= 0])
            found = structures.aligned(np.eye(self.count)[found], y).argmax(axis=1)
            if not agrees:
                own = u[self.survey.places].argmax(axis=1)
                return own if asked and len(np.unique(own)) == self.count else None
        if asked:
            return found
        if are_alike(found, u[self.survey.places].argmax(axis=1)):
            return None
        wins = self.request.by_tree or score.best(self.contest.kinds_at(u)).is_tree
        return found if wins else None

    @remembered
    def start(self) -> Start:
        """The mixture so chosen, fitted to the sample."""
        if self.shaped is None:
            return self._of_ellipsoids()._replace(unlabelled_weight=self.choice.unlabelled_weight)
        request = self.request
        stated = self.part.regularised(request.shrinkage)
        name, dof = request.structure.replace("auto", "full"), request.dof or rules.DOFS[-1]
        given = self.task, stated, self.survey, self.shaped, name, dof
        size = request.components or composite.size_for(*given)
        params = self._as_robust(composite.fitted(*given, size))
        return Start(params, stated.shape(name, len(params.shares)), stated.setting)

    def _of_ellipsoids(self) -> Start:
        task, request, (name, dof, weight, _) = self.task, self.request, self.choice
        stated = self.part.regularised(request.shrinkage)
        setting = stated.setting._replace(
            unlabelled_weight=labels.over_all_rows(task, stated, weight)
        )
        if self.by_labels:
            params, shape = labels.grown(stated, stated.rows.y, self.count, dof, name, weight)
            return Start(self._as_robust(params), shape, setting)
        shape, usual = stated.shape(name, self.count), self.part.shape(name, self.count)
        params = self._as_robust(self.part.start(self._partitions.of(name), usual, dof))
        if request.shrinkage and stated.p:
            params = stated.resume(params, shape).params
            if task.tol < rules.ROUGH:
                params = stated.resume(params, shape, 100, 1e-4, accelerated=True).params
            return Start(params, shape, setting)
        climber = maxima.Climber(only(self.kept, maxima.all_rows(task)), shape, setting)
        fit, starts = maxima.Search(task, self.part, climber, params).likeliest()
        return Start(fit.params, shape, setting, starts)

    def _as_robust(self, params: Params) -> Params:
        return params._replace(background=params.background * self.request.robust)
