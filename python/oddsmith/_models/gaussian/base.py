"""The base class of LDA, QDA and naive Bayes, which accumulates rows into class moments."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._base.classifier import Classifier
from oddsmith._data.arrays import to_weight_vector
from oddsmith._data.labels import (
    check_discrete_labels,
    encode_labels,
    find_label_indices,
    merge_classes,
    to_label_keys,
)
from oddsmith._data.reader import read_training_table
from oddsmith._data.tables import Table
from oddsmith._data.validation import format_values
from oddsmith._models.boundary import Boundary, check_boundary, check_coefficients
from oddsmith._models.gaussian.batch import Batch
from oddsmith._models.gaussian.collinearity import check_batch, complete_fit
from oddsmith._models.gaussian.fit import (
    GaussianFit,
    check_covariance_size,
    count_covariance_matrices,
)
from oddsmith._utils.parameters import check_choice, check_class_proportions, is_sequence
from oddsmith.errors import DataError

Priors = ArrayLike | Mapping[Any, float] | None
Divisor = Literal["unbiased", "mle"]

# With fewer columns, a dense covariance takes under 32 kB, and is no slower than its factor.
MIN_FACTORED_COLUMNS = 64
# Above this magnitude, the coefficient of a column's square in a boundary rounds to 0.
MAX_QUADRATIC_MAGNITUDE = 1e153
# A column's squares have one scale, at which those of a class this much smaller underflow.
MIN_CLASS_SCALE_RATIO = 1e-150
# The class scales are checked only if some value exceeds this magnitude.
MAX_UNCHECKED_MAGNITUDE = 1e100


class GaussianClassifier(Classifier[GaussianFit]):
    """A classifier whose posterior is proportional to the prior times a normal density."""

    _scatter_type: ClassVar[core.ScatterType]
    priors: Priors
    covariance: Divisor

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the priors, means and covariances.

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
        self
            This estimator.

        Raises
        ------
        ValueError
            If a parameter of the estimator is invalid.
        DataError
            If `X`, `y` or `sample_weight` is invalid, a covariance is singular, or outliers make
            columns look collinear.
        """
        table = read_training_table("X", X)
        labels = self._encode_target(table.row_count, y)
        batch = Batch(table, labels.codes, to_weight_vector(sample_weight, "X", table.row_count))
        fit = self._accumulate(batch, labels.classes, None, has_fixed_classes=False)
        self._fit = complete_fit(fit, batch.reduce)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows to those of earlier calls of `fit` or `partial_fit`.

        The result equals one `fit` on all the rows, up to rounding. If a covariance is still
        singular, the error is raised when the model is first used.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features, which must be numeric and finite.
        y : array-like of shape (n_samples,)
            The class labels.
        classes : array-like of shape (n_classes,), optional
            All the class labels. After it is passed once, any other label is an error. By default,
            new classes are added as they appear.
        sample_weight : array-like of shape (n_samples,), optional
            A non-negative weight for each row. An integer weight acts as a repeat count.

        Returns
        -------
        self
            This estimator.

        Raises
        ------
        ValueError
            If `shrinkage` is "auto", or `classes` differs from that of an earlier call.
        DataError
            If `X`, `y` or `sample_weight` is invalid, `y` has a label outside `classes`, or a later
            batch has nearly collinear columns that the first batch did not have.
        """
        if self._check_shrinkage() == "auto":
            raise ValueError(
                'partial_fit cannot use shrinkage="auto", which requires all rows at once. Set '
                "shrinkage to a number, or use fit."
            )
        while True:
            previous = self._fit
            updated = self._extend_fit(previous, X, y, classes, sample_weight)
            # Retry if another thread has added rows in the meantime, so that they are not lost.
            if self._fit is previous:
                self._fit = updated
                return self

    def _extend_fit(
        self, previous: GaussianFit | None, X: Any, y: Any, classes: Any, sample_weight: Any
    ) -> GaussianFit:
        """Return `previous` with the arguments of one `partial_fit` call added."""
        if previous is None:
            table = read_training_table("X", X)
            labels = self._encode_target(table.row_count, y)
            seen_classes = labels.classes
        else:
            previous.check_numeric_features("partial_fit")
            table = previous.read_features(X, self)
            labels = self._encode_target(table.row_count, y, previous.classes.tolist())
            seen_classes = merge_classes("y", previous.classes, labels.classes)
        fixed_classes = _resolve_fixed_classes(classes, seen_classes, previous)
        labels = labels.extend_classes(seen_classes if fixed_classes is None else fixed_classes)
        batch = Batch(table, labels.codes, to_weight_vector(sample_weight, "X", table.row_count))
        fit = self._accumulate(
            batch, labels.classes, previous, has_fixed_classes=fixed_classes is not None
        )
        return check_batch(fit, batch, previous) if fit.requires_full_rank else fit

    def set_partial_fit_request(self, **requests: bool | str | None) -> Self:
        """Request metadata for `partial_fit` from a scikit-learn meta-estimator.

        Parameters
        ----------
        **requests : bool, str or None
            For example, `sample_weight=True` routes the weights to `partial_fit`. A string is an
            alias.

        Returns
        -------
        self
            This estimator.

        Raises
        ------
        TypeError
            If `partial_fit` has no such parameter.
        """
        return self._set_requests("partial_fit", requests)

    @property
    def priors_(self) -> np.ndarray:
        """The prior probability of each class, of shape (n_classes,)."""
        return self._fitted.priors

    @property
    def means_(self) -> np.ndarray:
        """The class means, of shape (n_classes, n_features). NaN for a categorical column."""
        fit = self._fitted
        return fit.mask_categorical_columns(fit.mask_empty_classes(fit.moments.compute_means()))

    @property
    def n_parameters_(self) -> int:
        """The number of estimated means, covariances, level probabilities and priors."""
        fit = self._fitted
        class_count = len(fit.classes)
        numeric_count = fit.feature_count - len(fit.levels)
        mean_count = class_count * numeric_count
        if matrix_count := count_covariance_matrices(self._scatter_type, class_count):
            covariance_count = matrix_count * _count_triangle_entries(numeric_count)
        else:
            covariance_count = class_count * numeric_count
        probability_count = class_count * sum(len(levels) - 1 for levels in fit.levels.values())
        prior_count = class_count - 1 if fit.specified_priors is None else 0
        return mean_count + covariance_count + probability_count + prior_count

    def boundary(self, threshold: float = 0.5) -> Boundary:
        """Compute the surface on which the second of two classes has probability `threshold`.

        Parameters
        ----------
        threshold : float, default 0.5
            A probability in (0, 1).

        Returns
        -------
        Boundary
            A, b and c such that the second class is predicted where x'Ax + b'x + c >= 0.

        Raises
        ------
        NotFittedError
            If the estimator is not fitted.
        DataError
            If the model has categorical columns or does not have two classes, or the coefficients
            are beyond the range of float64.
        """
        fit = self._fitted
        threshold_log_odds = check_boundary(fit, threshold)
        log_odds = fit.core_classifier.compute_log_odds()
        quadratic_count = {
            core.ScatterType.DIAGONAL: fit.feature_count,
            core.ScatterType.POOLED: 0,
            core.ScatterType.PER_CLASS: _count_triangle_entries(fit.feature_count),
        }[self._scatter_type]
        check_coefficients(
            np.isfinite(log_odds.quadratic).all()
            and np.isfinite(log_odds.linear).all()
            and not math.isnan(log_odds.constant)
            and (not quadratic_count or fit.moments.max_abs.max() < MAX_QUADRATIC_MAGNITUDE)
        )
        return Boundary(
            quadratic=log_odds.quadratic,
            linear=log_odds.linear,
            constant=log_odds.constant - threshold_log_odds,
            n_coefficients=quadratic_count + fit.feature_count + 1,
        )

    def _check_shrinkage(self) -> float | Literal["auto"] | None:
        """Return the validated `shrinkage` parameter, or None if the estimator has none."""
        return None

    def _check_extra_parameters(self) -> None:
        """Validate the parameters that a subclass adds."""

    def _create_moments(self, table: Table, class_count: int) -> core.Moments:
        """Return empty moments: factored if the covariance is shrunk and `table` is wide."""
        is_wide = (
            table.column_count > table.row_count and table.column_count >= MIN_FACTORED_COLUMNS
        )
        is_factored = is_wide and self._check_shrinkage() is not None
        if not is_factored:
            check_covariance_size(self._scatter_type, table.column_count, class_count)
        return core.Moments(
            self._scatter_type,
            column_count=table.column_count,
            class_count=class_count,
            is_factored=is_factored,
        )

    def _accumulate(
        self,
        batch: Batch,
        classes: np.ndarray,
        previous: GaussianFit | None,
        *,
        has_fixed_classes: bool,
    ) -> GaussianFit:
        """Return the fit of `batch` and any `previous` rows, without testing its rank."""
        self._check_extra_parameters()
        is_unbiased = check_choice("covariance", self.covariance, "unbiased", "mle") == "unbiased"
        shrinkage = self._check_shrinkage()
        table = batch.table
        class_count = len(classes)
        if previous is None:
            moments = self._create_moments(table, class_count)
        else:
            if shrinkage is None or not previous.moments.is_factored:
                check_covariance_size(self._scatter_type, table.column_count, class_count)
            class_indices = find_label_indices(previous.classes, classes)
            moments = previous.moments.reindex_classes(class_indices, class_count=class_count)
            if shrinkage is None and moments.is_factored:
                moments = moments.to_dense()
        moments = batch.add_rows(moments)
        if (residuals := None if previous is None else previous.residuals) is not None:
            extended = residuals.moments.reindex_classes(class_indices, class_count=class_count)
            extended = batch.add_residuals(extended, residuals.origins, residuals.coefficients)
            residuals = replace(residuals, moments=extended)

        if shrinkage == "auto":
            intensities = moments.estimate_ledoit_wolf(batch.sum_fourth_powers(moments).tolist())
        else:
            intensities = [] if shrinkage is None else moments.bound_shrinkage(shrinkage)
        fit = GaussianFit(
            classes=classes,
            feature_count=table.column_count,
            feature_names=table.column_names if previous is None else previous.feature_names,
            levels={},
            moments=moments,
            specified_priors=None
            if self.priors is None
            else _check_priors(self.priors, class_count),
            is_unbiased=is_unbiased,
            shrinkage=intensities,
            has_fixed_classes=has_fixed_classes,
            residuals=residuals,
        )
        check_class_scales(fit)
        return fit


def _count_triangle_entries(size: int) -> int:
    """Return the number of distinct entries in a symmetric matrix of order `size`."""
    return size * (size + 1) // 2


def _resolve_fixed_classes(
    classes: Any, seen_classes: np.ndarray, previous: GaussianFit | None
) -> np.ndarray | None:
    """Return the `classes` of this or an earlier `partial_fit` call, or None if none had any."""
    fixed_classes = (
        previous.classes if previous is not None and previous.has_fixed_classes else None
    )
    if classes is not None:
        declared = encode_labels("classes", classes)
        check_discrete_labels("classes", declared, "Classes must be integers or strings.")
        if fixed_classes is not None and to_label_keys(declared.classes) != to_label_keys(
            fixed_classes
        ):
            raise ValueError(
                "classes must stay the same in every call of partial_fit: "
                f"{format_values(fixed_classes.tolist())}."
            )
        fixed_classes = declared.classes
    if fixed_classes is not None and (
        unknown_labels := sorted(
            set(to_label_keys(seen_classes)) - set(to_label_keys(fixed_classes))
        )
    ):
        raise DataError(
            f"y contains {format_values(unknown_labels)}, but classes has only "
            f"{format_values(fixed_classes.tolist())}."
        )
    return fixed_classes


def _check_priors(priors: Any, class_count: int) -> list[float] | dict[Any, float]:
    """Return `priors` as floats. Their number is not checked, since more classes may appear."""
    # A Series, such as the result of `value_counts`, is matched by label and not by position.
    priors_by_label = dict(priors.items()) if hasattr(priors, "items") else None
    values = priors if priors_by_label is None else list(priors_by_label.values())
    check_class_proportions("priors", values, len(values) if is_sequence(values) else class_count)
    values = list(map(float, values))
    return values if priors_by_label is None else dict(zip(priors_by_label, values, strict=True))


def check_class_scales(fit: GaussianFit) -> None:
    """Raise if a column's extreme values make the variance of a class underflow."""
    max_abs = fit.moments.max_abs
    if max_abs.max() > MAX_UNCHECKED_MAGNITUDE:
        magnitudes = abs(fit.moments.compute_means())
        is_underflowing = (magnitudes > 0) & (magnitudes < max_abs * MIN_CLASS_SCALE_RATIO)
        if columns := np.flatnonzero(is_underflowing.any(axis=0)).tolist():
            raise DataError(
                f"X column {fit.format_columns(columns[:1])} has extreme values, up to "
                f"{max_abs[columns[0]]:g}, at whose scale the variance of a class underflows "
                "float64. Remove or correct those rows."
            )
