"""Isotonic calibration. The fit is the slope of the ROC curve's convex hull."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._calibration.base import Calibrator
from oddsmith._calibration.score_map import CalibratorFit
from oddsmith._metrics.blocks import Blocks
from oddsmith._metrics.curve import CumulativeCounts
from oddsmith._utils.results import cached_property


@dataclass(frozen=True, eq=False)
class IsotonicFit(CalibratorFit):
    knots: np.ndarray
    """The highest and lowest score of each block, in descending order."""
    rates: np.ndarray

    @cached_property
    def score_map(self) -> core.ScoreMap:
        return core.ScoreMap(knots=self.knots, knot_values=self.rates)


class Isotonic(Calibrator[IsotonicFit]):
    """Isotonic regression: the best non-decreasing map from scores to probabilities.

    The map is constant within blocks of scores and linear between them. It assumes no shape, so it
    needs about a thousand rows, and it can predict exactly 0 or 1.

    References
    ----------
    Zadrozny, B. and Elkan, C. (2002). Transforming classifier scores into accurate multiclass
    probability estimates. Proceedings of KDD, 694-699.

    Examples
    --------
    >>> od.Isotonic().fit([1, 2, 3, 4], [0, 1, 0, 1]).predict([0, 1.5, 2.5, 9])
    array([0.  , 0.25, 0.5 , 1.  ])
    """

    def _fit_counts(self, counts: CumulativeCounts, sample_sizes: list[float]) -> IsotonicFit:
        blocks = Blocks.of(counts)
        ends = np.column_stack([blocks.edges[:-1] + 1, blocks.edges[1:]]).ravel()
        return IsotonicFit(counts.thresholds[ends], blocks.rates.repeat(2))
