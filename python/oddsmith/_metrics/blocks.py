"""Groups of consecutive points of a ROC curve."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oddsmith._metrics.curve import CumulativeCounts


class Blocks(NamedTuple):
    """The rows between chosen points of a curve, from the highest scores down."""

    edges: np.ndarray
    negatives: np.ndarray
    positives: np.ndarray

    @classmethod
    def of(cls, counts: CumulativeCounts, edges: ArrayLike | None = None) -> Blocks:
        """By default, the blocks of the isotonic fit."""
        points = np.array(counts.core_curve.hull() if edges is None else edges)
        # A weight too small to move the running sums would leave a block empty.
        rows = counts.false_positives[points] + counts.true_positives[points]
        points = np.concatenate([points[:1], points[1:][rows[1:] > rows[:-1]]])
        fp, tp = counts.get_counts_at(points)
        return cls(points, fp[1:] - fp[:-1], tp[1:] - tp[:-1])

    @property
    def rows(self) -> np.ndarray:
        return np.asarray(self.negatives + self.positives)

    @property
    def rates(self) -> np.ndarray:
        return np.asarray(self.positives / self.rows)
