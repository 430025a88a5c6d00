"""`OnlineFuzzyMixture`: the default model, a row at a time and in constant memory."""

# The base class declares the fitted attributes as plain ones.
# mypy: disable-error-code="override"

from typing import Any, Self

from numpy.typing import NDArray

from gapmeans.errors import InputError
from gapmeans.estimators.base import Clusterer, State
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.estimators.settings import check_choice
from gapmeans.mixture.model import Mixture
from gapmeans.stream.estimators.base import OnlineClusterer, common_settings
from gapmeans.stream.estimators.cmeans import OnlineFuzzyCMeans
from gapmeans.stream.learning import mixture_review
from gapmeans.stream.learning.mixture_stream import MixtureStream
from gapmeans.stream.learning.state import MixtureFit, MixtureSettings, StreamState
from gapmeans.stream.learning.stream import resumed_state


class OnlineFuzzyMixture(OnlineClusterer[MixtureStream, MixtureFit]):
    """`FuzzyMixture` for streams with gaps, spikes and changes of regime.

    The first rows are held back and fitted in batch. Later ones add to running sums, from which
    the clusters are updated every so many rows. The model does not depend on how the rows are cut
    into batches.

    Parameters are read at the first row. Bad input raises `InputError` and leaves the model as it
    was. During the warm-up a prediction raises an error that is also a `NotFittedError`. `predict`,
    `predict_proba`, `transform`, `impute`, `assess`, `explain` and `score` are as for the batch
    estimators, and learn nothing. Events are also logged at INFO level to the `gapmeans` logger.

    Parameters
    ----------
    n_clusters : int
    structure : {"full", "shared", "diagonal", "spherical"}
        The clusters' covariances. Full ones start near the shared one, and part as rows come.
        Past 160 numeric columns they are diagonal.
    forget : float
        λ, above 0 and at most 1. The clusters reflect about the last 1/(1 − λ) rows.
    grow : bool
        Whether a new regime gets a new cluster when none is redundant.
    warm_up : int or "auto"
        How many rows are held back; "auto" is 20 for each cluster.
    n_init, random_state, n_jobs
        As in scikit-learn. Restarts are for the first rows, and threads for scoring.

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
    weights_ : array, clusters
        The mixing proportions.
    structure_ : str
    objective_ : float
        The negated log-likelihood of the scaled rows, as weighted in the sums.

    Notes
    -----
    This is stepwise EM (Cappé and Moulines 2009). The batch update is applied whenever an eighth
    as many rows have come as the sums remember, and at least every 32,768. Even without `forget`,
    row t counts in proportion to t², since early rows were assigned by an early model.

    A skewed column gets a log scale from the first few hundred rows, or from a batch fit.
    Text such as "<2" is a bounded number. A value that is stuck, and at odds with the rest of its
    rows, makes outliers of them for as long as it is repeated, even where it happens to be the
    value expected.

    References
    ----------
    Cappé and Moulines (2009), On-line expectation–maximization algorithm for latent data models,
    Journal of the Royal Statistical Society B 71, 593–613.

    Examples
    --------
    >>> model = gm.OnlineFuzzyMixture(2, random_state=0)
    >>> for i in range(100):
    ...     model.learn_one({"temp": 20 + 60 * (i % 2) + i % 7, "rpm": 900 * (i % 2) + i % 11})
    >>> model.predict_one({"temp": 22}) == model.predict_one({"rpm": 3})
    True
    """

    probabilistic, _stream_type = True, MixtureStream

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        structure: str = "full",
        forget: float = 1.0,
        grow: bool = False,
        warm_up: int | str = "auto",
        n_init: int = 5,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.structure = structure
        self.forget = forget
        self.grow = grow
        self.warm_up = warm_up
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_settings(self) -> MixtureSettings:
        """The parameters, checked, with the seed and the length of the warm-up settled."""
        check_choice("structure", self.structure, ("full", "shared", "diagonal", "spherical"))
        return MixtureSettings(**common_settings(self.get_params(deep=False)))

    def go_on_from(self, fitted: Clusterer, n_rows: int) -> Self:
        """Start afresh from the clusters of a batch fit, which count for `n_rows` rows.

        There is no warm-up. Clusters keep their numbers, and columns their kinds and scales.
        """
        chain, model = fitted.preprocessing, fitted.model_
        if not isinstance(model, Mixture) or chain.scaler.profiles:
            raise InputError(
                "An online mixture can go on only from a mixture, and not of profiles."
            )
        own = self.set_params(n_clusters=fitted.n_clusters_).check_settings()
        fit = mixture_review.resume(chain.coding, chain.scaler, model, max(n_rows, 1), own)
        self._stream = MixtureStream(resumed_state(own, fit))
        return self

    def to_state(self) -> State:
        """The batch mixture that scores rows as the stream does."""
        like = FuzzyMixture(self.n_clusters_, structure=self.structure_, gaps=self.gaps_)
        return self._state(like.kind, like.get_params())

    @property
    def model_(self) -> Mixture:
        """The mixture, in scaled units."""
        return self._running()[1].mixture

    @property
    def gaps_(self) -> str:
        """Gaps are "low" only if the batch fit that the stream began as found them so."""
        return "low" if len(self._running()[1].transform.low_gaps.columns) else "random"

    @property
    def structure_(self) -> str:
        """The structure in use."""
        return self._running()[1].shape.name

    @property
    def weights_(self) -> NDArray:
        """Each cluster's share of the rows."""
        return self.model_.params.shares.copy()

    @property
    def cluster_centers_(self) -> NDArray:
        """The centres in original units; a category is its place in `categories_`."""
        return self._in_all_columns(FuzzyMixture.from_state(self.to_state()).cluster_centers_)

    @property
    def objective_(self) -> float:
        """The negated log-likelihood of the rows learnt, each as it arrived."""
        return -float(self._running()[1].running.sums.scalars[0])


def from_stream_state(state: StreamState) -> OnlineClusterer:
    """The online estimator, of either kind, that gave `state`."""
    mixture = isinstance(state.settings, MixtureSettings)
    return (OnlineFuzzyMixture if mixture else OnlineFuzzyCMeans).from_state(state)
