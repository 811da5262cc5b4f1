"""The fitted map of a calibrator, which src/calibration/score_map.rs evaluates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._data.arrays import to_score_vector
from oddsmith._data.validation import SCORE, check_values
from oddsmith._utils.results import Result, cached_property


class LogisticLine(NamedTuple):
    """The log odds `slope * (score - center) / scale + intercept`."""

    center: float
    scale: float
    slope: float
    intercept: float


class CalibratorFit(Result):
    """The fitted state of a calibrator."""

    @cached_property
    def score_map(self) -> core.ScoreMap:
        """The map from a score to the probability of the positive class."""
        raise NotImplementedError


def apply_score_map(score_map: core.ScoreMap, y_score: ArrayLike) -> np.ndarray:
    scores = to_score_vector("y_score", y_score)
    try:
        return score_map.apply(scores)
    except core.BadValue:
        check_values("y_score", scores, SCORE)
        raise
