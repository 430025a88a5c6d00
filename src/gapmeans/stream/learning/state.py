"""What a stream is made of, as plain records of arrays and scalars."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows, no_bounds
from gapmeans.blocks.task import Support
from gapmeans.data.schema import Schema
from gapmeans.mixture.covariances import Structure
from gapmeans.mixture.ellipsoids import Moments
from gapmeans.mixture.em import Setting
from gapmeans.mixture.model import Filling, Mixture
from gapmeans.stream.kernels.cmeans import Clusters
from gapmeans.stream.learning.intake import as_rows
from gapmeans.stream.learning.stepwise import Running, dense
from gapmeans.transforms.coding import Coding
from gapmeans.transforms.logarithm import LogScale
from gapmeans.transforms.missingness import MissingnessModel, Transform
from gapmeans.transforms.scaling import Scaler


class Settings(NamedTuple):
    """The estimator's parameters as the stream began; see `OnlineFuzzyCMeans`."""

    n_clusters: int
    m: float | str
    missing: str
    membership: str
    forget: float
    grow: bool
    inner_steps: int
    accelerated: bool
    scale: str | None
    init: NDArray | str
    safeguards: bool
    warm_up: int
    n_init: int
    random_state: int

    @property
    def typicalities(self) -> bool:
        """Whether the method gives them."""
        return self.membership == "possibilistic"

    @property
    def newton(self) -> bool:
        """Whether steps are lengthened so as to end at the batch centres."""
        return self.typicalities and self.safeguards and self.forget == 1


class MixtureSettings(NamedTuple):
    """The same for `OnlineFuzzyMixture`."""

    n_clusters: int
    structure: str
    forget: float
    grow: bool
    warm_up: int
    n_init: int
    random_state: int

    @property
    def scale(self) -> str:
        """A mixture is indifferent to units."""
        return "standard"

    @property
    def safeguards(self) -> bool:
        """It has no published form."""
        return True

    @property
    def typicalities(self) -> bool:
        """It gives none."""
        return False


AnySettings = Settings | MixtureSettings


class Event(NamedTuple):
    """Something that a stream decided."""

    row: int
    """The first row that it holds for, counting from 0."""
    kind: str
    """One of "birth", "take-over", "widening", "strays" and "column"."""
    cluster: int
    """−1 for the last two."""
    text: str

    @property
    def is_move(self) -> bool:
        """Whether a regime has got a cluster of its own."""
        return self.kind in ("birth", "take-over")


class StreamFit(NamedTuple):
    """The part of a c-means stream that exists once it has warmed up."""

    schema: Schema
    """The columns and categories as of the last review."""
    scaler: Scaler
    m: float
    clusters: Clusters
    homes: NDArray
    """Where each centre stood at the last review that found it nearest to its former home."""
    claimed: NDArray
    """Which clusters got their number after the warm-up."""
    allowance: float
    """The share of surprising rows that is no cause for alarm."""
    floor: float
    """The least μ."""
    posted: Clusters
    """The clusters a few rows ago. Unlike the present ones, they stand still for a run of rows."""
    earlier_rows: int = 0
    """Those of the batch fit that the stream began as; or 0."""

    def extents(self) -> tuple[NDArray, NDArray]:
        """The centres' numeric columns, and how far from them a row can lie in each."""
        centres = self.clusters.centres[:, : self.scaler.used.sum()]
        return centres, np.sqrt(self.clusters.cutoffs)[:, None]

    @property
    def logged(self) -> NDArray:
        """The numeric columns in use that are on a scale of their own."""
        return LogScale.none().columns

    def intervals(self, table: NDArray) -> NDArray | None:
        """Those of pooled rows' cells, if any is bounded. C-means takes each for its limit."""
        return None


class MixtureFit(NamedTuple):
    """The same for a mixture."""

    coding: Coding
    scaler: Scaler
    transform: Transform
    support: Support
    running: Running
    shape: Structure
    setting: Setting
    cutoffs: NDArray
    alarms: NDArray
    """For each cluster, the outlier score beyond which a row is a surprise."""
    homes: NDArray
    claimed: NDArray
    allowance: float
    surprise: float
    stuck: NDArray
    """For each column, the value that a faulty sensor repeats, or NaN."""
    limits: NDArray
    """Columns × 2: the latest limit that a cell lay above, and below; or NaN."""
    earlier_rows: int = 0
    """Those of the batch fit that the stream began as, whose columns and units it keeps; or 0."""
    learnt: int = 0
    """How many rows, empty ones apart, had come by the last step."""
    pending: Moments | None = None
    """The sums of those that have come since."""

    @property
    def schema(self) -> Schema:
        """The columns and categories as of the last review."""
        return self.coding.schema

    @property
    def mixture(self) -> Mixture:
        """What scores and fills scaled rows."""
        params = self.running.params
        filling = Filling(self.transform, (params,), np.ones(params.centres.shape[1]), self.support)
        columns = params.centres.shape[1] + len(params.sizes)
        return Mixture(
            structure=self.shape.name,
            transform=self.transform,
            importances=np.full(columns, 1 / columns),
            params=params,
            rest=None,
            temperature=1.0,
            cutoffs=self.cutoffs,
            filling=filling,
            surprise=self.surprise,
            surprise_rows=float(self.running.sums.mass.sum()),
        )

    @property
    def entered(self) -> Mixture:
        """The same for rows that have been transformed."""
        return self.mixture._replace(transform=Transform(LogScale.none(), MissingnessModel.none()))

    def enter(self, table: NDArray) -> Rows:
        """Rows in original units, as the mixture sees them."""
        return self.transform.apply(self.scaler.transform(self.coded(table), fitting=True))

    def coded(self, table: NDArray) -> Rows:
        """Pooled rows, as the scaler takes them."""
        return self.coding.encode(as_rows(self.schema, table, self.intervals(table)))

    def intervals(self, table: NDArray) -> NDArray | None:
        """See `StreamFit`. The pool has a bounded cell at its limit, by which it is known."""
        at_limit = table[:, :, None] == self.limits
        return np.where(at_limit, self.limits, no_bounds(table.shape)) if at_limit.any() else None

    @property
    def logged(self) -> NDArray:
        """See `StreamFit`."""
        return self.transform.log_scale.columns

    def extents(self) -> tuple[NDArray, NDArray]:
        """See `StreamFit`."""
        params, undo = self.running.params, self.transform.log_scale.undo
        reach = np.sqrt(self.cutoffs[:, None] * dense(params).variances)
        low, high = undo(params.centres - reach), undo(params.centres + reach)
        return (low + high) / 2, (high - low) / 2


AnyFit = StreamFit | MixtureFit


class StreamState(NamedTuple):
    """All of a stream. Rows are in original units, a category being its place in `schema`."""

    settings: AnySettings
    schema: Schema
    """The columns and categories met so far, in the order of their first appearance."""
    observed: NDArray
    """Which columns have had a value, and so have a settled type."""
    waiting: NDArray
    """The warm-up's rows."""
    pool: NDArray
    """The latest rows and a sample of the older ones. Unused places are all NaN."""
    tally: NDArray
    """The counters that `gapmeans.stream.kernels.rows` names."""
    pause: int
    """The rows until the next of the reviews that follow an alarm; 0 when all is quiet."""
    model: AnyFit | None
    events: tuple[Event, ...]
    """The latest hundred."""
    limits: NDArray | None = None
    """The interval of each waiting cell, if any is bounded. Such a cell stands at its limit."""


class Arrivals(NamedTuple):
    """Consecutive rows, each as the model judged it on arrival.

    A cluster born after a row has membership 0 in it.
    """

    start: int
    """The number of the first row in the stream."""
    labels: NDArray
    memberships: NDArray
    outlier_scores: NDArray
    typicalities: NDArray | None
    filled: NDArray | None
    """Rows × columns in original units, a category being its place in `categories_`.

    A gap stays NaN if its column has had no value yet.
    """
    events: tuple[Event, ...]
    """What was decided during these rows."""
