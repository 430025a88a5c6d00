"""A fitted mixture: posterior memberships, outlier scores and imputations for new rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks import outliers
from gapmeans.blocks.rows import Rows, count_by_row
from gapmeans.blocks.scores import Scores
from gapmeans.blocks.task import Support
from gapmeans.mixture import fills, predictive
from gapmeans.mixture.blend import Blend
from gapmeans.mixture.em import Params, renumbered
from gapmeans.mixture.kernels.conditioning import NORMAL
from gapmeans.mixture.predictive import Gaps
from gapmeans.mixture.relations import Relations, less
from gapmeans.transforms.missingness import MissingnessModel, Transform
from gapmeans.transforms.scaling import likeliest


class Filling(NamedTuple):
    """The mixtures that fill gaps."""

    transform: Transform
    models: tuple[Params, ...]
    stretch: NDArray
    """Each column's factor on its intervals."""
    support: Support
    doubts: MissingnessModel = MissingnessModel.none()
    """The curves of the columns whose gaps may or may not be low, for all that their cells show."""
    reach: NDArray | None = None
    """2 × columns: how far down and up a fill's interval must go, to allow for what the table
    cannot tell. NaN asks for nothing."""
    relations: Relations | None = None
    """If there are any, their mixtures fill in the place of `models`."""

    def of_clusters(self) -> "Filling":
        """Without the finer mixtures, which know no classes."""
        relations = self.relations and self.relations._replace(models=self.relations.models[:1])
        stretch = np.ones(len(self.stretch))
        return self._replace(models=self.models[:1], stretch=stretch, relations=relations)

    def conditional(self, seen: Rows, label_penalty: float = 0.0) -> tuple[Gaps, NDArray]:
        """As `predictive.conditional`, for transformed rows and over all the mixtures."""
        relations, left = self.relations, seen
        if relations:
            regressed = relations.chances(seen)
            left = less(seen, shifts := relations.shifts_of(seen.codes, regressed))
        models = (relations or self).models
        found = [predictive.conditional(left, model, label_penalty) for model in models]
        gaps = predictive.blend([own for own, _ in found])
        chances = np.mean([own for _, own in found], axis=0)
        if not relations:
            return gaps, chances
        means = gaps.means + shifts[seen.x != seen.x][:, None]
        return gaps._replace(means=means), chances if label_penalty else (chances + regressed) / 2

    def fill(self, rows: Rows, intervals: bool, label_penalty: float = 0.0) -> dict[str, NDArray]:
        """Scaled rows, completed: `x`, `codes`, their `certainty` and perhaps `low` and `high`."""
        seen, log_scale, sizes = (
            self.transform.apply(rows),
            self.transform.log_scale,
            self.models[0].sizes,
        )
        gaps, chances = self.conditional(seen, label_penalty)
        cells = fills.GapLimits.of(seen, log_scale, self.support)
        values = {"x": fills.means(gaps, cells, log_scale, self.support)}
        if intervals:
            low, high = fills.intervals(gaps, cells, log_scale, self.stretch)
            if self.reach is not None:
                down, up = self.reach[:, cells.columns]
                low, high = np.fmin(low, down), np.fmax(high, up)
            values |= {"low": low, "high": high}
        found = {name: rows.x.astype(np.float64) for name in values}
        for name, part in values.items():
            found[name][rows.x != rows.x] = part
        codes = likeliest(chances, sizes)
        certainty = np.take_along_axis(chances, codes + np.cumsum(sizes) - sizes, axis=1)
        return found | {"codes": codes, "certainty": certainty}

    def draw(
        self, rows: Rows, number: int, rng: np.random.Generator, label_penalty: float = 0.0
    ) -> Rows:
        """Scaled rows with their gaps drawn at random. The models take turns by `number`.

        With `label_penalty`, all come from the first, since the finer ones know no classes.
        """
        seen, log_scale, missing = (
            self.transform.apply(rows),
            self.transform.log_scale,
            rows.x != rows.x,
        )
        models = (self.relations or self).models
        model = models[0 if label_penalty else number % len(models)]
        left, shifts = seen, np.zeros(seen.x.shape)
        if self.relations:
            left = self.relations.with_categories(seen, rng)
            left = less(left, shifts := self.relations.shifts_of(left.codes))
        drawn = predictive.draw(left, model, rng, label_penalty)
        drawn = drawn._replace(x=np.where(missing, drawn.x + shifts, seen.x))
        cells = fills.GapLimits.of(seen, log_scale, self.support)
        drawn.x[missing] = log_scale.backward(fills.inside(drawn.x[missing], cells), cells.columns)
        return drawn


class Mixture(NamedTuple):
    """All that a fit learns, in scaled units."""

    structure: str
    transform: Transform
    importances: NDArray
    """Of each numeric column and then each other. `params` covers those above 0."""
    params: Params
    rest: Params | None
    """The one distribution of the other columns."""
    temperature: float
    cutoffs: NDArray
    filling: Filling
    surprise: float | None = None
    """The limit on a row's surprise, if it was measured."""
    surprise_rows: float | None = None
    """How many rows the categories' probabilities that it goes by were counted on."""
    blend: Blend | None = None
    """What votes beside the mixture on rows without a label."""

    @property
    def relevant(self) -> NDArray:
        """Which columns `params` covers. A single cluster covers all."""
        return self.importances > 0 if self.rest else np.ones(len(self.importances), bool)

    def enter(self, rows: Rows) -> Rows:
        """Scaled rows as `params` sees them."""
        return only(self.relevant, self.transform.apply(rows))

    def reordered(self, order: NDArray) -> "Mixture":
        """The new cluster i is the old `order[i]`."""

        def in_order(models: tuple[Params, ...]) -> tuple[Params, ...]:
            own, *finer = models
            return renumbered(own, order) if own.n_clusters == len(order) else own, *finer

        filling, relations = self.filling, self.filling.relations
        relations = relations and relations._replace(models=in_order(relations.models))
        return self._replace(
            params=renumbered(self.params, order),
            cutoffs=self.cutoffs[order],
            blend=self.blend and self.blend.reordered(order),
            filling=filling._replace(models=in_order(filling.models), relations=relations),
        )

    def centres(self) -> tuple[NDArray, NDArray]:
        """Each cluster's numbers, and the chances of its categories."""
        centres, probabilities = map(
            self.params.by_cluster, (self.params.centres, self.params.probabilities)
        )
        if self.rest:
            numbers, others = np.split(self.relevant, [len(self.filling.stretch)])
            levels = np.repeat(others, self.filling.models[0].sizes)
            centres, probabilities = (
                _beside(numbers, centres, self.rest.centres),
                _beside(levels, probabilities, self.rest.probabilities),
            )
        return self.transform.log_scale.undo(centres), probabilities

    def n_parameters(self) -> int:
        """How many were learnt freely. Covariances drawn towards a common one count in full.

        Finite degrees of freedom count as one, and so does the share of a background.
        """
        total = self.params.n_parameters(self.structure in ("diagonal", "shrunk", "full"))
        if self.structure == "spherical":
            total -= max(self.params.centres.shape[1] - 1, 0)
        for part in filter(None, (self.params, self.rest)):
            total += part.background > 0
        total += self.rest.n_parameters() if self.rest else 0
        total += len(self.filling.stretch) > 0 and self.params.dof < NORMAL
        return int(total + self.transform.n_parameters())

    def score(self, rows: Rows, label_penalty: float, fill: bool, intervals: bool) -> Scores:
        """Score scaled rows. A labelled one's log density loses `label_penalty` elsewhere."""
        params, seen = self.params, self.transform.apply(rows)
        entered = only(self.relevant, seen)
        u, report = predictive.of_clusters(entered, params, label_penalty * self.temperature)
        u = u if self.temperature == 1 else predictive.memberships(report, self.temperature)
        distances, _, cover = remoteness(entered, u, report.q)
        oddness = np.maximum(report.background, outliers.scores(distances, u, cover, self.cutoffs))
        log_probabilities = np.log(params.by_cluster(params.probabilities).T)
        for codes, first in zip(
            entered.codes.T, np.cumsum(params.sizes) - params.sizes, strict=True
        ):
            distances -= 2 * (codes >= 0)[:, None] * log_probabilities[first + codes.clip(0)]
        density = report.density + self.transform.log_slopes(rows)
        if self.rest:
            others = predictive.posterior(only(~self.relevant, seen), self.rest)[1]
            density, oddness = density + others.density, np.maximum(oddness, others.background)
        if self.blend:
            guided = (rows.y >= 0) & bool(label_penalty)
            u = np.where(guided[:, None], u, self.blend.with_mixture(entered, u))
        scores = Scores(u, distances, oddness, density)
        if not fill:
            return scores
        filled = self.filling.fill(rows, intervals)
        if label_penalty and (labelled := rows.y >= 0).any():
            own = self.filling.of_clusters()
            own = own if self.rest else own._replace(transform=self.transform, models=(params,))
            for name, part in own.fill(rows.take(labelled), intervals, label_penalty).items():
                filled[name][labelled] = part
        return scores._replace(**filled)


def only(kept: NDArray, rows: Rows) -> Rows:
    """The columns of a mask over the numeric ones and then the others."""
    return rows if kept.all() else rows.columns(*np.split(kept, [rows.x.shape[1]]))


def _beside(mask: NDArray, own: NDArray, common: NDArray) -> NDArray:
    joined = np.empty((len(own), len(mask)))
    joined[:, mask], joined[:, ~mask] = own, common
    return joined


def remoteness(rows: Rows, u: NDArray, q: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """What `outliers` takes: distances as if every cell were seen, memberships and cover."""
    cover = count_by_row(rows.x == rows.x) / max(rows.x.shape[1], 1)
    return q / np.maximum(cover, 1e-9)[:, None], u, cover
