"""The estimator that scores with the fitted values of a model from another library."""

from __future__ import annotations

from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from oddsmith._base.classifier import Classifier
from oddsmith._base.fit import Fit
from oddsmith._base.sklearn_compat import make_classifier_tags
from oddsmith.errors import DataError


class ImportedModel(Classifier[Fit]):
    """Score with a model from `from_sklearn`, which cannot be fitted again.

    It predicts, saves and pickles like any other classifier. Create it with `from_sklearn`.

    Parameters
    ----------
    source : str
        The class name of the source model, such as "RandomForestClassifier".

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels of the source model.
    n_features_in_ : int
        The number of features of the source model.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names of the source model, if it had any.
    """

    # False in a version 1 file, whose two-class ties go to the second class.
    _matches_source_ties = True
    # The class priors of the source model, if it has any.
    _priors: np.ndarray | None = None

    def __init__(self, source: str) -> None:
        self.source = source

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the label that the source model would: at a tie, the first class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            The label of each row's most probable class.

        Raises
        ------
        DataError
            If the columns of `X` differ from the model's, or contain an invalid value.
        """
        fit = self._fitted
        plan = fit.first_class_plan if self._matches_source_ties else fit.plan
        return fit.predict_labels(plan, X, self)

    def fit(self, X: object, y: object, sample_weight: object = None) -> NoReturn:
        """Raise an error, because only the fitted values were imported.

        Parameters
        ----------
        X : object
            Ignored.
        y : object
            Ignored.
        sample_weight : object, default None
            Ignored.

        Raises
        ------
        ValueError
            Always.
        """
        raise ValueError(
            f"An imported {self.source} cannot be fitted again. Fit the source model and convert "
            'it with from_sklearn, or set cv="prefit" in a DecisionRule.'
        )

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        return make_classifier_tags(transforms=False, allow_nan=self._accepts_missing_values())

    def _accepts_missing_values(self) -> bool:
        """Return whether every column may be NaN, which in a pipeline depends on all steps."""
        if self._fit is None:
            return False
        try:
            self.predict_proba(np.full((1, self.n_features_in_), np.nan, object))
        except DataError:
            return False
        return True
