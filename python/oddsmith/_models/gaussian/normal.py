"""The multivariate normal distribution."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._data.alignment import (
    align_arguments,
    align_labels,
    are_positional_names,
    get_axis_labels,
)
from oddsmith._data.arrays import (
    has_multiple_columns,
    to_array,
    to_numeric_array,
    to_numeric_vector,
)
from oddsmith._data.kernels import run_kernel
from oddsmith._data.libraries import get_series_library
from oddsmith._data.reader import read_table
from oddsmith._data.records import has_named_fields
from oddsmith._data.validation import FINITE, Requirement, check_values, format_values
from oddsmith._utils.results import set_read_only
from oddsmith.errors import DataError

_FINITE_PARAMETER = Requirement(FINITE.find_violations, "mean and cov must be finite.")
# The largest asymmetry that counts as rounding error, on the correlation scale.
FLOAT32_SYMMETRY_TOLERANCE = 1e-5
FLOAT64_SYMMETRY_TOLERANCE = 1e-9


class MultivariateNormal:
    """A normal distribution in any number of dimensions.

    Each method takes one point per row and returns one value for each. A one-dimensional sequence
    is a single point, and gives a float, unless the distribution has one dimension.

    Parameters
    ----------
    mean : array-like of shape (n_features,)
        The mean vector.
    cov : array-like or data frame of shape (n_features, n_features)
        The covariance matrix. It must be symmetric and positive definite, which are both tested on
        the correlation scale.

    Attributes
    ----------
    mean : ndarray of shape (n_features,)
        The mean vector, as float64.
    cov : ndarray of shape (n_features, n_features)
        The covariance matrix, made exactly symmetric.

    Raises
    ------
    DataError
        If the shapes do not match, a value is not finite, or `cov` is not symmetric and positive
        definite.

    Notes
    -----
    The columns of a frame `cov`, or else the index of a Series `mean`, name the dimensions. `mean`,
    the rows of `cov`, and points in a frame or Series are matched to those names.

    Examples
    --------
    >>> normal = od.MultivariateNormal([0, 0], [[4, 0], [0, 1]])
    >>> normal.mahalanobis([[6, 4], [2, 0]])
    array([5., 1.])
    """

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        names = read_table("cov", cov).column_names if has_multiple_columns(cov) else None
        covariance = to_numeric_array("cov", np.atleast_2d(to_array("cov", cov)))
        row_labels = get_axis_labels(cov)
        mean_labels = get_axis_labels(mean)
        if names and row_labels and Counter(row_labels) == Counter(names):
            covariance = covariance[align_labels("cov", row_labels, "cov", names)]
        if mean_labels is not None:
            if are_positional_names(names) and set(mean_labels) != set(
                names or range(len(covariance))
            ):
                names = tuple(mean_labels)
            (mean,) = align_arguments({"mean": mean}, "cov", names)
        center = to_numeric_vector("mean", np.atleast_1d(to_array("mean", mean))).astype(np.float64)
        if covariance.shape != (len(center),) * 2:
            raise DataError(
                f"cov must be a {len(center)} by {len(center)} matrix to match mean, but has the "
                f"shape {covariance.shape}."
            )
        self._dimension_names = names
        check_values("mean", center, _FINITE_PARAMETER)
        check_values("cov", covariance, _FINITE_PARAMETER)
        self._mean = set_read_only(center)
        self._cov = set_read_only(_symmetrize(covariance))
        try:
            models = core.make_normal_models(center.tolist(), self._cov)
        except core.Singular as error:
            raise DataError(
                f"cov is not positive definite: it is singular or indefinite in the columns "
                f"{format_values(error.args[1])}. Drop columns, or increase the diagonal."
            ) from None
        self._density_plan = core.Plan(models.density)
        self._distance_plan = core.Plan(models.distance)

    @property
    def mean(self) -> np.ndarray:
        """The mean, as float64."""
        return self._mean

    @property
    def cov(self) -> np.ndarray:
        """The covariance, made exactly symmetric."""
        return self._cov

    def logpdf(self, X: ArrayLike) -> Any:
        """Compute the natural logarithm of the probability density.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features) or (n_features,)
            The points, or a single point.

        Returns
        -------
        ndarray of shape (n_samples,) or float
            The log density of each point, or a float for a single point.

        Raises
        ------
        DataError
            If `X` does not match the dimensions, or contains a missing or infinite value.
        """
        return self._evaluate(self._density_plan, core.Link.LOG_DENSITY, X)

    def pdf(self, X: ArrayLike) -> Any:
        """Compute the probability density.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features) or (n_features,)
            The points, or a single point.

        Returns
        -------
        ndarray of shape (n_samples,) or float
            The density of each point, or a float for a single point.

        Raises
        ------
        DataError
            If `X` does not match the dimensions, or contains a missing or infinite value.
        """
        return self._evaluate(self._density_plan, core.Link.DENSITY, X)

    def mahalanobis(self, X: ArrayLike) -> Any:
        """Compute the Mahalanobis distance from the mean.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features) or (n_features,)
            The points, or a single point.

        Returns
        -------
        ndarray of shape (n_samples,) or float
            The distance (not its square) of each point, or a float for a single point.

        Raises
        ------
        DataError
            If `X` does not match the dimensions, or contains a missing or infinite value.
        """
        return self._evaluate(self._distance_plan, core.Link.DISTANCE, X)

    def _evaluate(self, plan: core.Plan, link: core.Link, X: ArrayLike) -> Any:
        if (out := plan.try_predict_values(X, link)) is not None:
            return out
        dimension_count = len(self._mean)
        is_single_point = False
        if dimension_count > 1 and get_series_library(X) == "pandas":
            X = cast(Any, X).to_frame().T
            is_single_point = True
        elif (
            not (has_multiple_columns(X) or has_named_fields(X))
            and (points := to_array("X", X)).ndim < 2
        ):
            is_single_point = points.ndim == 0 or dimension_count > 1
            X = points.reshape(1, -1) if is_single_point else points.reshape(-1, 1)
        table = read_table("X", X, self._dimension_names).check_column_count(dimension_count, self)
        out = run_kernel(table, partial(plan.write_values, link=link), np.empty(table.row_count))
        return float(out[0]) if is_single_point else out

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._mean, self._cov), {"_dimension_names": self._dimension_names}

    def __repr__(self) -> str:
        return f"MultivariateNormal(mean={self._mean!r}, cov={self._cov!r})"


def _symmetrize(covariance: np.ndarray) -> np.ndarray:
    """Average `covariance` with its transpose. Raise if they differ by more than rounding."""
    is_float32 = covariance.dtype == np.float32
    tolerance = FLOAT32_SYMMETRY_TOLERANCE if is_float32 else FLOAT64_SYMMETRY_TOLERANCE
    # Halving first keeps the sum and the difference from overflowing.
    half = covariance.astype(np.float64) / 2
    sds = np.sqrt(abs(np.diagonal(half)))
    for row, column in np.argwhere(abs(half - half.T) > tolerance * np.outer(sds, sds))[:1]:
        raise DataError(
            f"cov is not symmetric: row index {row}, column {column} is {covariance[row, column]}, "
            f"but the transposed entry is {covariance[column, row]}. Pass the full covariance "
            "matrix, not a factor of it."
        )
    return np.add(half, half.T, dtype=np.float64)
