"""The schema of an online estimator's `StreamState`. Each class has the fields of its target."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from gapmeans.data.schema import Schema
from gapmeans.mixture.covariances import Full, Structure
from gapmeans.mixture.ellipsoids import Moments
from gapmeans.mixture.em import Setting
from gapmeans.store.columns import SavedScaler, WithColumns
from gapmeans.store.estimators import SavedMixtureParams, SavedSupport, SavedTransform
from gapmeans.store.fields import Flags, Floats, Integers, Number, Record
from gapmeans.store.restatements import Restatements
from gapmeans.stream.kernels.cmeans import Clusters
from gapmeans.stream.learning.state import (
    Event,
    MixtureFit,
    MixtureSettings,
    Settings,
    StreamFit,
    StreamState,
)
from gapmeans.stream.learning.stepwise import Running
from gapmeans.transforms.coding import Coding


class Watch(NamedTuple):
    """What a stream remembers of its columns of numbers, to notice a change in one."""

    window: NDArray
    """The rows of an unfinished window, each followed by its cluster."""
    levels: NDArray
    """Clusters × columns: a saved model's centres, or NaN."""
    first: NDArray
    """The count, the median and the spread of each cluster's first cells in each column."""
    shift: NDArray
    """The recent cells' mean distance from their levels, in spreads."""
    value: NDArray
    """The least value of the last window that had any."""
    spells: NDArray
    """For how many windows each column has been stuck, and silent."""
    flags: NDArray
    """Whether each has ever varied, has ever come regularly, and has drifted."""


class SavedWatch(Record):
    target = Watch
    window: Floats
    levels: Floats
    first: Floats
    shift: Floats
    value: Floats
    spells: Floats
    flags: Flags


class _Settings(Record):
    target = Settings
    n_clusters: int
    m: float | str
    missing: str
    membership: str
    forget: float
    grow: bool
    inner_steps: int
    accelerated: bool
    scale: str | None
    init: str | Floats
    safeguards: bool
    warm_up: int
    n_init: int
    random_state: int


class _Clusters(Record):
    target = Clusters
    centres: Floats
    mass: Floats
    gains: Floats
    scatter: Floats
    bandwidths: Floats
    support: Floats
    cutoffs: Floats
    alarms: Floats
    sizes: Floats


class _Fit(WithColumns):
    target = StreamFit
    scaler: SavedScaler
    m: float
    clusters: _Clusters
    homes: Floats
    claimed: Flags
    allowance: Number
    floor: Number
    posted: _Clusters
    earlier_rows: int


class _MixtureSettings(Record):
    target = MixtureSettings
    n_clusters: int
    structure: str
    forget: float
    grow: bool
    warm_up: int
    n_init: int
    random_state: int


class _Moments(Record):
    target = Moments
    mass: Floats
    tau_mass: Floats
    first: Floats
    second: Floats
    counts: Floats
    scalars: Floats


class _Running(Record):
    target = Running
    params: SavedMixtureParams
    sums: _Moments


class _Structure(Record):
    target = staticmethod(lambda **own: Structure(form=Full, **own))
    name: str
    pooling: Number
    loosening: Number


class _Setting(Record):
    target = Setting
    floor: Floats
    frequencies: Floats
    sizes: Integers


def _mixture_fit(
    schema: Schema, restatements: tuple, running: Running, shape: Structure, **own: Any
) -> MixtureFit:
    """The structure's form is that of the scales."""
    return MixtureFit(
        coding=Coding(schema, restatements),
        running=running,
        shape=shape._replace(form=type(running.params.scales)),
        **own,
    )


class _MixtureFit(WithColumns):
    target = staticmethod(_mixture_fit)
    restatements: Restatements
    scaler: SavedScaler
    transform: SavedTransform
    support: SavedSupport
    running: _Running
    shape: _Structure
    setting: _Setting
    cutoffs: Floats
    alarms: Floats
    homes: Floats
    claimed: Flags
    allowance: Number
    surprise: Number
    stuck: Floats
    limits: Floats
    earlier_rows: int
    learnt: int
    pending: _Moments | None


class _Event(Record):
    target = Event
    row: int
    kind: str
    cluster: int
    text: str


class SavedStream(WithColumns):
    target = StreamState
    settings: _Settings | _MixtureSettings
    observed: Flags
    waiting: Floats
    pool: Floats
    tally: Floats
    pause: int
    model: _Fit | _MixtureFit | None
    events: tuple[_Event, ...]
    limits: Floats | None
