"""`OnlineFuzzyCMeans`: c-means that learns a row at a time, in constant memory."""

# The base class declares the fitted attributes as plain ones.
# mypy: disable-error-code="override"

from collections.abc import Mapping
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from gapmeans.cmeans.model import CMeans
from gapmeans.errors import InputError
from gapmeans.estimators.base import Clusterer, State
from gapmeans.estimators.cmeans import FuzzyCMeans
from gapmeans.estimators.settings import check_choice, check_count, check_number
from gapmeans.stream.estimators.base import OnlineClusterer, common_settings
from gapmeans.stream.kernels.rows import OBJECTIVE
from gapmeans.stream.learning import cmeans_review
from gapmeans.stream.learning.cmeans_stream import CMeansStream
from gapmeans.stream.learning.state import Settings, StreamFit
from gapmeans.stream.learning.stream import resumed_state


def _start(init: Any, count: int) -> NDArray | str:
    if isinstance(init, str):
        check_choice("init", init, ("seeded",))
        return init
    try:
        centres = np.array(init, np.float64)
    except (TypeError, ValueError):
        centres = np.empty(0)
    if centres.ndim != 2 or len(centres) != count or not np.isfinite(centres).all():
        raise InputError(f"init must be 'seeded', or {count} centres of finite numbers.")
    return centres


class OnlineFuzzyCMeans(OnlineClusterer[CMeansStream, StreamFit]):
    """Fuzzy c-means for streams with gaps, spikes and changes of regime.

    The first rows are held back and fitted in batch; every later row takes one step. The model
    does not depend on how the rows are cut into batches.

    Errors, events and the calls that learn nothing are as in `OnlineFuzzyMixture`, and parameters
    too are read at the first row. A bounded number such as "<2" is put at its limit, with a notice.

    Parameters
    ----------
    n_clusters : int
    m : float or "auto"
        The fuzzifier, above 1. "auto" is chosen as in `FuzzyCMeans`, and again with a new regime.
    missing : {"partial", "optimal"}
        Partial distances, or an inner loop that completes each row.
    membership : {"probabilistic", "possibilistic"}
    forget : float
        λ, above 0 and at most 1. The centres reflect about the last 1/(1 − λ) rows.
    grow : bool
        Whether a new regime gets a new cluster when no centre is redundant.
    inner_steps : int
        The steps of the inner loop.
    accelerated : bool
        Whether the centres move within the inner loop.
    scale : {"standard", "minmax", "rows", None}
    init : "seeded" or array
        The warm-up's start. Clusters keep the order of centres given in original units.
    safeguards : bool
        False gives the bare published rules: every row is learnt, all clusters forget at every
        row, and no centre is taken over.
    warm_up : int or "auto"
        How many rows are held back; "auto" is 20 for each cluster.
    n_init, random_state, n_jobs
        As in scikit-learn. Restarts are for the warm-up, and threads for scoring.

    Attributes
    ----------
    cluster_centers_ : array, clusters × columns
        In original units. A category is given by its place in `categories_`.
    n_clusters_ : int
    labels_, memberships_, outlier_scores_ : array
        Of the last table given: under the final model after `fit`, and as on arrival after
        `partial_fit`.
    n_rows_seen_ : int
    events_ : list of Event
        The latest hundred births, take-overs, widenings and columns taken in.
    notices_ : list of str
        The same, in words.
    n_iter_, converged_ : int, bool
        Always 1 and True.
    typicalities_ : array
        Like `memberships_`, if those are possibilistic.
    m_ : float
        The fuzzifier in use.
    objective_ : float
        The rows' costs on arrival, summed with forgetting.

    Notes
    -----
    Each centre is the running weighted mean of its rows. Without `forget`, the possibilistic rule
    lengthens its steps to Newton's, so as to end at the batch centres.

    References
    ----------
    Bodyanskiy, Shafronenko and Rudenko (2019), Online neuro fuzzy clustering of data with
    omissions and outliers based on completion strategy.

    Examples
    --------
    >>> model = gm.OnlineFuzzyCMeans(2, random_state=0)
    >>> for i in range(100):
    ...     model.learn_one({"temp": 20 + 60 * (i % 2) + i % 7, "rpm": 900 * (i % 2) + i % 11})
    >>> model.predict_one({"temp": 22}) == model.predict_one({"rpm": 3})
    True
    """

    _stream_type = CMeansStream

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        m: float | str = "auto",
        missing: str = "partial",
        membership: str = "probabilistic",
        forget: float = 1.0,
        grow: bool = False,
        inner_steps: int = 3,
        accelerated: bool = False,
        scale: str | None = "standard",
        init: Any = "seeded",
        safeguards: bool = True,
        warm_up: int | str = "auto",
        n_init: int = 5,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.missing = missing
        self.membership = membership
        self.forget = forget
        self.grow = grow
        self.inner_steps = inner_steps
        self.accelerated = accelerated
        self.scale = scale
        self.init = init
        self.safeguards = safeguards
        self.warm_up = warm_up
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_settings(self) -> Settings:
        """The parameters, checked, with the seed and the length of the warm-up settled."""
        own = common_settings(self.get_params(deep=False))
        check_count("inner_steps", self.inner_steps)
        for name in ("accelerated", "safeguards"):
            check_choice(name, own[name], (True, False))
        check_number("m", self.m, 1, also=("auto",))
        check_choice("missing", self.missing, ("partial", "optimal"))
        check_choice("membership", self.membership, ("probabilistic", "possibilistic"))
        if self.accelerated and self.missing != "optimal":
            raise InputError("accelerated=True has no meaning with missing='partial'. Change one.")
        own |= {"inner_steps": int(self.inner_steps), "init": _start(self.init, own["n_clusters"])}
        return Settings(**own)._replace(m=self.m if self.m == "auto" else float(self.m))

    def go_on_from(self, fitted: Clusterer, n_rows: int) -> Self:
        """Start afresh from the centres of a batch fit, which count for `n_rows` rows.

        There is no warm-up. The clusters keep their numbers, and m and the scale are the fit's.
        """
        state = fitted.to_state()
        model, chain = state.model, state.preprocessing
        if (
            not isinstance(model, CMeans)
            or model.choices.distance != "euclidean"
            or model.choices.membership == "noise"
            or chain.completer
            or chain.coding.inner.numeric != chain.schema.numeric
        ):
            raise InputError(
                "Online c-means can go on only from plain or possibilistic c-means, with no low "
                "gaps, no ordered text and no column of two numbers."
            )
        taken = {"m": model.choices.m, "scale": state.settings["scale"]}
        own = self.set_params(n_clusters=fitted.n_clusters_, **taken).check_settings()
        fit = cmeans_review.resume(chain.schema, chain.scaler, model, max(n_rows, 1), own)
        self._stream = CMeansStream(resumed_state(own, fit))
        return self

    def _answer_one(self, x: Mapping) -> tuple[int, NDArray]:
        stream = self._running()[0]
        if stream.settings.missing == "partial":
            return stream.answer_row(stream.intake.record(x, learn=False)[1])
        return super()._answer_one(x)

    @property
    def model_(self) -> CMeans:
        """The c-means, in scaled units."""
        return cast(CMeans, self.scorer.model)

    def to_state(self) -> State:
        """The c-means that scores rows as the stream does. It cannot go on learning."""
        like = FuzzyCMeans(self.n_clusters_, scale=self.scale, **self.model_.choices.settings())
        return self._state(like.kind, like.get_params())

    @property
    def m_(self) -> float:
        """The fuzzifier in use."""
        return self._running()[1].m

    @property
    def objective_(self) -> float:
        """Σ a·d over the rows learnt, each as it arrived, with forgetting."""
        return float(self._running()[0].tally[OBJECTIVE])

    @property
    def cluster_centers_(self) -> NDArray:
        """The centres in original units; a category is its place in `categories_`."""
        scaler = self.scaler_
        x, codes = scaler.split(self._running()[1].clusters.centres)
        centres = self.schema_.matrix(scaler.restore(x), scaler.restore_codes(codes))
        return self._in_all_columns(centres)
