"""Selects the range of a score axis, given infinite scores and outliers."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import NamedTuple

import numpy as np

from oddsmith._metrics.curve import CumulativeCounts
from oddsmith.errors import DataError

# Larger scores would overflow matplotlib's arithmetic, so they count as infinite.
MAX_PLOTTED_VALUE = 1e300
# The bulk of a class excludes this fraction at each end.
TAIL_FRACTION = 0.01


class ScoreAxis(NamedTuple):
    """The lowest and highest score that are shown."""

    low: float
    high: float

    @classmethod
    def from_counts(cls, counts: CumulativeCounts) -> ScoreAxis:
        """Cover all finite scores, except outliers beyond twice the range of the bulk."""
        ascending = counts.thresholds[:0:-1]
        finite = _select_range(ascending, -MAX_PLOTTED_VALUE, MAX_PLOTTED_VALUE)
        if not len(finite):
            raise DataError("Every score is infinite, so there is no axis to draw. Use plot.roc.")
        finite_range = counts.core_curve.locate(
            np.array([np.nextafter(MAX_PLOTTED_VALUE, np.inf), -MAX_PLOTTED_VALUE])
        )
        points = [
            np.searchsorted(
                class_counts,
                np.interp([TAIL_FRACTION, 1 - TAIL_FRACTION], [0, 1], class_counts[finite_range]),
            )
            for class_counts in counts.by_class
            if np.ptp(class_counts[finite_range])
        ]
        bulk = counts.thresholds[np.concatenate(points)].clip(finite[0], finite[-1])
        max_distance = 2 * np.ptp(bulk) or MAX_PLOTTED_VALUE
        visible = _select_range(finite, bulk.min() - max_distance, bulk.max() + max_distance)
        return cls(float(visible[0]), float(visible[-1]))

    @property
    def limits(self) -> tuple[float, float]:
        return pad_limits(self.low, self.high, 0.03)

    def select_scores(self, counts: CumulativeCounts) -> np.ndarray:
        """Return the distinct scores within the axis, in ascending order."""
        return _select_range(counts.thresholds[:0:-1], self.low, self.high)


def pad_limits(low: float, high: float, fraction: float) -> tuple[float, float]:
    """Add a margin of `fraction` of the range. matplotlib warns about nearly equal limits."""
    size = max(abs(low), abs(high))
    margin = max(fraction * ((high - low) or size or 1), 1e-14 * size, 1e-280)
    return low - margin, high + margin


def _select_range(ascending: np.ndarray, low: float, high: float) -> np.ndarray:
    # NumPy's search would copy this reversed view.
    return ascending[bisect_left(ascending, low) : bisect_right(ascending, high)]
