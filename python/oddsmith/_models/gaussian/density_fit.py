"""The fitted state of a model that stores each class's normal density instead of moments."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._base.fit import Fit
from oddsmith._utils.results import cached_property


@dataclass(frozen=True, eq=False)
class DensityFit(Fit):
    """Each class scores `peak - |scale (x - center) + offset|² / 2`."""

    peaks: np.ndarray
    """The score of each class at its mean."""
    centers: np.ndarray
    scales: np.ndarray
    """A vector or a matrix for each class."""
    offsets: np.ndarray

    @cached_property
    def model(self) -> core.Model:
        return core.make_density_model(
            peaks=self.peaks.tolist(),
            centers=self.centers,
            scales=self.scales,
            offsets=self.offsets,
        )
