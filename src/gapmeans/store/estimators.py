"""The schema of a fitted estimator. Each record mirrors its `target`."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from gapmeans.blocks.task import Support
from gapmeans.cmeans import rules
from gapmeans.cmeans.model import CMeans
from gapmeans.estimators.base import State
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.cmeans import FuzzyCMeans
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.mixture import em
from gapmeans.mixture.blend import Blend, Voter
from gapmeans.mixture.covariances import Diagonal, Full, LowRank
from gapmeans.mixture.model import Filling, Mixture
from gapmeans.mixture.relations import Relations
from gapmeans.preprocessing.chain import Preprocessing
from gapmeans.preprocessing.completion import Completer
from gapmeans.profiles.shapes import Shapes
from gapmeans.store.columns import SavedScaler, WithColumns
from gapmeans.store.fields import (
    Finite,
    Flags,
    Floats,
    Integers,
    Number,
    Record,
    check_shapes,
    require,
)
from gapmeans.store.restatements import Restatements
from gapmeans.transforms.coding import Coding
from gapmeans.transforms.logarithm import LogScale
from gapmeans.transforms.missingness import MissingnessModel, Transform

Positive = Annotated[FiniteFloat, Field(gt=0)]
_DIGITS = 2.0**52
"""A number that is this many times another leaves no digit of it in their sum."""


class _Diagonal(Record):
    target = Diagonal
    variances: Finite

    def check(self, count: int, width: int) -> None:
        check_shapes(self, (count, width), "variances")
        require((self.variances > 0).all(), "variances must be positive")


class _Full(Record):
    target = Full
    matrices: Finite

    def check(self, count: int, width: int) -> None:
        check_shapes(self, (count, width, width), "matrices")
        skew = np.abs(self.matrices - self.matrices.transpose(0, 2, 1)).max(initial=0)
        require(skew <= 1e-6 * np.abs(self.matrices).max(initial=0), "matrices must be symmetric")
        np.linalg.cholesky(self.matrices)  # Raises a ValueError unless positive definite.


class _LowRank(Record):
    target = LowRank
    loadings: Finite
    noise: Finite
    factors: Finite

    def check(self, count: int, width: int) -> None:
        rank = max(self.loadings.size // max(width, 1), 1)
        check_shapes(self, (width, rank), "loadings")
        check_shapes(self, (width,), "noise")
        require((self.noise > 0).all(), "noise must be positive")
        loadings = np.abs(self.loadings).max(axis=1, initial=0)
        require((loadings / _DIGITS < np.sqrt(self.noise)).all(), "noise is lost beside loadings")
        _Full(matrices=self.factors).check(1 if self.factors.size == rank**2 else count, rank)


class SavedMixtureParams(Record):
    target = em.Params
    shares: Finite
    centres: Finite
    scales: _Full | _Diagonal | _LowRank
    probabilities: Finite
    sizes: Integers
    dof: Annotated[FiniteFloat, Field(gt=2, lt=_DIGITS)]
    background: Annotated[float, Field(ge=0, lt=1)]
    clusters: Integers | None = None

    def check(self, count: int | None, width: int, sizes: np.ndarray) -> None:
        """`count` is that of the clusters, or None for any."""
        if self.clusters is not None:
            check_shapes(self, (self.shares.size,), "clusters")
            found = np.unique(self.clusters).tolist()
            require(found == [*range(count or max(len(found), 1))], "clusters is wrong")
        if self.clusters is not None or count is None:
            count = max(self.shares.size, 1)
        check_shapes(self, (count,), "shares")
        check_shapes(self, (count, width), "centres")
        check_shapes(self, (count, int(sizes.sum())), "probabilities")
        self.scales.check(count, width)
        require(np.array_equal(self.sizes, sizes), "sizes does not match the columns")
        whole = (self.shares > 0).all() and abs(self.shares.sum() - 1) < 1e-6
        require(whole, "shares must be positive and sum to 1")
        require(
            ((self.probabilities > 0) & (self.probabilities <= 1)).all(),
            "probabilities is out of range",
        )


class _LogScale(Record):
    target = LogScale
    columns: Integers
    sign: Finite
    origin: Finite
    least: Finite
    most: Finite
    offset: Finite
    spread: Finite

    def check(self, width: int) -> None:
        check_shapes(self, (self.columns.size,), *type(self).model_fields)
        require(((self.columns >= 0) & (self.columns < width)).all(), "log_scale.columns is wrong")
        require(
            (
                (self.origin < self.least)
                & (self.least < self.most)
                & (self.spread > 0)
                & (abs(self.sign) == 1)
            ).all(),
            "log_scale is out of range",
        )


class _MissingnessModel(Record):
    target = MissingnessModel
    columns: Integers
    cut: Finite
    blur: Finite
    floor: Finite

    def check(self, width: int) -> None:
        check_shapes(self, (self.columns.size,), *type(self).model_fields)
        require(((self.columns >= 0) & (self.columns < width)).all(), "low_gaps.columns is wrong")
        require(((self.blur > 0) & (self.floor > 0) & (self.floor < 1)).all(), "low_gaps is wrong")


class SavedTransform(Record):
    target = Transform
    log_scale: _LogScale
    low_gaps: _MissingnessModel

    def check(self, width: int) -> None:
        self.log_scale.check(width)
        self.low_gaps.check(width)


class SavedSupport(Record):
    target = Support
    limits: Floats
    heaps: Floats


class _Relations(Record):
    target = Relations
    population: SavedMixtureParams
    levels: Integers
    slopes: Finite
    intercepts: Finite
    shifts: Finite
    models: Annotated[tuple[SavedMixtureParams, ...], Field(min_length=1)]

    def check(self, width: int, sizes: np.ndarray) -> None:
        count, total = self.levels.size, int(sizes.sum())
        check_shapes(self, (count,), "levels")
        require(np.isin(self.levels, np.arange(total)).all(), "levels is out of range")
        check_shapes(self, (width + count, count), "slopes")
        check_shapes(self, (total,), "intercepts")
        check_shapes(self, (count, width), "shifts")
        self.population.check(1, width, sizes)
        for model in self.models:
            model.check(None, width, sizes)


class _Filling(Record):
    target = Filling
    transform: SavedTransform
    models: Annotated[tuple[SavedMixtureParams, ...], Field(min_length=1)]
    stretch: Finite
    support: SavedSupport
    doubts: _MissingnessModel
    reach: Floats | None
    relations: _Relations | None = None

    def check(self, width: int, sizes: np.ndarray) -> None:
        if self.relations:
            self.relations.check(width, sizes)
        self.transform.check(width)
        self.doubts.check(width)
        if self.reach is not None:
            check_shapes(self, (2, width), "reach")
        check_shapes(self, (width,), "stretch")
        check_shapes(self.support, (2, width), "limits", "heaps")
        require((self.stretch > 0).all(), "stretch must be positive")
        require(np.less(*self.support.limits).all(), "limits must rise")
        for model in self.models:
            model.check(None, width, sizes)


class _Voter(Record):
    target = Voter
    slopes: Finite
    intercepts: Finite
    classes: Integers


class _Blend(Record):
    target = Blend
    population: SavedMixtureParams
    voters: tuple[_Voter, ...]

    def check(self, count: int, width: int, sizes: np.ndarray) -> None:
        self.population.check(1, width, sizes)
        for voter in self.voters:
            scores = max(voter.classes.size, 1)
            check_shapes(voter, (scores,), "classes", "intercepts")
            check_shapes(voter, (scores, width + int(sizes.sum())), "slopes")
            require(np.isin(voter.classes, np.arange(count)).all(), "classes is out of range")


class _Mixture(Record):
    target = Mixture
    structure: str
    transform: SavedTransform
    importances: Finite
    params: SavedMixtureParams
    rest: SavedMixtureParams | None
    temperature: Positive
    cutoffs: Finite
    filling: _Filling
    surprise: Positive | None
    surprise_rows: Positive | None
    blend: _Blend | None = None

    def check(self, scaler: SavedScaler) -> None:
        width, sizes = int(scaler.used.sum()), scaler.sizes[scaler.sizes > 0]
        check_shapes(self, (width + len(sizes),), "importances")
        numbers, others = np.split((self.importances > 0) | (self.rest is None), [width])
        self.params.check(self.cutoffs.size, int(numbers.sum()), sizes[others])
        if self.blend:
            self.blend.check(self.cutoffs.size, int(numbers.sum()), sizes[others])
        if self.rest:
            self.rest.check(1, int((~numbers).sum()), sizes[~others])
        self.transform.check(width)
        self.filling.check(width, sizes)


class _Completer(Record):
    target = Completer
    scaler: SavedScaler
    mixture: _Mixture


class _Shapes(Record):
    target = Shapes
    centres: Finite
    shares: Finite

    def check(self, scaler: SavedScaler) -> None:
        require(scaler.profiles, "only profiles have shapes")
        check_shapes(self, (self.shares.size - 1, scaler.used.size), "centres")
        require(self.shares.ndim == 1 and (self.shares > 0).all(), "shares must be positive")


class _Preprocessing(WithColumns):
    target = staticmethod(
        lambda schema, restatements, **own: Preprocessing(Coding(schema, restatements), **own)
    )
    restatements: Restatements
    scaler: SavedScaler
    takes_bounds: bool
    completer: _Completer | None
    shapes: _Shapes | None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for own in self.restatements:
            own.check(self.saved_schema())
        inner = Coding(self.saved_schema(), tuple(r.restored() for r in self.restatements)).inner
        self.scaler.check_suits(inner)
        if self.shapes:
            self.shapes.check(self.scaler)
        if self.completer:
            self.completer.scaler.check_suits(inner)
            self.completer.mixture.check(self.completer.scaler)
        return self


class _Choices(Record):
    target = rules.Choices
    m: FiniteFloat
    distance: str
    missing: str
    membership: str
    supervision: str | None
    beta: FiniteFloat
    sigma: Annotated[float, Field(gt=1e-154, lt=1e154)]  # It is squared.
    alpha: FiniteFloat
    safeguards: bool
    rounds: Annotated[int, Field(ge=1, le=10_000)]


class _CMeansParams(Record):
    target = rules.Params
    centres: Finite
    weights: Finite | None
    bandwidths: Finite | None
    noise: Positive | None
    covariances: _Full | _Diagonal | None


class _CMeans(Record):
    target = CMeans
    choices: _Choices
    params: _CMeansParams
    cutoffs: Finite

    def check(self, scaler: SavedScaler) -> None:
        choices, params = self.choices.restored(), self.params
        FuzzyCMeans(**choices.settings()).check_settings()
        shape = (self.cutoffs.size, int(scaler.used.sum() + scaler.sizes.sum()))
        check_shapes(params, shape, "centres")
        needed = {
            "weights": choices.weighted,
            "bandwidths": choices.membership == "possibilistic",
            "noise": choices.membership == "noise",
            "covariances": choices.distance == "gustafson-kessel",
        }
        for name, wanted in needed.items():
            require(
                (getattr(params, name) is not None) == wanted, f"{name} does not suit the method"
            )
        if params.weights is not None:
            check_shapes(params, shape, "weights")
            require((params.weights >= 0).all(), "weights cannot be negative")
        if params.bandwidths is not None:
            check_shapes(params, shape[:1], "bandwidths")
            require((params.bandwidths > 0).all(), "bandwidths must be positive")
        if params.covariances is not None:
            params.covariances.check(*shape)


_Plain = bool | int | FiniteFloat | str
_Setting = _Plain | list[_Plain] | list[list[FiniteFloat]] | dict[str, str | FiniteFloat] | None


class _Estimator(Record):
    target = State
    settings: dict[str, _Setting]
    preprocessing: _Preprocessing
    classes: list[str]
    unseen: Flags | None
    objective: Number
    n_iter: int
    converged: bool
    log_likelihood: Number
    kind: str
    model: _Mixture | _CMeans
    tails: Floats | None

    @property
    def count(self) -> int:
        """The number of clusters."""
        return self.model.cutoffs.size

    @model_validator(mode="after")
    def _check(self) -> Self:
        _ESTIMATORS[self.kind]().set_params(**self.settings).check_settings()
        check_shapes(self.model, (max(self.count, 1),), "cutoffs")
        require((self.model.cutoffs > 0).all(), "cutoffs must be positive")
        require(len(set(self.classes)) == len(self.classes) <= self.count, "too many classes")
        require(self.settings.get("supervision") or not self.classes, "classes need supervision")
        chain = self.preprocessing
        require(chain.takes_bounds == (self.kind == "mixture"), "takes_bounds does not suit it")
        if self.unseen is not None:
            check_shapes(self, (self.count, len(chain.columns)), "unseen")
        if self.tails is not None:
            check_shapes(self, (2, len(chain.saved_schema().numeric)), "tails")
        self.model.check(chain.scaler)
        return self

    def fitted(self) -> BatchClusterer:
        """The estimator, without the results for its training rows."""
        return _ESTIMATORS[self.kind].from_state(self.restored())


class _MixtureEstimator(_Estimator):
    kind: Literal["mixture"]
    model: _Mixture


class _CMeansEstimator(_Estimator):
    kind: Literal["c-means"]
    model: _CMeans


SavedEstimator = Annotated[_MixtureEstimator | _CMeansEstimator, Field(discriminator="kind")]
_ESTIMATORS: dict[str, type[BatchClusterer]] = {"mixture": FuzzyMixture, "c-means": FuzzyCMeans}
