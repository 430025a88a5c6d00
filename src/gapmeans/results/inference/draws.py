"""Multiple imputation: random completions, each from its own draw of the parameters."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.blocks.iterate import progress
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.results.diagnostics.assessment import class_codes, decoded, given_labels
from gapmeans.tables import Table


class Draws(NamedTuple):
    """A model for each completion."""

    models: tuple[FuzzyMixture, ...] = ()
    seed: int = 0

    @classmethod
    def of(cls, fitted: FuzzyMixture, table: Table, count: int, seed: int) -> "Draws":
        """Carry a fit on under Bayesian bootstrap weights (Rubin 1981), one for each subject.

        Given only a sample of its rows, the parameters scatter as widely as the sample leaves them.
        """
        if table.aside and not fitted.scaler_.profiles:
            # Analyses will use the described columns, so the draws must keep their relations too.
            table = _with_aside(table)
            fitted = fitted.settled().fit(table.dataset, given_labels(table), table.weights)
        rng, x, models = np.random.default_rng(seed), table.dataset, []
        given = np.ones(table.values.height) if table.weights is None else table.weights
        subjects = np.arange(len(given)) if table.subjects is None else table.subjects
        y = _guide(fitted, table)
        for number in range(1, count + 1):
            progress.debug("Drawing the parameters: %d of %d", number, count)
            lots = rng.exponential(size=subjects.max() + 1)[subjects]
            models.append(fitted.reweighted(x, given * lots, y))
        return cls(tuple(models), seed)

    def complete(self, table: Table, before: int = 0) -> Iterator[pl.DataFrame]:
        """The values of each completion. `before` rows of a larger table come before these."""
        is_wider = any(model.n_features_in_ > table.values.width for model in self.models)
        x = (_with_aside(table) if is_wider else table).dataset
        for number, model in enumerate(self.models, 1):
            rng = np.random.default_rng([self.seed, number, before])
            drawn = model.sample_imputations(x, 1, rng, _guide(model, table))[0]
            yield decoded(model, drawn.x, drawn.codes)[:, : table.values.width]


def _with_aside(table: Table) -> Table:
    """The table with the columns of `describe` and `covariates` after its own."""
    parts = [table, *table.aside.values()]

    def joined(field: str) -> pl.DataFrame:
        return pl.DataFrame({own.name: own for part in parts for own in getattr(part, field)})

    rules = tuple({rule.name: rule for part in parts for rule in part.rules}.values())
    values, low, high = map(joined, ("values", "low", "high"))
    return replace(table, values=values, rules=rules, low=low, high=high)


def _guide(model: FuzzyMixture, table: Table) -> NDArray | None:
    return None if table.labels is None else class_codes(model, table.labels)
