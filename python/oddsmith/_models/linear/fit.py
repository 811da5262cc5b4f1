"""The fitted state of a model whose scores are linear."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._base.fit import Fit
from oddsmith._models.boundary import check_coefficients
from oddsmith._utils.results import cached_property


@dataclass(frozen=True, eq=False)
class LinearFit(Fit):
    """Scores are `weights @ (x * unit - center) + offsets`, plus the effect of each level."""

    origins: np.ndarray
    """A unit and a center for each column."""
    weights: np.ndarray
    offsets: np.ndarray
    effects: dict[int, np.ndarray]
    """For each categorical column, level by class, and a last row for unseen levels."""

    @cached_property
    def model(self) -> core.Model:
        return core.make_linear_model(
            origins=self.origins,
            weights=self.weights,
            offsets=self.offsets.tolist(),
            level_effects=list(self.effects.items()),
        )


def apply_binary_contrast(per_class: np.ndarray) -> np.ndarray:
    """Return `per_class`, or for two classes the second row minus the first, as in scikit-learn."""
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.diff(per_class, axis=0) if len(per_class) == 2 else per_class
    # The intercept of a class without rows is infinite by design.
    check_coefficients((np.isfinite(values) if values.ndim == 2 else ~np.isnan(values)).all())
    return values
