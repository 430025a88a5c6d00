"""What a run found, as plain data: the one input of the descriptions, the plots and the page.

Below, n is the number of rows given, d the number of used columns and c the number of clusters.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gapmeans.results.diagnostics.alternative import Alternative

STATUSES = ("clear", "between", "sparse", "outlier", "disputed", "empty")
INTERCEPT = "(intercept)"
"""The first term of the table `covariates`."""
MOST_NEW = 20
"""Of a column's unseen categories, so many of the commonest get a line of drift."""
RERUNS, RERUN_SHARE = 4, 0.8
"""A fit is run again up to so many times, each on this share of the rows."""
STABLE = 0.75
"""The least mean Jaccard overlap of a stable cluster with its matches in reruns."""
UNORDERED = ("binary", "category")
"""The kinds of column whose fills are right or wrong, even if their cells are numbers."""


def unnamed(column: pl.Series) -> pl.Series:
    """Drop a user's column name: polars' Series methods read one like `^a.*$` as a pattern."""
    return column.rename("cells")


def members_of(labels: NDArray, status: pl.Series, has_noise: bool) -> NDArray:
    """The labels, with −1 for noise, which is merely nearest to some cluster."""
    return np.where((status == "outlier").to_numpy(), -1, labels) if has_noise else labels


@dataclass(frozen=True)
class CountScores:
    """How the number of clusters was chosen."""

    name: str
    """The score's name as a reader should see it, such as "fuzzy silhouette"."""
    scores: Mapping[int, float]
    """Cluster count -> score. Higher is better; scores that are not finite are not shown."""
    runner_up: int | None = None
    """The second-best count."""
    reruns: Sequence[int] = ()
    """The counts that were chosen with other seeds, and without some of the rows."""


@dataclass(frozen=True)
class Fitting:
    """How the model was fitted, beyond what `Findings` says elsewhere."""

    seed: int = 0
    converged: bool = True
    online: bool = False
    scale: str | None = "standard"
    fuzzifier: float = 2.0
    beta: float | None = None
    sigma: float | None = None
    """Of c-means with feature weights, and with a kernel."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Of a mixture: those that fit it again."""
    chosen: Collection[str] = ()
    """Those of them that the fit chose."""
    factors: int = 0
    """The rank of a low-rank structure."""
    wild_cells: int = 0
    unfitted_rows: int = 0
    """The cells that the fit took for gaps, and the rows that it left out for having many."""
    max_missing: float | None = None
    n_draws: int = 0


@dataclass(frozen=True)
class FillError:
    """The error on known cells of one column that were hidden and then filled.

    For numbers it is the root mean square error in original units; for categories, the share of
    wrong fills.
    """

    model: float
    baseline: float
    """The same error when every cell is filled with the column's mean or commonest category."""


@dataclass(frozen=True, eq=False)
class GivenLabels:
    """The labels that guided the fit."""

    column: str
    values: pl.Series
    """n strings, null where a row is unlabelled. A class's cluster has the same name."""
    accuracy: float | None = None
    """Cross-validated accuracy on the labelled rows, 0 to 1."""
    baseline_accuracy: float | None = None
    """The same for a model fitted to the labelled rows alone."""
    unguided: NDArray[np.integer] | None = None
    """Each row's cluster when the model is not shown its label. Read it from `Findings`."""


@dataclass(frozen=True)
class Treatment:
    """How a model takes the columns, by their names."""

    kinds: Mapping[str, str] = field(default_factory=dict)
    """Each is "number", "binary", "ordinal", "count" or "category"."""
    transforms: Mapping[str, str] = field(default_factory=dict)
    """Either "log" or "reflected log", for the columns that have one."""
    origins: Mapping[str, float] = field(default_factory=dict)
    """Where each of those logarithms is measured from."""
    heaps: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The values at a floor or a ceiling that are modelled as censored."""
    restated: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The columns that are left out for restating others, and those."""
    low_gaps: Sequence[str] = ()
    """The columns whose values are missing because they are low."""
    doubtful_gaps: Sequence[str] = ()
    """Those of which the table cannot tell. They are in `low_gaps` too if that is likelier."""
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """For the columns of both lists, ρ, ζ and ε of the chance of a gap, in their own units."""

    def count_cells(
        self, values: pl.DataFrame, bounded: Mapping[str, NDArray], unasked: Mapping[str, NDArray]
    ) -> NDArray:
        """2 × d: each column's missing cells, and its censored ones: bounded, or on a heap."""
        counts = np.zeros((2, values.width), np.int64)
        for j, column in enumerate(values):
            limited, heaps = np.sum(bounded.get(column.name, 0)), self.heaps.get(column.name)
            heaped = np.isin(column.to_numpy(), heaps).sum() if heaps else 0
            blank = limited + np.sum(unasked.get(column.name, 0))
            counts[:, j] = column.null_count() - blank, limited + heaped
        return counts


class Reasons(NamedTuple):
    """How odd each row is, and why."""

    scores: NDArray
    """At least 1 just for an outlier, with no ceiling; NaN for an empty row."""
    outliers: NDArray
    columns: NDArray
    """Rows × 3: the places of the columns at fault, worst first and then −1."""
    texts: pl.Series
    """The columns at fault and their expected values; null but for an outlier."""

    @property
    def blamed(self) -> NDArray:
        """The place of the column that is most at fault, or −1."""
        return self.columns[:, 0]


OR_MISSING = " (or missing)"
"""How a condition ends if a gap passes it."""


class Rules(NamedTuple):
    """A few rules that reproduce the clusters."""

    clusters: Sequence[int]
    conditions: Sequence[Sequence[str]]
    sizes: Sequence[int]
    """For each rule: its cluster, what it asks in words, and how many rows meet it."""
    fidelities: NDArray
    """For each cluster and then overall, the share of held-out rows that get the model's answer."""
    failed: NDArray
    """Which clusters they miss much of."""
    is_faithful: bool
    as_text: Sequence[str] = ()
    """Their number columns in which the input has more than plain numbers and blanks."""


class Timeline(NamedTuple):
    """When each row was measured."""

    name: str
    moments: NDArray
    """NaN where unknown."""
    dated: bool
    """Whether they are days since 1970, rather than the column's own numbers."""


class Course(NamedTuple):
    """A measure of a long table, with its column at each visit."""

    measure: str
    unit: str | None
    across: str
    """What the visits are counted in."""
    columns: Sequence[str]
    visits: Sequence[str]
    times: Sequence[float]
    """Where the visits lie; those that have only names are evenly spaced."""


@dataclass(frozen=True, eq=False)
class RowCounts:
    """Counts over a whole table of which `Findings` holds only a uniform sample."""

    rows: int
    sizes: Sequence[int]
    """Rows in each of the c clusters."""
    statuses: Mapping[str, int]
    """Rows of each status."""
    cells: NDArray[np.int64]
    """As `Findings.cell_counts`."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Findings:
    """Everything that the report says about one run. Only the first eight fields are required."""

    source: str
    """The file's name without its folder, or words such as "a data frame"."""
    method: str
    """The method's name, such as "mixture"."""
    values: pl.DataFrame
    """n × d used columns in original units, each Float64 or String; a gap is null, as is a
    bounded cell."""
    filled: pl.DataFrame
    """`values` with the gaps filled. Cells that were not filled stay null."""
    memberships: NDArray[np.floating]
    """n × c. Rows without a cluster may hold anything, NaN included."""
    labels: NDArray[np.integer]
    """Each row's cluster, 0 to c − 1, or −1 for none."""
    centres: pl.DataFrame
    """c × d, with the schema of `values`: original units, each cluster's typical category, and
    null where unknown. With `profiles`, the numbers are in the units of the standardised rows."""
    status: pl.Series
    """n strings, each one of `STATUSES`."""

    bounded: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    """Which cells are known only by a limit, in the columns that have any."""
    unasked: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    """The same for the blanks of questions that were not asked."""
    courses: Sequence[Course] = ()
    reasons: Reasons | None = None
    timeline: Timeline | None = None
    drift: pl.DataFrame | None = None
    """The table `drift` of a saved model, with clusters by their numbers."""
    agreement: pl.DataFrame | None = None
    """The table `agreement` with an earlier model, with this fit's clusters by their places."""
    rules: Rules | None = None
    years: Collection[str] = ()
    """The columns, outcomes among them, whose numbers are years."""
    treatment: Treatment = Treatment()
    relevance: Mapping[str, float] = field(default_factory=dict)
    """Each column's share in telling the clusters apart, if the model gives one."""
    class_names: Sequence[str] | None = None
    """c cluster names; without them the clusters go by their numbers. Read them from `names`."""
    numbers: Sequence[int] | None = None
    """c numbers, if the clusters do not simply count from 0."""
    identifier: pl.Series | None = None
    """n values to show rows by, under the series' own name, beside their row numbers."""
    stability: NDArray[np.floating] | None = None
    """c values from 0 to 1: each cluster's mean Jaccard overlap with its match in a rerun."""
    are_grades: bool = False
    """Whether one continuous trait explains the table as well as the clusters do."""
    count_scores: CountScores | None = None
    """Absent when the user gave the count."""
    alternative: Alternative | None = None
    """Another count that scores nearly as well."""
    alternative_option: str = ""
    """The option that asks for it."""
    has_clusters: bool = True
    """False when the search for a count found no clear clusters; c is then 1."""
    fill_errors: Mapping[str, FillError] = field(default_factory=dict)
    """By column; columns that were not tested are simply absent."""
    indices: Mapping[str, float] = field(default_factory=dict)
    """Validity indices by name, such as "xie_beni"."""
    given_labels: GivenLabels | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    """Learnt feature weights by column."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Column -> why it was not used, as a phrase such as "the same value in every row"."""
    notices: Sequence[str] = ()
    """Sentences about what was decided or looked wrong."""
    hints: Sequence[str] = ()
    """Those of the notices that suggest an option. The summary shows them too."""
    command: str = ""
    """The shell command or Python call that repeats the run."""
    profiles: bool = False
    """Whether each row was standardised on its own."""
    has_noise: bool = False
    """Whether the outliers are noise, which counts in no cluster's size or figures."""
    applied: bool = False
    """Whether a saved model was applied to a new table. Clusters may then be empty."""
    reference: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Number column -> the mean and standard deviation by which cells are standardised.
    By default they come from `values`; for an applied model give those of its training table,
    since the new one may have too few rows to measure by."""
    counts: RowCounts | None = None
    """Set when the n rows are a sample of a table larger than memory."""
    row_numbers: NDArray[np.integer] | None = None
    """For a sample, each row's position in the whole table, counted from 0."""
    components: int = 1
    """The most ellipsoids in one cluster."""
    probabilistic: bool = False
    """Whether the memberships are posterior probabilities."""
    row_weights: NDArray[np.floating] | None = None
    weights_column: str | None = None
    """n survey weights, rescaled to the effective number of rows, and where they came from."""
    subjects: NDArray[np.integer] | None = None
    """n numbers, if some rows share their `identifier`."""
    fitting: Fitting | None = None
    """Absent for a saved model."""
    statistics: Mapping[str, Any] = field(default_factory=dict)
    """A mixture's criteria on this table, named as the columns of `count_table`."""
    count_table: pl.DataFrame | None = None
    profile: pl.DataFrame | None = None
    outcomes: pl.DataFrame | None = None
    contrasts: pl.DataFrame | None = None
    covariates: pl.DataFrame | None = None
    classification: pl.DataFrame | None = None
    residuals: pl.DataFrame | None = None
    """The tables of these names, and `counts`, with clusters by their numbers."""
    covariate_notices: Sequence[str] = ()

    def __repr__(self) -> str:
        return f"<Findings of {self.source}: {self.n_rows} rows, {self.n_clusters} clusters>"

    @property
    def n_rows(self) -> int:
        """Rows in the whole table."""
        return self.counts.rows if self.counts else self.values.height

    @property
    def n_clusters(self) -> int:
        return self.centres.height

    @cached_property
    def columns(self) -> list[str]:
        return self.values.columns

    @cached_property
    def is_number(self) -> NDArray[np.bool_]:
        """For each column, whether it holds numbers rather than categories."""
        return np.array([dtype == pl.Float64 for dtype in self.values.dtypes])

    @cached_property
    def names(self) -> list[str]:
        """Each cluster's name, or its number as text."""
        names = self.class_names or self.numbers or range(self.n_clusters)
        return [str(name) for name in names]

    def number(self, cluster: int) -> int:
        """A cluster's own, which also sets its colour."""
        return self.numbers[cluster] if self.numbers else cluster

    def largest(self, most: int) -> list[int]:
        """The `most` largest clusters, in their own order."""
        return sorted(np.argsort(-self.sizes, kind="stable")[:most].tolist())

    @property
    def unguided_labels(self) -> NDArray[np.integer]:
        """`labels` as they would be if no row were held to its given label."""
        given = self.given_labels
        return self.labels if given is None or given.unguided is None else given.unguided

    @cached_property
    def members(self) -> NDArray[np.integer]:
        """The cluster that each row counts in, or −1."""
        return members_of(self.labels, self.status, self.has_noise)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """Rows of the whole table in each cluster."""
        if self.counts:
            return np.asarray(self.counts.sizes, dtype=np.int64)
        return np.bincount(self.members[self.members >= 0], minlength=self.n_clusters)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Each cluster's share of the rows, or of their weight."""
        if self.row_weights is None:
            return self.sizes / self.n_rows
        mass = np.bincount(self.members + 1, self.row_weights, self.n_clusters + 1)
        return mass[1:] / mass.sum()

    def is_sampled(self, n_rows: float) -> bool:
        """Whether a figure that rests on so many rows, or so much weight, left some out."""
        weights = 1.0 if self.row_weights is None else self.row_weights
        whole = np.sum((self.members >= 0) * weights) * self.n_rows / len(self.labels)
        return bool(n_rows + 1 < whole)

    @cached_property
    def status_counts(self) -> dict[str, int]:
        """Rows of the whole table with each status, in the order of `STATUSES`."""
        own = dict(unnamed(self.status).value_counts().iter_rows())
        counts = self.counts.statuses if self.counts else own
        return {status: counts.get(status, 0) for status in STATUSES}

    @cached_property
    def fill_ratios(self) -> dict[str, float]:
        """Each tested column's fill error as a multiple of the error of its mean or mode."""
        return {
            name: error.model / error.baseline
            for name, error in self.fill_errors.items()
            if error.baseline > 0 and math.isfinite(error.model)
        }

    @cached_property
    def cell_counts(self) -> NDArray[np.int64]:
        """2 × d: each column's missing cells and its censored cells, in the whole table."""
        if self.counts:
            return self.counts.cells
        return self.treatment.count_cells(self.values, self.bounded, self.unasked)

    @property
    def gap_shares(self) -> NDArray[np.float64]:
        """The share of each column's cells that are missing."""
        return self.cell_counts[0] / self.n_rows

    @property
    def censored_shares(self) -> NDArray[np.float64]:
        """The share that are bounded, or on a heap."""
        return self.cell_counts[1] / self.n_rows

    def gaps(self, rows: NDArray) -> NDArray[np.bool_]:
        """Which cells of these rows are missing. A bounded or an unasked cell is not."""
        gaps = self.values[rows].select(pl.all().is_null()).to_numpy(writable=True)
        for name, cells in (*self.bounded.items(), *self.unasked.items()):
            gaps[:, self.values.get_column_index(name)] &= ~cells[rows]
        return gaps

    @cached_property
    def described(self) -> pl.DataFrame:
        """`values`, with fills for the cells whose absence would bias a mean."""
        columns, fills = self.values.to_dict(), self.filled.to_dict()
        for name, cells in self.bounded.items():
            columns[name] = unnamed(fills[name]).zip_with(pl.Series(cells), unnamed(columns[name]))
        columns |= {name: fills[name] for name in self.treatment.low_gaps}
        return pl.DataFrame(columns)
