"""What all converters read from the source model, and how they reject it."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith._data.categories import Levels
from oddsmith._data.tables import ColumnNames


class SourceColumns(NamedTuple):
    """The columns of the source model, which receives `(x - means) / scales`."""

    fit_fields: tuple[np.ndarray, int, ColumnNames, Levels]
    """The fields of the base class `Fit`."""
    means: np.ndarray
    scales: np.ndarray
    has_scaler: bool

    @classmethod
    def from_model(cls, model: Any, names: ColumnNames = None, scaler: Any = None) -> Self:
        """`scaler` is the `StandardScaler` that the converted `model` absorbs, or None."""
        feature_count = int(model.n_features_in_)
        is_centered = scaler is not None and scaler.with_mean
        is_scaled = scaler is not None and scaler.with_std
        return cls(
            fit_fields=(np.array(model.classes_), feature_count, names, {}),
            means=copy_as_float64(scaler.mean_) if is_centered else np.zeros(feature_count),
            scales=copy_as_float64(scaler.scale_) if is_scaled else np.ones(feature_count),
            has_scaler=scaler is not None,
        )

    def unscale_points(self, scaled_points: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the unscaled points, and their rounding residuals in scaled units."""
        points = self.means + copy_as_float64(scaled_points) * self.scales
        return points, scaled_points - (points - self.means) / self.scales


def get_type_name(model: object) -> str:
    """Return the class name, with its module unless the class is scikit-learn's."""
    cls = type(model)
    is_sklearn = cls.__module__.startswith("sklearn.")
    return cls.__name__ if is_sklearn else f"{cls.__module__}.{cls.__name__}"


def make_conversion_error(model: object, reason: str) -> ValueError:
    """Return the error for an unsupported `model`. `reason` continues the sentence."""
    return ValueError(f"from_sklearn cannot convert a {get_type_name(model)} {reason}.")


def copy_as_float64(values: Any) -> np.ndarray:
    """Copy dense or sparse `values` to a dense array."""
    return np.array(values.toarray() if hasattr(values, "toarray") else values, np.float64)
