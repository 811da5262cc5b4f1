"""A few thousand points of a curve that stand for all of them."""

from __future__ import annotations

import math

import numpy as np

from oddsmith._metrics.curve import CumulativeCounts

TOLERANCE = 1e-3


def telling_points(counts: CumulativeCounts) -> np.ndarray:
    """Points between which neither class's count grows by more than `TOLERANCE` of itself.

    So no rate moves by more than that over the points left out, on a linear or a log axis. Both
    ends of any larger step, such as a tie, are kept. It searches the curve and does not scan it.
    """
    kept = [np.array([0, len(counts.thresholds) - 1])]
    for class_counts in counts.by_class:
        least, most = class_counts[np.searchsorted(class_counts, 0, "right")], class_counts[-1]
        steps = math.ceil((math.log(most) - math.log(least)) / math.log1p(TOLERANCE))
        crossings = np.searchsorted(
            class_counts, np.geomspace(least, most, steps + 1).clip(least, most)
        )
        kept += [crossings - 1, crossings]
    return np.unique(np.concatenate(kept))
