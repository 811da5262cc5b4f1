"""The surface on which a two-class model's probability equals a threshold."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from oddsmith._base.fit import Fit
from oddsmith._data.validation import format_values
from oddsmith._utils.parameters import check_number
from oddsmith._utils.results import Result
from oddsmith.errors import DataError

# The maximum number of entries in a boundary's matrix, or in all of a model's covariances: 2 GB.
MAX_MATRIX_ENTRIES = 1 << 28


@dataclass(frozen=True, eq=False)
class Boundary(Result):
    """A decision boundary: the second class is predicted where x'Ax + b'x + c >= 0.

    Attributes
    ----------
    quadratic : ndarray of shape (n_features, n_features)
        The symmetric matrix A.
    linear : ndarray of shape (n_features,)
        The vector b.
    constant : float
        The constant c.
    n_coefficients : int
        The number of distinct coefficients that the model's form leaves free.
    """

    quadratic: np.ndarray
    linear: np.ndarray
    constant: float
    n_coefficients: int


def check_boundary(fit: Fit, threshold: float) -> float:
    """Check that `fit` has a boundary, and return the log odds of `threshold`."""
    threshold = check_number("threshold", threshold, 0, 1, "()")
    if len(fit.classes) != 2:
        classes = format_values(fit.classes.tolist())
        raise DataError(f"boundary requires two classes, but this model has {classes}.")
    fit.check_numeric_features("boundary")
    check_matrix_size(
        fit.feature_count**2, f"The boundary's matrix for {fit.feature_count:,} columns"
    )
    return math.log(threshold) - math.log1p(-threshold)


def check_coefficients(are_in_range: bool | np.bool_) -> None:
    if not are_in_range:
        raise DataError(
            "In the units of X, the coefficients are beyond the range of float64. Rescale the "
            "columns, or raise a tiny shrinkage."
        )


def check_matrix_size(entry_count: int, description: str) -> None:
    if entry_count > MAX_MATRIX_ENTRIES:
        raise DataError(
            f"{description} would have {entry_count:,} entries, and the limit is "
            f"{MAX_MATRIX_ENTRIES:,}. Use fewer columns, or NaiveBayes."
        )
