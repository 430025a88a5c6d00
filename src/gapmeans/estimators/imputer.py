"""`ClusterImputer`: a clusterer as a step that fills gaps."""

from typing import Any, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gapmeans.estimators.mixture import FuzzyMixture


class ClusterImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills gaps from a clustering, for pipelines. A frame comes back as the same kind of frame.

    Parameters
    ----------
    estimator : a gapmeans estimator, or None for `FuzzyMixture(random_state=0)`
        A clone of it is fitted, and kept as `estimator_`.
    """

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the clusterer. It sees `y` only if it has supervision."""
        unfitted = FuzzyMixture(random_state=0) if self.estimator is None else clone(self.estimator)
        self.estimator_ = unfitted.fit(X, y)
        self.n_features_in_ = self.estimator_.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(self.estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.estimator_.feature_names_in_
        return self

    def transform(self, X: Any) -> Any:
        """X with its gaps filled."""
        check_is_fitted(self)
        return self.estimator_.impute(X)
