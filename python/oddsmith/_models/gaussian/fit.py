"""The fitted state of LDA, QDA and naive Bayes: class moments and the estimates they determine."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._base.fit import Fit
from oddsmith._data.alignment import select_by_label
from oddsmith._data.validation import format_values, make_zero_weights_error
from oddsmith._models.boundary import check_matrix_size
from oddsmith._utils.parameters import check_class_proportions
from oddsmith._utils.results import Result, cached_property, set_read_only
from oddsmith.errors import DataError

# A column is named in a relation if its term is at least this fraction of the largest term.
MIN_RELATIVE_TERM = 1e-6


def count_covariance_matrices(scatter_type: core.ScatterType, class_count: int) -> int:
    """Return the number of full covariance matrices that a model has."""
    if scatter_type == core.ScatterType.DIAGONAL:
        return 0
    return 1 if scatter_type == core.ScatterType.POOLED else class_count


def check_covariance_size(
    scatter_type: core.ScatterType, feature_count: int, class_count: int
) -> None:
    entry_count = count_covariance_matrices(scatter_type, class_count) * feature_count**2
    check_matrix_size(entry_count, f"The covariances of {feature_count:,} columns")


def find_involved_columns(coefficients: np.ndarray, scales: np.ndarray) -> list[int]:
    """Return the columns that contribute to any row of `coefficients`, given their `scales`."""
    terms = abs(coefficients) * scales
    is_involved = terms >= MIN_RELATIVE_TERM * terms.max(axis=1, keepdims=True)
    return [int(j) for j in np.flatnonzero(is_involved.any(axis=0))]


@dataclass(frozen=True, eq=False)
class ResidualColumns(Result):
    """Extra columns, `coefficients @ (x * scale - center)`, for nearly collinear features."""

    origins: np.ndarray
    """A scale and a center for each feature."""
    coefficients: np.ndarray
    moments: core.Moments
    """The moments of the features followed by the residuals."""


@dataclass
class RankTestCache:
    """What the rank tests of one `partial_fit` call pass to the next. It is never stored."""

    full_rank_norms: np.ndarray | None = None
    """The `scatter_norms` at the last test that found full rank."""
    dominated_moments: core.Moments | None = None
    """The moments of the recent rows that are far below the largest values."""


@dataclass(frozen=True, eq=False)
class GaussianFit(Fit):
    """The class moments, and the parameters that turn them into a model."""

    moments: core.Moments
    specified_priors: Any
    """The `priors` parameter: a list, a dictionary by label, or None."""
    is_unbiased: bool
    shrinkage: list[float]
    """The shrinkage intensity of each class. Empty for no shrinkage."""
    has_fixed_classes: bool
    """Whether `partial_fit` has received `classes`."""
    level_weights: dict[int, np.ndarray] = field(default_factory=dict)
    """For each categorical column, the weight sums as a matrix of levels by classes."""
    alpha: float = 1.0
    shrinkage_target: Literal["own", "pooled"] = "own"
    """The diagonal that each covariance shrinks toward. Only version 1 files have "pooled"."""
    residuals: ResidualColumns | None = None

    @property
    def requires_full_rank(self) -> bool:
        """Whether collinear columns make the covariance singular."""
        return not self.shrinkage and self.moments.scatter_type != core.ScatterType.DIAGONAL

    @property
    def extended_moments(self) -> core.Moments:
        """The moments of the features and of any residual columns."""
        return self.moments if self.residuals is None else self.residuals.moments

    @cached_property
    def rank_test_cache(self) -> RankTestCache:
        return RankTestCache()

    @cached_property
    def scatter_norms(self) -> np.ndarray:
        """The square root of each column's within-class sum of squares, up to a common factor."""
        with np.errstate(over="ignore"):
            norms = self.moments.compute_sds() * np.sqrt(self.moments.weight_sums)[:, None]
            return np.asarray(np.hypot.reduce(norms, axis=0))

    @cached_property
    def class_weights(self) -> np.ndarray:
        """The total weight of each class, up to a common factor."""
        class_weights = self.moments.weight_sums
        if not class_weights.any():
            raise make_zero_weights_error()
        return class_weights

    @cached_property
    def priors(self) -> np.ndarray:
        class_weights = self.class_weights
        if (priors := self.specified_priors) is None:
            return set_read_only(class_weights / class_weights.sum())
        if isinstance(priors, dict):
            priors = select_by_label("priors", priors, "y", self.classes.tolist())
        return set_read_only(np.array(check_class_proportions("priors", priors, len(self.classes))))

    @cached_property
    def core_classifier(self) -> core.GaussianClassifier:
        if empty_classes := self.classes[(self.priors > 0) & (self.class_weights == 0)].tolist():
            raise DataError(
                f"Class {format_values(empty_classes)} has a prior but no rows with a positive "
                "weight. Add rows of that class, or set its entry in priors to 0."
            )
        try:
            return core.GaussianClassifier(
                self.moments,
                priors=self.priors.tolist(),
                is_unbiased=self.is_unbiased,
                shrinkage=self.shrinkage,
                has_pooled_target=self.shrinkage_target == "pooled",
                residuals=self.residuals if self.requires_full_rank else None,
            )
        except core.Singular as error:
            raise self._make_singular_error(*error.args) from None

    @cached_property
    def projection_plan(self) -> core.Plan:
        """The plan that computes LDA's discriminant coordinates."""
        return core.Plan(self.core_classifier.make_projection_model())

    @cached_property
    def model(self) -> core.Model:
        return self.core_classifier.make_model(
            level_effects=[
                (column, self._compute_level_log_probabilities(level_weights))
                for column, level_weights in self.level_weights.items()
            ]
        )

    def _compute_level_log_probabilities(self, level_weights: np.ndarray) -> np.ndarray:
        """Return log P(level | class), followed by a row of zeros for an unseen level."""
        smoothed = level_weights + self.alpha
        with np.errstate(divide="ignore"):
            class_totals = np.where(smoothed.any(axis=0), smoothed.sum(axis=0), 1)
            log_probabilities = np.log(smoothed) - np.log(class_totals)
        return np.vstack([log_probabilities, np.zeros(len(self.classes))])

    def compute_covariance(self, class_index: int) -> np.ndarray:
        """Return one class's covariance or, for naive Bayes, the variances of every class."""
        self.class_weights  # noqa: B018 - raises if all weights are zero
        check_covariance_size(self.moments.scatter_type, self.feature_count, len(self.classes))
        return self.moments.compute_covariance(
            class_index,
            is_unbiased=self.is_unbiased,
            shrinkage=self.shrinkage,
            has_pooled_target=self.shrinkage_target == "pooled",
        )

    def mask_categorical_columns(self, values: np.ndarray) -> np.ndarray:
        """Set the categorical columns of `values` to NaN in place, and return it."""
        values[:, list(self.levels)] = np.nan
        return values

    def mask_empty_classes(self, values: np.ndarray) -> np.ndarray:
        """Set the entries of the classes without weight to NaN in place, and return `values`."""
        values[self.class_weights == 0] = np.nan
        return values

    def format_columns(self, columns: list[int]) -> str:
        """Format the names of `columns`, or else their indices, for an error message."""
        return format_values(
            [self.feature_names[j] for j in columns] if self.feature_names else columns
        )

    def _make_singular_error(self, class_index: int | None, columns: list[int]) -> DataError:
        if class_index is None:
            subject = (
                f"The covariance pooled over the classes {format_values(self.classes.tolist())}"
            )
        else:
            subject = f"The covariance of class {self.classes.tolist()[class_index]!r}"
        relation_indices = [j - self.feature_count for j in columns if j >= self.feature_count]
        if self.residuals is not None and relation_indices:
            # Name the features from which the residual columns are computed.
            scales = self.moments.compute_sds().max(axis=0) * self.residuals.origins[:, 0]
            features = find_involved_columns(self.residuals.coefficients[relation_indices], scales)
            columns = sorted({*features, *(j for j in columns if j < self.feature_count)})
        labels = self.format_columns(columns)
        column_clause = f"column {labels} is" if len(columns) == 1 else f"columns {labels} are"
        remedy = "a larger shrinkage" if self.shrinkage else "shrinkage=0.1"
        return DataError(
            f"{subject} is singular: X {column_clause} constant or collinear within a class, or "
            f'there are too few rows. Set {remedy} or shrinkage="auto", or drop columns.'
        )
