"""The base classes of classifiers: label validation and the prediction methods."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._base.estimator import FitT, FittableEstimator
from oddsmith._base.fit import Fit
from oddsmith._base.sklearn_compat import (
    MetadataRoutingMixin,
    get_sklearn_compatible_type,
    make_classifier_tags,
)
from oddsmith._data.alignment import are_positional_names
from oddsmith._data.labels import Labels, check_discrete_labels, encode_labels, find_class_index
from oddsmith._data.text_levels import check_label_spelling
from oddsmith._data.validation import check_lengths
from oddsmith._metrics.confusion_matrix import tabulate
from oddsmith.errors import DataConversionWarning, DataError


class Predictor(FittableEstimator[FitT], MetadataRoutingMixin):
    """An estimator that predicts labels from features."""

    @property
    def classes_(self) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: ArrayLike) -> np.ndarray:
        raise NotImplementedError

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the accuracy of `predict`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. The columns of a frame are matched by name to those seen in `fit`.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), optional
            A non-negative weight for each row.

        Returns
        -------
        float
            The weighted fraction of rows that are predicted correctly.

        Raises
        ------
        NotFittedError
            If the estimator is not fitted.
        DataError
            If `X`, `y` or `sample_weight` is invalid, or their lengths differ.
        """
        predicted = self.predict(X)
        true_labels = self._encode_target(len(predicted), y, self.classes_.tolist())
        return tabulate(true_labels, encode_labels("X", predicted), None, sample_weight).accuracy

    def _encode_target(self, row_count: int, y: Any, known_classes: Collection[Any] = ()) -> Labels:
        if y is None:
            name = type(self).__name__
            raise DataError(f"{name} requires y to be passed, but the target y is None.")
        labels = encode_labels("y", y)
        if len(getattr(y, "shape", ())) == 2:
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warnings.warn(message, get_sklearn_compatible_type(DataConversionWarning), stacklevel=3)
        check_lengths("X", row_count, "y", len(labels.codes))
        check_discrete_labels("y", labels, "Classes must be integers or strings: bin or convert y.")
        check_label_spelling("y", labels.classes, y, known_classes)
        return labels


F = TypeVar("F", bound=Fit)


class Classifier(Predictor[F]):
    """A model of the probability of each class."""

    _allows_nan = False

    @property
    def classes_(self) -> np.ndarray:
        """The sorted class labels, in the order of the columns of `predict_proba`."""
        return self._fitted.classes

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return self._fitted.feature_count

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The column names seen in `fit`. The attribute is absent if there were none."""
        if (names := self._fitted.feature_names) is None or are_positional_names(names):
            raise AttributeError("The model was fitted on columns without names.")
        return np.fromiter(names, object)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. The columns of a frame are matched by name to those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.

        Raises
        ------
        NotFittedError
            If the estimator is not fitted.
        DataError
            If `X` lacks a fitted column or contains a value that the model does not accept.
        """
        fit = self._fitted
        return fit.predict_values(fit.plan, X, self, core.Link.PROBABILITIES)

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Predict log probabilities, accurate even where `predict_proba` rounds to 0 or 1.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. The columns of a frame are matched by name to those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.

        Raises
        ------
        NotFittedError
            If the estimator is not fitted.
        DataError
            If `X` lacks a fitted column or contains a value that the model does not accept.
        """
        fit = self._fitted
        return fit.predict_values(fit.plan, X, self, core.Link.LOG_PROBABILITIES)

    def probability(self, X: ArrayLike, label: Any) -> np.ndarray:
        """Predict the probability of one class.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. The columns of a frame are matched by name to those seen in `fit`.
        label : object
            One of `classes_`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The column of `predict_proba` for `label`.

        Raises
        ------
        NotFittedError
            If the estimator is not fitted.
        DataError
            If `label` is not a class, or `X` lacks a fitted column or contains an invalid value.
        """
        fit = self._fitted
        class_index = find_class_index(label, fit.classes)
        return fit.predict_values(fit.plan, X, self, core.Link.PROBABILITIES, class_index)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the most probable class.

        With two classes, that is the second if its probability is at least 0.5. With more, a tie
        goes to the first.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. The columns of a frame are matched by name to those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.

        Raises
        ------
        NotFittedError
            If the estimator is not fitted.
        DataError
            If `X` lacks a fitted column or contains a value that the model does not accept.
        """
        fit = self._fitted
        return fit.predict_labels(fit.plan, X, self)

    def __sklearn_tags__(self) -> Any:
        return make_classifier_tags(
            transforms=hasattr(self, "transform"), allow_nan=self._allows_nan
        )
