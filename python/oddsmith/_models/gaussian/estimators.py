"""Classifiers that model each class as a normal distribution."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._base.sklearn_compat import wrap_transform_output
from oddsmith._base.training import TrainingSet
from oddsmith._data.table_checks import check_missing_categories
from oddsmith._models.boundary import check_matrix_size
from oddsmith._models.gaussian.base import Divisor, GaussianClassifier, Priors
from oddsmith._models.gaussian.batch import Batch
from oddsmith._models.linear.fit import apply_binary_contrast
from oddsmith._utils.parameters import check_choice, check_number


class DiscriminantAnalysis(GaussianClassifier):
    """A Gaussian classifier with full covariances."""

    def __init__(
        self,
        *,
        priors: Priors = None,
        shrinkage: float | Literal["auto"] | None = None,
        covariance: Divisor = "unbiased",
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.covariance = covariance

    def _check_shrinkage(self) -> float | Literal["auto"] | None:
        if self.shrinkage is None or isinstance(self.shrinkage, str):
            return check_choice("shrinkage, if not a number,", self.shrinkage, None, "auto")
        return check_number("shrinkage", self.shrinkage, 0, 1, "(]")


class LDA(DiscriminantAnalysis):
    """Linear discriminant analysis: normal classes with a common covariance.

    Constant columns are ignored. Without shrinkage, collinear columns are projected onto the span
    of the training rows.

    Parameters
    ----------
    priors : array-like of shape (n_classes,) or mapping, optional
        The prior probabilities, in the order of the sorted classes or by label. By default, the
        class frequencies.
    shrinkage : float or "auto", optional
        An intensity s in (0, 1], which replaces the covariance S by (1 - s) S + s diag(S). "auto"
        uses the Ledoit-Wolf estimate of s. By default, there is no shrinkage.
    covariance : {"unbiased", "mle"}, default "unbiased"
        The divisor of the pooled covariance: n_samples - n_classes, as in R's MASS, or n_samples.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    priors_ : ndarray of shape (n_classes,)
        The prior probability of each class.
    means_ : ndarray of shape (n_classes, n_features)
        The class means.
    covariance_ : ndarray of shape (n_features, n_features)
        The pooled covariance, after any shrinkage.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        The coefficients of each class's linear score or, for two classes, of the log odds.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The intercept for each row of `coef_`.
    n_parameters_ : int
        The number of estimated parameters.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names seen in `fit`, if there were any.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). The Elements of Statistical Learning, 2nd
    edition, section 4.3. Springer.

    Ledoit, O. and Wolf, M. (2004). A well-conditioned estimator for large-dimensional covariance
    matrices. Journal of Multivariate Analysis, 88(2), 365-411.

    Examples
    --------
    >>> model = od.LDA().fit([[0], [1], [2], [3], [4], [5]], [0, 0, 0, 1, 1, 1])
    >>> model.predict_proba([[3]]).round(3)
    array([[0.182, 0.818]])
    """

    _scatter_type = core.ScatterType.POOLED

    @property
    def covariance_(self) -> np.ndarray:
        """The pooled covariance after any shrinkage, of shape (n_features, n_features)."""
        return self._fitted.compute_covariance(0)

    @property
    def coef_(self) -> np.ndarray:
        """The coefficients of each class's linear score or, for two classes, of the log odds."""
        return apply_binary_contrast(self._fitted.core_classifier.compute_coefficients())

    @property
    def intercept_(self) -> np.ndarray:
        """The intercept for each row of `coef_`."""
        return apply_binary_contrast(self._fitted.core_classifier.compute_intercepts())

    def transform(self, X: ArrayLike) -> Any:
        """Project rows onto the discriminant axes, in descending order of class separation.

        There are at most n_classes - 1 axes, and no more than the independent columns. The
        coordinates are centered on the prior-weighted mean, and their within-class covariance is
        the identity.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. The columns of a frame are matched by name to those seen in `fit`.

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_components)
            The discriminant coordinates. `set_output` selects the type.

        Raises
        ------
        NotFittedError
            If the estimator is not fitted.
        DataError
            If `X` lacks a fitted column or contains a missing or infinite value.
        """
        fit = self._fitted
        coordinates = fit.predict_values(fit.projection_plan, X, self, core.Link.IDENTITY)
        return wrap_transform_output(self, coordinates, X)

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Any:
        """Fit the model, and project the same rows onto the discriminant axes.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features, which must be numeric and finite.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), optional
            A non-negative weight for each row. An integer weight acts as a repeat count.

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_components)
            The discriminant coordinates. `set_output` selects the type.

        Raises
        ------
        ValueError
            If a parameter of the estimator is invalid.
        DataError
            If `X`, `y` or `sample_weight` is invalid, a covariance is singular, or outliers make
            columns look collinear.
        """
        return self.fit(X, y, sample_weight).transform(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the columns of `transform`.

        Parameters
        ----------
        input_features : array-like of shape (n_features,), optional
            The input column names. They are only checked against those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_components,)
            The strings "lda0", "lda1" and so on.

        Raises
        ------
        NotFittedError
            If the estimator is not fitted.
        ValueError
            If `input_features` does not match the columns seen in `fit`.
        """
        fit = self._fitted
        if input_features is not None:
            input_names = np.asarray(input_features, object)
            fitted_names = getattr(self, "feature_names_in_", None)
            if fitted_names is not None and input_names.tolist() != fitted_names.tolist():
                raise ValueError("input_features is not equal to feature_names_in_.")
            if input_names.shape != (fit.feature_count,):
                raise ValueError(f"input_features should have length equal to {fit.feature_count}.")
        component_count = fit.projection_plan.output_count
        return np.fromiter((f"lda{index}" for index in range(component_count)), object)

    def set_output(
        self, *, transform: Literal["default", "pandas", "polars"] | None = None
    ) -> Self:
        """Select the type that `transform` and `fit_transform` return, as in scikit-learn.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            "default" selects an array, and the others a data frame. None keeps the current setting.

        Returns
        -------
        self
            This estimator.
        """
        if check_choice("transform", transform, None, "default", "pandas", "polars"):
            self._sklearn_output_config = {"transform": transform}
        return self


class QDA(DiscriminantAnalysis):
    """Quadratic discriminant analysis: normal classes with separate covariances.

    Constant columns are ignored. Without shrinkage, collinear columns are projected onto the span
    of the training rows.

    Parameters
    ----------
    priors : array-like of shape (n_classes,) or mapping, optional
        The prior probabilities, in the order of the sorted classes or by label. By default, the
        class frequencies.
    shrinkage : float or "auto", optional
        An intensity s in (0, 1], which replaces each covariance S by (1 - s) S + s diag(S). For a
        class of n rows and p columns, s is raised to at least 1 - n / 2p. "auto" uses the
        Ledoit-Wolf estimate for each class. By default, there is no shrinkage.
    covariance : {"unbiased", "mle"}, default "unbiased"
        The divisor for a class of n rows: n - 1, as in R's MASS, or n.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    priors_ : ndarray of shape (n_classes,)
        The prior probability of each class.
    means_ : ndarray of shape (n_classes, n_features)
        The class means.
    covariance_ : ndarray of shape (n_classes, n_features, n_features)
        The covariance of each class, after any shrinkage.
    n_parameters_ : int
        The number of estimated parameters.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names seen in `fit`, if there were any.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). The Elements of Statistical Learning, 2nd
    edition, section 4.3. Springer.

    Ledoit, O. and Wolf, M. (2004). A well-conditioned estimator for large-dimensional covariance
    matrices. Journal of Multivariate Analysis, 88(2), 365-411.

    Examples
    --------
    >>> model = od.QDA().fit([[-1], [0], [1], [-9], [0], [9]], list("aaabbb"))
    >>> model.predict([[-5], [0], [5]]).tolist()
    ['b', 'a', 'b']
    """

    _scatter_type = core.ScatterType.PER_CLASS

    @property
    def covariance_(self) -> np.ndarray:
        """The covariances after any shrinkage, of shape (n_classes, n_features, n_features)."""
        fit = self._fitted
        covariances = [fit.compute_covariance(k) for k in range(len(fit.classes))]
        return fit.mask_empty_classes(np.stack(covariances))


class NaiveBayes(GaussianClassifier):
    """Naive Bayes: within a class, the columns are independent, and normal or categorical.

    Variances are not smoothed. One that is exactly zero is replaced by the column's overall
    variance divided by the class's row count. A column that is constant over all rows is ignored.

    The text and category columns of a frame are categorical. The probability of a level in a class
    is (level weight + alpha) / (class weight + alpha * number of levels). A level that `fit` did
    not see has no effect on the prediction.

    Parameters
    ----------
    priors : array-like of shape (n_classes,) or mapping, optional
        The prior probabilities, in the order of the sorted classes or by label. By default, the
        class frequencies.
    covariance : {"unbiased", "mle"}, default "unbiased"
        The divisor of the variances for a class of n rows: n - 1, as in R's e1071, or n.
    alpha : float, default 1.0
        The non-negative pseudocount of Laplace smoothing. It has no effect on numeric columns.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    priors_ : ndarray of shape (n_classes,)
        The prior probability of each class.
    means_ : ndarray of shape (n_classes, n_features)
        The class means.
    var_ : ndarray of shape (n_classes, n_features)
        The class variances. Like `means_`, it is NaN for a categorical column.
    theta_, class_prior_ : ndarray
        scikit-learn's names for `means_` and `priors_`.
    n_parameters_ : int
        The number of estimated parameters.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names seen in `fit`, if there were any.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). The Elements of Statistical Learning, 2nd
    edition, section 6.6.3. Springer.

    Examples
    --------
    >>> model = od.NaiveBayes().fit([[0], [1], [2], [3], [4], [5]], [0, 0, 0, 1, 1, 1])
    >>> model.predict_log_proba([[100]]).round(1)[0, 0].item()
    -292.5
    """

    _scatter_type = core.ScatterType.DIAGONAL

    def __init__(
        self, *, priors: Priors = None, covariance: Divisor = "unbiased", alpha: float = 1.0
    ) -> None:
        self.priors = priors
        self.covariance = covariance
        self.alpha = alpha

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the priors, means, variances and level probabilities.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features, without missing or infinite values. A frame may have text and category
            columns.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), optional
            A non-negative weight for each row. An integer weight acts as a repeat count.

        Returns
        -------
        self
            This estimator.

        Raises
        ------
        ValueError
            If a parameter of the estimator is invalid.
        DataError
            If `X`, `y` or `sample_weight` is invalid.
        """
        training = TrainingSet(self, X, y, sample_weight)
        table = training.table
        labels = training.labels
        class_count = len(labels.classes)
        check_missing_categories(table)
        level_weights = {}
        for column, levels in table.levels.items():
            # The model has one more level, for unseen values.
            check_matrix_size(
                (len(levels) + 1) * class_count, f"The counts of {table.format_label(column)}"
            )
            level_weights[column] = core.sum_level_weights(
                ([table.get_column(column)], labels.codes, training.weights),
                level_count=len(levels),
                class_count=class_count,
            )
            # The normal densities ignore a constant column.
            table = table.replace_codes(column, np.broadcast_to(0.0, table.row_count))
        batch = Batch(table, labels.codes, training.weights)
        fit = self._accumulate(batch, labels.classes, None, has_fixed_classes=False)
        fit = replace(
            fit, levels=table.levels, level_weights=level_weights, alpha=float(self.alpha)
        )
        fit.model  # noqa: B018 - invalid priors raise here, not at first use
        self._fit = fit
        return self

    @property
    def var_(self) -> np.ndarray:
        """The class variances, of shape (n_classes, n_features). NaN for a categorical column."""
        fit = self._fitted
        return fit.mask_categorical_columns(fit.mask_empty_classes(fit.compute_covariance(0)))

    # scikit-learn's names for the same attributes.
    theta_ = GaussianClassifier.means_
    class_prior_ = GaussianClassifier.priors_

    def _check_extra_parameters(self) -> None:
        check_number("alpha", self.alpha, 0, math.inf, "[)")
