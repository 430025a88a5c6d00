"""`ClusterImputer`: a clusterer as a step that fills gaps."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gapmeans.data.dataset import column_labels
from gapmeans.data.schema import Schema
from gapmeans.errors import InputError
from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.mixture import FuzzyMixture


class ClusterImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills gaps from a clustering, for pipelines. A frame comes back as the same kind of frame.

    Parameters
    ----------
    estimator : a gapmeans estimator, or None for `FuzzyMixture(random_state=0)`
        A clone of it is fitted, and kept as `estimator_`.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> X = gm.mask_at_random(load_iris().data, 0.1, random_state=0)
    >>> bool(np.isnan(gm.ClusterImputer().fit_transform(X)).any())
    False
    """

    def __init__(self, estimator: Clusterer | None = None) -> None:
        self.estimator = estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the clusterer. It sees `y` only if it has supervision.

        `sample_weight` is as in `FuzzyMixture.fit`, and needs a batch method.
        """
        unfitted: Clusterer
        unfitted = FuzzyMixture(random_state=0) if self.estimator is None else clone(self.estimator)
        if sample_weight is None:
            self.estimator_: Clusterer = unfitted.fit(X, y)
        elif isinstance(unfitted, BatchClusterer):
            self.estimator_ = unfitted.fit(X, y, sample_weight)
        else:
            raise InputError(f"{type(unfitted).__name__} takes no weights. Use a batch method.")
        self.n_features_in_ = self.estimator_.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        self._columns = Schema.of(column_labels(X), (None,) * self.n_features_in_)
        if (names := self._columns.feature_names) is not None:
            self.feature_names_in_ = names
        return self

    def transform(self, X: Any) -> Any:
        """The columns of the fit, in its order, with their gaps filled."""
        check_is_fitted(self)
        return self.estimator_.impute(self._columns.arrange(X))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """The columns' names as text, or x0, x1 and so on if they had none."""
        numbered, names = super().get_feature_names_out(input_features), self._columns.names
        if input_features is not None or not names or names == tuple(range(len(names))):
            return numbered
        return np.array([str(name) for name in names], object)
