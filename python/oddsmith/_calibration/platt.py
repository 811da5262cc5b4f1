"""Platt scaling: a logistic curve in the score, winsorized if extreme scores flatten it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import oddsmith._oddsmith as core
from oddsmith._calibration.base import Calibrator
from oddsmith._calibration.score_map import CalibratorFit, LogisticLine
from oddsmith._metrics.curve import CumulativeCounts
from oddsmith._utils.results import cached_property


@dataclass(frozen=True, eq=False)
class PlattFit(CalibratorFit):
    line: list[float]
    """The fields of a `LogisticLine`."""
    knots: np.ndarray | None = None
    """Descending scores, if the fit is winsorized. `line` applies to the interpolated values."""
    knot_values: np.ndarray | None = None

    @cached_property
    def score_map(self) -> core.ScoreMap:
        line = LogisticLine(*self.line)
        return core.ScoreMap(knots=self.knots, knot_values=self.knot_values, line=line)


class Platt(Calibrator[PlattFit]):
    """Platt scaling: log odds that are linear in the score, in any units.

    As in Platt's paper and in scikit-learn, the targets are smoothed by one row of each class,
    which keeps the fit finite when the score separates the classes. If outliers, such as a sentinel
    value, or heavy tails would distort the line, it is fitted to the other scores and is nearly
    flat beyond them. The map is monotone. It fits a model's log odds better than its probabilities.
    The scores passed to `fit` must be finite.

    References
    ----------
    Platt, J. (1999). Probabilistic outputs for support vector machines and comparisons to
    regularized likelihood methods. Advances in Large Margin Classifiers, 61-74.

    Examples
    --------
    >>> od.Platt().fit([-1, 1], [0, 1]).predict([-1, 0, 1]).round(3)
    array([0.333, 0.5  , 0.667])
    """

    def _fit_counts(self, counts: CumulativeCounts, sample_sizes: list[float]) -> PlattFit:
        solution = core.fit_platt(counts.core_curve, sample_sizes=sample_sizes)
        return PlattFit(solution.line, solution.knots, solution.knot_values)
