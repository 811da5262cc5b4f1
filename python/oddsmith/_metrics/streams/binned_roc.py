"""The curve of a stream, which knows each score only to its bin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._data.validation import check_class_weights
from oddsmith._metrics.confusion import Confusion
from oddsmith._metrics.curve import CumulativeCounts
from oddsmith._metrics.roc import Roc, get_counts
from oddsmith._utils.results import Result
from oddsmith.errors import DataError


class BinnedCounts(CumulativeCounts):
    """Counts whose ties come from binning, so they support no interval, test or guarantee."""

    def check_observed(self, purpose: str) -> None:
        raise DataError(
            f"A stream stores binned scores, so {purpose} from its curve would not be "
            "valid. Use od.roc on the rows, or on a random sample of them."
        )


@dataclass(frozen=True, eq=False, repr=False)
class BinnedRoc(Roc, Result):
    """Each point is one of the exact curve's, at the lower edge of a bin."""

    _max_scores: np.ndarray
    """The highest score that each point's bin can contain."""

    @classmethod
    def from_stream(cls, stream: core.Stream) -> BinnedRoc:
        curve = stream.compute_curve()
        fp, tp = curve.false_positives, curve.true_positives
        check_class_weights(float(fp[-1]), float(tp[-1]))
        counts = BinnedCounts.from_points(
            curve.min_scores, fp, tp, is_weighted=stream.metadata.is_weighted
        )
        return cls(counts, curve.max_scores)

    def confusion(self, threshold: float, *, inclusive: bool = True) -> Confusion:
        outcome = super().confusion(threshold, inclusive=inclusive)
        self._check_bin_edges(threshold if inclusive else np.nextafter(float(threshold), np.inf))
        return outcome

    def net_benefit(self, thresholds: ArrayLike) -> Any:
        benefit = super().net_benefit(thresholds)
        self._check_bin_edges(thresholds)
        return benefit

    def snap_to_edges(self, thresholds: np.ndarray) -> np.ndarray:
        """Replace each threshold that would split a bin by that bin's lower edge."""
        points, is_split = self._locate_bins(thresholds)
        return np.where(is_split, self.thresholds[points], thresholds)

    def _locate_bins(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each threshold's first unflagged bin, or the last, and whether it is split."""
        points = np.minimum(
            get_counts(self).core_curve.find_points(thresholds) + 1, len(self.thresholds) - 1
        )
        return points, (self.thresholds[points] < thresholds) & (
            thresholds <= self._max_scores[points]
        )

    def _check_bin_edges(self, thresholds: ArrayLike) -> None:
        points, is_split = self._locate_bins(np.asarray(thresholds, np.float64).ravel())
        for point in points[is_split][:1]:
            edges = float(self.thresholds[point]), float(np.nextafter(self._max_scores[point], 2))
            raise DataError(
                "A stream stores binned scores, and this threshold would split a bin. "
                "Use an inclusive threshold at its edge, {!r} or {!r}.".format(*edges)
            )
